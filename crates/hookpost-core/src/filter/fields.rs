//! The fields that a filter names, and the lookup of their values in a body.

use super::literal::{Literal, for_each_member};
use serde_json::value::RawValue;
use std::cell::OnceCell;
use std::collections::BTreeMap;

/// An index into a [`FieldTree`].
#[derive(Debug, Clone, Copy)]
pub struct FieldId(usize);

impl FieldId {
    pub const BODY: Self = Self(0);
}

/// The fields that a filter names. A field comes after the object that contains it, so one pass in
/// order finds them all.
#[derive(Debug)]
pub struct FieldTree(Vec<FieldNode>);

#[derive(Debug, Default)]
struct FieldNode {
    children: BTreeMap<Vec<u8>, FieldId>,
    /// The number of parts of the largest literal that the field is compared with. A value with
    /// more parts can't equal any of them, so it is not parsed.
    max_parts: usize,
}

/// The values of the fields in one body. Each is parsed only when it is first compared.
pub struct FieldValues<'a>(Vec<Option<FieldValue<'a>>>);

struct FieldValue<'a> {
    json: &'a [u8],
    max_parts: usize,
    parsed: OnceCell<Option<Literal>>,
}

impl FieldTree {
    pub fn new() -> Self {
        Self(vec![FieldNode::default()])
    }

    /// Returns the member `name` of the field `of`, and adds it if it is new.
    pub fn child(&mut self, of: FieldId, name: Vec<u8>) -> FieldId {
        let next = FieldId(self.0.len());
        let field = *self.0[of.0].children.entry(name).or_insert(next);
        self.0.resize_with(self.0.len().max(field.0 + 1), FieldNode::default);
        field
    }

    pub fn note_comparison(&mut self, field: FieldId, literal: &Literal) {
        let node = &mut self.0[field.0];
        node.max_parts = node.max_parts.max(literal.parts());
    }

    pub fn find<'a>(&self, body: &'a [u8]) -> FieldValues<'a> {
        let mut found = vec![None; self.0.len()];
        found[0] = Some(body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body));
        for (field, FieldNode { children, .. }) in self.0.iter().enumerate() {
            let Some(json) = found[field].filter(|_| !children.is_empty()) else { continue };
            let is_object = for_each_member(json, |name, value| {
                if let Some(child) = children.get(name) {
                    found[child.0] = Some(value.get().as_bytes());
                }
            });
            if !is_object {
                children.values().for_each(|child| found[child.0] = None);
            }
        }
        let value = |(json, &FieldNode { max_parts, .. }): (Option<_>, _)| {
            Some(FieldValue { json: json?, max_parts, parsed: OnceCell::new() })
        };
        FieldValues(found.into_iter().zip(&self.0).map(value).collect())
    }
}

impl FieldValues<'_> {
    pub fn has(&self, field: FieldId) -> bool {
        self.0[field.0].is_some()
    }

    pub fn value(&self, field: FieldId) -> Option<&Literal> {
        let FieldValue { json, max_parts, parsed } = self.0[field.0].as_ref()?;
        let parse =
            || Literal::parse(serde_json::from_slice::<&RawValue>(json).ok()?.get(), 0, *max_parts);
        parsed.get_or_init(parse).as_ref()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_tree_is_built_of_a_value_that_is_larger_than_what_it_is_compared_with() {
        let mut fields = FieldTree::new();
        fields.note_comparison(FieldId::BODY, &Literal::parse("[[0],0]", 0, usize::MAX).unwrap());
        for (body, is_built) in [
            ("[1,2,3]", true),
            (r#"{"a":1,"a":2,"b":[3]}"#, true),
            ("[1,2,3,4]", false),
            (r#"{"a":{"b":[1,2]}}"#, false),
        ] {
            let found = fields.find(body.as_bytes());
            assert_eq!(found.value(FieldId::BODY).is_some(), is_built, "{body}");
        }
    }
}
