//! The dashboard of a tenant or an app. Each figure links to the rows that it counts.

use super::{apps, backlog, tenants};
use crate::console::context::ViewContext;
use crate::console::handler::{Routes, get};
use crate::console::messages::format_count;
use crate::console::reply::Reply;
use crate::console::request::PageRequest;
use crate::console::view::chart::{Measure, attempts_in, chart};
use crate::console::view::components::{
    card, card_with, empty_state, live_region, short_url, table, time_as,
};
use crate::console::view::page::Page;
use crate::console::view::states;
use hookpost_core::access::Role;
use hookpost_core::calendar::{Steps, TimeZone};
use hookpost_service::OpenCircuit;
use hookpost_service::access::Member;
use hookpost_service::endpoints::EndpointView;
use hookpost_service::error::Result;
use hookpost_service::input::Paging;
use hookpost_service::overview::{Failing, Overview, Step, Top};
use maud::{Markup, html};
use std::sync::Arc;

/// For each time range: its name in the URL, its steps, and the time style of the chart's axis.
const PERIODS: [(&str, Steps, &str); 3] = [
    ("day", Steps { count: 24, hours: 1 }, "clock"),
    ("week", Steps { count: 28, hours: 6 }, "day"),
    ("month", Steps { count: 30, hours: 24 }, "day"),
];
const REFRESH_SECONDS: u32 = 10;
/// The length of each list, until the user asks for more.
const LISTED: usize = 8;
const MAX_LISTED: usize = 1000;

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
    let boundaries = TimeZone::named(&req.browser.time_zone).boundaries(period, cx.now);
    let listed = if cx.url.query.has("more") { MAX_LISTED } else { LISTED };
    let scope = req.log_scope().await?;
    let overview = req.services.overviews.get(scope.read_scope(), &boundaries, listed).await?;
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
        @if overview.disabled.count > 0 {
            (card(cx.t("disabled-endpoints"), top_list(cx, &overview.disabled, "none-failing", |items| disabled(cx, items))))
        }
        @let all = html! {
            a href=(cx.url.here("/deliveries?status=PENDING")) { (cx.t_count("pending-count", overview.pending_count)) }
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
                        @let link = |succeeded, text| html! { td.number { a href=(attempts_in(cx, step, succeeded)) { (text) } } };
                        td { (time_as("minute", step.since)) }
                        (link(None, Measure::Volume.text(step.totals)))
                        (link(Some(false), format_count(step.totals.failed as u64)))
                        (link(None, Measure::SuccessRate.text(step.totals)))
                        (link(None, Measure::Duration.text(step.totals)))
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
        @if others > 0 {
            @let more = cx.url.persistent_query().with("more", "on").link(&cx.url.path);
            p { a href=[(!cx.url.query.has("more")).then_some(more)] { (cx.t_count("and-more", others as u64)) } }
        }
    }
}

/// Renders an endpoint's name as a link to its page, with what tells it from others.
fn endpoint_link(cx: &ViewContext, Failing { app_id, endpoint, .. }: &Failing) -> Markup {
    html! {
        a href=(cx.url.in_app(app_id, format!("/endpoints/{}", endpoint.endpoint_id))) {
            (short_url(&states::endpoint_name(cx, endpoint)))
        }
        (states::endpoint_notes(cx, app_id, endpoint.description.as_ref(), &endpoint.endpoint_id))
    }
}

fn failing(cx: &ViewContext, overview: &Overview) -> Markup {
    let row = |one: &Failing| {
        html! { li { div { (endpoint_link(cx, one)) } (states::failure_streak(cx, &one.app_id, &one.endpoint)) } }
    };
    let list = |items: &[Failing]| html! { ul.rows { @for one in items { (row(one)) } } };
    card(cx.t("failing-endpoints"), top_list(cx, &overview.failing, "none-failing", list))
}

fn disabled(cx: &ViewContext, items: &[Failing]) -> Markup {
    html! {
        ul.rows {
            @for one in items {
                li { div { (endpoint_link(cx, one)) } (states::cause_of_disabling(cx, one.disabled_because)) }
            }
        }
    }
}

fn circuits(cx: &ViewContext, overview: &Overview) -> Markup {
    let row = |(circuit, endpoint): &(OpenCircuit, EndpointView)| {
        let (name, page) = match (circuit.is_shared, endpoint.subscribed_type()) {
            (true, Some(_)) => (html! { (cx.t("all-subscriptions")) }, "/subscriptions".into()),
            (true, None) => {
                (html! { (cx.t_name("all-of-profile", &endpoint.profile)) }, "/endpoints".into())
            }
            (false, _) => (
                short_url(&states::endpoint_name(cx, endpoint)),
                format!("/endpoints/{}", endpoint.endpoint_id),
            ),
        };
        html! {
            li {
                div {
                    a href=(cx.url.in_app(&circuit.app_id, page)) { (name) }
                    @let only = (!circuit.is_shared).then_some(endpoint);
                    @if only.is_some() {
                        (states::endpoint_notes(cx, &circuit.app_id, endpoint.description.as_ref(), &endpoint.endpoint_id))
                    } @else { span.under { (circuit.app_id) } }
                    span.under { (states::next_probe(cx, circuit.open_until, only)) }
                }
                (states::reset_button(cx, &circuit.app_id, &endpoint.endpoint_id))
            }
        }
    };
    let list = |items: &[_]| html! { ul.rows { @for one in items { (row(one)) } } };
    card(cx.t("open-circuits"), top_list(cx, &overview.circuits, "none-open", list))
}
