//! Exit codes, so that a script can tell what went wrong.

use super::client::{ApiError, NoResponse, NoToken, is_unavailable};
use super::terminal;
use http::StatusCode;
use std::process::ExitCode;

/// The section of `--help` that lists the exit codes.
pub const HELP: &str = "\
Exit codes:
  0    Success
  1    The command failed, or the server rejected the request
  2    The command line is invalid or incomplete
  3    The item was not found
  4    The token is missing, or does not have permission
  5    The server did not respond, or is not available
  130  The command was interrupted";

/// The exit code of a command that failed.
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
    /// Returns an error that makes the process exit with this code.
    pub fn error(self, message: impl Into<String>) -> anyhow::Error {
        Failure(self, message.into()).into()
    }

    /// Returns the exit code for an error.
    pub fn of(error: &anyhow::Error) -> Self {
        if let Some(Failure(exit, _)) = error.downcast_ref() {
            return *exit;
        }
        match error.downcast_ref::<ApiError>() {
            Some(response) => Self::of_status(response.status),
            None if error.is::<NoResponse>() => Self::Unavailable,
            None if error.is::<NoToken>() => Self::NotAllowed,
            None => Self::Failed,
        }
    }

    fn of_status(status: StatusCode) -> Self {
        match status.as_u16() {
            401 | 403 => Self::NotAllowed,
            404 => Self::NotFound,
            _ if is_unavailable(status) => Self::Unavailable,
            _ => Self::Failed,
        }
    }
}

/// Prints a command's error, if it has one, and returns the exit code.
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
