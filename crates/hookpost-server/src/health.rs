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
    /// Always `ok`. A check that fails returns an error.
    status: &'static str,
}

/// Check that the process is running
#[utoipa::path(get, path = "/healthz", responses((status = 200, body = Health)))]
async fn healthz() -> Json<Health> {
    Json(Health { status: "ok" })
}

/// Check that the server is ready to accept and send events
#[utoipa::path(get, path = "/readyz", responses((status = 200, body = Health)))]
async fn readyz(services: State) -> Result<Json<Health>> {
    services.nodes.check_ready().await?;
    Ok(Json(Health { status: "ok" }))
}
