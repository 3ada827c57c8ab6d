//! Copies the event types, and then the apps with their endpoints.

use super::copier::Copier;
use super::endpoints;
use super::items::{App, EventType};
use super::report::Outcome;
use anyhow::{Context, Result};
use futures_util::{StreamExt, TryStreamExt, stream};
use hookpost_core::audit::AuditAction;
use serde_json::json;
use std::collections::HashMap;

const CONCURRENT_ITEMS: usize = 8;

pub async fn copy_all(copier: &Copier) -> Result<()> {
    let Copier { svix, hookpost, report, .. } = copier;
    let flags = ["include_archived", "with_content"];
    let types: Vec<EventType> =
        svix.list(&["event-type"], &flags).await.context("can't list Svix's event types")?;
    let copies: Vec<EventType> = hookpost.list(&["event-type"], &flags).await?;
    let mut copies: HashMap<_, _> = copies.into_iter().map(|it| (it.name.clone(), it)).collect();
    let types = types.into_iter().map(|it| copy_event_type(copier, copies.remove(&it.name), it));
    run_all(copier, "event types", types).await?;

    report.bar.set_message("listing apps");
    let apps: Vec<App> = svix.list(&["app"], &[]).await.context("can't list Svix's apps")?;
    let copies: Vec<App> = hookpost.list(&["app"], &[]).await?;
    let mut copies: HashMap<_, _> = copies.into_iter().map(|it| (it.id.clone(), it)).collect();
    run_all(copier, "apps", apps.into_iter().map(|it| copy_app(copier, copies.remove(&it.id), it)))
        .await?;
    for id in copies.keys().filter(|id| endpoints::is_svix_id(id)) {
        report.notice("app", id, endpoints::NOT_IN_SVIX);
    }
    Ok(())
}

async fn run_all(
    copier: &Copier,
    what: &'static str,
    items: impl ExactSizeIterator<Item: Future<Output = Result<()>>>,
) -> Result<()> {
    let bar = &copier.report.bar;
    bar.reset();
    bar.set_length(items.len() as u64);
    bar.set_message(what);
    stream::iter(items)
        .buffer_unordered(CONCURRENT_ITEMS)
        .inspect(|_| bar.inc(1))
        .try_collect()
        .await
}

async fn copy_event_type(
    copier: &Copier,
    mut copy: Option<EventType>,
    mut original: EventType,
) -> Result<()> {
    if copy.is_none() && copier.stays_deleted(AuditAction::EventTypeDeleted, &original.name) {
        return copier.settle("event type", &original.name, Ok(Outcome::LeftOut)).map(drop);
    }
    copy.iter_mut().chain([&mut original]).for_each(EventType::normalize);
    copier.shorten("event type", &original.name, &mut original.description);
    // A type is matched by its name, so Hookpost's may never have come from Svix.
    let is_native = copy.as_ref().is_some_and(|it| it.is_native);
    original.is_native = is_native;
    let outcome =
        match copier.decide(original.times, copy.map(|it| (it.times, it == original)), false) {
            Outcome::Updated if is_native && !copier.overwrite => Outcome::Kept,
            outcome => outcome,
        };
    let write = async {
        copier.check(&["event-types", &original.name], json!({"description": ""})).await?;
        copier.put(outcome, &["event-type", &original.name], &original).await
    };
    copier.settle("event type", &original.name, write.await).map(drop)
}

async fn copy_app(copier: &Copier, mut copy: Option<App>, mut original: App) -> Result<()> {
    let uid = original.uid.as_ref().map(|uid| format!(" ({uid})")).unwrap_or_default();
    let name = format!("{}{uid}", original.id);
    if copy.is_none() && copier.stays_deleted(AuditAction::AppDeleted, &original.id) {
        return copier.settle("app", &name, Ok(Outcome::LeftOut)).map(drop);
    }
    copy.iter_mut().chain([&mut original]).for_each(App::normalize);
    copier.shorten("app", &original.id, &mut original.name);
    let outcome = copier.decide(original.times, copy.map(|it| (it.times, it == original)), true);
    let write = async {
        copier.check(&["apps", &original.id], json!({"uid": original.uid})).await?;
        copier.put(outcome, &["app", &original.id], &original).await
    };
    match copier.settle("app", &name, write.await)? {
        Some(outcome) => {
            endpoints::copy_all(copier, &original.id, outcome == Outcome::Created).await
        }
        None => Ok(()),
    }
}
