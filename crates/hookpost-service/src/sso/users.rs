//! Turns what the provider has vouched for into a user and their access.

use super::provider::{PendingSignIn, Provider, SsoConfig, Verified};
use crate::directory::Directory;
use crate::error::{Code, Error, Result, Unless};
use futures_util::future::try_join_all;
use hookpost_core::access::Role;
use hookpost_core::audit::{Actor, AuditAction, Author};
use hookpost_core::ids::Username;
use hookpost_core::secret::Secret;
use hookpost_core::sso_rules::SsoAccess;
use hookpost_core::time::Timestamp;
use hookpost_engine::{CatalogSync, clock};
use hookpost_store::{
    AuditRecord, AuditStore, NewUser, Place, Store, User, UserAccess, UserChange, UserStore,
};
use sha2::{Digest, Sha256};
use std::net::IpAddr;

/// A user's name comes from the first of these claims that is valid as one.
const NAME_CLAIMS: [&str; 3] = ["preferred_username", "email", "sub"];

/// Whoever presented one of the provider's access tokens.
pub struct Bearer {
    pub username: Username,
    pub role: Role,
    pub memberships: Vec<UserAccess>,
    pub expires_at: Timestamp,
}

pub struct SingleSignOn {
    provider: Provider,
    users: UserStore,
    audit: AuditStore,
    catalog: CatalogSync,
    directory: Directory,
}

fn no_access() -> Error {
    Code::NoSsoAccess.error("the provider's claims about you give no access; ask an admin")
}

/// Returns the name that the provider suggests, and names that no other user can have.
fn names_for(Verified { identity, claims, .. }: &Verified) -> Vec<Username> {
    let hash = hex::encode(Sha256::digest(format!("{} {}", identity.issuer, identity.subject)));
    let own = NAME_CLAIMS.iter().find_map(|name| claims[name].as_str()?.parse::<Username>().ok());
    let names = own.iter().flat_map(|name| [name.to_string(), format!("{name}-{}", &hash[..6])]);
    names.chain([format!("sso-{}", &hash[..24])]).filter_map(|name| name.parse().ok()).collect()
}

impl SingleSignOn {
    pub fn new(
        config: SsoConfig,
        store: &Store,
        catalog: CatalogSync,
        directory: Directory,
    ) -> Self {
        let (users, audit) = (store.catalog.users.clone(), store.catalog.audit.clone());
        Self { provider: Provider::new(config), users, audit, catalog, directory }
    }

    pub async fn begin(&self, callback_url: &str) -> Result<(String, PendingSignIn)> {
        self.provider.begin(callback_url).await
    }

    /// Verifies the provider's answer, and gives the user exactly the access that their claims map
    /// to. If that is none, their earlier logins lose theirs too.
    pub async fn finish(
        &self,
        callback_url: &str,
        pending: PendingSignIn,
        answer: (&str, &Secret),
        from: IpAddr,
    ) -> Result<User> {
        let verified = self.provider.finish(callback_url, pending, answer).await?;
        let by = Author { actor: Actor::Hookpost, address: Some(from), at: clock::now() };
        let Some((role, memberships)) = self.access(&verified).await? else {
            let user = self.users.get_by_sso(&verified.identity).await?;
            if let Some(user) = &user {
                self.set_access(user, Role::Viewer, Vec::new(), &by).await?;
            }
            let name = user.map(|user| user.username).or(names_for(&verified).into_iter().next());
            let record = AuditRecord::new(AuditAction::SignInFailed, Place::Server);
            let record = name.into_iter().fold(record, AuditRecord::about);
            self.audit.record(record, &Author { actor: Actor::Anonymous, ..by }).await?;
            return Err(no_access());
        };
        let user = self.find_or_create(&verified, role, &memberships, &by).await?;
        self.set_access(&user, role, memberships, &by).await?;
        Ok(user)
    }

    /// Verifies an access token. Its own claims decide what it may do.
    pub async fn check_access_token(&self, token: &Secret) -> Result<Bearer> {
        let verified = self.provider.check_access_token(token).await?;
        let (role, memberships) = self.access(&verified).await?.ok_or_else(no_access)?;
        let by = Author::hookpost(clock::now());
        let username = self.find_or_create(&verified, role, &memberships, &by).await?.username;
        Ok(Bearer { username, role, memberships, expires_at: verified.expires_at })
    }

    /// Returns `None` unless the claims give access to something that exists.
    async fn access(&self, verified: &Verified) -> Result<Option<(Role, Vec<UserAccess>)>> {
        let Some(SsoAccess { role, tenants, apps }) =
            SsoAccess::of(&self.provider.config.rules, &verified.claims)
        else {
            return Ok(None);
        };
        let tenants =
            try_join_all(tenants.iter().map(|id| self.directory.tenant_access(id))).await?;
        let apps = try_join_all(apps.iter().map(|path| self.directory.app_access(path))).await?;
        let mut memberships: Vec<_> = tenants.into_iter().chain(apps).flatten().collect();
        memberships.sort_unstable();
        memberships.dedup();
        Ok((role == Role::Admin || !memberships.is_empty()).then_some((role, memberships)))
    }

    async fn find_or_create(
        &self,
        verified: &Verified,
        role: Role,
        memberships: &[UserAccess],
        by: &Author,
    ) -> Result<User> {
        let mut names = names_for(verified).into_iter();
        loop {
            if let Some(user) = self.users.get_by_sso(&verified.identity).await? {
                return Ok(user);
            }
            let new = NewUser {
                username: names
                    .next()
                    .ok_or_else(|| Error::internal("no name is free for a user"))?,
                password_hash: Secret::new(""),
                sso: Some(verified.identity.clone()),
                role,
                memberships: memberships.to_vec(),
            };
            // Either the name is taken, or another request has just created the user.
            self.users.create(new, by).await.map_err(Error::from).unless(Code::Exists)?;
        }
    }

    async fn set_access(
        &self,
        user: &User,
        role: Role,
        memberships: Vec<UserAccess>,
        by: &Author,
    ) -> Result<()> {
        if (user.role, &user.memberships) != (role, &memberships) {
            let (apps, tenants) = memberships.into_iter().partition(|it| it.app.is_some());
            let (role, tenants, apps) = (Some(role), Some(tenants), Some(apps));
            let change = UserChange { role, tenants, apps, ..UserChange::default() };
            self.catalog.apply(self.users.update(user.key, change, by)).await?;
        }
        Ok(())
    }
}
