use super::prelude::*;
use clap::builder::PossibleValuesParser;
use hookpost_verify::Scheme;
use serde_json::value::RawValue;

const COLUMNS: Columns = &["sourceId", "scheme", "path", "createdAt", "name"];
const SECRETS: Columns = &["secretId", "secret", "createdAt", "eventType"];
const REQUESTS: Columns = &["receivedAt", "outcome", "responseStatus", "sourceEventId", "message"];

#[derive(clap::Subcommand)]
pub enum Action {
    /// List an app's sources
    #[command(after_help = example("source list --app shop"))]
    List {
        #[command(flatten)]
        app: InApp,
        #[command(flatten)]
        limit: Limit,
    },
    /// Show a source
    #[command(after_help = example("source show --app shop $SOURCE"))]
    Show(One),
    /// Create a source
    #[command(after_help = example("source create --app shop --scheme github --secret-file secret.txt"))]
    Create {
        #[command(flatten)]
        app: InApp,
        /// How the sender signs
        #[arg(long, ignore_case = true, value_parser = PossibleValuesParser::new(Scheme::ALL.iter().map(|scheme| scheme.name())))]
        scheme: String,
        /// A file with the sender's secret, if you have it already
        #[arg(long, value_name = "FILE")]
        secret_file: Option<PathBuf>,
        #[command(flatten)]
        fields: Fields,
    },
    /// Change a source
    #[command(after_help = example("source update --app shop $SOURCE --name GitHub"))]
    Update {
        #[command(flatten)]
        one: One,
        #[command(flatten)]
        fields: Fields,
    },
    /// Delete a source
    #[command(after_help = example("source delete --app shop $SOURCE"))]
    Delete {
        #[command(flatten)]
        one: One,
        #[command(flatten)]
        consent: Consent,
    },
    /// List the latest requests that were not forwarded, and why
    #[command(after_help = example("source requests --app shop $SOURCE"))]
    Requests(Listed),
    /// List a source's secrets, masked
    #[command(after_help = example("source secrets --app shop $SOURCE"))]
    Secrets(Listed),
    /// Add one of the sender's secrets
    #[command(after_help = example("source add-secret --app shop $SOURCE --secret-file secret.txt"))]
    AddSecret {
        #[command(flatten)]
        one: One,
        /// A file with the secret. - is standard input
        #[arg(long, value_name = "FILE")]
        secret_file: PathBuf,
        /// It verifies only this type, spelled as the sender does
        #[arg(long, value_name = "TYPE")]
        event_type: Option<String>,
        /// A file with Feishu's verification token
        #[arg(long, value_name = "FILE")]
        verification_token_file: Option<PathBuf>,
    },
    /// Remove one of a source's secrets
    #[command(after_help = example("source remove-secret --app shop $SOURCE $SECRET_ID"))]
    RemoveSecret {
        #[command(flatten)]
        one: One,
        /// The secret's id
        secret_id: SecretId,
        #[command(flatten)]
        consent: Consent,
    },
}

#[derive(clap::Args)]
pub struct One {
    #[command(flatten)]
    app: InApp,
    /// The source's id
    source: SourceId,
}

impl One {
    fn path(&self, rest: &str) -> String {
        self.app.path(&format!("sources/{}{rest}", self.source))
    }
}

#[derive(clap::Args)]
pub struct Listed {
    #[command(flatten)]
    one: One,
    #[command(flatten)]
    limit: Limit,
}

#[derive(clap::Args, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Fields {
    /// Its name for people
    #[arg(long)]
    name: Option<String>,

    /// Where the body has its fields, as in '{"resourceId":"/id"}'
    #[arg(long, value_name = "JSON", value_parser = values::json)]
    pointers: Option<Box<RawValue>>,

    /// Don't send an endpoint an event that is older than one routed to it for the same resource
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    skip_stale: Option<bool>,
    /// Take a request with no id for a duplicate if the same body came before
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    deduplicate_by_body: Option<bool>,
}

pub async fn run(action: Action, session: &Session) -> Result<()> {
    match action {
        Action::List { app, limit } => session.list(&app.path("sources"), limit, COLUMNS).await,
        Action::Show(one) => session.show(&one.path("")).await,
        Action::Create { app, scheme, secret_file, fields } => {
            let secret = Record::default().with_secret("secret", secret_file)?;
            let secrets = (!secret.is_empty()).then_some([secret]);
            let fields = Record::of(&fields).with("scheme", Some(scheme)).with("secrets", secrets);
            session.create(&app.path("sources"), fields).await
        }
        Action::Update { one, fields } => session.update(&one.path(""), Record::of(&fields)).await,
        Action::Delete { one, consent } => {
            session
                .delete(&one.path(""), || consent.to("The source's URL stops working at once."))
                .await
        }
        Action::Requests(Listed { one, limit }) => {
            session.list(&one.path("/requests"), limit, REQUESTS).await
        }
        Action::Secrets(Listed { one, limit }) => {
            session.list(&one.path("/secrets"), limit, SECRETS).await
        }
        Action::AddSecret { one, secret_file, event_type, verification_token_file } => {
            let fields = Record::default()
                .with("eventType", event_type)
                .with_secret("secret", Some(secret_file))?;
            session
                .create(
                    &one.path("/secrets"),
                    fields.with_secret("verificationToken", verification_token_file)?,
                )
                .await
        }
        Action::RemoveSecret { one, secret_id, consent } => {
            consent.to("Requests that are signed with this secret are refused from now on.")?;
            session.remove(&one.path(&format!("/secrets/{secret_id}")), "Removed.").await
        }
    }
}
