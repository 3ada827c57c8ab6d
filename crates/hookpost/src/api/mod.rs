//! The HTTP API. Handlers only translate: the rules are in `service`.

mod apps;
mod backlog;
pub mod body;
mod budget;
mod controls;
mod endpoints;
mod event_types;
mod extract;
mod glossary;
mod inbound;
pub mod json;
mod log;
mod login;
mod nodes;
mod openapi;
mod portal;
mod profiles;
mod publish;
mod replays;
mod reply;
mod sources;
mod subscriptions;
mod tenants;
mod tokens;
mod users;

pub use openapi::Document;

use crate::console;
use crate::error::{Code, Error, Result};
use crate::service::Service;
use axum::body::Body;
use axum::extract::Request;
use axum::middleware::{self, Next};
use axum::response::Response;
use axum::{Json, Router};
use http::header::CACHE_CONTROL;
use http::{HeaderValue, Method};
use serde::Serialize;
use std::sync::Arc;
use utoipa::ToSchema;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

pub const CONSOLE_PREFIX: &str = "/api/open/console/v1";
pub const PUBLISH_PREFIX: &str = "/api/open/v1";
pub const TENANT_HEADER: &str = "X-Open-Tenant-Id";

type Routes = OpenApiRouter<Arc<Service>>;
type State = axum::extract::State<Arc<Service>>;

/// Where a request came from, as far as trusted proxies say.
#[derive(Debug, Clone, Copy)]
pub struct Peer {
    pub address: std::net::IpAddr,
    /// It came over HTTPS, or the server is in dev mode.
    pub is_secure: bool,
}

/// For a listener that faces the internet: the sources, and nothing that needs a token.
pub fn inbound_router(service: Arc<Service>) -> Router {
    with_fallbacks(inbound::routes().routes(routes!(healthz)).routes(routes!(readyz)).into())
        .with_state(service)
}

pub fn router(service: Arc<Service>, serves_sources: bool) -> Router {
    let in_tenant = [
        apps::routes(),
        subscriptions::routes(),
        endpoints::routes(),
        controls::routes(),
        event_types::routes(),
        log::routes(),
        backlog::routes(),
        portal::routes(),
        replays::routes(),
        sources::routes(),
    ];
    let in_tenant = in_tenant.into_iter().fold(tokens::routes(), Routes::merge);
    let console = openapi::needing_tenant(in_tenant)
        .merge(openapi::needing_token(
            tenants::routes()
                .merge(users::routes())
                .merge(nodes::routes())
                .merge(profiles::routes()),
        ))
        .merge(login::routes())
        .layer(middleware::from_fn_with_state(service.clone(), run_to_its_end));
    let (router, spec) = Routes::new()
        .nest(CONSOLE_PREFIX, console)
        .nest(PUBLISH_PREFIX, openapi::needing_tenant(publish::routes()))
        .merge(if serves_sources { inbound::routes() } else { Routes::new() })
        .routes(routes!(healthz))
        .routes(routes!(readyz))
        .split_for_parts();
    let document = Document::of(spec);
    let router = router.route("/openapi.json", document.route()).merge(console::router(document));
    with_fallbacks(router).with_state(service)
}

fn with_fallbacks(router: Router<Arc<Service>>) -> Router<Arc<Service>> {
    router
        .fallback(async || {
            Code::NoRoute.because("there is no such route; /openapi.json lists them all")
        })
        .method_not_allowed_fallback(async |method: Method| {
            Code::WrongMethod.because(format!(
                "this route doesn't take {method}; the Allow header says what it takes"
            ))
        })
}

/// A change must reach the caches and the scheduler even if its client hangs up, so it runs as a
/// task of its own.
async fn run_to_its_end(service: State, request: Request, next: Next) -> Result<Response> {
    let (head, body) = request.into_parts();
    let body = body::read(body, body::Limit::console(&service.limits)).await?;
    let is_read = head.method.is_safe();
    let handling = next.run(Request::from_parts(head, Body::from(body)));
    let mut response = if is_read {
        handling.await
    } else {
        tokio::spawn(handling).await.map_err(Error::internal)?
    };
    response.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
    Ok(response)
}

#[derive(Serialize, ToSchema)]
struct Health {
    status: &'static str,
}

/// Whether the process is alive
#[utoipa::path(get, path = "/healthz", responses((status = 200, body = Health)))]
async fn healthz() -> Json<Health> {
    Json(Health { status: "ok" })
}

/// Whether it can accept and send events
#[utoipa::path(get, path = "/readyz", responses((status = 200, body = Health)))]
async fn readyz(service: State) -> Result<Json<Health>> {
    service.check_ready().await.map(|()| Json(Health { status: "ok" }))
}
