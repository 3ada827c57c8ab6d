use super::{ADMIN_TOKEN, PATIENCE, Value, eventually, items, json, text};
use bytes::Bytes;
use http::HeaderMap;

#[derive(Clone)]
pub struct Api {
    pub url: String,
    token: Option<String>,
    tenant: Option<String>,
    headers: HeaderMap,
    http: reqwest::Client,
}

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl Answer {
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }

    #[track_caller]
    pub fn is(&self, status: u16) -> Value {
        assert_eq!(self.status, status, "{:?}", self.body);
        self.json()
    }

    /// Checks the error's status, code and field, and returns its message.
    #[track_caller]
    pub fn refuses(&self, code: u32, field: Option<&str>) -> String {
        let error = self.is((code / 1000) as u16);
        assert_eq!(
            (text(&error["code"]), error["field"].as_str()),
            (&*code.to_string(), field),
            "{error}"
        );
        text(&error["message"]).into()
    }
}

impl Api {
    /// Returns a client with the admin token, for the tenant `default`.
    pub fn new(url: String) -> Self {
        Self::trusting(url, hookpost_testkit::trusting_nothing())
    }

    pub fn trusting(url: String, tls: rustls::ClientConfig) -> Self {
        let http = reqwest::Client::builder().tls_backend_preconfigured(tls);
        let http = http.no_proxy().timeout(PATIENCE).build().unwrap();
        Self {
            url,
            token: Some(ADMIN_TOKEN.into()),
            tenant: Some("default".into()),
            headers: HeaderMap::new(),
            http,
        }
    }

    /// Returns a client with no token, which sends these headers on every request.
    pub fn with_headers(&self, headers: HeaderMap) -> Self {
        Self { token: None, tenant: None, headers, ..self.clone() }
    }

    /// Returns a client that sends this idempotency key on every request.
    pub fn with_key(&self, key: &str) -> Self {
        let headers =
            HeaderMap::from_iter([("idempotency-key".parse().unwrap(), key.parse().unwrap())]);
        Self { headers, ..self.clone() }
    }

    /// A route of Svix's API. It sends no tenant, and `null` sends no body.
    pub async fn svix(&self, method: &str, path: &str, body: Value) -> Answer {
        let body = if body.is_null() { String::new() } else { body.to_string() };
        self.in_tenant(None).raw(method, &format!("/api/v1{path}"), body).await
    }

    pub fn with_token(&self, token: Option<&str>) -> Self {
        Self { token: token.map(Into::into), ..self.clone() }
    }

    pub fn in_tenant(&self, tenant: Option<&str>) -> Self {
        Self { tenant: tenant.map(Into::into), ..self.clone() }
    }

    pub async fn try_raw(
        &self,
        method: &str,
        path: &str,
        body: impl Into<Bytes>,
    ) -> reqwest::Result<Answer> {
        let mut request = self.http.request(method.parse().unwrap(), format!("{}{path}", self.url));
        if let Some(token) = &self.token {
            request = request.bearer_auth(token);
        }
        if let Some(tenant) = &self.tenant {
            request = request.header("X-Open-Tenant-Id", tenant);
        }
        let response = request.headers(self.headers.clone()).body(body.into()).send().await?;
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        Ok(Answer { status, headers, body: response.bytes().await? })
    }

    pub async fn raw(&self, method: &str, path: &str, body: impl Into<Bytes>) -> Answer {
        self.try_raw(method, path, body).await.unwrap()
    }

    /// A route under the console's prefix. `null` sends no body.
    pub async fn call(&self, method: &str, path: &str, body: Value) -> Answer {
        let body = if body.is_null() { String::new() } else { body.to_string() };
        self.raw(method, &format!("/api/open/console/v1{path}"), body).await
    }

    pub async fn get(&self, path: &str) -> Answer {
        self.call("GET", path, Value::Null).await
    }

    pub async fn read(&self, path: &str) -> Value {
        self.get(path).await.is(200)
    }

    pub async fn post(&self, path: &str, body: Value) -> Answer {
        self.call("POST", path, body).await
    }

    pub async fn patch(&self, path: &str, body: Value) -> Answer {
        self.call("PATCH", path, body).await
    }

    pub async fn delete(&self, path: &str) -> Answer {
        self.call("DELETE", path, Value::Null).await
    }

    pub async fn create_app(&self, app: &str) {
        self.post("/apps", json!({"appId": app})).await.is(201);
    }

    /// A client with a new token.
    pub async fn token(&self, mut fields: Value) -> Self {
        fields["name"] = "test".into();
        self.with_token(Some(text(&self.post("/tokens", fields).await.is(201)["accessToken"])))
    }

    /// Creates a user, and returns a client that has logged in as them.
    pub async fn user(&self, mut fields: Value) -> Self {
        fields["password"] = "a long password".into();
        self.post("/users", fields.clone()).await.is(201);
        let credentials = json!({"username": fields["username"], "password": fields["password"]});
        self.with_token(Some(text(&self.post("/login", credentials).await.is(200)["accessToken"])))
    }

    /// A client with the token of a new portal link to `shop`.
    pub async fn portal_link(&self, fields: Value) -> Self {
        let link = self.post("/apps/shop/portal-links", fields).await.is(201);
        self.with_token(Some(text(&link["accessToken"])))
    }

    pub async fn put_subscription(&self, event_type: &str, fields: Value) -> Answer {
        self.call("PUT", &format!("/apps/shop/subscriptions/{event_type}"), fields).await
    }

    /// Returns the secret.
    pub async fn subscribe(&self, event_type: &str, url: &str) -> String {
        text(
            &self.put_subscription(event_type, json!({"callbackUrl": url})).await.is(200)["secret"],
        )
        .into()
    }

    /// An endpoint of `shop`. Returns its path and its secret.
    pub async fn endpoint(&self, fields: Value) -> (String, String) {
        let created = self.post("/apps/shop/endpoints", fields).await.is(201);
        (
            format!("/apps/shop/endpoints/{}", text(&created["endpointId"])),
            text(&created["secret"]).into(),
        )
    }

    /// An endpoint of `shop` whose deliveries stay pending. Returns its path.
    pub async fn paused_endpoint(&self, mut fields: Value) -> String {
        fields["callbackUrl"] = "http://127.0.0.1:9/".into();
        fields["pausedUntil"] = json!(super::now() + std::time::Duration::from_secs(3600));
        self.endpoint(fields).await.0
    }

    /// Publishes a batch of `count` events of one type to `shop`.
    pub async fn publish_many(&self, event_type: &str, count: usize) -> Answer {
        let event = json!({"appId": "shop", "eventType": event_type, "data": 1});
        self.publish_batch(vec![event; count]).await
    }

    pub async fn wk_endpoint(&self, url: &str) -> String {
        self.endpoint(json!({"callbackUrl": url, "profile": "wk"})).await.0
    }

    pub async fn publish_to(&self, app: &str, event: impl ToString) -> Answer {
        self.raw("POST", &format!("/api/open/v1/apps/{app}/events"), event.to_string()).await
    }

    pub async fn publish_batch(&self, events: Vec<Value>) -> Answer {
        self.raw("POST", "/api/open/v1/events/batch", json!({"events": events}).to_string()).await
    }

    /// Publishes to `shop`, and returns the event's id.
    pub async fn publish(&self, event_type: &str) -> String {
        let event = json!({"eventType": event_type, "data": {"n": 1}});
        text(&self.publish_to("shop", event).await.is(202)["eventId"]).into()
    }

    /// Waits until the event's latest delivery satisfies `done`, and returns it.
    pub async fn delivery_when(&self, event_id: &str, done: impl Fn(&Value) -> bool) -> Value {
        eventually("the delivery", async || {
            let event = self.read(&format!("/apps/shop/events/{event_id}")).await;
            event["deliveries"].as_array().unwrap().last().cloned().filter(&done)
        })
        .await
    }

    pub async fn after_attempts(&self, event_id: &str, count: u32) -> Value {
        self.delivery_when(event_id, |delivery| delivery["attemptCount"] == count).await
    }

    pub async fn ended(&self, event_id: &str) -> Value {
        self.delivery_when(event_id, |delivery| delivery["status"] != "PENDING").await
    }

    /// Sends a test event to an endpoint, and returns its first attempt.
    pub async fn first_attempt_of_test(&self, endpoint: &str, test: Value) -> Value {
        let published = self.post(&format!("{endpoint}/test"), test).await.is(202);
        let attempted = |delivery: &Value| delivery["attemptCount"] != 0;
        self.delivery_when(text(&published["eventId"]), attempted).await["attempts"][0].take()
    }

    /// Retries or cancels a pending delivery.
    pub async fn act_on(&self, delivery: &Value, action: &str) -> Answer {
        self.post(
            &format!("/apps/shop/deliveries/{}/{action}", text(&delivery["deliveryId"])),
            Value::Null,
        )
        .await
    }

    /// The value of one series of `/metrics`.
    pub async fn metric(&self, series: &str) -> f64 {
        let page = String::from_utf8(self.raw("GET", "/metrics", "").await.body.into()).unwrap();
        let value = page.lines().find_map(|line| line.strip_prefix(series)?.strip_prefix(' '));
        value.unwrap_or_else(|| panic!("{series} is not in {page}")).parse().unwrap()
    }

    pub async fn metric_reaches(&self, series: &str, least: f64) {
        eventually(series, async || (self.metric(series).await >= least).then_some(())).await;
    }

    pub async fn nothing_is_pending(&self) {
        self.until_empty("/deliveries?status=PENDING&limit=1").await;
    }

    pub async fn nothing_is_pending_in(&self, app: &str) {
        self.until_empty(&format!("/apps/{app}/deliveries?status=PENDING&limit=1")).await;
    }

    async fn until_empty(&self, list: &str) {
        eventually(list, async || items(&self.read(list).await).is_empty().then_some(())).await;
    }
}
