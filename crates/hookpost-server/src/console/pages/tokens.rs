//! The list of a tenant's access tokens, and the actions that create and revoke them.

use super::secret::shown_once;
use crate::console::context::ViewContext;
use crate::console::handler::{Routes, get, post};
use crate::console::reply::Reply;
use crate::console::request::PageRequest;
use crate::console::view::components::{
    Tone, actor, badge, empty_state, pager, primary_link, property, table, time,
};
use crate::console::view::dialogs::Dialog;
use crate::console::view::form::Form;
use crate::console::view::page::Page;
use hookpost_core::access::Role;
use hookpost_core::audit::Actor;
use hookpost_service::audit::ActorKind;
use hookpost_service::error::Result;
use hookpost_service::tokens::{NewToken, Token, TokenQuery};
use maud::{Markup, html};
use std::sync::Arc;

const ROLES: [Role; 6] =
    [Role::Publisher, Role::Viewer, Role::Integrator, Role::Portal, Role::Developer, Role::Admin];

pub fn routes() -> Routes {
    let blank = async |req: Arc<PageRequest>| {
        req.in_tenant().await?.for_tokens().map(|_| form_page(&req.cx, Form::blank()))
    };
    Routes::new()
        .route("/tokens", get(list))
        .route("/tokens/new", get(blank).merge(post(create)))
        .route("/tokens/{id}/revoke", post(revoke))
}

pub fn role_options(
    cx: &ViewContext,
    roles: impl IntoIterator<Item = Role>,
) -> Vec<(String, String)> {
    let label = |role| format!("{} – {}", cx.label("role", role), cx.help("role", role));
    roles.into_iter().map(|role| (role.to_string(), label(role))).collect()
}

async fn list(req: Arc<PageRequest>) -> Result<Reply> {
    let cx = &req.cx;
    let query: TokenQuery = cx.url.query.parse_query(&["portalLinks", "cursor"])?;
    let shows_links = query.portal_links == Some(true);
    let tokens = req.services.tokens.list(&req.in_tenant().await?.for_tokens()?, query).await?;
    let columns =
        ["field-name", "field-role", "token-scope", "expires", "created", "created-by", ""];
    let body = html! {
        @if tokens.items.is_empty() {
            @let own = if cx.session.is_customer() { "no-own-tokens" } else { "no-tokens" };
            (empty_state(cx, if shows_links { "no-portal-links" } else { own }, html! {}))
        } @else {
            (table(cx, &columns, html! { @for token in &tokens.items { (row(cx, token)) } }))
        }
        (pager(cx, tokens.next_cursor))
    };
    let page = Page::new("tokens", cx.t("nav-tokens"), body);
    let actions = html! {
        @if cx.session.is_developer() {
            nav.segments aria-label=(cx.t("nav-tokens")) {
                a href=(cx.url.path) aria-current=[(!shows_links).then_some("true")] { (cx.t("api-tokens")) }
                a href={ (cx.url.path) "?portalLinks=true" } aria-current=[shows_links.then_some("true")] {
                    (cx.t("portal-links"))
                }
            }
        }
        (primary_link(cx, cx.url.here("/tokens/new"), cx.t("new-token")))
    };
    Ok(page.actions(actions).into())
}

/// Returns a path that stays in the list of portal links, if this page is that.
fn list_path(cx: &ViewContext, page: String) -> String {
    cx.url.query.only(&["portalLinks"]).link(&cx.url.here(page))
}

fn creator(cx: &ViewContext, token: &Token) -> Markup {
    let Some(creator) = &token.created_by else {
        return html! { span.muted { (cx.t("not-recorded")) } };
    };
    html! {
        (actor(cx, creator))
        @match (creator.kind, &token.owner) {
            (ActorKind::User, None) => span.under { (cx.t("creator-deleted")) },
            (ActorKind::Token, Some(owner)) => span.under { (cx.t_name("owned-by", owner)) },
            _ => {}
        }
    }
}

fn scope(cx: &ViewContext, token: &Token) -> Markup {
    html! {
        @match &token.app_id {
            Some(app) => a href=(cx.url.in_app(app, "")) { (app) },
            None => @if token.all_tenants { (cx.t("all-tenants")) } @else { (cx.t("this-tenant")) },
        }
    }
}

fn row(cx: &ViewContext, token: &Token) -> Markup {
    let key = match token.all_tenants {
        _ if cx.url.query.get("portalLinks") == "true" => "revoke-link",
        true => "revoke-everywhere",
        false => "revoke-token",
    };
    let is_own = cx
        .session
        .caller()
        .is_ok_and(|it| matches!(&it.actor, Actor::Token(id, _) if *id == token.token_id));
    let revoke =
        Dialog::new(key, list_path(cx, format!("/tokens/{}/revoke", token.token_id)), &token.name)
            .marked_detail(html! { (cx.label("role", token.role)) " · " (scope(cx, token)) })
            .marked_detail(html! { (cx.t("created")) " " (time(token.created_at)) })
            .consequence(is_own.then(|| cx.t("own-token")));
    html! {
        tr {
            td { strong { (token.name) } }
            td { (cx.label("role", token.role)) @if token.read_only { span.under { (cx.t("field-readOnly")) } } }
            td { (scope(cx, token)) }
            td {
                @match token.expires_at {
                    Some(at) if at <= cx.now => (badge(Tone::Plain, cx.t("expired"))),
                    Some(at) => (time(at)),
                    None => (cx.t("never")),
                }
            }
            td { (time(token.created_at)) }
            td { (creator(cx, token)) }
            td { div.actions { (revoke.button(cx)) } }
        }
    }
}

fn form_page(cx: &ViewContext, form: Form) -> Reply {
    let roles = role_options(cx, ROLES.into_iter().filter(|&role| cx.session.has_role(role)));
    let body = form.post(cx, &cx.url.path, cx.t("create"), |f| {
        html! {
            (f.field("name").variant("token").required().text())
            (f.field("role").select(roles))
            (f.field("appId").variant("token").text())
            (f.field("expiresAt").time())
            @if cx.session.admin().is_ok() { (f.field("allTenants").checkbox()) }
        }
    });
    let page = Page::new("tokens", cx.t("new-token"), body).status(form.status());
    page.back(cx.url.here("/tokens"), cx.t("nav-tokens")).into()
}

async fn create(req: Arc<PageRequest>) -> Result<Reply> {
    let cx = &req.cx;
    let (tenant, form) = (req.in_tenant().await?.for_tokens()?, &req.form);
    let created = async {
        let new = NewToken {
            app_id: form.optional("appId")?,
            expires_at: form.timestamp("expiresAt")?,
            name: form.required("name")?,
            role: form.required("role")?,
            all_tenants: form.checkbox("allTenants")?,
        };
        req.services.tokens.create(&tenant, new).await
    };
    Ok(match created.await {
        Ok(created) => {
            let body = html! {
                (shown_once(cx, "access-token", created.access_token.expose()))
                dl.properties.wide.card {
                    (property(cx.t("field-role"), cx.label("role", created.token.role)))
                    (property(cx.t("token-scope"), scope(cx, &created.token)))
                }
            };
            let page =
                Page::new("tokens", created.token.name, body).address(cx.url.here("/tokens"));
            page.back(cx.url.here("/tokens"), cx.t("nav-tokens")).into()
        }
        Err(error) => form_page(cx, Form::with_error(form, error)),
    })
}

async fn revoke(req: Arc<PageRequest>) -> Result<Reply> {
    let cx = &req.cx;
    let revoked =
        req.services.tokens.delete(&req.in_tenant().await?.for_tokens()?, cx.url.id()).await;
    Ok(Reply::from_result(revoked, &list_path(cx, "/tokens".into()), "revoked"))
}
