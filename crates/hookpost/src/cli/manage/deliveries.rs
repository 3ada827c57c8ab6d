//! `hookpost delivery`.

use super::context::{Context, NoFields};
use super::flags::{InApp, Limit, MaybeInApp, Parent, References, TimeRange};
use super::follow;
use super::help::example;
use super::resource::Resource;
use crate::cli::prompt::Consent;
use crate::cli::record::{Record, field};
use crate::cli::table::{Columns, columns};
use crate::cli::{output, terminal, values};
use anyhow::Result;
use hookpost_core::delivery::{AttemptError, DeliveryStatus};
use hookpost_core::ids::{DeliveryKey, EndpointId, EventType};
use hookpost_service::log::{Attempt, Curl, CurlQuery, Delivery, DeliveryDetail, DeliveryQuery};
use hookpost_service::wait_reasons::WaitReason;

#[derive(clap::Subcommand)]
pub enum Action {
    /// List deliveries, newest first
    #[command(after_help = example("delivery list --status failed --since 2h"))]
    List {
        #[command(flatten)]
        selection: Selection,
        #[command(flatten)]
        range: TimeRange,
        #[command(flatten)]
        limit: Limit,
    },
    /// Print each new delivery, and print it again when it changes
    #[command(after_help = example("delivery follow --app shop"))]
    Follow(Selection),
    /// Show a delivery, with its attempts
    #[command(after_help = example("delivery show --app shop $DELIVERY"))]
    Show(OneDelivery),
    /// Print a curl command that sends an attempt's request again
    #[command(after_help = example("delivery curl --app shop $DELIVERY"))]
    Curl {
        #[command(flatten)]
        one: OneDelivery,
        /// The attempt's number [default: the latest]
        #[arg(long, value_name = "NUMBER")]
        attempt: Option<u32>,
    },
    /// Make a pending delivery due now. To resend a finished one, use `event replay`
    #[command(after_help = example("delivery retry --app shop $DELIVERY"))]
    Retry(OneDelivery),
    /// Cancel a pending delivery
    #[command(after_help = example("delivery cancel --app shop $DELIVERY"))]
    Cancel {
        #[command(flatten)]
        one: OneDelivery,
        #[command(flatten)]
        consent: Consent,
    },
}

#[derive(clap::Args)]
pub struct Selection {
    #[command(flatten)]
    app: MaybeInApp,

    /// Only deliveries to this endpoint
    #[arg(long = "endpoint", value_name = "ID")]
    endpoint_id: Option<EndpointId>,

    /// Only deliveries of this event type
    #[arg(long, value_name = "TYPE")]
    event_type: Option<EventType>,

    #[command(flatten)]
    references: References,
    /// Only deliveries with this status
    #[arg(long, value_parser = values::one_of::<DeliveryStatus>(&["pending", "succeeded", "failed", "dropped"]), ignore_case = true)]
    status: Option<DeliveryStatus>,
}

#[derive(clap::Args)]
pub struct OneDelivery {
    #[command(flatten)]
    app: InApp,
    /// The delivery's id
    delivery: DeliveryKey,
}

impl Resource for OneDelivery {
    type Parent = MaybeInApp;
    const COLLECTION: &str = "deliveries";
    const COLUMNS: Columns = columns!(
        Delivery: delivery_id, app_id, event_id, status, attempt_count, created_at, event_type
    );

    fn path(&self) -> String {
        self.app.path(format!("{}/{}", Self::COLLECTION, self.delivery))
    }

    fn describe(reply: &Record) -> String {
        describe_with_attempts(reply, "")
    }
}

impl Selection {
    /// Returns the path and the query that list the selected deliveries.
    fn into_request(self) -> (String, DeliveryQuery) {
        let Self { app, endpoint_id, event_type, references, status } = self;
        let References { resource_id, message_id, source_id } = references;
        let query = DeliveryQuery {
            endpoint_id,
            event_type,
            resource_id,
            message_id,
            source_id,
            status,
            ..DeliveryQuery::default()
        };
        (app.path(OneDelivery::COLLECTION), query)
    }
}

pub async fn run(action: Action, context: &Context) -> Result<()> {
    match action {
        Action::Show(one) => one.show(context).await,
        Action::List { selection, range: TimeRange { since, until }, limit } => {
            let (path, query) = selection.into_request();
            let query = DeliveryQuery { since, until, ..query };
            context.list(&path, &query, limit, OneDelivery::COLUMNS).await
        }
        Action::Follow(selection) => {
            let (path, query) = selection.into_request();
            follow::run(context, path, query, OneDelivery::COLUMNS).await
        }
        Action::Curl { one, attempt } => {
            let query = serde_urlencoded::to_string(CurlQuery { attempt })?;
            let curl: Record = context.get(&format!("{}/curl?{query}", one.path())).await?;
            if curl.get(field!(Curl.has_masks)) == Some(true) {
                terminal::note("Credentials are masked with ****. Put in their real values.");
            }
            context
                .output
                .record_as(&curl, || terminal::escaped(curl.text(field!(Curl.command))) + "\n")
        }
        Action::Retry(one) => context.post_and_print(&(one.path() + "/retry"), &NoFields {}).await,
        Action::Cancel { one, consent } => {
            consent.to("The delivery won't be tried again.")?;
            context.post_and_print(&(one.path() + "/cancel"), &NoFields {}).await
        }
    }
}

/// Formats a delivery's fields for people, followed by the fields of each attempt.
pub fn describe_with_attempts(delivery: &Record, indent: &str) -> String {
    let held_by = delivery.record(field!(Delivery.held_by));
    let cause = held_by.map(|held_by| held_by.text(field!(WaitReason.cause)));
    let summary = delivery.clone().without(field!(DeliveryDetail.attempts));
    let mut text = output::fields(&summary.with(field!(Delivery.held_by), cause), indent);
    for attempt in delivery.records(field!(DeliveryDetail.attempts)) {
        let error = attempt.record(field!(Attempt.error)).map(|error| {
            let kind = error.text(field!(AttemptError.kind));
            format!("{kind}: {}", error.text(field!(AttemptError.message)))
        });
        let number = attempt.get(field!(Attempt.number)).unwrap_or_default();
        let attempt = attempt.without(field!(Attempt.number)).with(field!(Attempt.error), error);
        text += &format!("\n{indent}Attempt {number}\n");
        let (request, response) =
            (|| field!(Attempt.request_headers), || field!(Attempt.response_headers));
        let headers = [request, response].map(|field| (field(), attempt.record(field())));
        text += &output::fields(
            &attempt.without(request()).without(response()),
            &format!("{indent}  "),
        );
        for (name, headers) in headers {
            if let Some(headers) = headers {
                text += &format!(
                    "{indent}  {name}:\n{}",
                    output::fields(&headers, &format!("{indent}    "))
                );
            }
        }
    }
    text
}
