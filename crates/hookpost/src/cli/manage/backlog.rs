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
    /// Give up what is pending
    #[command(after_help = example("backlog cancel --app shop --until 1d"))]
    Cancel {
        #[command(flatten)]
        app: InApp,
        /// Only for this endpoint [default: all of the app's]
        #[arg(long, value_name = "ID")]
        endpoint: Option<EndpointId>,
        /// Only what was made before this time, or before this long ago
        #[arg(long, value_name = "TIME", value_parser = values::past)]
        until: Option<Timestamp>,
        #[command(flatten)]
        consent: Consent,
    },
}

pub async fn run(action: Action, session: &Session) -> Result<()> {
    match action {
        Action::List { app, limit } => session.list(&app.path("backlog"), limit, COLUMNS).await,
        Action::Cancel { app, endpoint, until, consent } => {
            consent
                .to("None of these deliveries will be sent, and a bulk replay will skip them.")?;
            let bar = terminal::progress_bar("{spinner} Cancelling, for {elapsed}");
            bar.enable_steady_tick(Duration::from_millis(100));
            let fields = Record::default().with("endpointId", endpoint).with("until", until);
            let cancelled = session.post(&app.path("deliveries/cancel"), &fields).await;
            drop(bar);
            session.output.record(&cancelled?)
        }
    }
}
