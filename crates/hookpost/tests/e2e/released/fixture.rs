//! Creates a release's fixtures, by storing every kind of record in a server.

use super::{FLAGS, surface};
use crate::support::*;
use hookpost_testkit::TestDatabase;
use hookpost_verify::{Keyring, Scheme};
use serde_json::Map;

pub const PASSWORD: &str = "the password of the fixtures";
pub const REPEATED: &str = r#"{"eventId":"once","eventType":"unwanted","data":{"n":1}}"#;
pub const SOURCE_SECRET: &str = "the secret of the fixtures' source";
const FOR_GOOD: &str = "9999-01-01T00:00:00Z";

#[tokio::test]
#[ignore = "it is run once for each release; see CONTRIBUTING.md"]
async fn make() {
    let folder = in_repository(&format!("testdata/released/{}", env!("CARGO_PKG_VERSION")));
    std::fs::create_dir(&folder).expect("a release's fixtures are made once");
    let write = |name: &str, text: String| std::fs::write(folder.join(name), text + "\n").unwrap();
    for (name, postgres) in [("sqlite", None), ("postgres", Some(TestDatabase::new()))] {
        let mut server = Server::with_shop(Installation::on(postgres), &FLAGS).await;
        write(&format!("{name}.json"), format!("{:#}", fill(&server).await));
        write("openapi.json", server.raw("GET", "/openapi.json", "").await.json().to_string());
        server.process.terminate().await;
        let installation = &server.installation;
        // The server would write this row only after hours.
        installation.execute(
            "INSERT INTO tenant_totals SELECT min(quarter) - 18000000, 1, 7, 2, 90 FROM totals",
        );
        let sqlite_tables =
            || installation.select("SELECT name FROM sqlite_schema WHERE type = 'table'");
        let tables =
            installation.postgres.as_ref().map_or_else(sqlite_tables, TestDatabase::tables);
        // These rows describe only what running nodes are doing.
        let in_progress = ["nodes", "rate_buckets", "deferred_deliveries"];
        for table in tables.iter().filter(|it| !in_progress.contains(&it.as_str())) {
            assert_eq!(
                installation.select(&format!("SELECT 'row' FROM {table} LIMIT 1")),
                ["row"],
                "{table}"
            );
        }
        match &installation.postgres {
            Some(database) => write("postgres.sql", database.dump()),
            None => drop(
                std::fs::copy(installation.data().join("hookpost.db"), folder.join("sqlite.db"))
                    .unwrap(),
            ),
        }
    }
    write("commands.txt", Vec::from_iter(surface::of_commands()).join("\n"));
}

pub async fn post_to_source(server: &Server, path: &str, id: &str, version: u32) -> Answer {
    let body = json!({"resourceId": "order-1", "resourceVersion": version}).to_string();
    let keyring = Keyring::new(Scheme::Open, [SOURCE_SECRET]).unwrap();
    let signed =
        keyring.signed_headers(id, Some("inbound"), body.as_bytes(), std::time::SystemTime::now());
    let headers =
        signed.into_iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()));
    server.with_headers(headers.collect()).raw("POST", path, body).await
}

/// Returns the replies that a later release must still give, and the secrets that must still work.
async fn fill(server: &Server) -> Value {
    let (good, bad, down) = (
        Receiver::answering(200).await,
        Receiver::answering(404).await,
        Receiver::answering(500).await,
    );
    server.post("/tenants", json!({"tenantId": "staging", "name": "预发布"})).await.is(201);
    server.create_app("alerts").await;
    server.patch("/tenants/default", json!({"alertAppId": "alerts"})).await.is(200);
    let login = json!({"username": "support", "password": PASSWORD});
    server.post("/users", json!({"username": "support", "password": PASSWORD, "role": "developer", "tenantIds": ["default"]})).await.is(201);
    server.post("/login", login).await.is(200);
    let token = server
        .post(
            "/tokens",
            json!({"name": "Orders", "role": "developer", "appId": "shop", "expiresAt": FOR_GOOD}),
        )
        .await
        .is(201);
    let described =
        json!({"description": "Paid.", "schema": {"required": ["n"]}, "example": {"n": 1.5}});
    server.call("PUT", "/event-types/good", described).await.is(200);

    server.subscribe("bad", &bad.url).await;
    server
        .endpoint(
            json!({"callbackUrl": good.url, "profile": "wk", "eventTypes": ["good", "inbound"]}),
        )
        .await;
    let (failing, _) = server
        .endpoint(json!({"callbackUrl": down.url, "eventTypes": ["down"], "internal": true}))
        .await;
    let (paused, _) = server.endpoint(json!({
        "callbackUrl": good.url.replace("://", "://user:password@"), "eventTypes": ["held.*"], "headers": {"X-Key": "a header's value"},
        "description": "Every control", "ordering": "RESOURCE", "rateLimitPerSecond": 50, "maxConcurrency": 4,
        "filter": {"data": {"$startsWith": "订单"}}, "pausedUntil": FOR_GOOD, "disableAfterSeconds": 3600,
    })).await;
    let rotated = server
        .post(&format!("{paused}/rotate-secret"), json!({"overlapSeconds": 60}))
        .await
        .is(200);

    let code = "function handler(webhook) { return { ...webhook, payload: { text: 1 } }; }";
    let transformed =
        json!({"callbackUrl": good.url, "eventTypes": ["chat"], "transformation": {"code": code}});
    server.endpoint(transformed).await;
    let pull = json!({"kind": "PULL", "eventTypes": ["pulled"], "channels": ["eu"], "uid": "pull"});
    server.with_key("a key").post("/apps/shop/endpoints", pull).await.is(201);
    let integrator = json!({"username": "partner", "password": PASSWORD, "role": "integrator", "apps": ["default/shop"]});
    server.post("/users", integrator).await.is(201);

    for event_type in ["good", "bad", "chat"] {
        server.ended(&server.publish(event_type).await).await;
    }
    let erased = json!({"eventIds": [server.publish("personal").await]});
    server.post("/erasures", erased).await.is(202);
    eventually("the erasure", async || {
        (column(&server.read("/erasures").await, "status") == ["COMPLETED"]).then_some(())
    })
    .await;
    server.publish_to("shop", REPEATED).await.is(202);
    for data in ["订单 1", "订单 2", "filtered"] {
        server
            .publish_to("shop", json!({"eventType": "held.a", "resourceId": 7, "data": data}))
            .await
            .is(202);
    }
    server
        .publish_to("shop", json!({"eventType": "good", "body": {"n": 2}, "deliverAt": FOR_GOOD}))
        .await
        .is(202);
    eventually("an open circuit", async || {
        server.after_attempts(&server.publish("down").await, 1).await;
        (server.read(&failing).await["circuitState"] == "OPEN").then_some(())
    })
    .await;
    // Nothing may be sent when the fixture is opened, since these receivers will be gone.
    server
        .post("/apps/shop/deliveries/cancel", json!({"endpointId": failing.rsplit('/').next()}))
        .await
        .is(200);

    let source = json!({"scheme": "open", "name": "Partner", "skipStale": true, "secrets": [{"secret": SOURCE_SECRET}]});
    let source = server.post("/apps/shop/sources", source).await.is(201);
    let requests = format!("/apps/shop/sources/{}/requests", text(&source["sourceId"]));
    for (id, version) in [("first", 2), ("first", 2), ("stale", 1)] {
        post_to_source(server, text(&source["path"]), id, version).await.is(200);
    }
    server
        .post("/apps/shop/replays", json!({"since": "2020-01-01T00:00:00Z", "eventTypes": ["bad"]}))
        .await
        .is(202);
    eventually("all to settle", async || {
        let is_replayed =
            column(&server.read("/apps/shop/replays").await, "status") == ["COMPLETED"];
        let pending = items(&server.read("/deliveries?status=PENDING").await).len();
        (is_replayed && pending == 3 && items(&server.read(&requests).await).len() == 2)
            .then_some(())
    })
    .await;

    let lists = "/tenants /users /tokens /apps /event-types /events /deliveries /backlog";
    let in_shop = ["endpoints", "subscriptions", "sources", "replays", "history"]
        .map(|list| format!("/apps/shop/{list}"));
    let mut paths: Vec<_> =
        lists.split(' ').map(Into::into).chain(in_shop).chain([requests]).collect();
    for event in items(&server.read("/events").await) {
        let path = format!("/apps/{}/events/{}", text(&event["appId"]), text(&event["eventId"]));
        paths.extend(event["erasedAt"].is_null().then(|| format!("{path}/body")));
        paths.push(path);
    }
    let mut answers = Map::new();
    for path in paths {
        answers.insert(path.clone(), server.read(&path).await);
    }
    json!({"answers": answers, "token": token["accessToken"], "sourcePath": source["path"], "pausedEndpoint": paused, "secret": rotated["secret"]})
}
