//! `hookpost import svix`. The source is a stand-in that answers as the open server's specification
//! says, with the older field names, one item on each page, and an occasional 429.

use crate::support::*;
use axum::extract::Request;
use axum::response::{IntoResponse, Response};
use http::StatusCode;
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

const APP: &str = "app_1srOrx2ZWZBpBUvZwXKQmoEYga2";
const ENDPOINT: &str = "ep_1srOrx2ZWZBpBUvZwXKQmoEYga2";
const SECRET: &str = "whsec_C2FVsBQIhrscChlQIMV+b5sSYspob7oD";

/// The JSON of each path.
#[derive(Clone)]
struct Svix {
    url: String,
    routes: Arc<Mutex<Value>>,
}

fn answer(routes: &Value, request: &Request) -> Response {
    if request.headers()["authorization"] != "Bearer svix-token" {
        return (
            StatusCode::UNAUTHORIZED,
            r#"{"code":"authentication_failed","detail":"Invalid token"}"#,
        )
            .into_response();
    }
    let mut query =
        url::form_urlencoded::parse(request.uri().query().unwrap_or_default().as_bytes());
    let next =
        query.find(|(name, _)| name == "iterator").map_or(0, |(_, index)| index.parse().unwrap());
    match &routes[request.uri().path().strip_prefix("/api/v1").unwrap()] {
        Value::Null => StatusCode::NOT_FOUND.into_response(),
        Value::Array(all) => {
            let data = Vec::from_iter(all.get(next));
            axum::Json(json!({"data": data, "iterator": (next + 1).to_string(), "done": next + 1 >= all.len()})).into_response()
        }
        item => axum::Json(item).into_response(),
    }
}

fn dated(mut item: Value) -> Value {
    (item["createdAt"], item["updatedAt"]) =
        ("2024-01-01T00:00:00Z".into(), "2024-01-02T00:00:00.123456Z".into());
    item
}

impl Svix {
    async fn start(receiver: &str) -> Self {
        let endpoint = format!("/app/{APP}/endpoint");
        let routes = json!({
            "/event-type": [
                dated(json!({"name": "order.paid", "description": "Paid", "archived": false, "deprecated": false, "schemas": {"1": {"type": "string"}}})),
                dated(json!({"name": "order.old", "description": "é".repeat(1001), "archived": true, "deprecated": false, "featureFlag": "old"})),
            ],
            "/app": [
                dated(json!({"id": APP, "uid": "customer-1", "name": "Acme", "rateLimit": 5, "metadata": {"plan": "pro"}})),
                dated(json!({"id": "app_2srOrx2ZWZBpBUvZwXKQmoEYga2", "name": "Empty", "metadata": {}})),
            ],
            "/app/app_2srOrx2ZWZBpBUvZwXKQmoEYga2/endpoint": [],
            &endpoint: [dated(json!({"id": ENDPOINT, "uid": "main", "url": receiver, "version": 1, "description": "", "disabled": false,
                "filterTypes": ["order.paid", "order.old"], "channels": ["eu"], "rateLimit": 100, "metadata": {"a": "b"}}))],
            format!("{endpoint}/{ENDPOINT}/secret"): {"key": SECRET},
            format!("{endpoint}/{ENDPOINT}/headers"): {"headers": {"x-team": "a"}, "sensitive": []},
        });
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let svix = Self {
            url: format!("http://{}", listener.local_addr().unwrap()),
            routes: Arc::new(routes.into()),
        };
        let (routes, count) = (svix.routes.clone(), Arc::new(AtomicUsize::new(0)));
        let serve = async move |request: Request| match count.fetch_add(1, Ordering::Relaxed) % 7 {
            3 => StatusCode::TOO_MANY_REQUESTS.into_response(),
            _ => answer(&routes.lock().unwrap(), &request),
        };
        tokio::spawn(axum::serve(listener, axum::Router::new().fallback(serve)).into_future());
        svix
    }

    fn set(&self, endpoint_route: &str, value: Value) {
        self.routes.lock().unwrap()[format!("/app/{APP}/endpoint/{ENDPOINT}/{endpoint_route}")] =
            value;
    }

    fn import(&self, server: &Server, flags: &[&str]) -> Command {
        let mut command =
            client(server, &[&["import", "svix", "--from", &self.url], flags].concat());
        command.env("SVIX_AUTH_TOKEN", "svix-token");
        command
    }

    /// Returns the number of items that were created or updated.
    async fn imported(&self, server: &Server, flags: &[&str]) -> usize {
        let process = Process::succeeds(&mut self.import(server, flags)).await;
        assert!(!(process.stdout() + &process.stderr()).contains("whsec_"));
        process.stdout().lines().count()
    }
}

#[tokio::test]
async fn an_import_keeps_ids_and_secrets_and_can_be_run_again() {
    let (server, receiver) = (Server::dev().await, Receiver::answering(200).await);
    let svix = Svix::start(&receiver.url).await;
    assert_eq!(svix.imported(&server, &["--dry-run"]).await, 5);
    assert_eq!(items(&server.read("/apps").await).len(), 1);
    assert_eq!(svix.imported(&server, &[]).await, 5);
    assert_eq!(svix.imported(&server, &[]).await, 0);
    let path = "/app/customer-1/endpoint/main";
    let (app, endpoint) = (
        server.svix("GET", "/app/customer-1", Value::Null).await.is(200),
        server.svix("GET", path, Value::Null).await.is(200),
    );
    assert_eq!(
        (&app["id"], &app["throttleRate"], &app["metadata"]["plan"]),
        (&json!(APP), &json!(5), &json!("pro"))
    );
    assert_eq!(
        (&endpoint["id"], &endpoint["eventTypes"], &endpoint["throttleRate"]),
        (&json!(ENDPOINT), &json!(["order.old", "order.paid"]), &json!(100))
    );
    let message = json!({"eventType": "order.paid", "payload": {"id": 1}, "channels": ["eu"]});
    server.svix("POST", "/app/customer-1/msg", message).await.is(202);
    let mut request = receiver.request(1).await;
    assert_eq!(request.header("x-team"), Some("a"));
    request.headers.iter_mut().for_each(|(name, _)| *name = name.replace("svix-", "webhook-"));
    assert!(request.passes_standard(SECRET));

    let rotated = json!({"key": "whsec_YW5vdGhlciBzZWNyZXQgb2YgdGhlaXJz"});
    svix.set("secret", rotated.clone());
    svix.set("headers", json!({"headers": {"x-other": "b"}, "sensitive": []}));
    assert_eq!(svix.imported(&server, &[]).await, 1);
    assert_eq!(server.svix("GET", &format!("{path}/secret"), Value::Null).await.is(200), rotated);
    assert_eq!(
        server.svix("GET", &format!("{path}/headers"), Value::Null).await.is(200)["headers"],
        json!({"x-other": "b"})
    );

    server.svix("PATCH", path, json!({"description": "changed by the customer"})).await.is(200);
    assert_mentions(
        &Process::succeeds(&mut svix.import(&server, &[])).await.stderr(),
        "--overwrite",
    );
    assert_eq!(svix.imported(&server, &["--overwrite"]).await, 1);
    for (deleted, count) in
        [(path, 1), ("/app/customer-1", 2), ("/event-type/order.old?expunge=true", 1)]
    {
        server.svix("DELETE", deleted, Value::Null).await.is(204);
        let again = Process::succeeds(&mut svix.import(&server, &[])).await;
        assert_eq!(again.stdout(), "");
        assert_mentions(&again.stderr(), "left out because it was deleted in Hookpost");
        server.svix("GET", deleted, Value::Null).await.is(404);
        assert_eq!(svix.imported(&server, &["--overwrite"]).await, count);
    }
}

#[tokio::test]
async fn an_import_fails_until_what_it_could_not_copy_is_fixed() {
    let server = Server::dev().await;
    let svix = Svix::start("http://127.0.0.1:9/").await;
    assert_mentions(
        &Process::fails(&mut svix.import(&server, &["--from-token", "wrong"])).await,
        "Invalid token",
    );
    svix.set("secret", json!({"key": "whpk_abcd"}));
    let dry_run = Process::fails(&mut svix.import(&server, &["--dry-run"])).await;
    assert_mentions(&dry_run, "was not copied: secret");
    assert_mentions(&Process::fails(&mut svix.import(&server, &[])).await, "Ed25519");
    assert_eq!(items(&server.read("/apps").await).len(), 3);

    svix.set("secret", json!({"key": SECRET}));
    svix.set("headers", json!({"headers": {}, "sensitive": ["authorization"]}));
    assert_mentions(
        &Process::fails(&mut svix.import(&server, &[])).await,
        "needs its authorization header",
    );
    let header = json!({"headers": {"Authorization": "Bearer theirs"}});
    server.svix("PATCH", "/app/customer-1/endpoint/main/headers", header).await.is(204);
    assert_eq!(svix.imported(&server, &["--overwrite"]).await, 0);

    // Setting the header has made Hookpost's endpoint the newer one.
    svix.set("secret", json!({"key": "whsec_YW5vdGhlciBzZWNyZXQgb2YgdGhlaXJz"}));
    assert_mentions(&Process::fails(&mut svix.import(&server, &[])).await, "another secret or URL");
    assert_eq!(svix.imported(&server, &["--overwrite"]).await, 1);
}

#[tokio::test]
async fn an_import_leaves_a_native_type_and_another_tenant_alone() {
    let (server, svix) = (Server::dev().await, Svix::start("http://127.0.0.1:9/").await);
    let own = json!({"description": "Ours", "enforce": false, "schema": {"required": ["id"]}});
    server.call("PUT", "/event-types/order.paid", own.clone()).await.is(200);
    svix.routes.lock().unwrap()["/event-type"][0]["updatedAt"] = "2999-01-01T00:00:00Z".into();
    assert_eq!(svix.imported(&server, &[]).await, 4);
    assert_eq!(server.read("/event-types/order.paid").await["schema"], own["schema"]);

    server.post("/tenants", json!({"tenantId": "second"})).await.is(201);
    server.svix("DELETE", "/app/customer-1/endpoint/main", Value::Null).await.is(204);
    let second = ["--tenant", "second"];
    assert_mentions(&Process::fails(&mut svix.import(&server, &second)).await, "in any tenant");
    server.svix("DELETE", "/app/customer-1", Value::Null).await.is(204);
    assert_eq!(svix.imported(&server, &second).await, 1);
}
