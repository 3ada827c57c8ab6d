//! Decides what happens to an item that Hookpost has already, and writes it.

use super::api::{Refusal, SvixApi};
use super::items::{MAX_TEXT_CHARS, Times};
use super::report::{Outcome, Report};
use crate::cli::client::{ApiError, Client, has_code};
use anyhow::Result;
use hookpost_core::audit::AuditAction;
use hookpost_server::paths::CONSOLE_PREFIX;
use hookpost_service::audit::Deletion;
use hookpost_service::error::Code;
use http::{Method, StatusCode};
use serde::Serialize;
use serde_json::Value;
use std::collections::HashSet;
use url::form_urlencoded::byte_serialize;

/// The items that were deleted in Hookpost.
pub struct Deletions(HashSet<(AuditAction, String)>);

impl Deletions {
    pub async fn read(hookpost: &Client) -> Result<Self> {
        let all: Vec<Deletion> = hookpost.list_all("/deletions").await?;
        Ok(Self(all.into_iter().map(|it| (it.action, it.subject)).collect()))
    }
}

/// What all the steps of an import share.
pub struct Copier {
    pub svix: SvixApi,
    pub hookpost: SvixApi,
    /// A client for Hookpost's own API, which can check a change without making it.
    pub native: Client,
    pub dry_run: bool,
    pub overwrite: bool,
    pub deletions: Deletions,
    pub report: Report,
}

impl Copier {
    /// Returns whether an item that Hookpost doesn't have must stay away, because it was deleted
    /// there. Otherwise a customer would again get events that they had stopped.
    pub fn stays_deleted(&self, deletion: AuditAction, id: &str) -> bool {
        !self.overwrite && self.deletions.0.contains(&(deletion, id.into()))
    }

    /// Decides for an item. `copy` is Hookpost's, with whether it is the same as Svix's.
    ///
    /// A change that was made in Hookpost, perhaps by a customer, must not be lost. A copy that has
    /// not changed since it was imported has none.
    pub fn decide(
        &self,
        original: Times,
        copy: Option<(Times, bool)>,
        is_imported: bool,
    ) -> Outcome {
        let Some((copy, is_same)) = copy else { return Outcome::Created };
        let is_untouched = is_imported && copy.updated_at == copy.created_at;
        match is_same {
            true => Outcome::Unchanged,
            false if self.overwrite || is_untouched || copy.updated_at <= original.updated_at => {
                Outcome::Updated
            }
            false => Outcome::Kept,
        }
    }

    /// Sends a change to Hookpost, unless this is a dry run.
    pub async fn write(&self, method: Method, path: &[&str], body: &impl Serialize) -> Result<()> {
        if self.dry_run {
            return Ok(());
        }
        self.hookpost.send(method, path, serde_json::to_string(body)?).await
    }

    /// In a dry run, fails if Hookpost's own API would refuse these fields for a new item.
    pub async fn check(&self, path: &[&str], fields: Value) -> Result<()> {
        if !self.dry_run {
            return Ok(());
        }
        let encoded = path.iter().map(|part| String::from_iter(byte_serialize(part.as_bytes())));
        let path = format!("{CONSOLE_PREFIX}/previews/{}", Vec::from_iter(encoded).join("/"));
        match self.native.send(Method::POST, &path, fields.to_string().into()).await {
            // Svix's API accepts a host that doesn't resolve.
            Err(error) if !has_code(&error, Code::UrlNotResolved) => Err(error),
            _ => Ok(()),
        }
    }

    /// Writes an item if its outcome calls for that.
    pub async fn put(
        &self,
        outcome: Outcome,
        path: &[&str],
        item: &impl Serialize,
    ) -> Result<Outcome> {
        if matches!(outcome, Outcome::Created | Outcome::Updated) {
            self.write(Method::PUT, path, item).await?;
        }
        Ok(outcome)
    }

    /// Reports the result for one item, and returns its outcome unless it was refused. Any other
    /// error ends the import.
    pub fn settle(
        &self,
        kind: &'static str,
        name: &str,
        result: Result<Outcome>,
    ) -> Result<Option<Outcome>> {
        match result {
            Ok(outcome) => {
                self.report.count(kind, name, outcome);
                Ok(Some(outcome))
            }
            Err(error) if is_refusal(&error) => {
                self.report.problem(kind, name, format_args!("was not copied: {error}"));
                Ok(None)
            }
            Err(error) => Err(error),
        }
    }

    pub fn shorten(&self, kind: &str, name: &str, text: &mut String) {
        if let Some((end, _)) = text.char_indices().nth(MAX_TEXT_CHARS) {
            text.truncate(end);
            self.report.notice(
                kind,
                name,
                format_args!("has a text that is cut to {MAX_TEXT_CHARS} characters"),
            );
        }
    }
}

fn is_refusal(error: &anyhow::Error) -> bool {
    let is_invalid =
        |it: &ApiError| matches!(it.status, StatusCode::BAD_REQUEST | StatusCode::CONFLICT);
    error.is::<Refusal>() || error.downcast_ref().is_some_and(is_invalid)
}
