//! Routes that manage access tokens.

use crate::web::extract::{Id, JsonBody, Query};
use crate::web::reply::{Result, WithStatus, created};
use crate::web::state::{Routes, State};
use axum::Json;
use hookpost_service::access::TokenScope;
use hookpost_service::input::List;
use hookpost_service::tokens::{CreatedToken, NewToken, Token, TokenPatch, TokenQuery};
use http::StatusCode;
use utoipa_axum::routes;

pub fn routes() -> Routes {
    Routes::new().routes(routes!(create_token, list_tokens)).routes(routes!(
        get_token,
        patch_token,
        delete_token
    ))
}

/// Create a token
#[utoipa::path(post, path = "/tokens", request_body = NewToken, responses((status = 201, body = CreatedToken)))]
async fn create_token(
    services: State,
    tenant: TokenScope,
    JsonBody(new): JsonBody<NewToken>,
) -> Result<WithStatus<CreatedToken>> {
    Ok(created(services.tokens.create(&tenant, new).await?))
}

/// List the tokens that can access the tenant
///
/// Tokens that have more access than yours are left out, and so are portal links unless you ask for
/// them. An integrator sees only their own.
#[utoipa::path(get, path = "/tokens", params(TokenQuery), responses((status = 200, body = List<Token>)))]
async fn list_tokens(
    services: State,
    tenant: TokenScope,
    Query(query): Query<TokenQuery>,
) -> Result<Json<List<Token>>> {
    Ok(Json(services.tokens.list(&tenant, query).await?))
}

/// Get a token
#[utoipa::path(get, path = "/tokens/{tokenId}", responses((status = 200, body = Token)))]
async fn get_token(services: State, tenant: TokenScope, Id(id): Id) -> Result<Json<Token>> {
    Ok(Json(services.tokens.get(&tenant, &id).await?))
}

/// Rename a token
#[utoipa::path(patch, path = "/tokens/{tokenId}", request_body = TokenPatch,
    responses((status = 200, body = Token)))]
async fn patch_token(
    services: State,
    tenant: TokenScope,
    Id(id): Id,
    JsonBody(patch): JsonBody<TokenPatch>,
) -> Result<Json<Token>> {
    Ok(Json(services.tokens.patch(&tenant, &id, patch).await?))
}

/// Revoke a token
#[utoipa::path(delete, path = "/tokens/{tokenId}", responses((status = 204)))]
async fn delete_token(services: State, tenant: TokenScope, Id(id): Id) -> Result<StatusCode> {
    services.tokens.delete(&tenant, &id).await?;
    Ok(StatusCode::NO_CONTENT)
}
