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

/// List the living nodes, and the shards that each owns
#[utoipa::path(get, path = "/nodes", responses((status = 200, body = List<Node>)))]
async fn list_nodes(service: State, admin: AdminScope) -> Result<Json<List<Node>>> {
    Ok(Json(service.nodes.list(&admin).await?))
}
