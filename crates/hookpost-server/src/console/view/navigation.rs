//! The header, the sidebar and an app's tabs. They link only to pages that the user may open.

use crate::console::assets;
use crate::console::context::ViewContext;
use crate::console::messages::Language;
use hookpost_core::access::Role;
use hookpost_core::portal::PortalSettings;
use hookpost_service::AccessibleTenant;
use hookpost_service::apps::App;
use maud::{Markup, html};

const LOG_SECTIONS: &[&str] = &["overview", "deliveries", "events", "backlog"];
const DEVELOPER_SECTIONS: &[&str] = &["tokens", "portal", "erasures"];
const ADMIN_SECTIONS: &[&str] = &["tenants", "users", "nodes"];
const LOG_TABS: &[&str] = &["deliveries", "events", "backlog", "replays", "history"];
const DEVELOPER_TABS: &[&str] = &["sources", "settings"];

/// The data that the navigation shows.
pub struct Navigation {
    /// The tenants that the user can switch to.
    pub tenants: Vec<AccessibleTenant>,
    /// The tenant of this browser tab. It is `None` if that tenant has been deleted or the user has
    /// no access to it, because another tenant must never be shown in its place.
    pub current_tenant: Option<AccessibleTenant>,
    /// The app that the path names, if the user has access to it.
    pub app: Option<App>,
    /// Whether that app has a tab for subscriptions.
    pub has_subscriptions: bool,
    /// How the portal looks. It is the default outside the portal.
    pub portal: PortalSettings,
    /// The username, or the role if the user signed in with a token. It is `None` if nobody is
    /// signed in.
    pub account_name: Option<String>,
}

/// Returns the path of the first page that the user sees in a tenant.
pub fn home_path(tenant: &AccessibleTenant) -> String {
    match &tenant.app_id {
        Some(app) => format!("/t/{}/apps/{app}", tenant.tenant_id),
        None => format!("/t/{}", tenant.tenant_id),
    }
}

pub fn tenant_name(tenant: &AccessibleTenant) -> &str {
    tenant.tenant_name.as_ref().map_or(tenant.tenant_id.as_str(), |name| name.as_str())
}

fn app_name(app: &App) -> &str {
    app.name.as_ref().map_or(app.app_id.as_str(), |name| name.as_str())
}

pub fn header(cx: &ViewContext, nav: &Navigation, address: &str) -> Markup {
    let search_base = match (&nav.app, &nav.current_tenant) {
        (Some(_), _) if !cx.session.reads_tenant() => Some(cx.url.here("")),
        (_, tenant) => tenant
            .as_ref()
            .filter(|it| cx.session.reads_tenant() || it.app_id.is_some())
            .map(home_path),
    };
    let other =
        Language::ALL.into_iter().find(|&other| other != cx.language).unwrap_or(cx.language);
    let other_language_url =
        format!("{address}{}lang={}", if address.contains('?') { '&' } else { '?' }, other.tag());
    html! {
        header.top {
            @if !cx.url.is_portal {
                a.brand href=(cx.url.link("/")) { img src=(assets::path("icon.svg")) alt="" width="24" height="24"; span { "Hookpost" } }
            } @else if let Some(app) = &nav.app {
                @if let Some(logo) = &nav.portal.logo { img.logo src=(logo) alt="" referrerpolicy="no-referrer"; }
                @if let Some(name) = &nav.portal.name { span.brand { (name) } }
                strong.portal-name { (app_name(app)) }
            }
            @if !nav.tenants.is_empty() {
                @let tenant = nav.current_tenant.as_ref();
                details.menu.tenants {
                    summary {
                        @match tenant {
                            Some(tenant) => { span.visually-hidden { (cx.t("tenant")) " " } span { (tenant_name(tenant)) } }
                            None => span { (cx.t("choose-tenant")) },
                        }
                    }
                    div.popup {
                        @for other in &nav.tenants {
                            a href=(home_path(other)) aria-current=[(Some(other) == tenant).then_some("true")] {
                                (tenant_name(other)) small { (other.tenant_id) }
                            }
                        }
                        @if cx.session.admin().is_ok() { a.separate href=(cx.url.link("/admin/tenants")) { (cx.t("manage-tenants")) } }
                    }
                }
            }
            @if let Some(base) = search_base {
                form.search role="search" action={ (base) "/search" } {
                    input #search type="search" name="q" value=(cx.url.query.get("q")) required
                        aria-label=(cx.t("search")) aria-keyshortcuts="/" autocomplete="off" spellcheck="false"
                        placeholder=(cx.t(if cx.session.reads_tenant() { "search-anything" } else { "search-in-app" }));
                    kbd aria-hidden="true" { "/" }
                }
            }
            div.tools {
                a.tool data-keeps-hash href=(other_language_url) lang=(other.tag()) hreflang=(other.tag()) { (other.t("language-name")) }
                button.tool.theme type="button" data-switches-theme aria-label=(cx.t("switch-theme"))
                    title=(cx.t("switch-theme")) {}
                @if let (Some(account_name), false) = (&nav.account_name, cx.url.is_portal) {
                    details.menu.account {
                        summary { span { (account_name) } }
                        div.popup {
                            a href=(cx.url.link("/account")) { (cx.t("nav-account")) }
                            form method="post" action=(cx.url.link("/sign-out")) { button { (cx.t("sign-out")) } }
                        }
                    }
                }
            }
        }
    }
}

fn links(cx: &ViewContext, base: &str, sections: &[&str], current: &str) -> Markup {
    html! {
        @for &section in sections {
            @let path = if section == "overview" { base.into() } else { format!("{base}/{section}") };
            a href=(cx.url.link(&path)) aria-current=[(section == current).then_some("page")] { (cx.label("nav", section)) }
        }
    }
}

pub fn sidebar(cx: &ViewContext, nav: &Navigation, section: &str) -> Markup {
    let current = if cx.url.is_in_app() { "apps" } else { section };
    html! {
        nav.side aria-label=(cx.t("nav-main")) {
            @if let Some(tenant) = &nav.current_tenant {
                @let base = format!("/t/{}", tenant.tenant_id);
                @if cx.session.reads_tenant() { (links(cx, &base, LOG_SECTIONS, current)) }
                @if let Some(app) = &tenant.app_id {
                    a href=(home_path(tenant)) aria-current=[cx.url.is_in_app().then_some("page")] { (app) }
                } @else {
                    (links(cx, &base, &["apps", "event-types"], current))
                }
                @if cx.session.manages_tenant() {
                    (links(cx, &base, DEVELOPER_SECTIONS, current))
                } @else if cx.session.is_developer() {
                    (links(cx, &base, &["erasures"], current))
                } @else if cx.session.has_role(Role::Integrator)
                    && cx.session.caller().is_ok_and(|it| it.username().is_some()) {
                    (links(cx, &base, &["tokens"], current))
                }
            }
            @let is_admin = cx.session.admin().is_ok();
            @if is_admin || cx.session.reads_tenant() && cx.session.has_role(Role::Admin) {
                p { (cx.t("nav-administration")) }
                @if is_admin { (links(cx, "/admin", ADMIN_SECTIONS, current)) }
                (links(cx, "/admin", &["audit-log"], current))
            }
            p { (cx.t("nav-help")) }
            (links(cx, "", &["reference"], current))
        }
    }
}

pub fn app_tabs(cx: &ViewContext, nav: &Navigation, section: &str) -> Markup {
    let Some(app) = &nav.app else { return Markup::default() };
    let base = cx.url.here("");
    html! {
        @if !cx.url.is_portal {
            p.app-name { strong { (app_name(app)) } @if app.name.is_some() { code { (app.app_id) } } }
        }
        nav.tabs aria-label=(cx.t("app")) {
            @if !cx.url.is_portal { (links(cx, &base, &["overview"], section)) }
            (links(cx, &base, &["endpoints"], section))
            @if nav.has_subscriptions { (links(cx, &base, &["subscriptions"], section)) }
            (links(cx, &base, LOG_TABS, section))
            @if !cx.session.reads_tenant() { (links(cx, &base, &["event-types"], section)) }
            @if cx.session.is_developer() { (links(cx, &base, DEVELOPER_TABS, section)) }
        }
    }
}
