//! Turns a file's records into batches. An event without an id gets one that depends only on the
//! run and its position, so retrying or resuming can't create a duplicate.

use super::records::Entry;
use crate::cli::record::field;
use bytes::Bytes;
use hookpost_core::ids::AppId;
use hookpost_service::publish::Publication;
use serde::de::{MapAccess, Visitor};
use serde::{Deserializer, Serializer};
use serde_json::value::{RawValue, to_raw_value};
use std::collections::VecDeque;
use std::fmt;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::str::FromStr;
use std::sync::Arc;
use tokio::runtime::Handle;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};
use uuid::Uuid;

/// The server's default limit. If a server has a lower one and rejects a batch, the batch is halved.
pub const MAX_EVENTS: usize = 1000;
const MAX_BYTES: usize = 2 << 20;
/// Enough to read one batch while another is being sent.
const READ_AHEAD_BYTES: usize = 2 * MAX_BYTES;

/// How far a run has got. Its text is the value of `--resume`.
#[derive(Debug, Clone, Copy)]
pub struct Bookmark {
    run: Uuid,
    pub records_done: u64,
    /// A hash of those records, so that resuming with a different file is detected.
    digest: u64,
}

impl Bookmark {
    pub fn start() -> Self {
        Self { run: Uuid::now_v7(), records_done: 0, digest: 0 }
    }

    fn after(self, entry: &Entry) -> Self {
        let mut hasher = DefaultHasher::new();
        (self.digest, &entry.json).hash(&mut hasher);
        Self { records_done: self.records_done + 1, digest: hasher.finish(), ..self }
    }

    /// Skips the records that were already sent. Returns an error entry if they have changed.
    fn skip_done(self, records: impl Iterator<Item = Entry>) -> Option<Entry> {
        let start = Self { records_done: 0, digest: 0, ..self };
        let reached =
            records.take(self.records_done as usize).fold(start, |at, entry| at.after(&entry));
        let message = "the records that were sent are not at the file's start; put them back, or leave out --resume";
        (reached.digest != self.digest).then(|| Entry { line: 1, json: Err(message.into()) })
    }
}

impl fmt::Display for Bookmark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{:x}", self.run.simple(), self.records_done, self.digest)
    }
}

impl FromStr for Bookmark {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parse = |(run, rest): (&str, &str)| {
            let (done, digest) = rest.split_once(':')?;
            let digest = u64::from_str_radix(digest, 16).ok()?;
            Some(Self { run: run.parse().ok()?, records_done: done.parse().ok()?, digest })
        };
        text.split_once(':').and_then(parse).ok_or("must be the value that the earlier run printed")
    }
}

/// Entries that are ready to be sent, in the file's order. A thread reads ahead, up to
/// [`READ_AHEAD_BYTES`].
pub struct Queue {
    arriving: mpsc::Receiver<(Entry, Progress)>,
    waiting: VecDeque<(Entry, Progress)>,
}

struct Progress {
    /// The bookmark to use once this entry is stored.
    after: Bookmark,
    _permit: OwnedSemaphorePermit,
}

impl Queue {
    pub fn reading(
        mut records: impl Iterator<Item = Entry> + Send + 'static,
        app: Option<AppId>,
        from: Bookmark,
    ) -> Self {
        let (sender, arriving) = mpsc::channel(MAX_EVENTS);
        let (memory, runtime) = (Arc::new(Semaphore::new(READ_AHEAD_BYTES)), Handle::current());
        // A blocking task would keep the process from exiting while it waits for standard input.
        std::thread::spawn(move || {
            let mut after = from;
            for entry in from.skip_done(&mut records).into_iter().chain(records) {
                after = after.after(&entry);
                let Entry { line, json } = entry;
                let id = format!("evt_{}_{:09}", after.run.simple(), after.records_done);
                let json = json.and_then(|json| with_ids(&json, app.as_ref(), &id));
                let bytes = json.as_ref().map_or(0, String::len).min(READ_AHEAD_BYTES);
                let permit = runtime.block_on(memory.clone().acquire_many_owned(bytes as u32));
                let progress =
                    Progress { after, _permit: permit.expect("the semaphore is never closed") };
                if sender.blocking_send((Entry { line, json }, progress)).is_err() {
                    return;
                }
            }
        });
        Self { arriving, waiting: VecDeque::new() }
    }

    /// Waits for the next entry and returns it, and queues the others that are ready. It doesn't
    /// wait for a full batch, so events from a slow pipe are sent as they arrive.
    pub async fn first(&mut self) -> Option<&Entry> {
        if self.waiting.is_empty() {
            self.waiting.push_back(self.arriving.recv().await?);
        }
        while self.waiting.len() < MAX_EVENTS
            && let Ok(next) = self.arriving.try_recv()
        {
            self.waiting.push_back(next);
        }
        self.waiting.front().map(|(entry, _)| entry)
    }

    /// Returns the request body for the next batch and its number of events. The batch ends before
    /// the first invalid entry.
    pub fn batch(&self, max_events: usize) -> (Bytes, usize) {
        let (mut body, mut len) = (String::from(r#"{"events":["#), 0);
        for json in self.waiting.iter().map_while(|(entry, _)| entry.json.as_ref().ok()) {
            if len == max_events || (len > 0 && body.len() + json.len() > MAX_BYTES) {
                break;
            }
            body.extend([if len == 0 { "" } else { "," }, json]);
            len += 1;
        }
        ((body + "]}").into(), len)
    }

    /// Marks an event as invalid, so that sending stops just before it.
    pub fn mark_invalid(&mut self, index: usize, message: String) {
        self.waiting[index].0.json = Err(message);
    }

    /// Removes the first `len` entries, and returns the bookmark that follows them.
    pub fn remove(&mut self, len: usize) -> Bookmark {
        self.waiting.drain(..len).next_back().expect("a batch has an event").1.after
    }
}

/// Adds the app and the event id to a record that lacks them. Every value keeps its exact bytes.
fn with_ids(json: &str, app: Option<&AppId>, id: &str) -> Result<String, String> {
    let invalid = |error: serde_json::Error| format!("the record is not valid JSON: {error}");
    let app = app.map(to_raw_value).transpose().map_err(invalid)?;
    let id = to_raw_value(id).map_err(invalid)?;
    let app_field = field!(Publication.app_id).to_string();
    let id_field = field!(Publication.event_id).to_string();

    let mut parser = serde_json::Deserializer::from_str(json);
    let mut fields = parser.deserialize_map(FieldList).map_err(invalid)?;
    fields
        .retain(|(name, value)| value.get() != "null" || ![&app_field, &id_field].contains(&name));
    let find = |wanted| fields.iter().find(|(name, _)| name == wanted).map(|(_, it)| it.get());
    let (own_app, has_id) = (find(&app_field), find(&id_field).is_some());
    match (own_app, &app) {
        (None, None) => return Err("the record has no appId; add one, or use --app".into()),
        (Some(own), Some(app)) if own != app.get() => {
            return Err(format!("the record's appId is not {app}; leave out the appId or --app"));
        }
        (None, Some(app)) => fields.push((app_field, app)),
        (Some(_), _) => {}
    }
    fields.extend((!has_id).then_some((id_field, &*id)));

    let mut text = Vec::with_capacity(json.len() + 128);
    serde_json::Serializer::new(&mut text).collect_map(fields).map_err(invalid)?;
    Ok(String::from_utf8(text).expect("JSON is UTF-8"))
}

/// Reads an object's fields into a list. Unlike a map, that keeps a repeated field, so that the
/// server can reject it.
struct FieldList;

impl<'de> Visitor<'de> for FieldList {
    type Value = Vec<(String, &'de RawValue)>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<M: MapAccess<'de>>(self, mut map: M) -> Result<Self::Value, M::Error> {
        std::iter::from_fn(|| map.next_entry().transpose()).collect()
    }
}
