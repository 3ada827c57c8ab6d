//! Verifying, testing, rotating, disabling and deleting an endpoint.

use super::endpoint;
use super::prelude::*;
use crate::console::view::secret::secret_page;
use hookpost_core::endpoint::EndpointStatus;
use hookpost_service::endpoint_tests::{TestEvent, Verification};
use hookpost_service::endpoints::{EndpointFields, Rotation};

const OVERLAPS_SECONDS: [u64; 4] = [3600, 86_400, 7 * 86_400, 30 * 86_400];

pub fn routes() -> Routes {
    let set = |status, done| act(async move |v: V| set_status(&v, status, done).await);
    let blank_rotation = async |v: V| rotation_page(&v, Form::blank()).await;
    Routes::new()
        .route("/endpoints/{id}/verify", act(verify))
        .route("/endpoints/{id}/test", show(blank_test).merge(act(test)))
        .route("/endpoints/{id}/rotate", show(blank_rotation).merge(act(rotate)))
        .route("/endpoints/{id}/disable", set(EndpointStatus::Disabled, "disabled"))
        .route("/endpoints/{id}/enable", set(EndpointStatus::Active, "enabled"))
        .route("/endpoints/{id}/delete", act(delete))
}

async fn verify(v: V) -> Result<Reply> {
    match v.service.endpoint_tests.verify(&v.app().await?, v.id()).await {
        Ok(verification) => endpoint::page(&v, verdict(&v, &verification)).await,
        refused => Ok(Reply::after(refused, &v.own_page("endpoints"), "")),
    }
}

fn verdict(v: &Visit, verification: &Verification) -> Markup {
    match &verification.failure {
        None => {
            notice(Tone::Good, html! { strong { (v.t("verified")) } p { (v.t("verified.help")) } })
        }
        Some((error, status)) => notice(
            Tone::Bad,
            html! {
                strong { (v.about("not-verified", states::failure_name(v, error.kind, *status))) }
                (states::failure(v, error, *status))
            },
        ),
    }
}

async fn blank_test(v: V) -> Result<Reply> {
    let entry = v.service.event_types.get(&v.enter().await?, v.query.get("eventType")).await;
    let example = entry.ok().and_then(|entry| entry.example);
    test_page(&v, Form::of(v.query.only(&["eventType"]).with_any("data", example))).await
}

async fn test_page(v: &Visit, form: Form) -> Result<Reply> {
    let endpoint = v.service.endpoints.get(&v.app().await?, v.id()).await?;
    let offered = super::event_types::offered(v).await?;
    let body = form.post(v, &v.path, v.t("send"), |f| html! {
        @if !offered.is_empty() {
            p.badges {
                span.muted { (v.t("use-example")) }
                @for name in &offered { a.chip href={ (v.path) "?eventType=" (name) } { (name) } }
            }
        }
        (f.field("eventType").sense("test").suggesting(offered))
        (f.field("data").lines(10))
    });
    let page = Page::new("endpoints", v.t("send-test"), body).lead(v.t("send-test.help"));
    Ok(page.back(v.own_page("endpoints"), endpoint.callback_url).status(form.status()).into())
}

async fn test(v: V) -> Result<Reply> {
    let scope = v.app().await?;
    let sent = async {
        let test =
            TestEvent { data: v.form.json("data")?, event_type: v.form.optional("eventType")? };
        v.service.endpoint_tests.send_test_event(&scope, v.id(), test).await
    };
    match sent.await {
        Ok(published) => {
            Ok(Reply::done(&v.here(format!("/events/{}", published.event_id)), "test-sent"))
        }
        Err(error) => test_page(&v, Form::refused(&v.form, error)).await,
    }
}

async fn rotation_page(v: &Visit, form: Form) -> Result<Reply> {
    let endpoint = v.service.endpoints.get(&v.app().await?, v.id()).await?;
    let can_overlap =
        v.scheme_of(endpoint.profile.as_str())?.is_some_and(|s| s.carries_several_signatures());
    let overlaps = OVERLAPS_SECONDS.map(|seconds| (seconds.to_string(), span_of(v, seconds)));
    let body = html! {
        (notice(Tone::Warn, html! { @if can_overlap { (v.t("rotation-may-overlap")) } @else { (v.t("rotation-is-instant")) } }))
        (form.post(v, &v.path, v.t("rotate-secret"), |f| html! {
            @if can_overlap {
                (f.field("overlapSeconds").choice([(String::new(), v.t("no-overlap"))].into_iter().chain(overlaps)))
            }
            (f.field("secret").sense("next").text())
        }))
    };
    let page = Page::new("endpoints", v.t("rotate-secret"), body).status(form.status());
    Ok(page.back(v.own_page("endpoints"), endpoint.callback_url).into())
}

async fn rotate(v: V) -> Result<Reply> {
    let scope = v.app().await?;
    let endpoint = v.service.endpoints.get(&scope, v.id()).await?;
    let rotated = async {
        let rotation = Rotation {
            overlap_seconds: v.form.number("overlapSeconds")?,
            secret: v.form.optional("secret")?,
        };
        v.service.endpoints.rotate_secret(&scope, v.id(), rotation).await
    };
    match rotated.await {
        Ok(new) => {
            Ok(secret_page(&v, v.t("secret-rotated"), &endpoint, new.secret.expose())?.into())
        }
        Err(error) => rotation_page(&v, Form::refused(&v.form, error)).await,
    }
}

async fn set_status(v: &Visit, status: EndpointStatus, done: &str) -> Result<Reply> {
    let patch = EndpointFields { status: Some(Some(status)), ..EndpointFields::default() };
    let patched = v.service.endpoints.patch(&v.app().await?, v.id(), patch).await;
    Ok(Reply::after(patched, &v.own_page("endpoints"), done))
}

async fn delete(v: V) -> Result<Reply> {
    let deleted = v.service.endpoints.delete(&v.app().await?, v.id()).await;
    Ok(Reply::after(deleted, &v.here("/endpoints"), "deleted"))
}
