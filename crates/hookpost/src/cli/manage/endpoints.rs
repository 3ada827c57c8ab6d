use super::prelude::*;
use super::replays::Launch;
use crate::cli::exit::Exit;
use clap::builder::PossibleValuesParser;
use hookpost_core::endpoint::TypePattern;
use hookpost_core::replay::until_as_of;
use indicatif::HumanCount;
use serde_json::value::RawValue;
use std::collections::BTreeMap;

const COLUMNS: Columns =
    &["endpointId", "profile", "status", "circuitState", "eventTypes", "callbackUrl"];

/// Each flag that `--clear` can name, and its field.
const CLEARABLE: [(&str, &str); 9] = [
    ("description", "description"),
    ("event-type", "eventTypes"),
    ("header", "headers"),
    ("ordering", "ordering"),
    ("rate-limit", "rateLimitPerSecond"),
    ("max-concurrency", "maxConcurrency"),
    ("filter", "filter"),
    ("pause-until", "pausedUntil"),
    ("disable-after", "disableAfterSeconds"),
];

#[derive(clap::Subcommand)]
pub enum Action {
    /// List an app's endpoints, its subscriptions among them
    #[command(after_help = example("endpoint list --app shop"))]
    List {
        #[command(flatten)]
        app: InApp,
        #[command(flatten)]
        limit: Limit,
    },
    /// Show an endpoint
    #[command(after_help = example("endpoint show --app shop $ENDPOINT"))]
    Show(One),
    /// Create an endpoint, and show its secret once
    #[command(after_help = example("endpoint create --app shop https://example.com/hooks --event-type 'order.*'"))]
    Create {
        #[command(flatten)]
        app: InApp,
        /// Where deliveries go
        callback_url: String,
        /// How deliveries are signed and retried: standard, open, wk, or a custom one
        #[arg(long, default_value = "standard")]
        profile: String,
        /// A file with the secret that the receiver has already [default: a new secret]
        #[arg(long, value_name = "FILE")]
        secret_file: Option<PathBuf>,
        #[command(flatten)]
        fields: Fields,
    },
    /// Change an endpoint, or disable, enable or pause it
    #[command(after_help = example("endpoint update --app shop $ENDPOINT --rate-limit 50 --clear pause-until"))]
    Update {
        #[command(flatten)]
        one: One,
        /// Where deliveries go
        #[arg(long, value_name = "URL")]
        callback_url: Option<String>,
        /// Turn off what these flags set
        #[arg(long, value_name = "FLAG", value_delimiter = ',', value_parser = PossibleValuesParser::new(CLEARABLE.map(|(flag, _)| flag)))]
        clear: Vec<String>,
        #[command(flatten)]
        fields: Fields,
    },
    /// Delete an endpoint, and drop what is pending for it
    #[command(after_help = example("endpoint delete --app shop $ENDPOINT"))]
    Delete {
        #[command(flatten)]
        one: One,
        #[command(flatten)]
        consent: Consent,
    },
    /// Send a challenge to an endpoint's URL, and fail if it isn't answered
    #[command(after_help = example("endpoint verify --app shop $ENDPOINT"))]
    Verify(One),
    /// Send a test event to this endpoint alone, and print its id
    #[command(after_help = example("endpoint test --app shop $ENDPOINT --event-type order.paid"))]
    Test {
        #[command(flatten)]
        one: One,
        /// The event's type [default: a subscription's own, or hookpost.test]
        #[arg(long, value_name = "TYPE")]
        event_type: Option<EventType>,
        /// The event's data: JSON, or @FILE [default: its type's example]
        #[arg(value_parser = values::json)]
        json_data: Option<Box<RawValue>>,
    },
    /// Send an endpoint everything that it missed in an outage
    ///
    /// It closes the endpoint's circuit, makes its pending retries due now, and replays what failed
    /// or was dropped in the period.
    #[command(after_help = example("endpoint recover --app shop $ENDPOINT --since 2d"))]
    Recover {
        #[command(flatten)]
        one: One,
        /// From this time on, or from this long ago
        #[arg(long, value_name = "TIME", value_parser = values::past)]
        since: Timestamp,
        /// Before this time, or before this long ago [default: now]
        #[arg(long, value_name = "TIME", value_parser = values::past)]
        until: Option<Timestamp>,
        #[command(flatten)]
        launch: Launch,
    },
    /// Replace an endpoint's secret, and print the new one
    #[command(after_help = example("endpoint rotate-secret --app shop $ENDPOINT --overlap 1d"))]
    RotateSecret {
        #[command(flatten)]
        one: One,
        /// Sign with the old secret too, for this long. Only for the standard profile
        #[arg(long, value_name = "DURATION", value_parser = values::seconds)]
        overlap: Option<u64>,
        /// A file with the new secret [default: one is made]
        #[arg(long, value_name = "FILE")]
        secret_file: Option<PathBuf>,
        #[command(flatten)]
        consent: Consent,
    },
}

#[derive(clap::Args)]
pub struct One {
    #[command(flatten)]
    app: InApp,
    /// The endpoint's id
    endpoint: EndpointId,
}

impl One {
    fn path(&self) -> String {
        self.app.path(&format!("endpoints/{}", self.endpoint))
    }
}

#[derive(clap::Args, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Fields {
    /// A name or a prefix.* pattern (repeatable) [default: all]
    #[arg(long = "event-type", value_name = "TYPE", value_delimiter = ',')]
    event_types: Option<Vec<TypePattern>>,

    /// A note for people
    #[arg(long, value_name = "TEXT")]
    description: Option<String>,

    /// A disabled endpoint's events are dropped
    #[arg(long, value_parser = ["active", "disabled"], ignore_case = true)]
    status: Option<String>,

    /// A header for every delivery (repeatable). They replace all that it has
    #[arg(long, short = 'H', value_name = "NAME: VALUE")]
    #[serde(skip)]
    header: Vec<String>,

    /// Allow a private address and plain HTTP. Only for an admin
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    internal: Option<bool>,

    /// Deliver one at a time: for the whole endpoint, or for each resource
    #[arg(long, value_parser = ["none", "endpoint", "resource"], ignore_case = true)]
    ordering: Option<String>,

    /// The most attempts in a second
    #[arg(long = "rate-limit", value_name = "COUNT")]
    rate_limit_per_second: Option<u32>,

    /// The most attempts at once
    #[arg(long, value_name = "COUNT")]
    max_concurrency: Option<u32>,

    /// A shape that the body must match: JSON, or @FILE
    #[arg(long, value_name = "JSON", value_parser = values::json)]
    filter: Option<Box<RawValue>>,

    /// Keep deliveries waiting until then: a time, or how long from now
    #[arg(long = "pause-until", value_name = "TIME", value_parser = values::future)]
    paused_until: Option<Timestamp>,

    /// Disable it once it has failed for this long
    #[arg(long = "disable-after", value_name = "DURATION", value_parser = values::seconds)]
    disable_after_seconds: Option<u64>,
}

impl Fields {
    fn record(&self) -> Result<Record> {
        let mut headers = BTreeMap::new();
        for header in &self.header {
            let refused =
                || Exit::Usage.error("each --header must be 'Name: value', with a name of its own");
            let (name, value) = header.split_once(':').ok_or_else(refused)?;
            if headers.insert(name.trim(), value.trim()).is_some() {
                return Err(refused());
            }
        }
        Ok(Record::of(self).with("headers", (!headers.is_empty()).then_some(headers)))
    }
}

pub async fn run(action: Action, session: &Session) -> Result<()> {
    match action {
        Action::List { app, limit } => session.list(&app.path("endpoints"), limit, COLUMNS).await,
        Action::Show(one) => session.show(&one.path()).await,
        Action::Create { app, callback_url, profile, secret_file, fields } => {
            let fields = fields
                .record()?
                .with("callbackUrl", Some(callback_url))
                .with("profile", Some(profile));
            session
                .create(&app.path("endpoints"), fields.with_secret("secret", secret_file)?)
                .await?;
            terminal::note("Store the secret now: it is shown only this once.");
            Ok(())
        }
        Action::Update { one, callback_url, clear, fields } => {
            let mut fields = fields.record()?.with("callbackUrl", callback_url);
            for (flag, field) in
                CLEARABLE.iter().filter(|(flag, _)| clear.iter().any(|one| one == flag))
            {
                if fields.has(field) {
                    return Err(Exit::Usage.error(format!("give --{flag} or clear it, not both")));
                }
                fields = fields.cleared(field, true);
            }
            session.update(&one.path(), fields).await
        }
        Action::Delete { one, consent } => {
            let effect = "This deletes the endpoint, and drops what is pending for it.";
            session.delete(&one.path(), || consent.to(effect)).await
        }
        Action::Verify(one) => session.verify(&one.path()).await,
        Action::Test { one, event_type, json_data } => {
            let event = Record::default().with("eventType", event_type).with("data", json_data);
            session
                .output
                .one_field(&session.post(&(one.path() + "/test"), &event).await?, "eventId")
        }
        Action::Recover { one, since, until, launch } => {
            let confirm = |counted: &Record, fields: Record| {
                let count = HumanCount(counted.count("count"));
                let effect = format!(
                    "This retries what is pending now. Deliveries that it would also make: {count}."
                );
                let end = counted.get("asOf").map(|as_of| until_as_of(since, until, as_of));
                (effect, fields.with("until", end))
            };
            let fields = Record::default().with("since", Some(since)).with("until", until);
            launch.run(session, &one.app, &(one.path() + "/recover"), fields, confirm).await
        }
        Action::RotateSecret { one, overlap, secret_file, consent } => {
            let rotation = Record::default()
                .with("overlapSeconds", overlap)
                .with_secret("secret", secret_file)?;
            if overlap.unwrap_or(0) == 0 {
                consent.to("The old secret stops signing at once.")?;
            }
            session
                .reveal(&session.post(&(one.path() + "/rotate-secret"), &rotation).await?, "secret")
        }
    }
}
