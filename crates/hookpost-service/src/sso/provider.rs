//! Talks to the provider, and verifies its tokens.

use crate::error::{Code, Error, Result};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use futures_util::future::BoxFuture;
use hookpost_core::Causes;
use hookpost_core::secret::Secret;
use hookpost_core::sso_rules::SsoRule;
use hookpost_core::time::Timestamp;
use hookpost_engine::clock;
use hookpost_store::SsoIdentity;
use openidconnect::core::{
    CoreAuthenticationFlow, CoreClient, CoreClientAuthMethod, CoreGenderClaim, CoreIdToken,
    CoreIdTokenVerifier, CoreJwsSigningAlgorithm as Algorithm, CoreProviderMetadata,
};
use openidconnect::{
    AccessToken, AdditionalClaims, AsyncHttpClient, AuthType, AuthorizationCode,
    ClaimsVerificationError, ClientId, ClientSecret, CsrfToken, EndpointMaybeSet, EndpointNotSet,
    EndpointSet, HttpRequest, HttpResponse, IssuerUrl, JsonWebTokenType, Nonce,
    OAuth2TokenResponse, PkceCodeChallenge, PkceCodeVerifier, RedirectUrl, RequestTokenError,
    Scope, SubjectIdentifier, TokenResponse,
};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use std::fmt::Display;
use std::io;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use tokio::time::{Instant, sleep_until};

/// A key that the provider withdraws is trusted for at most this long, while it can be reached.
const KEYS_LIFETIME: Duration = Duration::from_mins(5);
/// Anyone can send a token with an unknown key, so the keys are fetched at most this often.
const FETCH_INTERVAL: Duration = Duration::from_secs(1);
const CLOCK_SKEW: Duration = Duration::from_mins(1);
const MAX_REPLY_LEN: usize = 1 << 20;
const EMAIL_CLAIMS: [&str; 2] = ["email", "email_verified"];
const ACCESS_TOKEN_TYPES: [&str; 2] = ["at+jwt", "JWT"];
/// With a symmetric one, whoever knows the client's secret could forge a token.
const ALGORITHMS: [Algorithm; 9] = [
    Algorithm::RsaSsaPkcs1V15Sha256,
    Algorithm::RsaSsaPkcs1V15Sha384,
    Algorithm::RsaSsaPkcs1V15Sha512,
    Algorithm::RsaSsaPssSha256,
    Algorithm::RsaSsaPssSha384,
    Algorithm::RsaSsaPssSha512,
    Algorithm::EcdsaP256Sha256,
    Algorithm::EcdsaP384Sha384,
    Algorithm::EdDsa,
];

type Metadata = Arc<CoreProviderMetadata>;
type Client = CoreClient<
    EndpointSet,
    EndpointNotSet,
    EndpointNotSet,
    EndpointNotSet,
    EndpointMaybeSet,
    EndpointMaybeSet,
>;

/// The settings of single sign-on.
pub struct SsoConfig {
    /// The provider's URL, exactly as its tokens have it.
    pub issuer: String,
    /// Hookpost's id as a client of the provider.
    pub client_id: String,
    /// That client's secret, unless it is a public one.
    pub client_secret: Option<Secret>,
    /// The audience of the access tokens that the API accepts. With `None`, it accepts none.
    pub audience: Option<String>,
    /// The scopes to ask for, besides `openid`.
    pub scopes: Vec<String>,
    /// What the users' claims give them.
    pub rules: Vec<SsoRule>,
    /// It must have a timeout, and must not follow redirects.
    pub http: reqwest::Client,
}

/// What a browser keeps while it is at the provider. It ties the answer to that browser.
#[derive(Serialize, Deserialize)]
pub struct PendingSignIn {
    state: CsrfToken,
    nonce: Nonce,
    verifier: PkceCodeVerifier,
}

/// What the provider has vouched for.
pub struct Verified {
    pub identity: SsoIdentity,
    pub claims: Value,
    pub expires_at: Timestamp,
}

#[derive(Debug, Serialize, Deserialize)]
struct AnyClaims(Map<String, Value>);

impl AdditionalClaims for AnyClaims {}

struct Http<'a>(&'a reqwest::Client);

impl<'c> AsyncHttpClient<'c> for Http<'_> {
    type Error = io::Error;
    type Future = BoxFuture<'c, io::Result<HttpResponse>>;

    fn call(&'c self, request: HttpRequest) -> Self::Future {
        Box::pin(async move {
            let request = request.try_into().map_err(io::Error::other)?;
            let mut reply = self.0.execute(request).await.map_err(io::Error::other)?;
            let mut response = HttpResponse::default();
            (*response.status_mut(), *response.headers_mut()) =
                (reply.status(), reply.headers().clone());
            while let Some(chunk) = reply.chunk().await.map_err(io::Error::other)? {
                response.body_mut().extend(chunk);
                if response.body().len() > MAX_REPLY_LEN {
                    return Err(io::Error::other("the response is too large"));
                }
            }
            Ok(response)
        })
    }
}

/// Logs the cause, and returns an error that doesn't reveal it.
fn unavailable(cause: impl std::error::Error) -> Error {
    tracing::warn!(cause = %Causes(&cause), "can't use the single sign-on provider");
    let message = "the single sign-on provider is not available; the server's log has the cause";
    Error { retry_after: Some(FETCH_INTERVAL), ..Code::SsoUnavailable.error(message) }
}

fn failed(cause: impl Display) -> Error {
    Code::SsoFailed.error(format!("single sign-on failed: {:.300}", cause.to_string()))
}

pub struct Provider {
    pub config: SsoConfig,
    /// The last metadata that was fetched, with the time of the last try.
    known: Mutex<Option<(Metadata, Instant)>>,
    /// It is locked during a fetch, and has the last one's start and result.
    last_fetch: tokio::sync::Mutex<Option<(Instant, Result<Metadata>)>>,
}

impl Provider {
    /// The provider is first contacted when it is needed, so that the server starts without it.
    pub fn new(config: SsoConfig) -> Self {
        Self { config, known: Mutex::default(), last_fetch: Default::default() }
    }

    /// Returns the URL of the provider's sign-in page. It fails if the provider is down.
    pub async fn begin(&self, callback_url: &str) -> Result<(String, PendingSignIn)> {
        let client = self.client(&self.fetch(FETCH_INTERVAL).await?, callback_url)?;
        let (challenge, verifier) = PkceCodeChallenge::new_random_sha256();
        let flow = CoreAuthenticationFlow::AuthorizationCode;
        let (url, state, nonce) = client
            .authorize_url(flow, CsrfToken::new_random, Nonce::new_random)
            .add_scopes(
                self.config.scopes.iter().filter(|it| *it != "openid").cloned().map(Scope::new),
            )
            .set_pkce_challenge(challenge)
            .url();
        Ok((url.into(), PendingSignIn { state, nonce, verifier }))
    }

    /// Exchanges a code for an ID token, and verifies that.
    pub async fn finish(
        &self,
        callback_url: &str,
        pending: PendingSignIn,
        (state, code): (&str, &Secret),
    ) -> Result<Verified> {
        if state != pending.state.secret() {
            return Err(failed("the answer is not for the sign-in that this browser began"));
        }
        let (client, http) =
            (self.client(&self.metadata().await?, callback_url)?, Http(&self.config.http));
        let exchange = client.exchange_code(AuthorizationCode::new(code.expose().into()));
        let exchange = exchange.map_err(unavailable)?.set_pkce_verifier(pending.verifier);
        let tokens = exchange.request_async(&http).await.map_err(|error| match error {
            RequestTokenError::ServerResponse(refusal) => {
                failed(format!("the provider answered {refusal}"))
            }
            // The parser's error can quote a token.
            RequestTokenError::Parse(..) => {
                unavailable(io::Error::other("its token response is not valid"))
            }
            other => unavailable(other),
        })?;
        let id_token = tokens.id_token().ok_or_else(|| failed("the provider sent no ID token"))?;
        let verified = self.verify(id_token, &self.config.client_id, Some(&pending.nonce)).await?;
        let mut verified = verified.map_err(failed)?;
        if verified.claims["azp"].as_str().is_some_and(|party| party != self.config.client_id) {
            return Err(failed("the ID token was issued to another client"));
        }
        if !self.config.rules.iter().all(|rule| rule.is_decided_by(&verified.claims)) {
            self.add_user_info(&client, tokens.access_token(), &mut verified).await?;
        }
        Ok(verified)
    }

    /// Verifies an access token, which must be a JWT for the configured audience.
    pub async fn check_access_token(&self, token: &Secret) -> Result<Verified> {
        let rejected = |cause: &dyn Display| {
            Code::BadToken
                .error(format!("the provider's token is rejected: {:.300}", cause.to_string()))
        };
        let audience = self.config.audience.as_ref();
        let audience =
            audience.ok_or_else(|| rejected(&"this server has no audience for access tokens"))?;
        let token = token
            .expose()
            .parse()
            .map_err(|_| rejected(&"it is not a JWT with iss, sub, aud, iat and exp"))?;
        let verified =
            self.verify(&token, audience, None).await?.map_err(|cause| rejected(&cause))?;
        let valid_from = verified.claims["nbf"].as_f64().unwrap_or_default() * 1000.0;
        if valid_from > (clock::now() + CLOCK_SKEW).0 as f64 {
            return Err(rejected(&"it is not valid yet"));
        }
        Ok(verified)
    }

    /// Verifies an ID token if there is a nonce, and otherwise an access token. If no known key has
    /// signed it, the provider may have rotated its keys, so they are fetched again.
    async fn verify(
        &self,
        token: &CoreIdToken,
        audience: &str,
        nonce: Option<&Nonce>,
    ) -> Result<Result<Verified, ClaimsVerificationError>> {
        let check = |metadata: Metadata| {
            let (issuer, keys) = (metadata.issuer().clone(), metadata.jwks().clone());
            let verifier = CoreIdTokenVerifier::new_public_client(
                ClientId::new(audience.into()),
                issuer,
                keys,
            )
            .set_allowed_algs(ALGORITHMS)
            // A token that is also for the client could be an ID token.
            .set_other_audience_verifier_fn(|other| **other != self.config.client_id);
            let claims = match nonce {
                Some(nonce) => token.claims(&verifier, nonce)?,
                None => {
                    let types = ACCESS_TOKEN_TYPES
                        .map(|name| JsonWebTokenType::new(name.into()).normalize());
                    let verifier = verifier.set_allowed_jose_types(types.into_iter().flatten());
                    token.claims(&verifier, |_: Option<&Nonce>| Ok(()))?
                }
            };
            let (issuer, subject) = (claims.issuer().to_string(), claims.subject().to_string());
            let expires_at = Timestamp(claims.expiration().timestamp_millis());
            Ok(Verified {
                identity: SsoIdentity { issuer, subject },
                claims: payload(token),
                expires_at,
            })
        };
        Ok(match check(self.metadata().await?) {
            Err(ClaimsVerificationError::SignatureVerification(_)) => {
                check(self.fetch(Duration::ZERO).await?)
            }
            checked => checked,
        })
    }

    /// Many providers leave groups and the like out of the ID token.
    async fn add_user_info(
        &self,
        client: &Client,
        token: &AccessToken,
        user: &mut Verified,
    ) -> Result<()> {
        let subject = SubjectIdentifier::new(user.identity.subject.clone());
        let Ok(request) = client.user_info(token.clone(), Some(subject)) else { return Ok(()) };
        let http = Http(&self.config.http);
        let info = request
            .request_async::<AnyClaims, _, CoreGenderClaim>(&http)
            .await
            .map_err(unavailable)?;
        if let (Value::Object(own), Ok(Value::Object(mut more))) =
            (&mut user.claims, serde_json::to_value(info))
        {
            // An address and whether it is verified must come from the same answer.
            if more.contains_key("email")
                && !EMAIL_CLAIMS.iter().all(|name| own.contains_key(*name))
            {
                own.retain(|name, _| !EMAIL_CLAIMS.contains(&name.as_str()));
            } else {
                more.retain(|name, _| !EMAIL_CLAIMS.contains(&name.as_str()));
            }
            for (name, value) in more {
                own.entry(name).or_insert(value);
            }
        }
        Ok(())
    }

    fn client(&self, metadata: &Metadata, callback_url: &str) -> Result<Client> {
        let id = ClientId::new(self.config.client_id.clone());
        let secret =
            self.config.client_secret.as_ref().map(|it| ClientSecret::new(it.expose().into()));
        let methods = metadata.token_endpoint_auth_methods_supported();
        let takes_basic =
            methods.is_none_or(|it| it.contains(&CoreClientAuthMethod::ClientSecretBasic));
        Ok(CoreClient::from_provider_metadata((**metadata).clone(), id, secret)
            .set_auth_type(if takes_basic { AuthType::BasicAuth } else { AuthType::RequestBody })
            .set_redirect_uri(RedirectUrl::new(callback_url.into()).map_err(failed)?))
    }

    /// Returns the provider's metadata and keys. While it is down, the last ones are used.
    async fn metadata(&self) -> Result<Metadata> {
        let known = self.known().as_mut().map(|(metadata, tried_at)| {
            let is_due = tried_at.elapsed() >= KEYS_LIFETIME;
            // Only one request waits for the renewal.
            if is_due {
                *tried_at = Instant::now();
            }
            (metadata.clone(), is_due)
        });
        match known {
            Some((metadata, false)) => Ok(metadata),
            Some((metadata, true)) => Ok(self.fetch(Duration::ZERO).await.unwrap_or(metadata)),
            None => self.fetch(FETCH_INTERVAL).await,
        }
    }

    /// Returns the result of a fetch that began at most `max_age` before this call.
    async fn fetch(&self, max_age: Duration) -> Result<Metadata> {
        let asked_at = Instant::now();
        let mut last = self.last_fetch.lock().await;
        match &*last {
            Some((began, result)) if *began + max_age >= asked_at => return result.clone(),
            Some((began, _)) => sleep_until(*began + FETCH_INTERVAL).await,
            None => {}
        }
        let (began, http) = (Instant::now(), Http(&self.config.http));
        // A caller who hangs up must not cause a fetch that isn't counted.
        *last = Some((began, Err(Code::SsoUnavailable.error("the provider has not answered yet"))));
        let issuer = IssuerUrl::new(self.config.issuer.clone()).map_err(unavailable)?;
        let result = CoreProviderMetadata::discover_async(issuer, &http)
            .await
            .map(Arc::new)
            .map_err(unavailable);
        if let Ok(metadata) = &result {
            *self.known() = Some((metadata.clone(), began));
        }
        last.insert((began, result)).1.clone()
    }

    fn known(&self) -> MutexGuard<'_, Option<(Metadata, Instant)>> {
        self.known.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Returns all the claims of a token that has been verified.
fn payload(token: &CoreIdToken) -> Value {
    let json = token
        .to_string()
        .split('.')
        .nth(1)
        .and_then(|part| BASE64_URL_SAFE_NO_PAD.decode(part).ok());
    json.and_then(|json| serde_json::from_slice(&json).ok()).unwrap_or_default()
}
