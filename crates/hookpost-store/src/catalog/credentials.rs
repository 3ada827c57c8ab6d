//! The encrypted part of an endpoint: its URL, its secrets and its custom headers.

use crate::error::{Result, StoreError};
use crate::master_key::MasterKey;
use bytes::Bytes;
use hookpost_core::callback_url::CallbackUrl;
use hookpost_core::endpoint::EndpointSettings;
use hookpost_core::headers::CustomHeaders;
use hookpost_core::ids::EndpointId;
use hookpost_core::secret::Secret;
use hookpost_core::time::Timestamp;
use serde::{Deserialize, Serialize};

/// Its JSON is a storage format.
#[derive(Serialize, Deserialize)]
struct StoredCredentials<Text> {
    url: Text,
    secret: Text,
    previous_secret: Option<(Text, i64)>,
    headers: Vec<(String, Text)>,
}

pub struct Credentials {
    pub url: CallbackUrl,
    pub secret: Secret,
    pub previous_secret: Option<(Secret, Timestamp)>,
    pub headers: CustomHeaders,
}

pub fn seal(master_key: &MasterKey, id: &EndpointId, settings: &EndpointSettings) -> Bytes {
    let EndpointSettings { url, secret, previous_secret, headers, .. } = settings;
    let stored = StoredCredentials {
        url: url.typed().expose(),
        secret: secret.expose(),
        previous_secret: previous_secret.as_ref().map(|(old, until)| (old.expose(), until.0)),
        headers: headers.iter().map(|(name, value)| (name.into(), value.expose())).collect(),
    };
    master_key.seal(id.as_str(), &serde_json::to_vec(&stored).expect("strings are valid JSON"))
}

pub fn unseal(master_key: &MasterKey, id: &EndpointId, sealed: &[u8]) -> Result<Credentials> {
    let json = master_key.unseal(id.as_str(), sealed)?;
    let parse = || {
        let stored: StoredCredentials<Secret> = serde_json::from_slice(&json).ok()?;
        Some(Credentials {
            url: stored.url.expose().parse().ok()?,
            secret: stored.secret,
            previous_secret: stored.previous_secret.map(|(old, until)| (old, Timestamp(until))),
            headers: CustomHeaders::new(stored.headers, &CustomHeaders::default()).ok()?,
        })
    };
    // The cause is left out, because a parser's error can quote the decrypted text.
    parse().ok_or_else(|| StoreError::unreadable("an endpoint's settings", None))
}
