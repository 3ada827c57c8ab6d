use super::prelude::*;
use crate::cli::prompt;

const COLUMNS: Columns = &["username", "role", "createdAt", "tenantIds"];
const TOKEN_COLUMNS: Columns =
    &["tokenId", "role", "tenantId", "appId", "expiresAt", "createdBy", "name"];
const MOST_TOKENS_NAMED: usize = 10;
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
    /// List a user's unexpired tokens, in every tenant
    #[command(after_help = example("user tokens support"))]
    Tokens {
        #[command(flatten)]
        one: One,
        #[command(flatten)]
        limit: Limit,
    },
    /// Delete a user, and revoke their tokens
    #[command(after_help = example("user delete support"))]
    Delete {
        #[command(flatten)]
        one: One,
        /// Leave their tokens working
        #[arg(long)]
        keep_tokens: bool,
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
        Action::Tokens { one, limit } => {
            session.list(&format!("{}/tokens", one.path()), limit, TOKEN_COLUMNS).await
        }
        Action::Delete { one, keep_tokens, consent } => {
            let tokens = match (owned_tokens(session, &one).await?, keep_tokens) {
                (None, _) => String::new(),
                (Some(tokens), true) => format!(" Their tokens keep working: {tokens}."),
                (Some(tokens), false) => {
                    format!(" Their tokens are revoked, unless you add --keep-tokens: {tokens}.")
                }
            };
            consent.to(&format!("The user is signed out and deleted.{tokens}"))?;
            session.remove(&format!("{}?keepTokens={keep_tokens}", one.path()), "Deleted.").await
        }
    }
}

/// Names the user's newest tokens. Portal links come last, since there can be very many.
async fn owned_tokens(session: &Session, user: &One) -> Result<Option<String>> {
    let (path, mut names, mut has_more) = (format!("{}/tokens", user.path()), Vec::new(), false);
    for portal in [false, true] {
        let filter = Record::default().with("portal", Some(portal));
        let page = session.page(&path, &filter, MOST_TOKENS_NAMED).await?;
        names.extend(page.items.iter().map(|token| token.text("name")));
        has_more |= page.next_cursor.is_some();
    }
    if has_more || names.len() > MOST_TOKENS_NAMED {
        names.truncate(MOST_TOKENS_NAMED);
        names.push(format!("and more, which `hookpost user tokens {}` lists", user.username));
    }
    Ok((!names.is_empty()).then(|| terminal::one_line(&names.join(", "))))
}
