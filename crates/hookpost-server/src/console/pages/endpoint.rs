//! One endpoint: its state, its settings and its latest deliveries.

use super::secret::snippets;
use super::{
    backlog, deliveries, endpoint_controls, endpoint_credentials, endpoint_sources,
    transformation_editor,
};
use crate::console::context::ViewContext;
use crate::console::handler::{Routes, get};
use crate::console::reply::Reply;
use crate::console::request::PageRequest;
use crate::console::view::components::{
    Tone, card, card_with, code_block, copyable, duration, form_link, live_region, notice,
    own_labels, post_button, primary_link, property, time,
};
use crate::console::view::dialogs::pending_lost;
use crate::console::view::page::Page;
use crate::console::view::states;
use crate::paths::PULL_PREFIX;
use hookpost_core::delivery_method::EndpointKind;
use hookpost_core::endpoint::EndpointStatus;
use hookpost_service::access::Reader;
use hookpost_service::endpoints::EndpointView;
use hookpost_service::error::Result;
use hookpost_service::log::{DeliveryQuery, ReadScope};
use hookpost_service::overview::EndpointHealth;
use maud::{Markup, html};
use std::sync::Arc;

const LATEST_DELIVERIES: &str = "10";
const REFRESH_SECONDS: u32 = 3;

pub fn routes() -> Routes {
    Routes::new()
        .route("/endpoints/{id}", get(async |req: Arc<PageRequest>| page(&req, html! {}).await))
        .route("/endpoints/{id}/failures", get(super::attempts::failure_streak))
}

/// Returns the endpoint's page. `banner` is shown at the top, for the result of a URL verification.
pub async fn page(req: &PageRequest, banner: Markup) -> Result<Reply> {
    let cx = &req.cx;
    let scope = req.app::<Reader>().await?;
    let health = req.services.overviews.endpoint_health(&scope, cx.url.id()).await?;
    let (endpoint, item_path) = (&health.endpoint, cx.url.item("endpoints"));
    let query = DeliveryQuery {
        endpoint_id: Some(endpoint.endpoint_id.clone()),
        limit: Some(LATEST_DELIVERIES.into()),
        ..DeliveryQuery::default()
    };
    let latest = req.services.log.deliveries(ReadScope::App(&scope), query).await?.items;
    let all = cx.url.here(format!("/deliveries?endpointId={}", endpoint.endpoint_id));
    let is_active = endpoint.status == EndpointStatus::Active;
    let is_pull = endpoint.kind == EndpointKind::Pull;
    // A chat service refuses anything but a message.
    let can_verify =
        !is_pull && endpoint.transformation.as_ref().is_none_or(|it| it.preset.is_none());

    let dialog =
        |key, action| states::endpoint_dialog(cx, key, format!("{item_path}/{action}"), endpoint);
    let pending = health.backlog.as_ref().map_or(0, |it| it.pending_count);
    let lost = || pending_lost(cx, pending);
    let at_risk = (pending > 0).then(|| cx.t_count("pending-at-risk", pending));

    let state = html! {
        (warnings(cx, &health))
        (settings(req, &health))
        (card_with(cx.t("latest-deliveries"), html! { a href=(all) { (cx.t("see-all")) } }, html! {
            @if latest.is_empty() { p.muted { (cx.t("nothing-sent-yet")) } } @else { (deliveries::rows(cx, &latest)) }
        }))
    };
    let body = html! {
        (banner)
        (live_region("state", Some(REFRESH_SECONDS), state))
        @if is_pull { (how_to_receive(req, endpoint)) }
        details.collapsible { summary { (cx.t("how-to-verify")) } (snippets(req, endpoint.profile.as_str())) }
        (live_region("deletion", Some(REFRESH_SECONDS), dialog("delete-endpoint", "delete").consequence(lost()).section(cx)))
    };
    let actions = html! {
        @if is_active {
            (form_link(cx, format!("{item_path}/recover"), cx.t("recover")))
            @if can_verify { (post_button(cx, format!("{item_path}/verify"), cx.t("verify-url"))) }
            (form_link(cx, format!("{item_path}/test"), cx.t("send-test")))
            (dialog("disable-endpoint", "disable").consequence(at_risk).button(cx))
        } @else {
            (post_button(cx, format!("{item_path}/enable"), cx.t("enable-endpoint")))
        }
        (form_link(cx, format!("{item_path}/rotate"), cx.t("rotate-secret")))
        @if is_pull { (dialog("rotate-token", "rotate-token").button(cx)) }
        (primary_link(cx, format!("{item_path}/edit"), cx.t("edit")))
    };
    let mut page = Page::new("endpoints", states::endpoint_name(cx, endpoint), body)
        .actions(actions)
        .address(item_path);
    if let Some(description) = &endpoint.description {
        page = page.lead(description.as_str());
    }
    Ok(page.into())
}

fn how_to_receive(req: &PageRequest, endpoint: &EndpointView) -> Markup {
    let (cx, server) = (&req.cx, &req.browser.base_url);
    let call = |route: &str, body: &str| {
        let url = format!("{server}{PULL_PREFIX}/{}/{route}", endpoint.endpoint_id);
        format!("curl {url} \\\n  -H \"Authorization: Bearer $ACCESS_TOKEN\" -d '{body}'")
    };
    let commands = [call("receive", r#"{"max":10}"#), call("ack", r#"{"receipts":["RECEIPT"]}"#)];
    card(
        cx.t("how-to-receive"),
        html! { p.muted { (cx.t("how-to-receive.help")) } (code_block(cx, &commands.join("\n"))) },
    )
}

fn warnings(
    cx: &ViewContext,
    EndpointHealth { endpoint, open_until, disabled_because, .. }: &EndpointHealth,
) -> Markup {
    html! {
        @if endpoint.status != EndpointStatus::Active {
            (notice(Tone::Warn, html! {
                strong { (cx.t("endpoint-is-disabled")) " " (states::cause_of_disabling(cx, *disabled_because)) }
                p { (cx.t("endpoint-is-disabled.help")) }
                a href=(cx.url.here(format!("/history?endpointId={}", endpoint.endpoint_id))) { (cx.t("see-why")) }
            }))
        } @else if let Some(until) = open_until {
            (states::open_circuit(cx, *until, endpoint))
        }
    }
}

fn settings(
    req: &PageRequest,
    EndpointHealth { endpoint, backlog, .. }: &EndpointHealth,
) -> Markup {
    let cx = &req.cx;
    html! {
        dl.properties.wide.card {
            (property(cx.t("field-status"), states::endpoint_badges(cx, endpoint)))
            (property(cx.t("field-eventTypes"), states::event_types(cx, &endpoint.event_types, usize::MAX)))
            (property(cx.t("field-profile"), profile(req, endpoint)))
            @if let Some(mask) = &endpoint.secret { (property(cx.t("field-secret"), html! { code { (mask) } (states::overlaps(cx, endpoint)) })) }
            @if !endpoint.headers.is_empty() {
                (property(cx.t("field-headers"), html! { @for (name, mask) in &endpoint.headers { p { code { (name) ": " (mask) } } } }))
            }
            (transformation_editor::summary(cx, endpoint))
            (endpoint_credentials::summary(cx, endpoint))
            (endpoint_sources::summary(cx, endpoint))
            (endpoint_controls::summary(cx, endpoint))
            @if endpoint.customer_managed && !cx.session.is_customer() {
                (property(cx.t("field-customerManaged"), cx.t("field-customerManaged.hint")))
            }
            @if endpoint.internal { (property(cx.t("field-internal"), cx.t("field-internal.hint"))) }
            @if let Some(backlog) = backlog {
                (property(cx.t("nav-backlog"), html! {
                    a href=(backlog::pending_path(cx, backlog)) { (cx.t_count("pending-count", backlog.pending_count)) }
                    (backlog::wait_reasons(cx, backlog))
                }))
            }
            (property(cx.t("endpoint-id"), copyable(cx, &endpoint.endpoint_id)))
            (own_labels(cx, endpoint.uid.as_ref(), endpoint.metadata.as_ref()))
            (property(cx.t("updated"), time(endpoint.updated_at)))
        }
    }
}

fn profile(req: &PageRequest, endpoint: &EndpointView) -> Markup {
    let cx = &req.cx;
    let profile = req.services.profiles.get(endpoint.profile.as_str());
    let delays = profile.iter().flat_map(|profile| &profile.retry_delays_ms);
    let delays: Vec<_> = delays.map(|ms| duration(cx, ms.div_ceil(1000))).collect();
    html! {
        code { (endpoint.profile) }
        @if !delays.is_empty() { p.muted { (cx.t_name("retries-after", delays.join(&cx.t("comma")))) } }
    }
}
