//! The preview step that bulk replay and recovery share. A replay starts only with the values that
//! were previewed.
//!
//! The preview and its Start button are inside the form. If the user changes a field after the
//! preview, the new value is submitted too, and leads to a new preview.

use crate::console::context::ViewContext;
use crate::console::request::PageRequest;
use crate::console::values::Values;
use crate::console::view::components::{Tone, notice};
use crate::console::view::form::{Fields, Form};
use hookpost_core::replay::Skipped;
use hookpost_core::time::Timestamp;
use hookpost_service::replays::DryRun;
use maud::{Markup, html};

/// A preview that the user has confirmed.
pub struct Confirmed {
    pub count: u64,
    pub as_of: Timestamp,
}

/// Returns the preview that the user confirmed, if Start was pressed and `selection` is the one that
/// was previewed.
///
/// A selection is the form's parsed values written out again, so that two spellings of one time are
/// equal.
pub fn confirmed_preview(form: &Values, selection: &Values) -> Option<Confirmed> {
    (form.has("confirmed") && form.get("counted") == selection.encoded()).then_some(Confirmed {
        count: form.get("count").parse().ok()?,
        as_of: form.get("asOf").parse().ok()?,
    })
}

/// Renders the form. The preview comes after the form's own button, so that pressing Enter previews
/// and never starts the replay.
pub fn preview_form(
    req: &PageRequest,
    form: &Form,
    render: impl FnOnce(&Fields<'_>) -> Markup,
    count: Option<Markup>,
) -> Markup {
    let cx = &req.cx;
    html! {
        form.fields method="post" action=(cx.url.current()) {
            (form.fields(cx, render))
            div.actions { button.primary[count.is_none()] { (cx.t("preview-replay")) } }
            @if let Some(count) = count {
                div tabindex="-1" autofocus {
                    (notice(Tone::Info, html! {
                        @if req.form.has("confirmed") { p { (cx.t("replay-previewed-again")) } }
                        (count)
                    }))
                }
            }
        }
    }
}

/// Renders the Start button, with hidden fields that record what was previewed.
pub fn start_button(selection: &Values, counted: &DryRun, label: String) -> Markup {
    html! {
        input type="hidden" name="counted" value=(selection.encoded());
        input type="hidden" name="count" value=(counted.count);
        input type="hidden" name="asOf" value=(counted.as_of);
        div.actions { button.primary name="confirmed" value="true" { (label) } }
    }
}

/// Renders the number of events that are skipped for each reason, and how to send them anyway.
pub fn skipped(cx: &ViewContext, skipped: Skipped) -> Markup {
    let reasons = [
        ("skipped-pending", skipped.pending),
        ("skipped-disabled", skipped.endpoint_disabled),
        ("skipped-succeeded", skipped.succeeded),
        ("skipped-cancelled", skipped.cancelled),
        ("skipped-filtered", skipped.filtered),
    ];
    html! {
        @for (key, count) in reasons.into_iter().filter(|(_, count)| *count > 0) {
            p { b { (cx.t_count(key, count)) } " " (cx.t(&format!("{key}.help"))) }
        }
    }
}
