//! Routes that manage users.

use crate::web::body;
use crate::web::extract::{Id, JsonBody, Query};
use crate::web::reply::Result;
use crate::web::reply::{WithStatus, created};
use crate::web::state::{Routes, State};
use axum::Json;
use axum::extract::Request;
use hookpost_service::access::AdminScope;
use hookpost_service::error::Error;
use hookpost_service::input::{List, Paging};
use hookpost_service::users::{NewUser, User, UserDeletion, UserPatch, UserToken, UserTokenQuery};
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
    services: State,
    admin: AdminScope,
    JsonBody(new): JsonBody<NewUser>,
) -> Result<WithStatus<User>> {
    Ok(created(services.users.create(&admin, new).await?))
}

/// List the users
#[utoipa::path(get, path = "/users", params(Paging), responses((status = 200, body = List<User>)))]
async fn list_users(
    services: State,
    admin: AdminScope,
    Query(paging): Query<Paging>,
) -> Result<Json<List<User>>> {
    Ok(Json(services.users.list(&admin, &paging).await?))
}

/// Get a user
#[utoipa::path(get, path = "/users/{username}", responses((status = 200, body = User)))]
async fn get_user(services: State, admin: AdminScope, Id(id): Id) -> Result<Json<User>> {
    Ok(Json(services.users.get(&admin, &id).await?))
}

/// Change a user's password, role or access
#[utoipa::path(patch, path = "/users/{username}", request_body = UserPatch,
    responses((status = 200, body = User)))]
async fn patch_user(
    services: State,
    admin: AdminScope,
    Id(id): Id,
    JsonBody(patch): JsonBody<UserPatch>,
) -> Result<Json<User>> {
    Ok(Json(services.users.patch(&admin, &id, patch).await?))
}

/// List a user's unexpired tokens, in every tenant
#[utoipa::path(get, path = "/users/{username}/tokens", params(UserTokenQuery),
    responses((status = 200, body = List<UserToken>)))]
async fn list_user_tokens(
    services: State,
    admin: AdminScope,
    Id(id): Id,
    Query(query): Query<UserTokenQuery>,
) -> Result<Json<List<UserToken>>> {
    Ok(Json(services.users.tokens(&admin, &id, query).await?))
}

/// Delete a user, and revoke their tokens
#[utoipa::path(delete, path = "/users/{username}", params(UserDeletion), responses((status = 204)))]
async fn delete_user(
    services: State,
    admin: AdminScope,
    Id(id): Id,
    Query(deletion): Query<UserDeletion>,
    request: Request,
) -> Result<StatusCode> {
    // If `keepTokens` in the body were ignored, the tokens that it was meant to keep would be
    // revoked.
    let body =
        body::read(request.into_body(), body::Limit::console(&services.config().limits)).await?;
    if serde_json::from_slice(&body).is_ok_and(|sent: UserDeletion| sent.keep_tokens.is_some()) {
        return Err(Error::invalid(
            "keepTokens",
            "must be in the query string, as ?keepTokens=true",
        )
        .into());
    }
    services.users.delete(&admin, &id, deletion).await?;
    Ok(StatusCode::NO_CONTENT)
}
