//! `hookpost user`.

use super::context::{Context, NoFields};
use super::flags::{Limit, TopLevel};
use super::help::example;
use super::resource::{List, Resource};
use crate::cli::prompt::Consent;
use crate::cli::record::field;
use crate::cli::table::{Columns, columns};
use crate::cli::values::Clearable;
use crate::cli::{prompt, terminal, values};
use anyhow::Result;
use hookpost_core::access::Role;
use hookpost_core::ids::{AppPath, TenantId, Username};
use hookpost_core::secret::Secret;
use hookpost_service::users::{NewUser, User, UserDeletion, UserPatch, UserToken, UserTokenQuery};
use std::path::PathBuf;

const TOKEN_COLUMNS: Columns = columns!(
    UserToken: token.token_id, token.role, tenant_id, token.app_id, token.expires_at,
    token.created_by, token.name
);
const MAX_TOKENS_NAMED: usize = 10;
const ROLES: [&str; 4] = ["viewer", "integrator", "developer", "admin"];

#[derive(clap::Subcommand)]
pub enum Action {
    /// List the users
    #[command(after_help = example("user list"))]
    List(List<OneUser>),
    /// Show a user
    #[command(after_help = example("user show support"))]
    Show(OneUser),
    /// Create a user
    #[command(after_help = example("user create support --role developer --tenants default --password-file password.txt"))]
    Create {
        #[command(flatten)]
        one: OneUser,
        /// The role, which sets what the user can do
        #[arg(long, value_parser = values::one_of::<Role>(&ROLES), ignore_case = true)]
        role: Role,
        #[command(flatten)]
        fields: Fields,
    },
    /// Change a user's role, access or password
    #[command(after_help = example("user update support --role admin"))]
    Update {
        #[command(flatten)]
        one: OneUser,
        /// The role, which sets what the user can do
        #[arg(long, value_parser = values::one_of::<Role>(&ROLES), ignore_case = true)]
        role: Option<Role>,
        /// Prompt for a new password
        #[arg(long, conflicts_with = "password_file")]
        password: bool,
        /// Don't revoke the user's tokens that exceed their new access
        #[arg(long)]
        keep_tokens: bool,
        #[command(flatten)]
        fields: Fields,
    },
    /// List a user's unexpired tokens, in every tenant
    #[command(after_help = example("user tokens support"))]
    Tokens {
        #[command(flatten)]
        one: OneUser,
        #[command(flatten)]
        limit: Limit,
    },
    /// Delete a user, and revoke their tokens
    #[command(after_help = example("user delete support"))]
    Delete {
        #[command(flatten)]
        one: OneUser,
        /// Don't revoke the user's tokens
        #[arg(long)]
        keep_tokens: bool,
        #[command(flatten)]
        consent: Consent,
    },
}

#[derive(clap::Args)]
pub struct OneUser {
    /// The name that the user signs in with
    username: Username,
}

impl Resource for OneUser {
    type Parent = TopLevel;
    const COLLECTION: &str = "users";
    const COLUMNS: Columns = columns!(User: username, role, created_at, tenant_ids, apps);

    fn path(&self) -> String {
        format!("/{}/{}", Self::COLLECTION, self.username)
    }
}

#[derive(clap::Args)]
pub struct Fields {
    /// The tenants that the user can access, separated by commas. An admin can access all tenants
    #[arg(long, value_delimiter = ',')]
    tenants: Option<Vec<Clearable<TenantId>>>,
    /// The single apps that the user can access, each as TENANT/APP, separated by commas. An empty
    /// text removes all
    #[arg(long, value_delimiter = ',')]
    apps: Option<Vec<Clearable<AppPath>>>,

    /// Read the password from this file, or from standard input if it is -
    #[arg(long, value_name = "FILE")]
    password_file: Option<PathBuf>,
}

pub async fn run(action: Action, context: &Context) -> Result<()> {
    match action {
        Action::List(list) => list.run(context).await,
        Action::Show(one) => one.show(context).await,
        Action::Create { one, role, fields: Fields { tenants, apps, password_file } } => {
            let password = read_password(password_file)?;
            let user = NewUser {
                username: one.username,
                password,
                role,
                tenant_ids: tenants.map(values::items),
                apps: apps.map(values::items),
            };
            context.post_and_print("/users", &user).await
        }
        Action::Update {
            one,
            role,
            password,
            keep_tokens,
            fields: Fields { tenants, apps, password_file },
        } => {
            let changes_password = password || password_file.is_some();
            let password = changes_password.then(|| read_password(password_file)).transpose()?;
            let changes = UserPatch {
                username: None,
                password: password.map(Some),
                role: role.map(Some),
                tenant_ids: tenants.map(values::items_or_default),
                apps: apps.map(values::items_or_default),
                keep_tokens: keep_tokens.then_some(true),
            };
            context.update(&one.path(), &changes).await
        }
        Action::Tokens { one, limit } => {
            context.list(&(one.path() + "/tokens"), &NoFields {}, limit, TOKEN_COLUMNS).await
        }
        Action::Delete { one, keep_tokens, consent } => {
            let tokens = match (token_names(context, &one).await?, keep_tokens) {
                (None, _) => String::new(),
                (Some(tokens), true) => format!(" Their tokens keep working: {tokens}."),
                (Some(tokens), false) => {
                    format!(" Their tokens are revoked, unless you add --keep-tokens: {tokens}.")
                }
            };
            consent.to(&format!("The user is signed out and deleted.{tokens}"))?;
            let query =
                serde_urlencoded::to_string(UserDeletion { keep_tokens: Some(keep_tokens) })?;
            context.delete(&format!("{}?{query}", one.path()), "Deleted.").await
        }
    }
}

/// Reads a new password from the file, or asks for one if there is no file.
fn read_password(file: Option<PathBuf>) -> Result<Secret> {
    file.map_or_else(prompt::new_password, |path| values::secret_in(&path, "password"))
}

/// Returns the names of the user's newest tokens, or `None` if there are none. Portal links come
/// last, because there can be very many of them.
async fn token_names(context: &Context, user: &OneUser) -> Result<Option<String>> {
    let (path, mut names, mut has_more) = (user.path() + "/tokens", Vec::new(), false);
    for portal in [false, true] {
        let query = UserTokenQuery { portal: Some(portal), ..UserTokenQuery::default() };
        let page = context.page(&path, &query, None, MAX_TOKENS_NAMED).await?;
        names.extend(page.items.iter().map(|token| token.text(field!(UserToken.token.name))));
        has_more |= page.next_cursor.is_some();
    }
    if has_more || names.len() > MAX_TOKENS_NAMED {
        names.truncate(MAX_TOKENS_NAMED);
        names.push(format!("and more, which `hookpost user tokens {}` lists", user.username));
    }
    Ok((!names.is_empty()).then(|| terminal::one_line(&names.join(", "))))
}
