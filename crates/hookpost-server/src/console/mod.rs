//! The web console and the portal. Pages are rendered on the server, and call the same service
//! functions as the API, through the same scopes.

mod assets;
mod cookies;
mod edit;
mod guard;
mod handler;
mod messages;
mod pages;
mod tab;
mod values;
mod view;
mod visit;

use crate::openapi::Document;
use crate::web::state::AppState;
use axum::Router;
use handler::show;
use hookpost_service::error::Code;
use pages::*;

type Routes = Router<AppState>;

pub fn router(api: Document) -> Routes {
    // What the operator's own customer may see of one app.
    let in_portal = || {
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
    let in_app = in_portal()
        .merge(overview::routes())
        .merge(app_settings::routes())
        .merge(sources::routes())
        .merge(source::routes());
    let in_tenant = log_routes()
        .merge(overview::routes())
        .merge(apps::routes())
        .merge(event_types::edit_routes())
        .merge(tokens::routes())
        .nest("/apps/{app}", in_app);
    let no_page = || show(async |_| Err(Code::NoRoute.error("there is no such page")));
    Routes::new()
        .merge(sign_in::routes())
        .merge(account::routes())
        .merge(reference::routes(api))
        .merge(assets::routes())
        .nest("/admin", tenants::routes().merge(users::routes()).merge(nodes::routes()))
        .nest("/t/{tenant}", in_tenant)
        .nest("/portal/{tenant}/{app}", in_portal())
        .route("/admin", no_page())
        .route("/admin/{*rest}", no_page())
        .route("/t/{tenant}/", no_page())
        .route("/t/{tenant}/{*rest}", no_page())
        .route("/portal/{tenant}/{app}", no_page())
        .route("/portal/{tenant}/{app}/{*rest}", no_page())
        .layer(axum::middleware::map_request(visit::keep_whole_uri))
}

/// The pages that a tenant and an app both have.
fn log_routes() -> Routes {
    deliveries::routes()
        .merge(export::routes())
        .merge(events::routes())
        .merge(backlog::routes())
        .merge(event_types::routes())
        .merge(search::routes())
}
