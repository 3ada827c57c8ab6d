//! `hookpost subscription`.

use super::context::Context;
use super::flags::{InApp, Parent};
use super::help::example;
use super::resource::{Deletable, Delete, Resource};
use crate::cli::client::has_code;
use crate::cli::prompt::Consent;
use crate::cli::record::{Record, field};
use crate::cli::table::{Columns, Table, columns};
use crate::cli::values;
use anyhow::Result;
use hookpost_core::endpoint::EndpointStatus;
use hookpost_core::ids::EventType;
use hookpost_service::error::Code;
use hookpost_service::subscriptions::{Credential, Subscription, SubscriptionFields};
use http::Method;

#[derive(clap::Subcommand)]
pub enum Action {
    /// List an app's subscriptions
    #[command(after_help = example("subscription list --app shop"))]
    List(InApp),
    /// Show a subscription
    #[command(after_help = example("subscription show --app shop order.paid"))]
    Show(OneSubscription),
    /// Create or change a subscription, and print its new secret
    #[command(after_help = example("subscription set --app shop order.paid https://example.com/hooks"))]
    Set {
        #[command(flatten)]
        one: OneSubscription,
        /// The URL that deliveries are sent to
        callback_url: String,
        /// Enable or disable it. Events for a disabled subscription are dropped
        #[arg(long, value_parser = values::one_of::<EndpointStatus>(&["active", "disabled"]), ignore_case = true)]
        status: Option<EndpointStatus>,
        #[command(flatten)]
        consent: Consent,
    },
    /// Send a verification request to a subscription's URL, and fail unless it returns a 2xx status
    #[command(after_help = example("subscription verify --app shop order.paid"))]
    Verify(OneSubscription),
    /// Delete a subscription, and drop its pending deliveries
    #[command(after_help = example("subscription delete --app shop order.paid"))]
    Delete(Delete<OneSubscription>),
}

#[derive(clap::Args)]
pub struct OneSubscription {
    #[command(flatten)]
    app: InApp,
    /// The event type, such as order.paid
    event_type: EventType,
}

impl Resource for OneSubscription {
    type Parent = InApp;
    const COLLECTION: &str = "subscriptions";
    const COLUMNS: Columns =
        columns!(Subscription: event_type, status, circuit_state, failure_count, callback_url);

    fn path(&self) -> String {
        self.app.path(format!("{}/{}", Self::COLLECTION, self.event_type))
    }
}

impl Deletable for OneSubscription {
    fn confirm_deletion(&self, consent: &Consent) -> Result<()> {
        consent.to("This deletes the subscription, and drops its pending deliveries.")
    }
}

pub async fn run(action: Action, context: &Context) -> Result<()> {
    match action {
        Action::Show(one) => one.show(context).await,
        Action::Delete(delete) => delete.run(context).await,
        // This list has no pages. The server returns all of it as an array.
        Action::List(app) => {
            let all: Vec<Record> = context.get(&app.path(OneSubscription::COLLECTION)).await?;
            let mut listing = context.output.list(Table::new(OneSubscription::COLUMNS));
            listing.add(&all)?;
            listing.end()
        }
        Action::Set { one, callback_url, status, consent } => {
            match context.get_bytes(&one.path()).await {
                Ok(_) => consent.to("This replaces the subscription's secret immediately.")?,
                Err(error) if has_code(&error, Code::NoSubscription) => {}
                Err(error) => return Err(error),
            }
            let callback_url = values::parse("the callback URL", &callback_url)?;
            let fields = SubscriptionFields { callback_url, status };
            let saved = context.send(Method::PUT, &one.path(), &fields).await?;
            context.print_secret(&saved, field!(Credential.secret))
        }
        Action::Verify(one) => context.verify(&one.path()).await,
    }
}
