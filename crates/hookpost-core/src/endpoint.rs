use crate::Invalid;
use crate::callback_url::CallbackUrl;
use crate::controls::Controls;
use crate::headers::CustomHeaders;
use crate::ids::{AppKey, EndpointId, EndpointKey, EventType, Label, LaneId, ProfileName, UrlKey};
use crate::secret::Secret;
use crate::time::Timestamp;
use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

named_enum! {
    EndpointStatus {
        Active = "ACTIVE",
        Disabled = "DISABLED" | "INACTIVE",
    }
}

named_enum! {
    /// Which of an endpoint's deliveries go one at a time, oldest first.
    Ordering {
        None = "NONE",
        Endpoint = "ENDPOINT",
        Resource = "RESOURCE",
    }
}

impl Ordering {
    /// The name of the line that a delivery must wait in, if any. The events of a source that skips
    /// what is stale are `always_ordered` by resource.
    pub fn group(self, resource_id: Option<&Arc<str>>, always_ordered: bool) -> Option<Arc<str>> {
        match self {
            Self::Endpoint => Some("".into()),
            Self::None if !always_ordered => None,
            Self::None | Self::Resource => resource_id.cloned(),
        }
    }
}

/// What users can set on an endpoint.
#[derive(Debug, Clone)]
pub struct EndpointSettings {
    pub url: CallbackUrl,
    pub profile: ProfileName,
    pub event_types: Vec<TypePattern>,
    pub status: EndpointStatus,
    pub secret: Secret,
    /// The secret before the last rotation, and until when it signs too.
    pub previous_secret: Option<(Secret, Timestamp)>,
    pub headers: CustomHeaders,
    pub description: Option<Label>,
    /// Exempt from the callback rule.
    pub internal: bool,
    pub ordering: Ordering,
    pub controls: Controls,
}

impl ProfileName {
    /// Each endpoint of such a profile takes exactly one event type.
    pub fn is_subscription_profile(&self) -> bool {
        self.as_str() == EndpointSettings::SUBSCRIPTION_PROFILE
    }
}

impl EndpointSettings {
    pub const SUBSCRIPTION_PROFILE: &str = "open";

    /// An active endpoint that wants every event type.
    pub fn new(url: CallbackUrl, profile: ProfileName, secret: Secret) -> Self {
        Self {
            url,
            profile,
            event_types: vec![TypePattern::All],
            status: EndpointStatus::Active,
            secret,
            previous_secret: None,
            headers: CustomHeaders::default(),
            description: None,
            internal: false,
            ordering: Ordering::None,
            controls: Controls::default(),
        }
    }

    pub fn is_subscription(&self) -> bool {
        self.profile.is_subscription_profile()
    }

    /// The one event type of a subscription.
    pub fn subscribed_type(&self) -> Option<&EventType> {
        Self::subscribed_type_of(&self.profile, &self.event_types)
    }

    pub fn subscribed_type_of<'a>(
        profile: &ProfileName,
        event_types: &'a [TypePattern],
    ) -> Option<&'a EventType> {
        match event_types {
            [TypePattern::Exact(event_type)] if profile.is_subscription_profile() => {
                Some(event_type)
            }
            _ => None,
        }
    }

    pub fn is_active(&self) -> bool {
        self.status == EndpointStatus::Active
    }

    /// Whether it subscribes to this type, active or not.
    pub fn subscribes_to(&self, event_type: &EventType) -> bool {
        self.event_types.iter().any(|pattern| pattern.matches(event_type))
    }
}

#[derive(Debug, Clone)]
pub struct Endpoint {
    pub key: EndpointKey,
    pub id: EndpointId,
    pub app: AppKey,
    pub settings: EndpointSettings,
    /// Grows with every change.
    pub revision: i64,
    /// Failed attempts since the last success or PUT.
    pub failure_count: u32,
    /// The first failure since the last success.
    pub failing_since: Option<Timestamp>,
    /// Names its present URL in the log.
    pub url_key: UrlKey,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
}

impl Endpoint {
    pub fn lane(&self) -> LaneId {
        LaneId { app: self.app, endpoint: self.key }
    }
}

/// Which event types an endpoint wants: a name, `prefix.*`, or `*` for all.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum TypePattern {
    All,
    Prefix(EventType),
    Exact(EventType),
}

impl TypePattern {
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
