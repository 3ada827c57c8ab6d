//! Endpoints: the receivers of an app's events.

mod auth;
mod checker;
mod customer_edits;
mod editor;
mod fields;
mod finder;
mod manage;
mod rules;
mod secrets;
mod tls;
mod transformation;
mod view;

pub use auth::{AuthFields, AuthView};
pub(crate) use checker::EndpointChecker;
pub(crate) use customer_edits::guard_operators;
pub(crate) use editor::EndpointEditor;
pub use fields::EndpointFields;
pub(crate) use finder::{EndpointFinder, is_out_of_reach, require_active};
pub use manage::Endpoints;
pub(crate) use rules::{check_settings, choose_secret, limit_event_types, limit_patterns};
pub use secrets::{EndpointSecrets, HeaderValues, NewAccessToken, NewSecret, Rotation};
pub use tls::{CertificateInfo, TlsFields, TlsView};
pub(crate) use transformation::check_code;
pub use transformation::{TransformationFields, TransformationView};
pub use view::EndpointView;
