//! The columns of `endpoints`, and their conversion to and from an [`Endpoint`].
//!
//! A deleted endpoint keeps its row, without its credentials, because the log refers to it. Nothing
//! here returns such a row.

use super::credentials::{self, Credentials};
use crate::backend::Session;
use crate::error::{Result, StoreError};
use crate::master_key::MasterKey;
use crate::sql::{Sql, Value, read_rows};
use bytes::Bytes;
use hookpost_core::controls::Controls;
use hookpost_core::endpoint::{Endpoint, EndpointSettings, EndpointStatus, Ordering, TypePattern};
use hookpost_core::ids::{
    AppKey, EndpointId, EndpointKey, EventType, Label, ProfileName, Uid, UrlKey,
};
use hookpost_core::labels::Metadata;
use hookpost_core::time::Timestamp;
use std::collections::HashMap;
use std::sync::Arc;

/// The most endpoints that one query should read, so that it is short.
pub const ENDPOINTS_PER_QUERY: usize = 1000;
/// Rows with more text than this are decoded on a blocking thread, because decrypting them and
/// compiling their filters would delay other tasks.
const LARGEST_INLINE_BYTES: usize = 8 << 10;

writable_row! {
    /// The columns that every save writes.
    pub struct SettingsRow {
        event_types: Vec<TypePattern>,
        /// Set only for a subscription. A unique index allows one for each app and event type.
        subscribed_type: Option<EventType>,
        status: EndpointStatus,
        description: Option<Label>,
        uid: Option<Uid>,
        metadata: Metadata,
        internal: bool,
        is_customer_managed: bool,
        ordering: Ordering,
        controls: Controls,
        /// A copy of the control, for an index.
        expire_after_seconds: Option<u32>,
        deletes_at: Option<Timestamp>,
        sealed: Bytes,
        url_key: UrlKey,
        updated_at: Timestamp,
    }
}

writable_row! {
    /// The columns that are written when an endpoint is created.
    pub struct EndpointRow {
        pub id: EndpointId,
        pub app: AppKey = "app_key",
        pub profile: ProfileName,
        pub is_pull: bool,
        pub is_secret_readable: bool,
        pub created_at: Timestamp,
        pub settings: SettingsRow,
    }
}

row! {
    pub struct StoredEndpoint {
        key: EndpointKey,
        revision: i64,
        failure_count: u32,
        failing_since: Option<Timestamp>,
        held_until: Option<Timestamp>,
        hold_generation: i64,
        is_regrouping: bool = "regroup_below IS NOT NULL",
        row: Result<EndpointRow>,
    }
}

impl SettingsRow {
    pub fn new(
        master_key: &MasterKey,
        id: &EndpointId,
        settings: &EndpointSettings,
        url_key: UrlKey,
        now: Timestamp,
    ) -> Self {
        Self {
            event_types: settings.event_types.clone(),
            subscribed_type: settings.subscribed_type().cloned(),
            status: settings.status,
            description: settings.description.clone(),
            uid: settings.uid.clone(),
            metadata: settings.metadata.clone(),
            internal: settings.internal,
            is_customer_managed: settings.is_customer_managed,
            ordering: settings.ordering,
            controls: settings.controls.clone(),
            expire_after_seconds: settings.controls.expire_after_seconds,
            deletes_at: settings.controls.idle_limit().map(|limit| now + limit),
            sealed: credentials::seal(master_key, id, settings),
            url_key,
            updated_at: now,
        }
    }
}

/// Returns an `AND` condition that an endpoint has this id or uid.
pub fn and_named(name: &EndpointId) -> Sql {
    name.as_uid().map_or_else(|| sql!("AND id = ?", name), |uid| sql!("AND uid = ?", uid))
}

/// Reads endpoints, and decrypts their credentials.
#[derive(Clone)]
pub struct EndpointReader {
    pub master_key: Arc<MasterKey>,
}

impl EndpointReader {
    /// Returns the endpoints that match `conditions`, which start with `AND`.
    pub async fn find(&self, session: &mut Session, conditions: Sql) -> Result<Vec<Endpoint>> {
        let rows = self.read(session, conditions).await?;
        rows.into_iter().map(|(_, endpoint)| endpoint).collect()
    }

    /// Returns all of the app's endpoints, oldest first.
    pub async fn of_app(&self, session: &mut Session, app: AppKey) -> Result<Vec<Endpoint>> {
        let mut all: Vec<Endpoint> = Vec::new();
        loop {
            let page = self.page(session, app, all.last().map(|last| last.key)).await?;
            let is_last = page.len() < ENDPOINTS_PER_QUERY;
            all.extend(page);
            if is_last {
                return Ok(all);
            }
        }
    }

    /// Returns up to [`ENDPOINTS_PER_QUERY`] of the app's endpoints, oldest first.
    pub async fn page(
        &self,
        session: &mut Session,
        app: AppKey,
        after: Option<EndpointKey>,
    ) -> Result<Vec<Endpoint>> {
        let conditions = sql!("AND app_key = ?", app)
            .and("key > ?", after)
            .then(sql!("ORDER BY key LIMIT ?", ENDPOINTS_PER_QUERY));
        self.find(session, conditions).await
    }

    /// Returns a result for each endpoint, so that one damaged endpoint doesn't affect the others.
    pub async fn by_key(
        &self,
        session: &mut Session,
        keys: impl IntoIterator<Item = EndpointKey>,
    ) -> Result<HashMap<EndpointKey, Result<Endpoint>>> {
        Ok(self.read(session, sql!("AND key IN").list(keys)).await?.into_iter().collect())
    }

    async fn read(
        &self,
        session: &mut Session,
        conditions: Sql,
    ) -> Result<Vec<(EndpointKey, Result<Endpoint>)>> {
        let select = select!(StoredEndpoint, "FROM endpoints WHERE deleted_at IS NULL");
        let rows = session.untyped_rows(select.then(conditions)).await?;
        let is_large = rows.iter().flatten().map(byte_len).sum::<usize>() > LARGEST_INLINE_BYTES;
        let reader = self.clone();
        let decode = move || {
            let decrypt = |row: StoredEndpoint| (row.key, reader.decrypt(row));
            read_rows(rows).map(|row| row.map(decrypt)).collect()
        };
        if is_large {
            tokio::task::spawn_blocking(decode).await.map_err(StoreError::unavailable)?
        } else {
            decode()
        }
    }

    pub fn decrypt(&self, stored: StoredEndpoint) -> Result<Endpoint> {
        let StoredEndpoint {
            key,
            revision,
            failure_count,
            failing_since,
            held_until,
            hold_generation,
            is_regrouping,
            row,
        } = stored;
        let EndpointRow { id, app, profile, is_secret_readable, created_at, settings, .. } = row?;
        let Credentials { method, secret, previous_secrets, headers, transformation } =
            credentials::unseal(&self.master_key, &id, &settings.sealed)?;
        Ok(Endpoint {
            key,
            id,
            app,
            settings: EndpointSettings {
                method,
                transformation,
                secret,
                previous_secrets,
                headers,
                profile,
                event_types: settings.event_types,
                status: settings.status,
                description: settings.description,
                uid: settings.uid,
                metadata: settings.metadata,
                is_secret_readable,
                internal: settings.internal,
                is_customer_managed: settings.is_customer_managed,
                ordering: settings.ordering,
                controls: settings.controls,
            },
            revision,
            failure_count,
            failing_since,
            held_until,
            hold_generation,
            is_regrouping,
            url_key: settings.url_key,
            created_at,
            updated_at: settings.updated_at,
        })
    }
}

fn byte_len(value: &Value) -> usize {
    match value {
        Value::Text(Some(text)) => text.len(),
        Value::Blob(Some(bytes)) => bytes.len(),
        _ => 0,
    }
}
