use super::prelude::*;
use std::time::Duration;

const COLUMNS: Columns = &["appId", "endpointId", "pendingCount", "oldestAt", "holds"];

#[derive(clap::Subcommand)]
pub enum Action {
    /// List how much is pending for each endpoint, and what holds it
    #[command(after_help = example("backlog list --app shop"))]
    List {
        #[command(flatten)]
        app: MaybeInApp,
        #[command(flatten)]
        limit: Limit,
    },
    /// Make pending retries due now. Scheduled events keep their time
    #[command(after_help = example("backlog retry --app shop"))]
    Retry(Selection),
    /// Give up what is pending
    #[command(after_help = example("backlog cancel --app shop --until 1d"))]
    Cancel {
        #[command(flatten)]
        selection: Selection,
        #[command(flatten)]
        consent: Consent,
    },
}

#[derive(clap::Args)]
pub struct Selection {
    #[command(flatten)]
    app: InApp,
    /// Only for this endpoint [default: all of the app's]
    #[arg(long, value_name = "ID")]
    endpoint: Option<EndpointId>,
    /// Only what was made before this time, or before this long ago
    #[arg(long, value_name = "TIME", value_parser = values::past)]
    until: Option<Timestamp>,
}

impl Selection {
    async fn post(self, session: &Session, route: &str, spinner: &str) -> Result<()> {
        let bar = terminal::progress_bar(spinner);
        bar.enable_steady_tick(Duration::from_millis(100));
        let fields = Record::default().with("endpointId", self.endpoint).with("until", self.until);
        let answer = session.post(&self.app.path(route), &fields).await;
        drop(bar);
        session.output.record(&answer?)
    }
}

pub async fn run(action: Action, session: &Session) -> Result<()> {
    match action {
        Action::List { app, limit } => session.list(&app.path("backlog"), limit, COLUMNS).await,
        Action::Retry(selection) => {
            selection.post(session, "deliveries/retry", "{spinner} Retrying, for {elapsed}").await
        }
        Action::Cancel { selection, consent } => {
            consent
                .to("None of these deliveries will be sent, and a bulk replay will skip them.")?;
            selection
                .post(session, "deliveries/cancel", "{spinner} Cancelling, for {elapsed}")
                .await
        }
    }
}
