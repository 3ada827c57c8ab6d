//! What Svix's API does beyond the calls of its SDKs, which `tests/svix` makes.

use crate::support::*;
use futures_util::future::join_all;

const MESSAGES: &str = "/app/shop/msg";
const NOTHING: Value = Value::Null;

fn message(number: u32) -> Value {
    json!({"eventType": "a", "payload": {"n": number}})
}

/// Creates an endpoint of `shop`, and returns its path.
async fn endpoint(api: &Api, fields: Value) -> String {
    format!(
        "/app/shop/endpoint/{}",
        text(&api.svix("POST", "/app/shop/endpoint/", fields).await.is(201)["id"])
    )
}

#[track_caller]
fn refuses(answer: Answer, field: &str) {
    assert_eq!(answer.is(422)["detail"][0]["loc"][1], field, "{answer:?}");
}

#[tokio::test]
async fn receivers_get_what_svix_sends_whatever_the_profile_svix_means() {
    let server = Server::configured("[profiles.svix]\nextends = 'wk'").await;
    let [theirs, own] = [Receiver::answering(410).await, Receiver::answering(200).await];
    let path = endpoint(&server, json!({"url": theirs.url})).await;
    let (_, own_secret) = server.endpoint(json!({"callbackUrl": own.url, "profile": "svix"})).await;
    let payload = r#"{ "z": 1.10, "a": "\u00e9" }"#;
    let sent = server
        .raw(
            "POST",
            "/api/v1/app/shop/msg/",
            format!(r#"{{"eventType":"a","data":{payload},"new":1}}"#),
        )
        .await
        .is(202);
    let request = theirs.request(1).await;
    assert_eq!(
        (&request.body[..], request.header("svix-id")),
        (payload.as_bytes(), sent["id"].as_str())
    );
    assert_eq!(
        request.header_names()[3..],
        ["svix-id", "svix-signature", "svix-timestamp", "user-agent"]
    );
    assert!(own.request(1).await.passes_wk(&own_secret));

    let state = async || {
        server.svix("GET", &format!("{path}/msg?status=3"), NOTHING).await.is(200)["data"][0]
            .clone()
    };
    let state =
        eventually("a failed attempt", async || Some(state().await).filter(|it| !it.is_null()))
            .await;
    assert!(millis(&state["nextAttempt"]) - millis(&state["timestamp"]) >= 5000);
    let profiles = server.read("/profiles").await;
    let profile = items(&profiles).iter().find(|it| it["name"] == "svix.v1").unwrap();
    assert_eq!(
        profile["retryDelaysMs"],
        json!([5, 300, 1800, 7200, 18_000, 36_000, 36_000].map(|s| s * 1000))
    );
}

#[tokio::test]
async fn a_key_or_an_event_id_stores_a_message_once() {
    let server = Server::dev().await;
    server.create_app("other").await;
    let generated = "auto_0b0e8f0c-3c52-4c0b-9d53-6f1f0a1b2c3d";
    for key in [generated, "chosen"] {
        let keyed = server.with_key(key);
        let twins = join_all((0..8).map(|_| keyed.svix("POST", MESSAGES, message(1)))).await;
        assert!(twins.iter().all(|twin| twin.is(202) == twins[0].json()), "{twins:?}");
        assert_eq!(keyed.svix("POST", MESSAGES, message(2)).await.is(202), twins[0].json());
        assert_ne!(
            keyed.svix("POST", "/app/other/msg", message(1)).await.is(202)["id"],
            twins[0].json()["id"]
        );
    }
    let first = server.with_key("chosen").svix("POST", MESSAGES, message(1)).await.is(202);
    let retried = server.with_key(generated).svix("POST", MESSAGES, message(1)).await.is(202);
    // After the restart, the message is not among the latest events that one statement reads.
    for _ in 0..2 {
        server
            .publish_batch(vec![json!({"appId": "other", "eventType": "a", "data": 1}); 600])
            .await
            .is(202);
    }
    let server = server.crash_and_restart().await;
    assert_eq!(
        server.with_key(generated).svix("POST", MESSAGES, message(1)).await.is(202),
        retried
    );
    assert_eq!(server.with_key("chosen").svix("POST", MESSAGES, message(1)).await.is(202), first);
    let publisher = server.token(json!({"role": "publisher"})).await;
    assert_ne!(
        publisher.with_key("chosen").svix("POST", MESSAGES, message(1)).await.is(202)["id"],
        first["id"]
    );

    let named = json!({"eventType": "a", "payload": {}, "eventId": "order.1"});
    let first = server.with_key("a").svix("POST", MESSAGES, named.clone()).await.is(202);
    assert_eq!(server.with_key("a").svix("POST", MESSAGES, named.clone()).await.is(202), first);
    assert_eq!(
        server.with_key("b").svix("POST", MESSAGES, named.clone()).await.is(409)["code"],
        "conflict"
    );
    server.svix("POST", MESSAGES, named.clone()).await.is(409);
    server.svix("POST", "/app/other/msg", named).await.is(202);
    assert_eq!(items(&server.read("/apps/shop/events").await).len(), 4);
}

#[tokio::test]
async fn only_its_own_endpoints_show_their_secrets_and_each_read_is_recorded() {
    let server = Server::dev().await;
    let (url, headers) = ("http://127.0.0.1:9/", json!({"X-Team": "a", "Authorization": "hush"}));
    let own = endpoint(&server, json!({"url": url, "headers": headers})).await;
    let native = server
        .endpoint(json!({"callbackUrl": url, "headers": headers, "profile": "svix.v1"}))
        .await
        .0;
    let native = format!("/app/shop/endpoint/{}", id_in(&native));
    server.svix("PUT", &native, json!({"url": url})).await.is(200);
    server.svix("GET", &format!("{native}/secret"), NOTHING).await.is(403);
    refuses(server.svix("POST", &format!("{native}/secret/rotate"), json!({})).await, "key");
    let shown = server.svix("GET", &format!("{native}/headers"), NOTHING).await.is(200);
    assert_eq!(shown, json!({"headers": {}, "sensitive": ["Authorization", "X-Team"]}));

    let customer = server.token(json!({"role": "portal", "appId": "shop"})).await;
    let secret = customer.svix("GET", &format!("{own}/secret"), NOTHING).await;
    assert!(
        text(&secret.is(200)["key"]).starts_with("whsec_")
            && secret.headers["cache-control"] == "no-store"
    );
    let shown = server.svix("GET", &format!("{own}/headers"), NOTHING).await.is(200);
    assert_eq!(shown, json!({"headers": {"X-Team": "a"}, "sensitive": ["Authorization"]}));
    let history = server.read("/apps/shop/history").await;
    let reads = items(&history).iter().filter(|entry| entry["action"] == "SECRET_READ");
    let reads = Vec::from_iter(
        reads.map(|entry| (text(&entry["fields"][0]), text(&entry["actor"]["kind"]))),
    );
    assert_eq!(reads, [("headers", "ADMIN_TOKEN"), ("secret", "TOKEN")]);
    assert!(
        text(&server.read(&format!("/apps/shop/endpoints/{}", id_in(&own))).await["secret"])
            .starts_with("****")
    );
    // A hidden header must not be sent to a host of the caller's choice.
    refuses(customer.svix("PATCH", &own, json!({"url": "http://127.0.0.2:9/"})).await, "headers");
}

#[tokio::test]
async fn ten_old_secrets_keep_signing() {
    let (server, receiver) = (Server::dev().await, Receiver::answering(200).await);
    let rotate = endpoint(&server, json!({"url": receiver.url})).await + "/secret/rotate";
    for _ in 0..10 {
        server.svix("POST", &rotate, json!({})).await.is(200);
    }
    assert_eq!(server.svix("POST", &rotate, json!({})).await.is(400)["code"], "limit_reached");
    let server = server.restart(&["--dev"]).await;
    for (number, count) in [(1, 11), (2, 1)] {
        server.svix("POST", MESSAGES, message(1)).await.is(202);
        assert_eq!(
            receiver.request(number).await.header("svix-signature").unwrap().split(' ').count(),
            count
        );
        server.svix("POST", &rotate, json!({"gracePeriodSeconds": 0})).await.is(200);
    }
}

#[tokio::test]
async fn what_hookpost_does_not_enforce_is_refused() {
    let server = Server::dev().await;
    let with = |field: &str, value: Value| json!({"eventType": "a", "payload": {}, field: value});
    for (field, value) in [
        ("payloadRetentionPeriod", json!(5)),
        ("payloadRetentionPeriod", json!(90)),
        ("payloadRetentionHours", json!(1)),
        ("transformationsParams", json!({"headers": {"x-a": "b"}})),
        ("eventId", json!("msg_1")),
        ("application", json!({"name": "A", "uid": "b"})),
    ] {
        refuses(server.svix("POST", MESSAGES, with(field, value)).await, field);
    }
    server.svix("POST", MESSAGES, with("payloadRetentionPeriod", json!(30))).await.is(202);
    for (field, value) in [("capabilities", json!(["ViewBase"])), ("expiry", json!(1))] {
        refuses(
            server.svix("POST", "/auth/app-portal-access/shop", json!({field: value})).await,
            field,
        );
    }
    for (field, value) in [
        ("url", json!("http://10.0.0.1/")),
        ("secret", json!("whsk_abcd")),
        ("eventTypes", json!([])),
        ("eventTypes", json!(["unknown"])),
        ("channels", json!([])),
        ("throttleRate", json!(0)),
    ] {
        let mut fields = json!({"url": "http://127.0.0.1:9/"});
        fields[field] = value;
        refuses(server.svix("POST", "/app/shop/endpoint", fields).await, field);
    }
    refuses(server.svix("GET", "/app?limit=251", NOTHING).await, "limit");
    for (method, path) in [
        ("POST", "/auth/app/shop/expire-all"),
        ("GET", "/app/shop/endpoint/a/transformation"),
        ("POST", "/app/shop/msg/expunge-all-contents"),
        ("GET", "/app/shop/integration"),
        ("GET", "/stream"),
    ] {
        assert_eq!(
            server.svix(method, path, NOTHING).await.is(501)["code"],
            "not_implemented",
            "{path}"
        );
    }

    server
        .svix(
            "POST",
            "/event-type",
            json!({"name": "beta", "description": "", "featureFlag": "beta"}),
        )
        .await
        .is(201);
    let customer = server.token(json!({"role": "portal", "appId": "shop"})).await;
    assert_eq!(
        customer.svix("GET", "/event-type", NOTHING).await.is(200),
        json!({"data": [], "iterator": null, "prevIterator": null, "done": true})
    );
}

#[tokio::test]
async fn a_token_reaches_only_its_tenant_its_app_and_its_role() {
    let server = Server::dev().await;
    server.create_app("other").await;
    server.post("/tenants", json!({"tenantId": "staging"})).await.is(201);
    let path = endpoint(
        &server,
        json!({"url": "http://127.0.0.1:9/", "uid": "main", "metadata": {"a": "b"}}),
    )
    .await;
    let sent = format!(
        "{MESSAGES}/{}",
        text(&server.svix("POST", MESSAGES, message(1)).await.is(202)["id"])
    );
    let publisher = server.token(json!({"role": "publisher"})).await;
    let [customer, stranger] = [
        server.token(json!({"role": "portal", "appId": "shop"})).await,
        server.token(json!({"role": "portal", "appId": "other"})).await,
    ];
    let staging = server.in_tenant(Some("staging")).token(json!({"role": "developer"})).await;
    let fields =
        json!({"name": "a", "description": "a", "url": "http://127.0.0.1:9/", "headers": {}});
    let for_customers = [
        path.clone(),
        format!("{path}/secret"),
        format!("{path}/headers"),
        format!("{path}/stats"),
        format!("{path}/msg"),
        MESSAGES.into(),
        sent.clone(),
        format!("{sent}/endpoint"),
        format!("{sent}/attempt"),
    ];
    let for_developers = [
        ("GET", "/app/shop".into()),
        ("DELETE", "/app/shop".into()),
        ("DELETE", format!("{sent}/content")),
        ("POST", "/auth/app-portal-access/shop".into()),
        ("PUT", "/app/shop/endpoint/ep_chosen".into()),
    ];
    let routes = for_customers
        .into_iter()
        .map(|path| ("GET", path, 200))
        .chain(for_developers.map(|(method, path)| (method, path, 403)));
    for (method, path, for_customer) in routes {
        for (caller, status) in [
            (&server.with_token(None), 401),
            (&publisher, 403),
            (&stranger, 403),
            (&staging, 404),
            (&customer, for_customer),
        ] {
            assert_eq!(
                caller.svix(method, &path, fields.clone()).await.status,
                status,
                "{method} {path}"
            );
        }
    }
    for (method, path) in [
        ("GET", "/app"),
        ("POST", "/app"),
        ("PUT", "/app/new"),
        ("POST", "/event-type"),
        ("POST", MESSAGES),
    ] {
        customer.svix(method, path, fields.clone()).await.is(403);
    }
    let on_the_way =
        json!({"eventType": "a", "payload": {}, "application": {"name": "New", "uid": "new"}});
    publisher.svix("POST", "/app/new/msg", on_the_way.clone()).await.is(403);
    staging.svix("POST", "/app/new/msg", on_the_way).await.is(202);
    server.svix("GET", "/app/new", NOTHING).await.is(404);

    let shown = customer.svix("GET", &path, NOTHING).await.is(200);
    assert_eq!((&shown["uid"], &shown["metadata"]), (&NOTHING, &json!({})));
    customer.svix("PUT", &path, shown).await.is(200);
    assert_eq!(
        server.svix("GET", "/app/shop/endpoint/main", NOTHING).await.is(200)["metadata"]["a"],
        "b"
    );
    server.svix("POST", "/auth/logout", NOTHING).await.is(403);
}

#[tokio::test]
async fn an_expunged_message_is_never_sent() {
    let server = Server::dev().await;
    let path = server.paused_endpoint(json!({})).await;
    let secret = json!({"eventType": "a", "payload": {"card": "hush"}, "eventId": "e"});
    let id = server.svix("POST", MESSAGES, secret).await.is(202)["id"].take();
    let kept = server.publish("a").await;
    server.svix("DELETE", "/app/shop/msg/e/content", NOTHING).await.is(204);
    assert_eq!(server.ended(text(&id)).await["reason"], "CANCELLED");
    assert_eq!(column(&server.read("/deliveries?status=PENDING").await, "eventId"), [&kept]);
    assert_eq!(
        server.svix("GET", "/app/shop/msg/e", NOTHING).await.is(200)["payload"],
        json!({"expired": true})
    );
    server
        .post(&format!("/apps/shop/events/{}/replay", text(&id)), json!({}))
        .await
        .refuses(409011, None);
    for (query, status) in [("", 2), ("?expanded_statuses=true", 4)] {
        assert_eq!(
            server.svix("GET", &format!("/app/shop/msg/e/endpoint{query}"), NOTHING).await.is(200)
                ["data"][0]["status"],
            status
        );
    }
    let stats = server
        .svix("GET", &format!("/app/shop/endpoint/{}/stats", id_in(&path)), NOTHING)
        .await
        .is(200);
    assert_eq!(stats, json!({"success": 0, "pending": 1, "sending": 0, "fail": 0, "canceled": 1}));
    let new = server.paused_endpoint(json!({})).await;
    let backfill = json!({"endpointId": id_in(&new), "since": "2020-01-01T00:00:00Z", "backfill": true, "dryRun": true});
    assert_eq!(server.post("/apps/shop/replays", backfill).await.is(200)["count"], 1);
}

#[tokio::test]
async fn every_list_can_be_paged_in_both_directions() {
    let server =
        Server::configured("[profiles.quick]\nextends = 'wk'\nretry_delays = ['1ms', '1ms']").await;
    let receiver = Receiver::answering(500).await;
    let failing = server.endpoint(json!({"callbackUrl": receiver.url, "profile": "quick"})).await.0;
    for number in 0..5 {
        let name = format!("n{}", 4 - number);
        server.svix("POST", "/app", json!({"name": name})).await.is(201);
        server.svix("POST", "/event-type", json!({"name": name, "description": ""})).await.is(201);
        endpoint(&server, json!({"url": receiver.url, "disabled": true})).await;
        server
            .svix("POST", MESSAGES, json!({"eventType": "a", "payload": {}, "eventId": name}))
            .await
            .is(202);
    }
    server.nothing_is_pending().await;
    let id = id_in(&failing);
    let lists = [
        ("/app".into(), 6),
        ("/event-type".into(), 5),
        ("/app/shop/endpoint".into(), 6),
        (MESSAGES.into(), 5),
        (format!("/app/shop/endpoint/{id}/msg"), 5),
        (format!("/app/shop/attempt/endpoint/{id}"), 15),
        ("/app/shop/attempt/msg/n0".into(), 3),
        ("/app/shop/msg/n0/endpoint".into(), 6),
    ];
    for (path, len) in lists {
        let page = async |query: String| {
            server.svix("GET", &format!("{path}?{query}"), NOTHING).await.is(200)
        };
        let all = page(String::new()).await["data"].as_array().unwrap().clone();
        assert_eq!(all.len(), len, "{path}");
        let (mut iterator, mut previous) = (String::new(), None);
        for (index, expected) in all.chunks(2).enumerate() {
            let found = page(format!("limit=2&iterator={iterator}")).await;
            assert_eq!(
                (&found["data"], &found["done"]),
                (&json!(expected), &json!(2 * index + 2 >= len)),
                "{path}"
            );
            let before = page(format!("limit=2&iterator={}", text(&found["prevIterator"]))).await;
            assert_eq!(
                before["data"],
                previous.replace(json!(expected)).unwrap_or(json!([])),
                "{path}"
            );
            iterator = text(&found["iterator"]).into();
        }
    }
}

#[tokio::test]
async fn a_token_for_one_app_cannot_claim_the_name_of_another() {
    let server = Server::dev().await;
    let limited = server.token(json!({"role": "developer", "appId": "shop"})).await;
    limited.patch("/apps/shop", json!({"uid": "globex"})).await.is(403);
    limited.svix("PUT", "/app/shop", json!({"name": "n", "uid": "globex"})).await.is(403);
    limited.patch("/apps/shop", json!({"name": "n", "uid": null})).await.is(200);
}

#[tokio::test]
async fn neither_api_weakens_what_the_other_has_set_up() {
    let (server, receiver) = (Server::dev().await, Receiver::answering(200).await);
    let (path, _) = server.endpoint(json!({"callbackUrl": receiver.url, "profile": "wk"})).await;
    let rotate = format!("/app/shop/endpoint/{}/secret/rotate", id_in(&path));
    let rotation = json!({"key": "my-own-secret", "gracePeriodSeconds": 0});
    server.svix("POST", &rotate, rotation).await.is(200);
    server.publish("a").await;
    assert!(receiver.request(1).await.passes_wk("my-own-secret"));

    server.svix("PUT", "/app/theirs", json!({"name": "n"})).await.is(201);
    assert_eq!(
        server.call("PUT", "/apps/theirs", json!({})).await.is(200)["defaultProfile"],
        "svix.v1"
    );

    let beta = json!({"name": "beta", "description": "", "featureFlags": ["beta"]});
    server.svix("POST", "/event-type", beta).await.is(201);
    let replaced = server.call("PUT", "/event-types/beta", json!({"description": "d"})).await;
    assert_eq!(replaced.is(200)["hidden"], true);
    server
        .patch("/event-types/beta", json!({"hidden": false}))
        .await
        .refuses(400001, Some("hidden"));
}
