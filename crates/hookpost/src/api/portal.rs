use super::extract::Fields;
use super::reply::{WithStatus, created};
use super::{Peer, Routes, State};
use crate::error::Result;
use crate::service::access::{AppScope, Developer};
use crate::service::portal::{NewPortalLink, PortalLink};
use axum::Extension;
use http::HeaderMap;
use http::header::HOST;
use utoipa_axum::routes;

pub fn routes() -> Routes {
    Routes::new().routes(routes!(create_portal_link))
}

/// Make a link that opens an app's portal
#[utoipa::path(post, path = "/apps/{appId}/portal-links", request_body = NewPortalLink,
    responses((status = 201, body = PortalLink)))]
async fn create_portal_link(
    service: State,
    scope: AppScope<Developer>,
    Extension(peer): Extension<Peer>,
    headers: HeaderMap,
    Fields(new): Fields<NewPortalLink>,
) -> Result<WithStatus<PortalLink>> {
    let host = headers.get(HOST).and_then(|host| host.to_str().ok()).unwrap_or_default();
    let base_url = service.base_url(host, peer.is_secure);
    service.create_portal_link(&scope, new, &base_url).await.map(created)
}
