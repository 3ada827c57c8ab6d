//! Publishes a file's events in order, and stops at the first that can't be. All before it are then
//! stored and none after it, so there is one place to go on from.

use super::batch::{Bookmark, MAX_EVENTS, Queue};
use super::records::{Entry, Records};
use crate::cli::client::{Client, NoAnswer, Refusal, is_refusal};
use crate::cli::exit::Exit;
use crate::cli::output::Output;
use crate::cli::record::Record;
use crate::cli::signals::first_of;
use crate::cli::{terminal, values};
use crate::text_file;
use anyhow::{Context, bail};
use bytes::Bytes;
use hookpost_core::ids::AppId;
use hookpost_core::time::Interval;
use hookpost_server::paths::PUBLISH_PREFIX;
use hookpost_service::error::Code;
use http::Method;
use indicatif::{HumanCount, HumanDuration, ProgressBar};
use serde::{Deserialize, Serialize};
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use tokio::signal::unix::SignalKind;

const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
#[group(skip)]
pub struct Arguments {
    /// Publish the records of this file: JSON Lines or a JSON array. - is standard input
    #[arg(long, short, help_heading = "Many events")]
    file: Option<PathBuf>,

    /// Go on where a run with the same file stopped. That run printed the value
    #[arg(long, value_name = "BOOKMARK", help_heading = "Many events")]
    resume: Option<Bookmark>,

    /// For how long to wait for a server that has become unavailable
    #[arg(long, value_name = "DURATION", default_value = "10m", help_heading = "Many events")]
    wait: Interval,
}

#[derive(Deserialize)]
struct Answer {
    items: Vec<Published>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Published {
    delivery_count: u64,
    duplicate: bool,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Tally {
    event_count: u64,
    duplicate_count: u64,
    dropped_count: u64,
    delivery_count: u64,
}

struct Upload<'a> {
    client: &'a Client,
    wait: Duration,
    bar: ProgressBar,
    bookmark: Bookmark,
    tally: Tally,
    /// The line of the first record that is not known to be stored.
    line: Option<u64>,
    /// How many events from there on went out in a request whose outcome is unknown.
    in_doubt: usize,
}

pub async fn send(
    Arguments { file, resume, wait }: Arguments,
    app: Option<AppId>,
    client: &Client,
    output: &Output,
) -> anyhow::Result<()> {
    let (bytes, bar) = open(&file.context("give an event type, or --file")?)?;
    let records = Records::new(text_file::decode(bar.wrap_read(bytes)));
    let bookmark = resume.unwrap_or_else(Bookmark::start);
    let stop = first_of(&[SignalKind::interrupt(), SignalKind::terminate()])?;
    let tally = Tally::default();
    let mut upload = Upload { client, wait: wait.0, bar, bookmark, tally, line: None, in_doubt: 0 };
    let result = tokio::select! {
        result = upload.send_all(Queue::reading(records, app, bookmark)) => result,
        () = stop => Err(Exit::Interrupted.error("interrupted")),
    };
    upload.bar.finish_and_clear();

    terminal::note(upload.summary(result.is_ok()));
    let resume = result.is_err().then(|| upload.bookmark.to_string());
    let tally = Record::of(&upload.tally).with("resume", Some(resume));
    result.and(output.record_as(&tally, String::new))
}

fn open(path: &Path) -> anyhow::Result<(Box<dyn Read + Send>, ProgressBar)> {
    let endless = || terminal::progress_bar("{spinner} {msg}");
    if path == Path::new(values::STANDARD_INPUT) {
        return Ok((Box::new(values::standard_input()), endless()));
    }
    let file = File::open(path).with_context(|| format!("can't read {}", path.display()))?;
    let bar = match file.metadata()? {
        about if about.is_dir() => bail!("{} is a folder; give a file", path.display()),
        about if about.is_file() => {
            let bar = terminal::progress_bar("{wide_bar} {percent}%, {eta} left, {msg}");
            bar.set_length(about.len());
            bar
        }
        _ => endless(),
    };
    Ok((Box::new(file), bar))
}

impl Upload<'_> {
    async fn send_all(&mut self, mut queue: Queue) -> anyhow::Result<()> {
        let mut most_events = MAX_EVENTS;
        while let Some(Entry { line, json }) = queue.first().await {
            self.line = Some(*line);
            if let Err(fault) = json {
                bail!("line {line} (record {}): {fault}", self.bookmark.records_done + 1);
            }
            let (body, len) = queue.batch(most_events);
            let error = match self.publish(body, len).await {
                Ok(answer) => {
                    self.count(answer);
                    self.bookmark = queue.remove(len);
                    continue;
                }
                Err(error) => error,
            };
            let is_too_large =
                is_refusal(&error, Code::BatchTooLarge) || is_refusal(&error, Code::BatchTooLong);
            match error.downcast_ref().and_then(culprit) {
                Some((index, fault)) if index < len => queue.blame(index, fault),
                _ if is_too_large && len > 1 => most_events = len / 2,
                _ if is_too_large => queue.blame(0, error.to_string()),
                _ => return Err(error),
            }
        }
        Ok(())
    }

    /// Tries again for as long as the server is unavailable, unless it was never there.
    async fn publish(&mut self, body: Bytes, len: usize) -> anyhow::Result<Answer> {
        let (path, start) = (format!("{PUBLISH_PREFIX}/events/batch"), Instant::now());
        let mut pause = FIRST_PAUSE;
        loop {
            let doubted_before = self.in_doubt;
            self.in_doubt = doubted_before.max(len);
            let error = match self.client.exchange(Method::POST, &path, body.clone()).await {
                Ok(answer) => return self.client.parse(&answer),
                Err(error) => error,
            };
            let was_never_sent =
                error.downcast_ref().is_some_and(|it: &NoAnswer| it.was_never_sent);
            if was_never_sent
                || error.downcast_ref().is_some_and(|it: &Refusal| it.status.is_client_error())
            {
                self.in_doubt = doubted_before;
            }
            let was_never_there =
                was_never_sent && self.tally.event_count == 0 && pause == FIRST_PAUSE;
            if Exit::of(&error) != Exit::Unavailable
                || was_never_there
                || start.elapsed() >= self.wait
            {
                return Err(error);
            }
            if pause == FIRST_PAUSE {
                let wait = HumanDuration(self.wait);
                let note = format!("The server is not available. Trying again for up to {wait}.");
                self.bar.suspend(|| terminal::note(note));
            }
            tokio::time::sleep(pause).await;
            pause = (pause * 2).min(LONGEST_PAUSE);
        }
    }

    fn count(&mut self, Answer { items }: Answer) {
        (self.line, self.in_doubt) = (None, self.in_doubt.saturating_sub(items.len()));
        for Published { delivery_count, duplicate } in items {
            self.tally.event_count += 1;
            self.tally.duplicate_count += u64::from(duplicate);
            if !duplicate {
                self.tally.dropped_count += u64::from(delivery_count == 0);
                self.tally.delivery_count += delivery_count;
            }
        }
        self.bar.set_message(events(self.tally.event_count));
    }

    fn summary(&self, is_complete: bool) -> String {
        let Tally { event_count, duplicate_count, dropped_count, .. } = self.tally;
        let mut text = format!("Sent {}", events(event_count));
        match self.line {
            Some(line) if event_count > 0 => {
                text += &format!(", all before the record on line {line}.")
            }
            _ => text += ".",
        }
        if duplicate_count > 0 {
            let count = HumanCount(duplicate_count);
            text += &format!(" The server had {count} of them already, and doubled none.");
        }
        if dropped_count > 0 {
            let count = HumanCount(dropped_count);
            text += &format!(" No endpoint wanted {count} of them; those are logged and dropped.");
        }
        if is_complete {
            return text;
        }
        text += &match self.in_doubt {
            0 => "\nThe rest were not sent.".into(),
            len => format!(
                "\nThe next {} may have been stored. The rest were not sent.",
                events(len as u64)
            ),
        };
        if self.bookmark.records_done > 0 || self.in_doubt > 0 {
            text += &format!(" To go on without doubling any, add --resume {}", self.bookmark);
        }
        text
    }
}

/// The event of a batch that a refusal blames, and why.
fn culprit(refusal: &Refusal) -> Option<(usize, String)> {
    let (index, _) = refusal.field.as_ref()?.strip_prefix("events[")?.split_once(']')?;
    let fault = refusal.to_string().replacen(&format!("in events[{index}]: "), "", 1);
    Some((index.parse().ok()?, fault))
}

fn events(count: u64) -> String {
    format!("{} {}", HumanCount(count), if count == 1 { "event" } else { "events" })
}
