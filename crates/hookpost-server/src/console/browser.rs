//! What a request's connection, headers and cookies say about the browser that sent it.

use super::cookies;
use super::security::header;
use crate::web::peer::Peer;
use hookpost_core::secret::Secret;
use hookpost_service::portal::PortalLinks;
use http::Uri;
use http::header::{HOST, ORIGIN, REFERER};
use http::request::Parts;

/// The browser that sent a request. In the portal, its cookies are ignored.
pub struct Browser {
    pub peer: Peer,
    /// This server's public URL, or the one that the browser used if none is configured.
    pub base_url: String,
    /// The path and query of the page that the request came from.
    pub referrer: String,
    /// The id of the tenant that was last opened in any tab. It is empty if there is none.
    pub last_tenant: String,
    /// Proves that a user has signed in from this browser before.
    pub device_proof: Option<Secret>,
    /// What it has kept of a sign-in at the single sign-on provider.
    pub pending_sso: Option<Secret>,
    /// The language that the user chose on an earlier page.
    pub saved_language: Option<String>,
    /// The name of its time zone. It is empty until the console's script has run.
    pub time_zone: String,
    /// Whether the page that submitted the form was loaded over HTTPS.
    has_https_origin: bool,
}

impl Browser {
    pub fn from_parts(head: &Parts, links: &PortalLinks, is_portal: bool) -> Self {
        let headers = &head.headers;
        let cookie = |name| cookies::read(headers, name).filter(|_| !is_portal);
        let peer = Peer::of(head);
        let host = header(headers, HOST).unwrap_or_default();
        let has_https_origin = header(headers, ORIGIN).is_some_and(|url| url.starts_with("https:"));
        Self {
            peer,
            base_url: links.base_url(host, peer.is_secure || has_https_origin),
            referrer: header(headers, REFERER)
                .and_then(|url| Some(url.parse::<Uri>().ok()?.path_and_query()?.to_string()))
                .unwrap_or("/".into()),
            last_tenant: cookie(cookies::TENANT).unwrap_or_default(),
            device_proof: cookie(cookies::DEVICE).map(Secret::new),
            pending_sso: cookie(cookies::SSO).map(Secret::new),
            saved_language: cookie(cookies::LANGUAGE),
            time_zone: cookie(cookies::TIME_ZONE).unwrap_or_default(),
            has_https_origin,
        }
    }

    /// Returns whether a cookie that is set in the response can have the `Secure` attribute.
    pub fn is_over_https(&self) -> bool {
        self.base_url.starts_with("https:") && self.has_https_origin
    }
}
