//! Erases the content of events that were delivered, once their retention for bodies has passed.

use super::pass::RetentionPass;
use super::policies::Stretch;
use crate::backend::{CheckedStatement, Connections};
use crate::erasure::content::{clear_attempts, clear_bodies, mark};
use crate::error::Result;
use crate::log::IS_LATEST;
use crate::sql::Sql;
use hookpost_core::ids::EventKey;
use std::time::Instant;

const EVENTS_PER_STEP: usize = 256;
const DELIVERIES_PER_STEP: u64 = 512;

row! {
    struct Delivered {
        event: EventKey = "event_key",
        deliveries: u64 = "count(*)",
    }
}

/// Selects those of the events that an endpoint has accepted, and that nobody has a reason to
/// replay: the latest delivery to each endpoint succeeded, or was not wanted.
fn select_delivered(events: &[EventKey], pass: &RetentionPass) -> Sql {
    let having = format!(
        "GROUP BY event_key HAVING count(*) FILTER (WHERE status = 'SUCCEEDED') > 0
            AND count(*) FILTER (WHERE status = 'PENDING' OR ended_at >= ?
                OR reason NOT IN ('FILTERED', 'STALE') AND {IS_LATEST}) = 0
        ORDER BY event_key"
    );
    select!(Delivered, "FROM deliveries WHERE event_key IN")
        .list(events)
        .then(sql!(having, pass.cutoffs.log))
}

/// Runs one step, and returns whether there may be more.
pub async fn erase_bodies(db: &dyn Connections, pass: &mut RetentionPass) -> Result<bool> {
    let (began, mut session) = (Instant::now(), db.read_by_index().await?);
    let Some(stretch) = Stretch::next(&mut session, pass, EVENTS_PER_STEP).await? else {
        return Ok(false);
    };
    let delivered: Vec<Delivered> = session.all(select_delivered(&stretch.expired, pass)).await?;
    drop(session);

    let (mut events, mut deliveries, mut reached) = (Vec::new(), 0, stretch.last);
    for next in delivered {
        if deliveries >= DELIVERIES_PER_STEP {
            reached = EventKey(next.event.0 - 1);
            break;
        }
        events.push(next.event);
        deliveries += next.deliveries;
    }
    if events.is_empty() {
        pass.unproductive_time += began.elapsed();
    } else {
        // A replay locks its event, so it has then either changed the second count, or it fails.
        let checked = |sql, rows| CheckedStatement { sql, expected_rows: Some(rows) };
        let flag = sql!("UPDATE deliveries SET is_erased = 1 WHERE event_key IN").list(&events);
        let of_events = sql!("delivery_key IN")
            .subquery(sql!("SELECT key FROM deliveries WHERE event_key IN").list(&events));
        let clear = clear_attempts(of_events).into_iter().chain(clear_bodies(&events));
        let statements = [
            checked(mark(&events, pass.cutoffs.now), events.len() as u64),
            checked(flag, deliveries),
        ];
        let clear = clear.map(|sql| CheckedStatement { sql, expected_rows: None });
        if !db.execute_checked(statements.into_iter().chain(clear).collect()).await? {
            events.clear();
        }
    }
    let first_kept =
        stretch.expired.into_iter().find(|event| *event <= reached && !events.contains(event));
    pass.advance(reached, first_kept.into_iter().chain(stretch.first_early).min());
    Ok(stretch.has_more || reached < stretch.last)
}
