//! Copies an app's endpoints, with their secrets and their custom headers.

use super::copier::Copier;
use super::items::Endpoint;
use super::report::Outcome;
use anyhow::Result;
use hookpost_core::audit::AuditAction;
use hookpost_core::callback_url::CallbackUrl;
use hookpost_core::profile::Profile;
use hookpost_core::secret::Secret;
use http::Method;
use serde::{Deserialize, Serialize};
use serde_json::json;
use std::collections::{BTreeMap, HashMap};

const KIND: &str = "endpoint";
pub const NOT_IN_SVIX: &str = "is in Hookpost but not in Svix; delete it if it was deleted there";

#[derive(PartialEq, Deserialize)]
struct Key {
    key: Secret,
}

#[derive(Default, Deserialize)]
struct Headers {
    headers: BTreeMap<String, String>,
    /// The names of the headers whose values the server doesn't show.
    sensitive: Vec<String>,
}

#[derive(Deserialize)]
struct Transformation {
    enabled: Option<bool>,
}

#[derive(Serialize)]
struct NewEndpoint<'a> {
    #[serde(flatten)]
    settings: &'a Endpoint,
    secret: &'a str,
    headers: &'a BTreeMap<String, String>,
}

/// Returns whether an id has the shape of Svix's: a prefix and 27 characters.
pub fn is_svix_id(id: &str) -> bool {
    id.split_once('_')
        .is_some_and(|(prefix, rest)| matches!(prefix, "app" | "ep") && rest.len() == 27)
}

impl Headers {
    fn has(&self, name: &str) -> bool {
        self.headers.keys().chain(&self.sensitive).any(|own| own.eq_ignore_ascii_case(name))
    }
}

pub async fn copy_all(copier: &Copier, app: &str, is_new_app: bool) -> Result<()> {
    let path = ["app", app, "endpoint"];
    let originals: Vec<Endpoint> = match copier.svix.list(&path, &[]).await {
        Ok(originals) => originals,
        Err(error) => return copier.settle("app", app, Err(error)).map(drop),
    };
    let copies: Vec<Endpoint> =
        if is_new_app { Vec::new() } else { copier.hookpost.list(&path, &[]).await? };
    let mut copies: HashMap<_, _> = copies.into_iter().map(|it| (it.id.clone(), it)).collect();
    // Svix lists the newest first, and Hookpost then lists them in the same order.
    for original in originals.into_iter().rev() {
        let name = format!("{app}/{}", original.id);
        let copied = copy_one(copier, app, &name, copies.remove(&original.id), original).await;
        copier.settle(KIND, &name, copied)?;
    }
    for id in copies.keys().filter(|id| is_svix_id(id)) {
        copier.report.notice(KIND, &format!("{app}/{id}"), NOT_IN_SVIX);
    }
    Ok(())
}

async fn copy_one(
    copier: &Copier,
    app: &str,
    name: &str,
    mut copy: Option<Endpoint>,
    mut original: Endpoint,
) -> Result<Outcome> {
    let Copier { svix, hookpost, report, .. } = copier;
    if copy.is_none() && copier.stays_deleted(AuditAction::EndpointDeleted, &original.id) {
        return Ok(Outcome::LeftOut);
    }
    copy.iter_mut().chain([&mut original]).for_each(Endpoint::normalize);
    copier.shorten(KIND, name, &mut original.description);
    let path = |rest: &[&'static str]| [&["app", app, "endpoint", &original.id], rest].concat();
    let (key, headers): (Key, Headers) =
        (svix.get(&path(&["secret"])).await?, svix.get(&path(&["headers"])).await?);

    let (outcome, copied_headers) = match copy {
        None => {
            let fields = json!({
                "callbackUrl": original.url, "eventTypes": original.event_types, "profile": Profile::SVIX,
                "secret": key.key.expose(), "headers": headers.headers,
            });
            copier.check(&["apps", app, "endpoints", "import.preview"], fields).await?;
            let new = NewEndpoint {
                settings: &original,
                secret: key.key.expose(),
                headers: &headers.headers,
            };
            (copier.put(Outcome::Created, &path(&[]), &new).await?, Headers::default())
        }
        Some(copy) => {
            let has_same_key = hookpost.get::<Key>(&path(&["secret"])).await? == key;
            let copied: Headers = hookpost.get(&path(&["headers"])).await?;
            let removed: Vec<_> = copied.headers.keys().filter(|name| !headers.has(name)).collect();
            let has_same_headers = removed.is_empty()
                && headers
                    .headers
                    .iter()
                    .all(|(name, value)| copied.headers.get(name) == Some(value));
            let is_same = has_same_key && has_same_headers && has_same_settings(&original, &copy);
            let outcome = copier
                .put(
                    copier.decide(original.times, Some((copy.times, is_same)), true),
                    &path(&[]),
                    &original,
                )
                .await?;
            if outcome == Outcome::Updated && !has_same_headers {
                let patch = json!({"headers": headers.headers, "deleteHeaders": removed});
                copier.write(Method::PATCH, &path(&["headers"]), &patch).await?;
            }
            if outcome == Outcome::Updated && !has_same_key {
                let rotation = json!({"key": key.key.expose()});
                copier.write(Method::POST, &path(&["secret", "rotate"]), &rotation).await?;
            }
            if outcome == Outcome::Kept && !(has_same_key && shown_url(&original) == copy.url) {
                let text =
                    "has another secret or URL in Svix; make them the same, or use --overwrite";
                report.problem(KIND, name, text);
            }
            (outcome, copied)
        }
    };
    for header in headers.sensitive.iter().filter(|header| !copied_headers.has(header)) {
        report.problem(
            KIND,
            name,
            format_args!(
                "needs its {header} header, whose value Svix doesn't reveal; set it in Hookpost"
            ),
        );
    }
    let is_on = |found: Option<Transformation>| found.is_some_and(|it| it.enabled == Some(true));
    if is_on(svix.find(&path(&["transformation"])).await?) {
        report.notice(
            KIND,
            name,
            "has a transformation in Svix, which is not copied; write it again for Hookpost",
        );
    }
    Ok(outcome)
}

/// Hookpost masks a password in a URL. If Svix's endpoint is newer, that may be what has changed.
fn has_same_settings(original: &Endpoint, copy: &Endpoint) -> bool {
    let mut shown = original.clone();
    if original.times.updated_at <= copy.times.updated_at {
        shown.url = shown_url(original);
    }
    shown == *copy
}

fn shown_url(endpoint: &Endpoint) -> String {
    endpoint.url.parse::<CallbackUrl>().map_or_else(|_| endpoint.url.clone(), |url| url.masked())
}
