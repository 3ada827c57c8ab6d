//! Reads a request's signature headers.

use crate::key::Key;
use crate::rules::HeaderNames;
use crate::{Scheme, VerifyError};
use ctutils::CtEq;
use http::HeaderMap;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

/// How far a signed timestamp may be from the receiver's clock, in either direction.
pub const TOLERANCE: Duration = Duration::from_secs(5 * 60);

/// What a request's headers say was signed, unchecked. It serves tools that explain a refusal;
/// to decide on a request, use a [`Verifier`](crate::Verifier).
#[derive(Debug, Clone, Copy)]
pub struct Claim<'a> {
    scheme: Scheme,
    names: HeaderNames,
    /// Empty where the scheme signs no id.
    pub id: &'a str,
    /// Empty where the scheme signs no time.
    pub timestamp: &'a str,
    /// The whole value of the signature header.
    pub signature: &'a str,
}

/// A claim with at least one well-formed signature.
pub(crate) struct Decoded<'a> {
    pub claim: Claim<'a>,
    prefix: String,
    signatures: Vec<Vec<u8>>,
}

impl<'a> Claim<'a> {
    /// Needs the scheme's headers to be there, but not the signature to be well-formed.
    pub fn read(scheme: Scheme, headers: &'a HeaderMap) -> Result<Self, VerifyError> {
        Self::read_as(scheme, names_in(scheme, headers), headers)
    }

    fn read_as(
        scheme: Scheme,
        names: HeaderNames,
        headers: &'a HeaderMap,
    ) -> Result<Self, VerifyError> {
        let rules = scheme.rules();
        let signature = header(headers, names.signature)?;
        let id = names.event_id.map_or(Ok(""), |name| header(headers, name))?;
        let timestamp = match (names.timestamp, rules.tick) {
            (Some(name), _) => header(headers, name)?,
            (None, Some(_)) => (rules.inner_timestamp)(signature)
                .ok_or(VerifyError::MalformedHeader(names.signature))?,
            (None, None) => "",
        };
        Ok(Self { scheme, names, id, timestamp, signature })
    }

    /// The digest that the holder of `key` would have sent with `body`.
    pub fn digest(&self, key: &[u8], body: &[u8]) -> [u8; 32] {
        let rules = self.scheme.rules();
        Key::new(rules, key).digest(&(rules.prefix)(self.id, self.timestamp), body)
    }

    /// Whether the signature header has `digest`, written as the scheme demands.
    pub fn carries(&self, digest: &[u8; 32]) -> bool {
        is_among(digest, &(self.scheme.rules().decode)(self.signature))
    }

    /// Checks the timestamp against `now`, where the scheme has one to judge.
    pub fn check_time(&self, now: SystemTime) -> Result<(), VerifyError> {
        let rules = self.scheme.rules();
        let Some(tick) = rules.tick.filter(|_| rules.judges_time) else { return Ok(()) };
        let name = self.names.timestamp.unwrap_or(self.names.signature);
        let ticks: u64 = self.timestamp.parse().map_err(|_| VerifyError::MalformedHeader(name))?;
        let signed = Duration::from_millis(ticks.saturating_mul(tick.as_millis() as u64));
        let now = unix(now);
        match signed.abs_diff(now) {
            off if off <= TOLERANCE => Ok(()),
            off if signed < now => Err(VerifyError::TooOld(off)),
            off => Err(VerifyError::TooNew(off)),
        }
    }
}

impl<'a> Decoded<'a> {
    pub fn read(scheme: Scheme, headers: &'a HeaderMap) -> Result<Self, VerifyError> {
        let rules = scheme.rules();
        let names = names_in(scheme, headers);
        let signatures = (rules.decode)(header(headers, names.signature)?);
        if signatures.is_empty() {
            return Err(VerifyError::MalformedHeader(names.signature));
        }
        let claim = Claim::read_as(scheme, names, headers)?;
        Ok(Self { claim, prefix: (rules.prefix)(claim.id, claim.timestamp), signatures })
    }

    pub fn is_signed_by(&self, key: &Key, body: &[u8]) -> bool {
        is_among(&key.digest(&self.prefix, body), &self.signatures)
    }
}

pub(crate) fn unix(time: SystemTime) -> Duration {
    time.duration_since(UNIX_EPOCH).unwrap_or_default()
}

fn is_among(digest: &[u8], signatures: &[Vec<u8>]) -> bool {
    signatures.iter().any(|signature| digest.ct_eq(signature.as_slice()).to_bool())
}

fn names_in(scheme: Scheme, headers: &HeaderMap) -> HeaderNames {
    scheme.rules().spelling_in(headers).map_or(scheme.headers(), |spelling| spelling.signed)
}

fn header<'a>(headers: &'a HeaderMap, name: &'static str) -> Result<&'a str, VerifyError> {
    let value = headers.get(name).ok_or(VerifyError::MissingHeader(name))?;
    value.to_str().map_err(|_| VerifyError::MalformedHeader(name))
}
