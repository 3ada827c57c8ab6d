//! Integrators, the event types that customers are allowed, and shared event types. `permissions`
//! has which role may call which route.

use crate::support::*;

const LONG_AGO: &str = "2020-01-01T00:00:00Z";

async fn allow(server: &Server, types: Value) {
    server.patch("/apps/shop", json!({"allowedEventTypes": types})).await.is(200);
}

#[tokio::test]
async fn an_integrator_has_only_their_apps_and_their_own_tokens() {
    let server = Server::dev().await;
    server
        .post("/apps", json!({"appId": "mine", "uid": "crm-7", "metadata": {"plan": "gold"}}))
        .await
        .is(201);
    server.create_app("theirs").await;
    let both = json!({"username": "x", "password": "a long password", "role": "integrator", "tenantIds": ["default"], "apps": ["default/shop"]});
    server.post("/users", both).await.refuses(400_001, Some("apps"));
    let user = server.user(json!({"username": "dev", "role": "integrator", "apps": ["default/shop", "default/mine"]})).await;

    let apps = user.read("/apps").await;
    assert_eq!(column(&apps, "appId"), ["mine", "shop"]);
    assert_eq!(
        (&apps["items"][0]["uid"], &apps["items"][0]["metadata"]),
        (&Value::Null, &json!({}))
    );
    user.subscribe("a", "http://127.0.0.1:9/").await;
    for other in ["/apps/theirs/deliveries", "/apps/missing/deliveries"] {
        user.get(other).await.refuses(403_002, None);
    }
    user.publish_to("shop", json!({"eventType": "a", "data": 1})).await.refuses(403_001, None);

    for (broader, code, field) in [
        (json!({"role": "publisher", "appId": "shop"}), 403_004, "role"),
        (json!({"role": "viewer", "appId": "shop"}), 403_004, "role"),
        (json!({"role": "integrator"}), 403_004, "appId"),
        (json!({"role": "integrator", "allTenants": true}), 403_004, "allTenants"),
        (json!({"role": "portal", "appId": "theirs"}), 403_002, "appId"),
    ] {
        let mut broader = broader;
        broader["name"] = "n".into();
        user.post("/tokens", broader).await.refuses(code, Some(field));
    }
    let operators = server
        .post("/tokens", json!({"name": "n", "role": "portal", "appId": "shop"}))
        .await
        .is(201);
    user.delete(&format!("/tokens/{}", text(&operators["tokenId"]))).await.refuses(404_009, None);
    let of_shop = user.token(json!({"role": "integrator", "appId": "shop"})).await;
    let of_mine = user.token(json!({"role": "portal", "appId": "mine"})).await;
    assert_eq!(column(&user.read("/tokens").await, "appId"), ["mine", "shop"]);

    of_shop.get("/tokens").await.refuses(403_006, None);

    // No token that is created while the access is being removed may survive that.
    let racing = async || {
        let mut tokens = Vec::new();
        while let Some(token) = user
            .post("/tokens", json!({"name": "n", "role": "portal", "appId": "shop"}))
            .await
            .json()["accessToken"]
            .as_str()
        {
            tokens.push(server.with_token(Some(token)));
        }
        tokens
    };
    let (first, second, _) =
        tokio::join!(racing(), racing(), run(&server, "user update dev --apps default/mine"));
    for token in first.iter().chain(&second) {
        token.get("/apps/shop/endpoints").await.is(401);
    }
    assert_eq!(server.read("/audit-log?action=TOKEN_REVOKED").await["items"][0]["appId"], "shop");
    user.get("/apps/shop/endpoints").await.refuses(403_002, None);
    of_shop.get("/apps/shop/endpoints").await.refuses(401_002, None);
    of_mine.get("/apps/mine/endpoints").await.is(200);
    server.delete("/apps/mine").await.is(204);
    server.create_app("mine").await;
    user.get("/apps/mine/endpoints").await.refuses(403_002, None);
}

#[tokio::test]
async fn a_customer_neither_reads_nor_replays_a_type_that_is_not_allowed() {
    let server = Server::dev().await;
    let endpoint = server.paused_endpoint(json!({})).await;
    for name in ["order.paid", "user.created"] {
        server
            .call("PUT", &format!("/event-types/{name}"), json!({"description": "d", "example": 1}))
            .await
            .is(200);
        server
            .publish_to(
                "shop",
                json!({"eventId": name.replace('.', "-"), "eventType": name, "resourceId": "r", "data": "text"}),
            )
            .await
            .is(202);
    }
    let hidden = server.delivery_when("user-created", |_| true).await;
    let hidden = format!("/apps/shop/deliveries/{}", text(&hidden["deliveryId"]));
    allow(&server, json!(["order.*"])).await;

    let integrator = server.token(json!({"role": "integrator", "appId": "shop"})).await;
    for customer in [&server.portal_link(json!({})).await, &integrator] {
        for list in [
            "events",
            "events?resourceId=r",
            "events?contains=text",
            "deliveries",
            "deliveries?resourceId=r",
        ] {
            assert_eq!(
                column(&customer.read(&format!("/apps/shop/{list}")).await, "eventType"),
                ["order.paid"],
                "{list}"
            );
        }
        assert_eq!(column(&customer.read("/event-types").await, "eventType"), ["order.paid"]);
        assert_eq!(
            column(
                &customer.svix("GET", "/app/shop/msg", Value::Null).await.is(200)["data"],
                "eventType"
            ),
            ["order.paid"]
        );
        let tried = customer
            .post("/apps/shop/filter-trials", json!({"filter": {"data": "text"}}))
            .await
            .is(200);
        assert_eq!(column(&tried, "eventType"), ["order.paid"]);
        for path in [
            "/event-types/user.created",
            "/apps/shop/events/user-created",
            "/apps/shop/events/user-created/body",
            &hidden,
        ] {
            customer.get(path).await.is(404);
        }
        for path in ["/apps/shop/events/user-created/replay", &format!("{hidden}/cancel")] {
            customer.post(path, json!({})).await.is(404);
        }
        let test = json!({"eventType": "user.created"});
        customer.post(&format!("{endpoint}/test"), test.clone()).await.refuses(403_010, None);
        let own = json!({"callbackUrl": "http://127.0.0.1:9/own"});
        let own = customer.post("/apps/shop/endpoints", own).await.is(201);
        let own = format!("/apps/shop/endpoints/{}", text(&own["endpointId"]));
        customer.post(&format!("{own}/test"), test).await.refuses(403_010, Some("eventType"));
        customer.delete(&own).await.is(204);
        customer
            .post("/apps/shop/replays", json!({"since": LONG_AGO, "eventTypes": ["user.*"]}))
            .await
            .refuses(403_010, Some("eventTypes"));
    }
    assert_eq!(
        integrator.post("/apps/shop/deliveries/cancel", json!({})).await.is(200)["count"],
        1
    );
    server.post("/apps/shop/deliveries/cancel", json!({})).await.is(200);
    let all = json!({"since": LONG_AGO, "includeSucceeded": true, "dryRun": true});
    let counts = [
        integrator.post("/apps/shop/replays", all.clone()).await,
        server.post("/apps/shop/replays", all).await,
    ];
    let counted = counts
        .map(|answer| answer.is(200))
        .map(|it| it["count"].as_u64().unwrap() + it["skipped"]["cancelled"].as_u64().unwrap());
    assert_eq!(counted, [1, 2]);
    let own = integrator.post("/apps/shop/replays", json!({"since": now()})).await.is(202);
    let operators = server
        .post("/apps/shop/replays", json!({"since": now(), "eventTypes": ["user.*"]}))
        .await
        .is(202);
    assert_eq!(
        column(&integrator.read("/apps/shop/replays").await, "replayId"),
        [text(&own["replayId"])]
    );
    integrator
        .delete(&format!("/apps/shop/replays/{}", text(&operators["replayId"])))
        .await
        .is(404);

    let internal = server.paused_endpoint(json!({"internal": true})).await;
    server.post(&format!("{internal}/test"), json!({})).await.is(202);
    let tried = integrator
        .post("/apps/shop/filter-trials", json!({"filter": {"data": "text"}}))
        .await
        .is(200);
    assert_eq!(column(&tried, "eventType"), ["order.paid"]);
}

#[tokio::test]
async fn a_customer_receives_only_the_allowed_types() {
    let server = Server::dev().await;
    let (theirs, operators) = (Receiver::answering(200).await, Receiver::answering(200).await);
    let customer = server.token(json!({"role": "integrator", "appId": "shop"})).await;
    let (own, _) = customer.endpoint(json!({"callbackUrl": theirs.url})).await;
    let broad = server
        .svix("POST", "/app/shop/endpoint", json!({"url": operators.url}))
        .await
        .is(201)["id"]
        .take();
    let (read_secret, broad) = (
        format!("/app/shop/endpoint/{}/secret", text(&broad)),
        format!("/apps/shop/endpoints/{}", text(&broad)),
    );
    allow(&server, json!(["order.*"])).await;

    let url = json!({"callbackUrl": theirs.url});
    customer
        .put_subscription("user.created", url.clone())
        .await
        .refuses(403_010, Some("eventType"));
    customer
        .patch(&own, json!({"eventTypes": ["user.*"]}))
        .await
        .refuses(403_010, Some("eventTypes"));
    customer.patch(&own, json!({"customerManaged": false, "description": "d"})).await.is(200);
    customer.patch(&broad, url.clone()).await.refuses(403_010, None);
    customer.delete(&broad).await.refuses(403_010, None);
    customer
        .post(&format!("{broad}/test"), json!({"body": {"eventType": "forged"}}))
        .await
        .refuses(403_010, None);
    customer.post(&format!("{broad}/verify"), json!({})).await.refuses(403_010, None);
    customer.svix("GET", &read_secret, Value::Null).await.is(403);

    let (secret, order) =
        (server.publish("user.created").await, server.publish("order.paid").await);
    let again = json!({"endpointId": id_in(&own)});
    server
        .post(&format!("/apps/shop/events/{secret}/replay"), again)
        .await
        .refuses(409_005, Some("endpointId"));
    let backfill =
        json!({"since": LONG_AGO, "endpointId": id_in(&own), "backfill": true, "dryRun": true});
    server.nothing_is_pending().await;
    assert_eq!(server.post("/apps/shop/replays", backfill).await.is(200)["count"], 0);
    assert_eq!((theirs.event_ids(), operators.count()), (vec![order], 2));

    // A copy of the configuration must not widen what the customer gets.
    allow(&server, json!([])).await;
    let exported = run(&server, "export").await;
    assert_mentions(&exported, "allowedEventTypes: []");
    assert_eq!(exported.matches("customerManaged: true").count(), 1);
    server.patch(&broad, json!({"customerManaged": true})).await.is(200);
    customer.patch(&broad, url).await.is(200);
}

#[tokio::test]
async fn a_shared_event_type_is_in_every_catalog_until_a_tenant_has_its_own() {
    let server = Server::dev().await;
    server.post("/tenants", json!({"tenantId": "second"})).await.is(201);
    let second = server.in_tenant(Some("second")).token(json!({"role": "developer"})).await;
    second.create_app("shop").await;
    let publish =
        async || second.publish_to("shop", json!({"eventType": "a", "data": 1})).await.status;
    assert_eq!(publish().await, 202);

    let shared = json!({"description": "d", "schema": {"type": "object"}, "shared": true});
    second.call("PUT", "/event-types/a", shared.clone()).await.refuses(403_013, Some("shared"));
    server.call("PUT", "/event-types/a", shared.clone()).await.is(200);
    assert_eq!(second.read("/event-types").await["items"][0]["inherited"], true);
    assert_eq!(publish().await, 422);
    assert_mentions(&run(&server, "export --tenant second").await, "eventTypes: []");
    let owners_developer = server.token(json!({"role": "developer"})).await;
    for (developer, field) in [(&second, None), (&owners_developer, Some("shared"))] {
        developer.patch("/event-types/a", json!({"schema": false})).await.refuses(403_013, field);
        developer.delete("/event-types/a").await.refuses(403_013, field);
    }

    second.call("PUT", "/event-types/a", json!({"description": "mine"})).await.is(200);
    assert_eq!(column(&second.read("/event-types").await, "description"), ["mine"]);
    assert_eq!(publish().await, 202);
    server
        .in_tenant(Some("second"))
        .call("PUT", "/event-types/a", shared)
        .await
        .refuses(409_001, Some("shared"));
    second.delete("/event-types/a").await.is(204);
    assert_eq!(publish().await, 422);
    run(&server, "event-type set a --shared=false").await;
    assert_eq!(publish().await, 202);
}
