//! One endpoint: its state, its settings and its latest deliveries.

use super::prelude::*;
use super::{backlog, deliveries, endpoint_controls};
use crate::console::view::secret::snippets;
use hookpost_core::endpoint::EndpointStatus;
use hookpost_service::endpoints::EndpointView;
use hookpost_service::log::{DeliveryQuery, ReadScope};
use hookpost_service::overview::EndpointHealth;

const LATEST: &str = "10";
const REFRESH_SECONDS: u32 = 3;

pub fn routes() -> Routes {
    Routes::new().route("/endpoints/{id}", show(async |v: V| page(&v, html! {}).await))
}

/// `news` is what a button has just found out.
pub async fn page(v: &Visit, news: Markup) -> Result<Reply> {
    let scope = v.app::<Portal>().await?;
    let health = v.service.overviews.endpoint_health(&scope, v.id()).await?;
    let (endpoint, own) = (&health.endpoint, v.own_page("endpoints"));
    let query = DeliveryQuery {
        endpoint_id: Some(endpoint.endpoint_id.clone()),
        limit: Some(LATEST.into()),
        ..DeliveryQuery::default()
    };
    let latest = v.service.log.deliveries(ReadScope::App(&scope), query).await?.items;
    let all = v.here(format!("/deliveries?endpointId={}", endpoint.endpoint_id));
    let is_active = endpoint.status == EndpointStatus::Active;

    let state = html! {
        (obstacles(v, &health))
        (settings(v, &health))
        (card_with(v.t("latest-deliveries"), html! { a href=(all) { (v.t("see-all")) } }, html! {
            @if latest.is_empty() { p.muted { (v.t("nothing-sent-yet")) } } @else { (deliveries::rows(v, &latest)) }
        }))
    };
    let body = html! {
        (news)
        (live("state", Some(REFRESH_SECONDS), state))
        details.folded { summary { (v.t("how-to-verify")) } (snippets(v, endpoint.profile.as_str())?) }
        (removal(v, format!("{own}/delete"), "delete-endpoint"))
    };
    let actions = html! {
        @if is_active {
            (link_button(format!("{own}/recover"), v.t("recover")))
            (action(format!("{own}/verify"), v.t("verify-url")))
            (link_button(format!("{own}/test"), v.t("send-test")))
            (confirmed(v, format!("{own}/disable"), "disable-endpoint"))
        } @else {
            (action(format!("{own}/enable"), v.t("enable-endpoint")))
        }
        (link_button(format!("{own}/rotate"), v.t("rotate-secret")))
        (main_link(format!("{own}/edit"), v.t("edit")))
    };
    let mut page = Page::new("endpoints", &endpoint.callback_url, body).actions(actions).at(own);
    if let Some(description) = &endpoint.description {
        page = page.lead(description.as_str());
    }
    Ok(page.into())
}

fn obstacles(v: &Visit, EndpointHealth { endpoint, open_until, .. }: &EndpointHealth) -> Markup {
    html! {
        @if endpoint.status != EndpointStatus::Active {
            (notice(Tone::Warn, html! {
                strong { (v.t("endpoint-is-disabled")) }
                p { (v.t("endpoint-is-disabled.help")) }
                a href=(v.here(format!("/history?endpointId={}", endpoint.endpoint_id))) { (v.t("see-why")) }
            }))
        }
        @if let Some(until) = open_until { (states::open_circuit(v, *until, &endpoint.endpoint_id)) }
    }
}

fn settings(v: &Visit, EndpointHealth { endpoint, backlog, .. }: &EndpointHealth) -> Markup {
    html! {
        dl.facts.wide.card {
            (fact(v.t("field-status"), states::endpoint_badges(v, endpoint)))
            (fact(v.t("field-eventTypes"), states::event_types(v, &endpoint.event_types, usize::MAX)))
            (fact(v.t("field-profile"), profile(v, endpoint)))
            @if let Some(mask) = &endpoint.secret { (fact(v.t("field-secret"), html! { code { (mask) } })) }
            @if !endpoint.headers.is_empty() {
                (fact(v.t("field-headers"), html! { @for (name, mask) in &endpoint.headers { p { code { (name) ": " (mask) } } } }))
            }
            (endpoint_controls::summary(v, endpoint))
            @if endpoint.internal { (fact(v.t("field-internal"), v.t("field-internal.hint"))) }
            @if let Some(backlog) = backlog {
                (fact(v.t("nav-backlog"), html! {
                    a href=(backlog::pending_path(v, backlog)) { (v.count("pending-count", backlog.pending_count)) }
                    (backlog::holds(v, backlog))
                }))
            }
            (fact(v.t("endpoint-id"), copyable(v, &endpoint.endpoint_id)))
            (fact(v.t("updated"), time(endpoint.updated_at)))
        }
    }
}

fn profile(v: &Visit, endpoint: &EndpointView) -> Markup {
    let profiles =
        v.caller().and_then(|caller| v.service.profiles.list(&caller)).unwrap_or_default();
    let profile = profiles.iter().find(|profile| profile.name == endpoint.profile);
    let delays = profile.iter().flat_map(|profile| &profile.retry_delays_ms);
    let delays: Vec<_> = delays.map(|ms| span_of(v, ms.div_ceil(1000))).collect();
    html! {
        code { (endpoint.profile) }
        @if !delays.is_empty() { p.muted { (v.about("retries-after", delays.join(&v.t("comma")))) } }
    }
}
