//! Nodes and their leases on shards.
//!
//! Each write is a single statement, so a node that stalls between two of them holds no lock. A
//! lease's times come from the database's clock, so the nodes' clocks don't have to agree.

use super::connect::PostgresAddress;
use super::epochs::ShardEpochs;
use super::notifications::{self, Notification, NotificationListener};
use super::pool::Pool;
use crate::backend::Session;
use crate::error::{Result, StoreError};
use crate::sql::{Row, Sql, WritableRow};
use hookpost_core::ids::NodeId;
use hookpost_core::shard::{Shard, ShardSet};
use hookpost_core::time::Timestamp;
use std::time::Duration;

/// The end of a lease that starts now. Its parameter is the lease's length in milliseconds.
const LEASE_END: &str = "now() + ? * interval '1 millisecond'";
const OWN_NOTIFICATION_TIMEOUT: Duration = Duration::from_secs(5);

writable_row! {
    /// A server process, as it describes itself to the cluster.
    #[derive(Debug, Clone, PartialEq, Eq)]
    pub struct Node {
        /// Its id, which is new each time the process starts.
        pub id: NodeId,
        /// The name of its machine.
        pub host: String,
        /// The address that it listens on.
        pub address: String,
        /// The version of Hookpost that it runs.
        pub version: String,
        /// When it started.
        pub started_at: Timestamp,
    }
}

/// A node whose lease has not expired.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct NodeStatus {
    /// The node.
    pub node: Node,
    /// Whether it is shutting down.
    pub leaving: bool,
    /// The shards that it owns.
    pub shards: ShardSet,
}

/// What a node learns from a heartbeat.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Membership {
    /// The shards whose leases were renewed.
    pub owned: ShardSet,
    /// How many shards this node should own, unless it is leaving.
    pub quota: usize,
    /// Whether a node is still listed although its lease has expired.
    pub has_dead_nodes: bool,
    /// Whether this node's own lease had expired. In that case the database was unreachable or its
    /// clock has jumped ahead, so other nodes with expired leases may well be alive.
    pub own_lease_had_expired: bool,
    /// Whether a lease ends later than it possibly could, because the database's clock was set back.
    pub has_overlong_lease: bool,
}

row! {
    /// A heartbeat returns one of these for each renewed shard, or one without a shard.
    struct HeartbeatRow {
        /// The number of other nodes that are staying and whose ids sort before this node's.
        rank: usize,
        staying: usize,
        dead: usize,
        own_lease_had_expired: bool =
            "EXISTS (SELECT FROM nodes n, me WHERE n.id = me.id AND n.expires_at <= now())",
        has_overlong_lease: bool = "greatest((SELECT max(expires_at) FROM nodes),
                (SELECT max(expires_at) FROM shards), now())
            > (SELECT expires_at + interval '5 seconds' FROM me)",
        shard: Option<Shard>,
        epoch: Option<i64>,
    }
}

row! {
    struct AcquiredShard {
        shard: Shard = "s.shard",
        epoch: i64,
    }
}

row! {
    struct ShardOwner {
        node: NodeId = "node_id",
        shard: Shard,
    }
}

row! {
    struct StoredNode {
        node: Node,
        leaving: bool,
    }
}

/// This node's membership in a cluster: its leases, and its notifications to the other nodes.
#[derive(Clone)]
pub struct Cluster {
    pub(super) node: NodeId,
    /// It is separate so that slow queries can't delay a heartbeat.
    pub(super) leases: Pool,
    pub(super) general: Pool,
    pub(super) urgent: Pool,
    pub(super) direct: PostgresAddress,
    pub(super) epochs: ShardEpochs,
}

impl Cluster {
    /// Joins the cluster if necessary, and renews this node's leases until `lease` from now. A lease
    /// that has expired is renewed too, unless another node has acquired its shard.
    pub async fn heartbeat(
        &self,
        node: &Node,
        leaving: bool,
        lease: Duration,
    ) -> Result<Membership> {
        let node = Node { id: self.node.clone(), ..node.clone() };
        let join = sql!(format!("INSERT INTO nodes ({}, leaving, expires_at)", Node::columns()))
            .then(sql!("VALUES ("))
            .then(node.values())
            .then(sql!(format!(", ? = 1, {LEASE_END})"), leaving, lease.as_millis() as i64))
            .then(sql!(
                "ON CONFLICT (id) DO UPDATE
                 SET leaving = excluded.leaving, expires_at = excluded.expires_at
                 RETURNING id, expires_at"
            ));
        let renew_and_count = ", renewed AS (
                UPDATE shards SET expires_at = me.expires_at FROM me WHERE node_id = me.id
                RETURNING shard, epoch
            ), others AS (
                SELECT
                    count(*) FILTER (WHERE n.expires_at > now() AND NOT leaving AND n.id < me.id)
                        AS rank,
                    count(*) FILTER (WHERE n.expires_at > now() AND NOT leaving) AS staying,
                    count(*) FILTER (WHERE n.expires_at <= now()) AS dead
                FROM nodes n, me WHERE n.id <> me.id
            )";
        let heartbeat = sql!("WITH me AS")
            .subquery(join)
            .then(sql!(renew_and_count))
            .then(select!(HeartbeatRow, "FROM others LEFT JOIN renewed ON TRUE"));

        let rows: Vec<HeartbeatRow> = self.lease_session().await?.all(heartbeat).await?;
        let first = rows.first().ok_or_else(|| StoreError::unreadable("the cluster", None))?;
        let mut epochs = self.epochs.lock();
        *epochs = rows.iter().filter_map(|row| row.shard.zip(row.epoch)).collect();
        Ok(Membership {
            owned: epochs.keys().copied().collect(),
            quota: Shard::quota(first.rank, first.staying + 1),
            has_dead_nodes: first.dead > 0,
            own_lease_had_expired: first.own_lease_had_expired,
            has_overlong_lease: first.has_overlong_lease,
        })
    }

    /// Makes all leases end no later than `lease` from now, so that those of a dead node expire even
    /// after the database's clock was set back.
    pub async fn shorten_leases(&self, lease: Duration) -> Result<()> {
        let lease_ms = lease.as_millis() as i64;
        for (table, key) in [("nodes", "id"), ("shards", "shard")] {
            let shorten = format!(
                "UPDATE {table} SET expires_at = {LEASE_END} WHERE {key} IN
                 (SELECT {key} FROM {table} WHERE expires_at > {LEASE_END} FOR UPDATE SKIP LOCKED)"
            );
            self.execute(sql!(shorten, lease_ms, lease_ms)).await?;
        }
        Ok(())
    }

    /// Acquires up to `count` of the `wanted` shards that have no owner or, if `also_expired` is
    /// set, whose lease has expired. Returns all shards that this node then owns.
    pub async fn acquire(
        &self,
        wanted: ShardSet,
        count: usize,
        also_expired: bool,
        lease: Duration,
    ) -> Result<ShardSet> {
        let free = "SELECT shard FROM shards
                    WHERE (node_id IS NULL OR (? = 1 AND expires_at <= now())) AND shard IN";
        let free = sql!(free, also_expired)
            .list(wanted.iter())
            .then(sql!("ORDER BY shard LIMIT ? FOR UPDATE SKIP LOCKED", count));
        let update = format!(
            "UPDATE shards s SET node_id = ?, epoch = epoch + 1, expires_at = {LEASE_END}
             FROM free WHERE s.shard = free.shard"
        );
        let acquire = sql!("WITH free AS MATERIALIZED")
            .subquery(free)
            .then(sql!(update, self.node, lease.as_millis() as i64))
            .then(AcquiredShard::returning());
        let acquired: Vec<AcquiredShard> = self.lease_session().await?.all(acquire).await?;
        let mut epochs = self.epochs.lock();
        epochs.extend(acquired.iter().map(|row| (row.shard, row.epoch)));
        Ok(epochs.keys().copied().collect())
    }

    /// Releases shards for other nodes to acquire. Record all their results first, because a later
    /// commit ignores them.
    pub async fn release(&self, shards: ShardSet) -> Result<()> {
        self.epochs.lock().retain(|&shard, _| !shards.contains(shard));
        let release =
            "UPDATE shards SET node_id = NULL, expires_at = NULL WHERE node_id = ? AND shard IN";
        let release = sql!(release, self.node).list(shards.iter());
        self.execute(release).await
    }

    /// Removes this node from the list of nodes.
    pub async fn leave(&self) -> Result<()> {
        self.execute(sql!("DELETE FROM nodes WHERE id = ?", self.node)).await
    }

    /// Removes the nodes whose leases have expired, and ends their open transactions.
    pub async fn remove_dead_nodes(&self) -> Result<()> {
        let remove = "WITH dead AS (DELETE FROM nodes WHERE expires_at <= now() RETURNING id),
                stuck AS MATERIALIZED (
                    SELECT pid FROM pg_stat_activity
                    JOIN dead ON application_name = 'hookpost ' || dead.id
                    WHERE usename = current_user
                )
            SELECT pg_terminate_backend(pid) FROM stuck";
        self.execute(sql!(remove)).await
    }

    /// Returns whether no other node has a valid lease.
    pub async fn is_alone(&self) -> Result<bool> {
        let select = "SELECT NOT EXISTS (SELECT FROM nodes WHERE id <> ? AND expires_at > now())";
        Session::new(self.urgent.get().await?).value(sql!(select, self.node)).await
    }

    /// Returns the nodes that have a valid lease, newest first.
    pub async fn nodes(&self) -> Result<Vec<NodeStatus>> {
        let mut session = Session::new(self.general.get().await?);
        let owners: Vec<ShardOwner> =
            session.all(select!(ShardOwner, "FROM shards WHERE expires_at > now()")).await?;
        let select = select!(StoredNode, "FROM nodes WHERE expires_at > now() ORDER BY id DESC");
        let nodes = session.all(select).await?;
        let with_shards = |StoredNode { node, leaving }| {
            let shards = owners.iter().filter(|it| it.node == node.id).map(|it| it.shard).collect();
            NodeStatus { node, leaving, shards }
        };
        Ok(nodes.into_iter().map(with_shards).collect())
    }

    /// Sends a notification to every node, including this one.
    pub async fn notify(&self, notification: &Notification) -> Result<()> {
        notifications::send(&mut Session::new(self.urgent.get().await?), notification).await
    }

    /// Starts to listen for notifications. It opens a new direct connection, because a pooler in
    /// transaction mode doesn't pass them on.
    pub async fn listen(&self) -> Result<NotificationListener> {
        NotificationListener::connect(&self.direct).await
    }

    /// Returns whether a notification arrives on the direct connection. It does only if that is a
    /// session of its own, on the same database.
    pub(crate) async fn receives_own_notifications(&self) -> Result<bool> {
        let mut listener = self.listen().await?;
        self.notify(&Notification::Rebalance).await?;
        match tokio::time::timeout(OWN_NOTIFICATION_TIMEOUT, listener.next()).await {
            Ok(received) => received.map(|_| true),
            Err(_) => Ok(false),
        }
    }

    async fn lease_session(&self) -> Result<Session> {
        self.leases.get().await.map(Session::new)
    }

    async fn execute(&self, statement: Sql) -> Result<()> {
        self.lease_session().await?.execute(statement).await.map(drop)
    }
}
