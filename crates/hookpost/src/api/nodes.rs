use super::{Routes, State};
use crate::error::Result;
use crate::service::access::AdminScope;
use crate::service::input::List;
use crate::service::nodes::Node;
use axum::Json;
use utoipa_axum::routes;

pub fn routes() -> Routes {
    Routes::new().routes(routes!(list_nodes))
}

/// List the living nodes, and the shards that each owns
#[utoipa::path(get, path = "/nodes", responses((status = 200, body = List<Node>)))]
async fn list_nodes(service: State, admin: AdminScope) -> Result<Json<List<Node>>> {
    service.nodes(&admin).await.map(Json)
}
