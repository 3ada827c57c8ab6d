//! `hookpost login`.

use crate::cli::client::ServerArguments;
use crate::cli::output::Output;
use crate::cli::record::field;
use crate::cli::{prompt, values};
use anyhow::Result;
use hookpost_server::paths::CONSOLE_PREFIX;
use hookpost_service::login::{Credentials, LoggedIn};
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Arguments {
    /// The name that you sign in with
    username: String,

    /// Read the password from this file, or from standard input if it is - [default: prompt for it]
    #[arg(long, value_name = "FILE")]
    password_file: Option<PathBuf>,

    #[command(flatten)]
    output: Output,

    #[command(flatten)]
    server: ServerArguments,
}

pub async fn run(Arguments { username, password_file, output, server }: Arguments) -> Result<()> {
    let password =
        password_file.map_or_else(prompt::password, |path| values::secret_in(&path, "password"))?;
    let credentials = Credentials { username, password };
    let login = server.anonymous()?.post(&format!("{CONSOLE_PREFIX}/login"), &credentials).await?;
    output.one_field(&login, field!(LoggedIn.access_token))
}
