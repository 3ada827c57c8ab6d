use crate::schemes::Rules;
use crate::{Scheme, SecretError, VerifyError};
use hmac::{Hmac, KeyInit, Mac};
use http::HeaderMap;
use sha2::Sha256;
use std::fmt;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

/// How far a signed timestamp may be from the receiver's clock, in either direction.
pub const TOLERANCE: Duration = Duration::from_secs(5 * 60);

/// A scheme with one or more secrets. Any of them verifies, so that they can be rotated.
#[derive(Clone)]
pub struct Keyring {
    scheme: Scheme,
    keys: Vec<Hmac<Sha256>>,
}

/// The values of a signed request's headers.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Signature {
    /// Absent where the scheme signs no time.
    pub timestamp: Option<String>,
    pub value: String,
}

impl Keyring {
    pub fn new<S: AsRef<str>>(
        scheme: Scheme,
        secrets: impl IntoIterator<Item = S>,
    ) -> Result<Self, SecretError> {
        let mut keys = Vec::new();
        for secret in secrets {
            let key = scheme.key(secret.as_ref())?;
            keys.push(Hmac::new_from_slice(&key).expect("HMAC takes a key of any length"));
        }
        if keys.is_empty() {
            return Err(SecretError::Empty);
        }
        Ok(Self { scheme, keys })
    }

    /// Signs with every secret where the scheme carries several signatures, else with the first.
    pub fn sign(&self, event_id: &str, body: &[u8], now: SystemTime) -> Signature {
        let rules = self.scheme.rules();
        let timestamp =
            rules.tick.map(|tick| (unix(now).as_millis() / tick.as_millis()).to_string());
        let signing = if rules.several_signatures { &self.keys[..] } else { &self.keys[..1] };
        let values: Vec<String> = signing
            .iter()
            .map(|key| mac(rules, key, event_id, timestamp.as_deref().unwrap_or(""), body))
            .map(|mac| (rules.encode)(&mac.finalize().into_bytes()))
            .collect();
        Signature { timestamp, value: values.join(" ") }
    }

    /// Checks the raw `body`, in constant time, and then the signed time against `now`.
    pub fn verify(
        &self,
        headers: &HeaderMap,
        body: &[u8],
        now: SystemTime,
    ) -> Result<(), VerifyError> {
        let rules = self.scheme.rules();
        let names = rules.headers;
        let claimed = (rules.decode)(header(headers, names.signature)?);
        if claimed.is_empty() {
            return Err(VerifyError::MalformedHeader(names.signature));
        }
        let event_id = names.event_id.map_or(Ok(""), |name| header(headers, name))?;
        let timestamp = names.timestamp.map_or(Ok(""), |name| header(headers, name))?;

        let matches = self.keys.iter().any(|key| {
            let expected = mac(rules, key, event_id, timestamp, body);
            claimed.iter().any(|tag| expected.clone().verify_slice(tag).is_ok())
        });
        if !matches {
            return Err(VerifyError::Mismatch);
        }
        match names.timestamp.zip(rules.tick) {
            Some((name, tick)) => check_time(name, timestamp, tick, now),
            None => Ok(()),
        }
    }
}

impl fmt::Debug for Keyring {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Keyring").field("scheme", &self.scheme).finish_non_exhaustive()
    }
}

fn mac(rules: &Rules, key: &Hmac<Sha256>, id: &str, timestamp: &str, body: &[u8]) -> Hmac<Sha256> {
    key.clone().chain_update((rules.prefix)(id, timestamp)).chain_update(body)
}

fn header<'a>(headers: &'a HeaderMap, name: &'static str) -> Result<&'a str, VerifyError> {
    let value = headers.get(name).ok_or(VerifyError::MissingHeader(name))?;
    value.to_str().map_err(|_| VerifyError::MalformedHeader(name))
}

fn unix(time: SystemTime) -> Duration {
    time.duration_since(UNIX_EPOCH).unwrap_or_default()
}

fn check_time(
    name: &'static str,
    timestamp: &str,
    tick: Duration,
    now: SystemTime,
) -> Result<(), VerifyError> {
    let ticks: u64 = timestamp.parse().map_err(|_| VerifyError::MalformedHeader(name))?;
    let signed = Duration::from_millis(ticks.saturating_mul(tick.as_millis() as u64));
    let now = unix(now);
    match signed.abs_diff(now) {
        off if off <= TOLERANCE => Ok(()),
        off if signed < now => Err(VerifyError::TooOld(off)),
        off => Err(VerifyError::TooNew(off)),
    }
}
