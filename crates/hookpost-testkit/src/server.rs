use crate::database::psql;
use std::fs;
use std::net::TcpListener;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use tempfile::TempDir;

pub const PASSWORD: &str = "test-password";
const NOBODY: u32 = 65534;

/// A server like a managed one: its role is no superuser and needs a password, and it isn't on UTC.
pub struct PrivateServer {
    pub port: u16,
    folder: TempDir,
}

/// From `HOOKPOST_TEST_POSTGRES_BIN`, else the newest of Debian's, else from the `PATH`.
pub(crate) fn program(name: &str) -> PathBuf {
    let debian = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    let newest = debian
        .map(|version| version.path().join("bin"))
        .filter(|bin| bin.join("initdb").exists())
        .max();
    std::env::var_os("HOOKPOST_TEST_POSTGRES_BIN")
        .map(PathBuf::from)
        .or(newest)
        .unwrap_or_default()
        .join(name)
}

pub(crate) fn run(command: &mut Command) -> String {
    let output = command
        .output()
        .unwrap_or_else(|error| panic!("{command:?}: {error}; scripts/test installs PostgreSQL"));
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// As root, gives the folder and its files to the user that servers run as.
fn hand_over(folder: &Path) {
    if rustix::process::geteuid().is_root() {
        for entry in
            fs::read_dir(folder).unwrap().flatten().map(|entry| entry.path()).chain([folder.into()])
        {
            // A file of a running server may be gone by now.
            let _ = std::os::unix::fs::chown(entry, Some(NOBODY), Some(NOBODY));
        }
    }
}

/// PostgreSQL and PgBouncer refuse to run as root.
pub fn unprivileged(program: impl AsRef<Path>, folder: &Path) -> Command {
    let mut command = Command::new(program.as_ref());
    if rustix::process::geteuid().is_root() {
        hand_over(folder);
        command.uid(NOBODY).gid(NOBODY);
    }
    command.current_dir(folder);
    command
}

impl PrivateServer {
    /// `settings` are further lines of `postgresql.conf`.
    pub fn start(settings: &str) -> Self {
        Self::start_with_files(settings, &[])
    }

    /// The files go into the data folder, where they may replace the server's own.
    pub fn start_with_files(settings: &str, files: &[(&str, &str)]) -> Self {
        let server = Self { port: Self::free_port(), folder: TempDir::new().unwrap() };
        let options = [
            "--username=postgres",
            "--auth-local=trust",
            "--auth-host=scram-sha-256",
            "--encoding=UTF8",
        ];
        run(unprivileged(program("initdb"), server.folder.path()).args(options).args([
            "--locale=C",
            "--no-sync",
            "data",
        ]));
        let config = format!(
            "port = {}\nlisten_addresses = '127.0.0.1'\nunix_socket_directories = '{}'\n\
             timezone = 'Asia/Kathmandu'\nmax_connections = 300\n{settings}\n",
            server.port,
            server.folder.path().display(),
        );
        let data = server.folder.path().join("data");
        for (name, text) in [("postgresql.conf", config.as_str())].iter().chain(files) {
            fs::write(data.join(name), text).unwrap();
            fs::set_permissions(
                data.join(name),
                std::os::unix::fs::PermissionsExt::from_mode(0o600),
            )
            .unwrap();
        }
        hand_over(&data);
        server.resume();
        server.as_superuser(
            "postgres",
            &format!("CREATE ROLE hookpost LOGIN CREATEDB PASSWORD '{PASSWORD}'"),
        );
        server
    }

    /// A streaming standby of this server, with the same settings.
    pub fn standby(&self) -> Self {
        let standby = Self { port: Self::free_port(), folder: TempDir::new().unwrap() };
        let folder = standby.folder.path();
        run(unprivileged(program("pg_basebackup"), folder)
            .args(["--pgdata=data", "--write-recovery-conf", "--checkpoint=fast", "--no-sync"])
            .args(["--dbname", &self.superuser_address("postgres")]));
        let config = folder.join("data/postgresql.conf");
        let own =
            format!("port = {}\nunix_socket_directories = '{}'\n", standby.port, folder.display());
        fs::write(&config, fs::read_to_string(&config).unwrap() + &own).unwrap();
        standby.resume();
        standby
    }

    /// Makes a standby a primary, and returns once it accepts writes.
    pub fn promote(&self) {
        run(&mut self.control(&["promote"]));
    }

    /// The folder of its Unix socket.
    pub fn socket_folder(&self) -> &Path {
        self.folder.path()
    }

    /// Below the range that the kernel hands out, so no connection takes it while the server is down.
    pub fn free_port() -> u16 {
        let mut ports = std::iter::repeat_with(|| rand::random_range(10_000..30_000));
        ports.find(|&port| TcpListener::bind(("127.0.0.1", port)).is_ok()).unwrap()
    }

    pub fn url(&self) -> String {
        format!("postgres://hookpost:{PASSWORD}@127.0.0.1:{}/postgres", self.port)
    }

    pub fn as_superuser(&self, database: &str, statement: &str) -> String {
        run(&mut psql(&self.superuser_address(database), statement))
    }

    fn superuser_address(&self, database: &str) -> String {
        let folder = self.folder.path().display();
        format!("host={folder} port={} user=postgres dbname={database}", self.port)
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.folder.path().join("log")).unwrap()
    }

    /// Ends it with no checkpoint, so that it must recover from its WAL.
    pub fn crash(&self) {
        run(&mut self.control(&["stop", "--mode=immediate"]));
    }

    pub fn resume(&self) {
        run(&mut self.control(&["start", "--log=log"]));
    }

    fn control(&self, arguments: &[&str]) -> Command {
        let mut command = unprivileged(program("pg_ctl"), self.folder.path());
        command.args(["--pgdata=data", "--wait"]).args(arguments);
        command
    }
}

impl Drop for PrivateServer {
    fn drop(&mut self) {
        let _ = self.control(&["stop", "--mode=immediate"]).output();
    }
}
