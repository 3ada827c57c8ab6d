//! The rules that an endpoint's settings must satisfy, whichever action saves them.

use crate::access::AppScope;
use crate::error::{Code, Error, ForField, Result};
use hookpost_core::delivery_method::{DeliveryMethod, PushSettings};
use hookpost_core::endpoint::EndpointSettings;
use hookpost_core::profile::Profile;
use hookpost_core::secret::Secret;
use hookpost_core::transformation::Transformation;

const MAX_EVENT_TYPES: usize = 500;

/// Validates the secret that a user provided, or generates one if there is none.
pub fn choose_secret(given: Option<&Secret>, profile: &Profile) -> Result<Secret> {
    match given {
        Some(secret) => Secret::imported(secret, profile.signing.scheme).for_field("secret"),
        None => Ok(Secret::new(profile.signing.scheme.secret_from(&rand::random()))),
    }
}

/// Checks the rules that involve more than one setting, the profile or the caller's role.
pub fn check_settings<N>(
    scope: &AppScope<N>,
    settings: &EndpointSettings,
    profile: &Profile,
) -> Result<()> {
    if settings.internal && !scope.is_admin() {
        return Err(Code::InternalEndpoint
            .error("only an admin may mark an endpoint internal")
            .at("internal"));
    }
    if settings.is_subscription() && settings.subscribed_type().is_none() {
        return Err(Error::invalid(
            "eventTypes",
            "must be exactly one name, with no pattern, for the open profile",
        ));
    }
    if !(1..=MAX_EVENT_TYPES).contains(&settings.event_types.len()) {
        let rule =
            format!("must have 1 to {MAX_EVENT_TYPES} entries; leave it out to get all types");
        return Err(Error::invalid("eventTypes", rule));
    }
    if let Some(name) =
        profile.signing.headers.names().find(|name| settings.headers.get(name).is_some())
    {
        return Err(Error::invalid(
            "headers",
            format_args!("can't have {name}, which its profile sets"),
        ));
    }
    match &settings.method {
        DeliveryMethod::Push(push) => check_push(settings, push),
        DeliveryMethod::Pull(_)
            if matches!(settings.transformation, Some(Transformation::Preset(..))) =>
        {
            Err(Error::invalid(
                "transformation.preset",
                "needs a URL, which a pull endpoint doesn't have",
            ))
        }
        DeliveryMethod::Pull(_) => Ok(()),
    }
}

fn check_push(settings: &EndpointSettings, push: &PushSettings) -> Result<()> {
    if settings.controls.delete_after_idle_seconds.is_some() {
        return Err(Error::invalid("deleteAfterIdleSeconds", "is only for a pull endpoint"));
    }
    let (in_url, in_header) =
        (push.url.basic_auth().is_some(), settings.headers.get("authorization").is_some());
    if in_url && in_header {
        let rule = "has user:password@, which can't be combined with a custom Authorization header; keep one of them";
        return Err(Error::invalid("callbackUrl", rule));
    }
    if push.auth.is_some() && (in_url || in_header) {
        let rule = "can't be combined with a custom Authorization header, or with user:password@ in the URL; keep one of them";
        return Err(Error::invalid("auth", rule));
    }
    if push.tls.is_some() && !push.urls().any(|(_, url)| url.is_https()) {
        return Err(Error::invalid("tls", "needs an https URL"));
    }
    Ok(())
}

/// Limits the length of a list of patterns, because every event is compared with each of them.
pub fn limit_event_types<T>(given: Option<&[T]>) -> Result<()> {
    limit_patterns("eventTypes", given.map_or(0, <[T]>::len))
}

/// Like [`limit_event_types`], for a field of another name.
pub fn limit_patterns(field: &str, count: usize) -> Result<()> {
    if count > MAX_EVENT_TYPES {
        return Err(Error::invalid(
            field,
            format_args!("must have at most {MAX_EVENT_TYPES} entries"),
        ));
    }
    Ok(())
}
