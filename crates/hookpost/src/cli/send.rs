use super::client::ServerArguments;
use super::terminal;
use crate::api::PUBLISH_PREFIX;
use anyhow::Context;
use hookpost_core::ids::{AppId, EventId, EventType};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

#[derive(clap::Args)]
pub struct Arguments {
    /// The app to publish to
    #[arg(long)]
    app: AppId,

    /// Such as order.paid
    event_type: EventType,

    /// The event's data, as JSON
    #[arg(default_value = "{}", allow_negative_numbers = true)]
    data: String,

    /// Send the JSON as the whole body, with no envelope
    #[arg(long)]
    raw: bool,

    /// The event's id, which makes it safe to send again [default: a new one]
    #[arg(long, value_name = "ID")]
    event_id: Option<EventId>,

    #[command(flatten)]
    server: ServerArguments,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Request<'a> {
    event_type: &'a EventType,
    event_id: Option<&'a EventId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    data: Option<&'a RawValue>,
    body: Option<&'a RawValue>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Answer {
    event_id: EventId,
    delivery_count: u32,
    duplicate: bool,
}

pub async fn run(arguments: Arguments) -> anyhow::Result<()> {
    let Arguments { app, event_type, data, raw, event_id, server } = &arguments;
    let json = serde_json::from_str(data)
        .context("the data must be JSON in single quotes, such as '{\"id\":1}'")?;
    let (data, body) = if *raw { (None, Some(json)) } else { (Some(json), None) };
    let request = Request { event_type, event_id: event_id.as_ref(), data, body };
    let answer: Answer =
        server.client()?.post(&format!("{PUBLISH_PREFIX}/apps/{app}/events"), &request).await?;

    terminal::print(&answer.event_id);
    if answer.duplicate {
        terminal::note("This event was published before, so nothing is sent.");
    } else if answer.delivery_count == 0 {
        terminal::note(format_args!(
            "No endpoint of {app} wanted {event_type}, so the event was logged and dropped.\n\
             To receive the next one here, run: hookpost listen --app {app}"
        ));
    }
    Ok(())
}
