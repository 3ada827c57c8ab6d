//! The route that creates portal links.

use crate::web::extract::JsonBody;
use crate::web::peer::Peer;
use crate::web::reply::{Result, WithStatus, created};
use crate::web::state::{Routes, State};
use axum::Extension;
use hookpost_service::access::{AppScope, Developer};
use hookpost_service::portal::{NewPortalLink, PortalLink};
use http::HeaderMap;
use http::header::HOST;
use utoipa_axum::routes;

pub fn routes() -> Routes {
    Routes::new().routes(routes!(create_portal_link))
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
