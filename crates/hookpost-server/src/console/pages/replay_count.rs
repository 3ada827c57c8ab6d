//! The form that counts a replay first, and starts it only with the fields that it counted.
//!
//! The count and its button are part of the form, so a field that is changed afterwards is sent
//! too, and leads to a new count.

use super::prelude::*;
use crate::console::view::form::Fields;
use hookpost_core::replay::Skipped;
use hookpost_core::time::Timestamp;
use hookpost_service::replays::DryRun;

/// A count that the user has confirmed.
pub struct Confirmed {
    pub count: u64,
    pub as_of: Timestamp,
}

/// Returns the preview that the user confirmed, if Start was pressed and `selection` is the one that
/// was previewed.
///
/// A selection is the form's parsed values written out again, so that two spellings of one time are
/// equal.
pub fn confirmed_count(form: &Values, selection: &Values) -> Option<Confirmed> {
    (form.has("confirmed") && form.get("counted") == selection.encoded()).then_some(Confirmed {
        count: form.get("count").parse().ok()?,
        as_of: form.get("asOf").parse().ok()?,
    })
}

/// `count` follows the form's own button, so that Enter counts and never starts.
pub fn counting_form(
    v: &Visit,
    form: &Form,
    draw: impl FnOnce(&Fields<'_>) -> Markup,
    count: Option<Markup>,
) -> Markup {
    html! {
        form.fields method="post" action=(v.path) {
            (form.fields(v, draw))
            div.actions { button.primary[count.is_none()] { (v.t("count-replay")) } }
            @if let Some(count) = count {
                div tabindex="-1" autofocus {
                    (notice(Tone::Info, html! {
                        @if v.form.has("confirmed") { p { (v.t("replay-counted-again")) } }
                        (count)
                    }))
                }
            }
        }
    }
}

pub fn start_button(selection: &Values, counted: &DryRun, label: String) -> Markup {
    html! {
        input type="hidden" name="counted" value=(selection.encoded());
        input type="hidden" name="count" value=(counted.count);
        input type="hidden" name="asOf" value=(counted.as_of);
        div.actions { button.primary name="confirmed" value="true" { (label) } }
    }
}

/// What is left out, and what to do about each.
pub fn skipped(v: &Visit, skipped: Skipped) -> Markup {
    let reasons = [
        ("skipped-pending", skipped.pending),
        ("skipped-disabled", skipped.endpoint_disabled),
        ("skipped-succeeded", skipped.succeeded),
        ("skipped-cancelled", skipped.cancelled),
        ("skipped-filtered", skipped.filtered),
    ];
    html! {
        @for (key, count) in reasons.into_iter().filter(|(_, count)| *count > 0) {
            p { b { (v.count(key, count)) } " " (v.t(&format!("{key}.help"))) }
        }
    }
}
