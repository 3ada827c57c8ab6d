use crate::access::AdminScope;
use crate::error::Result;
use crate::input::List;
use hookpost_core::ids::NodeId;
use hookpost_core::shard::ShardSet;
use hookpost_core::time::Timestamp;
use hookpost_engine::Health;
use hookpost_store::Cluster;
use hookpost_store::NodeStatus;
use serde::Serialize;
use utoipa::ToSchema;

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Node {
    /// New at every start.
    pub node_id: NodeId,
    pub host: String,
    /// What it listens on.
    pub address: String,
    pub version: String,
    pub started_at: Timestamp,
    /// It is stopping, and handing its shards over.
    pub leaving: bool,
    /// Those of the 128 shards that it sends for.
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
    /// Succeeds if this node can accept and send events now. Anyone may ask.
    pub async fn check_ready(&self) -> Result<()> {
        Ok(self.health.check_ready().await?)
    }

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
