//! The API reference, which is rendered from the OpenAPI document.

use super::reference_examples::{Example, publish_example};
use crate::console::context::ViewContext;
use crate::console::handler::{Routes, get};
use crate::console::reply::Reply;
use crate::console::request::PageRequest;
use crate::console::view::components::{card, code_block, copyable, link_button, property};
use crate::console::view::page::Page;
use crate::openapi::Document;
use crate::paths::{CONSOLE_PREFIX, PUBLISH_PREFIX, TENANT_HEADER};
use hookpost_service::error::{Code, Error, MEANINGS, Result};
use hookpost_service::input::Paging;
use maud::{Markup, html};
use serde_json::Value;
use std::collections::BTreeMap;
use std::sync::Arc;

pub fn routes(api: Document) -> Routes {
    Routes::new().route(
        "/reference",
        get(move |req: Arc<PageRequest>| async move { page(&req, &api).await }),
    )
}

fn entries(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

/// Returns the name of the section that a route is listed in. Sections are sorted by name, so
/// publishing has an empty one and pulling has `!` to come first, and the routes outside the API
/// have `~` to come last.
fn topic(path: &str) -> &str {
    let Some(rest) = path.strip_prefix(CONSOLE_PREFIX) else {
        return match path.strip_prefix(PUBLISH_PREFIX) {
            Some(rest) if rest.starts_with("/endpoints/") => "!",
            Some(_) => "",
            None => "~",
        };
    };
    let rest = rest.strip_prefix("/apps/{appId}/").unwrap_or(&rest[1..]);
    rest.split('/').next().unwrap_or(rest)
}

/// Returns the id of an app of the tab's tenant, for the examples.
async fn example_app(req: &PageRequest) -> Option<String> {
    let (caller, id) = (req.cx.session.caller().ok()?, req.cx.url.tab_tenant().parse().ok()?);
    let tenant = req.services.auth.enter_tenant(caller, &id).await.ok()?;
    let paging = Paging { limit: Some("1".into()), cursor: None };
    Some(req.services.apps.list(&tenant, &paging).await.ok()?.items.pop()?.app_id.to_string())
}

/// Renders what is between backticks as code.
fn with_code(text: &str) -> Markup {
    html! { @for (index, part) in text.split('`').enumerate() { @if index % 2 == 1 { code { (part) } } @else { (part) } } }
}

/// Renders a description from the document, which is in English.
fn described(text: &Value) -> Markup {
    html! { span lang="en" { (with_code(text.as_str().unwrap_or_default())) } }
}

/// Returns the codes of the errors that any operation of this shape can give.
fn usual_errors(path: &str, operation: &Value) -> Vec<Code> {
    let has_query = items(&operation["parameters"]).any(|it| it["in"] == "query");
    let (has_body, has_roles) =
        (!operation["requestBody"].is_null(), !operation["x-roles"].is_null());
    let names = |parameter| path.contains(&format!("{{{parameter}}}"));
    let errors = [
        (has_body || has_query, Code::InvalidValue),
        (has_body, Code::MalformedBody),
        (!operation["security"].is_null(), Code::BadToken),
        (has_roles, Code::WrongRole),
        (names("tenantId"), Code::NoTenant),
        (names("appId"), Code::NoApp),
        (names("endpointId"), Code::NoEndpoint),
        (names("eventId"), Code::NoEvent),
        (names("deliveryId"), Code::NoDelivery),
        (names("replayId"), Code::NoReplay),
        (names("tokenId"), Code::NoToken),
        (names("username"), Code::NoUser),
        (names("sourceId"), Code::NoSource),
        (names("erasureId"), Code::NoErasure),
        (has_body && path.starts_with(PUBLISH_PREFIX) && has_roles, Code::EventIdTaken),
        (has_body && path.starts_with(PUBLISH_PREFIX) && has_roles, Code::SchemaMismatch),
        (has_roles, Code::Unavailable),
    ];
    errors.into_iter().filter_map(|(applies, code)| applies.then_some(code)).collect()
}

fn error_rows<'a>(errors: impl Iterator<Item = &'a (u32, &'a str)>) -> Markup {
    html! { dl.errors { @for (code, meaning) in errors { div { dt { code { (code) } } dd lang="en" { (meaning) } } } } }
}

async fn page(req: &PageRequest, api: &Document) -> Result<Reply> {
    let (cx, caller) = (&req.cx, req.cx.session.caller()?);
    let found_app = example_app(req).await;
    let app = found_app.as_deref().unwrap_or("APP_ID");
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
            let entry = spec.operation(req, app, method, path, operation);
            topics.entry(topic(path)).or_default().push(entry);
        }
    }
    let body = html! {
        (card(cx.t("calling-the-api"), html! {
            dl.properties { (property(cx.t("base-url"), copyable(cx, &req.browser.base_url))) }
            p.muted { (cx.t("calling-the-api.help")) }
            (code_block(cx, &format!("Authorization: Bearer <accessToken>\n{TENANT_HEADER}: {}", cx.url.tab_tenant())))
        }))
        @if !caller.is_customer() {
            div #first-publish { (card(cx.t("first-publish"), html! {
                p.muted { @if found_app.is_none() { (cx.t("first-publish.no-app")) " " } (cx.t("publishing.help")) }
                (publish_example(req, app))
            })) }
        }
        @for (topic, operations) in topics {
            @let title = match topic { "" => cx.t("publishing"), "!" => cx.t("how-to-receive"), "~" => cx.t("other-routes"), _ => format!("/{topic}") };
            (card(title, html! { div { @for operation in operations { (operation) } } }))
        }
        div #errors { (card(cx.t("errors"), html! {
            p.muted { (cx.t("errors.help")) }
            (code_block(cx, &spec.0["components"]["schemas"]["Error"]["examples"][0].to_string()))
            (error_rows(MEANINGS.iter()))
        })) }
    };
    let page = Page::new("reference", cx.t("nav-reference"), body).lead(cx.t("nav-reference.help"));
    Ok(page.actions(link_button("/openapi.json".into(), "openapi.json".into())).into())
}

struct Spec(Value);

impl Spec {
    fn operation(
        &self,
        req: &PageRequest,
        app: &str,
        method: &str,
        path: &str,
        operation: &Value,
    ) -> Markup {
        let cx = &req.cx;
        let request =
            self.resolve(&operation["requestBody"]["content"]["application/json"]["schema"]);
        let example = Example {
            method,
            path,
            needs_token: !operation["security"].is_null(),
            needs_tenant: items(&operation["parameters"]).any(|it| it["name"] == TENANT_HEADER),
            body: items(&request["examples"]).next().map(Value::to_string),
        };
        let roles = Vec::from_iter(items(&operation["x-roles"]).map(|role| cx.label("role", role)));
        let errors = usual_errors(path, operation);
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
                summary { code.method { (method.to_uppercase()) } code { (path) } span.muted { (with_code(summary)) } }
                @if !operation["description"].is_null() { p { (described(&operation["description"])) } }
                @if !roles.is_empty() { p.roles { (cx.t_name("roles-that-may", roles.join(&cx.t("comma")))) } }
                (example.render(req, app))
                (section(cx.t("query"), filters.collect()))
                (section(cx.t("request"), body_of(&operation["requestBody"])))
                @for (status, response) in entries(&operation["responses"]).filter(|(status, _)| *status != "default") {
                    @let (title, rows) = (cx.t_name("response", status), body_of(response));
                    @if rows.is_empty() { h3 { (title) } } @else { (section(title, rows)) }
                }
                @if !errors.is_empty() {
                    h3 { (cx.t("usual-errors")) }
                    (error_rows(MEANINGS.iter().filter(|(code, _)| errors.iter().any(|it| *it as u32 == *code))))
                    p { a href="#errors" { (cx.t("all-errors")) } }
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
        owner: &Value,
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
                    (described(&owner["description"]))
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
