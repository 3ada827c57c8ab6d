use super::prelude::*;
use crate::cli::output;
use hookpost_core::endpoint::TypePattern;
use indicatif::HumanCount;
use std::time::Duration;

const COLUMNS: Columns = &["replayId", "status", "scannedCount", "replayedCount", "createdAt"];
const PAUSE: Duration = Duration::from_millis(250);

#[derive(clap::Subcommand)]
pub enum Action {
    /// Count what failed or was dropped in a period, ask, and send it again
    #[command(after_help = example("replay start --app shop --since 2h"))]
    Start {
        #[command(flatten)]
        app: InApp,
        #[command(flatten)]
        fields: Fields,
        #[command(flatten)]
        launch: Launch,
    },
    /// List an app's bulk replays
    #[command(after_help = example("replay list --app shop"))]
    List {
        #[command(flatten)]
        app: InApp,
        #[command(flatten)]
        limit: Limit,
    },
    /// Show a bulk replay's progress
    #[command(after_help = example("replay show --app shop $REPLAY"))]
    Show(One),
    /// Stop a bulk replay. The deliveries that it has made are still sent
    #[command(after_help = example("replay stop --app shop $REPLAY"))]
    Stop(One),
}

#[derive(clap::Args, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Fields {
    /// From this time on, or from this long ago
    #[arg(long, value_name = "TIME", value_parser = values::past)]
    since: Timestamp,

    /// Before this time, or before this long ago [default: now]
    #[arg(long, value_name = "TIME", value_parser = values::past)]
    until: Option<Timestamp>,

    /// Only to this endpoint
    #[arg(long = "endpoint", value_name = "ID")]
    endpoint_id: Option<EndpointId>,

    /// A name or a prefix.* pattern (repeatable)
    #[arg(long = "event-type", value_name = "TYPE", value_delimiter = ',')]
    event_types: Option<Vec<TypePattern>>,

    /// Also what succeeded
    #[arg(long)]
    include_succeeded: bool,
    /// Also what the endpoint wants and has no delivery of, as for a new endpoint
    #[arg(long, requires = "endpoint_id")]
    backfill: bool,
}

/// How a command starts a replay.
#[derive(clap::Args)]
pub struct Launch {
    /// Only count
    #[arg(long)]
    dry_run: bool,
    /// Print its id, and don't wait for it to end
    #[arg(long, conflicts_with = "dry_run")]
    detach: bool,
    #[command(flatten)]
    consent: Consent,
}

impl Launch {
    /// Posts `fields` to `path`, after a dry run and a question unless consent is given. `confirm`
    /// gives what to tell of a dry run, and the fields that start what it counted.
    pub async fn run(
        self,
        session: &Session,
        app: &InApp,
        path: &str,
        mut fields: Record,
        confirm: impl FnOnce(&Record, Record) -> (String, Record),
    ) -> Result<()> {
        if self.dry_run || !self.consent.is_given() {
            let counted = session.post(path, &fields.clone().with("dryRun", Some(true))).await?;
            if self.dry_run {
                return session.output.record_as(&counted, || described(&counted));
            }
            let effect;
            (effect, fields) = confirm(&counted, fields);
            self.consent.to(&effect)?;
        }
        let started = session.post(path, &fields).await?;
        if self.detach {
            return session.output.one_field(&started, "replayId");
        }
        let id = started.text("replayId");
        terminal::note(format_args!("Started {id}. It goes on if you press Ctrl-C."));
        session.output.record(&watch(session, &app.path(&format!("replays/{id}"))).await?)
    }
}

fn described(counted: &Record) -> String {
    let skipped = counted.get("skipped").unwrap_or_default();
    let totals = output::fields(&counted.clone().without("skipped"), "");
    format!("{totals}\nSkipped\n{}", output::fields(&skipped, "  "))
}

#[derive(clap::Args)]
pub struct One {
    #[command(flatten)]
    app: InApp,
    /// The replay's id
    replay: ReplayId,
}

impl One {
    fn path(&self) -> String {
        self.app.path(&format!("replays/{}", self.replay))
    }
}

pub async fn run(action: Action, session: &Session) -> Result<()> {
    match action {
        Action::Start { app, fields, launch } => {
            let confirm = |counted: &Record, fields: Record| {
                let count = HumanCount(counted.count("count"));
                let effect = format!("Deliveries that this would make: {count}.");
                (effect, fields.with("asOf", Some(counted.text("asOf"))))
            };
            launch.run(session, &app, &app.path("replays"), Record::of(&fields), confirm).await
        }
        Action::List { app, limit } => session.list(&app.path("replays"), limit, COLUMNS).await,
        Action::Show(one) => session.show(&one.path()).await,
        Action::Stop(one) => session.remove(&one.path(), "Stopped.").await,
    }
}

async fn watch(session: &Session, path: &str) -> Result<Record> {
    let bar = terminal::progress_bar("{wide_bar} {human_pos}/{human_len} events, {eta} left");
    loop {
        let replay: Record = session.get(path).await?;
        if replay.text("status") != "RUNNING" {
            return Ok(replay);
        }
        bar.set_length(replay.count("eventCount"));
        bar.set_position(replay.count("scannedCount"));
        tokio::time::sleep(PAUSE).await;
    }
}
