//! `hookpost bench`. It starts its own server and receiver, so no traffic leaves this machine.

mod load;
mod peers;
mod scenario;
mod server;

use super::exit::Exit;
use super::output::Output;
use super::record::Record;
use super::signals::first_of;
use super::table::{Columns, Table};
use super::terminal;
use clap::ValueEnum;
use hookpost_core::secret::Secret;
use load::Load;
use scenario::{LoadArguments, Scenario};
use server::Server;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use tokio::signal::unix::SignalKind;

const COLUMNS: Columns = &["scenario", "eventCount", "deliveredPerSecond", "p50Ms", "p99Ms"];

#[derive(clap::Args)]
pub struct Arguments {
    /// The scenarios to measure [default: all]
    scenarios: Vec<Scenario>,

    #[command(flatten)]
    load: LoadArguments,

    /// How many times to run each scenario. The run with the median rate is shown
    #[arg(long, value_name = "COUNT", default_value = "3")]
    runs: NonZeroUsize,

    /// The folder for the temporary database. Choose one on the disk that you will use in
    /// production
    #[arg(long, value_name = "DIR", default_value = ".")]
    folder: PathBuf,

    /// Use this PostgreSQL database instead of SQLite. It must be one that you can drop afterwards
    #[arg(long, value_name = "URL")]
    database: Option<Secret>,

    #[command(flatten)]
    output: Output,
}

pub async fn run(arguments: Arguments) -> anyhow::Result<()> {
    if cfg!(debug_assertions) {
        terminal::note("This is a debug build, which is many times slower than a release build.");
    }
    let stop = first_of(&[SignalKind::interrupt(), SignalKind::terminate()])?;
    // In both cases the server is dropped, which stops it and removes its folder.
    tokio::select! {
        measured = measure_all(&arguments) => measured,
        () = stop => Err(Exit::Interrupted.error("interrupted")),
    }
}

async fn measure_all(arguments: &Arguments) -> anyhow::Result<()> {
    let chosen = Some(&arguments.scenarios[..]).filter(|chosen| !chosen.is_empty());
    let scenarios = chosen.unwrap_or(Scenario::value_variants());
    let bar = terminal::progress_bar("{wide_bar} {pos}/{len} runs, {msg}");
    bar.set_length(scenarios.len().saturating_mul(arguments.runs.get()) as u64);
    let mut results = Vec::new();
    for scenario in scenarios {
        bar.set_message(scenario.name());
        let server = Server::start(&arguments.folder, arguments.database.as_ref()).await?;
        let mut runs = Vec::new();
        for _ in 0..arguments.runs.get() {
            // The run is spawned so that it shares a worker thread with its connections.
            let load = Load::prepare(&server, scenario.workload(&arguments.load)).await?;
            runs.push(tokio::spawn(load.run()).await??);
            bar.inc(1);
        }
        runs.sort_by_key(|run| run.delivered_per_second);
        results.push(Record::of(&runs[runs.len() / 2]).with("scenario", Some(scenario.name())));
    }
    drop(bar);
    let mut listing = arguments.output.list(Table::new(COLUMNS));
    listing.add(&results)?;
    listing.end()
}
