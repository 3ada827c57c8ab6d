//! URLs and certificates that `psql` accepts. The test databases are made by `psql`, through the
//! very URL that the node then gets.

use super::*;
use hookpost_testkit::{PASSWORD, PrivateServer};
use std::process::Command;

/// The commands of PostgreSQL's manual, under "Creating Certificates". With OpenSSL before 3.2, the
/// leaves are of X.509 version 1. None has an alternative name.
const MAKE_CERTIFICATES: &str = r#"set -e
printf '[v3_ca]\nbasicConstraints = critical,CA:true\n' >ca.cnf
request() { openssl req -new -nodes -text -out $1.csr -keyout $1.key -subj /CN=$2; chmod og-rwx $1.key; }
sign() { name=$1; shift; openssl x509 -req -in $name.csr -text -days 365 -out $name.crt "$@"; }
for root in root stranger; do
  request $root root.example && sign $root -extfile ca.cnf -extensions v3_ca -signkey $root.key
done
request intermediate intermediate.example
sign intermediate -extfile ca.cnf -extensions v3_ca -CA root.crt -CAkey root.key -CAcreateserial
request server localhost && sign server -CA intermediate.crt -CAkey intermediate.key -CAcreateserial
cat intermediate.crt >>server.crt
request client hookpost && sign client -CA root.crt -CAkey root.key -CAcreateserial
openssl pkcs8 -topk8 -in client.key -outform DER -nocrypt -out client.pk8
openssl pkey -in client.key -aes256 -passout pass:hush -out locked.key
openssl req -new -x509 -days 365 -nodes -text -out own.crt -keyout own.key -subj /CN=localhost"#;

async fn starts(url: &str) {
    let installation = Installation::on(Some(TestDatabase::on(url)));
    Server::with_shop(installation, &[]).await;
}

async fn is_refused(url: &str, words: &str) {
    let mut serve = Installation::sqlite().serve(&["--database", url, "--master-key", MASTER_KEY]);
    let said = Process::fails(serve.current_dir("/")).await;
    assert!(said.contains(words) && !said.contains("hush"), "{url}: {said}");
}

#[tokio::test]
async fn the_certificates_of_postgresqls_manual_work_on_both_sides() {
    let folder = tempfile::tempdir().unwrap();
    Process::succeeds(Command::new("sh").args(["-c", MAKE_CERTIFICATES]).current_dir(&folder))
        .await;
    let read = |name: &str| std::fs::read_to_string(folder.path().join(name)).unwrap();
    let names = ["server.crt", "server.key", "root.crt", "own.crt", "own.key"];
    let texts = names.map(read);
    let mut files: Vec<_> = names.into_iter().zip(texts.iter().map(String::as_str)).collect();
    files.push(("pg_hba.conf", "local all all trust\nhostssl all all all cert\n"));
    let postgres = PrivateServer::start_with_files("ssl = on\nssl_ca_file = 'root.crt'", &files);
    let url = |host: &str, query: &str| {
        let query = format!("sslcert=~client.crt&sslkey=~client.key&{query}");
        let query = query.replace('~', &format!("{}/", folder.path().display()));
        format!("postgres://hookpost@{host}:{}/postgres?{query}", postgres.port)
    };

    let full = "sslmode=verify-full&sslrootcert=~root.crt";
    starts(&url("127.0.0.1", "gssencmode=disable&target_session_attrs=primary")).await;
    starts(&url("127.0.0.1", "sslmode=verify-ca&sslrootcert=~root.crt&sslkey=~client.pk8")).await;
    starts(&url("localhost", &format!("{full}&ssl_max_protocol_version=TLSv1.2"))).await;
    starts(&url("localhost", &format!("{full}&hostaddr=127.0.0.1&sslsni=0"))).await;
    for (query, words) in [
        (full, "NotValidForName"),
        ("sslmode=verify-ca&sslrootcert=~stranger.crt", "UnknownIssuer"),
        ("sslmode=prefer&sslrootcert=~stranger.crt", "UnknownIssuer"),
        ("sslmode=verify-full", "UnknownIssuer"),
        ("sslcertmode=disable", "requires a valid client certificate"),
        ("sslkey=~server.key", "is not the key of sslcert"),
        ("sslkey=~locked.key&sslpassword=hush", "sslpassword is not supported"),
        ("sslcert=~missing.crt", "can't use sslcert"),
    ] {
        is_refused(&url("127.0.0.1", query), words).await;
    }

    // A running node takes a renewed root from the same file when it connects again.
    let trusted = folder.path().join("trusted.crt");
    std::fs::write(&trusted, read("root.crt")).unwrap();
    let following = url("localhost", "sslmode=verify-full&sslrootcert=~trusted.crt");
    let node = Server::with_shop(Installation::on(Some(TestDatabase::on(&following))), &[]).await;
    postgres.as_superuser("postgres", "ALTER SYSTEM SET ssl_cert_file = 'own.crt'");
    postgres.as_superuser("postgres", "ALTER SYSTEM SET ssl_key_file = 'own.key'");
    postgres.crash();
    std::fs::write(&trusted, read("own.crt")).unwrap();
    postgres.resume();
    let is_ready = async || node.raw("GET", "/readyz", "").await.status == 200;
    eventually("a new connection", async || is_ready().await.then_some(())).await;
    is_refused(&url("127.0.0.1", "sslmode=verify-full&sslrootcert=~own.crt"), "not valid for name")
        .await;
}

#[tokio::test]
async fn sockets_password_files_and_a_server_that_refuses_tls_work() {
    let identity = Authority::new().issue("localhost", |_| {});
    let files = [
        ("server.crt", &*identity.certificate.pem()),
        ("server.key", &identity.key.serialize_pem()),
        ("pg_hba.conf", "local all all trust\nhostnossl all all all scram-sha-256\n"),
    ];
    let postgres = PrivateServer::start_with_files("ssl = on", &files);
    let (port, socket) = (postgres.port, postgres.socket_folder().display());
    let passfile = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&passfile, format!("127.0.0.1:{port}:*:hookpost:{PASSWORD}\n")).unwrap();

    starts(&format!(
        "postgres:///postgres?host={socket}&port={port}&user=hookpost&sslmode=require"
    ))
    .await;
    let url = format!(
        "postgres://hookpost@127.0.0.1:{port}/postgres?passfile={}",
        passfile.path().display()
    );
    starts(&url).await;
    is_refused(&format!("{url}&ssl=true"), "no pg_hba.conf entry").await;
}
