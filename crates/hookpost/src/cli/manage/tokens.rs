//! `hookpost token`.

use super::context::Context;
use super::flags::{Limit, TopLevel};
use super::help::example;
use super::resource::{Deletable, Delete, Resource};
use crate::cli::prompt::Consent;
use crate::cli::record::field;
use crate::cli::table::{Columns, columns};
use crate::cli::values;
use anyhow::Result;
use hookpost_core::access::Role;
use hookpost_core::ids::{AppId, TokenId};
use hookpost_core::time::Timestamp;
use hookpost_service::tokens::{CreatedToken, NewToken, Token, TokenQuery};

#[derive(clap::Subcommand)]
pub enum Action {
    /// List the tokens that can access the tenant, and who created each
    #[command(after_help = example("token list"))]
    List {
        /// List the portal links instead
        #[arg(long)]
        portal_links: bool,
        #[command(flatten)]
        limit: Limit,
    },
    /// Show a token's role, scope and expiry
    #[command(after_help = example("token show $TOKEN_ID"))]
    Show(OneToken),
    /// Create a token, and print it
    #[command(after_help = example("token create orders --role publisher --expires 90d"))]
    Create(Fields),
    /// Revoke a token
    #[command(after_help = example("token revoke $TOKEN_ID"), alias = "delete")]
    Revoke(Delete<OneToken>),
}

#[derive(clap::Args)]
pub struct OneToken {
    /// The token's id, as `token list` shows it
    token_id: TokenId,
}

impl Resource for OneToken {
    type Parent = TopLevel;
    const COLLECTION: &str = "tokens";
    const COLUMNS: Columns =
        columns!(Token: token_id, role, app_id, expires_at, name, all_tenants, owner, created_by);

    fn path(&self) -> String {
        format!("/{}/{}", Self::COLLECTION, self.token_id)
    }
}

impl Deletable for OneToken {
    fn confirm_deletion(&self, consent: &Consent) -> Result<()> {
        consent.to("Anything that uses this token loses access immediately.")
    }
}

#[derive(clap::Args)]
pub struct Fields {
    /// A name that says what uses the token
    name: String,

    /// The role, which sets what the token can do
    #[arg(long, ignore_case = true, value_parser = values::one_of::<Role>(
        &["publisher", "viewer", "portal", "integrator", "developer", "admin"]
    ))]
    role: Role,

    /// Limit the token to this app. Required for the portal role
    #[arg(long = "app", value_name = "APP")]
    app_id: Option<AppId>,

    /// When the token expires: a time, or a duration from now [default: never]
    #[arg(long = "expires", value_name = "TIME", value_parser = values::future)]
    expires_at: Option<Timestamp>,

    /// Whether the token can access every tenant [default: true for the admin role without --app]
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    all_tenants: Option<bool>,
}

pub async fn run(action: Action, context: &Context) -> Result<()> {
    match action {
        Action::List { portal_links, limit } => {
            let query =
                TokenQuery { portal_links: portal_links.then_some(true), ..TokenQuery::default() };
            context.list("/tokens", &query, limit, OneToken::COLUMNS).await
        }
        Action::Show(one) => one.show(context).await,
        Action::Revoke(delete) => delete.run(context).await,
        Action::Create(Fields { name, role, app_id, expires_at, all_tenants }) => {
            let name = values::parse("the name", &name)?;
            let token = NewToken { name, role, app_id, expires_at, all_tenants };
            let created = context.post("/tokens", &token).await?;
            context.print_secret(&created, field!(CreatedToken.access_token))
        }
    }
}
