//! The state that all handlers share.

use hookpost_service::Services;
use hookpost_service::limits::RequestLimits;
use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;
use utoipa_axum::router::OpenApiRouter;

/// The settings that handlers need.
pub struct Config {
    /// The limits on the size of requests.
    pub limits: RequestLimits,
    /// The origins that may show the portal in a frame.
    pub portal_origins: Vec<String>,
    /// How long the log keeps an event.
    pub retention: Duration,
}

/// The routers' state. It dereferences to the [`Services`].
#[derive(Clone)]
pub struct AppState(Arc<(Services, Config)>);

pub type State = axum::extract::State<AppState>;

/// Routes, with their part of the OpenAPI document.
pub type Routes = OpenApiRouter<AppState>;

impl AppState {
    /// Creates the state. Its clones share the same services and settings.
    pub fn new(services: Services, config: Config) -> Self {
        Self(Arc::new((services, config)))
    }

    pub(crate) fn config(&self) -> &Config {
        &self.0.1
    }
}

impl Deref for AppState {
    type Target = Services;

    fn deref(&self) -> &Services {
        &self.0.0
    }
}
