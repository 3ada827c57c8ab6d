//! Starting a bulk replay: choose a period, see the count, and confirm.

use super::endpoints::endpoint_options;
use super::prelude::*;
use super::replay_count::{confirmed_count, counting_form, skipped, start_button, time_in};
use hookpost_core::time::Timestamp;
use hookpost_engine::clock;
use hookpost_service::replays::{DryRun, ReplayStart};
use serde_json::Value;

const FIELDS: &[&str] =
    &["since", "until", "endpointId", "eventTypes", "includeSucceeded", "backfill"];
const DAY_MS: i64 = 86_400_000;

pub fn routes() -> Routes {
    Routes::new().route("/replays/new", show(blank).merge(act(count_or_start)))
}

async fn blank(v: V) -> Result<Reply> {
    let mut values = v.query.only(FIELDS);
    if !values.has("since") {
        values = values.with("since", Timestamp(clock::now().0 - DAY_MS));
    }
    page(&v, Form::of(values), None).await
}

async fn page(v: &Visit, form: Form, count: Option<Markup>) -> Result<Reply> {
    let endpoints = v.service.endpoints.list_all(&v.app().await?).await?;
    let body = counting_form(
        v,
        &form,
        |f| {
            html! {
                div.pair { (f.field("since").required().time()) (f.field("until").sense("replay").time()) }
                (f.field("endpointId").choice(endpoint_options(v, &endpoints)))
                (f.field("eventTypes").text())
                (f.field("includeSucceeded").check())
                (f.field("backfill").check())
            }
        },
        count,
    );
    let page = Page::new("replays", v.t("new-replay"), body).lead(v.t("new-replay.help"));
    Ok(page.back(v.here("/replays"), v.t("nav-replays")).status(form.status()).into())
}

async fn count_or_start(v: V) -> Result<Reply> {
    let (scope, form) = (v.app().await?, &v.form);
    let fields = json!({
        "since": time_in(form, "since"),
        "until": time_in(form, "until"),
        "endpointId": form.given("endpointId"),
        "eventTypes": form.words("eventTypes"),
        "includeSucceeded": form.has("includeSucceeded"),
        "backfill": form.has("backfill"),
    });
    let ask = async |as_of: Option<Timestamp>, dry_run: bool| {
        let mut new = fields.clone();
        (new["asOf"], new["dryRun"]) = (json!(as_of), dry_run.into());
        v.service.replays.start(&scope, input(new)?).await
    };
    let outcome = async {
        // `asOf` leaves out what has failed since. A change to an endpoint can still move the count.
        if let Some(confirmed) = confirmed_count(form, &fields)
            && let ReplayStart::Counted(again) = ask(Some(confirmed.as_of), true).await?
            && again.count == confirmed.count
        {
            return ask(Some(confirmed.as_of), false).await;
        }
        ask(None, true).await
    };
    match outcome.await {
        Ok(ReplayStart::Started(id)) => Ok(Reply::Redirect(v.here(format!("/replays/{id}")))),
        Ok(ReplayStart::Counted(counted)) => {
            page(&v, Form::of(form.clone()), Some(confirmation(&v, &fields, &counted))).await
        }
        Err(error) => page(&v, Form::refused(form, error), None).await,
    }
}

fn confirmation(v: &Visit, fields: &Value, counted: &DryRun) -> Markup {
    html! {
        @if counted.count == 0 {
            strong { (v.t("nothing-to-replay")) }
            p { (v.t("nothing-to-replay.help")) }
            (skipped(v, counted.skipped))
        } @else {
            strong { (v.count("replay-would-make", counted.count)) }
            p { (v.t("replay-duplicates")) }
            (skipped(v, counted.skipped))
            (start_button(fields, counted, v.t("start-replay")))
        }
    }
}
