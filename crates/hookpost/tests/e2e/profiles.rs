use crate::support::*;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use std::time::Duration;

const AWKWARD: &str =
    "{ \"z\":1.10,\r\n \"a\":9007199254740993, \"t\":\"你好 😀 \\u00e9 \\/ \\u0000\" }";

#[tokio::test]
async fn each_profile_is_exact_on_the_wire_over_tls() {
    let authority = Authority::new();
    let server =
        Server::with(&["--allow-net", "127.0.0.0/8,::1", "--ca-cert", authority.path()]).await;
    let receiver = Receiver::over_tls(&authority.issue("localhost", |_| {})).await;
    let open = server.subscribe("t.open", &receiver.url).await;
    let (_, wk) = server
        .endpoint(json!({"callbackUrl": receiver.url, "profile": "wk", "eventTypes": ["t.wk"]}))
        .await;
    let (_, standard) =
        server.endpoint(json!({"callbackUrl": receiver.url, "eventTypes": ["t.standard"]})).await;
    for secret in [&open, &wk] {
        assert_eq!(BASE64_URL_SAFE_NO_PAD.decode(secret).unwrap().len(), 32);
    }
    assert_eq!(BASE64_STANDARD.decode(standard.strip_prefix("whsec_").unwrap()).unwrap().len(), 32);

    let before = now().0;
    for (number, profile) in (1..).zip(["open", "wk", "standard"]) {
        let event =
            format!(r#"{{"eventType":"t.{profile}","eventId":"e{number}","body":{AWKWARD}}}"#);
        server.publish_to("shop", event).await.is(202);
        let request = receiver.request(number).await;
        assert_eq!(
            (request.request_line.as_str(), &request.body[..]),
            ("POST /hook HTTP/1.1", AWKWARD.as_bytes())
        );
        assert_eq!(request.header("Content-Type"), Some("application/json; charset=UTF-8"));
        assert_eq!(
            request.header("User-Agent"),
            Some(concat!("hookpost/", env!("CARGO_PKG_VERSION")))
        );
        assert_eq!(request.header("Host"), Some(&*format!("localhost:{}", receiver.port)));
    }
    let [first, second, third] = &receiver.received()[..] else { panic!("three requests") };
    let number = |request: &Received, name| request.header(name).unwrap().parse::<i64>().unwrap();

    let names = "Content-Length Content-Type Host User-Agent X-Open-App-Id X-Open-Event-Id X-Open-Event-Type X-Open-Signature X-Open-Timestamp";
    assert_eq!(first.header_names().join(" "), names);
    let identity = ["X-Open-App-Id", "X-Open-Event-Id", "X-Open-Event-Type"]
        .map(|name| first.header(name).unwrap());
    assert_eq!(identity, ["shop", "e1", "t.open"]);
    assert!((before..=now().0).contains(&number(first, "X-Open-Timestamp")));
    assert!(first.passes_open(&open) && !first.passes_open(&wk));

    assert_eq!(
        second.header_names().join(" "),
        "content-length content-type host user-agent x-wk-signature"
    );
    assert!(second.passes_wk(&wk));

    let names = "content-length content-type host user-agent webhook-id webhook-signature webhook-timestamp";
    assert_eq!(
        (third.header_names().join(" ").as_str(), third.header("webhook-id")),
        (names, Some("e3"))
    );
    assert!((before / 1000..=now().0 / 1000).contains(&number(third, "webhook-timestamp")));
    assert!(third.passes_standard(&standard));
}

#[tokio::test]
async fn open_retries_ten_seconds_later_with_a_new_timestamp_even_across_a_restart() {
    let server = Server::dev().await;
    let receiver = Receiver::acting([Act::Status(503), Act::Status(204)]).await;
    let secret = server.subscribe("a", &receiver.url).await;
    let event = server.publish("a").await;
    let due = millis(&server.after_attempts(&event, 1).await["nextAttemptAt"]);
    let server = server.restart(&["--dev"]).await;

    let delivery = server.ended(&event).await;
    assert_eq!((text(&delivery["status"]), &delivery["attemptCount"]), ("SUCCEEDED", &json!(2)));
    assert!(millis(&delivery["attempts"][1]["startedAt"]) >= due);
    let [first, second] = &receiver.received()[..] else { panic!("two requests") };
    assert!(second.at - first.at >= Duration::from_millis(9990));
    assert_ne!(first.header("X-Open-Timestamp"), second.header("X-Open-Timestamp"));
    assert!(second.passes_open(&secret) && second.body == first.body);
}

#[tokio::test]
async fn wk_is_tried_four_times_a_minute_apart() {
    let server = Server::dev().await;
    let receiver = Receiver::answering(404).await;
    server.wk_endpoint(&receiver.url).await;
    let event = server.publish("a").await;
    for count in 1..4 {
        let delivery = server.after_attempts(&event, count).await;
        let started = millis(&delivery["attempts"][count as usize - 1]["startedAt"]);
        assert!((started..=now().0).contains(&(millis(&delivery["nextAttemptAt"]) - 60_000)));
        server.act_on(&delivery, "retry").await.is(200);
    }
    let delivery = server.ended(&event).await;
    assert_eq!([&delivery["status"], &delivery["reason"]], ["FAILED", "RETRIES_EXHAUSTED"]);
    assert_eq!((receiver.count(), &delivery["nextAttemptAt"]), (4, &Value::Null));
}

#[tokio::test]
async fn standard_obeys_retry_after_and_a_410_disables_it() {
    let server = Server::dev().await;
    let receiver = Receiver::acting([
        Act::Write(response(429, "Retry-After: 3600\r\n", b"")),
        Act::Status(410),
    ])
    .await;
    let (endpoint, _) = server.endpoint(json!({"callbackUrl": receiver.url})).await;
    let event = server.publish("a").await;
    let delivery = server.after_attempts(&event, 1).await;
    assert!(millis(&delivery["nextAttemptAt"]) >= millis(&delivery["createdAt"]) + 3_600_000);

    server.act_on(&delivery, "retry").await.is(200);
    assert_eq!(server.ended(&event).await["reason"], "FINAL_STATUS");
    assert_eq!(server.read(&endpoint).await["status"], "DISABLED");
    server.publish("a").await;
    server.nothing_is_pending().await;
    assert_eq!(receiver.count(), 2);
}

#[tokio::test]
async fn the_profiles_are_listed_as_data() {
    let profiles = Server::dev().await.in_tenant(None).read("/profiles").await;
    let summary = |profile: &Value| {
        json!([
            profile["name"],
            profile["maxAttempts"],
            profile["connectTimeoutMs"],
            profile["readTimeoutMs"],
            profile["circuitBreaker"]["scope"]
        ])
    };
    let expected = json!([
        ["open", 7, 3000, 8000, "APP"],
        ["wk", 4, 3000, 8000, null],
        ["standard", 10, 5000, 15000, "ENDPOINT"],
        ["svix.v1", 8, 5000, 15000, null]
    ]);
    assert_eq!(items(&profiles).iter().map(summary).collect::<Value>(), expected);
}
