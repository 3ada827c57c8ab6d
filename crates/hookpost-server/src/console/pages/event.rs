//! One event, with its body and its deliveries.

use crate::console::context::ViewContext;
use crate::console::handler::{Routes, get, post};
use crate::console::reply::Reply;
use crate::console::request::PageRequest;
use crate::console::url::encode_segment;
use crate::console::values::Values;
use crate::console::view::components::{
    Tone, card, card_with, code_block, copyable, download_link, link_button, live_region, names,
    notice, property, tab_panels, time,
};
use crate::console::view::dialogs::Dialog;
use crate::console::view::form::Form;
use crate::console::view::page::Page;
use crate::console::view::timeline::Replay;
use crate::console::view::{body, timeline};
use axum::response::IntoResponse;
use hookpost_core::delivery::DeliveryStatus;
use hookpost_service::PendingChange;
use hookpost_service::access::Reader;
use hookpost_service::error::{Code, Result, Unless};
use hookpost_service::log::DeliveryDetail;
use hookpost_service::replays::EventReplay;
use http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use maud::{Markup, html};
use std::collections::HashMap;
use std::sync::Arc;

const REFRESH_SECONDS: u32 = 2;

pub fn routes() -> Routes {
    Routes::new()
        .route("/events/{id}", get(page))
        .route("/events/{id}/body", get(download))
        .route("/events/{id}/{delivery}/curl", get(curl))
        .route("/events/{id}/replay", post(replay))
        .route("/events/{id}/{delivery}/retry", post(retry))
        .route("/events/{id}/{delivery}/cancel", post(cancel))
}

async fn page(req: Arc<PageRequest>) -> Result<Reply> {
    let cx = &req.cx;
    let scope = req.app::<Reader>().await?;
    let detail = req.services.log.event(&scope, cx.url.id()).await?;
    let bytes = req.services.log.event_body(&scope, cx.url.id()).await.unless(Code::EventErased)?;
    let endpoints = req.services.endpoints.list_all(&scope).await?;
    let (event, item_path) = (&detail.event, cx.url.item("events"));
    let has_pending =
        detail.deliveries.iter().any(|one| one.delivery.status == DeliveryStatus::Pending);

    let was_sent =
        detail.deliveries.iter().any(|one| one.delivery.status != DeliveryStatus::Dropped);

    let deliveries = html! {
        // The notice is hidden if a replay has sent the event since it was dropped.
        @if let (Some(reason), false) = (event.drop_reason, was_sent) {
            (notice(Tone::Warn, html! {
                strong { (cx.t_name("event-dropped", cx.label("reason", reason))) }
                p { (cx.help("reason", reason)) }
            }))
        }
        @for (one, replay) in detail.deliveries.iter().zip(replays(&detail.deliveries)).rev() {
            @let endpoint = endpoints.iter().find(|endpoint| endpoint.endpoint_id == one.delivery.endpoint_id);
            (timeline::delivery(cx, &item_path, one, endpoint, replay))
        }
        @if detail.has_more_deliveries {
            p { a href=(cx.url.here(format!("/deliveries?eventId={}", encode_segment(&event.event_id)))) { (cx.t("earlier-deliveries")) } }
        }
    };
    let content = html! {
        div.split {
            (live_region("deliveries", has_pending.then_some(REFRESH_SECONDS), deliveries))
            div.stack {
                dl.properties.card {
                    (property(cx.t("field-eventId"), copyable(cx, &event.event_id)))
                    (property(cx.t("created"), time(event.created_at)))
                    @if let Some(uid) = &event.uid { (property(cx.t("field-uid"), copyable(cx, uid))) }
                    @if !event.channels.is_empty() { (property(cx.t("field-channels.summary"), names(&event.channels))) }
                    @if let Some(id) = &event.source_event_id { (property(cx.t("sender-event-id"), copyable(cx, id))) }
                    @for (name, id) in [("resourceId", &event.resource_id), ("messageId", &event.message_id)] {
                        @if let Some(id) = id {
                            @let others = Values::default().with(name, id).link(&cx.url.here("/events"));
                            (property(cx.label("field", name), html! { a href=(others) { code { (id) } } }))
                        }
                    }
                    @if let Some(id) = &event.source_id {
                        @let path = match cx.session.is_developer() {
                            true => format!("/sources/{id}"),
                            false => format!("/events?sourceId={id}"),
                        };
                        (property(cx.t("source"), html! { a href=(cx.url.here(path)) { code { (id) } } }))
                    }
                }
                @if let Some(headers) = detail.headers.as_ref().filter(|headers| !headers.is_empty()) {
                    (card(cx.t("sender-headers"), html! {
                        dl.properties { @for (name, value) in headers { (property(name.clone(), html! { code { (value) } })) } }
                    }))
                }
                @match &bytes {
                    Some(bytes) => (body_card(cx, &item_path, bytes)),
                    None => (notice(Tone::Info, html! {
                        strong { (cx.t("erased")) " " @if let Some(at) = event.erased_at { (time(at)) } }
                        p { (cx.t("erased.help")) }
                    })),
                }
            }
        }
    };
    let selection =
        Values::default().with("appId", &event.app_id).with("eventIds", &event.event_id);
    let actions = html! {
        @if bytes.is_some() {
            @if cx.session.is_developer() {
                (link_button(selection.link(&cx.url.in_tenant("/erasures/new")), cx.t("erase")))
            }
            (Dialog::new("replay-event", format!("{item_path}/replay"), &event.event_type)
                .detail(Some(&event.event_id))
                .fields(Form::blank().fields(cx, |f| f.field("again").checkbox()))
                .button(cx))
        }
    };
    Ok(Page::new("events", &event.event_type, content).actions(actions).into())
}

/// Returns what a replay would do for each of the deliveries, which are oldest first.
fn replays(deliveries: &[DeliveryDetail]) -> Vec<Replay> {
    let mut latest = HashMap::new();
    for DeliveryDetail { delivery, .. } in deliveries {
        let (id, replay) =
            latest.entry(&delivery.endpoint_id).or_insert((delivery.delivery_id, Replay::Missed));
        *id = delivery.delivery_id;
        *replay = match (delivery.status, *replay) {
            (DeliveryStatus::Pending, _) | (_, Replay::Superseded) => Replay::Superseded,
            (DeliveryStatus::Succeeded, _) => Replay::Duplicate,
            (_, earlier) => earlier,
        };
    }
    let of = |DeliveryDetail { delivery, .. }: &DeliveryDetail| match latest[&delivery.endpoint_id]
    {
        (id, replay) if id == delivery.delivery_id => replay,
        _ => Replay::Superseded,
    };
    deliveries.iter().map(of).collect()
}

fn body_card(cx: &ViewContext, item_path: &str, bytes: &[u8]) -> Markup {
    let indented = body::indented(bytes).map(|markup| (cx.t("indented"), markup));
    let aside = html! {
        span.muted { (cx.t_count("bytes", bytes.len() as u64)) }
        (download_link(format!("{item_path}/body"), cx.t("download"), cx.t("downloading")))
    };
    card_with(
        cx.t("body"),
        aside,
        html! {
            @if bytes.len() > body::SHOWN_BYTES { (notice(Tone::Info, html! { (cx.t("body-truncated")) })) }
            (tab_panels("body", indented.into_iter().chain([(cx.t("raw-bytes"), body::raw(bytes))])))
        },
    )
}

async fn curl(req: Arc<PageRequest>) -> Result<Reply> {
    let cx = &req.cx;
    let (scope, query) = (req.app().await?, cx.url.query.parse_query(&["attempt"])?);
    let curl = req.services.log.curl(&scope, cx.url.param("delivery"), query).await?;
    let body = html! {
        @if curl.has_masks { (notice(Tone::Warn, html! { (cx.t("curl-has-masks")) })) }
        (code_block(cx, &curl.command))
    };
    let page = Page::new("events", cx.t("as-curl"), body).lead(cx.t("as-curl.help"));
    Ok(page.back(cx.url.item("events"), cx.t("event")).into())
}

async fn download(req: Arc<PageRequest>) -> Result<Reply> {
    let cx = &req.cx;
    let bytes = req.services.log.event_body(&req.app().await?, cx.url.id()).await?;
    let disposition = format!("attachment; filename=\"{}.json\"", encode_segment(cx.url.id()));
    let headers =
        [(CONTENT_TYPE, "application/octet-stream".into()), (CONTENT_DISPOSITION, disposition)];
    Ok(Reply::Raw((headers, bytes).into_response()))
}

/// An endpoint that has the event gets it again only if the user has said so, even from an old page.
async fn replay(req: Arc<PageRequest>) -> Result<Reply> {
    let cx = &req.cx;
    let again = req.form.has("again") || cx.url.query.has("again");
    let skip =
        [DeliveryStatus::Pending].into_iter().chain((!again).then_some(DeliveryStatus::Succeeded));
    let replay = EventReplay {
        endpoint_id: cx.url.query.optional("endpointId")?,
        skip: Some(skip.collect()),
    };
    let replayed = req.services.replays.replay_event(&req.app().await?, cx.url.id(), replay).await;
    let done = match replayed.as_ref().map(|it| (it.delivery_count, it.skipped_count)) {
        Ok((0, 0)) => "replayed-nowhere",
        Ok((0, _)) => "replay-not-needed",
        _ => "replayed",
    };
    Ok(Reply::from_result(replayed, &cx.url.item("events"), done))
}

async fn retry(req: Arc<PageRequest>) -> Result<Reply> {
    let (url, scope, services) = (&req.cx.url, req.app().await?, &req.services);
    let id = url.param("delivery");
    let retried = if url.query.has("closeCircuit") {
        services.recoveries.retry_past_circuit(&scope, id).await
    } else {
        services.backlog_actions.change_one(&scope, id, PendingChange::Retry).await.map(drop)
    };
    Ok(Reply::from_result(retried, &url.item("events"), "retried"))
}

async fn cancel(req: Arc<PageRequest>) -> Result<Reply> {
    let (url, scope) = (&req.cx.url, req.app().await?);
    let cancelled = req
        .services
        .backlog_actions
        .change_one(&scope, url.param("delivery"), PendingChange::Cancel)
        .await;
    Ok(Reply::from_result(cancelled, &url.item("events"), "cancelled"))
}
