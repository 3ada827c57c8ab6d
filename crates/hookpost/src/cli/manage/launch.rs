//! Starts a bulk replay and shows its progress, for `replay start` and `endpoint recover`.

use super::context::Context;
use super::flags::{InApp, Parent};
use crate::cli::prompt::Consent;
use crate::cli::record::{Record, field};
use crate::cli::{output, terminal};
use anyhow::Result;
use hookpost_core::replay::ReplayStatus;
use hookpost_core::time::Timestamp;
use hookpost_service::replays::{DryRun, Replay};
use indicatif::HumanCount;
use serde::Serialize;
use std::time::Duration;

const POLL_INTERVAL: Duration = Duration::from_millis(250);

#[derive(clap::Args)]
pub struct Launch {
    /// Only count the deliveries that would be created
    #[arg(long)]
    dry_run: bool,
    /// Print the replay's id, and don't wait for it to finish
    #[arg(long, conflicts_with = "dry_run")]
    detach: bool,
    #[command(flatten)]
    consent: Consent,
}

/// The parts of a request that differ between a dry run and the real one.
pub struct Phase {
    pub dry_run: Option<bool>,
    /// When the dry run that the user confirmed was made. The request must select nothing newer.
    pub counted_at: Option<Timestamp>,
}

impl Launch {
    /// Posts `request` to `path`. Without `--yes`, it first makes a dry run and asks the user to
    /// confirm, with the sentence that `effect` makes from the number of deliveries.
    pub async fn run<R: Serialize>(
        self,
        context: &Context,
        app: &InApp,
        path: &str,
        request: impl Fn(Phase) -> R,
        effect: fn(HumanCount) -> String,
    ) -> Result<()> {
        let mut counted_at = None;
        if self.dry_run || !self.consent.is_given() {
            let dry_run = request(Phase { dry_run: Some(true), counted_at });
            let counted = context.post(path, &dry_run).await?;
            if self.dry_run {
                return context.output.record_as(&counted, || describe_dry_run(&counted));
            }
            let count = counted.get(field!(DryRun.count)).unwrap_or_default();
            self.consent.to(&effect(HumanCount(count)))?;
            counted_at = counted.get(field!(DryRun.as_of));
        }
        let started = context.post(path, &request(Phase { dry_run: None, counted_at })).await?;
        if self.detach {
            return context.output.one_field(&started, field!(Replay.replay_id));
        }
        let id = started.text(field!(Replay.replay_id));
        terminal::note(format_args!("Started {id}. It keeps running if you press Ctrl-C."));
        context.output.record(&wait_for(context, &app.path(format!("replays/{id}"))).await?)
    }
}

fn describe_dry_run(counted: &Record) -> String {
    let skipped = counted.record(field!(DryRun.skipped)).unwrap_or_default();
    let totals = output::fields(&counted.clone().without(field!(DryRun.skipped)), "");
    format!("{totals}\nSkipped\n{}", output::fields(&skipped, "  "))
}

/// Shows a progress bar until the replay at `path` ends, and returns its final state.
async fn wait_for(context: &Context, path: &str) -> Result<Record> {
    let bar = terminal::progress_bar("{wide_bar} {human_pos}/{human_len} events, {eta} left");
    loop {
        let replay: Record = context.get(path).await?;
        if replay.get(field!(Replay.status)) != Some(ReplayStatus::Running) {
            return Ok(replay);
        }
        bar.set_length(replay.get(field!(Replay.event_count)).unwrap_or_default());
        bar.set_position(replay.get(field!(Replay.scanned_count)).unwrap_or_default());
        tokio::time::sleep(POLL_INTERVAL).await;
    }
}
