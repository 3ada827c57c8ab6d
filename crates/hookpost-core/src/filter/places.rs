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

/// For each place, the places within it. A place comes after the one that it is in.
#[derive(Debug)]
pub struct Places(Vec<BTreeMap<Vec<u8>, Place>>);

pub struct Found<'a>(Vec<Option<Value<'a>>>);

struct Value<'a> {
    json: &'a [u8],
    parsed: OnceCell<Option<Literal>>,
}

impl Places {
    pub fn new() -> Self {
        Self(vec![BTreeMap::new()])
    }

    pub fn field(&mut self, of: Place, name: Vec<u8>) -> Place {
        let next = Place(self.0.len());
        let place = *self.0[of.0].entry(name).or_insert(next);
        self.0.resize_with(self.0.len().max(place.0 + 1), BTreeMap::new);
        place
    }

    pub fn find<'a>(&self, body: &'a [u8]) -> Found<'a> {
        let mut found = vec![None; self.0.len()];
        found[0] = Some(body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body));
        for (place, fields) in self.0.iter().enumerate().filter(|(_, fields)| !fields.is_empty()) {
            let Some(json) = found[place] else { continue };
            let is_object = for_each_member(json, |name, value| {
                if let Some(field) = fields.get(name) {
                    found[field.0] = Some(value.get().as_bytes());
                }
            });
            if !is_object {
                fields.values().for_each(|field| found[field.0] = None);
            }
        }
        let value = |json| Value { json, parsed: OnceCell::new() };
        Found(found.into_iter().map(|json| json.map(value)).collect())
    }
}

impl Found<'_> {
    pub fn has(&self, place: Place) -> bool {
        self.0[place.0].is_some()
    }

    pub fn value(&self, place: Place) -> Option<&Literal> {
        let Value { json, parsed } = self.0[place.0].as_ref()?;
        let parse = || Literal::parse(serde_json::from_slice::<&RawValue>(json).ok()?.get(), 0);
        parsed.get_or_init(parse).as_ref()
    }
}
