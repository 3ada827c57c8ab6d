//! The console's translations, in Fluent catalogues. Messages are plain text, which the templates
//! escape.

use fluent_bundle::concurrent::FluentBundle;
use fluent_bundle::{FluentArgs, FluentResource, FluentValue};
use fluent_langneg::{NegotiationStrategy, accepted_languages, negotiate_languages};
use serde::Serialize;
use std::fmt::Display;
use std::sync::LazyLock;
use unic_langid::LanguageIdentifier;

macro_rules! files {
    ($tag:literal: $($name:literal),+) => {
        concat!($(include_str!(concat!("messages/", $tag, "/", $name, ".ftl"))),+)
    };
}

const ENGLISH: &str = files!("en": "pages", "forms", "states", "errors", "causes", "senders");
const CHINESE: &str = files!("zh-CN": "pages", "forms", "states", "errors", "causes", "senders");
/// The summaries of the API's operations. The English ones come from the OpenAPI document.
const CHINESE_OPERATIONS: &str = files!("zh-CN": "operations");

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Language {
    English,
    Chinese,
}

static BUNDLES: LazyLock<[FluentBundle<FluentResource>; 2]> = LazyLock::new(|| {
    Language::ALL.map(|language| {
        let mut bundle = FluentBundle::new_concurrent(vec![language.identifier()]);
        bundle.set_use_isolating(false);
        bundle.set_formatter(Some(|value, _| match value {
            FluentValue::Number(number) => Some(format_count(number.value as u64)),
            _ => None,
        }));
        let source = match language {
            Language::English => ENGLISH.into(),
            Language::Chinese => [CHINESE, CHINESE_OPERATIONS].concat(),
        };
        let resource = FluentResource::try_new(source).expect("a test parses the messages");
        bundle.add_resource(resource).expect("a test finds ids that are used twice");
        bundle
    })
});

/// Formats a number with thousands separators, as in 1,234,567. Both languages use this format.
pub fn format_count(number: u64) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", format_count(number / 1000), number % 1000),
    }
}

impl Language {
    pub const ALL: [Self; 2] = [Self::English, Self::Chinese];

    /// Returns the first supported language among `preferences`, or English if there is none. Each
    /// preference is a language tag or the value of an `Accept-Language` header.
    pub fn negotiate<'a>(preferences: impl Iterator<Item = &'a str>) -> Self {
        let wanted: Vec<_> = preferences.flat_map(accepted_languages::parse).collect();
        let offered = Self::ALL.map(Self::identifier);
        let strategy = NegotiationStrategy::Lookup;
        let best = negotiate_languages(&wanted, &offered, Some(&offered[0]), strategy);
        let is_best = |language: &Self| best.first() == Some(&&language.identifier());
        Self::ALL.into_iter().find(is_best).unwrap_or(Self::English)
    }

    pub fn tag(self) -> &'static str {
        match self {
            Self::English => "en",
            Self::Chinese => "zh-CN",
        }
    }

    /// Returns the identifier without its region, so that it matches every region's variant.
    fn identifier(self) -> LanguageIdentifier {
        let mut identifier: LanguageIdentifier = self.tag().parse().expect("the tags are valid");
        identifier.region = None;
        identifier
    }

    /// Returns a message's text. `key` is the message's id, or `id.attribute`. If the message is
    /// missing, this logs an error and returns the key.
    pub fn t(self, key: &str) -> String {
        self.require(key, None)
    }

    /// Like [`Self::t`], for a message with a `$count` argument.
    pub fn t_count(self, key: &str, count: u64) -> String {
        self.require(key, Some(&FluentArgs::from_iter([("count", count)])))
    }

    /// Like [`Self::t`], for a message with a `$name` argument.
    pub fn t_name(self, key: &str, name: impl Display) -> String {
        self.require(key, Some(&FluentArgs::from_iter([("name", name.to_string())])))
    }

    /// Returns the label of an enum's value, from a message such as `status-PENDING`.
    pub fn label(self, family: &str, value: impl Serialize) -> String {
        self.t(&variant_key(family, value))
    }

    /// Returns the explanation of an enum's value, from the `.help` attribute of its label.
    pub fn help(self, family: &str, value: impl Serialize) -> String {
        self.t(&format!("{}.help", variant_key(family, value)))
    }

    /// Returns a message's text, or `None` if there is no such message.
    pub fn optional(self, key: &str) -> Option<String> {
        self.format(key, None)
    }

    fn require(self, key: &str, arguments: Option<&FluentArgs<'_>>) -> String {
        self.format(key, arguments).unwrap_or_else(|| {
            tracing::error!(key, language = self.tag(), "the console lacks a message");
            key.into()
        })
    }

    fn format(self, key: &str, arguments: Option<&FluentArgs<'_>>) -> Option<String> {
        let bundle = &BUNDLES[self as usize];
        let pattern = match key.split_once('.') {
            Some((id, attribute)) => bundle.get_message(id)?.get_attribute(attribute)?.value(),
            None => bundle.get_message(key)?.value()?,
        };
        let mut errors = Vec::new();
        let text = bundle.format_pattern(pattern, arguments, &mut errors);
        errors.is_empty().then(|| text.into())
    }
}

fn variant_key(family: &str, value: impl Serialize) -> String {
    let name = serde_json::to_value(value).unwrap_or_default();
    format!("{family}-{}", name.as_str().unwrap_or_default())
}

#[cfg(test)]
mod tests;
