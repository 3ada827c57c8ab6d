//! `hookpost source`.

use super::context::{Context, NoFields};
use super::flags::{InApp, Limit, Parent};
use super::help::example;
use super::resource::{Deletable, Delete, List, Resource};
use crate::cli::prompt::Consent;
use crate::cli::table::{Columns, columns};
use crate::cli::values;
use anyhow::Result;
use anyhow::{Context as _, ensure};
use clap::builder::PossibleValuesParser;
use hookpost_core::ids::{SecretId, SourceId};
use hookpost_core::inbound::Pointers;
use hookpost_service::sources::{RequestView, SecretFields, SecretView, SourceFields, SourceView};
use hookpost_verify::Scheme;
use serde_json::value::RawValue;
use std::path::PathBuf;

const SECRET_COLUMNS: Columns = columns!(SecretView: secret_id, secret, created_at, event_type);
const REQUEST_COLUMNS: Columns =
    columns!(RequestView: received_at, outcome, response_status, source_event_id, message);

#[derive(clap::Subcommand)]
pub enum Action {
    /// List an app's sources
    #[command(after_help = example("source list --app shop"))]
    List(List<OneSource>),
    /// Show a source
    #[command(after_help = example("source show --app shop $SOURCE"))]
    Show(OneSource),
    /// Create a source
    #[command(after_help = example("source create --app shop --scheme github --secret-file secret.txt"))]
    Create {
        #[command(flatten)]
        app: InApp,
        /// The signature scheme that the sender uses
        #[arg(long, ignore_case = true, value_parser = PossibleValuesParser::new(Scheme::ALL.iter().map(|scheme| scheme.name())))]
        scheme: String,
        /// Read the sender's secret from this file. You can also add it later
        #[arg(long, value_name = "FILE")]
        secret_file: Option<PathBuf>,
        #[command(flatten)]
        fields: Fields,
    },
    /// Change a source
    #[command(after_help = example("source update --app shop $SOURCE --name GitHub"))]
    Update {
        #[command(flatten)]
        one: OneSource,
        #[command(flatten)]
        fields: Fields,
    },
    /// Delete a source
    #[command(after_help = example("source delete --app shop $SOURCE"))]
    Delete(Delete<OneSource>),
    /// List the latest requests that were not forwarded, and why
    #[command(after_help = example("source requests --app shop $SOURCE"))]
    Requests(ListInSource),
    /// List a source's secrets, masked
    #[command(after_help = example("source secrets --app shop $SOURCE"))]
    Secrets(ListInSource),
    /// Add a secret that the sender signs with
    #[command(after_help = example("source add-secret --app shop $SOURCE --secret-file secret.txt"))]
    AddSecret {
        #[command(flatten)]
        one: OneSource,
        /// Read the secret from this file, or from standard input if it is -
        #[arg(long, value_name = "FILE")]
        secret_file: PathBuf,
        /// Use the secret only for events of this type, spelled as the sender spells it
        #[arg(long, value_name = "TYPE")]
        event_type: Option<String>,
        /// Read Feishu's verification token from this file
        #[arg(long, value_name = "FILE")]
        verification_token_file: Option<PathBuf>,
    },
    /// Remove one of a source's secrets
    #[command(after_help = example("source remove-secret --app shop $SOURCE $SECRET_ID"))]
    RemoveSecret {
        #[command(flatten)]
        one: OneSource,
        /// The secret's id
        secret_id: SecretId,
        #[command(flatten)]
        consent: Consent,
    },
}

#[derive(clap::Args)]
pub struct OneSource {
    #[command(flatten)]
    app: InApp,
    /// The source's id
    source: SourceId,
}

impl Resource for OneSource {
    type Parent = InApp;
    const COLLECTION: &str = "sources";
    const COLUMNS: Columns = columns!(SourceView: source_id, scheme, path, created_at, name);

    fn path(&self) -> String {
        self.app.path(format!("{}/{}", Self::COLLECTION, self.source))
    }
}

impl Deletable for OneSource {
    fn confirm_deletion(&self, consent: &Consent) -> Result<()> {
        consent.to("The source's URL stops working immediately.")
    }
}

#[derive(clap::Args)]
pub struct ListInSource {
    #[command(flatten)]
    one: OneSource,
    #[command(flatten)]
    limit: Limit,
}

#[derive(clap::Args)]
pub struct Fields {
    /// A display name
    #[arg(long)]
    name: Option<String>,

    /// JSON Pointers to the fields of the request body, such as '{"resourceId":"/id"}'
    #[arg(long, value_name = "JSON", value_parser = values::json)]
    pointers: Option<Box<RawValue>>,

    /// Skip an event for an endpoint if a newer event for the same resource was already routed to it
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    skip_stale: Option<bool>,

    /// Treat a request with no event id as a duplicate if the same body was received before
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    deduplicate_by_body: Option<bool>,
}

impl Fields {
    fn into_request(self) -> Result<SourceFields> {
        let pointers = self.pointers.as_deref().map(parse_pointers).transpose()?.flatten();
        Ok(SourceFields {
            name: values::parse_optional("--name", self.name)?.map(Some),
            pointers: pointers.map(Some),
            skip_stale: self.skip_stale.map(Some),
            deduplicate_by_body: self.deduplicate_by_body.map(Some),
            ..SourceFields::default()
        })
    }
}

/// Parses `--pointers`. An unknown field is an error, because it would otherwise be lost silently.
fn parse_pointers(json: &RawValue) -> Result<Option<Pointers>> {
    let mut unknown = Vec::new();
    let pointers = serde_ignored::deserialize(json, |path| {
        if let serde_ignored::Path::Map { key, .. } = path {
            unknown.push(key);
        }
    });
    ensure!(unknown.is_empty(), "--pointers has an unknown field: {}", unknown.join(", "));
    pointers.context("--pointers is not valid")
}

pub async fn run(action: Action, context: &Context) -> Result<()> {
    match action {
        Action::List(list) => list.run(context).await,
        Action::Show(one) => one.show(context).await,
        Action::Delete(delete) => delete.run(context).await,
        Action::Create { app, scheme, secret_file, fields } => {
            let secrets = values::optional_secret_in(secret_file, "secret")?.map(|secret| {
                vec![SecretFields { secret, event_type: None, verification_token: None }]
            });
            let source = SourceFields { scheme: Some(scheme), secrets, ..fields.into_request()? };
            context.post_and_print(&app.path(OneSource::COLLECTION), &source).await
        }
        Action::Update { one, fields } => {
            context.update(&one.path(), &fields.into_request()?).await
        }
        Action::Requests(ListInSource { one, limit }) => {
            context.list(&(one.path() + "/requests"), &NoFields {}, limit, REQUEST_COLUMNS).await
        }
        Action::Secrets(ListInSource { one, limit }) => {
            context.list(&(one.path() + "/secrets"), &NoFields {}, limit, SECRET_COLUMNS).await
        }
        Action::AddSecret { one, secret_file, event_type, verification_token_file } => {
            let secret = SecretFields {
                secret: values::secret_in(&secret_file, "secret")?,
                event_type: values::parse_optional("--event-type", event_type)?,
                verification_token: values::optional_secret_in(
                    verification_token_file,
                    "verification token",
                )?,
            };
            context.post_and_print(&(one.path() + "/secrets"), &secret).await
        }
        Action::RemoveSecret { one, secret_id, consent } => {
            consent.to("Requests that are signed with this secret will be rejected.")?;
            context.delete(&format!("{}/secrets/{secret_id}", one.path()), "Removed.").await
        }
    }
}
