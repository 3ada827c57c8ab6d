//! Hashes and checks passwords, one at a time, and applies the limits on failed logins.

use crate::error::{Code, Error, Overload, Result};
use crate::login_limits::{Client, LoginLimiter};
use argon2::Argon2;
use argon2::password_hash::phc::PasswordHash;
use argon2::password_hash::{PasswordHasher, PasswordVerifier};
use hookpost_core::secret::Secret;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};
use tokio::sync::Semaphore;

const PASSWORD_CHARS: std::ops::RangeInclusive<usize> = 8..=1024;
/// This many checks take a few seconds.
const MAX_WAITING_CHECKS: usize = 64;
const MAX_WAITING_SUSPECTS: usize = 32;
const MAX_WAITING_KNOWN: usize = 16;

/// The queue in which all password hashing on this node waits.
pub struct Passwords {
    /// A hash needs 19 MiB and a whole core, so only one is computed at a time.
    hashing: Semaphore,
    /// Each kind of client has its own share of the queue, so that attackers can't fill all of it.
    waiting: Semaphore,
    waiting_suspects: Semaphore,
    waiting_known: Semaphore,
    limiter: Mutex<LoginLimiter>,
}

impl Default for Passwords {
    fn default() -> Self {
        Self {
            hashing: Semaphore::new(1),
            waiting: Semaphore::new(MAX_WAITING_CHECKS),
            waiting_suspects: Semaphore::new(MAX_WAITING_SUSPECTS),
            waiting_known: Semaphore::new(MAX_WAITING_KNOWN),
            limiter: Mutex::default(),
        }
    }
}

impl Passwords {
    /// Validates and hashes a new password. `field` names it in the error.
    pub async fn hash(&self, password: Secret, field: &str) -> Result<Secret> {
        if !PASSWORD_CHARS.contains(&password.expose().chars().count()) {
            return Err(Error::invalid(field, "must be 8 to 1024 characters"));
        }
        let _hashing = self.hashing.acquire().await;
        let hash =
            run_blocking(move || Argon2::default().hash_password(password.expose().as_bytes()))
                .await?;
        Ok(Secret::new(hash.map_err(Error::internal)?.to_string()))
    }

    /// Returns whether the password matches. `hash` is `None` for an unknown user, which takes just
    /// as long and also counts as a failure, so that the result doesn't reveal who exists.
    pub async fn check(
        &self,
        name: &str,
        client: Client,
        password: Secret,
        hash: Option<Secret>,
    ) -> Result<bool> {
        self.admit(client, name)?;
        let is_suspect = self.limiter().is_suspect(client, Instant::now());
        let permit = match client {
            Client::Address(_) if is_suspect => self.waiting_suspects.try_acquire(),
            Client::Address(_) => self.waiting.try_acquire(),
            Client::Device(_) | Client::Login(_) => {
                self.waiting_known.try_acquire().or_else(|_| self.waiting.try_acquire())
            }
        };
        let _queued = permit.map_err(|_| Overload::Logins.error())?;
        let _hashing = self.hashing.acquire().await;
        // Check again, because concurrent guesses may have been counted during the wait.
        self.admit(client, name)?;
        let matches = run_blocking(move || {
            let password = password.expose().as_bytes();
            match hash.and_then(|hash| PasswordHash::new(hash.expose()).ok()) {
                Some(hash) => Argon2::default().verify_password(password, &hash).is_ok(),
                None => {
                    let _ = std::hint::black_box(Argon2::default().hash_password(password));
                    false
                }
            }
        })
        .await?;
        if !matches {
            self.limiter().record_failure(client, name, Instant::now());
            // The name stays out of the log, since people type passwords there by mistake.
            if let (Client::Address(address), Err(_)) = (client, self.admit(client, name)) {
                tracing::warn!(
                    %address,
                    "too many wrong passwords from this address; if it is your proxy's, set --trusted-proxy"
                );
            }
        }
        Ok(matches)
    }

    /// Fails if the client has sent too many wrong passwords.
    fn admit(&self, client: Client, name: &str) -> Result<()> {
        let Some(wait) = self.limiter().wait(client, name, Instant::now()) else { return Ok(()) };
        let wait = wait.as_secs() + 1;
        let error =
            Code::TooManyLogins.error(format!("too many wrong passwords; try again in {wait} s"));
        Err(Error { retry_after: Some(Duration::from_secs(wait)), ..error })
    }

    fn limiter(&self) -> MutexGuard<'_, LoginLimiter> {
        self.limiter.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

async fn run_blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(Error::internal)
}
