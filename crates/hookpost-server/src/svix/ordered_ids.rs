//! Puts a time in front of the ids that come from the SDKs' idempotency keys.
//!
//! With a random id, each message changes another page of the log's index, which costs SQLite a
//! quarter of its rate. But a repeat must get the same id, so the time that a key was given is kept
//! in a table, by the key's hash. Keys that share a slot share its time, which costs only speed.
//! The table is not shared, so a cluster can't use it.

use super::ids;
use crate::web::state::AppState;
use hookpost_core::ids::EventId;
use hookpost_core::time::Timestamp;
use hookpost_service::error::Error;
use hookpost_service::now;
use std::collections::HashMap;
use std::num::NonZeroU32;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};
use tokio::sync::OnceCell;

/// The least time for which a slot keeps its time. An SDK repeats its key only within one call.
const LIFETIME: Duration = Duration::from_mins(10);
const SLOTS: usize = 1 << 22;
const TICK_MS: i64 = 16;
/// Added to the time in an id's first group, to tell these ids from all others.
const MARK: u64 = 1 << 40;

type Tick = NonZeroU32;
/// The last two groups of an id.
type Hash = [u64; 2];

/// The slots that were used in this period, and in the one before.
struct Table {
    current: Vec<Option<Tick>>,
    previous: Vec<Option<Tick>>,
    period_end: Instant,
    /// The times of stored ids that differ from their slot's. A publisher can choose an id that
    /// looks like one of these, and it must not change the id that a repeat gets.
    exceptions: HashMap<Hash, Tick>,
}

impl Table {
    fn new(now: Instant) -> Self {
        let (current, previous) = (vec![None; SLOTS], vec![None; SLOTS]);
        Self { current, previous, period_end: now + LIFETIME, exceptions: HashMap::new() }
    }

    /// Returns the time of the hash's slot, which becomes `unused` if it has none.
    fn tick(&mut self, hash: Hash, unused: Tick, now: Instant) -> Tick {
        if now >= self.period_end {
            self.previous = std::mem::replace(&mut self.current, vec![None; SLOTS]);
            self.period_end = now + LIFETIME;
        }
        if let Some(tick) = self.exceptions.get(&hash) {
            return *tick;
        }
        let slot = hash[1] as usize % SLOTS;
        *self.current[slot].get_or_insert_with(|| self.previous[slot].unwrap_or(unused))
    }

    /// Notes the time of a stored id. Of several with one hash, the last that is noted counts.
    fn restore(&mut self, hash: Hash, tick: Tick, now: Instant) {
        self.exceptions.remove(&hash);
        if self.tick(hash, tick, now) != tick {
            self.exceptions.insert(hash, tick);
        }
    }
}

/// Its table is filled from the log when it is first needed, so that a repeat survives a restart.
pub struct OrderedIds {
    prefix: &'static str,
    table: OnceCell<Mutex<Table>>,
}

impl OrderedIds {
    pub fn new(prefix: &'static str) -> Self {
        Self { prefix, table: OnceCell::new() }
    }

    /// Returns the id for a key's hash.
    pub async fn id(self: &Arc<Self>, services: &AppState, hash: u128) -> Result<EventId, Error> {
        if !services.nodes.is_alone() {
            return Ok(ids::from_number(self.prefix, hash));
        }
        let table = loop {
            if let Some(table) = self.table.get() {
                break table;
            }
            // In a task, so that it doesn't start again each time a client gives up.
            let (this, services) = (self.clone(), services.clone());
            let loading =
                async move { this.table.get_or_try_init(|| this.load(&services)).await.map(drop) };
            tokio::spawn(loading).await.map_err(Error::internal)??;
        };
        let [_, high, low] = ids::groups_of(hash);
        let mut table = table.lock().unwrap_or_else(PoisonError::into_inner);
        let tick = table.tick([high, low], tick_at(now()), Instant::now());
        Ok(ids::from_groups(self.prefix, [MARK + u64::from(tick.get()), high, low]))
    }

    async fn load(&self, services: &AppState) -> Result<Mutex<Table>, Error> {
        let start = Instant::now();
        let mut table = Table::new(start);
        let restore = |id: &EventId| {
            if let Some([first, high, low]) =
                id.as_str().strip_prefix(self.prefix).and_then(ids::parse_groups)
                && let Some(tick) =
                    first.checked_sub(MARK).and_then(|it| Tick::new(it.try_into().ok()?))
            {
                table.restore([high, low], tick, start);
            }
        };
        services.log_contents.visit_ids(now() - LIFETIME, restore).await?;
        Ok(Mutex::new(table))
    }
}

/// It wraps around every two years, which only moves the place where new ids are inserted.
fn tick_at(time: Timestamp) -> Tick {
    Tick::new((time.0 / TICK_MS) as u32).unwrap_or(Tick::MIN)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slot_keeps_its_time_until_it_has_been_unused_for_a_whole_period() {
        let start = Instant::now();
        let mut table = Table::new(start);
        let mut tick = |hash, minutes: u32| {
            let now = start + Duration::from_mins(minutes.into());
            table.tick([0, hash], Tick::new(minutes).unwrap(), now).get()
        };
        assert_eq!([tick(1, 8), tick(2, 9), tick(1 + SLOTS as u64, 9)], [8, 9, 8]);
        assert_eq!([tick(3, 10), tick(1, 19)], [10, 8]);
        assert_eq!([tick(1, 20), tick(2, 21), tick(3, 22)], [8, 21, 10]);
    }

    #[test]
    fn a_chosen_id_does_not_change_the_time_of_an_older_one_or_of_another_hash() {
        let (now, tick) = (Instant::now(), |number| Tick::new(number).unwrap());
        let mut table = Table::new(now);
        let newest_first = [([1, 7], 99), ([2, 7], 98), ([2, 7], 99), ([1, 7], 5), ([3, 7], 6)];
        newest_first.into_iter().for_each(|(hash, time)| table.restore(hash, tick(time), now));
        let repeats = [[1, 7], [2, 7], [3, 7]].map(|hash| table.tick(hash, tick(1), now).get());
        assert_eq!(repeats, [5, 99, 6]);
    }
}
