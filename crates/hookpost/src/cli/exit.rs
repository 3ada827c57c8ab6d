//! Exit codes, so that a script can tell what went wrong.

use super::client::{NoAnswer, Refusal};
use super::terminal;
use http::StatusCode;
use std::process::ExitCode;

pub const HELP: &str = "\
Exit codes:
  0    It worked
  1    It failed, or the server refused it
  2    The command line is wrong or incomplete
  3    There is no such thing
  4    The token is missing, or may not do this
  5    The server doesn't answer, or is not available
  130  It was interrupted";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    Failed = 1,
    Usage = 2,
    NotFound = 3,
    NotAllowed = 4,
    Unavailable = 5,
    Interrupted = 130,
}

#[derive(Debug, thiserror::Error)]
#[error("{1}")]
struct Failure(Exit, String);

impl Exit {
    pub fn error(self, message: impl Into<String>) -> anyhow::Error {
        Failure(self, message.into()).into()
    }

    pub fn of(error: &anyhow::Error) -> Self {
        if let Some(Failure(exit, _)) = error.downcast_ref() {
            return *exit;
        }
        match error.downcast_ref::<Refusal>() {
            Some(refusal) => Self::of_status(refusal.status),
            None if error.is::<NoAnswer>() => Self::Unavailable,
            None => Self::Failed,
        }
    }

    pub fn of_status(status: StatusCode) -> Self {
        match status.as_u16() {
            401 | 403 => Self::NotAllowed,
            404 => Self::NotFound,
            408 | 429 | 502..=504 => Self::Unavailable,
            _ => Self::Failed,
        }
    }
}

pub fn report(result: anyhow::Result<()>) -> ExitCode {
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) if error.is::<terminal::ReaderGone>() => ExitCode::SUCCESS,
        Err(error) => {
            terminal::error(format_args!("{error:#}"));
            ExitCode::from(Exit::of(&error) as u8)
        }
    }
}
