use crate::support::*;
use std::time::Duration;

const ACME: &str = r#"
[profiles.acme]
extends = "open"
retry_delays = ["100ms", "300ms", "1h"]
read_timeout = "2s"
retried_statuses = [404, "502-504"]
breaker = { enabled = false }
headers = { signature = "X-Acme-Signature", event_id = "X-Acme-Id" }
"#;

#[tokio::test]
async fn a_profile_of_the_config_file_is_obeyed() {
    let server = Server::configured(ACME).await;
    let receiver = Receiver::acting([404, 503, 500].map(Act::Status)).await;
    let (_, secret) =
        server.endpoint(json!({"callbackUrl": receiver.url, "profile": "acme"})).await;
    let ended = server.ended(&server.publish("a").await).await;
    assert_eq!((&ended["reason"], receiver.count()), (&json!("FINAL_STATUS"), 3));
    let [first, second, mut third] = receiver.received().try_into().unwrap();
    assert!(second.at - first.at >= Duration::from_millis(99));
    assert!(third.at - second.at >= Duration::from_millis(299));

    assert_eq!((third.header("X-Open-Signature"), third.header("X-Open-Event-Id")), (None, None));
    for (name, _) in &mut third.headers {
        *name = name.replace("X-Acme-Id", "X-Open-Event-Id").replace("X-Acme", "X-Open");
    }
    assert!(third.passes_open(&secret));
    assert_eq!(
        column(&server.read("/profiles").await, "name"),
        ["open", "wk", "standard", "svix.v1", "acme"]
    );
}

#[tokio::test]
async fn a_profile_that_makes_no_sense_stops_the_start_and_is_named() {
    let installation = Installation::sqlite();
    for (right, wrong, named) in [
        ("retry_delays", "retry_delay", "retry_delay"),
        ("enabled", "enable", "enable"),
        (r#""open""#, r#""acme""#, "profiles.acme.extends"),
        ("profiles.acme", "profiles.WK", "can't be redefined"),
        (r#""100ms""#, r#""soon""#, "retry_delays"),
        (r#""2s""#, r#""0s""#, "profiles.acme.read_timeout"),
        ("404", "200", "profiles.acme.retried_statuses"),
        ("enabled = false", "failure_percent = 101", "profiles.acme.breaker.failure_percent"),
        ("X-Acme-Id", "Content-Length", "profiles.acme.headers.event_id"),
        ("X-Acme-Id", "X-Acme-Signature", "names a header twice"),
    ] {
        let flags = installation.configured(&ACME.replace(right, wrong));
        assert_mentions(&Process::fails(&mut installation.serve(&flags)).await, named);
    }
}

#[tokio::test]
async fn a_profile_can_be_removed_only_once_no_endpoint_uses_it() {
    let mut server = Server::configured(ACME).await;
    let fields = json!({"callbackUrl": "http://127.0.0.1:9/", "profile": "acme"});
    let (path, _) = server.endpoint(fields).await;
    server.process.terminate().await;
    let said = Process::fails(&mut server.installation.serve(&[])).await;
    assert_mentions(&said, "the profile acme is not defined");

    let flags = server.installation.configured(ACME);
    let server = Server::of(server.installation, &flags).await;
    server.delete(&path).await.is(204);
    assert_eq!(items(&server.restart(&[]).await.read("/profiles").await).len(), 4);
}
