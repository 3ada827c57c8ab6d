//! Where an endpoint's requests go, and how its connections are made.

use hookpost_core::callback_url::CallbackUrl;
use hookpost_core::endpoint::EndpointSettings;
use hookpost_core::profile::Profile;
use std::sync::Arc;
use std::time::Duration;

pub struct Destination {
    pub url: CallbackUrl,
    pub origin: Origin,
    pub connect_timeout: Duration,
    pub read_timeout: Duration,
}

/// Requests may share a connection only if all of this is the same.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Origin {
    pub authority: Arc<str>,
    pub is_https: bool,
    pub title_case: bool,
    /// A connection that skipped the SSRF protection must not be reused for another endpoint.
    pub internal: bool,
}

impl Destination {
    pub fn new(settings: &EndpointSettings, profile: &Profile) -> Self {
        Self {
            url: settings.url.clone(),
            origin: Origin {
                authority: settings.url.authority().into(),
                is_https: settings.url.is_https(),
                title_case: profile.signing.headers.are_title_case(),
                internal: settings.internal,
            },
            connect_timeout: profile.http.connect_timeout,
            read_timeout: profile.http.read_timeout,
        }
    }
}
