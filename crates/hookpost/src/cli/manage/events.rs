use super::deliveries::{self, Period};
use super::prelude::*;
use crate::cli::exit::Exit;
use crate::cli::output;

const COLUMNS: Columns = &["eventId", "appId", "eventType", "createdAt", "dropReason"];

#[derive(clap::Subcommand)]
pub enum Action {
    /// List events, the newest first
    #[command(after_help = example("event list --app shop --dropped --since 1d"))]
    List {
        #[command(flatten)]
        app: MaybeInApp,
        /// Only of this type
        #[arg(long, value_name = "TYPE")]
        event_type: Option<EventType>,
        /// Only those that no endpoint was sent
        #[arg(long)]
        dropped: bool,
        #[command(flatten)]
        period: Period,
        #[command(flatten)]
        limit: Limit,
    },
    /// Show an event, with its deliveries and their attempts
    #[command(after_help = example("event show order-1-paid"))]
    Show(One),
    /// Print an event's body. In a pipe, it is the exact bytes
    #[command(after_help = example("event body order-1-paid > body.json"))]
    Body(One),
    /// Send an event again, with the same id and body
    #[command(after_help = example("event replay order-1-paid"))]
    Replay {
        #[command(flatten)]
        one: One,
        /// Only to this endpoint [default: all that want it]
        #[arg(long, value_name = "ID")]
        endpoint: Option<EndpointId>,
    },
}

#[derive(clap::Args)]
pub struct One {
    #[command(flatten)]
    app: MaybeInApp,
    /// The event's id, or its sender's
    event: String,
}

impl One {
    async fn find(&self, session: &Session) -> Result<String> {
        let (wanted, most) = (self.event.trim(), 10);
        let filter = Record::default().with("eventId", Some(wanted));
        let found = session.page(&self.app.path("events"), &filter, most).await?.items;
        let own = found.iter().find(|event| event.text("eventId") == wanted);
        match (own, &found[..]) {
            (Some(event), _) | (None, [event]) => {
                Ok(format!("/apps/{}/events/{}", event.text("appId"), event.text("eventId")))
            }
            (None, []) => Err(Exit::NotFound.error(format!(
                "there is no event {wanted}; check --tenant, and that it isn't older than the log"
            ))),
            (None, several) => {
                let ids: Vec<_> = several.iter().map(|event| event.text("eventId")).collect();
                Err(Exit::Usage.error(format!(
                    "several sources have sent this id; give one of {}",
                    ids.join(", ")
                )))
            }
        }
    }
}

pub async fn run(action: Action, session: &Session) -> Result<()> {
    match action {
        Action::List { app, event_type, dropped, period, limit } => {
            let filters = Record::of(&period)
                .with("eventType", event_type)
                .with("dropped", dropped.then_some(true));
            session.list_where(&app.path("events"), filters, limit, COLUMNS).await
        }
        Action::Show(one) => {
            let event: Record = session.get(&one.find(session).await?).await?;
            session.output.record_as(&event, || {
                let deliveries = event.records("deliveries").into_iter();
                let deliveries = deliveries
                    .map(|one| one.without("appId").without("eventId").without("eventType"));
                let head = output::fields(&event.clone().without("deliveries"), "");
                deliveries.fold(head, |text, one| text + "\n" + &deliveries::described(&one, "  "))
            })
        }
        Action::Body(one) => {
            let body = session.bytes(&(one.find(session).await? + "/body")).await?;
            if terminal::is_watched() {
                return terminal::write(terminal::harmless(String::from_utf8_lossy(&body)) + "\n");
            }
            terminal::write(body)
        }
        Action::Replay { one, endpoint } => {
            let path = one.find(session).await? + "/replay";
            let replayed =
                session.post(&path, &Record::default().with("endpointId", endpoint)).await?;
            session.output.record(&replayed)?;
            anyhow::ensure!(
                replayed.count("deliveryCount") > 0,
                "no active endpoint wants this event, so nothing was sent"
            );
            Ok(())
        }
    }
}
