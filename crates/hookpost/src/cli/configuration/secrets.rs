//! Where an item can have a secret, how that is masked, and how it is read from a variable or a file.

use super::node::{Node, Value};
use crate::text_file;
use anyhow::{Result, anyhow, bail, ensure};
use hookpost_core::secret::MASK;
use hookpost_core::url_masking::mask_url;
use std::convert::Infallible;
use std::path::Path;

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
