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
