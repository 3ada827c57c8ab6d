//! The overview's charts. The bars and lines are SVG, and the labels and links are HTML on top.

use super::components::{milliseconds, time_as};
use crate::console::context::ViewContext;
use crate::console::messages::format_count;
use crate::console::values::Values;
use hookpost_service::AttemptTotals;
use hookpost_service::overview::{Step, add_totals};
use maud::{Markup, html};

const HEIGHT: f64 = 100.0;
const STEP_WIDTH: f64 = 10.0;

/// The quantity that a chart shows.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Measure {
    Volume,
    SuccessRate,
    Duration,
}

impl Measure {
    pub const ALL: [Self; 3] = [Self::Volume, Self::SuccessRate, Self::Duration];

    pub fn name(self, cx: &ViewContext) -> String {
        match self {
            Self::Volume => cx.t("chart-volume"),
            Self::SuccessRate => cx.t("chart-success-rate"),
            Self::Duration => cx.t("chart-duration"),
        }
    }

    /// Returns `None` for a success rate or an average duration if there were no attempts.
    fn of(self, totals: AttemptTotals) -> Option<f64> {
        let attempts = (totals.succeeded + totals.failed) as f64;
        match self {
            Self::Volume => Some(attempts),
            _ if attempts == 0.0 => None,
            Self::SuccessRate => Some(100.0 * totals.succeeded as f64 / attempts),
            Self::Duration => Some(totals.duration_ms as f64 / attempts),
        }
    }

    fn format(self, value: f64) -> String {
        match self {
            Self::Volume => format_count(value as u64),
            // It is rounded down, so that 100% is shown only if nothing failed.
            Self::SuccessRate => format!("{}%", (value * 10.0).floor() / 10.0),
            Self::Duration => milliseconds(value.round() as u64),
        }
    }

    pub fn text(self, totals: AttemptTotals) -> String {
        self.of(totals).map_or("—".into(), |value| self.format(value))
    }
}

/// Returns the top of the axis: a round number that is at least `value`, and whose half is an
/// integer.
fn axis_max(value: f64) -> f64 {
    let power = 10_f64.powf(value.max(10.0).log10().floor());
    let candidates = [1.0, 2.0, 3.0, 4.0, 6.0, 8.0, 10.0].map(|factor| factor * power);
    candidates.into_iter().find(|&candidate| candidate >= value).unwrap_or(value)
}

/// Returns the URL of the attempts that a step counts, or of those with one outcome.
pub fn attempts_in(cx: &ViewContext, step: &Step, succeeded: Option<bool>) -> String {
    Values::default()
        .with_optional("succeeded", succeeded)
        .with("since", step.since)
        .with("until", step.until)
        .link(&cx.url.here("/attempts"))
}

pub fn chart(cx: &ViewContext, measure: Measure, steps: &[Step], time_style: &str) -> Markup {
    let (Some(first), Some(last)) = (steps.first(), steps.last()) else { return html! {} };
    let sum = steps.iter().map(|step| step.totals).fold(AttemptTotals::default(), add_totals);
    let whole = Step { since: first.since, until: last.until, totals: sum };
    let values: Vec<_> = steps.iter().map(|step| measure.of(step.totals)).collect();
    let top = match measure {
        Measure::SuccessRate => 100.0,
        _ => axis_max(values.iter().flatten().copied().fold(0.0, f64::max)),
    };
    let view_box = format!("0 0 {} {HEIGHT}", steps.len() as f64 * STEP_WIDTH);
    html! {
        section.card.chart {
            h2 { (measure.name(cx)) }
            p.figure {
                a.main href=(attempts_in(cx, &whole, None)) { strong { (measure.text(sum)) } }
                @if measure == Measure::Volume && sum.failed > 0 {
                    a.legend href=(attempts_in(cx, &whole, Some(false))) { (cx.t_count("failed-count", sum.failed as u64)) }
                }
            }
            // The table below the charts has the same figures and links, for keyboards and screen
            // readers.
            div.plot aria-hidden="true" {
                div.scale { @for share in [1.0, 0.5, 0.0] { span { (measure.format(top * share)) } } }
                div.canvas {
                    svg viewBox=(view_box) preserveAspectRatio="none" {
                        @if measure == Measure::Volume { (bars(cx, steps, top)) } @else { (line(&values, top)) }
                    }
                    @for step in steps {
                        a href=(attempts_in(cx, step, None)) tabindex="-1" {
                            span.tip { (time_as("minute", step.since)) strong { (measure.text(step.totals)) } }
                        }
                    }
                }
                div.axis {
                    @for step in [steps.first(), steps.get(steps.len() / 2), steps.last()].into_iter().flatten() {
                        (time_as(time_style, step.since))
                    }
                }
            }
        }
    }
}

fn bars(cx: &ViewContext, steps: &[Step], top: f64) -> Markup {
    // A bar has a minimum height, so that one failure among thousands is still visible.
    let height = |count: i64| if count == 0 { 0.0 } else { (count as f64 / top * HEIGHT).max(1.0) };
    html! {
        @for (index, step) in steps.iter().enumerate() {
            @let (x, failed) = (index as f64 * STEP_WIDTH + 1.5, step.totals.failed);
            @let (good, bad) = (height(step.totals.succeeded), height(failed));
            @let rect = |class, y: f64, height: f64| html! {
                rect class=(class) x=(x) y=(format!("{y:.1}")) width="7" height=(format!("{height:.1}")) {}
            };
            (rect("succeeded", HEIGHT - good, good))
            @if failed > 0 {
                a href=(attempts_in(cx, step, Some(false))) tabindex="-1" {
                    title { (cx.t_count("failed-count", failed as u64)) }
                    (rect("failed", HEIGHT - good - bad, bad))
                }
            }
        }
    }
}

/// Renders a line that has a gap wherever there were no attempts. An isolated point is a dot.
fn line(values: &[Option<f64>], top: f64) -> Markup {
    let segment = |(index, value): (usize, &Option<f64>)| {
        let (x, y) = ((index as f64 + 0.5) * STEP_WIDTH, HEIGHT - (*value)? / top * HEIGHT);
        let is_connected = index > 0 && values[index - 1].is_some();
        Some(if is_connected { format!("L{x} {y:.1}") } else { format!("M{x} {y:.1}h0") })
    };
    let segments: Vec<_> = values.iter().enumerate().filter_map(segment).collect();
    html! { path.dot[segments.len() == 1] d=(segments.concat()) {} }
}
