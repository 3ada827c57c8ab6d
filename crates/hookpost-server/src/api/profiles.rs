//! The route that lists the built-in and custom profiles.

use crate::web::extract::Authenticated;
use crate::web::reply::Result;
use crate::web::state::{Routes, State};
use axum::Json;
use hookpost_service::profiles::ProfileView;
use utoipa_axum::routes;

pub fn routes() -> Routes {
    Routes::new().routes(routes!(list_profiles))
}

/// List the profiles
///
/// A customer sees only those that their tenant offers.
#[utoipa::path(get, path = "/profiles", responses((status = 200, body = Vec<ProfileView>)))]
async fn list_profiles(
    services: State,
    Authenticated(caller): Authenticated,
) -> Result<Json<Vec<ProfileView>>> {
    Ok(Json(services.profiles.list(&caller).await?))
}
