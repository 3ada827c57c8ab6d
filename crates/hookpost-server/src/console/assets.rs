//! Serves the stylesheet, the scripts and the icon, which are embedded in the binary.

use crate::web::state::AppState;
use axum::Router;
use axum::routing::get;
use http::header::{CACHE_CONTROL, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::LazyLock;

const SCRIPT: &str = "text/javascript; charset=utf-8";
const STYLES: &str = concat!(
    include_str!("assets/base.css"),
    include_str!("assets/layout.css"),
    include_str!("assets/controls.css"),
    include_str!("assets/content.css"),
    include_str!("assets/charts.css"),
);

const ASSETS: [(&str, &str, &str); 12] = [
    ("console.css", "text/css; charset=utf-8", STYLES),
    ("icon.svg", "image/svg+xml", include_str!("assets/icon.svg")),
    ("console.js", SCRIPT, include_str!("assets/console.js")),
    ("download.js", SCRIPT, include_str!("assets/download.js")),
    ("forms.js", SCRIPT, include_str!("assets/forms.js")),
    ("live.js", SCRIPT, include_str!("assets/live.js")),
    ("portal.js", SCRIPT, include_str!("assets/portal.js")),
    ("request.js", SCRIPT, include_str!("assets/request.js")),
    ("search.js", SCRIPT, include_str!("assets/search.js")),
    ("strips.js", SCRIPT, include_str!("assets/strips.js")),
    ("theme.js", SCRIPT, include_str!("assets/theme.js")),
    ("times.js", SCRIPT, include_str!("assets/times.js")),
];

/// A hash of the assets. It is part of their URLs, so browsers can cache them indefinitely.
static VERSION: LazyLock<String> = LazyLock::new(|| {
    let mut hasher = DefaultHasher::new();
    ASSETS.hash(&mut hasher);
    format!("{:016x}", hasher.finish())
});

/// Returns the versioned URL path of an asset.
pub fn path(name: &str) -> String {
    format!("/assets/{}/{name}", *VERSION)
}

/// Serves the assets under any version, because during an upgrade a page and its assets may come
/// from different nodes. A response may be cached only if the version is this node's own.
pub fn routes() -> Router<AppState> {
    ASSETS.into_iter().fold(Router::new(), |routes, (name, content_type, content)| {
        let serve = async move |uri: http::Uri| {
            let is_current = uri.path() == path(name);
            let caching =
                if is_current { "public, max-age=31536000, immutable" } else { "no-store" };
            let sniffing = (X_CONTENT_TYPE_OPTIONS, "nosniff");
            ([(CONTENT_TYPE, content_type), (CACHE_CONTROL, caching), sniffing], content)
        };
        routes.route(&format!("/assets/{{version}}/{name}"), get(serve))
    })
}
