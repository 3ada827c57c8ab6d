//! `hookpost event-type`.

use super::context::Context;
use super::flags::TopLevel;
use super::help::example;
use super::resource::{Deletable, Delete, List, Resource};
use crate::cli::client::has_code;
use crate::cli::prompt::Consent;
use crate::cli::table::{Columns, columns};
use crate::cli::values;
use anyhow::Result;
use hookpost_core::ids::{EventType, Label};
use hookpost_service::error::Code;
use hookpost_service::event_types::{CatalogEntry, EventTypeFields};
use http::Method;
use serde_json::value::RawValue;

#[derive(clap::Subcommand)]
pub enum Action {
    /// List the event types in the catalog
    #[command(after_help = example("event-type list"))]
    List(List<OneEventType>),
    /// Show an event type, with its schema and example
    #[command(after_help = example("event-type show order.paid"))]
    Show(OneEventType),
    /// Add an event type to the catalog, or change the fields that you specify
    #[command(after_help = example("event-type set order.paid --description 'An order was paid.' --schema @schema.json"))]
    Set {
        #[command(flatten)]
        one: OneEventType,
        #[command(flatten)]
        fields: Fields,
    },
    /// Remove an event type from the catalog
    #[command(after_help = example("event-type delete order.paid"))]
    Delete(Delete<OneEventType>),
}

#[derive(clap::Args)]
pub struct OneEventType {
    /// The event type, such as order.paid
    event_type: EventType,
}

impl Resource for OneEventType {
    type Parent = TopLevel;
    const COLLECTION: &str = "event-types";
    const COLUMNS: Columns = columns!(CatalogEntry: event_type, updated_at, description);

    fn path(&self) -> String {
        format!("/{}/{}", Self::COLLECTION, self.event_type)
    }
}

impl Deletable for OneEventType {
    fn confirm_deletion(&self, consent: &Consent) -> Result<()> {
        consent.to("Events of this type will no longer be checked against its schema.")
    }
}

#[derive(clap::Args)]
pub struct Fields {
    /// What the event means
    #[arg(long, value_name = "TEXT")]
    description: Option<String>,

    /// A JSON Schema that published events must match: JSON, @FILE, or null for none
    #[arg(long, value_name = "JSON", value_parser = values::json)]
    schema: Option<Box<RawValue>>,

    /// The data for test events of this type: JSON, @FILE, or null for none
    #[arg(long, value_name = "JSON", value_parser = values::json)]
    example: Option<Box<RawValue>>,
    /// Check published events against the schema. With false, it only describes them [default: true]
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    enforce: Option<bool>,
    /// Tell subscribers to stop using the type
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    deprecated: Option<bool>,
    /// Leave the type out of the portal's catalog
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    hidden: Option<bool>,
    /// Put the type in the catalog of every tenant. Only an admin can do this
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    shared: Option<bool>,
    /// A heading to list the type under, or an empty text for none
    #[arg(long, value_name = "TEXT")]
    group: Option<Label>,
}

pub async fn run(action: Action, context: &Context) -> Result<()> {
    match action {
        Action::List(list) => list.run(context).await,
        Action::Show(one) => one.show(context).await,
        Action::Delete(delete) => delete.run(context).await,
        Action::Set { one, fields } => set(context, one, fields).await,
    }
}

/// Changes the given fields of an event type, or creates the type if it doesn't exist.
async fn set(context: &Context, one: OneEventType, fields: Fields) -> Result<()> {
    let path = one.path();
    let mut request = EventTypeFields {
        description: values::parse_optional("--description", fields.description)?.map(Some),
        schema: fields.schema.map(Some),
        example: fields.example.map(Some),
        enforce: fields.enforce.map(Some),
        deprecated: fields.deprecated.map(Some),
        hidden: fields.hidden.map(Some),
        shared: fields.shared.map(Some),
        group: fields.group.map(|name| Some(name).filter(|it| !it.as_str().is_empty())),
        ..EventTypeFields::default()
    };
    let mut saved = context.send(Method::PATCH, &path, &request).await;
    if saved.as_ref().is_err_and(|error| has_code(error, Code::NoEventType)) {
        request.event_type = Some(one.event_type);
        saved = context.post("/event-types", &request).await;
    }
    // Someone else created it in the meantime. A PATCH keeps the other fields that they set.
    if saved.as_ref().is_err_and(|error| has_code(error, Code::Exists)) {
        saved = context.send(Method::PATCH, &path, &request).await;
    }
    context.output.record(&saved?)
}
