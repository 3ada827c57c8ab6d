//! Shows a new secret, once, and how to verify with it.

use super::layout::Page;
use super::parts::*;
use crate::console::visit::Visit;
use hookpost_service::endpoints::EndpointView;
use hookpost_service::error::Result;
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
pub fn shown_once(v: &Visit, key: &str, secret: &str) -> Markup {
    html! {
        section.card.secret {
            h2 { (v.t(key)) }
            div.copyable.wide { code #secret { (secret) } (copy_button(v)) }
            (notice(Tone::Warn, html! { strong { (v.t("shown-once")) } " " (v.t(&format!("{key}.help"))) }))
        }
    }
}

pub fn secret_page(
    v: &Visit,
    title: String,
    endpoint: &EndpointView,
    secret: &str,
) -> Result<Page> {
    let own = v.here(format!("/endpoints/{}", endpoint.endpoint_id));
    let body = html! { (shown_once(v, "signing-secret", secret)) (snippets(v, endpoint.profile.as_str())?) };
    let page = Page::new("endpoints", title, body).lead(&endpoint.callback_url);
    Ok(page.actions(main_link(own.clone(), v.t("secret-is-kept"))).at(own))
}

/// Only the scheme goes into them: no secret, and nothing that a user typed.
pub fn snippets(v: &Visit, profile: &str) -> Result<Markup> {
    let scheme = v.scheme_of(profile)?.map(|scheme| scheme.name());
    let Some(place) = SCHEMES.iter().position(|&known| Some(known) == scheme) else {
        return Ok(Markup::default());
    };
    let panels = SNIPPETS.map(|(language, code, spellings)| {
        let lines = code.lines().filter_map(|line| match line.strip_prefix(OPEN_ONLY) {
            Some(line) => (scheme == Some("open")).then(|| line.get(1..).unwrap_or_default()),
            None => Some(line),
        });
        let code = lines.collect::<Vec<_>>().join("\n").replace("@scheme", spellings[place]);
        (language.into(), code_block(v, &code))
    });
    let renamed = v.service.profiles.renamed_headers(profile);
    let body = html! {
        p.muted { (v.t("verifying.help")) }
        @if !renamed.is_empty() {
            (notice(Tone::Warn, html! {
                p { (v.t("renamed-headers")) }
                @for (own, usual) in renamed { p { code { (own) } " → " code { (usual) } } }
            }))
        }
        (switcher("language", panels))
    };
    Ok(card(v.t("verifying"), body))
}
