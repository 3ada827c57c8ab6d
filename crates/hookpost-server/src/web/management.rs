//! What the APIs do around each request that is not a publish: they let a change run to its end,
//! honour its idempotency key, and keep advice for the operator out of a customer's errors.

use super::body::{self, Limit};
use super::extract::{bearer_token, idempotency_key};
use super::peer::Peer;
use super::state::AppState;
use crate::paths::TENANT_HEADER;
use axum::body::Body;
use axum::extract::Request;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use hookpost_service::error::{Code, Error, Result};
use hookpost_service::idempotency::{KeyedRequest, SavedResponse, Start};
use http::header::{CACHE_CONTROL, CONTENT_TYPE};
use http::request::Parts;
use http::{HeaderValue, Method, StatusCode};
use std::time::Duration;

/// Marks a response that was saved for an idempotency key.
const REPLAYED_HEADER: &str = "Idempotent-Replayed";

/// How an API treats the idempotency key of a `POST`.
#[derive(Clone, Copy)]
pub struct KeyRules {
    /// How long a key is remembered.
    pub lifetime: Duration,
    /// Whether a repeat with another body is an error. Otherwise it gets the saved response.
    pub compares_body: bool,
}

/// Reads the whole body, and then runs a request that changes something in its own task. The change
/// must reach the caches and the scheduler even if the client disconnects.
pub async fn handle(
    services: AppState,
    request: Request,
    next: Next,
    key_rules: Option<KeyRules>,
) -> Result<Response> {
    let (head, body) = request.into_parts();
    let (token, peer) = (bearer_token(&head), Peer::of(&head));
    let result = run_to_end(services.clone(), head, body, next, key_rules).await;
    let error = result.as_ref().map_or_else(Some, |response| response.extensions().get());
    if let Some((plain, token)) = error.and_then(Error::for_customer).zip(token.ok())
        && services.auth.authenticate(&token, peer.address).await.is_ok_and(|it| it.is_customer())
    {
        return Err(plain);
    }
    result
}

async fn run_to_end(
    services: AppState,
    head: Parts,
    body: Body,
    next: Next,
    key_rules: Option<KeyRules>,
) -> Result<Response> {
    let body = body::read(body, Limit::console(&services.config().limits)).await?;
    let is_read = head.method.is_safe();
    let handling = run_once(services, head, body, next, key_rules);
    let mut response = if is_read {
        handling.await?
    } else {
        tokio::spawn(handling).await.map_err(Error::internal)??
    };
    response.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
    Ok(response)
}

async fn run_once(
    services: AppState,
    head: Parts,
    body: Bytes,
    next: Next,
    key_rules: Option<KeyRules>,
) -> Result<Response> {
    let run = |head, body| next.run(Request::from_parts(head, Body::from(body)));
    let rules = key_rules.filter(|_| head.method == Method::POST);
    let key = rules.map(|_| idempotency_key(&head.headers)).transpose()?.flatten();
    let Some((key, rules)) = key.zip(rules) else { return Ok(run(head, body).await) };

    let tenant = head.headers.get(TENANT_HEADER).map(HeaderValue::as_bytes).unwrap_or_default();
    let path = head.uri.path_and_query().map(|path| path.as_str()).unwrap_or_default();
    let request = KeyedRequest {
        key: &key,
        token: &bearer_token(&head)?,
        target: [tenant, path.as_bytes()],
        body: rules.compares_body.then_some(&body),
        lifetime: rules.lifetime,
    };
    let claim = match services.idempotency.start(request).await? {
        Start::Run(claim) => claim,
        Start::Repeat(saved) => return repeated(saved),
    };
    let (head, body) = run(head, body).await.into_parts();
    let body = axum::body::to_bytes(body, usize::MAX).await.map_err(Error::internal)?;
    if head.status.is_success() {
        let saved = SavedResponse { status: head.status.as_u16(), body: body.clone() };
        services.idempotency.finish(claim, &saved).await;
    } else if head.status.is_client_error()
        || matches!(
            head.extensions.get(),
            Some(Error { code: Code::Overloaded | Code::SchemaTimeout, .. })
        )
    {
        // After any other error, it is not known whether the change was made.
        services.idempotency.release(claim).await;
    }
    Ok(Response::from_parts(head, body.into()))
}

fn repeated(SavedResponse { status, body }: SavedResponse) -> Result<Response> {
    let status = StatusCode::from_u16(status).map_err(Error::internal)?;
    Ok((status, [(REPLAYED_HEADER, "true")], [(CONTENT_TYPE, "application/json")], body)
        .into_response())
}
