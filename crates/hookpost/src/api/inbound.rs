use super::body::{self, Limit};
use super::extract::Id;
use super::{Peer, Routes, State};
use crate::error::Result;
use crate::service::inbound::Receipt;
use axum::extract::Request;
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use http::header::CONTENT_TYPE;
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::routes;

pub fn routes() -> Routes {
    Routes::new().routes(routes!(receive))
}

#[derive(Serialize, ToSchema)]
struct Received {
    /// It was accepted before, and is not forwarded again.
    #[schema(required = false)]
    duplicate: bool,
}

/// Receive another platform's webhook
///
/// It is answered with 200 only once it is on disk. A handshake gets its challenge back.
#[utoipa::path(post, path = "/in/{sourceId}",
    request_body(content = Object, description = "The sender's own bytes, of any type."),
    responses((status = 200, body = Received)))]
async fn receive(
    service: State,
    Id(id): Id,
    Extension(peer): Extension<Peer>,
    request: Request,
) -> Result<Response> {
    let (head, body) = request.into_parts();
    let knock = service.knock(&id, head.headers, peer.is_secure).await?;
    let limit = Limit::inbound(&service.limits, knock.source());
    let body = body::read(body, limit).await.map_err(|error| service.turn_away(&knock, error))?;
    let decompress = |compression, raw: &[u8]| body::decompress(compression, raw, limit);
    Ok(match service.receive(knock, body, decompress).await? {
        Receipt::Handshake(json) => ([(CONTENT_TYPE, "application/json")], json).into_response(),
        Receipt::Event { duplicate } => Json(Received { duplicate }).into_response(),
    })
}
