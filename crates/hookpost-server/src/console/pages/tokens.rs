use super::prelude::*;
use crate::console::view::secret::shown_once;
use hookpost_core::access::Role;
use hookpost_engine::clock;
use hookpost_service::history::ActorKind;
use hookpost_service::tokens::{NewToken, Token};

const ROLES: [Role; 4] = [Role::Publisher, Role::Portal, Role::Developer, Role::Admin];

pub fn routes() -> Routes {
    let blank = async |v: V| v.tenant().await.map(|_| form_page(&v, Form::blank()));
    Routes::new()
        .route("/tokens", show(list))
        .route("/tokens/new", show(blank).merge(act(create)))
        .route("/tokens/{id}/revoke", act(revoke))
}

pub fn role_options(v: &Visit, roles: impl IntoIterator<Item = Role>) -> Vec<(String, String)> {
    let label = |role| format!("{} – {}", v.named("role", role), v.explained("role", role));
    roles.into_iter().map(|role| (role.to_string(), label(role))).collect()
}

async fn list(v: V) -> Result<Reply> {
    let tokens = v.service.tokens.list(&v.tenant().await?, &v.paging()?).await?;
    let columns = ["field-name", "field-role", "reach", "expires", "created", "created-by", ""];
    let body = html! {
        @if tokens.items.is_empty() {
            (empty(&v, "no-tokens", html! {}))
        } @else {
            (table(&v, &columns, html! { @for token in &tokens.items { (row(&v, token)) } }))
        }
        (pager(&v, tokens.next_cursor))
    };
    let page = Page::new("tokens", v.t("nav-tokens"), body);
    Ok(page.actions(main_link(v.here("/tokens/new"), v.t("new-token"))).into())
}

fn creator(v: &Visit, token: &Token) -> Markup {
    let Some(creator) = &token.created_by else {
        return html! { span.muted { (v.t("not-recorded")) } };
    };
    html! {
        (v.named("actor", creator.kind))
        @if let Some(name) = creator.name.as_ref().or(creator.id.as_ref()) { span.under { (name) } }
        @match (creator.kind, &token.owner) {
            (ActorKind::User, None) => span.under { (v.t("creator-deleted")) },
            (ActorKind::Token, Some(owner)) => span.under { (v.about("owned-by", owner)) },
            _ => {}
        }
    }
}

fn row(v: &Visit, token: &Token) -> Markup {
    let revoke = if token.all_tenants { "revoke-everywhere" } else { "revoke-token" };
    html! {
        tr {
            td { strong { (token.name) } }
            td { (v.named("role", token.role)) }
            td {
                @match &token.app_id {
                    Some(app) => a href=(v.in_app(app, "")) { (app) },
                    None => @if token.all_tenants { (v.t("all-tenants")) } @else { (v.t("this-tenant")) },
                }
            }
            td {
                @match token.expires_at {
                    Some(at) if at <= clock::now() => (badge(Tone::Plain, v.t("expired"))),
                    Some(at) => (time(at)),
                    None => (v.t("never")),
                }
            }
            td { (time(token.created_at)) }
            td { (creator(v, token)) }
            td { div.actions { (confirmed(v, v.here(format!("/tokens/{}/revoke", token.token_id)), revoke)) } }
        }
    }
}

fn form_page(v: &Visit, form: Form) -> Reply {
    let roles = role_options(v, ROLES.into_iter().filter(|&role| v.has_role(role)));
    let body = form.post(v, &v.path, v.t("create"), |f| {
        html! {
            (f.field("name").sense("token").required().text())
            (f.field("role").choice(roles))
            (f.field("appId").sense("token").text())
            (f.field("expiresAt").time())
            @if v.admin().is_ok() { (f.field("allTenants").check()) }
        }
    });
    let page = Page::new("tokens", v.t("new-token"), body).status(form.status());
    page.back(v.here("/tokens"), v.t("nav-tokens")).into()
}

async fn create(v: V) -> Result<Reply> {
    let (tenant, form) = (v.tenant().await?, &v.form);
    let created = async {
        let new = NewToken {
            app_id: form.optional("appId")?,
            expires_at: form.timestamp("expiresAt")?,
            name: form.required("name")?,
            role: form.required("role")?,
            all_tenants: form.checkbox("allTenants")?,
        };
        v.service.tokens.create(&tenant, new).await
    };
    Ok(match created.await {
        Ok(created) => {
            let body = shown_once(&v, "access-token", created.access_token.expose());
            let page = Page::new("tokens", created.token.name, body).at(v.here("/tokens"));
            page.back(v.here("/tokens"), v.t("nav-tokens")).into()
        }
        Err(error) => form_page(&v, Form::refused(form, error)),
    })
}

async fn revoke(v: V) -> Result<Reply> {
    let revoked = v.service.tokens.delete(&v.tenant().await?, v.id()).await;
    Ok(Reply::after(revoked, &v.here("/tokens"), "revoked"))
}
