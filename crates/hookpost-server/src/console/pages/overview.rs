//! The dashboard of a tenant or an app. Each figure links to the deliveries that it counts.

use super::{apps, backlog, tenants};
use crate::console::context::ViewContext;
use crate::console::handler::{Routes, get};
use crate::console::messages::format_count;
use crate::console::reply::Reply;
use crate::console::request::PageRequest;
use crate::console::values::Values;
use crate::console::view::chart::{Measure, chart, deliveries_during};
use crate::console::view::components::{
    Tone, badge, card, card_with, empty_state, live_region, post_button, short_url, table, time_as,
};
use crate::console::view::page::Page;
use crate::console::view::states;
use hookpost_core::access::Role;
use hookpost_service::access::Member;
use hookpost_service::error::Result;
use hookpost_service::input::Paging;
use hookpost_service::overview::{Overview, Period, Step, Top};
use maud::{Markup, html};
use std::sync::Arc;

/// For each time range: its name in the URL, its steps, and the time style of the chart's axis.
const PERIODS: [(&str, Period, &str); 3] = [
    ("day", Period { steps: 24, hours_per_step: 1 }, "clock"),
    ("week", Period { steps: 28, hours_per_step: 6 }, "day"),
    ("month", Period { steps: 30, hours_per_step: 24 }, "day"),
];
const REFRESH_SECONDS: u32 = 10;

pub fn routes() -> Routes {
    Routes::new().route("/", get(page))
}

async fn page(req: Arc<PageRequest>) -> Result<Reply> {
    let cx = &req.cx;
    if !cx.url.is_in_app() && !cx.session.reads_tenant() {
        req.in_tenant::<Member>().await?;
        return Ok(Reply::Redirect(cx.url.in_tenant("/apps")));
    }
    if !cx.url.is_in_app()
        && req
            .services
            .apps
            .list(&req.in_tenant().await?, &Paging::default())
            .await?
            .items
            .is_empty()
    {
        let welcome = empty_state(cx, "no-apps", apps::new_app_link(cx));
        return Ok(Page::new("overview", cx.t("nav-overview"), welcome).into());
    }
    let chosen = PERIODS.into_iter().find(|(name, ..)| *name == cx.url.query.get("period"));
    let (chosen, period, time_style) = chosen.unwrap_or(PERIODS[0]);
    let overview = req.services.overviews.get(req.log_scope().await?.read_scope(), period).await?;
    let tenant = match !cx.url.is_in_app() && cx.session.has_role(Role::Admin) {
        true => {
            Some(req.services.tenants.get(&cx.session.caller()?, cx.url.param("tenant")).await?)
        }
        false => None,
    };
    let periods = html! {
        nav.segments aria-label=(cx.t("period")) {
            @for (name, ..) in PERIODS {
                a href={ (cx.url.path) "?period=" (name) } aria-current=[(name == chosen).then_some("true")] {
                    (cx.label("period", name))
                }
            }
        }
    };
    let content = html! {
        div.charts { @for measure in Measure::ALL { (chart(cx, measure, &overview.steps, time_style)) } }
        (figures(cx, &overview.steps))
        div.pair { (failing(cx, &overview)) (circuits(cx, &overview)) }
        @let all = html! {
            a href=(cx.url.here("/backlog")) { (cx.t_count("pending-count", overview.pending_count)) }
        };
        (card_with(cx.t("nav-backlog"), all, top_list(cx, &overview.backlogs, "no-backlog", |items| {
            backlog::rows(cx, items)
        })))
        @if let Some(tenant) = &tenant { (tenants::quotas(cx, tenant)) }
    };
    let body = live_region("overview", Some(REFRESH_SECONDS), content);
    Ok(Page::new("overview", cx.t("nav-overview"), body).actions(periods).into())
}

fn figures(cx: &ViewContext, steps: &[Step]) -> Markup {
    let columns =
        ["field-since", "chart-volume", "status-FAILED", "chart-success-rate", "chart-duration"];
    html! {
        details.collapsible {
            summary { (cx.t("chart-as-table")) }
            (table(cx, &columns, html! {
                @for step in steps.iter().rev() {
                    tr {
                        td { a href=(deliveries_during(cx, step)) { (time_as("minute", step.since)) } }
                        td.number { (Measure::Volume.text(step.totals)) }
                        td.number { (format_count(step.totals.failed as u64)) }
                        td.number { (Measure::SuccessRate.text(step.totals)) }
                        td.number { (Measure::Duration.text(step.totals)) }
                    }
                }
            }))
        }
    }
}

/// Renders the first items of a list, and the number of the others. The message `empty_key` is
/// shown if there are none.
fn top_list<T>(
    cx: &ViewContext,
    top: &Top<T>,
    empty_key: &str,
    render: impl FnOnce(&[T]) -> Markup,
) -> Markup {
    let others = top.count.saturating_sub(top.items.len());
    html! {
        @if top.items.is_empty() { p.all-clear { (cx.t(empty_key)) } } @else { (render(&top.items)) }
        @if others > 0 { p.muted { (cx.t_count("and-more", others as u64)) } }
    }
}

fn failing(cx: &ViewContext, overview: &Overview) -> Markup {
    card(
        cx.t("failing-endpoints"),
        top_list(cx, &overview.failing, "none-failing", |items| {
            html! {
                ul.rows {
                    @for (app, endpoint) in items {
                        li {
                            div {
                                a href=(cx.url.in_app(app, format!("/deliveries?endpointId={}", endpoint.endpoint_id))) {
                                    (short_url(&states::endpoint_name(cx, endpoint)))
                                }
                                @if !cx.url.is_in_app() { span.under { (app) } }
                            }
                            (badge(Tone::Bad, cx.t_count("consecutive-failures", endpoint.failure_count.into())))
                        }
                    }
                }
            }
        }),
    )
}

fn circuits(cx: &ViewContext, overview: &Overview) -> Markup {
    card(
        cx.t("open-circuits"),
        top_list(cx, &overview.circuits, "none-open", |items| {
            html! {
                ul.rows {
                    @for (circuit, endpoint) in items {
                        @let pending = Values::default().with_optional("endpointId", endpoint.as_ref().map(|one| &one.endpoint_id));
                        @let deliveries = pending.with("status", "PENDING").link(&cx.url.in_app(&circuit.app_id, "/deliveries"));
                        li {
                            div {
                                a href=(deliveries) {
                                    @match endpoint {
                                        Some(endpoint) => (short_url(&states::endpoint_name(cx, endpoint))),
                                        None => (cx.t("all-subscriptions")),
                                    }
                                }
                                span.under { (circuit.app_id) " · " (states::next_probe(cx, circuit.open_until)) }
                            }
                            @if cx.session.is_developer() {
                                @let reset = cx.url.in_app(&circuit.app_id, "/circuit/reset");
                                (post_button(cx, reset, cx.t("reset-circuit")))
                            }
                        }
                    }
                }
            }
        }),
    )
}
