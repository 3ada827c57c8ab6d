//! Builds the requests that a push would have sent for some leases. It writes nothing.

use super::endpoint::{PullEndpoint, Received};
use crate::blocking::block_if_large;
use crate::transform::Applied;
use futures_util::future::join_all;
use hookpost_core::event::Payload;
use hookpost_core::ids::EventKey;
use hookpost_core::lease::Lease;
use hookpost_core::queue::DeliveryResult;
use hookpost_core::time::Timestamp;
use hookpost_store::StoreError;
use std::collections::HashMap;
use std::sync::Arc;

pub struct Prepared {
    pub leased_at: Timestamp,
    pub ready: Vec<(Lease, Received)>,
    /// The server could not prepare these now, so they must use no attempt.
    pub released: Vec<Lease>,
    /// The results of those that were cancelled or have failed.
    pub results: Vec<DeliveryResult>,
    /// Why the events could not be read.
    pub error: Option<StoreError>,
}

impl Prepared {
    /// There must be a lease.
    pub async fn of(
        pull: &PullEndpoint,
        mut leases: Vec<Lease>,
        payloads: Result<HashMap<EventKey, Arc<Payload>>, StoreError>,
    ) -> Self {
        let (ready, released, results) = Default::default();
        let mut all =
            Self { leased_at: leases[0].leased_at, ready, released, results, error: None };
        let payloads = match payloads {
            Ok(payloads) => payloads,
            Err(error) => return Self { released: leases, error: Some(error), ..all },
        };
        for Lease { pending, .. } in &mut leases {
            pending.payload = payloads.get(&pending.event).cloned();
        }
        all.released.extend(leases.extract_if(.., |lease| was_erased_since(lease)));
        let applied = match &pull.transformer {
            Some(transformer) => {
                let payloads = leases.iter().map(|lease| lease.pending.payload.as_ref());
                join_all(payloads.map(async |payload| Some(transformer.apply(payload?).await)))
                    .await
            }
            None => leases.iter().map(|_| None).collect(),
        };
        block_if_large(leases.iter().map(|lease| lease.pending.body_len).sum(), || {
            leases
                .into_iter()
                .zip(applied)
                .for_each(|(lease, applied)| all.add(pull, lease, applied));
        });
        all
    }

    fn add(&mut self, pull: &PullEndpoint, mut lease: Lease, applied: Option<Applied>) {
        let signed = match applied {
            None => pull.sign(&lease, None),
            Some(Applied::Send(transformed)) => {
                lease.request = Some(transformed.for_log());
                pull.sign(&lease, Some(&transformed))
            }
            Some(Applied::Failed(error)) => Err(error),
            Some(Applied::Cancelled) => return self.results.push(pull.cancel(&lease)),
            Some(Applied::Busy) => return self.released.push(lease),
        };
        match signed {
            Ok(received) => self.ready.push((lease, received)),
            Err(error) => self.results.push(pull.fail(lease, error)),
        }
    }
}

/// Whether an erasure has cancelled the delivery and emptied its body since the lease was granted.
fn was_erased_since(Lease { pending, .. }: &Lease) -> bool {
    pending.body_len > 0 && pending.payload.as_ref().is_some_and(|it| it.body.is_empty())
}
