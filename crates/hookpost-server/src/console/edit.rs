//! Saves only what was edited in a form, however long it has been open.
//!
//! Each field of an edit form has a hidden twin, with a digest of the value that it first showed.
//! When the form comes back, that is compared with what was sent and with what is stored now:
//!
//! | edited here | changed elsewhere | result |
//! | --- | --- | --- |
//! | no | either | The field is not written. |
//! | yes | no, or to the same value | It is written. |
//! | yes | to another value | Nothing is written, and the form reports the conflict. |
//!
//! The twin holds a digest and not the value, since a URL can contain a secret.

use super::values::Values;
use hookpost_core::time::Timestamp;
use hookpost_service::error::{Code, Error, Result};
use sha2::{Digest, Sha256};

/// The start of a twin's name. The field's name follows.
const FINGERPRINT_PREFIX: &str = "shown.";
/// Far more than any form has. Each is looked up among all the values that were sent.
const MAX_FIELDS: usize = 64;

/// How a field's values are compared, so that what a browser does to them is not taken for an edit.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FieldKind {
    /// Text, a choice or a checkbox. A browser removes line breaks from it.
    Line,
    /// A browser sends its line breaks as CRLF.
    Lines,
    /// A set, of which some members are ticked and some are typed.
    Words,
    /// It is shown to the second.
    Time,
    /// It is always shown empty, and what was typed never goes into a digest.
    Password,
}

impl FieldKind {
    const ALL: [Self; 5] = [Self::Line, Self::Lines, Self::Words, Self::Time, Self::Password];

    /// The same for any two spellings of one value.
    fn normalize(self, values: &Values, name: &str) -> String {
        match self {
            Self::Line => values.get(name).replace(['\r', '\n'], ""),
            Self::Lines => values.get(name).replace("\r\n", "\n").replace('\r', "\n"),
            Self::Words => {
                let mut words = values.words(name).unwrap_or_default();
                words.sort_unstable();
                words.dedup();
                words.join(", ")
            }
            Self::Time => {
                let text = values.time(name).unwrap_or_default();
                let to_second = |time: Timestamp| Timestamp(time.0 - time.0.rem_euclid(1000));
                text.parse().map_or(text, |time| to_second(time).to_string())
            }
            Self::Password => if values.raw(name).is_empty() { "" } else { "typed" }.into(),
        }
    }

    /// The value of the field's twin: the kind's number, and then the digest.
    pub fn fingerprint(self, values: &Values, name: &str) -> String {
        let digest = Sha256::digest(self.normalize(values, name));
        format!("{}{}", self as u8, hex::encode(&digest[..16]))
    }

    fn of(fingerprint: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|&kind| fingerprint.starts_with(&(kind as u8).to_string()))
    }
}

pub fn fingerprint_field(name: &str) -> String {
    format!("{FINGERPRINT_PREFIX}{name}")
}

/// A field that was edited here, and has been given another value elsewhere.
#[derive(Debug, Clone)]
pub struct Conflict {
    pub name: String,
    pub kind: FieldKind,
    pub stored: String,
}

struct TrackedField {
    name: String,
    kind: FieldKind,
    is_edited: bool,
}

/// A form that was sent, beside what is stored now.
pub struct Edit<'a> {
    sent: &'a Values,
    /// Absent if the form creates something.
    stored: Option<Values>,
    fields: Vec<TrackedField>,
}

impl<'a> Edit<'a> {
    /// `stored` is what the form would show if it were opened now. With none, the form creates
    /// something, and all that was sent counts.
    pub fn new(sent: &'a Values, stored: Option<Values>) -> Self {
        let track = |(twin, shown): (&str, &str)| {
            let (name, kind) = (twin.strip_prefix(FINGERPRINT_PREFIX)?, FieldKind::of(shown)?);
            let is_edited = kind.fingerprint(sent, name) != shown;
            Some(TrackedField { name: name.into(), kind, is_edited })
        };
        let twins = sent
            .pairs()
            .filter(|(name, _)| stored.is_some() && name.starts_with(FINGERPRINT_PREFIX));
        let fields = twins.take(MAX_FIELDS).filter_map(track).collect();
        Self { sent, stored, fields }
    }

    /// Whether these values came from a form that edits, and not from one that creates.
    pub fn is_in(sent: &Values) -> bool {
        sent.pairs().any(|(name, _)| name.starts_with(FINGERPRINT_PREFIX))
    }

    /// For fields that were filled in with `basis` in mind: editing any of them counts as editing
    /// it too, so that they are never saved beside a value of it that the user has not seen.
    pub fn depending_on(mut self, basis: &str, dependents: &[&str]) -> Self {
        if dependents.iter().any(|name| self.is_edited(name)) {
            let basis = self.fields.iter_mut().filter(|field| field.name == basis);
            basis.for_each(|field| field.is_edited = true);
        }
        self
    }

    /// The edited fields as they were sent, and the others as they are stored.
    pub fn values(&self) -> Values {
        let Some(stored) = &self.stored else { return self.sent.clone() };
        let edited = self.fields.iter().filter(|field| field.is_edited);
        edited.fold(stored.clone(), |values, field| {
            let cleared = values.with(&field.name, "");
            self.sent.all(&field.name).fold(cleared, |values, one| values.append(&field.name, one))
        })
    }

    /// Returns the edited fields, from which the action builds its request.
    ///
    /// Fails if a field is in conflict, or if an edit form was submitted without its fingerprints.
    pub fn changes(&self) -> Result<Changes<'_>> {
        if self.stored.is_some() && self.fields.is_empty() {
            return Err(Code::ChangedElsewhere
                .error("the form was out of date; it now shows what is stored, so edit it again"));
        }
        if self.conflicts().is_empty() { Ok(Changes(self)) } else { Err(changed_elsewhere()) }
    }

    /// An object counts as edited if any field in it is, as `pointers` does for `pointers.eventId`.
    pub fn is_edited(&self, name: &str) -> bool {
        let is_part = |field: &TrackedField| {
            let rest = field.name.strip_prefix(name);
            field.is_edited && rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
        };
        self.stored.is_none() || self.fields.iter().any(is_part)
    }

    /// Returns the stored values, or `None` if the form creates something.
    pub fn stored(&self) -> Option<&Values> {
        self.stored.as_ref()
    }

    /// Returns the edited fields that were also changed elsewhere, to a different value.
    pub fn conflicts(&self) -> Vec<Conflict> {
        let Some(stored) = &self.stored else { return Vec::new() };
        let conflict = |TrackedField { name, kind, .. }: &TrackedField| {
            let now = kind.fingerprint(stored, name);
            let is_third_value = now != self.sent.raw(&fingerprint_field(name))
                && now != kind.fingerprint(self.sent, name);
            is_third_value.then(|| Conflict {
                name: name.clone(),
                kind: *kind,
                stored: kind.normalize(stored, name),
            })
        };
        self.fields.iter().filter(|field| field.is_edited).filter_map(conflict).collect()
    }
}

/// The edited fields of a form that has no conflict.
pub struct Changes<'a>(&'a Edit<'a>);

impl Changes<'_> {
    /// Parses the field with `parse` if it was edited. Otherwise it returns `None`, which is how a
    /// patch says that a field is not to be changed.
    pub fn get<T>(
        &self,
        name: &str,
        parse: impl FnOnce(&Values, &str) -> Result<T>,
    ) -> Result<Option<T>> {
        self.0.is_edited(name).then(|| parse(self.0.sent, name)).transpose()
    }
}

pub fn changed_elsewhere() -> Error {
    Code::ChangedElsewhere
        .error("it was changed after this form was opened; check it, and save again")
}
