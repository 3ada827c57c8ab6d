//! Svix's pagination. An iterator is an item's position, so it stays valid if the item is deleted.
//! With `-` in front, it asks for the page before that item.

use super::error::Result;
use super::query::{Query, invalid_parameter};
use axum::Json;
use hookpost_core::ids::Cursor;
use hookpost_service::PageRequest;
use serde::Serialize;
use std::fmt::Display;
use std::str::FromStr;

const DEFAULT_LIMIT: usize = 50;
const MAX_LIMIT: usize = 250;

/// The order of a list that doesn't ask for one.
#[derive(Clone, Copy, PartialEq)]
pub enum Order {
    Ascending,
    Descending,
}

/// Which page is asked for. `P` is the type of a position.
pub struct Paging<P> {
    pub limit: usize,
    /// The position that the page follows, in the direction in which it is read.
    pub after: Option<P>,
    /// The direction in which the page is read.
    pub is_ascending: bool,
    is_backwards: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Page<T> {
    data: Vec<T>,
    iterator: Option<String>,
    prev_iterator: Option<String>,
    done: bool,
}

impl<P: FromStr + Display> Paging<P> {
    pub fn new(query: &Query, default: Order) -> Result<Self> {
        let Ok(limit @ 1..=MAX_LIMIT) = query.text("limit").map_or(Ok(DEFAULT_LIMIT), str::parse)
        else {
            return Err(invalid_parameter("limit", format_args!("must be from 1 to {MAX_LIMIT}")));
        };
        let orders = [("ascending", Order::Ascending), ("descending", Order::Descending)];
        let order = query.one_of("order", &orders)?.unwrap_or(default);
        let iterator = query.text("iterator");
        let before = iterator.and_then(|text| text.strip_prefix('-'));
        let after = before.or(iterator).map(str::parse).transpose();
        let after = after
            .map_err(|_| invalid_parameter("iterator", "must come from a page of this list"))?;
        let is_backwards = before.is_some();
        Ok(Self {
            limit,
            after,
            is_ascending: (order == Order::Ascending) != is_backwards,
            is_backwards,
        })
    }

    /// Returns the request for the page that follows `cursor`.
    pub fn request_after(&self, cursor: Option<Cursor>) -> PageRequest {
        PageRequest { limit: self.limit, cursor, is_ascending: self.is_ascending }
    }

    /// Makes the page from its items, in the order in which they were read.
    pub fn page<T>(&self, items: impl IntoIterator<Item = (P, T)>, done: bool) -> Json<Page<T>> {
        let (mut positions, mut data): (Vec<_>, Vec<_>) = items.into_iter().unzip();
        if self.is_backwards {
            positions.reverse();
            data.reverse();
        }
        let iterator = positions.last().map(ToString::to_string);
        let prev_iterator = positions.first().map(|first| format!("-{first}"));
        Json(Page { data, iterator, prev_iterator, done })
    }
}

impl Paging<Cursor> {
    pub fn request(&self) -> PageRequest {
        self.request_after(self.after)
    }
}
