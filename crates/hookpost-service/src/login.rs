//! Logging in and out, and changing one's own password.

use crate::access::{Caller, LoginScope, new_token};
use crate::devices;
use crate::error::{Code, Result};
use crate::expose::expose;
use crate::input::Input;
use crate::login_limits::Client;
use crate::passwords::Passwords;
use crate::sso::{PendingSignIn, SingleSignOn};
use crate::users::{find_user, require_local};
use hookpost_core::audit::{Actor, AuditAction, Author};
use hookpost_core::secret::Secret;
use hookpost_core::time::Timestamp;
use hookpost_engine::{CatalogSync, clock};
use hookpost_store::{
    AuditRecord, AuditStore, Login, Place, TokenHash, User, UserChange, UserStore,
};
use serde::{Deserialize, Serialize};
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;
use utoipa::ToSchema;

const LOGIN_LIFETIME: Duration = Duration::from_hours(12);

/// A username and password to log in with.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Credentials {
    /// The name to sign in with.
    pub username: String,
    /// The user's password.
    #[serde(serialize_with = "expose")]
    pub password: Secret,
}

/// A user's request to change their own password.
#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct PasswordChange {
    /// The user's current password.
    pub current_password: Secret,
    /// The new password, from 8 to 1,024 characters long.
    pub new_password: Secret,
}

impl Input for Credentials {}

impl Input for PasswordChange {}

/// The access token for a new login.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct LoggedIn {
    /// The access token. Send it in the `Authorization: Bearer` header. It is shown only once.
    #[serde(serialize_with = "Secret::reveal")]
    pub access_token: Secret,
    /// When the token expires, which is 12 hours after the login.
    pub expires_at: Timestamp,
    /// A value for the browser to keep and to send with its next login. It is not part of the JSON.
    #[serde(skip)]
    pub device_proof: Secret,
}

/// Logs users in and out, and changes their passwords.
#[derive(Clone)]
pub struct Logins {
    pub(crate) audit: AuditStore,
    pub(crate) sso: Option<Arc<SingleSignOn>>,
    pub(crate) users: UserStore,
    pub(crate) catalog: CatalogSync,
    pub(crate) passwords: Arc<Passwords>,
}

impl Logins {
    /// Checks a password, and creates a login. With a valid `device_proof`, failed logins by others
    /// at the same address don't count against this one.
    pub async fn log_in(
        &self,
        credentials: Credentials,
        from: IpAddr,
        device_proof: Option<&Secret>,
    ) -> Result<LoggedIn> {
        self.catalog.ensure_fresh().await?;
        let rejected = || Code::BadLogin.error("the username or the password is wrong");
        let name = credentials.username.trim();
        let user = match name.parse() {
            Ok(username) => self.users.get(&username).await?.filter(|user| user.sso.is_none()),
            Err(_) => None,
        };
        let hash = user.as_ref().map(|user| user.password_hash.clone());
        let device = device_proof.zip(hash.as_ref());
        let device = device.and_then(|(proof, hash)| devices::verify(proof, hash));
        let client = device.map_or(Client::Address(from), Client::Device);
        let matches = self.passwords.check(name, client, credentials.password, hash).await?;
        let user = match user {
            Some(user) if matches => user,
            other => {
                // An unknown name is not recorded, since people type passwords there by mistake.
                let record = AuditRecord::new(AuditAction::SignInFailed, Place::Server);
                let record = other.into_iter().fold(record, |it, user| it.about(user.username));
                let by = Author { actor: Actor::Anonymous, address: Some(from), at: clock::now() };
                self.audit.record(record, &by).await?;
                return Err(rejected());
            }
        };
        self.create_login(user, from).await?.ok_or_else(rejected)
    }

    /// Returns whether users can sign in through a single sign-on provider.
    pub fn has_sso(&self) -> bool {
        self.sso.is_some()
    }

    /// Returns the provider's URL to send the browser to, and what the browser must keep until it
    /// comes back to `callback_url`.
    pub async fn begin_sso(&self, callback_url: &str) -> Result<(String, PendingSignIn)> {
        self.sso()?.begin(callback_url).await
    }

    /// Exchanges the code that the provider has sent the browser back with for a login.
    pub async fn finish_sso(
        &self,
        callback_url: &str,
        pending: PendingSignIn,
        (state, code): (&str, &Secret),
        from: IpAddr,
    ) -> Result<LoggedIn> {
        self.catalog.ensure_fresh().await?;
        let user = self.sso()?.finish(callback_url, pending, (state, code), from).await?;
        let deleted = || Code::SsoFailed.error("the user has just been deleted; sign in again");
        self.create_login(user, from).await?.ok_or_else(deleted)
    }

    /// Records that the caller has opened the console with an API token.
    pub async fn record_sign_in(&self, caller: &Caller) -> Result<()> {
        self.record(AuditAction::SignedIn, caller).await
    }

    /// Records that they have left it. Their token stays valid.
    pub async fn record_sign_out(&self, caller: &Caller) -> Result<()> {
        self.record(AuditAction::SignedOut, caller).await
    }

    async fn record(&self, action: AuditAction, caller: &Caller) -> Result<()> {
        Ok(self.audit.record(AuditRecord::new(action, Place::Server), &caller.author()).await?)
    }

    fn sso(&self) -> Result<&SingleSignOn> {
        self.sso.as_deref().ok_or_else(|| Code::NoRoute.error("this server has no single sign-on"))
    }

    /// Returns `None` if the user has been deleted, or their password has changed.
    async fn create_login(&self, user: User, from: IpAddr) -> Result<Option<LoggedIn>> {
        let actor = Actor::User(user.username.clone());
        let by = Author { actor, address: Some(from), at: clock::now() };
        let (access_token, login) =
            (new_token(), Login { user, expires_at: by.at + LOGIN_LIFETIME });
        let is_created = self.users.create_login(TokenHash::of(&access_token), &login, &by).await?;
        let device_proof = devices::new_proof(&login.user.password_hash);
        Ok(is_created.then_some(LoggedIn {
            access_token,
            expires_at: login.expires_at,
            device_proof,
        }))
    }

    /// Revokes the caller's login token.
    pub async fn log_out(&self, login: &LoginScope) -> Result<()> {
        self.catalog
            .apply(self.users.delete_login(login.username(), login.token(), &login.author()))
            .await?;
        Ok(())
    }

    /// Changes the caller's password and ends their other logins. Returns a device proof for the
    /// new password.
    pub async fn change_password(
        &self,
        scope: &LoginScope,
        PasswordChange { current_password, new_password }: PasswordChange,
    ) -> Result<Secret> {
        let wrong = || Code::WrongPassword.error("currentPassword is wrong").at("currentPassword");
        let (username, login) = (scope.username(), scope.token());
        let user = find_user(&self.users, username.as_str()).await?;
        require_local(&user)?;
        let (client, old_hash) = (Client::Login(login), Some(user.password_hash));
        if !self
            .passwords
            .check(username.as_str(), client, current_password, old_hash.clone())
            .await?
        {
            return Err(wrong());
        }
        let new_hash = self.passwords.hash(new_password, "newPassword").await?;
        let device_proof = devices::new_proof(&new_hash);
        let change = UserChange {
            password_hash: Some(new_hash),
            kept_login: Some(login),
            // If an admin has reset the password since it was checked, don't overwrite the reset.
            if_password_hash: old_hash,
            ..UserChange::default()
        };
        let is_changed =
            self.catalog.apply(self.users.update(user.key, change, &scope.author())).await?;
        is_changed.then_some(device_proof).ok_or_else(wrong)
    }
}
