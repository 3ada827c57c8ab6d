use super::{Api, Process, hookpost};
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use tempfile::TempDir;

pub const ADMIN_TOKEN: &str = "the-admin-token-of-the-tests";

/// What outlives a server's process: its folder and its database.
pub struct Installation {
    folder: TempDir,
}

impl Installation {
    pub async fn new() -> Arc<Self> {
        Arc::new(Self { folder: TempDir::new().unwrap() })
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub fn data(&self) -> PathBuf {
        self.folder().join("hookpost-data")
    }

    pub fn serve(&self, flags: &[&str]) -> Command {
        let mut command = hookpost(self.folder(), &["serve"]);
        command
            .args(flags)
            .env("HOOKPOST_LISTEN", "127.0.0.1:0")
            .env("HOOKPOST_ADMIN_TOKEN", ADMIN_TOKEN);
        command
    }

    /// Every byte that the database holds.
    pub async fn stored_bytes(&self) -> Vec<u8> {
        let files = std::fs::read_dir(self.data()).unwrap().map(|entry| entry.unwrap().path());
        files.flat_map(|path| std::fs::read(path).unwrap()).collect()
    }
}

pub struct Server {
    pub process: Process,
    pub api: Api,
    pub installation: Arc<Installation>,
}

impl Server {
    /// With `--dev` and the app `shop`.
    pub async fn dev() -> Self {
        Self::with(&["--dev"]).await
    }

    /// With the app `shop`.
    pub async fn with(flags: &[&str]) -> Self {
        let server = Self::of(Installation::new().await, flags).await;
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
