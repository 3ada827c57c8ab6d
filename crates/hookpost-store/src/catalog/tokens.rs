use super::actor;
use crate::sql::{Row, Sql};
use crate::{Page, PageRequest, Result, StoreError};
use hookpost_core::access::{AccessScope, Grant, Role};
use hookpost_core::history::Actor;
use hookpost_core::ids::{AppId, Label, TenantId, TenantKey, TokenId, UserKey, Username};
use hookpost_core::secret::Secret;
use hookpost_core::time::Timestamp;
use sha2::{Digest, Sha256};

/// All that is stored of a token. Tokens are long and random, so a fast hash is enough.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct TokenHash(pub(crate) [u8; 32]);

impl TokenHash {
    pub fn of(token: &Secret) -> Self {
        Self(Sha256::digest(token.expose()).into())
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct NewToken {
    pub id: TokenId,
    pub name: Label,
    /// Its reach is all tenants, one tenant, or one app.
    pub grant: Grant,
    pub created_by: Actor,
    pub created_at: Timestamp,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Token {
    pub id: TokenId,
    pub name: Label,
    /// Its reach is all tenants, one tenant, or one app.
    pub grant: Grant,
    /// Absent if it reaches all tenants.
    pub tenant_id: Option<TenantId>,
    pub app_id: Option<AppId>,
    /// Absent if it was stored before creators were recorded.
    pub created_by: Option<Actor>,
    /// The user who created it, directly or through other tokens, while that user exists.
    pub owner: Option<Username>,
    pub created_at: Timestamp,
}

/// What was deleted while a token was being created.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DeletedParent {
    Tenant,
    Creator,
}

fn select() -> Sql {
    sql!(
        "SELECT t.key, t.tenant_key, t.app_key, t.all_tenants, t.id, t.name, t.role, t.expires_at,
             n.id, a.id, u.username, t.created_at, t.creator_kind, t.creator_id, t.creator_name
         FROM tokens t LEFT JOIN tenants n ON n.key = t.tenant_key
             LEFT JOIN apps a ON a.key = t.app_key LEFT JOIN users u ON u.key = t.owner_key
         WHERE TRUE"
    )
}

/// The tenant's own tokens, and those that reach all tenants.
fn select_reaching(tenant: TenantKey) -> Sql {
    select().and("(t.tenant_key = ? OR t.tenant_key IS NULL)", Some(tenant))
}

fn read(row: &mut Row) -> Result<(i64, Token)> {
    let key = row.take()?;
    let scope = match (row.take()?, row.take()?, row.take()?) {
        (Some(tenant), Some(app), _) => AccessScope::App(tenant, app),
        (_, None, true) => AccessScope::AllTenants,
        (Some(tenant), None, false) => AccessScope::Tenants(vec![tenant]),
        _ => return Err(StoreError::unreadable("a token's scope")),
    };
    let token = Token {
        id: row.take()?,
        name: row.take()?,
        grant: Grant { role: row.take()?, scope, expires_at: row.take()? },
        tenant_id: row.take()?,
        app_id: row.take()?,
        owner: row.take()?,
        created_at: row.take()?,
        created_by: actor::read(row)?,
    };
    Ok((key, token))
}

/// Selects the owner of the tokens that `creator` creates, and no row if the creator is gone.
fn select_owner(creator: &Actor) -> Option<Sql> {
    match creator {
        Actor::User(username) => Some(sql!("SELECT key FROM users WHERE username = ?", username)),
        Actor::Token(id, _) => Some(sql!("SELECT owner_key FROM tokens WHERE id = ?", id)),
        Actor::AdminToken | Actor::Hookpost => None,
    }
}

impl crate::TokenStore {
    /// The creator is looked up in the same transaction, so a user who is being deleted can't leave
    /// a new token behind.
    pub async fn create(
        &self,
        token: &NewToken,
        hash: TokenHash,
    ) -> Result<Result<Token, DeletedParent>> {
        let (tenant, app) = match &token.grant.scope {
            AccessScope::AllTenants => (None, None),
            AccessScope::Tenants(tenants) => (tenants.first().copied(), None),
            AccessScope::App(tenant, app) => (Some(*tenant), Some(*app)),
        };
        let mut tx = self.begin_change().await?;
        let mut owner: Option<UserKey> = None;
        if let Some(select) = select_owner(&token.created_by) {
            let Some(found) = tx.first(select, Row::take).await? else {
                return Ok(Err(DeletedParent::Creator));
            };
            owner = found;
        }
        let (creator_kind, creator_id, creator_name) = actor::columns(&token.created_by);
        let insert = sql!(
            "INSERT INTO tokens (id, token_hash, tenant_key, app_key, all_tenants, role, name,
                 expires_at, created_at, creator_kind, creator_id, creator_name, owner_key)
             SELECT ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ? WHERE TRUE",
            token.id,
            hash,
            tenant,
            app,
            token.grant.scope == AccessScope::AllTenants,
            token.grant.role,
            token.name,
            token.grant.expires_at,
            token.created_at,
            creator_kind,
            creator_id,
            creator_name,
            owner,
        );
        tx.execute(insert.and("EXISTS (SELECT 1 FROM tenants WHERE key = ?)", tenant)).await?;
        let created = tx.first(select().and("t.id = ?", Some(&token.id)), read).await?;
        tx.commit().await?;
        Ok(created.map(|(_, token)| token).ok_or(DeletedParent::Tenant))
    }

    pub async fn get_by_hash(&self, hash: TokenHash) -> Result<Option<Token>> {
        self.first_token(select().and("t.token_hash = ?", Some(hash))).await
    }

    /// Finds one of the tenant's own tokens, or one that reaches all tenants.
    pub async fn get(&self, tenant: TenantKey, id: &TokenId) -> Result<Option<Token>> {
        self.first_token(select_reaching(tenant).and("t.id = ?", Some(id))).await
    }

    /// The tokens that reach the tenant, and go no further than `viewer` does.
    pub async fn list(
        &self,
        tenant: TenantKey,
        viewer: &Grant,
        page: PageRequest,
    ) -> Result<Page<Token>> {
        let select = select_reaching(tenant)
            .and("t.role <> ?", (viewer.role != Role::Admin).then_some(Role::Admin))
            .and("t.all_tenants = ?", (viewer.scope != AccessScope::AllTenants).then_some(false));
        self.token_page(select, page).await
    }

    /// The user's unexpired tokens, in every tenant. `portal` keeps only those with the portal role,
    /// or only the others.
    pub async fn list_owned_by(
        &self,
        user: UserKey,
        portal: Option<bool>,
        now: Timestamp,
        page: PageRequest,
    ) -> Result<Page<Token>> {
        let by_role = if portal == Some(true) { "t.role = ?" } else { "t.role <> ?" };
        let select = select()
            .and("t.owner_key = ?", Some(user))
            .and("(t.expires_at IS NULL OR t.expires_at > ?)", Some(now))
            .and(by_role, portal.map(|_| Role::Portal));
        self.token_page(select, page).await
    }

    /// Says whether there was one.
    pub async fn rename(&self, id: &TokenId, name: &Label) -> Result<bool> {
        self.change(sql!("UPDATE tokens SET name = ? WHERE id = ?", name, id)).await
    }

    /// Says whether there was one. The tokens that it created stay, and keep their owner.
    pub async fn delete(&self, id: &TokenId) -> Result<bool> {
        self.change(sql!("DELETE FROM tokens WHERE id = ?", id)).await
    }
}

impl crate::Shared {
    async fn first_token(&self, select: Sql) -> Result<Option<Token>> {
        Ok(self.backend.read_urgently().await?.first(select, read).await?.map(|(_, token)| token))
    }

    async fn token_page(&self, select: Sql, page: PageRequest) -> Result<Page<Token>> {
        let tokens = self.backend.read().await?.all(page.cut(select, "t.key"), read).await?;
        Ok(page.page(tokens, |(key, _)| *key).map(|(_, token)| token))
    }
}
