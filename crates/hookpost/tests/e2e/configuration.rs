//! `hookpost export` and `hookpost apply`.

use crate::support::*;
use std::process::Command;

const FILE: &str = r#"eventTypes:
  - eventType: order.paid
    description: An order was paid.
    group: Orders
    schema: {type: object, required: [id]}
    example: {id: 12345678901234567890123, price: 0.10}
apps:
  - appId: acme
    name: Acme
    metadata: {plan: pro}
    sources:
      - uid: github
        scheme: github
        secrets:
          - secret: {env: GITHUB_SECRET}
    endpoints:
      - uid: main
        callbackUrl: http://127.0.0.1:9/hooks
        secret: {file: secret.txt}
        headers:
          Authorization: {env: API_KEY}
      - uid: pushes
        kind: PULL
        sourceIds: [github]
"#;
const SECRET: &str = "whsec_dGhlIHNlY3JldCB0aGF0IHRoZXkgaGF2ZQ==";
const KEEP_SECRETS: &[&str] = &["--secrets-out", "new.jsonl"];

fn apply(server: &Server, yaml: &str, flags: &[&str]) -> Command {
    let folder = server.installation.folder().join("config");
    std::fs::create_dir_all(&folder).unwrap();
    std::fs::write(folder.join("hookpost.yaml"), yaml).unwrap();
    std::fs::write(folder.join("secret.txt"), format!("{SECRET}\r\n")).unwrap();
    let mut command = client(server, &[&["apply", "-f", "config/hookpost.yaml"], flags].concat());
    command.env("GITHUB_SECRET", "hush-github-1").env("API_KEY", "Bearer hush-key-1");
    command
}

/// Returns the lines of the difference.
async fn applied(command: &mut Command) -> Vec<String> {
    let process = Process::succeeds(command).await;
    assert!(!(process.stdout() + &process.stderr()).contains("hush"), "{}", process.stdout());
    process.stdout().lines().map(Into::into).collect()
}

async fn export(server: &Server, tenant: &str) -> String {
    Process::succeeds(&mut client(server, &["export", "--tenant", tenant])).await.stdout()
}

fn version(server: &Server) -> Vec<String> {
    server.installation.select("SELECT CAST(catalog_revision AS TEXT) FROM installation")
}

#[tokio::test]
async fn a_file_is_applied_once_and_deletes_only_when_pruning() {
    let server = Server::dev().await;
    let created = [
        "+ event type order.paid",
        "+ app acme",
        "+ source acme/github",
        "+ endpoint acme/main",
        "+ endpoint acme/pushes",
    ];
    let before = version(&server);
    assert_eq!(applied(&mut apply(&server, FILE, &["--dry-run"])).await, created);
    assert_eq!(version(&server), before);
    for fields in ["kind: PULL", "kind: pull\n        secret: {file: secret.txt}"] {
        let file = FILE.replace("kind: PULL", fields);
        assert_mentions(
            &Process::fails(&mut apply(&server, &file, &[])).await,
            "add --secrets-out",
        );
    }
    assert_eq!(applied(&mut apply(&server, FILE, KEEP_SECRETS)).await, created);
    let generated: Value = serde_json::from_slice(
        &std::fs::read(server.installation.folder().join("new.jsonl")).unwrap(),
    )
    .unwrap();
    assert!(generated["uid"] == "pushes" && text(&generated["accessToken"]).starts_with("hp_"));
    let source = server.read("/apps/acme/sources/github").await;
    assert_eq!(
        server.read("/apps/acme/endpoints/pushes").await["sourceIds"],
        json!([source["sourceId"]])
    );
    assert_eq!(server.read("/apps/acme/endpoints/main").await["secret"], "****ZQ==");
    let example =
        String::from_utf8(server.get("/event-types/order.paid").await.body.into()).unwrap();
    assert_mentions(&example, r#"{"id":12345678901234567890123,"price":0.10}"#);

    let before = version(&server);
    assert!(applied(&mut apply(&server, FILE, &[])).await.is_empty());
    assert_eq!(version(&server), before);

    let edited = FILE
        .replace("name: Acme", "name: Acme Inc")
        .replace("      - uid: pushes\n        kind: PULL\n        sourceIds: [github]\n", "");
    let with_new_secrets = |flags| {
        let mut command = apply(&server, &edited, flags);
        command.env("GITHUB_SECRET", "hush-github-2").env("API_KEY", "Bearer hush-other-key-1");
        command
    };
    let lines = applied(&mut with_new_secrets(&[])).await;
    assert_eq!(
        lines[..3],
        ["~ app acme", r#"    name: "Acme" → "Acme Inc""#, "~ source acme/github"]
    );
    assert_eq!(lines[4], "~ endpoint acme/main");
    assert_eq!(items(&server.read("/apps/acme/sources/github/secrets").await).len(), 2);
    let old_secret =
        format!("- secret {} of the source acme/github", text(&source["secrets"][0]["secretId"]));
    assert_eq!(
        applied(&mut with_new_secrets(&["--prune"])).await,
        ["- endpoint acme/pushes", "- app shop", &old_secret]
    );
    assert_eq!(
        column(&server.read("/apps/acme/sources/github/secrets").await, "secret"),
        ["****ub-2"]
    );
    assert!(
        applied(&mut apply(
            &server,
            "apps: [{appId: acme, name: Acme Inc, metadata: {plan: pro}}]",
            &["--prune"]
        ))
        .await
        .is_empty()
    );
}

#[tokio::test]
async fn an_export_has_no_secret_and_changes_nothing() {
    let server = Server::dev().await;
    applied(&mut apply(&server, FILE, KEEP_SECRETS)).await;
    let schema = r#"{"description":"a: b # c\n 'd' ","enforce":false,"schema":{ "const" : [1e3, 1.50, "no", null] },"example":{ "<<": "~", "1": {}, "": ["007"]}}"#;
    server.raw("PUT", "/api/open/console/v1/event-types/true", schema).await.is(200);
    let hmac = json!({"header": "X-Sig", "algorithm": "sha256", "encoding": "hex"});
    let source = server.post("/apps/shop/sources", json!({"scheme": "hmac", "hmac": hmac, "pointers": {"eventId": "/id"}, "secrets": [{"secret": "hush-hush-hush"}]})).await.is(201);
    let identity = Authority::new().issue("client", |_| {});
    for mut fields in [
        json!({"callbackUrl": "http://user:hush@127.0.0.1:9/a?token=hush", "filter": {"data": {"n": {"$gte": 5}}}, "sourceIds": [source["sourceId"]], "status": "DISABLED"}),
        json!({"callbackUrl": "http://127.0.0.1:9/hush", "transformation": {"preset": "feishu", "secret": "hush-hush"}, "pausedUntil": "2999-01-01T00:00:00Z"}),
        json!({"transformation": {"code": "function handler(w) {\n\t return `${w}` && w \n}  "}, "channels": ["eu"], "internal": true, "ordering": "RESOURCE"}),
        json!({"callbackUrl": "https://127.0.0.1:9/T01/hush0123456789abcdef", "tls": {"clientCertificate": identity.certificate.pem(), "clientKey": identity.key.serialize_pem()},
            "auth": {"type": "oauth2", "tokenUrl": "https://127.0.0.1:9/t?k=hush", "clientId": "7", "clientSecret": "hush-hush"}}),
        json!({"profile": "open", "eventTypes": ["a"]}),
    ] {
        fields
            .as_object_mut()
            .unwrap()
            .entry("callbackUrl")
            .or_insert("http://127.0.0.1:9/".into());
        server.post("/apps/shop/endpoints", fields).await.is(201);
    }
    let (yaml, before) = (export(&server, "default").await, version(&server));
    for secret in ["hush", "ub-1", "ey-1", "ZQ==", "PRIVATE"] {
        assert!(!yaml.contains(secret), "{secret} is in {yaml}");
    }
    assert_eq!(applied(&mut apply(&server, &yaml, &["--prune"])).await, [""; 0], "{yaml}");
    assert_eq!(version(&server), before);
}

#[tokio::test]
async fn an_export_can_be_applied_to_another_tenant_twice() {
    let server = Server::dev().await;
    server.post("/tenants", json!({"tenantId": "staging"})).await.is(201);
    let source = server.post("/apps/shop/sources", json!({"scheme": "github"})).await.is(201);
    server
        .endpoint(json!({"callbackUrl": "http://127.0.0.1:9/", "sourceIds": [source["sourceId"]]}))
        .await;
    let (yaml, staging) = (export(&server, "default").await, ["--tenant", "staging", "--prune"]);
    assert_eq!(
        applied(&mut apply(&server, &yaml, &[&staging, KEEP_SECRETS].concat())).await.len(),
        3
    );
    assert!(applied(&mut apply(&server, &yaml, &staging)).await.is_empty());
    let copy = server.in_tenant(Some("staging"));
    let sources = copy.read("/apps/shop/sources").await;
    assert_eq!(
        items(&copy.read("/apps/shop/endpoints").await)[0]["sourceIds"],
        json!(column(&sources, "sourceId"))
    );
}

#[tokio::test]
async fn a_bad_file_changes_nothing_and_is_refused_with_its_line() {
    let server = Server::with(&["--dev", "--max-endpoints-per-app", "3"]).await;
    let before = version(&server);
    let more = |count| {
        FILE.to_owned() + &String::from_iter((0..count).map(|n| format!("      - {{uid: u{n}, profile: open, eventTypes: [a], callbackUrl: 'http://127.0.0.1:9/'}}\n")))
    };
    let edit = |old, new| FILE.replace(old, new);
    for (yaml, line, cause) in [
        (edit("    name: Acme", "   name: Acme"), "line 9", "not valid YAML"),
        (edit("name: Acme", "name: Acme\n    name: hush"), "line 10", "duplicate"),
        (edit("apps:", "app:"), "line 7", "not a known key"),
        (edit("name: Acme", "nmae: Acme"), "line 9", "not a known field"),
        (edit("{plan: pro}", "\n      seats: 5"), "line 11", "must be a string"),
        (edit("type: object", "type: thing"), "line 5", "schema"),
        (edit("http://127.0.0.1:9/hooks", "ftp://hush"), "line 18", "callbackUrl must be"),
        (edit("127.0.0.1:9/hooks", "10.0.0.1/"), "line 18", "callbackUrl is rejected"),
        (edit("9/hooks", "9/****"), "line 18", "masked"),
        (edit("{env: API_KEY}", "'****'"), "line 20", "masked"),
        (edit("API_KEY", "NO_SUCH_KEY"), "line 21", "NO_SUCH_KEY is not set"),
        (edit("secret.txt", "gone.txt"), "line 19", "gone.txt"),
        (edit("{env: GITHUB_SECRET}", "'****'"), "line 15", "masked"),
        (edit("uid: pushes", "uid: main"), "line 22", "same id or uid"),
        (edit("uid: pushes", "description: pushes"), "line 22", "no uid"),
        (edit("[github]", "[gitlab]"), "line 24", "not a source"),
        (
            edit("kind: PULL", "kind: PULL\n        transformation: {code: 'function ('}"),
            "line 24",
            "can't be loaded",
        ),
        (more(2), "line 26", "same event type"),
        (more(2), "line 26", "too many endpoints"),
        (String::new(), "line 1", "eventTypes or apps"),
    ] {
        let error = Process::fails(&mut apply(&server, &yaml, &["--prune"])).await;
        assert!(
            error.contains(line) && error.contains(cause) && !error.contains("hush"),
            "{line}, {cause}: {error}"
        );
    }
    assert_eq!(version(&server), before);
}

#[tokio::test]
async fn a_difference_shows_no_old_url_and_a_temporary_endpoint_is_left_alone() {
    let server = Server::dev().await;
    let temporary = json!({"kind": "PULL", "deleteAfterIdleSeconds": 3600});
    server.post("/apps/shop/endpoints", temporary).await.is(201);
    let file = |settings| {
        format!(
            "x-shared: &shared {{{settings}}}\napps: [{{appId: shop, endpoints: [{{uid: a, <<: *shared}}]}}]"
        )
    };
    let first = file("callbackUrl: {env: URL}, transformation: {code: {env: CODE}}");
    let variables =
        [("URL", "http://127.0.0.1:9/hush"), ("CODE", "function handler(hush) { return hush }")];
    assert_eq!(
        applied(apply(&server, &first, &[KEEP_SECRETS, &["--prune"]].concat()).envs(variables))
            .await,
        ["+ endpoint shop/a"]
    );
    let changes =
        applied(&mut apply(&server, &file("callbackUrl: 'http://127.0.0.1:9/'"), &[])).await;
    assert_mentions(&changes.concat(), r#"callbackUrl: changed to "http://127.0.0.1:9/""#);
    assert!(!export(&server, "default").await.contains("PULL"));
}

#[tokio::test]
async fn a_new_endpoint_gets_the_default_profile_that_its_app_will_have() {
    let server = Server::dev().await;
    for (uid, setting, profile) in [
        ("a", "defaultProfile: wk,", "wk"),
        ("b", "", "wk"),
        ("c", "defaultProfile: null,", "standard"),
    ] {
        let file =
            format!("apps: [{{appId: shop, {setting} endpoints: [{{uid: {uid}, kind: PULL}}]}}]");
        applied(&mut apply(&server, &file, KEEP_SECRETS)).await;
        assert_eq!(server.read(&format!("/apps/shop/endpoints/{uid}")).await["profile"], profile);
    }
}
