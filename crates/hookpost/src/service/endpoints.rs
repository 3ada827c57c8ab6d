use super::access::{AppScope, Portal};
use super::checks::require_active;
use super::endpoint_rules::{check_settings, choose_secret};
use super::input::{Input, List, Paging, present, unchanged, unless_null};
use super::internal::guard_internal;
use super::{Service, new_id};
use crate::clock;
use crate::error::{Blame, Code, Error, OrExists, Result};
use hookpost_core::breaker::CircuitState;
use hookpost_core::callback_url::CallbackUrl;
use hookpost_core::endpoint::{Endpoint, EndpointSettings, EndpointStatus, Ordering, TypePattern};
use hookpost_core::headers::CustomHeaders;
use hookpost_core::ids::{EndpointId, Label, ProfileName};
use hookpost_core::secret::Secret;
use hookpost_core::time::Timestamp;
use hookpost_store::{Circuits, Edit, EndpointSelector};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use std::collections::BTreeMap;
use std::time::Duration;
use utoipa::ToSchema;

const DEFAULT_PROFILE: &str = "standard";
const MAX_OVERLAP_SECONDS: u64 = 30 * 24 * 3600;
const SUBSCRIPTION_EXISTS: &str =
    "this app has a subscription for that event type; change that one";

#[derive(Default, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct EndpointFields {
    /// Required at creation. On another host, the custom headers must be given again.
    #[serde(default, deserialize_with = "present")]
    #[schema(value_type = Option<String>)]
    pub callback_url: Option<Option<CallbackUrl>>,
    /// `standard` by default. It can't be changed.
    pub profile: Option<String>,
    /// Names and `prefix.*` patterns. All types by default.
    #[serde(default, deserialize_with = "present")]
    pub event_types: Option<Option<Vec<TypePattern>>>,
    #[serde(default, deserialize_with = "present")]
    pub status: Option<Option<EndpointStatus>>,
    /// At creation, imports an existing secret. Later, only `rotate-secret` changes it.
    pub secret: Option<Secret>,
    /// Replaces all custom headers. A mask keeps the value that it stands for.
    #[serde(default, deserialize_with = "present")]
    #[schema(value_type = Option<BTreeMap<String, String>>)]
    pub headers: Option<Option<BTreeMap<String, Option<Secret>>>>,
    #[serde(default, deserialize_with = "present")]
    pub description: Option<Option<Label>>,
    /// Lifts the callback rule. Only an admin may set it.
    #[serde(default, deserialize_with = "present")]
    pub internal: Option<Option<bool>>,
    /// `NONE` by default. A change also applies to what is pending.
    #[serde(default, deserialize_with = "present")]
    pub ordering: Option<Option<Ordering>>,
    /// The most attempts in any sliding second.
    #[serde(default, deserialize_with = "present")]
    #[schema(minimum = 1, maximum = 100_000)]
    pub rate_limit_per_second: Option<Option<u64>>,
    /// The most attempts in flight. It is 64 if this is `null`.
    #[serde(default, deserialize_with = "present")]
    #[schema(minimum = 1, maximum = 1000)]
    pub max_concurrency: Option<Option<u64>>,
    /// A JSON shape that the body must match, such as `{"data":{"amount":{"$gte":100}}}`.
    #[serde(default, deserialize_with = "present")]
    #[schema(value_type = Option<Object>)]
    pub filter: Option<Option<Box<RawValue>>>,
    /// Deliveries wait until this time, and use no attempt.
    #[serde(default, deserialize_with = "present")]
    pub paused_until: Option<Option<Timestamp>>,
    /// Disables the endpoint once it has failed for this long without a success.
    #[serde(default, deserialize_with = "present")]
    #[schema(minimum = 1, maximum = 31_622_400)]
    pub disable_after_seconds: Option<Option<u64>>,
}

impl Input for EndpointFields {
    const READ_ONLY: &[&str] =
        &["endpointId", "failureCount", "circuitState", "createdAt", "updatedAt"];
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Rotation {
    /// Generated if absent.
    pub secret: Option<Secret>,
    /// For how long the old secret signs too. Only `standard` can overlap.
    #[schema(maximum = 2_592_000)]
    pub overlap_seconds: Option<u64>,
}

impl Input for Rotation {}

#[derive(Serialize, ToSchema)]
pub struct NewSecret {
    #[serde(serialize_with = "Secret::reveal")]
    pub secret: Secret,
}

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

impl EndpointFields {
    /// All but the URL, the status, the profile and the secret, where `null` means the default.
    fn apply_optional(
        &self,
        settings: &mut EndpointSettings,
        kept_headers: &CustomHeaders,
    ) -> Result<()> {
        if let Some(event_types) = &self.event_types {
            settings.event_types = event_types.clone().unwrap_or_else(|| vec![TypePattern::All]);
        }
        if let Some(headers) = &self.headers {
            let given = headers
                .iter()
                .flatten()
                .filter_map(|(name, value)| Some((name.clone(), value.clone()?)));
            settings.headers = CustomHeaders::new(given, kept_headers).blame("headers")?;
        }
        if let Some(description) = &self.description {
            settings.description.clone_from(description);
        }
        if let Some(ordering) = self.ordering {
            settings.ordering = ordering.unwrap_or(Ordering::None);
        }
        if let Some(internal) = self.internal {
            settings.internal = internal.unwrap_or(false);
        }
        self.apply_controls(&mut settings.controls)
    }

    fn patched(&self, current: &EndpointSettings) -> Result<EndpointSettings> {
        let profile = self.profile.as_ref().map(|name| name.trim().to_ascii_lowercase());
        unchanged("profile", profile.as_ref(), &current.profile.as_str().to_ascii_lowercase())?;
        if self
            .secret
            .as_ref()
            .is_some_and(|s| !s.is_mask() && s.expose() != current.secret.expose())
        {
            return Err(Error::invalid("secret", "can't be changed here; use rotate-secret"));
        }
        let mut settings = current.clone();
        if let Some(url) = unless_null("callbackUrl", self.callback_url.clone())? {
            settings.url = url.unmasked(Some(&current.url)).blame("callbackUrl")?;
        }
        settings.status = unless_null("status", self.status)?.unwrap_or(current.status);

        // Otherwise whoever may change the URL could have the headers' values sent to themselves.
        let moved = settings.url.host() != current.url.host();
        if moved && self.headers.is_none() && !current.headers.is_empty() {
            return Err(Error::invalid(
                "headers",
                "must be given again, or be null, when the URL moves to another host",
            ));
        }
        let none = CustomHeaders::default();
        self.apply_optional(&mut settings, if moved { &none } else { &current.headers })?;
        Ok(settings)
    }
}

fn no_endpoint(id: &str) -> Error {
    Code::NoEndpoint.because(format!("this app has no endpoint {id:.128}"))
}

impl Service {
    pub async fn create_endpoint(
        &self,
        scope: &AppScope<Portal>,
        new: EndpointFields,
    ) -> Result<EndpointView> {
        let url =
            new.callback_url.clone().flatten().ok_or_else(|| Error::missing("callbackUrl"))?;
        let profile = self.profile(new.profile.as_deref().unwrap_or(DEFAULT_PROFILE))?;
        let secret = choose_secret(new.secret.as_ref(), profile)?;
        let url = url.unmasked(None).blame("callbackUrl")?;
        let mut settings = EndpointSettings::new(url, profile.name.clone(), secret.clone());
        settings.status = new.status.flatten().unwrap_or(settings.status);
        new.apply_optional(&mut settings, &CustomHeaders::default())?;
        check_settings(scope, &settings, profile)?;
        self.check_callback(&settings, &self.look_up(&settings.url).await)?;

        let id: EndpointId = new_id("ep");
        let create = |_: Option<&Endpoint>| Ok(Edit::Create(id.clone(), settings));
        let created = self.edit_endpoint(scope, EndpointSelector::Id(&id), create).await;
        let view = self.view_one(created.or_exists("eventTypes", SUBSCRIPTION_EXISTS)?).await?;
        Ok(EndpointView { secret: Some(secret.expose().into()), ..view })
    }

    pub async fn endpoints(
        &self,
        scope: &AppScope<Portal>,
        paging: &Paging,
    ) -> Result<List<EndpointView>> {
        let page = self
            .store
            .endpoints(scope.app().key, scope.hides_internal(), paging.request()?)
            .await?;
        let circuits = self.store.circuits(scope.app().key).await?;
        Ok(page.map(|endpoint| self.view(endpoint, &circuits)).into())
    }

    pub async fn endpoint(&self, scope: &AppScope<Portal>, id: &str) -> Result<EndpointView> {
        self.view_one(self.find_endpoint(scope, id).await?).await
    }

    pub async fn patch_endpoint(
        &self,
        scope: &AppScope<Portal>,
        id: &str,
        patch: EndpointFields,
    ) -> Result<EndpointView> {
        let before = self.find_endpoint(scope, id).await?;
        guard_internal(scope, &before)?;
        // A URL that stays as it is must not stand in the way of, say, disabling its endpoint.
        let (old, new) = (&before.settings, patch.patched(&before.settings)?);
        let is_new_url = new.url.typed().expose() != old.url.typed().expose();
        let needs_check = is_new_url || (old.internal && !new.internal);
        let lookup = if needs_check { Some(self.look_up(&new.url).await) } else { None };

        let patched = self.update_endpoint(scope, id, |current| {
            let settings = patch.patched(current)?;
            check_settings(scope, &settings, self.profile(current.profile.as_str())?)?;
            lookup.iter().try_for_each(|lookup| self.check_callback(&settings, lookup))?;
            Ok(Edit::Update { settings, clears_failures: false })
        });
        self.view_one(patched.await.or_exists("eventTypes", SUBSCRIPTION_EXISTS)?).await
    }

    pub async fn delete_endpoint(&self, scope: &AppScope<Portal>, id: &str) -> Result<()> {
        self.update_endpoint(scope, id, |_| Ok(Edit::Delete)).await.map(drop)
    }

    pub async fn rotate_secret(
        &self,
        scope: &AppScope<Portal>,
        id: &str,
        rotation: Rotation,
    ) -> Result<NewSecret> {
        let rotated = self.update_endpoint(scope, id, |current| {
            let profile = self.profile(current.profile.as_str())?;
            let overlap = match rotation.overlap_seconds.unwrap_or(0) {
                0 => None,
                _ if !profile.scheme.carries_several_signatures() => {
                    let rule =
                        format!("must be 0: the {} profile sends only one signature", profile.name);
                    return Err(Error::invalid("overlapSeconds", rule));
                }
                seconds @ ..=MAX_OVERLAP_SECONDS => Some(Duration::from_secs(seconds)),
                _ => {
                    return Err(Error::invalid(
                        "overlapSeconds",
                        "must be at most 2592000, which is 30 days",
                    ));
                }
            };
            let settings = EndpointSettings {
                secret: choose_secret(rotation.secret.as_ref(), profile)?,
                previous_secret: overlap
                    .map(|overlap| (current.secret.clone(), clock::now() + overlap)),
                ..current.clone()
            };
            Ok(Edit::Update { settings, clears_failures: false })
        });
        Ok(NewSecret { secret: rotated.await?.settings.secret })
    }

    pub(super) async fn find_endpoint<N>(&self, scope: &AppScope<N>, id: &str) -> Result<Endpoint> {
        let parsed = id.parse().map_err(|_| no_endpoint(id))?;
        self.store
            .endpoint(scope.app().key, EndpointSelector::Id(&parsed))
            .await?
            .filter(|endpoint| scope.shows(endpoint))
            .ok_or_else(|| no_endpoint(id))
    }

    /// The endpoint that a request's `endpointId` names, if it has one.
    pub(super) async fn named_endpoint<N>(
        &self,
        scope: &AppScope<N>,
        id: Option<&EndpointId>,
    ) -> Result<Option<Endpoint>> {
        let Some(id) = id else { return Ok(None) };
        self.find_endpoint(scope, id.as_str())
            .await
            .map(Some)
            .map_err(|error| error.at("endpointId"))
    }

    /// As [`Self::named_endpoint`], but it refuses a disabled one.
    pub(super) async fn active_endpoint<N>(
        &self,
        scope: &AppScope<N>,
        id: Option<&EndpointId>,
    ) -> Result<Option<Endpoint>> {
        let endpoint = self.named_endpoint(scope, id).await?;
        endpoint.iter().try_for_each(require_active).map_err(|error| error.at("endpointId"))?;
        Ok(endpoint)
    }

    /// Every write to an endpoint comes through here, so none can skip the guard.
    pub(super) async fn edit_endpoint(
        &self,
        scope: &AppScope<Portal>,
        selector: EndpointSelector<'_>,
        decide: impl FnOnce(Option<&Endpoint>) -> Result<Edit>,
    ) -> Result<Endpoint> {
        let (app, actor) = (scope.app().key, &scope.caller().actor);
        let editing = self.store.edit_endpoint(app, selector, actor, clock::now(), |current| {
            current.iter().try_for_each(|endpoint| guard_internal(scope, endpoint))?;
            decide(current)
        });
        let edited = self.change(editing).await?;
        // A new `ordering` or a deletion moves deliveries that the scheduler has never seen.
        self.dispatcher.wake_anywhere([(edited.lane(), clock::now())]);
        self.scheduled.notify_one();
        Ok(edited)
    }

    async fn update_endpoint(
        &self,
        scope: &AppScope<Portal>,
        id: &str,
        decide: impl FnOnce(&EndpointSettings) -> Result<Edit>,
    ) -> Result<Endpoint> {
        let parsed = self.find_endpoint(scope, id).await?.id;
        let decide =
            |current: Option<&Endpoint>| decide(&current.ok_or_else(|| no_endpoint(id))?.settings);
        self.edit_endpoint(scope, EndpointSelector::Id(&parsed), decide).await
    }

    async fn view_one(&self, endpoint: Endpoint) -> Result<EndpointView> {
        let circuits = self.store.circuits(endpoint.app).await?;
        Ok(self.view(endpoint, &circuits))
    }

    pub(super) fn view(&self, endpoint: Endpoint, circuits: &Circuits) -> EndpointView {
        let circuit = self.profiles.circuit_of(&endpoint).map(|(id, _)| id);
        let settings = endpoint.settings;
        EndpointView {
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
