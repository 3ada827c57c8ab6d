//! The system clock jumps under a running server. A jump that lasts is tested on the core's clock.
#![cfg(target_os = "linux")]

use crate::support::*;
use hookpost_core::time::Timestamp;
use std::sync::Arc;
use std::time::Duration;

const HOUR: i64 = 3600;
const YEAR: i64 = 365 * 24 * HOUR;
const PROFILES: &str = "[profiles.quick]\nextends = 'wk'\nretry_delays = ['3s']";

fn set_clock(installation: &Installation, offset_seconds: i64) {
    let draft = installation.folder().join("draft");
    std::fs::write(&draft, format!("{offset_seconds:+}")).unwrap();
    std::fs::rename(draft, installation.folder().join("offset")).unwrap();
}

async fn start(installation: Arc<Installation>, offset_seconds: i64, flags: &[&str]) -> Server {
    set_clock(&installation, offset_seconds);
    let mut command = installation.serve(&[&installation.configured(PROFILES), flags].concat());
    command.env("LD_PRELOAD", "/usr/$LIB/faketime/libfaketimeMT.so.1");
    command.env("FAKETIME_TIMESTAMP_FILE", installation.folder().join("offset"));
    command.envs([("FAKETIME_NO_CACHE", "1"), ("FAKETIME_DONT_FAKE_MONOTONIC", "1")]);
    Server::run(installation, &mut command).await
}

async fn start_with_shop(flags: &[&str]) -> Server {
    let server = start(Installation::new(), 0, flags).await;
    server.create_app("shop").await;
    server
}

async fn logs(server: &Server, line: &str) {
    eventually(line, async || server.process.stderr().contains(line).then_some(())).await;
}

fn after(seconds: i64) -> Timestamp {
    Timestamp(now().0 + seconds * 1000)
}

#[track_caller]
fn assert_is_off_by(time_ms: i64, seconds: i64) {
    let error = Duration::from_millis(time_ms.abs_diff(after(seconds).0));
    assert!(error < PATIENCE, "{} is not {seconds} s from now", Timestamp(time_ms));
}

#[tokio::test]
async fn a_year_ahead_for_a_moment_destroys_nothing() {
    let mut server = start_with_shop(&[]).await;
    let (good, bad) = (Receiver::answering(200).await, Receiver::answering(500).await);
    let endpoint = async |event_type: &str, receiver: &Receiver, mut fields: Value| {
        fields["callbackUrl"] = receiver.url.clone().into();
        fields["eventTypes"] = json!([event_type]);
        fields["profile"] = "wk".into();
        server.endpoint(fields).await.0
    };
    let in_20_days = after(20 * 24 * HOUR);
    endpoint("plain", &good, json!({})).await;
    endpoint("paused", &good, json!({"pausedUntil": in_20_days})).await;
    let failing = endpoint("failing", &bad, json!({"disableAfterSeconds": 24 * HOUR})).await;
    let (source, inbound) =
        (Source::create(&server, "wk", json!({})).await, json!({"eventId": "in-1"}));
    source.send(&server, &inbound).await.is(200);
    let (ended, paused) = (server.publish("plain").await, server.publish("paused").await);
    let scheduled =
        json!({"eventType": "plain", "eventId": "later", "data": 1, "deliverAt": in_20_days});
    server.publish_to("shop", scheduled).await.is(202);
    server.after_attempts(&server.publish("failing").await, 1).await;
    server.ended(&ended).await;
    let user = json!({"username": "ada", "password": "long enough", "role": "admin"});
    server.post("/users", user).await.is(201);
    let login = server.post("/login", json!({"username": "ada", "password": "long enough"})).await;
    let token = json!({"name": "valid", "role": "developer", "expiresAt": in_20_days});
    let token = server.post("/tokens", token).await.is(201);
    server.post("/tokens", json!({"name": "expired", "role": "developer"})).await.is(201);
    server.process.terminate().await;

    // The first pass of the pruner after a start covers everything, and ends with tokens.
    server.installation.execute("UPDATE tokens SET expires_at = 1 WHERE name = 'expired'");
    let server = start(server.installation.clone(), 0, &[]).await;
    set_clock(&server.installation, YEAR);
    logs(&server, "the system clock jumped ahead").await;
    server.after_attempts(&server.publish("failing").await, 1).await;
    let names = || server.installation.select("SELECT name FROM tokens");
    eventually("the pruner", async || (!names().contains(&"expired".into())).then_some(())).await;

    for secret in [login.is(200), token] {
        server.with_token(Some(text(&secret["accessToken"]))).read("/apps").await;
    }
    assert_eq!(server.read(&failing).await["status"], "ACTIVE");
    assert_eq!(server.ended(&ended).await["status"], "SUCCEEDED");
    source.send(&server, &inbound).await.is(200);
    assert_eq!(server.metric("hookpost_duplicate_events_total").await, 1.0);
    set_clock(&server.installation, 0);
    logs(&server, "the system clock is back").await;
    for waiting in [&paused, "later"] {
        assert_eq!(server.after_attempts(waiting, 0).await["status"], "PENDING");
    }
    assert_eq!(good.count(), 1);
}

#[tokio::test]
async fn signatures_and_certificates_keep_working_during_a_jump() {
    let authority = Authority::new();
    let identity = authority.issue("127.0.0.1", |params| {
        params.not_after = (std::time::SystemTime::from(after(24 * HOUR))).into();
    });
    let (server, receiver) = (
        start_with_shop(&["--ca-cert", authority.path()]).await,
        Receiver::over_tls(&identity).await,
    );
    server.subscribe("a", &format!("https://127.0.0.1:{}/", receiver.port)).await;
    let source = Source::create(&server, "standard", json!({})).await;

    for (number, jump) in [(1, YEAR), (2, -YEAR)] {
        set_clock(&server.installation, jump);
        let delivery = server.after_attempts(&server.publish("a").await, 1).await;
        assert_eq!(delivery["status"], "SUCCEEDED", "{delivery}");
        let request = receiver.request(number).await;
        assert_is_off_by(request.header("X-Open-Timestamp").unwrap().parse().unwrap(), 0);
        for (signed_off, status) in [(0, 200), (jump, 200), (jump / 2, 401)] {
            let headers = source.headers("id", "type", b"{}", after(signed_off).into());
            source.post(&server, headers, "{}").await.is(status);
        }
    }
}

#[tokio::test]
async fn nothing_is_stuck_or_lost_when_the_clock_moves_either_way() {
    let server = start_with_shop(&[]).await;
    // The system clock's offset, and the offset that the server uses. It follows a jump of four
    // minutes.
    let moves = [(-HOUR, 0), (HOUR, 0), (240, 240), (0, 0)];
    for (number, (offset, followed)) in moves.into_iter().enumerate() {
        let event_type = &format!("move{number}");
        let receiver = Receiver::acting([Act::Status(500), Act::Held(200), Act::Status(200)]).await;
        let fields =
            json!({"callbackUrl": receiver.url, "profile": "quick", "eventTypes": [event_type]});
        server.endpoint(fields).await;
        let waiting = server.publish(event_type).await;
        server.after_attempts(&waiting, 1).await;
        let in_flight = server.publish(event_type).await;
        receiver.request(2).await;

        set_clock(&server.installation, offset);
        let fresh = server.ended(&server.publish(event_type).await).await;
        assert_is_off_by(millis(&fresh["createdAt"]), followed);
        receiver.release();
        assert_eq!(server.ended(&in_flight).await["attemptCount"], 1);
        assert_eq!(server.ended(&waiting).await["status"], "SUCCEEDED");
    }
    logs(&server, "the system clock jumped back").await;
}

#[tokio::test]
async fn a_restart_believes_a_clock_that_was_set_back_and_retries_move_with_it() {
    let mut server = start_with_shop(&[]).await;
    let receiver = Receiver::answering(500).await;
    server.endpoint(json!({"callbackUrl": receiver.url, "profile": "wk"})).await;
    let deliver_at = after(HOUR);
    let scheduled =
        json!({"eventType": "a", "eventId": "later", "data": 1, "deliverAt": deliver_at});
    server.publish_to("shop", scheduled).await.is(202);
    set_clock(&server.installation, -YEAR);
    let retried = server.publish("a").await;
    server.after_attempts(&retried, 1).await;
    server.process.terminate().await;

    let server = start(server.installation.clone(), -YEAR, &[]).await;
    let due = |delivery: &Value| millis(&delivery["nextAttemptAt"]);
    let moved = server.delivery_when(&retried, |delivery| due(delivery) < after(-HOUR).0).await;
    assert_is_off_by(due(&moved), 60 - YEAR);
    assert_eq!(due(&server.after_attempts("later", 0).await), deliver_at.0);
}

#[tokio::test]
async fn an_idempotency_key_lasts_for_its_lifetime_and_no_longer() {
    let ids = async |server: &Server| {
        let api = server.with_key("once");
        let message = json!({"eventType": "a", "payload": {}});
        let message = api.svix("POST", "/app/shop/msg", message).await.is(202);
        [message["id"].clone(), api.post("/apps", json!({})).await.is(201)["appId"].clone()]
    };
    let mut server = start_with_shop(&[]).await;
    let first = ids(&server).await;
    for (hours, are_same) in [(11, [true, true]), (13, [false, true]), (25, [false, false])] {
        server.process.terminate().await;
        server = start(server.installation.clone(), hours * HOUR, &[]).await;
        let again = ids(&server).await;
        assert_eq!([again[0] == first[0], again[1] == first[1]], are_same, "after {hours} h");
    }
}
