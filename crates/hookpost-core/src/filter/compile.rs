//! Checks a filter, and turns it into conditions.

use super::literal::{Literal, MAX_DEPTH, elements, members};
use super::places::{Place, Places};
use super::{Compiled, Condition, Filter};
use serde_json::value::RawValue;
use std::cmp::Ordering;
use std::sync::Arc;

const MAX_LEN: usize = 16 << 10;
const OPERATORS: &str = "$ne $gt $gte $lt $lte $in $exists $startsWith $and $or $not";

/// `rule` is worded to follow `place`, which is spelled `filter.$or[1].data.amount.$gte`.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{path} {rule}")]
pub struct FilterError {
    pub path: String,
    pub rule: String,
}

/// A part of the filter.
struct Part<'a> {
    json: &'a str,
    path: String,
    depth: usize,
}

impl Filter {
    pub fn new(json: Box<RawValue>) -> Result<Self, FilterError> {
        let whole = Part { json: json.get(), path: "filter".into(), depth: 0 };
        if whole.json.len() > MAX_LEN {
            return Err(whole.refuse(format!("must be at most {MAX_LEN} bytes")));
        }
        if !whole.json.starts_with('{') {
            return Err(whole.refuse(r#"must be an object, such as {"data":{"currency":"EUR"}}"#));
        }
        let mut places = Places::new();
        let condition = whole.shape(Place::BODY, &mut places)?;
        Ok(Self(Arc::new(Compiled { json, places, condition })))
    }
}

fn one_of(place: Place, options: Vec<Literal>, places: &mut Places) -> Condition {
    options.iter().for_each(|option| places.compare_with(place, option));
    Condition::OneOf(place, options)
}

impl<'a> Part<'a> {
    fn refuse(&self, rule: impl Into<String>) -> FilterError {
        FilterError { path: self.path.clone(), rule: rule.into() }
    }

    fn child(&self, step: String, json: &'a RawValue) -> Self {
        Self { json: json.get(), path: self.path.clone() + &step, depth: self.depth + 1 }
    }

    /// What the value at `place` must be like.
    fn shape(&self, place: Place, places: &mut Places) -> Result<Condition, FilterError> {
        let Some(members) = members(self.json) else {
            return Ok(one_of(place, vec![self.literal()?], places));
        };
        if self.depth >= MAX_DEPTH {
            return Err(self.refuse(format!("is nested more than {MAX_DEPTH} levels deep")));
        }
        if members.is_empty() && self.depth > 0 {
            return Err(self.refuse(r#"is empty; give a condition, such as {"$exists":true}"#));
        }
        let condition = |(name, json): (Vec<u8>, &'a RawValue)| {
            let shown = String::from_utf8_lossy(&name).into_owned();
            let part = self.child(format!(".{shown:.128}"), json);
            if shown.starts_with('$') {
                part.operator(&shown, place, places)
            } else {
                part.shape(places.field(place, name), places)
            }
        };
        members.into_iter().map(condition).collect::<Result<_, _>>().map(Condition::All)
    }

    fn operator(
        &self,
        name: &str,
        place: Place,
        places: &mut Places,
    ) -> Result<Condition, FilterError> {
        let not = |condition| Condition::Not(Box::new(condition));
        let compares = |accepts| match self.literal()? {
            bound @ (Literal::Number(_) | Literal::Text(_)) => {
                Ok(Condition::Compares(place, bound, accepts))
            }
            _ => Err(self.refuse("must be a number or a string")),
        };
        let mut shapes = || -> Result<Vec<Condition>, FilterError> {
            self.list()?.iter().map(|part| part.shape(place, places)).collect()
        };
        match name {
            "$ne" => Ok(not(one_of(place, vec![self.literal()?], places))),
            "$gt" => compares(Ordering::is_gt),
            "$gte" => compares(Ordering::is_ge),
            "$lt" => compares(Ordering::is_lt),
            "$lte" => compares(Ordering::is_le),
            "$in" => {
                let options = self.list()?.iter().map(Part::literal).collect::<Result<_, _>>();
                Ok(one_of(place, options?, places))
            }
            "$exists" => match self.literal()? {
                Literal::Flag(true) => Ok(Condition::Exists(place)),
                Literal::Flag(false) => Ok(not(Condition::Exists(place))),
                _ => Err(self.refuse("must be true or false")),
            },
            "$startsWith" => match self.literal()? {
                Literal::Text(prefix) => Ok(Condition::StartsWith(place, prefix)),
                _ => Err(self.refuse("must be a string")),
            },
            "$and" => shapes().map(Condition::All),
            "$or" => shapes().map(Condition::Any),
            "$not" => self.shape(place, places).map(not),
            _ => Err(self.refuse(format!("is not an operator; use one of {OPERATORS}"))),
        }
    }

    fn list(&self) -> Result<Vec<Self>, FilterError> {
        let elements = elements(self.json).filter(|elements| !elements.is_empty());
        let elements = elements.ok_or_else(|| self.refuse("must be an array that is not empty"))?;
        let part = |(index, json)| self.child(format!("[{index}]"), json);
        Ok(elements.into_iter().enumerate().map(part).collect())
    }

    fn literal(&self) -> Result<Literal, FilterError> {
        Literal::parse(self.json, self.depth, usize::MAX).ok_or_else(|| {
            self.refuse(format!(
                "is nested more than {MAX_DEPTH} levels deep, or has an exponent beyond 64 bits"
            ))
        })
    }
}
