//! The API reference, which is rendered from the OpenAPI document.

use crate::console::context::ViewContext;
use crate::console::handler::{Routes, get};
use crate::console::reply::Reply;
use crate::console::request::PageRequest;
use crate::console::view::components::{card, code_block, link_button};
use crate::console::view::page::Page;
use crate::openapi::Document;
use crate::paths::{CONSOLE_PREFIX, TENANT_HEADER};
use hookpost_service::error::{Error, Result};
use maud::{Markup, html};
use serde_json::Value;
use std::collections::BTreeMap;
use std::sync::Arc;

pub fn routes(api: Document) -> Routes {
    Routes::new()
        .route("/reference", get(move |req: Arc<PageRequest>| async move { page(&req.cx, &api) }))
}

fn entries(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

/// Returns the name of the section that a route is listed in. Sections are sorted by name, so
/// publishing has an empty name to come first, and the routes outside the API have `~` to come
/// last.
fn topic(path: &str) -> &str {
    let Some(rest) = path.strip_prefix(CONSOLE_PREFIX) else {
        return if path.starts_with("/api/") { "" } else { "~" };
    };
    let rest = rest.strip_prefix("/apps/{appId}/").unwrap_or(&rest[1..]);
    rest.split('/').next().unwrap_or(rest)
}

fn page(cx: &ViewContext, api: &Document) -> Result<Reply> {
    let caller = cx.session.caller()?;
    let spec = Spec(serde_json::from_slice(&api.json()).map_err(Error::internal)?);
    // What only the operator can call would be advice that a customer can't follow.
    let is_shown = |operation: &Value| {
        let roles = &operation["x-roles"];
        let is_own = items(roles).any(|role| role == caller.grant.role.as_str());
        !caller.is_customer() || roles.is_null() || is_own
    };
    let mut topics = BTreeMap::<_, Vec<_>>::new();
    for (path, item) in entries(&spec.0["paths"]) {
        for (method, operation) in entries(item).filter(|(_, operation)| is_shown(operation)) {
            let entry = spec.operation(cx, method, path, operation);
            topics.entry(topic(path)).or_default().push(entry);
        }
    }
    let body = html! {
        (code_block(cx, &format!("Authorization: Bearer <accessToken>\n{TENANT_HEADER}: <tenantId>")))
        @for (topic, operations) in topics {
            @let title = match topic { "" => cx.t("publishing"), "~" => cx.t("other-routes"), _ => format!("/{topic}") };
            (card(title, html! { div { @for operation in operations { (operation) } } }))
        }
    };
    let page = Page::new("reference", cx.t("nav-reference"), body).lead(cx.t("nav-reference.help"));
    Ok(page.actions(link_button("/openapi.json".into(), "openapi.json".into())).into())
}

struct Spec(Value);

impl Spec {
    fn operation(&self, cx: &ViewContext, method: &str, path: &str, operation: &Value) -> Markup {
        let translated = cx.optional(&format!(
            "operation-{}",
            operation["operationId"].as_str().unwrap_or_default()
        ));
        let summary = translated.as_deref().or(operation["summary"].as_str()).unwrap_or_default();
        let filters =
            items(&operation["parameters"]).filter(|parameter| parameter["in"] == "query");
        let filters = filters.map(|one| {
            self.field(cx, one["name"].as_str().unwrap_or_default(), &one["schema"], one, false)
        });
        let body_of =
            |parent: &Value| self.fields(cx, &parent["content"]["application/json"]["schema"]);
        let section = |title: String, rows: Vec<Markup>| {
            html! {
                @if !rows.is_empty() { h3 { (title) } dl.schema { @for row in rows { (row) } } }
            }
        };
        html! {
            details.operation {
                summary { code.method { (method.to_uppercase()) } code { (path) } span.muted { (summary) } }
                @if let Some(text) = operation["description"].as_str() { p lang="en" { (text) } }
                (section(cx.t("query"), filters.collect()))
                (section(cx.t("request"), body_of(&operation["requestBody"])))
                @for (status, response) in entries(&operation["responses"]).filter(|(status, _)| *status != "default") {
                    @let (title, rows) = (cx.t_name("response", status), body_of(response));
                    @if rows.is_empty() { h3 { (title) } } @else { (section(title, rows)) }
                }
            }
        }
    }

    /// Returns the schema that a `$ref` or a nullable `oneOf` stands for.
    fn resolve<'a>(&'a self, schema: &'a Value) -> &'a Value {
        let target = schema["$ref"]
            .as_str()
            .and_then(|pointer| self.0.pointer(pointer.trim_start_matches('#')));
        let unwrapped = || items(&schema["oneOf"]).find(|choice| choice["type"] != "null");
        target.or_else(unwrapped).map_or(schema, |inner| self.resolve(inner))
    }

    fn fields(&self, cx: &ViewContext, schema: &Value) -> Vec<Markup> {
        let schema = self.resolve(schema);
        if schema["type"] == "array" {
            return self.fields(cx, &schema["items"]);
        }
        let item_path = entries(&schema["properties"]).map(|(name, field)| {
            self.field(
                cx,
                name,
                field,
                field,
                items(&schema["required"]).any(|required| required == name),
            )
        });
        items(&schema["allOf"]).flat_map(|part| self.fields(cx, part)).chain(item_path).collect()
    }

    fn field(
        &self,
        cx: &ViewContext,
        name: &str,
        schema: &Value,
        described: &Value,
        is_required: bool,
    ) -> Markup {
        let inner = self.fields(cx, schema);
        html! {
            div {
                dt {
                    code { (name) } " " span.muted { (self.type_name(schema)) }
                    @if is_required { " " small { (cx.t("required")) } }
                }
                dd {
                    span lang="en" { (described["description"].as_str().unwrap_or_default()) }
                    @if !inner.is_empty() { dl.schema { @for row in inner { (row) } } }
                }
            }
        }
    }

    fn type_name(&self, schema: &Value) -> String {
        let schema = self.resolve(schema);
        let choices: Vec<_> = items(&schema["enum"]).filter_map(Value::as_str).collect();
        match schema["type"].as_str().or(schema["type"][0].as_str()) {
            _ if !choices.is_empty() => choices.join(" | "),
            Some("array") => format!("{}[]", self.type_name(&schema["items"])),
            name => schema["format"].as_str().or(name).unwrap_or("JSON").into(),
        }
    }
}
