//! The frame around every page.

use super::navigation::{self, Surroundings};
use super::parts::{Tone, notice};
use super::refusal;
use crate::console::assets;
use crate::console::visit::Visit;
use http::StatusCode;
use maud::{DOCTYPE, Markup, html};

const PORTAL_DOOR: &str = "portal-door";

pub struct Page {
    pub status: StatusCode,
    title: String,
    /// The part of the navigation that it belongs to.
    section: &'static str,
    body: Markup,
    lead: Option<Markup>,
    actions: Option<Markup>,
    back: Option<(String, String)>,
    address: Option<String>,
}

impl Page {
    pub fn new(section: &'static str, title: impl ToString, body: Markup) -> Self {
        let (lead, actions, back, address) = Default::default();
        let title = title.to_string();
        Self { status: StatusCode::OK, title, section, body, lead, actions, back, address }
    }

    /// A line under the title.
    pub fn lead(self, lead: impl maud::Render) -> Self {
        Self { lead: Some(lead.render()), ..self }
    }

    pub fn actions(self, actions: Markup) -> Self {
        Self { actions: Some(actions), ..self }
    }

    pub fn back(self, path: String, label: String) -> Self {
        Self { back: Some((path, label)), ..self }
    }

    pub fn status(self, status: StatusCode) -> Self {
        Self { status, ..self }
    }

    /// For the answer to a form: the address that the browser keeps, so that reloading doesn't send
    /// the form again.
    pub fn at(self, address: String) -> Self {
        Self { address: Some(address), ..self }
    }
}

/// What a browser gets first in the portal. The script then asks again, with the token.
pub fn portal_door(v: &Visit) -> Page {
    let body = html! {
        p #no-token hidden { (v.t("portal-no-token")) }
        noscript { (v.t("portal-no-script")) }
    };
    Page::new(PORTAL_DOOR, v.t("portal"), body)
}

pub async fn render(v: &Visit, page: Page) -> Markup {
    let around = Surroundings::of(v).await;
    let address = v.link(&page.address.clone().unwrap_or_else(|| v.address()));
    let frame = match (v.is_portal, around.is_signed_in()) {
        (true, _) => "portal",
        (false, true) => "console",
        (false, false) => "entrance",
    };
    html! {
        (DOCTYPE)
        html lang=(v.tag()) {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta name="robots" content="noindex";
                title { (page.title) @if !v.is_portal { " · Hookpost" } }
                link rel="icon" href=(assets::path("icon.svg"));
                link rel="stylesheet" href=(assets::path("console.css"));
                script src=(assets::path("theme.js")) {}
                script type="module" src=(assets::path("console.js")) {}
            }
            body class=(frame) data-address=(address) data-door[page.section == PORTAL_DOOR]
                data-offline=(v.t("offline")) data-expired=(v.t("session-ended")) {
                a.skip href="#main" { (v.t("skip-to-content")) }
                (navigation::header(v, &around, &address))
                @if frame == "console" { (navigation::sidebar(v, &around, page.section)) }
                main #main tabindex="-1" {
                    (navigation::app_tabs(v, &around, page.section))
                    (heading(v, &page))
                    (news(v))
                    (page.body)
                }
                p #toast role="status" {}
            }
        }
    }
}

fn heading(v: &Visit, page: &Page) -> Markup {
    html! {
        div.heading {
            div {
                @if let Some((path, label)) = &page.back { a.back href=(v.link(path)) { (label) } }
                h1 { (page.title) }
                @if let Some(lead) = &page.lead { div.lead { (lead) } }
            }
            @if let Some(actions) = &page.actions { div.actions { (actions) } }
        }
    }
}

/// What became of the button that led here. The query can only choose among the messages.
fn news(v: &Visit) -> Markup {
    let done = v.query.given("done").and_then(|done| v.optional(&format!("done-{done}")));
    let refused = v.query.get("refused").parse().ok().and_then(|code| refusal::of_code(v, code));
    html! {
        @if let Some(text) = done { (notice(Tone::Info, html! { (text) })) }
        @if let Some(text) = refused { (notice(Tone::Bad, html! { (text) })) }
    }
}
