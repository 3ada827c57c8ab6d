//! Filters: a JSON shape that an event's body must match.
//!
//! No tree is built of the body. One pass for each level picks the fields that the filter names,
//! and numbers are compared by their digits, so none is rounded.

mod compile;
mod literal;
mod number;
mod places;

pub use compile::FilterError;

use literal::Literal;
use places::{Found, Place, Places};
use serde_json::value::RawValue;
use std::cmp::Ordering;
use std::sync::Arc;

#[derive(Debug, Clone)]
pub struct Filter(Arc<Compiled>);

#[derive(Debug)]
struct Compiled {
    json: Box<RawValue>,
    places: Places,
    condition: Condition,
}

#[derive(Debug)]
enum Condition {
    All(Vec<Condition>),
    Any(Vec<Condition>),
    Not(Box<Condition>),
    Exists(Place),
    OneOf(Place, Vec<Literal>),
    Compares(Place, Literal, fn(Ordering) -> bool),
    StartsWith(Place, Vec<u8>),
}

impl Filter {
    /// As it was saved.
    pub fn json(&self) -> &RawValue {
        &self.0.json
    }

    /// A body that is not JSON has no fields.
    pub fn matches(&self, body: &[u8]) -> bool {
        self.0.condition.holds(&self.0.places.find(body))
    }
}

impl PartialEq for Filter {
    fn eq(&self, other: &Self) -> bool {
        self.json().get() == other.json().get()
    }
}

impl Condition {
    fn holds(&self, found: &Found<'_>) -> bool {
        match self {
            Self::All(all) => all.iter().all(|one| one.holds(found)),
            Self::Any(any) => any.iter().any(|one| one.holds(found)),
            Self::Not(opposite) => !opposite.holds(found),
            Self::Exists(place) => found.has(*place),
            Self::OneOf(place, options) => {
                found.value(*place).is_some_and(|value| options.contains(value))
            }
            Self::Compares(place, bound, accepts) => {
                found.value(*place).and_then(|value| value.compare(bound)).is_some_and(accepts)
            }
            Self::StartsWith(place, prefix) => {
                matches!(found.value(*place), Some(Literal::Text(text)) if text.starts_with(prefix))
            }
        }
    }
}
