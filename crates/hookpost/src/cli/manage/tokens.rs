use super::prelude::*;

const COLUMNS: Columns =
    &["tokenId", "role", "appId", "expiresAt", "name", "allTenants", "owner", "createdBy"];

#[derive(clap::Subcommand)]
pub enum Action {
    /// List the tokens that reach the tenant, and who created each
    #[command(after_help = example("token list"))]
    List(Limit),
    /// Show what a token may do
    #[command(after_help = example("token show $TOKEN_ID"))]
    Show(One),
    /// Create a token, and print it
    #[command(after_help = example("token create orders --role publisher --expires 90d"))]
    Create(Fields),
    /// Revoke a token
    #[command(after_help = example("token revoke $TOKEN_ID"), alias = "delete")]
    Revoke {
        #[command(flatten)]
        one: One,
        #[command(flatten)]
        consent: Consent,
    },
}

#[derive(clap::Args)]
pub struct One {
    /// The token's id, as `token list` shows it
    token_id: TokenId,
}

impl One {
    fn path(&self) -> String {
        format!("/tokens/{}", self.token_id)
    }
}

#[derive(clap::Args, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Fields {
    /// What will use it
    name: String,

    /// What it may do
    #[arg(long, value_parser = ["publisher", "portal", "developer", "admin"], ignore_case = true)]
    role: String,

    /// Limit it to this app. The portal role needs one
    #[arg(long = "app", value_name = "APP")]
    app_id: Option<AppId>,

    /// A time, or how long from now [default: never]
    #[arg(long = "expires", value_name = "TIME", value_parser = values::future)]
    expires_at: Option<Timestamp>,

    /// Whether it reaches every tenant [default: for an admin's with no --app]
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    all_tenants: Option<bool>,
}

pub async fn run(action: Action, session: &Session) -> Result<()> {
    match action {
        Action::List(limit) => session.list("/tokens", limit, COLUMNS).await,
        Action::Show(one) => session.show(&one.path()).await,
        Action::Create(fields) => {
            session.reveal(&session.post("/tokens", &Record::of(&fields)).await?, "accessToken")
        }
        Action::Revoke { one, consent } => {
            session
                .delete(&one.path(), || {
                    consent.to("Whatever uses this token is refused from now on.")
                })
                .await
        }
    }
}
