//! Mounts each page under the portal, an app, a tenant or the administration.

use super::handler::{Routes, get};
use super::pages::{
    account, app_settings, apps, attempts, audit_log, backlog, deliveries, endpoint,
    endpoint_actions, endpoint_form, endpoints, erasures, event, event_types, events, export,
    history, nodes, overview, portal_settings, recovery, reference, replay_form, replays, search,
    sign_in, source, sources, sso, subscriptions, tenants, tokens, users,
};
use super::{assets, url};
use crate::openapi::Document;
use hookpost_service::error::Code;

/// Returns all routes of the console and the portal. `api` is shown on the API reference page.
pub fn router(api: Document) -> Routes {
    // What the operator's own customer may see of one app.
    let portal_routes = || {
        log_routes()
            .merge(event::routes())
            .merge(endpoints::routes())
            .merge(endpoint::routes())
            .merge(endpoint_actions::routes())
            .merge(endpoint_form::routes())
            .merge(history::routes())
            .merge(backlog::action_routes())
            .merge(subscriptions::routes())
            .merge(replays::routes())
            .merge(replay_form::routes())
            .merge(recovery::routes())
    };
    let app_routes = portal_routes()
        .merge(overview::routes())
        .merge(app_settings::routes())
        .merge(sources::routes())
        .merge(source::routes());
    let tenant_routes = log_routes()
        .merge(overview::routes())
        .merge(apps::routes())
        .merge(event_types::edit_routes())
        .merge(tokens::routes())
        .merge(portal_settings::routes())
        .merge(erasures::routes())
        .nest("/apps/{app}", app_routes);
    let not_found = || get(async |_| Err(Code::NoRoute.error("there is no such page")));
    Routes::new()
        .merge(sign_in::routes())
        .merge(sso::routes())
        .merge(account::routes())
        .merge(reference::routes(api))
        .merge(assets::routes())
        .nest(
            "/admin",
            tenants::routes()
                .merge(users::routes())
                .merge(nodes::routes())
                .merge(audit_log::routes()),
        )
        .nest("/t/{tenant}", tenant_routes)
        .nest("/portal/{tenant}/{app}", portal_routes())
        .route("/admin", not_found())
        .route("/admin/{*rest}", not_found())
        .route("/t/{tenant}/", not_found())
        .route("/t/{tenant}/{*rest}", not_found())
        .route("/portal/{tenant}/{app}", not_found())
        .route("/portal/{tenant}/{app}/{*rest}", not_found())
        .layer(axum::middleware::map_request(url::save_full_uri))
}

/// The pages that a tenant and an app both have.
fn log_routes() -> Routes {
    deliveries::routes()
        .merge(attempts::routes())
        .merge(export::routes())
        .merge(events::routes())
        .merge(backlog::routes())
        .merge(event_types::routes())
        .merge(search::routes())
}
