use super::{Api, Process, Value, hookpost};
use hookpost_testkit::{TestDatabase, runs_on_postgres};
use rusqlite::OpenFlags;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use tempfile::TempDir;

pub const ADMIN_TOKEN: &str = "the-admin-token-of-the-tests";
pub const MASTER_KEY: &str = "dGhlIG1hc3RlciBrZXkgb2YgdGhlIHRlc3RzLi4uLi4=";

/// A server's folder and database, which survive a restart of its process.
pub struct Installation {
    folder: TempDir,
    pub postgres: Option<TestDatabase>,
}

impl Installation {
    /// Uses the database that `HOOKPOST_TEST_DATABASE` selects.
    pub fn new() -> Arc<Self> {
        Self::on(runs_on_postgres().then(TestDatabase::new))
    }

    pub fn sqlite() -> Arc<Self> {
        Self::on(None)
    }

    pub fn on(postgres: Option<TestDatabase>) -> Arc<Self> {
        Arc::new(Self { folder: TempDir::new().unwrap(), postgres })
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub fn data(&self) -> PathBuf {
        self.folder().join("hookpost-data")
    }

    /// Writes the config file, and returns the flags of a `--dev` server that reads it.
    pub fn configured(&self, toml: &str) -> [&'static str; 3] {
        std::fs::write(self.folder().join("hookpost.toml"), toml).unwrap();
        ["--dev", "--config", "hookpost.toml"]
    }

    pub fn serve(&self, flags: &[&str]) -> Command {
        let mut command = hookpost(self.folder(), &["serve"]);
        command
            .args(flags)
            .env("HOOKPOST_LISTEN", "127.0.0.1:0")
            .env("HOOKPOST_ADMIN_TOKEN", ADMIN_TOKEN);
        if let Some(database) = &self.postgres {
            command.env("HOOKPOST_DATABASE", &database.url).env("HOOKPOST_MASTER_KEY", MASTER_KEY);
        }
        command
    }

    /// The first column of each row, which must be text.
    pub fn select(&self, query: &str) -> Vec<String> {
        if let Some(database) = &self.postgres {
            return database.query(query).lines().map(Into::into).collect();
        }
        let (path, flags) = (self.data().join("hookpost.db"), OpenFlags::SQLITE_OPEN_READ_ONLY);
        let connection = rusqlite::Connection::open_with_flags(path, flags).unwrap();
        let mut statement = connection.prepare(query).unwrap();
        statement.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
    }

    pub fn execute(&self, statement: &str) {
        match &self.postgres {
            Some(database) => drop(database.query(statement)),
            None => rusqlite::Connection::open(self.data().join("hookpost.db"))
                .unwrap()
                .execute_batch(statement)
                .unwrap(),
        }
    }

    /// Returns everything in the database, as text.
    pub fn stored_text(&self) -> String {
        if let Some(database) = &self.postgres {
            let selects =
                database.tables().into_iter().map(|table| format!("SELECT * FROM {table};"));
            return database
                .query(&format!("SET bytea_output = 'escape'; {}", selects.collect::<String>()));
        }
        let files = std::fs::read_dir(self.data()).unwrap().map(|entry| entry.unwrap().path());
        let files = files.filter(|path| !path.ends_with("hookpost.reserve"));
        String::from_utf8_lossy(
            &files.flat_map(|path| std::fs::read(path).unwrap()).collect::<Vec<_>>(),
        )
        .into()
    }
}

pub struct Server {
    pub process: Process,
    pub api: Api,
    pub installation: Arc<Installation>,
}

impl Server {
    /// Starts a server with `--dev` and the app `shop`.
    pub async fn dev() -> Self {
        Self::with(&["--dev"]).await
    }

    /// Starts a server with these flags and the app `shop`.
    pub async fn with(flags: &[&str]) -> Self {
        Self::with_shop(Installation::new(), flags).await
    }

    /// Starts a server with `--dev`, the app `shop` and this config file.
    pub async fn configured(toml: &str) -> Self {
        let installation = Installation::new();
        let flags = installation.configured(toml);
        Self::with_shop(installation, &flags).await
    }

    pub async fn with_shop(installation: Arc<Installation>, flags: &[&str]) -> Self {
        let server = Self::of(installation, flags).await;
        server.create_app("shop").await;
        server
    }

    pub async fn of(installation: Arc<Installation>, flags: &[&str]) -> Self {
        let mut command = installation.serve(flags);
        Self::run(installation, &mut command).await
    }

    pub async fn run(installation: Arc<Installation>, command: &mut Command) -> Self {
        let mut process = Process::spawn(command);
        let api = Api::new(process.prints("listening on ").await);
        Self { process, api, installation }
    }

    pub async fn restart(mut self, flags: &[&str]) -> Self {
        self.process.terminate().await;
        Self::of(self.installation, flags).await
    }

    pub async fn crash_and_restart(mut self) -> Self {
        self.process.kill();
        Self::of(self.installation, &["--dev"]).await
    }
}

impl Deref for Server {
    type Target = Api;

    fn deref(&self) -> &Api {
        &self.api
    }
}

/// A command that talks to this server, as its admin.
pub fn client(server: &Server, arguments: &[&str]) -> Command {
    let mut command = hookpost(server.installation.folder(), arguments);
    command.env("HOOKPOST_URL", &server.url).env("HOOKPOST_TOKEN", ADMIN_TOKEN);
    command
}

/// Like [`client`], for a line as a shell would split it.
pub fn command(server: &Server, line: &str) -> Command {
    let words = shlex::split(line).unwrap();
    client(server, &words.iter().map(String::as_str).collect::<Vec<_>>())
}

pub async fn run(server: &Server, line: &str) -> String {
    Process::succeeds(&mut command(server, line)).await.stdout().trim_end().into()
}

pub async fn json_of(server: &Server, line: &str) -> Value {
    serde_json::from_str(&run(server, &format!("{line} --json")).await).unwrap()
}
