//! Turns a body or a query into a typed request, or into an error that names the field.

use hookpost_service::error::{Code, Error, Result};
use hookpost_service::input::Input;
use serde::{Deserialize, Deserializer};
use serde_json::error::Category;
use std::borrow::Cow;

/// The reason that is given for a value that is not a valid `u64`.
pub const MUST_BE_UNSIGNED: &str = "must be an integer, 0 or more";

/// Decodes a body as UTF-8, and removes its byte order mark if it has one.
pub fn text(body: &[u8]) -> Result<Cow<'_, str>> {
    match encoding_rs::UTF_8.decode(body) {
        (text, _, false) => Ok(text),
        _ => {
            Err(Code::MalformedBody.error("the body is not valid UTF-8; save or send it as UTF-8"))
        }
    }
}

/// Parses a JSON object. An empty body is treated as `{}`.
pub fn parse<'a, T: Deserialize<'a> + Input>(text: &'a str) -> Result<T> {
    parse_allowing(text, |name| T::READ_ONLY.contains(&name))
}

/// Like [`parse`], but every unknown field is ignored.
pub fn parse_leniently<'a, T: Deserialize<'a>>(text: &'a str) -> Result<T> {
    parse_allowing(text, |_| true)
}

fn parse_allowing<'a, T: Deserialize<'a>>(
    text: &'a str,
    is_ignored: fn(&str) -> bool,
) -> Result<T> {
    let text = if text.trim_ascii().is_empty() { "{}" } else { text };
    if !text.trim_ascii_start().starts_with('{') {
        return Err(Code::MalformedBody.error("this must be a JSON object, beginning with {"));
    }
    let malformed = |error: &serde_json::Error| {
        Code::MalformedBody.error(format!("the body is not valid JSON: {error}"))
    };
    let mut json = serde_json::Deserializer::from_str(text);
    let parsed = deserialize(&mut json, is_ignored, |field, error| match error.classify() {
        Category::Data => {
            let (message, position) =
                (error.to_string(), format!(" at line {} column {}", error.line(), error.column()));
            explain(field, message.strip_suffix(&position).unwrap_or(&message))
        }
        _ => malformed(error),
    })?;
    json.end().map_err(|error| malformed(&error))?;
    Ok(parsed)
}

/// Parses a query string. A parameter with an empty value is treated as absent, because that is how
/// a form sends an empty field.
pub fn parse_query<T: serde::de::DeserializeOwned>(query: &str) -> Result<T> {
    let given = form_urlencoded::parse(query.as_bytes()).filter(|(_, value)| !value.is_empty());
    let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(given).finish();
    let parameters = serde_urlencoded::Deserializer::new(form_urlencoded::parse(query.as_bytes()));
    deserialize(parameters, |_| false, |field, error| explain(field, &error.to_string()))
}

fn deserialize<'a, D: Deserializer<'a>, T: Deserialize<'a>>(
    deserializer: D,
    is_ignored: fn(&str) -> bool,
    explain: impl FnOnce(&str, &D::Error) -> Error,
) -> Result<T> {
    let mut unknown = None;
    let mut note = |path: serde_ignored::Path<'_>| {
        if unknown.is_none() {
            unknown = Some(name_of(&path))
                .filter(|name| !name.rsplit('.').next().is_some_and(is_ignored));
        }
    };
    let parsed =
        serde_path_to_error::deserialize(serde_ignored::Deserializer::new(deserializer, &mut note));
    let parsed = parsed.map_err(|error| explain(&error.path().to_string(), error.inner()));
    match (unknown, parsed) {
        (_, Err(error)) if error.code == Code::MalformedBody => Err(error),
        // A misspelled field is often the cause of a missing one, so it is reported first.
        (Some(name), _) => {
            let name = format!("{name:.128}");
            Err(Code::UnknownField
                .error(format!("{name} is not a known field; check its spelling, or leave it out"))
                .at(name))
        }
        (None, parsed) => parsed,
    }
}

/// Formats a field's path as it appears in errors, such as `secrets[0].secret`.
fn name_of(path: &serde_ignored::Path<'_>) -> String {
    use serde_ignored::Path;
    match path {
        Path::Root => String::new(),
        Path::Seq { parent, index } => format!("{}[{index}]", name_of(parent)),
        Path::Map { parent: Path::Root, key } => key.clone(),
        Path::Map { parent, key } => format!("{}.{key}", name_of(parent)),
        Path::Some { parent }
        | Path::NewtypeStruct { parent }
        | Path::NewtypeVariant { parent } => name_of(parent),
    }
}

/// Converts one of serde's messages to an error. The message is reworded because it quotes the
/// value, which may be a secret.
fn explain(field: &str, message: &str) -> Error {
    let named = |prefix| message.strip_prefix(prefix).and_then(|rest: &str| rest.strip_suffix('`'));
    if let Some(name) = named("missing field `") {
        return Error::missing(&if field == "." { name.into() } else { format!("{field}.{name}") });
    }
    if let Some(name) = named("duplicate field `") {
        return Error::invalid(name, "is given twice; give it once");
    }
    if message.starts_with("invalid type: null,") {
        return Error::missing(field);
    }
    match message.rsplit_once(", expected ").map(|(_, expected)| expected) {
        Some("i64") => Error::invalid(field, "must be an integer that fits in 64 bits"),
        Some("u64") => Error::invalid(field, MUST_BE_UNSIGNED),
        Some("a sequence") => Error::invalid(field, "must be an array"),
        Some(expected) if expected == "a map" || expected.starts_with("struct ") => {
            Error::invalid(field, "must be an object")
        }
        Some(expected) => Error::invalid(field, format_args!("must be {expected}")),
        None if message.starts_with("must ") => Error::invalid(field, message),
        None => Error::invalid(field, format_args!("is not valid: {message}")),
    }
}
