//! The URL of the requested page, and links that are relative to it.
//!
//! Each browser tab stays in its own tenant, because the tenant is always in the tab's URL: in the
//! path of a tenant's pages, and in `?tenant=` on the others. All tabs share the cookie that names
//! the last used tenant, so that cookie applies only to a URL that names no tenant.

use super::values::Values;
use axum::extract::{FromRequestParts, RawPathParams, Request};
use hookpost_service::error::Result;
use hookpost_service::input::Paging;
use http::Uri;
use http::request::Parts;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use std::collections::HashMap;
use std::fmt::Display;

/// The name of the path parameter and of the query parameter that contain the tenant's id.
const TENANT: &str = "tenant";

/// The path, path parameters and query of a request.
pub struct PageUrl {
    pub path: String,
    pub query: Values,
    /// Whether the page is in the portal, and not in the console.
    pub is_portal: bool,
    params: HashMap<String, String>,
}

#[derive(Clone)]
struct FullUri(Uri);

/// Middleware that saves the request's URI, because a nested route sees only the end of its path.
pub async fn save_full_uri(mut request: Request) -> Request {
    let uri = FullUri(request.uri().clone());
    request.extensions_mut().insert(uri);
    request
}

impl PageUrl {
    pub async fn from_parts(head: &mut Parts) -> Self {
        let params = RawPathParams::from_request_parts(head, &()).await;
        let uri = head.extensions.get().map_or(&head.uri, |FullUri(uri)| uri);
        Self {
            path: uri.path().into(),
            query: uri.query().unwrap_or_default().as_bytes().into(),
            is_portal: uri.path().starts_with("/portal/"),
            params: params.iter().flatten().map(|(k, v)| (k.into(), v.into())).collect(),
        }
    }

    /// Returns a path parameter, or an empty string if the route has none of that name.
    pub fn param(&self, name: &str) -> &str {
        self.params.get(name).map_or("", String::as_str)
    }

    /// Returns the `{id}` path parameter. It is empty on a page that creates something.
    pub fn id(&self) -> &str {
        self.param("id")
    }

    pub fn is_in_app(&self) -> bool {
        self.params.contains_key("app")
    }

    /// Parses the cursor that selects a page of a list.
    pub fn paging(&self) -> Result<Paging> {
        self.query.parse_query(&["cursor"])
    }

    pub fn names_tenant(&self) -> bool {
        self.params.contains_key(TENANT) || self.query.has(TENANT)
    }

    /// Sets the tab's tenant, for a URL that names none.
    pub fn set_tab_tenant(&mut self, id: Option<String>) {
        self.query = std::mem::take(&mut self.query).with_optional(TENANT, id);
    }

    /// Returns the id of this tab's tenant, or an empty string if it has none yet.
    pub fn tab_tenant(&self) -> &str {
        self.params.get(TENANT).map_or_else(|| self.query.get(TENANT), String::as_str)
    }

    /// Returns this page's path with its [persistent query](Self::persistent_query).
    pub fn current(&self) -> String {
        self.persistent_query().link(&self.path)
    }

    /// Returns the query without the parameters that apply to only one request: the flash messages
    /// and the choice of a language.
    pub fn persistent_query(&self) -> Values {
        self.query.clone().with("done", "").with("error", "").with("lang", "")
    }

    /// Adds this tab's tenant to a console URL that names none.
    ///
    /// Every link to a page outside `/t/` must go through this. It is applied automatically to
    /// redirects, forms and back links.
    pub fn link(&self, url: &str) -> String {
        if let Some((url, fragment)) = url.split_once('#') {
            return format!("{}#{fragment}", self.link(url));
        }
        let (path, query) = url.split_once('?').unwrap_or((url, ""));
        let (tenant, query) = (self.tab_tenant(), Values::from(query.as_bytes()));
        if self.is_portal || tenant.is_empty() || path.starts_with("/t/") || query.has(TENANT) {
            return url.into();
        }
        query.with(TENANT, tenant).link(path)
    }

    /// Returns the path of a page of the current app, or of the current tenant outside an app.
    pub fn here(&self, page: impl Display) -> String {
        if self.is_in_app() { self.in_app(self.param("app"), page) } else { self.in_tenant(page) }
    }

    /// Returns the path of a page of the current tenant.
    pub fn in_tenant(&self, page: impl Display) -> String {
        format!("/t/{}{page}", encode_segment(self.param(TENANT)))
    }

    /// Returns the path of a page of `app`. A portal page links only to other portal pages.
    pub fn in_app(&self, app: impl Display, page: impl Display) -> String {
        let (tenant, app) = (encode_segment(self.param(TENANT)), encode_segment(app));
        if self.is_portal {
            format!("/portal/{tenant}/{app}{page}")
        } else {
            format!("/t/{tenant}/apps/{app}{page}")
        }
    }

    /// Returns the path of the item that `{id}` names in `collection`, such as `endpoints`.
    pub fn item(&self, collection: &str) -> String {
        self.here(format_args!("/{collection}/{}", encode_segment(self.id())))
    }
}

/// Percent-encodes a path segment. Valid ids need no encoding, but a path parameter can contain
/// anything.
pub fn encode_segment(text: impl Display) -> String {
    const ESCAPED: &AsciiSet =
        &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b':');
    utf8_percent_encode(&text.to_string(), ESCAPED).to_string()
}

/// Appends a query parameter to `url`. The name and the value must not need encoding.
pub fn with_parameter(url: &str, name: &str, value: &str) -> String {
    format!("{url}{}{name}={value}", if url.contains('?') { '&' } else { '?' })
}
