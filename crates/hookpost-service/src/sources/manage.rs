//! Creating, reading, changing and deleting sources and their secrets.

use super::address::InboundAddress;
use super::fields::{SourceFields, differences};
use super::secrets::{SecretFields, SecretView};
use super::view::SourceView;
use crate::access::{AppScope, Developer};
use crate::error::{Code, Error, ForField, OrExists, Result, Unless};
use crate::input::{List, Paging, Preview, Saved, unchanged};
use hookpost_core::ids::SourceId;
use hookpost_engine::{CatalogSync, SourceLog};
use hookpost_store::{Source, SourceSettings, SourceStore};

const UID_TAKEN: &str = "another source of this app has this uid; choose another, or PUT that one";

fn no_source(id: &str) -> Error {
    Code::NoSource.error(format!("this app has no source {id:.128}"))
}

pub(super) async fn find_source(
    sources: &SourceStore,
    scope: &AppScope<Developer>,
    id: &str,
) -> Result<Source> {
    let found =
        sources.get_in_app(scope.app().key, &id.parse().map_err(|_| no_source(id))?).await?;
    found.ok_or_else(|| no_source(id))
}

/// Adds the uid in the path of a `PUT` to its body. It fails if the body has another, since the next
/// `PUT` would then create a second source.
fn named(name: &str, fields: SourceFields) -> Result<SourceFields> {
    if name.starts_with(SourceId::PREFIX) {
        return Ok(fields);
    }
    let uid = Some(name.parse().for_field("uid")?);
    unchanged("uid", fields.uid.as_ref(), &uid)?;
    Ok(SourceFields { uid: Some(uid), ..fields })
}

/// Manages sources and their secrets.
pub struct Sources {
    pub(crate) sources: SourceStore,
    pub(crate) catalog: CatalogSync,
    pub(crate) source_log: SourceLog,
    pub(crate) address: InboundAddress,
}

impl Sources {
    /// Creates a source with a random id.
    pub async fn create(
        &self,
        scope: &AppScope<Developer>,
        new: SourceFields,
    ) -> Result<SourceView> {
        let settings = new.into_settings()?;
        // The id is fully random, so that one source's URL doesn't help to guess another's.
        let id: SourceId =
            format!("src_{}", uuid::Uuid::new_v4().simple()).parse().map_err(Error::internal)?;
        self.sources
            .create(scope.app().key, &id, &settings, &scope.caller().author())
            .await
            .or_exists("uid", UID_TAKEN)?;
        self.get(scope, id.as_str()).await
    }

    /// Lists the app's sources, newest first.
    pub async fn list(
        &self,
        scope: &AppScope<Developer>,
        paging: &Paging,
    ) -> Result<List<SourceView>> {
        self.source_log.flush().await;
        Ok(self
            .sources
            .list(scope.app().key, paging.request()?)
            .await?
            .map(|source| self.view_source(source))
            .into())
    }

    /// Returns one source, with its secrets masked.
    pub async fn get(&self, scope: &AppScope<Developer>, id: &str) -> Result<SourceView> {
        self.source_log.flush().await;
        Ok(self.view_source(find_source(&self.sources, scope, id).await?))
    }

    /// Changes the given fields of a source.
    pub async fn patch(
        &self,
        scope: &AppScope<Developer>,
        id: &str,
        patch: SourceFields,
    ) -> Result<SourceView> {
        self.patch_if(scope, id, patch, |_| Ok(())).await
    }

    /// Like [`Self::patch`], but first calls `check` with the stored settings, in the same
    /// transaction. If `check` fails, nothing is changed.
    pub async fn patch_if(
        &self,
        scope: &AppScope<Developer>,
        id: &str,
        patch: SourceFields,
        check: impl FnOnce(&SourceSettings) -> Result<()>,
    ) -> Result<SourceView> {
        let patched = self.edit_source(scope, id, |settings| {
            check(settings)?;
            patch.patch(settings)
        });
        Ok(self.view_source(patched.await?))
    }

    /// Creates the source with this uid, or replaces the settings of the one that has this uid or id.
    pub async fn put(
        &self,
        scope: &AppScope<Developer>,
        name: &str,
        fields: SourceFields,
    ) -> Result<Saved<SourceView>> {
        let preview = self.preview(scope, name, fields.clone()).await?;
        let fields = named(name, fields)?;
        // If the uid is taken by now, another request has just created the source.
        if !preview.exists
            && let Some(created) = self.create(scope, fields.clone()).await.unless(Code::Exists)?
        {
            return Ok(Saved::Created(created));
        }
        if !preview.exists || !preview.changed_fields.is_empty() {
            self.edit_source(scope, name, |settings| fields.replace(settings).map(drop)).await?;
        } else {
            self.catalog.settle().await?;
        }
        self.get(scope, name).await.map(Saved::Updated)
    }

    /// Checks a [`Self::put`], and returns what it would do.
    pub async fn preview(
        &self,
        scope: &AppScope<Developer>,
        name: &str,
        fields: SourceFields,
    ) -> Result<Preview> {
        let fields = named(name, fields)?;
        let before = match find_source(&self.sources, scope, name).await {
            Err(error) if error.code == Code::NoSource && !name.starts_with(SourceId::PREFIX) => {
                return fields.into_settings().map(|_| Preview::default());
            }
            found => found?,
        };
        let mut new = before.settings.clone();
        let other_secret_ids = fields.replace(&mut new)?;
        if let Some(uid) = &new.uid
            && self
                .sources
                .get_in_app(before.app, uid)
                .await?
                .is_some_and(|it| it.key != before.key)
        {
            return Err(Code::Exists.error(UID_TAKEN).at("uid"));
        }
        Ok(Preview { other_secret_ids, ..Preview::of_change(differences(&before.settings, &new)) })
    }

    /// Deletes a source. Its URL stops working before this returns.
    pub async fn delete(&self, scope: &AppScope<Developer>, id: &str) -> Result<()> {
        let source = find_source(&self.sources, scope, id).await?;
        self.catalog.apply(self.sources.delete(&source, &scope.caller().author())).await?;
        Ok(())
    }

    /// Adds a secret to a source, and returns it masked.
    pub async fn add_secret(
        &self,
        scope: &AppScope<Developer>,
        id: &str,
        new: SecretFields,
    ) -> Result<SecretView> {
        let SourceSettings { scheme, secrets, .. } =
            self.edit_source(scope, id, |settings| new.add_to(settings)).await?.settings;
        Ok(SecretView::new(&scheme, secrets.last().expect("one has just been added")))
    }

    /// Removes a secret. Requests that are signed with it are rejected once this returns.
    pub async fn delete_secret(
        &self,
        scope: &AppScope<Developer>,
        id: &str,
        secret_id: &str,
    ) -> Result<()> {
        let removed = self.edit_source(scope, id, |settings| {
            let index = settings.secrets.iter().position(|saved| saved.id.as_str() == secret_id);
            let index = index.ok_or_else(|| {
                Code::NoSourceSecret.error("this source has no secret with that secretId")
            })?;
            settings.secrets.remove(index);
            Ok(())
        });
        removed.await.map(drop)
    }

    /// Returns where senders reach the sources.
    pub fn address(&self) -> &InboundAddress {
        &self.address
    }

    async fn edit_source(
        &self,
        scope: &AppScope<Developer>,
        id: &str,
        edit: impl FnOnce(&mut SourceSettings) -> Result<()>,
    ) -> Result<Source> {
        let key = find_source(&self.sources, scope, id).await?.key;
        let edit = |settings: &mut SourceSettings| {
            let before = settings.clone();
            edit(settings).map(|()| differences(&before, settings))
        };
        let edited =
            self.catalog.apply(self.sources.edit(key, &scope.caller().author(), edit)).await;
        edited.or_exists("uid", UID_TAKEN)?.ok_or_else(|| no_source(id))
    }

    fn view_source(&self, source: Source) -> SourceView {
        SourceView::new(source, &self.address)
    }
}
