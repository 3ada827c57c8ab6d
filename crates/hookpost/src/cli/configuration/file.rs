//! Reads a configuration file into its entries, and checks what can be checked without the server.

use super::item::{JSON_FIELDS, Kind};
use super::node::{Node, Value};
use super::secrets;
use crate::cli::values;
use anyhow::{Context, Result, anyhow};
use hookpost_core::ids::Uid;
use serde_json::value::RawValue;
use std::collections::BTreeSet;
use std::fmt::Display;
use std::path::Path;

const MAX_PROBLEMS_SHOWN: usize = 20;

/// What is wrong with a file, by line.
#[derive(Default)]
pub struct Problems(BTreeSet<(u64, String)>);

impl Problems {
    pub fn add(&mut self, line: u64, message: impl Display) {
        self.0.insert((line, format!("{message:#}")));
    }

    /// Fails if there are any.
    pub fn check(&self, file: &Path) -> Result<()> {
        let shown = self.0.iter().take(MAX_PROBLEMS_SHOWN);
        let mut lines: String =
            shown.map(|(line, message)| format!("\n  line {line}: {message}")).collect();
        match self.0.len() {
            0 => return Ok(()),
            1..=MAX_PROBLEMS_SHOWN => {}
            count => lines += &format!("\n  and {} more", count - MAX_PROBLEMS_SHOWN),
        }
        Err(anyhow!("nothing was changed, because {} is not valid:{lines}", file.display()))
    }
}

/// One item of the file.
pub struct Entry {
    /// Its id, if the file gives that.
    pub id: Option<Uid>,
    pub uid: Option<Uid>,
    /// The body of its `PUT`, with its secrets.
    pub body: Node,
    /// The same as it may be printed.
    pub shown: Node,
    /// An app's sources and endpoints. `None` means that the file doesn't manage them.
    pub sources: Option<Vec<Entry>>,
    pub endpoints: Option<Vec<Entry>>,
}

/// A list is `None` if the file leaves it out.
pub struct File {
    pub event_types: Option<Vec<Entry>>,
    pub apps: Option<Vec<Entry>>,
}

struct Reader<'a> {
    folder: &'a Path,
    problems: Problems,
}

pub fn read(path: &Path) -> Result<File> {
    let invalid = || format!("nothing was changed, because {} is not valid YAML", path.display());
    let mut root = Node::from_yaml(&values::read_text(path)?).with_context(invalid)?;
    let mut reader =
        Reader { folder: path.parent().unwrap_or(path), problems: Problems::default() };
    let file = File {
        event_types: reader.list(&mut root, Kind::EventType),
        apps: reader.list(&mut root, Kind::App),
    };
    // As in a Compose file, a key that begins with `x-` is a place to define anchors.
    let unknown =
        root.fields_mut().into_iter().flatten().filter(|(name, _)| !name.starts_with("x-"));
    unknown.for_each(|(name, node)| {
        reader.problems.add(
            node.line,
            format_args!("{name:.64} is not a known key; the file can have eventTypes, apps, and x-NAME for anchors"),
        )
    });
    if file.event_types.is_none() && file.apps.is_none() && reader.problems.0.is_empty() {
        reader.problems.add(root.line.max(1), "the file must have the key eventTypes or apps");
    }
    reader.problems.check(path).map(|()| file)
}

impl Reader<'_> {
    fn list(&mut self, parent: &mut Node, kind: Kind) -> Option<Vec<Entry>> {
        let list = parent.take(kind.list())?;
        let Value::List(items) = list.value else {
            self.problems.add(
                list.line,
                format_args!("{} must be a list; write [] for an empty one", kind.list()),
            );
            return None;
        };
        Some(items.into_iter().filter_map(|item| self.entry(item, kind)).collect())
    }

    fn entry(&mut self, mut body: Node, kind: Kind) -> Option<Entry> {
        let (sources, endpoints) = match kind {
            Kind::App => (self.list(&mut body, Kind::Source), self.list(&mut body, Kind::Endpoint)),
            _ => (None, None),
        };
        let (id, uid) = (self.name(&body, kind.id_field())?, self.name(&body, "uid")?);
        if id.is_none() && !(kind.is_in_app() && uid.is_some()) {
            let field = if kind.is_in_app() { "uid" } else { kind.id_field() };
            self.problems.add(
                body.line,
                format_args!(
                    "this {} has no {field}; add one, so that it can be found again",
                    kind.noun()
                ),
            );
            return None;
        }
        let mut shown = body.clone();
        secrets::mask(&mut shown);
        let resolved =
            secrets::resolve(&mut body, self.folder).and_then(|()| parse_json_texts(&mut body));
        resolved.map_err(|(line, error)| self.problems.add(line, error)).ok()?;
        Some(Entry { id, uid, body, shown, sources, endpoints })
    }

    /// Returns `None` if the field is not valid. A name goes into a URL, so it is checked here.
    fn name(&mut self, item: &Node, field: &str) -> Option<Option<Uid>> {
        let Some(node) = item.get(field).filter(|node| node.value != Value::Null) else {
            return Some(None);
        };
        let name = node.text().map(str::parse::<Uid>);
        match name {
            Some(Ok(name)) => return Some(Some(name)),
            Some(Err(rule)) => self.problems.add(node.line, format_args!("{field} {rule}")),
            None => self
                .problems
                .add(node.line, format_args!("{field} must be a string; put it in quotes")),
        }
        None
    }
}

/// Turns `schemaJson` into `schema`, and so on.
fn parse_json_texts(item: &mut Node) -> Result<(), (u64, anyhow::Error)> {
    for name in JSON_FIELDS {
        let Some(mut node) = item.take(&format!("{name}Json")) else { continue };
        let parsed = match node.text().map(serde_json::from_str::<&RawValue>) {
            _ if item.get(name).is_some() => {
                Err(anyhow!("give {name} or {name}Json, and not both"))
            }
            Some(json) => json
                .map(RawValue::to_string)
                .with_context(|| format!("{name}Json is not valid JSON")),
            None => Err(anyhow!("{name}Json must be a string, or {{file: PATH}}")),
        };
        node.value = Value::Json(parsed.map_err(|error| (node.line, error))?);
        item.fields_mut().map(|fields| fields.insert(name.into(), node));
    }
    Ok(())
}
