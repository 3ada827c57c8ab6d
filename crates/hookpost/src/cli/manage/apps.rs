//! `hookpost app`.

use super::context::{Context, NoFields};
use super::flags::{Limit, OwnLabels, Retention, TopLevel};
use super::help::example;
use super::resource::{Deletable, Delete, List, Resource};
use crate::cli::prompt::Consent;
use crate::cli::record::field;
use crate::cli::table::{Columns, columns};
use crate::cli::values::Clearable;
use crate::cli::{terminal, values};
use anyhow::Result;
use hookpost_core::allowed_types::AllowedTypes;
use hookpost_core::endpoint::TypePattern;
use hookpost_core::ids::EndpointId;
use hookpost_core::ids::{AppId, ProfileName, Uid};
use hookpost_core::time::Timestamp;
use hookpost_service::apps::{App, AppFields};
use hookpost_service::history::HistoryEntry;
use hookpost_service::portal::{NewPortalLink, PortalLink};
use hookpost_service::recovery::CircuitSelection;

#[derive(clap::Subcommand)]
pub enum Action {
    /// List the tenant's apps
    #[command(after_help = example("app list"))]
    List(List<OneApp>),
    /// Show an app
    #[command(after_help = example("app show shop"))]
    Show(OneApp),
    /// Create an app
    #[command(after_help = example("app create shop --name 'Online shop'"))]
    Create {
        /// The app's id, which can't be changed later [default: a generated id]
        app: Option<AppId>,
        #[command(flatten)]
        fields: Fields,
    },
    /// Change an app
    #[command(after_help = example("app update shop --name 'Web shop'"))]
    Update {
        #[command(flatten)]
        one: OneApp,
        #[command(flatten)]
        fields: Fields,
    },
    /// Delete an app, with its endpoints, sources and log
    #[command(after_help = example("app delete shop"))]
    Delete(Delete<OneApp>),
    /// List the changes to an app's endpoints and circuits
    #[command(after_help = example("app history shop"))]
    History {
        #[command(flatten)]
        one: OneApp,
        #[command(flatten)]
        limit: Limit,
    },
    /// Close an app's circuit breakers, so that its deliveries resume immediately
    #[command(after_help = example("app reset-circuit shop"))]
    ResetCircuit {
        #[command(flatten)]
        one: OneApp,
        /// Only this endpoint's circuit [default: all of the app's circuits]
        #[arg(long, value_name = "ID")]
        endpoint: Option<EndpointId>,
    },
    /// Print a portal link, which lets your customer manage this app's endpoints
    #[command(after_help = example("app portal-link shop --expires 1d"))]
    PortalLink {
        #[command(flatten)]
        one: OneApp,
        /// When the link expires: a time, or a duration from now [default: 1h]
        #[arg(long, value_name = "TIME", value_parser = values::future)]
        expires: Option<Timestamp>,
        /// Let the customer look, and change nothing
        #[arg(long)]
        read_only: bool,
    },
}

#[derive(clap::Args)]
pub struct OneApp {
    /// The app's id or uid
    app: Uid,
}

#[derive(clap::Args)]
pub struct Fields {
    /// A display name
    #[arg(long)]
    name: Option<String>,
    /// The profile of a new endpoint that names none [default: the tenant's, or else standard]
    #[arg(long, value_name = "PROFILE")]
    default_profile: Option<ProfileName>,
    /// The event types that its integrators and portal may have, such as order.*,user.created. An
    /// empty text allows all
    #[arg(long, value_name = "TYPES", value_delimiter = ',')]
    allowed_event_types: Option<Vec<Clearable<TypePattern>>>,
    #[command(flatten)]
    retention: Retention,
    #[command(flatten)]
    labels: OwnLabels,
}

impl Fields {
    fn into_request(self, app_id: Option<AppId>) -> Result<AppFields> {
        let [retention, body_retention] = self.retention.fields();
        let allowed = self.allowed_event_types.map(values::items_or_default);
        Ok(AppFields {
            app_id,
            name: values::parse_optional("--name", self.name)?.map(Some),
            default_profile: self.default_profile.map(Some),
            metadata: self.labels.metadata()?.map(Some),
            uid: self.labels.uid.map(Some),
            allowed_event_types: allowed.map(|list| list.map(AllowedTypes)),
            retention,
            body_retention,
            throttle_rate: None,
        })
    }
}

impl Resource for OneApp {
    type Parent = TopLevel;
    const COLLECTION: &str = "apps";
    const COLUMNS: Columns = columns!(App: app_id, created_at, name);

    fn path(&self) -> String {
        format!("/{}/{}", Self::COLLECTION, self.app)
    }
}

impl Deletable for OneApp {
    fn confirm_deletion(&self, consent: &Consent) -> Result<()> {
        let effect = format!("This deletes {} with its endpoints, sources and log.", self.app);
        consent.by_name(&effect, self.app.as_str())
    }
}

pub async fn run(action: Action, context: &Context) -> Result<()> {
    match action {
        Action::List(list) => list.run(context).await,
        Action::Show(one) => one.show(context).await,
        Action::Delete(delete) => delete.run(context).await,
        Action::Create { app, fields } => {
            context.post_and_print("/apps", &fields.into_request(app)?).await
        }
        Action::Update { one, fields } => {
            context.update(&one.path(), &fields.into_request(None)?).await
        }
        Action::History { one, limit } => {
            let columns =
                columns!(HistoryEntry: created_at, action, endpoint_id, fields, cause, actor);
            context.list(&(one.path() + "/history"), &NoFields {}, limit, columns).await
        }
        Action::ResetCircuit { one, endpoint: endpoint_id } => {
            let done = endpoint_id
                .as_ref()
                .map_or("The app's circuits are closed.", |_| "Its circuit is closed.");
            context
                .post(&(one.path() + "/circuit/reset"), &CircuitSelection { endpoint_id })
                .await?;
            terminal::note(done);
            Ok(())
        }
        Action::PortalLink { one, expires, read_only } => {
            let request = NewPortalLink {
                expires_at: expires,
                read_only: read_only.then_some(true),
                lifetime: None,
            };
            let link = context.post(&(one.path() + "/portal-links"), &request).await?;
            context.output.one_field(&link, field!(PortalLink.url))
        }
    }
}
