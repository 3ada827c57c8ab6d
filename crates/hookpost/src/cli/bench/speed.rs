//! Measures throughput and latency in the chosen scenarios, and prints a row for each.

use super::harness::Harness;
use super::load::Load;
use super::scenario::{LoadArguments, Scenario};
use crate::cli::output::Output;
use crate::cli::record::Record;
use crate::cli::table::{Columns, Table};
use crate::cli::terminal;
use clap::ValueEnum;
use std::num::NonZeroUsize;

const COLUMNS: Columns = &["scenario", "eventCount", "deliveredPerSecond", "p50Ms", "p99Ms"];

#[derive(clap::Args)]
#[group(skip)]
pub struct Arguments {
    /// The scenarios to measure [default: all]
    scenarios: Vec<Scenario>,

    #[command(flatten)]
    load: LoadArguments,

    /// How many times to run each scenario. The run with the median rate is shown
    #[arg(long, value_name = "COUNT", default_value = "3")]
    runs: NonZeroUsize,
}

pub async fn run(
    arguments: Arguments,
    mut harness: Harness,
    output: &Output,
) -> anyhow::Result<()> {
    let chosen = Some(&arguments.scenarios[..]).filter(|chosen| !chosen.is_empty());
    let (scenarios, skipped): (Vec<Scenario>, Vec<Scenario>) =
        (chosen.unwrap_or(Scenario::value_variants()).iter())
            .partition(|scenario| harness.is_on_postgres() || !scenario.needs_postgres());
    if !skipped.is_empty() {
        let names = skipped.into_iter().map(Scenario::name).collect::<Vec<_>>().join(", ");
        terminal::note(format_args!("These scenarios need --database, and are skipped: {names}."));
    }
    let bar = terminal::progress_bar("{wide_bar} {pos}/{len} runs, {msg}");
    bar.set_length(scenarios.len().saturating_mul(arguments.runs.get()) as u64);
    let mut results = Vec::new();
    for scenario in scenarios {
        bar.set_message(scenario.name());
        let median = harness.with_server(scenario.database_delay(), async |server| {
            let mut runs = Vec::new();
            for _ in 0..arguments.runs.get() {
                server.delay.switch_off();
                let load = Load::prepare(server, scenario.workload(&arguments.load)).await?;
                server.delay.switch_on();
                // The run is spawned so that it shares a worker thread with its connections.
                runs.push(tokio::spawn(load.run()).await??);
                bar.inc(1);
            }
            runs.sort_by_key(|run| run.delivered_per_second);
            Ok(Record::of(&runs[runs.len() / 2])
                .with("scenario", Some(scenario.name()))
                .with("databaseDelayMs", Some(server.delay.round_trip_ms())))
        });
        results.push(median.await?);
    }
    drop(bar);
    let mut listing = output.list(Table::new(COLUMNS));
    listing.add(&results)?;
    listing.end()
}
