//! The readiness of this node, and the list of nodes in the cluster.

use crate::access::AdminScope;
use crate::error::Result;
use crate::input::List;
use hookpost_core::ids::NodeId;
use hookpost_core::shard::ShardSet;
use hookpost_core::time::Timestamp;
use hookpost_engine::Health;
use hookpost_store::{Cluster, NodeStatus};
use serde::Serialize;
use utoipa::ToSchema;

/// One running server process.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Node {
    /// The node's id. It is different after every restart.
    pub node_id: NodeId,
    /// The host name of the node's machine.
    pub host: String,
    /// The address that the node listens on.
    pub address: String,
    /// The version of Hookpost.
    pub version: String,
    /// When it started.
    pub started_at: Timestamp,
    /// Whether the node is shutting down and handing its shards over to other nodes.
    pub leaving: bool,
    /// The shards whose deliveries this node sends. There are 128 shards in total.
    pub shards: Vec<i64>,
}

impl From<NodeStatus> for Node {
    fn from(NodeStatus { node, leaving, shards }: NodeStatus) -> Self {
        let hookpost_store::Node { id, host, address, version, started_at } = node;
        Self { node_id: id, host, address, version, started_at, leaving, shards: shards.numbers() }
    }
}

/// Reports on this node and on the others in its cluster.
pub struct Nodes {
    pub(crate) health: Health,
    pub(crate) cluster: Option<Cluster>,
    pub(crate) node: hookpost_store::Node,
}

impl Nodes {
    /// Returns whether no other node can use the database, as with SQLite.
    pub fn is_alone(&self) -> bool {
        self.cluster.is_none()
    }

    /// Succeeds if this node can accept and send events. It requires no permission.
    pub async fn check_ready(&self) -> Result<()> {
        Ok(self.health.check_ready().await?)
    }

    /// Lists the cluster's nodes, or only this one if there is no cluster.
    pub async fn list(&self, _: &AdminScope) -> Result<List<Node>> {
        let nodes = match &self.cluster {
            Some(cluster) => cluster.nodes().await?,
            None => {
                vec![NodeStatus { node: self.node.clone(), leaving: false, shards: ShardSet::ALL }]
            }
        };
        Ok(List { items: nodes.into_iter().map(Node::from).collect(), next_cursor: None })
    }
}
