//! Starting a bulk replay: choose a period, see the count, and confirm.

use super::endpoints::endpoint_options;
use super::prelude::*;
use super::replay_count::{confirmed_count, counting_form, skipped, start_button};
use hookpost_core::time::Timestamp;
use hookpost_engine::clock;
use hookpost_service::error::Error;
use hookpost_service::replays::{DryRun, NewReplay, ReplayStart};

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
        .with_any("until", replay.until)
        .with_any("endpointId", replay.endpoint_id.as_ref())
        .with_any("includeSucceeded", replay.include_succeeded)
        .with_any("backfill", replay.backfill);
    let patterns = replay.event_types.iter().flatten();
    patterns.fold(values, |values, pattern| values.and("eventTypes", pattern))
}

async fn count_or_start(v: V) -> Result<Reply> {
    let (scope, form) = (v.app().await?, &v.form);
    let selection = match read_request(form) {
        Ok(replay) => selection_of(&replay),
        Err(error) => return page(&v, Form::refused(form, error), None).await,
    };
    let start = async |as_of: Option<Timestamp>, dry_run: bool| {
        let replay = NewReplay { as_of, dry_run: Some(dry_run), ..read_request(form)? };
        v.service.replays.start(&scope, replay).await
    };
    let outcome = async {
        // `as_of` excludes deliveries that have failed since the preview. A change to an endpoint
        // can still change the count, so it is checked again before the replay starts.
        if let Some(confirmed) = confirmed_count(form, &selection)
            && let ReplayStart::Counted(again) = start(Some(confirmed.as_of), true).await?
            && again.count == confirmed.count
        {
            return start(Some(confirmed.as_of), false).await;
        }
        start(None, true).await
    };
    match outcome.await {
        Ok(ReplayStart::Started(id)) => Ok(Reply::Redirect(v.here(format!("/replays/{id}")))),
        Ok(ReplayStart::Counted(counted)) => {
            page(&v, Form::of(form.clone()), Some(confirmation(&v, &selection, &counted))).await
        }
        Err(error) => page(&v, Form::refused(form, error), None).await,
    }
}

fn confirmation(v: &Visit, selection: &Values, counted: &DryRun) -> Markup {
    html! {
        @if counted.count == 0 {
            strong { (v.t("nothing-to-replay")) }
            p { (v.t("nothing-to-replay.help")) }
            (skipped(v, counted.skipped))
        } @else {
            strong { (v.count("replay-would-make", counted.count)) }
            p { (v.t("replay-duplicates")) }
            (skipped(v, counted.skipped))
            (start_button(selection, counted, v.t("start-replay")))
        }
    }
}
