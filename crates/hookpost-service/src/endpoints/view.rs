//! An endpoint as users read it.

use hookpost_core::breaker::CircuitState;
use hookpost_core::endpoint::{Endpoint, EndpointSettings, EndpointStatus, Ordering, TypePattern};
use hookpost_core::ids::{EndpointId, EventType, Label, ProfileName};
use hookpost_core::profile::Profiles;
use hookpost_core::time::Timestamp;
use hookpost_engine::clock;
use hookpost_store::CircuitStates;
use serde::Serialize;
use serde_json::value::RawValue;
use std::collections::BTreeMap;
use utoipa::ToSchema;

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = Endpoint)]
pub struct EndpointView {
    pub endpoint_id: EndpointId,
    pub callback_url: String,
    pub profile: ProfileName,
    pub event_types: Vec<TypePattern>,
    pub status: EndpointStatus,
    /// Whole only in the reply that creates it. Later it is masked, or for `open` left out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secret: Option<String>,
    /// With their values masked.
    pub headers: BTreeMap<String, String>,
    pub description: Option<Label>,
    pub internal: bool,
    pub ordering: Ordering,
    /// The most attempts in any sliding second.
    pub rate_limit_per_second: Option<u32>,
    /// The most attempts in flight. It is 64 if this is `null`.
    pub max_concurrency: Option<u32>,
    /// A JSON shape that the body must match, such as `{"data":{"amount":{"$gte":100}}}`.
    #[schema(value_type = Option<Object>)]
    pub filter: Option<Box<RawValue>>,
    /// Deliveries wait until this time, and use no attempt.
    pub paused_until: Option<Timestamp>,
    /// Disables the endpoint once it has failed for this long without a success.
    pub disable_after_seconds: Option<u32>,
    pub failure_count: u32,
    pub circuit_state: CircuitState,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
}

impl EndpointView {
    /// Only a subscription has one.
    pub fn subscribed_type(&self) -> Option<&EventType> {
        EndpointSettings::subscribed_type_of(&self.profile, &self.event_types)
    }

    pub(crate) fn new(endpoint: Endpoint, circuits: &CircuitStates, profiles: &Profiles) -> Self {
        let circuit = profiles.circuit_of(&endpoint).map(|(id, _)| id);
        let settings = endpoint.settings;
        Self {
            endpoint_id: endpoint.id,
            callback_url: settings.url.masked(),
            secret: (!settings.is_subscription()).then(|| settings.secret.masked()),
            headers: settings
                .headers
                .iter()
                .map(|(name, value)| (name.into(), value.masked()))
                .collect(),
            profile: settings.profile,
            event_types: settings.event_types,
            status: settings.status,
            description: settings.description,
            internal: settings.internal,
            ordering: settings.ordering,
            rate_limit_per_second: settings.controls.rate_limit_per_second,
            max_concurrency: settings.controls.max_concurrency,
            filter: settings.controls.filter.map(|filter| filter.json().to_owned()),
            paused_until: settings.controls.paused_until,
            disable_after_seconds: settings.controls.disable_after_seconds,
            failure_count: endpoint.failure_count,
            circuit_state: CircuitState::at(clock::now(), circuits.open_until(circuit.as_ref())),
            created_at: endpoint.created_at,
            updated_at: endpoint.updated_at,
        }
    }
}
