//! Tests what the server reloads on SIGHUP.

use crate::support::*;
use rustix::process::Signal;

/// Sends SIGHUP, and waits for one more line with `words`.
async fn hang_up(server: &Server, words: &str) {
    let count = || server.process.stderr().matches(words).count();
    let before = count();
    server.process.signal(Signal::HUP);
    eventually(words, async || (count() > before).then_some(())).await;
}

#[tokio::test]
async fn sighup_reloads_the_servers_certificate_and_the_trusted_ones_and_it_goes_on() {
    let (installation, old, new) = (Installation::new(), Authority::new(), Authority::new());
    let write = |name, pem: &str| std::fs::write(installation.folder().join(name), pem).unwrap();
    let install = |authority: &Authority| {
        let identity = authority.issue("127.0.0.1", |_| {});
        write("cert.pem", &identity.certificate.pem());
        write("key.pem", &identity.key.serialize_pem());
        write("ca.pem", &std::fs::read_to_string(authority.path()).unwrap());
    };
    install(&old);
    let flags = ["--dev", "--tls-cert", "cert.pem", "--tls-key", "key.pem", "--ca-cert", "ca.pem"];
    let mut server = Server::of(installation.clone(), &flags).await;
    server.api = Api::trusting(server.url.clone(), old.client_config());
    server.create_app("shop").await;
    let mut receivers = Vec::new();
    for (event_type, authority) in [("old", &old), ("new", &new)] {
        let receiver = Receiver::over_tls(&authority.issue("localhost", |_| {})).await;
        let fields =
            json!({"callbackUrl": receiver.url, "profile": "wk", "eventTypes": [event_type]});
        server.endpoint(fields).await;
        receivers.push(receiver);
    }
    let is_trusted = async |server: &Server, event_type| {
        server.after_attempts(&server.publish(event_type).await, 1).await["status"] == "SUCCEEDED"
    };
    assert!(is_trusted(&server, "old").await && !is_trusted(&server, "new").await);

    install(&new);
    hang_up(&server, "SIGHUP: the certificates were reloaded").await;
    server.api = Api::trusting(server.url.clone(), new.client_config());
    assert!(!is_trusted(&server, "old").await && is_trusted(&server, "new").await);

    write("ca.pem", "broken");
    hang_up(&server, "SIGHUP: some certificates could not be reloaded").await;
    assert_mentions(&server.process.stderr(), "ca.pem must contain certificates");
    assert!(is_trusted(&server, "new").await);
    server.process.terminate().await;
}

#[tokio::test]
async fn sighup_does_no_harm_to_a_server_without_certificates() {
    let mut server = Server::dev().await;
    hang_up(&server, "SIGHUP").await;
    server.publish("a").await;
    server.process.terminate().await;
}
