//! An endpoint as users write it, and how that is applied to its settings.

use crate::error::{Error, ForField, Result};
use crate::input::{Input, present, unchanged, unless_null};
use hookpost_core::callback_url::CallbackUrl;
use hookpost_core::controls::Controls;
use hookpost_core::endpoint::{EndpointSettings, EndpointStatus, Ordering, TypePattern};
use hookpost_core::filter::Filter;
use hookpost_core::headers::CustomHeaders;
use hookpost_core::ids::Label;
use hookpost_core::secret::Secret;
use hookpost_core::time::Timestamp;
use serde::Deserialize;
use serde_json::value::RawValue;
use std::collections::BTreeMap;
use utoipa::ToSchema;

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

impl EndpointFields {
    /// All but the URL, the status, the profile and the secret, where `null` means the default.
    pub(super) fn apply_optional(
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
            settings.headers = CustomHeaders::new(given, kept_headers).for_field("headers")?;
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

    pub(super) fn patched(&self, current: &EndpointSettings) -> Result<EndpointSettings> {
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
            settings.url = url.unmasked(Some(&current.url)).for_field("callbackUrl")?;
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

pub fn compile_filter(json: Box<RawValue>) -> Result<Filter> {
    Filter::new(json).map_err(|error| Error::invalid(&error.path, error.rule))
}

fn set_number(
    field: &str,
    given: Option<Option<u64>>,
    most: u32,
    to: &mut Option<u32>,
) -> Result<()> {
    let Some(given) = given else { return Ok(()) };
    let check = |number: u64| {
        let fitting = u32::try_from(number).ok().filter(|number| (1..=most).contains(number));
        fitting
            .ok_or_else(|| Error::invalid(field, format_args!("must be from 1 to {most}, or null")))
    };
    *to = given.map(check).transpose()?;
    Ok(())
}

impl EndpointFields {
    fn apply_controls(&self, controls: &mut Controls) -> Result<()> {
        let Controls {
            rate_limit_per_second: rate,
            max_concurrency: concurrency,
            disable_after_seconds: patience,
            ..
        } = controls;
        set_number("rateLimitPerSecond", self.rate_limit_per_second, Controls::MAX_RATE, rate)?;
        set_number("maxConcurrency", self.max_concurrency, Controls::MAX_CONCURRENCY, concurrency)?;
        let most = Controls::MAX_DISABLE_AFTER_SECONDS;
        set_number("disableAfterSeconds", self.disable_after_seconds, most, patience)?;
        if let Some(filter) = &self.filter {
            controls.filter = filter.clone().map(compile_filter).transpose()?;
        }
        controls.paused_until = self.paused_until.unwrap_or(controls.paused_until);
        Ok(())
    }
}
