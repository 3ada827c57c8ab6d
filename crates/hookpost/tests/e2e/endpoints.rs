use crate::support::*;

#[tokio::test]
async fn secrets_are_shown_once_and_what_was_read_can_be_written_back() {
    let server = Server::dev().await;
    let receiver = Receiver::acting([Act::Status(500), Act::Status(200)]).await;
    let url = format!("http://ann:p%40ss-word@127.0.0.1:{}/in?key=in-the-query", receiver.port);
    let fields = json!({"callbackUrl": url, "headers": {"X-Api-Key": "custom-header-value"}, "description": "main"});
    let (path, secret) = server.endpoint(fields).await;

    let read = server.read(&path).await;
    assert_eq!(read["secret"], format!("****{}", &secret[secret.len() - 4..]));
    assert_eq!(read["headers"], json!({"X-Api-Key": "****alue"}));
    assert_eq!(read["callbackUrl"], url.replace("p%40ss-word", "****"));
    assert_eq!((text(&read["profile"]), &read["eventTypes"]), ("standard", &json!(["*"])));
    let mut written = server.patch(&path, read.clone()).await.is(200);
    written["updatedAt"] = read["updatedAt"].clone();
    assert_eq!(written, read);

    let failed = server.after_attempts(&server.publish("a").await, 1).await;
    assert_eq!(failed["attempts"][0]["callbackUrl"], read["callbackUrl"]);
    let request = receiver.request(1).await;
    assert_eq!(request.request_line, "POST /in?key=in-the-query HTTP/1.1");
    assert_eq!(request.header("Authorization"), Some("Basic YW5uOnBAc3Mtd29yZA=="));
    assert_eq!(request.header("X-Api-Key"), Some("custom-header-value"));
    assert!(request.passes_standard(&secret));

    let (stored, log) = (server.installation.stored_text(), server.process.stderr());
    assert!(stored.contains(text(&read["endpointId"])) && log.contains("an attempt failed"));
    for hidden in [&secret[6..], "custom-header-value", "ss-word", ADMIN_TOKEN] {
        assert!(!stored.contains(hidden) && !log.contains(hidden), "{hidden}");
    }
    assert!(!log.contains("in-the-query"));
}

#[tokio::test]
async fn patch_changes_only_what_it_names() {
    let server = Server::dev().await;
    let fields = json!({"callbackUrl": "http://127.0.0.1:9/", "eventTypes": ["a.*"], "headers": {"A": "first-value"}, "description": "d"});
    let (path, _) = server.endpoint(fields).await;
    let patched =
        server.patch(&path, json!({"description": null, "status": "disabled"})).await.is(200);
    assert_eq!(
        json!([
            patched["description"],
            patched["status"],
            patched["eventTypes"],
            patched["headers"]
        ]),
        json!([null, "DISABLED", ["a.*"], {"A": "****alue"}])
    );

    let moved = "http://localhost:9/";
    for (patch, code, field) in [
        (json!({"callbackUrl": moved}), 400001, "headers"),
        (json!({"callbackUrl": moved, "headers": {"A": "****alue"}}), 400001, "headers"),
        (json!({"headers": {"B": "****alue"}}), 400001, "headers"),
        (json!({"headers": {"Content-Length": "1"}}), 400001, "headers"),
        (json!({"headers": {"A": "x\r\nB: y"}}), 400001, "headers"),
        (json!({"headers": {"A": "x", "a": "y"}}), 400001, "headers"),
        (json!({"headers": "Bearer hush"}), 400001, "headers"),
        (json!({"callbackUrl": null}), 400001, "callbackUrl"),
        (json!({"profile": "wk"}), 400001, "profile"),
        (json!({"secret": "whsec_hushhushhushhushhushhush"}), 400001, "secret"),
        (json!({"eventTypes": []}), 400001, "eventTypes"),
        (json!({"eventTypes": ["a", "b*"]}), 400001, "eventTypes[1]"),
        (json!({"colour": "red"}), 400003, "colour"),
    ] {
        assert!(!server.patch(&path, patch).await.refuses(code, Some(field)).contains("hush"));
    }
    assert_eq!(server.read(&path).await, patched);
    let cleared = server
        .patch(&path, json!({"callbackUrl": moved, "headers": null, "eventTypes": null}))
        .await
        .is(200);
    assert_eq!((&cleared["headers"], &cleared["eventTypes"]), (&json!({}), &json!(["*"])));

    server.delete(&path).await.is(204);
    server.get(&path).await.refuses(404004, None);
}

#[tokio::test]
async fn secrets_are_imported_and_rotated() {
    let server = Server::dev().await;
    let receiver = Receiver::answering(200).await;
    let old = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw";
    let fields = |secret: &str| json!({"callbackUrl": receiver.url, "secret": secret});
    assert_mentions(
        &server
            .post("/apps/shop/endpoints", fields("sk_live_1"))
            .await
            .refuses(400001, Some("secret")),
        "whsec_",
    );
    let (path, imported) = server.endpoint(fields(&format!("{old}\n"))).await;
    assert_eq!(imported, old);
    let rotate =
        async |path: &str, fields| server.post(&format!("{path}/rotate-secret"), fields).await;
    let passes = async |secrets: [&str; 2]| {
        server.ended(&server.publish("a").await).await;
        secrets.map(|secret| receiver.received().last().unwrap().passes_standard(secret))
    };

    let new = rotate(&path, json!({"overlapSeconds": 3600})).await.is(200);
    let new = text(&new["secret"]);
    assert_eq!(passes([old, new]).await, [true, true]);
    assert_eq!(
        rotate(&path, json!({"secret": old, "overlapSeconds": 1})).await.is(200)["secret"],
        old
    );
    eventually("the overlap to end", async || {
        (passes([old, new]).await == [true, false]).then_some(())
    })
    .await;
    let newest = rotate(&path, Value::Null).await.is(200);
    assert_eq!(passes([old, text(&newest["secret"])]).await, [false, true]);

    let wk = server.wk_endpoint(&receiver.url).await;
    rotate(&wk, json!({"overlapSeconds": 60})).await.refuses(400001, Some("overlapSeconds"));
}

#[tokio::test]
async fn verify_and_test_are_signed_and_go_to_that_endpoint_alone() {
    let server = Server::dev().await;
    let (receiver, bystander) = (Receiver::answering(200).await, Receiver::answering(200).await);
    let (path, secret) =
        server.endpoint(json!({"callbackUrl": receiver.url, "eventTypes": ["order.*"]})).await;
    let other = server.wk_endpoint(&bystander.url).await;

    assert_eq!(server.post(&format!("{path}/verify"), Value::Null).await.is(200)["value"], true);
    let challenge = receiver.request(1).await;
    assert!(challenge.passes_standard(&secret) && challenge.json()["type"] == "url_verification");

    for (number, fields, sent) in [
        (2, Value::Null, json!(["hookpost.test", {"test": true}])),
        (3, json!({"eventType": "order.paid", "data": null}), json!(["order.paid", null])),
    ] {
        let tested = server.post(&format!("{path}/test"), fields).await.is(202);
        assert_eq!(server.ended(text(&tested["eventId"])).await["status"], "SUCCEEDED");
        let request = receiver.request(number).await;
        assert!(request.passes_standard(&secret));
        assert_eq!(json!([request.json()["eventType"], request.json()["data"]]), sent);
    }
    let tested =
        server.post(&format!("{path}/test"), json!({"eventType": "order.paid"})).await.is(202);
    let replay = format!("/apps/shop/events/{}/replay", text(&tested["eventId"]));
    assert_eq!(server.post(&replay, Value::Null).await.is(202)["deliveryCount"], 1);
    server
        .post(&replay, json!({"endpointId": other.rsplit('/').next()}))
        .await
        .refuses(409005, Some("endpointId"));
    server.nothing_is_pending().await;
    assert_eq!((receiver.count(), bystander.count()), (5, 0));
}

#[tokio::test]
async fn deleting_an_app_stops_its_sending_and_frees_its_ids() {
    let server = Server::dev().await;
    server.post("/apps", json!({"appId": "shop"})).await.refuses(409001, Some("appId"));
    assert_eq!(
        server.patch("/apps/shop", json!({"name": "The shop"})).await.is(200)["name"],
        "The shop"
    );
    let receiver = Receiver::acting([Act::Held(200)]).await;
    server.wk_endpoint(&receiver.url).await;
    let event = |id: usize| json!({"appId": "shop", "eventType": "a", "eventId": format!("e{id}"), "data": 1});
    server.publish_batch((0..20).map(event).collect()).await.is(202);
    receiver.request(8).await;
    let limited = server.token(json!({"role": "publisher", "appId": "shop"})).await;

    server.delete("/apps/shop").await.is(204);
    receiver.release();
    server.publish_to("shop", event(0)).await.refuses(404003, None);
    assert_eq!(server.read("/deliveries").await["items"], json!([]));

    server.create_app("shop").await;
    limited.publish_to("shop", event(0)).await.refuses(401002, None);
    assert_eq!(server.read("/apps/shop/endpoints").await["items"], json!([]));
    eventually("the purge", async || {
        (server.publish_to("shop", event(19)).await.status == 202).then_some(())
    })
    .await;
    server.restart(&[]).await;
    assert_eq!(receiver.count(), 8);
}
