//! Routes that create portal links, and manage the portal's settings.

use crate::web::extract::JsonBody;
use crate::web::peer::Peer;
use crate::web::reply::{Result, WithStatus, created};
use crate::web::state::{Routes, State};
use axum::Extension;
use axum::Json;
use hookpost_core::portal::PortalSettings;
use hookpost_service::access::{AppScope, Developer, TenantScope};
use hookpost_service::portal::{NewPortalLink, PortalLink};
use hookpost_service::portal_settings::PortalPatch;
use http::HeaderMap;
use http::header::HOST;
use utoipa_axum::routes;

pub fn routes() -> Routes {
    Routes::new().routes(routes!(create_portal_link)).routes(routes!(get_portal, patch_portal))
}

/// Create a link to an app's portal
#[utoipa::path(post, path = "/apps/{appId}/portal-links", request_body = NewPortalLink,
    responses((status = 201, body = PortalLink)))]
async fn create_portal_link(
    services: State,
    scope: AppScope<Developer>,
    Extension(peer): Extension<Peer>,
    headers: HeaderMap,
    JsonBody(new): JsonBody<NewPortalLink>,
) -> Result<WithStatus<PortalLink>> {
    let host = headers.get(HOST).and_then(|host| host.to_str().ok()).unwrap_or_default();
    let base_url = services.portal_links.base_url(host, peer.is_secure);
    Ok(created(services.portal_links.create(&scope, new, &base_url).await?))
}

/// Get the portal's settings
#[utoipa::path(get, path = "/portal", responses((status = 200, body = PortalSettings)))]
async fn get_portal(services: State, tenant: TenantScope) -> Json<PortalSettings> {
    Json(services.portals.get(&tenant))
}

/// Change the portal's name, logo, colour or profiles
///
/// Fields that you leave out are not changed.
#[utoipa::path(patch, path = "/portal", request_body = PortalPatch, responses((status = 200, body = PortalSettings)))]
async fn patch_portal(
    services: State,
    tenant: TenantScope,
    JsonBody(patch): JsonBody<PortalPatch>,
) -> Result<Json<PortalSettings>> {
    Ok(Json(services.portals.patch(&tenant, patch).await?))
}
