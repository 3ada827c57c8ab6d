//! Password hashing, and the limit on guesses.

use crate::error::{Code, Error, Result};
use crate::metrics::Bound;
use argon2::Argon2;
use argon2::password_hash::phc::PasswordHash;
use argon2::password_hash::{PasswordHasher, PasswordVerifier};
use hookpost_core::secret::Secret;
use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};
use tokio::sync::Semaphore;

const PASSWORD_CHARS: std::ops::RangeInclusive<usize> = 8..=1024;
const GUESS_WINDOW: Duration = Duration::from_secs(60);
/// A few seconds of work.
const MOST_WAITING_CHECKS: usize = 64;
const GUESSES_A_NAME: u32 = 5;
const GUESSES_AN_ADDRESS: u32 = 100;

#[derive(Clone, PartialEq, Eq, Hash)]
enum Guesser {
    Name(String),
    Address(IpAddr),
}

pub struct Passwords {
    /// A hash takes 19 MiB and a core for a while, so they are made one at a time.
    hashing: Semaphore,
    waiting: Semaphore,
    /// When each one's window began, and its failures since.
    failures: Mutex<HashMap<Guesser, (Instant, u32)>>,
}

impl Default for Passwords {
    fn default() -> Self {
        Self {
            hashing: Semaphore::new(1),
            waiting: Semaphore::new(MOST_WAITING_CHECKS),
            failures: Mutex::default(),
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
        from: IpAddr,
        password: Secret,
        hash: Option<Secret>,
    ) -> Result<bool> {
        let guessers = [
            (Guesser::Name(format!("{name:.128}")), GUESSES_A_NAME),
            (Guesser::Address(from), GUESSES_AN_ADDRESS),
        ];
        self.admit(&guessers)?;
        let _place = self.waiting.try_acquire().map_err(|_| Bound::Logins.refusal())?;
        let _turn = self.hashing.acquire().await;
        // Guesses that were sent together are counted by now.
        self.admit(&guessers)?;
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
            let mut failures = self.failures();
            failures.retain(|_, (since, _)| since.elapsed() < GUESS_WINDOW);
            for (guesser, _) in guessers {
                failures.entry(guesser).or_insert((Instant::now(), 0)).1 += 1;
            }
        }
        Ok(matches)
    }

    fn admit(&self, guessers: &[(Guesser, u32)]) -> Result<()> {
        let failures = self.failures();
        let waits = guessers.iter().filter_map(|(guesser, limit)| {
            let (since, _) = failures.get(guesser).filter(|(_, count)| count >= limit)?;
            GUESS_WINDOW.checked_sub(since.elapsed())
        });
        let Some(wait) = waits.max().map(|wait| wait.as_secs() + 1) else { return Ok(()) };
        let error =
            Code::TooManyLogins.because(format!("too many wrong passwords; try again in {wait} s"));
        Err(Error { retry_after: Some(Duration::from_secs(wait)), ..error })
    }

    fn failures(&self) -> MutexGuard<'_, HashMap<Guesser, (Instant, u32)>> {
        self.failures.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

async fn off_thread<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(Error::internal)
}
