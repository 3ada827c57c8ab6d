//! Routes that publish events. They read their own bodies, because their size limits and memory
//! budget depend on the tenant.

use crate::paths::PUBLISH_PREFIX;
use crate::web::body::{self, Limit};
use crate::web::extract::Key;
use crate::web::json;
use crate::web::reply::{ErrorBody, Result, WithStatus, accepted};
use crate::web::state::{Routes, State};
use axum::Json;
use axum::body::Body;
use hookpost_core::ids::TenantKey;
use hookpost_service::access::{AppScope, InTenant, Publisher};
use hookpost_service::block_if_large;
use hookpost_service::error::{Code, Error};
use hookpost_service::input::Input;
use hookpost_service::limits::RequestLimits;
use hookpost_service::publish::{Publication, Published, batch_field};
use http::StatusCode;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa::ToSchema;
use utoipa_axum::routes;

/// These have their whole paths, because nesting a router rewrites the URL of every request.
pub fn routes() -> Routes {
    Routes::new().routes(routes!(publish)).routes(routes!(publish_batch))
}

/// Publish an event
///
/// The response is sent only after the event and its deliveries have been stored.
#[utoipa::path(post, context_path = PUBLISH_PREFIX, path = "/apps/{appId}/events", request_body = Publication, responses(
    (status = 202, body = Published, description = "The event has been stored."),
    (status = 200, body = Published, description = "The event is a duplicate, and is not sent again."),
    (status = 429, body = ErrorBody, description = "A quota of the tenant is exceeded. Nothing was stored.",
        headers(("Retry-After" = u64, description = "The number of seconds to wait before trying again."))),
))]
async fn publish(
    services: State,
    scope: AppScope<Publisher>,
    Key(key): Key,
    body: Body,
) -> Result<WithStatus<Published>> {
    let body =
        body::read(body, Limit::event(&services.config().limits, scope.app().tenant)).await?;
    let text = json::text(&body)?;
    let published = services.publishing.publish(&scope, json::parse(&text)?, key.as_ref()).await?;
    Ok(if published.duplicate { (StatusCode::OK, Json(published)) } else { accepted(published) })
}

#[derive(Deserialize, ToSchema)]
struct Batch<'a> {
    /// The events to publish. Either all of them are stored, or none is.
    #[serde(borrow)]
    #[schema(value_type = Vec<Publication>)]
    events: Vec<&'a RawValue>,
}

impl Input for Batch<'_> {}

#[derive(Serialize, ToSchema)]
struct PublishedBatch {
    /// The result for each event, in the order of the request.
    items: Vec<Published>,
}

/// Publish a batch of events
///
/// Either all of the events are stored, or none is.
#[utoipa::path(post, context_path = PUBLISH_PREFIX, path = "/events/batch", request_body = Batch, responses(
    (status = 202, body = PublishedBatch),
    (status = 429, body = ErrorBody, description = "A quota of the tenant is exceeded. Nothing was stored.",
        headers(("Retry-After" = u64, description = "The number of seconds to wait before trying again."))),
))]
async fn publish_batch(
    services: State,
    tenant: InTenant<Publisher>,
    Key(key): Key,
    body: Body,
) -> Result<WithStatus<PublishedBatch>> {
    let limits = &services.config().limits;
    let body = body::read(body, Limit::batch(limits, tenant.key())).await?;
    let batch = services.publishing.begin_batch(&tenant).await?;
    let text = json::text(&body)?;
    let publications = block_if_large(text.len(), || parse_batch(&text, limits, tenant.key()))?;
    Ok(accepted(PublishedBatch {
        items: services
            .publishing
            .publish_batch(&tenant, batch, publications, key.as_ref())
            .await?,
    }))
}

fn parse_batch<'a>(
    text: &'a str,
    limits: &RequestLimits,
    tenant: TenantKey,
) -> Result<Vec<Publication<'a>>> {
    let Batch { events } = json::parse(text)?;
    if events.is_empty() {
        return Err(Error::invalid("events", "must contain at least one event").into());
    }
    if events.len() > limits.batch_events {
        let message = format!(
            "a batch may have at most {} events; split it, or raise --max-batch-events",
            limits.batch_events
        );
        return Err(Code::BatchTooLong.error(message).at("events").into());
    }
    let limit = Limit::event(limits, tenant);
    let publications = events.iter().enumerate().map(|(index, event)| {
        let parsed = if event.get().len() > limit.bytes {
            Err(limit.exceeded())
        } else {
            json::parse(event.get())
        };
        parsed.map_err(|error| error.within(&batch_field(index)))
    });
    Ok(publications.collect::<Result<_, _>>()?)
}
