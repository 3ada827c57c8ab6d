//! The list of subscriptions, and the form that creates or updates one. A subscription is an
//! endpoint, so its other settings and actions are on the endpoint's page.

use super::secret::secret_page;
use crate::console::edit::{Edit, changed_elsewhere};
use crate::console::handler::{Routes, get, post};
use crate::console::reply::Reply;
use crate::console::request::PageRequest;
use crate::console::values::Values;
use crate::console::view::components::{
    Tone, empty_state, form_link, live_region, notice, post_button, primary_link, short_url, table,
    time,
};
use crate::console::view::form::Form;
use crate::console::view::page::Page;
use crate::console::view::states;
use hookpost_core::breaker::CircuitState;
use hookpost_core::endpoint::{EndpointSettings, EndpointStatus};
use hookpost_service::access::{AppScope, Portal, Reader};
use hookpost_service::endpoints::EndpointView;
use hookpost_service::error::{Code, Result};
use hookpost_service::subscriptions::SubscriptionFields;
use maud::html;
use std::sync::Arc;

const STATUSES: [EndpointStatus; 2] = [EndpointStatus::Active, EndpointStatus::Disabled];
const REFRESH_SECONDS: u32 = 5;

pub fn routes() -> Routes {
    Routes::new()
        .route("/subscriptions", get(list))
        .route("/subscribe", get(edit).merge(post(save)))
}

/// Returns the app's subscriptions with their event types, sorted by event type.
async fn subscriptions(
    req: &PageRequest,
    scope: &AppScope<Reader>,
) -> Result<Vec<(String, EndpointView)>> {
    let endpoints = req.services.endpoints.list_all(scope).await?.into_iter();
    let typed =
        endpoints.filter_map(|endpoint| Some((endpoint.subscribed_type()?.to_string(), endpoint)));
    Ok(typed.collect::<std::collections::BTreeMap<_, _>>().into_iter().collect())
}

async fn find(
    req: &PageRequest,
    scope: &AppScope<Reader>,
    event_type: &str,
) -> Result<Option<EndpointView>> {
    let all = subscriptions(req, scope).await?;
    Ok(all.into_iter().find_map(|(name, endpoint)| (name == event_type).then_some(endpoint)))
}

async fn list(req: Arc<PageRequest>) -> Result<Reply> {
    let cx = &req.cx;
    let scope = req.app().await?;
    if !scope.has_subscriptions() {
        return Ok(Reply::Redirect(cx.url.here("/endpoints")));
    }
    let all = subscriptions(&req, &scope).await?;
    // An app's subscriptions share one circuit breaker, so it is shown only once.
    let mut circuit = None;
    if let Some((_, blocked)) = all.iter().find(|(_, one)| {
        one.circuit_state != CircuitState::Closed && one.status == EndpointStatus::Active
    }) {
        let health =
            req.services.overviews.endpoint_health(&scope, blocked.endpoint_id.as_str()).await?;
        circuit = health.open_until.map(|until| states::open_circuit(cx, until, blocked));
    }
    let rows = html! {
        @for (event_type, endpoint) in &all {
            @let item_path = cx.url.here(format!("/endpoints/{}", endpoint.endpoint_id));
            tr {
                td { a.main href=(item_path) { (event_type) } }
                td { (short_url(&states::endpoint_name(cx, endpoint))) }
                td { (states::endpoint_badges(cx, endpoint)) }
                td { (time(endpoint.updated_at)) }
                td { div.actions {
                    @if endpoint.status == EndpointStatus::Active {
                        (post_button(cx, format!("{item_path}/verify"), cx.t("verify-url")))
                    }
                    (form_link(cx, cx.url.here(format!("/subscribe?eventType={event_type}")), cx.t("edit")))
                } }
            }
        }
    };
    let content = html! {
        (circuit.unwrap_or_default())
        @if all.is_empty() {
            (empty_state(cx, "no-subscriptions", html! {}))
        } @else {
            (table(cx, &["field-eventType", "field-callbackUrl", "field-status", "updated", ""], rows))
        }
    };
    let body = live_region("subscriptions", Some(REFRESH_SECONDS), content);
    let page = Page::new("subscriptions", cx.t("nav-subscriptions"), body)
        .lead(cx.t("nav-subscriptions.help"));
    Ok(page.actions(primary_link(cx, cx.url.here("/subscribe"), cx.t("new-subscription"))).into())
}

fn values_of(endpoint: &EndpointView) -> Values {
    Values::default()
        .with_optional("callbackUrl", endpoint.callback_url.as_ref())
        .with("status", endpoint.status)
}

async fn edit(req: Arc<PageRequest>) -> Result<Reply> {
    let cx = &req.cx;
    let scope = req.app_for_form().await?;
    match find(&req, &scope, cx.url.query.get("eventType")).await? {
        Some(endpoint) => page(&req, Form::editing(values_of(&endpoint)), true).await,
        None if !scope.has_subscriptions() => Ok(Reply::Redirect(cx.url.here("/endpoints/new"))),
        None => page(&req, Form::new(cx.url.query.only(&["eventType"])), false).await,
    }
}

async fn page(req: &PageRequest, form: Form, exists: bool) -> Result<Reply> {
    let cx = &req.cx;
    let suggestions = super::event_types::suggestions(req).await?;
    let statuses = STATUSES.map(|status| (status.to_string(), cx.label("endpoint", status)));
    let submit = if exists { cx.t("save-and-replace") } else { cx.t("subscribe") };
    let body = html! {
        @if exists {
            (notice(Tone::Warn, html! { strong { (cx.t("saving-replaces")) } p { (cx.t("saving-replaces.help")) } }))
        }
        (form.post(cx, &cx.url.current(), submit, |f| html! {
            @if !exists { (f.field("eventType").required().text_with_suggestions(suggestions)) }
            (f.field("callbackUrl").required().text())
            (f.field("status").select(statuses))
        }))
    };
    let title =
        if exists { cx.url.query.get("eventType").into() } else { cx.t("new-subscription") };
    let page = Page::new("subscriptions", title, body).status(form.status());
    Ok(page.back(cx.url.here("/subscriptions"), cx.t("nav-subscriptions")).into())
}

async fn save(req: Arc<PageRequest>) -> Result<Reply> {
    let cx = &req.cx;
    // The submitted form decides whether this is an edit, even if the subscription has been created
    // or deleted since the form was opened.
    let (scope, is_edit) = (req.app::<Portal>().await?, Edit::is_edit_form(&req.form));
    let event_type = if is_edit { &cx.url.query } else { &req.form }.get("eventType");
    let deleted =
        || Code::NoSubscription.error("the subscription has been deleted; create it again");
    let stored = if is_edit {
        Some(find(&req, &scope.reader(), event_type).await?.ok_or_else(deleted)?)
    } else {
        None
    };
    let edit = Edit::new(&req.form, stored.as_ref().map(values_of));
    // A PUT writes both fields, so the save fails if either has changed since it was read.
    let check = |now: Option<&EndpointSettings>| match (&stored, now) {
        (None, None) => Ok(()),
        (None, Some(_)) => Err(Code::Exists
            .error("this event type already has a subscription; edit that one")
            .at("eventType")),
        (Some(_), None) => Err(deleted()),
        (Some(read), Some(now)) => {
            let is_same = read.callback_url == now.masked_url() && read.status == now.status;
            if is_same { Ok(()) } else { Err(changed_elsewhere()) }
        }
    };
    let saved = async {
        edit.changes()?;
        let form = edit.values();
        let fields = SubscriptionFields {
            callback_url: form.parse("callbackUrl")?,
            status: form.optional("status")?,
        };
        req.services.subscriptions.put_if(&scope, event_type, fields, check).await
    };
    let credential = match saved.await {
        Ok(credential) => credential,
        Err(error) => return page(&req, Form::from_failed_edit(&edit, error), is_edit).await,
    };
    let endpoint = find(&req, &scope.reader(), event_type).await?;
    let endpoint = endpoint
        .ok_or_else(|| Code::NoSubscription.error("the subscription has just been deleted"))?;
    let page = secret_page(&req, cx.t("subscription-saved"), &endpoint, credential.secret.expose());
    Ok(page.into())
}
