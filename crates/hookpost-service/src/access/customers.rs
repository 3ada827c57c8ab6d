//! What the operator's customers are limited to: an app's allowed event types, and the profiles
//! that its tenant offers.

use super::scopes::AppScope;
use crate::error::{Code, Error, Result};
use hookpost_core::advice::without_flags;
use hookpost_core::allowed_types::AllowedTypes;
use hookpost_core::endpoint::EndpointSettings;
use hookpost_core::ids::{EventType, ProfileName};
use std::fmt::Display;

/// The profile of a new endpoint, unless it, its app or its tenant names another.
const DEFAULT_PROFILE: &str = "standard";

impl<N> AppScope<N> {
    /// Returns the types that this caller is limited to, or `None` if they may have all.
    pub(crate) fn allowed_types(&self) -> Option<&AllowedTypes> {
        self.app().settings.allowed_event_types.as_ref().filter(|_| self.caller().is_customer())
    }

    /// Returns whether this caller may have events of the type.
    pub(crate) fn allows(&self, event_type: &EventType) -> bool {
        self.allowed_types().is_none_or(|allowed| allowed.allows(event_type))
    }

    /// Fails unless this caller may have events of the type.
    pub(crate) fn require_allowed(&self, event_type: &EventType) -> Result<()> {
        if self.allows(event_type) { Ok(()) } else { Err(not_allowed("eventType", event_type)) }
    }

    /// Returns whether the app's customers can choose this profile.
    pub fn offers(&self, profile: &str) -> bool {
        let own = self.app().settings.default_profile.as_ref();
        self.portal().offers(profile) || own.is_some_and(|own| own.as_str() == profile)
    }

    /// Returns whether this caller can create subscriptions, which use the `open` profile.
    pub fn has_subscriptions(&self) -> bool {
        !self.caller().is_customer() || self.offers(EndpointSettings::SUBSCRIPTION_PROFILE)
    }

    /// Returns the name of the profile for a new endpoint that names none.
    pub fn default_profile(&self) -> &str {
        let portal = self.portal();
        let needs_other = self.caller().is_customer() && !portal.offers(DEFAULT_PROFILE);
        let first_offered = portal.profiles.iter().flatten().next().filter(|_| needs_other);
        let named =
            self.app().settings.default_profile.as_ref().or(portal.default_profile.as_ref());
        named.or(first_offered).map_or(DEFAULT_PROFILE, ProfileName::as_str)
    }

    /// Removes advice about the server's flags from a message, if this caller is a customer.
    pub(crate) fn adapt(&self, message: &mut String) {
        if self.caller().is_customer() {
            message.truncate(without_flags(message).len());
        }
    }
}

pub fn not_allowed(field: &str, name: impl Display) -> Error {
    Code::TypeNotAllowed
        .error(format!("{name} is not among this app's allowed event types"))
        .at(field)
}
