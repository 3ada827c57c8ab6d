//! `hookpost send --file`.

use crate::support::*;
use std::process::Command;

fn send(server: &Server, file: impl AsRef<[u8]>) -> Command {
    std::fs::write(server.installation.folder().join("events"), file).unwrap();
    client(server, &["send", "--app", "shop", "--file", "events", "--json"])
}

fn lines(numbers: std::ops::Range<usize>) -> String {
    numbers.map(|n| format!("{{\"eventType\":\"t{n}\",\"data\":{n}}}\n")).collect()
}

/// The events are listed oldest first.
async fn stored_types(server: &Server) -> Vec<String> {
    let mut list = client(server, &["event", "list", "--all", "--field", "eventType"]);
    Process::succeeds(&mut list).await.stdout().lines().rev().map(Into::into).collect()
}

fn types(count: usize) -> Vec<String> {
    (0..count).map(|n| format!("t{n}")).collect()
}

#[tokio::test]
async fn a_file_means_the_same_however_it_was_saved() {
    let server = Server::dev().await;
    let records = [
        r#"{"eventId":"a","eventType":"t","data":"é 订单"}"#,
        r#"{"eventId":"b","eventType":"t","data":1.10}"#,
    ];
    let (lines, array) = (records.join("\n"), format!("[\n  {}\n]", records.join(",\n  ")));
    Process::succeeds(&mut send(&server, &lines)).await;
    for text in [lines, array] {
        let windows = format!("\u{feff}\r\n{}\r\n\r\n", text.replace('\n', "\r\n"));
        let utf16 = |to_bytes: fn(u16) -> [u8; 2]| {
            windows.encode_utf16().flat_map(to_bytes).collect::<Vec<_>>()
        };
        for file in
            [utf16(u16::to_le_bytes), utf16(u16::to_be_bytes), windows.clone().into(), text.into()]
        {
            // A record that differed in one byte would be rejected as a different event with the
            // same id.
            let tally: Value =
                serde_json::from_str(&Process::succeeds(&mut send(&server, file)).await.stdout())
                    .unwrap();
            assert_eq!((&tally["eventCount"], &tally["duplicateCount"]), (&json!(2), &json!(2)));
        }
    }
}

#[tokio::test]
async fn it_stops_at_a_bad_record_and_goes_on_from_there() {
    for (bad, cause) in [
        ("{\"eventType\":\"no spaces\",\"data\":1}", "eventType must be"),
        ("{oops}", "not valid JSON"),
    ] {
        let server = Server::with(&["--max-batch-events", "300"]).await;
        let said = Process::fails(&mut send(
            &server,
            format!("{}\n{bad}\n{}", lines(0..1200), lines(1201..1300)),
        ))
        .await;
        for words in
            ["line 1202 (record 1201)", cause, "Sent 1,200 events", "The rest were not sent"]
        {
            assert_mentions(&said, words);
        }
        assert_eq!(stored_types(&server).await, types(1200));
        let bookmark = said.split_once("--resume ").unwrap().1.lines().next().unwrap();
        let said =
            Process::fails(send(&server, lines(1201..1300)).args(["--resume", bookmark])).await;
        assert_mentions(&said, "not at the file's start");
        Process::succeeds(send(&server, lines(0..1300)).args(["--resume", bookmark])).await;
        assert_eq!(stored_types(&server).await, types(1300));
    }
}

#[tokio::test]
async fn a_503_for_a_batch_that_was_stored_doubles_nothing() {
    let server = Server::dev().await;
    let front = Receiver::acting([Act::Write(response(503, "", b""))]).await;
    let mut sender = Process::spawn(send(&server, lines(0..1)).args(["--url", &front.url]));
    let publish = async |number| {
        server.raw("POST", "/api/open/v1/events/batch", front.request(number).await.body).await
    };
    publish(1).await.is(202);
    let answer = publish(2).await;
    front.answer(Act::Write(response(202, "", &answer.body)));
    assert!(sender.exit().await.success(), "{}", sender.stderr());
    assert_mentions(&sender.stderr(), "The server had 1 of them already");
    assert_eq!(stored_types(&server).await, types(1));
}
