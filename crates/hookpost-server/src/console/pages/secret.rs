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

/// An example of verifying in one language.
struct Snippet {
    language: &'static str,
    code: &'static str,
    /// Its names for the schemes in [`SCHEMES`].
    scheme_names: [&'static str; 3],
    /// Installs the library from Hookpost's source code.
    install: &'static str,
}

const SNIPPETS: [Snippet; 5] = [
    Snippet {
        language: "Node.js",
        code: include_str!("../snippets/node.txt"),
        scheme_names: SCHEMES,
        install: "(cd path/to/hookpost/sdk/node && npm ci && npm pack)\n\
                  npm install path/to/hookpost/sdk/node/hookpost-verify-*.tgz",
    },
    Snippet {
        language: "Python",
        code: include_str!("../snippets/python.txt"),
        scheme_names: SCHEMES,
        install: "pip install path/to/hookpost/sdk/python",
    },
    Snippet {
        language: "Go",
        code: include_str!("../snippets/go.txt"),
        scheme_names: ["Open", "WK", "Standard"],
        install: "go mod edit -require=hookpost/verify@v0.0.0 \
                  -replace=hookpost/verify=../path/to/hookpost/sdk/go",
    },
    Snippet {
        language: "Java",
        code: include_str!("../snippets/java.txt"),
        scheme_names: ["OPEN", "WK", "STANDARD"],
        install: concat!(
            "mvn --file path/to/hookpost/sdk/java/pom.xml install  # hookpost:hookpost-verify:",
            env!("CARGO_PKG_VERSION")
        ),
    },
    Snippet {
        language: "Rust",
        code: include_str!("../snippets/rust.txt"),
        scheme_names: ["Open", "Wk", "Standard"],
        install: "cargo add hookpost-verify --path path/to/hookpost/crates/hookpost-verify \
                  --features tower",
    },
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
        @if !endpoint.previous_secrets.is_empty() { (notice(Tone::Info, states::overlaps(cx, endpoint))) }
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
    let panels = SNIPPETS.map(|Snippet { language, code, scheme_names, install }| {
        let lines = code.lines().filter_map(|line| match line.strip_prefix(OPEN_ONLY) {
            Some(line) => (scheme == Some("open")).then(|| line.get(1..).unwrap_or_default()),
            None => Some(line),
        });
        let code = lines.collect::<Vec<_>>().join("\n").replace("@scheme", scheme_names[index]);
        let panel = html! {
            div.stack {
                (code_block(cx, &code))
                p.muted { (cx.advice("get-library")) }
                div.install { (code_block(cx, install)) }
            }
        };
        (language.into(), panel)
    });
    let renamed = req.services.profiles.renamed_headers(profile);
    let body = html! {
        @if scheme == Some("standard") {
            p {
                (cx.t("standard-libraries")) " "
                a href="https://www.standardwebhooks.com" target="_blank" rel="noreferrer" { "standardwebhooks.com" }
            }
        }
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
