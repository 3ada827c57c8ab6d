//! How the other commands reach the API.

use super::exit::Exit;
use super::values;
use crate::server::ADMIN_TOKEN_FILE;
use crate::server::settings::DEFAULT_DATA;
use crate::trust;
use anyhow::{Context, anyhow};
use bytes::Bytes;
use hookpost_core::ids::TenantId;
use hookpost_core::secret::Secret;
use hookpost_server::paths::{CONSOLE_PREFIX, TENANT_HEADER};
use hookpost_service::error::Code;
use http::header::{AUTHORIZATION, CONTENT_TYPE};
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
    /// The server
    #[arg(long, global = true, env = "HOOKPOST_URL", default_value = "http://127.0.0.1:8070", value_parser = http_url)]
    url: Url,

    /// The access token [default: the admin token in a local server's data folder]
    #[arg(long, global = true, env = "HOOKPOST_TOKEN", hide_env_values = true)]
    token: Option<Secret>,

    /// A file with the access token
    #[arg(long, global = true, env = "HOOKPOST_TOKEN_FILE", value_name = "FILE")]
    token_file: Option<PathBuf>,

    /// The tenant to act in
    #[arg(long, global = true, env = "HOOKPOST_TENANT", default_value = "default")]
    tenant: TenantId,

    /// Trust the certificates in this PEM file as well as the system's
    #[arg(long, global = true, env = "HOOKPOST_CA_CERT", value_name = "FILE")]
    pub ca_cert: Option<PathBuf>,

    /// The local server's data folder
    #[arg(long = "data", global = true, env = "HOOKPOST_DATA", value_name = "DIR", default_value = DEFAULT_DATA)]
    data_folder: PathBuf,
}

/// The server's own words for why it refused.
#[derive(Debug, Deserialize, thiserror::Error)]
#[error("{message} ({code})")]
pub struct Refusal {
    #[serde(skip)]
    pub status: StatusCode,
    code: String,
    pub message: String,
    pub field: Option<String>,
}

impl Refusal {
    fn is(&self, code: Code) -> bool {
        self.code.parse() == Ok(code as u32)
    }
}

pub fn is_refusal(error: &anyhow::Error, code: Code) -> bool {
    error.downcast_ref::<Refusal>().is_some_and(|refusal| refusal.is(code))
}

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct NoAnswer {
    message: String,
    /// No connection came about, so the server has not acted on the request.
    pub was_never_sent: bool,
}

pub fn http_url(text: &str) -> Result<Url, &'static str> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or("must be a URL that begins with http:// or https://")
}

/// Follows no redirect, and takes no proxy from the environment.
pub fn http_client(ca_cert: Option<&Path>) -> anyhow::Result<reqwest::Client> {
    let builder =
        reqwest::Client::builder().tls_backend_preconfigured(trust::client_config(ca_cert)?);
    Ok(builder.no_proxy().redirect(reqwest::redirect::Policy::none()).timeout(TIMEOUT).build()?)
}

pub struct Client {
    http: reqwest::Client,
    url: Url,
    headers: HeaderMap,
    token_origin: String,
}

impl ServerArguments {
    pub fn client(&self) -> anyhow::Result<Client> {
        let (token, token_origin) = self.token()?;
        let bearer = HeaderValue::try_from(format!("Bearer {}", token.expose().trim()));
        let mut bearer = bearer.context("the token must be one line of ASCII")?;
        bearer.set_sensitive(true);
        let headers =
            [(AUTHORIZATION, bearer), (TENANT_HEADER.parse()?, self.tenant.as_str().parse()?)];
        Ok(Client { headers: headers.into_iter().collect(), token_origin, ..self.anonymous()? })
    }

    pub fn url_flag_has_path(&self) -> bool {
        let from_variable =
            std::env::var("HOOKPOST_URL").ok().and_then(|url| Url::parse(&url).ok());
        self.url.path() != "/" && from_variable.as_ref() != Some(&self.url)
    }

    pub fn anonymous(&self) -> anyhow::Result<Client> {
        let (http, url) = (http_client(self.ca_cert.as_deref())?, self.url.clone());
        Ok(Client { http, url, headers: HeaderMap::new(), token_origin: String::new() })
    }

    /// Also says where it came from.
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
                "no token; start `hookpost serve` in this folder, or give --data, --token or HOOKPOST_TOKEN",
            ),
        };
        found.map_err(|error| Exit::NotAllowed.error(format!("{error:#}")))
    }
}

impl Client {
    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> anyhow::Result<T> {
        self.parse(&self.exchange(Method::GET, path, Bytes::new()).await?)
    }

    pub async fn post<T: DeserializeOwned>(
        &self,
        path: &str,
        body: &impl Serialize,
    ) -> anyhow::Result<T> {
        self.parse(&self.exchange(Method::POST, path, serde_json::to_vec(body)?.into()).await?)
    }

    /// For a request whose answer says no more than that it worked.
    pub async fn call(&self, method: Method, path: &str) -> anyhow::Result<()> {
        self.exchange(method, path, Bytes::new()).await.map(drop)
    }

    pub async fn exchange(&self, method: Method, path: &str, json: Bytes) -> anyhow::Result<Bytes> {
        let is_change = !method.is_safe() && path.starts_with(CONSOLE_PREFIX);
        let request = self.http.request(method, self.link(path)).headers(self.headers.clone());
        let mut request = request.timeout(if is_change { CHANGE_TIMEOUT } else { TIMEOUT });
        if !json.is_empty() {
            request = request.header(CONTENT_TYPE, "application/json").body(json);
        }
        let response = request.send().await.map_err(|error| self.no_answer(error))?;
        let status = response.status();
        let body = response.bytes().await.map_err(|error| self.no_answer(error))?;
        if status.is_success() {
            return Ok(body);
        }
        Err(match self.parse::<Refusal>(&body) {
            Ok(refusal) => self.in_terms_of_flags(Refusal { status, ..refusal }).into(),
            // A proxy answers for a server that is down.
            Err(_) if Exit::of_status(status) == Exit::Unavailable => {
                let message = format!("{} answered {status}; try again shortly", self.origin());
                NoAnswer { message, was_never_sent: false }.into()
            }
            Err(error) => error.context(status),
        })
    }

    pub fn parse<T: DeserializeOwned>(&self, body: &[u8]) -> anyhow::Result<T> {
        serde_json::from_slice(body).map_err(|_| {
            anyhow!("the answer from {} is not Hookpost's; check --url", self.origin())
        })
    }

    pub fn link(&self, path: &str) -> String {
        format!("{}{path}", self.url.as_str().trim_end_matches('/'))
    }

    fn origin(&self) -> String {
        self.url.origin().ascii_serialization()
    }

    fn in_terms_of_flags(&self, mut refusal: Refusal) -> Refusal {
        if refusal.is(Code::BadToken) {
            refusal.message += &format!(". This one came from {}", self.token_origin);
        } else if refusal.is(Code::OutOfScope) {
            refusal.message = refusal.message.replace(TENANT_HEADER, "--tenant or HOOKPOST_TENANT");
        } else if refusal.is(Code::NoTenant) {
            refusal.message += "; `hookpost tenant list` shows those that there are";
        } else if refusal.is(Code::NoRoute) {
            refusal.message =
                "the server has no such route; check --url, and the server's version".into();
        }
        refusal
    }

    fn no_answer(&self, error: reqwest::Error) -> anyhow::Error {
        let (server, was_never_sent) = (self.origin(), error.is_connect());
        let error = anyhow!(error.without_url());
        let cause = error.root_cause();
        if is_about_tls(&error) {
            return anyhow!(
                "no TLS with {server} ({cause}); check --url, or trust its authority with --ca-cert"
            );
        }
        let advice = match was_never_sent {
            true => "start `hookpost serve`, or give its --url",
            false => "it may have acted on the request, so look before you repeat it",
        };
        NoAnswer { message: format!("no answer from {server} ({cause}); {advice}"), was_never_sent }
            .into()
    }
}

/// An `io::Error` leaves the error that it wraps out of the chain of causes.
fn is_about_tls(error: &anyhow::Error) -> bool {
    let mut cause: &(dyn std::error::Error + 'static) = error.root_cause();
    while let Some(wrapped) = cause.downcast_ref::<std::io::Error>().and_then(|io| io.get_ref()) {
        cause = wrapped;
    }
    cause.is::<rustls::Error>()
}
