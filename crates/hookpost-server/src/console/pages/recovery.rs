//! Recovering an endpoint after an outage: see what it missed, and send it.

use super::prelude::*;
use super::replay_count::{confirmed_count, counting_form, skipped, start_button};
use hookpost_core::replay::{Skipped, until_as_of};
use hookpost_service::error::Error;
use hookpost_service::recovery::Recovery;
use hookpost_service::replays::{DryRun, ReplayStart};

pub fn routes() -> Routes {
    Routes::new().route("/endpoints/{id}/recover", show(blank).merge(act(count_or_start)))
}

/// By default it looks at the endpoint's whole life, so that no part of an outage is missed.
async fn blank(v: V) -> Result<Reply> {
    let endpoint = v.service.endpoints.get(&v.app().await?, v.id()).await?;
    page(&v, Form::of(Values::default().with("since", endpoint.created_at)), None).await
}

async fn page(v: &Visit, form: Form, count: Option<Markup>) -> Result<Reply> {
    let endpoint = v.service.endpoints.get(&v.app().await?, v.id()).await?;
    let body = html! {
        @if let Some(until) = states::pause_of(&endpoint) {
            (notice(Tone::Warn, html! { (v.t("recovery-is-paused")) " " (time(until)) }))
        }
        (counting_form(v, &form, |f| html! {
            div.pair { (f.field("since").required().time()) (f.field("until").sense("replay").time()) }
        }, count))
    };
    let page = Page::new("endpoints", v.t("recover"), body).lead(v.t("recover.help"));
    Ok(page.back(v.own_page("endpoints"), endpoint.callback_url).status(form.status()).into())
}

async fn count_or_start(v: V) -> Result<Reply> {
    let (scope, form) = (v.app().await?, &v.form);
    let outcome = async {
        let since = form.timestamp("since")?.ok_or_else(|| Error::missing("since"))?;
        let until = form.timestamp("until")?;
        let selection = Values::default().with("since", since).with_any("until", until);
        // A delivery that was pending at the preview and has failed since then must still be sent.
        let recovery = match confirmed_count(form, &selection) {
            Some(confirmed) => {
                let until = Some(until_as_of(since, until, confirmed.as_of));
                Recovery { since, until, dry_run: None }
            }
            None => Recovery { since, until, dry_run: Some(true) },
        };
        Ok((v.service.recoveries.recover_endpoint(&scope, v.id(), recovery).await?, selection))
    };
    match outcome.await {
        Ok((ReplayStart::Started(id), _)) => {
            Ok(Reply::done(&v.here(format!("/replays/{id}")), "recovered"))
        }
        Ok((ReplayStart::Counted(counted), selection)) => {
            page(&v, Form::of(form.clone()), Some(confirmation(&v, &selection, &counted))).await
        }
        Err(error) => page(&v, Form::refused(form, error), None).await,
    }
}

fn confirmation(v: &Visit, selection: &Values, counted: &DryRun) -> Markup {
    let Skipped { pending, succeeded, .. } = counted.skipped;
    html! {
        strong { (v.count("replay-would-make", counted.count)) }
        @if pending > 0 { p { b { (v.count("recovery-pending", pending)) } " " (v.t("recovery-pending.help")) } }
        @if succeeded > 0 { p { b { (v.count("skipped-succeeded", succeeded)) } } }
        (skipped(v, Skipped { pending: 0, succeeded: 0, ..counted.skipped }))
        (start_button(selection, counted, v.t("start-recovery")))
    }
}
