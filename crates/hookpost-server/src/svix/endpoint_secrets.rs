//! An endpoint's signing secret and its custom headers.

use super::error::{Result, invalid};
use super::extract::{App, JsonBody, Path};
use crate::web::state::State;
use axum::Json;
use hookpost_core::secret::Secret;
use hookpost_service::access::Portal;
use hookpost_service::endpoints::{EndpointFields, HeaderValues, Rotation};
use http::StatusCode;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

const SECRET_PREFIX: &str = "whsec_";
const DEFAULT_GRACE_SECONDS: u64 = 24 * 3600;
const MAX_GRACE_SECONDS: u64 = 7 * DEFAULT_GRACE_SECONDS;

#[derive(Serialize)]
pub struct SecretOut {
    #[serde(serialize_with = "Secret::reveal")]
    key: Secret,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RotationIn {
    key: Option<Secret>,
    grace_period_seconds: Option<u64>,
}

#[derive(Default, Serialize)]
pub struct HeadersOut {
    headers: BTreeMap<String, String>,
    /// The names of the headers whose values are not shown.
    sensitive: Vec<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct HeadersIn {
    headers: HeaderValues,
    delete_headers: Option<Vec<String>>,
}

/// Returns a given secret with its prefix, which Svix doesn't require.
pub fn signing_secret(field: &str, given: &Secret) -> Result<Secret> {
    let text = given.expose().trim();
    if text.starts_with("whsk_") || text.starts_with("whpk_") {
        return Err(invalid(
            field,
            "is an Ed25519 key, but Hookpost signs only with whsec_ secrets",
        ));
    }
    Ok(Secret::new([SECRET_PREFIX, text.strip_prefix(SECRET_PREFIX).unwrap_or(text)].concat()))
}

pub async fn get_secret(
    services: State,
    App(scope): App<Portal>,
    path: Path,
) -> Result<Json<SecretOut>> {
    Ok(Json(SecretOut {
        key: services.endpoint_secrets.read_secret(&scope, path.get("endpoint")).await?,
    }))
}

/// The open server returns 204, but the SDKs since 2.9 require the new secret. The others ignore it.
pub async fn rotate(
    services: State,
    App(scope): App<Portal>,
    path: Path,
    JsonBody(RotationIn { key, grace_period_seconds }): JsonBody<RotationIn>,
) -> Result<Json<SecretOut>> {
    let overlap_seconds = grace_period_seconds.or(Some(DEFAULT_GRACE_SECONDS));
    if overlap_seconds > Some(MAX_GRACE_SECONDS) {
        return Err(invalid(
            "gracePeriodSeconds",
            format_args!("must be at most {MAX_GRACE_SECONDS}"),
        ));
    }
    let endpoint = services.endpoints.get(&scope.reader(), path.get("endpoint")).await?;
    // The key of another profile, such as `open`, is its exact text.
    let secret = match key {
        Some(key) if endpoint.is_secret_readable => Some(signing_secret("key", &key)?),
        key => key,
    };
    if secret.is_none() && !endpoint.is_secret_readable {
        let rule = "is required, because this endpoint's secret can't be read back afterwards";
        return Err(invalid("key", rule));
    }
    let rotation = Rotation { secret, overlap_seconds };
    let rotated =
        services.endpoint_secrets.rotate_secret(&scope, endpoint.endpoint_id.as_str(), rotation);
    Ok(Json(SecretOut { key: rotated.await?.secret }))
}

pub async fn get_headers(
    services: State,
    App(scope): App<Portal>,
    path: Path,
) -> Result<Json<HeadersOut>> {
    let mut shown = HeadersOut::default();
    for (name, value) in
        services.endpoint_secrets.read_headers(&scope, path.get("endpoint")).await?
    {
        match value {
            Some(value) => drop(shown.headers.insert(name, value.expose().into())),
            None => shown.sensitive.push(name),
        }
    }
    Ok(Json(shown))
}

pub async fn put_headers(
    services: State,
    App(scope): App<Portal>,
    path: Path,
    JsonBody(new): JsonBody<HeadersIn>,
) -> Result<StatusCode> {
    let fields = EndpointFields { headers: Some(Some(new.headers)), ..EndpointFields::default() };
    services.endpoints.patch(&scope, path.get("endpoint"), fields).await?;
    Ok(StatusCode::NO_CONTENT)
}

pub async fn patch_headers(
    services: State,
    App(scope): App<Portal>,
    path: Path,
    JsonBody(HeadersIn { headers, delete_headers }): JsonBody<HeadersIn>,
) -> Result<StatusCode> {
    let changes = delete_headers.into_iter().flatten().map(|name| (name, None)).chain(headers);
    services
        .endpoint_secrets
        .merge_headers(&scope, path.get("endpoint"), changes.collect())
        .await?;
    Ok(StatusCode::NO_CONTENT)
}
