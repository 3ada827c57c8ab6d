use super::extract::{Fields, Id, Query};
use super::reply::{WithStatus, created, no_content};
use super::{Routes, State};
use crate::error::Result;
use crate::service::access::AdminScope;
use crate::service::input::{List, Paging};
use crate::service::users::{NewUser, User, UserPatch};
use axum::Json;
use http::StatusCode;
use utoipa_axum::routes;

pub fn routes() -> Routes {
    Routes::new().routes(routes!(create_user, list_users)).routes(routes!(
        get_user,
        patch_user,
        delete_user
    ))
}

/// Create a user
#[utoipa::path(post, path = "/users", request_body = NewUser, responses((status = 201, body = User)))]
async fn create_user(
    service: State,
    admin: AdminScope,
    Fields(new): Fields<NewUser>,
) -> Result<WithStatus<User>> {
    service.create_user(&admin, new).await.map(created)
}

/// List the users
#[utoipa::path(get, path = "/users", params(Paging), responses((status = 200, body = List<User>)))]
async fn list_users(
    service: State,
    admin: AdminScope,
    Query(paging): Query<Paging>,
) -> Result<Json<List<User>>> {
    service.users(&admin, &paging).await.map(Json)
}

/// Read a user
#[utoipa::path(get, path = "/users/{username}", responses((status = 200, body = User)))]
async fn get_user(service: State, admin: AdminScope, Id(id): Id) -> Result<Json<User>> {
    service.user(&admin, &id).await.map(Json)
}

/// Change a user's password, role or tenants
#[utoipa::path(patch, path = "/users/{username}", request_body = UserPatch,
    responses((status = 200, body = User)))]
async fn patch_user(
    service: State,
    admin: AdminScope,
    Id(id): Id,
    Fields(patch): Fields<UserPatch>,
) -> Result<Json<User>> {
    service.patch_user(&admin, &id, patch).await.map(Json)
}

/// Delete a user
#[utoipa::path(delete, path = "/users/{username}", responses((status = 204)))]
async fn delete_user(service: State, admin: AdminScope, Id(id): Id) -> Result<StatusCode> {
    service.delete_user(&admin, &id).await.map(no_content)
}
