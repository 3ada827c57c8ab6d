use crate::sql::{Session, Sql};
use crate::{Page, PageRequest, Result, TokenHash};
use hookpost_core::access::Role;
use hookpost_core::ids::{TenantId, TenantKey, UserKey, Username};
use hookpost_core::secret::Secret;
use hookpost_core::time::Timestamp;

#[derive(Debug, Clone)]
pub struct User {
    pub key: UserKey,
    pub username: Username,
    pub password_hash: Secret,
    pub role: Role,
    pub created_at: Timestamp,
    pub tenants: Vec<(TenantKey, TenantId)>,
}

#[derive(Debug, Clone)]
pub struct Login {
    pub user: User,
    pub expires_at: Timestamp,
}

/// What is absent stays as it is.
#[derive(Debug, Default)]
pub struct UserChange {
    /// Ends the user's logins, but for `kept_login`.
    pub password_hash: Option<Secret>,
    pub kept_login: Option<TokenHash>,
    /// Nothing changes unless this is still the user's password hash.
    pub if_password_hash: Option<Secret>,
    pub role: Option<Role>,
    pub tenants: Option<Vec<TenantKey>>,
}

fn select() -> Sql {
    sql!("SELECT key, username, password_hash, role, created_at FROM users WHERE TRUE")
}

async fn read_users(session: &mut Session, select: Sql) -> Result<Vec<User>> {
    let users = session.all(select, |row| {
        Ok(User {
            key: row.take()?,
            username: row.take()?,
            password_hash: Secret::new(row.take::<String>()?),
            role: row.take()?,
            created_at: row.take()?,
            tenants: Vec::new(),
        })
    });
    let mut users = users.await?;
    let select =
        sql!("SELECT user_key, key, id FROM user_tenants JOIN tenants ON key = tenant_key")
            .then(sql!("WHERE user_key IN"))
            .list(users.iter().map(|user| user.key))
            .then(sql!("ORDER BY key"));
    let memberships = session.all(select, |row| Ok((row.take()?, (row.take()?, row.take()?))));
    for (member, tenant) in memberships.await? {
        if let Some(user) = users.iter_mut().find(|user| user.key == member) {
            user.tenants.push(tenant);
        }
    }
    Ok(users)
}

async fn set_tenants(tx: &mut Session, user: UserKey, tenants: &[TenantKey]) -> Result<()> {
    tx.execute(sql!("DELETE FROM user_tenants WHERE user_key = ?", user)).await?;
    let insert = "INSERT INTO user_tenants (user_key, tenant_key)
                  SELECT u.key, t.key FROM users u, tenants t WHERE u.key = ? AND t.key IN";
    tx.execute(sql!(insert, user).list(tenants)).await.map(drop)
}

impl crate::UserStore {
    pub async fn create(
        &self,
        username: &Username,
        password_hash: &Secret,
        role: Role,
        tenants: &[TenantKey],
        now: Timestamp,
    ) -> Result<()> {
        let insert = "INSERT INTO users (username, password_hash, role, created_at)
                      VALUES (?, ?, ?, ?) RETURNING key";
        let mut tx = self.begin_change().await?;
        let key =
            tx.value(sql!(insert, username, password_hash.expose().to_owned(), role, now)).await?;
        set_tenants(&mut tx, key, tenants).await?;
        tx.commit().await
    }

    pub async fn get(&self, username: &Username) -> Result<Option<User>> {
        let select = select().and("username = ?", Some(username));
        Ok(read_users(&mut self.backend.snapshot().await?, select).await?.pop())
    }

    pub async fn list(&self, page: PageRequest) -> Result<Page<User>> {
        let users =
            read_users(&mut self.backend.snapshot().await?, page.cut(select(), "key")).await?;
        Ok(page.page(users, |user| user.key.0))
    }

    /// Says whether the user is still there, with the password that the change asks for.
    pub async fn update(&self, user: UserKey, change: UserChange) -> Result<bool> {
        let password_hash = change.password_hash.map(|hash| hash.expose().to_owned());
        let update = "UPDATE users SET password_hash = coalesce(?, password_hash),
                          role = coalesce(?, role) WHERE key = ?";
        let update = sql!(update, password_hash, change.role, user)
            .and("password_hash = ?", change.if_password_hash.map(|hash| hash.expose().to_owned()));
        let mut tx = self.begin_change().await?;
        if tx.execute(update).await? == 0 {
            return Ok(false);
        }
        if password_hash.is_some() {
            let end_logins = sql!("DELETE FROM logins WHERE user_key = ?", user);
            tx.execute(end_logins.and("token_hash <> ?", change.kept_login)).await?;
        }
        if let Some(tenants) = &change.tenants {
            set_tenants(&mut tx, user, tenants).await?;
        }
        tx.commit().await?;
        Ok(true)
    }

    /// Ends the user's logins. The tokens that they own are revoked, or else lose their owner.
    pub async fn delete(&self, user: UserKey, keep_tokens: bool) -> Result<()> {
        let mut tx = self.begin_change().await?;
        if !keep_tokens {
            tx.execute(sql!("DELETE FROM tokens WHERE owner_key = ?", user)).await?;
        }
        tx.execute(sql!("DELETE FROM users WHERE key = ?", user)).await?;
        tx.commit().await
    }

    /// Says whether the user still has the password that was checked.
    pub async fn create_login(
        &self,
        hash: TokenHash,
        login: &Login,
        now: Timestamp,
    ) -> Result<bool> {
        let insert = "INSERT INTO logins (token_hash, user_key, expires_at)
                      SELECT ?, key, ? FROM users WHERE key = ? AND password_hash = ?";
        let checked = login.user.password_hash.expose().to_owned();
        let mut tx = self.begin_change().await?;
        tx.execute(sql!("DELETE FROM logins WHERE expires_at <= ?", now)).await?;
        let created =
            tx.execute(sql!(insert, hash, login.expires_at, login.user.key, checked)).await?;
        tx.commit().await?;
        Ok(created > 0)
    }

    pub async fn get_login(&self, hash: TokenHash) -> Result<Option<Login>> {
        let mut session = self.backend.snapshot().await?;
        let find = sql!("SELECT user_key, expires_at FROM logins WHERE token_hash = ?", hash);
        let found = session.first(find, |row| Ok((row.take::<UserKey>()?, row.take()?)));
        let Some((user, expires_at)) = found.await? else { return Ok(None) };
        let user = read_users(&mut session, select().and("key = ?", Some(user))).await?.pop();
        Ok(user.map(|user| Login { user, expires_at }))
    }

    pub async fn delete_login(&self, hash: TokenHash) -> Result<bool> {
        self.change(sql!("DELETE FROM logins WHERE token_hash = ?", hash)).await
    }
}
