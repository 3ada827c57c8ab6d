//! The few ways in which a command asks the server and shows the answer.

use super::prelude::*;
use crate::cli::client::Client;
use crate::cli::exit::Exit;
use crate::cli::output::Output;
use crate::cli::table::Table;
use anyhow::bail;
use bytes::Bytes;
use hookpost_server::paths::CONSOLE_PREFIX;
use http::Method;

const LARGEST_PAGE: usize = 1000;

pub struct Session {
    pub client: Client,
    pub output: Output,
}

#[derive(clap::Args)]
pub struct InApp {
    /// The app
    #[arg(long)]
    pub app: AppId,
}

impl InApp {
    pub fn path(&self, rest: &str) -> String {
        format!("/apps/{}/{rest}", self.app)
    }
}

#[derive(clap::Args)]
pub struct MaybeInApp {
    /// Only in this app [default: the whole tenant]
    #[arg(long)]
    pub app: Option<AppId>,
}

impl MaybeInApp {
    pub fn path(&self, rest: &str) -> String {
        self.app.as_ref().map_or_else(|| format!("/{rest}"), |app| format!("/apps/{app}/{rest}"))
    }
}

#[derive(clap::Args)]
pub struct Limit {
    /// List at most this many
    #[arg(long, short = 'L', value_name = "COUNT", default_value = "50")]
    limit: std::num::NonZeroUsize,

    /// List them all
    #[arg(long, conflicts_with = "limit")]
    all: bool,
}

#[derive(serde::Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Page {
    pub items: Vec<Record>,
    pub next_cursor: Option<String>,
}

impl Session {
    pub async fn bytes(&self, path: &str) -> Result<Bytes> {
        self.client.exchange(Method::GET, &format!("{CONSOLE_PREFIX}{path}"), Bytes::new()).await
    }

    pub async fn get<T: serde::de::DeserializeOwned>(&self, path: &str) -> Result<T> {
        self.client.get(&format!("{CONSOLE_PREFIX}{path}")).await
    }

    /// An answer with no body gives an empty record.
    pub async fn send(&self, method: Method, path: &str, fields: &Record) -> Result<Record> {
        let path = format!("{CONSOLE_PREFIX}{path}");
        let answer = self.client.exchange(method, &path, fields.json().into()).await?;
        if answer.is_empty() { Ok(Record::default()) } else { self.client.parse(&answer) }
    }

    pub async fn post(&self, path: &str, fields: &Record) -> Result<Record> {
        self.send(Method::POST, path, fields).await
    }

    pub async fn page(&self, path: &str, filters: &Record, most: usize) -> Result<Page> {
        let mut query = form_urlencoded::Serializer::new(String::new());
        query.extend_pairs(filters.names().map(|name| (name, filters.text(name))));
        let query = query.append_pair("limit", &most.min(LARGEST_PAGE).to_string()).finish();
        self.get(&format!("{path}?{query}")).await
    }

    pub async fn show(&self, path: &str) -> Result<()> {
        self.output.record(&self.get(path).await?)
    }

    pub async fn list(&self, path: &str, limit: Limit, columns: Columns) -> Result<()> {
        self.list_where(path, Record::default(), limit, columns).await
    }

    pub async fn list_where(
        &self,
        path: &str,
        mut filters: Record,
        limit: Limit,
        columns: Columns,
    ) -> Result<()> {
        let most = if limit.all { usize::MAX } else { limit.limit.get() };
        let mut listing = self.output.list(Table::new(columns));
        loop {
            let page = self.page(path, &filters, most - listing.len()).await?;
            listing.add(&page.items)?;
            if page.next_cursor.is_none() {
                return listing.end();
            }
            if listing.len() >= most {
                listing.end()?;
                terminal::note("There may be more. Raise --limit, or add --all.");
                return Ok(());
            }
            filters = filters.with("cursor", page.next_cursor);
        }
    }

    pub async fn create(&self, path: &str, fields: Record) -> Result<()> {
        self.output.record(&self.post(path, &fields).await?)
    }

    pub async fn update(&self, path: &str, fields: Record) -> Result<()> {
        if fields.is_empty() {
            return Err(Exit::Usage.error("nothing to change; --help lists what can be"));
        }
        self.output.record(&self.send(Method::PATCH, path, &fields).await?)
    }

    /// Looks first, so that nobody is asked about what doesn't exist.
    pub async fn delete(&self, path: &str, agree: impl FnOnce() -> Result<()>) -> Result<()> {
        self.bytes(path).await?;
        agree()?;
        self.remove(path, "Deleted.").await
    }

    pub async fn remove(&self, path: &str, done: &str) -> Result<()> {
        self.client.call(Method::DELETE, &format!("{CONSOLE_PREFIX}{path}")).await?;
        terminal::note(done);
        Ok(())
    }

    /// Prints a secret alone, so that a script can capture it.
    pub fn reveal(&self, answer: &Record, field: &str) -> Result<()> {
        self.output.one_field(answer, field)?;
        terminal::note("Store it now: it is shown only this once.");
        Ok(())
    }

    /// Fails if the receiver doesn't pass.
    pub async fn verify(&self, path: &str) -> Result<()> {
        let answer = self.post(&format!("{path}/verify"), &Record::default()).await?;
        self.output.record_as(&answer, String::new)?;
        if answer.get("value") != Some(true) {
            bail!("the URL is not verified: {}", answer.text("reason"));
        }
        terminal::note("The URL is verified.");
        Ok(())
    }
}
