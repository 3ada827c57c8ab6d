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
use hookpost_engine::CatalogSync;
use hookpost_engine::clock;
use hookpost_store::UserStore;
use hookpost_store::{Login, TokenHash, UserChange};
use serde::{Deserialize, Serialize};
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;
use utoipa::ToSchema;

const LOGIN_LIFE: Duration = Duration::from_hours(12);

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Credentials {
    pub username: String,
    #[serde(serialize_with = "expose")]
    pub password: Secret,
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct PasswordChange {
    pub current_password: Secret,
    pub new_password: Secret,
}

impl Input for Credentials {}

impl Input for PasswordChange {}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct LoggedIn {
    #[serde(serialize_with = "Secret::reveal")]
    pub access_token: Secret,
    pub expires_at: Timestamp,
    /// For a browser to keep, and to show when it next logs in.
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
    /// With a valid `device_proof`, wrong passwords from the same address don't stand in the way.
    pub async fn log_in(
        &self,
        credentials: Credentials,
        from: IpAddr,
        device_proof: Option<&Secret>,
    ) -> Result<LoggedIn> {
        self.catalog.ensure_fresh().await?;
        let refused = || Code::BadLogin.error("the username or the password is wrong");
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
        let user = user.filter(|_| matches).ok_or_else(refused)?;

        let (access_token, now) = (new_token(), clock::now());
        let login = Login { user, expires_at: now + LOGIN_LIFE };
        if !self.users.create_login(TokenHash::of(&access_token), &login, now).await? {
            return Err(refused());
        }
        let device_proof = devices::new_proof(&login.user.password_hash);
        Ok(LoggedIn { access_token, expires_at: login.expires_at, device_proof })
    }

    pub async fn log_out(&self, login: &LoginScope) -> Result<()> {
        self.catalog.apply(self.users.delete_login(login.token())).await?;
        Ok(())
    }

    /// Ends the user's other logins, and gives a device proof for the new password.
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
            // An admin may have reset the password since it was checked, and that must stand.
            if_password_hash: old_hash,
            ..UserChange::default()
        };
        let is_changed = self.catalog.apply(self.users.update(user.key, change)).await?;
        is_changed.then_some(device_proof).ok_or_else(wrong)
    }
}
