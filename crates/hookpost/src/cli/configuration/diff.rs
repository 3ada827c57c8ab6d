//! Describes a plan for people. It shows no secret.

use super::node::Node;
use super::plan::{Step, Target};
use crate::cli::terminal::one_line;
use console::{Color, style};
use std::fmt;

const MAX_VALUE_CHARS: usize = 120;
/// Like an old URL, these may have come from a variable, and have a secret that no mask finds.
const NOT_SHOWN: [&str; 5] = ["auth", "headers", "secrets", "tls", "transformation"];

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let app = self.app.as_ref().map(|app| format!("{app}/")).unwrap_or_default();
        write!(f, "{} {app}{}", self.kind.noun(), self.name)
    }
}

fn heading(sign: char, color: Color, text: impl fmt::Display) -> String {
    format!("{}\n", style(one_line(&format!("{sign} {text}"))).fg(color))
}

fn value(item: &Node, field: &str) -> String {
    let json = item.get(field).or_else(|| item.get(&format!("{field}Json"))).map(Node::to_json);
    let json = json.unwrap_or_else(|| "(default)".into());
    one_line(&console::truncate_str(&json, MAX_VALUE_CHARS, "…"))
}

pub fn of_step(step: &Step) -> String {
    let Some(before) = &step.before else { return heading('+', Color::Green, &step.target) };
    let lines = step.preview.changed_fields.iter().map(|field| {
        match (value(before, field), value(&step.entry.shown, field)) {
            (_, new) if field == "callbackUrl" => format!("    {field}: changed to {new}\n"),
            (old, new) if old == new || NOT_SHOWN.contains(&field.as_str()) => {
                format!("    {field}: changed\n")
            }
            (old, new) => format!("    {field}: {old} → {new}\n"),
        }
    });
    heading('~', Color::Yellow, &step.target) + &String::from_iter(lines)
}

pub fn of_deletion(what: impl fmt::Display) -> String {
    heading('-', Color::Red, what)
}
