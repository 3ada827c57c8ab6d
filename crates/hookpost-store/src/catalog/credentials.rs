//! The encrypted part of an endpoint: its URL, its secrets, its custom headers, its certificates
//! and its transformation, whose code may contain a key.

use crate::error::{Result, StoreError};
use crate::master_key::MasterKey;
use bytes::Bytes;
use hookpost_core::delivery_method::{DeliveryMethod, PullTokenHash, PushSettings, TlsSettings};
use hookpost_core::endpoint::EndpointSettings;
use hookpost_core::headers::CustomHeaders;
use hookpost_core::ids::EndpointId;
use hookpost_core::oauth2::{ClientAuth, OAuth2};
use hookpost_core::secret::Secret;
use hookpost_core::time::Timestamp;
use hookpost_core::transformation::{Preset, Transformation};
use serde::{Deserialize, Serialize};

/// Its JSON is a storage format. It has either a `url` or a `pull_token_hash`.
#[derive(Serialize, Deserialize)]
struct StoredCredentials<Text> {
    url: Option<Text>,
    secret: Text,
    previous_secret: Option<(Text, i64)>,
    #[serde(default = "Vec::new", skip_serializing_if = "Vec::is_empty")]
    older_secrets: Vec<(Text, i64)>,
    headers: Vec<(String, Text)>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pull_token_hash: Option<[u8; 32]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    oauth2: Option<StoredOAuth2<Text>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tls: Option<StoredTls<Text>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    transformation: Option<StoredTransformation<Text>>,
}

#[derive(Serialize, Deserialize)]
struct StoredOAuth2<Text> {
    token_url: Text,
    client_id: String,
    client_secret: Text,
    scopes: Vec<String>,
    audience: Option<String>,
    client_auth: ClientAuth,
}

#[derive(Serialize, Deserialize)]
struct StoredTls<Text> {
    identity: Option<(String, Text)>,
    ca_certificate: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum StoredTransformation<Text> {
    Code(Text),
    Preset(Preset, Option<Text>),
}

pub struct Credentials {
    pub method: DeliveryMethod,
    pub secret: Secret,
    pub previous_secrets: Vec<(Secret, Timestamp)>,
    pub headers: CustomHeaders,
    pub transformation: Option<Transformation>,
}

pub fn seal(master_key: &MasterKey, id: &EndpointId, settings: &EndpointSettings) -> Bytes {
    let EndpointSettings { method, secret, previous_secrets, headers, transformation, .. } =
        settings;
    let push = method.push();
    let mut previous = previous_secrets.iter().map(|(old, until)| (old.expose(), until.0));
    let stored = StoredCredentials {
        url: push.map(|push| push.url.typed().expose()),
        secret: secret.expose(),
        previous_secret: previous.next(),
        older_secrets: previous.collect(),
        headers: headers.iter().map(|(name, value)| (name.into(), value.expose())).collect(),
        pull_token_hash: method.pull_token().map(|hash| hash.0),
        oauth2: push.and_then(|push| push.auth.as_deref()).map(|auth| StoredOAuth2 {
            token_url: auth.token_url.typed().expose(),
            client_id: auth.client_id.clone(),
            client_secret: auth.client_secret.expose(),
            scopes: auth.scopes.clone(),
            audience: auth.audience.clone(),
            client_auth: auth.client_auth,
        }),
        tls: push.and_then(|push| push.tls.as_deref()).map(|tls| StoredTls {
            identity: tls.identity.as_ref().map(|(chain, key)| (chain.clone(), key.expose())),
            ca_certificate: tls.ca_certificate.clone(),
        }),
        transformation: transformation.as_ref().map(|transformation| match transformation {
            Transformation::Code(code) => StoredTransformation::Code(&**code),
            Transformation::Preset(preset, secret) => {
                StoredTransformation::Preset(*preset, secret.as_ref().map(Secret::expose))
            }
        }),
    };
    master_key.seal(id.as_str(), &serde_json::to_vec(&stored).expect("strings are valid JSON"))
}

pub fn unseal(master_key: &MasterKey, id: &EndpointId, sealed: &[u8]) -> Result<Credentials> {
    let json = master_key.unseal(id.as_str(), sealed)?;
    // The cause is left out, because a parser's error can quote the decrypted text.
    (serde_json::from_slice(&json).ok().and_then(StoredCredentials::parse))
        .ok_or_else(|| StoreError::unreadable("an endpoint's settings", None))
}

impl StoredCredentials<Secret> {
    fn parse(self) -> Option<Credentials> {
        let method = match self.pull_token_hash {
            Some(hash) => DeliveryMethod::Pull(PullTokenHash(hash)),
            None => DeliveryMethod::Push(PushSettings {
                url: self.url?.expose().parse().ok()?,
                auth: match self.oauth2 {
                    Some(stored) => Some(Box::new(stored.parse()?)),
                    None => None,
                },
                tls: self.tls.map(|StoredTls { identity, ca_certificate }| {
                    Box::new(TlsSettings { identity, ca_certificate })
                }),
            }),
        };
        Some(Credentials {
            method,
            secret: self.secret,
            previous_secrets: (self.previous_secret.into_iter().chain(self.older_secrets))
                .map(|(old, until)| (old, Timestamp(until)))
                .collect(),
            headers: CustomHeaders::new(self.headers, &CustomHeaders::default()).ok()?,
            transformation: self.transformation.map(|stored| match stored {
                StoredTransformation::Code(code) => Transformation::Code(code.expose().into()),
                StoredTransformation::Preset(preset, secret) => {
                    Transformation::Preset(preset, secret)
                }
            }),
        })
    }
}

impl StoredOAuth2<Secret> {
    fn parse(self) -> Option<OAuth2> {
        let Self { token_url, client_id, client_secret, scopes, audience, client_auth } = self;
        let token_url = token_url.expose().parse().ok()?;
        Some(OAuth2 { token_url, client_id, client_secret, scopes, audience, client_auth })
    }
}
