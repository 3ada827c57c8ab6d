//! Password hashing, and the queue in which checks wait for it.

use crate::error::Overload;
use crate::error::{Code, Error, Result};
use crate::login_limits::{Client, Guesses};
use argon2::Argon2;
use argon2::password_hash::phc::PasswordHash;
use argon2::password_hash::{PasswordHasher, PasswordVerifier};
use hookpost_core::secret::Secret;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};
use tokio::sync::Semaphore;

const PASSWORD_CHARS: std::ops::RangeInclusive<usize> = 8..=1024;
/// A few seconds of work.
const MOST_WAITING_CHECKS: usize = 64;
const MOST_WAITING_SUSPECTS: usize = 32;
const MOST_WAITING_KNOWN: usize = 16;

pub struct Passwords {
    /// A hash takes 19 MiB and a core for a while, so they are made one at a time.
    hashing: Semaphore,
    /// Each kind of client has its own places in the queue, so that guessers can't take them all.
    waiting: Semaphore,
    waiting_suspects: Semaphore,
    waiting_known: Semaphore,
    guesses: Mutex<Guesses>,
}

impl Default for Passwords {
    fn default() -> Self {
        Self {
            hashing: Semaphore::new(1),
            waiting: Semaphore::new(MOST_WAITING_CHECKS),
            waiting_suspects: Semaphore::new(MOST_WAITING_SUSPECTS),
            waiting_known: Semaphore::new(MOST_WAITING_KNOWN),
            guesses: Mutex::default(),
        }
    }
}

impl Passwords {
    pub async fn hash(&self, password: Secret, field: &str) -> Result<Secret> {
        if !PASSWORD_CHARS.contains(&password.expose().chars().count()) {
            return Err(Error::invalid(field, "must be 8 to 1024 characters"));
        }
        let _turn = self.hashing.acquire().await;
        let hash =
            off_thread(move || Argon2::default().hash_password(password.expose().as_bytes()))
                .await?;
        Ok(Secret::new(hash.map_err(Error::internal)?.to_string()))
    }

    /// With no `hash`, the user is unknown. That takes as long, and counts as a failure too.
    pub async fn check(
        &self,
        name: &str,
        client: Client,
        password: Secret,
        hash: Option<Secret>,
    ) -> Result<bool> {
        self.admit(client, name)?;
        let is_suspect = self.guesses().is_suspect(client, Instant::now());
        let place = match client {
            Client::Address(_) if is_suspect => self.waiting_suspects.try_acquire(),
            Client::Address(_) => self.waiting.try_acquire(),
            Client::Device(_) | Client::Login(_) => {
                self.waiting_known.try_acquire().or_else(|_| self.waiting.try_acquire())
            }
        };
        let _place = place.map_err(|_| Overload::Logins.error())?;
        let _turn = self.hashing.acquire().await;
        // Guesses that were sent together are counted by now.
        self.admit(client, name)?;
        let matches = off_thread(move || {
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
            self.guesses().record_failure(client, name, Instant::now());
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

    fn admit(&self, client: Client, name: &str) -> Result<()> {
        let Some(wait) = self.guesses().wait(client, name, Instant::now()) else { return Ok(()) };
        let wait = wait.as_secs() + 1;
        let error =
            Code::TooManyLogins.error(format!("too many wrong passwords; try again in {wait} s"));
        Err(Error { retry_after: Some(Duration::from_secs(wait)), ..error })
    }

    fn guesses(&self) -> MutexGuard<'_, Guesses> {
        self.guesses.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

async fn off_thread<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(Error::internal)
}
