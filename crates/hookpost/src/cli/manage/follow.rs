//! `hookpost delivery follow`, which polls the log and prints new and changed deliveries.

use super::context::Context;
use crate::cli::exit::Exit;
use crate::cli::record::{Record, field};
use crate::cli::table::{Columns, Table};
use crate::cli::terminal;
use anyhow::Result;
use hookpost_core::delivery::DeliveryStatus;
use hookpost_core::time::Timestamp;
use hookpost_service::log::{Delivery, DeliveryDetail, DeliveryQuery};
use std::collections::{HashMap, VecDeque};
use std::time::Duration;

const POLL_INTERVAL: Duration = Duration::from_secs(1);
/// A delivery can be committed after a newer one, so each poll looks back this far.
const LOOK_BACK_MS: i64 = 3000;
const MAX_WATCHED: usize = 10_000;
const WATCHED_PER_POLL: usize = 50;

struct Follower<'a> {
    context: &'a Context,
    path: String,
    query: DeliveryQuery,
    since: Timestamp,
    /// The deliveries that the last poll listed, by id.
    recent: HashMap<String, Record>,
    /// Older deliveries that are still pending. Each poll fetches some of them, in turn.
    watched: VecDeque<Record>,
}

/// Follows the deliveries at `path` that match `query`. It returns only with an error.
pub async fn run(
    context: &Context,
    path: String,
    mut query: DeliveryQuery,
    columns: Columns,
) -> Result<()> {
    // The server must not filter by status, because a delivery may reach that status later.
    let status = query.status.take();
    let newest = context.page(&path, &query, None, 1).await?.items.pop();
    let since = newest.and_then(|it| it.get(field!(Delivery.created_at))).unwrap_or(Timestamp(0));
    let (recent, watched) = Default::default();
    let mut follower = Follower { context, path, query, since, recent, watched };
    follower.poll(&mut Vec::new()).await?;
    terminal::note("Following. Press Ctrl-C to stop.");

    let mut listing = context.output.stream(Table::new(columns));
    let mut is_reachable = true;
    loop {
        tokio::time::sleep(POLL_INTERVAL).await;
        let mut changed = Vec::new();
        let polled = follower.poll(&mut changed).await;
        changed.retain(|delivery| status.is_none_or(|status| has_status(delivery, status)));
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
    /// Adds new and changed deliveries to `changed`. It may add some even if it then fails.
    async fn poll(&mut self, changed: &mut Vec<Record>) -> Result<()> {
        let listed = self.list_recent().await?;
        let mut before = std::mem::take(&mut self.recent);
        for delivery in listed.into_iter().rev() {
            let id = delivery.text(field!(Delivery.delivery_id));
            if before.remove(&id).is_none_or(|old| has_changed(&old, &delivery)) {
                changed.push(delivery.clone());
            }
            let created_at = delivery.get(field!(Delivery.created_at)).unwrap_or(self.since);
            self.since = self.since.max(Timestamp(created_at.0 - LOOK_BACK_MS));
            self.recent.insert(id, delivery);
        }
        self.watched.extend(before.into_values().filter(is_pending));
        self.watched.drain(..self.watched.len().saturating_sub(MAX_WATCHED));
        self.poll_watched(changed).await
    }

    async fn list_recent(&self) -> Result<Vec<Record>> {
        let query = DeliveryQuery { since: Some(self.since), ..self.query.clone() };
        let (mut listed, mut cursor) = (Vec::new(), None);
        loop {
            let page = self.context.page(&self.path, &query, cursor, usize::MAX).await?;
            listed.extend(page.items);
            cursor = page.next_cursor;
            if cursor.is_none() {
                return Ok(listed);
            }
        }
    }

    async fn poll_watched(&mut self, changed: &mut Vec<Record>) -> Result<()> {
        for _ in 0..self.watched.len().min(WATCHED_PER_POLL) {
            let old = &self.watched[0];
            let (app, id) =
                (old.text(field!(Delivery.app_id)), old.text(field!(Delivery.delivery_id)));
            let path = format!("/apps/{app}/deliveries/{id}");
            let new = match self.context.get::<Record>(&path).await {
                Err(error) if Exit::of(&error) == Exit::NotFound => None,
                found => Some(found?.without(field!(DeliveryDetail.attempts))),
            };
            changed.extend(new.clone().filter(|new| has_changed(old, new)));
            self.watched.pop_front();
            self.watched.extend(new.filter(is_pending));
        }
        Ok(())
    }
}

fn has_status(delivery: &Record, status: DeliveryStatus) -> bool {
    delivery.get(field!(Delivery.status)) == Some(status)
}

fn is_pending(delivery: &Record) -> bool {
    has_status(delivery, DeliveryStatus::Pending)
}

fn has_changed(old: &Record, new: &Record) -> bool {
    let progress = |delivery: &Record| {
        (delivery.text(field!(Delivery.status)), delivery.get(field!(Delivery.attempt_count)))
    };
    progress(old) != progress(new)
}
