//! Routes that erase the content of events.

use crate::web::extract::{Id, JsonBody, Query};
use crate::web::reply::{Result, WithStatus};
use crate::web::state::{Routes, State};
use axum::Json;
use hookpost_service::access::{Developer, InTenant};
use hookpost_service::erasure::{Erasure, NewErasure};
use hookpost_service::input::{List, Paging};
use http::StatusCode;
use utoipa_axum::routes;

pub fn routes() -> Routes {
    Routes::new().routes(routes!(start_erasure, list_erasures)).routes(routes!(get_erasure))
}

/// Erase events
///
/// This removes their bodies, transformed bodies, responses and headers, and cancels their pending
/// deliveries. The rest of the log stays. It can't be undone.
#[utoipa::path(post, path = "/erasures", request_body = NewErasure, responses(
    (status = 202, body = Erasure, description = "It has started, or the dry run is still counting."),
    (status = 200, body = Erasure, description = "The result of a dry run. Nothing was erased."),
))]
async fn start_erasure(
    services: State,
    tenant: InTenant<Developer>,
    JsonBody(new): JsonBody<NewErasure>,
) -> Result<WithStatus<Erasure>> {
    let erasure = services.erasures.start(&tenant, new).await?;
    let status = if erasure.completed_at.is_some() { StatusCode::OK } else { StatusCode::ACCEPTED };
    Ok((status, Json(erasure)))
}

/// List the tenant's erasures
#[utoipa::path(get, path = "/erasures", params(Paging), responses((status = 200, body = List<Erasure>)))]
async fn list_erasures(
    services: State,
    tenant: InTenant<Developer>,
    Query(paging): Query<Paging>,
) -> Result<Json<List<Erasure>>> {
    Ok(Json(services.erasures.list(&tenant, &paging).await?))
}

/// Get an erasure and its progress
#[utoipa::path(get, path = "/erasures/{erasureId}", responses((status = 200, body = Erasure)))]
async fn get_erasure(
    services: State,
    tenant: InTenant<Developer>,
    Id(id): Id,
) -> Result<Json<Erasure>> {
    Ok(Json(services.erasures.get(&tenant, &id).await?))
}
