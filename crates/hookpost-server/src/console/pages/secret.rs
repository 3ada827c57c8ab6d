//! Shows a new secret, once, and how to verify with it.

use crate::console::context::ViewContext;
use crate::console::request::PageRequest;
use crate::console::view::components::{
    Tone, card, code_block, copy_button, notice, primary_link, tab_panels,
};
use crate::console::view::page::Page;
use hookpost_service::endpoints::EndpointView;
use hookpost_service::error::Result;
use hookpost_verify::Scheme;
use maud::{Markup, html};

/// The name, the code, and how it spells the three schemes that Hookpost signs with.
const SNIPPETS: [(&str, &str, [&str; 3]); 5] = [
    ("Node.js", include_str!("../snippets/node.txt"), SCHEMES),
    ("Python", include_str!("../snippets/python.txt"), SCHEMES),
    ("Go", include_str!("../snippets/go.txt"), ["Open", "WK", "Standard"]),
    ("Java", include_str!("../snippets/java.txt"), ["OPEN", "WK", "STANDARD"]),
    ("Rust", include_str!("../snippets/rust.txt"), ["Open", "Wk", "Standard"]),
];
const SCHEMES: [&str; 3] = ["open", "wk", "standard"];
/// Marks the lines that only `open` needs, for its unsigned URL verification.
const OPEN_ONLY: &str = "@open";

/// `key` names a message whose `help` says where to keep it.
pub fn shown_once(cx: &ViewContext, key: &str, secret: &str) -> Markup {
    html! {
        section.card.secret {
            h2 { (cx.t(key)) }
            div.copyable.wide { code #secret { (secret) } (copy_button(cx)) }
            (notice(Tone::Warn, html! { strong { (cx.t("shown-once")) } " " (cx.t(&format!("{key}.help"))) }))
        }
    }
}

pub fn secret_page(
    req: &PageRequest,
    title: String,
    endpoint: &EndpointView,
    secret: &str,
) -> Result<Page> {
    let cx = &req.cx;
    let own = cx.url.here(format!("/endpoints/{}", endpoint.endpoint_id));
    let body = html! { (shown_once(cx, "signing-secret", secret)) (snippets(req, endpoint.profile.as_str())?) };
    let page = Page::new("endpoints", title, body).lead(&endpoint.callback_url);
    Ok(page.actions(primary_link(own.clone(), cx.t("secret-is-kept"))).address(own))
}

/// Only the scheme goes into them: no secret, and nothing that a user typed.
pub fn snippets(req: &PageRequest, profile: &str) -> Result<Markup> {
    let cx = &req.cx;
    let scheme = scheme_of(req, profile)?.map(|scheme| scheme.name());
    let Some(place) = SCHEMES.iter().position(|&known| Some(known) == scheme) else {
        return Ok(Markup::default());
    };
    let panels = SNIPPETS.map(|(language, code, spellings)| {
        let lines = code.lines().filter_map(|line| match line.strip_prefix(OPEN_ONLY) {
            Some(line) => (scheme == Some("open")).then(|| line.get(1..).unwrap_or_default()),
            None => Some(line),
        });
        let code = lines.collect::<Vec<_>>().join("\n").replace("@scheme", spellings[place]);
        (language.into(), code_block(cx, &code))
    });
    let renamed = req.services.profiles.renamed_headers(profile);
    let body = html! {
        p.muted { (cx.t("verifying.help")) }
        @if !renamed.is_empty() {
            (notice(Tone::Warn, html! {
                p { (cx.t("renamed-headers")) }
                @for (own, usual) in renamed { p { code { (own) } " → " code { (usual) } } }
            }))
        }
        (tab_panels("language", panels))
    };
    Ok(card(cx.t("verifying"), body))
}

/// Returns the signature scheme of the profile, or `None` if there is no such profile.
pub fn scheme_of(req: &PageRequest, profile: &str) -> Result<Option<Scheme>> {
    let profiles = req.services.profiles.list(&*req.cx.session.caller()?)?;
    let profile = profiles.iter().find(|one| one.name.as_str() == profile);
    Ok(profile.and_then(|profile| profile.scheme.parse().ok()))
}
