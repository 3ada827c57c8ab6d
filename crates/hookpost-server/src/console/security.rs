//! Protects the console from other sites, with a CSRF check and security headers.

use hookpost_service::error::{Code, Result};
use http::header::*;
use http::{HeaderMap, HeaderValue};

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; \
    connect-src 'self'; form-action 'self'; base-uri 'none'";

/// Returns a header's value, or `None` if it is absent or not ASCII.
pub fn header(headers: &HeaderMap, name: impl AsHeaderName) -> Option<&str> {
    headers.get(name)?.to_str().ok()
}

/// Rejects a request that did not come from one of the console's own pages.
///
/// It relies on `Sec-Fetch-Site` and `Origin`, which a page can't forge. Unlike a `SameSite`
/// cookie, this also stops requests from a sibling domain or from another port.
pub fn reject_cross_site(headers: &HeaderMap, base_url: &str) -> Result<()> {
    let is_same_origin = match (header(headers, "sec-fetch-site"), header(headers, ORIGIN)) {
        (Some(site), _) => site == "same-origin",
        // Browsers send no `Sec-Fetch-Site` over plain HTTP.
        (None, Some(origin)) => {
            let host = origin.split_once("://").map(|(_, host)| host);
            origin == base_url || (host.is_some() && host == header(headers, HOST))
        }
        (None, None) => false,
    };
    if is_same_origin {
        return Ok(());
    }
    Err(Code::CrossSite
        .error("the form came from another site; if a proxy changes Host, set --public-url"))
}

/// Adds the Content Security Policy and related headers. For a page of the portal, `portal_origins`
/// has the origins that may show it in a frame, and its logo may come from elsewhere.
pub fn add_security_headers(headers: &mut HeaderMap, portal_origins: Option<&[String]>) {
    let images = if portal_origins.is_some() { "'self' https: data:" } else { "'self'" };
    let framers =
        portal_origins.filter(|it| !it.is_empty()).map_or("'none'".into(), |it| it.join(" "));
    let policy =
        HeaderValue::try_from(format!("{POLICY}; img-src {images}; frame-ancestors {framers}"));
    headers.insert(CONTENT_SECURITY_POLICY, policy.expect("a parsed origin is ASCII"));
    for (name, value) in [
        (CACHE_CONTROL, "no-store"),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (REFERRER_POLICY, "same-origin"),
    ] {
        headers.insert(name, HeaderValue::from_static(value));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_allowed(given: &[(&'static str, &str)]) -> bool {
        let headers = [("host", "10.0.0.5:8070")].iter().chain(given);
        let headers = headers.map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()));
        reject_cross_site(&headers.collect(), "https://hooks.example.com").is_ok()
    }

    #[test]
    fn only_the_consoles_own_pages_may_post() {
        assert!(is_allowed(&[("sec-fetch-site", "same-origin")]));
        assert!(is_allowed(&[("origin", "http://10.0.0.5:8070")]));
        assert!(is_allowed(&[("origin", "https://hooks.example.com")]));
        assert!(!is_allowed(&[
            ("sec-fetch-site", "same-site"),
            ("origin", "http://10.0.0.5:8070")
        ]));
        for origin in ["http://10.0.0.5:9000", "https://hooks.example.com.example.net", "null"] {
            assert!(!is_allowed(&[("origin", origin)]), "{origin}");
        }
        assert!(!is_allowed(&[]));
    }
}
