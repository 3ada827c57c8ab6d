//! Publishes a file's events in order, and stops at the first one that fails. Every earlier event
//! is then stored and no later one is, so there is a single point to resume from.

use super::batch::{Bookmark, MAX_EVENTS, Queue};
use super::one::quota_note;
use super::records::{Entry, Records};
use crate::cli::client::{ApiError, Client, NoResponse, is_batch_too_large, quota_wait};
use crate::cli::exit::Exit;
use crate::cli::output::Output;
use crate::cli::record::Record;
use crate::cli::signals::first_of;
use crate::cli::{terminal, values};
use crate::text_file;
use anyhow::{Context, bail};
use bytes::Bytes;
use hookpost_core::ids::AppId;
use hookpost_server::paths::PUBLISH_PREFIX;
use hookpost_service::input::List;
use hookpost_service::publish::Published;
use http::Method;
use indicatif::{HumanCount, HumanDuration, ProgressBar};
use serde::Serialize;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use tokio::signal::unix::SignalKind;

const FIRST_RETRY_DELAY: Duration = Duration::from_millis(250);
const MAX_RETRY_DELAY: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
#[group(skip)]
pub struct Arguments {
    /// Publish the records of this JSON Lines or JSON array file, or of standard input if it is -
    #[arg(long, short, help_heading = "Many events")]
    file: Option<PathBuf>,

    /// Continue from where an earlier run with the same file stopped, using the value that it
    /// printed
    #[arg(long, value_name = "BOOKMARK", help_heading = "Many events")]
    resume: Option<Bookmark>,
}

/// The result that `--json` prints.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Totals {
    event_count: u64,
    duplicate_count: u64,
    dropped_count: u64,
    delivery_count: u64,
    /// The value for `--resume`, if the run stopped early.
    resume: Option<String>,
}

struct Upload<'a> {
    client: &'a Client,
    wait: Duration,
    bar: ProgressBar,
    bookmark: Bookmark,
    totals: Totals,
    /// The line of the first record that is not known to be stored.
    line: Option<u64>,
    /// How many events, starting at that record, were sent in a request whose outcome is unknown.
    unconfirmed: usize,
    /// Whether the user has been told that a quota is slowing the run down.
    has_met_quota: bool,
}

pub async fn send(
    Arguments { file, resume }: Arguments,
    wait: Duration,
    app: Option<AppId>,
    client: &Client,
    output: &Output,
) -> anyhow::Result<()> {
    let (bytes, bar) = open(&file.context("specify an event type, or --file")?)?;
    let records = Records::new(text_file::decode(bar.wrap_read(bytes)));
    let bookmark = resume.unwrap_or_else(Bookmark::start);
    let stop = first_of(&[SignalKind::interrupt(), SignalKind::terminate()])?;
    let totals = Totals::default();
    let mut upload = Upload {
        client,
        wait,
        bar,
        bookmark,
        totals,
        line: None,
        unconfirmed: 0,
        has_met_quota: false,
    };
    let result = tokio::select! {
        result = upload.send_all(Queue::reading(records, app, bookmark)) => result,
        () = stop => Err(Exit::Interrupted.error("interrupted")),
    };
    upload.bar.finish_and_clear();

    terminal::note(upload.summary(result.is_ok()));
    upload.totals.resume = result.is_err().then(|| upload.bookmark.to_string());
    result.and(output.record_as(&Record::of(&upload.totals), String::new))
}

/// Opens the input, and returns it with a progress bar that suits it.
fn open(path: &Path) -> anyhow::Result<(Box<dyn Read + Send>, ProgressBar)> {
    let spinner = || terminal::progress_bar("{spinner} {msg}");
    if path == Path::new(values::STANDARD_INPUT) {
        return Ok((Box::new(values::standard_input()), spinner()));
    }
    let file = File::open(path).with_context(|| format!("can't read {}", path.display()))?;
    let bar = match file.metadata()? {
        metadata if metadata.is_dir() => bail!("{} is a folder; specify a file", path.display()),
        metadata if metadata.is_file() => {
            let bar = terminal::progress_bar("{wide_bar} {percent}%, {eta} left, {msg}");
            bar.set_length(metadata.len());
            bar
        }
        _ => spinner(),
    };
    Ok((Box::new(file), bar))
}

impl Upload<'_> {
    async fn send_all(&mut self, mut queue: Queue) -> anyhow::Result<()> {
        let mut max_events = MAX_EVENTS;
        while let Some(Entry { line, json }) = queue.first().await {
            self.line = Some(*line);
            if let Err(message) = json {
                bail!("line {line} (record {}): {message}", self.bookmark.records_done + 1);
            }
            let (body, len) = queue.batch(max_events);
            let error = match self.publish(body, len).await {
                Ok(reply) => {
                    self.count(reply.items);
                    self.bookmark = queue.remove(len);
                    continue;
                }
                Err(error) => error,
            };
            let is_too_large = is_batch_too_large(&error);
            match error.downcast_ref().and_then(ApiError::invalid_event) {
                Some((index, message)) if index < len => queue.mark_invalid(index, message),
                _ if is_too_large && len > 1 => max_events = len / 2,
                _ if is_too_large => queue.mark_invalid(0, error.to_string()),
                _ => return Err(error),
            }
        }
        Ok(())
    }

    /// Sends one batch, and retries while the server is unavailable or a quota is exceeded. It
    /// doesn't retry if the run's very first connection fails, because the URL is then probably
    /// wrong.
    async fn publish(&mut self, body: Bytes, len: usize) -> anyhow::Result<List<Published>> {
        let (path, start) = (format!("{PUBLISH_PREFIX}/events/batch"), Instant::now());
        let mut delay = FIRST_RETRY_DELAY;
        loop {
            let unconfirmed_before = self.unconfirmed;
            self.unconfirmed = unconfirmed_before.max(len);
            let error = match self.client.send(Method::POST, &path, body.clone()).await {
                Ok(reply) => return self.client.parse(&reply),
                Err(error) => error,
            };
            let was_never_sent =
                error.downcast_ref().is_some_and(|it: &NoResponse| it.was_never_sent);
            if was_never_sent
                || error.downcast_ref().is_some_and(|it: &ApiError| it.status.is_client_error())
            {
                self.unconfirmed = unconfirmed_before;
            }
            let is_first_connection =
                was_never_sent && self.totals.event_count == 0 && delay == FIRST_RETRY_DELAY;
            if Exit::of(&error) != Exit::Unavailable
                || is_first_connection
                || start.elapsed() >= self.wait
            {
                return Err(error);
            }
            if let Some(wait) = quota_wait(&error) {
                if !std::mem::replace(&mut self.has_met_quota, true) {
                    self.bar.suspend(|| terminal::note(quota_note(self.wait)));
                }
                tokio::time::sleep(wait.min(self.wait.saturating_sub(start.elapsed()))).await;
                continue;
            }
            if delay == FIRST_RETRY_DELAY {
                let wait = HumanDuration(self.wait);
                let note = format!("The server is not available. Trying again for up to {wait}.");
                self.bar.suspend(|| terminal::note(note));
            }
            tokio::time::sleep(delay).await;
            delay = (delay * 2).min(MAX_RETRY_DELAY);
        }
    }

    fn count(&mut self, items: Vec<Published>) {
        (self.line, self.unconfirmed) = (None, self.unconfirmed.saturating_sub(items.len()));
        for Published { delivery_count, duplicate, .. } in items {
            self.totals.event_count += 1;
            self.totals.duplicate_count += u64::from(duplicate);
            if !duplicate {
                self.totals.dropped_count += u64::from(delivery_count == 0);
                self.totals.delivery_count += u64::from(delivery_count);
            }
        }
        self.bar.set_message(events(self.totals.event_count));
    }

    fn summary(&self, is_complete: bool) -> String {
        let Totals { event_count, duplicate_count, dropped_count, .. } = self.totals;
        let mut text = format!("Sent {}", events(event_count));
        match self.line {
            Some(line) if event_count > 0 => {
                text += &format!(", all before the record on line {line}.")
            }
            _ => text += ".",
        }
        if duplicate_count > 0 {
            let count = HumanCount(duplicate_count);
            text +=
                &format!(" The server had {count} of them already, and did not store them again.");
        }
        if dropped_count > 0 {
            let count = HumanCount(dropped_count);
            text +=
                &format!(" No endpoint matched {count} of them, so those were logged and dropped.");
        }
        if is_complete {
            return text;
        }
        text += &match self.unconfirmed {
            0 => "\nThe rest were not sent.".into(),
            len => format!(
                "\nThe next {} may have been stored. The rest were not sent.",
                events(len as u64)
            ),
        };
        if self.bookmark.records_done > 0 || self.unconfirmed > 0 {
            text += &format!(
                " To continue without creating duplicates, add --resume {}",
                self.bookmark
            );
        }
        text
    }
}

fn events(count: u64) -> String {
    format!("{} {}", HumanCount(count), if count == 1 { "event" } else { "events" })
}
