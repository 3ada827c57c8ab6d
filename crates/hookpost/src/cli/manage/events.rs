//! `hookpost event`.

use super::context::Context;
use super::deliveries::describe_with_attempts;
use super::flags::{Limit, MaybeInApp, Parent, References, TimeRange};
use super::help::example;
use crate::cli::exit::Exit;
use crate::cli::record::{Record, field};
use crate::cli::table::{Columns, columns};
use crate::cli::{output, terminal};
use anyhow::Result;
use clap::builder::NonEmptyStringValueParser;
use hookpost_core::delivery::DeliveryStatus;
use hookpost_core::ids::{EndpointId, EventType};
use hookpost_service::log::{Delivery, Event, EventDetail, EventQuery};
use hookpost_service::replays::{EventReplay, Replayed};

const COLUMNS: Columns = columns!(Event: event_id, app_id, event_type, created_at, drop_reason);
/// How many events to fetch when searching by id. Several sources can send the same id.
const MAX_MATCHES: usize = 10;

#[derive(clap::Subcommand)]
pub enum Action {
    /// List events, newest first
    #[command(after_help = example("event list --app shop --dropped --since 1d"))]
    List {
        #[command(flatten)]
        app: MaybeInApp,
        /// Only events of this type
        #[arg(long, value_name = "TYPE")]
        event_type: Option<EventType>,
        #[command(flatten)]
        references: References,
        /// Only events whose body contains this text. Letter case matters
        #[arg(long, value_name = "TEXT", allow_hyphen_values = true, value_parser = NonEmptyStringValueParser::new())]
        contains: Option<String>,
        /// Only events that were not sent to any endpoint
        #[arg(long)]
        dropped: bool,
        #[command(flatten)]
        range: TimeRange,
        #[command(flatten)]
        limit: Limit,
    },
    /// Show an event, with its deliveries and their attempts
    #[command(after_help = example("event show order-1-paid"))]
    Show(OneEvent),
    /// Print an event's body. If the output is not a terminal, the bytes are unchanged
    #[command(after_help = example("event body order-1-paid > body.json"))]
    Body(OneEvent),
    /// Send an event again, with the same id and body
    #[command(after_help = example("event replay order-1-paid"))]
    Replay {
        #[command(flatten)]
        one: OneEvent,
        /// Send it only to this endpoint [default: every endpoint that matches the event]
        #[arg(long, value_name = "ID")]
        endpoint: Option<EndpointId>,
        /// Leave out the endpoints that already have the event, or for which it is pending
        #[arg(long)]
        only_missed: bool,
    },
}

#[derive(clap::Args)]
pub struct OneEvent {
    #[command(flatten)]
    app: MaybeInApp,
    /// The event's id, or the id that its original sender gave it
    event: String,
}

impl OneEvent {
    /// Finds the event by Hookpost's id or by its sender's, and returns its path.
    async fn find(&self, context: &Context) -> Result<String> {
        let wanted = self.event.trim();
        let query = EventQuery { event_id: Some(wanted.into()), ..EventQuery::default() };
        let found = context.page(&self.app.path("events"), &query, None, MAX_MATCHES).await?.items;
        let id = |event: &Record| event.text(field!(Event.event_id));
        match (found.iter().find(|event| id(event) == wanted), &found[..]) {
            (Some(event), _) | (None, [event]) => {
                Ok(format!("/apps/{}/events/{}", event.text(field!(Event.app_id)), id(event)))
            }
            (None, []) => Err(Exit::NotFound.error(format!(
                "there is no event {wanted}; check --tenant, and that it is within the retention period"
            ))),
            (None, several) => Err(Exit::Usage.error(format!(
                "several sources have sent this id; use one of {}",
                several.iter().map(id).collect::<Vec<_>>().join(", ")
            ))),
        }
    }
}

pub async fn run(action: Action, context: &Context) -> Result<()> {
    match action {
        Action::List {
            app,
            event_type,
            references: References { resource_id, message_id, source_id },
            contains,
            dropped,
            range: TimeRange { since, until },
            limit,
        } => {
            let dropped = dropped.then_some(true);
            let query = EventQuery {
                event_type,
                resource_id,
                message_id,
                contains,
                source_id,
                dropped,
                since,
                until,
                ..EventQuery::default()
            };
            context.list(&app.path("events"), &query, limit, COLUMNS).await
        }
        Action::Show(one) => {
            let event = context.get(&one.find(context).await?).await?;
            context.output.record_as(&event, || describe_with_deliveries(&event))
        }
        Action::Body(one) => {
            let body = context.get_bytes(&(one.find(context).await? + "/body")).await?;
            if terminal::is_stdout_a_terminal() {
                return terminal::write(terminal::escaped(String::from_utf8_lossy(&body)) + "\n");
            }
            terminal::write(body)
        }
        Action::Replay { one, endpoint, only_missed } => {
            let path = one.find(context).await? + "/replay";
            let skip =
                only_missed.then(|| vec![DeliveryStatus::Pending, DeliveryStatus::Succeeded]);
            let replayed =
                context.post(&path, &EventReplay { endpoint_id: endpoint, skip }).await?;
            context.output.record(&replayed)?;
            anyhow::ensure!(
                [field!(Replayed.delivery_count), field!(Replayed.skipped_count)]
                    .into_iter()
                    .any(|count| replayed.get(count) > Some(0)),
                "no active endpoint matches this event, so nothing was sent"
            );
            Ok(())
        }
    }
}

/// Formats an event's fields for people, followed by its deliveries. Fields that a delivery shares
/// with its event are not repeated.
fn describe_with_deliveries(event: &Record) -> String {
    let mut text = output::fields(&event.clone().without(field!(EventDetail.deliveries)), "");
    for delivery in event.records(field!(EventDetail.deliveries)) {
        let delivery = delivery
            .without(field!(Delivery.app_id))
            .without(field!(Delivery.event_id))
            .without(field!(Delivery.event_type))
            .without(field!(Delivery.resource_id))
            .without(field!(Delivery.erased_at));
        text += "\n";
        text += &describe_with_attempts(&delivery, "  ");
    }
    text
}
