//! Turns a file's records into batches. Each event gets an id that is the same whenever this run
//! sends it, so no repeat can double it.

use super::records::Entry;
use bytes::Bytes;
use hookpost_core::ids::AppId;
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

/// A server's default. A lower limit of its own is learnt from its refusal.
pub const MAX_EVENTS: usize = 1000;
const MAX_BYTES: usize = 2 << 20;
/// One batch is read while another is under way.
const READ_AHEAD_BYTES: usize = 2 * MAX_BYTES;

/// How far a run has come.
#[derive(Debug, Clone, Copy)]
pub struct Bookmark {
    run: Uuid,
    pub records_done: u64,
    /// Of those records, so that no others are skipped in their place.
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

    /// Reads past the records that are done, and gives a fault if they are not the same ones.
    fn skip_done(self, records: impl Iterator<Item = Entry>) -> Option<Entry> {
        let start = Self { records_done: 0, digest: 0, ..self };
        let reached =
            records.take(self.records_done as usize).fold(start, |at, entry| at.after(&entry));
        let fault = "the records that were sent are not at the file's start; put them back, or leave out --resume";
        (reached.digest != self.digest).then(|| Entry { line: 1, json: Err(fault.into()) })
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
        text.split_once(':').and_then(parse).ok_or("must be as the run that stopped printed it")
    }
}

/// Entries that are ready to be sent, in the file's order. A thread reads ahead within a bound.
pub struct Queue {
    arriving: mpsc::Receiver<(Entry, Receipt)>,
    waiting: VecDeque<(Entry, Receipt)>,
}

struct Receipt {
    /// Where the run is once this entry is stored.
    after: Bookmark,
    _room: OwnedSemaphorePermit,
}

impl Queue {
    pub fn reading(
        mut records: impl Iterator<Item = Entry> + Send + 'static,
        app: Option<AppId>,
        from: Bookmark,
    ) -> Self {
        let (sender, arriving) = mpsc::channel(MAX_EVENTS);
        let (room, runtime) = (Arc::new(Semaphore::new(READ_AHEAD_BYTES)), Handle::current());
        // Not a blocking task, which would keep the process waiting for a silent standard input.
        std::thread::spawn(move || {
            let mut after = from;
            for entry in from.skip_done(&mut records).into_iter().chain(records) {
                after = after.after(&entry);
                let Entry { line, json } = entry;
                let id = format!("evt_{}_{:09}", after.run.simple(), after.records_done);
                let json = json.and_then(|json| completed(&json, app.as_ref(), &id));
                let bytes = json.as_ref().map_or(0, String::len).min(READ_AHEAD_BYTES);
                let taken = runtime.block_on(room.clone().acquire_many_owned(bytes as u32));
                let receipt =
                    Receipt { after, _room: taken.expect("the semaphore is never closed") };
                if sender.blocking_send((Entry { line, json }, receipt)).is_err() {
                    return;
                }
            }
        });
        Self { arriving, waiting: VecDeque::new() }
    }

    /// Waits for one entry, and takes in those that are ready with it. A pipe that is slow thus has
    /// its events sent as they come.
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

    /// The request for the first events, up to any fault, and how many it holds.
    pub fn batch(&self, most_events: usize) -> (Bytes, usize) {
        let (mut body, mut len) = (String::from(r#"{"events":["#), 0);
        for json in self.waiting.iter().map_while(|(entry, _)| entry.json.as_ref().ok()) {
            if len == most_events || (len > 0 && body.len() + json.len() > MAX_BYTES) {
                break;
            }
            body.extend([if len == 0 { "" } else { "," }, json]);
            len += 1;
        }
        ((body + "]}").into(), len)
    }

    /// Makes an event the fault at which sending stops.
    pub fn blame(&mut self, index: usize, fault: String) {
        self.waiting[index].0.json = Err(fault);
    }

    /// Gives the bookmark that follows them.
    pub fn remove(&mut self, len: usize) -> Bookmark {
        self.waiting.drain(..len).next_back().expect("a batch has an event").1.after
    }
}

/// Adds the app and the id where they are absent. Every value keeps its bytes.
fn completed(json: &str, app: Option<&AppId>, id: &str) -> Result<String, String> {
    let complete = || -> serde_json::Result<Result<String, String>> {
        let (app, id) = (app.map(to_raw_value).transpose()?, to_raw_value(id)?);
        let mut fields = serde_json::Deserializer::from_str(json).deserialize_map(Fields)?;
        fields.retain(|(name, value)| {
            !matches!((&**name, value.get()), ("appId" | "eventId", "null"))
        });
        let find =
            |wanted| fields.iter().find(|(name, _)| name == wanted).map(|(_, value)| value.get());
        let (own_app, has_id) = (find("appId"), find("eventId").is_some());
        match (own_app, &app) {
            (None, None) => return Ok(Err("the record has no appId; give --app".into())),
            (Some(own), Some(app)) if own != app.get() => {
                return Ok(Err(format!(
                    "the record's appId is not {app}; leave out one or the other"
                )));
            }
            (None, Some(app)) => fields.push(("appId".into(), app)),
            (Some(_), _) => {}
        }
        fields.extend((!has_id).then(|| ("eventId".into(), &*id)));
        let mut text = Vec::with_capacity(json.len() + 128);
        serde_json::Serializer::new(&mut text).collect_map(fields)?;
        Ok(Ok(String::from_utf8(text).expect("JSON is UTF-8")))
    };
    complete().unwrap_or_else(|error| Err(format!("the record is not valid JSON: {error}")))
}

/// Unlike a map, it keeps a field that is given twice, for the server to refuse.
struct Fields;

impl<'de> Visitor<'de> for Fields {
    type Value = Vec<(String, &'de RawValue)>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<M: MapAccess<'de>>(self, mut map: M) -> Result<Self::Value, M::Error> {
        std::iter::from_fn(|| map.next_entry().transpose()).collect()
    }
}
