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
#[utoipa::path(get, path = "/profiles", responses((status = 200, body = Vec<ProfileView>)))]
async fn list_profiles(
    service: State,
    Authenticated(caller): Authenticated,
) -> Result<Json<Vec<ProfileView>>> {
    Ok(Json(service.profiles.list(&caller)?))
}
