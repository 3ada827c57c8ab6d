//! `hookpost backlog`.

use super::context::{Context, NoFields};
use super::flags::{InApp, Limit, MaybeInApp, Parent};
use super::help::example;
use crate::cli::prompt::Consent;
use crate::cli::table::{Columns, columns};
use crate::cli::{terminal, values};
use anyhow::Result;
use hookpost_core::ids::EndpointId;
use hookpost_core::time::Timestamp;
use hookpost_service::backlog::Backlog;
use hookpost_service::backlog_actions::{BacklogRetry, Cancellation};
use serde::Serialize;
use std::time::Duration;

const COLUMNS: Columns = columns!(Backlog: app_id, endpoint_id, pending_count, oldest_at, holds);

#[derive(clap::Subcommand)]
pub enum Action {
    /// List the number of pending deliveries for each endpoint, and why they are waiting
    #[command(after_help = example("backlog list --app shop"))]
    List {
        #[command(flatten)]
        app: MaybeInApp,
        #[command(flatten)]
        limit: Limit,
    },
    /// Send pending retries now. Scheduled events are still sent at their scheduled time
    #[command(after_help = example("backlog retry --app shop"))]
    Retry(Selection),
    /// Cancel pending deliveries
    #[command(after_help = example("backlog cancel --app shop --until 1d"))]
    Cancel {
        #[command(flatten)]
        selection: Selection,
        /// Only those whose events no longer match their endpoint's event types, sources or filter
        #[arg(long)]
        unmatched: bool,
        #[command(flatten)]
        consent: Consent,
    },
}

#[derive(clap::Args)]
pub struct Selection {
    #[command(flatten)]
    app: InApp,
    /// Only for this endpoint [default: all of the app's endpoints]
    #[arg(long, value_name = "ID")]
    endpoint: Option<EndpointId>,
    /// Only deliveries created before this time, or this long ago, such as 1d
    #[arg(long, value_name = "TIME", value_parser = values::past)]
    until: Option<Timestamp>,
}

pub async fn run(action: Action, context: &Context) -> Result<()> {
    match action {
        Action::List { app, limit } => {
            context.list(&app.path("backlog"), &NoFields {}, limit, COLUMNS).await
        }
        Action::Retry(Selection { app, endpoint, until }) => {
            let request = BacklogRetry { endpoint_id: endpoint, until };
            post_with_spinner(context, &app.path("deliveries/retry"), &request, "Retrying").await
        }
        Action::Cancel { selection: Selection { app, endpoint, until }, unmatched, consent } => {
            consent
                .to("None of these deliveries will be sent, and a bulk replay will skip them.")?;
            let request =
                Cancellation { endpoint_id: endpoint, until, unmatched: unmatched.then_some(true) };
            post_with_spinner(context, &app.path("deliveries/cancel"), &request, "Cancelling").await
        }
    }
}

/// Sends a request that can take minutes, and prints the reply.
async fn post_with_spinner(
    context: &Context,
    path: &str,
    request: &impl Serialize,
    activity: &'static str,
) -> Result<()> {
    let spinner = terminal::progress_bar("{spinner} {msg}, for {elapsed}").with_message(activity);
    spinner.enable_steady_tick(Duration::from_millis(100));
    let reply = context.post(path, request).await;
    drop(spinner);
    context.output.record(&reply?)
}
