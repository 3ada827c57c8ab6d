//! An app's bulk replays, and how far each has come.

use super::prelude::*;
use crate::console::messages::grouped;
use hookpost_core::replay::ReplayStatus;
use hookpost_service::replays::{Replay, ReplayDetail};

/// Its deliveries may wait for days, and counting them reads them all.
const REFRESH_SECONDS_WHILE_PENDING: u32 = 3;

pub fn routes() -> Routes {
    Routes::new()
        .route("/replays", show(list))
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
    let replays = v.service.replays.list(&v.app().await?, &v.paging()?).await?;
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

/// Shows nothing for a replay whose deliveries the log doesn't know.
fn results(v: &Visit, detail: &ReplayDetail) -> Markup {
    let ReplayDetail { succeeded_count, failed_count, pending_count, dropped_count, .. } = *detail;
    html! {
        @if succeeded_count + failed_count + pending_count + dropped_count > 0 {
            (card(v.t("replay-results"), html! {
                dl.facts.wide {
                    (fact(v.t("status-SUCCEEDED"), grouped(succeeded_count)))
                    (fact(v.t("status-FAILED"), grouped(failed_count)))
                    (fact(v.t("status-PENDING"), grouped(pending_count)))
                    @if dropped_count > 0 { (fact(v.t("status-DROPPED"), grouped(dropped_count))) }
                }
            }))
        }
    }
}

async fn watch(v: V) -> Result<Reply> {
    let detail = v.service.replays.get(&v.app().await?, v.id()).await?;
    let replay = &detail.replay;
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
                (fact(v.t("period"), period(replay)))
                (fact(v.t("field-endpointId"), replay.endpoint_id.as_ref().map_or(v.t("all"), ToString::to_string)))
                (fact(v.t("field-eventTypes"), states::event_types(&v, &replay.event_types, usize::MAX)))
                (fact(v.t("field-includeSucceeded"), yes_or_no(&v, replay.include_succeeded)))
                (fact(v.t("field-backfill"), yes_or_no(&v, replay.backfill)))
            }
        }
        (results(&v, &detail))
    };
    let while_pending = (detail.pending_count > 0).then_some(REFRESH_SECONDS_WHILE_PENDING);
    let refresh = is_running.then_some(1).or(while_pending);
    let page = Page::new("replays", v.t("new-replay"), live("progress", refresh, content));
    Ok(page.back(v.here("/replays"), v.t("nav-replays")).into())
}

async fn stop(v: V) -> Result<Reply> {
    v.service.replays.stop(&v.app().await?, v.id()).await?;
    Ok(Reply::Redirect(v.own_page("replays")))
}
