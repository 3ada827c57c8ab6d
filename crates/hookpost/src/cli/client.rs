//! The API client that the commands use, the flags that configure it, and its errors.

use super::values;
use crate::server::ADMIN_TOKEN_FILE;
use crate::server::settings::DEFAULT_DATA;
use crate::trust;
use anyhow::{Context, anyhow};
use bytes::Bytes;
use hookpost_core::ids::TenantId;
use hookpost_core::secret::Secret;
use hookpost_engine::transport::http::client_config;
use hookpost_server::paths::{CONSOLE_PREFIX, TENANT_HEADER};
use hookpost_service::error::Code;
use hookpost_service::input::{List, MAX_PAGE_LEN};
use hookpost_service::publish::batch_field;
use http::header::{AUTHORIZATION, CONTENT_TYPE, RETRY_AFTER};
use http::{HeaderMap, HeaderValue, Method, StatusCode};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};
use std::time::Duration;
use url::{Host, Url};

const TIMEOUT: Duration = Duration::from_secs(30);
/// Cancelling or counting millions of deliveries takes minutes.
const CHANGE_TIMEOUT: Duration = Duration::from_mins(30);

#[derive(clap::Args)]
#[command(next_help_heading = "Server")]
pub struct ServerArguments {
    /// The Hookpost server's URL
    #[arg(long, global = true, env = "HOOKPOST_URL", default_value = "http://127.0.0.1:8070", value_parser = http_url)]
    url: Url,

    /// The access token [default: the admin token in a local server's data folder]
    #[arg(long, global = true, env = "HOOKPOST_TOKEN", hide_env_values = true)]
    token: Option<Secret>,

    /// Read the access token from this file
    #[arg(long, global = true, env = "HOOKPOST_TOKEN_FILE", value_name = "FILE")]
    token_file: Option<PathBuf>,

    /// The tenant to use
    #[arg(long, global = true, env = "HOOKPOST_TENANT", default_value = "default")]
    tenant: TenantId,

    /// Trust the certificates in this PEM file in addition to the system's
    #[arg(long, global = true, env = "HOOKPOST_CA_CERT", value_name = "FILE")]
    pub ca_cert: Option<PathBuf>,

    /// The local server's data folder, where its admin token is read from
    #[arg(long = "data", global = true, env = "HOOKPOST_DATA", value_name = "DIR", default_value = DEFAULT_DATA)]
    data_folder: PathBuf,
}

/// An error response from the server.
#[derive(Debug, Deserialize, thiserror::Error)]
#[error("{message} ({code})")]
pub struct ApiError {
    #[serde(skip)]
    pub status: StatusCode,
    #[serde(skip)]
    retry_after: Option<Duration>,
    code: String,
    pub message: String,
    pub field: Option<String>,
}

impl ApiError {
    fn has_code(&self, code: Code) -> bool {
        self.code.parse() == Ok(code as u32)
    }

    /// If it is about one event of a batch, returns that event's index and the message.
    pub fn invalid_event(&self) -> Option<(usize, String)> {
        let (index, _) = self.field.as_ref()?.strip_prefix("events[")?.split_once(']')?;
        let index = index.parse().ok()?;
        Some((index, self.to_string().replacen(&format!("in {}: ", batch_field(index)), "", 1)))
    }
}

/// Returns whether `error` is an error response with this code.
pub fn has_code(error: &anyhow::Error, code: Code) -> bool {
    error.downcast_ref::<ApiError>().is_some_and(|error| error.has_code(code))
}

/// Returns whether the server, or a proxy in front of it, may accept a smaller batch.
pub fn is_batch_too_large(error: &anyhow::Error) -> bool {
    let codes = [Code::BatchTooLarge, Code::BatchTooLong, Code::LargerThanQuota];
    codes.into_iter().any(|code| has_code(error, code))
        || error.downcast_ref() == Some(&StatusCode::PAYLOAD_TOO_LARGE)
}

/// If `error` is a response with status 429, returns how long it asks the client to wait.
pub fn quota_wait(error: &anyhow::Error) -> Option<Duration> {
    let response = error.downcast_ref::<ApiError>()?;
    response.retry_after.filter(|_| response.status == StatusCode::TOO_MANY_REQUESTS)
}

/// Returns whether a status means that the same request may succeed later.
pub fn is_unavailable(status: StatusCode) -> bool {
    matches!(status.as_u16(), 408 | 429 | 502..=504)
}

/// No access token could be found or read.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct NoToken(anyhow::Error);

/// The server did not respond, or a proxy reported that it is unavailable.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct NoResponse {
    message: String,
    /// No connection was made, so the server has certainly not received the request.
    pub was_never_sent: bool,
}

/// Parses a flag that must be an `http` or `https` URL.
pub fn http_url(text: &str) -> Result<Url, &'static str> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or("must be a URL that begins with http:// or https://")
}

/// Returns an HTTP client that doesn't follow redirects and ignores proxy environment variables.
pub fn http_client(ca_cert: Option<&Path>) -> anyhow::Result<reqwest::Client> {
    let builder = reqwest::Client::builder()
        .tls_backend_preconfigured(client_config(vec![trust::roots(ca_cert)?.into()]));
    Ok(builder.no_proxy().redirect(reqwest::redirect::Policy::none()).timeout(TIMEOUT).build()?)
}

/// Returns the header that presents a token.
pub fn bearer(token: &Secret) -> anyhow::Result<HeaderMap> {
    let value = HeaderValue::try_from(format!("Bearer {}", token.expose().trim()));
    let mut value = value.context("the token must be one line of ASCII")?;
    value.set_sensitive(true);
    Ok(HeaderMap::from_iter([(AUTHORIZATION, value)]))
}

/// A client for one server. Unless it is anonymous, it sends a token and a tenant.
pub struct Client {
    http: reqwest::Client,
    url: Url,
    headers: HeaderMap,
    /// Where the token came from, for the message if the server rejects it.
    token_origin: String,
}

impl ServerArguments {
    pub fn client(&self) -> anyhow::Result<Client> {
        let (token, token_origin) = self.token()?;
        let mut client = self.anonymous()?.with_token(&token, token_origin)?;
        client.headers.insert(TENANT_HEADER, self.tenant.as_str().parse()?);
        Ok(client)
    }

    /// Returns whether `--url` has a path, and differs from `HOOKPOST_URL`.
    pub fn url_flag_has_path(&self) -> bool {
        let from_variable =
            std::env::var("HOOKPOST_URL").ok().and_then(|url| Url::parse(&url).ok());
        self.url.path() != "/" && from_variable.as_ref() != Some(&self.url)
    }

    /// Returns a client that sends no token.
    pub fn anonymous(&self) -> anyhow::Result<Client> {
        let (http, url) = (http_client(self.ca_cert.as_deref())?, self.url.clone());
        Ok(Client { http, url, headers: HeaderMap::new(), token_origin: String::new() })
    }

    /// Returns the access token, and a description of where it came from.
    fn token(&self) -> anyhow::Result<(Secret, String)> {
        let is_local = match self.url.host() {
            Some(Host::Ipv4(address)) => address.is_loopback(),
            Some(Host::Ipv6(address)) => address.is_loopback(),
            host => host == Some(Host::Domain("localhost")),
        };
        let read = |path: &Path| {
            values::secret_in(path, "token").map(|token| (token, path.display().to_string()))
        };
        let found = match (&self.token, &self.token_file) {
            (Some(token), _) => Ok((token.clone(), "--token or HOOKPOST_TOKEN".into())),
            (None, Some(path)) => read(path),
            // The local admin token must not be sent to some other server by default.
            (None, None) if !is_local => {
                Err(anyhow!("a server on another machine needs --token or HOOKPOST_TOKEN"))
            }
            (None, None) => read(&self.data_folder.join(ADMIN_TOKEN_FILE)).context(
                "no token; start `hookpost serve` in this folder, or set --data, --token or HOOKPOST_TOKEN",
            ),
        };
        found.map_err(|error| NoToken(error).into())
    }
}

impl Client {
    /// Returns a client for the same server that sends this token, and no tenant.
    pub fn with_token(&self, token: &Secret, token_origin: String) -> anyhow::Result<Self> {
        let headers = bearer(token)?;
        Ok(Self { http: self.http.clone(), url: self.url.clone(), headers, token_origin })
    }

    /// Returns what another client needs to call the same server as the same caller.
    pub fn into_parts(self) -> (reqwest::Client, Url, HeaderMap) {
        (self.http, self.url, self.headers)
    }

    pub async fn post<T: DeserializeOwned>(
        &self,
        path: &str,
        body: &impl Serialize,
    ) -> anyhow::Result<T> {
        self.parse(&self.send(Method::POST, path, serde_json::to_vec(body)?.into()).await?)
    }

    /// Returns the items on all pages of a list. `path` is below the console API's prefix.
    pub async fn list_all<T: DeserializeOwned>(&self, path: &str) -> anyhow::Result<Vec<T>> {
        let first = format!("{CONSOLE_PREFIX}{path}?limit={MAX_PAGE_LEN}");
        let (mut items, mut path) = (Vec::new(), first.clone());
        loop {
            let page: List<T> = self.parse(&self.send(Method::GET, &path, Bytes::new()).await?)?;
            items.extend(page.items);
            let Some(cursor) = page.next_cursor else { return Ok(items) };
            path = format!("{first}&cursor={cursor}");
        }
    }

    /// Sends a request with no body, and ignores the body of a successful response.
    pub async fn call(&self, method: Method, path: &str) -> anyhow::Result<()> {
        self.send(method, path, Bytes::new()).await.map(drop)
    }

    /// Sends a request, and returns the body of a 2xx response. Any other status is an error.
    pub async fn send(&self, method: Method, path: &str, json: Bytes) -> anyhow::Result<Bytes> {
        let is_change = !method.is_safe() && path.starts_with(CONSOLE_PREFIX);
        let request = self.http.request(method, self.link(path)).headers(self.headers.clone());
        let mut request = request.timeout(if is_change { CHANGE_TIMEOUT } else { TIMEOUT });
        if !json.is_empty() {
            request = request.header(CONTENT_TYPE, "application/json").body(json);
        }
        let response = request.send().await.map_err(|error| self.no_response(error))?;
        let status = response.status();
        let retry_after = response.headers().get(RETRY_AFTER);
        let retry_after =
            retry_after.and_then(|it| it.to_str().ok()?.parse().ok()).map(Duration::from_secs);
        let body = response.bytes().await.map_err(|error| self.no_response(error))?;
        if status.is_success() {
            return Ok(body);
        }
        Err(match self.parse::<ApiError>(&body) {
            Ok(error) => self.in_terms_of_flags(ApiError { status, retry_after, ..error }).into(),
            // The response is not from Hookpost, so a proxy is reporting that the server is down.
            Err(_) if is_unavailable(status) => {
                let message = format!("{} returned {status}; try again shortly", self.origin());
                NoResponse { message, was_never_sent: false }.into()
            }
            Err(error) => error.context(status),
        })
    }

    pub fn parse<T: DeserializeOwned>(&self, body: &[u8]) -> anyhow::Result<T> {
        serde_json::from_slice(body).map_err(|_| {
            anyhow!("the response from {} is not from Hookpost; check --url", self.origin())
        })
    }

    fn link(&self, path: &str) -> String {
        format!("{}{path}", self.url.as_str().trim_end_matches('/'))
    }

    fn origin(&self) -> String {
        self.url.origin().ascii_serialization()
    }

    /// Rewords an error so that it refers to flags and commands instead of headers and routes.
    fn in_terms_of_flags(&self, mut error: ApiError) -> ApiError {
        if error.has_code(Code::BadToken) {
            error.message += &format!(". This one came from {}", self.token_origin);
        } else if error.has_code(Code::OutOfScope) {
            error.message = error.message.replace(TENANT_HEADER, "--tenant or HOOKPOST_TENANT");
        } else if error.has_code(Code::NoTenant) {
            error.message += "; `hookpost tenant list` lists the tenants";
        } else if error.has_code(Code::NoRoute) {
            error.message =
                "the server has no such route; check --url, and the server's version".into();
        }
        error
    }

    fn no_response(&self, error: reqwest::Error) -> anyhow::Error {
        let (server, was_never_sent) = (self.origin(), error.is_connect());
        let error = anyhow!(error.without_url());
        let cause = error.root_cause();
        if is_tls_error(&error) {
            return anyhow!(
                "TLS with {server} failed ({cause}); check --url, or trust its CA with --ca-cert"
            );
        }
        let advice = match was_never_sent {
            true => "start `hookpost serve`, or set --url",
            false => "it may have processed the request, so check before you repeat it",
        };
        NoResponse {
            message: format!("no response from {server} ({cause}); {advice}"),
            was_never_sent,
        }
        .into()
    }
}

/// `io::Error` leaves the error that it wraps out of the chain of sources, so this unwraps it.
fn is_tls_error(error: &anyhow::Error) -> bool {
    let mut cause: &(dyn std::error::Error + 'static) = error.root_cause();
    while let Some(wrapped) = cause.downcast_ref::<std::io::Error>().and_then(|io| io.get_ref()) {
        cause = wrapped;
    }
    cause.is::<rustls::Error>()
}
