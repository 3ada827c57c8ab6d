//! A module for each page, with the actions that its buttons and forms post to.

pub mod account;
pub mod app_settings;
pub mod apps;
pub mod backlog;
pub mod deliveries;
pub mod endpoint;
pub mod endpoint_actions;
mod endpoint_controls;
pub mod endpoint_form;
pub mod endpoints;
pub mod event;
pub mod event_types;
pub mod events;
pub mod export;
mod filter_preview;
pub mod history;
pub mod nodes;
pub mod overview;
pub mod recovery;
pub mod reference;
mod replay_count;
pub mod replay_form;
pub mod replays;
pub mod search;
pub mod sign_in;
pub mod source;
pub mod sources;
pub mod subscriptions;
pub mod tenants;
pub mod tokens;
pub mod users;

/// What nearly every page needs.
mod prelude {
    pub(super) use crate::console::Routes;
    pub(super) use crate::console::edit::Edit;
    pub(super) use crate::console::handler::{Reply, act, show};
    pub(super) use crate::console::values::{Values, parse_field};
    pub(super) use crate::console::view::form::Form;
    pub(super) use crate::console::view::layout::Page;
    pub(super) use crate::console::view::parts::*;
    pub(super) use crate::console::view::states;
    pub(super) use crate::console::visit::{V, Visit, segment};
    pub(super) use hookpost_service::access::{AppScope, Developer, Portal};
    pub(super) use hookpost_service::error::Result;
    pub(super) use maud::{Markup, html};
}
