//! Forms that keep what was typed, and mark the field that was refused.
//!
//! A field has the name that the API gives it, so an error's `field` finds it. Its words are the
//! message `field-NAME`, with an optional `hint`, `placeholder`, and `rule` for when it is refused.
//! In a form that edits, each field also records what it showed, for [`edit`].

use super::components::{Tone, notice, time};
use super::error;
use crate::console::context::ViewContext;
use crate::console::edit::{self, Conflict, Edit, FieldKind};
use crate::console::values::Values;
use crate::web::reply::status_of;
use hookpost_core::time::Timestamp;
use hookpost_service::error::Error;
use http::StatusCode;
use maud::{Markup, html};
use std::cell::Cell;

pub struct Form {
    pub values: Values,
    error: Option<Error>,
    /// In a form that edits, the stored values that its edits are measured against.
    stored: Option<Values>,
    conflicts: Vec<Conflict>,
}

/// A form while it is being drawn.
pub struct Fields<'a> {
    cx: &'a ViewContext,
    form: &'a Form,
    has_marked: Cell<bool>,
    conflicts_marked: Cell<usize>,
}

pub struct Field<'a> {
    cx: &'a ViewContext,
    name: &'a str,
    key: String,
    values: &'a Values,
    stored: Option<&'a Values>,
    error: Option<&'a Error>,
    conflict: Option<&'a Conflict>,
    is_required: bool,
}

impl Form {
    pub fn new(values: Values) -> Self {
        Self { values, error: None, stored: None, conflicts: Vec::new() }
    }

    /// For changing what is stored. Its action reads it through [`edit::Edit`].
    pub fn editing(stored: Values) -> Self {
        Self { stored: Some(stored.clone()), ..Self::new(stored) }
    }

    /// Creates the form to show again after a submission has failed.
    ///
    /// It keeps the user's edits, shows the other fields as they are currently stored, and marks
    /// each conflict. Submitting it again overwrites the conflicting values that it has shown.
    pub fn from_failed_edit(edit: &Edit<'_>, error: Error) -> Self {
        let (stored, conflicts) = (edit.stored().cloned(), edit.conflicts());
        Self { values: edit.values(), error: Some(error), stored, conflicts }
    }

    pub fn blank() -> Self {
        Self::new(Values::default())
    }

    pub fn with_error(values: &Values, error: Error) -> Self {
        Self { error: Some(error), ..Self::new(values.clone()) }
    }

    pub fn status(&self) -> StatusCode {
        match self.error.as_ref().map(|error| status_of(error.code)) {
            // That status would need a challenge that the browser answers.
            Some(StatusCode::UNAUTHORIZED) => StatusCode::BAD_REQUEST,
            status => status.unwrap_or(StatusCode::OK),
        }
    }

    pub fn has_error(&self) -> bool {
        self.error.is_some()
    }

    /// The fields, under the error if none of them is to blame for it.
    pub fn fields(&self, cx: &ViewContext, render: impl FnOnce(&Fields<'_>) -> Markup) -> Markup {
        let fields =
            Fields { cx, form: self, has_marked: Cell::new(false), conflicts_marked: Cell::new(0) };
        let rendered = render(&fields);
        html! {
            @if let (Some(error), false) = (&self.error, fields.has_marked.get()) {
                (notice(Tone::Bad, error::explain(cx, error, None)))
            }
            (rendered)
        }
    }

    pub fn post(
        &self,
        cx: &ViewContext,
        action: &str,
        submit: String,
        render: impl FnOnce(&Fields<'_>) -> Markup,
    ) -> Markup {
        html! {
            // Going back, a browser would put its old values into a new form, as if they were edits.
            form.fields method="post" action=(cx.url.link(action)) autocomplete=[self.stored.is_some().then_some("off")] {
                (self.fields(cx, render))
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
        let conflict = self.form.conflicts.iter().find(|conflict| conflict.name == name);
        self.conflicts_marked.set(self.conflicts_marked.get() + usize::from(conflict.is_some()));
        let (values, stored) = (&self.form.values, self.form.stored.as_ref());
        Field { cx: self.cx, name, key, values, stored, error, conflict, is_required: false }
    }

    /// Fields that few need. They are folded away unless one is in use, refused or in conflict.
    pub fn collapsible(
        &self,
        title: String,
        is_used: bool,
        render: impl FnOnce() -> Markup,
    ) -> Markup {
        let marks = || (self.has_marked.get(), self.conflicts_marked.get());
        let marks_before = marks();
        let rendered = render();
        let is_open = is_used || marks() != marks_before;
        html! { details.collapsible open[is_open] { summary { (title) } div.fields { (rendered) } } }
    }
}

impl Field<'_> {
    /// Takes its words from `field-NAME-SENSE`, where one name has several senses.
    pub fn variant(self, sense: &str) -> Self {
        Self { key: format!("{}-{sense}", self.key), ..self }
    }

    pub fn required(self) -> Self {
        Self { is_required: true, ..self }
    }

    pub fn text(self) -> Markup {
        self.input("text", self.values.raw(self.name), "off", None)
    }

    /// Any text, with these on offer.
    pub fn text_with_suggestions(self, offered: impl IntoIterator<Item = String>) -> Markup {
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
        let was_lost = self.stored.is_some() && !self.values.raw(self.name).is_empty();
        self.labelled(
            FieldKind::Password,
            html! {
                (self.control("password", "", autocomplete, None))
                @if was_lost { p.notes.error { (self.cx.t("type-again")) } }
            },
        )
    }

    /// In UTC, which the script turns into local time and back.
    pub fn time(self) -> Markup {
        let time = self.values.time(self.name).and_then(|text| text.parse::<Timestamp>().ok());
        let text = time.map(|time| time.to_string()).unwrap_or_default();
        let to_second = text.split('.').next().unwrap_or_default();
        self.labelled(FieldKind::Time, self.control("datetime-local", to_second, "off", None))
    }

    pub fn textarea(self, rows: u8) -> Markup {
        self.labelled(FieldKind::Lines, html! {
            textarea id=(self.key) name=(self.name) rows=(rows) spellcheck="false"
                placeholder=[self.part("placeholder")] required[self.is_required]
                aria-invalid=[self.invalid()] aria-describedby=(self.notes_id()) autofocus[self.error.is_some()]
            { "\n" (self.values.raw(self.name)) }
        })
    }

    /// Each option is a value and its label.
    pub fn select(self, options: impl IntoIterator<Item = (String, String)>) -> Markup {
        let mut options: Vec<_> = options.into_iter().collect();
        let chosen = self.values.get(self.name);
        // A link may name what is no longer offered, such as a deleted endpoint.
        if !chosen.is_empty() && !options.iter().any(|(value, _)| value == chosen) {
            options.push((chosen.into(), chosen.into()));
        }
        self.labelled(FieldKind::Line, html! {
            select id=(self.key) name=(self.name) aria-invalid=[self.invalid()]
                aria-describedby=(self.notes_id()) autofocus[self.error.is_some()] {
                @for (value, label) in options { option value=(value) selected[value == chosen] { (label) } }
            }
        })
    }

    pub fn checkbox(self) -> Markup {
        html! {
            div.field.check {
                label {
                    input type="checkbox" name=(self.name) value="true" checked[self.values.has(self.name)]
                        aria-invalid=[self.invalid()] aria-describedby=(self.notes_id());
                    (self.cx.t(&self.key))
                }
                (self.notes())
                (self.twin(FieldKind::Line))
            }
        }
    }

    /// Any number of words: those that are offered are ticked, and others are typed.
    pub fn multi_select(self, offered: impl IntoIterator<Item = String>) -> Markup {
        let offered: Vec<_> = offered.into_iter().collect();
        let chosen = self.values.words(self.name).unwrap_or_default();
        let typed = chosen.iter().copied().filter(|word| !offered.iter().any(|one| one == word));
        let typed = self.control("text", &typed.collect::<Vec<_>>().join(", "), "off", None);
        self.labelled(FieldKind::Words, html! {
            @if !offered.is_empty() {
                div.checks role="group" aria-label=(self.cx.t("offered")) {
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
        self.labelled(FieldKind::Line, self.control(kind, value, autocomplete, list))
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

    fn labelled(&self, kind: FieldKind, control: Markup) -> Markup {
        html! {
            div.field { label for=(self.key) { (self.cx.t(&self.key)) } (control) (self.notes()) (self.twin(kind)) }
        }
    }

    /// Records what the field's edit is measured against. A form that is only sent back, with no
    /// look at what is stored, keeps the twins that it came with.
    fn twin(&self, kind: FieldKind) -> Markup {
        let name = edit::fingerprint_field(self.name);
        let fresh = self.stored.map(|stored| kind.fingerprint(stored, self.name));
        html! {
            @if let Some(shown) = fresh.as_deref().or(self.values.non_empty(&name)) {
                input type="hidden" name=(name) value=(shown);
            }
        }
    }

    fn conflict_note(&self, Conflict { kind, stored, .. }: &Conflict) -> Markup {
        html! {
            p.error role="alert" {
                (self.cx.t("changed-elsewhere")) " "
                @match (kind, stored.parse()) {
                    _ if stored.is_empty() => (self.cx.t("now-empty")),
                    (FieldKind::Time, Ok(moment)) => (time(moment)),
                    _ => code.stored { (stored) },
                }
            }
        }
    }

    fn notes(&self) -> Markup {
        html! {
            div.notes id=(self.notes_id()) {
                @if let Some(error) = self.error {
                    p.error role="alert" { (error::explain(self.cx, error, self.part("rule"))) }
                }
                @if let Some(conflict) = self.conflict { (self.conflict_note(conflict)) }
                @if let Some(hint) = self.part("hint") { p.hint { (hint) } }
            }
        }
    }

    fn notes_id(&self) -> String {
        format!("{}-notes", self.key)
    }

    fn invalid(&self) -> Option<&'static str> {
        (self.error.is_some() || self.conflict.is_some()).then_some("true")
    }

    fn part(&self, part: &str) -> Option<String> {
        self.cx.optional(&format!("{}.{part}", self.key))
    }
}
