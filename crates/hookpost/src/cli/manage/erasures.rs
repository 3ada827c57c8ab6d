//! `hookpost erasure`.

use super::context::Context;
use super::flags::TopLevel;
use super::help::example;
use super::resource::{List, Resource};
use crate::cli::prompt::Consent;
use crate::cli::record::{Record, field};
use crate::cli::table::{Columns, columns};
use crate::cli::terminal;
use anyhow::Result;
use hookpost_core::ids::{ErasureId, EventId, Uid};
use hookpost_service::erasure::{Erasure, NewErasure};
use indicatif::HumanCount;
use std::time::Duration;

const POLL_INTERVAL: Duration = Duration::from_millis(200);

#[derive(clap::Subcommand)]
pub enum Action {
    /// Count the events that match, and erase their content if you confirm
    #[command(after_help = example("erasure start --resource customer-42"))]
    Start {
        /// Only events of this app [default: all of the tenant's apps]
        #[arg(long)]
        app: Option<Uid>,
        #[command(flatten)]
        selection: Selection,
        /// Only count the events
        #[arg(long)]
        dry_run: bool,
        /// Print the erasure's id, and don't wait for it to finish
        #[arg(long, conflicts_with = "dry_run")]
        detach: bool,
        #[command(flatten)]
        consent: Consent,
    },
    /// List the tenant's erasures
    #[command(after_help = example("erasure list"))]
    List(List<OneErasure>),
    /// Show an erasure's progress
    #[command(after_help = example("erasure show $ERASURE"))]
    Show(OneErasure),
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
pub struct Selection {
    /// The event with this id (repeatable)
    #[arg(long = "event", value_name = "ID", value_delimiter = ',')]
    event_ids: Option<Vec<EventId>>,
    /// The events with this resourceId
    #[arg(long = "resource", value_name = "ID")]
    resource_id: Option<String>,
    /// The events that contain this text. Letter case matters
    #[arg(long, value_name = "TEXT")]
    contains: Option<String>,
}

#[derive(clap::Args)]
pub struct OneErasure {
    /// The erasure's id
    erasure: ErasureId,
}

impl Resource for OneErasure {
    type Parent = TopLevel;
    const COLLECTION: &str = "erasures";
    const COLUMNS: Columns =
        columns!(Erasure: erasure_id, status, count, selected_by, created_at, app_id);

    fn path(&self) -> String {
        format!("/{}/{}", Self::COLLECTION, self.erasure)
    }
}

pub async fn run(action: Action, context: &Context) -> Result<()> {
    match action {
        Action::List(list) => list.run(context).await,
        Action::Show(one) => one.show(context).await,
        Action::Start { app, selection, dry_run, detach, consent } => {
            let Selection { event_ids, resource_id, contains } = selection;
            let new = NewErasure { app_id: app, event_ids, resource_id, contains, dry_run: None };
            if dry_run || !consent.is_given() {
                let counting = NewErasure { dry_run: Some(true), ..new.clone() };
                let counted =
                    wait_for(context, context.post("/erasures", &counting).await?).await?;
                if dry_run {
                    return context.output.record(&counted);
                }
                let count = HumanCount(counted.get(field!(Erasure.count)).unwrap_or_default());
                consent.to(&format!("Events that this would erase for good: {count}."))?;
            }
            let started = context.post("/erasures", &new).await?;
            if detach {
                return context.output.one_field(&started, field!(Erasure.erasure_id));
            }
            let id = started.text(field!(Erasure.erasure_id));
            terminal::note(format_args!("Started {id}. It keeps running if you press Ctrl-C."));
            context.output.record(&wait_for(context, started).await?)
        }
    }
}

/// Shows the erasure's progress until it ends, and returns its final state.
async fn wait_for(context: &Context, mut erasure: Record) -> Result<Record> {
    let bar = terminal::progress_bar("{spinner} {human_pos} events examined");
    while erasure.get(field!(Erasure.completed_at)).flatten().is_none() {
        bar.set_position(erasure.get(field!(Erasure.scanned_count)).unwrap_or_default());
        tokio::time::sleep(POLL_INTERVAL).await;
        erasure =
            context.get(&format!("/erasures/{}", erasure.text(field!(Erasure.erasure_id)))).await?;
    }
    Ok(erasure)
}
