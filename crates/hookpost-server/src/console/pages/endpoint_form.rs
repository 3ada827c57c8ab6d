//! Creating and editing an endpoint.

use super::prelude::*;
use super::{endpoint_controls, event_types, filter_preview};
use crate::console::view::secret::secret_page;
use hookpost_core::access::Role;
use hookpost_core::endpoint::TypePattern;
use hookpost_core::secret::Secret;
use hookpost_service::endpoints::{EndpointFields, EndpointView};
use hookpost_service::error::Error;
use std::collections::BTreeMap;

pub fn routes() -> Routes {
    let blank =
        async |v: V| page(&v, Form::of(Values::default().with("profile", "standard"))).await;
    Routes::new()
        .route("/endpoints/new", show(blank).merge(act(save)))
        .route("/endpoints/{id}/edit", show(edit).merge(act(save)))
}

fn is_new(v: &Visit) -> bool {
    v.id().is_empty()
}

async fn edit(v: V) -> Result<Reply> {
    let endpoint = v.service.endpoints.get(&v.app().await?, v.id()).await?;
    page(&v, Form::editing(values_of(endpoint))).await
}

fn values_of(endpoint: EndpointView) -> Values {
    let types = endpoint.event_types.iter().filter(|&pattern| *pattern != TypePattern::All);
    let headers = endpoint.headers.iter().map(|(name, mask)| format!("{name}: {mask}\n"));
    endpoint_controls::values_of(&endpoint)
        .with("callbackUrl", &endpoint.callback_url)
        .with_any("description", endpoint.description.as_ref())
        .with("eventTypes", types.map(ToString::to_string).collect::<Vec<_>>().join(", "))
        .with("headers", headers.collect::<String>())
        .with_any("internal", endpoint.internal.then_some(true))
}

async fn page(v: &Visit, form: Form) -> Result<Reply> {
    page_with(v, form, html! {}).await
}

async fn page_with(v: &Visit, form: Form, tried: Markup) -> Result<Reply> {
    let scope = v.app::<Portal>().await?;
    let profiles = v.service.profiles.list(scope.caller())?.into_iter();
    let profiles = profiles.map(|profile| (profile.name.to_string(), profile.name.to_string()));
    let offered = event_types::offered(v).await?;
    let uses_any = |names: &[&str]| names.iter().any(|name| form.values.has(name));
    let submit = if is_new(v) { v.t("create") } else { v.t("save") };
    let body = form.post(v, &v.address(), submit, |f| {
        html! {
            // Enter presses a form's first button, which must not be the one that tries the filter.
            button.unseen tabindex="-1" aria-hidden="true" {}
            (f.field("callbackUrl").required().text())
            (f.field("description").text())
            (f.field("eventTypes").several(offered))
            @if is_new(v) { (f.field("profile").choice(profiles)) }
            (f.folded(v.t("delivery-controls"), endpoint_controls::are_used(&form.values), || {
                html! { (endpoint_controls::fields(v, f)) (tried) }
            }))
            (f.folded(v.t("more-settings"), uses_any(&["headers", "secret", "internal"]), || html! {
                (f.field("headers").lines(3))
                @if is_new(v) { (f.field("secret").sense("import").text()) }
                @if v.has_role(Role::Admin) { (f.field("internal").check()) }
            }))
        }
    });
    let page = if is_new(v) {
        Page::new("endpoints", v.t("new-endpoint"), body)
            .back(v.here("/endpoints"), v.t("nav-endpoints"))
    } else {
        let page =
            Page::new("endpoints", v.t("edit-endpoint"), body).lead(v.t("edit-endpoint.help"));
        page.back(v.own_page("endpoints"), v.t("field-endpointId"))
    };
    Ok(page.status(form.status()).into())
}

async fn save(v: V) -> Result<Reply> {
    let scope = v.app().await?;
    if filter_preview::is_requested(&v.form) {
        return match filter_preview::run(&v, &scope).await {
            Ok(tried) => page_with(&v, Form::of(v.form.clone()), tried).await,
            Err(error) => page(&v, Form::refused(&v.form, error)).await,
        };
    }
    let stored =
        if is_new(&v) { None } else { Some(v.service.endpoints.get(&scope, v.id()).await?) };
    // A header's value, or the right to private addresses, is meant for the URL that was shown.
    let edit = Edit::new(&v.form, stored.map(values_of))
        .depending_on("callbackUrl", &["headers", "internal"]);
    let saved = async {
        if is_new(&v) {
            v.service.endpoints.create(&scope, read_request(&v, &edit)?).await
        } else {
            v.service.endpoints.patch(&scope, v.id(), read_request(&v, &edit)?).await
        }
    };
    match (saved.await, v.query.given("event")) {
        (Err(error), _) => page(&v, edit.refused(error)).await,
        (Ok(endpoint), _) if is_new(&v) => {
            let secret = endpoint.secret.as_deref().unwrap_or_default();
            Ok(secret_page(&v, v.t("endpoint-created"), &endpoint, secret)?.into())
        }
        // Back to the event whose failure led here.
        (Ok(_), Some(event)) => {
            Ok(Reply::done(&v.here(format!("/events/{}", segment(event))), "mended"))
        }
        (Ok(_), None) => Ok(Reply::done(&v.own_page("endpoints"), "saved")),
    }
}

fn read_request(v: &Visit, edit: &Edit<'_>) -> Result<EndpointFields> {
    let changes = edit.changes()?;
    let mut request = EndpointFields {
        callback_url: changes.get("callbackUrl", Values::parse)?.map(Some),
        description: changes.get("description", Values::optional)?,
        event_types: changes.get("eventTypes", Values::list)?,
        profile: changes.get("profile", Values::optional)?.flatten(),
        secret: changes.get("secret", Values::optional)?.flatten(),
        headers: changes.get("headers", parse_headers)?.map(Some),
        ..EndpointFields::default()
    };
    endpoint_controls::read(&changes, &mut request)?;
    // Only an admin's form has this checkbox. For anyone else, its absence does not mean "off".
    if v.has_role(Role::Admin) || v.form.has("internal") {
        request.internal = changes.get("internal", Values::checkbox)?;
    }
    Ok(request)
}

/// Parses a field that has one `Name: value` header on each line.
fn parse_headers(form: &Values, field: &str) -> Result<BTreeMap<String, Option<Secret>>> {
    let mut headers = BTreeMap::new();
    let lines = form.get(field).lines().zip(1..);
    for (line, number) in lines.filter(|(line, _)| !line.trim().is_empty()) {
        let invalid = |reason| Error::invalid(field, format!("line {number} {reason}"));
        let (name, value) = line.split_once(':').ok_or_else(|| invalid("must be Name: value"))?;
        if headers.insert(name.trim().into(), Some(Secret::new(value.trim()))).is_some() {
            return Err(invalid("repeats a header name; use each name only once"));
        }
    }
    Ok(headers)
}
