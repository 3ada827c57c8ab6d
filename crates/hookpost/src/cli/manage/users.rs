use super::prelude::*;
use crate::cli::prompt;

const COLUMNS: Columns = &["username", "role", "createdAt", "tenantIds"];
const ROLES: [&str; 2] = ["developer", "admin"];

#[derive(clap::Subcommand)]
pub enum Action {
    /// List the users
    #[command(after_help = example("user list"))]
    List(Limit),
    /// Show a user
    #[command(after_help = example("user show support"))]
    Show(One),
    /// Create a user
    #[command(after_help = example("user create support --role developer --tenants default --password-file password.txt"))]
    Create {
        #[command(flatten)]
        one: One,
        /// What they may do
        #[arg(long, value_parser = ROLES, ignore_case = true)]
        role: String,
        #[command(flatten)]
        fields: Fields,
    },
    /// Change a user's role, tenants or password
    #[command(after_help = example("user update support --role admin"))]
    Update {
        #[command(flatten)]
        one: One,
        /// What they may do
        #[arg(long, value_parser = ROLES, ignore_case = true)]
        role: Option<String>,
        /// Ask for a new password
        #[arg(long, conflicts_with = "password_file")]
        password: bool,
        #[command(flatten)]
        fields: Fields,
    },
    /// Delete a user
    #[command(after_help = example("user delete support"))]
    Delete {
        #[command(flatten)]
        one: One,
        #[command(flatten)]
        consent: Consent,
    },
}

#[derive(clap::Args)]
pub struct One {
    /// The name that they sign in with
    username: Username,
}

impl One {
    fn path(&self) -> String {
        format!("/users/{}", self.username)
    }
}

#[derive(clap::Args)]
pub struct Fields {
    /// Their tenants, between commas. An admin has all
    #[arg(long, value_delimiter = ',')]
    tenants: Option<Vec<TenantId>>,

    /// A file with the password. - is standard input
    #[arg(long, value_name = "FILE")]
    password_file: Option<PathBuf>,
}

impl Fields {
    fn record(self, needs_password: bool) -> Result<Record> {
        let fields = Record::default()
            .with("tenantIds", self.tenants)
            .with_secret("password", self.password_file)?;
        if needs_password && !fields.has("password") {
            return Ok(fields.with("password", Some(prompt::new_password()?.expose())));
        }
        Ok(fields)
    }
}

pub async fn run(action: Action, session: &Session) -> Result<()> {
    match action {
        Action::List(limit) => session.list("/users", limit, COLUMNS).await,
        Action::Show(one) => session.show(&one.path()).await,
        Action::Create { one, role, fields } => {
            session
                .create(
                    "/users",
                    fields
                        .record(true)?
                        .with("username", Some(one.username))
                        .with("role", Some(role)),
                )
                .await
        }
        Action::Update { one, role, password, fields } => {
            session.update(&one.path(), fields.record(password)?.with("role", role)).await
        }
        Action::Delete { one, consent } => {
            session.delete(&one.path(), || consent.to("The user is signed out and deleted.")).await
        }
    }
}
