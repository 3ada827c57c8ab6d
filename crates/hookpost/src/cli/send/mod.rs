//! `hookpost send`: one event from the command line, or any number from a file.

mod batch;
mod file;
mod records;

use super::client::ServerArguments;
use super::output::Output;
use super::record::Record;
use super::{terminal, values};
use hookpost_core::ids::{AppId, EventId, EventType};
use hookpost_core::time::Timestamp;
use hookpost_server::paths::PUBLISH_PREFIX;
use serde::Serialize;
use serde_json::value::RawValue;

pub const EXAMPLES: &str = r#"Examples:
  hookpost send --app demo order.paid '{"id":1}'
  hookpost send --app demo --file events.jsonl

Each record of a file is a publish request:
  {"eventType":"order.paid","eventId":"order-1-paid","data":{"id":1}}"#;

#[derive(clap::Args)]
pub struct Arguments {
    /// The app to publish to. A file's records may each name their own
    #[arg(long, required_unless_present = "file")]
    app: Option<AppId>,

    #[command(flatten)]
    event: Event,

    #[command(flatten)]
    file: file::Arguments,

    #[command(flatten)]
    output: Output,

    #[command(flatten)]
    server: ServerArguments,
}

#[derive(clap::Args, Serialize)]
#[group(conflicts_with_all = ["file", "resume", "wait"])]
#[serde(rename_all = "camelCase")]
struct Event {
    /// Such as order.paid
    #[arg(required_unless_present = "file")]
    event_type: Option<EventType>,

    /// The event's data: JSON, @FILE, or @- for standard input
    #[arg(required_unless_present = "file", allow_negative_numbers = true, value_parser = values::json)]
    #[serde(skip)]
    data: Option<Box<RawValue>>,

    /// Send the JSON as the whole body, with no envelope
    #[arg(long)]
    #[serde(skip)]
    raw: bool,

    /// The event's id, which makes it safe to send again [default: a new one]
    #[arg(long, value_name = "ID")]
    event_id: Option<EventId>,

    /// Your own id for the message
    #[arg(long, value_name = "ID")]
    message_id: Option<String>,

    /// What the event is about. An endpoint can ask for each resource's events in order
    #[arg(long, value_name = "ID")]
    resource_id: Option<String>,

    /// The resource's version after the event
    #[arg(long, value_name = "NUMBER")]
    resource_version: Option<i64>,

    /// When it happened: a time, or how long ago [default: now]
    #[arg(long, value_name = "TIME", value_parser = values::past)]
    occurred_at: Option<Timestamp>,

    /// Don't deliver it before then: a time, or how long from now
    #[arg(long, value_name = "TIME", value_parser = values::future)]
    deliver_at: Option<Timestamp>,
}

pub async fn run(Arguments { app, event, file, output, server }: Arguments) -> anyhow::Result<()> {
    let client = server.client()?;
    let (Some(app), Some(event_type)) = (&app, &event.event_type) else {
        return file::send(file, app, &client, &output).await;
    };
    let request =
        Record::of(&event).with(if event.raw { "body" } else { "data" }, event.data.as_ref());
    let answer: Record =
        client.post(&format!("{PUBLISH_PREFIX}/apps/{app}/events"), &request).await?;

    output.one_field(&answer, "eventId")?;
    if answer.get("duplicate") == Some(true) {
        terminal::note("This event was published before, so nothing is sent.");
    } else if answer.count("deliveryCount") == 0 {
        terminal::note(format_args!(
            "No endpoint of {app} wanted {event_type}, so the event was logged and dropped.\n\
             To receive the next one here, run: hookpost listen --app {app}"
        ));
    }
    Ok(())
}
