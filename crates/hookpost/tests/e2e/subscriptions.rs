use crate::support::*;

const LIST: &str = "/apps/shop/subscriptions";

#[tokio::test]
async fn the_routes_answer_in_their_fixed_shapes() {
    let server = Server::dev().await;
    assert_eq!(server.get(LIST).await.body, "[]");
    let put = server
        .put_subscription("order.paid", json!({"callbackUrl": " HTTP://127.0.0.1:9/a \n"}))
        .await;
    let secret = text(&put.is(200)["secret"]).to_owned();
    assert_eq!(put.body, format!(r#"{{"credentialId":"order.paid","secret":"{secret}"}}"#));

    let list = server.get(LIST).await;
    let updated_at = text(&list.json()[0]["updatedAt"]).to_owned();
    assert_eq!(updated_at.len(), "2026-12-25T08:00:00.000Z".len());
    let fields = r#""eventType":"order.paid","callbackUrl":"HTTP://127.0.0.1:9/a","status":"ACTIVE","failureCount":0,"circuitState":"CLOSED""#;
    assert_eq!(list.body, format!(r#"[{{{fields},"updatedAt":"{updated_at}"}}]"#));

    let mut written_back = list.json()[0].clone();
    written_back["status"] = " inactive ".into();
    assert_ne!(server.put_subscription("order.paid", written_back).await.is(200)["secret"], secret);
    assert_eq!(server.read(LIST).await[0]["status"], "DISABLED");
    server.subscribe("order.paid", "http://127.0.0.1:9/a").await;
    assert_eq!(server.read(LIST).await[0]["status"], "ACTIVE");

    let endpoints = server.read("/apps/shop/endpoints").await;
    assert_eq!((items(&endpoints).len(), items(&endpoints)[0].get("secret")), (1, None));
    let again = json!({"callbackUrl": "http://127.0.0.1:9/", "profile": "OPEN", "eventTypes": ["order.paid"]});
    server.post("/apps/shop/endpoints", again).await.refuses(409001, Some("eventTypes"));

    server.delete(&format!("{LIST}/order.paid")).await.is(204);
    server.delete(&format!("{LIST}/order.paid")).await.refuses(404005, None);
    server.get("/apps/nowhere/subscriptions").await.refuses(404003, None);
}

#[tokio::test]
async fn a_put_moves_pending_deliveries_to_the_new_url_and_secret() {
    let server = Server::dev().await;
    let (old, new) = (Receiver::answering(500).await, Receiver::answering(200).await);
    server.subscribe("a", &old.url).await;
    let event = server.publish("a").await;
    let delivery = server.after_attempts(&event, 1).await;
    assert_eq!(server.read(LIST).await[0]["failureCount"], 1);

    let secret = server.subscribe("a", &new.url).await;
    assert_eq!(server.read(LIST).await[0]["failureCount"], 0);
    server.act_on(&delivery, "retry").await.is(200);
    assert!(new.request(1).await.passes_open(&secret));
    let ended = server.ended(&event).await;
    assert_eq!(column(&ended["attempts"], "callbackUrl"), [&old.url, &new.url]);
    assert_eq!(ended["endpointId"], delivery["endpointId"]);
}

#[tokio::test]
async fn every_put_takes_effect_before_it_answers() {
    let server = Server::dev().await;
    let receiver = Receiver::answering(200).await;
    for number in 1..=20 {
        let secret = server.subscribe("a", &receiver.url).await;
        server.publish("a").await;
        assert!(receiver.request(number).await.passes_open(&secret));
    }
}

#[tokio::test]
async fn concurrent_puts_make_one_subscription() {
    let server = Server::dev().await;
    let receiver = Receiver::answering(200).await;
    let secrets =
        futures_util::future::join_all((0..10).map(|_| server.subscribe("a", &receiver.url))).await;
    assert_eq!(items(&server.read(LIST).await).len(), 1);
    server.publish("a").await;
    let request = receiver.request(1).await;
    assert_eq!(secrets.iter().filter(|secret| request.passes_open(secret)).count(), 1);
}

#[tokio::test]
async fn a_refused_put_changes_nothing() {
    let server = Server::dev().await;
    let receiver = Receiver::answering(200).await;
    let secret = server.subscribe("a", &receiver.url).await;
    let before = server.read(LIST).await;
    for (fields, code, field) in [
        (json!({}), 400004, "callbackUrl"),
        (json!({"callbackUrl": null}), 400004, "callbackUrl"),
        (json!({"callbackUrl": 7}), 400001, "callbackUrl"),
        (json!({"callbackUrl": "example.com"}), 400001, "callbackUrl"),
        (json!({"callbackURL": receiver.url}), 400003, "callbackURL"),
        (json!({"callbackUrl": receiver.url, "status": "PAUSED"}), 400001, "status"),
    ] {
        server.put_subscription("a", fields).await.refuses(code, Some(field));
    }
    server
        .put_subscription("a%20b", json!({"callbackUrl": receiver.url}))
        .await
        .refuses(400001, Some("eventType"));
    assert_eq!(server.read(LIST).await, before);
    server.publish("a").await;
    assert!(receiver.request(1).await.passes_open(&secret));
}

#[tokio::test]
async fn verification_is_one_unsigned_challenge() {
    let server = Server::dev().await;
    let receiver =
        Receiver::acting([Act::Write(response(202, "", b"anything")), Act::Status(500)]).await;
    let verify = async || server.post(&format!("{LIST}/a/verify"), Value::Null).await;
    verify().await.refuses(404005, None);
    server.subscribe("a", &receiver.url).await;

    assert_eq!(verify().await.body, r#"{"code":"000000","value":true}"#);
    let request = receiver.request(1).await;
    let challenge: uuid::Uuid = text(&request.json()["challenge"]).parse().unwrap();
    assert_eq!(
        request.body,
        format!(r#"{{"type":"url_verification","challenge":"{challenge}"}}"#).as_bytes()
    );
    assert_eq!(request.header_names(), ["Content-Length", "Content-Type", "Host", "User-Agent"]);
    assert_eq!(request.header("Content-Type"), Some("application/json; charset=UTF-8"));

    for _ in 0..5 {
        let failed = verify().await.is(200);
        assert_eq!((&failed["code"], &failed["value"]), (&json!("000000"), &json!(false)));
        assert_mentions(text(&failed["reason"]), "500");
    }
    let subscription = &server.read(LIST).await[0];
    assert_eq!(
        (&subscription["failureCount"], text(&subscription["circuitState"])),
        (&json!(0), "CLOSED")
    );

    server
        .put_subscription("a", json!({"callbackUrl": receiver.url, "status": "DISABLED"}))
        .await
        .is(200);
    verify().await.refuses(409003, None);
    assert_eq!(receiver.count(), 6);
}

#[tokio::test]
async fn what_was_dropped_is_logged_and_never_backfilled() {
    let server = Server::dev().await;
    let receiver = Receiver::answering(500).await;
    let unwanted = server.publish("a").await;
    for event_type in ["a", "b"] {
        server.subscribe(event_type, &receiver.url).await;
    }
    let [disabled, deleted] = [server.publish("a").await, server.publish("b").await];
    let waiting = server.after_attempts(&disabled, 1).await;
    server.after_attempts(&deleted, 1).await;

    server
        .put_subscription("a", json!({"callbackUrl": receiver.url, "status": "DISABLED"}))
        .await
        .is(200);
    server.delete(&format!("{LIST}/b")).await.is(204);
    server.act_on(&waiting, "retry").await.is(200);
    for (event, reason) in [(&disabled, "ENDPOINT_DISABLED"), (&deleted, "ENDPOINT_DELETED")] {
        let delivery = server.ended(event).await;
        assert_eq!([&delivery["status"], &delivery["reason"]], ["DROPPED", reason]);
    }
    let event = server.read(&format!("/apps/shop/events/{unwanted}")).await;
    assert_eq!(
        (text(&event["dropReason"]), &event["deliveries"]),
        ("NO_ACTIVE_ENDPOINT", &json!([]))
    );

    receiver.answer(Act::Status(200));
    for event_type in ["a", "b"] {
        server.subscribe(event_type, &receiver.url).await;
    }
    let later = server.publish("a").await;
    server.nothing_is_pending().await;
    assert_eq!(receiver.event_ids()[2..], [later]);
}
