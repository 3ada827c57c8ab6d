//! Creating, reading, changing and deleting endpoints.

use super::checker::EndpointChecker;
use super::editor::EndpointEditor;
use super::fields::EndpointFields;
use super::finder::{EndpointFinder, no_endpoint};
use super::view::EndpointView;
use crate::access::{AppScope, Developer, Portal, Reader};
use crate::error::{Code, Error, ForField, OrExists, Result, Unless};
use crate::input::{List, Paging, Preview, Saved, unchanged};
use hookpost_core::audit::EndpointChange;
use hookpost_core::endpoint::Endpoint;
use hookpost_core::ids::EndpointId;
use hookpost_core::profile::Profiles;
use hookpost_engine::new_id;
use hookpost_store::{CircuitStore, EndpointEdit, EndpointSelector, EndpointStore, PageRequest};

const CLASH: &str = "another endpoint of the app has this uid or is a subscription to this event type, or one in any tenant has this id";

/// Manages endpoints.
pub struct Endpoints {
    pub(crate) endpoints: EndpointStore,
    pub(crate) circuits: CircuitStore,
    pub(crate) profiles: Profiles,
    pub(crate) finder: EndpointFinder,
    pub(crate) checker: EndpointChecker,
    pub(crate) editor: EndpointEditor,
}

/// Takes the uid of a new endpoint from the path.
fn named(name: &str, fields: EndpointFields) -> Result<EndpointFields> {
    let uid =
        name.parse::<EndpointId>().for_field("uid")?.as_uid().ok_or_else(|| no_endpoint(name))?;
    Ok(EndpointFields { uid: Some(Some(uid)), ..fields })
}

/// Fails if the path has a uid and the body has another. The next `PUT` would then create a second
/// endpoint.
fn check_name(name: &str, fields: &EndpointFields) -> Result<()> {
    let in_path = name.parse::<EndpointId>().ok().and_then(|name| name.as_uid());
    in_path.map_or(Ok(()), |uid| unchanged("uid", fields.uid.as_ref(), &Some(uid)))
}

/// Turns a `PUT` to this endpoint into a `PATCH`.
fn replacement(before: &Endpoint, fields: EndpointFields) -> Result<EndpointFields> {
    if fields.callback_url.is_none() && !before.settings.is_pull() {
        return Err(Error::missing("callbackUrl"));
    }
    Ok(fields.or_defaults())
}

impl Endpoints {
    /// Creates an endpoint. The reply contains its secret in full, and a pull endpoint's token.
    pub async fn create(
        &self,
        scope: &AppScope<Portal>,
        new: EndpointFields,
    ) -> Result<EndpointView> {
        self.create_as(scope, new_id("ep"), new).await
    }

    /// Like [`Self::create`], for an id that the caller has generated or is importing. It must
    /// start with [`EndpointId::PREFIX`].
    pub async fn create_as(
        &self,
        scope: &AppScope<Portal>,
        id: EndpointId,
        new: EndpointFields,
    ) -> Result<EndpointView> {
        let (settings, access_token) = self.checker.check_new(scope, &new).await?;
        let field = if settings.is_subscription() { "eventTypes" } else { "uid" };
        let secret = Some(settings.secret.expose().into());
        let create = |_: Option<&Endpoint>| Ok(EndpointEdit::Create(id.clone(), settings));
        let created = self.editor.edit(scope, EndpointSelector::Id(&id), create).await;
        let view = self.view_one(scope, created.or_exists(field, CLASH)?).await?;
        Ok(EndpointView { secret, access_token, ..view })
    }

    /// Lists the endpoints that the caller may see, newest first.
    pub async fn list(
        &self,
        scope: &AppScope<Reader>,
        paging: &Paging,
    ) -> Result<List<EndpointView>> {
        self.page(scope, paging.request()?).await
    }

    /// Like [`Self::list`], in either order.
    pub async fn page(
        &self,
        scope: &AppScope<Reader>,
        page: PageRequest,
    ) -> Result<List<EndpointView>> {
        let page = self.endpoints.list(scope.app().key, scope.hides_internal(), page).await?;
        let circuits = self.circuits.of_app(scope.app().key).await?;
        let view =
            |endpoint| EndpointView::new(endpoint, &circuits, &self.profiles, scope.caller());
        Ok(page.map(view).into())
    }

    /// Returns all the endpoints that the caller may see, oldest first.
    pub async fn list_all(&self, scope: &AppScope<Reader>) -> Result<Vec<EndpointView>> {
        let endpoints = self.endpoints.list_all(scope.app().key).await?;
        let circuits = self.circuits.of_app(scope.app().key).await?;
        Ok(endpoints
            .into_iter()
            .filter(|endpoint| scope.shows(endpoint))
            .map(|endpoint| EndpointView::new(endpoint, &circuits, &self.profiles, scope.caller()))
            .collect())
    }

    /// Returns one endpoint, with its secrets masked.
    pub async fn get(&self, scope: &AppScope<Reader>, id: &str) -> Result<EndpointView> {
        self.view_one(scope, self.finder.find(scope, id).await?).await
    }

    /// Changes the given fields of an endpoint.
    pub async fn patch(
        &self,
        scope: &AppScope<Portal>,
        id: &str,
        patch: EndpointFields,
    ) -> Result<EndpointView> {
        self.change(scope, self.finder.find(scope, id).await?, patch).await
    }

    /// Creates the endpoint with this uid, or replaces the settings of the one that has this uid or
    /// id. An existing secret is never changed.
    pub async fn put(
        &self,
        scope: &AppScope<Developer>,
        name: &str,
        fields: EndpointFields,
    ) -> Result<Saved<EndpointView>> {
        check_name(name, &fields)?;
        let scope = &scope.with_role()?;
        let find = async || self.finder.find(scope, name).await.unless(Code::NoEndpoint);
        let before = match find().await? {
            Some(before) => before,
            None => match self.create(scope, named(name, fields.clone())?).await {
                // Another request may have created it in the meantime.
                Err(clash) if clash.code == Code::Exists => find().await?.ok_or(clash)?,
                created => return created.map(Saved::Created),
            },
        };
        let patch = replacement(&before, fields)?;
        self.change(scope, before, patch).await.map(Saved::Updated)
    }

    /// Checks a [`Self::put`], and returns what it would do.
    pub async fn preview(
        &self,
        scope: &AppScope<Developer>,
        name: &str,
        fields: EndpointFields,
    ) -> Result<Preview> {
        check_name(name, &fields)?;
        let scope = &scope.with_role()?;
        let Some(before) = self.finder.find(scope, name).await.unless(Code::NoEndpoint)? else {
            return self
                .checker
                .check_new(scope, &named(name, fields)?)
                .await
                .map(|_| Preview::default());
        };
        let given = fields.secret.as_ref().filter(|secret| !secret.is_mask());
        let has_other_secret =
            given.map(|it| it.expose().trim() != before.settings.secret.expose());
        let patch = replacement(&before, fields)?;
        // Whoever may not change an internal endpoint can still find that nothing would change.
        let mut new = patch.patched(&before.settings)?;
        if EndpointChange::between(&before.settings, &new).is_some() {
            new = self.checker.check_patch(scope, &before, patch).await?(&before.settings)?;
        }
        let change = EndpointChange::between(&before.settings, &new);
        Ok(Preview {
            has_other_secret,
            ..Preview::of_change(change.into_iter().flat_map(|it| it.fields))
        })
    }

    /// Deletes an endpoint, and drops its pending deliveries.
    pub async fn delete(&self, scope: &AppScope<Portal>, id: &str) -> Result<()> {
        let found = self.finder.find(scope, id).await?;
        let decide = |current: Option<&Endpoint>| {
            current.map(|_| EndpointEdit::Delete).ok_or_else(|| no_endpoint(id))
        };
        self.editor.edit(scope, EndpointSelector::Id(&found.id), decide).await.map(drop)
    }

    /// Applies a `PATCH`. It writes nothing if the endpoint has those settings already.
    async fn change(
        &self,
        scope: &AppScope<Portal>,
        before: Endpoint,
        patch: EndpointFields,
    ) -> Result<EndpointView> {
        let apply = self.checker.check_patch(scope, &before, patch).await?;
        if EndpointChange::between(&before.settings, &apply(&before.settings)?).is_none() {
            self.editor.catalog.settle().await?;
            return self.view_one(scope, before).await;
        }
        let field = if before.settings.is_subscription() { "eventTypes" } else { "uid" };
        let changed = self.editor.update(scope, &before, apply).await.or_exists(field, CLASH)?;
        self.view_one(scope, changed).await
    }

    async fn view_one<N>(&self, scope: &AppScope<N>, endpoint: Endpoint) -> Result<EndpointView> {
        let circuits = self.circuits.of_app(endpoint.app).await?;
        Ok(EndpointView::new(endpoint, &circuits, &self.profiles, scope.caller()))
    }
}
