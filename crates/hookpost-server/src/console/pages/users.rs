//! The list of users, and the form that creates, edits or deletes one.

use super::tokens::role_options;
use crate::console::context::ViewContext;
use crate::console::edit::Edit;
use crate::console::handler::{Routes, get, post};
use crate::console::reply::Reply;
use crate::console::request::PageRequest;
use crate::console::url::encode_segment;
use crate::console::values::Values;
use crate::console::view::components::{
    Tone, empty_state, notice, or_dash, pager, primary_link, property, table, time,
};
use crate::console::view::dialogs::Dialog;
use crate::console::view::form::Form;
use crate::console::view::page::Page;
use hookpost_core::access::Role;
use hookpost_service::error::{Error, Result};
use hookpost_service::users::{NewUser, User, UserDeletion, UserPatch, UserToken, UserTokenQuery};
use maud::{Markup, html};
use std::sync::Arc;

const LIST: &str = "/admin/users";
/// The limit applies separately to portal links and to other tokens.
const MAX_TOKENS_LISTED: &str = "100";
/// A user with the publisher role could not sign in to the console.
const ROLES: [Role; 4] = [Role::Developer, Role::Viewer, Role::Integrator, Role::Admin];

pub fn routes() -> Routes {
    Routes::new()
        .route("/users", get(list))
        .route("/new-user", get(open).merge(post(save)))
        .route("/users/{id}", get(open).merge(post(save)))
        .route("/users/{id}/delete", post(delete))
}

async fn list(req: Arc<PageRequest>) -> Result<Reply> {
    let cx = &req.cx;
    let users = req.services.users.list(&cx.session.admin()?, &cx.url.paging()?).await?;
    let rows = html! {
        @for user in &users.items {
            tr {
                td {
                    @let path = format!("{LIST}/{}", encode_segment(&user.username));
                    a.main href=(cx.url.link(&path)) { (user.username) }
                    @if user.issuer.is_some() { span.under { (cx.t("single-sign-on")) } }
                }
                td {
                    (cx.label("role", user.role))
                    @if user.role == Role::Publisher { span.under { (cx.t("because-publisher")) } }
                }
                td { (access(cx, user)) }
                td { (time(user.created_at)) }
            }
        }
    };
    let body = html! {
        @if users.items.is_empty() {
            (empty_state(cx, "no-users", html! {}))
        } @else {
            (table(cx, &["field-username", "field-role", "token-scope", "created"], rows))
        }
        (pager(cx, users.next_cursor))
    };
    let page = Page::new("users", cx.t("nav-users"), body);
    Ok(page.actions(primary_link(cx, cx.url.link("/admin/new-user"), cx.t("new-user"))).into())
}

fn access(cx: &ViewContext, user: &User) -> Markup {
    html! {
        @if user.role == Role::Admin { (cx.t("all-tenants")) } @else {
            span.badges {
                @for id in &user.tenant_ids { code.chip { (id) } }
                @for path in &user.apps { code.chip { (path) } }
            }
        }
    }
}

/// Renders a user of single sign-on, who is managed at the provider.
fn sso_user(cx: &ViewContext, user: &User) -> Markup {
    html! {
        (notice(Tone::Info, html! { (cx.t("single-sign-on.help")) }))
        dl.properties.wide.card {
            (property(cx.t("field-role"), cx.label("role", user.role)))
            (property(cx.t("token-scope"), access(cx, user)))
            (property(cx.t("sso-issuer"), or_dash(user.issuer.as_ref())))
            (property(cx.t("sso-subject"), or_dash(user.subject.as_ref())))
        }
    }
}

/// Returns the stored values, or `None` if the form creates a user.
async fn stored(req: &PageRequest) -> Result<Option<Values>> {
    let cx = &req.cx;
    if cx.url.id().is_empty() {
        return Ok(None);
    }
    let user = req.services.users.get(&cx.session.admin()?, cx.url.id()).await?;
    let values = Values::default().with("role", user.role);
    let values = user.apps.iter().fold(values, |values, path| values.append("apps", path));
    Ok(Some(user.tenant_ids.iter().fold(values, |values, id| values.append("tenantIds", id))))
}

async fn open(req: Arc<PageRequest>) -> Result<Reply> {
    form_page(&req, stored(&req).await?.map_or_else(Form::blank, Form::editing)).await
}

async fn form_page(req: &PageRequest, form: Form) -> Result<Reply> {
    let cx = &req.cx;
    let (admin, is_new) = (cx.session.admin()?, cx.url.id().is_empty());
    let user = if is_new { None } else { Some(req.services.users.get(&admin, cx.url.id()).await?) };
    let tenants = req.services.tenants.list_accessible(&cx.session.caller()?).await?;
    let tenants = tenants.iter().map(|tenant| tenant.tenant_id.to_string());
    let tokens = if is_new { None } else { owned_tokens(req).await? };
    let on_deletion = html! {
        @if let Some(tokens) = &tokens {
            (tokens)
            (Form::blank().fields(cx, |f| f.field("keepTokens").checkbox()))
        } @else { p { (cx.t("owns-no-tokens")) } }
    };
    let body = html! {
        @if let Some(user) = user.filter(|user| user.issuer.is_some()) { (sso_user(cx, &user)) } @else {
            (form.post(cx, &cx.url.path, if is_new { cx.t("create") } else { cx.t("save") }, |f| html! {
                @if is_new {
                    (f.field("username").required().text())
                    (f.new_password(f.field("password").variant("new").required()))
                } @else {
                    (f.new_password(f.field("password").variant("reset")))
                }
                (f.field("role").select(role_options(cx, ROLES)))
                (f.field("tenantIds").multi_select(tenants))
                (f.field("apps").multi_select([]))
                @if let Some(tokens) = &tokens {
                    div { strong { (cx.t("owned-tokens")) } (tokens) }
                    (f.field("keepTokens").variant("edit").checkbox())
                }
            }))
        }
        @if !is_new {
            (Dialog::new("delete-user", format!("{}/delete", cx.url.path), cx.url.id())
                .consequence(is_oneself(cx).then(|| cx.t("own-user")))
                .fields(on_deletion)
                .section(cx))
        }
    };
    let page = Page::new("users", if is_new { cx.t("new-user") } else { cx.url.id().into() }, body);
    Ok(page.back(LIST.into(), cx.t("nav-users")).status(form.status()).into())
}

fn is_oneself(cx: &ViewContext) -> bool {
    let caller = cx.session.caller();
    caller.is_ok_and(|it| it.login.as_ref().is_some_and(|(name, _)| name.as_str() == cx.url.id()))
}

async fn save(req: Arc<PageRequest>) -> Result<Reply> {
    let cx = &req.cx;
    let (admin, form) = (cx.session.admin()?, &req.form);
    let edit = Edit::new(form, stored(&req).await?);
    let saved = async {
        // An empty password means that the current one is kept.
        let password = form.new_password("password")?;
        if cx.url.id().is_empty() {
            let new = NewUser {
                role: form.required("role")?,
                tenant_ids: form.list("tenantIds")?,
                apps: form.list("apps")?,
                username: form.parse("username")?,
                password: password.ok_or_else(|| Error::missing("password"))?,
            };
            req.services.users.create(&admin, new).await
        } else {
            let changes = edit.changes()?;
            let patch = UserPatch {
                username: None,
                password: password.filter(|_| edit.is_edited("password")).map(Some),
                role: changes.get("role", Values::optional)?,
                tenant_ids: changes.get("tenantIds", Values::list)?,
                apps: changes.get("apps", Values::list)?,
                keep_tokens: form.parse_query::<UserDeletion>(&["keepTokens"])?.keep_tokens,
            };
            if is_oneself(cx) && patch.role.flatten().is_some_and(|role| role != Role::Admin) {
                return Err(Error::invalid("role", "is your own, which you can't give up"));
            }
            req.services.users.patch(&admin, cx.url.id(), patch).await
        }
    };
    match saved.await {
        Ok(_) => Ok(Reply::done(LIST, "saved")),
        Err(error) => form_page(&req, Form::from_failed_edit(&edit, error)).await,
    }
}

/// Renders the user's tokens, if they have any. Portal links are listed last, because there can be
/// very many.
async fn owned_tokens(req: &PageRequest) -> Result<Option<Markup>> {
    let cx = &req.cx;
    let (mut tokens, mut has_more) = (Vec::new(), false);
    for portal in [Some(false), Some(true)] {
        let query = UserTokenQuery { portal, limit: Some(MAX_TOKENS_LISTED.into()), cursor: None };
        let page = req.services.users.tokens(&cx.session.admin()?, cx.url.id(), query).await?;
        has_more |= page.next_cursor.is_some();
        tokens.extend(page.items);
    }
    let list = html! {
        ul.listing tabindex="0" aria-label=(cx.t("nav-tokens")) {
            @for token in &tokens { (owned_token(cx, token)) }
        }
        @if has_more { p { (cx.t_name("owns-more-tokens", cx.url.id())) } }
    };
    Ok((!tokens.is_empty()).then_some(list))
}

fn owned_token(cx: &ViewContext, UserToken { token, tenant_id }: &UserToken) -> Markup {
    html! {
        li {
            strong { (token.name) }
            span.under {
                (cx.label("role", token.role)) " · "
                @match tenant_id { Some(id) => (id), None => (cx.t("all-tenants")) }
                @if let Some(app) = &token.app_id { " · " (app) }
            }
        }
    }
}

async fn delete(req: Arc<PageRequest>) -> Result<Reply> {
    let cx = &req.cx;
    let deleted = req
        .services
        .users
        .delete(&cx.session.admin()?, cx.url.id(), req.form.parse_query(&["keepTokens"])?)
        .await;
    Ok(Reply::from_result(deleted, LIST, "deleted"))
}
