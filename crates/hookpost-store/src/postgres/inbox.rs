//! The statements that run for every inbound event.

use super::lines::{Lock, lock};
use super::session::{Link, Parameter as P, query};
use crate::queue::arrival::{Inbox, Resource, Routed};
use crate::queue::rows::Plan;
use crate::sql::Row;
use crate::{Result, WriteBatch};
use futures_util::try_join;
use hookpost_core::inbound::Recency;

/// It must come before the round takes its keys, so that a resource's events get theirs in the
/// order in which they are judged.
pub async fn lock_ages(client: &Link, round: &WriteBatch) -> Result<()> {
    let apps =
        round.events().filter(|event| event.is_always_ordered()).map(|event| event.app).collect();
    lock(client, Lock::Ages, apps).await
}

/// A key that another node stores meanwhile breaks the unique constraint, and the round is redone.
pub async fn look_up(client: &Link, round: &WriteBatch) -> Result<Inbox> {
    let keys: Vec<_> = round
        .arrivals()
        .flat_map(|arrival| arrival.keys.all().map(|key| (arrival.source, key)))
        .collect();
    let resources: Vec<Resource> =
        round.arrivals().filter_map(|arrival| arrival.resource()).collect();
    let find_keys = "SELECT given.* FROM unnest($1, $2) AS given (source_key, name), LATERAL (
        SELECT FROM inbox_keys WHERE source_key = given.source_key AND name = given.name LIMIT 1) AS found";
    let find_ages = "SELECT * FROM unnest($1, $2) AS given (source_key, resource_id), LATERAL (
        SELECT endpoint_key, while_disabled, version, occurred_at FROM routed_ages
        WHERE source_key = given.source_key AND resource_id = given.resource_id OFFSET 0) AS found";
    let key_arrays = vec![
        P::integers(keys.iter().map(|(source, _)| source.0)),
        P::texts(keys.iter().map(|(_, key)| key.as_str())),
    ];
    let age_arrays = vec![
        P::integers(resources.iter().map(|(source, _)| source.0)),
        P::texts(resources.iter().map(|(_, id)| &**id)),
    ];
    let (mut seen, mut ages) = try_join!(
        query_for(keys.len(), client, find_keys, key_arrays),
        query_for(resources.len(), client, find_ages, age_arrays),
    )?;
    let read_age = |row: &mut Row| {
        let resource = (row.take()?, row.take()?);
        let routed = Routed { resource, endpoint: row.take()?, while_disabled: row.take()? };
        let version = row.take::<Option<String>>()?.and_then(|digits| digits.parse().ok());
        Ok((routed, Recency { version, occurred_at: row.take()? }))
    };
    Ok(Inbox {
        seen: seen.iter_mut().map(|row| Ok((row.take()?, row.take()?))).collect::<Result<_>>()?,
        newest: ages.iter_mut().map(read_age).collect::<Result<_>>()?,
        ..Inbox::default()
    })
}

pub async fn write(client: &Link, plan: &Plan) -> Result<()> {
    // Sorted, so that two nodes with the same keys can't wait for each other.
    let insert_keys = "INSERT INTO inbox_keys (name, source_key, event_key, created_at)
        SELECT * FROM unnest($1 COLLATE \"C\", $2, $3, $4) ORDER BY 1, 2";
    let write_ages = "INSERT INTO routed_ages (source_key, resource_id, endpoint_key, while_disabled,
            version, occurred_at, seen_at)
        SELECT * FROM unnest($1, $2, $3, $4, $5, $6, $7)
        ON CONFLICT (source_key, resource_id, endpoint_key, while_disabled) DO UPDATE
        SET version = excluded.version, occurred_at = excluded.occurred_at, seen_at = excluded.seen_at";
    let seen_at = plan.events.last().map(|row| row.event.created_at.0);
    let keys: Vec<_> = plan.inbox_keys().collect();
    let versions: Vec<_> =
        plan.ages.values().map(|age| age.version.map(|version| version.to_string())).collect();
    let key_arrays = vec![
        P::texts(keys.iter().map(|(name, ..)| *name)),
        P::integers(keys.iter().map(|(_, source, _)| source.0)),
        P::integers(keys.iter().map(|(.., row)| row.key.0)),
        P::integers(keys.iter().map(|(.., row)| row.event.created_at.0)),
    ];
    let age_arrays = vec![
        P::integers(plan.ages.keys().map(|routed| routed.resource.0.0)),
        P::texts(plan.ages.keys().map(|routed| &*routed.resource.1)),
        P::integers(plan.ages.keys().map(|routed| routed.endpoint.0)),
        P::integers(plan.ages.keys().map(|routed| i64::from(routed.while_disabled))),
        P::texts(versions.iter().map(Option::as_deref)),
        P::integers(plan.ages.values().map(|age| age.occurred_at)),
        P::integers(plan.ages.values().map(|_| seen_at)),
    ];
    try_join!(
        query_for(keys.len(), client, insert_keys, key_arrays),
        query_for(versions.len(), client, write_ages, age_arrays)
    )
    .map(drop)
}

/// Skips a statement whose arrays are empty.
async fn query_for(
    count: usize,
    client: &Link,
    text: &str,
    arrays: Vec<P<'_>>,
) -> Result<Vec<Row>> {
    if count == 0 { Ok(Vec::new()) } else { query(client, text, arrays).await }
}
