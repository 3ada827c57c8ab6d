//! Where an item can have a secret, how that is masked, and how it is read from a variable or a file.

use super::node::{Node, Value};
use crate::text_file;
use anyhow::{Result, anyhow, bail, ensure};
use hookpost_core::secret::MASK;
use std::convert::Infallible;
use std::path::Path;

/// A shorter part of a path is more likely a word or an id than a token.
const MIN_TOKEN_LEN: usize = 16;

pub const URLS: [&[&str]; 2] = [&["callbackUrl"], &["auth", "tokenUrl"]];
const SECRETS: [&[&str]; 8] = [
    &["secret"],
    &["headers", "*"],
    &["auth", "clientSecret"],
    &["tls", "clientKey"],
    &["transformation", "secret"],
    &["secrets", "*", "secret"],
    &["secrets", "*", "verificationToken"],
    &["secrets", "*", "encryptionKey"],
];
/// These are no secrets, but are easier to keep in files of their own.
const LONG_TEXTS: [&[&str]; 6] = [
    &["transformation", "code"],
    &["tls", "clientCertificate"],
    &["tls", "caCertificate"],
    &["schemaJson"],
    &["exampleJson"],
    &["filterJson"],
];

/// Returns whether a part of a path looks random: it is long, and has a digit or both cases.
fn is_token(segment: &str) -> bool {
    let has = |class: fn(&char) -> bool| segment.chars().any(|c| class(&c));
    let is_mixed = has(char::is_ascii_uppercase) && has(char::is_ascii_lowercase);
    segment.len() >= MIN_TOKEN_LEN && (has(char::is_ascii_digit) || is_mixed)
}

/// Splits a URL after its host and port.
fn split_origin(url: &str) -> (&str, &str) {
    let start = url.find("://").map_or(0, |index| index + 3);
    url.split_at(url[start..].find(['/', '?', '#']).map_or(url.len(), |index| start + index))
}

/// Masks what is often a secret in a URL: its user and password, the values of its query, and the
/// parts of its path that look random. A chat service's whole path is masked.
pub fn mask_url(url: &str, is_chat: bool) -> String {
    let (origin, target) = split_origin(url);
    let origin = match origin.split_once("://").zip(origin.rsplit_once('@')) {
        Some(((scheme, _), (_, host))) => format!("{scheme}://{MASK}@{host}"),
        None => origin.into(),
    };
    if is_chat {
        return format!("{origin}/{MASK}");
    }
    let (path, query) =
        target.split_once('?').map_or((target, None), |(path, query)| (path, Some(query)));
    let path = path.split('/').map(|segment| if is_token(segment) { MASK } else { segment });
    let mask_value =
        |pair: &str| pair.split_once('=').map_or(MASK.into(), |(name, _)| format!("{name}={MASK}"));
    let query = query
        .map(|query| format!("?{}", Vec::from_iter(query.split('&').map(mask_value)).join("&")));
    origin + &Vec::from_iter(path).join("/") + &query.unwrap_or_default()
}

/// Masks every secret that is written out. The API's own masks show four characters, and these none.
pub fn mask(item: &mut Node) {
    let is_chat = item.get("transformation").and_then(|it| it.get("preset")).is_some();
    let mut replace = |paths: &[&[&str]], masked: &dyn Fn(&str) -> String| {
        for path in paths {
            let Ok(()) = item.visit::<Infallible>(path, &mut |node| {
                if let Value::Text(text) = &mut node.value {
                    *text = masked(text);
                }
                Ok(())
            });
        }
    };
    replace(&URLS, &|url| mask_url(url, is_chat));
    replace(&SECRETS, &|_| MASK.into());
}

/// Replaces each `{env: NAME}` and `{file: PATH}` with its text. A relative path starts at `folder`.
/// An error comes with its line.
pub fn resolve(item: &mut Node, folder: &Path) -> Result<(), (u64, anyhow::Error)> {
    for path in URLS.iter().chain(&SECRETS).chain(&LONG_TEXTS) {
        item.visit(path, &mut |node| {
            if matches!(node.value, Value::Map(_)) {
                node.value = Value::Text(read(node, folder).map_err(|error| (node.line, error))?);
            }
            Ok(())
        })?;
    }
    Ok(())
}

fn read(reference: &Node, folder: &Path) -> Result<String> {
    let only_field = match &reference.value {
        Value::Map(fields) if fields.len() == 1 => {
            fields.first().and_then(|(kind, name)| Some((&**kind, name.text()?)))
        }
        _ => None,
    };
    let (name, text) = match only_field {
        Some(("env", name)) => {
            (name, std::env::var(name).map_err(|_| anyhow!("the variable {name} is not set"))?)
        }
        Some(("file", name)) => (name, text_file::read(&folder.join(name))?),
        _ => bail!("this must be a string, {{env: NAME}} or {{file: PATH}}"),
    };
    ensure!(!text.trim().is_empty(), "{name} is empty");
    Ok(text)
}

#[cfg(test)]
mod tests {
    use super::mask_url;

    #[test]
    fn a_url_keeps_only_what_is_unlikely_to_be_a_secret() {
        for (url, masked) in [
            (
                "https://example.com/v2/webhooks/order-notifications",
                "https://example.com/v2/webhooks/order-notifications",
            ),
            ("https://example.com?code=abc&x=1&bare", "https://example.com?code=****&x=****&****"),
            ("https://key@example.com:8443/a@b", "https://****@example.com:8443/a@b"),
            (
                "https://example.com/T01/B02/abcdefghIJKLMNOPqrstuvwx",
                "https://example.com/T01/B02/****",
            ),
        ] {
            assert_eq!(mask_url(url, false), masked);
        }
        assert_eq!(mask_url("https://example.com/short?key=1", true), "https://example.com/****");
    }
}
