//! The list of sources, and the form that creates or edits one.

use super::source_scheme;
use crate::console::context::ViewContext;
use crate::console::edit::{Edit, changed_elsewhere};
use crate::console::handler::{Routes, get, post};
use crate::console::reply::Reply;
use crate::console::request::PageRequest;
use crate::console::values::Values;
use crate::console::view::components::{
    Tone, badge, empty_state, pager, primary_link, table, time,
};
use crate::console::view::form::Form;
use crate::console::view::page::Page;
use hookpost_core::inbound::{Pointer, Pointers};
use hookpost_service::SourceSettings;
use hookpost_service::access::Developer;
use hookpost_service::error::Result;
use hookpost_service::sources::{SourceFields, SourceView};
use maud::html;
use std::sync::Arc;

type PointerField = fn(&mut Pointers) -> &mut Option<Pointer>;

/// The form field of each pointer, and where its value is in [`Pointers`].
const POINTERS: [(&str, PointerField); 6] = [
    ("pointers.eventId", |pointers| &mut pointers.event_id),
    ("pointers.eventType", |pointers| &mut pointers.event_type),
    ("pointers.messageId", |pointers| &mut pointers.message_id),
    ("pointers.resourceId", |pointers| &mut pointers.resource_id),
    ("pointers.resourceVersion", |pointers| &mut pointers.resource_version),
    ("pointers.occurredAt", |pointers| &mut pointers.occurred_at),
];

pub fn routes() -> Routes {
    let blank = async |req: Arc<PageRequest>| {
        let form = Form::new(req.cx.url.query.only(&["scheme"]));
        req.app::<Developer>().await.map(|_| form_page(&req.cx, form, None))
    };
    Routes::new()
        .route("/sources", get(list))
        .route("/sources/new", get(blank).merge(post(save)))
        .route("/sources/{id}/edit", get(edit).merge(post(save)))
}

pub fn name_of(source: &SourceView) -> &str {
    source.name.as_ref().map_or(source.source_id.as_str(), |name| name.as_str())
}

async fn list(req: Arc<PageRequest>) -> Result<Reply> {
    let cx = &req.cx;
    let sources = req.services.sources.list(&req.app().await?, &cx.url.paging()?).await?;
    let rows = html! {
        @for source in &sources.items {
            tr {
                td { a.main href=(cx.url.here(format!("/sources/{}", source.source_id))) { (name_of(source)) } }
                td { (source_scheme::title(cx, source.scheme)) }
                td {
                    @if source.secrets.is_empty() { (badge(Tone::Warn, cx.t("outcome-NO_SECRET"))) }
                    @else { (source.secrets.len()) }
                }
                td { (time(source.created_at)) }
            }
        }
    };
    let body = html! {
        @if sources.items.is_empty() {
            (empty_state(cx, "no-sources", html! {}))
        } @else {
            (table(cx, &["field-name", "field-scheme", "secrets", "created"], rows))
        }
        (pager(cx, sources.next_cursor))
    };
    let page = Page::new("sources", cx.t("nav-sources"), body).lead(cx.t("nav-sources.help"));
    Ok(page.actions(primary_link(cx, cx.url.here("/sources/new"), cx.t("new-source"))).into())
}

async fn edit(req: Arc<PageRequest>) -> Result<Reply> {
    let cx = &req.cx;
    let source = req.services.sources.get(&req.app().await?, cx.url.id()).await?;
    Ok(form_page(cx, Form::editing(values_of(&source)), Some(source.scheme)))
}

fn values_of(source: &SourceView) -> Values {
    let mut pointers = source.pointers.clone();
    let values = source_scheme::add_values(Values::default(), source)
        .with_optional("name", source.name.as_ref())
        .with_optional("skipStale", source.skip_stale.then_some(true))
        .with_optional("deduplicateByBody", source.deduplicate_by_body.then_some(true));
    POINTERS.iter().fold(values, |values, (name, field)| {
        values.with_optional(name, field(&mut pointers).take())
    })
}

/// `scheme` is that of the source that is edited.
fn form_page(cx: &ViewContext, form: Form, scheme: Option<&str>) -> Reply {
    let is_new = scheme.is_none();
    let has_pointers = form.has_error() || POINTERS.iter().any(|(name, _)| form.values.has(name));
    let body =
        form.post(cx, &cx.url.path, if is_new { cx.t("create") } else { cx.t("save") }, |f| {
            html! {
                (source_scheme::fields(cx, f, scheme))
                (f.field("name").text())
                (f.field("skipStale").checkbox())
                (f.field("deduplicateByBody").checkbox())
                (f.collapsible(cx.t("pointers"), has_pointers, || html! {
                    p.muted { (cx.t("pointers.help")) }
                    div.pair { @for (name, _) in POINTERS { (f.field(name).text()) } }
                }))
            }
        });
    let page = if is_new {
        Page::new("sources", cx.t("new-source"), body)
            .back(cx.url.here("/sources"), cx.t("nav-sources"))
    } else {
        Page::new("sources", cx.t("edit-source"), body).back(cx.url.item("sources"), cx.t("source"))
    };
    page.status(form.status()).into()
}

async fn save(req: Arc<PageRequest>) -> Result<Reply> {
    let cx = &req.cx;
    let scope = req.app().await?;
    let stored = match cx.url.id() {
        "" => None,
        id => Some(req.services.sources.get(&scope, id).await?),
    };
    let edit = Edit::new(&req.form, stored.as_ref().map(values_of));
    let scheme = stored.as_ref().map(|source| source.scheme);
    let saved = async {
        let fields = read_request(&edit, scheme)?;
        let Some(stored) = &stored else {
            return req.services.sources.create(&scope, fields).await;
        };
        // All pointers are written together, and so are a scheme's settings. The save therefore fails
        // if any of them has changed since it was read.
        let check = |now: &SourceSettings| {
            let is_stale = edit.is_edited("pointers") && now.pointers != stored.pointers
                || edit.is_edited(stored.scheme) && now.scheme != stored.definition;
            if is_stale { Err(changed_elsewhere()) } else { Ok(()) }
        };
        req.services.sources.patch_if(&scope, cx.url.id(), fields, check).await
    };
    Ok(match saved.await {
        Ok(source) => Reply::done(&cx.url.here(format!("/sources/{}", source.source_id)), "saved"),
        Err(error) => form_page(cx, Form::from_failed_edit(&edit, error), scheme),
    })
}

fn read_request(edit: &Edit<'_>, stored_scheme: Option<&str>) -> Result<SourceFields> {
    let (changes, values) = (edit.changes()?, edit.values());
    let mut request = SourceFields {
        scheme: changes.get("scheme", Values::optional)?.flatten(),
        name: changes.get("name", Values::optional)?,
        // The request replaces all of the pointers, so the unedited ones keep their stored values.
        pointers: changes.get("pointers", |_, _| parse_pointers(&values))?.map(Some),
        skip_stale: changes.get("skipStale", Values::checkbox)?,
        ..SourceFields::default()
    };
    // Unless it is checked, a new source gets its scheme's default.
    if stored_scheme.is_some() || values.has("deduplicateByBody") {
        request.deduplicate_by_body = changes.get("deduplicateByBody", Values::checkbox)?;
    }
    let scheme = stored_scheme.unwrap_or(values.get("scheme"));
    source_scheme::read(&changes, &values, scheme, &mut request)?;
    Ok(request)
}

fn parse_pointers(form: &Values) -> Result<Pointers> {
    let mut pointers = Pointers::default();
    for (name, field) in POINTERS {
        *field(&mut pointers) = form.optional(name)?;
    }
    Ok(pointers)
}
