use crate::support::*;

const PRUNED: &str = "hookpost_pruned_events_total";

#[tokio::test]
async fn what_has_ended_goes_and_what_is_pending_or_known_to_a_source_stays() {
    let server = Server::with(&["--dev", "--retention", "1s"]).await;
    let (good, bad) = (Receiver::answering(200).await, Receiver::answering(500).await);
    server.subscribe("ends", &good.url).await;
    server
        .endpoint(json!({"callbackUrl": bad.url, "profile": "wk", "eventTypes": ["stays"]}))
        .await;
    let pending = server.publish("stays").await;
    let source = Source::create(&server, "wk", json!({})).await;
    let inbound = json!({"eventId": "in-1", "eventType": "ends"});
    source.send(&server, &inbound).await.is(200);
    server.publish("ends").await;
    server.publish("unwanted").await;

    server.metric_reaches(PRUNED, 3.0).await;
    assert_eq!(column(&server.read("/events").await, "eventId"), [&pending]);
    assert_eq!(items(&server.after_attempts(&pending, 1).await["attempts"]).len(), 1);
    source.send(&server, &inbound).await.is(200);
    assert_eq!(server.metric("hookpost_duplicate_events_total").await, 1.0);
    assert_eq!(server.metric("hookpost_retention_failures_total").await, 0.0);
}

#[tokio::test]
async fn the_database_stops_growing() {
    let server = Server::with_shop(Installation::sqlite(), &["--retention", "1s"]).await;
    let event = json!({"appId": "shop", "eventType": "a", "data": "x".repeat(8000)});
    let mut pages = Vec::new();
    for round in 1..=4 {
        server.publish_batch(vec![event.clone(); 500]).await.is(202);
        let count = server.installation.select("SELECT page_count || '' FROM pragma_page_count");
        pages.push(count[0].parse::<u32>().unwrap());
        server.metric_reaches(PRUNED, f64::from(round * 500)).await;
    }
    assert!(pages[3] < pages[0] + pages[0] / 10, "{pages:?}");
}

#[tokio::test]
async fn a_retention_needs_its_unit() {
    for wrong in ["30", "0s", "500ms", "a month"] {
        let mut serve = Installation::sqlite().serve(&["--retention", wrong]);
        assert_mentions(&Process::fails(serve.current_dir("/")).await, "such as 30d");
    }
}

#[tokio::test]
async fn the_wal_shrinks_again_after_a_long_read() {
    const LIMIT: u64 = 64 << 20;
    let server = Server::with_shop(Installation::sqlite(), &[]).await;
    let data = server.installation.data();
    let wal_size = || std::fs::metadata(data.join("hookpost.db-wal")).unwrap().len();
    let reader = rusqlite::Connection::open(data.join("hookpost.db")).unwrap();
    reader.execute_batch("BEGIN; SELECT count(*) FROM events").unwrap();
    let event = format!(r#"{{"eventType":"a","data":"{}"}}"#, "x".repeat(1_000_000));
    while wal_size() <= LIMIT {
        server.publish_to("shop", &event).await.is(202);
    }
    drop(reader);
    eventually("a small WAL", async || (wal_size() <= LIMIT).then_some(())).await;
}

#[tokio::test]
async fn a_tenant_or_an_app_has_its_own_retention() {
    let server = Server::with(&["--dev", "--retention", "1s"]).await;
    server.post("/tenants", json!({"tenantId": "long", "retention": "1h"})).await.is(201);
    let long = server.in_tenant(Some("long"));
    long.create_app("shop").await;
    long.post("/apps", json!({"appId": "short", "retention": "2s"})).await.is(201);
    run(&server, "app create kept --retention 90d").await;
    assert_eq!(server.call("PUT", "/apps/kept", json!({})).await.is(200)["retention"], "90d");
    for (api, app) in
        [(&server.api, "kept"), (&long, "shop"), (&server.api, "shop"), (&long, "short")]
    {
        api.publish_to(app, json!({"eventType": "a", "data": 1})).await.is(202);
    }

    server.metric_reaches(PRUNED, 2.0).await;
    assert_eq!(column(&server.read("/events").await, "appId"), ["kept"]);
    assert_eq!(column(&long.read("/events").await, "appId"), ["shop"]);
    run(&server, "tenant update long --retention ''").await;
    server.metric_reaches(PRUNED, 3.0).await;
    assert_eq!(long.read("/events").await["items"], json!([]));
}

#[tokio::test]
async fn body_retention_erases_only_what_was_delivered_everywhere() {
    let server = Server::dev().await;
    let (good, gone) = (Receiver::answering(200).await, Receiver::answering(410).await);
    server.endpoint(json!({"callbackUrl": good.url})).await;
    server.endpoint(json!({"callbackUrl": gone.url, "eventTypes": ["fails"]})).await;
    server.paused_endpoint(json!({"eventTypes": ["waits"]})).await;
    let too_long = json!({"retention": "1d", "bodyRetention": "24h"});
    server.patch("/apps/shop", too_long).await.refuses(400_001, Some("bodyRetention"));
    server.patch("/tenants/default", json!({"bodyRetention": "1s"})).await.is(200);
    let kept = [server.publish("fails").await, server.publish("waits").await];
    gone.request(1).await;
    good.request(2).await;

    let delivered = server.publish("a").await;
    let erased = server
        .delivery_when(&delivered, |it| {
            it["erasedAt"].is_string() && it["attempts"][0]["requestHeaders"].is_null()
        })
        .await;
    assert_eq!(erased["status"], "SUCCEEDED");
    server.get(&format!("/apps/shop/events/{delivered}/body")).await.refuses(409_011, None);
    for event in kept {
        server.get(&format!("/apps/shop/events/{event}/body")).await.is(200);
    }
}
