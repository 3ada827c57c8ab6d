//! Delivery controls: the optional settings of an endpoint that limit, filter or pause its
//! deliveries. Each control is off by default.
//!
//! # Adding a control
//!
//! Add one entry to the list in [`with_controls!`](crate::with_controls). That gives it a field in
//! [`Controls`], in the API's request and reply, in the OpenAPI document and in the history. The
//! store keeps [`Controls`] as JSON, so it needs no change. To let people set the control without
//! the API, add a field and its messages to the console's form, and a flag to `hookpost endpoint`.

use crate::event::Topic;
use crate::filter::{Filter, FilterError, Filterable};
use crate::ids::SourceId;
use crate::labels::NameSet;
use crate::time::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use std::time::Duration;

/// 366 days.
const MAX_SECONDS: u32 = 31_622_400;
const MAX_SOURCES: usize = 100;

/// Calls the given macro with the list of all controls. This is the only place that declares them.
///
/// An entry has the control's description for the OpenAPI document, its Rust and JSON names, and:
///
/// - `stored`: its type in [`Controls`].
/// - `request`: its type in a request, after any attributes for its OpenAPI schema. Make it wide
///   enough that a value out of range reaches the rule, which has the better error message.
/// - `reply`: its type in a reply, which is converted from `stored` with `From`.
/// - `rule`: a function that takes the JSON name and the requested value, and returns the value to
///   store or an [`InvalidControl`].
///
/// Sharing a struct through `#[serde(flatten)]` would be simpler, but a flattened struct can't
/// contain a `RawValue`, and it hides unknown fields from the check that rejects them.
#[macro_export]
macro_rules! with_controls {
    ($callback:ident) => {
        $callback! {
            /// The maximum number of attempts that start within any one second. `null` means no
            /// limit.
            rate_limit_per_second as "rateLimitPerSecond" {
                stored: u32,
                #[schema(minimum = 1, maximum = 100_000)]
                request: u64,
                reply: u32,
                rule: from_one_to(100_000),
            }

            /// The maximum number of attempts in progress at the same time. `null` means the
            /// default, which is 64, or 5,000 leases for a pull endpoint.
            max_concurrency as "maxConcurrency" {
                stored: u32,
                #[schema(minimum = 1, maximum = 1000)]
                request: u64,
                reply: u32,
                rule: from_one_to(1000),
            }

            /// A JSON pattern that an event's body must match to be delivered, such as
            /// `{"data":{"amount":{"$gte":100}}}`. `null` means no filter.
            filter as "filter" {
                stored: $crate::filter::Filter,
                #[schema(value_type = Option<Object>)]
                request: Box<serde_json::value::RawValue>,
                #[schema(value_type = Option<Object>)]
                reply: Box<serde_json::value::RawValue>,
                rule: compile_filter,
            }

            /// The ids of the app's sources whose events the endpoint gets. It then gets no
            /// published events. `null` means all events, wherever they came from.
            source_ids as "sourceIds" {
                stored: Vec<$crate::ids::SourceId>,
                #[schema(min_items = 1, max_items = 100)]
                request: Vec<$crate::ids::SourceId>,
                reply: Vec<$crate::ids::SourceId>,
                rule: distinct_sources,
            }

            /// The endpoint gets only events that have one of these channels. `null` means all
            /// events, with or without channels.
            channels as "channels" {
                stored: $crate::labels::NameSet,
                request: $crate::labels::NameSet,
                reply: $crate::labels::NameSet,
                rule: some_channels,
            }
            /// Pauses the endpoint until this time. Its deliveries wait without using up their
            /// attempts.
            paused_until as "pausedUntil" {
                stored: $crate::time::Timestamp,
                request: $crate::time::Timestamp,
                reply: $crate::time::Timestamp,
                rule: any_value,
            }

            /// Disables the endpoint automatically after it has failed for this many seconds
            /// without a success. `null` means never.
            disable_after_seconds as "disableAfterSeconds" {
                stored: u32,
                #[schema(minimum = 1, maximum = 31_622_400)]
                request: u64,
                reply: u32,
                rule: from_one_to(MAX_SECONDS),
            }

            /// Fails a delivery, with the reason `EXPIRED`, once it has been pending for this many
            /// seconds. For a scheduled event, they count from its `deliverAt`. `null` means never.
            expire_after_seconds as "expireAfterSeconds" {
                stored: u32,
                #[schema(minimum = 1, maximum = 31_622_400)]
                request: u64,
                reply: u32,
                rule: from_one_to(MAX_SECONDS),
            }

            /// Deletes a pull endpoint once no consumer has asked for its deliveries for this many
            /// seconds. `null` means never.
            delete_after_idle_seconds as "deleteAfterIdleSeconds" {
                stored: u32,
                #[schema(minimum = 1, maximum = 31_622_400)]
                request: u64,
                reply: u32,
                rule: from_one_to(MAX_SECONDS),
            }
        }
    };
}

/// Declares [`Controls`] and [`validate`] from the list of controls.
macro_rules! declare_controls {
    ($(
        $(#[$doc:meta])* $name:ident as $json_name:tt {
            stored: $stored:ty,
            $(#[$request_schema:meta])* request: $request:ty,
            $(#[$reply_schema:meta])* reply: $reply:ty,
            rule: $rule:expr,
        }
    )+) => {
        /// The controls of one endpoint. `None` means that a control is off.
        ///
        /// The store keeps this type's JSON, so a control's JSON name must never change. A name
        /// that is missing from the JSON is read as `None`.
        #[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
        #[serde(default)]
        pub struct Controls {
            $(
                $(#[$doc])*
                #[serde(rename = $json_name)]
                pub $name: Option<$stored>,
            )+
        }

        impl Controls {
            /// Returns the JSON names of the controls that are different in `other`.
            pub fn differences(&self, other: &Self) -> impl Iterator<Item = &'static str> {
                [$((self.$name != other.$name).then_some($json_name)),+].into_iter().flatten()
            }
        }

        /// One function for each control, which applies its rule to a value from a request.
        pub mod validate {
            use super::*;

            $(
                #[doc = concat!("Checks a value for `", $json_name, "`, and returns it as stored.")]
                pub fn $name(value: $request) -> Result<$stored, InvalidControl> {
                    $rule($json_name, value)
                }
            )+
        }
    };
}

with_controls!(declare_controls);

impl Controls {
    /// The limit on concurrent attempts for an endpoint that doesn't set `max_concurrency`.
    pub const DEFAULT_CONCURRENCY: u32 = 64;
    /// The same for a pull endpoint. It is higher, because a lease takes no memory or connection.
    pub const DEFAULT_LEASES: u32 = 5000;

    /// Returns the time such that a delivery has expired at `now` if it has been pending since then
    /// or longer.
    pub fn expiry_cutoff(&self, now: Timestamp) -> Option<Timestamp> {
        Some(now - Duration::from_secs(self.expire_after_seconds?.into()))
    }

    /// Returns how long a pull endpoint is kept without a consumer, unless that is for ever.
    pub fn idle_limit(&self) -> Option<Duration> {
        Some(Duration::from_secs(self.delete_after_idle_seconds?.into()))
    }

    /// Returns whether it wants an event with this source and these channels.
    pub fn accepts(&self, Topic { source, channels, .. }: Topic<'_>) -> bool {
        self.source_ids.as_ref().is_none_or(|ids| source.is_some_and(|id| ids.contains(id)))
            && self.channels.as_ref().is_none_or(|own| own.intersects(channels))
    }

    /// Returns whether [`Self::passes_filter`] can reject anything. If not, a caller need not load
    /// the body.
    pub fn has_filter(&self) -> bool {
        self.filter.is_some()
    }

    /// Returns whether an event with this body is delivered. Routing and replays both decide by
    /// this alone.
    pub fn passes_filter(&self, body: &(impl Filterable + ?Sized)) -> bool {
        self.filter.as_ref().is_none_or(|filter| body.matches(filter))
    }

    /// Returns when the pause ends, or `None` if the endpoint is not paused at `now`.
    pub fn pause_at(&self, now: Timestamp) -> Option<Timestamp> {
        self.paused_until.filter(|&until| now < until)
    }

    /// Returns whether a failure at `now` disables an endpoint that has had no success since
    /// `failing_since`. After a pause, the time is counted from the end of the pause.
    pub fn has_failed_too_long(&self, failing_since: Timestamp, now: Timestamp) -> bool {
        let since = self.paused_until.map_or(failing_since, |until| until.max(failing_since));
        self.disable_after_seconds
            .is_some_and(|seconds| since + Duration::from_secs(seconds.into()) <= now)
    }
}

/// Why a value for a control is not valid.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{field} {rule}")]
pub struct InvalidControl {
    /// The control's JSON name, or the path to the invalid part of its value.
    pub field: String,
    /// What is wrong, worded to follow the field's name.
    pub rule: String,
}

/// The rule for a whole number from 1 to `max`.
fn from_one_to(max: u32) -> impl Fn(&str, u64) -> Result<u32, InvalidControl> {
    move |name, value| match u32::try_from(value) {
        Ok(value) if (1..=max).contains(&value) => Ok(value),
        _ => Err(InvalidControl {
            field: name.into(),
            rule: format!("must be from 1 to {max}, or null"),
        }),
    }
}

/// The rule for a control that accepts every value of its type.
fn any_value<T>(_name: &str, value: T) -> Result<T, InvalidControl> {
    Ok(value)
}

/// An empty list is refused, because it could mean either no events or all of them.
fn distinct_sources(name: &str, ids: Vec<SourceId>) -> Result<Vec<SourceId>, InvalidControl> {
    if !(1..=MAX_SOURCES).contains(&ids.len()) {
        let rule = format!("must have 1 to {MAX_SOURCES} entries, or be null for all events");
        return Err(InvalidControl { field: name.into(), rule });
    }
    let first_times = ids.iter().enumerate().filter(|(index, id)| !ids[..*index].contains(id));
    Ok(first_times.map(|(_, id)| id.clone()).collect())
}

/// An empty list is refused, as it is for sources.
fn some_channels(name: &str, channels: NameSet) -> Result<NameSet, InvalidControl> {
    let rule = "must have at least one name, or be null for all events".into();
    Some(channels).filter(|it| !it.is_empty()).ok_or(InvalidControl { field: name.into(), rule })
}

fn compile_filter(_name: &str, json: Box<RawValue>) -> Result<Filter, InvalidControl> {
    Filter::new(json).map_err(|FilterError { path, rule }| InvalidControl { field: path, rule })
}

impl From<Filter> for Box<RawValue> {
    fn from(filter: Filter) -> Self {
        filter.json().to_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stored_json_keeps_its_names_and_may_omit_controls() {
        let json = concat!(
            r#"{"rateLimitPerSecond":5,"maxConcurrency":2,"filter":{"n": 1.10},"#,
            r#""pausedUntil":"2026-01-01T00:00:00.000Z","disableAfterSeconds":60}"#
        );
        let controls: Controls = serde_json::from_str(json).unwrap();
        assert_eq!(
            controls.differences(&Controls::default()).collect::<Vec<_>>(),
            [
                "rateLimitPerSecond",
                "maxConcurrency",
                "filter",
                "pausedUntil",
                "disableAfterSeconds"
            ]
        );
        assert!(serde_json::to_string(&controls).unwrap().contains(r#""filter":{"n": 1.10}"#));
        assert_eq!(serde_json::from_str::<Controls>("{}").unwrap(), Controls::default());
    }

    #[test]
    fn a_number_out_of_range_is_reported_under_its_json_name() {
        assert_eq!(validate::max_concurrency(1000), Ok(1000));
        for value in [0, 1001, (1 << 32) + 1] {
            let error = validate::max_concurrency(value).unwrap_err();
            assert_eq!(error.to_string(), "maxConcurrency must be from 1 to 1000, or null");
        }
    }
}
