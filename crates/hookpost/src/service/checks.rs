//! Two ways to try an endpoint: URL verification, and a test event.

use super::Service;
use super::access::{AppScope, Portal};
use super::input::{Input, present};
use super::internal::guard_internal;
use super::publish::{Published, refuse_reserved};
use crate::egress::Reuse;
use crate::error::{Code, Error, Result};
use crate::{clock, routing};
use hookpost_core::delivery::AttemptError;
use hookpost_core::endpoint::Endpoint;
use hookpost_core::event::{Content, Submission};
use hookpost_core::ids::EventType;
use hookpost_core::target::Target;
use hookpost_store::NewEvent;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa::ToSchema;

const TEST_EVENT_TYPE: &str = "hookpost.test";
const TEST_DATA: &str = r#"{"test":true}"#;

#[derive(Serialize, ToSchema)]
pub struct Verification {
    /// Always `000000`.
    pub code: &'static str,
    /// Whether the receiver answered with a 2xx.
    pub value: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The reason's kind, and the status that the receiver gave.
    #[serde(skip)]
    pub failure: Option<(AttemptError, Option<u16>)>,
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct TestEvent {
    /// By default a subscription's own type, or else `hookpost.test`.
    pub event_type: Option<EventType>,
    /// By default the type's example in the catalog, or else `{"test":true}`.
    #[serde(default, deserialize_with = "present")]
    #[schema(value_type = Option<serde_json::Value>)]
    pub data: Option<Box<RawValue>>,
}

impl Input for TestEvent {}

pub(super) fn require_active(endpoint: &Endpoint) -> Result<()> {
    if endpoint.settings.is_active() {
        return Ok(());
    }
    Err(Code::EndpointNotActive.because("the endpoint is DISABLED; make it ACTIVE first"))
}

impl Service {
    pub async fn verify_endpoint(
        &self,
        scope: &AppScope<Portal>,
        id: &str,
    ) -> Result<Verification> {
        self.verify(scope, self.find_endpoint(scope, id).await?).await
    }

    /// Sent once, at once: the breaker neither holds it back nor counts it.
    pub(super) async fn verify(
        &self,
        scope: &AppScope<Portal>,
        endpoint: Endpoint,
    ) -> Result<Verification> {
        guard_internal(scope, &endpoint)?;
        require_active(&endpoint)?;
        let app = scope.app();
        let target = Target::new(endpoint, app.tenant, app.id.clone(), &self.profiles)
            .map_err(Error::internal)?;
        let challenge = uuid::Uuid::new_v4().to_string().parse().map_err(Error::internal)?;
        let outcome = self
            .egress
            .send(&target, Reuse::Nothing, || target.verification(&challenge, clock::now()));
        let failure = match outcome.await {
            Ok(reply) => reply.error().map(|error| (error, Some(reply.status))),
            Err(error) => Some((error, None)),
        };
        let reason = failure.as_ref().map(|(error, _)| error.message.clone());
        Ok(Verification { code: "000000", value: reason.is_none(), reason, failure })
    }

    /// Publishes an event to this endpoint alone, whatever its event types and its filter.
    pub async fn test_endpoint(
        &self,
        scope: &AppScope<Portal>,
        id: &str,
        test: TestEvent,
    ) -> Result<Published> {
        let endpoint = self.find_endpoint(scope, id).await?;
        guard_internal(scope, &endpoint)?;
        require_active(&endpoint)?;
        let event_type = match test.event_type {
            Some(given) if given.as_str() == TEST_EVENT_TYPE => given,
            Some(given) => refuse_reserved(given)?,
            None => match endpoint.settings.subscribed_type() {
                Some(own) => own.clone(),
                None => TEST_EVENT_TYPE.parse().map_err(Error::internal)?,
            },
        };
        let given = match test.data {
            Some(data) => Some(data),
            None => self
                .store
                .event_type(scope.app().tenant, &event_type)
                .await?
                .and_then(|cataloged| cataloged.definition.example),
        };
        let data = match &given {
            Some(data) => data,
            None => serde_json::from_str::<&RawValue>(TEST_DATA).map_err(Error::internal)?,
        };
        if data.get().len() > self.limits.event_bytes {
            let message = format!(
                "data may be at most {} bytes; send less, or raise --max-event-size",
                self.limits.event_bytes
            );
            return Err(Code::EventTooLarge.because(message).at("data"));
        }
        let submission = Submission::new(event_type, Content::Data(data));
        let event = NewEvent {
            routes: vec![routing::unfiltered_route(&self.profiles, &endpoint)],
            only_endpoint: Some(endpoint.key),
            ..routing::new_event(&self.profiles, scope.app(), None, &submission, &[])
        };
        self.store_one(event.into()).await
    }
}
