//! The form that previews and then sends the events that an endpoint missed during an outage.

use super::replay_preview::{confirmed_preview, preview_form, skipped, start_button};
use crate::console::context::ViewContext;
use crate::console::handler::{Routes, get, post};
use crate::console::reply::Reply;
use crate::console::request::PageRequest;
use crate::console::values::Values;
use crate::console::view::components::{Tone, notice, time};
use crate::console::view::form::Form;
use crate::console::view::page::Page;
use crate::console::view::states;
use hookpost_core::replay::{Skipped, until_as_of};
use hookpost_service::error::{Error, Result};
use hookpost_service::recovery::Recovery;
use hookpost_service::replays::{DryRun, ReplayStart};
use maud::{Markup, html};
use std::sync::Arc;

pub fn routes() -> Routes {
    Routes::new().route("/endpoints/{id}/recover", get(blank).merge(post(preview_or_start)))
}

/// The default time range starts when the endpoint was created, so that it covers any outage.
async fn blank(req: Arc<PageRequest>) -> Result<Reply> {
    let endpoint = req.services.endpoints.get(&req.app_for_form().await?, req.cx.url.id()).await?;
    page(&req, Form::new(Values::default().with("since", endpoint.created_at)), None).await
}

async fn page(req: &PageRequest, form: Form, count: Option<Markup>) -> Result<Reply> {
    let cx = &req.cx;
    let endpoint = req.services.endpoints.get(&req.app_for_form().await?, cx.url.id()).await?;
    let body = html! {
        @if let Some(until) = states::paused_until(cx, &endpoint) {
            (notice(Tone::Warn, html! { (cx.t("recovery-is-paused")) " " (time(until)) }))
        }
        (preview_form(req, &form, |f| html! {
            div.pair { (f.field("since").variant("replay").required().time()) (f.field("until").variant("replay").time()) }
        }, count))
    };
    let page = Page::new("endpoints", cx.t("recover"), body).lead(cx.t("recover.help"));
    Ok(page
        .back(cx.url.item("endpoints"), states::endpoint_name(cx, &endpoint))
        .status(form.status())
        .into())
}

async fn preview_or_start(req: Arc<PageRequest>) -> Result<Reply> {
    let cx = &req.cx;
    let (scope, form) = (req.app().await?, &req.form);
    let outcome = async {
        let since = form.timestamp("since")?.ok_or_else(|| Error::missing("since"))?;
        let until = form.timestamp("until")?;
        let selection = Values::default().with("since", since).with_optional("until", until);
        // A delivery that was pending at the preview and has failed since then must still be sent.
        let recovery = match confirmed_preview(form, &selection) {
            Some(confirmed) => {
                let until = Some(until_as_of(since, until, confirmed.as_of));
                Recovery { since, until, dry_run: None }
            }
            None => Recovery { since, until, dry_run: Some(true) },
        };
        Ok((
            req.services.recoveries.recover_endpoint(&scope, cx.url.id(), recovery).await?,
            selection,
        ))
    };
    match outcome.await {
        Ok((ReplayStart::Started(id), _)) => {
            Ok(Reply::done(&cx.url.here(format!("/replays/{id}")), "recovered"))
        }
        Ok((ReplayStart::Counted(counted), selection)) => {
            page(&req, Form::new(form.clone()), Some(confirmation(cx, &selection, &counted))).await
        }
        Err(error) => page(&req, Form::with_error(form, error), None).await,
    }
}

fn confirmation(cx: &ViewContext, selection: &Values, counted: &DryRun) -> Markup {
    let Skipped { pending, succeeded, .. } = counted.skipped;
    html! {
        strong { (cx.t_count("replay-would-create", counted.count)) }
        @if pending > 0 { p { b { (cx.t_count("recovery-pending", pending)) } " " (cx.t("recovery-pending.help")) } }
        @if succeeded > 0 { p { b { (cx.t_count("skipped-succeeded", succeeded)) } } }
        (skipped(cx, Skipped { pending: 0, succeeded: 0, ..counted.skipped }))
        (start_button(selection, counted, cx.t("start-recovery")))
    }
}
