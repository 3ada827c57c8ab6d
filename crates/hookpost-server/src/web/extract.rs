//! What handlers take from a request. Scopes come before the body, so a caller who may not act
//! learns nothing from how their input is judged.

use super::reply::ApiError;
use super::state::AppState;
use super::{body, json};
use crate::paths::TENANT_HEADER;
use axum::extract::{FromRequest, FromRequestParts, RawPathParams, Request};
use hookpost_core::secret::Secret;
use hookpost_service::access::{
    AdminScope, AppScope, Caller, InTenant, LoginScope, RequiredRole, TenantScope,
};
use hookpost_service::error::{Code, Error, ForField, Result};
use hookpost_service::input::Input;
use http::header::AUTHORIZATION;
use http::request::Parts;
use serde::de::DeserializeOwned;
use std::sync::Arc;

pub struct Authenticated(pub Arc<Caller>);

/// The last parameter of the path.
pub struct Id(pub String);

/// The parameter of the path between the app and the last.
pub struct ParentId(pub String);

pub struct Query<T>(pub T);

pub struct Fields<T>(pub T);

/// For a route that takes no field, so that any is refused by name.
#[derive(serde::Deserialize)]
pub struct Nothing {}

impl Input for Nothing {}

macro_rules! from_parts {
    ($(impl$(<$generic:ident: $bound:path>)? for $type:ty: |$parts:ident, $service:pat_param| $body:block)+) => {$(
        impl$(<$generic: $bound>)? FromRequestParts<AppState> for $type {
            type Rejection = ApiError;

            async fn from_request_parts($parts: &mut Parts, $service: &AppState) -> Result<Self, ApiError> {
                $body.map_err(ApiError)
            }
        }
    )+};
}

from_parts! {
    impl for Authenticated: |parts, service| {
        service.auth.authenticate(&bearer_token(parts)?).await.map(Self)
    }

    impl for AdminScope: |parts, service| {
        Authenticated::from_request_parts(parts, service).await?.0.as_admin()
    }

    impl for LoginScope: |parts, service| {
        Authenticated::from_request_parts(parts, service).await?.0.as_login()
    }

    impl<N: RequiredRole> for InTenant<N>: |parts, service| {
        let Authenticated(caller) = Authenticated::from_request_parts(parts, service).await?;
        let header = parts.headers.get(TENANT_HEADER).filter(|value| !value.is_empty());
        let header = header.ok_or_else(missing_tenant)?.to_str().unwrap_or_default();
        service.auth.enter_tenant(caller, &header.parse().for_field(TENANT_HEADER)?).await
    }

    impl for TenantScope: |parts, service| {
        InTenant::from_request_parts(parts, service).await?.whole_tenant()
    }

    impl<N: RequiredRole> for AppScope<N>: |parts, service| {
        let tenant = InTenant::from_request_parts(parts, service).await?;
        let parameters = path_parameters(parts).await?;
        let (_, id) = parameters.iter().next().unwrap_or_default();
        service.auth.enter_app(&tenant, id).await
    }

    impl for Id: |parts, _| {
        let parameters = path_parameters(parts).await?;
        Ok(Self(parameters.iter().last().unwrap_or_default().1.into()))
    }

    impl for ParentId: |parts, _| {
        let parameters = path_parameters(parts).await?;
        Ok(Self(parameters.iter().nth(1).unwrap_or_default().1.into()))
    }

    impl<T: DeserializeOwned> for Query<T>: |parts, _| {
        json::parse_query(parts.uri.query().unwrap_or_default()).map(Self)
    }
}

impl<T: DeserializeOwned + Input> FromRequest<AppState> for Fields<T> {
    type Rejection = ApiError;

    async fn from_request(request: Request, service: &AppState) -> Result<Self, ApiError> {
        // Ignoring `?dryRun=true` would do the very thing that it was meant to prevent.
        json::parse_query::<Nothing>(request.uri().query().unwrap_or_default())?;
        let body =
            body::read(request.into_body(), body::Limit::console(&service.config().limits)).await?;
        Ok(Self(json::parse(&json::text(&body)?)?))
    }
}

fn bearer_token(parts: &Parts) -> Result<Secret> {
    let header = parts.headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok());
    match header.and_then(|value| value.split_once(' ')) {
        Some((scheme, token)) if scheme.eq_ignore_ascii_case("bearer") => {
            Ok(Secret::new(token.trim()))
        }
        _ => Err(Code::MissingToken
            .error("a token is needed; send it as Authorization: Bearer <accessToken>")),
    }
}

fn missing_tenant() -> Error {
    let message =
        format!("the {TENANT_HEADER} header is required; the first tenant's id is default");
    Code::MissingTenant.error(message).at(TENANT_HEADER)
}

async fn path_parameters(parts: &mut Parts) -> Result<RawPathParams> {
    let parameters = RawPathParams::from_request_parts(parts, &()).await;
    parameters.map_err(|_| {
        Code::InvalidValue.error("the path is not valid UTF-8; check its percent escapes")
    })
}
