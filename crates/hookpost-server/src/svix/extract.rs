//! The extractors of the handlers. Svix's clients send no tenant, so it comes from the token.

use super::error::SvixError;
use crate::paths::TENANT_HEADER;
use crate::web::extract::{authenticate, path_parameters};
use crate::web::state::AppState;
use crate::web::{body, json};
use axum::extract::{FromRequest, FromRequestParts, RawPathParams, Request};
use hookpost_core::access::AccessScope;
use hookpost_core::ids::TenantId;
use hookpost_service::access::{AppScope, Caller, InTenant, RequiredRole};
use hookpost_service::error::{Code, ForField, Result};
use http::request::Parts;
use serde::de::DeserializeOwned;

/// The token's tenant, in which the caller has the role `N`.
pub struct Tenant<N>(pub InTenant<N>);

/// The app in the path, in which the caller has the role `N`.
pub struct App<N>(pub AppScope<N>);

/// The path's parameters.
pub struct Path(RawPathParams);

/// The parsed JSON body.
pub struct JsonBody<T>(pub T);

impl Path {
    pub fn find(&self, name: &str) -> Option<&str> {
        self.0.iter().find_map(|(own, value)| (own == name).then_some(value))
    }

    /// Returns a parameter that the route is known to have.
    pub fn get(&self, name: &str) -> &str {
        self.find(name).unwrap_or_default()
    }
}

fn tenant_of(caller: &Caller, parts: &Parts) -> Result<TenantId> {
    let header = parts.headers.get(TENANT_HEADER).map(|value| value.to_str().unwrap_or_default());
    match (header, caller.only_tenant()) {
        (Some(named), _) => named.parse().for_field(TENANT_HEADER),
        (None, Some(own)) => Ok(own.clone()),
        _ if caller.grant.scope == AccessScope::AllTenants => {
            "default".parse().for_field(TENANT_HEADER)
        }
        _ => {
            Err(Code::MissingTenant
                .error("this token has several tenants; use an API token of one"))
        }
    }
}

impl<N: RequiredRole> FromRequestParts<AppState> for Tenant<N> {
    type Rejection = SvixError;

    async fn from_request_parts(parts: &mut Parts, services: &AppState) -> Result<Self, SvixError> {
        let caller = authenticate(services, parts).await?;
        let tenant = tenant_of(&caller, parts)?;
        Ok(Self(services.auth.enter_tenant(caller, &tenant).await?))
    }
}

impl<N: RequiredRole> FromRequestParts<AppState> for App<N> {
    type Rejection = SvixError;

    async fn from_request_parts(parts: &mut Parts, services: &AppState) -> Result<Self, SvixError> {
        let Tenant(tenant) = Tenant::from_request_parts(parts, services).await?;
        let path = Path::from_request_parts(parts, services).await?;
        Ok(Self(services.auth.enter_app(&tenant, path.get("app")).await?))
    }
}

impl FromRequestParts<AppState> for Path {
    type Rejection = SvixError;

    async fn from_request_parts(parts: &mut Parts, _: &AppState) -> Result<Self, SvixError> {
        Ok(Self(path_parameters(parts).await?))
    }
}

impl<T: DeserializeOwned> FromRequest<AppState> for JsonBody<T> {
    type Rejection = SvixError;

    async fn from_request(request: Request, services: &AppState) -> Result<Self, SvixError> {
        let limit = body::Limit::console(&services.config().limits);
        let body = body::read(request.into_body(), limit).await?;
        Ok(Self(json::parse_leniently(&json::text(&body)?)?))
    }
}
