//! Links that open one app's pages for the operator's own customer.

use crate::access::{AppScope, Developer};
use crate::error::{Error, Result};
use crate::input::Input;
use crate::tokens::Tokens;
use crate::tokens::choose_expiry;
use hookpost_core::access::{AccessScope, Grant, Role};
use hookpost_core::ids::{AppId, TenantId};
use hookpost_core::secret::Secret;
use hookpost_core::time::Timestamp;
use hookpost_engine::clock;
use hookpost_engine::transport::http::HttpClient;
use serde::{Deserialize, Serialize};
use std::sync::Arc;
use std::time::Duration;
use utoipa::ToSchema;

const DEFAULT_LIFE: Duration = Duration::from_hours(1);
const TOKEN_NAME: &str = "portal link";

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct NewPortalLink {
    /// In an hour by default, or with the token that makes it, if that is sooner.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expires_at: Option<Timestamp>,
}

impl Input for NewPortalLink {}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct PortalLink {
    /// The token is in its fragment, which browsers send to no server.
    #[serde(serialize_with = "Secret::reveal")]
    pub url: Secret,
    #[serde(serialize_with = "Secret::reveal")]
    pub access_token: Secret,
    pub expires_at: Timestamp,
}

pub fn portal_path(tenant: &TenantId, app: &AppId) -> String {
    format!("/portal/{tenant}/{app}")
}

/// Creates portal links.
pub struct PortalLinks {
    pub(crate) http: Arc<HttpClient>,
    pub(crate) public_url: Option<String>,
    pub(crate) token_service: Tokens,
}

impl PortalLinks {
    /// The base of links: `--public-url`, or else where the request was sent.
    pub fn base_url(&self, host: &str, is_secure: bool) -> String {
        // In dev mode every request counts as secure, whatever its scheme.
        let is_https = is_secure && !self.http.connector().policy().allow_loopback;
        let guess = || format!("{}://{host}", if is_https { "https" } else { "http" });
        self.public_url.clone().unwrap_or_else(guess)
    }

    pub async fn create(
        &self,
        scope: &AppScope<Developer>,
        new: NewPortalLink,
        base_url: &str,
    ) -> Result<PortalLink> {
        let (app, now) = (scope.app(), clock::now());
        let chosen = choose_expiry(scope.caller(), new.expires_at, now)?;
        let usual = chosen.into_iter().fold(now + DEFAULT_LIFE, Timestamp::min);
        let expires_at = new.expires_at.unwrap_or(usual);
        let access = AccessScope::App(app.tenant, app.key);
        let grant = Grant { role: Role::Portal, scope: access, expires_at: Some(expires_at) };
        let name = TOKEN_NAME.parse().map_err(Error::internal)?;
        let (token, access_token) =
            self.token_service.issue_token(scope.caller(), name, grant, now).await?;
        let tenant_id =
            token.tenant_id.ok_or_else(|| Error::internal("an app's token has no tenant"))?;
        let path = portal_path(&tenant_id, &app.id);
        let url = format!("{base_url}{path}/endpoints#token={}", access_token.expose());
        Ok(PortalLink { url: Secret::new(url), access_token, expires_at })
    }
}
