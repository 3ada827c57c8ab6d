use crate::support::*;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

const PUBLISH: &str = "/api/open/v1/apps/shop/events";

#[tokio::test]
async fn the_envelope_is_stored_signed_and_sent_unchanged() {
    let server = Server::dev().await;
    let receiver = Receiver::answering(200).await;
    server.wk_endpoint(&receiver.url).await;
    let deep = format!("{}1.10{}", "[ ".repeat(5000), "]".repeat(5000));
    let ids = r#""messageId":9007199254740993,"resourceId":"r1","resourceVersion":2"#;
    let event = format!(
        r#"{{"data": {deep},{ids},"occurredAt":"2026-01-01T08:00:00+08:00","eventId":"e1","eventType":"a"}}"#
    );
    let answer = server.publish_to("shop", format!("\u{feff}{event}\r\n")).await;
    assert_eq!(
        (answer.status, &answer.body[..]),
        (202, &br#"{"eventId":"e1","deliveryCount":1,"duplicate":false}"#[..])
    );

    let envelope = format!(
        r#"{{"eventId":"e1","eventType":"a","appId":"shop","occurredAt":"2026-01-01T00:00:00.000Z",{ids},"data":{deep}}}"#
    );
    assert_eq!(receiver.request(1).await.body, envelope.as_bytes());
    let download = server.get("/apps/shop/events/e1/body").await;
    assert_eq!(download.body, envelope);
    assert_eq!(download.headers["content-disposition"], r#"attachment; filename="e1.json""#);

    let generated =
        [server.publish("a").await, server.publish("a").await, server.publish("a").await];
    assert!(generated.is_sorted());
}

#[tokio::test]
async fn an_id_is_sent_once_however_often_it_is_published() {
    let server = Server::dev().await;
    let receiver = Receiver::answering(200).await;
    server.wk_endpoint(&receiver.url).await;
    let event = json!({"eventType": "a", "eventId": "e1", "data": {"n": 1}});
    let answers =
        futures_util::future::join_all((0..30).map(|_| server.publish_to("shop", &event))).await;
    let mut outcomes: Vec<_> =
        answers.iter().map(|answer| (answer.status, answer.json()["duplicate"] == true)).collect();
    outcomes.sort_unstable();
    assert_eq!(outcomes, [[(200, true); 29].as_slice(), &[(202, false)]].concat());

    server.create_app("other").await;
    server.publish_to("other", &event).await.refuses(409002, Some("eventId"));
    let changed = json!({"eventType": "a", "eventId": "e1", "data": {"n": 2}});
    server.publish_to("shop", changed).await.refuses(409002, Some("eventId"));
    server.post("/tenants", json!({"tenantId": "second"})).await.is(201);
    let second = server.in_tenant(Some("second"));
    second.create_app("shop").await;
    assert_eq!(second.publish_to("shop", &event).await.is(202)["deliveryCount"], 0);
    server.nothing_is_pending().await;
    assert_eq!(receiver.count(), 1);
}

#[tokio::test]
async fn a_batch_is_stored_whole_or_not_at_all() {
    let server = Server::dev().await;
    let event = |id: &str, data: u32| json!({"appId": "shop", "eventType": "a", "eventId": id, "data": data});
    let answer =
        server.publish_batch(vec![event("e1", 1), event("e2", 1), event("e1", 1)]).await.is(202);
    assert_eq!(column(&answer, "eventId"), ["e1", "e2", "e1"]);
    assert_eq!(
        items(&answer).iter().map(|item| &item["duplicate"]).collect::<Vec<_>>(),
        [false, false, true]
    );

    for (bad, code, field) in [
        (event("e2", 2), 409002, "events[1].eventId"),
        (event("e3", 2), 409002, "events[1].eventId"),
        (json!({"appId": "shop", "eventType": "a b", "data": 1}), 400001, "events[1].eventType"),
        (json!({"appId": "nowhere", "eventType": "a", "data": 1}), 404003, "events[1].appId"),
        (json!({"eventType": "a", "data": 1}), 400004, "events[1].appId"),
        (
            json!({"appId": "shop", "eventType": "a", "data": "x".repeat(1 << 20)}),
            413001,
            "events[1]",
        ),
        (json!([]), 400002, "events[1]"),
    ] {
        server.publish_batch(vec![event("e3", 1), bad]).await.refuses(code, Some(field));
    }
    server.publish_batch(vec![event("e3", 1); 1001]).await.refuses(413003, Some("events"));
    server.publish_batch(vec![]).await.refuses(400001, Some("events"));
    assert_eq!(column(&server.read("/events").await, "eventId"), ["e2", "e1"]);
    server.publish_batch(vec![event("e3", 1); 1000]).await.is(202);
}

#[tokio::test]
async fn bad_input_is_refused_by_name() {
    let server = Server::dev().await;
    for (event, code, field) in [
        (r#"{"data":1}"#, 400004, Some("eventType")),
        (r#"{"eventType":"a"}"#, 400004, Some("data")),
        (r#"{"eventType":"a","body":null}"#, 400004, Some("data")),
        (r#"{"eventType":"a","data":1,"body":1}"#, 400001, Some("body")),
        (r#"{"eventType":"a","data":1,"data":2}"#, 400001, Some("data")),
        (r#"{"eventType":"hookpost.x","data":1}"#, 400001, Some("eventType")),
        (r#"{"eventType":"a","data":1,"eventId":"a.b"}"#, 400001, Some("eventId")),
        (r#"{"eventType":"a","data":1,"resourceVersion":1.5}"#, 400001, Some("resourceVersion")),
        (r#"{"eventType":"a","data":1,"resourceId":"\u0000"}"#, 400001, Some("resourceId")),
        (r#"{"eventType":"a","data":1,"occurredAt":"today"}"#, 400001, Some("occurredAt")),
        (r#"{"event_type":"a","data":1}"#, 400003, Some("event_type")),
        (r#"{"eventType":"a","data":{]}"#, 400002, None),
        (r#"{"eventType":"a","data":1} {}"#, 400002, None),
        (r#"["shop","a",1]"#, 400002, None),
    ] {
        server.publish_to("shop", event).await.refuses(code, field);
    }
    server
        .raw("POST", PUBLISH, &b"{\"eventType\":\"a\",\"data\":\"\xff\"}"[..])
        .await
        .refuses(400002, None);
    server.raw("GET", PUBLISH, "").await.refuses(405001, None);
    server.raw("PUT", "/api/open/console/v1/apps", "").await.refuses(405001, None);
    server.raw("GET", "/api/nothing", "").await.refuses(404001, None);
    server.get("/apps/%ff").await.refuses(400001, None);
    assert_eq!(server.read("/events").await["items"], json!([]));
    server
        .publish_to("shop", r#"{"eventType":"a","data":null,"body":null,"eventId":null}"#)
        .await
        .is(202);
}

#[tokio::test]
async fn the_largest_event_arrives_and_a_client_that_sends_more_reads_its_413() {
    let server = Server::dev().await;
    let receiver = Receiver::acting([Act::Status(500), Act::Status(200)]).await;
    server.wk_endpoint(&receiver.url).await;
    let of_size =
        |size: usize| format!(r#"{{"eventType":"a","body":"{}"}}"#, "x".repeat(size - 27));
    let event = server.publish_to("shop", of_size(1 << 20)).await.is(202);
    server.act_on(&server.after_attempts(text(&event["eventId"]), 1).await, "retry").await.is(200);
    assert_eq!(receiver.request(2).await.body.len(), (1 << 20) - 25);
    assert_mentions(
        &server.publish_to("shop", of_size((1 << 20) + 1)).await.refuses(413001, None),
        "--max-event-size",
    );

    // These clients read nothing until they have written 64 MiB.
    let megabyte = vec![b' '; 1 << 20];
    let chunk = [b"100000\r\n", &megabyte[..], b"\r\n"].concat();
    for (framing, piece) in
        [("Content-Length: 67108864", &megabyte), ("Transfer-Encoding: chunked", &chunk)]
    {
        let mut stream = TcpStream::connect(&server.url["http://".len()..]).await.unwrap();
        let head = format!(
            "POST {PUBLISH} HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {ADMIN_TOKEN}\r\nX-Open-Tenant-Id: default\r\n{framing}\r\n\r\n"
        );
        stream.write_all(head.as_bytes()).await.unwrap();
        for _ in 0..64 {
            stream.write_all(piece).await.unwrap();
        }
        let mut answer = String::new();
        stream.read_to_string(&mut answer).await.unwrap();
        assert!(answer.starts_with("HTTP/1.1 413") && answer.contains("413001"), "{answer}");
    }
}

#[tokio::test]
async fn half_a_surrogate_pair_is_stored_and_sent_as_it_came() {
    let (server, receiver) = (Server::dev().await, Receiver::answering(200).await);
    server.wk_endpoint(&receiver.url).await;
    server
        .publish_to("shop", r#"{"eventId":"half","eventType":"a","body":{"a":"\ud800"}}"#)
        .await
        .is(202);
    assert_eq!(receiver.request(1).await.body, br#"{"a":"\ud800"}"#);
    assert_eq!(server.get("/apps/shop/events/half/body").await.body, r#"{"a":"\ud800"}"#);
}
