//! `hookpost verify`: checks a request's signature, and explains why it is invalid.

use super::input::{Input, MIN_TIMESTAMP_MS, read_bytes, unix_time};
use super::mistakes;
use super::saved_request::{SavedRequest, add_header};
use crate::cli::terminal;
use anyhow::{Context, bail, ensure};
use hookpost_verify::{Claim, Credential, Received, Scheme, Verifier, VerifyError};
use http::HeaderMap;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

pub const EXAMPLE: &str =
    "Example:\n  hookpost verify --scheme github --secret-file secret.txt --request saved.http";

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    input: Input,

    /// A header, as 'Name: value' (repeatable)
    #[arg(long, short = 'H', required_unless_present_any = ["headers_file", "request"])]
    header: Vec<String>,

    /// Read the headers from this file, one per line, as `sign` prints them
    #[arg(long, value_name = "FILE")]
    headers_file: Option<PathBuf>,

    /// Read a saved HTTP request, with its headers and body, from this file. Use - for standard
    /// input
    #[arg(long, value_name = "FILE", conflicts_with_all = ["header", "headers_file", "body", "body_file"])]
    request: Option<PathBuf>,
}

pub fn run(arguments: Arguments) -> anyhow::Result<()> {
    let (scheme, secret) = (arguments.input.scheme, arguments.input.secret()?);
    let request = arguments.request()?;
    let SavedRequest { headers, body } = &request;
    let now = arguments.input.now();

    if Verifier::new(scheme, [])?.receive(headers, body, now).is_ok() {
        bail!("this is a URL verification, which has no signature to check");
    }
    let credential = Credential { secret: secret.expose().into(), ..Credential::default() };
    // An unusable secret gets a diagnosis too: it may have a newline, or be meant as text.
    let received =
        Verifier::new(scheme, [credential]).map(|verifier| verifier.receive(headers, body, now));
    let cause: anyhow::Error = match received {
        Ok(Ok(received)) => {
            terminal::print(describe(scheme, headers, received));
            return Ok(());
        }
        Ok(Err(cause)) => cause.into(),
        Err(cause) => cause.into(),
    };
    let findings = match (cause.downcast_ref(), Claim::read(scheme, headers)) {
        (Some(VerifyError::TooOld(_) | VerifyError::TooNew(_)), Ok(claim)) => {
            vec![explain_time(claim, now)]
        }
        (Some(VerifyError::Undecryptable), _) => Vec::new(),
        (_, Ok(claim)) => {
            let found = mistakes::find(scheme, secret.expose(), claim, body);
            explain_mismatch(&found, &request)
        }
        (_, Err(_)) => suggest_scheme(scheme, headers).into_iter().collect(),
    };
    findings.iter().for_each(terminal::print);
    Err(cause)
}

impl Arguments {
    fn request(&self) -> anyhow::Result<SavedRequest> {
        if let Some(path) = &self.request {
            return read_request(path);
        }
        let mut headers = HeaderMap::new();
        if let Some(path) = &self.headers_file {
            let saved = read_request(path)?;
            ensure!(
                saved.body.trim_ascii().is_empty(),
                "{} has more text after an empty line; if that is the body, use --request",
                path.display()
            );
            headers = saved.headers;
        }
        for (index, line) in self.header.iter().enumerate() {
            add_header(&mut headers, line.as_bytes())
                .with_context(|| format!("--header number {} is not `Name: value`", index + 1))?;
        }
        Ok(SavedRequest { headers, body: self.input.body()? })
    }
}

fn read_request(path: &Path) -> anyhow::Result<SavedRequest> {
    SavedRequest::parse(&read_bytes(path)?).with_context(|| path.display().to_string())
}

fn describe(scheme: Scheme, headers: &HeaderMap, received: Received<'_>) -> String {
    let summary = match Claim::read(scheme, headers) {
        Ok(_) => "The signature is valid.",
        Err(_) => "There is no signature, but the secret decrypts the body.",
    };
    match received {
        Received::Handshake { reply } => {
            format!("{summary}\nThis is a URL verification; answer it with {reply}")
        }
        Received::Event(event) => {
            let id = event.event_id.or_else(|| scheme.event_id_in(&event.body));
            let kind = event.event_type.or_else(|| scheme.event_type_in(&event.body));
            let [id, kind] = [id, kind].map(|found| found.unwrap_or_else(|| "(none)".into()));
            format!("{summary}\nEvent id: {id}\nEvent type: {kind}")
        }
    }
}

fn explain_time(claim: Claim<'_>, now: SystemTime) -> String {
    let count: u64 = claim.timestamp.parse().unwrap_or_default();
    // When a timestamp is checked against its own time, it can fail only if its unit is wrong.
    if claim.check_time(unix_time(count)).is_err() {
        let (sent, wanted) = match count {
            MIN_TIMESTAMP_MS.. => ("milliseconds", "seconds"),
            _ => ("seconds", "milliseconds"),
        };
        return format!(
            "The signature matches, but the timestamp is in {sent}, and the scheme uses {wanted}."
        );
    }
    let off_s = match unix_time(count).duration_since(now) {
        Ok(ahead) => ahead.as_secs(),
        Err(behind) => behind.duration().as_secs(),
    };
    let is_like_a_time_zone = off_s < 15 * 3600 && (off_s + 60) % 1800 <= 120;
    let zone = if is_like_a_time_zone { ", perhaps by a time zone" } else { "" };
    format!(
        "The signature matches, but its time is more than 5 minutes from now. A clock is off{zone}, \
         or the request is old.\nTo check it as of the time when it was sent, add --now {count}"
    )
}

fn explain_mismatch(found: &[String], request: &SavedRequest) -> Vec<String> {
    let mut lines: Vec<String> = found.iter().map(|mistake| format!("Cause: {mistake}.")).collect();
    if found.is_empty() {
        lines.push(
            "None of the common mistakes explains it. Most likely the secret is wrong, or the body \
             or a signed header was changed."
                .into(),
        );
    }
    lines.extend(request.mismatched_length().map(|stated| {
        format!("The body has {} bytes, but Content-Length says {stated}.", request.body.len())
    }));
    lines
}

fn suggest_scheme(tried: Scheme, headers: &HeaderMap) -> Option<String> {
    let fits = |&&scheme: &&Scheme| scheme != tried && Claim::read(scheme, headers).is_ok();
    let name = Scheme::ALL.iter().find(fits)?.name();
    Some(format!("The request has the headers of another scheme; try --scheme {name}"))
}
