//! How the core's types are stored in columns. Each conversion is a storage format, so a change to
//! one needs a migration.

use super::value::{Column, Value};
use crate::error::Cause;
use hookpost_core::access::Role;
use hookpost_core::allowed_types::AllowedTypes;
use hookpost_core::audit::{AuditAction, HistoryCause};
use hookpost_core::breaker::CircuitId;
use hookpost_core::controls::Controls;
use hookpost_core::delivery::{DeliveryStatus, ErrorKind, Reason};
use hookpost_core::endpoint::{EndpointStatus, Ordering, TypePattern};
use hookpost_core::erasure::ErasureStatus;
use hookpost_core::event::Fingerprint;
use hookpost_core::ids::ErasureId;
use hookpost_core::ids::{
    AppId, AppKey, Cursor, DeliveryKey, EndpointId, EndpointKey, EventId, EventKey, EventType,
    Label, LaneId, NodeId, ProfileName, ReplayId, ReplayKey, SourceId, SourceKey, TenantId,
    TenantKey, TokenId, Uid, UrlKey, UserKey, Username,
};
use hookpost_core::inbound::{InboundOutcome, Pointers};
use hookpost_core::labels::{EventLabels, Metadata, NameSet};
use hookpost_core::lease::RecentLeases;
use hookpost_core::portal::PortalSettings;
use hookpost_core::replay::ReplayStatus;
use hookpost_core::retention::{RetentionPeriod, RetentionPolicy};
use hookpost_core::shard::Shard;
use hookpost_core::time::Timestamp;
use hookpost_core::transformation::EncodedRequest;
use serde_json::value::RawValue;
use std::net::IpAddr;
use std::sync::Arc;

column_types!(
    Integer: Timestamp, Cursor, TenantKey, AppKey, EndpointKey, EventKey, DeliveryKey, UserKey,
    ReplayKey, SourceKey, UrlKey
    => |own| own.0, |number| Self(number)
);
column_types!(
    Integer: Shard
    => |shard| shard.number(), |number| Shard::from_number(number).ok_or("it is out of range")?
);
column_types!(
    Text: TenantId, AppId, EventType, EventId, EndpointId, TokenId, ReplayId, NodeId, SourceId,
    Username, Uid, ProfileName, Label, Ordering, InboundOutcome, Role, EndpointStatus, DeliveryStatus,
    Reason, ErrorKind, ReplayStatus, AuditAction, HistoryCause, ErasureId,
        ErasureStatus, IpAddr
    => |own| own.to_string(), |text| text.parse()?
);
column_types!(
    Text: Vec<TypePattern>
    => |patterns| patterns.iter().map(ToString::to_string).collect::<Vec<_>>().join(" "),
    |text| text.split_whitespace().map(str::parse).collect::<Result<_, _>>()?
);
column_types!(Text: Box<RawValue> => |json| json.get().into(), |json| RawValue::from_string(json)?);
// These are text rather than `jsonb`, which would rewrite a filter's white space and numbers.
column_types!(
    Text: Controls, Metadata, Pointers, PortalSettings, RecentLeases
    => |own| serde_json::to_string(own).expect("settings can be written as JSON"),
    |json| serde_json::from_str(&json)?
);
column_types!(Text: EncodedRequest => |own| own.0.clone(), |json| Self(json));
column_types!(
    Integer: RetentionPeriod => |own| own.seconds.into(),
    |seconds| Self { seconds: seconds.try_into()? }
);
byte_array_column!(Fingerprint);

impl Column for AllowedTypes {
    const NULL: Value = Value::Text(None);

    fn to_value(&self) -> Value {
        self.0.to_value()
    }

    fn from_value(value: Value) -> Result<Self, Cause> {
        Column::from_value(value).map(Self)
    }
}

writable_row! {
    impl RetentionPolicy {
        events: Option<RetentionPeriod> = "retention",
        bodies: Option<RetentionPeriod> = "body_retention",
    }
}

/// The names are separated by spaces, and an empty set is null.
impl Column for NameSet {
    const NULL: Value = Value::Text(None);

    fn to_value(&self) -> Value {
        Value::Text(self.joined().map(Into::into))
    }

    fn from_value(value: Value) -> Result<Self, Cause> {
        Ok(Self::new(Option::<String>::from_value(value)?.unwrap_or_default().split_whitespace())?)
    }
}

row! {
    impl EventLabels {
        channels: NameSet,
        tags: NameSet,
        uid: Option<Uid>,
    }
}

row! {
    impl LaneId {
        app: AppKey = "app_key",
        endpoint: EndpointKey = "endpoint_key",
    }
}

row! {
    impl CircuitId {
        app: AppKey = "app_key",
        name: Arc<str>,
    }
}
