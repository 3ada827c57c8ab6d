//! Starting, and refusing to start, on a data folder.

use crate::support::*;
use std::os::unix::fs::PermissionsExt;

const OTHER_KEY: &str = "AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA=";

#[tokio::test]
async fn the_first_start_makes_private_files_and_says_where() {
    let installation = Installation::sqlite();
    let mut command = installation.serve(&["--log-format", "json"]);
    command.env_remove("HOOKPOST_ADMIN_TOKEN").env("HOOKPOST_ALOW_HTTP", "1");
    let server = Server::run(installation.clone(), &mut command).await;
    assert_mentions(&server.process.stdout(), "./hookpost-data/admin.token");
    for file in ["admin.token", "master.key", "hookpost.db"] {
        assert_eq!(
            installation.data().join(file).metadata().unwrap().permissions().mode() & 0o777,
            0o600,
            "{file}"
        );
    }
    let token = std::fs::read_to_string(installation.data().join("admin.token")).unwrap();
    assert_eq!(
        column(&server.with_token(Some(token.trim())).read("/tenants").await, "tenantId"),
        ["default"]
    );
    for path in ["/healthz", "/readyz"] {
        server.with_token(None).raw("GET", path, "").await.is(200);
    }
    let log: Vec<Value> =
        server.process.stderr().lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(log[0]["variable"], "HOOKPOST_ALOW_HTTP");

    let server = server.restart(&[]).await;
    server.read("/tenants").await;
    server.with_token(Some(token.trim())).get("/tenants").await.refuses(401002, None);
}

#[tokio::test]
async fn a_flag_beats_a_variable_which_beats_the_file() {
    let installation = Installation::sqlite();
    // These are the encodings that Notepad and PowerShell save files in.
    let config = "\u{feff}max_event_size = \"100 B\"\r\nmax_batch_events = 1\r\nmax_batch_size = 1000\r\ndev = true\r\nlog_level = \"WARN\"\r\nadmin_token = \"hidden\"\r\n";
    std::fs::write(installation.folder().join("hookpost.toml"), config).unwrap();
    let token = format!("\u{feff}{ADMIN_TOKEN}\r\n")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect::<Vec<_>>();
    std::fs::write(installation.folder().join("token"), token).unwrap();
    let mut command = installation.serve(&["--config", "hookpost.toml", "--max-batch-events", "3"]);
    command.env_remove("HOOKPOST_ADMIN_TOKEN").env("HOOKPOST_ADMIN_TOKEN_FILE", "token");
    command
        .env("HOOKPOST_MAX_BATCH_EVENTS", "2")
        .env("HOOKPOST_MAX_BATCH_SIZE", "2000")
        .env("HOOKPOST_DEV", "0")
        .env("HOOKPOST_ALLOW_NET", "");
    let server = Server::run(installation, &mut command).await;
    server.create_app("shop").await;

    assert_mentions(
        &server.publish_to("shop", " ".repeat(101)).await.refuses(413001, None),
        "100 bytes",
    );
    assert_mentions(
        &server.publish_batch(vec![json!("x".repeat(2000))]).await.refuses(413002, None),
        "2000 bytes",
    );
    assert_mentions(
        &server.publish_batch(vec![json!({}); 4]).await.refuses(413003, Some("events")),
        "at most 3",
    );
    server
        .put_subscription("a", json!({"callbackUrl": "http://127.0.0.1/"}))
        .await
        .refuses(400006, Some("callbackUrl"));
}

#[tokio::test]
async fn a_bad_setting_stops_the_start_and_is_named() {
    let installation = Installation::sqlite();
    for (config, words) in [
        ("\nalow_http = true", "line 2: unknown field `alow_http`"),
        ("allow_net = [\"10.0.0.0/33\"]", "line 1 (allow_net): must be a network"),
        ("admin_token = hush", "line 1 (admin_token)"),
        ("admin_token = 0xdeadbeef", "line 1 (admin_token): must be a string"),
        ("database = \"postgres://u:hush@127.0.0.1:1/d\"", "set HOOKPOST_MASTER_KEY"),
        ("master_key = \"hush\"", "must be 32 bytes in Base64"),
        ("ca_cert = \"hookpost.toml\"", "must contain certificates"),
        ("max_event_size = 0", "--max-event-size"),
        (
            "oidc_issuer = 'https://127.0.0.1:9'\noidc_client_id = 'a'\n\
             oidc_rule = ['a=b -> admin']\noidc_client_secret_file = '/dev/null'",
            "the client's secret in /dev/null is empty",
        ),
    ] {
        std::fs::write(installation.folder().join("hookpost.toml"), config).unwrap();
        let said = Process::fails(&mut installation.serve(&["--config", "hookpost.toml"])).await;
        assert!(said.contains(words) && !said.contains("hush"), "{said}");
    }
    assert!(!installation.data().exists());
}

#[tokio::test]
async fn a_second_process_and_a_wrong_or_missing_key_are_refused() {
    let mut server = Server::with_shop(Installation::sqlite(), &[]).await;
    let installation = server.installation.clone();
    assert_mentions(
        &Process::fails(&mut installation.serve(&[])).await,
        "another Hookpost is using",
    );
    server.publish("a").await;
    server.process.terminate().await;

    let said = Process::fails(installation.serve(&[]).env("HOOKPOST_MASTER_KEY", OTHER_KEY)).await;
    assert_mentions(&said, "the master key is not the one");
    let (key, moved) =
        (installation.data().join("master.key"), installation.folder().join("moved.key"));
    std::fs::rename(&key, moved).unwrap();
    assert_mentions(
        &Process::fails(&mut installation.serve(&[])).await,
        "master key of this database is missing",
    );
    assert!(!key.exists());
    let server = Server::run(
        installation.clone(),
        installation
            .serve(&["--master-key-file", "moved.key"])
            .env("HOOKPOST_MASTER_KEY", OTHER_KEY),
    )
    .await;
    assert_eq!(items(&server.read("/events").await).len(), 1);
}

#[tokio::test]
async fn a_database_that_needs_a_newer_version_is_left_untouched() {
    let mut server = Server::with_shop(Installation::sqlite(), &[]).await;
    server.process.terminate().await;
    let database = server.installation.data().join("hookpost.db");
    let upgrade = "UPDATE schema_version SET version = 999, oldest_reader = 998";
    rusqlite::Connection::open(&database).unwrap().execute_batch(upgrade).unwrap();
    let before = std::fs::read(&database).unwrap();
    assert_mentions(
        &Process::fails(&mut server.installation.serve(&[])).await,
        "needs a newer version",
    );
    assert!(std::fs::read(&database).unwrap() == before);
}

#[tokio::test]
async fn deleting_an_app_gives_its_disk_back() {
    let mut server = Server::with_shop(Installation::sqlite(), &[]).await;
    let event = json!({"appId": "shop", "eventType": "a", "eventId": "last", "data": "private ".repeat(1000)});
    let mut events = vec![event.clone(); 1000];
    events[..999].iter_mut().for_each(|event| event["eventId"] = Value::Null);
    server.publish_batch(events).await.is(202);
    server.delete("/apps/shop").await.is(204);
    server.create_app("shop").await;
    let reuse = json!({"eventType": "a", "eventId": "last", "data": 1});
    eventually("the purge", async || {
        (server.publish_to("shop", &reuse).await.status == 202).then_some(())
    })
    .await;
    // The purge frees the id first, and gives the space back in further steps.
    let is_gone = || {
        let stored = server.installation.stored_text();
        stored.len() < 1 << 20 && !stored.contains("private private")
    };
    eventually("the space to be given back", async || {
        server.installation.execute("PRAGMA wal_checkpoint(TRUNCATE)");
        is_gone().then_some(())
    })
    .await;
    server.process.terminate().await;
    assert!(is_gone());
}
