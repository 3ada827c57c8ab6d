use crate::support::*;
use rustix::process::Signal;
use std::process::Command;

async fn listen(command: &mut Command) -> Process {
    let mut listener = Process::spawn(command);
    listener.prints("Press Ctrl-C").await;
    listener
}

#[tokio::test]
async fn the_three_commands_work_together_with_no_settings() {
    let installation = Installation::sqlite();
    let folder = installation.folder();
    let server = Server::run(
        installation.clone(),
        &mut hookpost(folder, &["serve", "--dev", "--listen", "127.0.0.1:0"]),
    )
    .await;
    let url = server.url.as_str();
    assert_mentions(&server.process.stdout(), &format!("listen --url {url} --app demo"));
    let mut send =
        hookpost(folder, &["send", "--url", url, "--app", "demo", "order.paid", r#"{"id": 1.10}"#]);
    assert_mentions(&Process::fails(&mut send).await, "no app demo");

    for flags in [
        &[][..],
        &["--profile", "wk"],
        &["--profile", "open", "--event-type", "order.paid", "--event-type", "b"],
    ] {
        let mut listener =
            listen(hookpost(folder, &["listen", "--url", url, "--app", "demo"]).args(flags)).await;
        let sent = Process::succeeds(&mut send).await;
        assert_eq!(sent.stderr(), "");
        listener.prints(r#""data":{"id": 1.10}"#).await;
        assert_mentions(&listener.stdout(), "signature valid, answered 200");
        assert_mentions(&listener.stdout(), &format!(r#""eventId":"{}""#, sent.stdout().trim()));
        listener.signal(Signal::INT);
        assert!(listener.exit().await.success());
        assert_mentions(
            &Process::succeeds(&mut send).await.stderr(),
            "No endpoint of demo matched this order.paid event",
        );
    }
}

#[tokio::test]
async fn listen_forwards_answers_as_told_and_sees_through_a_forgery() {
    let server = Server::dev().await;
    let behind = Receiver::acting([Act::Write(response(418, "", b"teapot"))]).await;
    let mut forwarding = listen(&mut client(
        &server,
        &["listen", "--app", "shop", "--event-type", "a", "--forward", &behind.url],
    ))
    .await;
    let _refusing = listen(&mut client(
        &server,
        &["listen", "--app", "shop", "--event-type", "b", "--status", "503"],
    ))
    .await;

    let forwarded = &server.after_attempts(&server.publish("a").await, 1).await["attempts"][0];
    assert_eq!(
        (&forwarded["responseStatus"], text(&forwarded["responseBody"])),
        (&json!(418), "teapot")
    );
    assert!(
        behind.request(1).await.passes_standard(&forwarding.prints("behind --forward: ").await)
    );
    assert_eq!(
        server.after_attempts(&server.publish("b").await, 1).await["attempts"][0]["responseStatus"],
        503
    );

    let forger = Api::new(forwarding.prints("Listening on ").await);
    assert_eq!(forger.raw("POST", "", "\x1b[2Jforged").await.status, 401);
    forwarding.prints(r"\u{1b}[2Jforged").await;
    assert_mentions(&forwarding.stdout(), "signature INVALID");
}

#[tokio::test]
async fn errors_say_what_to_do() {
    let mut server = Server::with(&[]).await;
    for (arguments, words) in [
        (&["listen", "--app", "shop"][..], "--dev"),
        (&["listen", "--app", "shop", "--profile", "open"], "--event-type"),
        (&["send", "--app", "shop", "a", "{id:1}"], "must be JSON"),
        (&["send", "--app", "shop", "a", "--data", "{}"], "<DATA>"),
        (&["send", "--app", "shop", "a", "1", "--token", "wrong"], "token is unknown"),
    ] {
        assert_mentions(&Process::fails(&mut client(&server, arguments)).await, words);
    }
    server.process.terminate().await;
    assert_mentions(
        &Process::fails(&mut client(&server, &["send", "--app", "shop", "a", "1"])).await,
        "start `hookpost serve`",
    );
}
