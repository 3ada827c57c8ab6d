use crate::support::*;

#[tokio::test]
async fn metrics_count_what_happens_and_name_no_app() {
    let server = Server::dev().await;
    let (good, bad) = (Receiver::answering(200).await, Receiver::answering(500).await);
    server.subscribe("bad", &bad.url).await;
    server.endpoint(json!({"callbackUrl": good.url, "eventTypes": ["good"]})).await;
    server.ended(&server.publish("good").await).await;
    for _ in 0..5 {
        server.after_attempts(&server.publish("bad").await, 1).await;
    }
    for (series, value) in [
        (r#"hookpost_events_total{origin="publish"}"#, 6.0),
        (r#"hookpost_attempts_total{outcome="success"}"#, 1.0),
        (r#"hookpost_attempts_total{outcome="status"}"#, 5.0),
        (r#"hookpost_deliveries_ended_total{status="succeeded"}"#, 1.0),
        ("hookpost_attempt_duration_seconds_count", 6.0),
        ("hookpost_pending_deliveries", 5.0),
        ("hookpost_open_circuits", 1.0),
        ("hookpost_ready", 1.0),
    ] {
        server.metric_reaches(series, value).await;
        assert_eq!(server.metric(series).await, value, "{series}");
    }
    let page = server.raw("GET", "/metrics", "").await.body;
    assert!(!str::from_utf8(&page).unwrap().contains("shop"));
}

#[tokio::test]
async fn the_oldest_due_delivery_of_a_paused_endpoint_is_told_apart() {
    let server = Server::dev().await;
    let paused =
        json!({"callbackUrl": "http://127.0.0.1:9/", "pausedUntil": "2999-01-01T00:00:00Z"});
    server.endpoint(paused).await;
    server.publish("a").await;
    server.metric_reaches(r#"hookpost_oldest_due_age_seconds{endpoints="held"}"#, 1.0).await;
    assert_eq!(server.metric(r#"hookpost_oldest_due_age_seconds{endpoints="healthy"}"#).await, 0.0);
}

#[tokio::test]
async fn metrics_need_an_admin_or_a_listener_of_their_own() {
    let server = Server::with(&["--metrics-listen", "127.0.0.1:0", "--log-format", "json"]).await;
    server.with_token(None).raw("GET", "/metrics", "").await.is(401);
    server.token(json!({"role": "developer"})).await.raw("GET", "/metrics", "").await.is(403);

    let log = server.process.stderr();
    let mut lines = log.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let line = lines.find(|line| text(&line["message"]).starts_with("metrics")).unwrap();
    let open = Api::new(format!("http://{}", text(&line["address"])));
    assert_eq!(open.with_token(None).metric("hookpost_ready").await, 1.0);
    open.get("/apps").await.is(404);
}

#[tokio::test]
async fn the_alert_rules_and_the_dashboard_use_only_metrics_that_exist() {
    let page = Server::dev().await.raw("GET", "/metrics", "").await.body;
    let page = str::from_utf8(&page).unwrap();
    let is_of_a_name = |c: char| c.is_ascii_alphanumeric() || c == '_';
    let known: Vec<_> = page.split(|c| !is_of_a_name(c)).collect();
    for file in [
        include_str!("../../../../deploy/prometheus/alerts.yaml"),
        include_str!("../../../../deploy/grafana-dashboard.json"),
    ] {
        let used = file.split(|c| !is_of_a_name(c)).filter(|word| word.starts_with("hookpost_"));
        let (existing, unknown): (Vec<_>, Vec<_>) = used.partition(|name| known.contains(name));
        assert!(!existing.is_empty() && unknown.is_empty(), "{unknown:?}");
    }
}

#[tokio::test]
async fn every_delivery_that_is_dropped_is_counted() {
    let server = Server::dev().await;
    server.paused_endpoint(json!({"eventTypes": ["filtered"], "filter": {"data": "never"}})).await;
    server.paused_endpoint(json!({"eventTypes": ["waits"]})).await;
    server.publish("filtered").await;
    let erased = server.publish("waits").await;
    server.publish_many("waits", 3).await.is(202);
    let newest = &server.read("/deliveries").await["items"][0];
    let cancel = format!("/apps/shop/deliveries/{}/cancel", text(&newest["deliveryId"]));
    server.post(&cancel, json!({})).await.is(200);
    server.post("/erasures", json!({"eventIds": [erased]})).await.is(202);
    let dropped = r#"hookpost_deliveries_ended_total{status="dropped"}"#;
    server.metric_reaches(dropped, 3.0).await;
    server.post("/apps/shop/deliveries/cancel", json!({})).await.is(200);
    assert_eq!(server.metric(dropped).await, 5.0);
}
