use crate::access::Authenticator;
use crate::access::{Caller, TenantScope, new_token};
use crate::error::{Code, Error, Result};
use crate::history::ActorView;
use crate::input::{Input, List, Paging, present, unchanged, unless_null};
use hookpost_core::access::{AccessScope, Grant, Role};
use hookpost_core::ids::{AppId, Label, TokenId, Username};
use hookpost_core::secret::Secret;
use hookpost_core::time::Timestamp;
use hookpost_engine::CatalogSync;
use hookpost_engine::clock;
use hookpost_engine::new_id;
use hookpost_store::TokenStore;
use hookpost_store::{DeletedParent, TokenHash};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct NewToken {
    pub name: Label,
    pub role: Role,
    /// Limits it to one app. The `portal` role needs that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub app_id: Option<AppId>,
    /// By default it expires with the token that makes it, if that one does.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expires_at: Option<Timestamp>,
    /// True by default for an `admin` token with no `appId`, and false for the rest.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub all_tenants: Option<bool>,
}

/// Only the name can change. The other fields may be given as they are.
#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct TokenPatch {
    #[serde(default, deserialize_with = "present")]
    pub name: Option<Option<Label>>,
    pub role: Option<Role>,
    #[serde(default, deserialize_with = "present")]
    pub app_id: Option<Option<AppId>>,
    #[serde(default, deserialize_with = "present")]
    pub expires_at: Option<Option<Timestamp>>,
    pub all_tenants: Option<bool>,
}

impl Input for NewToken {
    const READ_ONLY: &[&str] = &["tokenId", "accessToken", "createdBy", "owner", "createdAt"];
}

impl Input for TokenPatch {
    const READ_ONLY: &[&str] = NewToken::READ_ONLY;
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Token {
    pub token_id: TokenId,
    pub name: Label,
    pub role: Role,
    pub app_id: Option<AppId>,
    pub all_tenants: bool,
    pub expires_at: Option<Timestamp>,
    /// The user or the token that created it. It is `null` for a token that 0.1.0 stored.
    pub created_by: Option<ActorView>,
    /// The user who created it, directly or through other tokens. Deleting them revokes it.
    pub owner: Option<Username>,
    pub created_at: Timestamp,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct CreatedToken {
    #[serde(flatten)]
    pub token: Token,
    /// Shown only here.
    #[serde(serialize_with = "Secret::reveal")]
    pub access_token: Secret,
}

impl From<hookpost_store::Token> for Token {
    fn from(token: hookpost_store::Token) -> Self {
        Self {
            token_id: token.id,
            name: token.name,
            role: token.grant.role,
            app_id: token.app_id,
            all_tenants: token.grant.scope == AccessScope::AllTenants,
            expires_at: token.grant.expires_at,
            // No lesser role can read tokens.
            created_by: token.created_by.map(|actor| ActorView::of(actor, Role::Developer)),
            owner: token.owner,
            created_at: token.created_at,
        }
    }
}

fn check_within(caller: &Caller, role: Role, scope: &AccessScope) -> Result<()> {
    if !caller.grant.role.includes(role) {
        let message =
            format!("a {} can't make or manage a token with the {role} role", caller.grant.role);
        return Err(Code::ExceedsCreator.error(message).at("role"));
    }
    if !caller.grant.scope.includes(scope) {
        let message = "only a token that reaches all tenants can make or manage another that does";
        return Err(Code::ExceedsCreator.error(message).at("allTenants"));
    }
    Ok(())
}

pub(crate) fn choose_expiry(
    maker: &Caller,
    asked: Option<Timestamp>,
    now: Timestamp,
) -> Result<Option<Timestamp>> {
    // A login is short-lived, but the person behind it is not.
    let latest = maker.grant.expires_at.filter(|_| maker.login.is_none());
    match (asked, latest) {
        (Some(asked), _) if asked <= now => {
            Err(Error::invalid("expiresAt", "must be in the future"))
        }
        (Some(asked), Some(latest)) if asked > latest => {
            let message = format!(
                "expiresAt can't be later than {latest}, when the token that makes it expires"
            );
            Err(Code::ExceedsCreator.error(message).at("expiresAt"))
        }
        _ => Ok(asked.or(latest)),
    }
}

/// Manages access tokens.
#[derive(Clone)]
pub struct Tokens {
    pub(crate) tokens: TokenStore,
    pub(crate) catalog: CatalogSync,
    pub(crate) auth: Authenticator,
}

impl Tokens {
    pub async fn create(&self, tenant: &TenantScope, new: NewToken) -> Result<CreatedToken> {
        let all_tenants =
            new.all_tenants.unwrap_or(new.role == Role::Admin && new.app_id.is_none());
        let scope = match &new.app_id {
            Some(_) if all_tenants => {
                return Err(Error::invalid("allTenants", "can't go with appId; give one of them"));
            }
            Some(id) => {
                let scope = self
                    .auth
                    .enter_app(tenant.inner(), id.as_str())
                    .await
                    .map_err(|error| error.at("appId"))?;
                AccessScope::App(tenant.key(), scope.app().key)
            }
            None if new.role == Role::Portal => {
                return Err(Error::invalid("appId", "is required for the portal role"));
            }
            None if all_tenants => AccessScope::AllTenants,
            None => AccessScope::Tenants(vec![tenant.key()]),
        };
        check_within(tenant.caller(), new.role, &scope)?;
        let now = clock::now();
        let grant = Grant {
            role: new.role,
            scope,
            expires_at: choose_expiry(tenant.caller(), new.expires_at, now)?,
        };
        let (token, access_token) = self.issue_token(tenant.caller(), new.name, grant, now).await?;
        Ok(CreatedToken { token: token.into(), access_token })
    }

    /// Every token is stored through here, so each records its creator. Gives it with its secret.
    pub(crate) async fn issue_token(
        &self,
        creator: &Caller,
        name: Label,
        grant: Grant,
        created_at: Timestamp,
    ) -> Result<(hookpost_store::Token, Secret)> {
        let (id, created_by) = (new_id("tok"), creator.actor.clone());
        let new = hookpost_store::NewToken { id, name, grant, created_by, created_at };
        let access_token = new_token();
        match self.tokens.create(&new, TokenHash::of(&access_token)).await? {
            Ok(token) => Ok((token, access_token)),
            Err(DeletedParent::Tenant) => {
                Err(Code::NoTenant.error("the tenant has just been deleted"))
            }
            Err(DeletedParent::Creator) => {
                Err(Code::BadToken.error("the token has just been revoked"))
            }
        }
    }

    pub async fn list(&self, tenant: &TenantScope, paging: &Paging) -> Result<List<Token>> {
        Ok(self.tokens.list(tenant.key(), &tenant.caller().grant, paging.request()?).await?.into())
    }

    pub async fn get(&self, tenant: &TenantScope, id: &str) -> Result<Token> {
        let absent = || Code::NoToken.error("no token with that tokenId reaches this tenant");
        let token = self
            .tokens
            .get(tenant.key(), &id.parse().map_err(|_| absent())?)
            .await?
            .ok_or_else(absent)?;
        check_within(tenant.caller(), token.grant.role, &token.grant.scope)?;
        Ok(token.into())
    }

    pub async fn patch(&self, tenant: &TenantScope, id: &str, patch: TokenPatch) -> Result<Token> {
        let mut token = self.get(tenant, id).await?;
        unchanged("role", patch.role.as_ref(), &token.role)?;
        unchanged("appId", patch.app_id.as_ref(), &token.app_id)?;
        unchanged("expiresAt", patch.expires_at.as_ref(), &token.expires_at)?;
        unchanged("allTenants", patch.all_tenants.as_ref(), &token.all_tenants)?;
        if let Some(name) = unless_null("name", patch.name)? {
            // Callers are cached with their token's name, which what they create then records.
            self.catalog.apply(self.tokens.rename(&token.token_id, &name)).await?;
            token.name = name;
        }
        Ok(token)
    }

    pub async fn delete(&self, tenant: &TenantScope, id: &str) -> Result<()> {
        let token = self.get(tenant, id).await?;
        self.catalog.apply(self.tokens.delete(&token.token_id)).await?;
        Ok(())
    }
}
