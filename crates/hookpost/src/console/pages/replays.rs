//! Bulk replay: choose a period, see the count, confirm, and watch.

use super::endpoints::endpoint_options;
use super::prelude::*;
use crate::clock;
use crate::console::messages::grouped;
use crate::service::replays::{Replay, ReplayStart};
use hookpost_core::replay::ReplayStatus;
use hookpost_core::time::Timestamp;

const FIELDS: &[&str] = &["since", "until", "endpointId", "eventTypes", "includeSucceeded"];
const DAY_MS: i64 = 86_400_000;

pub fn routes() -> Routes {
    Routes::new()
        .route("/replays", show(list))
        .route("/replays/new", show(blank).merge(act(count_or_start)))
        .route("/replays/{id}", show(watch))
        .route("/replays/{id}/stop", act(stop))
}

fn status_badge(v: &Visit, status: ReplayStatus) -> Markup {
    let tone = match status {
        ReplayStatus::Running => Tone::Info,
        ReplayStatus::Completed => Tone::Good,
        ReplayStatus::Stopped => Tone::Plain,
    };
    badge(tone, v.named("replay", status))
}

fn period(replay: &Replay) -> Markup {
    html! { (time(replay.since)) " – " (time(replay.until.unwrap_or(replay.created_at))) }
}

async fn list(v: V) -> Result<Reply> {
    let replays = v.service.replays(&v.app().await?, &v.paging()?).await?;
    let rows = html! {
        @for replay in &replays.items {
            tr {
                td { a.main href=(v.here(format!("/replays/{}", replay.replay_id))) { (period(replay)) } }
                td { (status_badge(&v, replay.status)) }
                td.number { (grouped(replay.replayed_count)) }
                td { (time(replay.created_at)) }
            }
        }
    };
    let body = html! {
        @if replays.items.is_empty() {
            (empty(&v, "no-replays", html! {}))
        } @else {
            (table(&v, &["period", "field-status", "deliveries-made", "created"], rows))
        }
        (pager(&v, replays.next_cursor))
    };
    let page = Page::new("replays", v.t("nav-replays"), body);
    Ok(page.actions(main_link(v.here("/replays/new"), v.t("new-replay"))).into())
}

async fn blank(v: V) -> Result<Reply> {
    let mut values = v.query.only(FIELDS);
    if !values.has("since") {
        values = values.with("since", Timestamp(clock::now().0 - DAY_MS));
    }
    form_page(&v, Form::of(values), html! {}).await
}

async fn form_page(v: &Visit, form: Form, counted: Markup) -> Result<Reply> {
    let endpoints = v.service.all_endpoints(&v.app().await?).await?;
    let body = html! {
        (counted)
        (form.post(v, &v.path, v.t("count-replay"), |f| html! {
            div.pair { (f.field("since").required().time()) (f.field("until").sense("replay").time()) }
            (f.field("endpointId").choice(endpoint_options(v, &endpoints)))
            (f.field("eventTypes").text())
            (f.field("includeSucceeded").check())
        }))
    };
    let page = Page::new("replays", v.t("new-replay"), body).lead(v.t("new-replay.help"));
    Ok(page.back(v.here("/replays"), v.t("nav-replays")).status(form.status()).into())
}

async fn count_or_start(v: V) -> Result<Reply> {
    let (scope, form) = (v.app().await?, &v.form);
    // What is confirmed is what was counted, whatever has come since.
    let until = form.time("until").unwrap_or_else(|| clock::now().to_string());
    let new = json!({
        "since": form.time("since"),
        "until": until,
        "endpointId": form.given("endpointId"),
        "eventTypes": form.words("eventTypes"),
        "includeSucceeded": form.has("includeSucceeded"),
        "dryRun": !form.has("confirmed"),
    });
    match async { v.service.start_replay(&scope, input(new)?).await }.await {
        Ok(ReplayStart::Started(id)) => Ok(Reply::Redirect(v.here(format!("/replays/{id}")))),
        Ok(ReplayStart::Counted(count)) => {
            let counted = confirmation(&v, count, &form.clone().with("until", until));
            form_page(&v, Form::of(form.clone()), counted).await
        }
        Err(error) => form_page(&v, Form::refused(form, error), html! {}).await,
    }
}

fn confirmation(v: &Visit, count: u64, counted: &Values) -> Markup {
    if count == 0 {
        let none =
            html! { strong { (v.t("nothing-to-replay")) } p { (v.t("nothing-to-replay.help")) } };
        return notice(Tone::Info, none);
    }
    notice(
        Tone::Info,
        html! {
            strong { (v.count("replay-would-make", count)) }
            p { (v.t("replay-duplicates")) }
            form method="post" action=(v.path) {
                @for name in FIELDS { input type="hidden" name=(name) value=(counted.get(name)); }
                input type="hidden" name="confirmed" value="true";
                button.primary { (v.t("start-replay")) }
            }
        },
    )
}

async fn watch(v: V) -> Result<Reply> {
    let replay = v.service.replay(&v.app().await?, v.id()).await?;
    let is_running = replay.status == ReplayStatus::Running;
    let (scanned, total) = (replay.scanned_count, replay.event_count.max(replay.scanned_count));
    let made = Values::default()
        .with("since", replay.created_at)
        .with_any("endpointId", replay.endpoint_id.as_ref());
    let content = html! {
        section.card {
            div.card-head {
                (status_badge(&v, replay.status))
                h2 { (v.explained("replay", replay.status)) }
                @if is_running { (action(format!("{}/stop", v.own_page("replays")), v.t("stop-replay"))) }
            }
            progress value=(scanned) max=(total.max(1)) aria-label=(v.t("events-examined")) {}
            dl.facts.wide {
                (fact(v.t("events-examined"), format!("{} / {}", grouped(scanned), grouped(total))))
                (fact(v.t("deliveries-made"), html! {
                    a href=(made.link(&v.here("/deliveries"))) { (grouped(replay.replayed_count)) }
                }))
                (fact(v.t("period"), period(&replay)))
                (fact(v.t("field-endpointId"), replay.endpoint_id.as_ref().map_or(v.t("all"), ToString::to_string)))
                (fact(v.t("field-eventTypes"), states::event_types(&v, &replay.event_types, usize::MAX)))
                (fact(v.t("field-includeSucceeded"), yes_or_no(&v, replay.include_succeeded)))
            }
        }
    };
    let page =
        Page::new("replays", v.t("new-replay"), live("progress", is_running.then_some(1), content));
    Ok(page.back(v.here("/replays"), v.t("nav-replays")).into())
}

async fn stop(v: V) -> Result<Reply> {
    v.service.stop_replay(&v.app().await?, v.id()).await?;
    Ok(Reply::Redirect(v.own_page("replays")))
}
