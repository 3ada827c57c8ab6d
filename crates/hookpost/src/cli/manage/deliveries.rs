//! `hookpost delivery`.

use super::context::{Context, NoFields};
use super::flags::{Limit, MaybeInApp, Parent, References, TimeRange};
use super::follow;
use super::help::example;
use crate::cli::exit::Exit;
use crate::cli::prompt::Consent;
use crate::cli::record::{Record, field};
use crate::cli::table::{Columns, columns};
use crate::cli::{output, terminal, values};
use anyhow::Result;
use hookpost_core::delivery::{AttemptError, DeliveryStatus};
use hookpost_core::ids::{DeliveryKey, EndpointId, EventType};
use hookpost_service::log::{Attempt, Curl, CurlQuery, Delivery, DeliveryDetail, DeliveryQuery};
use hookpost_service::wait_reasons::WaitReason;

const COLUMNS: Columns = columns!(
    Delivery: delivery_id, app_id, event_id, status, attempt_count, created_at, event_type
);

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
    #[command(after_help = example("delivery show $DELIVERY"))]
    Show(OneDelivery),
    /// Print a curl command that sends an attempt's request again
    #[command(after_help = example("delivery curl $DELIVERY"))]
    Curl {
        #[command(flatten)]
        one: OneDelivery,
        /// The attempt's number [default: the latest]
        #[arg(long, value_name = "NUMBER")]
        attempt: Option<u32>,
    },
    /// Make a pending delivery due now. To resend a finished one, use `event replay`
    #[command(after_help = example("delivery retry $DELIVERY"))]
    Retry(OneDelivery),
    /// Cancel a pending delivery
    #[command(after_help = example("delivery cancel $DELIVERY"))]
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
    app: MaybeInApp,
    /// The delivery's id
    delivery: DeliveryKey,
}

impl OneDelivery {
    /// Finds the delivery's app, and returns the delivery's path.
    async fn find(&self, context: &Context) -> Result<String> {
        let id = self.delivery;
        let query = DeliveryQuery { delivery_id: Some(id), ..DeliveryQuery::default() };
        let found = context.page(&self.app.path("deliveries"), &query, None, 1).await?.items;
        let missing = format!(
            "there is no delivery {id}; check --tenant, and that it is within the retention period"
        );
        let app = found
            .first()
            .ok_or_else(|| Exit::NotFound.error(missing))?
            .text(field!(Delivery.app_id));
        Ok(format!("/apps/{app}/deliveries/{id}"))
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
        (app.path("deliveries"), query)
    }
}

pub async fn run(action: Action, context: &Context) -> Result<()> {
    match action {
        Action::Show(one) => {
            let delivery = context.get(&one.find(context).await?).await?;
            context.output.record_as(&delivery, || describe_with_attempts(&delivery, ""))
        }
        Action::List { selection, range: TimeRange { since, until }, limit } => {
            let (path, query) = selection.into_request();
            let query = DeliveryQuery { since, until, ..query };
            context.list(&path, &query, limit, COLUMNS).await
        }
        Action::Follow(selection) => {
            let (path, query) = selection.into_request();
            follow::run(context, path, query, COLUMNS).await
        }
        Action::Curl { one, attempt } => {
            let query = serde_urlencoded::to_string(CurlQuery { attempt })?;
            let curl: Record =
                context.get(&format!("{}/curl?{query}", one.find(context).await?)).await?;
            if curl.get(field!(Curl.has_masks)) == Some(true) {
                terminal::note("Credentials are masked with ****. Put in their real values.");
            }
            context
                .output
                .record_as(&curl, || terminal::escaped(curl.text(field!(Curl.command))) + "\n")
        }
        Action::Retry(one) => {
            context.post_and_print(&(one.find(context).await? + "/retry"), &NoFields {}).await
        }
        Action::Cancel { one, consent } => {
            let path = one.find(context).await?;
            consent.to("The delivery won't be tried again.")?;
            context.post_and_print(&(path + "/cancel"), &NoFields {}).await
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
