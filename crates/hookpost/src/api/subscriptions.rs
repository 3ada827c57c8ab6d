//! These routes have clients already, and must not change by a byte.

use super::extract::{Fields, Id};
use super::reply::no_content;
use super::{Routes, State};
use crate::error::Result;
use crate::service::access::{AppScope, Portal};
use crate::service::checks::Verification;
use crate::service::subscriptions::{Credential, Subscription, SubscriptionFields};
use axum::Json;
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
    service.subscriptions(&scope).await.map(Json)
}

/// Read a subscription
#[utoipa::path(get, path = "/apps/{appId}/subscriptions/{eventType}", responses((status = 200, body = Subscription)))]
async fn get_subscription(
    service: State,
    scope: AppScope<Portal>,
    Id(event_type): Id,
) -> Result<Json<Subscription>> {
    service.subscription(&scope, &event_type).await.map(Json)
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
    service.put_subscription(&scope, &event_type, fields).await.map(Json)
}

/// Delete a subscription
#[utoipa::path(delete, path = "/apps/{appId}/subscriptions/{eventType}", responses((status = 204)))]
async fn delete_subscription(
    service: State,
    scope: AppScope<Portal>,
    Id(event_type): Id,
) -> Result<StatusCode> {
    service.delete_subscription(&scope, &event_type).await.map(no_content)
}

/// Send an unsigned challenge to a subscription's URL
#[utoipa::path(post, path = "/apps/{appId}/subscriptions/{eventType}/verify", responses((status = 200, body = Verification)))]
async fn verify_subscription(
    service: State,
    scope: AppScope<Portal>,
    Id(event_type): Id,
) -> Result<Json<Verification>> {
    service.verify_subscription(&scope, &event_type).await.map(Json)
}
