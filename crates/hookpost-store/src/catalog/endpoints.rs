use super::{changes, sealed};
use crate::queue::lines;
use crate::sql::{Row, Session, Sql};
use crate::{Page, PageRequest, Result, Store, StoreError};
use bytes::Bytes;
use hookpost_core::endpoint::{Endpoint, EndpointSettings, EndpointStatus, Reenabled};
use hookpost_core::ids::{AppKey, EndpointId, EndpointKey, EventType};
use hookpost_core::time::Timestamp;
use std::collections::HashMap;

const COLUMNS: &str =
    "key, id, sealed, app_key, profile, event_types, status, description, internal,
    ordering, revision, failure_count, reenabled_at, reenabled_after, created_at, updated_at";

#[derive(Debug, Clone, Copy)]
pub enum EndpointSelector<'a> {
    Id(&'a EndpointId),
    Subscription(&'a EventType),
}

/// What to make of an endpoint. It is decided inside the transaction, from the endpoint as it is.
pub enum Edit {
    Create(EndpointId, EndpointSettings),
    Update { settings: EndpointSettings, clears_failures: bool },
    Delete,
}

/// The endpoint after an edit, or as it was before it was deleted.
pub type Edited<E> = Result<Endpoint, E>;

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

impl Store {
    pub async fn endpoint(
        &self,
        app: AppKey,
        selector: EndpointSelector<'_>,
    ) -> Result<Option<Endpoint>> {
        let mut session = self.backend.read().await?;
        session.first(select_one(app, selector), |row| self.read_endpoint(row)).await
    }

    /// Oldest first.
    pub async fn all_endpoints(&self, app: AppKey) -> Result<Vec<Endpoint>> {
        self.endpoints_of(&mut self.backend.read_urgently().await?, app).await
    }

    pub async fn endpoints(&self, app: AppKey, page: PageRequest) -> Result<Page<Endpoint>> {
        let mut session = self.backend.read().await?;
        let endpoints = session.all(page.cut(select_of(app), "key"), |row| self.read_endpoint(row));
        Ok(page.page(endpoints.await?, |endpoint| endpoint.key.0))
    }

    /// Reads, decides and writes in one transaction. If `decide` refuses, nothing changes.
    pub async fn edit_endpoint<E: From<StoreError>>(
        &self,
        app: AppKey,
        selector: EndpointSelector<'_>,
        now: Timestamp,
        decide: impl FnOnce(Option<&Endpoint>) -> Result<Edit, E>,
    ) -> Edited<E> {
        let mut tx = self.begin_change().await?;
        let current = tx.first(select_one(app, selector), |row| self.read_endpoint(row)).await?;
        let edit = decide(current.as_ref())?;
        let edited = match (edit, current) {
            (Edit::Create(id, settings), _) => {
                self.write_endpoint(&mut tx, self.insert(app, &id, &settings, now)).await?
            }
            (Edit::Update { settings, clears_failures }, Some(current)) => {
                if settings.ordering != current.settings.ordering {
                    lines::regroup(&mut tx, current.lane(), settings.ordering).await?;
                }
                self.write_endpoint(&mut tx, self.update(&current, &settings, clears_failures, now))
                    .await?
            }
            (Edit::Delete, Some(current)) => {
                // The circuit first, in the order in which a result locks them.
                let close = "DELETE FROM circuits WHERE app_key = ? AND name = ?";
                tx.execute(sql!(close, app, current.id)).await?;
                let delete =
                    "UPDATE endpoints SET deleted_at = ?, subscribed_type = NULL, sealed = NULL,
                                  revision = revision + 1 WHERE key = ?";
                tx.execute(sql!(delete, now, current.key)).await?;
                current
            }
            (_, None) => unreachable!("only an endpoint that exists can be updated or deleted"),
        };
        tx.execute(changes::mark_app(app)).await?;
        tx.commit().await?;
        Ok(edited)
    }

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
        now: Timestamp,
    ) -> Sql {
        sql!(
            "INSERT INTO endpoints (id, app_key, profile, event_types, subscribed_type, status,
                 description, internal, ordering, sealed, created_at, updated_at)
             VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            id,
            app,
            settings.profile,
            settings.event_types,
            settings.subscribed_type(),
            settings.status,
            settings.description,
            settings.internal,
            settings.ordering,
            sealed::seal(&self.master_key, id, settings),
            now,
            now,
        )
    }

    fn update(
        &self,
        current: &Endpoint,
        settings: &EndpointSettings,
        clears_failures: bool,
        now: Timestamp,
    ) -> Sql {
        let mut update = sql!(
            "UPDATE endpoints SET event_types = ?, subscribed_type = ?, status = ?, description = ?,
                 internal = ?, ordering = ?, sealed = ?, updated_at = ?, revision = revision + 1",
            settings.event_types,
            settings.subscribed_type(),
            settings.status,
            settings.description,
            settings.internal,
            settings.ordering,
            sealed::seal(&self.master_key, &current.id, settings),
            now,
        );
        if clears_failures {
            update = update.then(sql!(", failure_count = 0"));
        }
        if (current.settings.status, settings.status)
            == (EndpointStatus::Disabled, EndpointStatus::Active)
        {
            let mark = ", reenabled_at = ?, reenabled_after = (SELECT max(key) FROM deliveries)";
            update = update.then(sql!(mark, now));
        }
        update.then(sql!("WHERE key = ?", current.key))
    }

    async fn write_endpoint(&self, tx: &mut Session, write: Sql) -> Result<Endpoint> {
        let write = write.then(sql!(format!("RETURNING {COLUMNS}")));
        let written = tx.first(write, |row| self.read_endpoint(row)).await?;
        written.ok_or(StoreError::Unreadable("an endpoint"))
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
            },
            revision: row.take()?,
            failure_count: row.take()?,
            reenabled: Option::zip(row.take()?, row.take()?)
                .map(|(at, last_delivery)| Reenabled { at, last_delivery }),
            created_at: row.take()?,
            updated_at: row.take()?,
        })
    }
}
