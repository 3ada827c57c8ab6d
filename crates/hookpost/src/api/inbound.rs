use super::body::{self, Budget, Limit};
use super::extract::Id;
use super::{Peer, Routes, State};
use crate::error::Result;
use crate::service::inbound::Receipt;
use axum::extract::Request;
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use http::header::CONTENT_TYPE;
use serde::Serialize;
use std::sync::LazyLock;
use utoipa::ToSchema;
use utoipa_axum::routes;

/// Anyone can send a body here, and it must be read whole before it can be refused. This has room
/// for the largest that may be allowed.
static UNVERIFIED_BODIES: LazyLock<Budget> = LazyLock::new(|| Budget::new(256 << 20));

pub fn routes() -> Routes {
    Routes::new().routes(routes!(receive))
}

#[derive(Serialize, ToSchema)]
struct Received {
    /// It was accepted before, and is not forwarded again.
    duplicate: bool,
}

/// Receive another platform's webhook
///
/// It is answered with 200 only once it is on disk. A handshake gets its challenge back.
#[utoipa::path(post, path = "/in/{sourceId}", responses((status = 200, body = Received)))]
async fn receive(
    service: State,
    Id(id): Id,
    Extension(peer): Extension<Peer>,
    request: Request,
) -> Result<Response> {
    let (head, body) = request.into_parts();
    let knock = service.knock(&id, head.headers, peer.is_secure).await?;
    let read =
        body::read_within(body, Limit::inbound(&service.limits), Some(&UNVERIFIED_BODIES)).await;
    let (body, _drawn) = read.map_err(|error| service.turn_away(&knock, error))?;
    Ok(match service.receive(knock, body).await? {
        Receipt::Handshake(json) => ([(CONTENT_TYPE, "application/json")], json).into_response(),
        Receipt::Event { duplicate } => Json(Received { duplicate }).into_response(),
    })
}
