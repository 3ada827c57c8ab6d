//! The list of an app's bulk replays, and the progress of each.

use crate::console::context::ViewContext;
use crate::console::handler::{Routes, get, post};
use crate::console::messages::format_count;
use crate::console::reply::Reply;
use crate::console::request::PageRequest;
use crate::console::values::Values;
use crate::console::view::components::{
    Tone, badge, card, empty_state, live_region, pager, post_button, primary_link, property, table,
    time, yes_or_no,
};
use crate::console::view::page::Page;
use crate::console::view::states;
use hookpost_core::delivery::DeliveryStatus::{self, Dropped, Failed, Pending, Succeeded};
use hookpost_core::replay::ReplayStatus;
use hookpost_service::error::Result;
use hookpost_service::replays::{Replay, ReplayDetail};
use maud::{Markup, html};
use std::sync::Arc;

/// A finished replay is refreshed less often, because its deliveries may be pending for days and
/// counting them reads them all.
const REFRESH_SECONDS_WHILE_PENDING: u32 = 3;

pub fn routes() -> Routes {
    Routes::new()
        .route("/replays", get(list))
        .route("/replays/{id}", get(watch))
        .route("/replays/{id}/stop", post(stop))
}

fn status_badge(cx: &ViewContext, status: ReplayStatus) -> Markup {
    let tone = match status {
        ReplayStatus::Running => Tone::Info,
        ReplayStatus::Completed => Tone::Good,
        ReplayStatus::Stopped => Tone::Plain,
    };
    badge(tone, cx.label("replay", status))
}

fn period(replay: &Replay) -> Markup {
    html! { (time(replay.since)) " – " (time(replay.until.unwrap_or(replay.created_at))) }
}

async fn list(req: Arc<PageRequest>) -> Result<Reply> {
    let cx = &req.cx;
    let replays = req.services.replays.list(&req.app().await?, &cx.url.paging()?).await?;
    let rows = html! {
        @for replay in &replays.items {
            tr {
                td { a.main href=(cx.url.here(format!("/replays/{}", replay.replay_id))) { (period(replay)) } }
                td { (status_badge(cx, replay.status)) }
                td.number { (count_link(cx, replay, None, replay.replayed_count)) }
                td { (time(replay.created_at)) }
            }
        }
    };
    let body = html! {
        @if replays.items.is_empty() {
            (empty_state(cx, "no-replays", html! {}))
        } @else {
            (table(cx, &["period", "field-status", "deliveries-created", "created"], rows))
        }
        (pager(cx, replays.next_cursor))
    };
    let page = Page::new("replays", cx.t("nav-replays"), body);
    Ok(page.actions(primary_link(cx, cx.url.here("/replays/new"), cx.t("new-replay"))).into())
}

/// Renders a number of the replay's deliveries, as a link to them.
fn count_link(
    cx: &ViewContext,
    replay: &Replay,
    status: Option<DeliveryStatus>,
    count: u64,
) -> Markup {
    let filters =
        Values::default().with("replayId", &replay.replay_id).with_optional("status", status);
    html! { a href=(filters.link(&cx.url.here("/deliveries"))) { (format_count(count)) } }
}

/// Renders the number of the replay's deliveries in each status, or nothing if the log has none.
fn results(cx: &ViewContext, detail: &ReplayDetail) -> Markup {
    let ReplayDetail { succeeded_count, failed_count, pending_count, dropped_count, .. } = *detail;
    html! {
        @if succeeded_count + failed_count + pending_count + dropped_count > 0 {
            (card(cx.t("replay-results"), html! {
                dl.properties.wide {
                    @for (status, count) in [(Succeeded, succeeded_count), (Failed, failed_count), (Pending, pending_count), (Dropped, dropped_count)] {
                        @if status != Dropped || count > 0 {
                            (property(cx.label("status", status), count_link(cx, &detail.replay, Some(status), count)))
                        }
                    }
                }
            }))
        }
    }
}

async fn watch(req: Arc<PageRequest>) -> Result<Reply> {
    let cx = &req.cx;
    let detail = req.services.replays.get(&req.app().await?, cx.url.id()).await?;
    let replay = &detail.replay;
    let is_running = replay.status == ReplayStatus::Running;
    let (scanned, total) = (replay.scanned_count, replay.event_count.max(replay.scanned_count));
    let content = html! {
        section.card {
            div.card-head {
                (status_badge(cx, replay.status))
                h2 { (cx.help("replay", replay.status)) }
                @if is_running { (post_button(cx, format!("{}/stop", cx.url.item("replays")), cx.t("stop-replay"))) }
            }
            progress value=(scanned) max=(total.max(1)) aria-label=(cx.t("events-scanned")) {}
            dl.properties.wide {
                (property(cx.t("events-scanned"), format!("{} / {}", format_count(scanned), format_count(total))))
                (property(cx.t("deliveries-created"), count_link(cx, replay, None, replay.replayed_count)))
                (property(cx.t("period"), period(replay)))
                (property(cx.t("field-endpointId"), html! {
                    @match &replay.endpoint_id {
                        Some(id) => a href=(cx.url.here(format!("/endpoints/{id}"))) { code { (id) } },
                        None => (cx.t("all")),
                    }
                }))
                (property(cx.t("field-eventTypes"), states::event_types(cx, &replay.event_types, usize::MAX)))
                (property(cx.t("field-includeSucceeded"), yes_or_no(cx, replay.include_succeeded)))
                (property(cx.t("field-backfill"), yes_or_no(cx, replay.backfill)))
            }
        }
        (results(cx, &detail))
    };
    let while_pending = (detail.pending_count > 0).then_some(REFRESH_SECONDS_WHILE_PENDING);
    let refresh = is_running.then_some(1).or(while_pending);
    let page = Page::new("replays", cx.t("new-replay"), live_region("progress", refresh, content));
    Ok(page.back(cx.url.here("/replays"), cx.t("nav-replays")).into())
}

async fn stop(req: Arc<PageRequest>) -> Result<Reply> {
    let cx = &req.cx;
    req.services.replays.stop(&req.app().await?, cx.url.id()).await?;
    Ok(Reply::Redirect(cx.url.item("replays")))
}
