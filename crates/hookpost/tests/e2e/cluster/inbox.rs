use super::*;

#[tokio::test]
async fn a_hundred_copies_across_two_nodes_are_forwarded_once_and_never_again() {
    let mut nodes = start_nodes::<2>(TestDatabase::new()).await;
    nodes[0].create_app("shop").await;
    let receiver = Receiver::answering(200).await;
    nodes[0].wk_endpoint(&receiver.url).await;
    let pointers = json!({"pointers": {"messageId": "/messageId"}});
    let source = Source::create(&nodes[1], "wk", pointers).await;
    let one_event = |_| json!({"eventId": "e1"});
    let one_message = |copy: u64| json!({"eventId": (1 << 53) + copy, "eventType": "a", "messageId": (1u64 << 60) + 1});

    for new in [1, 0] {
        for event in [one_event, one_message] {
            let answers =
                join_all((0..100).map(|copy| source.send(&nodes[copy as usize % 2], event(copy))))
                    .await;
            assert_eq!(
                answers.iter().filter(|answer| answer.is(200)["duplicate"] == false).count(),
                new
            );
        }
        nodes[0].nothing_is_pending().await;
        assert_eq!(receiver.count(), 2);
        for node in &mut nodes {
            node.process.terminate().await;
            *node = Server::of(node.installation.clone(), &["--dev"]).await;
        }
    }
}

#[tokio::test]
async fn versions_that_race_through_two_nodes_are_forwarded_in_ascending_order() {
    let nodes = start_nodes::<2>(TestDatabase::new()).await;
    nodes[0].create_app("shop").await;
    let receiver = Receiver::answering(200).await;
    nodes[0].wk_endpoint(&receiver.url).await;
    let source = Source::create(&nodes[1], "wk", json!({"skipStale": true})).await;
    let sender = async |first: usize| {
        for version in (first..200).step_by(4) {
            let event = json!({"eventId": version, "resourceId": "r", "resourceVersion": version});
            source.send(&nodes[first % 2], event).await.is(200);
        }
    };
    join_all((0..4).map(sender)).await;
    nodes[0].nothing_is_pending().await;
    let versions: Vec<u32> =
        receiver.source_event_ids().iter().map(|id| id.parse().unwrap()).collect();
    assert!(versions.is_sorted() && versions.last() == Some(&199), "{versions:?}");
}
