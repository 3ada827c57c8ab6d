//! The statement that records the results of attempts and drops, and adds them to the counts.

use super::client::Client;
use super::ordering::LEFT_GROUPS;
use super::parameters::{Parameter, arrays, unnest_all, values};
use crate::batch::rows::RESULT;
use crate::error::Result;
use crate::sql::read_column;
use hookpost_core::calendar::QUARTER;
use hookpost_core::delivery::ERASED_MESSAGE;
use hookpost_core::ids::DeliveryKey;
use hookpost_core::queue::DeliveryResult;
use hookpost_core::shard::{Shard, ShardSet};

/// The shards that this node believes it owns, each with its epoch.
pub type Leases = [(Shard, i64)];

/// Selects those of the leases in two arrays that are still valid. Their shards stay locked until
/// the commit, so a new owner can't start before the results are visible.
fn select_owned(shards: usize, epochs: usize) -> String {
    format!(
        "SELECT s.shard FROM unnest(${shards}, ${epochs}) AS own (shard, epoch)
         JOIN shards s USING (shard, epoch) FOR KEY SHARE OF s"
    )
}

fn lease_arrays(leases: &Leases) -> [Parameter<'static>; 2] {
    [
        Parameter::integers(leases.iter().map(|(shard, _)| shard.number())),
        Parameter::integers(leases.iter().map(|(_, epoch)| *epoch)),
    ]
}

/// Returns the shards that this node still owns, and keeps them until the commit.
pub async fn lock_owned_shards(client: &Client, leases: &Leases) -> Result<ShardSet> {
    let select = format_once!("{}", select_owned(1, 2));
    read_column::<Shard>(client.query(select, lease_arrays(leases).into()).await?).collect()
}

/// Returns the deliveries whose results applied, and leaves the ordering groups that have lost a
/// delivery in [`LEFT_GROUPS`]. A result applies only if its delivery still has the attempt
/// count that was loaded. A scheduler's result also needs this node to still own its shard.
pub async fn record(
    client: &Client,
    leases: &Leases,
    results: &[DeliveryResult],
) -> Result<Vec<DeliveryKey>> {
    const FIRST_EXTRA: usize = RESULT.0.len() + 1;
    // A delivery that was cancelled during its attempt stays cancelled, unless the attempt
    // succeeded. The last condition on `endpoints` avoids a write for one that stays healthy.
    let apply = format_once!(
        "WITH applied AS (
             UPDATE deliveries d SET attempt_count = coalesce(r.number, d.attempt_count),
                 reason = CASE WHEN {decides} THEN r.reason ELSE d.reason END,
                 ended_at = CASE WHEN {decides} THEN r.ended_at ELSE d.ended_at END,
                 status = CASE WHEN {decides} THEN r.status ELSE d.status END
             FROM {rows} AS r
             WHERE d.key = ANY (ARRAY[r.delivery_key]) AND d.attempt_count = r.attempt_count
                 AND (r.shard IS NULL OR r.shard = ANY (ARRAY({owned})))
             RETURNING r.*, r.started_at + r.duration_ms AS logged_end, d.app_key, d.endpoint_key, d.is_erased
         ), postponed AS (
             UPDATE pending p SET due_at = a.due_at, attempt_count = a.number,
                 leased_at = NULL, lease_request = NULL FROM applied a
             WHERE p.delivery_key = ANY (ARRAY[a.delivery_key]) AND a.due_at IS NOT NULL
         ), ended AS (
             DELETE FROM pending p USING applied a
             WHERE p.delivery_key = ANY (ARRAY[a.delivery_key]) AND a.due_at IS NULL
             RETURNING a.app_key, p.endpoint_key AS endpoint, p.line AS name
         ), logged AS (
             INSERT INTO attempts ({attempts}) SELECT {logged} FROM applied WHERE number IS NOT NULL
         ), transformed AS (
             INSERT INTO attempt_requests (delivery_key, number, request)
             SELECT delivery_key, number, request FROM applied WHERE request IS NOT NULL AND is_erased IS NULL
         ), totalled AS (
             INSERT INTO totals AS t (quarter, app_key, succeeded, failed, duration_ms)
             SELECT logged_end - logged_end % {quarter_ms}, app_key, count(*) - count(error_kind),
                 count(error_kind), sum(duration_ms)
             FROM applied WHERE number IS NOT NULL GROUP BY 1, 2
             ON CONFLICT (quarter, app_key) DO UPDATE SET succeeded = t.succeeded + excluded.succeeded,
                 failed = t.failed + excluded.failed, duration_ms = t.duration_ms + excluded.duration_ms
         ), streaks AS (
             SELECT endpoint_key, (last_success > 0)::int AS had_success,
                 count(*) FILTER (WHERE place > last_success) AS failures,
                 min(at) FILTER (WHERE place > last_success) AS first_failure,
                 min(logged_end) FILTER (WHERE place > last_success) AS streak_since
             FROM (
                 SELECT endpoint_key, place, at, logged_end,
                     max(CASE WHEN error_kind IS NULL THEN place ELSE 0 END) OVER (PARTITION BY endpoint_key) AS last_success
                 FROM applied WHERE number IS NOT NULL
             ) AS attempted
             GROUP BY endpoint_key, last_success
         ), counted AS (
             UPDATE endpoints e SET failure_count = e.failure_count * (1 - c.had_success) + c.failures,
                 failing_since = CASE c.had_success WHEN 1 THEN c.first_failure
                     ELSE coalesce(e.failing_since, c.first_failure) END,
                 streak_since = CASE c.had_success WHEN 1 THEN c.streak_since
                     ELSE least(e.streak_since, c.streak_since) END,
                 has_recovered = CASE WHEN e.reported_outage IS NULL THEN 0
                     ELSE e.has_recovered | c.had_success END
             FROM streaks c WHERE e.key = ANY (ARRAY[c.endpoint_key])
                 AND (e.failure_count > 0 OR c.failures > 0 OR e.reported_outage IS NOT NULL)
         )
         SELECT delivery_key FROM set_config({LEFT_GROUPS}, (
             SELECT coalesce(json_agg(ended), '[]')::text FROM ended WHERE name IS NOT NULL
         ), TRUE) LEFT JOIN applied ON TRUE",
        decides = "d.status = 'PENDING' OR r.status = 'SUCCEEDED'",
        quarter_ms = QUARTER.as_millis(),
        rows = unnest_all(0, RESULT, &["at", "shard", "place"]),
        owned = select_owned(FIRST_EXTRA + 3, FIRST_EXTRA + 4),
        attempts = RESULT.names("attempts"),
        logged = values(RESULT, "attempts", unless_erased),
    );
    let extra = [
        Parameter::integers(results.iter().map(|result| result.at.0)),
        Parameter::integers(
            results.iter().map(|it| it.is_from_scheduler.then(|| Shard::of(it.lane.app).number())),
        ),
        Parameter::integers(1..=results.len() as i64),
    ];
    let arrays = arrays(RESULT, results.iter()).chain(extra).chain(lease_arrays(leases)).collect();
    let applied = read_column::<Option<DeliveryKey>>(client.query(apply, arrays).await?);
    applied.filter_map(Result::transpose).collect()
}

/// Returns what to store in a column of `attempts`. An event may have been erased during its attempt.
fn unless_erased(column: &str) -> String {
    let erased = match column {
        "response_body" | "headers" => "NULL".into(),
        "error_message" => format!("CASE WHEN error_kind IS NOT NULL THEN '{ERASED_MESSAGE}' END"),
        _ => return column.into(),
    };
    format!("CASE WHEN is_erased IS NULL THEN {column} ELSE {erased} END")
}
