//! The actions that verify, test, enable, disable and delete an endpoint, rotate its secret
//! and its token, and reset its circuit.

use super::endpoint;
use super::secret::{page_of_secrets, scheme_of, secret_page, shown_once};
use super::sign_in::local_path;
use crate::console::context::ViewContext;
use crate::console::handler::{Routes, get, post};
use crate::console::reply::Reply;
use crate::console::request::PageRequest;
use crate::console::values::{Values, parse_field};
use crate::console::view::components::{Tone, choice_search, duration, notice};
use crate::console::view::form::Form;
use crate::console::view::form::MAX_UNSEARCHED_CHOICES;
use crate::console::view::page::Page;
use crate::console::view::states;
use hookpost_core::endpoint::EndpointStatus;
use hookpost_service::endpoint_tests::{TestEvent, Verification};
use hookpost_service::endpoints::{EndpointFields, Rotation};
use hookpost_service::error::Result;
use hookpost_service::recovery::CircuitSelection;
use maud::{Markup, html};
use std::sync::Arc;

const OVERLAPS_SECONDS: [u64; 4] = [3600, 86_400, 7 * 86_400, 30 * 86_400];
const DEFAULT_OVERLAP_SECONDS: u64 = 86_400;

pub fn routes() -> Routes {
    let set = |status, done| {
        post(async move |req: Arc<PageRequest>| set_status(&req, status, done).await)
    };
    let blank_rotation = async |req: Arc<PageRequest>| {
        rotation_page(
            &req,
            Form::new(Values::default().with("overlapSeconds", DEFAULT_OVERLAP_SECONDS)),
        )
        .await
    };
    Routes::new()
        .route("/endpoints/{id}/verify", post(verify))
        .route("/endpoints/{id}/test", get(blank_test).merge(post(test)))
        .route("/endpoints/{id}/rotate", get(blank_rotation).merge(post(rotate)))
        .route("/endpoints/{id}/rotate-token", post(rotate_token))
        .route("/endpoints/{id}/reset-circuit", post(reset_circuit))
        .route("/endpoints/{id}/disable", set(EndpointStatus::Disabled, "disabled"))
        .route("/endpoints/{id}/enable", set(EndpointStatus::Active, "enabled"))
        .route("/endpoints/{id}/delete", post(delete))
}

async fn verify(req: Arc<PageRequest>) -> Result<Reply> {
    let cx = &req.cx;
    match req.services.endpoint_tests.verify(&req.app().await?, cx.url.id()).await {
        Ok(verification) => endpoint::page(&req, verification_result(cx, &verification)).await,
        failed => Ok(Reply::from_result(failed, &cx.url.item("endpoints"), "")),
    }
}

fn verification_result(cx: &ViewContext, verification: &Verification) -> Markup {
    match &verification.failure {
        None => notice(
            Tone::Good,
            html! { strong { (cx.t("verified")) } p { (cx.t("verified.help")) } },
        ),
        Some((error, status)) => notice(
            Tone::Bad,
            html! {
                strong { (cx.t_name("not-verified", states::failure_name(cx, error.kind, *status))) }
                (states::failure(cx, error, *status))
            },
        ),
    }
}

async fn blank_test(req: Arc<PageRequest>) -> Result<Reply> {
    let cx = &req.cx;
    let entry = req
        .services
        .event_types
        .get(&req.catalog_scope().await?, cx.url.query.get("eventType"))
        .await;
    let example = entry.ok().and_then(|entry| entry.example);
    test_page(&req, Form::new(cx.url.query.only(&["eventType"]).with_optional("data", example)))
        .await
}

async fn test_page(req: &PageRequest, form: Form) -> Result<Reply> {
    let cx = &req.cx;
    let endpoint = req.services.endpoints.get(&req.app_for_form().await?, cx.url.id()).await?;
    let suggestions = super::event_types::suggestions(req).await?;
    let body = form.post(cx, &cx.url.path, cx.t("send"), |f| html! {
        @if !suggestions.is_empty() {
            div.field {
                span.muted { (cx.t("use-example")) }
                @if suggestions.len() > MAX_UNSEARCHED_CHOICES { (choice_search(cx)) }
                p.badges.choices { @for name in &suggestions { a.chip href={ (cx.url.path) "?eventType=" (name) } { (name) } } }
            }
        }
        (f.field("eventType").variant("test").text_with_suggestions(suggestions))
        (f.field("data").textarea(10))
        (f.field("isBody").checkbox())
    });
    let page = Page::new("endpoints", cx.t("send-test"), body).lead(cx.t("send-test.help"));
    Ok(page
        .back(cx.url.item("endpoints"), states::endpoint_name(cx, &endpoint))
        .status(form.status())
        .into())
}

async fn test(req: Arc<PageRequest>) -> Result<Reply> {
    let cx = &req.cx;
    let scope = req.app().await?;
    let sent = async {
        let json = req.form.json("data")?;
        let (data, body) = if req.form.has("isBody") { (None, json) } else { (json, None) };
        let test = TestEvent { data, body, event_type: req.form.optional("eventType")? };
        req.services.endpoint_tests.send_test_event(&scope, cx.url.id(), test).await
    };
    match sent.await {
        Ok(published) => {
            Ok(Reply::done(&cx.url.here(format!("/events/{}", published.event_id)), "test-sent"))
        }
        Err(error) => test_page(&req, Form::with_error(&req.form, error)).await,
    }
}

async fn rotation_page(req: &PageRequest, form: Form) -> Result<Reply> {
    let cx = &req.cx;
    let endpoint = req.services.endpoints.get(&req.app_for_form().await?, cx.url.id()).await?;
    let can_overlap =
        scheme_of(req, endpoint.profile.as_str()).is_some_and(|s| s.carries_several_signatures());
    let overlaps = OVERLAPS_SECONDS.map(|seconds| (seconds.to_string(), duration(cx, seconds)));
    let body = html! {
        (notice(Tone::Warn, html! { @if can_overlap { (cx.t("rotation-may-overlap")) } @else { (cx.t("rotation-is-instant")) } (states::overlaps(cx, &endpoint)) }))
        (form.post(cx, &cx.url.path, cx.t("rotate-secret"), |f| html! {
            @if can_overlap {
                (f.field("overlapSeconds").select([(String::new(), cx.t("no-overlap"))].into_iter().chain(overlaps)))
            }
            (f.field("secret").variant("next").text())
        }))
    };
    let page = Page::new("endpoints", cx.t("rotate-secret"), body).status(form.status());
    Ok(page.back(cx.url.item("endpoints"), states::endpoint_name(cx, &endpoint)).into())
}

async fn rotate(req: Arc<PageRequest>) -> Result<Reply> {
    let cx = &req.cx;
    let scope = req.app().await?;
    let rotated = async {
        let rotation = Rotation {
            overlap_seconds: req.form.number("overlapSeconds")?,
            secret: req.form.optional("secret")?,
        };
        req.services.endpoint_secrets.rotate_secret(&scope, cx.url.id(), rotation).await
    };
    match rotated.await {
        Ok(new) => {
            let endpoint = req.services.endpoints.get(&scope.reader(), cx.url.id()).await?;
            Ok(secret_page(&req, cx.t("secret-rotated"), &endpoint, new.secret.expose()).into())
        }
        Err(error) => rotation_page(&req, Form::with_error(&req.form, error)).await,
    }
}

async fn rotate_token(req: Arc<PageRequest>) -> Result<Reply> {
    let cx = &req.cx;
    let scope = req.app().await?;
    let endpoint = req.services.endpoints.get(&req.app().await?, cx.url.id()).await?;
    let new = req.services.endpoint_secrets.rotate_token(&scope, cx.url.id()).await?;
    let body = shown_once(cx, "pull-token", new.access_token.expose());
    Ok(page_of_secrets(cx, cx.t("token-rotated"), &endpoint, body).into())
}

async fn reset_circuit(req: Arc<PageRequest>) -> Result<Reply> {
    let cx = &req.cx;
    let selection = CircuitSelection { endpoint_id: Some(parse_field("endpointId", cx.url.id())?) };
    let reset = req.services.recoveries.reset_circuits(&req.app().await?, selection).await;
    // The button is on several pages.
    let back = req.browser.referrer.split('?').next().unwrap_or_default();
    Ok(Reply::from_result(reset, local_path(back), "circuit-reset"))
}

async fn set_status(req: &PageRequest, status: EndpointStatus, done: &str) -> Result<Reply> {
    let cx = &req.cx;
    let patch = EndpointFields { status: Some(Some(status)), ..EndpointFields::default() };
    let patched = req.services.endpoints.patch(&req.app().await?, cx.url.id(), patch).await;
    Ok(Reply::from_result(patched, &cx.url.item("endpoints"), done))
}

async fn delete(req: Arc<PageRequest>) -> Result<Reply> {
    let cx = &req.cx;
    let deleted = req.services.endpoints.delete(&req.app().await?, cx.url.id()).await;
    Ok(Reply::from_result(deleted, &cx.url.here("/endpoints"), "deleted"))
}
