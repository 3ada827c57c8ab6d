//! What requests and lists have in common: optional fields, `PATCH` and `PUT` rules, and
//! pagination.

use crate::error::{Error, Result};
use hookpost_core::ids::{Cursor, SecretId, Uid};
use hookpost_core::secret::Secret;
use hookpost_store::{Page, PageRequest};
use serde::{Deserialize, Deserializer, Serialize};
use utoipa::{IntoParams, ToSchema};

/// The number of items on a page, unless the request has a `limit`.
pub const DEFAULT_PAGE_LEN: usize = 50;
/// The maximum number of items on one page of a list.
pub const MAX_PAGE_LEN: usize = 1000;

/// The body of a request.
pub trait Input {
    /// The fields of the reply that a request ignores instead of rejecting as unknown. This lets a
    /// client send back an object that it has read.
    const READ_ONLY: &[&str] = &[];
}

/// Deserializes a field that is present as `Some`, even if it is `null`. Use it with
/// `#[serde(default, deserialize_with = "present")]` to tell `null` from a missing field.
pub fn present<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    deserializer: D,
) -> Result<Option<T>, D::Error> {
    T::deserialize(deserializer).map(Some)
}

/// Unwraps a `PATCH` field that can be changed but not cleared. It fails if the field is `null`.
pub(crate) fn unless_null<T>(field: &str, value: Option<Option<T>>) -> Result<Option<T>> {
    value
        .map(|value| {
            value.ok_or_else(|| {
                Error::invalid(field, "can't be cleared; send a value, or leave it out")
            })
        })
        .transpose()
}

/// Checks a field that can't be changed. A request may contain it only with its current value, as
/// it does when a client sends back an object that it has read.
pub(crate) fn unchanged<T: PartialEq>(field: &str, given: Option<&T>, current: &T) -> Result<()> {
    match given {
        Some(given) if given != current => {
            Err(Error::invalid(field, "can't be changed; leave it out"))
        }
        _ => Ok(()),
    }
}

/// Applies a `PATCH` field whose default is `T`'s: a missing one is kept, and `null` resets it.
pub(crate) fn patch_field<T: Default>(stored: &mut T, given: Option<Option<T>>) {
    if let Some(given) = given {
        *stored = given.unwrap_or_default();
    }
}

/// Fails if a uid could be taken for an id, all of which start with `prefix`.
pub(crate) fn check_uid(uid: Option<&Uid>, prefix: &str) -> Result<()> {
    if uid.is_some_and(|uid| uid.as_str().starts_with(prefix)) {
        return Err(Error::invalid("uid", format_args!("must not begin with {prefix}, as ids do")));
    }
    Ok(())
}

/// The result of a `PUT`.
pub enum Saved<T> {
    /// It did not exist.
    Created(T),
    /// It existed, and now has the given settings.
    Updated(T),
}

/// What a `PUT` would do.
#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Preview {
    /// Whether the item exists. Otherwise it would be created.
    pub exists: bool,
    /// The names of the fields that would change, if it exists.
    pub changed_fields: Vec<String>,
    /// For an app: how many more endpoints it can have.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub room_for_endpoints: Option<usize>,
    /// For an endpoint that exists: whether the given `secret` differs from its own, which is kept.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub has_other_secret: Option<bool>,
    /// For a source that exists: its secrets that are not among the given `secrets`, and are kept.
    /// It is left out unless all the given ones are in full.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub other_secret_ids: Option<Vec<SecretId>>,
}

impl Preview {
    pub(crate) fn of_change(fields: impl IntoIterator<Item = &'static str>) -> Self {
        let changed_fields = fields.into_iter().map(Into::into).collect();
        Self { exists: true, changed_fields, ..Self::default() }
    }
}

/// Returns the secret that a request gives, or the `kept` one if the request has only its mask.
pub(crate) fn unmasked<'a>(
    field: &str,
    given: &'a Secret,
    kept: Option<&'a Secret>,
) -> Result<&'a Secret> {
    if !given.is_mask() {
        return Ok(given);
    }
    kept.ok_or_else(|| {
        Error::invalid(field, "is masked, but none is saved for this host; send the real value")
    })
}

/// Selects one page of a list.
#[derive(Debug, Default, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Paging {
    /// The maximum number of results on a page. The default is 50.
    #[param(value_type = Option<usize>, minimum = 1, maximum = 1000)]
    pub limit: Option<String>,
    /// The `nextCursor` value from the previous page.
    #[param(value_type = Option<String>)]
    pub cursor: Option<Cursor>,
}

impl Paging {
    /// Validates the limit, and returns the request for the store.
    pub fn request(&self) -> Result<PageRequest> {
        match self.limit.as_deref().map_or(Ok(DEFAULT_PAGE_LEN), str::parse) {
            Ok(limit @ 1..=MAX_PAGE_LEN) => {
                Ok(PageRequest { cursor: self.cursor, ..PageRequest::newest(limit) })
            }
            _ => Err(Error::invalid("limit", format_args!("must be from 1 to {MAX_PAGE_LEN}"))),
        }
    }
}

/// One page of a list, newest first.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct List<T> {
    /// The results on this page.
    pub items: Vec<T>,
    /// The `cursor` value for the next page. `null` on the last page.
    #[schema(required)]
    pub next_cursor: Option<Cursor>,
}

impl<T> Default for List<T> {
    fn default() -> Self {
        Self { items: Vec::new(), next_cursor: None }
    }
}

impl<T, U: Into<T>> From<Page<U>> for List<T> {
    fn from(page: Page<U>) -> Self {
        Self {
            items: page.items.into_iter().map(Into::into).collect(),
            next_cursor: page.next_cursor,
        }
    }
}
