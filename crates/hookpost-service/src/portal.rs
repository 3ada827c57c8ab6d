//! Portal links, which let one of the operator's customers manage their own app.

use crate::access::{AppScope, Developer};
use crate::error::{Error, Result};
use crate::input::Input;
use crate::tokens::{Tokens, choose_expiry};
use hookpost_core::access::{AccessScope, Grant, Role};
use hookpost_core::ids::{AppId, TenantId};
use hookpost_core::secret::Secret;
use hookpost_core::time::Timestamp;
use hookpost_engine::{clock, new_id};
use hookpost_store::NewToken;
use serde::{Deserialize, Serialize};
use std::time::Duration;
use utoipa::ToSchema;

const DEFAULT_LIFETIME: Duration = Duration::from_hours(1);
const TOKEN_NAME: &str = "portal link";

/// The settings of a portal link to create.
#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct NewPortalLink {
    /// When the link expires. The default is in one hour, or when the token that creates it expires
    /// if that is sooner.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expires_at: Option<Timestamp>,
    /// If `true`, the link shows the app and can change nothing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub read_only: Option<bool>,
    /// How long it lasts if it has no `expires_at`, in place of one hour. It is not part of the JSON.
    #[serde(skip)]
    pub lifetime: Option<Duration>,
}

impl Input for NewPortalLink {}

/// A link that opens the portal for one app.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct PortalLink {
    /// The link to give to your customer. Its token is in the URL's fragment, which browsers don't
    /// send to servers.
    #[serde(serialize_with = "Secret::reveal")]
    pub url: Secret,
    /// The link's token, which also works with the API. It is shown only once.
    #[serde(serialize_with = "Secret::reveal")]
    pub access_token: Secret,
    /// When the link and its token expire.
    pub expires_at: Timestamp,
}

/// Returns the path under which an app's portal pages are served.
pub fn portal_path(tenant: &TenantId, app: &AppId) -> String {
    format!("/portal/{tenant}/{app}")
}

/// Creates portal links.
pub struct PortalLinks {
    pub(crate) is_dev_mode: bool,
    pub(crate) public_url: Option<String>,
    pub(crate) tokens: Tokens,
}

impl PortalLinks {
    /// Returns the base URL for links: `--public-url`, or else the host that the request was sent
    /// to.
    pub fn base_url(&self, host: &str, is_secure: bool) -> String {
        // In dev mode, `is_secure` is true even for plain HTTP.
        let is_https = is_secure && !self.is_dev_mode;
        let guess = || format!("{}://{host}", if is_https { "https" } else { "http" });
        self.public_url.clone().unwrap_or_else(guess)
    }

    /// Creates a token with the `portal` role for the app, and returns a link that contains it.
    pub async fn create(
        &self,
        scope: &AppScope<Developer>,
        new: NewPortalLink,
        base_url: &str,
    ) -> Result<PortalLink> {
        let (app, now) = (scope.app(), clock::now());
        let chosen = choose_expiry(scope.caller(), new.expires_at, now)?;
        let usual =
            chosen.into_iter().fold(now + new.lifetime.unwrap_or(DEFAULT_LIFETIME), Timestamp::min);
        let expires_at = new.expires_at.unwrap_or(usual);
        let access = AccessScope::of_app(app.tenant, app.key);
        let grant = Grant {
            role: Role::Portal,
            scope: access,
            expires_at: Some(expires_at),
            is_read_only: new.read_only == Some(true),
        };
        let name = TOKEN_NAME.parse().map_err(Error::internal)?;
        let new = NewToken { id: new_id("tok"), name, grant, is_portal_link: true };
        let (token, access_token) = self.tokens.issue_token(scope.caller(), &new).await?;
        let tenant_id =
            token.tenant_id.ok_or_else(|| Error::internal("an app's token has no tenant"))?;
        let path = portal_path(&tenant_id, &app.id);
        let url = format!("{base_url}{path}/endpoints#token={}", access_token.expose());
        Ok(PortalLink { url: Secret::new(url), access_token, expires_at })
    }
}
