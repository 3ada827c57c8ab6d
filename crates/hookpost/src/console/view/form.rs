//! Forms that keep what was typed, and mark the field that was refused.
//!
//! A field has the name that the API gives it, so an error's `field` finds it. Its words are the
//! message `field-NAME`, with an optional `hint`, `placeholder`, and `rule` for when it is refused.

use super::parts::{Tone, notice};
use super::refusal;
use crate::console::values::Values;
use crate::console::visit::Visit;
use crate::error::Error;
use hookpost_core::time::Timestamp;
use http::StatusCode;
use maud::{Markup, html};
use std::cell::Cell;

pub struct Form {
    pub values: Values,
    error: Option<Error>,
}

/// A form while it is being drawn.
pub struct Fields<'a> {
    v: &'a Visit,
    form: &'a Form,
    has_marked: Cell<bool>,
}

pub struct Field<'a> {
    v: &'a Visit,
    name: &'a str,
    key: String,
    values: &'a Values,
    error: Option<&'a Error>,
    is_required: bool,
}

impl Form {
    pub fn of(values: Values) -> Self {
        Self { values, error: None }
    }

    pub fn blank() -> Self {
        Self::of(Values::default())
    }

    pub fn refused(values: &Values, error: Error) -> Self {
        Self { values: values.clone(), error: Some(error) }
    }

    pub fn status(&self) -> StatusCode {
        match self.error.as_ref().map(|error| error.code.status()) {
            // That status would need a challenge that the browser answers.
            Some(StatusCode::UNAUTHORIZED) => StatusCode::BAD_REQUEST,
            status => status.unwrap_or(StatusCode::OK),
        }
    }

    pub fn is_refused(&self) -> bool {
        self.error.is_some()
    }

    /// The fields, under the error if none of them is to blame for it.
    pub fn fields(&self, v: &Visit, draw: impl FnOnce(&Fields<'_>) -> Markup) -> Markup {
        let fields = Fields { v, form: self, has_marked: Cell::new(false) };
        let drawn = draw(&fields);
        html! {
            @if let (Some(error), false) = (&self.error, fields.has_marked.get()) {
                (notice(Tone::Bad, refusal::explain(v, error, None)))
            }
            (drawn)
        }
    }

    pub fn post(
        &self,
        v: &Visit,
        action: &str,
        submit: String,
        draw: impl FnOnce(&Fields<'_>) -> Markup,
    ) -> Markup {
        html! {
            form.fields method="post" action=(action) {
                (self.fields(v, draw))
                div.actions { button.primary { (submit) } }
            }
        }
    }
}

impl<'a> Fields<'a> {
    pub fn field(&self, name: &'a str) -> Field<'a> {
        // `eventTypes[2]` is part of `eventTypes`.
        let blames = |field: &str| {
            field
                .strip_prefix(name)
                .is_some_and(|rest| rest.is_empty() || rest.starts_with(['[', '.']))
        };
        let error = self.form.error.as_ref().filter(|e| e.field.as_deref().is_some_and(blames));
        self.has_marked.set(self.has_marked.get() || error.is_some());
        let key = format!("field-{}", name.replace('.', "-"));
        Field { v: self.v, name, key, values: &self.form.values, error, is_required: false }
    }

    /// Fields that few need. They are folded away unless one is in use or refused.
    pub fn folded(&self, title: String, is_used: bool, draw: impl FnOnce() -> Markup) -> Markup {
        let marked_before = self.has_marked.get();
        let drawn = draw();
        let is_open = is_used || (self.has_marked.get() && !marked_before);
        html! { details.folded open[is_open] { summary { (title) } div.fields { (drawn) } } }
    }
}

impl Field<'_> {
    /// Takes its words from `field-NAME-SENSE`, where one name has several senses.
    pub fn sense(self, sense: &str) -> Self {
        Self { key: format!("{}-{sense}", self.key), ..self }
    }

    pub fn required(self) -> Self {
        Self { is_required: true, ..self }
    }

    pub fn text(self) -> Markup {
        self.input("text", self.values.raw(self.name), "off", None)
    }

    /// Any text, with these on offer.
    pub fn suggesting(self, offered: impl IntoIterator<Item = String>) -> Markup {
        let list = format!("{}-offered", self.key);
        html! {
            (self.input("text", self.values.raw(self.name), "off", Some(&list)))
            datalist id=(list) { @for value in offered { option value=(value) {} } }
        }
    }

    pub fn username(self) -> Markup {
        self.input("text", self.values.raw(self.name), "username", None)
    }

    /// What was typed is not sent back.
    pub fn password(self, autocomplete: &str) -> Markup {
        self.input("password", "", autocomplete, None)
    }

    /// In UTC, which the script turns into local time and back.
    pub fn time(self) -> Markup {
        let time = self.values.time(self.name).and_then(|text| text.parse::<Timestamp>().ok());
        let text = time.map(|time| time.to_string()).unwrap_or_default();
        self.input("datetime-local", text.split('.').next().unwrap_or_default(), "off", None)
    }

    pub fn lines(self, rows: u8) -> Markup {
        self.labelled(html! {
            textarea id=(self.key) name=(self.name) rows=(rows) spellcheck="false"
                placeholder=[self.part("placeholder")] required[self.is_required]
                aria-invalid=[self.invalid()] aria-describedby=(self.notes_id()) autofocus[self.error.is_some()]
            { "\n" (self.values.raw(self.name)) }
        })
    }

    /// Each option is a value and its label.
    pub fn choice(self, options: impl IntoIterator<Item = (String, String)>) -> Markup {
        let mut options: Vec<_> = options.into_iter().collect();
        let chosen = self.values.get(self.name);
        // A link may name what is no longer offered, such as a deleted endpoint.
        if !chosen.is_empty() && !options.iter().any(|(value, _)| value == chosen) {
            options.push((chosen.into(), chosen.into()));
        }
        self.labelled(html! {
            select id=(self.key) name=(self.name) aria-invalid=[self.invalid()]
                aria-describedby=(self.notes_id()) autofocus[self.error.is_some()] {
                @for (value, label) in options { option value=(value) selected[value == chosen] { (label) } }
            }
        })
    }

    pub fn check(self) -> Markup {
        html! {
            div.field.check {
                label {
                    input type="checkbox" name=(self.name) value="true" checked[self.values.has(self.name)]
                        aria-invalid=[self.invalid()] aria-describedby=(self.notes_id());
                    (self.v.t(&self.key))
                }
                (self.notes())
            }
        }
    }

    /// Any number of words: those that are offered are ticked, and others are typed.
    pub fn several(self, offered: impl IntoIterator<Item = String>) -> Markup {
        let offered: Vec<_> = offered.into_iter().collect();
        let chosen = self.values.words(self.name).unwrap_or_default();
        let typed = chosen.iter().copied().filter(|word| !offered.iter().any(|one| one == word));
        let typed = self.control("text", &typed.collect::<Vec<_>>().join(", "), "off", None);
        self.labelled(html! {
            @if !offered.is_empty() {
                div.checks role="group" aria-label=(self.v.t("offered")) {
                    @for word in &offered {
                        label {
                            input type="checkbox" name=(self.name) value=(word) checked[chosen.contains(&word.as_str())];
                            (word)
                        }
                    }
                }
            }
            (typed)
        })
    }

    fn input(&self, kind: &str, value: &str, autocomplete: &str, list: Option<&str>) -> Markup {
        self.labelled(self.control(kind, value, autocomplete, list))
    }

    fn control(&self, kind: &str, value: &str, autocomplete: &str, list: Option<&str>) -> Markup {
        html! {
            input id=(self.key) type=(kind) name=(self.name) value=(value) list=[list]
                step=[(kind == "datetime-local").then_some(1)] autocomplete=(autocomplete)
                autocapitalize="none" spellcheck="false" placeholder=[self.part("placeholder")]
                required[self.is_required] aria-invalid=[self.invalid()]
                aria-describedby=(self.notes_id()) autofocus[self.error.is_some()];
        }
    }

    fn labelled(&self, control: Markup) -> Markup {
        html! { div.field { label for=(self.key) { (self.v.t(&self.key)) } (control) (self.notes()) } }
    }

    fn notes(&self) -> Markup {
        html! {
            div.notes id=(self.notes_id()) {
                @if let Some(error) = self.error {
                    p.refused role="alert" { (refusal::explain(self.v, error, self.part("rule"))) }
                }
                @if let Some(hint) = self.part("hint") { p.hint { (hint) } }
            }
        }
    }

    fn notes_id(&self) -> String {
        format!("{}-notes", self.key)
    }

    fn invalid(&self) -> Option<&'static str> {
        self.error.map(|_| "true")
    }

    fn part(&self, part: &str) -> Option<String> {
        self.v.optional(&format!("{}.{part}", self.key))
    }
}
