//! Access tokens. Only a hash of a token's secret is stored.

use super::changes::CatalogWriter;
use crate::backend::Connections;
use crate::error::{Result, StoreError};
use crate::page::{Page, PageRequest};
use crate::sql::{Row, Sql, WritableRow};
use crate::statements::actor::ActorColumns;
use crate::statements::audit::{AuditRecord, Place};
use crate::statements::change_log::{self, Change, TokenTag};
use hookpost_core::access::{AccessScope, Grant, Role};
use hookpost_core::audit::{Actor, AuditAction, Author};
use hookpost_core::ids::{AppId, AppKey, Label, TenantId, TenantKey, TokenId, UserKey, Username};
use hookpost_core::secret::Secret;
use hookpost_core::time::Timestamp;
use sha2::{Digest, Sha256};
use std::collections::HashMap;
use std::sync::Arc;

/// The SHA-256 of a token's secret. Tokens are long and random, so a fast hash is enough.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct TokenHash([u8; 32]);

byte_array_column!(TokenHash);

impl TokenHash {
    /// Hashes the secret of an access token or a login.
    pub fn of(token: &Secret) -> Self {
        Self(Sha256::digest(token.expose()).into())
    }

    /// Returns the tag by which a [`Change`] names the token.
    pub fn tag(self) -> TokenTag {
        TokenTag(i64::from_be_bytes(std::array::from_fn(|index| self.0[index])))
    }
}

/// An access token that is about to be created.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct NewToken {
    /// The id that users see.
    pub id: TokenId,
    /// What it is for.
    pub name: Label,
    /// What it may do. Its scope must be all tenants, one tenant, or one app.
    pub grant: Grant,
    /// Whether it is part of a portal link.
    pub is_portal_link: bool,
}

/// A stored access token.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Token {
    /// The id that users see.
    pub id: TokenId,
    /// What it is for.
    pub name: Label,
    /// What it may do. Its scope is all tenants, one tenant, or one app.
    pub grant: Grant,
    /// Whether it is part of a portal link.
    pub is_portal_link: bool,
    /// Its tenant, or `None` if it can access all tenants.
    pub tenant_id: Option<TenantId>,
    /// Its app, if it is limited to one.
    pub app_id: Option<AppId>,
    /// Who created it, or `None` for a token from a version that did not record that.
    pub created_by: Option<Actor>,
    /// The user who created it, directly or through other tokens, for as long as that user exists.
    pub owner: Option<Username>,
    /// The key of that user.
    pub owner_key: Option<UserKey>,
    /// When it was created.
    pub created_at: Timestamp,
}

/// Which of a tenant's tokens to list.
#[derive(Debug, Clone, Copy)]
pub struct TokenFilter<'a> {
    /// Leaves out those with a role or a scope that this grant doesn't include.
    pub reader: &'a Grant,
    /// Only those that this user owns.
    pub owner: Option<&'a Username>,
    /// Whether to list the portal links, or else all other tokens.
    pub portal_links: bool,
}

/// What was deleted while a token was being created.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DeletedParent {
    /// The tenant that the token was for.
    Tenant,
    /// The user or the token that was creating it.
    Creator,
}

writable_row! {
    struct TokenRow {
        id: TokenId,
        hash: TokenHash = "token_hash",
        tenant: Option<TenantKey> = "tenant_key",
        app: Option<AppKey> = "app_key",
        all_tenants: bool,
        role: Role,
        is_read_only: bool,
        is_portal_link: bool,
        name: Label,
        expires_at: Option<Timestamp>,
        created_at: Timestamp,
        creator_kind: Option<String>,
        creator_id: Option<String>,
        creator_name: Option<Label>,
        owner: Option<UserKey> = "owner_key",
    }
}

row! {
    struct StoredToken {
        key: i64,
        row: TokenRow,
        tenant_id: Option<TenantId> = "(SELECT id FROM tenants WHERE key = tokens.tenant_key)",
        app_id: Option<AppId> = "(SELECT id FROM apps WHERE key = tokens.app_key)",
        owner: Option<Username> = "(SELECT username FROM users WHERE key = tokens.owner_key)",
    }
}

impl TokenRow {
    fn new(token: &NewToken, hash: TokenHash, owner: Option<UserKey>, by: &Author) -> Self {
        let (tenant, app) = match &token.grant.scope {
            AccessScope::AllTenants => (None, None),
            AccessScope::Only { tenants, apps } => match apps.first() {
                Some(&(tenant, app)) => (Some(tenant), Some(app)),
                None => (tenants.first().copied(), None),
            },
        };
        let creator = ActorColumns::of(&by.actor);
        Self {
            id: token.id.clone(),
            hash,
            tenant,
            app,
            all_tenants: token.grant.scope == AccessScope::AllTenants,
            role: token.grant.role,
            is_read_only: token.grant.is_read_only,
            is_portal_link: token.is_portal_link,
            name: token.name.clone(),
            expires_at: token.grant.expires_at,
            created_at: by.at,
            creator_kind: Some(creator.kind),
            creator_id: creator.id,
            creator_name: creator.name,
            owner,
        }
    }

    fn record(&self, action: AuditAction) -> AuditRecord {
        AuditRecord::new(action, Place::within(self.tenant, self.app)).about(&self.id)
    }
}

impl StoredToken {
    fn into_token(self) -> Result<Token> {
        let Self { row, tenant_id, app_id, owner, .. } = self;
        let scope = match (row.tenant, row.app, row.all_tenants) {
            (Some(tenant), Some(app), _) => AccessScope::of_app(tenant, app),
            (_, None, true) => AccessScope::AllTenants,
            (Some(tenant), None, false) => AccessScope::of_tenant(tenant),
            _ => return Err(StoreError::unreadable("a token's scope", None)),
        };
        let (id, name) = (row.creator_id, row.creator_name);
        let creator = row.creator_kind.map(|kind| ActorColumns { kind, id, name });
        Ok(Token {
            id: row.id,
            name: row.name,
            grant: Grant {
                role: row.role,
                scope,
                expires_at: row.expires_at,
                is_read_only: row.is_read_only,
            },
            is_portal_link: row.is_portal_link,
            tenant_id,
            app_id,
            created_by: creator.map(ActorColumns::into_actor).transpose()?,
            owner,
            owner_key: row.owner,
            created_at: row.created_at,
        })
    }
}

/// Selects the tenant's own tokens, and those that can access all tenants.
fn select_with_access_to(tenant: TenantKey) -> Sql {
    select!(StoredToken, "FROM tokens WHERE (tenant_key = ? OR tenant_key IS NULL)", tenant)
}

/// Returns the `FROM` and `WHERE` clauses for the tokens of a user with this role that they could not
/// create now.
pub(super) fn beyond_access(user: UserKey, role: Role) -> Sql {
    let is_covered = "EXISTS (SELECT 1 FROM memberships m WHERE m.user_key = owner_key
        AND m.tenant_key = tokens.tenant_key AND m.app_key IN (0, tokens.app_key))";
    let is_covered = if role == Role::Admin { "TRUE" } else { is_covered };
    sql!(format!("FROM tokens WHERE owner_key = ? AND NOT ({is_covered} AND role IN"), user)
        .list(Role::VARIANTS.iter().copied().filter(|&other| role.includes(other)))
        .then(sql!(")"))
}

/// Selects the owner of the tokens that `creator` creates, or no row if the creator is gone.
fn select_owner(creator: &Actor) -> Option<Sql> {
    match creator {
        Actor::User(username) => Some(sql!("SELECT key FROM users WHERE username = ?", username)),
        Actor::Token(id, _) => Some(sql!("SELECT owner_key FROM tokens WHERE id = ?", id)),
        Actor::AdminToken | Actor::Hookpost | Actor::Anonymous => None,
    }
}

/// Creates, reads, renames and revokes access tokens.
#[derive(Clone)]
pub struct TokenStore {
    pub(crate) db: Arc<dyn Connections>,
    pub(crate) writer: CatalogWriter,
}

impl TokenStore {
    /// Creates a token. Its creator is looked up in the same transaction, so a user who is being
    /// deleted can't leave a new token behind. With `is_by_login`, neither can one who is losing
    /// access.
    pub async fn create(
        &self,
        token: &NewToken,
        hash: TokenHash,
        by: &Author,
        is_by_login: bool,
    ) -> Result<Result<Token, DeletedParent>> {
        let mut tx = self.writer.begin().await?;
        let owner = match select_owner(&by.actor) {
            Some(select) => tx.first_value::<Option<UserKey>>(select).await?,
            None => Some(None),
        };
        let Some(owner) = owner else { return Ok(Err(DeletedParent::Creator)) };
        let row = TokenRow::new(token, hash, owner, by);
        let tenant_exists = "EXISTS (SELECT 1 FROM tenants WHERE key = ?)";
        tx.execute(row.insert_where("tokens").and(tenant_exists, row.tenant)).await?;
        let created = tx.first(select!(StoredToken, "FROM tokens WHERE id = ?", token.id)).await?;
        let Some(created) = created.map(StoredToken::into_token).transpose()? else {
            return Ok(Err(DeletedParent::Tenant));
        };
        if let Some(owner) = owner.filter(|_| is_by_login) {
            let role = tx.value(sql!("SELECT role FROM users WHERE key = ?", owner)).await?;
            let excess =
                sql!("SELECT key").then(beyond_access(owner, role)).and("id = ?", Some(&token.id));
            if tx.first_value::<i64>(excess).await?.is_some() {
                return Ok(Err(DeletedParent::Creator));
            }
        }
        let action = if token.is_portal_link {
            AuditAction::PortalLinkCreated
        } else {
            AuditAction::TokenCreated
        };
        tx.execute(row.record(action).insert(by)).await?;
        tx.commit().await.map(|()| Ok(created))
    }

    /// Returns the tokens whose secrets have these hashes, even expired ones, to fill a cache.
    pub async fn look_up(&self, hashes: &[TokenHash]) -> Result<HashMap<TokenHash, Token>> {
        let select = select!(StoredToken, "FROM tokens WHERE token_hash IN").list(hashes);
        let rows: Vec<StoredToken> = self.db.read_for_cache().await?.all(select).await?;
        rows.into_iter().map(|stored| Ok((stored.row.hash, stored.into_token()?))).collect()
    }

    /// Returns the token with this id, if it belongs to the tenant or can access all tenants.
    pub async fn get(&self, tenant: TenantKey, id: &TokenId) -> Result<Option<Token>> {
        let select = select_with_access_to(tenant).then(sql!("AND id = ?", id));
        self.db.read().await?.first(select).await?.map(StoredToken::into_token).transpose()
    }

    /// Returns a page of the tokens that can access the tenant and match the filter.
    pub async fn list(
        &self,
        tenant: TenantKey,
        filter: TokenFilter<'_>,
        page: PageRequest,
    ) -> Result<Page<Token>> {
        let TokenFilter { reader, owner, portal_links } = filter;
        let apps = reader.scope.apps_in(tenant).map(|apps| sql!("AND app_key IN").list(apps));
        let select = select_with_access_to(tenant)
            .then(sql!("AND is_portal_link = ? AND role IN", portal_links))
            .list(Role::VARIANTS.iter().copied().filter(|&role| reader.role.includes(role)))
            .and("all_tenants = ?", (reader.scope != AccessScope::AllTenants).then_some(false))
            .then(apps.unwrap_or_default())
            .and("owner_key = (SELECT key FROM users WHERE username = ?)", owner);
        self.page(select, page).await
    }

    /// Returns a page of the user's unexpired tokens, in every tenant. `Some(true)` for `portal`
    /// keeps only those with the portal role, and `Some(false)` only the others.
    pub async fn list_owned_by(
        &self,
        user: UserKey,
        portal: Option<bool>,
        now: Timestamp,
        page: PageRequest,
    ) -> Result<Page<Token>> {
        let by_role = if portal == Some(true) { "role = ?" } else { "role <> ?" };
        let select = select!(StoredToken, "FROM tokens WHERE owner_key = ?", user)
            .then(sql!("AND (expires_at IS NULL OR expires_at > ?)", now))
            .and(by_role, portal.map(|_| Role::Portal));
        self.page(select, page).await
    }

    /// Renames a token. Returns whether it was found.
    pub async fn rename(&self, id: &TokenId, name: &Label, by: &Author) -> Result<bool> {
        self.change(
            sql!("UPDATE tokens SET name = ? WHERE id = ?", name, id),
            AuditAction::TokenUpdated,
            &["name"],
            by,
        )
        .await
    }

    /// Revokes a token, and returns whether it was found. The tokens that it created stay valid,
    /// and keep their owner.
    pub async fn delete(&self, id: &TokenId, by: &Author) -> Result<bool> {
        self.change(sql!("DELETE FROM tokens WHERE id = ?", id), AuditAction::TokenRevoked, &[], by)
            .await
    }

    /// Commits a statement that changes one token. Returns whether it found the token.
    async fn change(
        &self,
        statement: Sql,
        action: AuditAction,
        fields: &[&str],
        by: &Author,
    ) -> Result<bool> {
        let mut tx = self.writer.begin().await?;
        let Some(row) = tx.first::<TokenRow>(statement.then(TokenRow::returning())).await? else {
            return Ok(false);
        };
        tx.execute(row.record(action).with_fields(fields).insert(by)).await?;
        tx.execute(change_log::record(Change::Token(row.hash.tag()))).await?;
        tx.commit().await.map(|()| true)
    }

    async fn page(&self, select: Sql, page: PageRequest) -> Result<Page<Token>> {
        let rows: Vec<StoredToken> = self.db.read().await?.all(page.restrict(select)).await?;
        page.page(rows, |row| row.key).try_map(StoredToken::into_token)
    }
}
