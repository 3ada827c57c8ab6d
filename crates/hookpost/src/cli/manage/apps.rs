use super::prelude::*;

const COLUMNS: Columns = &["appId", "createdAt", "name"];
const HISTORY: Columns = &["createdAt", "action", "endpointId", "fields", "cause", "actor"];

#[derive(clap::Subcommand)]
pub enum Action {
    /// List the tenant's apps
    #[command(after_help = example("app list"))]
    List(Limit),
    /// Show an app
    #[command(after_help = example("app show shop"))]
    Show(One),
    /// Create an app
    #[command(after_help = example("app create shop --name 'Online shop'"))]
    Create {
        /// Its id, which can't change [default: a new one]
        app: Option<AppId>,
        /// Its name for people
        #[arg(long)]
        name: Option<String>,
    },
    /// Rename an app
    #[command(after_help = example("app update shop --name 'Web shop'"))]
    Update {
        #[command(flatten)]
        one: One,
        /// Its name for people
        #[arg(long)]
        name: String,
    },
    /// Delete an app, with its endpoints, sources and log
    #[command(after_help = example("app delete shop"))]
    Delete {
        #[command(flatten)]
        one: One,
        #[command(flatten)]
        consent: Consent,
    },
    /// List the changes to an app's endpoints and circuits
    #[command(after_help = example("app history shop"))]
    History {
        #[command(flatten)]
        one: One,
        #[command(flatten)]
        limit: Limit,
    },
    /// Close an app's circuits, so that sending goes on at once
    #[command(after_help = example("app reset-circuit shop"))]
    ResetCircuit(One),
    /// Print a link with which your customer manages this app's endpoints
    #[command(after_help = example("app portal-link shop --expires 1d"))]
    PortalLink {
        #[command(flatten)]
        one: One,
        /// A time, or how long from now [default: 1h]
        #[arg(long, value_name = "TIME", value_parser = values::future)]
        expires: Option<Timestamp>,
    },
}

#[derive(clap::Args)]
pub struct One {
    /// The app's id
    app: AppId,
}

impl One {
    fn path(&self, rest: &str) -> String {
        format!("/apps/{}{rest}", self.app)
    }
}

pub async fn run(action: Action, session: &Session) -> Result<()> {
    let fields = Record::default();
    match action {
        Action::List(limit) => session.list("/apps", limit, COLUMNS).await,
        Action::Show(one) => session.show(&one.path("")).await,
        Action::Create { app, name } => {
            session.create("/apps", fields.with("appId", app).with("name", name)).await
        }
        Action::Update { one, name } => {
            session.update(&one.path(""), fields.with("name", Some(name))).await
        }
        Action::Delete { one, consent } => {
            let effect = format!("This deletes {} with its endpoints, sources and log.", one.app);
            session.delete(&one.path(""), || consent.by_name(&effect, one.app.as_str())).await
        }
        Action::History { one, limit } => session.list(&one.path("/history"), limit, HISTORY).await,
        Action::ResetCircuit(one) => {
            session.post(&one.path("/circuit/reset"), &fields).await?;
            terminal::note("The app's circuits are closed.");
            Ok(())
        }
        Action::PortalLink { one, expires } => {
            let link = session
                .post(&one.path("/portal-links"), &fields.with("expiresAt", expires))
                .await?;
            session.output.one_field(&link, "url")
        }
    }
}
