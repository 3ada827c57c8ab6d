//! Chooses the transport for an endpoint.

use super::http::{HttpClient, HttpPush};
use super::interface::Receiver;
use hookpost_core::endpoint::Endpoint;
use hookpost_core::profile::{Profiles, UnknownProfile};
use hookpost_core::request::TemplateError;
use hookpost_core::scheduler::Target;
use hookpost_store::App;
use std::sync::Arc;

/// Why nothing can be sent to an endpoint.
#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    /// The config file does not define the endpoint's profile.
    #[error(transparent)]
    Profile(#[from] UnknownProfile),
    /// No HTTP request can be built from the endpoint's settings.
    #[error(transparent)]
    Http(#[from] TemplateError),
}

/// The transports that this node has, and what their endpoints share.
#[derive(Clone)]
pub struct Transports {
    pub(crate) profiles: Profiles,
    pub(crate) http: Arc<HttpClient>,
}

impl Transports {
    /// Makes an endpoint of `app` ready for sending. It does no I/O.
    pub fn open(&self, app: &App, endpoint: Endpoint) -> Result<Target<Receiver>, OpenError> {
        let profile = self.profiles.of(&endpoint)?;
        let transport = HttpPush::new(self.http.clone(), &app.id, &endpoint.settings, profile)?;
        let receiver = Receiver { app_id: app.id.clone(), transport: Box::new(transport) };
        Ok(Target::new(endpoint, app.tenant, profile, receiver))
    }
}
