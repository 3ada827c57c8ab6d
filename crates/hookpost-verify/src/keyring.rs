use crate::claim::{Decoded, unix};
use crate::key::Key;
use crate::{Scheme, SecretError, VerifyError};
use http::HeaderMap;
use std::fmt;
use std::time::SystemTime;

/// A scheme with one or more secrets. Any of them verifies, so that they can be rotated.
#[derive(Clone)]
pub struct Keyring {
    scheme: Scheme,
    keys: Vec<Key>,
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
            keys.push(Key::new(scheme.rules(), &scheme.key(secret.as_ref())?));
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
        let time = timestamp.as_deref().unwrap_or("");
        let prefix = (rules.prefix)(event_id, time);
        let signing = if rules.several_signatures { &self.keys[..] } else { &self.keys[..1] };
        let values: Vec<String> =
            signing.iter().map(|key| (rules.encode)(&key.digest(&prefix, body))).collect();
        Signature { value: (rules.join)(time, &values), timestamp }
    }

    /// Signs, and gives the headers to send. An id or a type that the scheme has no header for is
    /// left out.
    pub fn signed_headers(
        &self,
        event_id: &str,
        event_type: Option<&str>,
        body: &[u8],
        now: SystemTime,
    ) -> Vec<(&'static str, String)> {
        let spelling = &self.scheme.rules().spellings[0];
        let Signature { timestamp, value } = self.sign(event_id, body, now);
        let headers = [
            spelling.signed.event_id.or(spelling.event_id).map(|name| (name, event_id.to_owned())),
            spelling.event_type.zip(event_type.map(str::to_owned)),
            spelling.signed.timestamp.zip(timestamp),
            Some((spelling.signed.signature, value)),
        ];
        headers.into_iter().flatten().collect()
    }

    /// Checks the raw `body`, in constant time, and then the signed time against `now`.
    ///
    /// For Feishu that is not enough, as anyone can append to a body under its plain hash. A
    /// [`Verifier`](crate::Verifier) refuses such a body.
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
