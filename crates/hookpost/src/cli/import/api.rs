//! A client for Svix's API, on Svix or on Hookpost.

use crate::cli::client::is_unavailable;
use crate::cli::exit::Exit;
use anyhow::{Context, Result, anyhow, ensure};
use hookpost_server::paths::SVIX_PREFIX;
use http::header::RETRY_AFTER;
use http::{HeaderMap, Method, StatusCode};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use std::time::Duration;
use url::Url;

const PAGE_LEN: &str = "250";
const MAX_TRIES: u32 = 6;
const FIRST_RETRY_DELAY: Duration = Duration::from_millis(250);
const MAX_RETRY_DELAY: Duration = Duration::from_secs(60);

/// A server has refused a request about one item, so other items may still succeed.
#[derive(Debug, thiserror::Error)]
#[error("{server} answered {status}: {detail:.500}")]
pub struct Refusal {
    server: &'static str,
    status: StatusCode,
    detail: String,
}

pub struct SvixApi {
    name: &'static str,
    http: reqwest::Client,
    base: Url,
    headers: HeaderMap,
}

#[derive(Deserialize)]
struct Page<T> {
    data: Vec<T>,
    iterator: Option<String>,
    done: bool,
}

/// Returns the message of either of Svix's forms of error.
fn detail_of(body: &[u8]) -> String {
    let detail = &serde_json::from_slice::<Value>(body).unwrap_or_default()["detail"];
    detail.as_str().or(detail[0]["msg"].as_str()).unwrap_or("it gave no reason").into()
}

impl SvixApi {
    pub fn new(name: &'static str, http: reqwest::Client, url: &Url, headers: HeaderMap) -> Self {
        let mut base = url.clone();
        base.set_path(&format!(
            "{}{SVIX_PREFIX}",
            url.path().trim_end_matches('/').trim_end_matches(SVIX_PREFIX)
        ));
        Self { name, http, base, headers }
    }

    /// Returns `None` if the server has no such item or route.
    pub async fn find<T: DeserializeOwned>(&self, path: &[&str]) -> Result<Option<T>> {
        match self.get(path).await {
            Err(error)
                if error
                    .downcast_ref()
                    .is_some_and(|it: &Refusal| matches!(it.status.as_u16(), 404 | 501)) =>
            {
                Ok(None)
            }
            found => found.map(Some),
        }
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &[&str]) -> Result<T> {
        self.parse(&self.request(Method::GET, self.url(path), None).await?)
    }

    /// Returns all the pages of a list. Each of `flags` is set to true.
    pub async fn list<T: DeserializeOwned>(&self, path: &[&str], flags: &[&str]) -> Result<Vec<T>> {
        let (mut items, mut iterator) = (Vec::new(), None);
        loop {
            let mut url = self.url(path);
            let query = flags.iter().map(|&flag| (flag, "true")).chain([("limit", PAGE_LEN)]);
            url.query_pairs_mut()
                .extend_pairs(query.chain(iterator.as_deref().map(|it| ("iterator", it))));
            let page: Page<T> = self.parse(&self.request(Method::GET, url, None).await?)?;
            items.extend(page.data);
            if page.done {
                return Ok(items);
            }
            ensure!(
                page.iterator.is_some() && page.iterator != iterator,
                "{}'s list doesn't advance",
                self.name
            );
            iterator = page.iterator;
        }
    }

    pub async fn send(&self, method: Method, path: &[&str], json: String) -> Result<()> {
        self.request(method, self.url(path), Some(json)).await.map(drop)
    }

    fn url(&self, path: &[&str]) -> Url {
        let mut url = self.base.clone();
        url.path_segments_mut().expect("an HTTP URL has a path").extend(path);
        url
    }

    /// The parser's message is left out, because it can quote a secret.
    fn parse<T: DeserializeOwned>(&self, body: &[u8]) -> Result<T> {
        serde_json::from_slice(body).ok().with_context(|| {
            format!("the response from {} is not one of Svix's API; check its URL", self.name)
        })
    }

    /// Every request here can be repeated, so it is tried again while the server is unavailable.
    async fn request(
        &self,
        method: Method,
        url: Url,
        json: Option<String>,
    ) -> Result<bytes::Bytes> {
        let request = self.http.request(method, url).headers(self.headers.clone());
        let request = match json {
            Some(json) => request.header("content-type", "application/json").body(json),
            None => request,
        };
        let mut cause = String::new();
        let mut delay = Duration::ZERO;
        for tries in 0..MAX_TRIES {
            tokio::time::sleep(delay.min(MAX_RETRY_DELAY)).await;
            delay = FIRST_RETRY_DELAY * 2u32.pow(tries);
            let exchange = async {
                let response = request.try_clone().expect("its body is in memory").send().await?;
                let wait = response
                    .headers()
                    .get(RETRY_AFTER)
                    .and_then(|it| it.to_str().ok()?.parse().ok());
                Ok::<_, reqwest::Error>((
                    response.status(),
                    wait.map(Duration::from_secs),
                    response.bytes().await?,
                ))
            };
            let (status, wait, body) = match exchange.await {
                Ok(response) => response,
                Err(error) => {
                    cause = anyhow!(error.without_url()).root_cause().to_string();
                    continue;
                }
            };
            let refusal = || Refusal { server: self.name, status, detail: detail_of(&body) };
            match status {
                _ if status.is_success() => return Ok(body),
                StatusCode::UNAUTHORIZED => {
                    return Err(Exit::NotAllowed.error(format!("{}; check its token", refusal())));
                }
                _ if is_unavailable(status) || status == StatusCode::INTERNAL_SERVER_ERROR => {
                    (cause, delay) = (status.to_string(), delay.max(wait.unwrap_or_default()));
                }
                _ => return Err(refusal().into()),
            }
        }
        let origin = self.base.origin().ascii_serialization();
        Err(Exit::Unavailable.error(format!(
            "{} at {origin} is not available ({cause}); the import can be run again",
            self.name
        )))
    }
}
