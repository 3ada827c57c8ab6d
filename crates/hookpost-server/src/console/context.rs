//! What code that renders HTML may know about the request.

use super::messages::Language;
use super::session::Session;
use super::url::PageUrl;
use hookpost_core::time::Timestamp;
use std::ops::Deref;

/// The input of every template. It has no services, so a function that takes only this can neither
/// load nor change data.
///
/// It dereferences to its [`Language`], so that a template can write `cx.t("save")`.
pub struct ViewContext {
    pub language: Language,
    pub url: PageUrl,
    pub session: Session,
    /// The time at which the request arrived.
    pub now: Timestamp,
}

impl Deref for ViewContext {
    type Target = Language;

    fn deref(&self) -> &Language {
        &self.language
    }
}

impl ViewContext {
    /// Like [`Language::t`], but a customer gets the message's `.customer` wording if it has one.
    pub fn advice(&self, key: &str) -> String {
        let id = key.split('.').next().unwrap_or(key);
        let own = self.optional(&format!("{id}.customer")).filter(|_| self.session.is_customer());
        own.unwrap_or_else(|| self.t(key))
    }
}
