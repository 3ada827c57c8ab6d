//! Values as people type them, or keep them in files.

use crate::text_file;
use anyhow::{Context, ensure};
use hookpost_core::secret::Secret;
use hookpost_core::time::{Interval, Timestamp};
use hookpost_engine::clock;
use serde_json::value::RawValue;
use std::path::Path;
use std::time::Duration;

pub const STANDARD_INPUT: &str = "-";

/// A time, or how long ago it was.
pub fn past(text: &str) -> Result<Timestamp, &'static str> {
    time(text, |ago| Timestamp(clock::now().0.saturating_sub(ago.as_millis() as i64).max(0)))
}

/// A time, or how long it is from now.
pub fn future(text: &str) -> Result<Timestamp, &'static str> {
    time(text, |wait| clock::now() + wait)
}

fn time(text: &str, from_now: fn(Duration) -> Timestamp) -> Result<Timestamp, &'static str> {
    let parsed = text.parse().or_else(|_| text.parse().map(|Interval(length)| from_now(length)));
    parsed
        .map_err(|_| "must be a time such as 2026-12-25T08:00:00Z, or a duration such as 2h or 7d")
}

/// Rounded up, so that a short time is not taken for none.
pub fn seconds(text: &str) -> Result<u64, hookpost_core::Invalid> {
    text.parse().map(|Interval(length)| length.as_millis().div_ceil(1000) as u64)
}

/// JSON, or `@FILE` as `curl` has it.
pub fn json(text: &str) -> Result<Box<RawValue>, String> {
    let Some(path) = text.strip_prefix('@') else {
        let advice = r#"must be JSON in single quotes, such as '{"id":1}', or @FILE"#;
        return serde_json::from_str(text).map_err(|error| format!("{advice} ({error})"));
    };
    let text = read_text(Path::new(path)).map_err(|error| format!("{error:#}"))?;
    serde_json::from_str(&text).map_err(|error| format!("{path} is not JSON: {error}"))
}

/// The one line of a file. `what` it holds is for the error.
pub fn secret_in(path: &Path, what: &str) -> anyhow::Result<Secret> {
    let text = read_text(path)?;
    let secret = text.trim();
    ensure!(
        !secret.is_empty(),
        "{} is empty; it must hold the {what} alone, on one line",
        path.display()
    );
    ensure!(
        !secret.contains(char::is_control),
        "{} must hold the {what} alone, on one line",
        path.display()
    );
    Ok(Secret::new(secret))
}

pub fn read_text(path: &Path) -> anyhow::Result<String> {
    if path != Path::new(STANDARD_INPUT) {
        return text_file::read(path);
    }
    std::io::read_to_string(text_file::decode(standard_input()))
        .context("can't read standard input")
}

pub fn standard_input() -> std::io::Stdin {
    let input = std::io::stdin();
    if std::io::IsTerminal::is_terminal(&input) {
        super::terminal::note("Reading standard input; end it with Ctrl-D.");
    }
    input
}
