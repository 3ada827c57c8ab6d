//! Erasures as jobs. Each step commits its progress with its last stage, so an erasure continues
//! after a restart and counts no event twice.

use super::content::{Eraser, clear_bodies};
use super::selection::ErasureStep;
use crate::backend::{Connections, Disk, Wipe};
use crate::error::{Result, StoreError};
use crate::log::EventLog;
use crate::master_key::MasterKey;
use crate::page::{Page, PageRequest};
use crate::scan::LogScope;
use crate::sql::{Row, Sql, WritableRow};
use crate::statements::audit::{AuditRecord, Place};
use bytes::Bytes;
use hookpost_core::audit::{AuditAction, Author};
use hookpost_core::erasure::{ErasureSelector, ErasureStatus};
use hookpost_core::ids::{AppId, AppKey, Cursor, ErasureId, TenantKey};
use hookpost_core::time::Timestamp;
use std::sync::Arc;

const UNFINISHED: &str = "FROM erasures WHERE completed_at IS NULL";

writable_row! {
    /// What is known of an erasure when it starts, apart from what it selects.
    #[derive(Debug, Clone)]
    pub struct NewErasure {
        /// The id that users see.
        pub id: ErasureId,
        /// The tenant whose events it erases.
        pub tenant: TenantKey = "tenant_key",
        /// The app that it is limited to, if any.
        pub app: Option<AppKey> = "app_key",
        /// The id of that app.
        pub app_id: Option<AppId>,
        /// Whether it only counts.
        pub is_dry_run: bool,
    }
}

row! {
    /// An erasure and its progress.
    #[derive(Debug, Clone)]
    pub struct Erasure {
        key: i64,
        /// What it was started with.
        pub request: NewErasure,
        /// The name of the field that it selects by.
        pub selected_by: String,
        /// How far it has come.
        pub status: ErasureStatus,
        /// The number of events that it has examined.
        pub scanned_count: u64,
        /// The number of events that it has erased, or would have.
        pub erased_count: u64,
        /// When it was started.
        pub created_at: Timestamp,
        /// When it finished, if it has.
        pub completed_at: Option<Timestamp>,
        below: Option<Cursor> = "below_key",
        sealed: Option<Bytes>,
    }
}

impl Erasure {
    fn scope(&self) -> LogScope {
        let NewErasure { tenant, app, .. } = self.request;
        LogScope { tenant, app, since: None, until: None, hides_internal: false }
    }
}

/// Starts, reads and advances erasures.
#[derive(Clone)]
pub struct ErasureStore {
    /// Runs the stages.
    pub eraser: Eraser,
    pub(crate) db: Arc<dyn Connections>,
    pub(crate) disk: Arc<dyn Disk>,
    pub(crate) events: EventLog,
    pub(crate) master_key: Arc<MasterKey>,
}

impl ErasureStore {
    /// Stores a running erasure. What it selects is encrypted, and is kept only while it is needed.
    pub async fn create(
        &self,
        new: &NewErasure,
        selector: &ErasureSelector,
        by: &Author,
    ) -> Result<Erasure> {
        let json = serde_json::to_vec(selector).expect("strings are valid JSON");
        let (field, sealed) = (selector.field(), self.master_key.seal(new.id.as_str(), &json));
        let insert = format!(
            "INSERT INTO erasures ({}, selected_by, status, sealed, created_at) VALUES",
            NewErasure::columns()
        );
        let others = sql!(", ?, ?, ?, ?", field.to_owned(), ErasureStatus::Running, sealed, by.at);
        let mut tx = self.eraser.writer.begin().await?;
        let created = tx
            .one(sql!(insert).subquery(new.values().then(others)).then(Erasure::returning()))
            .await?;
        if !new.is_dry_run {
            let record = AuditRecord::new(
                AuditAction::ErasureStarted,
                Place::within(Some(new.tenant), new.app),
            );
            tx.execute(record.about(&new.id).with_fields(&[field]).insert(by)).await?;
        }
        tx.commit().await.map(|()| created)
    }

    /// Returns the tenant's erasure with this id.
    pub async fn get(&self, tenant: TenantKey, id: &ErasureId) -> Result<Option<Erasure>> {
        self.db
            .read()
            .await?
            .first(select!(Erasure, "FROM erasures WHERE tenant_key = ? AND id = ?", tenant, id))
            .await
    }

    /// Returns a page of the tenant's erasures, or of those in `only` these apps. It leaves out dry
    /// runs.
    pub async fn list(
        &self,
        tenant: TenantKey,
        only: Option<Vec<AppKey>>,
        page: PageRequest,
    ) -> Result<Page<Erasure>> {
        let only = only.map(|apps| sql!("AND app_key IN").list(apps)).unwrap_or_default();
        let select =
            select!(Erasure, "FROM erasures WHERE is_dry_run = 0 AND tenant_key = ?", tenant)
                .then(only);
        let rows: Vec<Erasure> = self.db.read().await?.all(page.restrict(select)).await?;
        Ok(page.page(rows, |row| row.key))
    }

    /// Returns the tenants that have an unfinished erasure.
    pub async fn tenants(&self) -> Result<Vec<TenantKey>> {
        self.db.read().await?.values(Sql::select_distinct("tenant_key", UNFINISHED)).await
    }

    /// Returns the tenant's unfinished erasure whose turn comes after that of `last`.
    pub async fn next(&self, tenant: TenantKey, last: Option<&Erasure>) -> Result<Option<Erasure>> {
        self.next_of(UNFINISHED, tenant, last).await
    }

    /// Like [`Self::next`], but leaves out the erasures that only have the files left to wipe.
    pub async fn next_running(
        &self,
        tenant: TenantKey,
        last: Option<&Erasure>,
    ) -> Result<Option<Erasure>> {
        self.next_of(&format!("{UNFINISHED} AND status = 'RUNNING'"), tenant, last).await
    }

    async fn next_of(
        &self,
        from: &str,
        tenant: TenantKey,
        last: Option<&Erasure>,
    ) -> Result<Option<Erasure>> {
        let from = format!("{from} AND tenant_key = ? ORDER BY key <= ?, key LIMIT 1");
        self.db
            .read()
            .await?
            .first(select!(Erasure, from, tenant, last.map_or(0, |it| it.key)))
            .await
    }

    /// Finds what the next step of a running erasure has to do. It writes nothing.
    pub async fn plan(&self, erasure: &Erasure) -> Result<ErasureStep> {
        let json = self
            .master_key
            .unseal(erasure.request.id.as_str(), &erasure.sealed.clone().unwrap_or_default())?;
        // The cause is left out, because the parser's error can quote the decrypted text.
        let selector = serde_json::from_slice(&json)
            .map_err(|_| StoreError::unreadable("an erasure", None))?;
        ErasureStep::find(&self.events, erasure.scope(), &selector, erasure.below).await
    }

    /// Runs the last stage of a step, and records the progress. Unless it is a dry run, the events
    /// must have been withdrawn with the erasure's `created_at`.
    pub async fn finish_step(
        &self,
        erasure: &Erasure,
        step: ErasureStep,
        now: Timestamp,
    ) -> Result<()> {
        // An interrupted step has marked some events itself.
        let count = step
            .events
            .iter()
            .filter(|it| {
                it.erased_at.is_none_or(|at| at == erasure.created_at)
                    || step.named.contains(&it.key)
            })
            .count();
        let is_dry_run = erasure.request.is_dry_run;
        let counts = "UPDATE erasures SET scanned_count = scanned_count + ?, erased_count = erased_count + ?,";
        let next = match step.next {
            Some(below) => sql!("below_key = ?", below),
            None if is_dry_run => {
                sql!("sealed = NULL, status = ?, completed_at = ?", ErasureStatus::Completed, now)
            }
            None => sql!("sealed = NULL, status = ?", ErasureStatus::Wiping),
        };
        let unmoved = "WHERE key = ? AND status = 'RUNNING' AND coalesce(below_key, 0) = ?";
        let advance = sql!(counts, step.scanned, count).then(next).then(sql!(
            unmoved,
            erasure.key,
            erasure.below.unwrap_or(Cursor(0))
        ));
        let changes =
            clear_bodies(&step.keys()).into_iter().chain(step.also).filter(|_| !is_dry_run);
        self.eraser.commit(changes.chain([advance])).await
    }

    /// Returns whether an app in the erasure's scope has been deleted and is still being removed.
    /// An erasure skips its events, so it must wait for that before it wipes the files.
    pub async fn waits_for_purge(&self, erasure: &Erasure) -> Result<bool> {
        let deleted = sql!(
            "SELECT 1 FROM apps WHERE deleted_at IS NOT NULL AND tenant_key = ?",
            erasure.request.tenant
        );
        self.db
            .read()
            .await?
            .value(sql!("SELECT EXISTS").subquery(deleted.and("key = ?", erasure.request.app)))
            .await
    }

    /// Clears a little of what deleted rows have left in the files, and completes the erasure once
    /// nothing is left.
    pub async fn wipe(&self, erasure: &Erasure, now: Timestamp) -> Result<Wipe> {
        let wipe = self.disk.wipe().await?;
        if wipe == Wipe::Done {
            let complete = "UPDATE erasures SET status = ?, completed_at = ? WHERE key = ?";
            self.eraser
                .commit([sql!(complete, ErasureStatus::Completed, now, erasure.key)])
                .await?;
        }
        Ok(wipe)
    }
}
