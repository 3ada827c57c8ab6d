//! Users, who sign in with a password. Only an admin can manage them.

use crate::access::{AdminScope, Authenticator};
use crate::error::{Code, Error, OrExists, Result};
use crate::expose::expose;
use crate::input::{Input, List, Paging, present, unchanged, unless_null};
use crate::passwords::Passwords;
use crate::tokens::Token;
use hookpost_core::access::Role;
use hookpost_core::ids::{Cursor, TenantId, TenantKey, Username};
use hookpost_core::secret::Secret;
use hookpost_core::time::Timestamp;
use hookpost_engine::{CatalogSync, clock};
use hookpost_store::{TokenStore, UserChange, UserStore};
use serde::{Deserialize, Serialize};
use std::sync::Arc;
use utoipa::{IntoParams, ToSchema};

/// A user to create.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct NewUser {
    /// The name to sign in with.
    pub username: Username,
    /// The password, from 8 to 1,024 characters long.
    #[serde(serialize_with = "expose")]
    pub password: Secret,
    /// The role, which sets what the user or token is allowed to do.
    pub role: Role,
    /// The tenants that the user can access. An admin can access every tenant.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tenant_ids: Option<Vec<TenantId>>,
}

/// The fields of a user to change.
#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct UserPatch {
    /// The name to sign in with. It can't be changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub username: Option<Username>,
    /// A new password. Setting it signs the user out everywhere.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    #[serde(serialize_with = "expose")]
    pub password: Option<Option<Secret>>,
    /// The role, which sets what the user or token is allowed to do.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub role: Option<Option<Role>>,
    /// The tenants that the user can access. An admin can access every tenant.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub tenant_ids: Option<Option<Vec<TenantId>>>,
}

impl Input for NewUser {
    const READ_ONLY: &[&str] = &["createdAt"];
}

impl Input for UserPatch {
    const READ_ONLY: &[&str] = NewUser::READ_ONLY;
}

/// A person who can sign in to the console and the API.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct User {
    /// The name to sign in with.
    pub username: Username,
    /// The role, which sets what the user or token is allowed to do.
    pub role: Role,
    /// The tenants that the user can access. An admin can access every tenant.
    pub tenant_ids: Vec<TenantId>,
    /// When it was created.
    pub created_at: Timestamp,
}

impl From<hookpost_store::User> for User {
    fn from(user: hookpost_store::User) -> Self {
        let tenant_ids = user.tenants.into_iter().map(|(_, id)| id).collect();
        Self { username: user.username, role: user.role, tenant_ids, created_at: user.created_at }
    }
}

/// How to delete a user.
#[derive(Serialize, Deserialize, IntoParams)]
#[serde(rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
pub struct UserDeletion {
    /// If `true`, the user's API tokens keep working. By default, they are revoked.
    pub keep_tokens: Option<bool>,
}

/// Selects among a user's tokens.
#[derive(Default, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct UserTokenQuery {
    /// If `true`, only tokens with the `portal` role, such as portal links. If `false`, only the
    /// others.
    pub portal: Option<bool>,
    /// The maximum number of results on a page. The default is 50.
    #[param(value_type = Option<usize>, minimum = 1, maximum = 1000)]
    pub limit: Option<String>,
    /// The `nextCursor` value from the previous page.
    pub cursor: Option<Cursor>,
}

/// An API token that a user owns.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct UserToken {
    /// The token's details.
    #[serde(flatten)]
    pub token: Token,
    /// The token's tenant. `null` if the token can access every tenant.
    pub tenant_id: Option<TenantId>,
}

impl From<hookpost_store::Token> for UserToken {
    fn from(token: hookpost_store::Token) -> Self {
        Self { tenant_id: token.tenant_id.clone(), token: token.into() }
    }
}

fn check_role(role: Role) -> Result<Role> {
    if role == Role::Portal {
        return Err(Error::invalid(
            "role",
            "can't be portal, which is for one app; create a token with an appId instead",
        ));
    }
    Ok(role)
}

pub(crate) async fn find_user(users: &UserStore, username: &str) -> Result<hookpost_store::User> {
    let not_found = || Code::NoUser.error(format!("there is no user {username:.128}"));
    users.get(&username.parse().map_err(|_| not_found())?).await?.ok_or_else(not_found)
}

/// Manages users.
pub struct Users {
    pub(crate) tokens: TokenStore,
    pub(crate) users: UserStore,
    pub(crate) catalog: CatalogSync,
    pub(crate) passwords: Arc<Passwords>,
    pub(crate) auth: Authenticator,
}

impl Users {
    /// Creates a user. It fails if the username is taken.
    pub async fn create(&self, admin: &AdminScope, new: NewUser) -> Result<User> {
        let role = check_role(new.role)?;
        let tenants = self.tenant_keys(&new.tenant_ids.unwrap_or_default()).await?;
        let hash = self.passwords.hash(new.password, "password").await?;
        let created = self.users.create(&new.username, &hash, role, &tenants, clock::now()).await;
        created.or_exists("username", "a user with this username exists; choose another")?;
        self.get(admin, new.username.as_str()).await
    }

    /// Lists all users, newest first.
    pub async fn list(&self, _: &AdminScope, paging: &Paging) -> Result<List<User>> {
        Ok(self.users.list(paging.request()?).await?.into())
    }

    /// Returns one user.
    pub async fn get(&self, _: &AdminScope, username: &str) -> Result<User> {
        find_user(&self.users, username).await.map(User::from)
    }

    /// Changes a user's role, tenants or password.
    pub async fn patch(
        &self,
        admin: &AdminScope,
        username: &str,
        patch: UserPatch,
    ) -> Result<User> {
        let user = find_user(&self.users, username).await?;
        unchanged("username", patch.username.as_ref(), &user.username)?;
        let role = unless_null("role", patch.role)?.map(check_role).transpose()?;
        let mut change = UserChange { role, ..UserChange::default() };
        if let Some(ids) = patch.tenant_ids {
            change.tenants = Some(self.tenant_keys(&ids.unwrap_or_default()).await?);
        }
        if let Some(password) = unless_null("password", patch.password)? {
            change.password_hash = Some(self.passwords.hash(password, "password").await?);
        }
        if !self.catalog.apply(self.users.update(user.key, change)).await? {
            return Err(Code::NoUser.error("the user has just been deleted"));
        }
        self.get(admin, username).await
    }

    /// Lists the user's unexpired tokens in every tenant. These are what deleting the user revokes.
    pub async fn tokens(
        &self,
        _: &AdminScope,
        username: &str,
        UserTokenQuery { portal, limit, cursor }: UserTokenQuery,
    ) -> Result<List<UserToken>> {
        let (user, page) =
            (find_user(&self.users, username).await?, Paging { limit, cursor }.request()?);
        Ok(self.tokens.list_owned_by(user.key, portal, clock::now(), page).await?.into())
    }

    /// Deletes a user and ends their logins. It revokes their tokens, unless asked to keep them.
    pub async fn delete(
        &self,
        _: &AdminScope,
        username: &str,
        deletion: UserDeletion,
    ) -> Result<()> {
        let user = find_user(&self.users, username).await?;
        self.catalog
            .apply(self.users.delete(user.key, deletion.keep_tokens.unwrap_or(false)))
            .await?;
        Ok(())
    }

    async fn tenant_keys(&self, ids: &[TenantId]) -> Result<Vec<TenantKey>> {
        let mut keys = Vec::new();
        for (index, id) in ids.iter().enumerate() {
            let not_found = || {
                Error::invalid(&format!("tenantIds[{index}]"), "is not a tenant; create it first")
            };
            keys.push(self.auth.tenant(id).await?.ok_or_else(not_found)?.key);
        }
        keys.sort_unstable();
        keys.dedup();
        Ok(keys)
    }
}
