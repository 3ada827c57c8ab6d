//! Reads what a tenant has now.

use super::item::Kind;
use crate::cli::client::Client;
use crate::cli::record::Record;
use crate::cli::terminal;
use anyhow::Result;
use futures_util::{StreamExt, TryStreamExt, stream};

/// In a cluster each change waits before it is answered, so it takes many to keep the server busy.
const CONCURRENT_REQUESTS: usize = 16;

/// An app's sources and endpoints.
#[derive(Default)]
pub struct AppItems {
    pub sources: Vec<Record>,
    pub endpoints: Vec<Record>,
}

impl AppItems {
    pub async fn read(client: &Client, app: &str) -> Result<Self> {
        let (sources, endpoints) =
            (list(client, Some(app), Kind::Source), list(client, Some(app), Kind::Endpoint));
        let (sources, mut endpoints) = (sources.await?, endpoints.await?);
        // The endpoints of `hookpost listen` come and go.
        endpoints.retain(|it| {
            it.parse::<u64>("deleteAfterIdleSeconds").is_none()
                || it.parse::<String>("uid").is_some()
        });
        Ok(Self { sources, endpoints })
    }
}

/// Returns the path of a collection, below the API's prefix.
pub fn collection(app: Option<&str>, kind: Kind) -> String {
    format!("{}/{}", app.map(|app| format!("/apps/{app}")).unwrap_or_default(), kind.route())
}

/// Returns all the items of a collection, sorted by name.
pub async fn list(client: &Client, app: Option<&str>, kind: Kind) -> Result<Vec<Record>> {
    let mut items: Vec<Record> = client.list_all(&collection(app, kind)).await?;
    // An inherited event type is part of the configuration of the tenant that shares it.
    items.retain(|item| item.parse("inherited") != Some(true));
    items.sort_by_cached_key(|item| kind.name_of(item));
    Ok(items)
}

/// Runs several calls at a time, with a progress bar, and returns their results in order. It stops at
/// the first that fails.
pub async fn run_all<T>(
    what: &'static str,
    calls: impl ExactSizeIterator<Item: Future<Output = Result<T>>>,
) -> Result<Vec<T>> {
    let bar = terminal::progress_bar("{wide_bar} {pos}/{len} {msg}").with_message(what);
    bar.set_length(calls.len() as u64);
    stream::iter(calls).buffered(CONCURRENT_REQUESTS).inspect(|_| bar.inc(1)).try_collect().await
}
