//! Subscriptions, which are the endpoints that have the `open` profile, addressed by event type.

use crate::access::{AppScope, Portal, Reader};
use crate::endpoint_tests::{EndpointTests, Verification};
use crate::endpoints::{EndpointEditor, EndpointView, check_settings, choose_secret};
use crate::error::{Code, Error, ForField, Result};
use crate::expose::expose;
use crate::input::Input;
use crate::profiles::{choose_profile, find_profile};
use hookpost_core::breaker::CircuitState;
use hookpost_core::callback_url::CallbackUrl;
use hookpost_core::delivery_method::DeliveryMethod;
use hookpost_core::endpoint::{Endpoint, EndpointSettings, EndpointStatus, TypePattern};
use hookpost_core::ids::EventType;
use hookpost_core::profile::Profiles;
use hookpost_core::secret::Secret;
use hookpost_core::time::Timestamp;
use hookpost_engine::new_id;
use hookpost_store::{CircuitStates, CircuitStore, EndpointEdit, EndpointSelector, EndpointStore};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// The settings of a subscription to create or replace.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct SubscriptionFields {
    /// The URL that deliveries are sent to.
    #[serde(serialize_with = "expose")]
    #[schema(value_type = String)]
    pub callback_url: CallbackUrl,
    /// Whether it is active. If you leave it out, the subscription becomes `ACTIVE`, even if it was
    /// disabled.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<EndpointStatus>,
}

impl Input for SubscriptionFields {
    const READ_ONLY: &[&str] = &["eventType", "failureCount", "circuitState", "updatedAt"];
}

/// A subscription's new signing secret.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Credential {
    /// The subscription's event type.
    pub credential_id: EventType,
    /// The signing secret. It is shown only once.
    #[serde(serialize_with = "Secret::reveal")]
    pub secret: Secret,
}

/// An endpoint that has the `open` profile and exactly one event type.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Subscription {
    /// The event type that it receives.
    pub event_type: EventType,
    /// The URL that deliveries are sent to. In responses, a password in the URL is masked.
    pub callback_url: String,
    /// Whether it is active. Events for a disabled subscription are dropped.
    pub status: EndpointStatus,
    /// The number of failed attempts since the last success or `PUT`.
    pub failure_count: u32,
    /// The state of the circuit breaker. While it is `OPEN`, deliveries wait without using up their
    /// attempts.
    pub circuit_state: CircuitState,
    /// When it was last changed.
    pub updated_at: Timestamp,
}

fn no_subscription(event_type: &str) -> Error {
    Code::NoSubscription
        .error(format!("this app has no subscription for {event_type:.128}; PUT one first"))
}

/// Manages subscriptions.
pub struct Subscriptions {
    pub(crate) endpoints: EndpointStore,
    pub(crate) circuits: CircuitStore,
    pub(crate) profiles: Profiles,
    pub(crate) editor: EndpointEditor,
    pub(crate) tests: EndpointTests,
}

impl Subscriptions {
    /// Returns all the subscriptions that the caller may see, sorted by event type.
    pub async fn list(&self, scope: &AppScope<Reader>) -> Result<Vec<Subscription>> {
        let endpoints = self.endpoints.list_all(scope.app().key).await?;
        let circuits = self.circuits.of_app(scope.app().key).await?;
        let mut subscriptions: Vec<_> = endpoints
            .into_iter()
            .filter(|endpoint| scope.shows(endpoint))
            .filter_map(|endpoint| self.as_subscription(scope, endpoint, &circuits))
            .collect();
        subscriptions.sort_by(|a, b| a.event_type.cmp(&b.event_type));
        Ok(subscriptions)
    }

    /// Returns the subscription for an event type.
    pub async fn get(&self, scope: &AppScope<Reader>, event_type: &str) -> Result<Subscription> {
        let endpoint = self.find_subscription(scope, event_type).await?;
        let circuits = self.circuits.of_app(scope.app().key).await?;
        self.as_subscription(scope, endpoint, &circuits).ok_or_else(|| no_subscription(event_type))
    }

    /// Creates or updates a subscription. It always replaces the secret, with no overlap.
    pub async fn put(
        &self,
        scope: &AppScope<Portal>,
        event_type: &str,
        fields: SubscriptionFields,
    ) -> Result<Credential> {
        self.put_if(scope, event_type, fields, |_| Ok(())).await
    }

    /// Like [`Self::put`], but first calls `check` with the stored subscription, in the same
    /// transaction. If `check` fails, nothing is changed.
    pub async fn put_if(
        &self,
        scope: &AppScope<Portal>,
        event_type: &str,
        fields: SubscriptionFields,
        check: impl FnOnce(Option<&EndpointSettings>) -> Result<()>,
    ) -> Result<Credential> {
        let event_type: EventType = event_type.parse().for_field("eventType")?;
        let profile = find_profile(&self.profiles, EndpointSettings::SUBSCRIPTION_PROFILE)?;
        scope.require_allowed(&event_type)?;
        let secret = choose_secret(None, profile)?;
        if !scope.endpoints().subscribed_to(&event_type).any(|one| one.settings.is_subscription()) {
            choose_profile(scope, &self.profiles, profile.name.as_str())?;
            self.editor.check_room(scope)?;
        }
        let resolution = self.editor.resolve("callbackUrl", &fields.callback_url).await;

        let decide = |current: Option<&Endpoint>| {
            let current = current.map(|endpoint| &endpoint.settings);
            check(current)?;
            let url = fields
                .callback_url
                .unmasked(current.and_then(EndpointSettings::url))
                .for_field("callbackUrl")?;
            let mut settings = match current {
                Some(current) => EndpointSettings { secret, ..with_url(current, url)? },
                None => EndpointSettings::new(url, profile.name.clone(), secret),
            };
            settings.event_types = vec![TypePattern::Exact(event_type.clone())];
            settings.status = fields.status.unwrap_or(EndpointStatus::Active);
            check_settings(scope, &settings, profile)?;
            self.editor.check_url_allowed(&settings, &resolution)?;
            Ok(match current {
                Some(_) => EndpointEdit::Update { settings, clears_failures: true },
                None => EndpointEdit::Create(new_id("ep"), settings),
            })
        };
        let saved =
            self.editor.edit(scope, EndpointSelector::Subscription(&event_type), decide).await?;
        Ok(Credential { credential_id: event_type, secret: saved.settings.secret })
    }

    /// Deletes a subscription, and drops its pending deliveries.
    pub async fn delete(&self, scope: &AppScope<Portal>, event_type: &str) -> Result<()> {
        let not_found = || no_subscription(event_type);
        let parsed = event_type.parse().map_err(|_| not_found())?;
        self.find_subscription(&scope.reader(), event_type).await?;
        let decide = |current: Option<&Endpoint>| {
            current.map(|_| EndpointEdit::Delete).ok_or_else(not_found)
        };
        self.editor.edit(scope, EndpointSelector::Subscription(&parsed), decide).await.map(drop)
    }

    /// Sends a verification request to the subscription's URL.
    pub async fn verify(&self, scope: &AppScope<Portal>, event_type: &str) -> Result<Verification> {
        self.tests
            .send_challenge(scope, self.find_subscription(&scope.reader(), event_type).await?)
            .await
    }

    async fn find_subscription(
        &self,
        scope: &AppScope<Reader>,
        event_type: &str,
    ) -> Result<Endpoint> {
        let not_found = || no_subscription(event_type);
        let parsed = event_type.parse().map_err(|_| not_found())?;
        self.endpoints
            .get(scope.app().key, EndpointSelector::Subscription(&parsed))
            .await?
            .filter(|endpoint| scope.shows(endpoint))
            .ok_or_else(not_found)
    }

    fn as_subscription(
        &self,
        scope: &AppScope<Reader>,
        endpoint: Endpoint,
        circuits: &CircuitStates,
    ) -> Option<Subscription> {
        let event_type = endpoint.settings.subscribed_type()?.clone();
        let view = EndpointView::new(endpoint, circuits, &self.profiles, scope.caller());
        Some(Subscription {
            event_type,
            callback_url: view.callback_url?,
            status: view.status,
            failure_count: view.failure_count,
            circuit_state: view.circuit_state,
            updated_at: view.updated_at,
        })
    }
}

/// A `PUT` can't give a subscription's other secrets again, so it can't move them to another host.
fn with_url(current: &EndpointSettings, url: CallbackUrl) -> Result<EndpointSettings> {
    let mut settings = current.clone();
    if let DeliveryMethod::Push(push) = &mut settings.method {
        if let Some(name) =
            current.secrets_for_host().next().filter(|_| url.host() != push.url.host())
        {
            let rule =
                format!("is on another host, so {name} must be given again; PATCH the endpoint");
            return Err(Error::invalid("callbackUrl", rule));
        }
        push.url = url;
    }
    Ok(settings)
}
