use super::session::{Link, Parameter as P, query};
use crate::Result;
use crate::queue::lines::Line;
use futures_util::try_join;
use hookpost_core::ids::AppKey;
use hookpost_core::ids::LaneId;
use hookpost_core::time::Timestamp;
use std::collections::BTreeSet;

/// Advisory locks on apps, to the end of the transaction. Ages are always locked before lines.
#[derive(Clone, Copy)]
pub enum Lock {
    Ages = 0x686f_6f01,
    Lines = 0x686f_6f02,
}

/// A statement that follows it sees all that the last holder committed.
pub async fn lock(client: &Link, lock: Lock, apps: BTreeSet<AppKey>) -> Result<()> {
    if apps.is_empty() {
        return Ok(());
    }
    let take = format!(
        "SELECT pg_advisory_xact_lock({}, (app % 2147483647)::int) FROM unnest($1) AS app",
        lock as i32
    );
    query(client, &take, vec![P::integers(apps.iter().map(|app| app.0))]).await.map(drop)
}

/// Gives the lanes that have a new head, and when that is due. Without the lock, one node could
/// end a head while another adds a delivery behind it, and neither would see the other's work.
pub async fn advance(client: &Link, lines: &BTreeSet<Line>) -> Result<Vec<(LaneId, Timestamp)>> {
    if lines.is_empty() {
        return Ok(Vec::new());
    }
    let promote = "
        UPDATE pending SET waiting = 0
        FROM unnest($1, $2, $3) AS l (app_key, endpoint_key, line), LATERAL (
            SELECT delivery_key, waiting FROM pending WHERE endpoint_key = l.endpoint_key AND line = l.line
            ORDER BY waiting, place, due_at, delivery_key LIMIT 1
        ) AS first
        WHERE pending.delivery_key = ANY (ARRAY[first.delivery_key]) AND first.waiting = 1
        RETURNING l.app_key, l.endpoint_key, pending.due_at";
    let arrays = vec![
        P::integers(lines.iter().map(|line| line.lane.app.0)),
        P::integers(lines.iter().map(|line| line.lane.endpoint.0)),
        P::texts(lines.iter().map(|line| &*line.name)),
    ];
    let apps = lines.iter().map(|line| line.lane.app).collect();
    let ((), mut heads) =
        try_join!(lock(client, Lock::Lines, apps), query(client, promote, arrays))?;
    heads
        .iter_mut()
        .map(|row| Ok((LaneId { app: row.take()?, endpoint: row.take()? }, row.take()?)))
        .collect()
}
