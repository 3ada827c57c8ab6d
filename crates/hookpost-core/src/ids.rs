//! Ids are what users see. Keys are the store's own numbers, which are never reused.

use crate::Invalid;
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
        "must be 1 to {MAX_ID_LEN} of A-Z a-z 0-9{listed}, starting with a letter or digit"
    )))
}

macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident with $punctuation:literal;)+) => {$(
        $(#[$doc])*
        #[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $name(Arc<str>);

        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl FromStr for $name {
            type Err = Invalid;

            fn from_str(text: &str) -> Result<Self, Invalid> {
                check_id(text, $punctuation).map(|()| Self(text.into()))
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(&self.0)
            }
        }

        json_string!($name, |schema| {
            schema.pattern(Some(concat!("^[A-Za-z0-9][A-Za-z0-9", $punctuation, "]{0,127}$")))
        });
    )+};
}

ids! {
    TenantId with "_.:-";
    AppId with "_.:-";
    EventType with "_.:-";
    /// Has no dot, because Standard Webhooks signs `eventId.timestamp.body`.
    EventId with "_:-";
    EndpointId with "_-";
    TokenId with "_-";
    ReplayId with "_-";
    SourceId with "_-";
    SecretId with "_-";
    NodeId with "_-";
    Username with "_.:@+-";
    ProfileName with "_-";
}

impl EventType {
    /// Only Hookpost itself publishes these.
    pub fn is_reserved(&self) -> bool {
        self.0.starts_with("hookpost.")
    }
}

macro_rules! keys {
    ($($name:ident),+) => {$(
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $name(pub i64);
    )+};
}

keys!(TenantKey, AppKey, EndpointKey, EventKey, DeliveryKey, UserKey, ReplayKey, SourceKey, UrlKey);

/// Identifies a lane, which is one endpoint's queue of deliveries. Lane ids sort by app first, so
/// the lanes of one app are adjacent.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct LaneId {
    /// The endpoint's app, which decides the lane's shard.
    pub app: AppKey,
    /// The endpoint that the deliveries go to.
    pub endpoint: EndpointKey,
}

/// A key that is also shown to users, behind a prefix.
macro_rules! shown_key {
    ($name:ident, $prefix:literal, $refusal:literal) => {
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
                    .ok_or_else(|| Invalid::new($refusal))
            }
        }

        json_string!($name, |schema| schema.pattern(Some(concat!("^", $prefix, "[0-9a-f]{16}$"))));
    };
}

/// A place in a list: the next page holds what has a smaller key.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Cursor(pub i64);

shown_key!(DeliveryKey, "dlv_", "must be a deliveryId from the log");
shown_key!(Cursor, "cur_", "must be the nextCursor of the page before");

/// Free text for people to read: a name or a description.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Label(String);

impl Label {
    const MAX_CHARS: usize = 1000;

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
