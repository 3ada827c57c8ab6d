//! A tenant's catalog of event types, and the form that edits it. Portal users can read the
//! catalog.

use crate::console::context::ViewContext;
use crate::console::edit::Edit;
use crate::console::handler::{Routes, get, post};
use crate::console::reply::Reply;
use crate::console::request::PageRequest;
use crate::console::values::Values;
use crate::console::view::body;
use crate::console::view::components::{
    Tone, badge, card_with, empty_state, link_button, notice, pager, primary_link,
};
use crate::console::view::dialogs::Dialog;
use crate::console::view::form::Form;
use crate::console::view::page::Page;
use hookpost_service::error::Result;
use hookpost_service::event_types::{CatalogEntry, EventTypeFields};
use maud::{Markup, html};
use std::sync::Arc;

/// A form with this many choices is about a megabyte. Any other type can still be typed.
const MAX_SUGGESTIONS: usize = 10_000;
/// Indenting can make JSON 50 times longer, so only this much JSON on each page is indented. The
/// rest is shown as it is stored.
const MAX_INDENTED_BYTES: usize = 256 << 10;

pub fn routes() -> Routes {
    Routes::new().route("/event-types", get(list))
}

pub fn edit_routes() -> Routes {
    Routes::new()
        .route("/new-event-type", get(open).merge(post(save)))
        .route("/event-types/{id}", get(open).merge(post(save)))
        .route("/event-types/{id}/delete", post(delete))
}

/// Returns the sorted names of the event types that forms suggest.
pub async fn suggestions(req: &PageRequest) -> Result<Vec<String>> {
    let catalog =
        req.services.event_types.names(&req.catalog_scope().await?, MAX_SUGGESTIONS).await?;
    let mut names: Vec<_> = catalog.iter().map(ToString::to_string).collect();
    names.sort();
    Ok(names)
}

async fn list(req: Arc<PageRequest>) -> Result<Reply> {
    let cx = &req.cx;
    let mut catalog =
        req.services.event_types.list(&req.catalog_scope().await?, &cx.url.paging()?).await?;
    catalog.items.sort_by_cached_key(|entry| entry.group.as_ref().map(ToString::to_string));
    let may_edit = cx.session.manages_tenant();
    let mut remaining_bytes = MAX_INDENTED_BYTES;
    let body = html! {
        @if catalog.items.is_empty() {
            (empty_state(cx, if may_edit { "no-event-types" } else { "no-event-types-yet" }, html! {}))
        }
        @for group in catalog.items.chunk_by(|one, next| one.group == next.group) {
            @if let Some(name) = &group[0].group { h2 { (name) } }
            @for one in group { (entry(cx, one, &mut remaining_bytes)) }
        }
        (pager(cx, catalog.next_cursor))
    };
    let page =
        Page::new("event-types", cx.t("nav-event-types"), body).lead(cx.t("nav-event-types.help"));
    let new = may_edit
        .then(|| primary_link(cx, cx.url.in_tenant("/new-event-type"), cx.t("new-event-type")));
    Ok(page.actions(new.unwrap_or_default()).into())
}

fn entry(cx: &ViewContext, entry: &CatalogEntry, remaining_bytes: &mut usize) -> Markup {
    let mut shown = |json: &[u8]| {
        *remaining_bytes = remaining_bytes.saturating_sub(json.len());
        if *remaining_bytes > 0 { body::indented(json) } else { Some(body::raw(json)) }
    };
    let name = &entry.event_type;
    let edit = html! {
        @if entry.deprecated { (badge(Tone::Warn, cx.t("field-deprecated"))) " " }
        @if entry.hidden { (badge(Tone::Warn, cx.t("field-hidden"))) " " }
        @if entry.shared && !cx.session.is_customer() { (badge(Tone::Info, cx.t("shared"))) " " }
        @if cx.session.manages_tenant() && !entry.inherited && (!entry.shared || cx.session.admin().is_ok()) {
            (link_button(cx.url.in_tenant(format!("/event-types/{name}")), cx.t("edit"))) }
    };
    card_with(
        name.to_string(),
        edit,
        html! {
            p { (entry.description) }
            @for (title, json) in [(cx.t("field-example"), &entry.example), (cx.t("field-schema"), &entry.schema)] {
                @if let Some(json) = json.as_ref().and_then(|json| shown(json.get().as_bytes())) {
                    details.collapsible { summary { (title) } (json) }
                }
            }
        },
    )
}

/// Returns the stored values, or `None` if the form creates an event type.
async fn stored(req: &PageRequest) -> Result<Option<Values>> {
    let cx = &req.cx;
    if cx.url.id().is_empty() {
        return Ok(None);
    }
    let entry = req.services.event_types.get(&req.in_tenant().await?, cx.url.id()).await?;
    let values = Values::default()
        .with("description", entry.description)
        .with_optional("group", entry.group)
        .with_optional("describesOnly", (!entry.enforce).then_some(true))
        .with_optional("deprecated", entry.deprecated.then_some(true))
        .with_optional("hidden", entry.hidden.then_some(true))
        .with_optional("shared", entry.shared.then_some(true));
    Ok(Some(values.with_optional("schema", entry.schema).with_optional("example", entry.example)))
}

async fn open(req: Arc<PageRequest>) -> Result<Reply> {
    let cx = &req.cx;
    req.tenant().await?;
    let form = stored(&req).await?.map_or_else(Form::blank, Form::editing);
    let schema_error = match cx.url.id() {
        "" => None,
        name => req.services.event_types.get(&req.in_tenant().await?, name).await?.schema_error,
    };
    Ok(form_page(cx, form, schema_error))
}

fn form_page(cx: &ViewContext, form: Form, schema_error: Option<String>) -> Reply {
    let is_new = cx.url.id().is_empty();
    let body = html! {
        @if let Some(error) = schema_error {
            (notice(Tone::Bad, html! { (cx.t("schema-is-not-used")) " " code { (error) } }))
        }
        (form.post(cx, &cx.url.path, cx.t("save"), |f| html! {
            @if is_new { (f.field("eventType").required().text()) }
            (f.field("description").variant("type").required().text())
            (f.field("group").text())
            (f.field("example").textarea(6))
            (f.field("schema").textarea(10))
            (f.field("describesOnly").checkbox())
            (f.field("deprecated").checkbox())
            (f.field("hidden").checkbox())
            @if cx.session.admin().is_ok() { (f.field("shared").checkbox()) }
        }))
        @if !is_new {
            (Dialog::new("delete-event-type", format!("{}/delete", cx.url.path), cx.url.id())
                .consequence(form.values.has("shared").then(|| cx.t("shared-type-lost")))
                .section(cx))
        }
    };
    let page = Page::new(
        "event-types",
        if is_new { cx.t("new-event-type") } else { cx.url.id().into() },
        body,
    );
    page.back(cx.url.here("/event-types"), cx.t("nav-event-types")).status(form.status()).into()
}

async fn save(req: Arc<PageRequest>) -> Result<Reply> {
    let cx = &req.cx;
    let (tenant, form) = (req.tenant().await?, &req.form);
    let edit = Edit::new(form, stored(&req).await?);
    let saved = async {
        let changes = edit.changes()?;
        let fields = EventTypeFields {
            schema: changes.get("schema", Values::nullable_json)?,
            example: changes.get("example", Values::nullable_json)?,
            description: changes.get("description", Values::optional)?,
            event_type: changes.get("eventType", Values::optional)?.flatten(),
            enforce: changes
                .get("describesOnly", Values::checkbox)?
                .map(|only| only.map(|only| !only)),
            deprecated: changes.get("deprecated", Values::checkbox)?,
            hidden: changes.get("hidden", Values::checkbox)?,
            shared: changes.get("shared", Values::checkbox)?,
            group: changes.get("group", Values::optional)?,
            ..EventTypeFields::default()
        };
        match cx.url.id() {
            "" => req.services.event_types.create(&tenant, fields).await,
            name => req.services.event_types.patch(&tenant, name, fields).await,
        }
    };
    Ok(match saved.await {
        Ok(_) => Reply::done(&cx.url.here("/event-types"), "saved"),
        Err(error) => form_page(cx, Form::from_failed_edit(&edit, error), None),
    })
}

async fn delete(req: Arc<PageRequest>) -> Result<Reply> {
    let cx = &req.cx;
    let deleted = req.services.event_types.delete(&req.tenant().await?, cx.url.id()).await;
    Ok(Reply::from_result(deleted, &cx.url.here("/event-types"), "deleted"))
}
