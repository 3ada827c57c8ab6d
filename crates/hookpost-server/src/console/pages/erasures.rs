//! A tenant's erasures, and the form that counts the events of a new one and then starts it.

use crate::console::context::ViewContext;
use crate::console::handler::{Routes, get, post};
use crate::console::messages::format_count;
use crate::console::reply::Reply;
use crate::console::request::PageRequest;
use crate::console::values::Values;
use crate::console::view::components::{
    Tone, badge, empty_state, live_region, notice, pager, primary_link, table, time,
};
use crate::console::view::filters::at_text_field;
use crate::console::view::form::Form;
use crate::console::view::page::Page;
use hookpost_core::erasure::ErasureStatus;
use hookpost_service::access::Developer;
use hookpost_service::erasure::{Erasure, NewErasure};
use hookpost_service::error::Result;
use maud::{Markup, html};
use sha2::{Digest, Sha256};
use std::sync::Arc;

const FIELDS: &[&str] = &["appId", "resourceId", "containsText", "eventIds"];
/// The button that starts the erasure. Its value is the digest of the fields that were counted.
const CONFIRMED: &str = "confirmed";
const REFRESH_SECONDS: u32 = 1;

pub fn routes() -> Routes {
    Routes::new()
        .route("/erasures", get(list))
        .route("/erasures/new", get(blank).merge(post(count_or_start)))
}

async fn list(req: Arc<PageRequest>) -> Result<Reply> {
    let cx = &req.cx;
    let erasures = req.services.erasures.list(&req.in_tenant().await?, &cx.url.paging()?).await?;
    let columns = ["erasure", "app", "field-status", "events-erased", "events-scanned", "started"];
    let content = html! {
        @if erasures.items.is_empty() {
            (empty_state(cx, "no-erasures", html! {}))
        } @else {
            (table(cx, &columns, html! { @for erasure in &erasures.items { (row(cx, erasure)) } }))
        }
        (pager(cx, erasures.next_cursor))
    };
    let is_running = erasures.items.iter().any(|erasure| erasure.completed_at.is_none());
    let body = live_region("erasures", is_running.then_some(REFRESH_SECONDS), content);
    let page = Page::new("erasures", cx.t("nav-erasures"), body).lead(cx.t("nav-erasures.help"));
    Ok(page.actions(primary_link(cx, cx.url.here("/erasures/new"), cx.t("new-erasure"))).into())
}

fn row(cx: &ViewContext, erasure: &Erasure) -> Markup {
    let tone = if erasure.status == ErasureStatus::Completed { Tone::Good } else { Tone::Info };
    html! {
        tr {
            td { (cx.label("erased-by", &erasure.selected_by)) code.under { (erasure.erasure_id) } }
            td { @match &erasure.app_id { Some(id) => (id), None => (cx.t("all")) } }
            td {
                (badge(tone, cx.label("erasure", erasure.status)))
                @if erasure.status == ErasureStatus::Wiping { span.under { (cx.t("erasure-WIPING.help")) } }
            }
            td.number { (format_count(erasure.count)) }
            td.number { (format_count(erasure.scanned_count)) }
            td { (time(erasure.created_at)) }
        }
    }
}

async fn blank(req: Arc<PageRequest>) -> Result<Reply> {
    req.in_tenant::<Developer>().await?;
    Ok(form_page(&req.cx, Form::new(req.cx.url.query.only(FIELDS)), None))
}

fn digest(form: &Values) -> String {
    hex::encode(Sha256::digest(form.only(FIELDS).encoded()))
}

fn form_page(cx: &ViewContext, form: Form, counted: Option<Erasure>) -> Reply {
    let fields = form.fields(cx, |f| {
        html! {
            (f.field("appId").variant("erasure").text())
            (f.field("resourceId").variant("erasure").text())
            (f.field("containsText").variant("erasure").text())
            (f.field("eventIds").textarea(3))
        }
    });
    let body = html! {
        form.fields method="post" action=(cx.url.path) autocomplete="off" {
            (fields)
            // It comes first, so that pressing Enter counts and never erases.
            div.actions { button.primary[counted.is_none()] { (cx.t("count-events")) } }
            @if let Some(counted) = counted {
                (notice(Tone::Warn, html! {
                    strong { (cx.t_count("erasure-would-erase", counted.count)) }
                    @if counted.completed_at.is_none() { p { (cx.t("erasure-count-is-partial")) } }
                    p { (cx.t("erase.help")) }
                    button.danger name=(CONFIRMED) value=(digest(&form.values)) { (cx.t("erase")) }
                }))
            }
        }
    };
    let page = Page::new("erasures", cx.t("new-erasure"), body).lead(cx.t("new-erasure.help"));
    page.back(cx.url.here("/erasures"), cx.t("nav-erasures")).status(form.status()).into()
}

async fn count_or_start(req: Arc<PageRequest>) -> Result<Reply> {
    let (cx, form, tenant) = (&req.cx, &req.form, req.in_tenant().await?);
    let started = async {
        let new = NewErasure {
            app_id: form.optional("appId")?,
            event_ids: form.list("eventIds")?,
            resource_id: form.optional("resourceId")?,
            contains: form.optional("containsText")?,
            dry_run: Some(form.get(CONFIRMED) != digest(form)),
        };
        req.services.erasures.start(&tenant, new).await.map_err(at_text_field)
    };
    Ok(match started.await {
        Ok(counted) if counted.dry_run => form_page(cx, Form::new(form.clone()), Some(counted)),
        Ok(_) => Reply::done(&cx.url.here("/erasures"), "erasure-started"),
        Err(error) => form_page(cx, Form::with_error(form, error), None),
    })
}
