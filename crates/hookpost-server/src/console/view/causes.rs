//! Translates the cause of a refusal. The services' messages are written for the API, in English, so
//! each is recognised by its words. A test checks that the services still use those words.

use crate::console::messages::{Language, format_count};

/// Part of a service's message, and the console's message for it without its prefix `because-`.
/// `{}` stands for a value, which becomes `$name`. The first entry that matches is used.
#[rustfmt::skip]
pub const CAUSES: &[(&str, &str)] = &[
    ("must not begin with hookpost.", "reserved-type"),
    ("must be exactly one name, with no pattern", "one-type"),
    ("or a pattern such as order.*", "type-pattern"),
    ("characters from A-Z a-z 0-9 _ . : + / # -", "channel"),
    ("characters from A-Z a-z 0-9{}, starting with a letter or digit", "id"),
    ("must be an integer, 0 or more", "whole-number"),
    ("must be from 1 to {}, or null", "range"),
    ("must be a URL such as", "url"),
    ("must be one line of at most {} bytes", "one-line"),
    ("must be at most {} characters", "too-many-characters"),
    ("must be at most {} bytes", "too-many-bytes"),
    ("must be at least {} bytes", "too-few-bytes"),
    ("must have at most {} entries", "too-many"),
    ("must have 1 to {} entries", "too-many"),
    ("must have 1 to {} ids", "too-many"),
    ("must have at most {} names", "too-many"),
    ("must be in the future", "past"),
    ("must not be before since", "before-start"),
    ("when the token that creates it expires", "outlives-creator"),
    ("must be a duration from 1s to 3650d", "duration"),
    ("must be shorter than retention, which is {}", "body-retention"),
    ("must be 8 to 1024 characters", "password-length"),
    ("is not the same password", "passwords-differ"),
    ("a user has this name", "username-taken"),
    ("is your own, which you can't give up", "own-role"),
    ("a publisher can't sign in", "publisher"),
    ("is not a tenant; create it first", "no-tenant"),
    ("has {}, which is not an app", "no-app"),
    ("must be a tenant's id and an app's id", "app-path"),
    (", but the user has all of {};", "whole-tenant"),
    ("can't be combined with appId", "app-or-all"),
    ("is required for the portal role", "portal-needs-app"),
    ("you are limited to certain apps", "own-apps"),
    ("needs an endpointId", "backfill"),
    ("is on another host, so", "subscription-host"),
    ("when a URL changes to another host", "new-host"),
    ("is masked, but none is saved for this host", "new-host"),
    ("has a masked value for {},", "masked-header"),
    ("has a masked password", "masked-password"),
    ("is a masked value", "masked-secret"),
    ("line {} must be Name: value", "header-line"),
    ("line {} repeats a header name", "header-repeated"),
    ("names {} twice", "header-twice"),
    ("must have names of letters, digits and hyphens", "header-name"),
    ("can't set {}, which Hookpost sets itself", "header-reserved"),
    ("can't have {}, which its profile sets", "header-reserved"),
    ("must have a value for {} that is one line", "header-value"),
    ("a custom Authorization header", "two-logins"),
    ("needs an https URL", "needs-https"),
    ("must be X.509 certificates in PEM", "certificate"),
    ("must be a private key in PEM", "private-key"),
    ("is not the key of the first certificate", "other-key"),
    ("expired at {}; renew it", "certificate-expired"),
    ("is only for the presets feishu and dingtalk", "preset-secret"),
    ("can't be combined with a script", "preset-or-script"),
    ("must contain a key of at least {} bytes", "short-secret"),
    ("followed by standard Base64", "whsec"),
    ("this app has a subscription for that event type", "subscribed"),
    ("this event type already has a subscription", "subscribed"),
    ("the catalog already has this event type", "in-catalog"),
    ("another tenant already shares an event type", "shared-name"),
    ("has {}, which is not a source of this app", "no-source"),
    ("for skipStale with this scheme", "stale-pointers"),
    ("resourceId or contains is required", "no-selection"),
    ("resourceId and contains can't be combined", "two-selections"),
    ("must be an https: URL, or a data:image/", "logo"),
    ("must be # and six hexadecimal digits", "color"),
    ("must be one of the profiles on offer", "not-offered"),
    ("is not valid JSON: {}", "json"),
    ("the form was out of date", "old-form"),
];

/// Returns the cause in the console's words, or `None` if it has none for this message.
pub fn translate(language: Language, message: &str) -> Option<String> {
    CAUSES.iter().find_map(|(pattern, key)| {
        let value = value_in(message, pattern)?.trim();
        let value = value.parse().map_or_else(|_| value.into(), format_count);
        Some(language.t_name(&format!("because-{key}"), value))
    })
}

/// Returns what `{}` stands for in the message, or `None` if the pattern is not in it.
fn value_in<'a>(message: &'a str, pattern: &str) -> Option<&'a str> {
    match pattern.split_once("{}") {
        None => message.contains(pattern).then_some(""),
        Some((before, "")) => Some(message.split_once(before)?.1),
        Some((before, after)) => Some(message.split_once(before)?.1.split_once(after)?.0),
    }
}
