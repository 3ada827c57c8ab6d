//! The encrypted part of an endpoint. Its JSON is a storage format.

use crate::{MasterKey, Result, StoreError};
use bytes::Bytes;
use hookpost_core::callback_url::CallbackUrl;
use hookpost_core::endpoint::EndpointSettings;
use hookpost_core::headers::CustomHeaders;
use hookpost_core::ids::EndpointId;
use hookpost_core::secret::Secret;
use hookpost_core::time::Timestamp;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
struct Stored<Text> {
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
    let stored = Stored {
        url: settings.url.typed().expose(),
        secret: settings.secret.expose(),
        previous_secret: settings
            .previous_secret
            .as_ref()
            .map(|(old, until)| (old.expose(), until.0)),
        headers: settings
            .headers
            .iter()
            .map(|(name, value)| (name.into(), value.expose()))
            .collect(),
    };
    master_key.seal(id.as_str(), &serde_json::to_vec(&stored).expect("strings are valid JSON"))
}

pub fn unseal(master_key: &MasterKey, id: &EndpointId, sealed: &[u8]) -> Result<Credentials> {
    let json = master_key.unseal(id.as_str(), sealed)?;
    let read = || {
        let stored: Stored<Secret> = serde_json::from_slice(&json).ok()?;
        Some(Credentials {
            url: stored.url.expose().parse().ok()?,
            secret: stored.secret,
            previous_secret: stored.previous_secret.map(|(old, until)| (old, Timestamp(until))),
            headers: CustomHeaders::new(stored.headers, &CustomHeaders::default()).ok()?,
        })
    };
    read().ok_or(StoreError::unreadable("an endpoint's settings"))
}
