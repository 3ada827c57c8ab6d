use crate::sql::Sql;
use hookpost_core::ids::Cursor;

/// Pages are cut and sorted by the same key, newest first, so none skips or doubles a row.
#[derive(Debug, Clone, Copy)]
pub struct PageRequest {
    pub limit: usize,
    pub cursor: Option<Cursor>,
}

#[derive(Debug, Clone)]
pub struct Page<T> {
    pub items: Vec<T>,
    pub next_cursor: Option<Cursor>,
}

impl PageRequest {
    /// One more than the limit, which tells whether there is a next page.
    pub(crate) fn rows_to_read(self) -> usize {
        self.limit + 1
    }

    /// Ends a statement that has a `WHERE`.
    pub(crate) fn cut(self, select: Sql, key: &str) -> Sql {
        select
            .and(&format!("{key} < ?"), self.cursor)
            .then(sql!(format!("ORDER BY {key} DESC LIMIT ?"), self.rows_to_read()))
    }

    pub(crate) fn page<T>(self, mut items: Vec<T>, key: impl Fn(&T) -> i64) -> Page<T> {
        let has_more = items.len() > self.limit;
        items.truncate(self.limit);
        let next_cursor = items.last().filter(|_| has_more).map(|last| Cursor(key(last)));
        Page { items, next_cursor }
    }
}

impl<T> Page<T> {
    pub fn map<U>(self, convert: impl FnMut(T) -> U) -> Page<U> {
        Page { items: self.items.into_iter().map(convert).collect(), next_cursor: self.next_cursor }
    }
}
