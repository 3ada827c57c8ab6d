//! Sends a management command's requests, and prints the replies.

use super::flags::Limit;
use crate::cli::client::Client;
use crate::cli::exit::Exit;
use crate::cli::output::Output;
use crate::cli::record::{Field, Record, field};
use crate::cli::table::{Columns, Table};
use crate::cli::terminal;
use anyhow::{Result, bail};
use bytes::Bytes;
use hookpost_core::ids::Cursor;
use hookpost_server::paths::CONSOLE_PREFIX;
use hookpost_service::endpoint_tests::Verification;
use hookpost_service::input::{MAX_PAGE_LEN, Paging};
use hookpost_service::log::SearchProgress;
use http::Method;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// What a management command runs with. Its methods take paths below [`CONSOLE_PREFIX`].
pub struct Context {
    pub client: Client,
    pub output: Output,
}

/// An empty request body or query.
#[derive(Serialize)]
pub struct NoFields {}

/// One page of a list.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Page {
    pub items: Vec<Record>,
    pub next_cursor: Option<Cursor>,
    /// Only a search of bodies has it.
    progress: Option<Record>,
}

impl Context {
    pub async fn get_bytes(&self, path: &str) -> Result<Bytes> {
        self.client.send(Method::GET, &format!("{CONSOLE_PREFIX}{path}"), Bytes::new()).await
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        self.client.parse(&self.get_bytes(path).await?)
    }

    /// Sends a request and returns the reply, which is empty if the response has no body.
    pub async fn send(&self, method: Method, path: &str, body: &impl Serialize) -> Result<Record> {
        let path = format!("{CONSOLE_PREFIX}{path}");
        let reply = self.client.send(method, &path, serde_json::to_vec(body)?.into()).await?;
        if reply.is_empty() { Ok(Record::default()) } else { self.client.parse(&reply) }
    }

    pub async fn post(&self, path: &str, body: &impl Serialize) -> Result<Record> {
        self.send(Method::POST, path, body).await
    }

    /// Fetches one page of a list. `query` must not set its own limit or cursor.
    pub async fn page(
        &self,
        path: &str,
        query: &impl Serialize,
        cursor: Option<Cursor>,
        max_items: usize,
    ) -> Result<Page> {
        let paging = Paging { limit: Some(max_items.min(MAX_PAGE_LEN).to_string()), cursor };
        let parts = [serde_urlencoded::to_string(query)?, serde_urlencoded::to_string(paging)?];
        self.get(&format!("{path}?{}", parts.join("&").trim_start_matches('&'))).await
    }

    /// Prints a list page by page, until it ends or reaches the limit.
    pub async fn list(
        &self,
        path: &str,
        query: &impl Serialize,
        limit: Limit,
        columns: Columns,
    ) -> Result<()> {
        let (mut listing, mut cursor) = (self.output.list(Table::new(columns)), None);
        let mut percent: Option<u8> = None;
        loop {
            let bar = percent.map(|percent| {
                let bar = terminal::progress_bar("{wide_bar} {pos}% searched");
                bar.set_length(100);
                bar.set_position(percent.into());
                bar
            });
            let page = self.page(path, query, cursor, limit.max_items() - listing.len()).await?;
            drop(bar);
            percent = page.progress.and_then(|it| it.get(field!(SearchProgress.percent)));
            listing.add(&page.items)?;
            cursor = page.next_cursor;
            if cursor.is_none() {
                return listing.end();
            }
            if listing.len() >= limit.max_items() {
                listing.end()?;
                terminal::note("There may be more. Raise --limit, or add --all.");
                return Ok(());
            }
        }
    }

    pub async fn post_and_print(&self, path: &str, body: &impl Serialize) -> Result<()> {
        self.output.record(&self.post(path, body).await?)
    }

    /// Sends a `PATCH` and prints the result. It is a usage error if `changes` has no fields.
    pub async fn update(&self, path: &str, changes: &impl Serialize) -> Result<()> {
        if Record::of(changes).is_empty() {
            return Err(Exit::Usage.error("nothing to change; see --help for the available flags"));
        }
        self.output.record(&self.send(Method::PATCH, path, changes).await?)
    }

    /// Sends a `DELETE` without asking for confirmation, and prints `message` if it succeeds.
    pub async fn delete(&self, path: &str, message: &str) -> Result<()> {
        self.client.call(Method::DELETE, &format!("{CONSOLE_PREFIX}{path}")).await?;
        terminal::note(message);
        Ok(())
    }

    /// Prints only the secret of a reply, so that a script can capture it.
    pub fn print_secret<V>(&self, reply: &Record, secret: Field<V>) -> Result<()> {
        self.output.one_field(reply, secret)?;
        terminal::note("Store it now: it is shown only once.");
        Ok(())
    }

    /// Verifies the URL of the endpoint or subscription at `path`. It fails if verification does.
    pub async fn verify(&self, path: &str) -> Result<()> {
        let reply = self.post(&format!("{path}/verify"), &NoFields {}).await?;
        self.output.record_as(&reply, String::new)?;
        if reply.get(field!(Verification.value)) != Some(true) {
            bail!("the URL is not verified: {}", reply.text(field!(Verification.reason)));
        }
        terminal::note("The URL is verified.");
        Ok(())
    }
}
