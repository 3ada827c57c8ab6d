//! The routes of each listener.

use crate::openapi::Document;
use crate::web::reply::ApiError;
use crate::web::state::AppState;
use crate::{api, console, health, inbound, svix};
use axum::Router;
use hookpost_service::error::Code;
use http::Method;

/// Returns the routes of the main listener: the APIs, the console and the health checks. The inbound
/// URLs are included if `serves_sources` is true.
pub fn main(state: AppState, serves_sources: bool) -> Router {
    let mut routes = api::routes(&state).merge(health::routes());
    if serves_sources {
        routes = routes.merge(inbound::routes());
    }
    let (router, spec) = routes.split_for_parts();
    let document = Document::new(spec);
    let router = router
        .route("/openapi.json", document.route())
        .merge(console::router(document))
        .merge(svix::router(&state));
    with_fallbacks(router).with_state(state)
}

/// Returns the routes of a listener that faces the internet: the inbound URLs and the health
/// checks. It has no route that accepts an access token.
pub fn inbound_only(state: AppState) -> Router {
    with_fallbacks(inbound::routes().merge(health::routes()).into()).with_state(state)
}

fn with_fallbacks(router: Router<AppState>) -> Router<AppState> {
    router
        .fallback(async || {
            ApiError(Code::NoRoute.error("there is no such route; /openapi.json lists them all"))
        })
        .method_not_allowed_fallback(async |method: Method| {
            ApiError(Code::WrongMethod.error(format!(
                "this route does not support {method}; the Allow header lists the methods that it does"
            )))
        })
}
