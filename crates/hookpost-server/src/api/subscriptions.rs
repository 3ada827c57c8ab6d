//! Routes that manage subscriptions. Existing clients depend on their exact requests and responses,
//! so these must never change.

use crate::web::extract::{Id, JsonBody};
use crate::web::reply::Result;
use crate::web::state::{Routes, State};
use axum::Json;
use hookpost_service::access::{AppScope, Portal, Reader};
use hookpost_service::endpoint_tests::Verification;
use hookpost_service::subscriptions::{Credential, Subscription, SubscriptionFields};
use http::StatusCode;
use utoipa_axum::routes;

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_subscriptions))
        .routes(routes!(get_subscription, put_subscription, delete_subscription))
        .routes(routes!(verify_subscription))
}

/// List an app's subscriptions
#[utoipa::path(get, path = "/apps/{appId}/subscriptions", responses((status = 200, body = Vec<Subscription>)))]
async fn list_subscriptions(
    services: State,
    scope: AppScope<Reader>,
) -> Result<Json<Vec<Subscription>>> {
    Ok(Json(services.subscriptions.list(&scope).await?))
}

/// Get a subscription
#[utoipa::path(get, path = "/apps/{appId}/subscriptions/{eventType}", responses((status = 200, body = Subscription)))]
async fn get_subscription(
    services: State,
    scope: AppScope<Reader>,
    Id(event_type): Id,
) -> Result<Json<Subscription>> {
    Ok(Json(services.subscriptions.get(&scope, &event_type).await?))
}

/// Create or update a subscription
///
/// This always replaces the signing secret. The old secret stops being used immediately.
#[utoipa::path(put, path = "/apps/{appId}/subscriptions/{eventType}", request_body = SubscriptionFields,
    responses((status = 200, body = Credential)))]
async fn put_subscription(
    services: State,
    scope: AppScope<Portal>,
    Id(event_type): Id,
    JsonBody(fields): JsonBody<SubscriptionFields>,
) -> Result<Json<Credential>> {
    Ok(Json(services.subscriptions.put(&scope, &event_type, fields).await?))
}

/// Delete a subscription
#[utoipa::path(delete, path = "/apps/{appId}/subscriptions/{eventType}", responses((status = 204)))]
async fn delete_subscription(
    services: State,
    scope: AppScope<Portal>,
    Id(event_type): Id,
) -> Result<StatusCode> {
    services.subscriptions.delete(&scope, &event_type).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Verify a subscription's URL
///
/// This sends an unsigned challenge to the URL. Verification succeeds if the response has a 2xx
/// status.
#[utoipa::path(post, path = "/apps/{appId}/subscriptions/{eventType}/verify", responses((status = 200, body = Verification)))]
async fn verify_subscription(
    services: State,
    scope: AppScope<Portal>,
    Id(event_type): Id,
) -> Result<Json<Verification>> {
    Ok(Json(services.subscriptions.verify(&scope, &event_type).await?))
}
