//! Two ways to test an endpoint: verifying its URL, and sending it a test event.

use crate::access::{AppScope, Portal, guard_internal};
use crate::endpoints::{EndpointFinder, guard_operators, require_active};
use crate::error::{Code, Error, Result};
use crate::input::{Input, present};
use crate::limits::RequestLimits;
use crate::publish::{Published, choose_content, reject_reserved};
use crate::quotas::QuotaGate;
use crate::schema_validator::SchemaValidator;
use hookpost_core::delivery::AttemptError;
use hookpost_core::endpoint::Endpoint;
use hookpost_core::event::Submission;
use hookpost_core::ids::EventType;
use hookpost_engine::Event;
use hookpost_engine::transport::Transports;
use hookpost_store::EventTypeStore;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa::ToSchema;

const TEST_DATA: &str = r#"{"test":true}"#;

/// The result of verifying a URL.
#[derive(Serialize, ToSchema)]
pub struct Verification {
    /// Always `000000`.
    pub code: &'static str,
    /// Whether the receiver returned a 2xx status.
    pub value: bool,
    /// Why verification failed. It is left out if verification succeeded.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The error and the receiver's status, for the console. It is not part of the JSON.
    #[serde(skip)]
    pub failure: Option<(AttemptError, Option<u16>)>,
}

/// A test event to send to one endpoint.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct TestEvent {
    /// The event's type. The default is the subscription's type, or else `hookpost.test`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub event_type: Option<EventType>,
    /// The event's data. The default is the example of its type in the catalog, or else
    /// `{"test":true}`.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<serde_json::Value>)]
    pub data: Option<Box<RawValue>>,
    /// A JSON value to send as the entire webhook body, with no envelope. Use it instead of `data`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<serde_json::Value>)]
    pub body: Option<Box<RawValue>>,
}

impl Input for TestEvent {}

/// Verifies the URL of an endpoint, and sends it test events.
#[derive(Clone)]
pub struct EndpointTests {
    pub(crate) event_types: EventTypeStore,
    pub(crate) gate: QuotaGate,
    pub(crate) transports: Transports,
    pub(crate) validator: SchemaValidator,
    pub(crate) limits: RequestLimits,
    pub(crate) finder: EndpointFinder,
}

impl EndpointTests {
    /// Sends a verification request to the endpoint. A failure of the receiver is reported in the
    /// result, not as an error.
    pub async fn verify(&self, scope: &AppScope<Portal>, id: &str) -> Result<Verification> {
        self.send_challenge(scope, self.finder.find(scope, id).await?).await
    }

    /// Sends one verification request immediately. The circuit breaker neither delays nor counts
    /// it.
    pub(crate) async fn send_challenge(
        &self,
        scope: &AppScope<Portal>,
        endpoint: Endpoint,
    ) -> Result<Verification> {
        guard_internal(scope, &endpoint)?;
        require_active(&endpoint)?;
        guard_operators(scope, &endpoint.settings)?;
        let target = self.transports.open(scope.app(), endpoint).map_err(Error::internal)?;
        let report = target.receiver.transport.verify().await;
        let mut failure = report.error.map(|error| (error, report.response_status));
        failure.iter_mut().for_each(|(error, _)| scope.adapt(&mut error.message));
        let reason = failure.as_ref().map(|(error, _)| error.message.clone());
        Ok(Verification { code: "000000", value: reason.is_none(), reason, failure })
    }

    /// Publishes an event to this endpoint only, ignoring its event types and its filter. The event
    /// must match its type's schema.
    pub async fn send_test_event(
        &self,
        scope: &AppScope<Portal>,
        id: &str,
        test: TestEvent,
    ) -> Result<Published> {
        let endpoint = self.finder.find(scope, id).await?;
        guard_internal(scope, &endpoint)?;
        require_active(&endpoint)?;
        guard_operators(scope, &endpoint.settings)?;
        let event_type = match test.event_type {
            Some(given) if given == EventType::test() => given,
            Some(given) => reject_reserved(given)?,
            None => endpoint.settings.subscribed_type().cloned().unwrap_or_else(EventType::test),
        };
        scope.require_allowed(&event_type)?;
        let data = match test.data {
            None if test.body.is_none() => Some(self.example_of(scope, &event_type).await?),
            given => given,
        };
        let content = choose_content(data.as_deref(), test.body.as_deref())?;
        let (field, json) = content.field();
        if json.len() > self.limits.event_bytes {
            let message = format!(
                "{field} may be at most {} bytes; send less, or raise --max-event-size",
                self.limits.event_bytes
            );
            return Err(Code::EventTooLarge.error(message).at(field));
        }
        let submission = &Submission::new(event_type, content);
        self.validator.check_schema(scope.app().tenant, submission).await?;
        let event = Event::Test { endpoint: &endpoint, submission };
        Ok(self.gate.submit(scope, event).await?.into())
    }

    async fn example_of(
        &self,
        scope: &AppScope<Portal>,
        name: &EventType,
    ) -> Result<Box<RawValue>> {
        let cataloged = self.event_types.get(scope.app().tenant, name).await?;
        let cataloged =
            cataloged.filter(|it| !(it.definition.hidden && scope.caller().is_customer()));
        let example = cataloged.and_then(|cataloged| cataloged.definition.example);
        example.map_or_else(|| RawValue::from_string(TEST_DATA.into()).map_err(Error::internal), Ok)
    }
}
