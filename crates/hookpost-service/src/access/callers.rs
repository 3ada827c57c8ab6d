//! Finds the caller that an API token or a login belongs to.
//!
//! Anyone can send a token. So unknown tokens are remembered for a moment, and all lookups share one
//! query at a time.

use super::caller::Identity;
use hookpost_core::access::AccessScope;
use hookpost_core::audit::Actor;
use hookpost_core::ids::TenantKey;
use hookpost_engine::{Batcher, Cache, Cached, CatalogSync, ChangesSince, Lookup, Missing};
use hookpost_store::{Change, Login, StoreError, Token, TokenHash, TokenStore, UserStore};
use std::collections::HashMap;
use std::sync::Arc;

const TOKENS_PER_QUERY: usize = 1000;

/// Finds callers by the hash of their token, in the cache or else in the store.
#[derive(Clone)]
pub(crate) struct Callers {
    cache: Arc<Cache<TokenHash, CallerEntry>>,
    lookups: Arc<Batcher<TokenHash, CallerEntry>>,
}

#[derive(Clone)]
struct CallerEntry {
    caller: Arc<Identity>,
    tenant: Option<TenantKey>,
    stale_after: Vec<Change>,
}

impl Callers {
    pub fn new(tokens: TokenStore, users: UserStore, catalog: &CatalogSync) -> Self {
        let lookups = Batcher::new((tokens, users), TOKENS_PER_QUERY, look_up);
        Self { cache: catalog.cache(Missing::Remember), lookups }
    }

    /// Returns the caller, even if the token has expired.
    pub async fn get(&self, hash: TokenHash) -> Lookup<Arc<Identity>> {
        let entry = self.cache.get(&hash, || self.lookups.clone().get(None, hash)).await?;
        Ok(entry.map(|entry| entry.caller.clone()))
    }
}

async fn look_up(
    (tokens, users): (TokenStore, UserStore),
    hashes: Vec<TokenHash>,
) -> Result<HashMap<TokenHash, CallerEntry>, StoreError> {
    let tokens = tokens.look_up(&hashes).await?;
    let logins =
        if tokens.len() < hashes.len() { users.look_up_logins(&hashes).await? } else { [].into() };
    let tokens = tokens.into_iter().map(|(hash, token)| (hash, CallerEntry::of_token(token, hash)));
    let logins = logins.into_iter().map(|(hash, login)| (hash, CallerEntry::of_login(login, hash)));
    Ok(tokens.chain(logins).collect())
}

impl CallerEntry {
    fn of_token(token: Token, hash: TokenHash) -> Self {
        let actor = Actor::Token(token.id, token.name);
        Self::new(
            Identity::new(token.grant, actor, token.tenant_id),
            hash,
            token.owner_key.map(Change::TokensOf),
        )
    }

    fn of_login(login: Login, hash: TokenHash) -> Self {
        let of_user = Change::User(login.user.key);
        Self::new(Identity::logged_in(login, hash), hash, Some(of_user))
    }

    fn new(caller: Identity, hash: TokenHash, of_user: Option<Change>) -> Self {
        let mut stale_after =
            Vec::from_iter(of_user.into_iter().chain([Change::Token(hash.tag())]));
        if let AccessScope::Only { apps, .. } = &caller.grant.scope {
            stale_after.extend(apps.iter().map(|&(_, app)| Change::AppDeleted(app)));
        }
        let mut tenants = caller.grant.scope.named_tenants();
        tenants.dedup();
        stale_after.extend(tenants.iter().copied().map(Change::TenantDeleted));
        Self { tenant: tenants.first().copied(), caller: Arc::new(caller), stale_after }
    }
}

impl Cached for CallerEntry {
    fn tenant(&self) -> Option<TenantKey> {
        self.tenant
    }

    fn is_stale(&self, changes: ChangesSince<'_>) -> bool {
        changes.any_of(&self.stale_after)
    }
}
