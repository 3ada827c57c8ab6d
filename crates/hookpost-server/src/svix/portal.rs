//! Svix's authentication routes, which create and end the tokens of Hookpost's portal.

use super::apps::{self, AppIn};
use super::error::{Result, invalid};
use super::extract::{JsonBody, Path, Tenant};
use crate::web::peer::Peer;
use crate::web::state::State;
use axum::{Extension, Json};
use hookpost_core::secret::Secret;
use hookpost_service::access::{Developer, Reader};
use hookpost_service::portal::NewPortalLink;
use http::header::HOST;
use http::{HeaderMap, StatusCode};
use serde::{Deserialize, Serialize};
use std::ops::RangeInclusive;
use std::time::Duration;

/// The longest is also the default.
const EXPIRY_SECONDS: RangeInclusive<u64> = 3600..=604_800;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct AccessIn {
    application: Option<AppIn>,
    expiry: Option<u64>,
    read_only: Option<bool>,
    capabilities: Option<Vec<String>>,
}

#[derive(Serialize)]
pub struct AccessOut {
    #[serde(serialize_with = "Secret::reveal")]
    url: Secret,
    #[serde(serialize_with = "Secret::reveal")]
    token: Secret,
}

pub async fn create_link(
    services: State,
    Tenant(tenant): Tenant<Developer>,
    path: Path,
    Extension(peer): Extension<Peer>,
    headers: HeaderMap,
    JsonBody(AccessIn { application, expiry, read_only, capabilities }): JsonBody<AccessIn>,
) -> Result<Json<AccessOut>> {
    if capabilities.is_some() {
        let rule = "is not supported, because a portal link has either full access or readOnly";
        return Err(invalid("capabilities", rule));
    }
    let expiry = expiry.unwrap_or(*EXPIRY_SECONDS.end());
    if !EXPIRY_SECONDS.contains(&expiry) {
        let (least, most) = EXPIRY_SECONDS.into_inner();
        return Err(invalid("expiry", format_args!("must be from {least} to {most} seconds")));
    }
    let scope = apps::enter_or_create(&services, &tenant, path.get("app"), application).await?;
    let host = headers.get(HOST).and_then(|host| host.to_str().ok()).unwrap_or_default();
    let base_url = services.portal_links.base_url(host, peer.is_secure);
    let new =
        NewPortalLink { expires_at: None, read_only, lifetime: Some(Duration::from_secs(expiry)) };
    let link = services.portal_links.create(&scope, new, &base_url).await?;
    Ok(Json(AccessOut { url: link.url, token: link.access_token }))
}

pub async fn log_out(services: State, Tenant(tenant): Tenant<Reader>) -> Result<StatusCode> {
    services.tokens.log_out(tenant.caller()).await?;
    Ok(StatusCode::NO_CONTENT)
}
