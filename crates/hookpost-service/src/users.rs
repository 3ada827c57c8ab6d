//! Users, who sign in with a password or through single sign-on. Only an admin can manage them.

use crate::access::AdminScope;
use crate::directory::Directory;
use crate::error::{Code, Error, OrExists, Result};
use crate::expose::expose;
use crate::input::{Input, List, Paging, present, unchanged, unless_null};
use crate::passwords::Passwords;
use crate::tokens::Token;
use hookpost_core::access::Role;
use hookpost_core::ids::{AppPath, Cursor, TenantId, Username};
use hookpost_core::secret::Secret;
use hookpost_core::time::Timestamp;
use hookpost_engine::{CatalogSync, clock};
use hookpost_store::{TokenStore, UserAccess, UserChange, UserStore};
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
    /// The single apps that the user can access, each as `tenantId/appId`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub apps: Option<Vec<AppPath>>,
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
    /// The single apps that the user can access, each as `tenantId/appId`.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub apps: Option<Option<Vec<AppPath>>>,
    /// If `true`, the user's tokens that exceed their new access keep working. By default, they are
    /// revoked. An integrator's always are.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub keep_tokens: Option<bool>,
}

impl Input for NewUser {
    const READ_ONLY: &[&str] = &["createdAt", "issuer", "subject"];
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
    /// The single apps that the user can access, each as `tenantId/appId`.
    pub apps: Vec<AppPath>,
    /// The URL of their single sign-on provider. It is left out for a user with a password.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub issuer: Option<String>,
    /// That provider's id for them. It is left out for a user with a password.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subject: Option<String>,
    /// When it was created.
    pub created_at: Timestamp,
}

impl From<hookpost_store::User> for User {
    fn from(user: hookpost_store::User) -> Self {
        let (mut tenant_ids, mut apps) = (Vec::new(), Vec::new());
        for UserAccess { tenant: (_, tenant), app } in user.memberships {
            match app {
                Some((_, app)) => apps.push(AppPath { tenant, app }),
                None => tenant_ids.push(tenant),
            }
        }
        let (issuer, subject) = user.sso.map(|sso| (sso.issuer, sso.subject)).unzip();
        let hookpost_store::User { username, role, created_at, .. } = user;
        Self { username, role, tenant_ids, apps, issuer, subject, created_at }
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

/// Fails if a user would have both a whole tenant and one of its apps, since whoever names the app
/// means to limit them to it.
fn check_overlap(tenant_ids: &[TenantId], apps: &[AppPath]) -> Result<()> {
    match apps.iter().find(|path| tenant_ids.contains(&path.tenant)) {
        Some(path) => Err(Error::invalid(
            "apps",
            format_args!(
                "has {path}, but the user has all of {}; remove one of the two",
                path.tenant
            ),
        )),
        None => Ok(()),
    }
}

/// Fails for a user of single sign-on, whose next sign-in would undo a change.
pub(crate) fn require_local(user: &hookpost_store::User) -> Result<()> {
    let message = "this user signs in through the provider; change their password and access there";
    if user.sso.is_some() { Err(Code::ManagedBySso.error(message)) } else { Ok(()) }
}

fn sorted(mut memberships: Vec<UserAccess>) -> Vec<UserAccess> {
    memberships.sort_unstable();
    memberships.dedup();
    memberships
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
    pub(crate) directory: Directory,
}

impl Users {
    /// Creates a user. It fails if the username is taken.
    pub async fn create(&self, admin: &AdminScope, new: NewUser) -> Result<User> {
        let role = check_role(new.role)?;
        let (tenant_ids, apps) = (new.tenant_ids.unwrap_or_default(), new.apps.unwrap_or_default());
        check_overlap(&tenant_ids, &apps)?;
        let user = hookpost_store::NewUser {
            memberships: [self.find_tenants(&tenant_ids).await?, self.find_apps(&apps).await?]
                .concat(),
            username: new.username.clone(),
            password_hash: self.passwords.hash(new.password, "password").await?,
            sso: None,
            role,
        };
        let created = self.users.create(user, &admin.author()).await;
        created.or_exists(
            "username",
            "a user has this name, perhaps in another case; choose another",
        )?;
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

    /// Changes a user's role, access or password.
    pub async fn patch(
        &self,
        admin: &AdminScope,
        username: &str,
        patch: UserPatch,
    ) -> Result<User> {
        let user = find_user(&self.users, username).await?;
        require_local(&user)?;
        unchanged("username", patch.username.as_ref(), &user.username)?;
        let role = unless_null("role", patch.role)?.map(check_role).transpose()?;
        let keep_tokens = patch.keep_tokens.unwrap_or(false);
        let mut change = UserChange { role, keep_tokens, ..UserChange::default() };
        let tenant_ids = patch.tenant_ids.map(Option::unwrap_or_default);
        let (apps, stored) = (patch.apps.map(Option::unwrap_or_default), User::from(user.clone()));
        check_overlap(
            tenant_ids.as_ref().unwrap_or(&stored.tenant_ids),
            apps.as_ref().unwrap_or(&stored.apps),
        )?;
        if let Some(ids) = tenant_ids {
            change.tenants = Some(self.find_tenants(&ids).await?);
        }
        if let Some(paths) = apps {
            change.apps = Some(self.find_apps(&paths).await?);
        }
        if let Some(password) = unless_null("password", patch.password)? {
            change.password_hash = Some(self.passwords.hash(password, "password").await?);
        }
        if !self.catalog.apply(self.users.update(user.key, change, &admin.author())).await? {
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
        admin: &AdminScope,
        username: &str,
        deletion: UserDeletion,
    ) -> Result<()> {
        let user = find_user(&self.users, username).await?;
        self.catalog
            .apply(self.users.delete(&user, deletion.keep_tokens.unwrap_or(false), &admin.author()))
            .await?;
        Ok(())
    }

    async fn find_tenants(&self, ids: &[TenantId]) -> Result<Vec<UserAccess>> {
        let mut found = Vec::new();
        for (index, id) in ids.iter().enumerate() {
            let not_found = || {
                Error::invalid(&format!("tenantIds[{index}]"), "is not a tenant; create it first")
            };
            found.push(self.directory.tenant_access(id).await?.ok_or_else(not_found)?);
        }
        Ok(sorted(found))
    }

    async fn find_apps(&self, paths: &[AppPath]) -> Result<Vec<UserAccess>> {
        let mut found = Vec::new();
        for path in paths {
            let not_found = || {
                Error::invalid(
                    "apps",
                    format_args!("has {path}, which is not an app; create it first"),
                )
            };
            found.push(self.directory.app_access(path).await?.ok_or_else(not_found)?);
        }
        Ok(sorted(found))
    }
}
