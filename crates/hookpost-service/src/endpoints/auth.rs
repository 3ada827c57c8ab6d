//! An endpoint's `auth`, as a request gives it and as a reply shows it.

use crate::access::Caller;
use crate::error::{Error, ForField, Result};
use crate::expose::expose;
use crate::input::unmasked;
use hookpost_core::callback_url::CallbackUrl;
use hookpost_core::oauth2::{AuthType, ClientAuth, OAuth2};
use hookpost_core::secret::Secret;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

const MAX_TEXT_LEN: usize = 4096;

/// How to get the OAuth2 access token that each request carries. Hookpost uses the client
/// credentials grant.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct AuthFields {
    /// The kind of authentication.
    #[serde(rename = "type")]
    pub kind: AuthType,
    /// Where tokens are requested. SSRF protection applies to it as it does to `callbackUrl`.
    #[serde(serialize_with = "expose")]
    #[schema(value_type = String)]
    pub token_url: CallbackUrl,
    /// The id by which the authorization server knows Hookpost.
    pub client_id: String,
    /// The secret that goes with the id. If you send back a masked value such as `****abcd`, the
    /// stored value is not changed, unless the host of either URL changes.
    #[serde(serialize_with = "expose")]
    pub client_secret: Secret,
    /// The scopes to ask for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scopes: Option<Vec<String>>,
    /// The API that the token is for, which some authorization servers require.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub audience: Option<String>,
    /// How the id and the secret are sent. The default is `BASIC`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub client_auth: Option<ClientAuth>,
}

/// How an endpoint gets its OAuth2 access tokens.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = Auth)]
pub struct AuthView {
    /// The kind of authentication.
    #[serde(rename = "type")]
    pub kind: AuthType,
    /// Where tokens are requested.
    pub token_url: String,
    /// The id by which the authorization server knows Hookpost.
    pub client_id: String,
    /// The secret that goes with the id, masked.
    pub client_secret: String,
    /// The scopes that are asked for.
    pub scopes: Vec<String>,
    /// The API that the token is for.
    pub audience: Option<String>,
    /// How the id and the secret are sent.
    pub client_auth: ClientAuth,
}

fn one_line<'a>(field: &str, text: &'a str) -> Result<&'a str> {
    let text = text.trim();
    if text.is_empty() || text.len() > MAX_TEXT_LEN || text.contains(char::is_control) {
        return Err(Error::invalid(
            field,
            format!("must be one line of 1 to {MAX_TEXT_LEN} bytes"),
        ));
    }
    Ok(text)
}

impl AuthFields {
    /// Validates the fields. A masked secret is taken from `kept`, if the token URL has its host.
    pub(super) fn check(&self, kept: Option<&OAuth2>) -> Result<OAuth2> {
        if self.token_url.basic_auth().is_some() {
            let rule = "can't have user:password@; use clientId and clientSecret";
            return Err(Error::invalid("auth.tokenUrl", rule));
        }
        let kept = kept.filter(|kept| kept.token_url.host() == self.token_url.host());
        let secret =
            unmasked("auth.clientSecret", &self.client_secret, kept.map(|it| &it.client_secret))?;
        let scopes = self.scopes.as_deref().unwrap_or_default().join(" ");
        if !scopes.trim().is_empty() {
            one_line("auth.scopes", &scopes)?;
        }
        let audience = self.audience.as_deref().map(|audience| one_line("auth.audience", audience));
        Ok(OAuth2 {
            token_url: (self.token_url.clone().unmasked(kept.map(|it| &it.token_url)))
                .for_field("auth.tokenUrl")?,
            client_id: one_line("auth.clientId", &self.client_id)?.into(),
            client_secret: Secret::new(one_line("auth.clientSecret", secret.expose())?),
            scopes: scopes.split_whitespace().map(String::from).collect(),
            audience: audience.transpose()?.map(String::from),
            client_auth: self.client_auth.unwrap_or(ClientAuth::Basic),
        })
    }
}

impl AuthView {
    pub(super) fn new(auth: &OAuth2, caller: &Caller) -> Self {
        Self {
            kind: AuthType::OAuth2,
            token_url: caller.shown_url(Some(auth.token_url.masked())).unwrap_or_default(),
            client_id: auth.client_id.clone(),
            client_secret: auth.client_secret.masked(),
            scopes: auth.scopes.clone(),
            audience: auth.audience.clone(),
            client_auth: auth.client_auth,
        }
    }
}
