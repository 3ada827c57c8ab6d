//! `hookpost replay`.

use super::context::Context;
use super::flags::{InApp, Parent};
use super::help::example;
use super::launch::{Launch, Phase};
use super::resource::{List, Resource};
use crate::cli::table::{Columns, columns};
use crate::cli::values;
use anyhow::Result;
use hookpost_core::endpoint::TypePattern;
use hookpost_core::ids::{EndpointId, ReplayId};
use hookpost_core::time::Timestamp;
use hookpost_service::replays::{NewReplay, Replay};

#[derive(clap::Subcommand)]
pub enum Action {
    /// Count the failed and dropped deliveries in a time range, and resend them if you confirm
    #[command(after_help = example("replay start --app shop --since 2h"))]
    Start {
        #[command(flatten)]
        app: InApp,
        #[command(flatten)]
        fields: Fields,
        #[command(flatten)]
        launch: Launch,
    },
    /// List an app's bulk replays
    #[command(after_help = example("replay list --app shop"))]
    List(List<OneReplay>),
    /// Show a bulk replay's progress
    #[command(after_help = example("replay show --app shop $REPLAY"))]
    Show(OneReplay),
    /// Stop a bulk replay. The deliveries that it has already created are still sent
    #[command(after_help = example("replay stop --app shop $REPLAY"))]
    Stop(OneReplay),
}

#[derive(clap::Args)]
pub struct Fields {
    /// Replay events created at or after this time, or this long ago, such as 2h
    #[arg(long, value_name = "TIME", value_parser = values::past)]
    since: Timestamp,

    /// Replay events created before this time, or this long ago [default: now]
    #[arg(long, value_name = "TIME", value_parser = values::past)]
    until: Option<Timestamp>,

    /// Replay only to this endpoint
    #[arg(long = "endpoint", value_name = "ID")]
    endpoint_id: Option<EndpointId>,

    /// Replay only this event type, or a pattern such as order.* (repeatable)
    #[arg(long = "event-type", value_name = "TYPE", value_delimiter = ',')]
    event_types: Option<Vec<TypePattern>>,

    /// Also resend deliveries that succeeded
    #[arg(long)]
    include_succeeded: bool,

    /// Also send matching events that were never routed to the endpoint, for example because it is new
    #[arg(long, requires = "endpoint_id")]
    backfill: bool,
}

#[derive(clap::Args)]
pub struct OneReplay {
    #[command(flatten)]
    app: InApp,
    /// The replay's id
    replay: ReplayId,
}

impl Resource for OneReplay {
    type Parent = InApp;
    const COLLECTION: &str = "replays";
    const COLUMNS: Columns =
        columns!(Replay: replay_id, status, scanned_count, replayed_count, created_at);

    fn path(&self) -> String {
        self.app.path(format!("{}/{}", Self::COLLECTION, self.replay))
    }
}

pub async fn run(action: Action, context: &Context) -> Result<()> {
    match action {
        Action::List(list) => list.run(context).await,
        Action::Show(one) => one.show(context).await,
        Action::Start { app, fields, launch } => {
            let request = |Phase { dry_run, counted_at }| NewReplay {
                since: fields.since,
                until: fields.until,
                endpoint_id: fields.endpoint_id.clone(),
                event_types: fields.event_types.clone(),
                include_succeeded: Some(fields.include_succeeded),
                backfill: Some(fields.backfill),
                as_of: counted_at,
                dry_run,
            };
            let effect = |count| format!("Deliveries that this would create: {count}.");
            launch.run(context, &app, &app.path(OneReplay::COLLECTION), request, effect).await
        }
        Action::Stop(one) => context.delete(&one.path(), "Stopped.").await,
    }
}
