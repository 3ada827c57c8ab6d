//! Users, the tenants and apps that they belong to, and their logins.

use super::changes::CatalogWriter;
use super::tokens::{TokenHash, beyond_access};
use crate::backend::{Connections, Session, Transaction};
use crate::error::{Result, StoreError};
use crate::page::{Page, PageRequest};
use crate::sql::{Sql, WritableRow};
use crate::statements::audit::{AuditRecord, Place};
use crate::statements::change_log::{self, Change};
use hookpost_core::access::Role;
use hookpost_core::audit::{AuditAction, Author, changed_fields};
use hookpost_core::ids::{AppId, AppKey, TenantId, TenantKey, UserKey, Username};
use hookpost_core::secret::Secret;
use hookpost_core::time::Timestamp;
use std::collections::HashMap;
use std::sync::Arc;

/// Joins `users` to their memberships. Those in a deleted app have no `app_id`.
const WITH_MEMBERSHIPS: &str = "LEFT JOIN memberships m ON m.user_key = users.key
    LEFT JOIN (SELECT key AS t_key, id AS tenant_id FROM tenants) AS t ON t_key = m.tenant_key
    LEFT JOIN (SELECT key AS a_key, id AS app_id FROM apps WHERE deleted_at IS NULL) AS a
        ON a_key = m.app_key";

/// A person who can log in.
#[derive(Debug, Clone)]
pub struct User {
    /// Their key in the store.
    pub key: UserKey,
    /// The name with which they log in.
    pub username: Username,
    /// The hash of their password. It is empty for a user of single sign-on.
    pub password_hash: Secret,
    /// Who they are to the single sign-on provider, if they use it.
    pub sso: Option<SsoIdentity>,
    /// What they may do.
    pub role: Role,
    /// When the user was created.
    pub created_at: Timestamp,
    /// Where they may do it, in sorted order.
    pub memberships: Vec<UserAccess>,
}

/// What identifies a user of single sign-on.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SsoIdentity {
    /// The provider's URL.
    pub issuer: String,
    /// The provider's id for the user.
    pub subject: String,
}

/// A user's access to a whole tenant, or to one of its apps.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct UserAccess {
    /// The tenant.
    pub tenant: (TenantKey, TenantId),
    /// The app, or `None` for all of them.
    pub app: Option<(AppKey, AppId)>,
}

/// A user who is about to be created. The fields are those of [`User`].
#[derive(Debug, Clone)]
#[allow(missing_docs, reason = "the fields are described there")]
pub struct NewUser {
    pub username: Username,
    pub password_hash: Secret,
    pub sso: Option<SsoIdentity>,
    pub role: Role,
    pub memberships: Vec<UserAccess>,
}

/// A user's session.
#[derive(Debug, Clone)]
pub struct Login {
    /// Who has logged in.
    pub user: User,
    /// When the session ends.
    pub expires_at: Timestamp,
}

/// A change to a user. `None` leaves a setting as it is.
#[derive(Debug, Default)]
pub struct UserChange {
    /// The hash of a new password. Setting it ends the user's logins, apart from `kept_login`.
    pub password_hash: Option<Secret>,
    /// The login that stays valid when the password changes.
    pub kept_login: Option<TokenHash>,
    /// If set, nothing changes unless this is still the user's password hash.
    pub if_password_hash: Option<Secret>,
    /// The new role.
    pub role: Option<Role>,
    /// The whole tenants, which replace the old ones.
    pub tenants: Option<Vec<UserAccess>>,
    /// The single apps, which replace the old ones.
    pub apps: Option<Vec<UserAccess>>,
    /// Whether the tokens that exceed the user's new access keep working.
    pub keep_tokens: bool,
}

writable_row! {
    struct UserRow {
        username: Username,
        password_hash: String,
        sso_issuer: Option<String>,
        sso_subject: Option<String>,
        role: Role,
        created_at: Timestamp,
    }
}

row! {
    /// A user, once for each of their memberships, or once if they have none.
    struct MemberRow {
        key: UserKey = "users.key",
        user: UserRow,
        tenant: Option<TenantKey> = "m.tenant_key",
        tenant_id: Option<TenantId>,
        app: Option<AppKey> = "nullif(m.app_key, 0)",
        app_id: Option<AppId>,
    }
}

writable_row! {
    struct LoginRow {
        hash: TokenHash = "token_hash",
        user: UserKey = "user_key",
        expires_at: Timestamp,
    }
}

row! {
    struct LoginOfMember {
        hash: TokenHash = "token_hash",
        expires_at: Timestamp,
        member: MemberRow,
    }
}

impl MemberRow {
    /// Returns the user, with this row's membership as their only one.
    fn into_user(self) -> User {
        let Self { key, user, tenant, tenant_id, app, app_id } = self;
        let UserRow { username, password_hash, sso_issuer, sso_subject, role, created_at } = user;
        let tenant = tenant.zip(tenant_id).filter(|_| app.is_some() == app_id.is_some());
        let memberships =
            tenant.map(|tenant| UserAccess { tenant, app: app.zip(app_id) }).into_iter().collect();
        let sso =
            sso_issuer.zip(sso_subject).map(|(issuer, subject)| SsoIdentity { issuer, subject });
        User {
            key,
            username,
            password_hash: Secret::new(password_hash),
            sso,
            role,
            created_at,
            memberships,
        }
    }
}

/// Returns the users that match `conditions`, which start with `AND`, newest first.
async fn find(session: &mut Session, conditions: Sql) -> Result<Vec<User>> {
    let select = select!(MemberRow, format!("FROM users {WITH_MEMBERSHIPS} WHERE users.key IN"))
        .subquery(sql!("SELECT key FROM users WHERE TRUE").then(conditions))
        .then(sql!("ORDER BY users.key DESC, m.tenant_key, m.app_key"));
    let mut users: Vec<User> = Vec::new();
    for user in session.all(select).await?.into_iter().map(MemberRow::into_user) {
        match users.last_mut().filter(|last| last.key == user.key) {
            Some(same) => same.memberships.extend(user.memberships),
            None => users.push(user),
        }
    }
    Ok(users)
}

/// Skips the tenants that have been deleted.
async fn add_memberships(
    tx: &mut Transaction,
    user: UserKey,
    memberships: &[UserAccess],
) -> Result<()> {
    if memberships.is_empty() {
        return Ok(());
    }
    let keys =
        |it: &UserAccess| sql!("?, ?", it.tenant.0, it.app.as_ref().map_or(0, |(key, _)| key.0));
    let insert = sql!(
        "INSERT INTO memberships (user_key, tenant_key, app_key) SELECT ?, column1, column2 FROM",
        user
    )
    .values_table(memberships.iter().map(keys))
    .then(sql!("WHERE column1 IN (SELECT key FROM tenants)"));
    tx.execute(insert).await.map(drop)
}

async fn revoke_tokens_beyond_access(tx: &mut Transaction, user: &User, by: &Author) -> Result<()> {
    let (tokens, record) =
        (beyond_access(user.key, user.role), AuditRecord::of_each_token(AuditAction::TokenRevoked));
    if tx.execute(record.insert(by).then(tokens.clone())).await? > 0 {
        tx.execute(sql!("DELETE").then(tokens)).await?;
        tx.execute(change_log::record(Change::TokensOf(user.key))).await?;
    }
    Ok(())
}

fn record(action: AuditAction, username: &Username) -> AuditRecord {
    AuditRecord::new(action, Place::Server).about(username)
}

/// Creates, reads, changes and deletes users and their logins.
#[derive(Clone)]
pub struct UserStore {
    pub(crate) db: Arc<dyn Connections>,
    pub(crate) writer: CatalogWriter,
}

impl UserStore {
    /// Creates a user. Fails with [`Exists`](crate::StoreError::Exists) if their name or their
    /// identity at the provider is taken.
    pub async fn create(&self, new: NewUser, by: &Author) -> Result<()> {
        let NewUser { username, password_hash, sso, role, memberships } = new;
        let (sso_issuer, sso_subject) = sso.map(|it| (it.issuer, it.subject)).unzip();
        let password_hash = password_hash.expose().into();
        let row =
            UserRow { username, password_hash, sso_issuer, sso_subject, role, created_at: by.at };
        let mut tx = self.writer.begin().await?;
        // A person would take two names that differ only in case for one.
        let same = sql!("SELECT key FROM users WHERE lower(username) = lower(?)", row.username);
        if tx.first_value::<i64>(same).await?.is_some() {
            return Err(StoreError::Exists);
        }
        let key = tx.value(row.insert_into("users").then(sql!("RETURNING key"))).await?;
        add_memberships(&mut tx, key, &memberships).await?;
        tx.execute(record(AuditAction::UserCreated, &row.username).insert(by)).await?;
        tx.commit().await
    }

    /// Returns the user with this name.
    pub async fn get(&self, username: &Username) -> Result<Option<User>> {
        Ok(find(&mut self.db.read().await?, sql!("AND username = ?", username)).await?.pop())
    }

    /// Returns the user with this identity at the single sign-on provider.
    pub async fn get_by_sso(
        &self,
        SsoIdentity { issuer, subject }: &SsoIdentity,
    ) -> Result<Option<User>> {
        let conditions = sql!("AND sso_subject = ? AND sso_issuer = ?", subject, issuer);
        Ok(find(&mut self.db.read().await?, conditions).await?.pop())
    }

    /// Returns a page of all users, newest first.
    pub async fn list(&self, page: PageRequest) -> Result<Page<User>> {
        let users = find(&mut self.db.read().await?, page.restrict(Sql::default())).await?;
        Ok(page.page(users, |user| user.key.0))
    }

    /// Applies the change. Returns false, and changes nothing, if the user has been deleted or
    /// doesn't have the password that `if_password_hash` requires. It revokes the tokens that
    /// exceed the user's new access.
    pub async fn update(&self, user: UserKey, change: UserChange, by: &Author) -> Result<bool> {
        let text = |hash: Option<Secret>| hash.map(|hash| hash.expose().to_owned());
        let (password_hash, by_key) = (text(change.password_hash), sql!("AND key = ?", user));
        let mut tx = self.writer.begin().await?;
        let unchanged = by_key.clone().and("password_hash = ?", text(change.if_password_hash));
        let Some(old) = find(&mut tx, unchanged).await?.pop() else { return Ok(false) };
        let update =
            "UPDATE users SET password_hash = coalesce(?, password_hash), role = coalesce(?, role)
            WHERE key = ?";
        tx.execute(sql!(update, password_hash, change.role, user)).await?;
        if password_hash.is_some() {
            let end_logins = sql!("DELETE FROM logins WHERE user_key = ?", user);
            tx.execute(end_logins.and("token_hash <> ?", change.kept_login)).await?;
        }
        for (memberships, kind) in [(change.tenants, "app_key = 0"), (change.apps, "app_key <> 0")]
        {
            let Some(memberships) = memberships else { continue };
            tx.execute(sql!(
                format!("DELETE FROM memberships WHERE user_key = ? AND {kind}"),
                user
            ))
            .await?;
            add_memberships(&mut tx, user, &memberships).await?;
        }
        let new = find(&mut tx, by_key).await?.remove(0);
        let differ = |of_apps: bool| {
            let is_of_kind = |it: &&UserAccess| it.app.is_some() == of_apps;
            old.memberships.iter().filter(is_of_kind).ne(new.memberships.iter().filter(is_of_kind))
        };
        let fields = changed_fields([
            ("password", old.password_hash != new.password_hash),
            ("role", old.role != new.role),
            ("tenantIds", differ(false)),
            ("apps", differ(true)),
        ]);
        if !fields.is_empty() {
            tx.execute(
                record(AuditAction::UserUpdated, &new.username).with_fields(&fields).insert(by),
            )
            .await?;
        }
        // An integrator's tokens are in a third party's hands, so they can't be kept.
        let keeps = change.keep_tokens && ![old.role, new.role].contains(&Role::Integrator);
        // Tokens that were kept earlier survive a change that only adds access.
        let is_reduced = !new.role.includes(old.role)
            || old.memberships.iter().any(|access| !new.memberships.contains(access));
        if is_reduced && !keeps {
            revoke_tokens_beyond_access(&mut tx, &new, by).await?;
        }
        tx.execute(change_log::record(Change::User(user))).await?;
        tx.commit().await.map(|()| true)
    }

    /// Deletes the user and ends their logins. The tokens that they own are revoked, unless
    /// `keep_tokens` is set, in which case those tokens have no owner afterwards. Many tokens are
    /// handled in steps.
    pub async fn delete(&self, user: &User, keep_tokens: bool, by: &Author) -> Result<()> {
        let (entry, user) = (record(AuditAction::UserDeleted, &user.username).insert(by), user.key);
        let owned = sql!("owner_key = ?", user);
        if keep_tokens {
            let disown = sql!("UPDATE tokens SET owner_key = NULL WHERE TRUE");
            self.writer.reduce("tokens", owned, disown, Change::TokensOf(user)).await?;
        } else {
            self.writer.delete_most("tokens", owned, Change::TokensOf(user)).await?;
        }
        let mut tx = self.writer.begin().await?;
        if !keep_tokens {
            tx.execute(sql!("DELETE FROM tokens WHERE owner_key = ?", user)).await?;
            tx.execute(change_log::record(Change::TokensOf(user))).await?;
        }
        tx.execute(sql!("DELETE FROM users WHERE key = ?", user)).await?;
        tx.execute(entry).await?;
        tx.execute(change_log::record(Change::User(user))).await?;
        tx.commit().await
    }

    /// Stores a login, and removes expired ones. Returns false, and stores nothing, if the user has
    /// been deleted or their password has changed since `login.user` was read.
    pub async fn create_login(&self, hash: TokenHash, login: &Login, by: &Author) -> Result<bool> {
        let Login { user, expires_at } = login;
        let same_password = "AND EXISTS (SELECT 1 FROM users WHERE key = ? AND password_hash = ?)";
        let insert = LoginRow { hash, user: user.key, expires_at: *expires_at }
            .insert_where("logins")
            .then(sql!(same_password, user.key, user.password_hash.expose().to_owned()));
        let mut tx = self.writer.begin().await?;
        tx.execute(sql!("DELETE FROM logins WHERE expires_at <= ?", by.at)).await?;
        if tx.execute(insert).await? == 0 {
            return Ok(false);
        }
        tx.execute(record(AuditAction::SignedIn, &user.username).insert(by)).await?;
        tx.commit().await.map(|()| true)
    }

    /// Returns the logins whose tokens have these hashes, even expired ones, to fill a cache.
    pub async fn look_up_logins(&self, hashes: &[TokenHash]) -> Result<HashMap<TokenHash, Login>> {
        let from = format!(
            "FROM logins JOIN users ON key = logins.user_key {WITH_MEMBERSHIPS} WHERE token_hash IN"
        );
        let select = select!(LoginOfMember, from)
            .list(hashes)
            .then(sql!("ORDER BY m.tenant_key, m.app_key"));
        let rows = self.db.read_for_cache().await?.all(select).await?;
        let mut logins: HashMap<TokenHash, Login> = HashMap::new();
        for LoginOfMember { hash, expires_at, member } in rows {
            let user = member.into_user();
            match logins.get_mut(&hash) {
                Some(login) => login.user.memberships.extend(user.memberships),
                None => drop(logins.insert(hash, Login { user, expires_at })),
            }
        }
        Ok(logins)
    }

    /// Ends one of the user's logins.
    pub async fn delete_login(
        &self,
        username: &Username,
        hash: TokenHash,
        by: &Author,
    ) -> Result<()> {
        let statements = vec![
            sql!("DELETE FROM logins WHERE token_hash = ?", hash),
            record(AuditAction::SignedOut, username).insert(by),
            change_log::record(Change::Token(hash.tag())),
        ];
        self.writer.begin().await?.commit_locked([], statements).await
    }
}
