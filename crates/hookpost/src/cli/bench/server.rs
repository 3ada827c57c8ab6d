//! Starts the server under test: this program as a child process, with default settings and
//! `--dev`.

use super::peers::Identity;
use anyhow::{Context, bail};
use base64::prelude::{BASE64_STANDARD, Engine};
use hookpost_core::secret::Secret;
use std::io::{BufRead, BufReader};
use std::net::SocketAddr;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use tempfile::TempDir;

/// No real installation has this key, so the benchmark can't start on a real database by mistake.
const MASTER_KEY: &[u8; 32] = b"the key of a benchmark, no other";

/// A running server. Dropping it stops the process and removes its folder.
pub struct Server {
    pub address: SocketAddr,
    pub token: Secret,
    /// A certificate for the receiver, which this server trusts.
    pub identity: Identity,
    // Fields are dropped in order, and the process must exit before its folder is removed.
    _process: Process,
    _folder: TempDir,
}

struct Process(Child);

impl Drop for Process {
    fn drop(&mut self) {
        // A graceful shutdown releases the cluster's shards, which the next scenario's server
        // needs.
        let _ = rustix::process::kill_process(
            rustix::process::Pid::from_child(&self.0),
            rustix::process::Signal::TERM,
        );
        let _ = self.0.wait();
    }
}

impl Server {
    pub async fn start(parent: &Path, database: Option<&Secret>) -> anyhow::Result<Self> {
        let folder = TempDir::with_prefix_in("hookpost-bench-", parent);
        let folder = folder.with_context(|| format!("can't write to {}", parent.display()))?;
        let (identity, trusted) = (Identity::new()?, folder.path().join("receiver.pem"));
        std::fs::write(&trusted, &identity.pem)?;
        let token = Secret::new(hex::encode(rand::random::<[u8; 32]>()));

        let mut command = Command::new(std::env::current_exe()?);
        command.args(["serve", "--dev", "--listen", "127.0.0.1:0", "--log-level", "warn"]);
        command
            .arg("--ca-cert")
            .arg(trusted)
            .env_clear()
            .env("HOOKPOST_ADMIN_TOKEN", token.expose());
        command.env("HOOKPOST_MASTER_KEY", BASE64_STANDARD.encode(MASTER_KEY));
        match database {
            Some(url) => command.env("HOOKPOST_DATABASE", url.expose()),
            None => command.arg("--data").arg(folder.path()),
        };
        let mut process = Process(command.stdout(Stdio::piped()).spawn()?);
        let mut output = BufReader::new(process.0.stdout.take().expect("it is piped")).lines();
        let first_line = tokio::task::spawn_blocking(move || output.next()).await?.transpose()?;
        let Some((_, address)) = first_line.as_deref().and_then(|line| line.split_once("http://"))
        else {
            bail!("the benchmark's server didn't start");
        };
        Ok(Self { address: address.parse()?, token, identity, _process: process, _folder: folder })
    }
}
