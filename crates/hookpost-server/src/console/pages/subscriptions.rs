//! Subscriptions. All that they share with other endpoints is on the endpoint's page.

use super::prelude::*;
use crate::console::edit::changed_elsewhere;
use crate::console::view::secret::secret_page;
use hookpost_core::breaker::CircuitState;
use hookpost_core::endpoint::{EndpointSettings, EndpointStatus};
use hookpost_service::endpoints::EndpointView;
use hookpost_service::error::Code;
use hookpost_service::subscriptions::SubscriptionFields;

const STATUSES: [EndpointStatus; 2] = [EndpointStatus::Active, EndpointStatus::Disabled];
const REFRESH_SECONDS: u32 = 5;

pub fn routes() -> Routes {
    Routes::new()
        .route("/subscriptions", show(list))
        .route("/subscribe", show(edit).merge(act(save)))
}

/// Sorted by event type.
async fn subscriptions(v: &Visit, scope: &AppScope<Portal>) -> Result<Vec<(String, EndpointView)>> {
    let endpoints = v.service.endpoints.list_all(scope).await?.into_iter();
    let typed =
        endpoints.filter_map(|endpoint| Some((endpoint.subscribed_type()?.to_string(), endpoint)));
    Ok(typed.collect::<std::collections::BTreeMap<_, _>>().into_iter().collect())
}

async fn find(
    v: &Visit,
    scope: &AppScope<Portal>,
    event_type: &str,
) -> Result<Option<EndpointView>> {
    let all = subscriptions(v, scope).await?;
    Ok(all.into_iter().find_map(|(own, endpoint)| (own == event_type).then_some(endpoint)))
}

async fn list(v: V) -> Result<Reply> {
    let scope = v.app().await?;
    let all = subscriptions(&v, &scope).await?;
    // They share one circuit.
    let mut circuit = None;
    if let Some((_, held)) = all.iter().find(|(_, one)| one.circuit_state != CircuitState::Closed) {
        let health = v.service.overviews.endpoint_health(&scope, held.endpoint_id.as_str()).await?;
        circuit = health.open_until.map(|until| states::open_circuit(&v, until, &held.endpoint_id));
    }
    let rows = html! {
        @for (event_type, endpoint) in &all {
            @let own = v.here(format!("/endpoints/{}", endpoint.endpoint_id));
            tr {
                td { a.main href=(own) { (event_type) } }
                td { (short_url(&endpoint.callback_url)) }
                td { (states::endpoint_badges(&v, endpoint)) }
                td { (time(endpoint.updated_at)) }
                td { div.actions {
                    @if endpoint.status == EndpointStatus::Active { (action(format!("{own}/verify"), v.t("verify-url"))) }
                    (link_button(v.here(format!("/subscribe?eventType={event_type}")), v.t("edit")))
                } }
            }
        }
    };
    let content = html! {
        (circuit.unwrap_or_default())
        @if all.is_empty() {
            (empty(&v, "no-subscriptions", html! {}))
        } @else {
            (table(&v, &["field-eventType", "field-callbackUrl", "field-status", "updated", ""], rows))
        }
    };
    let body = live("subscriptions", Some(REFRESH_SECONDS), content);
    let page = Page::new("subscriptions", v.t("nav-subscriptions"), body)
        .lead(v.t("nav-subscriptions.help"));
    Ok(page.actions(main_link(v.here("/subscribe"), v.t("new-subscription"))).into())
}

fn values_of(endpoint: &EndpointView) -> Values {
    Values::default().with("callbackUrl", &endpoint.callback_url).with("status", endpoint.status)
}

async fn edit(v: V) -> Result<Reply> {
    match find(&v, &v.app().await?, v.query.get("eventType")).await? {
        Some(endpoint) => page(&v, Form::editing(values_of(&endpoint)), true).await,
        None => page(&v, Form::of(v.query.only(&["eventType"])), false).await,
    }
}

async fn page(v: &Visit, form: Form, exists: bool) -> Result<Reply> {
    let offered = super::event_types::offered(v).await?;
    let statuses = STATUSES.map(|status| (status.to_string(), v.named("endpoint", status)));
    let submit = if exists { v.t("save-and-replace") } else { v.t("subscribe") };
    let body = html! {
        (notice(Tone::Warn, html! { strong { (v.t("saving-replaces")) } p { (v.t("saving-replaces.help")) } }))
        (form.post(v, &v.address(), submit, |f| html! {
            @if !exists { (f.field("eventType").required().suggesting(offered)) }
            (f.field("callbackUrl").required().text())
            (f.field("status").choice(statuses))
        }))
    };
    let title = if exists { v.query.get("eventType").into() } else { v.t("new-subscription") };
    let page = Page::new("subscriptions", title, body).status(form.status());
    Ok(page.back(v.here("/subscriptions"), v.t("nav-subscriptions")).into())
}

async fn save(v: V) -> Result<Reply> {
    // The form says whether it edits or creates, whatever has been added or deleted since.
    let (scope, is_edit) = (v.app().await?, Edit::is_in(&v.form));
    let event_type = if is_edit { &v.query } else { &v.form }.get("eventType");
    let deleted = || Code::NoSubscription.error("it has been deleted; subscribe again");
    let stored =
        if is_edit { Some(find(&v, &scope, event_type).await?.ok_or_else(deleted)?) } else { None };
    let edit = Edit::new(&v.form, stored.as_ref().map(values_of));
    // A PUT writes both fields, so the one that was not edited must still be current.
    let check = |now: Option<&EndpointSettings>| match (&stored, now) {
        (None, None) => Ok(()),
        (None, Some(_)) => {
            Err(Code::Exists.error("it has a subscription; edit that one").at("eventType"))
        }
        (Some(_), None) => Err(deleted()),
        (Some(read), Some(now)) => {
            let is_same = read.callback_url == now.url.masked() && read.status == now.status;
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
        v.service.subscriptions.put_if(&scope, event_type, fields, check).await
    };
    let credential = match saved.await {
        Ok(credential) => credential,
        Err(error) => return page(&v, edit.refused(error), is_edit).await,
    };
    let endpoint = find(&v, &scope, event_type).await?;
    let endpoint =
        endpoint.ok_or_else(|| Code::NoSubscription.error("it has just been deleted"))?;
    let page = secret_page(&v, v.t("subscription-saved"), &endpoint, credential.secret.expose())?;
    Ok(page.into())
}
