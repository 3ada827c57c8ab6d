//! The part of an endpoint's form that edits its transformation, and tries it without saving.

use crate::console::context::ViewContext;
use crate::console::edit::Changes;
use crate::console::request::PageRequest;
use crate::console::values::Values;
use crate::console::view::body;
use crate::console::view::components::{Tone, badge, notice, property};
use crate::console::view::error::server_message;
use crate::console::view::form::Fields;
use crate::console::view::timeline::transformed_request;
use hookpost_core::secret::Secret;
use hookpost_core::transformation::Preset;
use hookpost_service::access::{AppScope, Portal};
use hookpost_service::endpoints::{EndpointFields, EndpointView, TransformationFields};
use hookpost_service::error::{Error, Result};
use hookpost_service::transformation_trials::{TransformationTrial, TransformedEvent};
use maud::{Markup, html};

const BUTTON_NAME: &str = "tryTransformation";

/// Adds the values that the fields have when the endpoint's form is opened.
pub fn add_values(values: Values, endpoint: &EndpointView) -> Values {
    let Some(transformation) = &endpoint.transformation else { return values };
    values
        .with_optional("transformation.code", transformation.code.as_ref())
        .with_optional("transformation.preset", transformation.preset)
        .with_optional("transformation.secret", transformation.secret.as_ref())
}

/// Renders the form's section. A pull endpoint has no chat service to make messages for.
pub fn fields(
    cx: &ViewContext,
    f: &Fields<'_>,
    values: &Values,
    is_pull: bool,
    preview: Markup,
) -> Markup {
    let presets = Preset::ALL.map(|preset| (preset.to_string(), cx.label("preset", preset)));
    let is_used = values.has("transformation.code") || values.has("transformation.preset");
    f.collapsible(cx.t("field-transformation"), is_used, || html! {
        @if !is_pull {
            div.pair {
                (f.field("transformation.preset").select([(String::new(), cx.t("no-preset"))].into_iter().chain(presets)))
                (f.field("transformation.secret").text())
            }
        }
        (f.field("transformation.code").textarea(12))
        (f.field("body").textarea(3))
        div.actions { button name=(BUTTON_NAME) value="true" formnovalidate { (cx.t("try-transformation")) } }
        (preview)
    })
}

fn parse(form: &Values) -> Result<Option<TransformationFields>> {
    // It is not trimmed, so that the line in an error is the one that the editor shows.
    let code = form
        .has("transformation.code")
        .then(|| form.raw("transformation.code").replace("\r\n", "\n"));
    let preset = form.optional("transformation.preset")?;
    // The stored secret goes with the preset that has been removed.
    let secret = form.optional::<Secret>("transformation.secret")?;
    let secret = secret.filter(|secret| preset.is_some() || !secret.is_mask());
    if preset.is_none() && secret.is_some() {
        return Err(Error::missing("transformation.preset"));
    }
    if preset.is_some() && code.is_some() {
        return Err(Error::invalid("transformation.preset", "can't be combined with a script"));
    }
    let is_set = code.is_some() || preset.is_some();
    Ok(is_set.then_some(TransformationFields { code, preset, secret }))
}

/// Parses the transformation into `request`, if one of its fields or the URL was edited.
pub fn read(changes: &Changes<'_>, request: &mut EndpointFields) -> Result<()> {
    request.transformation = changes.get_along_with("transformation", "callbackUrl", parse)?;
    Ok(())
}

/// Returns whether the form was submitted to try the transformation.
pub fn is_requested(form: &Values) -> bool {
    form.has(BUTTON_NAME)
}

/// Runs the submitted transformation, and renders each input beside its output.
pub async fn run(req: &PageRequest, scope: &AppScope<Portal>) -> Result<Markup> {
    let cx = &req.cx;
    let trial = TransformationTrial {
        transformation: parse(&req.form)?.ok_or_else(|| Error::missing("transformation.code"))?,
        body: req.form.json("body")?,
        event_type: None,
        event_types: req.form.list("eventTypes")?,
    };
    let tried = req.services.transformation_trials.run(scope, trial).await?.items;
    Ok(html! {
        div.stack #transformed tabindex="-1" autofocus {
            @if tried.is_empty() { (notice(Tone::Info, html! { (cx.t("nothing-to-transform")) })) }
            @for event in &tried { (side_by_side(cx, event)) }
        }
    })
}

fn side_by_side(cx: &ViewContext, event: &TransformedEvent) -> Markup {
    html! {
        div.pair {
            div.stack { strong { (cx.t("transformation-input")) " " code { (event.event_type) } } (body::readable(&event.input)) }
            div.stack {
                strong { (cx.t("transformation-output")) }
                @if let Some(output) = &event.output { (transformed_request(cx, output)) }
                @if event.cancelled { p { (badge(Tone::Plain, cx.t("reason-FILTERED"))) } }
                @if let Some(error) = &event.error { (notice(Tone::Bad, server_message(cx, &error.message))) }
            }
        }
    }
}

/// Renders it for the list of settings on the endpoint's page.
pub fn summary(cx: &ViewContext, endpoint: &EndpointView) -> Markup {
    html! {
        @if let Some(transformation) = &endpoint.transformation {
            @let name = transformation.preset.map_or_else(|| cx.t("field-transformation-code"), |it| cx.label("preset", it));
            (property(cx.t("field-transformation"), name))
        }
    }
}
