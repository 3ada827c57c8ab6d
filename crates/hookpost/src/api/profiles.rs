use super::extract::Authenticated;
use super::{Routes, State};
use crate::error::Result;
use crate::service::profiles::ProfileView;
use axum::Json;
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
    service.profiles(&caller).map(Json)
}
