//! Follows a schema's references as the compiler will, and measures what compiling and applying it
//! would take. It uses the compiler's own resolver, so the two agree on where a reference leads.

use super::cost::{Subschema, costs};
use super::error::SchemaError;
use super::limits::{MAX_SCOPES, MAX_SUBSCHEMAS, MAX_TARGETS, ensure};
use super::sizes::{Sizes, ensure_memory};
use foldhash::{HashMap, HashSet};
use referencing::{Draft, List, Registry, Resolved, Resolver, Uri};
use serde_json::{Map, Value};
use std::collections::BTreeSet;

/// What the compiler takes as the URI of a schema that has no `$id`.
const DEFAULT_BASE_URI: &str = "json-schema:///";
const BYTES_PER_SUBSCHEMA: usize = 512;

/// The measurements of a schema that is within the limits.
pub struct GraphSize {
    /// The longest chain of subschemas that apply to the same value.
    pub chain: usize,
    /// The most times that subschemas are applied to one value.
    pub applications: usize,
    /// An estimate for the compiled schema, without its patterns.
    pub bytes: usize,
    pub patterns: BTreeSet<String>,
}

/// What a keyword's subschemas are applied to.
#[derive(PartialEq)]
enum AppliesTo {
    SameValue,
    /// Its items, its members or their names.
    Parts,
}

/// The resources that were entered on the way to a subschema, which `$dynamicRef` depends on.
type Scope = List<Uri<String>>;

struct Walk<'a> {
    sizes: Sizes,
    subschemas: Vec<Subschema<'a>>,
    finished: HashMap<(*const Value, Scope), usize>,
    /// The targets of the references that are being followed.
    open: HashMap<*const Value, Vec<(usize, Scope)>>,
    targets: HashSet<usize>,
    /// Resources, and the anchored subschemas that have been found in them.
    anchors: HashSet<(*const Value, *const Value)>,
    patterns: BTreeSet<&'a str>,
    bytes: usize,
}

/// Measures a schema, and rejects one that exceeds a limit. It recurses, so it needs a large stack.
pub fn measure(schema: &Value, max_chain: usize) -> Result<GraphSize, SchemaError> {
    let sizes = Sizes::of(schema)?;
    let draft = Draft::default().detect(schema);
    let resource = draft.create_resource_ref(schema);
    let unusable = |error: referencing::Error| SchemaError::unusable("schema".into(), &error);
    let base = referencing::uri::from_str(resource.id().unwrap_or(DEFAULT_BASE_URI));
    let mut base = base.map_err(unusable)?;
    ensure(base.fragment().is_none_or(|fragment| fragment.is_empty()), || {
        "must have an $id with nothing after its #; use $anchor for that".into()
    })?;
    base.set_fragment(None);
    let registry = Registry::new().add(base.as_str(), resource).map_err(unusable)?;
    let registry = registry.draft(draft).retrieve_known_draft_meta_schemas(true);
    let registry = registry.skip_ignored_conditionals().prepare().map_err(unusable)?;
    let resolver = registry.resolver(base).in_subresource(resource).map_err(unusable)?;

    let (subschemas, finished, open, targets, anchors, patterns) = Default::default();
    let mut walk = Walk { sizes, subschemas, finished, open, targets, anchors, patterns, bytes: 0 };
    walk.open.insert(schema, vec![(0, resolver.in_dynamic_scope().dynamic_scope())]);
    walk.visit(schema, &resolver, draft, Some("#"))?;

    let (mut chain, mut applications, mut bytes) = (0, 0, walk.bytes);
    for (subschema, cost) in walk.subschemas.iter().zip(costs(&walk.subschemas, max_chain)?) {
        (chain, applications) = (chain.max(cost.chain), applications.max(cost.applications));
        // Each second pass is compiled by itself.
        bytes =
            bytes.saturating_add(subschema.second_passes * cost.reachable * BYTES_PER_SUBSCHEMA);
    }
    ensure_memory(bytes)?;
    let patterns = walk.patterns.into_iter().map(Into::into).collect();
    Ok(GraphSize { chain, applications, bytes, patterns })
}

/// Returns the subschemas of a keyword of any draft, and what they apply to.
fn subschemas_of<'a>(keyword: &str, value: &'a Value) -> Option<(AppliesTo, Vec<&'a Value>)> {
    let members = || value.as_object().into_iter().flat_map(Map::values).collect();
    let one_or_many = || value.as_array().map_or(vec![value], |items| items.iter().collect());
    Some(match keyword {
        "allOf" | "anyOf" | "oneOf" | "not" | "if" | "then" | "else" => {
            (AppliesTo::SameValue, one_or_many())
        }
        "dependentSchemas" | "dependencies" => (AppliesTo::SameValue, members()),
        "properties" | "patternProperties" => (AppliesTo::Parts, members()),
        "additionalProperties"
        | "unevaluatedProperties"
        | "propertyNames"
        | "items"
        | "prefixItems"
        | "additionalItems"
        | "unevaluatedItems"
        | "contains" => (AppliesTo::Parts, one_or_many()),
        _ => return None,
    })
}

/// Returns `None` for a reference that can't be resolved. The compiler rejects it if it is used.
fn resolve<'a>(keyword: &str, reference: &str, resolver: &Resolver<'a>) -> Option<Resolved<'a>> {
    match keyword {
        "$ref" => resolver.lookup(reference).ok(),
        "$dynamicRef" => resolver.lookup_dynamic_ref(reference).ok(),
        "$recursiveRef" => resolver.lookup_recursive_ref().ok(),
        _ => None,
    }
}

fn contains(whole: &Value, part: &Value) -> bool {
    std::ptr::eq(whole, part)
        || match whole {
            Value::Array(items) => items.iter().any(|item| contains(item, part)),
            Value::Object(members) => members.values().any(|member| contains(member, part)),
            _ => false,
        }
}

impl<'a> Walk<'a> {
    /// Measures a subschema and those below it. Returns its index in `subschemas`.
    fn visit(
        &mut self,
        schema: &'a Value,
        resolver: &Resolver<'a>,
        draft: Draft,
        reference: Option<&'a str>,
    ) -> Result<usize, SchemaError> {
        let key = (std::ptr::from_ref(schema), resolver.dynamic_scope());
        if let Some(&index) = self.finished.get(&key) {
            return Ok(index);
        }
        ensure(key.1.iter().nth(MAX_SCOPES).is_none(), || {
            format!("has references that lead through more than {MAX_SCOPES} $ids in a row")
        })?;
        let index = self.subschemas.len();
        ensure(index < MAX_SUBSCHEMAS, || {
            format!(
                "has more than {MAX_SUBSCHEMAS} subschemas, counting one again for each path of \
                 $ids that leads to it"
            )
        })?;
        self.subschemas.push(Subschema { applies: Vec::new(), second_passes: 0, reference });
        self.bytes += BYTES_PER_SUBSCHEMA;
        let location_len = self.sizes.get(schema).location_len;
        for (keyword, value) in schema.as_object().into_iter().flatten() {
            self.measure_keyword(index, keyword, value, location_len)?;
            if let Some(reference) = value.as_str()
                && let Some(target) = resolve(keyword, reference, resolver)
            {
                let target = self.follow(reference, target)?;
                self.subschemas[index].applies.push(target);
            }
            let Some((applies_to, children)) = subschemas_of(keyword, value) else { continue };
            for child in children {
                let draft = draft.detect(child);
                let Ok(inner) = resolver.descend_into(draft.create_resource_ref(child)) else {
                    continue;
                };
                let child = self.visit(child, &inner, draft, None)?;
                self.subschemas[index]
                    .applies
                    .extend((applies_to == AppliesTo::SameValue).then_some(child));
            }
        }
        self.finished.insert(key, index);
        Ok(index)
    }

    fn follow(&mut self, reference: &'a str, target: Resolved<'a>) -> Result<usize, SchemaError> {
        let (schema, resolver, draft) = target.into_inner();
        self.check_anchor(reference, schema, &resolver)?;
        let open = self.open.entry(schema).or_default();
        let is_alike = |(_, scope): &&(usize, Scope)| resolver.binds_dynamic_anchors_like(scope);
        if let Some(&(index, _)) = open.iter().rev().find(is_alike) {
            return Ok(index);
        }
        open.push((self.subschemas.len(), resolver.dynamic_scope()));
        let index = self.visit(schema, &resolver, draft, Some(reference))?;
        self.open.entry(schema).or_default().pop();
        self.targets.insert(index);
        ensure(self.targets.len() <= MAX_TARGETS, || {
            format!("refers to more than {MAX_TARGETS} subschemas")
        })?;
        Ok(index)
    }

    /// If two subschemas have the same `$id`, an anchor of one can be found under the other. That
    /// would make the compiler panic, so it is rejected here.
    fn check_anchor(
        &mut self,
        reference: &str,
        target: &Value,
        resolver: &Resolver<'a>,
    ) -> Result<(), SchemaError> {
        let fragment = reference.split_once('#').unwrap_or_default().1;
        let is_anchor = !fragment.is_empty() && !fragment.starts_with('/');
        let Some(Ok(resource)) = is_anchor.then(|| resolver.lookup("")) else { return Ok(()) };
        let is_checked = !self.anchors.insert((resource.contents(), target));
        ensure(is_checked || contains(resource.contents(), target), || {
            format!("has two subschemas with the same $id, so {reference:.128} is ambiguous")
        })
    }

    /// Adds the memory, the patterns and the second passes of one keyword of a subschema.
    fn measure_keyword(
        &mut self,
        index: usize,
        keyword: &str,
        value: &'a Value,
        location_len: usize,
    ) -> Result<(), SchemaError> {
        let copies = match keyword {
            "$defs" | "definitions" => 0,
            // A `not` keeps a copy of its subschema for its message, and each `anyOf` and `oneOf`
            // is wrapped in two of them.
            "not" | "anyOf" | "oneOf" => 2,
            _ if subschemas_of(keyword, value).is_some() => 0,
            _ => 2,
        };
        self.bytes += copies * self.sizes.get(value).bytes + 4 * location_len;
        match (keyword, value) {
            ("pattern", Value::String(pattern)) => self.patterns.extend([pattern.as_str()]),
            ("patternProperties", Value::Object(members)) => {
                self.patterns.extend(members.keys().map(String::as_str));
            }
            ("unevaluatedProperties" | "unevaluatedItems", _) => {
                self.subschemas[index].second_passes += 1;
            }
            _ => {}
        }
        ensure_memory(self.bytes)
    }
}
