//! Checks a filter's JSON, and compiles it into a condition.

use super::condition::Condition;
use super::fields::{FieldId, FieldTree};
use super::literal::{Literal, MAX_DEPTH, elements, members};
use serde_json::value::RawValue;
use std::cmp::Ordering;

const MAX_LEN: usize = 16 << 10;
const OPERATORS: &str = "$ne $gt $gte $lt $lte $in $exists $startsWith $and $or $not";

/// Why a filter is not valid.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{path} {rule}")]
pub struct FilterError {
    /// The path to the invalid part, such as `filter.$or[1].data.amount.$gte`.
    pub path: String,
    /// What is wrong with it, worded to follow the path.
    pub rule: String,
}

/// A value inside the filter, with its path for error messages.
struct Part<'a> {
    json: &'a str,
    path: String,
    depth: usize,
}

/// Returns the fields that a filter reads, and the condition on them.
pub fn compile(json: &str) -> Result<(FieldTree, Condition), FilterError> {
    let whole = Part { json, path: "filter".into(), depth: 0 };
    if whole.json.len() > MAX_LEN {
        return Err(whole.error(format!("must be at most {MAX_LEN} bytes")));
    }
    if !whole.json.starts_with('{') {
        return Err(whole.error(r#"must be an object, such as {"data":{"currency":"EUR"}}"#));
    }
    let mut fields = FieldTree::new();
    let condition = whole.condition(FieldId::BODY, &mut fields)?;
    Ok((fields, condition))
}

fn one_of(field: FieldId, options: Vec<Literal>, fields: &mut FieldTree) -> Condition {
    options.iter().for_each(|option| fields.note_comparison(field, option));
    Condition::OneOf(field, options)
}

impl<'a> Part<'a> {
    fn error(&self, rule: impl Into<String>) -> FilterError {
        FilterError { path: self.path.clone(), rule: rule.into() }
    }

    fn child(&self, step: String, json: &'a RawValue) -> Self {
        Self { json: json.get(), path: self.path.clone() + &step, depth: self.depth + 1 }
    }

    /// Compiles this part as a condition on the value of `field`.
    fn condition(&self, field: FieldId, fields: &mut FieldTree) -> Result<Condition, FilterError> {
        let Some(members) = members(self.json) else {
            return Ok(one_of(field, vec![self.literal()?], fields));
        };
        if self.depth >= MAX_DEPTH {
            return Err(self.error(format!("is nested more than {MAX_DEPTH} levels deep")));
        }
        if members.is_empty() && self.depth > 0 {
            return Err(self.error(r#"is empty; give a condition, such as {"$exists":true}"#));
        }
        let condition = |(name, json): (Vec<u8>, &'a RawValue)| {
            let shown = String::from_utf8_lossy(&name).into_owned();
            let part = self.child(format!(".{shown:.128}"), json);
            if shown.starts_with('$') {
                part.operator(&shown, field, fields)
            } else {
                part.condition(fields.child(field, name), fields)
            }
        };
        members.into_iter().map(condition).collect::<Result<_, _>>().map(Condition::All)
    }

    fn operator(
        &self,
        name: &str,
        field: FieldId,
        fields: &mut FieldTree,
    ) -> Result<Condition, FilterError> {
        let not = |condition| Condition::Not(Box::new(condition));
        let compares = |accepts| match self.literal()? {
            limit @ (Literal::Number(_) | Literal::Text(_)) => {
                Ok(Condition::Compares(field, limit, accepts))
            }
            _ => Err(self.error("must be a number or a string")),
        };
        let mut conditions = || -> Result<Vec<Condition>, FilterError> {
            self.list()?.iter().map(|part| part.condition(field, fields)).collect()
        };
        match name {
            "$ne" => Ok(not(one_of(field, vec![self.literal()?], fields))),
            "$gt" => compares(Ordering::is_gt),
            "$gte" => compares(Ordering::is_ge),
            "$lt" => compares(Ordering::is_lt),
            "$lte" => compares(Ordering::is_le),
            "$in" => {
                let options = self.list()?.iter().map(Part::literal).collect::<Result<_, _>>();
                Ok(one_of(field, options?, fields))
            }
            "$exists" => match self.literal()? {
                Literal::Bool(true) => Ok(Condition::Exists(field)),
                Literal::Bool(false) => Ok(not(Condition::Exists(field))),
                _ => Err(self.error("must be true or false")),
            },
            "$startsWith" => match self.literal()? {
                Literal::Text(prefix) => Ok(Condition::StartsWith(field, prefix)),
                _ => Err(self.error("must be a string")),
            },
            "$and" => conditions().map(Condition::All),
            "$or" => conditions().map(Condition::Any),
            "$not" => self.condition(field, fields).map(not),
            _ => Err(self.error(format!("is not an operator; use one of {OPERATORS}"))),
        }
    }

    fn list(&self) -> Result<Vec<Self>, FilterError> {
        let elements = elements(self.json).filter(|elements| !elements.is_empty());
        let elements = elements.ok_or_else(|| self.error("must be an array that is not empty"))?;
        let part = |(index, json)| self.child(format!("[{index}]"), json);
        Ok(elements.into_iter().enumerate().map(part).collect())
    }

    fn literal(&self) -> Result<Literal, FilterError> {
        Literal::parse(self.json, self.depth, usize::MAX).ok_or_else(|| {
            self.error(format!(
                "is nested more than {MAX_DEPTH} levels deep, or has a number whose exponent doesn't fit in 64 bits"
            ))
        })
    }
}
