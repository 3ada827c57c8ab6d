//! The route that lists the nodes of a cluster.

use crate::web::reply::Result;
use crate::web::state::{Routes, State};
use axum::Json;
use hookpost_service::access::AdminScope;
use hookpost_service::input::List;
use hookpost_service::nodes::Node;
use utoipa_axum::routes;

pub fn routes() -> Routes {
    Routes::new().routes(routes!(list_nodes))
}

/// List the running nodes, and the shards that each one owns
#[utoipa::path(get, path = "/nodes", responses((status = 200, body = List<Node>)))]
async fn list_nodes(services: State, admin: AdminScope) -> Result<Json<List<Node>>> {
    Ok(Json(services.nodes.list(&admin).await?))
}
