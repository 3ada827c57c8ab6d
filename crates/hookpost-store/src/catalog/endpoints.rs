use super::history::{HistoryEntry, endpoint_called};
use super::{changes, sealed, urls};
use crate::queue::lines;
use crate::sql::{Row, Session, Sql};
use crate::{Page, PageRequest, Result, StoreError};
use bytes::Bytes;
use hookpost_core::controls::Controls;
use hookpost_core::endpoint::{Endpoint, EndpointSettings};
use hookpost_core::history::{Actor, EndpointChange, HistoryAction};
use hookpost_core::ids::{AppKey, EndpointId, EndpointKey, EventType, ProfileName, UrlKey};
use hookpost_core::time::Timestamp;
use std::collections::HashMap;

const COLUMNS: &str =
    "key, id, sealed, app_key, profile, event_types, status, description, internal,
    ordering, rate_limit_per_second, max_concurrency, body_filter, paused_until, disable_after_seconds,
    revision, failure_count, failing_since, url_key, created_at, updated_at";

const SETTINGS: &str = "event_types, subscribed_type, status, description, internal, ordering,
    rate_limit_per_second, max_concurrency, body_filter, paused_until, disable_after_seconds, sealed,
    url_key, updated_at";

#[derive(Debug, Clone, Copy)]
pub enum EndpointSelector<'a> {
    Id(&'a EndpointId),
    Subscription(&'a EventType),
}

/// What to make of an endpoint. It is decided inside the transaction, from the endpoint as it is.
pub enum EndpointEdit {
    Create(EndpointId, EndpointSettings),
    Update { settings: EndpointSettings, clears_failures: bool },
    Delete,
}

/// The endpoint after an edit, or as it was before it was deleted.
type Edited<E> = Result<Endpoint, E>;

fn select() -> Sql {
    sql!(format!("SELECT {COLUMNS} FROM endpoints WHERE deleted_at IS NULL"))
}

fn select_of(app: AppKey) -> Sql {
    select().and("app_key = ?", Some(app))
}

fn select_one(app: AppKey, selector: EndpointSelector<'_>) -> Sql {
    match selector {
        EndpointSelector::Id(id) => select_of(app).and("id = ?", Some(id)),
        EndpointSelector::Subscription(name) => {
            select_of(app).and("subscribed_type = ?", Some(name))
        }
    }
}

impl crate::EndpointStore {
    pub async fn get(
        &self,
        app: AppKey,
        selector: EndpointSelector<'_>,
    ) -> Result<Option<Endpoint>> {
        let mut session = self.backend.read().await?;
        session.first(select_one(app, selector), |row| self.read_endpoint(row)).await
    }

    /// Oldest first.
    pub async fn list_all(&self, app: AppKey) -> Result<Vec<Endpoint>> {
        self.endpoints_of(&mut self.backend.read_urgently().await?, app).await
    }

    pub async fn list(
        &self,
        app: AppKey,
        hides_internal: bool,
        page: PageRequest,
    ) -> Result<Page<Endpoint>> {
        let select = select_of(app).and("internal = ?", hides_internal.then_some(false));
        let mut session = self.backend.read().await?;
        let endpoints = session.all(page.cut(select, "key"), |row| self.read_endpoint(row));
        Ok(page.page(endpoints.await?, |endpoint| endpoint.key.0))
    }

    /// The endpoints, of every live app, whose profile is none of these.
    pub async fn list_with_other_profiles(
        &self,
        profiles: &[ProfileName],
    ) -> Result<Vec<Endpoint>> {
        let select = select().then(sql!("AND profile NOT IN")).list(profiles);
        let live =
            sql!("AND EXISTS (SELECT 1 FROM apps WHERE key = app_key AND deleted_at IS NULL)");
        self.backend.read().await?.all(select.then(live), |row| self.read_endpoint(row)).await
    }

    /// Reads, decides and writes in one transaction. If `decide` refuses, nothing changes.
    pub async fn edit<E: From<StoreError>>(
        &self,
        app: AppKey,
        selector: EndpointSelector<'_>,
        actor: &Actor,
        now: Timestamp,
        decide: impl FnOnce(Option<&Endpoint>) -> Result<EndpointEdit, E>,
    ) -> Edited<E> {
        let mut tx = self.begin_change().await?;
        let current = tx.first(select_one(app, selector), |row| self.read_endpoint(row)).await?;
        let edit = decide(current.as_ref())?;
        let (edited, change) = match (edit, current) {
            (EndpointEdit::Create(id, settings), _) => {
                let url = self.add_url(&mut tx, app, &id, &settings.url).await?;
                let insert = self.insert(app, &id, &settings, url, now);
                (
                    self.write_endpoint(&mut tx, insert).await?,
                    Some(HistoryAction::EndpointCreated.into()),
                )
            }
            (EndpointEdit::Update { settings, clears_failures }, Some(current)) => {
                if settings.ordering != current.settings.ordering {
                    lines::regroup(&mut tx, current.lane(), settings.ordering, now).await?;
                }
                let change = EndpointChange::between(&current.settings, &settings);
                let mut url = current.url_key;
                if settings.url.masked() != current.settings.url.masked() {
                    tx.execute(urls::retire(url, now)).await?;
                    url = self.add_url(&mut tx, app, &current.id, &settings.url).await?;
                }
                let set = format!("UPDATE endpoints SET revision = revision + 1, ({SETTINGS}) =");
                let mut update = sql!(set).subquery(self.values(&current.id, &settings, url, now));
                if clears_failures {
                    update = update.then(sql!(", failure_count = 0"));
                }
                if clears_failures
                    || change.as_ref().is_some_and(EndpointChange::resets_failing_since)
                {
                    update = update.then(sql!(", failing_since = NULL"));
                }
                let update = update.then(sql!("WHERE key = ?", current.key));
                (self.write_endpoint(&mut tx, update).await?, change)
            }
            (EndpointEdit::Delete, Some(current)) => {
                // The circuit first, in the order in which a result locks them.
                let close = "DELETE FROM circuits WHERE app_key = ? AND name = ?";
                tx.execute(sql!(close, app, current.id)).await?;
                let delete =
                    "UPDATE endpoints SET deleted_at = ?, subscribed_type = NULL, sealed = NULL,
                                  revision = revision + 1 WHERE key = ?";
                tx.execute(sql!(delete, now, current.key)).await?;
                tx.execute(urls::retire(current.url_key, now)).await?;
                tx.execute(lines::free_scheduled(current.key)).await?;
                (current, Some(HistoryAction::EndpointDeleted.into()))
            }
            (_, None) => unreachable!("only an endpoint that exists can be updated or deleted"),
        };
        if let Some(EndpointChange { action, fields }) = change {
            let fields = fields.into_iter().map(Into::into).collect();
            let entry = HistoryEntry { fields, ..HistoryEntry::new(action, actor, now) };
            tx.execute(entry.insert_for(app, endpoint_called(edited.id.as_str()))).await?;
        }
        tx.execute(changes::mark_app(app)).await?;
        tx.commit().await?;
        Ok(edited)
    }
}

impl crate::Shared {
    pub(crate) async fn endpoints_of(
        &self,
        session: &mut Session,
        app: AppKey,
    ) -> Result<Vec<Endpoint>> {
        session.all(select_of(app).then(sql!("ORDER BY key")), |row| self.read_endpoint(row)).await
    }

    /// One endpoint that can't be read doesn't spoil the others.
    pub(crate) async fn endpoints_by_key(
        &self,
        session: &mut Session,
        keys: impl IntoIterator<Item = EndpointKey>,
    ) -> Result<HashMap<EndpointKey, Result<Endpoint>>> {
        let select = sql!(format!("SELECT key, {COLUMNS} FROM endpoints WHERE deleted_at IS NULL"))
            .then(sql!("AND key IN"))
            .list(keys);
        let endpoints = session.all(select, |row| Ok((row.take()?, self.read_endpoint(row))));
        Ok(endpoints.await?.into_iter().collect())
    }

    fn insert(
        &self,
        app: AppKey,
        id: &EndpointId,
        settings: &EndpointSettings,
        url: UrlKey,
        now: Timestamp,
    ) -> Sql {
        let insert = format!(
            "INSERT INTO endpoints (id, app_key, profile, created_at, {SETTINGS}) VALUES (?, ?, ?, ?,"
        );
        sql!(insert, id, app, settings.profile, now)
            .then(self.values(id, settings, url, now))
            .then(sql!(")"))
    }

    /// In the order of [`SETTINGS`].
    fn values(
        &self,
        id: &EndpointId,
        settings: &EndpointSettings,
        url: UrlKey,
        now: Timestamp,
    ) -> Sql {
        sql!(
            "?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?",
            settings.event_types,
            settings.subscribed_type(),
            settings.status,
            settings.description,
            settings.internal,
            settings.ordering,
            settings.controls.rate_limit_per_second,
            settings.controls.max_concurrency,
            settings.controls.filter,
            settings.controls.paused_until,
            settings.controls.disable_after_seconds,
            sealed::seal(&self.master_key, id, settings),
            url,
            now,
        )
    }

    async fn write_endpoint(&self, tx: &mut Session, write: Sql) -> Result<Endpoint> {
        let write = write.then(sql!(format!("RETURNING {COLUMNS}")));
        let written = tx.first(write, |row| self.read_endpoint(row)).await?;
        written.ok_or(StoreError::unreadable("an endpoint"))
    }

    fn read_endpoint(&self, row: &mut Row) -> Result<Endpoint> {
        let (key, id) = (row.take()?, row.take()?);
        let credentials = sealed::unseal(&self.master_key, &id, &row.take::<Bytes>()?)?;
        Ok(Endpoint {
            key,
            id,
            app: row.take()?,
            settings: EndpointSettings {
                url: credentials.url,
                secret: credentials.secret,
                previous_secret: credentials.previous_secret,
                headers: credentials.headers,
                profile: row.take()?,
                event_types: row.take()?,
                status: row.take()?,
                description: row.take()?,
                internal: row.take()?,
                ordering: row.take()?,
                controls: Controls {
                    rate_limit_per_second: row.take()?,
                    max_concurrency: row.take()?,
                    filter: row.take()?,
                    paused_until: row.take()?,
                    disable_after_seconds: row.take()?,
                },
            },
            revision: row.take()?,
            failure_count: row.take()?,
            failing_since: row.take()?,
            url_key: row.take()?,
            created_at: row.take()?,
            updated_at: row.take()?,
        })
    }
}
