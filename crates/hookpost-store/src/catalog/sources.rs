//! Sources and their secrets.

use super::changes;
use crate::sql::{Row, Sql};
use crate::{Page, PageRequest, Result, StoreError};
use bytes::Bytes;
use hookpost_core::ids::{AppId, AppKey, Label, SecretId, SourceId, SourceKey, TenantKey};
use hookpost_core::inbound::Pointers;
use hookpost_core::secret::Secret;
use hookpost_core::time::Timestamp;
use hookpost_verify::Scheme;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone)]
pub struct Source {
    pub key: SourceKey,
    pub id: SourceId,
    pub tenant: TenantKey,
    pub app: AppKey,
    pub app_id: AppId,
    pub scheme: Scheme,
    pub settings: SourceSettings,
    /// Events that came with no id, and with no type.
    pub missed_ids: u64,
    pub missed_types: u64,
    pub created_at: Timestamp,
}

#[derive(Debug, Clone, Default)]
pub struct SourceSettings {
    pub name: Option<Label>,
    pub pointers: Pointers,
    pub skip_stale: bool,
    /// Whether a body that comes again with no id is a repeat.
    pub deduplicate_by_body: bool,
    pub secrets: Vec<SourceSecret>,
}

/// Its JSON is a storage format.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SourceSecret {
    pub id: SecretId,
    #[serde(serialize_with = "Secret::reveal")]
    pub secret: Secret,
    pub event_type: Option<String>,
    #[serde(serialize_with = "Secret::reveal_if_any")]
    pub verification_token: Option<Secret>,
    pub created_at: Timestamp,
}

const SETTINGS: &str = "name, pointers, skip_stale, deduplicate_by_body, sealed";

fn select() -> Sql {
    sql!(
        "SELECT s.key, s.id, s.sealed, a.tenant_key, a.key, a.id, s.scheme, s.name, s.pointers, s.skip_stale,
             s.deduplicate_by_body, s.missed_ids, s.missed_types, s.created_at
         FROM sources s JOIN apps a ON a.key = s.app_key WHERE s.deleted_at IS NULL AND a.deleted_at IS NULL"
    )
}

impl crate::SourceStore {
    pub async fn create(
        &self,
        app: AppKey,
        id: &SourceId,
        scheme: Scheme,
        settings: &SourceSettings,
        now: Timestamp,
    ) -> Result<()> {
        let insert = format!(
            "INSERT INTO sources (id, app_key, scheme, created_at, {SETTINGS}) VALUES (?, ?, ?, ?,"
        );
        let insert = sql!(insert, id, app, scheme, now).then(self.source_values(id, settings));
        self.change(insert.then(sql!(")"))).await.map(drop)
    }

    /// Of any tenant: a source's id is all that its sender has.
    pub async fn get(&self, id: &SourceId) -> Result<Option<Source>> {
        self.backend
            .read()
            .await?
            .first(select().and("s.id = ?", Some(id)), |row| self.read_source(row))
            .await
    }

    pub async fn list(&self, app: AppKey, page: PageRequest) -> Result<Page<Source>> {
        let select = page.cut(select().and("s.app_key = ?", Some(app)), "s.key");
        let sources = self.backend.read().await?.all(select, |row| self.read_source(row)).await?;
        Ok(page.page(sources, |source| source.key.0))
    }

    /// Reads, edits and writes in one transaction. Gives nothing if the source is gone.
    pub async fn edit<E: From<StoreError>>(
        &self,
        source: SourceKey,
        edit: impl FnOnce(&mut SourceSettings) -> Result<(), E>,
    ) -> Result<Option<Source>, E> {
        let mut tx = self.begin_change().await?;
        let found =
            tx.first(select().and("s.key = ?", Some(source)), |row| self.read_source(row)).await?;
        let Some(mut source) = found else { return Ok(None) };
        edit(&mut source.settings)?;
        let update = sql!(format!("UPDATE sources SET ({SETTINGS}) ="))
            .subquery(self.source_values(&source.id, &source.settings));
        tx.execute(update.then(sql!("WHERE key = ?", source.key))).await?;
        tx.execute(changes::mark_app(source.app)).await?;
        tx.commit().await?;
        Ok(Some(source))
    }

    /// Its row stays, without its secrets, because its events name it.
    pub async fn delete(&self, source: &Source, now: Timestamp) -> Result<()> {
        let mut tx = self.begin_change().await?;
        tx.execute(sql!(
            "UPDATE sources SET deleted_at = ?, sealed = NULL WHERE key = ?",
            now,
            source.key
        ))
        .await?;
        tx.execute(sql!("DELETE FROM source_requests WHERE source_key = ?", source.key)).await?;
        tx.execute(changes::mark_app(source.app)).await?;
        tx.commit().await
    }
}

impl crate::Shared {
    /// In the order of [`SETTINGS`].
    fn source_values(&self, id: &SourceId, settings: &SourceSettings) -> Sql {
        let SourceSettings { name, pointers, skip_stale, deduplicate_by_body, secrets } = settings;
        let secrets = serde_json::to_vec(secrets).expect("strings are valid JSON");
        let sealed = self.master_key.seal(id.as_str(), &secrets);
        sql!("?, ?, ?, ?, ?", name, pointers, skip_stale, deduplicate_by_body, sealed)
    }

    fn read_source(&self, row: &mut Row) -> Result<Source> {
        let (key, id): (_, SourceId) = (row.take()?, row.take()?);
        let json = self.master_key.unseal(id.as_str(), &row.take::<Bytes>()?)?;
        let secrets = serde_json::from_slice(&json)
            .map_err(|_| StoreError::unreadable("a source's secrets"))?;
        Ok(Source {
            key,
            id,
            tenant: row.take()?,
            app: row.take()?,
            app_id: row.take()?,
            scheme: row.take()?,
            settings: SourceSettings {
                name: row.take()?,
                pointers: row.take()?,
                skip_stale: row.take()?,
                deduplicate_by_body: row.take()?,
                secrets,
            },
            missed_ids: row.take()?,
            missed_types: row.take()?,
            created_at: row.take()?,
        })
    }
}
