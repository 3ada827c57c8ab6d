//! PostgreSQL servers that a test can start, crash and fail over.

use crate::programs::{chown_to_nobody, program, psql, run, unprivileged};
use std::fs;
use std::net::TcpListener;
use std::path::Path;
use std::process::Command;
use tempfile::TempDir;

/// The password of the role `hookpost` on a [`PrivateServer`].
pub const PASSWORD: &str = "test-password";

/// A PostgreSQL server in a temporary folder, which stops when it is dropped. It resembles a
/// managed database: its role is not a superuser and needs a password, and its time zone is not
/// UTC.
pub struct PrivateServer {
    /// The port that it listens on, at 127.0.0.1.
    pub port: u16,
    folder: TempDir,
}

impl PrivateServer {
    /// Starts a server. `settings` are extra lines for `postgresql.conf`.
    pub fn start(settings: &str) -> Self {
        Self::start_with_files(settings, &[])
    }

    /// Starts a server with extra files, given as names and contents, in its data folder. They
    /// replace the server's own files of the same name.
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
        chown_to_nobody(&data);
        server.resume();
        server.as_superuser(
            "postgres",
            &format!("CREATE ROLE hookpost LOGIN CREATEDB PASSWORD '{PASSWORD}'"),
        );
        server
    }

    /// Starts a streaming standby of this server, with the same settings.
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

    /// Promotes a standby to a primary, and returns once it accepts writes.
    pub fn promote(&self) {
        run(&mut self.control(&["promote"]));
    }

    /// Returns the folder of its Unix socket.
    pub fn socket_folder(&self) -> &Path {
        self.folder.path()
    }

    /// Returns an unused port. It is below the ephemeral range, so an outgoing connection can't
    /// take it while the server is down.
    pub fn free_port() -> u16 {
        let mut ports = std::iter::repeat_with(|| rand::random_range(10_000..30_000));
        ports.find(|&port| TcpListener::bind(("127.0.0.1", port)).is_ok()).unwrap()
    }

    /// Returns a URL that connects as the role `hookpost`, which may create databases.
    pub fn url(&self) -> String {
        format!("postgres://hookpost:{PASSWORD}@127.0.0.1:{}/postgres", self.port)
    }

    /// Runs a statement as the superuser, and returns its rows.
    pub fn as_superuser(&self, database: &str, statement: &str) -> String {
        run(&mut psql(&self.superuser_address(database), statement))
    }

    fn superuser_address(&self, database: &str) -> String {
        let folder = self.folder.path().display();
        format!("host={folder} port={} user=postgres dbname={database}", self.port)
    }

    /// Returns the server's log.
    pub fn log(&self) -> String {
        fs::read_to_string(self.folder.path().join("log")).unwrap()
    }

    /// Stops the server without a checkpoint, so that it must recover from its WAL.
    pub fn crash(&self) {
        run(&mut self.control(&["stop", "--mode=immediate"]));
    }

    /// Sends SIGKILL to every process of the server.
    pub fn kill(&self) {
        let pid_file = self.folder.path().join("data/postmaster.pid");
        let postmaster = fs::read_to_string(&pid_file).unwrap().lines().next().unwrap().to_owned();
        let children = self.as_superuser(
            "postgres",
            "SELECT pid FROM pg_stat_activity WHERE pid <> pg_backend_pid()",
        );
        // It fails for a child that has ended in the meantime, and still signals the others.
        let kill = format!("kill -9 {postmaster} {}", children.replace('\n', " "));
        Command::new("sh").args(["-c", &kill]).output().unwrap();
        // Until it is reaped, the process would count as the owner of these locks.
        fs::remove_file(pid_file).unwrap();
        fs::remove_file(self.folder.path().join(format!(".s.PGSQL.{}.lock", self.port))).unwrap();
    }

    /// Starts the stopped server, and returns once it accepts connections.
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
