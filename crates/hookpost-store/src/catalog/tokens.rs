use crate::sql::{Row, Sql};
use crate::{Page, PageRequest, Result, Store};
use hookpost_core::access::{Grant, Reach};
use hookpost_core::ids::{AppId, Label, TenantKey, TokenId};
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
pub struct Token {
    pub id: TokenId,
    pub name: Label,
    /// Its reach is all tenants, the one that it was made in, or an app of that one.
    pub grant: Grant,
    pub app_id: Option<AppId>,
    pub created_at: Timestamp,
}

fn select() -> Sql {
    sql!(
        "SELECT t.key, t.tenant_key, t.app_key, t.all_tenants, t.id, t.name, t.role, t.expires_at,
             a.id, t.created_at
         FROM tokens t LEFT JOIN apps a ON a.key = t.app_key WHERE TRUE"
    )
}

fn read(row: &mut Row) -> Result<(i64, Token)> {
    let (key, tenant) = (row.take()?, row.take()?);
    let reach = match (row.take()?, row.take()?) {
        (Some(app), _) => Reach::App(tenant, app),
        (None, true) => Reach::AllTenants,
        (None, false) => Reach::Tenants(vec![tenant]),
    };
    let token = Token {
        id: row.take()?,
        name: row.take()?,
        grant: Grant { role: row.take()?, reach, expires_at: row.take()? },
        app_id: row.take()?,
        created_at: row.take()?,
    };
    Ok((key, token))
}

impl Store {
    /// Says whether the tenant is still there.
    pub async fn create_token(
        &self,
        tenant: TenantKey,
        token: &Token,
        hash: TokenHash,
    ) -> Result<bool> {
        let app = if let Reach::App(_, app) = token.grant.reach { Some(app) } else { None };
        self.change(sql!(
            "INSERT INTO tokens (tenant_key, id, token_hash, app_key, all_tenants, role, name,
                 expires_at, created_at)
             SELECT key, ?, ?, ?, ?, ?, ?, ?, ? FROM tenants WHERE key = ?",
            token.id,
            hash,
            app,
            token.grant.reach == Reach::AllTenants,
            token.grant.role,
            token.name,
            token.grant.expires_at,
            token.created_at,
            tenant,
        ))
        .await
    }

    pub async fn token_by_hash(&self, hash: TokenHash) -> Result<Option<Token>> {
        self.first_token(select().and("t.token_hash = ?", Some(hash))).await
    }

    pub async fn token(&self, tenant: TenantKey, id: &TokenId) -> Result<Option<Token>> {
        self.first_token(select().then(sql!("AND t.tenant_key = ? AND t.id = ?", tenant, id))).await
    }

    /// The tenant's tokens that go no further than `viewer` does.
    pub async fn tokens(
        &self,
        tenant: TenantKey,
        viewer: &Grant,
        page: PageRequest,
    ) -> Result<Page<Token>> {
        let admin = hookpost_core::access::Role::Admin;
        let select = select()
            .and("t.tenant_key = ?", Some(tenant))
            .and("t.role <> ?", (viewer.role != admin).then_some(admin))
            .and("t.all_tenants = ?", (viewer.reach != Reach::AllTenants).then_some(false));
        let tokens = self.backend.read().await?.all(page.cut(select, "t.key"), read).await?;
        Ok(page.page(tokens, |(key, _)| *key).map(|(_, token)| token))
    }

    pub async fn rename_token(
        &self,
        tenant: TenantKey,
        id: &TokenId,
        name: &Label,
    ) -> Result<bool> {
        self.change(sql!(
            "UPDATE tokens SET name = ? WHERE tenant_key = ? AND id = ?",
            name,
            tenant,
            id
        ))
        .await
    }

    pub async fn delete_token(&self, tenant: TenantKey, id: &TokenId) -> Result<bool> {
        self.change(sql!("DELETE FROM tokens WHERE tenant_key = ? AND id = ?", tenant, id)).await
    }

    async fn first_token(&self, select: Sql) -> Result<Option<Token>> {
        Ok(self.backend.read_urgently().await?.first(select, read).await?.map(|(_, token)| token))
    }
}
