//! The tenant's catalog of event types, which its customers can read too.

use super::prelude::*;
use crate::console::view::body;
use hookpost_service::event_types::{CatalogEntry, EventTypeFields};

const MOST_OFFERED: usize = 200;
/// Indenting can make JSON 50 times longer, so past this much of a page it is shown as it is stored.
const MOST_INDENTED_BYTES: usize = 256 << 10;

pub fn routes() -> Routes {
    Routes::new().route("/event-types", show(list))
}

pub fn edit_routes() -> Routes {
    Routes::new()
        .route("/new-event-type", show(open).merge(act(save)))
        .route("/event-types/{id}", show(open).merge(act(save)))
        .route("/event-types/{id}/delete", act(delete))
}

/// The names that forms offer, sorted.
pub async fn offered(v: &Visit) -> Result<Vec<String>> {
    let catalog = v.service.event_types.names(&v.enter().await?, MOST_OFFERED).await?;
    let mut names: Vec<_> = catalog.iter().map(ToString::to_string).collect();
    names.sort();
    Ok(names)
}

async fn list(v: V) -> Result<Reply> {
    let catalog = v.service.event_types.list(&v.enter().await?, &v.paging()?).await?;
    let may_edit = v.sees_whole_tenant();
    let mut room = MOST_INDENTED_BYTES;
    let body = html! {
        @if catalog.items.is_empty() {
            (empty(&v, if may_edit { "no-event-types" } else { "no-event-types-yet" }, html! {}))
        }
        @for one in &catalog.items { (entry(&v, one, &mut room)) }
        (pager(&v, catalog.next_cursor))
    };
    let page =
        Page::new("event-types", v.t("nav-event-types"), body).lead(v.t("nav-event-types.help"));
    let new = may_edit.then(|| main_link(v.in_tenant("/new-event-type"), v.t("new-event-type")));
    Ok(page.actions(new.unwrap_or_default()).into())
}

fn entry(v: &Visit, entry: &CatalogEntry, room: &mut usize) -> Markup {
    let mut shown = |json: &[u8]| {
        *room = room.saturating_sub(json.len());
        if *room > 0 { body::indented(json) } else { Some(body::raw(json)) }
    };
    let name = &entry.event_type;
    let edit = html! {
        @if v.sees_whole_tenant() { (link_button(v.in_tenant(format!("/event-types/{name}")), v.t("edit"))) }
    };
    card_with(
        name.to_string(),
        edit,
        html! {
            p { (entry.description) }
            @for (title, json) in [(v.t("field-example"), &entry.example), (v.t("field-schema"), &entry.schema)] {
                @if let Some(json) = json.as_ref().and_then(|json| shown(json.get().as_bytes())) {
                    details.folded { summary { (title) } (json) }
                }
            }
        },
    )
}

/// Nothing if the form is for a new event type.
async fn stored(v: &Visit) -> Result<Option<Values>> {
    if v.id().is_empty() {
        return Ok(None);
    }
    let entry = v.service.event_types.get(&v.enter().await?, v.id()).await?;
    let values = Values::default().with("description", entry.description);
    Ok(Some(values.with_any("schema", entry.schema).with_any("example", entry.example)))
}

async fn open(v: V) -> Result<Reply> {
    v.tenant().await?;
    let form = stored(&v).await?.map_or_else(Form::blank, Form::editing);
    let schema_error = match v.id() {
        "" => None,
        name => v.service.event_types.get(&v.enter().await?, name).await?.schema_error,
    };
    Ok(form_page(&v, form, schema_error))
}

fn form_page(v: &Visit, form: Form, schema_error: Option<String>) -> Reply {
    let is_new = v.id().is_empty();
    let body = html! {
        @if let Some(error) = schema_error {
            (notice(Tone::Bad, html! { (v.t("schema-is-not-used")) " " code { (error) } }))
        }
        (form.post(v, &v.path, v.t("save"), |f| html! {
            @if is_new { (f.field("eventType").required().text()) }
            (f.field("description").sense("type").required().text())
            (f.field("example").lines(6))
            (f.field("schema").lines(10))
        }))
        @if !is_new { (removal(v, format!("{}/delete", v.path), "delete-event-type")) }
    };
    let page =
        Page::new("event-types", if is_new { v.t("new-event-type") } else { v.id().into() }, body);
    page.back(v.here("/event-types"), v.t("nav-event-types")).status(form.status()).into()
}

async fn save(v: V) -> Result<Reply> {
    let (tenant, form) = (v.tenant().await?, &v.form);
    let edit = Edit::new(form, stored(&v).await?);
    let saved = async {
        let changes = edit.changes()?;
        let fields = EventTypeFields {
            schema: changes.get("schema", Values::nullable_json)?,
            example: changes.get("example", Values::nullable_json)?,
            description: changes.get("description", Values::optional)?,
            event_type: changes.get("eventType", Values::optional)?.flatten(),
        };
        match v.id() {
            "" => v.service.event_types.create(&tenant, fields).await,
            name => v.service.event_types.patch(&tenant, name, fields).await,
        }
    };
    Ok(match saved.await {
        Ok(_) => Reply::done(&v.here("/event-types"), "saved"),
        Err(error) => form_page(&v, edit.refused(error), None),
    })
}

async fn delete(v: V) -> Result<Reply> {
    let deleted = v.service.event_types.delete(&v.tenant().await?, v.id()).await;
    Ok(Reply::after(deleted, &v.here("/event-types"), "deleted"))
}
