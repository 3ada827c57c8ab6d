//! Logging in and out, and changing one's own password.

use crate::access::{LoginScope, new_token};
use crate::devices;
use crate::error::{Code, Result};
use crate::expose::expose;
use crate::input::Input;
use crate::login_limits::Client;
use crate::passwords::Passwords;
use crate::users::find_user;
use hookpost_core::secret::Secret;
use hookpost_core::time::Timestamp;
use hookpost_engine::{CatalogSync, clock};
use hookpost_store::{Login, TokenHash, UserChange, UserStore};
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
pub struct Logins {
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
            Ok(username) => self.users.get(&username).await?,
            Err(_) => None,
        };
        let hash = user.as_ref().map(|user| user.password_hash.clone());
        let device = device_proof.zip(hash.as_ref());
        let device = device.and_then(|(proof, hash)| devices::verify(proof, hash));
        let client = device.map_or(Client::Address(from), Client::Device);
        let matches = self.passwords.check(name, client, credentials.password, hash).await?;
        let user = user.filter(|_| matches).ok_or_else(rejected)?;

        let (access_token, now) = (new_token(), clock::now());
        let login = Login { user, expires_at: now + LOGIN_LIFETIME };
        if !self.users.create_login(TokenHash::of(&access_token), &login, now).await? {
            return Err(rejected());
        }
        let device_proof = devices::new_proof(&login.user.password_hash);
        Ok(LoggedIn { access_token, expires_at: login.expires_at, device_proof })
    }

    /// Revokes the caller's login token.
    pub async fn log_out(&self, login: &LoginScope) -> Result<()> {
        self.catalog.apply(self.users.delete_login(login.token())).await?;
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
        let is_changed = self.catalog.apply(self.users.update(user.key, change)).await?;
        is_changed.then_some(device_proof).ok_or_else(wrong)
    }
}
