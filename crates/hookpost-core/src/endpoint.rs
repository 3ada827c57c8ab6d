//! An endpoint is a receiver of an app's events, together with its settings. A subscription is a
//! push endpoint of the `open` profile, which has exactly one event type.

use crate::callback_url::CallbackUrl;
use crate::controls::Controls;
use crate::delivery_method::{DeliveryMethod, EndpointKind};
use crate::event::Topic;
use crate::headers::{CustomHeaders, is_credential_header};
use crate::ids::{
    AppKey, EndpointId, EndpointKey, EventType, Label, LaneId, ProfileName, Uid, UrlKey,
};
use crate::labels::Metadata;
use crate::secret::Secret;
use crate::text::Invalid;
use crate::time::Timestamp;
use crate::transformation::Transformation;
use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

named_enum! {
    /// Whether an endpoint is sent its deliveries.
    EndpointStatus {
        /// Its deliveries are sent.
        Active = "ACTIVE",
        /// Its deliveries are dropped when their attempts would have started.
        Disabled = "DISABLED" | "INACTIVE",
    }
}

named_enum! {
    /// Which of an endpoint's deliveries are sent one at a time, oldest first.
    Ordering {
        /// Deliveries are sent concurrently, in no particular order.
        None = "NONE",
        /// All of the endpoint's deliveries are in one ordering group.
        Endpoint = "ENDPOINT",
        /// The deliveries of each `resourceId` are an ordering group. Events without one are not
        /// ordered.
        Resource = "RESOURCE",
    }
}

impl Ordering {
    /// Returns the name of a delivery's ordering group, or `None` if it is not ordered. Pass
    /// `always_ordered` for an event from a source that skips stale events; those are ordered by
    /// resource even if the endpoint asks for no ordering.
    pub fn group(self, resource_id: Option<&Arc<str>>, always_ordered: bool) -> Option<Arc<str>> {
        match self {
            Self::Endpoint => Some("".into()),
            Self::None if !always_ordered => None,
            Self::None | Self::Resource => resource_id.cloned(),
        }
    }
}

/// The parts of an endpoint that users can set.
#[derive(Debug, Clone)]
pub struct EndpointSettings {
    /// Whether its deliveries are pushed or pulled, and the settings for that.
    pub method: DeliveryMethod,
    /// The name of the profile that says how requests are signed and retried.
    pub profile: ProfileName,
    /// The event types that it subscribes to.
    pub event_types: Vec<TypePattern>,
    /// Whether it is active or disabled.
    pub status: EndpointStatus,
    /// The secret that signs its requests.
    pub secret: Secret,
    /// Secrets from before a rotation, newest first, each with the time until which it also signs.
    pub previous_secrets: Vec<(Secret, Timestamp)>,
    /// Whether its secret and most of its custom headers can be read back, as Svix's API allows.
    /// It is set when the endpoint is created.
    pub is_secret_readable: bool,
    /// Whether a customer has chosen where its events go. It then gets only those of the app's
    /// allowed event types.
    pub is_customer_managed: bool,
    /// Extra headers for every request.
    pub headers: CustomHeaders,
    /// How its events are changed before they are signed.
    pub transformation: Option<Transformation>,
    /// A note for people to read.
    pub description: Option<Label>,
    /// The operator's own name for it, which is unique in its app.
    pub uid: Option<Uid>,
    /// The operator's own keys and values.
    pub metadata: Metadata,
    /// Whether it is exempt from SSRF protection. Only an admin may set this.
    pub internal: bool,
    /// Which of its deliveries are sent in order.
    pub ordering: Ordering,
    /// Its rate limit, filter, pause and other optional controls.
    pub controls: Controls,
}

impl ProfileName {
    /// Returns whether the endpoints of this profile are subscriptions, which each have exactly one
    /// event type.
    pub fn is_subscription_profile(&self) -> bool {
        self.as_str() == EndpointSettings::SUBSCRIPTION_PROFILE
    }
}

impl EndpointSettings {
    /// The name of the profile whose endpoints are subscriptions.
    pub const SUBSCRIPTION_PROFILE: &str = "open";

    /// Returns the settings of an active endpoint that subscribes to every event type.
    pub fn new(method: impl Into<DeliveryMethod>, profile: ProfileName, secret: Secret) -> Self {
        Self {
            method: method.into(),
            profile,
            event_types: vec![TypePattern::All],
            status: EndpointStatus::Active,
            secret,
            previous_secrets: Vec::new(),
            is_secret_readable: false,
            is_customer_managed: false,
            uid: None,
            metadata: Metadata::default(),
            headers: CustomHeaders::default(),
            transformation: None,
            description: None,
            internal: false,
            ordering: Ordering::None,
            controls: Controls::default(),
        }
    }

    /// Returns the URL of a push endpoint.
    pub fn url(&self) -> Option<&CallbackUrl> {
        self.method.push().map(|push| &push.url)
    }

    /// Returns the URL of a push endpoint, with any password masked.
    pub fn masked_url(&self) -> Option<String> {
        self.url().map(CallbackUrl::masked)
    }

    /// Returns the JSON names of the settings that have secrets for its URL's host. They must be
    /// given again for another host. Otherwise, anyone who may change the URL could read or use them
    /// by pointing it at their own server.
    pub fn secrets_for_host(&self) -> impl Iterator<Item = &'static str> {
        let push = self.method.push();
        let settings = [
            ("headers", self.headers.iter().any(|(name, _)| !self.is_header_readable(name))),
            ("auth", push.is_some_and(|push| push.auth.is_some())),
            (
                "tls",
                push.and_then(|push| push.tls.as_ref()).is_some_and(|tls| tls.identity.is_some()),
            ),
            (
                "transformation",
                self.transformation.as_ref().is_some_and(|it| it.secret().is_some()),
            ),
        ];
        settings.into_iter().filter_map(|(name, has_secret)| has_secret.then_some(name))
    }

    /// Returns whether the value of a custom header can be read back.
    pub fn is_header_readable(&self, name: &str) -> bool {
        self.is_secret_readable && !is_credential_header(name)
    }

    /// Returns whether consumers pull its deliveries.
    pub fn is_pull(&self) -> bool {
        self.method.kind() == EndpointKind::Pull
    }

    /// Returns whether the endpoint is a subscription.
    pub fn is_subscription(&self) -> bool {
        self.profile.is_subscription_profile() && !self.is_pull()
    }

    /// Returns a subscription's event type, or `None` for any other endpoint.
    pub fn subscribed_type(&self) -> Option<&EventType> {
        Self::subscribed_type_of(self.method.kind(), &self.profile, &self.event_types)
    }

    /// Like [`Self::subscribed_type`], for a caller that has only these three settings.
    pub fn subscribed_type_of<'a>(
        kind: EndpointKind,
        profile: &ProfileName,
        event_types: &'a [TypePattern],
    ) -> Option<&'a EventType> {
        match (kind, event_types) {
            (EndpointKind::Push, [TypePattern::Exact(name)])
                if profile.is_subscription_profile() =>
            {
                Some(name)
            }
            _ => None,
        }
    }

    /// Returns whether its status is `ACTIVE`. A paused endpoint is still active.
    pub fn is_active(&self) -> bool {
        self.status == EndpointStatus::Active
    }

    /// Returns whether it wants such an event, whatever its status and its filter.
    pub fn subscribes_to(&self, topic: Topic<'_>) -> bool {
        self.event_types.iter().any(|pattern| pattern.matches(topic.event_type))
            && self.controls.accepts(topic)
    }
}

/// An endpoint as it is stored: its settings, and the state that Hookpost maintains.
#[derive(Debug, Clone)]
pub struct Endpoint {
    /// Its key in the store.
    pub key: EndpointKey,
    /// The id that users see.
    pub id: EndpointId,
    /// The app that it belongs to.
    pub app: AppKey,
    /// What users have set.
    pub settings: EndpointSettings,
    /// Increases with every change to its settings.
    pub revision: i64,
    /// The number of failed attempts since the last success or PUT.
    pub failure_count: u32,
    /// The time of the first failure since the last success.
    pub failing_since: Option<Timestamp>,
    /// Until when the receiver has asked, with a 429, to be sent nothing.
    pub held_until: Option<Timestamp>,
    /// Increases when a user ends the hold, so that a copy of it in memory ends too.
    pub hold_generation: i64,
    /// Whether its pending deliveries are still being moved into the ordering groups of a new
    /// `ordering`. Nothing may be sent to it meanwhile.
    pub is_regrouping: bool,
    /// The key by which the log refers to its current URL.
    pub url_key: UrlKey,
    /// When it was created.
    pub created_at: Timestamp,
    /// When its settings were last saved.
    pub updated_at: Timestamp,
}

impl Endpoint {
    /// Returns the id of its queue in the scheduler.
    pub fn lane(&self) -> LaneId {
        LaneId { app: self.app, endpoint: self.key }
    }
}

/// A pattern that selects event types. Matching is case-sensitive.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum TypePattern {
    /// `*` matches every type.
    All,
    /// `order.*` matches every type that starts with `order.`, but not `order` itself.
    Prefix(EventType),
    /// A type's name matches only that type.
    Exact(EventType),
}

impl TypePattern {
    /// Returns whether the pattern selects this event type.
    pub fn matches(&self, event_type: &EventType) -> bool {
        match self {
            Self::All => true,
            Self::Prefix(prefix) => event_type
                .as_str()
                .strip_prefix(prefix.as_str())
                .is_some_and(|r| r.starts_with('.')),
            Self::Exact(name) => name == event_type,
        }
    }

    /// Returns whether the pattern selects every type that `other` does.
    pub fn covers(&self, other: &Self) -> bool {
        match other {
            _ if self == other => true,
            Self::All => false,
            Self::Prefix(name) => !matches!(self, Self::Exact(_)) && self.matches(name),
            Self::Exact(name) => self.matches(name),
        }
    }
}

impl FromStr for TypePattern {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let pattern = match text.strip_suffix(".*") {
            _ if text == "*" => Ok(Self::All),
            Some(prefix) => prefix.parse().map(Self::Prefix),
            None => text.parse().map(Self::Exact),
        };
        pattern.map_err(|rule| Invalid::new(format!("{rule}, or a pattern such as order.*")))
    }
}

impl fmt::Display for TypePattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::All => f.write_str("*"),
            Self::Prefix(prefix) => write!(f, "{prefix}.*"),
            Self::Exact(name) => name.fmt(f),
        }
    }
}

json_string!(TypePattern, |schema| {
    schema.pattern(Some(r"^(\*|[A-Za-z0-9][A-Za-z0-9_.:-]{0,127}(\.\*)?)$"))
});

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_prefix_ends_at_a_dot() {
        let pattern: TypePattern = "order.*".parse().unwrap();
        let matches = |name: &str| pattern.matches(&name.parse().unwrap());
        assert!(matches("order.paid") && matches("order.item.added"));
        assert!(!matches("order") && !matches("orders.paid") && !matches("Order.paid"));
        for bad in ["order*", "*.paid", "order.*.paid", ".*", ""] {
            assert!(bad.parse::<TypePattern>().is_err(), "{bad}");
        }
    }
}
