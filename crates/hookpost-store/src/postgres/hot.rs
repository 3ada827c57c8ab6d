//! The statements that run for every event. Each is fed a whole round as arrays, and a round takes
//! three round trips: one reads and locks, one writes, and one counts what applied and commits.

use super::session::{Link, Parameter as P, execute, query, script};
use super::{BEGIN, Postgres, inbox, lines};
use crate::queue::consequences;
use crate::queue::lines::Line;
use crate::queue::rows::{DeliveryRow, EventRow, Known, KnownEvent, Plan, lines_of};
use crate::queue::tally::Tally;
use crate::sql::{Row, Value};
use crate::{Result, StoreError, WriteBatch};
use futures_util::try_join;
use hookpost_core::breaker::CircuitId;
use hookpost_core::delivery::Attempt;
use hookpost_core::ids::{DeliveryKey, EventId, TenantKey};
use hookpost_core::queue::{DeliveryResult, PendingDelivery, WindowRequest};
use hookpost_core::shard::{Shard, ShardSet};
use std::collections::{BTreeSet, HashMap, HashSet};

/// Each failed try means that another node has committed something that this round collided with.
const MAX_TRIES: usize = 50;

/// Every lookup here has an index, but a plan is made once, perhaps while the tables are tiny. So
/// the other ways are shut. For the same reason joins are written as `= ANY (ARRAY[…])` or as
/// `LATERAL`, which leave the planner no way to read a whole index either.
pub const USE_INDEXES: &str = "SET plan_cache_mode = force_generic_plan; SET enable_seqscan = off;
    SET enable_hashjoin = off; SET enable_mergejoin = off; SET enable_bitmapscan = off; SET jit = off;";

/// Holds only the shards that this node still has at the same epoch. The lock lasts to the commit,
/// so a new owner can't begin before these results are visible.
const FENCE: &str = "SELECT s.shard FROM unnest($1, $2) AS own (shard, epoch)
    JOIN shards s USING (shard, epoch) FOR KEY SHARE OF s";

pub async fn commit(postgres: &Postgres, round: &WriteBatch) -> Result<Plan> {
    let mut tries = 1;
    loop {
        let mut loan = postgres.writer().await?;
        loan.in_transaction = true;
        match loan.call(|client| try_commit(postgres, client, round)).await {
            Err(StoreError::Exists | StoreError::RolledBack) if tries < MAX_TRIES => tries += 1,
            committed => {
                loan.in_transaction = committed.is_err();
                return committed;
            }
        }
    }
}

/// `try_join!` first polls its futures in order, which sends their statements in that order.
async fn try_commit(postgres: &Postgres, client: &Link, round: &WriteBatch) -> Result<Plan> {
    let wanted: ShardSet =
        round.results.iter().map(|settlement| Shard::of(settlement.lane.app)).collect();
    let leases: Vec<(i64, i64)> = {
        let epochs = postgres.epochs();
        wanted.iter().filter_map(|shard| Some((shard.number(), *epochs.get(&shard)?))).collect()
    };
    let ((), (), held, keys, mut known) = try_join!(
        script(client, BEGIN),
        inbox::lock_ages(client, round),
        fence(client, &leases),
        take_keys(client, round.keys_needed()),
        look_up(client, round),
    )?;
    let results: Vec<&DeliveryResult> =
        round.results.iter().filter(|settlement| held.has_app(settlement.lane.app)).collect();

    let mut effects = HashSet::new();
    for (statement, effect) in consequences::statements(results.iter().copied()) {
        if execute(client, &statement).await? > 0 {
            effects.extend(effect);
        }
    }
    if !effects.is_empty() {
        known.unclosed_circuits = find_circuits(client, round).await?;
    }
    let mut plan = Plan::new(round, known, keys);
    let ((applied, mut moved_lines), ()) =
        try_join!(settle(client, &results), insert(client, &plan))?;
    let (history, alerts) = consequences::tell(round, &applied, effects);
    for entry in history {
        execute(client, &entry).await?;
    }
    if let Some(alerts) = alerts {
        plan.absorb(publish(client, &alerts).await?);
    }
    let tally = Tally::of(applied);
    moved_lines.extend(lines_of(&plan.deliveries));
    (plan.heads, (), ()) = try_join!(
        lines::advance(client, &moved_lines),
        count(client, &tally),
        script(client, "COMMIT")
    )?;
    Ok(plan)
}

/// For alerts, which are too rare to be worth sharing round trips.
pub async fn publish(client: &Link, round: &WriteBatch) -> Result<Plan> {
    let (keys, known) = try_join!(take_keys(client, round.keys_needed()), look_up(client, round))?;
    let plan = Plan::new(round, known, keys);
    insert(client, &plan).await?;
    Ok(plan)
}

async fn insert(client: &Link, plan: &Plan) -> Result<()> {
    let (events, deliveries) =
        (insert_events(client, &plan.events), insert_deliveries(client, &plan.deliveries));
    try_join!(events, deliveries, inbox::write(client, plan)).map(drop)
}

async fn fence(client: &Link, leases: &[(i64, i64)]) -> Result<ShardSet> {
    if leases.is_empty() {
        return Ok(ShardSet::NONE);
    }
    let arrays = vec![
        P::integers(leases.iter().map(|lease| lease.0)),
        P::integers(leases.iter().map(|lease| lease.1)),
    ];
    query(client, FENCE, arrays).await?.iter_mut().map(Row::take::<Shard>).collect()
}

pub async fn take_keys(client: &Link, count: usize) -> Result<Vec<i64>> {
    if count == 0 {
        return Ok(Vec::new());
    }
    let count = Value::Integer(Some(count as i64));
    let rows = query(
        client,
        "SELECT nextval('log_keys') FROM generate_series(1, $1)",
        vec![P::of(&count)],
    );
    rows.await?.iter_mut().map(Row::take).collect()
}

async fn look_up(client: &Link, round: &WriteBatch) -> Result<Known> {
    let (events, unclosed_circuits, inbox) = try_join!(
        find_events(client, round),
        find_circuits(client, round),
        inbox::look_up(client, round)
    )?;
    Ok(Known { events, unclosed_circuits, inbox })
}

async fn find_events(
    client: &Link,
    round: &WriteBatch,
) -> Result<HashMap<(TenantKey, EventId), KnownEvent>> {
    if round.given_ids().next().is_none() {
        return Ok(HashMap::new());
    }
    let select = "SELECT * FROM unnest($1, $2) AS given (tenant_key, id), LATERAL (
        SELECT app_key, fingerprint, delivery_count FROM events
        WHERE tenant_key = given.tenant_key AND id = given.id LIMIT 1) AS found";
    let tenants = P::integers(round.given_ids().map(|(tenant, _)| tenant.0));
    let ids = P::texts(round.given_ids().map(|(_, id)| id.as_str()));
    let read = |row: &mut Row| {
        let id = (row.take()?, row.take()?);
        Ok((
            id,
            KnownEvent { app: row.take()?, fingerprint: row.take()?, delivery_count: row.take()? },
        ))
    };
    query(client, select, vec![tenants, ids]).await?.iter_mut().map(read).collect()
}

async fn find_circuits(client: &Link, round: &WriteBatch) -> Result<HashSet<CircuitId>> {
    let apps: Vec<i64> = round.circuits().iter().map(|circuit| circuit.app.0).collect();
    if apps.is_empty() {
        return Ok(HashSet::new());
    }
    let rows = query(
        client,
        "SELECT app_key, name FROM circuits WHERE app_key = ANY ($1)",
        vec![P::integers(apps)],
    );
    rows.await?
        .iter_mut()
        .map(|row| Ok(CircuitId { app: row.take()?, name: row.take()? }))
        .collect()
}

async fn insert_events(client: &Link, rows: &[EventRow]) -> Result<()> {
    if rows.is_empty() {
        return Ok(());
    }
    // In the order of their ids, so that two nodes with the same ids can't wait for each other.
    let insert = "
        WITH new_bodies AS (INSERT INTO bodies (event_key, body, headers) SELECT * FROM unnest($1, $18, $19))
        INSERT INTO events (key, tenant_key, app_key, created_at, type, drop_reason, id, fingerprint,
            delivery_count, body_len, resource_id, only_endpoint_key, source_key, source_event_id,
            content_type, always_ordered, deliver_at)
        SELECT * FROM unnest($1, $2, $3, $4, $5, $6, $7 COLLATE \"C\", $8, $9, $10, $11, $12, $13, $14, $15, $16, $17)
        ORDER BY 7, 2";
    let events = || rows.iter().map(|row| &row.event);
    let arrays = vec![
        P::integers(rows.iter().map(|row| row.key.0)),
        P::integers(events().map(|event| event.tenant.0)),
        P::integers(events().map(|event| event.app.0)),
        P::integers(events().map(|event| event.created_at.0)),
        P::texts(events().map(|event| event.payload.event_type.as_str())),
        P::texts(rows.iter().map(|row| row.drop_reason.map(|reason| reason.as_str()))),
        P::texts(events().map(|event| event.payload.event_id.as_str())),
        P::blobs(events().map(|event| &event.fingerprint.0[..])),
        P::integers(rows.iter().map(|row| row.delivery_count)),
        P::integers(events().map(|event| event.payload.body.len() as i64)),
        P::texts(events().map(|event| event.resource_id.as_deref())),
        P::integers(events().map(|event| event.only_endpoint.map(|endpoint| endpoint.0))),
        P::integers(rows.iter().map(|row| row.source().map(|source| source.0))),
        P::texts(rows.iter().map(EventRow::source_event_id)),
        P::texts(rows.iter().map(EventRow::content_type)),
        P::integers(events().map(|event| i64::from(event.is_always_ordered()))),
        P::integers(events().map(|event| event.deliver_at.map(|at| at.0))),
        P::blobs(events().map(|event| &event.payload.body[..])),
        P::blobs(rows.iter().map(EventRow::headers)),
    ];
    query(client, insert, arrays).await.map(drop)
}

pub async fn insert_deliveries(client: &Link, rows: &[DeliveryRow]) -> Result<()> {
    if rows.is_empty() {
        return Ok(());
    }
    let insert = "
        WITH new_pending AS (
            INSERT INTO pending (delivery_key, endpoint_key, event_key, due_at, body_len, line, waiting,
                attempt_count, place)
            SELECT key, a, b, c, d, e, f, 0, key FROM unnest($1, $2, $3, $11, $12, $13, $14, $10)
                AS new (key, a, b, c, d, e, f, ended_at)
            WHERE ended_at IS NULL
        )
        INSERT INTO deliveries (key, endpoint_key, event_key, tenant_key, app_key, created_at, event_type,
            status, reason, ended_at, replay_key, attempt_count)
        SELECT *, 0 FROM unnest($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $15)";
    let arrays = vec![
        P::integers(rows.iter().map(|row| row.pending.delivery.0)),
        P::integers(rows.iter().map(|row| row.lane.endpoint.0)),
        P::integers(rows.iter().map(|row| row.pending.event.0)),
        P::integers(rows.iter().map(|row| row.tenant.0)),
        P::integers(rows.iter().map(|row| row.lane.app.0)),
        P::integers(rows.iter().map(|row| row.created_at.0)),
        P::texts(rows.iter().map(|row| row.event_type.as_str())),
        P::texts(rows.iter().map(|row| row.status().as_str())),
        P::texts(rows.iter().map(DeliveryRow::reason)),
        P::integers(rows.iter().map(DeliveryRow::ended_at)),
        P::integers(rows.iter().map(|row| row.pending.due_at.0)),
        P::integers(rows.iter().map(|row| row.pending.body_len as i64)),
        P::texts(rows.iter().map(|row| row.line.as_deref())),
        P::integers(rows.iter().map(|row| row.waiting() as i64)),
        P::integers(rows.iter().map(|row| row.replay.map(|replay| replay.0))),
    ];
    query(client, insert, arrays).await.map(drop)
}

/// Gives the results that still applied, and the lines that lost a delivery.
async fn settle<'a>(
    client: &Link,
    results: &[&'a DeliveryResult],
) -> Result<(Vec<&'a DeliveryResult>, BTreeSet<Line>)> {
    if results.is_empty() {
        return Ok(Default::default());
    }
    // A delivery that was cancelled in flight stays so, unless the attempt got through.
    let apply = "
        WITH applied AS (
            UPDATE deliveries d SET attempt_count = coalesce(r.number, d.attempt_count),
                reason = CASE WHEN d.status = 'PENDING' OR r.status = 'SUCCEEDED' THEN r.reason ELSE d.reason END,
                ended_at = CASE WHEN d.status = 'PENDING' OR r.status = 'SUCCEEDED' THEN r.ended_at ELSE d.ended_at END,
                status = CASE WHEN d.status = 'PENDING' OR r.status = 'SUCCEEDED' THEN r.status ELSE d.status END
            FROM unnest($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15)
                AS r (key, attempt_count, status, reason, ended_at, due_at, number, started_at, duration_ms,
                    url_key, internal, response_status, error_kind, error_message, response_body)
            WHERE d.key = ANY (ARRAY[r.key]) AND d.attempt_count = r.attempt_count
            RETURNING r.*
        ), postponed AS (
            UPDATE pending p SET due_at = a.due_at, attempt_count = a.number
            FROM applied a WHERE p.delivery_key = ANY (ARRAY[a.key]) AND a.due_at IS NOT NULL
        ), ended AS (
            DELETE FROM pending p USING applied a WHERE p.delivery_key = ANY (ARRAY[a.key]) AND a.due_at IS NULL
            RETURNING p.delivery_key, p.line
        ), logged AS (
            INSERT INTO attempts (delivery_key, number, started_at, duration_ms, url_key, internal,
                response_status, error_kind, error_message, response_body)
            SELECT key, number, started_at, duration_ms, url_key, internal, response_status,
                error_kind, error_message, response_body
            FROM applied WHERE number IS NOT NULL
        )
        SELECT key, NULL FROM applied UNION ALL SELECT * FROM ended WHERE line IS NOT NULL";
    let arrays = settlement_arrays(results);
    let mut lines_by_delivery = HashMap::<DeliveryKey, Option<_>>::new();
    for mut row in query(client, apply, arrays).await? {
        let line = lines_by_delivery.entry(row.take()?).or_default();
        *line = row.take::<Option<_>>()?.or(line.take());
    }
    let applied: Vec<_> = results
        .iter()
        .copied()
        .filter(|one| lines_by_delivery.contains_key(&one.delivery))
        .collect();
    let line_of = |one: &&DeliveryResult| {
        Some(Line { lane: one.lane, name: lines_by_delivery[&one.delivery].clone()? })
    };
    let lines = applied.iter().filter_map(line_of).collect();
    Ok((applied, lines))
}

fn settlement_arrays<'a>(results: &[&'a DeliveryResult]) -> Vec<P<'a>> {
    let all = || results.iter().copied();
    let attempts = || all().map(|settlement| settlement.attempt.as_ref());
    let numbers =
        |read: fn(&Attempt) -> Option<i64>| P::integers(attempts().map(|attempt| read(attempt?)));
    let texts =
        |read: fn(&Attempt) -> Option<&str>| P::texts(attempts().map(|attempt| read(attempt?)));
    vec![
        P::integers(all().map(|one| one.delivery.0)),
        P::integers(all().map(|one| i64::from(one.attempt_count))),
        P::texts(all().map(|one| one.next.status().as_str())),
        P::texts(all().map(|one| one.next.reason().map(|reason| reason.as_str()))),
        P::integers(all().map(|one| one.next.retry_at().is_none().then_some(one.at.0))),
        P::integers(all().map(|one| one.next.retry_at().map(|at| at.0))),
        numbers(|attempt| Some(attempt.number.into())),
        numbers(|attempt| Some(attempt.started_at.0)),
        numbers(|attempt| Some(attempt.duration_ms.into())),
        numbers(|attempt| Some(attempt.url_key.0)),
        numbers(|attempt| Some(attempt.internal.into())),
        numbers(|attempt| attempt.response_status.map(Into::into)),
        texts(|attempt| Some(attempt.error.as_ref()?.kind.as_str())),
        texts(|attempt| Some(&attempt.error.as_ref()?.message)),
        P::blobs(attempts().map(|attempt| attempt?.response_body.as_deref())),
    ]
}

async fn count(client: &Link, Tally { streaks, totals }: &Tally) -> Result<()> {
    if totals.is_empty() {
        return Ok(());
    }
    let add = "
        WITH streaks AS (
            UPDATE endpoints e SET failure_count = e.failure_count * (1 - s.restarted) + s.failures,
                failing_since = CASE s.restarted WHEN 1 THEN s.first ELSE coalesce(e.failing_since, s.first) END,
                has_recovered = CASE WHEN e.reported_outage IS NULL THEN 0 ELSE e.has_recovered | s.restarted END
            FROM unnest($1, $2, $3, $9) AS s (key, restarted, failures, first)
            WHERE e.key = ANY (ARRAY[s.key])
                AND (e.failure_count > 0 OR s.failures > 0 OR e.reported_outage IS NOT NULL)
        )
        INSERT INTO totals AS t (hour, app_key, succeeded, failed, duration_ms)
        SELECT * FROM unnest($4, $5, $6, $7, $8)
        ON CONFLICT (hour, app_key) DO UPDATE SET succeeded = t.succeeded + excluded.succeeded,
            failed = t.failed + excluded.failed, duration_ms = t.duration_ms + excluded.duration_ms";
    let arrays = vec![
        P::integers(streaks.keys().map(|endpoint| endpoint.0)),
        P::integers(streaks.values().map(|streak| i64::from(streak.restarted))),
        P::integers(streaks.values().map(|streak| streak.failures)),
        P::integers(totals.keys().map(|(hour, _)| hour.0)),
        P::integers(totals.keys().map(|(_, app)| app.0)),
        P::integers(totals.values().map(|totals| totals.succeeded)),
        P::integers(totals.values().map(|totals| totals.failed)),
        P::integers(totals.values().map(|totals| totals.duration_ms)),
        P::integers(streaks.values().map(|streak| streak.first_failure.map(|at| at.0))),
    ];
    query(client, add, arrays).await.map(drop)
}

pub async fn heads(
    postgres: &Postgres,
    mut requests: &[WindowRequest],
) -> Result<Vec<Vec<PendingDelivery>>> {
    let mut heads = Vec::with_capacity(requests.len());
    while !requests.is_empty() {
        let mut seen = HashSet::new();
        let distinct = requests.iter().take_while(|request| seen.insert(request.lane)).count();
        heads.extend(heads_of_distinct_lanes(postgres, &requests[..distinct]).await?);
        requests = &requests[distinct..];
    }
    Ok(heads)
}

/// The lanes share one list of what to skip, so no lane may be there twice.
async fn heads_of_distinct_lanes(
    postgres: &Postgres,
    requests: &[WindowRequest],
) -> Result<Vec<Vec<PendingDelivery>>> {
    let select = "
        SELECT lane.place - 1, head.*
        FROM unnest($1, $2) WITH ORDINALITY AS lane (endpoint_key, wanted, place), LATERAL (
            SELECT delivery_key, event_key, due_at, attempt_count, body_len FROM pending
            WHERE endpoint_key = lane.endpoint_key AND waiting = 0 AND delivery_key NOT IN (SELECT unnest($3))
            ORDER BY due_at, delivery_key LIMIT lane.wanted
        ) AS head
        ORDER BY due_at, delivery_key";
    let arrays = vec![
        P::integers(requests.iter().map(|request| request.lane.endpoint.0)),
        P::integers(requests.iter().map(|request| request.limit as i64 + 1)),
        P::integers(requests.iter().flat_map(|request| &request.skip).map(|delivery| delivery.0)),
    ];
    let rows = postgres.writer().await?.call(|client| query(client, select, arrays)).await?;

    let mut heads = vec![Vec::new(); requests.len()];
    for mut row in rows {
        heads[row.take::<usize>()?].push(PendingDelivery {
            delivery: row.take()?,
            event: row.take()?,
            due_at: row.take()?,
            attempt_count: row.take()?,
            body_len: row.take()?,
            payload: None,
        });
    }
    Ok(heads)
}
