//! These routes have clients already, and must not change by a byte.

use crate::web::extract::{Fields, Id};
use crate::web::reply::Result;
use crate::web::state::{Routes, State};
use axum::Json;
use hookpost_service::access::{AppScope, Portal};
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
    service: State,
    scope: AppScope<Portal>,
) -> Result<Json<Vec<Subscription>>> {
    Ok(Json(service.subscriptions.list(&scope).await?))
}

/// Read a subscription
#[utoipa::path(get, path = "/apps/{appId}/subscriptions/{eventType}", responses((status = 200, body = Subscription)))]
async fn get_subscription(
    service: State,
    scope: AppScope<Portal>,
    Id(event_type): Id,
) -> Result<Json<Subscription>> {
    Ok(Json(service.subscriptions.get(&scope, &event_type).await?))
}

/// Create or update a subscription
///
/// This always replaces the secret, with no overlap.
#[utoipa::path(put, path = "/apps/{appId}/subscriptions/{eventType}", request_body = SubscriptionFields,
    responses((status = 200, body = Credential)))]
async fn put_subscription(
    service: State,
    scope: AppScope<Portal>,
    Id(event_type): Id,
    Fields(fields): Fields<SubscriptionFields>,
) -> Result<Json<Credential>> {
    Ok(Json(service.subscriptions.put(&scope, &event_type, fields).await?))
}

/// Delete a subscription
#[utoipa::path(delete, path = "/apps/{appId}/subscriptions/{eventType}", responses((status = 204)))]
async fn delete_subscription(
    service: State,
    scope: AppScope<Portal>,
    Id(event_type): Id,
) -> Result<StatusCode> {
    service.subscriptions.delete(&scope, &event_type).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Send an unsigned challenge to a subscription's URL
#[utoipa::path(post, path = "/apps/{appId}/subscriptions/{eventType}/verify", responses((status = 200, body = Verification)))]
async fn verify_subscription(
    service: State,
    scope: AppScope<Portal>,
    Id(event_type): Id,
) -> Result<Json<Verification>> {
    Ok(Json(service.subscriptions.verify(&scope, &event_type).await?))
}
