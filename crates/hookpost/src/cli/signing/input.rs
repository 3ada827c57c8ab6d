//! The arguments that `sign` and `verify` share.

use crate::cli::values;
use anyhow::Context;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use hookpost_core::secret::Secret;
use hookpost_core::time::Timestamp;
use hookpost_verify::Scheme;
use std::ffi::OsString;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

const SECRET_VARIABLE: &str = "HOOKPOST_SECRET";

/// A Unix timestamp from this value up is read as milliseconds, and a smaller one as seconds. As
/// seconds it would be the year 5138, and as milliseconds it is 1973.
pub const MIN_TIMESTAMP_MS: u64 = 100_000_000_000;

#[derive(clap::Args)]
pub struct Input {
    /// The signature scheme
    #[arg(long, ignore_case = true, value_parser = scheme_parser())]
    pub scheme: Scheme,

    /// The signing secret. Other users of this machine can see a flag, so prefer --secret-file
    /// [default: $HOOKPOST_SECRET]
    #[arg(long, allow_hyphen_values = true)]
    secret: Option<Secret>,

    /// Read the secret from this file
    #[arg(long, value_name = "FILE", conflicts_with = "secret")]
    secret_file: Option<PathBuf>,

    /// The request body [default: standard input]
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    body: Option<OsString>,

    /// Read the body from this file, byte for byte
    #[arg(long, value_name = "FILE", conflicts_with = "body")]
    body_file: Option<PathBuf>,

    /// Use this as the current time: RFC 3339, Unix seconds or Unix milliseconds [default: the
    /// system clock]
    #[arg(long, value_name = "TIME", value_parser = time)]
    now: Option<SystemTime>,
}

impl Input {
    /// Returns the secret. A file is trimmed, because editors add a final newline. A flag or a
    /// variable is not, because the user's own program would see a stray newline there too.
    pub fn secret(&self) -> anyhow::Result<Secret> {
        if let Some(path) = &self.secret_file {
            return values::secret_in(path, "secret");
        }
        let from_variable = || std::env::var(SECRET_VARIABLE).ok().map(Secret::new);
        let secret = self.secret.clone().or_else(from_variable);
        secret.filter(|secret| !secret.expose().is_empty()).with_context(|| {
            format!("there is no secret; use --secret-file or --secret, or set {SECRET_VARIABLE}")
        })
    }

    pub fn body(&self) -> anyhow::Result<Vec<u8>> {
        match &self.body {
            Some(text) => Ok(text.as_bytes().to_vec()),
            None => read_bytes(self.body_file.as_deref().unwrap_or(Path::new("-"))),
        }
    }

    pub fn now(&self) -> SystemTime {
        self.now.unwrap_or_else(SystemTime::now)
    }
}

/// Reads a file, or standard input for `-`.
pub fn read_bytes(path: &Path) -> anyhow::Result<Vec<u8>> {
    if path != Path::new("-") {
        return std::fs::read(path).with_context(|| format!("can't read {}", path.display()));
    }
    let mut bytes = Vec::new();
    values::standard_input().read_to_end(&mut bytes).context("can't read standard input")?;
    Ok(bytes)
}

/// Reads a Unix timestamp as seconds or as milliseconds, depending on its size.
pub fn unix_time(count: u64) -> SystemTime {
    let is_seconds = count < MIN_TIMESTAMP_MS;
    UNIX_EPOCH + if is_seconds { Duration::from_secs(count) } else { Duration::from_millis(count) }
}

fn scheme_parser() -> impl TypedValueParser<Value = Scheme> {
    PossibleValuesParser::new(Scheme::ALL.iter().map(|scheme| scheme.name()))
        .try_map(|name| name.parse::<Scheme>())
}

fn time(text: &str) -> Result<SystemTime, &'static str> {
    let parsed = text.parse().map(unix_time).or_else(|_| text.parse::<Timestamp>().map(Into::into));
    parsed.map_err(|_| "must be like 2026-12-25T08:00:00Z, or Unix seconds or milliseconds")
}
