//! An endpoint's delivery controls, as they appear in its form and on its page.
//!
//! To add a control to the console, add an entry to [`CONTROLS`], and add the message `field-NAME`
//! to `forms.ftl` in each language. The endpoint's page uses the same label, unless the message has
//! a `.summary` attribute.

use super::filter_preview;
use crate::console::context::ViewContext;
use crate::console::edit::Changes;
use crate::console::values::Values;
use crate::console::view::components::{duration, names, property, time};
use crate::console::view::form::{Field, Fields};
use crate::console::view::states;
use hookpost_core::endpoint::Ordering;
use hookpost_core::labels::NameSet;
use hookpost_service::endpoints::{EndpointFields, EndpointView};
use hookpost_service::error::{Error, ForField, Result};
use hookpost_service::now;
use maud::{Markup, html};

/// Everything that the console knows about one delivery control.
struct Control {
    /// The name of the form field, which is also the name of the API's field.
    name: &'static str,
    /// The field's value when the control is off.
    off: &'static str,
    /// Whether the field may share a row with its neighbours.
    is_half_width: bool,
    /// Renders the form field.
    input: fn(&ViewContext, Field<'_>) -> Markup,
    /// Returns the text that the field is filled with when the endpoint is edited.
    value: fn(&EndpointView) -> Option<String>,
    /// Parses the field of the given name into the request, if it was edited.
    read: fn(&Changes<'_>, &str, &mut EndpointFields) -> Result<()>,
    /// Renders the value for the endpoint's page, or returns `None` to leave the control out.
    summary: fn(&ViewContext, &EndpointView) -> Option<Markup>,
}

const ONLY_FOR_PULL: &str = "deleteAfterIdleSeconds";

/// The controls, in the order in which they are shown.
const CONTROLS: &[Control] = &[
    Control {
        name: "ordering",
        off: "NONE",
        is_half_width: false,
        input: |cx, field| {
            let options = [Ordering::None, Ordering::Endpoint, Ordering::Resource];
            field.select(options.map(|option| (option.to_string(), cx.label("ordering", option))))
        },
        value: |endpoint| Some(endpoint.ordering.to_string()),
        read: |changes, name, request| {
            request.ordering = changes.get(name, Values::optional)?;
            Ok(())
        },
        summary: |cx, endpoint| Some(html! { (cx.label("ordering", endpoint.ordering)) }),
    },
    Control {
        name: "rateLimitPerSecond",
        off: "",
        is_half_width: true,
        input: |_, field| field.text(),
        value: |endpoint| Some(endpoint.rate_limit_per_second?.to_string()),
        read: |changes, name, request| {
            request.rate_limit_per_second = changes.get(name, Values::number)?;
            Ok(())
        },
        summary: |_, endpoint| Some(html! { (endpoint.rate_limit_per_second?) }),
    },
    Control {
        name: "maxConcurrency",
        off: "",
        is_half_width: true,
        input: |_, field| field.text(),
        value: |endpoint| Some(endpoint.max_concurrency?.to_string()),
        read: |changes, name, request| {
            request.max_concurrency = changes.get(name, Values::number)?;
            Ok(())
        },
        summary: |_, endpoint| Some(html! { (endpoint.max_concurrency?) }),
    },
    Control {
        name: "pausedUntil",
        off: "",
        is_half_width: true,
        input: |_, field| field.time(),
        value: |endpoint| Some(endpoint.paused_until.filter(|&until| until > now())?.to_string()),
        read: |changes, name, request| {
            request.paused_until = changes.get(name, Values::timestamp)?;
            if request.paused_until.flatten().is_some_and(|until| until <= now()) {
                return Err(Error::invalid(name, "must be in the future"));
            }
            Ok(())
        },
        summary: |cx, endpoint| states::paused_until(cx, endpoint).map(time),
    },
    Control {
        name: "disableAfterSeconds",
        off: "",
        is_half_width: true,
        input: |_, field| field.text(),
        value: |endpoint| Some(endpoint.disable_after_seconds?.to_string()),
        read: |changes, name, request| {
            request.disable_after_seconds = changes.get(name, Values::number)?;
            Ok(())
        },
        summary: |cx, endpoint| {
            Some(html! { (duration(cx, endpoint.disable_after_seconds?.into())) })
        },
    },
    Control {
        name: "expireAfterSeconds",
        off: "",
        is_half_width: true,
        input: |_, field| field.text(),
        value: |endpoint| Some(endpoint.expire_after_seconds?.to_string()),
        read: |changes, name, request| {
            request.expire_after_seconds = changes.get(name, Values::number)?;
            Ok(())
        },
        summary: |cx, endpoint| {
            Some(html! { (duration(cx, endpoint.expire_after_seconds?.into())) })
        },
    },
    Control {
        name: ONLY_FOR_PULL,
        off: "",
        is_half_width: true,
        input: |_, field| field.text(),
        value: |endpoint| Some(endpoint.delete_after_idle_seconds?.to_string()),
        read: |changes, name, request| {
            request.delete_after_idle_seconds = changes.get(name, Values::number)?;
            Ok(())
        },
        summary: |cx, endpoint| {
            Some(html! { (duration(cx, endpoint.delete_after_idle_seconds?.into())) })
        },
    },
    Control {
        name: "channels",
        off: "",
        is_half_width: false,
        input: |_, field| field.text(),
        value: |endpoint| Some(Vec::from_iter(endpoint.channels.as_ref()?.iter()).join(", ")),
        read: |changes, name, request| {
            let parse = |form: &Values, name: &str| {
                form.words(name).map(NameSet::new).transpose().for_field(name)
            };
            request.channels = changes.get(name, parse)?;
            Ok(())
        },
        summary: |_, endpoint| Some(names(endpoint.channels.as_ref()?)),
    },
    Control {
        name: "filter",
        off: "",
        is_half_width: false,
        input: |cx, field| html! { (field.textarea(4)) (filter_preview::button(cx)) },
        value: |endpoint| Some(endpoint.filter.as_ref()?.to_string()),
        read: |changes, name, request| {
            request.filter = changes.get(name, Values::nullable_json)?;
            Ok(())
        },
        summary: |_, endpoint| Some(html! { code { (endpoint.filter.as_ref()?) } }),
    },
];

/// Returns the values that the controls' fields have when the endpoint's form is opened.
pub fn values_of(endpoint: &EndpointView) -> Values {
    let add = |values: Values, control: &Control| {
        values.with_optional(control.name, (control.value)(endpoint))
    };
    CONTROLS.iter().fold(Values::default(), add)
}

/// Returns whether any control is turned on in the form.
pub fn are_used(values: &Values) -> bool {
    CONTROLS
        .iter()
        .any(|control| values.non_empty(control.name).is_some_and(|value| value != control.off))
}

/// Renders the controls' form fields.
pub fn fields(cx: &ViewContext, f: &Fields<'_>, is_pull: bool) -> Markup {
    html! {
        @for group in CONTROLS.chunk_by(|a, b| a.is_half_width == b.is_half_width) {
            @let shown = group.iter().filter(|control| is_pull || control.name != ONLY_FOR_PULL);
            @let inputs = html! { @for control in shown { ((control.input)(cx, f.field(control.name))) } };
            @if group[0].is_half_width { div.pair { (inputs) } } @else { (inputs) }
        }
    }
}

/// Parses the edited controls into `request`.
pub fn read(changes: &Changes<'_>, request: &mut EndpointFields) -> Result<()> {
    CONTROLS.iter().try_for_each(|control| (control.read)(changes, control.name, request))
}

/// Renders the controls for the list of settings on the endpoint's page.
pub fn summary(cx: &ViewContext, endpoint: &EndpointView) -> Markup {
    html! {
        @for control in CONTROLS {
            @if let Some(value) = (control.summary)(cx, endpoint) {
                @let key = format!("field-{}", control.name);
                (property(cx.optional(&format!("{key}.summary")).unwrap_or_else(|| cx.t(&key)), value))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::CONTROLS;
    use crate::console::messages::Language;

    #[test]
    fn every_control_has_a_label() {
        for control in CONTROLS {
            let key = format!("field-{}", control.name);
            assert!(Language::English.optional(&key).is_some(), "{key} has no message");
        }
    }
}
