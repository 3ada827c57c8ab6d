//! The transaction that commits a batch.
//!
//! It normally takes three round trips. The first locks and reads, the second writes, and the third
//! advances ordering groups, adds the counts and commits.

use super::client::Client;
use super::epochs::ShardEpochs;
use super::parameters::Parameter;
use super::pool::Pool;
use super::{inbound, ordering, publish, results};
use crate::batch::counts::AttemptCounts;
use crate::batch::plan::BatchPlan;
use crate::batch::rows::joined_groups;
use crate::batch::{WriteBatch, effects};
use crate::error::{Result, StoreError};
use crate::sql::read_column;
use futures_util::try_join;
use hookpost_core::queue::DeliveryResult;
use hookpost_core::shard::{Shard, ShardSet};
use std::collections::HashSet;

/// The locks rely on each statement seeing what was committed before it, whatever the server's
/// default isolation level is.
pub const BEGIN: &str = "BEGIN ISOLATION LEVEL READ COMMITTED;";
/// A try fails if another node has committed the same id first, or if it loses a deadlock.
const MAX_TRIES: usize = 50;

pub async fn commit(writer: &Pool, epochs: &ShardEpochs, batch: &WriteBatch) -> Result<BatchPlan> {
    let mut tries = 1;
    loop {
        let mut connection = writer.get().await?;
        connection.in_transaction = true;
        match connection.call(|client| try_commit(client, epochs, batch)).await {
            Err(StoreError::Exists | StoreError::RolledBack) if tries < MAX_TRIES => tries += 1,
            committed => {
                connection.in_transaction = committed.is_err();
                return committed;
            }
        }
    }
}

async fn try_commit(
    client: &Client,
    epochs: &ShardEpochs,
    batch: &WriteBatch,
) -> Result<BatchPlan> {
    let leases = leases_for(epochs, &batch.results);
    let ((), (), owned, keys, mut stored) = try_join!(
        client.run_script(BEGIN),
        inbound::lock_ages(client, batch),
        lock_owned_shards(client, &leases),
        publish::allocate_keys(client, batch.keys_needed()),
        publish::look_up(client, batch),
    )?;
    let own_results: Vec<&DeliveryResult> =
        batch.results.iter().filter(|result| owned.has_app(result.lane.app)).collect();

    let mut happened = HashSet::new();
    for (statement, effect) in effects::statements(own_results.iter().copied()) {
        if client.execute(&statement).await? > 0 {
            happened.extend(effect);
        }
    }
    // The new events must see a circuit that has just opened or closed.
    if !happened.is_empty() {
        stored.unclosed_circuits = publish::find_circuits(client, batch).await?;
    }
    let mut plan = BatchPlan::new(batch, stored, keys);
    let ((applied, mut changed_groups), ()) =
        try_join!(results::record(client, &own_results), publish::insert(client, &plan))?;

    let reports = effects::reports(batch, &applied, happened);
    for entry in reports.history {
        client.execute(&entry).await?;
    }
    if let Some(alerts) = reports.alerts {
        plan.add_alerts(publish::publish(client, &alerts).await?);
    }
    let counts = AttemptCounts::of(applied);
    changed_groups.extend(joined_groups(&plan.deliveries));
    (plan.new_heads, (), ()) = try_join!(
        ordering::advance(client, &changed_groups),
        results::add_counts(client, &counts),
        client.run_script("COMMIT")
    )?;
    Ok(plan)
}

/// Returns those shards of the results that this node believes it owns, with their epochs.
fn leases_for(epochs: &ShardEpochs, results: &[DeliveryResult]) -> Vec<(Shard, i64)> {
    let shards: ShardSet = results.iter().map(|result| Shard::of(result.lane.app)).collect();
    let epochs = epochs.lock();
    shards.iter().filter_map(|shard| Some((shard, *epochs.get(&shard)?))).collect()
}

/// Returns the shards that still have these epochs. They stay locked until the commit, so a new
/// owner can't start before this batch's results are visible.
async fn lock_owned_shards(client: &Client, leases: &[(Shard, i64)]) -> Result<ShardSet> {
    if leases.is_empty() {
        return Ok(ShardSet::NONE);
    }
    let select = "SELECT s.shard FROM unnest($1, $2) AS own (shard, epoch)
                  JOIN shards s USING (shard, epoch) FOR KEY SHARE OF s";
    let arrays = vec![
        Parameter::integers(leases.iter().map(|(shard, _)| shard.number())),
        Parameter::integers(leases.iter().map(|(_, epoch)| *epoch)),
    ];
    read_column::<Shard>(client.query(select, arrays).await?).collect()
}
