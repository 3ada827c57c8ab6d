//! A temporary PostgreSQL database for one test.

use crate::programs::{program, psql, run};
use std::process::Command;
use url::Url;

/// The environment variable with the URL of a server on which the tests may create databases.
pub const SERVER_VARIABLE: &str = "HOOKPOST_TEST_POSTGRES";

/// Returns whether the tests that support both databases should use PostgreSQL.
pub fn runs_on_postgres() -> bool {
    match std::env::var("HOOKPOST_TEST_DATABASE").as_deref() {
        Ok("postgres") => true,
        Ok("sqlite") | Err(_) => false,
        Ok(other) => panic!("HOOKPOST_TEST_DATABASE must be sqlite or postgres, not {other}"),
    }
}

/// A database that starts empty, and is deleted when this value is dropped.
pub struct TestDatabase {
    /// The URL that connects to this database.
    pub url: String,
    server_url: String,
    name: String,
}

impl TestDatabase {
    /// Creates a database on the server that all tests share.
    pub fn new() -> Self {
        let server = std::env::var(SERVER_VARIABLE);
        Self::on(&server.unwrap_or_else(|_| {
            panic!("this test needs PostgreSQL: run scripts/test, or set {SERVER_VARIABLE}")
        }))
    }

    /// Creates a database on the given server.
    pub fn on(server_url: &str) -> Self {
        let name = format!("hookpost_test_{:016x}", rand::random::<u64>());
        run(&mut psql(server_url, &format!("CREATE DATABASE {name}")));
        let mut url = Url::parse(server_url).unwrap();
        url.set_path(&name);
        Self { url: url.into(), server_url: server_url.into(), name }
    }

    /// Runs a statement. Returns a line for each row, with `|` between its columns.
    pub fn query(&self, statement: &str) -> String {
        run(&mut psql(&self.url, statement)).trim_end().into()
    }

    /// Returns a dump in plain SQL, which any user can restore.
    pub fn dump(&self) -> String {
        let flags = ["--no-owner", "--no-privileges", "--inserts", "--dbname", &self.url];
        let dump = run(Command::new(program("pg_dump")).args(flags));
        // Only recent versions of psql understand these lines.
        let is_guard =
            |line: &&str| line.starts_with("\\restrict") || line.starts_with("\\unrestrict");
        dump.lines().filter(|line| !is_guard(line)).collect::<Vec<_>>().join("\n")
    }

    /// Loads a file that contains the result of [`Self::dump`].
    pub fn restore(&self, dump: &std::path::Path) {
        run(psql(&self.url, "").args(["--set", "ON_ERROR_STOP=1", "--file"]).arg(dump));
    }

    /// Returns the names of its tables.
    pub fn tables(&self) -> Vec<String> {
        self.query("SELECT tablename FROM pg_tables WHERE schemaname = current_schema()")
            .lines()
            .map(Into::into)
            .collect()
    }
}

impl Default for TestDatabase {
    fn default() -> Self {
        Self::new()
    }
}

impl Drop for TestDatabase {
    fn drop(&mut self) {
        let _ =
            psql(&self.server_url, &format!("DROP DATABASE {} WITH (FORCE)", self.name)).output();
    }
}
