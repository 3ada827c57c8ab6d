//! Shows a new secret once, with example code that verifies signatures.

use crate::console::context::ViewContext;
use crate::console::request::PageRequest;
use crate::console::view::components::{
    Tone, card, code_block, copy_button, notice, primary_link, tab_panels,
};
use crate::console::view::page::Page;
use crate::console::view::states;
use hookpost_service::endpoints::EndpointView;
use hookpost_verify::Scheme;
use maud::{Markup, html};

/// For each language: its name, its example, and its names for the schemes in [`SCHEMES`].
const SNIPPETS: [(&str, &str, [&str; 3]); 5] = [
    ("Node.js", include_str!("../snippets/node.txt"), SCHEMES),
    ("Python", include_str!("../snippets/python.txt"), SCHEMES),
    ("Go", include_str!("../snippets/go.txt"), ["Open", "WK", "Standard"]),
    ("Java", include_str!("../snippets/java.txt"), ["OPEN", "WK", "STANDARD"]),
    ("Rust", include_str!("../snippets/rust.txt"), ["Open", "Wk", "Standard"]),
];
const SCHEMES: [&str; 3] = ["open", "wk", "standard"];
/// Marks the lines of an example that only `open` needs, for its unsigned URL verification.
const OPEN_ONLY: &str = "@open";

/// Renders a secret. The message `key` has a `.help` that says where to store it.
pub fn shown_once(cx: &ViewContext, key: &str, secret: &str) -> Markup {
    html! {
        section.card.secret {
            h2 { (cx.t(key)) }
            div.copyable.wide { code id=(if key == "pull-token" { key } else { "secret" }) { (secret) } (copy_button(cx)) }
            (notice(Tone::Warn, html! { strong { (cx.t("shown-once")) } " " (cx.t(&format!("{key}.help"))) }))
        }
    }
}

/// Returns the page that shows an endpoint's new signing secret, and the token of a new pull endpoint.
pub fn secret_page(
    req: &PageRequest,
    title: String,
    endpoint: &EndpointView,
    secret: &str,
) -> Page {
    let cx = &req.cx;
    let body = html! {
        @if let Some(token) = &endpoint.access_token { (shown_once(cx, "pull-token", token.expose())) }
        (shown_once(cx, "signing-secret", secret))
        (snippets(req, endpoint.profile.as_str()))
    };
    page_of_secrets(cx, title, endpoint, body)
}

/// Returns a page that shows an endpoint's secrets once, and leads back to the endpoint.
pub fn page_of_secrets(
    cx: &ViewContext,
    title: String,
    endpoint: &EndpointView,
    body: Markup,
) -> Page {
    let item_path = cx.url.here(format!("/endpoints/{}", endpoint.endpoint_id));
    let page = Page::new("endpoints", title, body).lead(states::endpoint_name(cx, endpoint));
    page.actions(primary_link(cx, item_path.clone(), cx.t("secret-is-saved"))).address(item_path)
}

/// Renders the examples for a profile. Only the scheme's name is inserted into them, so they never
/// contain a secret or any user input.
pub fn snippets(req: &PageRequest, profile: &str) -> Markup {
    let cx = &req.cx;
    let scheme = scheme_of(req, profile).map(|scheme| scheme.name());
    let Some(index) = SCHEMES.iter().position(|&known| Some(known) == scheme) else {
        return Markup::default();
    };
    let panels = SNIPPETS.map(|(language, code, scheme_names)| {
        let lines = code.lines().filter_map(|line| match line.strip_prefix(OPEN_ONLY) {
            Some(line) => (scheme == Some("open")).then(|| line.get(1..).unwrap_or_default()),
            None => Some(line),
        });
        let code = lines.collect::<Vec<_>>().join("\n").replace("@scheme", scheme_names[index]);
        (language.into(), code_block(cx, &code))
    });
    let renamed = req.services.profiles.renamed_headers(profile);
    let body = html! {
        p.muted { (cx.t("verifying.help")) }
        @if !renamed.is_empty() {
            (notice(Tone::Warn, html! {
                p { (cx.t("renamed-headers")) }
                @for (custom, default) in renamed { p { code { (custom) } " → " code { (default) } } }
            }))
        }
        (tab_panels("language", panels))
    };
    card(cx.t("verifying"), body)
}

/// Returns the signature scheme of the profile, or `None` if there is no such profile.
pub fn scheme_of(req: &PageRequest, profile: &str) -> Option<Scheme> {
    req.services.profiles.get(profile)?.scheme.parse().ok()
}
