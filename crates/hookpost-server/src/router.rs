//! The routes of each listener.

use crate::openapi::Document;
use crate::web::reply::ApiError;
use crate::web::state::AppState;
use crate::{api, console, health, inbound};
use axum::Router;
use hookpost_service::error::Code;
use http::Method;

/// For the main listener: the API, the console, the probes, and the sources if `serves_sources`.
pub fn main(state: AppState, serves_sources: bool) -> Router {
    let mut routes = api::routes(&state).merge(health::routes());
    if serves_sources {
        routes = routes.merge(inbound::routes());
    }
    let (router, spec) = routes.split_for_parts();
    let document = Document::of(spec);
    let router = router.route("/openapi.json", document.route()).merge(console::router(document));
    with_fallbacks(router).with_state(state)
}

/// For a listener that faces the internet: the sources and the probes, and nothing with a token.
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
                "this route doesn't take {method}; the Allow header says what it takes"
            )))
        })
}
