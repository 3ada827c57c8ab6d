//! One event: its body, and what became of each of its deliveries.

use super::prelude::*;
use crate::console::view::{body, timeline};
use axum::response::IntoResponse;
use hookpost_core::delivery::DeliveryStatus;
use hookpost_service::replays::EventReplay;
use hookpost_store::PendingChange;
use http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};

const REFRESH_SECONDS: u32 = 2;

pub fn routes() -> Routes {
    let change = |change, done| act(async move |v: V| change_pending(&v, change, done).await);
    Routes::new()
        .route("/events/{id}", show(page))
        .route("/events/{id}/body", show(download))
        .route("/events/{id}/replay", act(replay))
        .route("/events/{id}/{delivery}/retry", change(PendingChange::Retry, "retried"))
        .route("/events/{id}/{delivery}/cancel", change(PendingChange::Cancel, "cancelled"))
}

async fn page(v: V) -> Result<Reply> {
    let scope = v.app::<Portal>().await?;
    let detail = v.service.log.event(&scope, v.id()).await?;
    let bytes = v.service.log.event_body(&scope, v.id()).await?;
    let endpoints = v.service.endpoints.list_all(&scope).await?;
    let (event, own) = (&detail.event, v.own_page("events"));
    let is_moving =
        detail.deliveries.iter().any(|one| one.delivery.status == DeliveryStatus::Pending);

    let was_sent =
        detail.deliveries.iter().any(|one| one.delivery.status != DeliveryStatus::Dropped);

    let deliveries = html! {
        // A replay may have mended it since.
        @if let (Some(reason), false) = (event.drop_reason, was_sent) {
            (notice(Tone::Warn, html! {
                strong { (v.about("event-dropped", v.named("reason", reason))) }
                p { (v.explained("reason", reason)) }
            }))
        }
        @for one in detail.deliveries.iter().rev() {
            @let endpoint = endpoints.iter().find(|endpoint| endpoint.endpoint_id == one.delivery.endpoint_id);
            (timeline::delivery(&v, &own, one, endpoint))
        }
        @if detail.has_more_deliveries {
            p { a href=(v.here(format!("/deliveries?eventId={}", segment(&event.event_id)))) { (v.t("earlier-deliveries")) } }
        }
    };
    let content = html! {
        div.split {
            (live("deliveries", is_moving.then_some(REFRESH_SECONDS), deliveries))
            div.stack {
                dl.facts.card {
                    (fact(v.t("field-eventId"), copyable(&v, &event.event_id)))
                    (fact(v.t("created"), time(event.created_at)))
                    @if let Some(id) = &event.source_event_id { (fact(v.t("sender-event-id"), copyable(&v, id))) }
                    @if let (Some(id), true) = (&event.source_id, v.is_developer()) {
                        (fact(v.t("source"), html! { a href=(v.here(format!("/sources/{id}"))) { code { (id) } } }))
                    }
                }
                @if let Some(headers) = detail.headers.as_ref().filter(|headers| !headers.is_empty()) {
                    (card(v.t("sender-headers"), html! {
                        dl.facts { @for (name, value) in headers { (fact(name.clone(), html! { code { (value) } })) } }
                    }))
                }
                (body_card(&v, &own, &bytes))
            }
        }
    };
    let page = Page::new("events", &event.event_type, content);
    Ok(page.actions(confirmed(&v, format!("{own}/replay"), "replay-event")).into())
}

fn body_card(v: &Visit, own: &str, bytes: &[u8]) -> Markup {
    let indented = body::indented(bytes).map(|markup| (v.t("indented"), markup));
    let aside = html! {
        span.muted { (v.count("bytes", bytes.len() as u64)) }
        a.button.small download data-working=(v.t("downloading")) href={ (own) "/body" } { (v.t("download")) }
    };
    card_with(
        v.t("body"),
        aside,
        html! {
            @if bytes.len() > body::SHOWN_BYTES { (notice(Tone::Info, html! { (v.t("body-cut")) })) }
            (switcher("body", indented.into_iter().chain([(v.t("raw-bytes"), body::raw(bytes))])))
        },
    )
}

async fn download(v: V) -> Result<Reply> {
    let bytes = v.service.log.event_body(&v.app().await?, v.id()).await?;
    let disposition = format!("attachment; filename=\"{}.json\"", segment(v.id()));
    let headers =
        [(CONTENT_TYPE, "application/octet-stream".into()), (CONTENT_DISPOSITION, disposition)];
    Ok(Reply::Other((headers, bytes).into_response()))
}

async fn replay(v: V) -> Result<Reply> {
    let replay = EventReplay { endpoint_id: v.query.optional("endpointId")? };
    let replayed = v.service.replays.replay_event(&v.app().await?, v.id(), replay).await;
    let went_nowhere = replayed.as_ref().is_ok_and(|replayed| replayed.delivery_count == 0);
    let done = if went_nowhere { "replayed-nowhere" } else { "replayed" };
    Ok(Reply::after(replayed, &v.own_page("events"), done))
}

async fn change_pending(v: &Visit, change: PendingChange, done: &str) -> Result<Reply> {
    let changed =
        v.service.log.change_pending(&v.app().await?, v.parameter("delivery"), change).await;
    Ok(Reply::after(changed, &v.own_page("events"), done))
}
