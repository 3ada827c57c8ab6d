use super::prelude::*;
use crate::cli::client::ServerArguments;
use crate::cli::output::Output;
use crate::cli::prompt;
use hookpost_server::paths::CONSOLE_PREFIX;

#[derive(clap::Args)]
pub struct Arguments {
    /// The name that you sign in with
    username: String,

    /// A file with the password. - is standard input [default: ask]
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
    let credentials = Record::default()
        .with("username", Some(username))
        .with("password", Some(password.expose()));
    let login = server.anonymous()?.post(&format!("{CONSOLE_PREFIX}/login"), &credentials).await?;
    output.one_field(&login, "accessToken")
}
