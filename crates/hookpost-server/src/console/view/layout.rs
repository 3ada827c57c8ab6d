//! The layout that wraps every page: the document's head, the navigation and the flash messages.

use super::components::{Tone, notice};
use super::error;
use super::navigation::{self, Navigation};
use super::page::Page;
use crate::console::assets;
use crate::console::context::ViewContext;
use maud::{DOCTYPE, Markup, html};

const PORTAL_LOADER: &str = "portal-loader";

/// Returns the page for a portal request that has no token. Its script requests the same URL again,
/// with the token.
pub fn portal_loader(cx: &ViewContext) -> Page {
    let body = html! {
        p #loading role="status" hidden { (cx.t("loading")) }
        p #no-token hidden { (cx.t("portal-no-token")) }
        noscript { (cx.t("portal-no-script")) }
    };
    Page::new(PORTAL_LOADER, cx.t("portal"), body)
}

/// Renders the whole HTML document.
pub fn render(cx: &ViewContext, nav: &Navigation, page: Page) -> Markup {
    let address = cx.url.link(&page.address.clone().unwrap_or_else(|| cx.url.current()));
    let layout = match (cx.url.is_portal, nav.account_name.is_some()) {
        (true, _) => "portal",
        (false, true) => "console",
        (false, false) => "signed-out",
    };
    html! {
        (DOCTYPE)
        html lang=(cx.tag()) {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta name="robots" content="noindex";
                title {
                    (page.title)
                    @if !cx.url.is_portal { " · Hookpost" } @else if let Some(name) = &nav.portal.name { " · " (name) }
                }
                link rel="icon" href=(assets::path("icon.svg"));
                link rel="stylesheet" href=(assets::path("console.css"));
                script src=(assets::path("theme.js")) {}
                script type="module" src=(assets::path("console.js")) {}
            }
            body class=(layout) data-address=(address) data-color=[nav.portal.color]
                data-loader[page.section == PORTAL_LOADER]
                data-offline=(cx.t("offline")) data-failed=(cx.t("request-failed")) {
                a.skip href="#main" { (cx.t("skip-to-content")) }
                (navigation::header(cx, nav, &address))
                @if layout == "console" { (navigation::sidebar(cx, nav, page.section)) }
                main #main tabindex="-1" {
                    (navigation::app_tabs(cx, nav, page.section))
                    (heading(cx, &page))
                    (stale_notice(cx))
                    (flash_messages(cx))
                    (page.body)
                }
                @if layout != "signed-out" { (signed_out_dialog(cx)) }
                p #toast popover="manual" role="status" {}
            }
        }
    }
}

fn heading(cx: &ViewContext, page: &Page) -> Markup {
    html! {
        div.heading #heading tabindex="-1" {
            div {
                @if let Some((path, label)) = &page.back { a.back href=(cx.url.link(path)) { (label) } }
                h1 { (page.title) }
                @if let Some(lead) = &page.lead { div.lead { (lead) } }
            }
            @if let Some(actions) = &page.actions { div.actions { (actions) } }
        }
    }
}

/// Renders the result of the action that redirected to this page. The query can only select one of
/// the existing messages, so a link can't inject its own text.
fn flash_messages(cx: &ViewContext) -> Markup {
    let done = cx.url.query.non_empty("done").and_then(|done| cx.optional(&format!("done-{done}")));
    let failed =
        cx.url.query.get("error").parse().ok().and_then(|code| error::message_for(cx, code));
    html! {
        @if let Some(text) = done { div #done { (notice(Tone::Info, html! { (text) })) } }
        @if let Some(text) = failed { (notice(Tone::Bad, html! { (text) })) }
    }
}

/// Renders the notice that the console's script shows while a live page can't be refreshed.
fn stale_notice(cx: &ViewContext) -> Markup {
    html! {
        div.notice.bad #stale role="alert" hidden {
            strong { (cx.t("page-is-stale")) " " time {} }
            p data-cause="unreachable" { (cx.t("offline")) }
            p data-cause="failed" { (cx.t("request-failed")) }
            p data-cause="signed-out" { (session_ended(cx)) " " (sign_in_link(cx)) }
        }
    }
}

/// Renders the dialog that the console's script opens instead of sending a form with no session.
fn signed_out_dialog(cx: &ViewContext) -> Markup {
    let title = session_ended(cx);
    html! {
        dialog #signed-out aria-label=(title) {
            div.stack {
                h2 { (title) }
                p { (if cx.url.is_portal { cx.t("link-ended.help") } else { cx.t("session-ended.help") }) }
                div.actions { button type="button" data-closes { (cx.t("go-back")) } (sign_in_link(cx)) }
            }
        }
    }
}

fn session_ended(cx: &ViewContext) -> String {
    if cx.url.is_portal { cx.t("link-ended") } else { cx.t("session-ended") }
}

fn sign_in_link(cx: &ViewContext) -> Markup {
    html! { @if !cx.url.is_portal { a href=(cx.url.link("/sign-in")) target="_blank" { (cx.t("sign-in-again")) } } }
}
