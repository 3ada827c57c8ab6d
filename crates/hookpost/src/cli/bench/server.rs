//! Starts the server under test: this program as a child process, with default settings and
//! `--dev`.

use super::peers::Identity;
use super::relay::Delay;
use anyhow::{Context, bail};
use base64::prelude::{BASE64_STANDARD, Engine};
use hookpost_core::secret::Secret;
use std::cell::{Cell, RefCell};
use std::io::{BufRead, BufReader, Write};
use std::net::SocketAddr;
use std::path::Path;
use std::process::{Child, ChildStderr, Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::JoinHandle;
use std::time::Duration;
use tempfile::TempDir;

/// Part of the warning that the server logs when its lease expires.
const LEASE_EXPIRED: &str = "lease has expired";
const WATCH_INTERVAL: Duration = Duration::from_millis(100);

/// No real installation has this key, which is how the benchmark recognises a real database.
pub fn master_key() -> Secret {
    Secret::new(BASE64_STANDARD.encode(b"the key of a benchmark, no other"))
}

/// A running server. Dropping it stops the process and removes its folder.
pub struct Server {
    pub address: SocketAddr,
    pub token: Secret,
    /// The URL of its PostgreSQL database, if it has one.
    pub database: Option<Secret>,
    /// A certificate for the receiver, which this server trusts.
    pub identity: Identity,
    /// The time that is added to its round trips to the database.
    pub delay: Delay,
    has_lease_expired: Arc<AtomicBool>,
    peak_memory_kib: Cell<Option<u64>>,
    // Fields are dropped in order, and the process must exit before its folder is removed.
    process: RefCell<Process>,
    _folder: TempDir,
}

struct Process {
    child: Child,
    log_reader: Option<JoinHandle<()>>,
}

impl Drop for Process {
    fn drop(&mut self) {
        // Its data is thrown away, so there is no reason to wait for attempts in progress.
        let _ = self.child.kill();
        let _ = self.child.wait();
        let _ = self.log_reader.take().map(JoinHandle::join);
    }
}

impl Server {
    pub async fn start(
        parent: &Path,
        database: Option<&Secret>,
        delay: Delay,
    ) -> anyhow::Result<Self> {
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
        command.env("HOOKPOST_MASTER_KEY", master_key().expose());
        match database {
            Some(url) => command.env("HOOKPOST_DATABASE", url.expose()),
            None => command.arg("--data").arg(folder.path()),
        };
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        let mut output = BufReader::new(child.stdout.take().expect("it is piped")).lines();
        let has_lease_expired = Arc::new(AtomicBool::new(false));
        let log = child.stderr.take().expect("it is piped");
        let log_reader = Some(read_log(log, has_lease_expired.clone()));
        let process = RefCell::new(Process { child, log_reader });
        let first_line = tokio::task::spawn_blocking(move || output.next()).await?.transpose()?;
        let Some((_, address)) = first_line.as_deref().and_then(|line| line.split_once("http://"))
        else {
            bail!("the benchmark's server didn't start");
        };
        Ok(Self {
            address: address.parse()?,
            token,
            database: database.cloned(),
            identity,
            delay,
            has_lease_expired,
            peak_memory_kib: Cell::default(),
            process,
            _folder: folder,
        })
    }

    pub fn has_lease_expired(&self) -> bool {
        self.has_lease_expired.load(Ordering::Relaxed)
    }

    /// Returns the most memory that has been resident since the server started. Only Linux reports
    /// it. If the server has exited, it returns the last figure that was read.
    pub fn peak_memory_mib(&self) -> Option<u64> {
        let path = format!("/proc/{}/status", self.process.borrow().child.id());
        let peak = std::fs::read_to_string(path).ok().and_then(|status| {
            status.split_once("VmHWM:")?.1.split_whitespace().next()?.parse().ok()
        });
        self.peak_memory_kib.set(self.peak_memory_kib.get().max(peak));
        self.peak_memory_kib.get().map(|kib| kib / 1024)
    }

    /// Resolves if the server exits by itself. Until then, it keeps reading the peak memory.
    pub async fn exited(&self) -> ExitStatus {
        loop {
            if let Ok(Some(status)) = self.process.borrow_mut().child.try_wait() {
                return status;
            }
            self.peak_memory_mib();
            tokio::time::sleep(WATCH_INTERVAL).await;
        }
    }
}

/// Copies the server's log to standard error, and notes whether its lease expires.
fn read_log(log: ChildStderr, has_lease_expired: Arc<AtomicBool>) -> JoinHandle<()> {
    std::thread::spawn(move || {
        for line in BufReader::new(log).lines().map_while(Result::ok) {
            has_lease_expired.fetch_or(line.contains(LEASE_EXPIRED), Ordering::Relaxed);
            let _ = writeln!(std::io::stderr(), "{line}");
        }
    })
}
