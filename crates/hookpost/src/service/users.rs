use super::Service;
use super::access::AdminScope;
use super::input::{Input, List, Paging, present, unchanged, unless_null};
use crate::clock;
use crate::error::{Code, Error, OrExists, Result};
use hookpost_core::access::Role;
use hookpost_core::ids::{TenantId, TenantKey, Username};
use hookpost_core::secret::Secret;
use hookpost_core::time::Timestamp;
use hookpost_store::UserChange;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct NewUser {
    pub username: Username,
    /// At least 8 characters.
    pub password: Secret,
    pub role: Role,
    /// An admin reaches all tenants, whatever is listed.
    pub tenant_ids: Option<Vec<TenantId>>,
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct UserPatch {
    /// Can't be changed.
    pub username: Option<Username>,
    /// Ends the user's logins.
    #[serde(default, deserialize_with = "present")]
    pub password: Option<Option<Secret>>,
    #[serde(default, deserialize_with = "present")]
    pub role: Option<Option<Role>>,
    #[serde(default, deserialize_with = "present")]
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

fn check_role(role: Role) -> Result<Role> {
    if role == Role::Portal {
        return Err(Error::invalid(
            "role",
            "can't be portal, which is for one app; make a token with an appId",
        ));
    }
    Ok(role)
}

impl Service {
    pub async fn create_user(&self, admin: &AdminScope, new: NewUser) -> Result<User> {
        let role = check_role(new.role)?;
        let tenants = self.tenant_keys(&new.tenant_ids.unwrap_or_default()).await?;
        let hash = self.passwords.hash(new.password, "password").await?;
        let created =
            self.store.create_user(&new.username, &hash, role, &tenants, clock::now()).await;
        created.or_exists("username", "a user with this username exists; choose another")?;
        self.user(admin, new.username.as_str()).await
    }

    pub async fn users(&self, _: &AdminScope, paging: &Paging) -> Result<List<User>> {
        Ok(self.store.users(paging.request()?).await?.into())
    }

    pub async fn user(&self, _: &AdminScope, username: &str) -> Result<User> {
        self.find_user(username).await.map(User::from)
    }

    pub async fn patch_user(
        &self,
        admin: &AdminScope,
        username: &str,
        patch: UserPatch,
    ) -> Result<User> {
        let user = self.find_user(username).await?;
        unchanged("username", patch.username.as_ref(), &user.username)?;
        let role = unless_null("role", patch.role)?.map(check_role).transpose()?;
        let mut change = UserChange { role, ..UserChange::default() };
        if let Some(ids) = patch.tenant_ids {
            change.tenants = Some(self.tenant_keys(&ids.unwrap_or_default()).await?);
        }
        if let Some(password) = unless_null("password", patch.password)? {
            change.password_hash = Some(self.passwords.hash(password, "password").await?);
        }
        self.change(self.store.change_user(user.key, change)).await?;
        self.user(admin, username).await
    }

    /// The user's logins end. Tokens that they made go on working.
    pub async fn delete_user(&self, _: &AdminScope, username: &str) -> Result<()> {
        let user = self.find_user(username).await?;
        self.change(self.store.delete_user(&user.username)).await.map(drop)
    }

    pub(super) async fn find_user(&self, username: &str) -> Result<hookpost_store::User> {
        let absent = || Code::NoUser.because(format!("there is no user {username:.128}"));
        self.store.user(&username.parse().map_err(|_| absent())?).await?.ok_or_else(absent)
    }

    async fn tenant_keys(&self, ids: &[TenantId]) -> Result<Vec<TenantKey>> {
        let mut keys = Vec::new();
        for (index, id) in ids.iter().enumerate() {
            let absent = || {
                Error::invalid(&format!("tenantIds[{index}]"), "is not a tenant; create it first")
            };
            keys.push(self.directory.tenant(id).await?.ok_or_else(absent)?.key);
        }
        keys.sort_unstable();
        keys.dedup();
        Ok(keys)
    }
}
