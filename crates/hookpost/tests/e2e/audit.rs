//! The audit log.

use crate::support::*;

const VALUE: &str = "a-value-that-is-private";

/// Returns the entries since the last call, oldest first, each as `ACTION subject fields`.
async fn news(api: &Api, seen: &mut usize) -> Vec<String> {
    let log = api.read("/audit-log?limit=1000").await;
    let line = |entry: &Value| {
        let fields = items(&entry["fields"]).iter().map(text);
        let words =
            [text(&entry["action"])].into_iter().chain(entry["subject"].as_str()).chain(fields);
        Vec::from_iter(words).join(" ")
    };
    items(&log).iter().rev().skip(std::mem::replace(seen, items(&log).len())).map(line).collect()
}

#[tokio::test]
async fn every_change_is_recorded_with_its_fields_and_without_its_values() {
    let server = Server::dev().await;
    let endpoint = server.paused_endpoint(json!({})).await;
    let source = Source::create(&server, "wk", json!({})).await.route;
    let token = server.post("/tokens", json!({"name": "n", "role": "viewer"})).await.is(201);
    let token = format!("/tokens/{}", text(&token["tokenId"]));
    server
        .publish_to("shop", json!({"eventId": "e", "eventType": "a", "data": VALUE}))
        .await
        .is(202);
    let (mut seen, [ep, src, tok]) = (0, [&endpoint, &source, &token].map(|path| id_in(path)));
    let first = [
        "APP_CREATED shop",
        &format!("ENDPOINT_CREATED {ep}"),
        &format!("SOURCE_CREATED {src}"),
        &format!("TOKEN_CREATED {tok}"),
    ];
    assert_eq!(news(&server, &mut seen).await, first);

    let (none, user) = (Value::Null, json!({"username": "u", "password": VALUE, "role": "viewer"}));
    for (method, path, body, expected) in [
        ("POST", "/tenants", json!({"tenantId": "t", "name": VALUE}), "TENANT_CREATED t"),
        (
            "PATCH",
            "/tenants/t",
            json!({"retention": "1d", "name": VALUE}),
            "TENANT_UPDATED t retention",
        ),
        ("DELETE", "/tenants/t", none.clone(), "TENANT_DELETED t"),
        ("POST", "/users", user, "USER_CREATED u"),
        ("POST", "/login", json!({"username": "u", "password": VALUE}), "SIGNED_IN u"),
        ("POST", "/login", json!({"username": "u", "password": "wrong"}), "SIGN_IN_FAILED u"),
        ("POST", "/login", json!({"username": VALUE, "password": "wrong"}), "SIGN_IN_FAILED"),
        (
            "PATCH",
            "/users/u",
            json!({"password": VALUE, "apps": ["default/shop"]}),
            "USER_UPDATED u password apps",
        ),
        ("DELETE", "/users/u", none.clone(), "USER_DELETED u"),
        ("PATCH", &token, json!({"name": VALUE}), &format!("TOKEN_UPDATED {tok} name")),
        ("DELETE", &token, none.clone(), &format!("TOKEN_REVOKED {tok}")),
        ("PATCH", "/portal", json!({"name": VALUE}), "PORTAL_UPDATED default name"),
        ("POST", "/apps/shop/portal-links", json!({}), "PORTAL_LINK_CREATED tok_"),
        ("PUT", "/event-types/a", json!({"description": "d"}), "EVENT_TYPE_CREATED a"),
        (
            "PATCH",
            "/event-types/a",
            json!({"description": VALUE}),
            "EVENT_TYPE_UPDATED a description",
        ),
        ("DELETE", "/event-types/a", none.clone(), "EVENT_TYPE_DELETED a"),
        ("PATCH", "/apps/shop", json!({"name": VALUE}), "APP_UPDATED shop name"),
        (
            "PATCH",
            &endpoint,
            json!({"headers": {"X-Key": VALUE}}),
            &format!("ENDPOINT_UPDATED {ep} headers"),
        ),
        (
            "POST",
            &format!("{endpoint}/rotate-secret"),
            json!({}),
            &format!("SECRET_ROTATED {ep} secret"),
        ),
        (
            "POST",
            &format!("{source}/secrets"),
            json!({"secret": VALUE}),
            &format!("SOURCE_UPDATED {src} secrets"),
        ),
        ("DELETE", &source, none.clone(), &format!("SOURCE_DELETED {src}")),
        ("POST", "/apps/shop/deliveries/retry", json!({}), "DELIVERIES_RETRIED"),
        (
            "POST",
            "/apps/shop/deliveries/cancel",
            json!({"endpointId": ep}),
            &format!("DELIVERIES_CANCELLED {ep}"),
        ),
        ("POST", "/apps/shop/events/e/replay", json!({}), "EVENT_REPLAYED e"),
        ("POST", "/apps/shop/replays", json!({"since": now()}), "REPLAY_STARTED rpl_"),
        ("POST", "/erasures", json!({"contains": VALUE}), "ERASURE_STARTED era_"),
        ("POST", "/exports", none.clone(), "CONFIGURATION_EXPORTED"),
        ("GET", "/audit-log.csv", none.clone(), "AUDIT_LOG_EXPORTED"),
        ("DELETE", "/apps/shop", none.clone(), "APP_DELETED shop"),
    ] {
        server.call(method, path, body).await;
        let found = news(&server, &mut seen).await;
        let is_expected =
            |line: &str| line == expected || expected.ends_with('_') && line.starts_with(expected);
        assert!(matches!(&found[..], [line] if is_expected(line)), "{method} {path}: {found:?}");
    }
    server.post("/tenants", json!({"tenantId": "default"})).await.is(409);
    assert_eq!(news(&server, &mut seen).await, [""; 0]);
    assert!(!server.read("/audit-log?limit=1000").await.to_string().contains(VALUE));
}

#[tokio::test]
async fn a_change_that_cannot_be_recorded_is_not_made() {
    let server = Server::dev().await;
    let (endpoint, _) = server.endpoint(json!({"callbackUrl": "http://127.0.0.1:9/"})).await;
    server.installation.execute("ALTER TABLE audit_log RENAME TO elsewhere");
    assert!(server.post("/apps", json!({"appId": "new"})).await.status >= 500);
    assert!(server.delete(&endpoint).await.status >= 500);
    server.installation.execute("ALTER TABLE elsewhere RENAME TO audit_log");
    server.get("/apps/new").await.is(404);
    server.get(&endpoint).await.is(200);
}

#[tokio::test]
async fn it_is_filtered_and_exported_and_outlives_what_it_describes() {
    let server =
        Server::with(&["--dev", "--retention", "1s", "--trusted-proxy", "127.0.0.1"]).await;
    server.post("/tenants", json!({"tenantId": "gone"})).await.is(201);
    let gone = server.in_tenant(Some("gone"));
    let token = gone
        .post("/tokens", json!({"name": "=1+1;@x", "role": "admin", "allTenants": false}))
        .await
        .is(201);
    let headers = http::HeaderMap::from_iter([(
        "x-forwarded-for".parse().unwrap(),
        "203.0.113.7".parse().unwrap(),
    )]);
    let admin = server
        .with_headers(headers)
        .with_token(Some(text(&token["accessToken"])))
        .in_tenant(Some("gone"));
    admin.create_app("shop").await;
    let created = admin
        .svix("POST", "/app/shop/endpoint", json!({"url": "http://127.0.0.1:9/"}))
        .await
        .is(201);
    admin
        .svix("GET", &format!("/app/shop/endpoint/{}/secret", text(&created["id"])), Value::Null)
        .await
        .is(200);
    assert_eq!(column(&admin.read("/audit-log").await, "tenantId"), ["gone"; 5]);
    assert_eq!(admin.read("/audit-log?tenantId=default").await["items"], json!([]));

    server.delete("/tenants/gone").await.is(204);
    server.publish("a").await;
    server.metric_reaches("hookpost_pruned_events_total", 1.0).await;
    let by_token = ["SECRET_READ", "ENDPOINT_CREATED", "APP_CREATED"];
    for filter in [
        "tenantId=gone&appId=shop",
        "address=203.0.113.7",
        &format!("actor={}", text(&token["tokenId"])),
    ] {
        assert_eq!(
            column(&server.read(&format!("/audit-log?{filter}")).await, "action"),
            by_token,
            "{filter}"
        );
    }
    assert_eq!(
        column(&json_of(&server, "audit list --action tenant_deleted").await, "subject"),
        ["gone"]
    );
    let csv = run(&server, "audit export --action secret_read").await;
    let [header, row] = Vec::from_iter(csv.lines())[..] else { panic!("{csv}") };
    assert!(header.starts_with("\u{feff}createdAt,action,"), "{header}");
    assert!(
        row.contains(",SECRET_READ,gone,shop,ep_") && row.ends_with(",'=1+1;'@x,203.0.113.7"),
        "{row}"
    );

    // A new tenant of the same id is another tenant.
    server.post("/tenants", json!({"tenantId": "gone"})).await.is(201);
    let successor = gone.token(json!({"role": "admin", "allTenants": false})).await;
    assert_eq!(
        column(&successor.read("/audit-log").await, "action"),
        ["TOKEN_CREATED", "TENANT_CREATED"]
    );
    let server = server.restart(&["--audit-retention", "1s"]).await;
    eventually("an empty log", async || {
        items(&server.read("/audit-log").await).is_empty().then_some(())
    })
    .await;
}
