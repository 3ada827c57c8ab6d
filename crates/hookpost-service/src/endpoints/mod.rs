//! Endpoints: the URLs that an app's events are sent to.

mod editor;
mod fields;
mod finder;
mod manage;
mod rules;
mod view;

pub(crate) use editor::EndpointEditor;
pub use fields::EndpointFields;
pub(crate) use finder::{EndpointFinder, require_active};
pub use manage::{Endpoints, NewSecret, Rotation};
pub(crate) use rules::{check_settings, choose_secret, limit_event_types};
pub use view::EndpointView;
