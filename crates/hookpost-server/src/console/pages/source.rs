//! One source: its inbound URL, how to connect its sender, its secrets, and its latest requests.

use super::sources::name_of;
use super::{source_requests, source_scheme};
use crate::console::context::ViewContext;
use crate::console::handler::{Routes, get, post};
use crate::console::reply::Reply;
use crate::console::request::PageRequest;
use crate::console::view::components::{
    Tone, badge, card, card_with, copy_button, link_button, live_region, notice, pager, table, time,
};
use crate::console::view::dialogs::Dialog;
use crate::console::view::error::server_message;
use crate::console::view::form::{Fields, Form};
use crate::console::view::page::Page;
use hookpost_service::error::Result;
use hookpost_service::sources::{RequestQuery, SecretFields, SecretView, SourceView};
use hookpost_verify::{Need, Scheme};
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
    let query = cx.url.query.parse_query(&["eventId", "cursor"])?;
    let query = RequestQuery { handshakes: Some(true), ..query };
    let requests = req.services.source_requests.list(&scope, cx.url.id(), query).await?;
    let events = req.services.source_requests.latest_events(&scope, cx.url.id()).await?;
    let all_events = cx.url.here(format!("/events?sourceId={}", source.source_id));
    let item_path = cx.url.item("sources");
    let body = html! {
        @if source.secrets.is_empty() {
            (notice(Tone::Warn, html! { strong { (cx.t("outcome-NO_SECRET")) } p { (cx.t("outcome-NO_SECRET.help")) } }))
        }
        @for (key, count) in [("missed-ids", source.missed_id_count), ("missed-types", source.missed_type_count)] {
            @if count > 0 { (notice(Tone::Warn, html! { (cx.t_count(key, count)) })) }
        }
        @for secret in &source.secrets { (warning(cx, secret)) }
        (card(cx.t("source-url"), connection(req, &source, events.is_empty())))
        (card(cx.t("secrets"), secrets(cx, &source, &form)))
        (card_with(cx.t("accepted-events"), html! { a href=(all_events) { (cx.t("see-all")) } },
            live_region("events", Some(REFRESH_SECONDS), html! {
                @if events.is_empty() {
                    p.all-clear { (cx.t("no-accepted-events")) }
                } @else {
                    (source_requests::accepted(cx, &events))
                }
            })))
        (card(cx.t("not-forwarded"), live_region("requests", Some(REFRESH_SECONDS), html! {
            @if requests.items.is_empty() {
                p.all-clear { (cx.t("no-rejected-requests")) }
            } @else {
                (source_requests::table_of(cx, html! {
                    @for request in &requests.items { (source_requests::row(cx, request, None)) }
                }))
            }
            (pager(cx, requests.next_cursor))
        })))
        (Dialog::new("delete-source", format!("{item_path}/delete"), name_of(&source)).detail(Some(&source.path)).section(cx))
    };
    let page = Page::new("sources", name_of(&source), body).lead(html! {
        (source_scheme::title(cx, source.scheme)) " " code.chip { (source.scheme) }
        @if source.skip_stale { " · " (cx.t("field-skipStale")) }
    });
    Ok(page
        .actions(link_button(format!("{item_path}/edit"), cx.t("edit")))
        .status(form.status())
        .into())
}

fn warning(cx: &ViewContext, secret: &SecretView) -> Markup {
    html! {
        @if let Some(reason) = &secret.warning {
            (notice(Tone::Warn, html! {
                span { (cx.t_name("secret-looks-wrong", &secret.secret)) }
                (server_message(cx, reason))
            }))
        }
    }
}

/// Renders the URL, and the steps on the sender's side, which are open until an event has arrived.
fn connection(req: &PageRequest, source: &SourceView, is_new: bool) -> Markup {
    let (cx, address) = (&req.cx, req.services.sources.address());
    let query = source.token.as_ref().and_then(|token| token.query.as_ref());
    html! {
        div.copyable.wide {
            code #source-url { (address.base_url(&req.browser.base_url)) (source.path) }
            (copy_button(cx))
        }
        @if let Some(name) = query { p.muted { (cx.t_name("source-url.token", name)) } }
        @if address.is_guessed {
            p.muted { (cx.t("source-url.guessed")) }
        }
        details.collapsible open[is_new] {
            summary { (cx.t("how-to-connect")) }
            ol.steps { @for step in cx.t(&format!("scheme-{}.steps", source.scheme)).lines() { li { (step) } } }
        }
    }
}

fn secrets(cx: &ViewContext, source: &SourceView, form: &Form) -> Markup {
    let item_path = cx.url.item("sources");
    html! {
        @if !source.secrets.is_empty() {
            (table(cx, &["field-secret", "field-eventType", "created", ""], html! {
                @for secret in &source.secrets {
                    tr {
                        td {
                            code { (secret.secret) }
                            @if secret.warning.is_some() { " " (badge(Tone::Warn, cx.t("looks-wrong"))) }
                            @for id in secret.receiver_id.iter().chain(&secret.key_id) { code.under { (id) } }
                        }
                        td { (secret.event_type.clone().unwrap_or_else(|| cx.t("all-types"))) }
                        td { (time(secret.created_at)) }
                        td { div.actions {
                            (Dialog::new("remove-secret", format!("{item_path}/secrets/{}/delete", secret.secret_id), &secret.secret)
                                .detail(secret.event_type.as_ref())
                                .marked_detail(time(secret.created_at))
                                .consequence((source.secrets.len() == 1).then(|| cx.t("last-secret")))
                                .button(cx))
                        } }
                    }
                }
            }))
            p.muted { (cx.t("secrets.help")) }
        }
        (form.post(cx, &item_path, cx.t("add-secret"), |f| secret_fields(cx, f, source, form)))
    }
}

/// Asks for the parts of the scheme's credential, by the names that its sender gives them.
fn secret_fields(cx: &ViewContext, f: &Fields<'_>, source: &SourceView, form: &Form) -> Markup {
    let secret = f.field("secret").variant(source.scheme).required();
    let event_type = || f.field("eventType").variant("secret").text();
    html! {
        @if source.definition.has_public_key() { (secret.textarea(3)) } @else { (secret.text()) }
        @for (part, need) in source.definition.credential_parts() {
            @let field = f.field(part.name()).variant(source.scheme);
            (if *need == Need::Optional { field } else { field.required() }.text())
        }
        // Only an `open` sender always has a secret for each event type.
        @if source.definition.named() == Some(Scheme::Open) {
            (event_type())
        } @else if !source.definition.sends_batches() {
            (f.collapsible(cx.t("more-settings"), form.values.has("eventType"), event_type))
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
            encryption_key: req.form.optional("encryptionKey")?,
            receiver_id: req.form.optional("receiverId")?,
            key_id: req.form.optional("keyId")?,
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
