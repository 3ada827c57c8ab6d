use super::prelude::*;
use crate::cli::client::is_refusal;
use crate::cli::table::Table;
use hookpost_service::error::Code;
use http::Method;

const COLUMNS: Columns = &["eventType", "status", "circuitState", "failureCount", "callbackUrl"];

#[derive(clap::Subcommand)]
pub enum Action {
    /// List an app's subscriptions
    #[command(after_help = example("subscription list --app shop"))]
    List(InApp),
    /// Show a subscription
    #[command(after_help = example("subscription show --app shop order.paid"))]
    Show(One),
    /// Create or change a subscription, and print its new secret
    #[command(after_help = example("subscription set --app shop order.paid https://example.com/hooks"))]
    Set {
        #[command(flatten)]
        one: One,
        /// Where deliveries go
        callback_url: String,
        /// A disabled subscription's events are dropped
        #[arg(long, value_parser = ["active", "disabled"], ignore_case = true)]
        status: Option<String>,
        #[command(flatten)]
        consent: Consent,
    },
    /// Send a challenge to a subscription's URL, and fail if it isn't answered
    #[command(after_help = example("subscription verify --app shop order.paid"))]
    Verify(One),
    /// Delete a subscription, and drop what is pending for it
    #[command(after_help = example("subscription delete --app shop order.paid"))]
    Delete {
        #[command(flatten)]
        one: One,
        #[command(flatten)]
        consent: Consent,
    },
}

#[derive(clap::Args)]
pub struct One {
    #[command(flatten)]
    app: InApp,
    /// Such as order.paid
    event_type: EventType,
}

impl One {
    fn path(&self) -> String {
        self.app.path(&format!("subscriptions/{}", self.event_type))
    }
}

pub async fn run(action: Action, session: &Session) -> Result<()> {
    match action {
        Action::List(app) => {
            let mut listing = session.output.list(Table::new(COLUMNS));
            listing.add(&session.get::<Vec<Record>>(&app.path("subscriptions")).await?)?;
            listing.end()
        }
        Action::Show(one) => session.show(&one.path()).await,
        Action::Set { one, callback_url, status, consent } => {
            match session.bytes(&one.path()).await {
                Ok(_) => consent.to("This replaces the subscription's secret at once.")?,
                Err(error) if is_refusal(&error, Code::NoSubscription) => {}
                Err(error) => return Err(error),
            }
            let fields =
                Record::default().with("callbackUrl", Some(callback_url)).with("status", status);
            session.reveal(&session.send(Method::PUT, &one.path(), &fields).await?, "secret")
        }
        Action::Verify(one) => session.verify(&one.path()).await,
        Action::Delete { one, consent } => {
            let effect = "This deletes the subscription, and drops what is pending for it.";
            session.delete(&one.path(), || consent.to(effect)).await
        }
    }
}
