use super::Service;
use super::access::{Caller, new_token};
use super::input::Input;
use crate::clock;
use crate::error::{Code, Result};
use hookpost_core::ids::Username;
use hookpost_core::secret::Secret;
use hookpost_core::time::Timestamp;
use hookpost_store::{Login, TokenHash, UserChange};
use serde::{Deserialize, Serialize};
use std::net::IpAddr;
use std::time::Duration;
use utoipa::ToSchema;

const LOGIN_LIFE: Duration = Duration::from_hours(12);

#[derive(Deserialize, ToSchema)]
pub struct Credentials {
    pub username: String,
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
}

/// The caller is a user who has logged in.
pub struct LoginScope(Username, TokenHash);

impl Caller {
    pub fn as_login(&self) -> Result<LoginScope> {
        let (username, hash) = self.login.clone().ok_or_else(|| {
            Code::NotALogin
                .because("this needs the token of a login; any other is revoked at /tokens")
        })?;
        Ok(LoginScope(username, hash))
    }
}

impl Service {
    pub async fn log_in(&self, credentials: Credentials, from: IpAddr) -> Result<LoggedIn> {
        self.directory.confirm().await?;
        let refused = || Code::BadLogin.because("the username or the password is wrong");
        let name = credentials.username.trim();
        let user = match name.parse() {
            Ok(username) => self.store.user(&username).await?,
            Err(_) => None,
        };
        let hash = user.as_ref().map(|user| user.password_hash.clone());
        let matches = self.passwords.check(name, from, credentials.password, hash).await?;
        let user = user.filter(|_| matches).ok_or_else(refused)?;

        let (access_token, now) = (new_token(), clock::now());
        let login = Login { user, expires_at: now + LOGIN_LIFE };
        if !self.store.create_login(TokenHash::of(&access_token), &login, now).await? {
            return Err(refused());
        }
        Ok(LoggedIn { access_token, expires_at: login.expires_at })
    }

    pub async fn log_out(&self, LoginScope(_, hash): &LoginScope) -> Result<()> {
        self.change(self.store.delete_login(*hash)).await.map(drop)
    }

    /// Ends the user's other logins.
    pub async fn change_password(
        &self,
        login: &LoginScope,
        change: PasswordChange,
        from: IpAddr,
    ) -> Result<()> {
        let LoginScope(username, hash) = login;
        let user = self.find_user(username.as_str()).await?;
        if !self
            .passwords
            .check(username.as_str(), from, change.current_password, Some(user.password_hash))
            .await?
        {
            return Err(Code::WrongPassword
                .because("currentPassword is wrong")
                .at("currentPassword"));
        }
        let password_hash = Some(self.passwords.hash(change.new_password, "newPassword").await?);
        let change = UserChange { password_hash, kept_login: Some(*hash), ..UserChange::default() };
        self.change(self.store.change_user(user.key, change)).await
    }
}
