//! The extractors of the API's handlers. A handler lists its scope before its body, so that a
//! caller without permission learns nothing from how their input is validated.

use super::peer::Peer;
use super::reply::ApiError;
use super::state::AppState;
use super::{body, json};
use crate::paths::TENANT_HEADER;
use axum::extract::{FromRequest, FromRequestParts, RawPathParams, Request};
use hookpost_core::secret::Secret;
use hookpost_service::access::{
    AdminScope, AppScope, Caller, ConsumerScope, InTenant, LoginScope, RequiredRole, TenantScope,
    TokenScope,
};
use hookpost_service::error::{Code, Error, ForField, Result};
use hookpost_service::idempotency::IdempotencyKey;
use hookpost_service::input::Input;
use http::header::AUTHORIZATION;
use http::request::Parts;
use http::{HeaderMap, HeaderName};
use serde::de::DeserializeOwned;

const IDEMPOTENCY_KEY: HeaderName = HeaderName::from_static("idempotency-key");

/// The caller, for a route that needs a valid token but no tenant.
pub struct Authenticated(pub Caller);

/// The idempotency key, for a route that publishes events.
pub struct Key(pub Option<IdempotencyKey>);

/// The last path parameter.
pub struct Id(pub String);

/// The first path parameter, for a route whose app need not exist.
pub struct AppName(pub String);

/// The path parameter that follows the app's id, in a route that has three.
pub struct ParentId(pub String);

/// The parsed query string. An unknown parameter is an error.
pub struct Query<T>(pub T);

/// The parsed JSON body. An unknown field is an error, and so is any query parameter.
pub struct JsonBody<T>(pub T);

/// The body or query of a route that takes no fields, so that any field is reported as unknown.
#[derive(serde::Deserialize)]
pub struct NoFields {}

impl Input for NoFields {}

macro_rules! from_parts {
    ($(impl$(<$generic:ident: $bound:path>)? for $type:ty: |$parts:ident, $services:pat_param| $body:block)+) => {$(
        impl$(<$generic: $bound>)? FromRequestParts<AppState> for $type {
            type Rejection = ApiError;

            async fn from_request_parts($parts: &mut Parts, $services: &AppState) -> Result<Self, ApiError> {
                $body.map_err(ApiError)
            }
        }
    )+};
}

from_parts! {
    impl for Authenticated: |parts, services| {
        authenticate(services, parts).await.map(Self)
    }

    impl for AdminScope: |parts, services| {
        Authenticated::from_request_parts(parts, services).await?.0.as_admin()
    }

    impl for LoginScope: |parts, services| {
        Authenticated::from_request_parts(parts, services).await?.0.as_login()
    }

    impl<N: RequiredRole> for InTenant<N>: |parts, services| {
        let Authenticated(caller) = Authenticated::from_request_parts(parts, services).await?;
        let header = parts.headers.get(TENANT_HEADER).filter(|value| !value.is_empty());
        let header = header.ok_or_else(missing_tenant)?.to_str().unwrap_or_default();
        services.auth.enter_tenant(caller, &header.parse().for_field(TENANT_HEADER)?).await
    }

    impl<N: RequiredRole> for TenantScope<N>: |parts, services| {
        InTenant::from_request_parts(parts, services).await?.whole_tenant()
    }

    impl for TokenScope: |parts, services| {
        InTenant::from_request_parts(parts, services).await?.for_tokens()
    }

    impl<N: RequiredRole> for AppScope<N>: |parts, services| {
        let tenant = InTenant::from_request_parts(parts, services).await?;
        let parameters = path_parameters(parts).await?;
        let (_, id) = parameters.iter().next().unwrap_or_default();
        services.auth.enter_app(&tenant, id).await
    }

    impl for ConsumerScope: |parts, services| {
        let (token, Id(id)) = (bearer_token(parts)?, Id::from_request_parts(parts, services).await?);
        services.pulling.auth.authenticate(&id, &token).await
    }

    impl for Id: |parts, _| {
        let parameters = path_parameters(parts).await?;
        Ok(Self(parameters.iter().last().unwrap_or_default().1.into()))
    }

    impl for AppName: |parts, _| {
        let parameters = path_parameters(parts).await?;
        Ok(Self(parameters.iter().next().unwrap_or_default().1.into()))
    }
    impl for Key: |parts, _| {
        idempotency_key(&parts.headers).map(Self)
    }
    impl for ParentId: |parts, _| {
        let parameters = path_parameters(parts).await?;
        Ok(Self(parameters.iter().nth(1).unwrap_or_default().1.into()))
    }

    impl<T: DeserializeOwned> for Query<T>: |parts, _| {
        json::parse_query(parts.uri.query().unwrap_or_default()).map(Self)
    }
}

impl<T: DeserializeOwned + Input> FromRequest<AppState> for JsonBody<T> {
    type Rejection = ApiError;

    async fn from_request(request: Request, services: &AppState) -> Result<Self, ApiError> {
        // If `?dryRun=true` were ignored, the request would make the change that the caller only
        // wanted to preview.
        json::parse_query::<NoFields>(request.uri().query().unwrap_or_default())?;
        let body = body::read(request.into_body(), body::Limit::console(&services.config().limits))
            .await?;
        Ok(Self(json::parse(&json::text(&body)?)?))
    }
}

/// Returns the request's idempotency key, if it has one.
pub fn idempotency_key(headers: &HeaderMap) -> Result<Option<IdempotencyKey>> {
    headers.get(IDEMPOTENCY_KEY).map_or(Ok(None), |value| IdempotencyKey::parse(value.as_bytes()))
}

/// Returns the caller of a request that has a bearer token.
pub async fn authenticate(services: &AppState, parts: &Parts) -> Result<Caller> {
    services.auth.authenticate(&bearer_token(parts)?, Peer::of(parts).address).await
}

pub fn bearer_token(parts: &Parts) -> Result<Secret> {
    let header = parts.headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok());
    match header.and_then(|value| value.split_once(' ')) {
        Some((scheme, token)) if scheme.eq_ignore_ascii_case("bearer") => {
            Ok(Secret::new(token.trim()))
        }
        _ => Err(Code::MissingToken
            .error("an access token is required; send it as Authorization: Bearer <accessToken>")),
    }
}

fn missing_tenant() -> Error {
    let message =
        format!("the {TENANT_HEADER} header is required; the first tenant's id is default");
    Code::MissingTenant.error(message).at(TENANT_HEADER)
}

pub async fn path_parameters(parts: &mut Parts) -> Result<RawPathParams> {
    let parameters = RawPathParams::from_request_parts(parts, &()).await;
    parameters.map_err(|_| {
        Code::InvalidValue.error("the path is not valid UTF-8; check its percent escapes")
    })
}
