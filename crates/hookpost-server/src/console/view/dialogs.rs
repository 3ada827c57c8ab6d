//! Buttons that ask for confirmation. Each dialog names the object that its action is about.

use super::components::if_may_change;
use crate::console::context::ViewContext;
use maud::{Markup, html};
use std::fmt::Display;

/// A question about one object.
pub struct Dialog<'a> {
    key: &'a str,
    path: String,
    name: String,
    details: Vec<Markup>,
    consequences: Vec<String>,
    fields: Markup,
}

impl<'a> Dialog<'a> {
    /// The message `key` labels the button, and has a `.question` and a `.help`. Confirming posts to
    /// `path`. `name` is what the object is called.
    pub fn new(key: &'a str, path: String, name: impl Display) -> Self {
        let (details, consequences, fields) = Default::default();
        Self { key, path, name: name.to_string(), details, consequences, fields }
    }

    /// Adds a fact that tells the object from others of the same name.
    pub fn detail(self, detail: Option<impl Display>) -> Self {
        detail.into_iter().fold(self, |dialog, detail| dialog.marked_detail(html! { (detail) }))
    }

    /// Like [`Self::detail`], for a fact that is more than text.
    pub fn marked_detail(mut self, detail: Markup) -> Self {
        self.details.push(detail);
        self
    }

    /// Adds a sentence about what else the action affects.
    pub fn consequence(mut self, sentence: Option<String>) -> Self {
        self.consequences.extend(sentence);
        self
    }

    /// Sets what comes last, which may contain form fields.
    pub fn fields(self, fields: Markup) -> Self {
        Self { fields, ..self }
    }

    /// Renders the button and its dialog.
    pub fn button(self, cx: &ViewContext) -> Markup {
        let (label, question) = (cx.t(self.key), cx.t(&format!("{}.question", self.key)));
        let button = html! {
            button type="button" data-opens aria-haspopup="dialog" { (label) }
            dialog aria-label=(question) {
                form method="post" action=(cx.url.link(&self.path)) {
                    h2 { (question) }
                    div.object { strong { (self.name) } @for detail in self.details { span.under { (detail) } } }
                    p { (cx.t(&format!("{}.help", self.key))) }
                    @for sentence in self.consequences { p { strong { (sentence) } } }
                    (self.fields)
                    div.actions {
                        button type="button" data-closes { (cx.t("go-back")) }
                        button.danger { (label) }
                    }
                }
            }
        };
        if_may_change(cx, button)
    }

    /// Renders the section at the end of a page that deletes the page's item.
    pub fn section(self, cx: &ViewContext) -> Markup {
        let help = cx.t(&format!("{}.help", self.key));
        if_may_change(cx, html! { div.delete-section { p.muted { (help) } (self.button(cx)) } })
    }
}

/// Says that pending deliveries will never be sent, if there are any.
pub fn pending_lost(cx: &ViewContext, count: u64) -> Option<String> {
    (count > 0).then(|| cx.t_count("pending-lost", count))
}
