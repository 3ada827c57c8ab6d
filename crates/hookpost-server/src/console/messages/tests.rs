//! Checks that neither language lacks a message. Keys that are built at run time are covered by the
//! browser tests, which fail on the error that a missing message logs.

use super::*;
use fluent_syntax::ast::Entry;
use hookpost_core::access::Role;
use hookpost_core::audit::{AuditAction, HistoryCause};
use hookpost_core::breaker::CircuitState;
use hookpost_core::delivery::{DeliveryStatus, ErrorKind, Reason};
use hookpost_core::endpoint::{EndpointStatus, Ordering};
use hookpost_core::erasure::ErasureStatus;
use hookpost_core::inbound::InboundOutcome;
use hookpost_core::oauth2::ClientAuth;
use hookpost_core::replay::ReplayStatus;
use hookpost_core::transformation::Preset;
use hookpost_service::audit::ActorKind;
use hookpost_service::wait_reasons::WaitCause;
use hookpost_verify::{Definition, Scheme};
use std::collections::BTreeSet;
use std::path::Path;
use utoipa::PartialSchema;

/// Returns every `id` and `id.attribute` in a catalogue.
fn keys(source: &str) -> BTreeSet<String> {
    let mut keys = BTreeSet::new();
    for entry in fluent_syntax::parser::parse(source).unwrap().body {
        let Entry::Message(message) = entry else { continue };
        let id = message.id.name;
        assert!(keys.insert(id.into()), "{id} is there twice");
        keys.extend(
            message.attributes.iter().map(|attribute| format!("{id}.{}", attribute.id.name)),
        );
    }
    keys
}

fn code(folder: &Path) -> String {
    let read = |entry: std::io::Result<std::fs::DirEntry>| match entry.unwrap().path() {
        path if path.is_dir() => code(&path),
        path if path.extension().is_some_and(|kind| kind == "rs")
            && !path.ends_with("tests.rs") =>
        {
            std::fs::read_to_string(path).unwrap()
        }
        _ => String::new(),
    };
    std::fs::read_dir(folder).unwrap().map(read).collect()
}

fn console_code() -> String {
    let code = code(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src/console"));
    code.split_whitespace().collect()
}

fn values<T: PartialSchema>() -> Vec<String> {
    let schema = serde_json::to_value(T::schema()).unwrap();
    serde_json::from_value(schema["enum"].clone()).unwrap()
}

#[test]
fn both_languages_have_the_same_messages_with_the_same_arguments() {
    let (english, chinese) = (keys(ENGLISH), keys(CHINESE));
    assert_eq!(Vec::from_iter(english.symmetric_difference(&chinese)), [""; 0]);
    let arguments = [None, Some(("count", 2)), Some(("name", 2))];
    let arguments = arguments.map(FluentArgs::from_iter);
    for key in english {
        let [english, chinese] = Language::ALL.map(|language| {
            arguments.each_ref().map(|arguments| language.format(&key, Some(arguments)).is_some())
        });
        assert_eq!(english, chinese, "{key}");
        assert!(english.contains(&true), "{key} can't be formatted");
    }
}

#[test]
fn every_key_that_the_code_names_has_a_message() {
    let (known, code) = (keys(ENGLISH), console_code());
    let calls = [(".t(\"", ""), (".t_count(\"", ""), (".t_name(\"", ""), (".field(\"", "field-")];
    for (call, prefix) in calls {
        let named: Vec<_> =
            code.split(call).skip(1).filter_map(|rest| rest.split('"').next()).collect();
        assert!(!named.is_empty(), "{call}");
        for key in named {
            let key =
                format!("{prefix}{}", key.replace('.', if prefix.is_empty() { "." } else { "-" }));
            assert!(known.contains(&key), "{key} has no message");
        }
    }
}

#[test]
fn every_state_and_every_error_code_has_a_message() {
    let known = keys(ENGLISH);
    let codes = hookpost_service::error::MEANINGS.iter().map(|(code, _)| code.to_string());
    let (plain, explained) = (&[""][..], &["", ".help"][..]);
    for (family, values, parts) in [
        ("status", values::<DeliveryStatus>(), plain),
        ("endpoint", values::<EndpointStatus>(), plain),
        ("circuit", values::<CircuitState>(), plain),
        ("replay", values::<ReplayStatus>(), explained),
        ("erasure", values::<ErasureStatus>(), plain),
        ("role", values::<Role>(), explained),
        ("ordering", values::<Ordering>(), plain),
        ("preset", values::<Preset>(), plain),
        ("client-auth", values::<ClientAuth>(), plain),
        ("reason", values::<Reason>(), explained),
        ("failure", values::<ErrorKind>(), explained),
        ("wait", values::<WaitCause>(), explained),
        ("outcome", values::<InboundOutcome>(), explained),
        ("action", values::<AuditAction>(), plain),
        ("cause", values::<HistoryCause>(), plain),
        ("actor", values::<ActorKind>(), plain),
        ("error", codes.collect(), plain),
    ] {
        assert!(values.len() > 1, "{family}");
        for (value, part) in values.iter().flat_map(|value| parts.iter().map(move |p| (value, p))) {
            let key = format!("{family}-{value}{part}");
            assert!(known.contains(&key), "{key} has no message");
        }
    }
}

#[test]
fn every_translated_cause_is_one_that_a_service_gives() {
    let known = keys(ENGLISH);
    let sources = ["core", "engine", "server", "service", "verify"].map(|name| {
        code(&Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("../hookpost-{name}/src")))
    });
    let sources = sources.concat().replace(include_str!("../view/causes.rs"), "");
    for (pattern, key) in crate::console::view::causes::CAUSES {
        assert!(known.contains(&format!("because-{key}")), "{key} has no message");
        let is_there = |at: &str| pattern.rsplit("{}").next().is_some_and(|end| at.contains(end));
        let start = pattern.split("{}").next().unwrap();
        assert!(sources.lines().any(|line| line.contains(start) && is_there(line)), "{pattern}");
    }
}

#[test]
fn every_scheme_has_its_steps_and_a_label_for_each_part_of_its_credential() {
    let known = keys(ENGLISH);
    let parts = Scheme::ALL.iter().flat_map(|&scheme| {
        let parts = Definition::from(scheme).credential_parts().iter();
        parts.map(move |(part, _)| format!("field-{}-{}", part.name(), scheme.name()))
    });
    let own = |name| [format!("scheme-{name}.steps"), format!("field-secret-{name}")];
    for key in Definition::names().flat_map(own).chain(parts) {
        assert!(known.contains(&key), "{key} has no message");
    }
}

#[test]
fn the_first_supported_preference_chooses_the_language() {
    let best = |preferences: &[&str]| Language::negotiate(preferences.iter().copied());
    assert_eq!(best(&["fr-FR, zh-Hans-SG;q=0.8, en;q=0.5"]), Language::Chinese);
    assert_eq!(best(&["en", "zh-CN"]), Language::English);
    assert_eq!(best(&["<nonsense>", "zh"]), Language::Chinese);
    assert_eq!(best(&["de"]), Language::English);
}
