//! Cursor pagination. A list is sorted and split by the same key, so no page skips or
//! repeats a row, even if rows are added in between.

use crate::sql::Sql;
use hookpost_core::ids::Cursor;

/// Which page of a list to read.
#[derive(Debug, Clone, Copy)]
pub struct PageRequest {
    /// The most items to return.
    pub limit: usize,
    /// The previous page's `next_cursor`, or `None` for the first page.
    pub cursor: Option<Cursor>,
    /// Whether the list starts with its oldest item. Otherwise it starts with the newest.
    pub is_ascending: bool,
}

/// One page of a list.
#[derive(Debug, Clone)]
pub struct Page<T> {
    /// The items, in the order that was asked for.
    pub items: Vec<T>,
    /// Where the next page starts, or `None` if this is the last.
    pub next_cursor: Option<Cursor>,
}

impl PageRequest {
    /// Asks for the newest items.
    pub const fn newest(limit: usize) -> Self {
        Self { limit, cursor: None, is_ascending: false }
    }

    /// Returns its direction for an `ORDER BY`, and the operator that selects what follows a cursor.
    pub(crate) fn direction(self) -> (&'static str, &'static str) {
        if self.is_ascending { ("ASC", ">") } else { ("DESC", "<") }
    }

    /// Returns one more than the limit. The extra row shows whether there is a next page.
    pub(crate) fn rows_to_read(self) -> usize {
        self.limit + 1
    }

    /// Appends the cursor's condition, the order and the limit to a statement that ends in a
    /// `WHERE` clause, and whose table has a `key`.
    pub(crate) fn restrict(self, select: Sql) -> Sql {
        let (direction, follows) = self.direction();
        let order = sql!(format!("ORDER BY key {direction} LIMIT ?"), self.rows_to_read());
        select.and(&format!("key {follows} ?"), self.cursor).then(order)
    }

    /// Makes a page of the rows that a restricted statement returned.
    pub(crate) fn page<T>(self, mut items: Vec<T>, key: impl Fn(&T) -> i64) -> Page<T> {
        let has_more = items.len() > self.limit;
        items.truncate(self.limit);
        let next_cursor = items.last().filter(|_| has_more).map(|last| Cursor(key(last)));
        Page { items, next_cursor }
    }
}

impl<T> Page<T> {
    /// Converts each item, and keeps the cursor.
    pub fn map<U>(self, convert: impl FnMut(T) -> U) -> Page<U> {
        Page { items: self.items.into_iter().map(convert).collect(), next_cursor: self.next_cursor }
    }

    pub(crate) fn try_map<U, E>(
        self,
        convert: impl FnMut(T) -> Result<U, E>,
    ) -> Result<Page<U>, E> {
        let items = self.items.into_iter().map(convert).collect::<Result<_, E>>()?;
        Ok(Page { items, next_cursor: self.next_cursor })
    }
}
