//! `hookpost apply`. Every entry is checked before the first is applied.

use super::item::Kind;
use super::node::Node;
use super::plan::{Plan, Step};
use super::{diff, file, tenant};
use crate::cli::client::{Client, ServerArguments};
use crate::cli::record::Record;
use crate::cli::terminal;
use anyhow::{Context, Result, bail};
use hookpost_server::paths::CONSOLE_PREFIX;
use http::Method;
use serde_json::json;
use std::fs::{File, OpenOptions};
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;

/// An endpoint can name sources, and both need their app.
const ORDER: [Kind; 4] = [Kind::EventType, Kind::App, Kind::Source, Kind::Endpoint];

#[derive(clap::Args)]
pub struct Arguments {
    /// The YAML file, or - for standard input
    #[arg(long, short)]
    file: PathBuf,
    /// Show the difference, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Also delete what is missing from one of the file's lists
    #[arg(long)]
    prune: bool,
    /// Add the generated secrets and tokens of new endpoints to this file, as JSON Lines
    #[arg(long, value_name = "FILE")]
    secrets_out: Option<PathBuf>,
    #[command(flatten)]
    server: ServerArguments,
}

/// Something to delete: its description and its path.
type Deletion = (String, String);

pub async fn run(Arguments { file, dry_run, prune, secrets_out, server }: Arguments) -> Result<()> {
    let client = &server.client()?;
    let mut plan = Plan::new(client, file::read(&file)?).await?;
    plan.problems.check(&file)?;
    for step in plan.steps.iter().filter(|step| step.preview.has_other_secret == Some(true)) {
        let target = &step.target;
        terminal::note(format_args!(
            "The {target} keeps its secret, which differs from the file's. To replace it, rotate it."
        ));
    }
    let mut deletions = unlisted(&plan);
    if !prune && !deletions.is_empty() {
        terminal::note(format_args!(
            "Items that are not in the file, and that --prune would delete: {}.",
            deletions.len()
        ));
        deletions.clear();
    }
    plan.steps.retain(Step::is_change);
    plan.steps.sort_by_key(|step| step.target.kind);
    let changes = plan
        .steps
        .iter()
        .map(diff::of_step)
        .chain(deletions.iter().map(|(what, _)| diff::of_deletion(what)));
    // If the reader has gone, as `head` does, the changes must still be made.
    let _ = terminal::write(String::from_iter(changes));

    let created = plan.steps.iter().filter(|step| !step.preview.exists).count();
    let (changed, deleted) = (plan.steps.len() - created, deletions.len());
    if created + changed + deleted == 0 {
        terminal::note("Nothing to change.");
    } else if dry_run {
        terminal::note(format_args!(
            "This would create {created}, change {changed} and delete {deleted}. Nothing was changed."
        ));
    } else {
        if let Some(step) =
            plan.steps.iter().find(|it| needs_its_secret(it) && secrets_out.is_none())
        {
            bail!(
                "nothing was changed, because the {} would get a secret that is shown only once; \
                 add --secrets-out FILE to keep it",
                step.target
            );
        }
        let open = |path: &PathBuf| {
            let file = OpenOptions::new().append(true).create(true).mode(0o600).open(path);
            file.with_context(|| {
                format!("nothing was changed, because {} can't be written", path.display())
            })
        };
        let secrets_out = secrets_out.as_ref().map(open).transpose()?;
        let applied = carry_out(client, plan, &deletions, secrets_out.as_ref()).await;
        applied.context(
            "only some of the changes were made; run the command again to make the rest",
        )?;
        terminal::note(format_args!("Created {created}, changed {changed} and deleted {deleted}."));
    }
    Ok(())
}

fn unlisted(plan: &Plan) -> Vec<Deletion> {
    let items = plan.unlisted.iter().map(|target| (target.to_string(), target.path()));
    let secrets = plan.steps.iter().flat_map(|Step { target, preview, .. }| {
        let ids = preview.other_secret_ids.iter().flatten();
        ids.map(move |id| {
            (format!("secret {id} of the {target}"), format!("{}/secrets/{id}", target.path()))
        })
    });
    items.chain(secrets).collect()
}

async fn carry_out(
    client: &Client,
    plan: Plan,
    deletions: &[Deletion],
    secrets_out: Option<&File>,
) -> Result<()> {
    let Plan { steps, mut source_ids, .. } = plan;
    for kind in ORDER {
        let steps: Vec<_> = steps.iter().filter(|step| step.target.kind == kind).collect();
        let put = async |step: &Step| {
            let (path, (body, _)) =
                (format!("{CONSOLE_PREFIX}{}", step.target.path()), step.body(&source_ids));
            let reply = client.send(Method::PUT, &path, body.into()).await;
            let reply: Record =
                client.parse(&reply.with_context(|| format!("line {}", step.entry.body.line))?)?;
            if let Some(file) = secrets_out.filter(|_| has_generated_secret(step)) {
                save_secrets(file, step, &reply)?;
            }
            Ok(reply)
        };
        let replies = tenant::run_all(kind.list(), steps.iter().map(|step| put(step))).await?;
        for (Step { target, entry, .. }, reply) in
            steps.into_iter().zip(replies).filter(|_| kind == Kind::Source)
        {
            for name in entry.id.iter().chain(&entry.uid) {
                let app = target.app.clone().unwrap_or_default();
                source_ids.insert((app, name.to_string()), Some(reply.text(kind.id_field())));
            }
        }
    }
    let delete = async |(what, path): &Deletion| {
        client
            .call(Method::DELETE, &format!("{CONSOLE_PREFIX}{path}"))
            .await
            .with_context(|| format!("can't delete the {what}"))
    };
    tenant::run_all("deleted", deletions.iter().map(delete)).await.map(drop)
}

fn has_generated_secret(Step { target, entry, preview, .. }: &Step) -> bool {
    let text = |name| entry.body.get(name).and_then(Node::text);
    let is_pull = text("kind").is_some_and(|kind| kind.trim().eq_ignore_ascii_case("PULL"));
    let is_new_endpoint = target.kind == Kind::Endpoint && !preview.exists;
    is_new_endpoint && (is_pull || text("secret").is_none())
}

/// A chat service verifies no signature, so nobody needs the secret of its endpoint.
fn needs_its_secret(step: &Step) -> bool {
    let preset = step.entry.body.get("transformation").and_then(|it| it.get("preset"));
    has_generated_secret(step) && preset.and_then(Node::text).is_none()
}

fn save_secrets(mut file: &File, step: &Step, reply: &Record) -> Result<()> {
    let mut line = json!({"appId": step.target.app});
    for name in
        ["endpointId", "uid", "secret", "accessToken"].into_iter().filter(|name| reply.has(name))
    {
        line[name] = reply.text(name).into();
    }
    file.write_all(format!("{line}\n").as_bytes()).context("can't write to --secrets-out")
}
