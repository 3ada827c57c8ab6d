use super::prelude::*;
use super::tokens::role_options;
use hookpost_core::access::Role;
use hookpost_core::secret::Secret;
use hookpost_service::error::Error;
use hookpost_service::users::{NewUser, UserPatch, UserToken, UserTokenQuery};

const LIST: &str = "/admin/users";
/// Of each kind: portal links, and other tokens.
const MOST_TOKENS_LISTED: &str = "100";
const ROLES: [Role; 3] = [Role::Developer, Role::Admin, Role::Publisher];

pub fn routes() -> Routes {
    Routes::new()
        .route("/users", show(list))
        .route("/new-user", show(open).merge(act(save)))
        .route("/users/{id}", show(open).merge(act(save)))
        .route("/users/{id}/delete", act(delete))
}

async fn list(v: V) -> Result<Reply> {
    let users = v.service.users.list(&v.admin()?, &v.paging()?).await?;
    let rows = html! {
        @for user in &users.items {
            tr {
                td { a.main href=(v.link(&format!("{LIST}/{}", segment(&user.username)))) { (user.username) } }
                td { (v.named("role", user.role)) }
                td {
                    @if user.role == Role::Admin { (v.t("all-tenants")) }
                    @else { span.badges { @for id in &user.tenant_ids { code.chip { (id) } } } }
                }
                td { (time(user.created_at)) }
            }
        }
    };
    let body = html! {
        @if users.items.is_empty() {
            (empty(&v, "no-users", html! {}))
        } @else {
            (table(&v, &["field-username", "field-role", "nav-tenants", "created"], rows))
        }
        (pager(&v, users.next_cursor))
    };
    let page = Page::new("users", v.t("nav-users"), body);
    Ok(page.actions(main_link(v.link("/admin/new-user"), v.t("new-user"))).into())
}

/// Nothing if the form is for a new user.
async fn stored(v: &Visit) -> Result<Option<Values>> {
    if v.id().is_empty() {
        return Ok(None);
    }
    let user = v.service.users.get(&v.admin()?, v.id()).await?;
    let values = Values::default().with("role", user.role);
    Ok(Some(user.tenant_ids.iter().fold(values, |values, id| values.and("tenantIds", id))))
}

async fn open(v: V) -> Result<Reply> {
    form_page(&v, stored(&v).await?.map_or_else(Form::blank, Form::editing)).await
}

async fn form_page(v: &Visit, form: Form) -> Result<Reply> {
    v.admin()?;
    let is_new = v.id().is_empty();
    let homes = v.service.search.accessible_tenants(&*v.caller()?).await?;
    let tenants = homes.iter().map(|home| home.tenant_id.to_string());
    let body = html! {
        (form.post(v, &v.path, if is_new { v.t("create") } else { v.t("save") }, |f| html! {
            @if is_new {
                (f.field("username").required().text())
                (f.field("password").sense("new").required().password("new-password"))
            } @else {
                (f.field("password").sense("reset").password("new-password"))
            }
            (f.field("role").choice(role_options(v, ROLES)))
            (f.field("tenantIds").several(tenants))
        }))
        @if !is_new { (removal_with(v, format!("{}/delete", v.path), "delete-user", owned_tokens(v).await?)) }
    };
    let page = Page::new("users", if is_new { v.t("new-user") } else { v.id().into() }, body);
    Ok(page.back(LIST.into(), v.t("nav-users")).status(form.status()).into())
}

async fn save(v: V) -> Result<Reply> {
    let (admin, form) = (v.admin()?, &v.form);
    let edit = Edit::new(form, stored(&v).await?);
    // A password is not trimmed, and an empty one means that the current password is kept.
    let password = Some(form.raw("password")).filter(|text| !text.is_empty()).map(Secret::new);
    let saved = async {
        if v.id().is_empty() {
            let new = NewUser {
                role: form.required("role")?,
                tenant_ids: form.list("tenantIds")?,
                username: form.parse("username")?,
                password: password.ok_or_else(|| Error::missing("password"))?,
            };
            v.service.users.create(&admin, new).await
        } else {
            let changes = edit.changes()?;
            let patch = UserPatch {
                username: None,
                password: password.filter(|_| edit.is_edited("password")).map(Some),
                role: changes.get("role", Values::optional)?,
                tenant_ids: changes.get("tenantIds", Values::list)?,
            };
            v.service.users.patch(&admin, v.id(), patch).await
        }
    };
    match saved.await {
        Ok(_) => Ok(Reply::done(LIST, "saved")),
        Err(error) => form_page(&v, edit.refused(error)).await,
    }
}

/// What deleting the user would revoke. Portal links come last, since there can be very many.
async fn owned_tokens(v: &Visit) -> Result<Markup> {
    let (mut tokens, mut has_more) = (Vec::new(), false);
    for portal in [Some(false), Some(true)] {
        let query = UserTokenQuery { portal, limit: Some(MOST_TOKENS_LISTED.into()), cursor: None };
        let page = v.service.users.tokens(&v.admin()?, v.id(), query).await?;
        has_more |= page.next_cursor.is_some();
        tokens.extend(page.items);
    }
    Ok(html! {
        @if tokens.is_empty() {
            p { (v.t("owns-no-tokens")) }
        } @else {
            ul tabindex="0" aria-label=(v.t("nav-tokens")) {
                @for token in &tokens { (owned_token(v, token)) }
            }
            @if has_more { p { (v.about("owns-more-tokens", v.id())) } }
            (Form::blank().fields(v, |f| f.field("keepTokens").check()))
        }
    })
}

fn owned_token(v: &Visit, UserToken { token, tenant_id }: &UserToken) -> Markup {
    html! {
        li {
            strong { (token.name) }
            span.under {
                (v.named("role", token.role)) " · "
                @match tenant_id { Some(id) => (id), None => (v.t("all-tenants")) }
                @if let Some(app) = &token.app_id { " · " (app) }
            }
        }
    }
}

async fn delete(v: V) -> Result<Reply> {
    let deleted =
        v.service.users.delete(&v.admin()?, v.id(), v.form.parse_query(&["keepTokens"])?).await;
    Ok(Reply::after(deleted, LIST, "deleted"))
}
