use crate::support::*;
use futures_util::future::join_all;
use std::collections::HashSet;
use std::time::Duration;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

pub const QUICK_RETRIES: &str =
    "[profiles.quick]\nextends = 'standard'\nretry_delays = ['100ms', '100ms']\n";

#[tokio::test]
async fn a_delivery_is_signed_as_a_push_is_and_a_lease_is_its_attempt() {
    let server = Server::with(&[]).await;
    let passes = [Received::passes_standard, Received::passes_wk, Received::passes_open];
    for (profile, passes) in ["standard", "wk", "open"].into_iter().zip(passes) {
        let consumer =
            Consumer::create(&server, json!({"profile": profile, "eventTypes": [profile]})).await;
        let event = server.publish(profile).await;
        let waiting = server.delivery_when(&event, |_| true).await;
        assert_eq!(
            (&waiting["attemptCount"], text(&waiting["heldBy"]["cause"])),
            (&json!(0), "CONSUMER")
        );

        let item = consumer.next().await;
        assert_eq!(keys(&item), ["body", "eventId", "eventType", "headers", "receipt"]);
        assert_eq!((text(&item["eventId"]), text(&item["eventType"])), (&*event, profile));
        assert!(passes(&as_request(&item), &consumer.secret), "{item}");
        assert_eq!(item["headers"].get("X-Open-Signature").is_some(), profile == "open");
        assert_eq!(
            server.read("/apps/shop/backlog").await["items"][0]["holds"][0]["cause"],
            "CONSUMER"
        );

        let leased = [item];
        assert_eq!(consumer.ack(&leased).await, json!({"endedCount": 1, "staleReceipts": []}));
        let delivery = server.delivery_when(&event, |_| true).await;
        assert_eq!(
            (text(&delivery["status"]), &delivery["attemptCount"]),
            ("SUCCEEDED", &json!(1))
        );
        assert_eq!(delivery["attempts"][0]["callbackUrl"], Value::Null);
        assert_eq!(
            consumer.ack(&leased).await,
            json!({"endedCount": 0, "staleReceipts": receipts(&leased)})
        );

        server.post(&format!("/apps/shop/events/{event}/replay"), Value::Null).await.is(202);
        assert_eq!(consumer.next().await["eventId"], event);
    }
    assert_eq!(server.read("/apps/shop/subscriptions").await, json!([]), "it has no URL to list");
}

#[tokio::test]
async fn a_token_opens_one_endpoint_and_nothing_else() {
    let server = Server::dev().await;
    let (one, other) =
        (Consumer::create(&server, json!({})).await, Consumer::create(&server, json!({})).await);
    let shown = server.read(&one.path).await;
    assert_eq!((&shown["callbackUrl"], shown.get("accessToken")), (&Value::Null, None));
    assert_eq!(server.patch(&one.path, shown.clone()).await.is(200)["kind"], "PULL");
    assert!(!server.installation.stored_text().contains(&one.token));

    let with_token = server.with_token(Some(&one.token));
    with_token.get(&one.path).await.refuses(401_002, None);
    with_token
        .publish_to("shop", json!({"eventType": "a", "data": 1}))
        .await
        .refuses(401_002, None);
    with_token.raw("POST", &other.route("receive"), "").await.refuses(401_002, None);
    server.raw("POST", &one.route("receive"), "").await.refuses(401_002, None);

    server.publish("a").await;
    let leased = [one.next().await];
    assert_eq!(other.ack(&leased).await["endedCount"], 0, "a receipt is for its own endpoint");

    let (waited, rotated) = tokio::join!(one.call("receive", json!({"waitSeconds": 50})), async {
        server.post(&format!("{}/rotate-token", one.path), Value::Null).await.is(200)
    });
    waited.refuses(401_002, None);
    let mut renewed = one.clone();
    renewed.token = text(&rotated["accessToken"]).into();
    assert_eq!(renewed.ack(&leased).await["endedCount"], 1);
    server.delete("/apps/shop").await.is(204);
    renewed.call("receive", json!({})).await.refuses(404_004, None);
}

#[tokio::test]
async fn bad_settings_and_requests_name_their_field() {
    let server = Server::dev().await;
    for (fields, field) in [
        (json!({"kind": "PULL", "callbackUrl": "http://127.0.0.1:9/"}), "callbackUrl"),
        (json!({"kind": "PULL", "tls": {}}), "tls"),
        (json!({"kind": "PULL", "transformation": {"preset": "slack"}}), "transformation.preset"),
        (
            json!({"callbackUrl": "http://127.0.0.1:9/", "deleteAfterIdleSeconds": 5}),
            "deleteAfterIdleSeconds",
        ),
    ] {
        server.post("/apps/shop/endpoints", fields).await.refuses(400_001, Some(field));
    }
    let consumer = Consumer::create(&server, json!({})).await;
    server.patch(&consumer.path, json!({"kind": "PUSH"})).await.refuses(400_001, Some("kind"));
    for (route, body, field) in [
        ("receive", json!({"max": 1001}), "max"),
        ("receive", json!({"waitSeconds": 61}), "waitSeconds"),
        ("receive", json!({"leaseSeconds": 0}), "leaseSeconds"),
        ("ack", json!({"receipts": ["1-2"]}), "receipts[0]"),
        ("ack", json!({"receipts": vec!["1-0-1"; 1001]}), "receipts"),
        ("nack", json!({"receipts": [], "responseStatus": 200}), "responseStatus"),
    ] {
        consumer.call(route, body).await.refuses(400_001, Some(field));
    }
    assert_eq!(consumer.ack(&[]).await["endedCount"], 0);
}

#[tokio::test]
async fn a_nack_and_a_lease_that_runs_out_are_retried_until_the_attempts_are_used_up() {
    let server = Server::configured(QUICK_RETRIES).await;
    let consumer = Consumer::create(&server, json!({"profile": "quick"})).await;
    let event = server.publish("a").await;
    let first = [consumer.next().await];
    let nack = json!({"receipts": receipts(&first), "message": "no such\0order"});
    assert_eq!(consumer.call("nack", nack).await.is(200)["endedCount"], 1);

    let second = consumer.receive(json!({"waitSeconds": 50, "leaseSeconds": 1})).await;
    assert_eq!(
        consumer.ack(&first).await["endedCount"],
        0,
        "an old receipt doesn't end a new lease"
    );
    let third = consumer.receive(json!({"waitSeconds": 50, "leaseSeconds": 1})).await;
    assert_eq!((event_ids(&second), event_ids(&third)), (vec![&*event], vec![&*event]));

    let delivery = server.ended(&event).await;
    assert_eq!(delivery["reason"], "RETRIES_EXHAUSTED");
    let attempts = items(&delivery["attempts"]);
    let kinds: Vec<_> = attempts.iter().map(|it| text(&it["error"]["kind"])).collect();
    assert_eq!(kinds, ["NACK", "LEASE_EXPIRED", "LEASE_EXPIRED"]);
    assert_eq!(attempts[0]["error"]["message"], "no such order");
    assert!(millis(&attempts[2]["startedAt"]) >= millis(&attempts[1]["startedAt"]) + 1000);
    assert_eq!(server.read(&consumer.path).await["failureCount"], 3);
}

#[tokio::test]
async fn a_lease_outlasts_a_crash_and_a_users_retry() {
    let server = Server::dev().await;
    let consumer = Consumer::create(&server, json!({})).await;
    let event = server.publish("a").await;
    let leased = consumer.receive(json!({"leaseSeconds": 3600})).await;

    let server = server.crash_and_restart().await;
    let consumer = consumer.at(&server);
    server.act_on(&server.delivery_when(&event, |_| true).await, "retry").await.is(200);
    server.post("/apps/shop/deliveries/retry", json!({})).await.is(200);
    assert_eq!(consumer.receive(json!({"waitSeconds": 1})).await, [Value::Null; 0]);
    assert_eq!(consumer.ack(&leased).await["endedCount"], 1);
    assert_eq!(server.ended(&event).await["attemptCount"], 1);
}

#[tokio::test]
async fn concurrent_consumers_get_each_delivery_once() {
    let server = Server::dev().await;
    let consumer = Consumer::create(&server, json!({})).await;
    server.publish_many("a", 600).await.is(202);
    let drain = async |_| {
        let mut seen = Vec::new();
        while let leased = consumer.receive(json!({"max": 25, "waitSeconds": 0})).await
            && !leased.is_empty()
        {
            assert_eq!(consumer.ack(&leased).await["endedCount"], leased.len());
            seen.extend(event_ids(&leased).into_iter().map(String::from));
        }
        seen
    };
    let seen = join_all((0..6).map(drain)).await.concat();
    assert_eq!((seen.len(), HashSet::<&String>::from_iter(&seen).len()), (600, 600));
}

#[tokio::test]
async fn ordering_a_filter_a_pause_and_the_limits_apply() {
    let server = Server::dev().await;
    let publish = async |resource: &str, n: u32| {
        let event = json!({"eventType": "a", "resourceId": resource, "data": {"n": n}});
        text(&server.publish_to("shop", event).await.is(202)["eventId"]).to_owned()
    };
    let consumer =
        Consumer::create(&server, json!({"ordering": "RESOURCE", "filter": {"data": {"n": 1}}}))
            .await;
    let (a1, b1, _filtered, a2) = (
        publish("a", 1).await,
        publish("b", 1).await,
        publish("c", 2).await,
        publish("a", 1).await,
    );
    let heads = consumer.poll().await;
    assert_eq!(event_ids(&heads), [&a1, &b1]);
    assert!(consumer.poll().await.is_empty());
    let (next, _) = tokio::join!(consumer.next(), consumer.ack(&heads));
    assert_eq!(next["eventId"], a2);

    let until = now() + Duration::from_secs(1);
    let controls = json!({"ordering": null, "maxConcurrency": 3, "pausedUntil": until});
    server.patch(&consumer.path, controls).await.is(200);
    for _ in 0..12 {
        publish("a", 1).await;
    }
    let mut held = consumer.receive(json!({})).await;
    assert!(now() >= until && held.len() == 2, "one of the three is still leased: {held:?}");
    held.push(next);
    consumer.ack(&held).await;

    server
        .patch(&consumer.path, json!({"maxConcurrency": null, "rateLimitPerSecond": 4}))
        .await
        .is(200);
    let mut count = 0;
    while count < 10 {
        let leased = consumer.receive(json!({"max": 3})).await;
        count += leased.len();
        consumer.ack(&leased).await;
    }
    let mut starts = server
        .installation
        .select("SELECT CAST(started_at AS TEXT) FROM attempts ORDER BY started_at");
    let starts: Vec<i64> =
        starts.split_off(starts.len() - 10).iter().map(|at| at.parse().unwrap()).collect();
    assert!(starts.windows(5).all(|five| five[4] - five[0] >= 1000), "{starts:?}");
}

#[tokio::test]
async fn of_an_ack_and_a_nack_at_once_only_the_one_that_counts_says_so() {
    let server = Server::dev().await;
    let consumer = Consumer::create(&server, json!({})).await;
    for _ in 0..10 {
        let (event, leased) = (server.publish("a").await, [consumer.next().await]);
        let nack =
            json!({"receipts": receipts(&leased), "responseStatus": 503, "retryAfter": "3600"});
        let (acked, nacked) = tokio::join!(consumer.ack(&leased), consumer.call("nack", nack));
        let delivery = server.after_attempts(&event, 1).await;
        let has_succeeded = delivery["status"] == "SUCCEEDED";
        let counts = [&acked, &nacked.is(200)].map(|it| it["endedCount"] == 1);
        assert_eq!(counts, [has_succeeded, !has_succeeded]);
        assert!(has_succeeded || millis(&delivery["nextAttemptAt"]) > now().0 + 3_000_000);
    }
}

#[tokio::test]
async fn a_disabled_endpoint_refuses_its_consumers_and_drops_what_is_due() {
    let server = Server::dev().await;
    let consumer = Consumer::create(&server, json!({})).await;
    let (gone, waiting) = (server.publish("a").await, server.publish("a").await);
    let nack = json!({"receipts": [consumer.next().await["receipt"]], "responseStatus": 410});
    consumer.call("nack", nack).await.is(200);
    assert_eq!(server.ended(&gone).await["reason"], "FINAL_STATUS");
    assert_eq!(server.ended(&waiting).await["reason"], "ENDPOINT_DISABLED");
    consumer.call("receive", json!({})).await.refuses(409_003, None);
}

#[tokio::test]
async fn a_lease_is_logged_even_if_its_delivery_was_cancelled_meanwhile() {
    let server = Server::dev().await;
    let consumer = Consumer::create(&server, json!({})).await;
    for (route, status) in [("ack", "SUCCEEDED"), ("nack", "DROPPED")] {
        let (event, leased) = (server.publish("a").await, [consumer.next().await]);
        server.act_on(&server.delivery_when(&event, |_| true).await, "cancel").await.is(200);
        for ended in [1, 0] {
            let answer = consumer.call(route, json!({"receipts": receipts(&leased)})).await;
            assert_eq!(answer.is(200)["endedCount"], ended);
        }
        assert_eq!(server.after_attempts(&event, 1).await["status"], status);
    }
    server.nothing_is_pending().await;
}

#[tokio::test]
async fn asking_keeps_even_a_disabled_endpoint_from_being_idle() {
    let server = Server::dev().await;
    let fields = json!({"status": "DISABLED", "deleteAfterIdleSeconds": 3600});
    let consumer = Consumer::create(&server, fields).await;
    let deletes_at =
        || server.installation.select("SELECT CAST(deletes_at AS TEXT) FROM endpoints");
    let before = deletes_at();
    consumer.call("receive", json!({})).await.refuses(409_003, None);
    assert!(deletes_at() > before);
}

#[tokio::test]
async fn a_script_transforms_cancels_or_fails_a_leased_delivery() {
    let server = Server::dev().await;
    let code = "function handler(w) {
        if (w.eventType == 'bad') throw new Error('no');
        return { payload: [w.eventType], cancel: w.eventType == 'unwanted' };
    }";
    let consumer = Consumer::create(&server, json!({"transformation": {"code": code}})).await;
    let (bad, unwanted, good) = (
        server.publish("bad").await,
        server.publish("unwanted").await,
        server.publish("good").await,
    );
    let leased = consumer.receive(json!({"max": 1, "waitSeconds": 0})).await;
    assert_eq!(leased[0]["body"], r#"["good"]"#);
    assert!(as_request(&leased[0]).passes_standard(&consumer.secret));
    consumer.ack(&leased).await;
    assert_eq!(server.ended(&good).await["attempts"][0]["request"]["body"], r#"["good"]"#);
    assert_eq!(server.ended(&unwanted).await["reason"], "FILTERED");
    assert_eq!(
        server.after_attempts(&bad, 1).await["attempts"][0]["error"]["kind"],
        "TRANSFORMATION"
    );
}

#[tokio::test]
async fn a_body_that_is_not_utf8_comes_in_base64() {
    let server = Server::dev().await;
    let consumer = Consumer::create(&server, json!({"profile": "wk"})).await;
    let body = b"\xff\x00binary";
    let source = Source::create(&server, "standard", json!({})).await;
    let headers = source.headers("id", "type", body, std::time::SystemTime::now());
    source.post(&server, headers, &body[..]).await.is(200);
    let item = consumer.next().await;
    assert_eq!((item.get("body"), &as_request(&item).body[..]), (None, &body[..]));
    assert!(as_request(&item).passes_wk(&consumer.secret));
}

#[tokio::test]
async fn a_wait_ends_when_its_consumer_hangs_up_or_the_server_stops() {
    let mut server = Server::dev().await;
    let consumer = Consumer::create(&server, json!({})).await;
    let body = r#"{"waitSeconds":60}"#;
    let request = format!(
        "POST {} HTTP/1.1\r\nhost: h\r\nauthorization: Bearer {}\r\ncontent-length: {}\r\n\r\n{body}",
        consumer.route("receive"),
        consumer.token,
        body.len()
    );
    let address = server.url.replace("http://", "");
    let start_waiting = async || {
        let mut socket = tokio::net::TcpStream::connect(&address).await.unwrap();
        socket.write_all(request.as_bytes()).await.unwrap();
        // This one is woken after the socket's request, so that has begun to wait when this ends.
        assert!(consumer.receive(json!({"waitSeconds": 1})).await.is_empty());
        socket
    };
    let is_answered = async |mut socket: tokio::net::TcpStream| {
        let mut reply = String::new();
        let reading = tokio::time::timeout(PATIENCE / 2, socket.read_to_string(&mut reply));
        reading.await.unwrap().unwrap();
        assert!(reply.ends_with(r#"{"items":[]}"#), "{reply}");
    };
    let mut socket = start_waiting().await;
    socket.shutdown().await.unwrap();
    is_answered(socket).await;

    let socket = start_waiting().await;
    tokio::join!(server.process.terminate(), is_answered(socket));
}

#[tokio::test]
async fn nothing_is_leased_for_a_reply_that_there_is_no_memory_for() {
    let server = Server::dev().await;
    let consumer = Consumer::create(&server, json!({})).await;
    let event = json!({"eventType": "a", "data": "x".repeat(250_000)});
    for _ in 0..330 {
        server.publish_to("shop", &event).await.is(202);
    }
    let mut unread = Vec::new();
    let request = format!(
        "POST {} HTTP/1.1\r\nhost: h\r\nauthorization: Bearer {}\r\nconnection: close\r\n\
         content-length: 21\r\n\r\n{{\"leaseSeconds\":3600}}",
        consumer.route("receive"),
        consumer.token,
    );
    loop {
        let socket = tokio::net::TcpSocket::new_v4().unwrap();
        socket.set_recv_buffer_size(4096).unwrap();
        let address = server.url.replace("http://", "").parse().unwrap();
        let (mut socket, mut status) = (socket.connect(address).await.unwrap(), [0; 12]);
        socket.write_all(request.as_bytes()).await.unwrap();
        socket.read_exact(&mut status).await.unwrap();
        if &status == b"HTTP/1.1 503" {
            break;
        }
        unread.push(socket);
        assert!(unread.len() < 20, "the replies were never limited");
    }
    let count = async |mut socket: tokio::net::TcpStream| {
        let mut reply = String::new();
        socket.read_to_string(&mut reply).await.unwrap();
        reply.matches("\"receipt\"").count()
    };
    let mut handed_out: usize = join_all(unread.into_iter().map(count)).await.iter().sum();
    while let more @ 1.. = consumer.poll().await.len() {
        handed_out += more;
    }
    assert_eq!(handed_out, 330);
}
