//! The HTTP API. Each module has the handlers of one resource. A handler only translates between
//! HTTP and `hookpost-service`, which has the rules.
//!
//! A handler's doc comment is its summary and description in the OpenAPI document.

mod apps;
mod audit;
mod backlog;
mod controls;
mod endpoints;
mod erasures;
mod event_types;
mod log;
mod login;
mod nodes;
mod portal;
mod previews;
mod profiles;
mod publish;
mod pull;
mod replays;
mod sources;
mod subscriptions;
mod tenants;
mod tokens;
mod users;

use crate::openapi;
use crate::paths::CONSOLE_PREFIX;
use crate::web::management::{self, KeyRules};
use crate::web::reply::Result;
use crate::web::state::{AppState, Routes, State};
use axum::extract::Request;
use axum::middleware::{self, Next};
use axum::response::Response;
use std::time::Duration;

const KEY_LIFETIME: Duration = Duration::from_hours(24);

pub fn routes(services: &AppState) -> Routes {
    let in_tenant = [
        apps::routes(),
        subscriptions::routes(),
        endpoints::routes(),
        controls::routes(),
        event_types::routes(),
        log::routes(),
        backlog::routes(),
        portal::routes(),
        previews::routes(),
        replays::routes(),
        sources::routes(),
        erasures::routes(),
        audit::tenant_routes(),
    ];
    let in_tenant = in_tenant.into_iter().fold(tokens::routes(), Routes::merge);
    let console = openapi::with_tenant_header(in_tenant)
        .merge(openapi::with_token_security(
            tenants::routes()
                .merge(users::routes())
                .merge(nodes::routes())
                .merge(audit::routes())
                .merge(profiles::routes()),
        ))
        .merge(login::routes());
    let console = openapi::with_idempotency_key(console, ignores_key)
        .layer(middleware::from_fn_with_state(services.clone(), manage));
    Routes::new()
        .nest(CONSOLE_PREFIX, console)
        .merge(openapi::with_tenant_header(openapi::with_idempotency_key(
            publish::routes(),
            |_| false,
        )))
        .merge(openapi::with_token_security(pull::routes()))
}

/// Returns whether an idempotency key makes no difference to a path below the prefix, because it
/// stores nothing or belongs to a login.
fn ignores_key(path: &str) -> bool {
    ["/verify", "-trials"].iter().any(|end| path.ends_with(end))
        || ["/previews/", "/login", "/logout", "/me/"].iter().any(|start| path.starts_with(start))
}

async fn manage(services: State, request: Request, next: Next) -> Result<Response> {
    let rules = KeyRules { lifetime: KEY_LIFETIME, compares_body: true };
    let rules = Some(rules).filter(|_| !ignores_key(request.uri().path()));
    Ok(management::handle(services.0, request, next, rules).await?)
}
