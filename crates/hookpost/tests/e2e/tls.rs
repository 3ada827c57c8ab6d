//! Tests the server's own listeners, with and without TLS.

use crate::support::*;
use std::time::SystemTime;

const SERVE_TLS: [&str; 4] = ["--tls-cert", "cert.pem", "--tls-key", "key.pem"];

fn install(installation: &Installation, authority: &Authority, files: &[&str]) {
    let identity = authority.issue("127.0.0.1", |_| {});
    for (file, pem) in
        [("cert.pem", identity.certificate.pem()), ("key.pem", identity.key.serialize_pem())]
    {
        if files.contains(&file) {
            std::fs::write(installation.folder().join(file), pem).unwrap();
        }
    }
}

async fn over_tls(authority: &Authority, flags: &[&str]) -> Server {
    let installation = Installation::new();
    install(&installation, authority, &SERVE_TLS);
    let mut server = Server::of(installation, &[&SERVE_TLS, flags].concat()).await;
    server.api = Api::trusting(server.url.clone(), authority.client_config());
    server.create_app("shop").await;
    server
}

#[tokio::test]
async fn one_hookpost_sends_to_another_over_tls_in_each_profile() {
    let authority = Authority::new();
    let sender = Server::with(&["--allow-net", "127.0.0.1", "--ca-cert", authority.path()]).await;
    let (inbox, receiver) = (over_tls(&authority, &[]).await, Receiver::answering(200).await);
    inbox.endpoint(json!({"callbackUrl": receiver.url, "internal": true})).await;
    for (number, profile) in (1..).zip(["open", "wk", "standard"]) {
        let source = Source::create(&inbox, profile, json!({"secrets": []})).await;
        let url = format!("{}{}", inbox.url, source.path);
        let (endpoint, secret) = sender
            .endpoint(json!({"callbackUrl": url, "profile": profile, "eventTypes": [profile]}))
            .await;
        let verify = async || {
            sender.post(&format!("{endpoint}/verify"), Value::Null).await.is(200)["value"].clone()
        };
        assert_eq!(verify().await, profile == "open");
        inbox
            .post(
                &format!("{}/secrets", source.route),
                json!({"secret": secret, "eventType": profile}),
            )
            .await
            .is(201);
        assert_eq!(verify().await, true);

        let event = sender.publish(profile).await;
        assert_eq!(sender.ended(&event).await["status"], "SUCCEEDED");
        let request = receiver.request(number).await;
        assert_eq!(
            [request.header("Hookpost-Source-Event-Id"), request.header("Hookpost-Event-Type")],
            [Some(&*event), Some(profile)]
        );
        assert_eq!(request.body, sender.get(&format!("/apps/shop/events/{event}/body")).await.body);
    }
}

#[tokio::test]
async fn a_renewed_certificate_is_picked_up_and_a_broken_one_is_not() {
    let (old, new) = (Authority::new(), Authority::new());
    let server = over_tls(&old, &[]).await;
    let is_by = async |authority: &Authority| {
        Api::trusting(server.url.clone(), authority.client_config())
            .try_raw("GET", "/healthz", "")
            .await
            .is_ok()
    };
    install(&server.installation, &new, &["cert.pem"]);
    eventually("its warning", async || {
        server.process.stderr().contains("not a usable key").then_some(())
    })
    .await;
    assert!(is_by(&old).await);
    install(&server.installation, &new, &SERVE_TLS);
    eventually("the renewal", async || is_by(&new).await.then_some(())).await;
    assert!(!is_by(&old).await);
}

#[tokio::test]
async fn plain_http_is_refused_unless_a_trusted_proxy_says_that_it_was_https() {
    for (proxy, statuses) in [("127.0.0.1", [403, 403, 200]), ("127.0.0.2", [403; 3])] {
        let server = Server::with(&["--trusted-proxy", proxy]).await;
        let source = Source::create(&server, "wk", json!({})).await;
        for (scheme, status) in [None, Some("http"), Some("https")].into_iter().zip(statuses) {
            let mut headers = source.headers("", "", b"{}", SystemTime::now());
            headers.extend(scheme.map(|scheme| {
                ("x-forwarded-proto".parse::<http::HeaderName>().unwrap(), scheme.parse().unwrap())
            }));
            source.post(&server, headers, "{}").await.is(status);
        }
        assert_mentions(column(&source.requests(&server).await, "message")[0], "--trusted-proxy");
    }
}

#[tokio::test]
async fn the_sources_can_have_a_listener_of_their_own() {
    let mut server = Server::with(&[
        "--dev",
        "--inbound-listen",
        "127.0.0.1:0",
        "--public-url",
        "https://example.com/hooks/",
    ])
    .await;
    let public = Api::new(server.process.prints("sources:     ").await);
    let source = Source::create(&server, "wk", json!({})).await;
    assert_eq!(
        server.read(&source.route).await["url"],
        format!("https://example.com/hooks{}", source.path)
    );
    source.send(&public, "{}").await.is(200);
    source.send(&server, "{}").await.refuses(404001, None);
    public.get("/apps").await.refuses(404001, None);
    public.raw("GET", "/readyz", "").await.is(200);
}
