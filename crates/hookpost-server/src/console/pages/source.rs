//! One source: its inbound URL, its secrets, and the requests that it did not forward.

use super::sources::name_of;
use crate::console::context::ViewContext;
use crate::console::handler::{Routes, get, post};
use crate::console::reply::Reply;
use crate::console::request::PageRequest;
use crate::console::view::components::{
    Tone, badge, card, confirm_button, copy_button, delete_section, link_button, live_region,
    notice, or_dash, pager, table, time,
};
use crate::console::view::error::server_message;
use crate::console::view::form::Form;
use crate::console::view::page::Page;
use crate::console::view::states;
use hookpost_core::inbound::InboundOutcome;
use hookpost_service::error::Result;
use hookpost_service::sources::{RequestView, SecretFields, SourceView};
use hookpost_verify::Scheme;
use maud::{Markup, html};
use std::sync::Arc;

const REFRESH_SECONDS: u32 = 5;

pub fn routes() -> Routes {
    let blank = async |req: Arc<PageRequest>| page(&req, Form::blank()).await;
    Routes::new()
        .route("/sources/{id}", get(blank).merge(post(add_secret)))
        .route("/sources/{id}/secrets/{secret}/delete", post(delete_secret))
        .route("/sources/{id}/delete", post(delete))
}

async fn page(req: &PageRequest, form: Form) -> Result<Reply> {
    let cx = &req.cx;
    let scope = req.app().await?;
    let source = req.services.sources.get(&scope, cx.url.id()).await?;
    let requests = req
        .services
        .sources
        .requests(&scope, cx.url.id(), cx.url.query.parse_query(&["eventId", "cursor"])?)
        .await?;
    let item_path = cx.url.item("sources");
    let body = html! {
        @if source.secrets.is_empty() {
            (notice(Tone::Warn, html! { strong { (cx.t("outcome-NO_SECRET")) } p { (cx.t("outcome-NO_SECRET.help")) } }))
        }
        @for (key, count) in [("missed-ids", source.missed_id_count), ("missed-types", source.missed_type_count)] {
            @if count > 0 { (notice(Tone::Warn, html! { (cx.t_count(key, count)) })) }
        }
        (card(cx.t("source-url"), html! {
            div.copyable.wide { code #source-url { (req.browser.base_url) (source.path) } (copy_button(cx)) }
            p.muted { (cx.t("source-url.help")) }
        }))
        (card(cx.t("not-forwarded"), live_region("requests", Some(REFRESH_SECONDS), html! {
            @if requests.items.is_empty() {
                p.all-clear { (cx.t("no-rejected-requests")) }
            } @else {
                (request_table(cx, html! { @for request in &requests.items { (request_row(cx, request, None)) } }))
            }
            (pager(cx, requests.next_cursor))
        })))
        (card(cx.t("secrets"), secrets(cx, &source, &form)))
        (delete_section(cx, format!("{item_path}/delete"), "delete-source"))
    };
    let page = Page::new("sources", name_of(&source), body).lead(html! {
        code.chip { (source.scheme) } @if source.skip_stale { " · " (cx.t("field-skipStale")) }
    });
    Ok(page
        .actions(link_button(format!("{item_path}/edit"), cx.t("edit")))
        .status(form.status())
        .into())
}

fn secrets(cx: &ViewContext, source: &SourceView, form: &Form) -> Markup {
    let item_path = cx.url.item("sources");
    html! {
        @if !source.secrets.is_empty() {
            (table(cx, &["field-secret", "field-eventType", "created", ""], html! {
                @for secret in &source.secrets {
                    tr {
                        td { code { (secret.secret) } }
                        td { (secret.event_type.clone().unwrap_or_else(|| cx.t("all-types"))) }
                        td { (time(secret.created_at)) }
                        td { div.actions {
                            (confirm_button(cx, format!("{item_path}/secrets/{}/delete", secret.secret_id), "remove-secret"))
                        } }
                    }
                }
            }))
        }
        (form.post(cx, &item_path, cx.t("add-secret"), |f| html! {
            (f.field("secret").variant("source").required().text())
            (f.field("eventType").variant("secret").text())
            @if source.scheme == Scheme::Feishu.name() { (f.field("verificationToken").text()) }
        }))
    }
}

pub fn request_table(cx: &ViewContext, rows: Markup) -> Markup {
    table(cx, &["result", "cause", "sender-event-id", "received"], rows)
}

pub fn request_row(cx: &ViewContext, request: &RequestView, source_path: Option<String>) -> Markup {
    let is_harmless = matches!(request.outcome, InboundOutcome::Duplicate | InboundOutcome::Stale);
    html! {
        tr {
            td { (badge(if is_harmless { Tone::Plain } else { Tone::Bad }, cx.label("outcome", request.outcome))) }
            td.prose {
                (states::http_status(request.response_status)) " " (cx.help("outcome", request.outcome))
                (server_message(&request.message))
                @if let Some(path) = source_path { a href=(path) { (cx.t("go-to-source")) } }
            }
            td { (or_dash(request.source_event_id.as_ref().map(|id| html! { code { (id) } }))) }
            td { (time(request.received_at)) }
        }
    }
}

async fn add_secret(req: Arc<PageRequest>) -> Result<Reply> {
    let cx = &req.cx;
    let scope = req.app().await?;
    let added = async {
        let new = SecretFields {
            secret: req.form.parse("secret")?,
            event_type: req.form.optional("eventType")?,
            verification_token: req.form.optional("verificationToken")?,
        };
        req.services.sources.add_secret(&scope, cx.url.id(), new).await
    };
    match added.await {
        Ok(_) => Ok(Reply::done(&cx.url.path, "saved")),
        Err(error) => page(&req, Form::with_error(&req.form, error)).await,
    }
}

async fn delete_secret(req: Arc<PageRequest>) -> Result<Reply> {
    let cx = &req.cx;
    let deleted = req
        .services
        .sources
        .delete_secret(&req.app().await?, cx.url.id(), cx.url.param("secret"))
        .await;
    Ok(Reply::from_result(deleted, &cx.url.item("sources"), "deleted"))
}

async fn delete(req: Arc<PageRequest>) -> Result<Reply> {
    let cx = &req.cx;
    let deleted = req.services.sources.delete(&req.app().await?, cx.url.id()).await;
    Ok(Reply::from_result(deleted, &cx.url.here("/sources"), "deleted"))
}
