use super::extract::{Fields, Id, Query};
use super::reply::{WithStatus, created, no_content};
use super::{Routes, State};
use crate::error::Result;
use crate::service::access::TenantScope;
use crate::service::input::{List, Paging};
use crate::service::tokens::{CreatedToken, NewToken, Token, TokenPatch};
use axum::Json;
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
    service: State,
    tenant: TenantScope,
    Fields(new): Fields<NewToken>,
) -> Result<WithStatus<CreatedToken>> {
    service.create_token(&tenant, new).await.map(created)
}

/// List the tokens that reach the tenant, and go no further than the caller's
#[utoipa::path(get, path = "/tokens", params(Paging), responses((status = 200, body = List<Token>)))]
async fn list_tokens(
    service: State,
    tenant: TenantScope,
    Query(paging): Query<Paging>,
) -> Result<Json<List<Token>>> {
    service.tokens(&tenant, &paging).await.map(Json)
}

/// Read a token
#[utoipa::path(get, path = "/tokens/{tokenId}", responses((status = 200, body = Token)))]
async fn get_token(service: State, tenant: TenantScope, Id(id): Id) -> Result<Json<Token>> {
    service.token(&tenant, &id).await.map(Json)
}

/// Rename a token
#[utoipa::path(patch, path = "/tokens/{tokenId}", request_body = TokenPatch,
    responses((status = 200, body = Token)))]
async fn patch_token(
    service: State,
    tenant: TenantScope,
    Id(id): Id,
    Fields(patch): Fields<TokenPatch>,
) -> Result<Json<Token>> {
    service.patch_token(&tenant, &id, patch).await.map(Json)
}

/// Revoke a token
#[utoipa::path(delete, path = "/tokens/{tokenId}", responses((status = 204)))]
async fn delete_token(service: State, tenant: TenantScope, Id(id): Id) -> Result<StatusCode> {
    service.delete_token(&tenant, &id).await.map(no_content)
}
