//! Tests the setups of managed PostgreSQL services: TLS and connection poolers.

use super::*;
use hookpost_testkit::{PASSWORD, PrivateServer, unprivileged};

#[tokio::test]
async fn tls_follows_sslmode_and_the_password_can_come_from_a_file() {
    let (authority, stranger) = (Authority::new(), Authority::new());
    let identity = authority.issue("localhost", |_| {});
    let files = [
        ("server.crt", &*identity.certificate.pem()),
        ("server.key", &identity.key.serialize_pem()),
        ("pg_hba.conf", "local all all trust\nhostssl all all all scram-sha-256\n"),
    ];
    let postgres = PrivateServer::start_with_files("ssl = on", &files);
    let installation = Installation::sqlite();
    std::fs::write(installation.folder().join("password"), format!("\u{feff}{PASSWORD}\r\n"))
        .unwrap();
    let (right, wrong) = (authority.path(), stranger.path());

    for (host, query, refusal) in [
        ("localhost", format!("sslmode=verify-full&sslrootcert={right}"), None),
        ("127.0.0.1", format!("sslmode=verify-ca&sslrootcert={right}"), None),
        ("127.0.0.1", "sslmode=require&application_name=mine".into(), None),
        ("127.0.0.1", String::new(), None),
        (
            "127.0.0.1",
            format!("sslmode=verify-full&sslrootcert={right}"),
            Some("not valid for name"),
        ),
        (
            "localhost",
            format!("sslmode=require&sslrootcert={wrong}"),
            Some("invalid peer certificate"),
        ),
        ("localhost", "sslmode=verify-full".into(), Some("invalid peer certificate")),
        ("localhost", "sslmode=disable".into(), Some("no encryption")),
        ("localhost", "sslmode=always".into(), Some("sslmode must be")),
        ("localhost", "colour=red".into(), Some("colour")),
    ] {
        let url = format!(
            "postgres://hookpost@{host}:{}/hookpost{}{query}",
            postgres.port,
            if query.is_empty() { "" } else { "?" }
        );
        postgres.as_superuser("postgres", "DROP DATABASE IF EXISTS hookpost WITH (FORCE)");
        postgres.as_superuser("postgres", "CREATE DATABASE hookpost OWNER hookpost");
        let mut command = installation.serve(&[
            "--database",
            &url,
            "--database-password-file",
            "password",
            "--master-key",
            MASTER_KEY,
        ]);
        match refusal {
            None => Server::run(installation.clone(), &mut command).await.create_app("shop").await,
            Some(words) => assert_mentions(&Process::fails(&mut command).await, words),
        }
    }
    let url = format!("postgres://hookpost:hush@localhost:{}/hookpost", postgres.port);
    let said =
        Process::fails(&mut installation.serve(&["--database", &url, "--master-key", MASTER_KEY]))
            .await;
    assert!(said.contains("password authentication failed") && !said.contains("hush"), "{said}");
}

#[tokio::test]
async fn it_works_behind_pgbouncer_in_transaction_mode() {
    let postgres = PrivateServer::start("");
    let installation = Installation::on(Some(TestDatabase::on(&postgres.url())));
    let (folder, port) = (tempfile::tempdir().unwrap(), PrivateServer::free_port());
    let config = format!(
        "[databases]\n* = host=127.0.0.1 port={}\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\n\
         unix_socket_dir =\nauth_type = scram-sha-256\nauth_file = users\npool_mode = transaction\n\
         default_pool_size = 3\nserver_round_robin = 1\n",
        postgres.port
    );
    std::fs::write(folder.path().join("pgbouncer.ini"), config).unwrap();
    std::fs::write(folder.path().join("users"), format!("\"hookpost\" \"{PASSWORD}\"\n")).unwrap();
    let _pooler = Process::spawn(unprivileged("pgbouncer", folder.path()).arg("pgbouncer.ini"));
    eventually("PgBouncer", async || std::net::TcpStream::connect(("127.0.0.1", port)).ok()).await;

    let direct = &installation.postgres.as_ref().unwrap().url;
    let pooled = direct.replace(&format!(":{}/", postgres.port), &format!(":{port}/"));
    let folder = installation.folder();
    let schema = Process::succeeds(&mut hookpost(folder, &["outbox", "schema"])).await.stdout();
    installation.postgres.as_ref().unwrap().query(&schema);
    let mut relay = hookpost(folder, &["outbox", "run", "--from", &pooled, "--token", "unused"]);
    assert_mentions(&Process::fails(&mut relay).await, "not through a pooler");

    let flags = ["--dev", "--database", &pooled, "--database-direct", direct];
    let mut nodes = join_all((0..2).map(|_| Server::of(installation.clone(), &flags))).await;
    balanced(&nodes[0], 2).await;
    let receiver = Receiver::answering(200).await;
    create_apps(&nodes[0], 8, &receiver).await;
    let load = Load::new(8, &nodes);
    load.clone().publish(sized(400, 20_000)).await;
    assert_eq!(load.all_arrive(&nodes[1], &receiver).await, 0);
    for node in &mut nodes {
        node.process.terminate().await;
        assert!(
            !node.process.stderr().contains("WARN") && !node.process.stderr().contains("ERROR")
        );
    }

    assert_mentions(
        &Process::fails(&mut installation.serve(&flags[..3])).await,
        "--database-direct",
    );
}
