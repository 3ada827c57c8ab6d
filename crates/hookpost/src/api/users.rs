use super::extract::{Fields, Id, Query};
use super::reply::{WithStatus, created, no_content};
use super::{Routes, State, body};
use crate::error::{Error, Result};
use crate::service::access::AdminScope;
use crate::service::input::{List, Paging};
use crate::service::users::{NewUser, User, UserDeletion, UserPatch, UserToken, UserTokenQuery};
use axum::Json;
use axum::extract::Request;
use http::StatusCode;
use utoipa_axum::routes;

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(create_user, list_users))
        .routes(routes!(list_user_tokens))
        .routes(routes!(get_user, patch_user, delete_user))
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

/// List a user's unexpired tokens, in every tenant
#[utoipa::path(get, path = "/users/{username}/tokens", params(UserTokenQuery),
    responses((status = 200, body = List<UserToken>)))]
async fn list_user_tokens(
    service: State,
    admin: AdminScope,
    Id(id): Id,
    Query(query): Query<UserTokenQuery>,
) -> Result<Json<List<UserToken>>> {
    service.user_tokens(&admin, &id, query).await.map(Json)
}

/// Delete a user, and revoke their tokens
#[utoipa::path(delete, path = "/users/{username}", params(UserDeletion), responses((status = 204)))]
async fn delete_user(
    service: State,
    admin: AdminScope,
    Id(id): Id,
    Query(deletion): Query<UserDeletion>,
    request: Request,
) -> Result<StatusCode> {
    // Ignoring it in the body would revoke the very tokens that it was meant to keep.
    let body = body::read(request.into_body(), body::Limit::console(&service.limits)).await?;
    if serde_json::from_slice(&body).is_ok_and(|sent: UserDeletion| sent.keep_tokens.is_some()) {
        return Err(Error::invalid("keepTokens", "goes in the query, as ?keepTokens=true"));
    }
    service.delete_user(&admin, &id, deletion).await.map(no_content)
}
