//! `hookpost bench`. It starts its own server and receiver, so no traffic leaves this machine.

mod client;
mod harness;
mod isolation;
mod load;
mod outbox;
mod peers;
mod relay;
mod scenario;
mod server;
mod speed;

use super::manage::example;
use super::output::Output;
use super::terminal;
use harness::{Harness, StorageArguments};

#[derive(clap::Args)]
#[command(disable_help_subcommand = true)]
pub struct Arguments {
    #[command(subcommand)]
    command: Option<Command>,

    #[command(flatten)]
    speed: speed::Arguments,

    #[command(flatten)]
    storage: StorageArguments,

    #[command(flatten)]
    output: Output,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Measure how much one tenant's load delays another tenant's events
    #[command(after_help = example("bench isolation many-batches drain --scale 0.1"))]
    Isolation(isolation::Arguments),
}

pub async fn run(arguments: Arguments) -> anyhow::Result<()> {
    if cfg!(debug_assertions) {
        terminal::note("This is a debug build, which is many times slower than a release build.");
    }
    let Arguments { command, speed, storage, output } = arguments;
    let harness = Harness::new(storage).await?;
    match command {
        Some(Command::Isolation(isolation)) => isolation::run(isolation, harness, &output).await,
        None => speed::run(speed, harness, &output).await,
    }
}
