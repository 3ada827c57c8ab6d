use super::follow;
use super::prelude::*;
use crate::cli::output;

pub const COLUMNS: Columns =
    &["deliveryId", "appId", "eventId", "status", "attemptCount", "createdAt", "eventType"];

#[derive(clap::Subcommand)]
pub enum Action {
    /// List deliveries, the newest first
    #[command(after_help = example("delivery list --status failed --since 2h"))]
    List {
        #[command(flatten)]
        selection: Selection,
        #[command(flatten)]
        period: Period,
        #[command(flatten)]
        limit: Limit,
    },
    /// Print each new delivery, and print it again when it changes
    #[command(after_help = example("delivery follow --app shop"))]
    Follow(Selection),
    /// Show a delivery, with its attempts
    #[command(after_help = example("delivery show --app shop $DELIVERY"))]
    Show(One),
    /// Make a pending delivery due now. For one that has ended, use `event replay`
    #[command(after_help = example("delivery retry --app shop $DELIVERY"))]
    Retry(One),
    /// Give up a pending delivery
    #[command(after_help = example("delivery cancel --app shop $DELIVERY"))]
    Cancel {
        #[command(flatten)]
        one: One,
        #[command(flatten)]
        consent: Consent,
    },
}

#[derive(clap::Args, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Selection {
    #[command(flatten)]
    #[serde(skip)]
    pub app: MaybeInApp,

    /// Only to this endpoint
    #[arg(long = "endpoint", value_name = "ID")]
    endpoint_id: Option<EndpointId>,

    /// Only of this type
    #[arg(long, value_name = "TYPE")]
    event_type: Option<EventType>,

    /// Only with this status
    #[arg(long, value_parser = ["pending", "succeeded", "failed", "dropped"], ignore_case = true)]
    pub status: Option<String>,
}

#[derive(clap::Args, Serialize)]
pub struct Period {
    /// From this time on, or from this long ago
    #[arg(long, value_name = "TIME", value_parser = values::past)]
    since: Option<Timestamp>,

    /// Before this time, or before this long ago
    #[arg(long, value_name = "TIME", value_parser = values::past)]
    until: Option<Timestamp>,
}

#[derive(clap::Args)]
pub struct One {
    #[command(flatten)]
    app: InApp,
    /// The delivery's id
    delivery: DeliveryKey,
}

impl One {
    fn path(&self, rest: &str) -> String {
        self.app.path(&format!("deliveries/{}{rest}", self.delivery))
    }
}

pub async fn run(action: Action, session: &Session) -> Result<()> {
    match action {
        Action::List { selection, period: Period { since, until }, limit } => {
            let filters = Record::of(&selection).with("since", since).with("until", until);
            session.list_where(&selection.app.path("deliveries"), filters, limit, COLUMNS).await
        }
        Action::Follow(selection) => follow::run(selection, session).await,
        Action::Show(one) => {
            let delivery = session.get(&one.path("")).await?;
            session.output.record_as(&delivery, || described(&delivery, ""))
        }
        Action::Retry(one) => session.create(&one.path("/retry"), Record::default()).await,
        Action::Cancel { one, consent } => {
            consent.to("The delivery won't be tried again.")?;
            session.create(&one.path("/cancel"), Record::default()).await
        }
    }
}

/// Its fields, and then each attempt's.
pub fn described(delivery: &Record, indent: &str) -> String {
    let held = delivery.get::<Record>("heldBy").map(|held| held.text("cause"));
    let mut text =
        output::fields(&delivery.clone().without("attempts").with("heldBy", held), indent);
    for attempt in delivery.records("attempts") {
        let error = attempt.get::<Record>("error");
        let error = error.map(|error| format!("{}: {}", error.text("kind"), error.text("message")));
        text += &format!("\n{indent}Attempt {}\n", attempt.count("number"));
        text += &output::fields(
            &attempt.without("number").with("error", error),
            &format!("{indent}  "),
        );
    }
    text
}
