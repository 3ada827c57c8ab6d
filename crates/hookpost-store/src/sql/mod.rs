//! Statements and rows that are the same on every database.

mod value;

pub use value::{Column, Value};

use crate::backend::Connection;
use crate::{Result, StoreError};

/// A statement, or part of one, with a `?` for each value.
macro_rules! sql {
    ($text:expr $(, $value:expr)* $(,)?) => {
        $crate::sql::Sql {
            text: String::from($text),
            values: vec![$($crate::sql::Column::to_value(&$value)),*],
        }
    };
}

#[derive(Debug, Clone, Default)]
pub struct Sql {
    pub text: String,
    pub values: Vec<Value>,
}

impl Sql {
    pub fn then(mut self, more: Sql) -> Self {
        self.text.push(' ');
        self.text.push_str(&more.text);
        self.values.extend(more.values);
        self
    }

    /// Adds a condition with one `?`, if there is a value for it.
    pub fn and(self, condition: &str, value: Option<impl Column>) -> Self {
        match value {
            Some(value) => self.then(sql!(format!("AND {condition}"), value)),
            None => self,
        }
    }

    /// Adds `(?, ?, …)`.
    pub fn list(self, values: impl IntoIterator<Item = impl Column>) -> Self {
        let values: Vec<Value> = values.into_iter().map(|value| value.to_value()).collect();
        let marks =
            if values.is_empty() { "NULL".into() } else { vec!["?"; values.len()].join(",") };
        self.then(Sql { text: format!("({marks})"), values })
    }

    pub fn subquery(self, inner: Sql) -> Self {
        self.then(sql!("(")).then(inner).then(sql!(")"))
    }
}

/// Columns are taken in the order in which they were selected.
pub struct Row(std::vec::IntoIter<Value>);

impl Row {
    pub fn new(values: Vec<Value>) -> Self {
        Self(values.into_iter())
    }

    pub fn take<T: Column>(&mut self) -> Result<T> {
        self.0
            .next()
            .and_then(T::from_value)
            .ok_or(StoreError::unreadable(std::any::type_name::<T>()))
    }

    pub fn take_rest(&mut self) -> Vec<Value> {
        self.0.by_ref().collect()
    }
}

/// A connection on loan, perhaps in a transaction.
pub struct Session(Box<dyn Connection>);

impl Session {
    pub fn new(connection: impl Connection + 'static) -> Self {
        Self(Box::new(connection))
    }

    pub fn connection(&mut self) -> &mut dyn Connection {
        &mut *self.0
    }

    pub async fn all<T>(
        &mut self,
        sql: Sql,
        read: impl Fn(&mut Row) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.0.query(sql).await?.iter_mut().map(read).collect()
    }

    pub async fn first<T>(
        &mut self,
        sql: Sql,
        read: impl Fn(&mut Row) -> Result<T>,
    ) -> Result<Option<T>> {
        self.0.query(sql).await?.first_mut().map(read).transpose()
    }

    /// The one value of a statement that always gives a row.
    pub async fn value<T: Column>(&mut self, sql: Sql) -> Result<T> {
        self.first(sql, Row::take).await?.ok_or(StoreError::unreadable("a table"))
    }

    pub async fn execute(&mut self, sql: Sql) -> Result<u64> {
        self.0.execute(sql).await
    }

    pub async fn commit(mut self) -> Result<()> {
        self.0.commit().await
    }
}
