//! Sources and their secrets. A deleted source keeps its row, without its secrets, because its
//! events refer to it.

use super::changes::CatalogWriter;
use crate::backend::{Connections, Session};
use crate::error::{Result, StoreError};
use crate::master_key::MasterKey;
use crate::page::{Page, PageRequest};
use crate::sql::{Sql, WritableRow};
use crate::statements::audit::{AuditRecord, Place};
use crate::statements::change_log::{self, Change};
use bytes::Bytes;
use hookpost_core::audit::{AuditAction, Author};
use hookpost_core::ids::{AppId, AppKey, Label, SecretId, SourceId, SourceKey, TenantKey, Uid};
use hookpost_core::inbound::Pointers;
use hookpost_core::secret::Secret;
use hookpost_core::time::Timestamp;
use hookpost_verify::{Credential, Definition, Scheme};
use serde::{Deserialize, Serialize};
use std::collections::HashMap;
use std::error::Error;
use std::sync::Arc;

/// A source, which receives inbound webhooks and publishes them to its app.
#[derive(Debug, Clone)]
pub struct Source {
    /// Its key in the store.
    pub key: SourceKey,
    /// The id in its URL. It is unique across all tenants.
    pub id: SourceId,
    /// The tenant of its app.
    pub tenant: TenantKey,
    /// The app that it publishes to.
    pub app: AppKey,
    /// The id of that app.
    pub app_id: AppId,
    /// What users can change.
    pub settings: SourceSettings,
    /// The number of events that arrived without an id.
    pub missed_ids: u64,
    /// The number of events that arrived without a type.
    pub missed_types: u64,
    /// When it was created.
    pub created_at: Timestamp,
}

/// The settings of a source that users can change.
#[derive(Debug, Clone)]
pub struct SourceSettings {
    /// How its requests are authenticated.
    pub scheme: Definition,
    /// Its display name, if it has one.
    pub name: Option<Label>,
    /// The operator's own name for it, which is unique in its app.
    pub uid: Option<Uid>,
    /// Where to find an event's id, type and resource in a request.
    pub pointers: Pointers,
    /// Whether to drop an event that is older than the last one of its resource.
    pub skip_stale: bool,
    /// Whether a request without an id is a duplicate if the same body has arrived before.
    pub deduplicate_by_body: bool,
    /// The secrets that a request may be signed with.
    pub secrets: Vec<SourceSecret>,
}

impl SourceSettings {
    /// Returns the settings of a new source, which has no secret.
    pub fn new(scheme: Definition) -> Self {
        Self {
            name: None,
            uid: None,
            pointers: Pointers::default(),
            skip_stale: false,
            deduplicate_by_body: scheme.pointers().body_is_unique,
            secrets: Vec::new(),
            scheme,
        }
    }
}

/// One of a source's secrets. Its JSON is a storage format, and reveals the secret.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SourceSecret {
    /// The id by which users refer to it.
    pub id: SecretId,
    /// The secret or the public key that verifies signatures.
    #[serde(serialize_with = "Secret::reveal")]
    pub secret: Secret,
    /// If set, the secret is valid only for events of this type.
    pub event_type: Option<String>,
    /// The token that the sender includes in its requests, for schemes that have one.
    #[serde(serialize_with = "Secret::reveal_if_any")]
    pub verification_token: Option<Secret>,
    /// The key that decrypts bodies, for schemes that have a separate one.
    #[serde(serialize_with = "Secret::reveal_if_any")]
    pub encryption_key: Option<Secret>,
    /// The id that a message must be encrypted for, for schemes that have one.
    pub receiver_id: Option<String>,
    /// The id of the sender's public key, for schemes that have one.
    pub key_id: Option<String>,
    /// When it was added.
    pub created_at: Timestamp,
}

impl SourceSecret {
    /// Returns it in the form that a verifier takes.
    pub fn credential(&self) -> Credential {
        let expose = |secret: &Option<Secret>| secret.as_ref().map(|it| it.expose().into());
        Credential {
            secret: self.secret.expose().into(),
            event_type: self.event_type.clone(),
            verification_token: expose(&self.verification_token),
            encryption_key: expose(&self.encryption_key),
            receiver_id: self.receiver_id.clone(),
            key_id: self.key_id.clone(),
        }
    }
}

writable_row! {
    /// The columns that every save writes.
    struct SettingsRow {
        scheme: String,
        scheme_settings: Option<String>,
        name: Option<Label>,
        uid: Option<Uid>,
        pointers: Pointers,
        skip_stale: bool,
        deduplicate_by_body: bool,
        sealed: Bytes,
    }
}

writable_row! {
    struct SourceRow {
        id: SourceId,
        app: AppKey = "app_key",
        created_at: Timestamp,
        settings: SettingsRow,
    }
}

row! {
    struct StoredSource {
        key: SourceKey,
        tenant: TenantKey = "tenant_key",
        app_id: AppId,
        missed_ids: u64,
        missed_types: u64,
        row: SourceRow,
    }
}

/// Creates, reads, changes and deletes sources.
#[derive(Clone)]
pub struct SourceStore {
    pub(crate) db: Arc<dyn Connections>,
    pub(crate) writer: CatalogWriter,
    pub(crate) master_key: Arc<MasterKey>,
}

impl SourceStore {
    /// Creates a source in the app.
    pub async fn create(
        &self,
        app: AppKey,
        id: &SourceId,
        settings: &SourceSettings,
        by: &Author,
    ) -> Result<()> {
        let settings = self.encrypt(id, settings);
        let row = SourceRow { id: id.clone(), app, created_at: by.at, settings };
        let record = AuditRecord::new(AuditAction::SourceCreated, Place::App(app)).about(id);
        self.writer
            .begin()
            .await?
            .commit_locked([], vec![row.insert_into("sources"), record.insert(by)])
            .await
    }

    /// Returns the source with this id, in any tenant, because a sender knows only the id.
    pub async fn get(&self, id: &SourceId) -> Result<Option<Source>> {
        Ok(self.find(&mut self.db.read().await?, sql!("AND id = ?", id)).await?.pop())
    }

    /// Returns the app's source with this id or uid.
    pub async fn get_in_app(&self, app: AppKey, name: &Uid) -> Result<Option<Source>> {
        let column = if name.as_str().starts_with(SourceId::PREFIX) { "id" } else { "uid" };
        let conditions = sql!(format!("AND app_key = ? AND {column} = ?"), app, name);
        Ok(self.find(&mut self.db.read().await?, conditions).await?.pop())
    }

    /// Returns those of the sources that exist, to fill a cache.
    pub async fn look_up(&self, ids: &[SourceId]) -> Result<HashMap<SourceId, Source>> {
        let mut session = self.db.read_for_cache().await?;
        let sources = self.find(&mut session, sql!("AND id IN").list(ids)).await?;
        Ok(sources.into_iter().map(|source| (source.id.clone(), source)).collect())
    }

    /// Returns a page of the app's sources.
    pub async fn list(&self, app: AppKey, page: PageRequest) -> Result<Page<Source>> {
        let conditions = page.restrict(sql!("AND app_key = ?", app));
        let sources = self.find(&mut self.db.read().await?, conditions).await?;
        Ok(page.page(sources, |source| source.key.0))
    }

    /// Reads the source, lets `edit` change its settings, and saves them, all in one transaction.
    /// `edit` returns the names of what it has changed, and nothing changes if it fails. Returns
    /// `None` if the source has been deleted.
    pub async fn edit<E: From<StoreError>>(
        &self,
        source: SourceKey,
        by: &Author,
        edit: impl FnOnce(&mut SourceSettings) -> Result<Vec<&'static str>, E>,
    ) -> Result<Option<Source>, E> {
        let mut tx = self.writer.begin().await?;
        let Some(mut source) = self.find(&mut tx, sql!("AND key = ?", source)).await?.pop() else {
            return Ok(None);
        };
        let fields = edit(&mut source.settings)?;
        if !fields.is_empty() {
            let record = AuditRecord::new(AuditAction::SourceUpdated, Place::App(source.app));
            tx.execute(record.about(&source.id).with_fields(&fields).insert(by)).await?;
        }
        let update = sql!("UPDATE sources SET")
            .then(self.encrypt(&source.id, &source.settings).assignment())
            .then(sql!("WHERE key = ?", source.key));
        tx.execute(update).await?;
        tx.execute(change_log::record(Change::Source(source.key))).await?;
        tx.commit().await?;
        Ok(Some(source))
    }

    /// Deletes the source, its secrets and its logged requests. Its events are kept.
    pub async fn delete(&self, source: &Source, by: &Author) -> Result<()> {
        let mark = "UPDATE sources SET deleted_at = ?, uid = NULL, sealed = NULL WHERE key = ?";
        let mut tx = self.writer.begin().await?;
        tx.execute(sql!(mark, by.at, source.key)).await?;
        let record = AuditRecord::new(AuditAction::SourceDeleted, Place::App(source.app));
        tx.execute(record.about(&source.id).insert(by)).await?;
        tx.execute(sql!("DELETE FROM source_requests WHERE source_key = ?", source.key)).await?;
        tx.execute(change_log::record(Change::Source(source.key))).await?;
        tx.commit().await
    }

    /// Returns the sources that match `conditions`, unless they or their apps have been deleted.
    async fn find(&self, session: &mut Session, conditions: Sql) -> Result<Vec<Source>> {
        let select = select!(
            StoredSource,
            "FROM sources JOIN (
                 SELECT key AS app_key, tenant_key, id AS app_id FROM apps WHERE deleted_at IS NULL
             ) AS app USING (app_key)
             WHERE deleted_at IS NULL"
        );
        let rows = session.all(select.then(conditions)).await?;
        rows.into_iter().map(|row| self.decrypt(row)).collect()
    }

    fn encrypt(&self, id: &SourceId, settings: &SourceSettings) -> SettingsRow {
        let SourceSettings {
            scheme,
            name,
            uid,
            pointers,
            skip_stale,
            deduplicate_by_body,
            secrets,
        } = settings.clone();
        let secrets = serde_json::to_vec(&secrets).expect("strings are valid JSON");
        let scheme_settings = (scheme.hmac_settings().map(serde_json::to_string))
            .or_else(|| scheme.token_settings().map(serde_json::to_string));
        SettingsRow {
            scheme: scheme.name().into(),
            scheme_settings: scheme_settings.map(|json| json.expect("strings are valid JSON")),
            name,
            uid,
            pointers,
            skip_stale,
            deduplicate_by_body,
            sealed: self.master_key.seal(id.as_str(), &secrets),
        }
    }

    fn decrypt(&self, stored: StoredSource) -> Result<Source> {
        let StoredSource { key, tenant, app_id, missed_ids, missed_types, row } = stored;
        let SourceRow { id, app, created_at, settings } = row;
        let scheme = read_scheme(&settings).map_err(|cause| StoreError::Unreadable {
            column: "a source's scheme".into(),
            cause: Some(cause),
        })?;
        let SettingsRow { name, uid, pointers, skip_stale, deduplicate_by_body, sealed, .. } =
            settings;
        // The cause is left out, because the parser's error can quote the decrypted text.
        let secrets = serde_json::from_slice(&self.master_key.unseal(id.as_str(), &sealed)?)
            .map_err(|_| StoreError::unreadable("a source's secrets", None))?;
        let settings = SourceSettings {
            scheme,
            name,
            uid,
            pointers,
            skip_stale,
            deduplicate_by_body,
            secrets,
        };
        Ok(Source { key, id, tenant, app, app_id, settings, missed_ids, missed_types, created_at })
    }
}

fn read_scheme(row: &SettingsRow) -> Result<Definition, Box<dyn Error + Send + Sync>> {
    let json = row.scheme_settings.as_deref().unwrap_or_default();
    Ok(match &*row.scheme {
        Definition::HMAC => Definition::hmac(serde_json::from_str(json)?)?,
        Definition::TOKEN => Definition::token(serde_json::from_str(json)?)?,
        name => name.parse::<Scheme>()?.into(),
    })
}
