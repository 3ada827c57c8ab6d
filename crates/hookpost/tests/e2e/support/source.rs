use super::{Answer, Api, Value, json, text};
use bytes::Bytes;
use hookpost_verify::{Keyring, Scheme};
use http::HeaderMap;
use std::time::SystemTime;

pub const SOURCE_SECRET: &str = "whsec_dGhlIHNvdXJjZSdzIHNlY3JldA==";

/// A source of `shop`, and the platform that sends to it.
pub struct Source {
    /// The path that the platform posts to.
    pub path: String,
    /// The source's path in the management API.
    pub route: String,
    pub keyring: Keyring,
}

impl Source {
    /// Creates a source with `SOURCE_SECRET`, unless the fields name their own secrets.
    pub async fn create(api: &Api, scheme: &str, mut fields: Value) -> Self {
        fields["scheme"] = scheme.into();
        if fields["secrets"].is_null() {
            fields["secrets"] = json!([{"secret": SOURCE_SECRET}]);
        }
        let created = api.post("/apps/shop/sources", fields).await.is(201);
        let route = format!("/apps/shop/sources/{}", text(&created["sourceId"]));
        let keyring = Keyring::new(scheme.parse::<Scheme>().unwrap(), [SOURCE_SECRET]).unwrap();
        Self { path: text(&created["path"]).into(), route, keyring }
    }

    pub fn headers(&self, id: &str, event_type: &str, body: &[u8], now: SystemTime) -> HeaderMap {
        let headers = self.keyring.signed_headers(id, Some(event_type), body, now);
        headers
            .into_iter()
            .map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()))
            .collect()
    }

    pub async fn post(&self, api: &Api, headers: HeaderMap, body: impl Into<Bytes>) -> Answer {
        api.with_headers(headers).raw("POST", &self.path, body).await
    }

    /// For a scheme whose id and type are in the body.
    pub async fn send(&self, api: &Api, body: impl ToString) -> Answer {
        let body = body.to_string();
        self.post(api, self.headers("id", "type", body.as_bytes(), SystemTime::now()), body).await
    }

    pub async fn requests(&self, api: &Api) -> Value {
        api.read(&format!("{}/requests?limit=1000", self.route)).await
    }
}
