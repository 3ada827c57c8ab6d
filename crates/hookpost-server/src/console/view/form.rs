//! Renders forms that keep the user's input and show an error next to the invalid field.
//!
//! A field has the same name as in the API, so an error's `field` identifies it. Its label is the
//! message `field-NAME`. That message may have a `.hint` and a `.placeholder`. In an edit form,
//! each field also has a fingerprint for [`edit`].

use super::components::{Tone, choice_search, notice, time};
use super::error;
use crate::console::context::ViewContext;
use crate::console::edit::{self, Conflict, Edit, FieldKind};
use crate::console::values::{REPEATED_PASSWORD, Values};
use crate::web::reply::status_of;
use hookpost_core::time::Timestamp;
use hookpost_service::error::Error;
use http::StatusCode;
use maud::{Markup, html};
use std::cell::Cell;

/// A longer list of choices gets a search box.
pub const MAX_UNSEARCHED_CHOICES: usize = 20;

/// The values to show in a form, and the error of its last submission.
pub struct Form {
    pub values: Values,
    error: Option<Error>,
    /// In an edit form, the stored values that edits are compared with.
    stored: Option<Values>,
    conflicts: Vec<Conflict>,
}

/// Creates a form's fields while it is rendered, and records whether one has shown the error.
pub struct Fields<'a> {
    cx: &'a ViewContext,
    form: &'a Form,
    is_error_shown: Cell<bool>,
    conflicts_shown: Cell<usize>,
}

/// One field of a form. The method that renders it chooses the type of input.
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

    /// Creates an edit form that shows `stored`. Its action reads the submission with [`Edit`].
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

    /// Returns the HTTP status of the page that shows this form.
    pub fn status(&self) -> StatusCode {
        match self.error.as_ref().map(|error| status_of(error.code)) {
            // A 401 response would need a `WWW-Authenticate` challenge for the browser to answer.
            Some(StatusCode::UNAUTHORIZED) => StatusCode::BAD_REQUEST,
            status => status.unwrap_or(StatusCode::OK),
        }
    }

    pub fn has_error(&self) -> bool {
        self.error.is_some()
    }

    /// Renders the fields. An error that is about none of them is shown above them.
    pub fn fields(&self, cx: &ViewContext, render: impl FnOnce(&Fields<'_>) -> Markup) -> Markup {
        let fields = Fields {
            cx,
            form: self,
            is_error_shown: Cell::new(false),
            conflicts_shown: Cell::new(0),
        };
        let rendered = render(&fields);
        html! {
            @if let (Some(error), false) = (&self.error, fields.is_error_shown.get()) {
                (notice(Tone::Bad, error::explain(cx, error, None)))
            }
            (rendered)
        }
    }

    /// Renders a whole form that is posted to `action`. `submit` is the label of its button.
    pub fn post(
        &self,
        cx: &ViewContext,
        action: &str,
        submit: String,
        render: impl FnOnce(&Fields<'_>) -> Markup,
    ) -> Markup {
        html! {
            // After the Back button, a browser would restore its old values, and they would look
            // like edits.
            form.fields method="post" action=(cx.url.link(action)) autocomplete=[self.stored.is_some().then_some("off")] {
                (self.fields(cx, render))
                div.actions { button.primary { (submit) } }
            }
        }
    }
}

impl<'a> Fields<'a> {
    pub fn field(&self, name: &'a str) -> Field<'a> {
        // An error about `eventTypes[2]` is shown on the field `eventTypes`.
        let is_about = |field: &str| {
            field
                .strip_prefix(name)
                .is_some_and(|rest| rest.is_empty() || rest.starts_with(['[', '.']))
        };
        let error = self.form.error.as_ref().filter(|e| e.field.as_deref().is_some_and(is_about));
        self.is_error_shown.set(self.is_error_shown.get() || error.is_some());
        let key = format!("field-{}", name.replace('.', "-"));
        let conflict = self.form.conflicts.iter().find(|conflict| conflict.name == name);
        self.conflicts_shown.set(self.conflicts_shown.get() + usize::from(conflict.is_some()));
        let (values, stored) = (&self.form.values, self.form.stored.as_ref());
        Field { cx: self.cx, name, key, values, stored, error, conflict, is_required: false }
    }

    /// Renders a field for a new password, and another in which it is typed again.
    pub fn new_password(&self, field: Field<'a>) -> Markup {
        let repeated = Field { is_required: field.is_required, ..self.field(REPEATED_PASSWORD) };
        html! { div.pair { (field.password("new-password")) (repeated.password("new-password")) } }
    }

    /// Renders rarely used fields in a section that is collapsed, unless one of them is in use,
    /// invalid or in conflict.
    pub fn collapsible(
        &self,
        title: String,
        is_used: bool,
        render: impl FnOnce() -> Markup,
    ) -> Markup {
        let problems_shown = || (self.is_error_shown.get(), self.conflicts_shown.get());
        let shown_before = problems_shown();
        let rendered = render();
        let is_open = is_used || problems_shown() != shown_before;
        html! { details.collapsible open[is_open] { summary { (title) } div.fields { (rendered) } } }
    }
}

impl Field<'_> {
    /// Uses the message `field-NAME-VARIANT`, for a name that means different things in different
    /// forms.
    pub fn variant(self, variant: &str) -> Self {
        Self { key: format!("{}-{variant}", self.key), ..self }
    }

    pub fn required(self) -> Self {
        Self { is_required: true, ..self }
    }

    pub fn text(self) -> Markup {
        self.input("text", self.values.raw(self.name), "off", None)
    }

    /// Renders a text input that suggests values, and also accepts any other.
    pub fn text_with_suggestions(self, suggested: impl IntoIterator<Item = String>) -> Markup {
        let list = format!("{}-suggestions", self.key);
        html! {
            (self.input("text", self.values.raw(self.name), "off", Some(&list)))
            datalist id=(list) { @for value in suggested { option value=(value) {} } }
        }
    }

    pub fn username(self) -> Markup {
        self.input("text", self.values.raw(self.name), "username", None)
    }

    /// Renders a password input. A submitted password is never sent back to the browser.
    pub fn password(self, autocomplete: &str) -> Markup {
        let must_retype = self.stored.is_some() && !self.values.raw(self.name).is_empty();
        self.labelled(
            FieldKind::Password,
            html! {
                (self.control("password", "", autocomplete, None))
                @if must_retype { p.notes.error { (self.cx.t("type-again")) } }
            },
        )
    }

    /// Renders a date and time input in UTC. The console's script converts it to local time and
    /// back, and sends the exact time if the input is not edited.
    pub fn time(self) -> Markup {
        let time = self.values.time(self.name).and_then(|text| text.parse::<Timestamp>().ok());
        let text = time.map(|time| time.to_string()).unwrap_or_default();
        let to_second = text.split('.').next().unwrap_or_default();
        let input = self.control("datetime-local", to_second, "off", None);
        self.labelled(FieldKind::Time, html! { div data-exact=(text) { (input) } })
    }

    pub fn textarea(self, rows: u8) -> Markup {
        self.labelled(FieldKind::Lines, html! {
            textarea id=(self.key) name=(self.name) rows=(rows) spellcheck="false"
                placeholder=[self.part("placeholder")] required[self.is_required]
                aria-invalid=[self.invalid()] aria-describedby=(self.notes_id()) autofocus[self.error.is_some()]
            { "\n" (self.values.raw(self.name)) }
        })
    }

    /// Renders a select. Each option is a value and its label.
    pub fn select(self, options: impl IntoIterator<Item = (String, String)>) -> Markup {
        let mut options: Vec<_> = options.into_iter().collect();
        let chosen = self.values.get(self.name);
        // A link may select a value that is not among the options, such as a deleted endpoint.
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
                (self.fingerprint(FieldKind::Line))
            }
        }
    }

    /// Renders a checkbox for each suggested value, and a text input for any other values.
    pub fn multi_select(self, suggested: impl IntoIterator<Item = String>) -> Markup {
        self.labelled_multi_select(suggested.into_iter().map(|word| (word.clone(), word)).collect())
    }

    /// Like [`Self::multi_select`], with a label for each value.
    pub fn labelled_multi_select(self, suggested: Vec<(String, String)>) -> Markup {
        let chosen = self.values.words(self.name).unwrap_or_default();
        let typed =
            chosen.iter().copied().filter(|word| !suggested.iter().any(|(one, _)| one == word));
        let typed = self.control("text", &typed.collect::<Vec<_>>().join(", "), "off", None);
        self.labelled(
            FieldKind::Words,
            html! {
                @if !suggested.is_empty() {
                    (self.checks(&self.cx.t("suggestions"), &suggested))
                }
                (typed)
            },
        )
    }

    /// Renders a checkbox for each of the values that the field can have.
    pub fn checkboxes(self, all: impl IntoIterator<Item = String>) -> Markup {
        let all: Vec<_> = all.into_iter().map(|word| (word.clone(), word)).collect();
        self.labelled(FieldKind::Words, self.checks(&self.cx.t(&self.key), &all))
    }

    fn checks(&self, group_name: &str, choices: &[(String, String)]) -> Markup {
        let chosen = self.values.words(self.name).unwrap_or_default();
        html! {
            @if choices.len() > MAX_UNSEARCHED_CHOICES { (choice_search(self.cx)) }
            div.checks.choices role="group" aria-label=(group_name) {
                @for (word, label) in choices {
                    label {
                        input type="checkbox" name=(self.name) value=(word) checked[chosen.contains(&word.as_str())];
                        (label)
                    }
                }
            }
        }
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
            div.field { label for=(self.key) { (self.cx.t(&self.key)) } (control) (self.notes()) (self.fingerprint(kind)) }
        }
    }

    /// Renders the hidden fingerprint that the field's submitted value is compared with. If a form
    /// is shown again without reloading the stored values, it keeps the fingerprints that it had.
    fn fingerprint(&self, kind: FieldKind) -> Markup {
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
                    p.error role="alert" { (error::explain(self.cx, error, Some(self.place(error)))) }
                }
                @if let Some(conflict) = self.conflict { (self.conflict_note(conflict)) }
                @if let Some(hint) = self.part("hint") { p.hint { (hint) } }
            }
        }
    }

    fn place(&self, error: &Error) -> error::Place<'_> {
        let path = error.field.as_deref().and_then(|field| field.strip_prefix(self.name));
        let index =
            path.and_then(|it| it.strip_prefix('[')?.strip_suffix(']')?.parse::<usize>().ok());
        let item = index.and_then(|index| self.values.words(self.name)?.get(index).copied());
        error::Place { name: self.name, label: self.cx.t(&self.key), item }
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
