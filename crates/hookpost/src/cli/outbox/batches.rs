//! Publishes rows in their order, one batch at a time, and finds those that the server refuses.

use crate::cli::client::{ApiError, Client, has_code, is_batch_too_large, quota_wait};
use anyhow::{Result, ensure};
use hookpost_server::paths::PUBLISH_PREFIX;
use hookpost_service::error::Code;
use hookpost_service::input::List;
use hookpost_service::publish::Published;
use hookpost_store::{OutboxKey, OutboxRow};
use http::Method;

/// A schema check that keeps running out of time must not hold up the other rows for ever.
const MAX_TIMEOUTS_PER_ROW: usize = 3;
const TOO_LARGE: &str =
    "the event is too large, or would create more deliveries than one batch may";

/// The rows that need no further try.
#[derive(Default)]
pub struct Progress {
    pub published: Vec<OutboxKey>,
    /// Each has its error.
    pub refused: Vec<(OutboxKey, String)>,
}

/// Publishes one batch. It succeeds only if the answer is Hookpost's, and covers every row.
pub async fn publish(client: &Client, rows: &[OutboxRow]) -> Result<()> {
    let events = Vec::from_iter(rows.iter().filter_map(|row| row.request.as_deref())).join(",");
    let (path, body) =
        (format!("{PUBLISH_PREFIX}/events/batch"), format!(r#"{{"events":[{events}]}}"#));
    let reply: List<Published> =
        client.parse(&client.send(Method::POST, &path, body.into()).await?)?;
    ensure!(reply.items.len() == rows.len(), "the server confirmed another number of events");
    Ok(())
}

/// Publishes or refuses each row, until an error occurs that is not the fault of one.
///
/// A batch is stored whole or not at all. After a refusal the batches start small and then double, so
/// that many bad rows don't each cost a large request.
pub async fn publish_all(
    client: &Client,
    mut rows: Vec<OutboxRow>,
    progress: &mut Progress,
) -> Result<()> {
    let unread = rows.extract_if(.., |row| row.request.is_none());
    progress.refused.extend(unread.map(|row| (row.key, TOO_LARGE.into())));
    let (mut len, mut max_len, mut timeouts) = (rows.len(), rows.len(), 0);
    while !rows.is_empty() {
        len = len.clamp(1, max_len.min(rows.len()));
        let Err(error) = publish(client, &rows[..len]).await else {
            progress.published.extend(rows.drain(..len).map(|row| row.key));
            (len, timeouts) = (len * 2, 0);
            continue;
        };
        let about_one =
            error.downcast_ref().and_then(|it: &ApiError| Some((it.status, it.invalid_event()?)));
        let (index, message) = match about_one.filter(|(_, (index, _))| *index < len) {
            Some((status, refusal)) if status.is_client_error() => refusal,
            Some((_, refusal)) if has_code(&error, Code::SchemaTimeout) => {
                timeouts += 1;
                if timeouts < MAX_TIMEOUTS_PER_ROW {
                    continue;
                }
                refusal
            }
            _ if len > 1 && (is_batch_too_large(&error) || quota_wait(&error).is_some()) => {
                max_len = len / 2;
                continue;
            }
            _ if is_batch_too_large(&error) => (0, TOO_LARGE.into()),
            _ => return Err(error),
        };
        let OutboxRow { key, app_id, .. } = rows.remove(index);
        progress.refused.push((key, message.clone()));
        if has_code(&error, Code::NoApp) {
            let same_app = rows.extract_if(.., |row| row.app_id == app_id);
            progress.refused.extend(same_app.map(|row| (row.key, message.clone())));
        }
        (len, timeouts) = (index, 0);
    }
    Ok(())
}
