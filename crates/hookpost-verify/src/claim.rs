//! Reads a request's signature headers.

use crate::key::Key;
use crate::rules::HeaderNames;
use crate::{Scheme, VerifyError};
use ctutils::CtEq;
use http::HeaderMap;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

/// How far a signed timestamp may be from the receiver's clock, in either direction.
pub const TOLERANCE: Duration = Duration::from_secs(5 * 60);

/// The values of a request's signature headers, not yet verified.
///
/// This is for tools that explain why a request was rejected. To decide whether to accept a
/// request, use a [`Verifier`](crate::Verifier).
#[derive(Debug, Clone, Copy)]
pub struct Claim<'a> {
    scheme: Scheme,
    names: HeaderNames,
    /// The signed id. It is empty if the scheme does not sign an id.
    pub id: &'a str,
    /// The signed timestamp. It is empty if the scheme does not sign a timestamp.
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
    /// Reads the scheme's headers. It fails if a header or the timestamp is missing, or if a header
    /// is not ASCII text. The signature itself does not have to be well-formed.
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
        let timestamp = match (names.timestamp, rules.timestamp_unit) {
            (Some(name), _) => header(headers, name)?,
            (None, Some(_)) => (rules.inner_timestamp)(signature)
                .ok_or(VerifyError::MalformedHeader(names.signature))?,
            (None, None) => "",
        };
        Ok(Self { scheme, names, id, timestamp, signature })
    }

    /// Returns the digest that a sender with `key` would compute for these headers and `body`.
    pub fn digest(&self, key: &[u8], body: &[u8]) -> [u8; 32] {
        let rules = self.scheme.rules();
        Key::new(rules, key).digest(&(rules.prefix)(self.id, self.timestamp), body)
    }

    /// Returns whether the signature header contains `digest`, in the scheme's encoding.
    pub fn carries(&self, digest: &[u8; 32]) -> bool {
        is_among(digest, &(self.scheme.rules().decode)(self.signature))
    }

    /// Checks that the timestamp is within [`TOLERANCE`] of `now`. This always succeeds for schemes
    /// that have no timestamp, and for Feishu, whose timestamp is not checked.
    pub fn check_time(&self, now: SystemTime) -> Result<(), VerifyError> {
        let rules = self.scheme.rules();
        let Some(unit) = rules.timestamp_unit.filter(|_| rules.checks_time) else { return Ok(()) };
        let name = self.names.timestamp.unwrap_or(self.names.signature);
        let ticks: u64 = self.timestamp.parse().map_err(|_| VerifyError::MalformedHeader(name))?;
        let signed = Duration::from_millis(ticks.saturating_mul(unit.as_millis() as u64));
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
    scheme.rules().header_set_in(headers).map_or(scheme.headers(), |header_set| header_set.signed)
}

fn header<'a>(headers: &'a HeaderMap, name: &'static str) -> Result<&'a str, VerifyError> {
    let value = headers.get(name).ok_or(VerifyError::MissingHeader(name))?;
    value.to_str().map_err(|_| VerifyError::MalformedHeader(name))
}
