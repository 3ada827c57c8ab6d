//! Matches a file's entries to what the tenant has, and asks the server what each would change.
//! Nothing is changed here.

use super::export;
use super::file::{Entry, File, Problems};
use super::item::{JSON_FIELDS, Kind, as_tree};
use super::node::{Node, Value};
use super::secrets::URLS;
use super::tenant::{self, AppItems};
use crate::cli::client::{ApiError, Client};
use crate::cli::record::Record;
use anyhow::Result;
use hookpost_core::ids::Uid;
use hookpost_core::secret::MASK;
use hookpost_core::url_masking::mask_url;
use hookpost_server::paths::CONSOLE_PREFIX;
use hookpost_service::input::Preview;
use http::Method;
use serde_json::value::RawValue;
use std::collections::{HashMap, HashSet};
use std::convert::Infallible;

/// An item whose id this tenant doesn't have gets a uid of this prefix and that id. So an export can
/// be applied to another tenant, and again without creating anything twice.
const COPY_PREFIX: &str = "from.";

/// An item that the file has, or that the tenant has, or both.
pub struct Target {
    pub kind: Kind,
    pub app: Option<String>,
    /// The name by which the API finds it.
    pub name: String,
}

/// The `PUT` of one entry.
pub struct Step {
    pub target: Target,
    pub entry: Entry,
    /// The stored item as a file would have it, if it exists.
    pub before: Option<Node>,
    pub preview: Preview,
}

#[derive(Default)]
pub struct Plan {
    pub steps: Vec<Step>,
    /// The stored items that belong in one of the file's lists, and are not there.
    pub unlisted: Vec<Target>,
    /// The id of a source, by its app and each of its names. A source that is still to be created
    /// has `None`.
    pub source_ids: HashMap<(String, String), Option<String>>,
    pub problems: Problems,
}

impl Target {
    pub fn path(&self) -> String {
        format!("{}/{}", tenant::collection(self.app.as_deref(), self.kind), self.name)
    }
}

impl Step {
    pub fn is_change(&self) -> bool {
        !self.preview.exists || !self.preview.changed_fields.is_empty()
    }

    /// Returns its body with the ids of its sources, and whether those are all known yet.
    pub fn body(&self, source_ids: &HashMap<(String, String), Option<String>>) -> (String, bool) {
        let (mut body, mut is_complete) = (self.entry.body.clone(), true);
        let app = self.target.app.clone().unwrap_or_default();
        let Ok(()) = body.visit::<Infallible>(&["sourceIds"], &mut |list| {
            if let Value::List(names) = &mut list.value {
                let id_of = |name: &Node| source_ids.get(&(app.clone(), name.text()?.into()));
                is_complete = !names.iter().any(|name| id_of(name) == Some(&None));
                names.retain(|name| id_of(name) != Some(&None));
                for name in names.iter_mut() {
                    if let Some(Some(id)) = id_of(name) {
                        name.value = Value::Text(id.clone());
                    }
                }
                if names.is_empty() && !is_complete {
                    list.value = Value::Null;
                }
            }
            Ok(())
        });
        (body.to_json(), is_complete)
    }
}

impl Plan {
    pub async fn new(client: &Client, File { event_types, apps }: File) -> Result<Self> {
        let mut plan = Self::default();
        if let Some(entries) = event_types {
            let stored = tenant::list(client, None, Kind::EventType).await?;
            plan.add_list(Kind::EventType, None, entries, &stored, &[]);
        }
        if let Some(entries) = apps {
            plan.add_apps(client, entries).await?;
        }
        plan.preview(client).await?;
        plan.check_across_entries();
        Ok(plan)
    }

    async fn add_apps(&mut self, client: &Client, mut entries: Vec<Entry>) -> Result<()> {
        let stored = tenant::list(client, None, Kind::App).await?;
        let existing: HashMap<_, _> =
            stored.iter().map(|app| (Kind::App.name_of(app), app)).collect();
        let uids: HashSet<String> = stored.iter().filter_map(|app| app.parse("uid")).collect();
        let ids: Vec<_> = entries
            .iter()
            .map(|app| app.id.as_ref().map(Uid::to_string).unwrap_or_default())
            .collect();
        let read = async |id: &String| match existing.contains_key(id) {
            true => AppItems::read(client, id).await,
            false => Ok(AppItems::default()),
        };
        let items = tenant::run_all("apps read", ids.iter().map(read)).await?;
        for ((app, id), AppItems { sources, endpoints }) in entries.iter_mut().zip(&ids).zip(items)
        {
            if uids.contains(id) && !existing.contains_key(id) {
                let message =
                    "this appId is the uid of an app; give that app's own appId, as an export does";
                self.problems.add(app.body.line, message);
            }
            for source in &sources {
                let source_id = Some(source.text(Kind::Source.id_field()));
                self.source_ids.insert((id.clone(), Kind::Source.name_of(source)), source_id);
            }
            if let Some(entries) = app.sources.take() {
                self.add_list(Kind::Source, Some(id), entries, &sources, &[]);
            }
            if let Some(entries) = app.endpoints.take() {
                let first = self.steps.len();
                self.add_list(Kind::Endpoint, Some(id), entries, &endpoints, &sources);
                // The server doesn't have the file's default profile yet when it checks these.
                let profile: Option<String> = match app.body.get("defaultProfile") {
                    Some(given) => given.text().map(Into::into),
                    None => existing.get(id).and_then(|app| app.parse("defaultProfile")),
                };
                let Some(profile) = profile.map(|name| Node::from(Value::Text(name))) else {
                    continue;
                };
                let new = self.steps[first..].iter_mut().filter(|step| step.before.is_none());
                for fields in new.filter_map(|step| step.entry.body.fields_mut()) {
                    fields.entry("profile".into()).or_insert_with(|| profile.clone());
                }
            }
        }
        self.add_list(Kind::App, None, entries, &stored, &[]);
        Ok(())
    }

    fn add_list(
        &mut self,
        kind: Kind,
        app: Option<&String>,
        entries: Vec<Entry>,
        stored: &[Record],
        sources: &[Record],
    ) {
        let target = |name| Target { kind, app: app.cloned(), name };
        let names_of = |(index, item): (usize, &Record)| {
            [(item.text(kind.id_field()), index), (kind.name_of(item), index)]
        };
        let positions: HashMap<_, _> = stored.iter().enumerate().flat_map(names_of).collect();
        let (mut matched, mut used_names) = (HashSet::new(), HashSet::new());
        for mut entry in entries {
            let [id, uid] = [&entry.id, &entry.uid].map(|name| name.as_ref().map(Uid::to_string));
            let name = match (&id, &uid) {
                (Some(id), _) if !kind.is_in_app() || positions.contains_key(id) => id.clone(),
                (_, Some(uid)) => uid.clone(),
                (id, None) => format!("{COPY_PREFIX}{}", id.as_deref().unwrap_or_default()),
            };
            let own_names: HashSet<_> = id.into_iter().chain(uid).chain([name.clone()]).collect();
            let position = positions.get(&name).copied();
            let is_repeat = position.is_some_and(|position| !matched.insert(position));
            if is_repeat || !own_names.is_disjoint(&used_names) {
                self.problems.add(
                    entry.body.line,
                    format_args!("an earlier {} has the same id or uid", kind.noun()),
                );
            }
            let stored = position.map(|position| &stored[position]);
            if let (Kind::Source, Some(app)) = (kind, app) {
                let id = stored.map(|source| source.text(kind.id_field()));
                self.source_ids
                    .extend(own_names.iter().map(|name| ((app.clone(), name.clone()), id.clone())));
            }
            used_names.extend(own_names);
            self.restore_urls(&mut entry.body, stored);
            keep_json_spelling(&mut entry.body, stored);
            let before = stored.map(|it| {
                if kind == Kind::Endpoint {
                    export::endpoint(it, sources)
                } else {
                    kind.exported(it)
                }
            });
            self.steps.push(Step {
                target: target(name),
                entry,
                before,
                preview: Preview::default(),
            });
        }
        let unlisted =
            stored.iter().enumerate().filter(|(position, _)| !matched.contains(position));
        self.unlisted.extend(unlisted.map(|(_, item)| target(kind.name_of(item))));
    }

    /// Replaces a URL that an export has masked with the stored one.
    fn restore_urls(&mut self, body: &mut Node, stored: Option<&Record>) {
        for path in URLS {
            let saved = stored.and_then(|item| item.parse::<serde_json::Value>(path[0]));
            let saved = saved.as_ref().and_then(|it| {
                it.pointer(&String::from_iter(path[1..].iter().map(|name| format!("/{name}"))))?
                    .as_str()
            });
            let restored = body.visit(path, &mut |node| match &mut node.value {
                Value::Text(url) if url.contains(MASK) => {
                    let is_same = |saved: &&str| {
                        [*saved, &mask_url(saved, false), &mask_url(saved, true)]
                            .contains(&url.as_str())
                    };
                    *url = saved.filter(is_same).ok_or(node.line)?.into();
                    Ok(())
                }
                _ => Ok(()),
            });
            if let Err(line) = restored {
                self.problems.add(line, "this URL is masked, and the server has none that matches; give it in full, or as {env: NAME}");
            }
        }
    }

    async fn preview(&mut self, client: &Client) -> Result<()> {
        let ask = async |step: &Step| {
            let (body, is_complete) = step.body(&self.source_ids);
            let path = format!("{CONSOLE_PREFIX}/previews{}", step.target.path());
            let mut preview: Preview = match client.send(Method::POST, &path, body.into()).await {
                Ok(reply) => client.parse(&reply)?,
                Err(error) => return refusal(step, error).map(Err),
            };
            if !is_complete
                && preview.exists
                && !preview.changed_fields.iter().any(|it| it == "sourceIds")
            {
                preview.changed_fields.push("sourceIds".into());
            }
            Ok(Ok(preview))
        };
        let previews = tenant::run_all("items checked", self.steps.iter().map(ask)).await?;
        for (step, preview) in self.steps.iter_mut().zip(previews) {
            match preview {
                Ok(preview) => step.preview = preview,
                Err((line, message)) => self.problems.add(line, message),
            }
        }
        Ok(())
    }

    /// Finds what the server would refuse only once other entries have been applied.
    fn check_across_entries(&mut self) {
        let apps: HashMap<_, _> = self
            .steps
            .iter()
            .filter(|it| it.target.kind == Kind::App)
            .map(|it| (&it.target.name, it))
            .collect();
        let (mut new_endpoints, mut subscriptions) = (HashMap::new(), HashSet::new());
        for Step { target, entry, before, .. } in
            self.steps.iter().filter(|it| it.target.kind == Kind::Endpoint)
        {
            let Some(app) = target.app.as_ref().and_then(|id| apps.get(id)) else { continue };
            let count = new_endpoints.entry(&app.target.name).or_insert(0);
            *count += usize::from(before.is_none());
            if before.is_none()
                && app.preview.room_for_endpoints.is_some_and(|room| *count == room + 1)
            {
                self.problems.add(entry.body.line, "the app would have too many endpoints; remove some, or raise --max-endpoints-per-app");
            }
            let setting = |name| {
                entry
                    .body
                    .get(name)
                    .or(before.as_ref().and_then(|it| it.get(name)))
                    .and_then(Node::text)
            };
            let is = |value: Option<&str>, name: &str| {
                value.is_some_and(|it| it.trim().eq_ignore_ascii_case(name))
            };
            if is(setting("profile"), "open")
                && !is(setting("kind"), "PULL")
                && !subscriptions
                    .insert((&app.target.name, entry.body.get("eventTypes").map(Node::to_json)))
            {
                self.problems.add(
                    entry.body.line,
                    "an earlier subscription of this app has the same event type",
                );
            }
        }
    }
}

/// Returns the line and the message of an error that is the entry's fault, and fails with any other.
fn refusal(step: &Step, error: anyhow::Error) -> Result<(u64, String)> {
    match error.downcast_ref::<ApiError>() {
        Some(refusal)
            if refusal.status.is_client_error()
                && (refusal.field.is_some()
                    || !matches!(refusal.status.as_u16(), 401 | 408 | 429)) =>
        {
            Ok((
                step.entry.body.line_of(refusal.field.as_deref().unwrap_or_default()),
                refusal.message.clone(),
            ))
        }
        _ => Err(error),
    }
}

/// The server keeps JSON as it was written, so a value that is only spelled differently is sent as it
/// is stored.
fn keep_json_spelling(body: &mut Node, stored: Option<&Record>) {
    for name in JSON_FIELDS {
        let Some(saved) = stored.and_then(|item| item.parse::<Box<RawValue>>(name)) else {
            continue;
        };
        let tree = as_tree(&saved);
        let Ok(()) = body.visit::<Infallible>(&[name], &mut |node| {
            if tree.as_ref() == Some(node) {
                node.value = Value::Json(saved.get().into());
            }
            Ok(())
        });
    }
}
