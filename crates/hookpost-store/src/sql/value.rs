//! How the domain's types are kept in columns.

use bytes::Bytes;
use hookpost_core::access::Role;
use hookpost_core::delivery::{DeliveryStatus, ErrorKind, Reason};
use hookpost_core::endpoint::{EndpointStatus, Ordering, TypePattern};
use hookpost_core::event::Fingerprint;
use hookpost_core::filter::Filter;
use hookpost_core::history::{HistoryAction, HistoryCause};
use hookpost_core::ids::*;
use hookpost_core::inbound::{InboundOutcome, Pointers};
use hookpost_core::replay::ReplayStatus;
use hookpost_core::shard::Shard;
use hookpost_core::time::Timestamp;
use hookpost_verify::Scheme;
use serde_json::value::RawValue;
use std::sync::Arc;

/// A null keeps its type, which some databases insist on.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Value {
    Integer(Option<i64>),
    Text(Option<String>),
    Blob(Option<Bytes>),
}

pub trait Column: Sized {
    const NULL: Value;

    fn to_value(&self) -> Value;

    fn from_value(value: Value) -> Option<Self>;
}

impl<T: Column> Column for Option<T> {
    const NULL: Value = T::NULL;

    fn to_value(&self) -> Value {
        self.as_ref().map_or(T::NULL, T::to_value)
    }

    fn from_value(value: Value) -> Option<Self> {
        match value {
            Value::Integer(None) | Value::Text(None) | Value::Blob(None) => Some(None),
            value => T::from_value(value).map(Some),
        }
    }
}

/// For passing values; a reference is never read back.
impl<T: Column> Column for &T {
    const NULL: Value = T::NULL;

    fn to_value(&self) -> Value {
        T::to_value(self)
    }

    fn from_value(_: Value) -> Option<Self> {
        None
    }
}

macro_rules! columns {
    ($kind:ident: $($type:ty),+ => |$own:ident| $to:expr, |$stored:ident| $from:expr) => {$(
        impl Column for $type {
            const NULL: Value = Value::$kind(None);

            fn to_value(&self) -> Value {
                let $own = self;
                Value::$kind(Some($to))
            }

            fn from_value(value: Value) -> Option<Self> {
                let Value::$kind(Some($stored)) = value else { return None };
                $from
            }
        }
    )+};
}

columns!(Integer: i64 => |number| *number, |number| Some(number));
columns!(Integer: u16, u32, u64, usize => |number| *number as i64, |number| number.try_into().ok());
columns!(Integer: Shard => |shard| shard.number(), |number| Shard::from_number(number));
columns!(Integer: bool => |flag| i64::from(*flag), |number| Some(number != 0));
columns!(
    Integer: Timestamp, Cursor, TenantKey, AppKey, EndpointKey, EventKey, DeliveryKey, UserKey, ReplayKey, SourceKey, UrlKey
    => |own| own.0, |number| Some(Self(number))
);
columns!(Text: String, Arc<str> => |text| text.to_string(), |text| Some(text.as_str().into()));
columns!(
    Text: TenantId, AppId, EventType, EventId, EndpointId, TokenId, ReplayId, NodeId, SourceId, Ordering, InboundOutcome, Username, ProfileName,
    Label, Role, EndpointStatus, DeliveryStatus, Reason, ErrorKind, ReplayStatus, HistoryAction, HistoryCause
    => |own| own.to_string(), |text| text.parse().ok()
);
columns!(
    Text: Vec<TypePattern>
    => |patterns| patterns.iter().map(ToString::to_string).collect::<Vec<_>>().join(" "),
    |text| text.split_whitespace().map(|pattern| pattern.parse().ok()).collect()
);
columns!(Text: Box<RawValue> => |json| json.get().into(), |json| RawValue::from_string(json).ok());
columns!(
    Text: Filter
    => |filter| filter.json().get().into(), |json| Filter::new(RawValue::from_string(json).ok()?).ok()
);
columns!(Text: Scheme => |scheme| scheme.name().into(), |name| name.parse().ok());
columns!(
    Text: Pointers
    => |pointers| serde_json::to_string(pointers).expect("strings are valid JSON"),
    |json| serde_json::from_str(&json).ok()
);
columns!(Blob: Bytes => |bytes| bytes.clone(), |bytes| Some(bytes));
columns!(
    Blob: Fingerprint, crate::TokenHash
    => |own| Bytes::copy_from_slice(&own.0), |bytes| bytes[..].try_into().ok().map(Self)
);
