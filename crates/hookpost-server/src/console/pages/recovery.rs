//! Recovering an endpoint after an outage: see what it missed, and send it.

use super::prelude::*;
use super::replay_count::{confirmed_count, counting_form, skipped, start_button, time_in};
use hookpost_core::replay::{Skipped, until_as_of};
use hookpost_service::recovery::Recovery;
use hookpost_service::replays::{DryRun, ReplayStart};
use serde_json::Value;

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
    let fields = json!({ "since": time_in(form, "since"), "until": time_in(form, "until") });
    let outcome = async {
        let Recovery { since, until, .. } = input(fields.clone())?;
        // A delivery that was counted as pending and has failed since is still to be sent.
        let recovery = match confirmed_count(form, &fields) {
            Some(confirmed) => {
                let until = Some(until_as_of(since, until, confirmed.as_of));
                Recovery { since, until, dry_run: None }
            }
            None => Recovery { since, until, dry_run: Some(true) },
        };
        v.service.recoveries.recover_endpoint(&scope, v.id(), recovery).await
    };
    match outcome.await {
        Ok(ReplayStart::Started(id)) => {
            Ok(Reply::done(&v.here(format!("/replays/{id}")), "recovered"))
        }
        Ok(ReplayStart::Counted(counted)) => {
            page(&v, Form::of(form.clone()), Some(confirmation(&v, &fields, &counted))).await
        }
        Err(error) => page(&v, Form::refused(form, error), None).await,
    }
}

fn confirmation(v: &Visit, fields: &Value, counted: &DryRun) -> Markup {
    let Skipped { pending, succeeded, .. } = counted.skipped;
    html! {
        strong { (v.count("replay-would-make", counted.count)) }
        @if pending > 0 { p { b { (v.count("recovery-pending", pending)) } " " (v.t("recovery-pending.help")) } }
        @if succeeded > 0 { p { b { (v.count("skipped-succeeded", succeeded)) } } }
        (skipped(v, Skipped { pending: 0, succeeded: 0, ..counted.skipped }))
        (start_button(fields, counted, v.t("start-recovery")))
    }
}
