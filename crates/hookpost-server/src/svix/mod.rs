//! Svix's API, so that its SDKs work with Hookpost. Each handler translates between Svix's JSON and
//! the services that the native API uses. `docs/svix.md` lists the differences.
//!
//! As in Svix, unknown fields and query parameters are ignored. So a known field that Hookpost can't
//! honour must be declared here, and be refused.

mod apps;
mod attempts;
mod deliveries;
mod endpoint_actions;
mod endpoint_secrets;
mod endpoints;
mod error;
mod event_types;
mod extract;
mod ids;
mod message_ids;
mod messages;
mod ordered_ids;
mod paging;
mod portal;
mod publish;
mod query;
mod status;

use crate::paths::SVIX_PREFIX;
use crate::web::management::{self, KeyRules};
use crate::web::state::{AppState, State};
use axum::Router;
use axum::extract::Request;
use axum::middleware::{Next, from_fn_with_state};
use axum::response::Response;
use axum::routing::{MethodRouter, any, delete, get, post};
use error::{Result, SvixError};
use hookpost_service::error::Code;
use http::StatusCode;
use ordered_ids::OrderedIds;
use std::sync::Arc;

const APP: &str = "/app/{app}";
const ENDPOINT: &str = "/app/{app}/endpoint/{endpoint}";
const MESSAGE: &str = "/app/{app}/msg/{message}";

type Route = (&'static str, &'static str, MethodRouter<AppState>);

pub fn router(state: &AppState) -> Router<AppState> {
    let managed =
        |methods: MethodRouter<AppState>| methods.layer(from_fn_with_state(state.clone(), manage));
    let ordered_ids = Arc::new(OrderedIds::new(message_ids::PREFIX));
    let publish = move |services, tenant, path, query, request| {
        publish::create(ordered_ids, services, tenant, path, query, request)
    };
    let messages = (APP, "/msg", managed(get(messages::list)).post(publish));
    let routes =
        routes().into_iter().map(|(parent, path, methods)| (parent, path, managed(methods)));
    let add = |router: Router<AppState>, (parent, path, methods): Route| {
        let (path, methods) =
            (format!("{SVIX_PREFIX}{parent}{path}"), methods.fallback(not_implemented));
        router.route(&format!("{path}/"), methods.clone()).route(&path, methods)
    };
    // A fallback would be replaced by the main router's, and a wildcard would clash with a route
    // that has a parameter in its place.
    let others = ["", "/app/{app}", ENDPOINT, MESSAGE, "/event-type/{name}"];
    let refuse = |router: Router<AppState>, parent| {
        router.route(&format!("{SVIX_PREFIX}{parent}/{{*other}}"), any(not_implemented))
    };
    others.into_iter().fold(routes.chain([messages]).fold(Router::new(), add), refuse)
}

/// Returns every route but the one that publishes, as two parts of a path and its handlers.
fn routes() -> Vec<Route> {
    use {endpoint_actions as actions, endpoint_secrets as secrets, event_types as types};
    let healthy = || get(async || StatusCode::NO_CONTENT);
    vec![
        ("", "/app", get(apps::list).post(apps::create)),
        (APP, "", get(apps::get).put(apps::put).patch(apps::patch).delete(apps::delete)),
        (APP, "/endpoint", get(endpoints::list).post(endpoints::create)),
        (
            ENDPOINT,
            "",
            get(endpoints::get)
                .put(endpoints::put)
                .patch(endpoints::patch)
                .delete(endpoints::delete),
        ),
        (ENDPOINT, "/secret", get(secrets::get_secret)),
        (ENDPOINT, "/secret/rotate", post(secrets::rotate)),
        (
            ENDPOINT,
            "/headers",
            get(secrets::get_headers).put(secrets::put_headers).patch(secrets::patch_headers),
        ),
        (ENDPOINT, "/stats", get(actions::stats)),
        (ENDPOINT, "/recover", post(actions::recover)),
        (ENDPOINT, "/send-example", post(actions::send_example)),
        (ENDPOINT, "/msg", get(deliveries::of_endpoint)),
        (MESSAGE, "", get(messages::get)),
        (MESSAGE, "/content", delete(messages::expunge)),
        (MESSAGE, "/endpoint", get(deliveries::of_message)),
        (MESSAGE, "/endpoint/{endpoint}/resend", post(deliveries::resend)),
        (MESSAGE, "/endpoint/{endpoint}/attempt", get(attempts::list)),
        (MESSAGE, "/attempt", get(attempts::list)),
        (MESSAGE, "/attempt/{attempt}", get(attempts::get)),
        (MESSAGE, "/attempt/{attempt}/content", delete(attempts::expunge)),
        (APP, "/attempt/endpoint/{endpoint}", get(attempts::list)),
        (APP, "/attempt/msg/{message}", get(attempts::list)),
        ("", "/event-type", get(types::list).post(types::create)),
        (
            "",
            "/event-type/{name}",
            get(types::get).put(types::put).patch(types::patch).delete(types::delete),
        ),
        ("/auth", "/app-portal-access/{app}", post(portal::create_link)),
        ("/auth", "/dashboard-access/{app}", post(portal::create_link)),
        ("/auth", "/logout", post(portal::log_out)),
        ("", "/health", healthy()),
        ("", "/health/ping", healthy()),
    ]
}

async fn manage(services: State, request: Request, next: Next) -> Result<Response> {
    let rules = KeyRules { lifetime: message_ids::KEY_LIFETIME, compares_body: false };
    Ok(management::handle(services.0, request, next, Some(rules)).await?)
}

/// A 404 could be taken to mean that the app or the endpoint is gone.
async fn not_implemented() -> SvixError {
    Code::NoRoute
        .error("Hookpost doesn't have this route of Svix's API; its manual lists those that it has")
        .into()
}
