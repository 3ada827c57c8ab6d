//! What the consumer of a pull endpoint does: it receives deliveries, and reports how they went.

use crate::access::{ConsumerAuthenticator, ConsumerScope};
use crate::endpoints::require_active;
use crate::error::{Error, Overload, Result};
use crate::input::Input;
use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use hookpost_core::delivery::{ErrorKind, KEPT_REPLY_LEN};
use hookpost_core::headers::to_title_case;
use hookpost_core::ids::{EventId, EventType};
use hookpost_core::lease::{LeaseEnd, Receipt};
use hookpost_core::response::Reply;
use hookpost_engine::blocking::block_if_large;
use hookpost_engine::clock;
use hookpost_engine::pull::{LeaseEndings, Leased, Leasing, Received};
use hookpost_store::LeaseRequest;
use http::header::CONTENT_LENGTH;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, HashSet};
use std::ops::RangeInclusive;
use std::time::Duration;
use tokio::time::{Instant, sleep_until};
use utoipa::ToSchema;

const MAX_ITEMS: u64 = 1000;
/// A reply takes no further delivery once its bodies have this many bytes.
const MAX_REPLY_BYTES: usize = 4 << 20;
/// An empty reply should mean that nothing is due, so a wait is this much longer while a
/// transformation is cancelling or failing what is.
const TIME_TO_SKIP: Duration = Duration::from_secs(5);

/// How many deliveries to lease, and for how long.
#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Receive {
    /// The most deliveries to return. The default is 100. A reply also ends after 4 MiB of bodies.
    #[schema(minimum = 1, maximum = 1000)]
    pub max: Option<u64>,
    /// How long to wait if no delivery is due. The default is 20.
    #[schema(maximum = 60)]
    pub wait_seconds: Option<u64>,
    /// How long you have to ack or nack each delivery. The default is 60.
    #[schema(minimum = 1, maximum = 43_200)]
    pub lease_seconds: Option<u64>,
}

impl Input for Receive {}

/// The deliveries that a consumer has leased.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct LeasedDeliveries {
    /// The deliveries, in the order in which they became due. It is empty if the wait has ended.
    pub items: Vec<LeasedDelivery>,
}

/// One delivery, as the request that a push endpoint would have got.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct LeasedDelivery {
    /// Names this lease in an ack or a nack.
    pub receipt: Receipt,
    /// The event's id. Use it to de-duplicate events.
    pub event_id: EventId,
    /// The event's type.
    pub event_type: EventType,
    /// The request's headers, including the signature.
    pub headers: BTreeMap<String, String>,
    /// The body that was signed, if it is UTF-8.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub body: Option<String>,
    /// The body in Base64, if it is not UTF-8.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub body_base64: Option<String>,
}

/// The deliveries that have succeeded.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Ack {
    /// Their receipts.
    #[schema(max_items = 1000)]
    pub receipts: Vec<Receipt>,
}

impl Input for Ack {}

/// The deliveries that have failed.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Nack {
    /// Their receipts.
    #[schema(max_items = 1000)]
    pub receipts: Vec<Receipt>,
    /// Why they failed. The log keeps its start.
    pub message: Option<String>,
    /// The HTTP status that a push would have been answered with. The profile then decides by it
    /// whether to retry. By default, it retries.
    #[schema(minimum = 300, maximum = 599)]
    pub response_status: Option<u64>,
    /// The body of that answer. The log keeps its first 4 KiB.
    pub response_body: Option<String>,
    /// The `Retry-After` header of that answer. It delays only these deliveries.
    pub retry_after: Option<String>,
}

impl Input for Nack {}

/// Confirms that the results are stored.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct EndedLeases {
    /// How many leases this request has ended.
    pub ended_count: usize,
    /// The receipts that changed nothing, because their leases had run out or been ended before.
    pub stale_receipts: Vec<Receipt>,
}

/// Serves the consumers of pull endpoints.
pub struct Pulling {
    /// Checks their access tokens.
    pub auth: ConsumerAuthenticator,
    pub(crate) leasing: Leasing,
    pub(crate) endings: LeaseEndings,
}

fn within(field: &str, value: u64, range: RangeInclusive<u64>) -> Result<u64> {
    if !range.contains(&value) {
        return Err(Error::invalid(
            field,
            format!("must be from {} to {}", range.start(), range.end()),
        ));
    }
    Ok(value)
}

impl Pulling {
    /// Leases the deliveries that are due, and waits for one if there is none. The wait ends early
    /// when `interrupted` does, so that nothing is leased to a consumer that has gone. Nor is
    /// more leased than fits in `room`, because a lease that is not handed out wastes an attempt.
    pub async fn receive(
        &self,
        mut scope: ConsumerScope,
        receive: Receive,
        room: fn() -> usize,
        interrupted: impl Future<Output = ()>,
    ) -> Result<LeasedDeliveries> {
        let wait =
            Duration::from_secs(within("waitSeconds", receive.wait_seconds.unwrap_or(20), 0..=60)?);
        let request = LeaseRequest {
            max: within("max", receive.max.unwrap_or(100), 1..=MAX_ITEMS)? as usize,
            max_bytes: MAX_REPLY_BYTES,
            room,
            duration: Duration::from_secs(within(
                "leaseSeconds",
                receive.lease_seconds.unwrap_or(60),
                1..=43_200,
            )?),
        };
        let (deadline, waits_until) = (Instant::now() + wait, clock::now() + wait);
        let waiter = self.leasing.wait_for(scope.endpoint());
        let mut interrupted = std::pin::pin!(interrupted);
        loop {
            // The endpoint can have changed while the request's body arrived, or during a wait.
            scope = self.auth.renew(&scope).await?;
            let pull = scope.endpoint();
            // A disabled endpoint leases nothing, but asking it still keeps it from being idle.
            let leased = self.leasing.lease(pull, request, waits_until).await?;
            require_active(&pull.endpoint)?;
            let (next_look, deadline) = match leased {
                Leased::Deliveries(received) => {
                    let title_case = pull.profile.signing.headers.are_title_case();
                    let bytes = received.iter().map(|it| it.request.body().len()).sum();
                    let items = received.into_iter().map(|it| LeasedDelivery::new(it, title_case));
                    return Ok(LeasedDeliveries {
                        items: block_if_large(bytes, || items.collect()),
                    });
                }
                Leased::NoRoom => return Err(Overload::Responses.error()),
                Leased::Skipped => (Duration::ZERO, deadline + TIME_TO_SKIP),
                Leased::NothingUntil(at) => {
                    (at.map_or(wait, |at| at.since(clock::now())).min(wait), deadline)
                }
            };
            tokio::select! {
                biased;
                () = &mut interrupted => break,
                () = sleep_until(deadline) => break,
                () = waiter.woken() => {}
                () = tokio::time::sleep(next_look) => {}
            }
        }
        Ok(LeasedDeliveries { items: Vec::new() })
    }

    /// Records that these deliveries have succeeded.
    pub async fn ack(&self, scope: &ConsumerScope, ack: Ack) -> Result<EndedLeases> {
        self.end(scope, ack.receipts, LeaseEnd::ACKNOWLEDGED).await
    }

    /// Records a failed attempt for each of these deliveries.
    pub async fn nack(&self, scope: &ConsumerScope, nack: Nack) -> Result<EndedLeases> {
        let status = nack.response_status.map(|status| within("responseStatus", status, 300..=599));
        let mut body = nack.response_body.unwrap_or_default();
        body.truncate(body.floor_char_boundary(KEPT_REPLY_LEN));
        let reply = match status.transpose()? {
            Some(status) => Some(Reply {
                status: status as u16,
                body: Bytes::copy_from_slice(body.as_bytes()),
                retry_after: nack.retry_after,
                ..Reply::default()
            }),
            None if body.is_empty() && nack.retry_after.is_none() => None,
            None => return Err(Error::missing("responseStatus")),
        };
        let message = nack.message.as_deref().filter(|message| !message.trim().is_empty());
        let end = LeaseEnd::failed(ErrorKind::Nack, message.unwrap_or("the consumer sent a nack"));
        self.end(scope, nack.receipts, LeaseEnd { reply, ..end }).await
    }

    async fn end(
        &self,
        scope: &ConsumerScope,
        mut receipts: Vec<Receipt>,
        end: LeaseEnd,
    ) -> Result<EndedLeases> {
        if receipts.len() as u64 > MAX_ITEMS {
            return Err(Error::invalid(
                "receipts",
                format!("must have at most {MAX_ITEMS} entries"),
            ));
        }
        let given = HashSet::from_iter(receipts.iter().copied());
        let ended = self.endings.end(scope.endpoint(), &given, &end).await?;
        receipts.retain(|receipt| !ended.contains(receipt));
        Ok(EndedLeases { ended_count: ended.len(), stale_receipts: receipts })
    }
}

impl LeasedDelivery {
    fn new(Received { receipt, payload, request }: Received, title_case: bool) -> Self {
        let mut headers = BTreeMap::<String, String>::new();
        for name in request.headers().keys().filter(|name| *name != CONTENT_LENGTH) {
            let mut spelled = name.as_str().as_bytes().to_vec();
            if title_case {
                to_title_case(&mut spelled);
            }
            let values = request.headers().get_all(name).iter();
            let values: Vec<_> = values.map(|it| String::from_utf8_lossy(it.as_bytes())).collect();
            headers.insert(String::from_utf8_lossy(&spelled).into(), values.join(", "));
        }
        let body = str::from_utf8(request.body()).ok().map(String::from);
        Self {
            receipt,
            event_id: payload.event_id.clone(),
            event_type: payload.event_type.clone(),
            headers,
            body_base64: body.is_none().then(|| BASE64_STANDARD.encode(request.body())),
            body,
        }
    }
}
