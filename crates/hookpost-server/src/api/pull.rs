//! Routes for the consumers of pull endpoints. They take the endpoint's own access token, and no
//! tenant header.

use crate::paths::PULL_PREFIX;
use crate::web::extract::JsonBody;
use crate::web::hangup::Hangup;
use crate::web::reply::Result;
use crate::web::response_memory;
use crate::web::state::{Routes, State};
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use hookpost_service::access::ConsumerScope;
use hookpost_service::block_if_large;
use hookpost_service::pull::{Ack, EndedLeases, LeasedDeliveries, Nack, Receive};
use utoipa_axum::routes;

pub fn routes() -> Routes {
    Routes::new().routes(routes!(receive_deliveries)).routes(routes!(ack)).routes(routes!(nack))
}

/// Receive a pull endpoint's deliveries
///
/// This waits until deliveries are due, and leases them to you. Each lease is an attempt, which
/// fails unless you ack it in time. Use the endpoint's own `accessToken`.
#[utoipa::path(post, context_path = PULL_PREFIX, path = "/{endpointId}/receive", request_body = Receive,
    responses((status = 200, body = LeasedDeliveries)))]
async fn receive_deliveries(
    services: State,
    scope: ConsumerScope,
    Extension(hangup): Extension<Hangup>,
    JsonBody(receive): JsonBody<Receive>,
) -> Result<Response> {
    let leased =
        services.pulling.receive(scope, receive, response_memory::room, hangup.wait()).await?;
    let bytes = leased.items.iter().filter_map(|item| item.body.as_ref()).map(String::len).sum();
    Ok(response_memory::count(block_if_large(bytes, || Json(leased).into_response())))
}

/// Acknowledge deliveries
///
/// They have succeeded. The response is sent once that is stored.
#[utoipa::path(post, context_path = PULL_PREFIX, path = "/{endpointId}/ack", request_body = Ack,
    responses((status = 200, body = EndedLeases)))]
async fn ack(
    services: State,
    scope: ConsumerScope,
    JsonBody(ack): JsonBody<Ack>,
) -> Result<Json<EndedLeases>> {
    Ok(Json(services.pulling.ack(&scope, ack).await?))
}

/// Report that deliveries have failed
///
/// They are retried on the schedule of the endpoint's profile.
#[utoipa::path(post, context_path = PULL_PREFIX, path = "/{endpointId}/nack", request_body = Nack,
    responses((status = 200, body = EndedLeases)))]
async fn nack(
    services: State,
    scope: ConsumerScope,
    JsonBody(nack): JsonBody<Nack>,
) -> Result<Json<EndedLeases>> {
    Ok(Json(services.pulling.nack(&scope, nack).await?))
}
