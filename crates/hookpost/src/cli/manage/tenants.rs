use super::prelude::*;

const COLUMNS: Columns = &["tenantId", "alertAppId", "createdAt", "name"];

#[derive(clap::Subcommand)]
pub enum Action {
    /// List the tenants
    #[command(after_help = example("tenant list"))]
    List(Limit),
    /// Show a tenant
    #[command(after_help = example("tenant show staging"))]
    Show(One),
    /// Create a tenant
    #[command(after_help = example("tenant create staging --name Staging"))]
    Create {
        #[command(flatten)]
        one: One,
        /// Its name for people
        #[arg(long)]
        name: Option<String>,
    },
    /// Rename a tenant, or choose the app that gets its alerts
    #[command(after_help = example("tenant update default --alert-app shop"))]
    Update {
        #[command(flatten)]
        one: One,
        /// Its name for people
        #[arg(long)]
        name: Option<String>,
        /// The app that is told of failures
        #[arg(long, value_name = "APP")]
        alert_app: Option<AppId>,
        /// Raise no alerts
        #[arg(long, conflicts_with = "alert_app")]
        no_alerts: bool,
    },
    /// Delete a tenant, with its apps, its logs and the tokens that are limited to it
    #[command(after_help = example("tenant delete staging"))]
    Delete {
        #[command(flatten)]
        one: One,
        #[command(flatten)]
        consent: Consent,
    },
}

#[derive(clap::Args)]
pub struct One {
    /// The tenant's id
    tenant_id: TenantId,
}

impl One {
    fn path(&self) -> String {
        format!("/tenants/{}", self.tenant_id)
    }
}

pub async fn run(action: Action, session: &Session) -> Result<()> {
    match action {
        Action::List(limit) => session.list("/tenants", limit, COLUMNS).await,
        Action::Show(one) => session.show(&one.path()).await,
        Action::Create { one, name } => {
            session
                .create(
                    "/tenants",
                    Record::default().with("tenantId", Some(one.tenant_id)).with("name", name),
                )
                .await
        }
        Action::Update { one, name, alert_app, no_alerts } => {
            let fields = Record::default().with("name", name).with("alertAppId", alert_app);
            session.update(&one.path(), fields.cleared("alertAppId", no_alerts)).await
        }
        Action::Delete { one, consent } => {
            let id = one.tenant_id.as_str();
            let effect = format!(
                "This deletes {id} with all its apps and logs, and the tokens that are limited to it."
            );
            session.delete(&one.path(), || consent.by_name(&effect, id)).await
        }
    }
}
