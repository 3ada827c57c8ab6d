//! `hookpost import`, which copies the configuration of another sender.
//!
//! Hookpost serves Svix's API too, so the same client reads one server and writes to the other.

mod api;
mod catalog;
mod copier;
mod endpoints;
mod items;
mod report;

use super::client::{ServerArguments, bearer, http_client, http_url};
use super::exit::Exit;
use super::manage::example;
use super::{terminal, values};
use anyhow::Result;
use api::SvixApi;
use copier::{Copier, Deletions};
use hookpost_core::secret::Secret;
use report::Report;
use std::path::PathBuf;
use url::Url;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Copy event types, apps and endpoints from a running Svix, with their ids and secrets
    #[command(after_help = example("import svix --from https://api.eu.svix.com --from-token-file svix-token.txt --dry-run"))]
    Svix(Arguments),
}

#[derive(clap::Args)]
pub struct Arguments {
    /// The URL of the Svix server, without /api/v1
    #[arg(long, value_name = "URL", value_parser = http_url)]
    from: Url,
    /// The token for that server
    #[arg(long, env = "SVIX_AUTH_TOKEN", hide_env_values = true, value_name = "TOKEN")]
    from_token: Option<Secret>,
    /// Read that token from this file
    #[arg(long, value_name = "FILE")]
    from_token_file: Option<PathBuf>,
    /// Show what would be copied, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Also replace items that were changed more recently in Hookpost, or deleted there
    #[arg(long)]
    overwrite: bool,
    #[command(flatten)]
    server: ServerArguments,
}

pub async fn run(Command::Svix(arguments): Command) -> Result<()> {
    let Arguments { from, from_token, from_token_file, dry_run, overwrite, server } = arguments;
    let token = from_token.or(values::optional_secret_in(from_token_file, "token")?);
    let token =
        token.ok_or_else(|| Exit::Usage.error("set SVIX_AUTH_TOKEN, or use --from-token-file"))?;
    let svix =
        SvixApi::new("Svix", http_client(server.ca_cert.as_deref())?, &from, bearer(&token)?);
    let (http, url, headers) = server.client()?.into_parts();
    let native = server.client()?;
    let report = Report::new(terminal::progress_bar("{wide_bar} {pos}/{len} {msg}"));
    let copier = Copier {
        svix,
        hookpost: SvixApi::new("Hookpost", http, &url, headers),
        deletions: Deletions::read(&native).await?,
        native,
        dry_run,
        overwrite,
        report,
    };
    let copied = catalog::copy_all(&copier).await;
    let summary = copier.report.finish(dry_run);
    copied.and(summary)
}
