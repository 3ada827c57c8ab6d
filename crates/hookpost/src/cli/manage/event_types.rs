use super::prelude::*;
use crate::cli::client::is_refusal;
use hookpost_service::error::Code;
use http::Method;
use serde_json::value::RawValue;

const COLUMNS: Columns = &["eventType", "updatedAt", "description"];

#[derive(clap::Subcommand)]
pub enum Action {
    /// List the catalog
    #[command(after_help = example("event-type list"))]
    List(Limit),
    /// Show an event type, with its schema and example
    #[command(after_help = example("event-type show order.paid"))]
    Show(One),
    /// Add an event type to the catalog, or change what is named of it
    #[command(after_help = example("event-type set order.paid --description 'An order was paid.' --schema @schema.json"))]
    Set {
        #[command(flatten)]
        one: One,
        #[command(flatten)]
        fields: Fields,
    },
    /// Remove an event type from the catalog
    #[command(after_help = example("event-type delete order.paid"))]
    Delete {
        #[command(flatten)]
        one: One,
        #[command(flatten)]
        consent: Consent,
    },
}

#[derive(clap::Args)]
pub struct One {
    /// Such as order.paid
    event_type: EventType,
}

impl One {
    fn path(&self) -> String {
        format!("/event-types/{}", self.event_type)
    }
}

#[derive(clap::Args)]
pub struct Fields {
    /// What it means
    #[arg(long, value_name = "TEXT")]
    description: Option<String>,

    /// A JSON Schema that publishes must match: JSON, @FILE, or null for none
    #[arg(long, value_name = "JSON", value_parser = values::json)]
    schema: Option<Box<RawValue>>,

    /// The data of its test events: JSON, @FILE, or null for none
    #[arg(long, value_name = "JSON", value_parser = values::json)]
    example: Option<Box<RawValue>>,
}

pub async fn run(action: Action, session: &Session) -> Result<()> {
    match action {
        Action::List(limit) => session.list("/event-types", limit, COLUMNS).await,
        Action::Show(one) => session.show(&one.path()).await,
        Action::Set { one, fields: Fields { description, schema, example } } => {
            let fields = Record::default()
                .with("description", description)
                .with("schema", schema)
                .with("example", example);
            let path = one.path();
            let patch = || session.send(Method::PATCH, &path, &fields);
            let mut saved = patch().await;
            if saved.as_ref().is_err_and(|error| is_refusal(error, Code::NoEventType)) {
                let new = fields.clone().with("eventType", Some(&one.event_type));
                saved = session.post("/event-types", &new).await;
            }
            // It was created in between, and its other fields must stay.
            if saved.as_ref().is_err_and(|error| is_refusal(error, Code::Exists)) {
                saved = patch().await;
            }
            session.output.record(&saved?)
        }
        Action::Delete { one, consent } => {
            session
                .delete(&one.path(), || consent.to("Its publishes will no longer be checked."))
                .await
        }
    }
}
