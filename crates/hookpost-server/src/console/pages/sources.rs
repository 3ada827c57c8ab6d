//! The list of sources, and the form that creates or edits one.

use super::prelude::*;
use crate::console::edit::changed_elsewhere;
use hookpost_core::inbound::{Pointer, Pointers};
use hookpost_service::sources::{SourceFields, SourceView};
use hookpost_store::SourceSettings;
use hookpost_verify::Scheme;

type PointerField = fn(&mut Pointers) -> &mut Option<Pointer>;

/// The form field of each JSON Pointer, and where its value is in [`Pointers`].
const POINTERS: [(&str, PointerField); 6] = [
    ("pointers.eventId", |pointers| &mut pointers.event_id),
    ("pointers.eventType", |pointers| &mut pointers.event_type),
    ("pointers.messageId", |pointers| &mut pointers.message_id),
    ("pointers.resourceId", |pointers| &mut pointers.resource_id),
    ("pointers.resourceVersion", |pointers| &mut pointers.resource_version),
    ("pointers.occurredAt", |pointers| &mut pointers.occurred_at),
];

pub fn routes() -> Routes {
    let blank = async |v: V| v.app::<Developer>().await.map(|_| form_page(&v, Form::blank()));
    Routes::new()
        .route("/sources", show(list))
        .route("/sources/new", show(blank).merge(act(save)))
        .route("/sources/{id}/edit", show(edit).merge(act(save)))
}

pub fn name_of(source: &SourceView) -> &str {
    source.name.as_ref().map_or(source.source_id.as_str(), |name| name.as_str())
}

async fn list(v: V) -> Result<Reply> {
    let sources = v.service.sources.list(&v.app().await?, &v.paging()?).await?;
    let rows = html! {
        @for source in &sources.items {
            tr {
                td { a.main href=(v.here(format!("/sources/{}", source.source_id))) { (name_of(source)) } }
                td { code { (source.scheme) } }
                td {
                    @if source.secrets.is_empty() { (badge(Tone::Warn, v.t("outcome-NO_SECRET"))) }
                    @else { (source.secrets.len()) }
                }
                td { (time(source.created_at)) }
            }
        }
    };
    let body = html! {
        @if sources.items.is_empty() {
            (empty(&v, "no-sources", html! {}))
        } @else {
            (table(&v, &["field-name", "field-scheme", "secrets", "created"], rows))
        }
        (pager(&v, sources.next_cursor))
    };
    let page = Page::new("sources", v.t("nav-sources"), body).lead(v.t("nav-sources.help"));
    Ok(page.actions(main_link(v.here("/sources/new"), v.t("new-source"))).into())
}

async fn edit(v: V) -> Result<Reply> {
    let source = v.service.sources.get(&v.app().await?, v.id()).await?;
    Ok(form_page(&v, Form::editing(values_of(&source))))
}

fn values_of(source: &SourceView) -> Values {
    let mut pointers = source.pointers.clone();
    let values = Values::default()
        .with_any("name", source.name.as_ref())
        .with_any("skipStale", source.skip_stale.then_some(true))
        .with_any("deduplicateByBody", source.deduplicate_by_body.then_some(true));
    POINTERS
        .iter()
        .fold(values, |values, (name, field)| values.with_any(name, field(&mut pointers).take()))
}

fn form_page(v: &Visit, form: Form) -> Reply {
    let is_new = v.id().is_empty();
    let schemes = Scheme::ALL.iter().map(|scheme| (scheme.name().into(), scheme.name().into()));
    let has_pointers = form.is_refused() || POINTERS.iter().any(|(name, _)| form.values.has(name));
    let body = form.post(v, &v.path, if is_new { v.t("create") } else { v.t("save") }, |f| {
        html! {
            @if is_new { (f.field("scheme").choice(schemes)) }
            (f.field("name").text())
            (f.field("skipStale").check())
            (f.field("deduplicateByBody").check())
            (f.folded(v.t("pointers"), has_pointers, || html! {
                p.muted { (v.t("pointers.help")) }
                div.pair { @for (name, _) in POINTERS { (f.field(name).text()) } }
            }))
        }
    });
    let page = if is_new {
        Page::new("sources", v.t("new-source"), body).back(v.here("/sources"), v.t("nav-sources"))
    } else {
        Page::new("sources", v.t("edit-source"), body).back(v.own_page("sources"), v.t("source"))
    };
    page.status(form.status()).into()
}

async fn save(v: V) -> Result<Reply> {
    let scope = v.app().await?;
    let stored = match v.id() {
        "" => None,
        id => Some(v.service.sources.get(&scope, id).await?),
    };
    let edit = Edit::new(&v.form, stored.as_ref().map(values_of));
    let saved = async {
        let fields = read_request(&edit)?;
        let Some(stored) = &stored else { return v.service.sources.create(&scope, fields).await };
        // The pointers are written together, so those that were not edited must still be current.
        let check = |now: &SourceSettings| {
            let is_stale = edit.is_edited("pointers") && now.pointers != stored.pointers;
            if is_stale { Err(changed_elsewhere()) } else { Ok(()) }
        };
        v.service.sources.patch_if(&scope, v.id(), fields, check).await
    };
    Ok(match saved.await {
        Ok(source) => Reply::done(&v.here(format!("/sources/{}", source.source_id)), "saved"),
        Err(error) => form_page(&v, edit.refused(error)),
    })
}

fn read_request(edit: &Edit<'_>) -> Result<SourceFields> {
    let changes = edit.changes()?;
    Ok(SourceFields {
        scheme: changes.get("scheme", Values::optional)?.flatten(),
        secrets: None,
        name: changes.get("name", Values::optional)?,
        // The request replaces all of the pointers, so the unedited ones keep their stored values.
        pointers: changes.get("pointers", |_, _| parse_pointers(&edit.values()))?.map(Some),
        skip_stale: changes.get("skipStale", Values::checkbox)?,
        deduplicate_by_body: changes.get("deduplicateByBody", Values::checkbox)?,
    })
}

fn parse_pointers(form: &Values) -> Result<Pointers> {
    let mut pointers = Pointers::default();
    for (name, field) in POINTERS {
        *field(&mut pointers) = form.optional(name)?;
    }
    Ok(pointers)
}
