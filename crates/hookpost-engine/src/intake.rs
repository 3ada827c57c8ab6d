//! The engine's one entry for events.

use crate::catalog::AppEntry;
use crate::dispatch::{Size, WriterHandle};
use crate::error::SubmitError;
use crate::regrouping::{AppIds, Regrouper};
use crate::routing::{self, Event};
use crate::turns::{Turn, Turns};
use crate::waker::Waker;
use hookpost_core::ids::{EventId, TenantKey};
use hookpost_core::profile::Profiles;
use hookpost_core::time::Timestamp;
use hookpost_store::{AcceptedEvent, IdConflict, NewEvent, PublishStatus};
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::sync::oneshot;

const MAX_WAIT_FOR_TURN: Duration = Duration::from_secs(10);
/// A batch lets other requests run after it has used the CPU for this long.
const TIME_SLICE: Duration = Duration::from_micros(500);
/// A single event needs no turn if its app and its body are no larger than this.
const SMALL_APP_ENDPOINTS: usize = 256;
const SMALL_BODY_BYTES: usize = 256 << 10;

/// Routes events and commits them. It checks no permission and no schema; its callers do that.
#[derive(Clone)]
pub struct Intake {
    pub(crate) profiles: Profiles,
    pub(crate) writer: WriterHandle,
    pub(crate) waker: Waker,
    pub(crate) regrouper: Regrouper,
    pub(crate) turns: Turns,
    pub(crate) max_batch_deliveries: usize,
}

/// Confirms that an event is on disk.
#[derive(Debug, Clone)]
pub struct Receipt {
    /// The id that was given, or else the one that was generated.
    pub event_id: EventId,
    /// How many deliveries will be sent. For a duplicate, it is the count of the original.
    pub delivery_count: u32,
    /// When this event was accepted, even if it is a duplicate.
    pub accepted_at: Timestamp,
    /// Whether the event is new, stale or a duplicate.
    pub status: PublishStatus,
}

/// Events that are committed together, or not at all. They may be for different apps of one tenant.
pub struct Batch<'a> {
    intake: &'a Intake,
    events: Vec<Arc<NewEvent>>,
    apps: AppIds,
    delivery_count: usize,
    turn: Option<Turn>,
    slice_began: Instant,
}

impl Intake {
    /// Stores an event with its deliveries, and returns once they are on disk.
    pub async fn submit(&self, app: &AppEntry, event: Event<'_>) -> Result<Receipt, SubmitError> {
        Ok(self.batch_of(app, event).await?.submit().await?.remove(0))
    }

    /// Waits for the tenant's turn, and begins an empty batch. Call it before any costly work on
    /// the batch, such as parsing it.
    pub async fn batch(&self, tenant: TenantKey) -> Result<Batch<'_>, SubmitError> {
        Ok(self.begin(Some(self.turn(tenant).await?)))
    }

    /// Routes an event, and returns a batch that has only that.
    pub async fn batch_of(
        &self,
        app: &AppEntry,
        event: Event<'_>,
    ) -> Result<Batch<'_>, SubmitError> {
        let is_small =
            app.endpoints.len() <= SMALL_APP_ENDPOINTS && event.body_len() <= SMALL_BODY_BYTES;
        let turn = if is_small { None } else { Some(Box::pin(self.turn(app.app.tenant)).await?) };
        let apps = [(app.app.key, app.app.id.clone())].into();
        Ok(Batch { events: vec![self.route(app, event)], apps, ..self.begin(turn) })
    }

    async fn turn(&self, tenant: TenantKey) -> Result<Turn, SubmitError> {
        let turn = tokio::time::timeout(MAX_WAIT_FOR_TURN, self.turns.take(tenant));
        turn.await.map_err(|_| SubmitError::Overloaded)
    }

    fn begin(&self, turn: Option<Turn>) -> Batch<'_> {
        let slice_began = Instant::now();
        Batch {
            intake: self,
            events: Vec::new(),
            apps: AppIds::new(),
            delivery_count: 0,
            turn,
            slice_began,
        }
    }

    fn route(&self, app: &AppEntry, event: Event<'_>) -> Arc<NewEvent> {
        routing::route(&self.profiles, &app.app, &app.endpoints, event)
    }

    async fn commit(
        &self,
        events: Vec<Arc<NewEvent>>,
        apps: AppIds,
        turn: Option<Turn>,
    ) -> Result<Vec<Receipt>, SubmitError> {
        let is_released_later = events.iter().any(|event| event.is_scheduled_and_ordered());
        let mut in_progress = Some((turn, self.regrouper.track_commit()));
        let finish_later = |result: oneshot::Receiver<_>| {
            let (in_progress, regrouper) = (in_progress.take(), self.regrouper.clone());
            let (apps, events, waker) = (apps.clone(), events.clone(), self.waker.clone());
            tokio::spawn(async move {
                if result.await.is_ok() {
                    regrouper.check_routes(&apps, &events).await;
                }
                if is_released_later {
                    waker.schedule_changed();
                }
                drop(in_progress);
            });
        };
        let committed = self.writer.commit(events.clone(), finish_later).await;
        // An unconfirmed commit may have taken effect, so this does not depend on the result.
        if is_released_later {
            self.waker.schedule_changed();
        }
        let accepted = committed?.map_err(|IdConflict(index)| SubmitError::IdConflict(index))?;
        self.regrouper.check_routes(&apps, &events).await;
        let receipt =
            |(event, AcceptedEvent { delivery_count, status }): (&Arc<NewEvent>, _)| Receipt {
                event_id: event.payload.event_id.clone(),
                accepted_at: event.created_at,
                delivery_count,
                status,
            };
        Ok(events.iter().zip(accepted).map(receipt).collect())
    }
}

impl Batch<'_> {
    /// Routes an event and adds it to the batch. Nothing is stored yet.
    pub async fn add(&mut self, app: &AppEntry, event: Event<'_>) -> Result<(), SubmitError> {
        let event = self.intake.route(app, event);
        self.delivery_count += event.routes.len();
        // One event can't be split, so the limit never keeps it from reaching a large app.
        let limit = self.intake.max_batch_deliveries;
        if self.delivery_count > limit && !self.events.is_empty() {
            return Err(SubmitError::TooManyDeliveries(limit));
        }
        self.apps.entry(event.app).or_insert_with(|| app.app.id.clone());
        self.events.push(event);
        if self.slice_began.elapsed() > TIME_SLICE {
            tokio::task::yield_now().await;
            self.slice_began = Instant::now();
        }
        Ok(())
    }

    /// Returns the events that have been added.
    pub fn events(&self) -> &[Arc<NewEvent>] {
        &self.events
    }

    /// Stores the batch. Returns a receipt for each event, in the order in which they were added.
    pub async fn submit(self) -> Result<Vec<Receipt>, SubmitError> {
        // Small publishes share commits, so they must not wait for each other.
        let turn = self.turn.filter(|_| Size::of(&self.events).is_large());
        self.intake.commit(self.events, self.apps, turn).await
    }
}
