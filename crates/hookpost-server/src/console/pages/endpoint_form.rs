//! The form that creates or edits an endpoint.

use super::backlog::{CANCEL_UNMATCHED, cancel_unmatched, saved_message};
use super::secret::secret_page;
use super::{
    endpoint_controls, endpoint_credentials, endpoint_sources, event_types, filter_preview,
    transformation_editor,
};
use crate::console::context::ViewContext;
use crate::console::edit::Edit;
use crate::console::handler::{Routes, get, post};
use crate::console::reply::Reply;
use crate::console::request::PageRequest;
use crate::console::url::encode_segment;
use crate::console::values::Values;
use crate::console::view::form::Form;
use crate::console::view::page::Page;
use hookpost_core::access::Role;
use hookpost_core::delivery_method::EndpointKind;
use hookpost_core::endpoint::TypePattern;
use hookpost_core::secret::Secret;
use hookpost_service::access::{AppScope, Portal};
use hookpost_service::endpoints::{EndpointFields, EndpointView};
use hookpost_service::error::{Error, Result};
use maud::{Markup, html};
use std::collections::BTreeMap;
use std::sync::Arc;

pub fn routes() -> Routes {
    let blank = async |req: Arc<PageRequest>| {
        let scope = req.app::<Portal>().await?;
        let values = req.cx.url.query.only(&["kind"]).with("profile", scope.default_profile());
        page(&req, Form::new(values)).await
    };
    Routes::new()
        .route("/endpoints/new", get(blank).merge(post(save)))
        .route("/endpoints/{id}/edit", get(edit).merge(post(save)))
}

fn is_new(cx: &ViewContext) -> bool {
    cx.url.id().is_empty()
}

async fn edit(req: Arc<PageRequest>) -> Result<Reply> {
    let endpoint = req.services.endpoints.get(&req.app().await?, req.cx.url.id()).await?;
    page(&req, Form::editing(values_of(endpoint))).await
}

fn values_of(endpoint: EndpointView) -> Values {
    let types = endpoint.event_types.iter().filter(|&pattern| *pattern != TypePattern::All);
    let headers = endpoint.headers.iter().map(|(name, mask)| format!("{name}: {mask}\n"));
    let values =
        endpoint_credentials::add_values(endpoint_controls::values_of(&endpoint), &endpoint);
    transformation_editor::add_values(endpoint_sources::add_values(values, &endpoint), &endpoint)
        .with("kind", endpoint.kind)
        .with_optional("callbackUrl", endpoint.callback_url.as_ref())
        .with_optional("description", endpoint.description.as_ref())
        .with("eventTypes", types.map(ToString::to_string).collect::<Vec<_>>().join(", "))
        .with("headers", headers.collect::<String>())
        .with_optional("customerManaged", endpoint.customer_managed.then_some(true))
        .with_optional("internal", endpoint.internal.then_some(true))
}

async fn page(req: &PageRequest, form: Form) -> Result<Reply> {
    page_with(req, form, Previews::default()).await
}

/// The results of trying what the form has, without saving it.
#[derive(Default)]
struct Previews {
    filter: Markup,
    transformation: Markup,
}

/// Returns `None` unless the form was submitted to try something.
async fn previews(req: &PageRequest, scope: &AppScope<Portal>) -> Result<Option<Previews>> {
    let mut previews = Previews::default();
    if filter_preview::is_requested(&req.form) {
        previews.filter = filter_preview::run(req, scope).await?;
    } else if transformation_editor::is_requested(&req.form) {
        previews.transformation = transformation_editor::run(req, scope).await?;
    } else {
        return Ok(None);
    }
    Ok(Some(previews))
}

fn is_pull(values: &Values) -> bool {
    values.get("kind").parse() == Ok(EndpointKind::Pull)
}

async fn page_with(req: &PageRequest, form: Form, previews: Previews) -> Result<Reply> {
    let cx = &req.cx;
    let scope = req.app::<Portal>().await?;
    let profiles = match cx.session.is_customer() {
        true => req.services.profiles.offered(&scope),
        false => req.services.profiles.list(scope.caller()).await?,
    };
    let has_choice = profiles.len() > 1;
    let profiles =
        profiles.into_iter().map(|profile| (profile.name.to_string(), profile.name.to_string()));
    let suggestions = event_types::suggestions(req).await?;
    let sources = endpoint_sources::options(req).await?;
    let uses_any = |names: &[&str]| names.iter().any(|name| form.values.has(name));
    let is_pull = is_pull(&form.values);
    let submit = if is_new(cx) { cx.t("create") } else { cx.t("save") };
    let body = form.post(cx, &cx.url.current(), submit, |f| {
        html! {
            // Pressing Enter activates a form's first button, which must not be one that only tries
            // something.
            button.visually-hidden tabindex="-1" aria-hidden="true" {}
            @if is_pull {
                input type="hidden" name="kind" value=(EndpointKind::Pull);
            } @else {
                (f.field("callbackUrl").required().text())
            }
            (f.field("description").text())
            (f.field("eventTypes").multi_select(suggestions))
            (endpoint_sources::field(f, &form.values, sources))
            @if is_new(cx) && has_choice { (f.field("profile").select(profiles)) }
            (f.collapsible(cx.t("delivery-controls"), endpoint_controls::are_used(&form.values), || {
                html! { (endpoint_controls::fields(cx, f, is_pull)) (previews.filter) }
            }))
            (transformation_editor::fields(cx, f, &form.values, is_pull, previews.transformation))
            @if !is_pull { (endpoint_credentials::fields(cx, f, &form.values)) }
            (f.collapsible(cx.t("more-settings"), uses_any(&["headers", "secret", "internal"]), || html! {
                (f.field("headers").textarea(3))
                @if is_new(cx) { (f.field("secret").variant("import").text()) }
                @if cx.session.is_developer() { (f.field("customerManaged").checkbox()) }
                @if cx.session.has_role(Role::Admin) && !is_pull { (f.field("internal").checkbox()) }
            }))
            @if !is_new(cx) { (f.field(CANCEL_UNMATCHED).checkbox()) }
        }
    });
    let page = if is_new(cx) {
        let page = match is_pull {
            true => Page::new("endpoints", cx.t("new-pull-endpoint"), body)
                .lead(cx.t("new-pull-endpoint.help")),
            false => Page::new("endpoints", cx.t("new-endpoint"), body),
        };
        page.back(cx.url.here("/endpoints"), cx.t("nav-endpoints"))
    } else {
        let page =
            Page::new("endpoints", cx.t("edit-endpoint"), body).lead(cx.t("edit-endpoint.help"));
        page.back(cx.url.item("endpoints"), cx.t("field-endpointId"))
    };
    Ok(page.status(form.status()).into())
}

async fn save(req: Arc<PageRequest>) -> Result<Reply> {
    let cx = &req.cx;
    let scope = req.app::<Portal>().await?;
    match previews(&req, &scope).await {
        Ok(None) => {}
        Ok(Some(previews)) => return page_with(&req, Form::new(req.form.clone()), previews).await,
        Err(error) => return page(&req, Form::with_error(&req.form, error)).await,
    }
    let stored = if is_new(cx) {
        None
    } else {
        Some(req.services.endpoints.get(&scope.reader(), cx.url.id()).await?)
    };
    // Credentials and the exemption from SSRF protection are meant for the URL that the form
    // showed. They must not be saved for a URL that someone else has set since.
    let edit = Edit::new(&req.form, stored.map(values_of))
        .depending_on("callbackUrl", &["headers", "internal", "auth", "tls", "transformation"]);
    let mut cancelled = None;
    let saved = async {
        if is_new(cx) {
            req.services.endpoints.create(&scope, read_request(&req, &edit)?).await
        } else {
            let (endpoint, count) = patch(&req, &scope, read_request(&req, &edit)?).await?;
            cancelled = count;
            Ok(endpoint)
        }
    };
    match (saved.await, cx.url.query.non_empty("event")) {
        (Err(error), _) => page(&req, Form::from_failed_edit(&edit, error)).await,
        (Ok(endpoint), _) if is_new(cx) => {
            let secret = endpoint.secret.as_deref().unwrap_or_default();
            Ok(secret_page(&req, cx.t("endpoint-created"), &endpoint, secret).into())
        }
        // The user came here from an event whose delivery failed, so they are sent back to it.
        (Ok(_), Some(event)) => Ok(Reply::done(
            &cx.url.here(format!("/events/{}", encode_segment(event))),
            "endpoint-fixed",
        )),
        (Ok(_), None) => Ok(Reply::done(&cx.url.item("endpoints"), saved_message(cancelled))),
    }
}

/// Saves the changes, and returns how many deliveries it cancelled if the user asked for that.
async fn patch(
    req: &PageRequest,
    scope: &AppScope<Portal>,
    mut request: EndpointFields,
) -> Result<(EndpointView, Option<usize>)> {
    let (endpoints, id) = (&req.services.endpoints, req.cx.url.id());
    if !req.form.has(CANCEL_UNMATCHED) {
        return Ok((endpoints.patch(scope, id, request).await?, None));
    }
    // A pause must end last, or the deliveries would be sent before they are cancelled.
    let has_new_pause = request.paused_until.flatten().is_some();
    let paused_until = request.paused_until.take_if(|_| !has_new_pause);
    let endpoint = endpoints.patch(scope, id, request).await?;
    let count = cancel_unmatched(req, scope, Some(endpoint.endpoint_id)).await?;
    let pause = EndpointFields { paused_until, ..EndpointFields::default() };
    Ok((endpoints.patch(scope, id, pause).await?, Some(count)))
}

fn read_request(req: &PageRequest, edit: &Edit<'_>) -> Result<EndpointFields> {
    let changes = edit.changes()?;
    let mut request = EndpointFields {
        kind: req.form.optional("kind")?,
        description: changes.get("description", Values::optional)?,
        event_types: changes.get("eventTypes", Values::list)?,
        source_ids: changes.get("sourceIds", Values::list)?,
        profile: changes.get("profile", Values::optional)?.flatten(),
        secret: changes.get("secret", Values::optional)?.flatten(),
        customer_managed: changes.get("customerManaged", Values::checkbox)?,
        headers: changes.get("headers", parse_headers)?.map(Some),
        ..EndpointFields::default()
    };
    if !is_pull(&req.form) {
        request.callback_url = changes.get("callbackUrl", Values::parse)?.map(Some);
        endpoint_credentials::read(&changes, &mut request)?;
    }
    endpoint_controls::read(&changes, &mut request)?;
    transformation_editor::read(&changes, &mut request)?;
    // Only an admin's form has this checkbox. For anyone else, its absence does not mean "off".
    if (req.cx.session.has_role(Role::Admin) && !is_pull(&req.form)) || req.form.has("internal") {
        request.internal = changes.get("internal", Values::checkbox)?;
    }
    Ok(request)
}

/// Parses a field that has one `Name: value` header on each line.
fn parse_headers(form: &Values, field: &str) -> Result<BTreeMap<String, Option<Secret>>> {
    let mut headers = BTreeMap::new();
    let lines = form.get(field).lines().zip(1..);
    for (line, number) in lines.filter(|(line, _)| !line.trim().is_empty()) {
        let invalid = |reason| Error::invalid(field, reason);
        let (name, value) = line
            .split_once(':')
            .ok_or_else(|| invalid(format!("line {number} must be Name: value")))?;
        if headers.insert(name.trim().into(), Some(Secret::new(value.trim()))).is_some() {
            return Err(invalid(format!("line {number} repeats a header name")));
        }
    }
    Ok(headers)
}
