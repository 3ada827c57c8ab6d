//! One source: the URL to give the sender, its secrets, and what it has turned away.

use super::prelude::*;
use super::sources::name_of;
use crate::console::view::refusal::exact_words;
use hookpost_core::inbound::InboundOutcome;
use hookpost_service::sources::{RequestView, SecretFields, SourceView};
use hookpost_verify::Scheme;

const REFRESH_SECONDS: u32 = 5;

pub fn routes() -> Routes {
    let blank = async |v: V| page(&v, Form::blank()).await;
    Routes::new()
        .route("/sources/{id}", show(blank).merge(act(add_secret)))
        .route("/sources/{id}/secrets/{secret}/delete", act(delete_secret))
        .route("/sources/{id}/delete", act(delete))
}

async fn page(v: &Visit, form: Form) -> Result<Reply> {
    let scope = v.app().await?;
    let source = v.service.sources.get(&scope, v.id()).await?;
    let requests = v
        .service
        .sources
        .requests(&scope, v.id(), v.query.parse_query(&["eventId", "cursor"])?)
        .await?;
    let own = v.own_page("sources");
    let body = html! {
        @if source.secrets.is_empty() {
            (notice(Tone::Warn, html! { strong { (v.t("outcome-NO_SECRET")) } p { (v.t("outcome-NO_SECRET.help")) } }))
        }
        @for (key, count) in [("missed-ids", source.missed_id_count), ("missed-types", source.missed_type_count)] {
            @if count > 0 { (notice(Tone::Warn, html! { (v.count(key, count)) })) }
        }
        (card(v.t("source-url"), html! {
            div.copyable.wide { code #source-url { (v.base_url()) (source.path) } (copy_button(v)) }
            p.muted { (v.t("source-url.help")) }
        }))
        (card(v.t("not-forwarded"), live("requests", Some(REFRESH_SECONDS), html! {
            @if requests.items.is_empty() {
                p.calm { (v.t("none-turned-away")) }
            } @else {
                (request_table(v, html! { @for request in &requests.items { (request_row(v, request, None)) } }))
            }
            (pager(v, requests.next_cursor))
        })))
        (card(v.t("secrets"), secrets(v, &source, &form)))
        (removal(v, format!("{own}/delete"), "delete-source"))
    };
    let page = Page::new("sources", name_of(&source), body).lead(html! {
        code.chip { (source.scheme) } @if source.skip_stale { " · " (v.t("field-skipStale")) }
    });
    Ok(page.actions(link_button(format!("{own}/edit"), v.t("edit"))).status(form.status()).into())
}

fn secrets(v: &Visit, source: &SourceView, form: &Form) -> Markup {
    let own = v.own_page("sources");
    html! {
        @if !source.secrets.is_empty() {
            (table(v, &["field-secret", "field-eventType", "created", ""], html! {
                @for secret in &source.secrets {
                    tr {
                        td { code { (secret.secret) } }
                        td { (secret.event_type.clone().unwrap_or_else(|| v.t("all-types"))) }
                        td { (time(secret.created_at)) }
                        td { div.actions {
                            (confirmed(v, format!("{own}/secrets/{}/delete", secret.secret_id), "remove-secret"))
                        } }
                    }
                }
            }))
        }
        (form.post(v, &own, v.t("add-secret"), |f| html! {
            (f.field("secret").sense("source").required().text())
            (f.field("eventType").sense("secret").text())
            @if source.scheme == Scheme::Feishu.name() { (f.field("verificationToken").text()) }
        }))
    }
}

pub fn request_table(v: &Visit, rows: Markup) -> Markup {
    table(v, &["result", "cause", "sender-event-id", "received"], rows)
}

pub fn request_row(v: &Visit, request: &RequestView, source_path: Option<String>) -> Markup {
    let is_harmless = matches!(request.outcome, InboundOutcome::Duplicate | InboundOutcome::Stale);
    html! {
        tr {
            td { (badge(if is_harmless { Tone::Plain } else { Tone::Bad }, v.named("outcome", request.outcome))) }
            td.prose {
                (states::http_status(request.response_status)) " " (v.explained("outcome", request.outcome))
                (exact_words(&request.message))
                @if let Some(path) = source_path { a href=(path) { (v.t("go-to-source")) } }
            }
            td { (or_nothing(request.source_event_id.as_ref().map(|id| html! { code { (id) } }))) }
            td { (time(request.received_at)) }
        }
    }
}

async fn add_secret(v: V) -> Result<Reply> {
    let scope = v.app().await?;
    let added = async {
        let new = SecretFields {
            secret: v.form.parse("secret")?,
            event_type: v.form.optional("eventType")?,
            verification_token: v.form.optional("verificationToken")?,
        };
        v.service.sources.add_secret(&scope, v.id(), new).await
    };
    match added.await {
        Ok(_) => Ok(Reply::done(&v.path, "saved")),
        Err(error) => page(&v, Form::refused(&v.form, error)).await,
    }
}

async fn delete_secret(v: V) -> Result<Reply> {
    let deleted =
        v.service.sources.delete_secret(&v.app().await?, v.id(), v.parameter("secret")).await;
    Ok(Reply::after(deleted, &v.own_page("sources"), "deleted"))
}

async fn delete(v: V) -> Result<Reply> {
    let deleted = v.service.sources.delete(&v.app().await?, v.id()).await;
    Ok(Reply::after(deleted, &v.here("/sources"), "deleted"))
}
