//! `hookpost send`, which publishes one event from the command line, or many from a file.

mod batch;
mod file;
mod one;
mod records;

use super::client::ServerArguments;
use super::output::Output;
use super::record::field;
use super::{terminal, values};
use hookpost_core::event::Reference;
use hookpost_core::ids::{AppId, EventId, EventType};
use hookpost_core::time::{Interval, Timestamp};
use hookpost_service::publish::{Publication, Published};
use serde_json::value::RawValue;

pub const EXAMPLES: &str = r#"Examples:
  hookpost send --app demo order.paid '{"id":1}'
  hookpost send --app demo --file events.jsonl

Each record of a file is a publish request:
  {"eventType":"order.paid","eventId":"order-1-paid","data":{"id":1}}"#;

#[derive(clap::Args)]
pub struct Arguments {
    /// The app to publish to. Optional with --file, if each record has an appId
    #[arg(long, required_unless_present = "file")]
    app: Option<AppId>,

    /// How long to keep retrying if the tenant has reached a quota or, with --file, if the server
    /// becomes unavailable
    #[arg(long, value_name = "DURATION", default_value = "10m")]
    wait: Interval,

    #[command(flatten)]
    event: Event,

    #[command(flatten)]
    file: file::Arguments,

    #[command(flatten)]
    output: Output,

    #[command(flatten)]
    server: ServerArguments,
}

#[derive(clap::Args)]
#[group(conflicts_with_all = ["file", "resume"])]
struct Event {
    /// The event type, such as order.paid
    #[arg(required_unless_present = "file")]
    event_type: Option<EventType>,

    /// The event's data: JSON, @FILE, or @- for standard input
    #[arg(required_unless_present = "file", allow_negative_numbers = true, value_parser = values::json)]
    data: Option<Box<RawValue>>,

    /// Send the JSON as the entire webhook body, without the envelope
    #[arg(long)]
    raw: bool,

    /// The event's id. Sending the same id again doesn't create a duplicate [default: a generated
    /// id]
    #[arg(long, value_name = "ID")]
    event_id: Option<EventId>,

    /// Your own id for the message
    #[arg(long, value_name = "ID")]
    message_id: Option<String>,

    /// The id of the resource that the event is about. An endpoint can receive each resource's
    /// events in order
    #[arg(long, value_name = "ID")]
    resource_id: Option<String>,

    /// The resource's version after the event
    #[arg(long, value_name = "NUMBER")]
    resource_version: Option<i64>,

    /// When the event happened: a time, or a duration before now [default: now]
    #[arg(long, value_name = "TIME", value_parser = values::past)]
    occurred_at: Option<Timestamp>,

    /// Schedule the delivery for this time, or for this long from now
    #[arg(long, value_name = "TIME", value_parser = values::future)]
    deliver_at: Option<Timestamp>,
    /// A channel of the event (repeatable). An endpoint that names channels gets only their events
    #[arg(long = "channel", value_name = "NAME", value_delimiter = ',')]
    channels: Vec<String>,
}

pub async fn run(
    Arguments { app, wait, event, file, output, server }: Arguments,
) -> anyhow::Result<()> {
    let client = server.client()?;
    let (Some(app), Some(event_type)) = (&app, &event.event_type) else {
        return file::send(file, wait.0, app, &client, &output).await;
    };
    let request = Publication {
        app_id: None,
        event_type: event_type.clone(),
        data: event.data.as_deref().filter(|_| !event.raw),
        body: event.data.as_deref().filter(|_| event.raw),
        event_id: event.event_id,
        message_id: event.message_id.map(Reference::Text),
        resource_id: event.resource_id.map(Reference::Text),
        resource_version: event.resource_version,
        occurred_at: event.occurred_at,
        deliver_at: event.deliver_at,
        channels: values::channels(&event.channels)?,
    };
    let reply = one::publish(&client, app, &request, wait.0).await?;

    output.one_field(&reply, field!(Published.event_id))?;
    if reply.get(field!(Published.duplicate)) == Some(true) {
        terminal::note("This event was published before, so nothing is sent.");
    } else if reply.get(field!(Published.delivery_count)) == Some(0) {
        terminal::note(format_args!(
            "No endpoint of {app} matched this {event_type} event, so it was logged and dropped.\n\
             To receive the next one here, run: hookpost listen --app {app}"
        ));
    }
    Ok(())
}
