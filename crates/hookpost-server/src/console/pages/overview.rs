//! How a tenant or an app is doing. Each figure leads to its deliveries.

use super::prelude::*;
use super::{apps, backlog};
use crate::console::messages::grouped;
use crate::console::view::chart::{Measure, chart, deliveries_during};
use hookpost_service::input::Paging;
use hookpost_service::overview::{Overview, Period, Step, Top};

/// As the URL names it, how it is cut, and how the axis writes its times.
const PERIODS: [(&str, Period, &str); 3] = [
    ("day", Period { steps: 24, hours_per_step: 1 }, "clock"),
    ("week", Period { steps: 28, hours_per_step: 6 }, "day"),
    ("month", Period { steps: 30, hours_per_step: 24 }, "day"),
];
const REFRESH_SECONDS: u32 = 10;

pub fn routes() -> Routes {
    Routes::new().route("/", show(page))
}

async fn page(v: V) -> Result<Reply> {
    if !v.is_in_app()
        && v.service.apps.list(&v.tenant().await?, &Paging::default()).await?.items.is_empty()
    {
        let welcome = empty(&v, "no-apps", apps::new_app_link(&v));
        return Ok(Page::new("overview", v.t("nav-overview"), welcome).into());
    }
    let chosen = PERIODS.into_iter().find(|(name, ..)| *name == v.query.get("period"));
    let (chosen, period, time_style) = chosen.unwrap_or(PERIODS[0]);
    let overview = v.service.overviews.get(v.owner().await?.reader(), period).await?;
    let periods = html! {
        nav.segments aria-label=(v.t("period")) {
            @for (name, ..) in PERIODS {
                a href={ (v.path) "?period=" (name) } aria-current=[(name == chosen).then_some("true")] {
                    (v.named("period", name))
                }
            }
        }
    };
    let content = html! {
        div.charts { @for measure in Measure::ALL { (chart(&v, measure, &overview.steps, time_style)) } }
        (figures(&v, &overview.steps))
        div.pair { (failing(&v, &overview)) (circuits(&v, &overview)) }
        @let all = html! {
            a href=(v.here("/backlog")) { (v.count("pending-count", overview.pending_count)) }
        };
        (card_with(v.t("nav-backlog"), all, worst(&v, &overview.backlogs, "no-backlog", |items| {
            backlog::rows(&v, items)
        })))
    };
    let body = live("overview", Some(REFRESH_SECONDS), content);
    Ok(Page::new("overview", v.t("nav-overview"), body).actions(periods).into())
}

fn figures(v: &Visit, steps: &[Step]) -> Markup {
    let columns =
        ["field-since", "chart-volume", "status-FAILED", "chart-success-rate", "chart-duration"];
    html! {
        details.folded {
            summary { (v.t("chart-as-table")) }
            (table(v, &columns, html! {
                @for step in steps.iter().rev() {
                    tr {
                        td { a href=(deliveries_during(v, step)) { (time_as("minute", step.since)) } }
                        td.number { (Measure::Volume.text(step.totals)) }
                        td.number { (grouped(step.totals.failed as u64)) }
                        td.number { (Measure::SuccessRate.text(step.totals)) }
                        td.number { (Measure::Duration.text(step.totals)) }
                    }
                }
            }))
        }
    }
}

/// `calm` names the message for when there is none.
fn worst<T>(v: &Visit, worst: &Top<T>, calm: &str, draw: impl FnOnce(&[T]) -> Markup) -> Markup {
    let unnamed = worst.count.saturating_sub(worst.items.len());
    html! {
        @if worst.items.is_empty() { p.calm { (v.t(calm)) } } @else { (draw(&worst.items)) }
        @if unnamed > 0 { p.muted { (v.count("and-more", unnamed as u64)) } }
    }
}

fn failing(v: &Visit, overview: &Overview) -> Markup {
    card(
        v.t("failing-endpoints"),
        worst(v, &overview.failing, "none-failing", |items| {
            html! {
                ul.rows {
                    @for (app, endpoint) in items {
                        li {
                            div {
                                a href=(v.in_app(app, format!("/deliveries?endpointId={}", endpoint.endpoint_id))) {
                                    (short_url(&endpoint.callback_url))
                                }
                                @if !v.is_in_app() { span.under { (app) } }
                            }
                            (badge(Tone::Bad, v.count("failures-in-a-row", endpoint.failure_count.into())))
                        }
                    }
                }
            }
        }),
    )
}

fn circuits(v: &Visit, overview: &Overview) -> Markup {
    card(
        v.t("open-circuits"),
        worst(v, &overview.circuits, "none-open", |items| {
            html! {
                ul.rows {
                    @for (circuit, endpoint) in items {
                        @let pending = Values::default().with_any("endpointId", endpoint.as_ref().map(|one| &one.endpoint_id));
                        @let deliveries = pending.with("status", "PENDING").link(&v.in_app(&circuit.app_id, "/deliveries"));
                        li {
                            div {
                                a href=(deliveries) {
                                    @match endpoint {
                                        Some(endpoint) => (short_url(&endpoint.callback_url)),
                                        None => (v.t("all-subscriptions")),
                                    }
                                }
                                span.under { (circuit.app_id) " · " (states::next_probe(v, circuit.open_until)) }
                            }
                            @if v.is_developer() { (action(v.in_app(&circuit.app_id, "/circuit/reset"), v.t("reset-circuit"))) }
                        }
                    }
                }
            }
        }),
    )
}
