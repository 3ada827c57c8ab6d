//! The form that previews and then starts a bulk replay.

use super::endpoints::endpoint_options;
use super::replay_origin;
use super::replay_preview::{confirmed_preview, preview_form, skipped, start_button};
use crate::console::context::ViewContext;
use crate::console::handler::{Routes, get, post};
use crate::console::reply::Reply;
use crate::console::request::PageRequest;
use crate::console::values::Values;
use crate::console::view::form::Form;
use crate::console::view::page::Page;
use hookpost_core::time::Timestamp;
use hookpost_service::error::{Error, Result};
use hookpost_service::replays::{DryRun, NewReplay, ReplayStart};
use maud::{Markup, html};
use std::sync::Arc;

const FIELDS: &[&str] =
    &["since", "until", "endpointId", "eventTypes", "includeSucceeded", "backfill"];
const DAY_MS: i64 = 86_400_000;

pub fn routes() -> Routes {
    Routes::new().route("/replays/new", get(blank).merge(post(preview_or_start)))
}

async fn blank(req: Arc<PageRequest>) -> Result<Reply> {
    let cx = &req.cx;
    let mut values = replay_origin::add_values(&req, cx.url.query.only(FIELDS)).await?;
    if !values.has("since") {
        values = values.with("since", Timestamp(cx.now.0 - DAY_MS));
    }
    page(&req, Form::new(values), None).await
}

async fn page(req: &PageRequest, form: Form, count: Option<Markup>) -> Result<Reply> {
    let cx = &req.cx;
    let endpoints = req.services.endpoints.list_all(&req.app_for_form().await?).await?;
    let body = preview_form(
        req,
        &form,
        |f| {
            html! {
                div.pair { (f.field("since").variant("replay").required().time()) (f.field("until").variant("replay").time()) }
                (f.field("endpointId").select(endpoint_options(cx, &endpoints)))
                (f.field("eventTypes").text())
                (f.field("includeSucceeded").checkbox())
                (f.field("backfill").checkbox())
            }
        },
        count,
    );
    let body = html! { (replay_origin::differences(req, &form.values)) (body) };
    let page = Page::new("replays", cx.t("new-replay"), body).lead(cx.t("new-replay.help"));
    Ok(page.back(cx.url.here("/replays"), cx.t("nav-replays")).status(form.status()).into())
}

fn read_request(form: &Values) -> Result<NewReplay> {
    Ok(NewReplay {
        endpoint_id: form.optional("endpointId")?,
        event_types: form.list("eventTypes")?,
        since: form.timestamp("since")?.ok_or_else(|| Error::missing("since"))?,
        until: form.timestamp("until")?,
        include_succeeded: form.checkbox("includeSucceeded")?,
        backfill: form.checkbox("backfill")?,
        as_of: None,
        dry_run: None,
    })
}

/// Returns the values that decide which events the replay sends.
fn selection_of(replay: &NewReplay) -> Values {
    let values = Values::default()
        .with("since", replay.since)
        .with_optional("until", replay.until)
        .with_optional("endpointId", replay.endpoint_id.as_ref())
        .with_optional("includeSucceeded", replay.include_succeeded)
        .with_optional("backfill", replay.backfill);
    let patterns = replay.event_types.iter().flatten();
    patterns.fold(values, |values, pattern| values.append("eventTypes", pattern))
}

async fn preview_or_start(req: Arc<PageRequest>) -> Result<Reply> {
    let cx = &req.cx;
    let (scope, form) = (req.app().await?, &req.form);
    let selection = match read_request(form) {
        Ok(replay) => selection_of(&replay),
        Err(error) => return page(&req, Form::with_error(form, error), None).await,
    };
    let start = async |as_of: Option<Timestamp>, dry_run: bool| {
        let replay = NewReplay { as_of, dry_run: Some(dry_run), ..read_request(form)? };
        req.services.replays.start(&scope, replay).await
    };
    let outcome = async {
        // `as_of` excludes deliveries that have failed since the preview. A change to an endpoint
        // can still change the count, so it is checked again before the replay starts.
        if let Some(confirmed) = confirmed_preview(form, &selection)
            && let ReplayStart::Counted(again) = start(Some(confirmed.as_of), true).await?
            && again.count == confirmed.count
        {
            return start(Some(confirmed.as_of), false).await;
        }
        start(None, true).await
    };
    match outcome.await {
        Ok(ReplayStart::Started(id)) => Ok(Reply::Redirect(cx.url.here(format!("/replays/{id}")))),
        Ok(ReplayStart::Counted(counted)) => {
            page(&req, Form::new(form.clone()), Some(confirmation(cx, &selection, &counted))).await
        }
        Err(error) => page(&req, Form::with_error(form, error), None).await,
    }
}

fn confirmation(cx: &ViewContext, selection: &Values, counted: &DryRun) -> Markup {
    html! {
        @if counted.count == 0 {
            strong { (cx.t("nothing-to-replay")) }
            p { (cx.t("nothing-to-replay.help")) }
            (skipped(cx, counted.skipped))
        } @else {
            strong { (cx.t_count("replay-would-create", counted.count)) }
            p { (cx.t("replay-duplicates")) }
            (skipped(cx, counted.skipped))
            (start_button(selection, counted, cx.t("start-replay")))
        }
    }
}
