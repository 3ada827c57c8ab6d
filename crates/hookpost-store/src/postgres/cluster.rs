//! Nodes and their leases on shards. Each call is one statement, so a node that stalls in the
//! middle of one holds no lock.

use super::Postgres;
use super::session::Loan;
use crate::sql::{Row, Session};
use crate::{Result, StoreError};
use hookpost_core::ids::NodeId;
use hookpost_core::shard::{Shard, ShardSet};
use hookpost_core::time::Timestamp;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

/// This node's place among the others.
#[derive(Clone)]
pub struct Cluster(pub(crate) Arc<Postgres>);

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Node {
    pub id: NodeId,
    pub host: String,
    pub address: String,
    pub version: String,
    pub started_at: Timestamp,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct NodeStatus {
    pub node: Node,
    pub leaving: bool,
    pub shards: ShardSet,
}

/// What a heartbeat learns.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Membership {
    pub owned: ShardSet,
    /// This node's share, if it is staying.
    pub quota: usize,
    /// Whether a node has missed its heartbeats, and is still listed.
    pub has_dead_nodes: bool,
    /// Whether this node's own lease had run out. Then the database was away or its clock has
    /// jumped ahead, and the other nodes may be alive although their leases have run out too.
    pub own_lease_had_expired: bool,
    /// Whether a lease ends later than any can, because the database's clock was set back.
    pub has_overlong_lease: bool,
}

const AFTER_LEASE: &str = "now() + ? * interval '1 millisecond'";

impl Cluster {
    /// Joins if need be, and renews the leases that nobody has taken, for `lease` from now.
    pub async fn heartbeat(
        &self,
        node: &Node,
        leaving: bool,
        lease: Duration,
    ) -> Result<Membership> {
        let (id, lease_ms) = (&self.0.node, lease.as_millis() as i64);
        let beat = sql!(
            format!(
                "WITH me AS (
                    INSERT INTO nodes (id, host, address, version, started_at, leaving, expires_at)
                    VALUES (?, ?, ?, ?, ?, ? = 1, {AFTER_LEASE})
                    ON CONFLICT (id) DO UPDATE SET leaving = excluded.leaving, expires_at = excluded.expires_at
                    RETURNING id, expires_at
                ), renewed AS (
                    UPDATE shards SET expires_at = me.expires_at FROM me WHERE node_id = me.id RETURNING shard, epoch
                ), others AS (
                    SELECT count(*) FILTER (WHERE n.expires_at > now() AND NOT leaving AND n.id < me.id) AS rank,
                        count(*) FILTER (WHERE n.expires_at > now() AND NOT leaving) AS staying,
                        count(*) FILTER (WHERE n.expires_at <= now()) AS dead
                    FROM nodes n, me WHERE n.id <> me.id
                )
                SELECT rank, staying, dead,
                    EXISTS (SELECT FROM nodes n, me WHERE n.id = me.id AND n.expires_at <= now()),
                    greatest((SELECT max(expires_at) FROM nodes), (SELECT max(expires_at) FROM shards), now())
                        > (SELECT expires_at + interval '5 seconds' FROM me),
                    shard, epoch
                FROM others LEFT JOIN renewed ON TRUE"
            ),
            id,
            node.host,
            node.address,
            node.version,
            node.started_at,
            leaving,
            lease_ms,
        );
        let read = |row: &mut Row| {
            let others: (usize, usize, usize, bool, bool) =
                (row.take()?, row.take()?, row.take()?, row.take()?, row.take()?);
            Ok((others, Option::zip(row.take()?, row.take()?)))
        };
        let rows = self.session().await?.all(beat, read).await?;
        let (rank, staying, dead, own_lease_had_expired, has_overlong_lease) =
            rows.first().ok_or(StoreError::unreadable("a census"))?.0;
        let epochs: BTreeMap<Shard, i64> =
            rows.into_iter().filter_map(|(_, lease)| lease).collect();
        let held = epochs.keys().copied().collect();
        *self.0.epochs() = epochs;
        Ok(Membership {
            owned: held,
            quota: Shard::quota(rank, staying + 1),
            has_dead_nodes: dead > 0,
            own_lease_had_expired,
            has_overlong_lease,
        })
    }

    /// Makes the leases that are too long end `lease` from now, so that a dead node's do run out.
    pub async fn shorten_leases(&self, lease: Duration) -> Result<()> {
        let lease_ms = lease.as_millis() as i64;
        for (table, key) in [("nodes", "id"), ("shards", "shard")] {
            let shorten = format!(
                "UPDATE {table} SET expires_at = {AFTER_LEASE} WHERE {key} IN
                 (SELECT {key} FROM {table} WHERE expires_at > {AFTER_LEASE} FOR UPDATE SKIP LOCKED)"
            );
            self.session().await?.execute(sql!(shorten, lease_ms, lease_ms)).await?;
        }
        Ok(())
    }

    /// Takes up to `count` of the `wanted` shards that were released or, if `also_expired`, whose
    /// lease has run out. Gives all that this node then holds.
    pub async fn acquire(
        &self,
        wanted: ShardSet,
        count: usize,
        also_expired: bool,
        lease: Duration,
    ) -> Result<ShardSet> {
        let free = sql!(
            "SELECT shard FROM shards WHERE (node_id IS NULL OR (? = 1 AND expires_at <= now()))",
            also_expired
        )
        .then(sql!("AND shard IN"))
        .list(wanted.iter())
        .then(sql!("ORDER BY shard LIMIT ? FOR UPDATE SKIP LOCKED", count));
        let take = format!(
            "UPDATE shards s SET node_id = ?, epoch = epoch + 1, expires_at = {AFTER_LEASE}
             FROM free WHERE s.shard = free.shard RETURNING s.shard, epoch"
        );
        let take = sql!("WITH free AS MATERIALIZED").subquery(free).then(sql!(
            take,
            self.0.node,
            lease.as_millis() as i64
        ));
        let taken = self
            .session()
            .await?
            .all(take, |row| Ok((row.take::<Shard>()?, row.take::<i64>()?)))
            .await?;
        let mut epochs = self.0.epochs();
        epochs.extend(taken);
        Ok(epochs.keys().copied().collect())
    }

    /// Their results must all have been recorded.
    pub async fn release(&self, shards: ShardSet) -> Result<()> {
        self.0.epochs().retain(|&shard, _| !shards.contains(shard));
        let release =
            "UPDATE shards SET node_id = NULL, expires_at = NULL WHERE node_id = ? AND shard IN";
        self.session()
            .await?
            .execute(sql!(release, self.0.node).list(shards.iter()))
            .await
            .map(drop)
    }

    pub async fn leave(&self) -> Result<()> {
        self.session()
            .await?
            .execute(sql!("DELETE FROM nodes WHERE id = ?", self.0.node))
            .await
            .map(drop)
    }

    /// Unlists the nodes that have missed their heartbeats, and ends their open transactions.
    pub async fn remove_dead_nodes(&self) -> Result<()> {
        let bury = "WITH dead AS (DELETE FROM nodes WHERE expires_at <= now() RETURNING id),
                stuck AS MATERIALIZED (
                    SELECT pid FROM pg_stat_activity JOIN dead ON application_name = 'hookpost ' || dead.id
                    WHERE usename = current_user
                )
            SELECT pg_terminate_backend(pid) FROM stuck";
        self.session().await?.execute(sql!(bury)).await.map(drop)
    }

    pub async fn is_alone(&self) -> Result<bool> {
        let select = "SELECT NOT EXISTS (SELECT FROM nodes WHERE id <> ? AND expires_at > now())";
        Session::new(Loan::from(&self.0.urgent).await?).value(sql!(select, self.0.node)).await
    }

    /// The living nodes, newest first.
    pub async fn nodes(&self) -> Result<Vec<NodeStatus>> {
        let mut session = Session::new(Loan::from(&self.0.general).await?);
        let select = sql!("SELECT node_id, shard FROM shards WHERE expires_at > now()");
        let owners =
            session.all(select, |row| Ok((row.take::<NodeId>()?, row.take::<Shard>()?))).await?;
        let select = "SELECT id, host, address, version, started_at, leaving FROM nodes
                      WHERE expires_at > now() ORDER BY id DESC";
        let read = |row: &mut Row| {
            let node = Node {
                id: row.take()?,
                host: row.take()?,
                address: row.take()?,
                version: row.take()?,
                started_at: row.take()?,
            };
            let shards = owners
                .iter()
                .filter(|(owner, _)| *owner == node.id)
                .map(|(_, shard)| *shard)
                .collect();
            Ok(NodeStatus { node, leaving: row.take()?, shards })
        };
        session.all(sql!(select), read).await
    }

    async fn session(&self) -> Result<Session> {
        Loan::from(&self.0.lease).await.map(Session::new)
    }
}
