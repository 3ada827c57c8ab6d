//! The event types that an app's customers may subscribe to, read and replay.

use crate::endpoint::{EndpointSettings, TypePattern};
use crate::ids::EventType;
use serde::{Deserialize, Serialize};

/// Event type names, and patterns such as `order.*`. The type `hookpost.test` is always allowed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct AllowedTypes(pub Vec<TypePattern>);

impl AllowedTypes {
    /// Returns its patterns, and the one for test events.
    pub fn patterns(&self) -> impl Iterator<Item = TypePattern> {
        self.0.iter().cloned().chain([TypePattern::Exact(EventType::test())])
    }

    /// Returns whether the type is allowed.
    pub fn allows(&self, event_type: &EventType) -> bool {
        self.0.iter().any(|allowed| allowed.matches(event_type))
            || event_type.is_reserved() && *event_type == EventType::test()
    }

    /// Returns whether every type that the pattern selects is allowed.
    pub fn covers(&self, pattern: &TypePattern) -> bool {
        self.patterns().any(|allowed| allowed.covers(pattern))
    }

    /// Returns whether some type that the pattern selects is allowed.
    pub fn overlaps(&self, pattern: &TypePattern) -> bool {
        self.patterns().any(|allowed| allowed.covers(pattern) || pattern.covers(&allowed))
    }

    /// Returns patterns for the types that are both allowed and selected by `wanted`.
    pub fn narrow(&self, wanted: &[TypePattern]) -> Vec<TypePattern> {
        let whole = wanted.iter().filter(|pattern| self.covers(pattern)).cloned();
        let parts =
            self.patterns().filter(|own| wanted.iter().any(|it| it != own && it.covers(own)));
        whole.chain(parts).collect()
    }

    /// Returns whether an endpoint may be sent events of this type.
    pub fn reaches(
        allowed: Option<&Self>,
        endpoint: &EndpointSettings,
        event_type: &EventType,
    ) -> bool {
        !endpoint.is_customer_managed
            || endpoint.internal
            || allowed.is_none_or(|it| it.allows(event_type))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn patterns(text: &str) -> Vec<TypePattern> {
        text.split_whitespace().map(|pattern| pattern.parse().unwrap()).collect()
    }

    #[test]
    fn narrowing_keeps_exactly_the_types_in_both_lists() {
        let allowed = AllowedTypes(patterns("order.* user.created invoice"));
        for (wanted, both) in [
            ("*", "order.* user.created invoice hookpost.test"),
            ("order.item.* order user.* salary", "order.item.* user.created"),
            ("order.* invoice.*", "order.*"),
            ("orders.paid", ""),
        ] {
            assert_eq!(allowed.narrow(&patterns(wanted)), patterns(both), "{wanted}");
        }
    }
}
