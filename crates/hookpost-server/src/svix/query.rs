//! Reads a query string. An unknown or empty parameter is ignored.

use super::error::{IN_QUERY, Result, SvixError};
use axum::extract::FromRequestParts;
use hookpost_core::labels::NameSet;
use hookpost_service::LabelFilter;
use hookpost_service::error::Code;
use hookpost_service::log::Period;
use http::request::Parts;
use std::convert::Infallible;
use std::fmt::Display;
use std::str::FromStr;

const MAX_EVENT_TYPES: usize = 500;

/// The parameters of a request's query string.
pub struct Query(Vec<(String, String)>);

impl<S: Sync> FromRequestParts<S> for Query {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Infallible> {
        let pairs = form_urlencoded::parse(parts.uri.query().unwrap_or_default().as_bytes());
        Ok(Self(pairs.into_owned().filter(|(_, value)| !value.is_empty()).collect()))
    }
}

/// Returns the error for an invalid parameter. `rule` follows its name.
pub fn invalid_parameter(name: &str, rule: impl Display) -> SvixError {
    Code::InvalidValue.error(format!("{name} {rule}")).at(format!("{IN_QUERY}{name}")).into()
}

impl Query {
    pub fn text(&self, name: &str) -> Option<&str> {
        self.0.iter().find_map(|(own, value)| (own == name).then_some(value.as_str()))
    }

    /// Parses a parameter whose type's errors are worded to follow its name.
    pub fn parse<T: FromStr<Err: Display>>(&self, name: &str) -> Result<Option<T>> {
        self.text(name).map(str::parse).transpose().map_err(|rule| invalid_parameter(name, rule))
    }

    /// Returns the meaning of a parameter that must have one of the listed values, in any case.
    pub fn one_of<T: Clone>(&self, name: &str, values: &[(&str, T)]) -> Result<Option<T>> {
        let Some(given) = self.text(name) else { return Ok(None) };
        let found = values.iter().find(|(value, _)| value.eq_ignore_ascii_case(given));
        let (_, meaning) = found.ok_or_else(|| {
            let values = Vec::from_iter(values.iter().map(|(value, _)| *value)).join(", ");
            invalid_parameter(name, format_args!("must be one of {values}"))
        })?;
        Ok(Some(meaning.clone()))
    }

    pub fn flag(&self, name: &str, default: bool) -> Result<bool> {
        Ok(self.one_of(name, &[("true", true), ("false", false)])?.unwrap_or(default))
    }

    pub fn with_content(&self) -> Result<bool> {
        self.flag("with_content", true)
    }

    /// Returns the period from `after` to `before`.
    pub fn period(&self) -> Result<Period> {
        Ok((self.parse("after")?, self.parse("before")?))
    }

    /// Returns the conditions on a message. A list is joined by commas, or repeats its name with or
    /// without brackets.
    pub fn label_filter(&self) -> Result<LabelFilter> {
        let names =
            |name| NameSet::new(self.text(name)).map_err(|rule| invalid_parameter(name, rule));
        let lists = self.0.iter().filter(|(name, _)| name.split('[').next() == Some("event_types"));
        let types = lists.flat_map(|(_, list)| list.split(',')).map(str::parse);
        let event_types: Vec<_> = types
            .collect::<Result<_, _>>()
            .map_err(|rule| invalid_parameter("event_types", rule))?;
        if event_types.len() > MAX_EVENT_TYPES {
            let rule = format!("must have at most {MAX_EVENT_TYPES} entries");
            return Err(invalid_parameter("event_types", rule));
        }
        Ok(LabelFilter {
            event_types,
            channels: names("channel")?,
            tags: names("tag")?,
            allowed: None,
        })
    }
}
