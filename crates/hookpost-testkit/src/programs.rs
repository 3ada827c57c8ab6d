//! Finds and runs PostgreSQL's programs.

use std::fs;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

const NOBODY: u32 = 65534;

/// Returns the path of a PostgreSQL program. It looks in `HOOKPOST_TEST_POSTGRES_BIN`, then in the
/// newest Debian installation, and then in `PATH`.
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

/// Runs a command and returns its standard output. It panics if the command fails.
pub(crate) fn run(command: &mut Command) -> String {
    let output = command
        .output()
        .unwrap_or_else(|error| panic!("{command:?}: {error}; scripts/test installs PostgreSQL"));
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// When the tests run as root, makes `nobody` the owner of the folder and its files.
pub(crate) fn chown_to_nobody(folder: &Path) {
    if rustix::process::geteuid().is_root() {
        for entry in
            fs::read_dir(folder).unwrap().flatten().map(|entry| entry.path()).chain([folder.into()])
        {
            // A running server may have deleted the file since it was listed.
            let _ = std::os::unix::fs::chown(entry, Some(NOBODY), Some(NOBODY));
        }
    }
}

/// Returns a command that runs in `folder`, and as `nobody` if the tests run as root. PostgreSQL
/// and PgBouncer don't start as root.
pub fn unprivileged(program: impl AsRef<Path>, folder: &Path) -> Command {
    let mut command = Command::new(program.as_ref());
    if rustix::process::geteuid().is_root() {
        chown_to_nobody(folder);
        command.uid(NOBODY).gid(NOBODY);
    }
    command.current_dir(folder);
    command
}

/// Returns a command that runs `statement` and prints only its rows.
pub(crate) fn psql(url: &str, statement: &str) -> Command {
    let mut command = Command::new(program("psql"));
    command.args([
        "--no-psqlrc",
        "--no-align",
        "--tuples-only",
        "--quiet",
        "--dbname",
        url,
        "--command",
        statement,
    ]);
    command
}
