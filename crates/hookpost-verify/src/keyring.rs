//! Creates and checks signatures, without handshakes or decryption.

use crate::claim::{Decoded, unix};
use crate::key::Key;
use crate::{Scheme, SecretError, VerifyError};
use http::HeaderMap;
use std::fmt;
use std::time::SystemTime;

/// Signs and verifies requests of one scheme, with one or more secrets.
///
/// A signature is valid if it matches any of the secrets, so that you can rotate them.
#[derive(Clone)]
pub struct Keyring {
    scheme: Scheme,
    keys: Vec<Key>,
}

/// The header values that [`Keyring::sign`] returns.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Signature {
    /// The signed timestamp, in the scheme's unit. It is `None` if the scheme has no timestamp.
    pub timestamp: Option<String>,
    /// The value of the signature header.
    pub value: String,
}

impl Keyring {
    /// Creates a keyring. It fails if there are no secrets, or if one is not valid for the scheme.
    pub fn new<S: AsRef<str>>(
        scheme: Scheme,
        secrets: impl IntoIterator<Item = S>,
    ) -> Result<Self, SecretError> {
        let mut keys = Vec::new();
        for secret in secrets {
            keys.push(Key::new(scheme.rules(), &scheme.key(secret.as_ref())?));
        }
        if keys.is_empty() {
            return Err(SecretError::Empty);
        }
        Ok(Self { scheme, keys })
    }

    /// Signs `body`. If the scheme allows several signatures in one request, this signs with every
    /// secret. Otherwise it signs with the first.
    pub fn sign(&self, event_id: &str, body: &[u8], now: SystemTime) -> Signature {
        let rules = self.scheme.rules();
        let timestamp =
            rules.timestamp_unit.map(|unit| (unix(now).as_millis() / unit.as_millis()).to_string());
        let time = timestamp.as_deref().unwrap_or("");
        let prefix = (rules.prefix)(event_id, time);
        let signing = if rules.several_signatures { &self.keys[..] } else { &self.keys[..1] };
        let values: Vec<String> =
            signing.iter().map(|key| (rules.encode)(&key.digest(&prefix, body))).collect();
        Signature { value: (rules.join)(time, &values), timestamp }
    }

    /// Signs `body`, and returns the names and values of the headers to send. The event id and the
    /// event type are left out if the scheme has no header for them.
    pub fn signed_headers(
        &self,
        event_id: &str,
        event_type: Option<&str>,
        body: &[u8],
        now: SystemTime,
    ) -> Vec<(&'static str, String)> {
        let names = &self.scheme.rules().header_sets[0];
        let Signature { timestamp, value } = self.sign(event_id, body, now);
        let headers = [
            names.signed.event_id.or(names.event_id).map(|name| (name, event_id.to_owned())),
            names.event_type.zip(event_type.map(str::to_owned)),
            names.signed.timestamp.zip(timestamp),
            Some((names.signed.signature, value)),
        ];
        headers.into_iter().flatten().collect()
    }

    /// Checks the signature of the raw `body` in constant time, and then checks the signed
    /// timestamp against `now`.
    ///
    /// This is not enough for Feishu. Its signature is a plain hash, so a length extension attack
    /// can append to a signed body. Use a [`Verifier`](crate::Verifier), which rejects such a body.
    pub fn verify(
        &self,
        headers: &HeaderMap,
        body: &[u8],
        now: SystemTime,
    ) -> Result<(), VerifyError> {
        let decoded = Decoded::read(self.scheme, headers)?;
        if !self.keys.iter().any(|key| decoded.is_signed_by(key, body)) {
            return Err(VerifyError::Mismatch);
        }
        decoded.claim.check_time(now)
    }
}

impl fmt::Debug for Keyring {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Keyring").field("scheme", &self.scheme).finish_non_exhaustive()
    }
}
