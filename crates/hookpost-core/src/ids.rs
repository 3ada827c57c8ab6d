//! Identifiers. An *id* is the text that users see. A *key* is the store's own number for a row,
//! and is never reused.
//!
//! An id is validated when it is parsed, and is printable ASCII, so it is safe in a header.

use crate::text::Invalid;
use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

const MAX_ID_LEN: usize = 128;

fn check_id(text: &str, punctuation: &str) -> Result<(), Invalid> {
    let well_formed = text.len() <= MAX_ID_LEN
        && text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || punctuation.contains(c));
    if well_formed {
        return Ok(());
    }
    let listed: String = punctuation.chars().flat_map(|c| [' ', c]).collect();
    Err(Invalid::new(format!(
        "must be 1 to {MAX_ID_LEN} characters from A-Z a-z 0-9{listed}, starting with a letter or digit"
    )))
}

/// Declares an id type, from the function that checks its text and the pattern that describes it.
macro_rules! id {
    ($(#[$doc:meta])* $name:ident, $check:expr, $pattern:expr) => {
        $(#[$doc])*
        #[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $name(Arc<str>);

        impl $name {
            /// Returns the id's text.
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl FromStr for $name {
            type Err = Invalid;

            fn from_str(text: &str) -> Result<Self, Invalid> {
                $check(text).map(|()| Self(text.into()))
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(&self.0)
            }
        }

        json_string!($name, |schema| schema.pattern(Some($pattern)));
    };
}

/// Declares id types. Each allows letters, digits and the given punctuation.
macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident with $punctuation:literal;)+) => {$(
        id! {
            $(#[$doc])*
            $name,
            |text| check_id(text, $punctuation),
            concat!("^[A-Za-z0-9][A-Za-z0-9", $punctuation, "]{0,127}$")
        }
    )+};
}

ids! {
    /// The id of a tenant, which owns apps.
    TenantId with "_.:-";
    /// The id of an app, which owns endpoints and events.
    AppId with "_.:-";
    /// The name of a kind of event, such as `order.paid`.
    EventType with "_.:-";
    /// The id of an event. It can't contain a dot, because Standard Webhooks signs
    /// `eventId.timestamp.body`.
    EventId with "_:-";
    /// The id of an access token. It is not the token's secret.
    TokenId with "_-";
    /// The id of a bulk replay.
    ReplayId with "_-";
    /// The id of an erasure.
    ErasureId with "_-";
    /// The id of a source, which receives inbound webhooks.
    SourceId with "_-";
    /// The id of one of a source's secrets.
    SecretId with "_-";
    /// The id of one server process in a cluster.
    NodeId with "_-";
    /// The name with which a user logs in.
    Username with "_.:@+-";
    /// The name of a built-in or custom profile.
    ProfileName with "_.-";
}

const MAX_UID_LEN: usize = 256;
const UID_PATTERN: &str = "^[A-Za-z0-9_.:-]{1,256}$";

fn check_uid(text: &str) -> Result<(), Invalid> {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "_.:-".contains(c);
    // A URL's path can't have a segment that is `.` or `..`.
    if text.len() <= MAX_UID_LEN && text.chars().all(is_allowed) && text.contains(|c| c != '.') {
        return Ok(());
    }
    Err(Invalid::new(format!(
        "must be 1 to {MAX_UID_LEN} characters from A-Z a-z 0-9 _ . : -, and not only dots"
    )))
}

id! {
    /// A name that a user has chosen for a record, and can use in place of its id.
    Uid, check_uid, UID_PATTERN
}

id! {
    /// The id of an endpoint. In a request, it can also be the endpoint's [`Uid`].
    EndpointId, check_uid, UID_PATTERN
}

impl EndpointId {
    /// Every endpoint's id starts with this, and no endpoint's uid does.
    pub const PREFIX: &str = "ep_";

    /// Returns the uid that it stands for, unless it is an id.
    pub fn as_uid(&self) -> Option<Uid> {
        (!self.0.starts_with(Self::PREFIX)).then(|| Uid(self.0.clone()))
    }
}

impl SourceId {
    /// Every source's id starts with this, and no source's uid does.
    pub const PREFIX: &str = "src_";
}

impl From<&Uid> for EndpointId {
    fn from(uid: &Uid) -> Self {
        Self(uid.0.clone())
    }
}

impl From<&AppId> for Uid {
    fn from(id: &AppId) -> Self {
        Self(id.0.clone())
    }
}

/// An app together with its tenant, written as `tenantId/appId`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct AppPath {
    /// The tenant's id.
    pub tenant: TenantId,
    /// The app's id.
    pub app: AppId,
}

impl FromStr for AppPath {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let parse = |(tenant, app): (&str, &str)| {
            Some(Self { tenant: tenant.parse().ok()?, app: app.parse().ok()? })
        };
        let rule = "must be a tenant's id and an app's id, such as default/shop";
        text.split_once('/').and_then(parse).ok_or_else(|| Invalid::new(rule))
    }
}

impl fmt::Display for AppPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.tenant, self.app)
    }
}

json_string!(AppPath, |schema| schema
    .pattern(Some("^[A-Za-z0-9][A-Za-z0-9_.:-]{0,127}/[A-Za-z0-9][A-Za-z0-9_.:-]{0,127}$")));

impl EventType {
    /// Returns the type that a test event has by default.
    pub fn test() -> Self {
        "hookpost.test".parse().expect("it is a valid event type")
    }

    /// Returns whether the type starts with `hookpost.`. Only Hookpost itself may publish those.
    pub fn is_reserved(&self) -> bool {
        self.0.starts_with("hookpost.")
    }
}

macro_rules! keys {
    ($($(#[$doc:meta])* $name:ident;)+) => {$(
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $name(pub i64);
    )+};
}

keys! {
    /// The store's key for a tenant.
    TenantKey;
    /// The store's key for an app.
    AppKey;
    /// The store's key for an endpoint.
    EndpointKey;
    /// The store's key for an event.
    EventKey;
    /// The store's key for a delivery. Users see it as `dlv_` and 16 hexadecimal digits.
    DeliveryKey;
    /// The store's key for a user.
    UserKey;
    /// The store's key for a bulk replay.
    ReplayKey;
    /// The store's key for a source.
    SourceKey;
    /// The store's key for a URL that an endpoint has or had.
    UrlKey;
}

/// Identifies a lane, which is one endpoint's queue of deliveries. Lane ids sort by app first, so
/// the lanes of one app are adjacent.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct LaneId {
    /// The endpoint's app, which decides the lane's shard.
    pub app: AppKey,
    /// The endpoint that the deliveries go to.
    pub endpoint: EndpointKey,
}

/// Lets users see a key, as a prefix and 16 hexadecimal digits. Only that exact spelling is parsed.
macro_rules! prefixed_key {
    ($name:ident, $prefix:literal, $message:literal) => {
        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, concat!($prefix, "{:016x}"), self.0)
            }
        }

        impl FromStr for $name {
            type Err = Invalid;

            fn from_str(text: &str) -> Result<Self, Invalid> {
                text.strip_prefix($prefix)
                    .and_then(|digits| i64::from_str_radix(digits, 16).ok())
                    .map(Self)
                    .filter(|key| key.0 >= 0 && key.to_string() == text)
                    .ok_or_else(|| Invalid::new($message))
            }
        }

        json_string!($name, |schema| schema.pattern(Some(concat!("^", $prefix, "[0-9a-f]{16}$"))));
    };
}

/// A position in a paginated list. The next page has the items with smaller keys.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Cursor(pub i64);

prefixed_key!(DeliveryKey, "dlv_", "must be a deliveryId from the log");
prefixed_key!(Cursor, "cur_", "must be the nextCursor of the previous page");

/// A name or a description, for people to read. It has at most 1,000 characters, and no NUL.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Label(String);

impl Label {
    const MAX_CHARS: usize = 1000;

    /// Returns the text.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for Label {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        if text.contains('\0') {
            return Err(Invalid::new("must not contain the NUL character"));
        }
        if text.chars().nth(Self::MAX_CHARS).is_some() {
            return Err(Invalid::new(format!("must be at most {} characters", Self::MAX_CHARS)));
        }
        Ok(Self(text.to_owned()))
    }
}

impl fmt::Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

json_string!(Label, |schema| schema.max_length(Some(Label::MAX_CHARS)));

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_keep_to_their_alphabet_and_length() {
        for good in ["a", "0", "A.b_c-d:e", &"x".repeat(128)] {
            assert!(good.parse::<AppId>().is_ok(), "{good}");
        }
        for bad in ["", "_a", ".a", "a b", " a", "a/b", "é", "a\n", &"x".repeat(129)] {
            assert!(bad.parse::<AppId>().is_err(), "{bad}");
        }
        assert!("a.b".parse::<EventId>().is_err());
    }

    #[test]
    fn a_delivery_id_has_one_spelling() {
        assert_eq!("dlv_00000000000000ff".parse(), Ok(DeliveryKey(255)));
        for bad in ["dlv_ff", "dlv_00000000000000FF", "cur_00000000000000ff", "255"] {
            assert!(bad.parse::<DeliveryKey>().is_err(), "{bad}");
        }
    }
}
