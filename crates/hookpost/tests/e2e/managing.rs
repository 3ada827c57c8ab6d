//! The commands that do what the console does.

use crate::support::*;
use std::process::Command;

async fn exits(command: &mut Command, code: i32, words: &str) {
    let mut process = Process::spawn(command);
    assert_eq!(process.exit().await.code(), Some(code), "{}", process.stderr());
    assert_mentions(&process.stderr(), words);
    assert_eq!(process.stdout(), "");
}

fn save(server: &Server, name: &str, text: &str) {
    let utf16 =
        format!("\u{feff}{text}\r\n").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    std::fs::write(server.installation.folder().join(name), utf16).unwrap();
}

#[test]
fn every_command_has_an_example_that_parses() {
    let mut commands = vec![hookpost::cli::definition()];
    while let Some(command) = commands.pop() {
        let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
        let example =
            help.split_once("hookpost ").unwrap_or_else(|| panic!("{command} has none")).1;
        let example = example.replace("\\\n", "").replace("$DELIVERY", "dlv_0000000000000001");
        let example = example.split(['\n', '>', '|', ')']).next().unwrap().replace(['$', '('], "");
        let example = example.replace("@schema.json", "{}").replace("date +%F", "");
        let words = shlex::split(&format!("hookpost {example}")).unwrap();
        hookpost::cli::definition()
            .try_get_matches_from(words)
            .unwrap_or_else(|e| panic!("{example}: {e}"));
        commands.extend(command.get_subcommands().cloned());
    }
}

#[tokio::test]
async fn a_failure_is_found_fixed_and_replayed() {
    let (server, receiver) = (Server::dev().await, Receiver::answering(200).await);
    let broken = Receiver::acting([Act::Write(response(404, "", b"gone\x1b[2J\xc2\x9b"))]).await;
    run(&server, &format!("subscription set --app shop order.paid {}", broken.url)).await;
    let mut follower = Process::spawn(&mut command(&server, "delivery follow --status failed"));
    eventually("it to follow", async || follower.stderr().contains("Following").then_some(()))
        .await;
    let id = run(&server, r#"send --app shop order.paid '{"n":1.10}'"#).await;
    assert_eq!(
        follower.prints("\tshop\t").await,
        format!("{id}\tFAILED\t1\t{}\torder.paid", text(&server.ended(&id).await["createdAt"]))
    );

    assert_eq!(run(&server, "delivery list --status failed --since 1h --field eventId").await, id);
    let shown = run(&server, &format!("event show {id}")).await;
    assert_mentions(&shown, "FINAL_STATUS");
    assert_mentions(&shown, r"gone\u{1b}[2J\u{9b}");
    let event = server.read(&format!("/apps/shop/events/{id}")).await;
    assert_eq!(json_of(&server, &format!("event show {id}")).await, event);
    assert_eq!(
        run(&server, &format!("event body {id}")).await.as_bytes(),
        broken.request(1).await.body
    );

    let fix = format!("subscription set --app shop order.paid {}", receiver.url);
    exits(
        &mut command(&server, &fix),
        2,
        "replaces the subscription's secret immediately. Add --yes",
    )
    .await;
    let secret = run(&server, &format!("{fix} --yes")).await;
    assert_eq!(
        run(&server, "replay start --app shop --since 1h --dry-run --field count").await,
        "1"
    );
    let replay = json_of(&server, "replay start --app shop --since 1h --yes").await;
    assert_eq!((&replay["status"], &replay["replayedCount"]), (&json!("COMPLETED"), &json!(1)));
    assert!(receiver.request(1).await.passes_open(&secret));
    run(&server, &format!("event replay {id}")).await;
    assert_eq!(receiver.request(2).await.json()["eventId"], id);
}

#[tokio::test]
async fn an_endpoint_is_controlled_and_its_deliveries_steered() {
    let (server, receiver) = (Server::dev().await, Receiver::answering(200).await);
    let controls = r#"--pause-until 1h --rate-limit 5 --filter '{"data":{"n":1}}' -H 'X-Key: a:b'"#;
    let created =
        json_of(&server, &format!("endpoint create --app shop {} {controls}", receiver.url)).await;
    assert_eq!(
        (&created["rateLimitPerSecond"], &created["filter"]),
        (&json!(5), &json!({"data": {"n": 1}}))
    );
    let one = format!("--app shop {}", text(&created["endpointId"]));

    let (cancelled, _) = (server.publish("a").await, server.publish("a").await);
    assert_eq!(run(&server, "backlog list --field pendingCount").await, "2");
    let delivery = server.after_attempts(&cancelled, 0).await;
    let cancel =
        format!("delivery cancel --app shop {} -y --field reason", text(&delivery["deliveryId"]));
    assert_eq!(run(&server, &cancel).await, "CANCELLED");
    assert_eq!(run(&server, "backlog cancel --app shop -y --field count").await, "1");

    let later = run(&server, r#"send --app shop a '{"n":1}' --deliver-at 1h"#).await;
    let cleared = "pause-until,filter,rate-limit,ordering,event-type,description,max-concurrency,disable-after";
    let updated = json_of(&server, &format!("endpoint update {one} --clear {cleared}")).await;
    assert!(updated["pausedUntil"].is_null() && updated["filter"].is_null());
    let past = format!("endpoint update {one} --pause-until 2020-01-01T00:00:00Z");
    let warned = command(&server, &past).output().unwrap().stderr;
    assert_mentions(&String::from_utf8(warned).unwrap(), "so the endpoint is not paused");
    let secret = run(&server, &format!("endpoint rotate-secret {one} -y")).await;
    let delivery = run(&server, "delivery list --status pending --field deliveryId").await;
    run(&server, &format!("delivery retry --app shop {delivery}")).await;
    let request = receiver.request(1).await;
    assert!(request.passes_standard(&secret));
    assert_eq!(
        (request.header("x-key"), request.header("webhook-id")),
        (Some("a:b"), Some(&*later))
    );

    run(&server, "event-type set b --description Bee --example 77").await;
    assert_eq!(run(&server, "event-type set b --description Buzz --field example").await, "77");
    run(&server, &format!("endpoint test {one} --event-type b")).await;
    assert_eq!(receiver.request(2).await.json()["data"], 77);
    assert_eq!(
        json_of(&server, &format!("endpoint update {one} --clear header")).await["headers"],
        json!({})
    );
    assert_mentions(&run(&server, "app history shop").await, "SECRET_ROTATED");
    run(&server, &format!("endpoint delete {one} -y")).await;
    assert_eq!(json_of(&server, "endpoint list --app shop").await, json!([]));
}

#[tokio::test]
async fn accounts_and_sources_take_their_secrets_from_files() {
    let server = Server::dev().await;
    save(&server, "secret.txt", "a long enough secret");
    run(&server, "tenant create other --name Other").await;
    run(&server, "user create support --role developer --tenants other --password-file secret.txt")
        .await;
    save(&server, "token.txt", &run(&server, "login support --password-file secret.txt").await);
    assert_eq!(
        run(&server, "app create theirs --tenant other --token-file token.txt --field appId").await,
        "theirs"
    );
    exits(&mut command(&server, "app list --token-file token.txt"), 4, "--tenant").await;

    let token = run(&server, "token create orders --role publisher").await;
    let publisher = server.with_token(Some(&token));
    publisher.publish("a").await;
    let id = run(&server, "token list --field tokenId").await;
    run(&server, &format!("token revoke {id} --yes")).await;
    publisher.publish_to("shop", "{}").await.refuses(401002, None);

    let source = run(
        &server,
        "source create --app shop --scheme github --secret-file secret.txt --field sourceId",
    )
    .await;
    assert_eq!(
        run(&server, &format!("source secrets --app shop {source} --field secret")).await,
        "****cret"
    );
    assert_eq!(
        run(&server, &format!("source update --app shop {source} --name Hub --field name")).await,
        "Hub"
    );
    let endpoint = format!(
        "endpoint create --app shop http://127.0.0.1:9 --source {source} --field sourceIds"
    );
    assert_mentions(&run(&server, &endpoint).await, &source);

    save(&server, "key.pem", text(&credentials_for("wechatpay").1["secret"]));
    save(&server, "apiv3.txt", &"k".repeat(32));
    let create = "source create --app shop --scheme wechatpay --secret-file key.pem";
    exits(&mut command(&server, create), 1, "encryptionKey is required").await;
    let created =
        run(&server, &format!("{create} --encryption-key-file apiv3.txt --key-id K1 --json")).await;
    assert_mentions(&created, "K1");
    save(&server, "hmac.json", r#"{"header":"X-Sig","algorithm":"SHA1","encoding":"HEX"}"#);
    assert_mentions(
        &run(&server, "source create --app shop --scheme hmac --hmac @hmac.json").await,
        "X-Sig",
    );
    assert_mentions(&run(&server, "app portal-link shop").await, "/portal/default/shop/");
}

#[tokio::test]
async fn each_kind_of_failure_has_its_exit_code() {
    let mut server = Server::dev().await;
    exits(&mut command(&server, "app create shop"), 1, "409001").await;
    exits(&mut command(&server, "app delete shop"), 2, "Add --yes").await;
    let mistaken =
        format!("endpoint update --app shop ep_1 --url {}/hooks --rate-limit 1", server.url);
    exits(&mut command(&server, &mistaken), 2, "--callback-url").await;
    exits(&mut command(&server, "app show absent"), 3, "no app absent").await;
    exits(&mut command(&server, "event show absent"), 3, "no event absent").await;
    for (line, words) in [
        ("delivery show dlv_00000000000004d2", "no delivery dlv_00000000000004d2"),
        ("delivery list --endpoint ep_typo", "no endpoint ep_typo"),
        ("delivery follow --app shop --endpoint typo", "no endpoint typo"),
        ("event list --source src_typo", "no source src_typo"),
    ] {
        exits(&mut command(&server, line), 3, words).await;
    }
    exits(&mut command(&server, "app list --token wrong"), 4, "This one came from --token").await;
    server.process.terminate().await;
    exits(&mut command(&server, "app list"), 5, "start `hookpost serve`").await;
}

#[tokio::test]
async fn a_terminal_gets_tables_colours_and_questions() {
    let server = Server::dev().await;
    server.post("/apps", json!({"appId": "sly", "name": "a\u{202e}b"})).await.is(201);
    let (_, screen) = on_terminal(command(&server, "app list"), "").await;
    assert_mentions(&screen, "\x1b[1mAPP ID");
    assert_mentions(&screen, r"a\u{202e}b");
    let mut plain = command(&server, "app list");
    plain.env("NO_COLOR", "1");
    let (_, screen) = on_terminal(plain, "").await;
    assert!(screen.starts_with("APP ID  CREATED") && !screen.contains('\x1b'), "{screen}");
    assert_eq!(run(&server, "app list --all --field appId").await, "sly\nshop");
    assert_eq!(run(&server, "app list -L 1 --field appId").await, "sly");

    assert_eq!(on_terminal(command(&server, "app delete sly"), "y\n").await.0, 1);
    server.read("/apps/sly").await;
    assert_eq!(on_terminal(command(&server, "app delete sly"), "sly\n").await.0, 0);
    server.get("/apps/sly").await.is(404);
}

#[tokio::test]
async fn completions_and_man_pages_cover_the_commands() {
    let folder = tempfile::tempdir().unwrap();
    let run = async |words| Process::succeeds(&mut hookpost(folder.path(), words)).await.stdout();
    assert_mentions(&run(&["completions", "bash"]).await, "--rate-limit");
    run(&["man", "--out", "man"]).await;
    let page =
        std::fs::read_to_string(folder.path().join("man/hookpost-delivery-retry.1")).unwrap();
    assert_mentions(&page, "Make a pending delivery due now");
}

#[tokio::test]
async fn a_delivery_is_found_without_its_app() {
    let server = Server::dev().await;
    let endpoint = server.paused_endpoint(json!({})).await;
    let event = server.publish("a").await;
    let id = run(&server, "delivery list --field deliveryId").await;
    for (action, status) in [("show", "PENDING"), ("retry", "PENDING"), ("cancel --yes", "DROPPED")]
    {
        assert_eq!(run(&server, &format!("delivery {action} {id} --field status")).await, status);
    }
    let replay = format!("event replay {event} --only-missed --field deliveryCount");
    assert_eq!([run(&server, &replay).await, run(&server, &replay).await], ["1", "0"]);
    assert_eq!(run(&server, &format!("delivery show {id} --field replayStatus")).await, "PENDING");
    server.delete(&endpoint).await.is(204);
    let of_deleted = format!("delivery list --endpoint {} --status succeeded", id_in(&endpoint));
    assert_eq!(run(&server, &of_deleted).await, "");
}
