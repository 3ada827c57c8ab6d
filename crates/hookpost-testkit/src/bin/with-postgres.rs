//! Runs the command in its arguments with `HOOKPOST_TEST_POSTGRES` set. If the variable is not set
//! already, it starts a private PostgreSQL server for as long as the command runs.

use hookpost_testkit::{PrivateServer, SERVER_VARIABLE};
use std::process::{Command, ExitCode};

fn main() -> ExitCode {
    let mut arguments = std::env::args_os().skip(1);
    let mut command = Command::new(arguments.next().expect("a command to run"));
    // Dropping a test's database would sync those of all the others. A test that crashes PostgreSQL
    // starts a server of its own.
    let private =
        std::env::var_os(SERVER_VARIABLE).is_none().then(|| PrivateServer::start("fsync = off"));
    if let Some(server) = &private {
        command.env(SERVER_VARIABLE, server.url());
    }
    if command.args(arguments).status().unwrap().success() {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    }
}
