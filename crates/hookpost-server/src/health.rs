//! The routes for liveness and readiness probes. They need no token.

use crate::web::reply::Result;
use crate::web::state::{Routes, State};
use axum::Json;
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::routes;

pub fn routes() -> Routes {
    Routes::new().routes(routes!(healthz)).routes(routes!(readyz))
}

#[derive(Serialize, ToSchema)]
struct Health {
    status: &'static str,
}

/// Whether the process is alive
#[utoipa::path(get, path = "/healthz", responses((status = 200, body = Health)))]
async fn healthz() -> Json<Health> {
    Json(Health { status: "ok" })
}

/// Whether it can accept and send events
#[utoipa::path(get, path = "/readyz", responses((status = 200, body = Health)))]
async fn readyz(service: State) -> Result<Json<Health>> {
    service.nodes.check_ready().await?;
    Ok(Json(Health { status: "ok" }))
}
