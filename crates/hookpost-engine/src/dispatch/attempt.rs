//! One attempt: it loads a delivery's event, transforms it, hands it to the endpoint's transport, and
//! reports back.

use super::loader::LoaderHandle;
use super::scheduler_handle::{SchedulerEvent, SchedulerHandle};
use crate::metrics::{GaugeGuard, METRICS};
use crate::transform::Applied;
use crate::transport::{Delivery, Receiver, Report};
use hookpost_core::delivery::{Attempt, AttemptError};
use hookpost_core::event::Payload;
use hookpost_core::scheduler::{AttemptReport, Dispatch};
use hookpost_core::transformation::Transformed;
use std::sync::{Arc, Once};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

/// What the attempts that start under one lease have in common.
#[derive(Clone)]
pub struct AttemptContext {
    pub loader: LoaderHandle,
    pub scheduler: SchedulerHandle,
    pub lease_expired: CancellationToken,
}

/// Why a dispatch has ended without an attempt.
enum NoAttempt {
    /// The endpoint's transformation doesn't want the event.
    Cancelled,
    /// It must be dispatched again.
    Abandoned,
}

impl AttemptContext {
    /// Always ends by telling the scheduler how the dispatch has ended.
    pub async fn run(self: Arc<Self>, dispatch: Dispatch<Receiver>, deadline: Option<Instant>) {
        let once = Once::new();
        let on_send = || {
            if dispatch.is_rate_limited {
                let lane = dispatch.target.endpoint.lane();
                once.call_once(|| self.scheduler.send(SchedulerEvent::Sent(lane)));
            }
        };
        let report = self.attempt(&dispatch, deadline, &on_send).await;
        // The rate limit waits for this, even if nothing was sent. A cancellation gives its turn back.
        if !matches!(report, Err(NoAttempt::Cancelled)) {
            on_send();
        }
        self.scheduler.send(match report {
            Ok(report) => SchedulerEvent::Finished(dispatch, report),
            Err(NoAttempt::Cancelled) => SchedulerEvent::Cancelled(dispatch),
            Err(NoAttempt::Abandoned) => SchedulerEvent::Abandoned(dispatch),
        });
    }

    /// The dispatch is abandoned if the process stalled past `deadline`, if the event can't be
    /// loaded, if no worker is free for its script, or if the lease expires.
    async fn attempt(
        &self,
        dispatch: &Dispatch<Receiver>,
        deadline: Option<Instant>,
        on_send: &(dyn Fn() + Sync),
    ) -> Result<AttemptReport, NoAttempt> {
        let began = Instant::now();
        if deadline.is_some_and(|deadline| began >= deadline) {
            return Err(NoAttempt::Abandoned);
        }
        let _in_flight = GaugeGuard::new(&METRICS.attempts_in_flight);
        let Dispatch { target, started_at, .. } = dispatch;
        let sending = async {
            let payload = self.load_payload(dispatch).await.ok_or(NoAttempt::Abandoned)?;
            let transformed = match self.transform(dispatch, &payload).await? {
                Ok(transformed) => transformed,
                Err(error) => return Ok((Report::failure(error), None, payload)),
            };
            let (started_at, is_probe, transformed) =
                (*started_at, dispatch.is_probe(), transformed.as_ref());
            let delivery =
                Delivery { payload: &payload, transformed, started_at, is_probe, on_send };
            let report = target.receiver.transport.send(delivery).await;
            Ok((report, transformed.map(Transformed::for_log), payload))
        };
        let sent = self.lease_expired.run_until_cancelled(sending).await;
        let (report, request, payload) = sent.ok_or(NoAttempt::Abandoned)??;
        let Report { outcome, response_status, response_body, headers, error } = report;
        let (number, duration) = (dispatch.attempt_number(), began.elapsed());

        // URLs, headers and responses can contain secrets, so only ids and the kind are logged.
        if let Some(error) = &error {
            tracing::info!(
                app = %target.receiver.app_id,
                endpoint = %target.endpoint.id,
                event = %payload.event_id,
                number,
                status = response_status,
                error = response_status.is_none().then(|| error.kind.as_str()),
                "an attempt failed"
            );
        }
        let attempt = Attempt {
            number,
            started_at: *started_at,
            duration_ms: duration.as_millis() as u32,
            url_key: target.endpoint.url_key,
            internal: target.endpoint.settings.internal,
            request,
            response_status,
            response_body,
            headers,
            error,
        };
        Ok(AttemptReport { outcome, duration, attempt })
    }

    /// Applies the endpoint's transformation, if it has one. The inner error is a failed attempt.
    async fn transform(
        &self,
        dispatch: &Dispatch<Receiver>,
        payload: &Arc<Payload>,
    ) -> Result<Result<Option<Transformed>, AttemptError>, NoAttempt> {
        let Some(transformer) = &dispatch.target.receiver.transformer else { return Ok(Ok(None)) };
        // Boxed, so that it doesn't enlarge the attempts of other endpoints.
        let applied = Box::pin(transformer.apply(payload)).await;
        match applied {
            _ if !Box::pin(self.is_still_current(dispatch)).await => Err(NoAttempt::Abandoned),
            Applied::Send(transformed) => Ok(Ok(Some(transformed))),
            Applied::Failed(error) => Ok(Err(error)),
            Applied::Cancelled => Err(NoAttempt::Cancelled),
            Applied::Busy => Err(NoAttempt::Abandoned),
        }
    }

    /// Returns the event to send, from the store if it is not in memory. It returns `None` if reading
    /// failed, or if the endpoint may have changed while it was reading.
    async fn load_payload(&self, dispatch: &Dispatch<Receiver>) -> Option<Arc<Payload>> {
        if let Some(payload) = &dispatch.pending.payload {
            return Some(payload.clone());
        }
        let payload = self.loader.payload(dispatch.target.tenant, &dispatch.pending).await?;
        self.is_still_current(dispatch).await.then_some(payload)
    }

    /// Returns whether the endpoint is certainly unchanged, after a wait.
    async fn is_still_current(&self, dispatch: &Dispatch<Receiver>) -> bool {
        // Another node may have acknowledged a change that only the next check will find.
        self.scheduler.freshness().becomes_fresh().await && !dispatch.target.is_outdated()
    }
}
