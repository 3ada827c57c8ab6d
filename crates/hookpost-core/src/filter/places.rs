//! The fields that a filter names, and their values in one body.

use super::literal::{Literal, for_each_member};
use serde_json::value::RawValue;
use std::cell::OnceCell;
use std::collections::BTreeMap;

#[derive(Debug, Clone, Copy)]
pub struct Place(usize);

impl Place {
    pub const BODY: Self = Self(0);
}

/// A place comes after the one that it is in.
#[derive(Debug)]
pub struct Places(Vec<Wanted>);

#[derive(Debug, Default)]
struct Wanted {
    fields: BTreeMap<Vec<u8>, Place>,
    /// Of the largest literal that it is compared with. A value with more equals none of them.
    most_parts: usize,
}

pub struct Found<'a>(Vec<Option<Value<'a>>>);

struct Value<'a> {
    json: &'a [u8],
    most_parts: usize,
    parsed: OnceCell<Option<Literal>>,
}

impl Places {
    pub fn new() -> Self {
        Self(vec![Wanted::default()])
    }

    pub fn field(&mut self, of: Place, name: Vec<u8>) -> Place {
        let next = Place(self.0.len());
        let place = *self.0[of.0].fields.entry(name).or_insert(next);
        self.0.resize_with(self.0.len().max(place.0 + 1), Wanted::default);
        place
    }

    pub fn compare_with(&mut self, place: Place, literal: &Literal) {
        let wanted = &mut self.0[place.0];
        wanted.most_parts = wanted.most_parts.max(literal.parts());
    }

    pub fn find<'a>(&self, body: &'a [u8]) -> Found<'a> {
        let mut found = vec![None; self.0.len()];
        found[0] = Some(body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body));
        for (place, Wanted { fields, .. }) in self.0.iter().enumerate() {
            let Some(json) = found[place].filter(|_| !fields.is_empty()) else { continue };
            let is_object = for_each_member(json, |name, value| {
                if let Some(field) = fields.get(name) {
                    found[field.0] = Some(value.get().as_bytes());
                }
            });
            if !is_object {
                fields.values().for_each(|field| found[field.0] = None);
            }
        }
        let value = |(json, &Wanted { most_parts, .. }): (Option<_>, _)| {
            Some(Value { json: json?, most_parts, parsed: OnceCell::new() })
        };
        Found(found.into_iter().zip(&self.0).map(value).collect())
    }
}

impl Found<'_> {
    pub fn has(&self, place: Place) -> bool {
        self.0[place.0].is_some()
    }

    pub fn value(&self, place: Place) -> Option<&Literal> {
        let Value { json, most_parts, parsed } = self.0[place.0].as_ref()?;
        let parse = || {
            Literal::parse(serde_json::from_slice::<&RawValue>(json).ok()?.get(), 0, *most_parts)
        };
        parsed.get_or_init(parse).as_ref()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_tree_is_built_of_a_value_that_is_larger_than_what_it_is_compared_with() {
        let mut places = Places::new();
        places.compare_with(Place::BODY, &Literal::parse("[[0],0]", 0, usize::MAX).unwrap());
        for (body, is_built) in [
            ("[1,2,3]", true),
            (r#"{"a":1,"a":2,"b":[3]}"#, true),
            ("[1,2,3,4]", false),
            (r#"{"a":{"b":[1,2]}}"#, false),
        ] {
            let found = places.find(body.as_bytes());
            assert_eq!(found.value(Place::BODY).is_some(), is_built, "{body}");
        }
    }
}
