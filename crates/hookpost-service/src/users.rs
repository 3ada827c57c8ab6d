use crate::access::AdminScope;
use crate::access::Authenticator;
use crate::error::{Code, Error, OrExists, Result};
use crate::expose::expose;
use crate::input::{Input, List, Paging, present, unchanged, unless_null};
use crate::passwords::Passwords;
use crate::tokens::Token;
use hookpost_core::access::Role;
use hookpost_core::ids::{Cursor, TenantId, TenantKey, Username};
use hookpost_core::secret::Secret;
use hookpost_core::time::Timestamp;
use hookpost_engine::CatalogSync;
use hookpost_engine::clock;
use hookpost_store::TokenStore;
use hookpost_store::UserChange;
use hookpost_store::UserStore;
use serde::{Deserialize, Serialize};
use std::sync::Arc;
use utoipa::{IntoParams, ToSchema};

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct NewUser {
    pub username: Username,
    /// At least 8 characters.
    #[serde(serialize_with = "expose")]
    pub password: Secret,
    pub role: Role,
    /// An admin reaches all tenants, whatever is listed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tenant_ids: Option<Vec<TenantId>>,
}

#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct UserPatch {
    /// Can't be changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub username: Option<Username>,
    /// Ends the user's logins.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    #[serde(serialize_with = "expose")]
    pub password: Option<Option<Secret>>,
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub role: Option<Option<Role>>,
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub tenant_ids: Option<Option<Vec<TenantId>>>,
}

impl Input for NewUser {
    const READ_ONLY: &[&str] = &["createdAt"];
}

impl Input for UserPatch {
    const READ_ONLY: &[&str] = NewUser::READ_ONLY;
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct User {
    pub username: Username,
    pub role: Role,
    pub tenant_ids: Vec<TenantId>,
    pub created_at: Timestamp,
}

impl From<hookpost_store::User> for User {
    fn from(user: hookpost_store::User) -> Self {
        let tenant_ids = user.tenants.into_iter().map(|(_, id)| id).collect();
        Self { username: user.username, role: user.role, tenant_ids, created_at: user.created_at }
    }
}

#[derive(Serialize, Deserialize, IntoParams)]
#[serde(rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
pub struct UserDeletion {
    /// Leaves the user's tokens working. By default they are revoked.
    pub keep_tokens: Option<bool>,
}

#[derive(Default, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct UserTokenQuery {
    /// Only tokens with the `portal` role, such as portal links, or only the others.
    pub portal: Option<bool>,
    /// How many items a page has at most. The default is 50.
    #[param(value_type = Option<usize>, minimum = 1, maximum = 1000)]
    pub limit: Option<String>,
    /// The `nextCursor` of the page before.
    pub cursor: Option<Cursor>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct UserToken {
    #[serde(flatten)]
    pub token: Token,
    /// The token's tenant. It is `null` if the token reaches all tenants.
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
            "can't be portal, which is for one app; make a token with an appId",
        ));
    }
    Ok(role)
}

pub(crate) async fn find_user(users: &UserStore, username: &str) -> Result<hookpost_store::User> {
    let absent = || Code::NoUser.error(format!("there is no user {username:.128}"));
    users.get(&username.parse().map_err(|_| absent())?).await?.ok_or_else(absent)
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
    pub async fn create(&self, admin: &AdminScope, new: NewUser) -> Result<User> {
        let role = check_role(new.role)?;
        let tenants = self.tenant_keys(&new.tenant_ids.unwrap_or_default()).await?;
        let hash = self.passwords.hash(new.password, "password").await?;
        let created = self.users.create(&new.username, &hash, role, &tenants, clock::now()).await;
        created.or_exists("username", "a user with this username exists; choose another")?;
        self.get(admin, new.username.as_str()).await
    }

    pub async fn list(&self, _: &AdminScope, paging: &Paging) -> Result<List<User>> {
        Ok(self.users.list(paging.request()?).await?.into())
    }

    pub async fn get(&self, _: &AdminScope, username: &str) -> Result<User> {
        find_user(&self.users, username).await.map(User::from)
    }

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

    /// The unexpired tokens that deleting the user would revoke, in every tenant.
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

    /// Ends the user's logins, and revokes their tokens unless asked to keep them.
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
            let absent = || {
                Error::invalid(&format!("tenantIds[{index}]"), "is not a tenant; create it first")
            };
            keys.push(self.auth.tenant(id).await?.ok_or_else(absent)?.key);
        }
        keys.sort_unstable();
        keys.dedup();
        Ok(keys)
    }
}
