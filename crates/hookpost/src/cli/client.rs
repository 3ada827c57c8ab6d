//! How the other commands reach the API.

use crate::api::TENANT_HEADER;
use crate::error::Code;
use crate::server::ADMIN_TOKEN_FILE;
use crate::server::settings::DEFAULT_DATA;
use crate::text_file;
use crate::trust::{self, Trust};
use anyhow::{Context, anyhow, bail};
use hookpost_core::ids::TenantId;
use hookpost_core::secret::Secret;
use http::header::AUTHORIZATION;
use http::{HeaderMap, HeaderValue, Method};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};
use std::time::Duration;
use url::{Host, Url};

const TIMEOUT: Duration = Duration::from_secs(30);

#[derive(clap::Args)]
#[command(next_help_heading = "Server")]
pub struct ServerArguments {
    /// The server
    #[arg(long, env = "HOOKPOST_URL", default_value = "http://127.0.0.1:8070", value_parser = http_url)]
    url: Url,

    /// The access token [default: the admin token in a local server's data folder]
    #[arg(long, env = "HOOKPOST_TOKEN", hide_env_values = true)]
    token: Option<Secret>,

    /// A file with the access token
    #[arg(long, env = "HOOKPOST_TOKEN_FILE", value_name = "FILE")]
    token_file: Option<PathBuf>,

    /// The tenant to act in
    #[arg(long, env = "HOOKPOST_TENANT", default_value = "default")]
    tenant: TenantId,

    /// Trust the certificates in this PEM file as well as the system's
    #[arg(long, env = "HOOKPOST_CA_CERT", value_name = "FILE")]
    pub ca_cert: Option<PathBuf>,

    /// The local server's data folder
    #[arg(long = "data", env = "HOOKPOST_DATA", value_name = "DIR", default_value = DEFAULT_DATA)]
    data_folder: PathBuf,
}

/// The server's own words for why it refused.
#[derive(Debug, Deserialize, thiserror::Error)]
#[error("{message} ({code})")]
pub struct Refusal {
    code: String,
    message: String,
}

pub fn is_refusal(error: &anyhow::Error, code: Code) -> bool {
    error.downcast_ref::<Refusal>().is_some_and(|refusal| refusal.code.parse() == Ok(code as u32))
}

pub fn http_url(text: &str) -> Result<Url, &'static str> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or("must be a URL that begins with http:// or https://")
}

/// Follows no redirect, and takes no proxy from the environment.
pub fn http_client(ca_cert: Option<&Path>) -> anyhow::Result<reqwest::Client> {
    let builder = reqwest::Client::builder()
        .tls_backend_preconfigured(trust::client_config(Trust::SystemAnd(ca_cert))?);
    Ok(builder.no_proxy().redirect(reqwest::redirect::Policy::none()).timeout(TIMEOUT).build()?)
}

pub struct Client {
    http: reqwest::Client,
    url: Url,
    headers: HeaderMap,
}

impl ServerArguments {
    pub fn client(&self) -> anyhow::Result<Client> {
        let bearer = format!("Bearer {}", self.token()?.expose().trim());
        let mut bearer =
            HeaderValue::try_from(bearer).context("the token must be one line of ASCII")?;
        bearer.set_sensitive(true);
        let headers =
            [(AUTHORIZATION, bearer), (TENANT_HEADER.parse()?, self.tenant.as_str().parse()?)];
        Ok(Client {
            http: http_client(self.ca_cert.as_deref())?,
            url: self.url.clone(),
            headers: headers.into_iter().collect(),
        })
    }

    fn token(&self) -> anyhow::Result<Secret> {
        let is_local = match self.url.host() {
            Some(Host::Ipv4(address)) => address.is_loopback(),
            Some(Host::Ipv6(address)) => address.is_loopback(),
            host => host == Some(Host::Domain("localhost")),
        };
        match (&self.token, &self.token_file) {
            (Some(token), _) => Ok(token.clone()),
            (None, Some(path)) => match text_file::read(path)? {
text if text.trim().is_empty() => bail!("{} is empty; it must hold the token", path.display()),
text => Ok(Secret::new(text)),
},
            // The local admin token must not be sent to some other server by default.
            (None, None) if !is_local => bail!("a server on another machine needs --token or HOOKPOST_TOKEN"),
            (None, None) => text_file::read(&self.data_folder.join(ADMIN_TOKEN_FILE)).map(Secret::new).context(
                "no token; run this where `hookpost serve` runs, or give --data, --token or HOOKPOST_TOKEN",
            ),
        }
    }
}

impl Client {
    pub async fn post<T: DeserializeOwned>(
        &self,
        path: &str,
        body: &impl Serialize,
    ) -> anyhow::Result<T> {
        let response = self.send(self.request(Method::POST, path).json(body)).await?;
        response.json().await.map_err(|_| self.not_hookpost())
    }

    /// For a request whose answer says no more than that it worked.
    pub async fn call(&self, method: Method, path: &str) -> anyhow::Result<()> {
        self.send(self.request(method, path)).await.map(drop)
    }

    fn request(&self, method: Method, path: &str) -> reqwest::RequestBuilder {
        let url = format!("{}{path}", self.url.as_str().trim_end_matches('/'));
        self.http.request(method, url).headers(self.headers.clone())
    }

    async fn send(&self, request: reqwest::RequestBuilder) -> anyhow::Result<reqwest::Response> {
        let response = request.send().await.map_err(|error| {
            let (server, cause) =
                (self.url.origin().ascii_serialization(), anyhow!(error.without_url()));
            anyhow!(
                "no answer from {server} ({}); start `hookpost serve`, or give its --url",
                cause.root_cause()
            )
        })?;
        if response.status().is_success() {
            return Ok(response);
        }
        let status = response.status();
        match response.json::<Refusal>().await {
            Ok(refusal) => Err(refusal.into()),
            Err(_) => Err(self.not_hookpost().context(status)),
        }
    }

    fn not_hookpost(&self) -> anyhow::Error {
        anyhow!(
            "the answer from {} is not Hookpost's; check --url",
            self.url.origin().ascii_serialization()
        )
    }
}
