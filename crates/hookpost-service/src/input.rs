//! What requests and lists have in common.

use crate::error::{Error, Result};
use hookpost_core::ids::Cursor;
use hookpost_store::{Page, PageRequest};
use serde::{Deserialize, Deserializer, Serialize};
use utoipa::{IntoParams, ToSchema};

const DEFAULT_PAGE_LEN: usize = 50;
/// The maximum number of items on one page of a list.
pub const MAX_PAGE_LEN: usize = 1000;

/// The body of a request.
pub trait Input {
    /// Fields that are ignored, so that an object that was read can be written back.
    const READ_ONLY: &[&str] = &[];
}

/// For `deserialize_with`, where `null` is not the same as absent.
pub fn present<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    deserializer: D,
) -> Result<Option<T>, D::Error> {
    T::deserialize(deserializer).map(Some)
}

/// A `PATCH` field that can be changed, but not cleared.
pub fn unless_null<T>(field: &str, value: Option<Option<T>>) -> Result<Option<T>> {
    value
        .map(|value| {
            value.ok_or_else(|| {
                Error::invalid(field, "can't be cleared; give a value, or leave it out")
            })
        })
        .transpose()
}

/// An id in a `PATCH` is there only because the object was read first.
pub fn unchanged<T: PartialEq>(field: &str, given: Option<&T>, current: &T) -> Result<()> {
    match given {
        Some(given) if given != current => {
            Err(Error::invalid(field, "can't be changed; leave it out"))
        }
        _ => Ok(()),
    }
}

#[derive(Debug, Default, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Paging {
    /// How many items a page has at most. The default is 50.
    #[param(value_type = Option<usize>, minimum = 1, maximum = 1000)]
    pub limit: Option<String>,
    /// The `nextCursor` of the page before.
    #[param(value_type = Option<String>)]
    pub cursor: Option<Cursor>,
}

impl Paging {
    pub fn request(&self) -> Result<PageRequest> {
        match self.limit.as_deref().map_or(Ok(DEFAULT_PAGE_LEN), str::parse) {
            Ok(limit @ 1..=MAX_PAGE_LEN) => Ok(PageRequest { limit, cursor: self.cursor }),
            _ => Err(Error::invalid("limit", format_args!("must be from 1 to {MAX_PAGE_LEN}"))),
        }
    }
}

/// Newest first.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct List<T> {
    pub items: Vec<T>,
    /// `null` on the last page.
    #[schema(required)]
    pub next_cursor: Option<Cursor>,
}

impl<T, U: Into<T>> From<Page<U>> for List<T> {
    fn from(page: Page<U>) -> Self {
        Self {
            items: page.items.into_iter().map(Into::into).collect(),
            next_cursor: page.next_cursor,
        }
    }
}
