//! Lists the routes, fields, flags and settings that programs can rely on, one on each line.

use crate::support::*;
use std::collections::BTreeSet;

pub type Surface = BTreeSet<String>;

const DEMANDED: &str = ": must be given";

/// Returns what has been removed, and what has become required, since the release.
pub fn breaks(then: &Surface, now: &Surface) -> Vec<String> {
    let gone = then.difference(now).filter(|line| !line.ends_with(DEMANDED));
    let demanded = now.difference(then).filter(|line| {
        let owner = line.strip_suffix(DEMANDED).and_then(|place| place.rsplit_once(' '));
        owner.is_some_and(|(owner, _)| then.contains(owner))
    });
    gone.chain(demanded).cloned().collect()
}

pub fn of_commands() -> Surface {
    let mut surface = Surface::new();
    let mut commands = vec![("hookpost".to_owned(), hookpost::cli::definition())];
    while let Some((path, command)) = commands.pop() {
        let mut position = 0;
        for argument in command.get_arguments() {
            position += usize::from(argument.is_positional());
            let place = argument
                .get_long()
                .map_or(format!("{path} #{position}"), |long| format!("{path} --{long}"));
            surface.extend(argument.get_short().map(|short| format!("{place}: -{short}")));
            surface.extend(argument.get_env().map(|name| format!("{place}: ${}", name.display())));
            surface.extend(
                argument
                    .get_possible_values()
                    .iter()
                    .map(|one| format!("{place}: takes {}", one.get_name())),
            );
            surface.extend(argument.is_required_set().then(|| format!("{place}{DEMANDED}")));
            let aliases = argument.get_all_aliases().into_iter().flatten();
            surface.extend(aliases.map(|alias| format!("{path} --{alias}")));
            let defaults = argument.get_default_values().iter();
            surface
                .extend(defaults.map(|value| format!("{place}: by default {}", value.display())));
            // A default that the server applies is stated in the help, as in "…, or else standard]".
            let help = argument.get_help().map(ToString::to_string).unwrap_or_default();
            let stated = help.strip_suffix(']').and_then(|it| it.rsplit_once(", or else "));
            surface.extend(stated.map(|(_, value)| format!("{place}: by default {value}")));
            surface.insert(place);
        }
        for inner in command.get_subcommands() {
            surface.extend(inner.get_all_aliases().map(|alias| format!("{path} {alias}")));
            commands.push((format!("{path} {}", inner.get_name()), inner.clone()));
        }
        surface.insert(path);
    }
    surface
}

fn entries(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

fn each(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

pub fn of_api(spec: &Value) -> Surface {
    let mut walk = Walk { spec, surface: Surface::new() };
    for (path, methods) in entries(&spec["paths"]) {
        for (method, operation) in entries(methods) {
            let route = format!("{method} {path}");
            for parameter in each(&operation["parameters"]) {
                let place = format!("{route} {}", text(&parameter["name"]));
                walk.surface
                    .extend((parameter["required"] == true).then(|| format!("{place}{DEMANDED}")));
                walk.schema(&place, &parameter["schema"], DEMANDED);
            }
            let body = |holder: &Value| holder["content"]["application/json"]["schema"].clone();
            walk.schema(&format!("{route} body"), &body(&operation["requestBody"]), DEMANDED);
            for (status, response) in entries(&operation["responses"]) {
                walk.schema(&format!("{route} {status}"), &body(response), ": is always there");
            }
            walk.surface
                .extend([format!("{route}: is called {}", operation["operationId"]), route]);
        }
    }
    let errors = text(&spec["components"]["schemas"]["Error"]["description"]).lines();
    walk.surface.extend(errors.filter_map(|row| Some(format!("error {}", row.split(' ').nth(1)?))));
    walk.surface
}

struct Walk<'a> {
    spec: &'a Value,
    surface: Surface,
}

impl Walk<'_> {
    fn schema(&mut self, place: &str, schema: &Value, required: &str) {
        self.surface.insert(place.into());
        let target = schema["$ref"].as_str().and_then(|target| self.spec.pointer(&target[1..]));
        for part in target.into_iter().chain(each(&schema["oneOf"])).chain(each(&schema["allOf"])) {
            self.schema(place, part, required);
        }
        let kinds = each(&schema["type"]).chain([&schema["type"]]).chain(each(&schema["enum"]));
        self.surface
            .extend(kinds.filter_map(Value::as_str).map(|kind| format!("{place}: can be {kind}")));
        self.surface.extend(
            each(&schema["required"]).map(|name| format!("{place} {}{required}", text(name))),
        );
        for (name, field) in entries(&schema["properties"]) {
            self.schema(&format!("{place} {name}"), field, required);
        }
        if let Some(item) = schema.get("items") {
            self.schema(&format!("{place} []"), item, required);
        }
    }
}

#[test]
fn a_removal_or_a_new_demand_is_a_break_and_an_addition_is_not() {
    let spec = super::read_json(in_repository("docs/openapi.json"));
    let changed = |schema: &str, change: fn(&mut Value)| {
        let mut later = spec.clone();
        change(&mut later["components"]["schemas"][schema]);
        breaks(&of_api(&spec), &of_api(&later))
    };
    assert_eq!(
        changed("NewTenant", |it| it["properties"]["more"] = json!({"type": "string"})),
        [""; 0]
    );
    let demanded = changed("NewTenant", |it| it["required"] = json!(["tenantId", "name"]));
    assert_eq!(demanded, ["post /api/open/console/v1/tenants body name: must be given"]);
    let removed = changed("LoggedIn", |it| it["properties"] = json!({}));
    assert!(removed.contains(&"post /api/open/console/v1/login 200 expiresAt".into()));
    assert!(!changed("Role", |it| it["enum"] = json!(["admin"])).is_empty());
}
