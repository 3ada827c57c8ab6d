//! `hookpost delivery follow`, which polls the log.

use super::deliveries::{COLUMNS, Selection};
use super::prelude::*;
use crate::cli::exit::Exit;
use crate::cli::table::Table;
use std::collections::{HashMap, VecDeque};
use std::time::Duration;

const PAUSE: Duration = Duration::from_secs(1);
/// A delivery can appear after one that is younger than it, so each poll looks back this far.
const LOOK_BACK_MS: i64 = 3000;
const MOST_WATCHED: usize = 10_000;
const WATCHED_PER_POLL: usize = 50;

struct Follower<'a> {
    session: &'a Session,
    path: String,
    filters: Record,
    since: Timestamp,
    /// As the last poll had them.
    recent: HashMap<String, Record>,
    /// Older ones that are still pending. They are asked for in turn.
    watched: VecDeque<Record>,
}

pub async fn run(selection: Selection, session: &Session) -> Result<()> {
    // A delivery may come to have the status later.
    let (path, filters) =
        (selection.app.path("deliveries"), Record::of(&selection).without("status"));
    let newest = session.page(&path, &filters, 1).await?.items.pop();
    let since = newest.and_then(|newest| newest.get("createdAt")).unwrap_or(Timestamp(0));
    let (recent, watched) = Default::default();
    let mut follower = Follower { session, path, filters, since, recent, watched };
    follower.poll(&mut Vec::new()).await?;
    terminal::note("Following. Press Ctrl-C to stop.");

    let mut listing = session.output.stream(Table::new(COLUMNS));
    let mut is_reachable = true;
    loop {
        tokio::time::sleep(PAUSE).await;
        let mut changed = Vec::new();
        let polled = follower.poll(&mut changed).await;
        if let Some(status) = &selection.status {
            changed.retain(|delivery| delivery.text("status").eq_ignore_ascii_case(status));
        }
        listing.add(&changed)?;
        match polled {
            Ok(()) => is_reachable = true,
            Err(error) if Exit::of(&error) != Exit::Unavailable => return Err(error),
            Err(_) if !std::mem::take(&mut is_reachable) => {}
            Err(_) => terminal::note("The server is not available. Still trying."),
        }
    }
}

impl Follower<'_> {
    async fn poll(&mut self, changed: &mut Vec<Record>) -> Result<()> {
        let listed = self.list_recent().await?;
        let mut before = std::mem::take(&mut self.recent);
        for delivery in listed.into_iter().rev() {
            let id = delivery.text("deliveryId");
            if before.remove(&id).is_none_or(|old| differ(&old, &delivery)) {
                changed.push(delivery.clone());
            }
            let created_at = delivery.get("createdAt").unwrap_or(self.since);
            self.since = self.since.max(Timestamp(created_at.0 - LOOK_BACK_MS));
            self.recent.insert(id, delivery);
        }
        self.watched.extend(before.into_values().filter(is_pending));
        self.watched.drain(..self.watched.len().saturating_sub(MOST_WATCHED));
        self.ask_for_watched(changed).await
    }

    async fn list_recent(&self) -> Result<Vec<Record>> {
        let mut filters = self.filters.clone().with("since", Some(self.since));
        let mut listed = Vec::new();
        loop {
            let page = self.session.page(&self.path, &filters, usize::MAX).await?;
            listed.extend(page.items);
            if page.next_cursor.is_none() {
                return Ok(listed);
            }
            filters = filters.with("cursor", page.next_cursor);
        }
    }

    async fn ask_for_watched(&mut self, changed: &mut Vec<Record>) -> Result<()> {
        for _ in 0..self.watched.len().min(WATCHED_PER_POLL) {
            let old = &self.watched[0];
            let path = format!("/apps/{}/deliveries/{}", old.text("appId"), old.text("deliveryId"));
            let now = match self.session.get::<Record>(&path).await {
                Err(error) if Exit::of(&error) == Exit::NotFound => None,
                found => Some(found?.without("attempts")),
            };
            changed.extend(now.clone().filter(|now| differ(old, now)));
            self.watched.pop_front();
            self.watched.extend(now.filter(is_pending));
        }
        Ok(())
    }
}

fn is_pending(delivery: &Record) -> bool {
    delivery.text("status") == "PENDING"
}

fn differ(old: &Record, new: &Record) -> bool {
    ["status", "attemptCount"].iter().any(|field| old.text(field) != new.text(field))
}
