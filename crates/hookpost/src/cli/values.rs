//! Parses the values of flags, and reads values from files and standard input.

use crate::text_file;
use anyhow::{Context, anyhow, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use hookpost_core::Invalid;
use hookpost_core::labels::NameSet;
use hookpost_core::secret::Secret;
use hookpost_core::time::{Interval, Timestamp};
use hookpost_engine::clock;
use serde_json::value::RawValue;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

/// The file name that means standard input.
pub const STANDARD_INPUT: &str = "-";

/// Parses the argument called `name` into the type that a request has for it.
///
/// Unlike a clap parser, it fails with the exit code of a request that the server rejects. It also
/// never repeats the value, which may be a URL with a password.
pub fn parse<T: FromStr<Err = Invalid>>(name: &str, text: &str) -> anyhow::Result<T> {
    text.parse().map_err(|rule| anyhow!("{name} {rule}"))
}

/// Like [`parse`], for an optional argument.
pub fn parse_optional<T: FromStr<Err = Invalid>>(
    name: &str,
    text: Option<String>,
) -> anyhow::Result<Option<T>> {
    text.map(|text| parse(name, &text)).transpose()
}

/// Returns a parser for an enum that accepts only `names`, and lists them in `--help`.
pub fn one_of<T>(names: &'static [&'static str]) -> impl TypedValueParser<Value = T>
where
    T: FromStr<Err = Invalid> + Clone + Send + Sync + 'static,
{
    PossibleValuesParser::new(names).try_map(|name| name.parse())
}

/// Parses the values of `--channel`. Returns `None` if there are none.
pub fn channels(names: &[String]) -> anyhow::Result<Option<NameSet>> {
    let set = NameSet::new(names.iter().map(String::as_str))
        .map_err(|rule| anyhow!("--channel {rule}"))?;
    Ok(Some(set).filter(|set| !set.is_empty()))
}

/// Parses a time, or a duration that is counted back from now.
pub fn past(text: &str) -> Result<Timestamp, &'static str> {
    time(text, |ago| Timestamp(clock::now().0.saturating_sub(ago.as_millis() as i64).max(0)))
}

/// Parses a time, or a duration that is counted forward from now.
pub fn future(text: &str) -> Result<Timestamp, &'static str> {
    time(text, |wait| clock::now() + wait)
}

fn time(text: &str, from_now: fn(Duration) -> Timestamp) -> Result<Timestamp, &'static str> {
    let parsed = text.parse().or_else(|_| text.parse().map(|Interval(length)| from_now(length)));
    parsed
        .map_err(|_| "must be a time such as 2026-12-25T08:00:00Z, or a duration such as 2h or 7d")
}

/// Parses a duration into seconds. It rounds up, so that a short duration doesn't become zero.
pub fn seconds(text: &str) -> Result<u64, Invalid> {
    text.parse().map(|Interval(length)| length.as_millis().div_ceil(1000) as u64)
}

/// Parses JSON, or reads it from a file if the text is `@FILE`, as in `curl`.
pub fn json(text: &str) -> Result<Box<RawValue>, String> {
    let Some(path) = text.strip_prefix('@') else {
        let advice = r#"must be JSON in single quotes, such as '{"id":1}', or @FILE"#;
        return serde_json::from_str(text).map_err(|error| format!("{advice} ({error})"));
    };
    let text = read_text(Path::new(path)).map_err(|error| format!("{error:#}"))?;
    serde_json::from_str(&text).map_err(|error| format!("{path} is not JSON: {error}"))
}

/// Reads a secret from a file that contains only that one line. `what` names it in errors.
pub fn secret_in(path: &Path, what: &str) -> anyhow::Result<Secret> {
    one_line_secret(&read_text(path)?, path, what)
}

/// Like [`secret_in`], for the `text` of a file that has already been read.
pub fn one_line_secret(text: &str, path: &Path, what: &str) -> anyhow::Result<Secret> {
    let secret = text.trim();
    ensure!(
        !secret.is_empty(),
        "{} is empty; it must contain only the {what}, on one line",
        path.display()
    );
    ensure!(
        !secret.contains(char::is_control),
        "{} must contain only the {what}, on one line",
        path.display()
    );
    Ok(Secret::new(secret))
}

/// Like [`secret_in`], for an optional file.
pub fn optional_secret_in(path: Option<PathBuf>, what: &str) -> anyhow::Result<Option<Secret>> {
    path.map(|path| secret_in(&path, what)).transpose()
}

/// Reads a text file, or standard input if the path is [`STANDARD_INPUT`].
pub fn read_text(path: &Path) -> anyhow::Result<String> {
    if path != Path::new(STANDARD_INPUT) {
        return text_file::read(path);
    }
    std::io::read_to_string(text_file::decode(standard_input()))
        .context("can't read standard input")
}

/// Returns standard input. If that is a terminal, it first tells the user how to end the input.
pub fn standard_input() -> std::io::Stdin {
    let input = std::io::stdin();
    if std::io::IsTerminal::is_terminal(&input) {
        super::terminal::note("Reading standard input; end it with Ctrl-D.");
    }
    input
}

/// The value of a flag that an empty text clears.
#[derive(Clone)]
pub struct Clearable<T>(pub Option<T>);

impl<T: FromStr> FromStr for Clearable<T> {
    type Err = T::Err;

    fn from_str(text: &str) -> Result<Self, T::Err> {
        Some(text).filter(|it| !it.trim().is_empty()).map(str::parse).transpose().map(Self)
    }
}

/// Returns the items of a list flag, which are none if it was given as an empty text.
pub fn items<T>(given: Vec<Clearable<T>>) -> Vec<T> {
    given.into_iter().filter_map(|item| item.0).collect()
}

/// Like [`items`], for a list that an empty text resets to its default.
pub fn items_or_default<T>(given: Vec<Clearable<T>>) -> Option<Vec<T>> {
    Some(items(given)).filter(|items| !items.is_empty())
}
