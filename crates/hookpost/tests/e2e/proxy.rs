//! `--proxy`, against Tinyproxy.

use crate::support::*;
use std::process::Command;
use tempfile::NamedTempFile;
use tokio::net::TcpSocket;

struct Tinyproxy {
    process: Process,
    port: u16,
}

impl Tinyproxy {
    async fn start() -> Self {
        // Tinyproxy can't choose a free port itself. A socket that is bound but doesn't listen
        // reserves one.
        let keeper = TcpSocket::new_v4().unwrap();
        keeper.set_reuseaddr(true).unwrap();
        keeper.bind("127.0.0.1:0".parse().unwrap()).unwrap();
        let (port, config) = (keeper.local_addr().unwrap().port(), NamedTempFile::new().unwrap());
        let settings = format!("Listen 127.0.0.1\nPort {port}\nBasicAuth hookpost hush-hush\n");
        std::fs::write(&config, settings).unwrap();
        let mut process =
            Process::spawn(Command::new("tinyproxy").args(["-d", "-c"]).arg(config.path()));
        process.prints("Starting main loop").await;
        Self { process, port }
    }

    fn url(&self, password: &str) -> String {
        format!("http://hookpost:{password}@127.0.0.1:{}", self.port)
    }

    fn tunnels_to(&self, receiver: &Receiver) -> usize {
        self.process.stdout().matches(&format!("CONNECT 127.0.0.1:{} ", receiver.port)).count()
    }
}

#[tokio::test]
async fn deliveries_go_through_the_proxy_to_the_address_that_was_checked() {
    let (proxy, authority) = (Tinyproxy::start().await, Authority::new());
    let plain = Receiver::answering(200).await;
    let secure = Receiver::over_tls(&authority.issue("localhost", |_| {})).await;
    let url = proxy.url("hush%2Dhush");
    let server = Server::with(&["--dev", "--proxy", &url, "--ca-cert", authority.path()]).await;
    for (event_type, receiver) in [("plain", &plain), ("secure", &secure)] {
        let secret = server.subscribe(event_type, &receiver.url).await;
        server.publish(event_type).await;
        let request = receiver.request(1).await;
        assert!(request.passes_open(&secret) && request.header("Proxy-Authorization").is_none());
        assert_eq!(proxy.tunnels_to(receiver), 1);
    }

    let server = server.restart(&["--allow-http", "--proxy", &url]).await;
    let refused = server.after_attempts(&server.publish("plain").await, 1).await;
    assert_eq!(refused["attempts"][0]["error"]["kind"], "BLOCKED_ADDRESS");
    assert_eq!((proxy.tunnels_to(&plain), plain.count()), (1, 1));
}

#[tokio::test]
async fn wrong_credentials_are_named_and_not_shown() {
    let (proxy, receiver) = (Tinyproxy::start().await, Receiver::answering(200).await);
    let server = Server::with(&["--dev", "--proxy", &proxy.url("mistyped")]).await;
    server.subscribe("a", &receiver.url).await;
    let failed = server.after_attempts(&server.publish("a").await, 1).await;
    assert_mentions(text(&failed["attempts"][0]["error"]["message"]), "refused the credentials");
    let said = [failed.to_string(), server.process.stdout(), server.process.stderr()].concat();
    assert!(!said.contains("mistyped") && receiver.count() == 0);
}
