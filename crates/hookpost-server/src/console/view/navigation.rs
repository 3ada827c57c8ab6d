//! The header, the sidebar and an app's tabs. They offer only what the caller may open.

use crate::console::messages::Language;
use crate::console::visit::Visit;
use crate::console::{assets, tab};
use hookpost_service::access::Portal;
use hookpost_store::{AccessibleTenant, App};
use maud::{Markup, html};

const TENANT_SECTIONS: &[&str] =
    &["overview", "deliveries", "events", "backlog", "apps", "event-types", "tokens"];
const ADMIN_SECTIONS: &[&str] = &["tenants", "users", "nodes"];
const PORTAL_TABS: &[&str] =
    &["endpoints", "subscriptions", "deliveries", "events", "backlog", "replays", "history"];
const DEVELOPER_TABS: &[&str] = &["sources", "settings"];

pub struct Surroundings {
    homes: Vec<AccessibleTenant>,
    /// Absent if the tab's tenant is deleted or out of reach. No other takes its place.
    home: Option<AccessibleTenant>,
    app: Option<App>,
    /// A user's name, or the role of a token.
    who: Option<String>,
}

pub fn home_path(home: &AccessibleTenant) -> String {
    match &home.app_id {
        Some(app) => format!("/t/{}/apps/{app}", home.tenant_id),
        None => format!("/t/{}", home.tenant_id),
    }
}

impl Surroundings {
    /// What can't be read is left out, since the page may be about that very failure.
    pub async fn of(v: &Visit) -> Self {
        let caller = v.caller().ok();
        let homes = match &caller {
            Some(caller) if !v.is_portal => {
                tab::homes(&v.service, caller, v.tab_tenant()).await.unwrap_or_default()
            }
            _ => Vec::new(),
        };
        let app = if v.is_in_app() { v.app::<Portal>().await.ok() } else { None };
        Self {
            home: tab::find(&homes, v.tab_tenant()).cloned(),
            homes,
            app: app.map(|scope| scope.app().clone()),
            who: caller.map(|caller| match &caller.login {
                Some((username, _)) => username.to_string(),
                None => v.about("signed-in-by-token", v.named("role", caller.grant.role)),
            }),
        }
    }

    pub fn is_signed_in(&self) -> bool {
        self.who.is_some()
    }
}

pub fn tenant_name(home: &AccessibleTenant) -> &str {
    home.tenant_name.as_ref().map_or(home.tenant_id.as_str(), |name| name.as_str())
}

fn app_name(app: &App) -> &str {
    app.name.as_ref().map_or(app.id.as_str(), |name| name.as_str())
}

pub fn header(v: &Visit, around: &Surroundings, address: &str) -> Markup {
    let searched = match (&around.app, &around.home) {
        (Some(_), _) if v.is_portal => Some(v.here("")),
        (_, home) => home.as_ref().map(home_path),
    };
    let other = Language::ALL.into_iter().find(|&other| other != v.language).unwrap_or(v.language);
    let in_other =
        format!("{address}{}lang={}", if address.contains('?') { '&' } else { '?' }, other.tag());
    html! {
        header.top {
            @if !v.is_portal {
                a.brand href=(v.link("/")) { img src=(assets::path("icon.svg")) alt="" width="24" height="24"; span { "Hookpost" } }
            } @else if let Some(app) = &around.app {
                strong.portal-name { (app_name(app)) }
            }
            @if !around.homes.is_empty() {
                @let home = around.home.as_ref();
                details.menu.tenants {
                    summary {
                        @match home {
                            Some(home) => { span.unseen { (v.t("tenant")) " " } span { (tenant_name(home)) } }
                            None => span { (v.t("choose-tenant")) },
                        }
                    }
                    div.popup {
                        @for other in &around.homes {
                            a href=(home_path(other)) aria-current=[(Some(other) == home).then_some("true")] {
                                (tenant_name(other)) small { (other.tenant_id) }
                            }
                        }
                        @if v.admin().is_ok() { a.apart href=(v.link("/admin/tenants")) { (v.t("manage-tenants")) } }
                    }
                }
            }
            @if let Some(base) = searched {
                form.search role="search" action={ (base) "/search" } {
                    input #search type="search" name="q" value=(v.query.get("q")) required
                        aria-label=(v.t("search")) aria-keyshortcuts="/" autocomplete="off" spellcheck="false"
                        placeholder=(if v.sees_whole_tenant() { v.t("search-anything") } else { v.t("search-in-app") });
                    kbd aria-hidden="true" { "/" }
                }
            }
            div.tools {
                a.tool href=(in_other) lang=(other.tag()) hreflang=(other.tag()) { (other.t("language-name")) }
                button.tool.theme type="button" data-switches-theme aria-label=(v.t("switch-theme"))
                    title=(v.t("switch-theme")) {}
                @if let (Some(who), false) = (&around.who, v.is_portal) {
                    details.menu.account {
                        summary { span { (who) } }
                        div.popup {
                            a href=(v.link("/account")) { (v.t("nav-account")) }
                            form method="post" action=(v.link("/sign-out")) { button { (v.t("sign-out")) } }
                        }
                    }
                }
            }
        }
    }
}

fn links(v: &Visit, base: &str, sections: &[&str], current: &str) -> Markup {
    html! {
        @for &section in sections {
            @let path = if section == "overview" { base.into() } else { format!("{base}/{section}") };
            a href=(v.link(&path)) aria-current=[(section == current).then_some("page")] { (v.named("nav", section)) }
        }
    }
}

pub fn sidebar(v: &Visit, around: &Surroundings, section: &str) -> Markup {
    let current = if v.is_in_app() { "apps" } else { section };
    html! {
        nav.side aria-label=(v.t("nav-main")) {
            @if let Some(home) = &around.home {
                @if let Some(app) = &home.app_id {
                    a href=(home_path(home)) aria-current=[v.is_in_app().then_some("page")] { (app) }
                } @else {
                    (links(v, &home_path(home), TENANT_SECTIONS, current))
                }
            }
            @if v.admin().is_ok() {
                p { (v.t("nav-administration")) }
                (links(v, "/admin", ADMIN_SECTIONS, current))
            }
            p { (v.t("nav-help")) }
            (links(v, "", &["reference"], current))
        }
    }
}

pub fn app_tabs(v: &Visit, around: &Surroundings, section: &str) -> Markup {
    let Some(app) = &around.app else { return Markup::default() };
    let base = v.here("");
    html! {
        @if !v.is_portal {
            p.app-name { strong { (app_name(app)) } @if app.name.is_some() { code { (app.id) } } }
        }
        nav.tabs aria-label=(v.t("app")) {
            @if !v.is_portal { (links(v, &base, &["overview"], section)) }
            (links(v, &base, PORTAL_TABS, section))
            @if !v.sees_whole_tenant() { (links(v, &base, &["event-types"], section)) }
            @if v.is_developer() { (links(v, &base, DEVELOPER_TABS, section)) }
        }
    }
}
