use crate::support::*;

#[tokio::test]
async fn the_log_has_its_fields_filters_and_pages() {
    let server = Server::dev().await;
    let (good, bad) = (Receiver::answering(200).await, Receiver::answering(400).await);
    server.subscribe("good", &good.url).await;
    server.subscribe("bad", &bad.url).await;
    let first = server.ended(&server.publish("good").await).await;
    eventually("the next millisecond", async || {
        (now().0 > millis(&first["createdAt"])).then_some(())
    })
    .await;
    let second = server.ended(&server.publish("bad").await).await;
    let dropped = server.publish("unwanted").await;
    let (good_id, bad_id, time) =
        (text(&first["eventId"]), text(&second["eventId"]), text(&second["createdAt"]));

    let fields = "appId attemptCount attempts createdAt deliveryId endpointId eventId eventType nextAttemptAt reason resourceId status";
    assert_eq!(keys(&first).join(" "), fields);
    assert_eq!(
        keys(&first["attempts"][0]).join(" "),
        "callbackUrl durationMs error number requestHeaders responseBody responseHeaders responseStatus startedAt"
    );
    assert_eq!(
        keys(&server.read("/events").await["items"][0]).join(" "),
        "appId createdAt dropReason eventId eventType messageId resourceId"
    );
    assert_eq!(
        server.read(&format!("/apps/shop/deliveries/{}", text(&first["deliveryId"]))).await,
        first
    );

    for prefix in ["", "/apps/shop"] {
        for (query, expected) in [
            ("events?eventId=&cursor=".into(), vec![&*dropped, bad_id, good_id]),
            ("events?dropped=true".into(), vec![&dropped]),
            ("events?dropped=false&eventType=good".into(), vec![good_id]),
            (format!("events?eventId={bad_id}"), vec![bad_id]),
            (format!("events?since={time}"), vec![&dropped, bad_id]),
            (format!("events?until={time}"), vec![good_id]),
            ("deliveries?status=failed".into(), vec![bad_id]),
            ("deliveries?eventType=good".into(), vec![good_id]),
            (format!("deliveries?eventId={good_id}"), vec![good_id]),
            (format!("deliveries?endpointId={}", text(&second["endpointId"])), vec![bad_id]),
            (format!("deliveries?since={time}&status=SUCCEEDED"), vec![]),
        ] {
            assert_eq!(
                column(&server.read(&format!("{prefix}/{query}")).await, "eventId"),
                expected,
                "{query}"
            );
        }
    }
    let page = server.read("/events?limit=2").await;
    server.publish("later").await;
    let rest = server.read(&format!("/events?limit=2&cursor={}", text(&page["nextCursor"]))).await;
    assert_eq!((column(&rest, "eventId"), &rest["nextCursor"]), (vec![good_id], &Value::Null));

    for (query, code, field) in [
        ("limit=0", 400001, "limit"),
        ("limit=many", 400001, "limit"),
        ("cursor=7", 400001, "cursor"),
        ("since=yesterday", 400001, "since"),
        ("status=LOST", 400001, "status"),
        ("state=FAILED", 400003, "state"),
    ] {
        server.get(&format!("/deliveries?{query}")).await.refuses(code, Some(field));
    }
}

#[tokio::test]
async fn a_cancelled_delivery_is_never_started() {
    let server = Server::dev().await;
    let receiver = Receiver::acting([Act::Held(500)]).await;
    server.wk_endpoint(&receiver.url).await;
    let mut events = Vec::new();
    for _ in 0..10 {
        events.push(server.publish("a").await);
    }
    receiver.request(8).await;
    let [in_flight, waiting] = [&events[0], &events[8]];
    for event in [in_flight, waiting] {
        let delivery = server.delivery_when(event, |_| true).await;
        let cancelled = server.act_on(&delivery, "cancel").await.is(200);
        assert_eq!([&cancelled["status"], &cancelled["reason"]], ["DROPPED", "CANCELLED"]);
        server.act_on(&delivery, "retry").await.refuses(409004, None);
    }
    receiver.release();
    server.after_attempts(&events[9], 1).await;
    let logged = server.after_attempts(in_flight, 1).await;
    assert_eq!((text(&logged["reason"]), &logged["nextAttemptAt"]), ("CANCELLED", &Value::Null));
    assert!(!receiver.event_ids().contains(waiting));
}
