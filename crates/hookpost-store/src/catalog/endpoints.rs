//! Reads and edits endpoints. An edit commits together with its entry in the app's history.

use super::apps;
use super::changes::CatalogWriter;
use super::circuits::CircuitStates;
use super::endpoint_rows::{EndpointReader, EndpointRow, SettingsRow, StoredEndpoint};
use super::{endpoint_rows, endpoint_urls, regroup};
use crate::backend::{Connections, Transaction};
use crate::error::{Result, StoreError};
use crate::master_key::MasterKey;
use crate::page::{Page, PageRequest};
use crate::scan::LogScope;
use crate::sql::{Row, Sql, WritableRow};
use crate::statements::audit::{AuditRecord, Place};
use crate::statements::change_log::{self, Change};
use hookpost_core::audit::{AuditAction, Author, EndpointChange, HistoryCause};
use hookpost_core::endpoint::{Endpoint, EndpointSettings};
use hookpost_core::ids::{AppId, AppKey, EndpointId, EndpointKey, EventType, LaneId, ProfileName};
use hookpost_core::time::Timestamp;
use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

/// Keeps a statement within the databases' limits on the number of parameters.
const KEYS_PER_STATEMENT: usize = 1000;

/// Selects one of an app's endpoints.
#[derive(Debug, Clone, Copy)]
pub enum EndpointSelector<'a> {
    /// The endpoint with this id or uid.
    Id(&'a EndpointId),
    /// The subscription to this event type.
    Subscription(&'a EventType),
}

impl EndpointSelector<'_> {
    fn conditions(self, app: AppKey) -> Sql {
        match self {
            Self::Id(id) => sql!("AND app_key = ?", app).then(endpoint_rows::and_named(id)),
            Self::Subscription(name) => sql!("AND app_key = ? AND subscribed_type = ?", app, name),
        }
    }
}

/// What [`EndpointStore::edit`] does to the selected endpoint.
pub enum EndpointEdit {
    /// Creates an endpoint with this id and these settings.
    Create(EndpointId, EndpointSettings),
    /// Replaces the endpoint's settings.
    Update {
        /// The new settings. The profile can't be changed, and is ignored. The kind must be the same.
        settings: EndpointSettings,
        /// Whether to reset its count of failed attempts.
        clears_failures: bool,
    },
    /// Deletes the endpoint. The scheduler then drops its pending deliveries.
    Delete,
}

/// An endpoint that has not been deleted, with what is needed to show its state.
pub struct LiveEndpoint {
    /// The id of its app.
    pub app_id: AppId,
    /// The endpoint itself.
    pub endpoint: Endpoint,
    /// The circuits that are not closed, including those of its app.
    pub circuits: CircuitStates,
}

/// Reads, creates, changes and deletes endpoints.
#[derive(Clone)]
pub struct EndpointStore {
    pub(crate) db: Arc<dyn Connections>,
    pub(crate) writer: CatalogWriter,
    pub(crate) reader: EndpointReader,
    pub(crate) master_key: Arc<MasterKey>,
    pub(crate) max_per_app: Option<usize>,
}

impl EndpointStore {
    /// Returns a store that creates no endpoint in an app that has `max_per_app` or more.
    pub fn limited_to(&self, max_per_app: usize) -> Self {
        Self { max_per_app: Some(max_per_app), ..self.clone() }
    }

    /// Returns the selected endpoint of the app.
    pub async fn get(
        &self,
        app: AppKey,
        selector: EndpointSelector<'_>,
    ) -> Result<Option<Endpoint>> {
        let mut session = self.db.read().await?;
        Ok(self.reader.find(&mut session, selector.conditions(app)).await?.pop())
    }

    /// Returns the endpoints with these keys, unless they or their apps have been deleted.
    pub async fn get_live(
        &self,
        keys: BTreeSet<EndpointKey>,
    ) -> Result<HashMap<EndpointKey, LiveEndpoint>> {
        let mut live = HashMap::new();
        for keys in Vec::from_iter(keys).chunks(KEYS_PER_STATEMENT) {
            let mut session = self.db.read().await?;
            let endpoints = self.reader.find(&mut session, sql!("AND key IN").list(keys)).await?;
            let app_keys: BTreeSet<_> = endpoints.iter().map(|endpoint| endpoint.app).collect();
            let apps = apps::find(&mut session, sql!("AND key IN").list(&app_keys)).await?;
            let app_ids: HashMap<_, _> = apps.into_iter().map(|app| (app.key, app.id)).collect();
            let circuits = CircuitStates::read(&mut session, app_keys).await?;
            live.extend(endpoints.into_iter().filter_map(|endpoint| {
                let app_id = app_ids.get(&endpoint.app)?.clone();
                Some((endpoint.key, LiveEndpoint { app_id, endpoint, circuits: circuits.clone() }))
            }));
        }
        Ok(live)
    }

    /// Returns all of the app's endpoints, oldest first.
    pub async fn list_all(&self, app: AppKey) -> Result<Vec<Endpoint>> {
        self.reader.of_app(&mut self.db.read().await?, app).await
    }

    /// Returns a page of the app's endpoints.
    pub async fn list(
        &self,
        app: AppKey,
        hides_internal: bool,
        page: PageRequest,
    ) -> Result<Page<Endpoint>> {
        let conditions =
            sql!("AND app_key = ?", app).and("internal = ?", hides_internal.then_some(false));
        let mut session = self.db.read().await?;
        let endpoints = self.reader.find(&mut session, page.restrict(conditions)).await?;
        Ok(page.page(endpoints, |endpoint| endpoint.key.0))
    }

    /// Returns whether one of the scope's apps has an internal endpoint.
    pub async fn has_internal(&self, scope: LogScope) -> Result<bool> {
        let select = sql!(
            "SELECT key FROM endpoints WHERE internal = 1 AND deleted_at IS NULL AND app_key IN"
        );
        let select = select.subquery(scope.select_apps()).then(sql!("LIMIT 1"));
        Ok(self.db.read().await?.first_value::<EndpointKey>(select).await?.is_some())
    }

    /// Returns the endpoints of all apps whose profile is not one of `profiles`.
    pub async fn list_with_other_profiles(
        &self,
        profiles: &[ProfileName],
    ) -> Result<Vec<Endpoint>> {
        let conditions = sql!("AND profile NOT IN").list(profiles).then(sql!(
            "AND EXISTS (SELECT 1 FROM apps WHERE key = app_key AND deleted_at IS NULL)"
        ));
        self.reader.find(&mut self.db.read().await?, conditions).await
    }

    /// Reads the selected endpoint, lets `decide` choose an edit, and applies that, all in one
    /// transaction. Nothing changes if `decide` fails. Returns the endpoint after the edit, or as
    /// it was before its deletion. A change of `ordering` or a deletion can leave work for the
    /// [`RegroupStore`](crate::RegroupStore).
    ///
    /// # Panics
    ///
    /// Panics if `decide` is passed `None` and returns an update or a deletion.
    pub async fn edit<E: From<StoreError>>(
        &self,
        app: AppKey,
        selector: EndpointSelector<'_>,
        by: &Author,
        decide: impl FnOnce(Option<&Endpoint>) -> Result<EndpointEdit, E>,
    ) -> Result<Endpoint, E> {
        let (mut tx, now) = (self.writer.begin().await?, by.at);
        let current = self.reader.find(&mut tx, selector.conditions(app)).await?.pop();
        let edit = decide(current.as_ref())?;
        let (edited, change) = match (edit, current) {
            (EndpointEdit::Create(id, settings), _) => {
                let created = self.insert(&mut tx, app, id, settings, now).await?;
                (created, Some(AuditAction::EndpointCreated.into()))
            }
            (EndpointEdit::Update { settings, clears_failures }, Some(current)) => {
                self.update(&mut tx, &current, &settings, clears_failures, now).await?
            }
            (EndpointEdit::Delete, Some(current)) => {
                mark_deleted(&mut tx, &current, now).await?;
                (current, Some(AuditAction::EndpointDeleted.into()))
            }
            (_, None) => unreachable!("only an endpoint that exists can be updated or deleted"),
        };
        let record = |EndpointChange { action, fields }| {
            AuditRecord::new(action, Place::History(app)).with_fields(&fields)
        };
        commit_edit(tx, &edited, change.map(record), by).await?;
        Ok(edited)
    }

    /// Deletes a pull endpoint if it has had no consumer for its `deleteAfterIdleSeconds`, and
    /// returns whether it did.
    pub async fn delete_if_idle(&self, lane: LaneId, now: Timestamp) -> Result<bool> {
        let mut tx = self.writer.begin().await?;
        let is_idle = sql!("AND key = ? AND deletes_at <= ?", lane.endpoint, now);
        let Some(idle) = self.reader.find(&mut tx, is_idle).await?.pop() else { return Ok(false) };
        mark_deleted(&mut tx, &idle, now).await?;
        let record = AuditRecord::new(AuditAction::EndpointDeleted, Place::History(lane.app));
        let record = Some(record.because(HistoryCause::NoConsumer));
        commit_edit(tx, &idle, record, &Author::hookpost(now)).await.map(|()| true)
    }

    async fn insert(
        &self,
        tx: &mut Transaction,
        app: AppKey,
        id: EndpointId,
        settings: EndpointSettings,
        now: Timestamp,
    ) -> Result<Endpoint> {
        let count = sql!("UPDATE apps SET endpoint_count = endpoint_count + 1 WHERE key = ?", app);
        if tx.execute(count.and("endpoint_count < ?", self.max_per_app)).await? == 0
            && let Some(max) = self.max_per_app
        {
            return Err(StoreError::TooManyEndpoints(max));
        }
        release_id(tx, app, &id, now).await?;
        let url_key = endpoint_urls::insert(tx, &self.master_key, app, &id, settings.url()).await?;
        let row = EndpointRow {
            settings: SettingsRow::new(&self.master_key, &id, &settings, url_key, now),
            id,
            app,
            is_pull: settings.is_pull(),
            is_secret_readable: settings.is_secret_readable,
            profile: settings.profile,
            created_at: now,
        };
        let insert = row.insert_into("endpoints").then(StoredEndpoint::returning());
        self.reader.decrypt(tx.one(insert).await?)
    }

    /// Returns the updated endpoint, and the change to record in the history, if there is one.
    async fn update(
        &self,
        tx: &mut Transaction,
        current: &Endpoint,
        settings: &EndpointSettings,
        clears_failures: bool,
        now: Timestamp,
    ) -> Result<(Endpoint, Option<EndpointChange>)> {
        let Endpoint { key, id, app, .. } = current;
        if settings.ordering != current.settings.ordering {
            tx.execute(regroup::mark(*key)).await?;
        }
        let mut url_key = current.url_key;
        if settings.masked_url() != current.settings.masked_url() {
            tx.execute(endpoint_urls::retire(url_key, now)).await?;
            url_key = endpoint_urls::insert(tx, &self.master_key, *app, id, settings.url()).await?;
        }
        let change = EndpointChange::between(&current.settings, settings);
        let mut update = sql!("UPDATE endpoints SET revision = revision + 1,")
            .then(SettingsRow::new(&self.master_key, id, settings, url_key, now).assignment());
        if url_key != current.url_key {
            update =
                update.then(sql!(", held_until = NULL, hold_generation = hold_generation + 1"));
        }
        if clears_failures {
            update = update.then(sql!(", failure_count = 0, streak_since = NULL"));
        }
        if clears_failures || change.as_ref().is_some_and(EndpointChange::resets_failing_since) {
            update = update.then(sql!(", failing_since = NULL"));
        }
        let update = update.then(sql!("WHERE key = ?", key)).then(StoredEndpoint::returning());
        Ok((self.reader.decrypt(tx.one(update).await?)?, change))
    }
}

/// An import chooses its ids, and may be repeated after its endpoints or their apps were deleted.
/// Their rows are still kept for the log, so this gives such a row another id. It leaves alone a
/// log that another tenant can still read.
async fn release_id(
    tx: &mut Transaction,
    app: AppKey,
    id: &EndpointId,
    now: Timestamp,
) -> Result<()> {
    let rename = "UPDATE endpoints
        SET id = 'ep_deleted_' || key, sealed = NULL, deleted_at = coalesce(deleted_at, ?)
        WHERE id = ? AND EXISTS (
            SELECT 1 FROM apps former, apps next WHERE former.key = endpoints.app_key AND next.key = ?
              AND (former.deleted_at IS NOT NULL
                OR endpoints.deleted_at IS NOT NULL AND former.tenant_key = next.tenant_key))";
    tx.execute(sql!(rename, now, id, app)).await.map(drop)
}

async fn commit_edit(
    mut tx: Transaction,
    edited: &Endpoint,
    record: Option<AuditRecord>,
    by: &Author,
) -> Result<()> {
    if let Some(record) = record {
        tx.execute(record.about(&edited.id).insert(by)).await?;
    }
    tx.execute(change_log::record(Change::Endpoint(edited.lane()))).await?;
    tx.commit().await
}

async fn mark_deleted(tx: &mut Transaction, endpoint: &Endpoint, now: Timestamp) -> Result<()> {
    let close = "DELETE FROM circuits WHERE app_key = ? AND name = ?";
    let mark =
        "UPDATE endpoints SET deleted_at = ?, subscribed_type = NULL, uid = NULL, sealed = NULL,
                    revision = revision + 1 WHERE key = ?";
    let count = "UPDATE apps SET endpoint_count = endpoint_count - 1 WHERE key = ?";
    tx.execute(sql!(count, endpoint.app)).await?;
    tx.execute(endpoint_urls::retire(endpoint.url_key, now)).await?;
    let statements = vec![
        sql!(close, endpoint.app, endpoint.id),
        sql!(mark, now, endpoint.key),
        regroup::mark_if_grouped(endpoint.key),
    ];
    tx.run_locked([endpoint.app], statements).await.map(drop)
}
