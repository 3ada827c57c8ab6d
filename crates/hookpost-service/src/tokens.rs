//! API tokens. A token never has a higher role, wider access or a later expiry than the API token
//! that created it.

use crate::access::{Authenticator, Caller, TokenScope, new_token};
use crate::audit::ActorView;
use crate::error::{Code, Error, Result};
use crate::input::{Input, List, Paging, present, unchanged, unless_null};
use hookpost_core::access::{AccessScope, Grant, Role};
use hookpost_core::audit::Actor;
use hookpost_core::ids::{AppId, Cursor, Label, TokenId, Username};
use hookpost_core::secret::Secret;
use hookpost_core::time::Timestamp;
use hookpost_engine::{CatalogSync, clock, new_id};
use hookpost_store::{DeletedParent, TokenFilter, TokenHash, TokenStore};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

/// An API token to create.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct NewToken {
    /// A name that says what uses the token.
    pub name: Label,
    /// The role, which sets what the user or token is allowed to do.
    pub role: Role,
    /// Limits the token to this app. It is required for the `portal` role.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub app_id: Option<AppId>,
    /// When the token expires. By default, it expires with the API token that creates it, or else
    /// never.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expires_at: Option<Timestamp>,
    /// Whether the token can access every tenant. The default is `true` for an `admin` token with
    /// no `appId`, and otherwise `false`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub all_tenants: Option<bool>,
}

/// A change to a token. Only the name can be changed. The other fields are accepted only with their
/// current values.
#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct TokenPatch {
    /// A name that says what uses the token.
    #[serde(default, deserialize_with = "present")]
    pub name: Option<Option<Label>>,
    /// The token's role. It can't be changed.
    pub role: Option<Role>,
    /// The app that the token is limited to. It can't be changed.
    #[serde(default, deserialize_with = "present")]
    pub app_id: Option<Option<AppId>>,
    /// When the token expires. It can't be changed.
    #[serde(default, deserialize_with = "present")]
    pub expires_at: Option<Option<Timestamp>>,
    /// Whether the token can access every tenant. It can't be changed.
    pub all_tenants: Option<bool>,
}

impl Input for NewToken {
    const READ_ONLY: &[&str] =
        &["tokenId", "accessToken", "createdBy", "owner", "createdAt", "readOnly"];
}

impl Input for TokenPatch {
    const READ_ONLY: &[&str] = NewToken::READ_ONLY;
}

/// Selects among a tenant's tokens.
#[derive(Default, Serialize, Deserialize, IntoParams)]
#[serde(rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
pub struct TokenQuery {
    /// If `true`, lists the tokens of portal links. Otherwise those are left out.
    pub portal_links: Option<bool>,
    /// The maximum number of results on a page. The default is 50.
    #[param(value_type = Option<usize>, minimum = 1, maximum = 1000)]
    pub limit: Option<String>,
    /// The `nextCursor` value from the previous page.
    pub cursor: Option<Cursor>,
}

/// An API token, without its secret value.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Token {
    /// The token's id. The id is not a secret.
    pub token_id: TokenId,
    /// A name that says what uses the token.
    pub name: Label,
    /// The role, which sets what the user or token is allowed to do.
    pub role: Role,
    /// If set, the token can access only this app.
    pub app_id: Option<AppId>,
    /// Whether the token can access every tenant.
    pub all_tenants: bool,
    /// Whether it belongs to a read-only portal link.
    pub read_only: bool,
    /// When the token expires. `null` if it never does.
    pub expires_at: Option<Timestamp>,
    /// The user or token that created it. `null` for a token that was created by Hookpost 0.1.0.
    pub created_by: Option<ActorView>,
    /// The user who created it, directly or through other tokens. By default, deleting that user
    /// revokes the token.
    pub owner: Option<Username>,
    /// When it was created.
    pub created_at: Timestamp,
}

/// A new API token, with its secret value.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct CreatedToken {
    /// The token's details.
    #[serde(flatten)]
    pub token: Token,
    /// The access token. Send it in the `Authorization: Bearer` header. It is shown only once.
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
            read_only: token.grant.is_read_only,
            expires_at: token.grant.expires_at,
            created_by: token.created_by.map(ActorView::from),
            owner: token.owner,
            created_at: token.created_at,
        }
    }
}

/// Fails if the role or the scope exceeds the caller's own.
fn check_within(caller: &Caller, role: Role, scope: &AccessScope) -> Result<()> {
    if !caller.grant.role.includes(role) {
        let own = caller.grant.role;
        let message = format!("the {own} role can't create or manage a token with the {role} role");
        return Err(Code::ExceedsCreator.error(message).at("role"));
    }
    let (field, message) = match scope {
        _ if caller.grant.scope.includes(scope) => return Ok(()),
        AccessScope::AllTenants => (
            "allTenants",
            "only a token with access to all tenants can create or manage another such token",
        ),
        _ => ("appId", "you are limited to certain apps, so the token must be for one of them"),
    };
    Err(Code::ExceedsCreator.error(message).at(field))
}

/// Returns the user whose tokens the caller is limited to. An integrator manages only their own.
fn only_owner(caller: &Caller) -> Option<&Username> {
    caller.username().filter(|_| caller.is_customer())
}

/// Validates the requested expiry of a new token, or returns the default if there is none.
pub(crate) fn choose_expiry(
    creator: &Caller,
    asked: Option<Timestamp>,
    now: Timestamp,
) -> Result<Option<Timestamp>> {
    // A login's expiry is not a limit, because its user can simply log in again.
    let latest = creator.grant.expires_at.filter(|_| creator.login.is_none());
    match (asked, latest) {
        (Some(asked), _) if asked <= now => {
            Err(Error::invalid("expiresAt", "must be in the future"))
        }
        (Some(asked), Some(latest)) if asked > latest => {
            let message = format!(
                "expiresAt can't be later than {latest}, when the token that creates it expires"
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
    /// Creates a token. The reply is the only place where its secret value appears.
    pub async fn create(
        &self,
        TokenScope(tenant): &TokenScope,
        new: NewToken,
    ) -> Result<CreatedToken> {
        let all_tenants =
            new.all_tenants.unwrap_or(new.role == Role::Admin && new.app_id.is_none());
        let scope = match &new.app_id {
            Some(_) if all_tenants => {
                return Err(Error::invalid(
                    "allTenants",
                    "can't be combined with appId; send only one of them",
                ));
            }
            Some(id) => {
                let scope = self
                    .auth
                    .enter_app(tenant, id.as_str())
                    .await
                    .map_err(|error| error.at("appId"))?;
                AccessScope::of_app(tenant.key(), scope.app().key)
            }
            None if new.role == Role::Portal => {
                return Err(Error::invalid("appId", "is required for the portal role"));
            }
            None if all_tenants => AccessScope::AllTenants,
            None => AccessScope::of_tenant(tenant.key()),
        };
        check_within(tenant.caller(), new.role, &scope)?;
        let expires_at = choose_expiry(tenant.caller(), new.expires_at, clock::now())?;
        let grant = Grant { expires_at, ..Grant::new(new.role, scope) };
        let new = hookpost_store::NewToken {
            id: new_id("tok"),
            name: new.name,
            grant,
            is_portal_link: false,
        };
        let (token, access_token) = self.issue_token(tenant.caller(), &new).await?;
        Ok(CreatedToken { token: token.into(), access_token })
    }

    /// Stores a new token, and returns it with its secret value. Every token is created here, so
    /// each one records its creator.
    pub(crate) async fn issue_token(
        &self,
        creator: &Caller,
        new: &hookpost_store::NewToken,
    ) -> Result<(hookpost_store::Token, Secret)> {
        let access_token = new_token();
        match self
            .tokens
            .create(new, TokenHash::of(&access_token), &creator.author(), creator.login.is_some())
            .await?
        {
            Ok(token) => Ok((token, access_token)),
            Err(DeletedParent::Tenant) => {
                Err(Code::NoTenant.error("the tenant has just been deleted"))
            }
            Err(DeletedParent::Creator) => {
                Err(Code::BadToken
                    .error("the token has just been revoked, or has lost this access"))
            }
        }
    }

    /// Lists the tokens that can access the tenant and that the caller may manage, newest first. An
    /// integrator manages only their own.
    pub async fn list(
        &self,
        TokenScope(tenant): &TokenScope,
        query: TokenQuery,
    ) -> Result<List<Token>> {
        let (caller, TokenQuery { portal_links, limit, cursor }) = (tenant.caller(), query);
        let filter = TokenFilter {
            reader: &caller.grant,
            owner: only_owner(caller),
            portal_links: portal_links == Some(true),
        };
        Ok(self
            .tokens
            .list(tenant.key(), filter, Paging { limit, cursor }.request()?)
            .await?
            .into())
    }

    /// Returns one token. It fails if the token has more access than the caller.
    pub async fn get(&self, TokenScope(tenant): &TokenScope, id: &str) -> Result<Token> {
        let not_found = || Code::NoToken.error("this tenant has no token with that tokenId");
        let token = self
            .tokens
            .get(tenant.key(), &id.parse().map_err(|_| not_found())?)
            .await?
            .filter(|token| {
                only_owner(tenant.caller()).is_none_or(|own| token.owner.as_ref() == Some(own))
            })
            .ok_or_else(not_found)?;
        check_within(tenant.caller(), token.grant.role, &token.grant.scope)?;
        Ok(token.into())
    }

    /// Renames a token.
    pub async fn patch(&self, scope: &TokenScope, id: &str, patch: TokenPatch) -> Result<Token> {
        let mut token = self.get(scope, id).await?;
        unchanged("role", patch.role.as_ref(), &token.role)?;
        unchanged("appId", patch.app_id.as_ref(), &token.app_id)?;
        unchanged("expiresAt", patch.expires_at.as_ref(), &token.expires_at)?;
        unchanged("allTenants", patch.all_tenants.as_ref(), &token.all_tenants)?;
        if let Some(name) = unless_null("name", patch.name)? {
            // Cached callers include their token's name, which is recorded in what they create.
            self.catalog
                .apply(self.tokens.rename(&token.token_id, &name, &scope.0.caller().author()))
                .await?;
            token.name = name;
        }
        Ok(token)
    }

    /// Revokes the token of a customer who is logging out. Other tokens are shared by programs, and
    /// must not end by accident.
    pub async fn log_out(&self, caller: &Caller) -> Result<()> {
        match &caller.actor {
            Actor::Token(id, _) if caller.grant.role == Role::Portal => {
                Ok(self.catalog.apply(self.tokens.delete(id, &caller.author())).await.map(drop)?)
            }
            _ => Err(Code::WrongRole
                .error("only a portal token can log out; revoke other tokens by their id")),
        }
    }

    /// Revokes a token. It is rejected on every node once this returns.
    pub async fn delete(&self, scope: &TokenScope, id: &str) -> Result<()> {
        let token = self.get(scope, id).await?;
        self.catalog.apply(self.tokens.delete(&token.token_id, &scope.0.caller().author())).await?;
        Ok(())
    }
}
