//! Maps rows to structs. One declaration yields a struct, its list of columns, the code that reads
//! it and the values that write it, so these can't disagree.
//!
//! ```text
//! row! {
//!     struct StoredApp {
//!         key: AppKey,                       // The column has the field's name.
//!         tenant: TenantKey = "tenant_key",  // Another name, or any SQL expression.
//!         settings: SettingsRow,             // All columns of another declaration.
//!     }
//! }
//! let apps: Vec<StoredApp> = session.all(select!(StoredApp, "FROM apps")).await?;
//! ```
//!
//! A statement selects a row by its declared list, so the position of each field is known at
//! compile time, and reading never looks a name up.

use super::statement::Sql;
use super::value::{Column, Value};
use crate::error::{Cause, Result, StoreError};

/// The cells of one row of a result.
pub trait Cells {
    /// Returns the value at `index`. Each index is asked for at most once.
    fn value(&mut self, index: usize) -> Result<Value, Cause>;
}

impl Cells for Vec<Value> {
    fn value(&mut self, index: usize) -> Result<Value, Cause> {
        let cell = self.get_mut(index).ok_or("the statement did not select it")?;
        Ok(std::mem::replace(cell, Value::Integer(None)))
    }
}

/// The type of a field of a declared row. It is one column, or another declared row.
pub trait Field: Sized {
    /// The number of its columns.
    const WIDTH: usize;

    /// Adds its columns to a list. `name` is used only by a field that is one column.
    fn push_columns(name: &'static str, columns: &mut Vec<&'static str>);

    /// Reads it from the cells that begin at index `first`.
    fn read(name: &'static str, cells: &mut impl Cells, first: usize) -> Result<Self>;
}

impl<T: Column> Field for T {
    const WIDTH: usize = 1;

    fn push_columns(name: &'static str, columns: &mut Vec<&'static str>) {
        columns.push(name);
    }

    fn read(name: &'static str, cells: &mut impl Cells, first: usize) -> Result<Self> {
        let value = cells.value(first).and_then(T::from_value);
        value.map_err(|cause| StoreError::unreadable(name, Some(cause)))
    }
}

/// A field of this type keeps its error, so that one damaged row doesn't fail the whole query.
impl<T: Field> Field for Result<T> {
    const WIDTH: usize = T::WIDTH;

    fn push_columns(name: &'static str, columns: &mut Vec<&'static str>) {
        T::push_columns(name, columns);
    }

    fn read(name: &'static str, cells: &mut impl Cells, first: usize) -> Result<Self> {
        Ok(T::read(name, cells, first))
    }
}

/// A struct that was declared with `row!` or `writable_row!`.
pub trait Row: Field {
    /// Returns its columns, separated by commas.
    fn columns() -> &'static str;

    fn from_cells(cells: &mut impl Cells) -> Result<Self> {
        Self::read("", cells, 0)
    }

    /// Returns a `RETURNING` clause for its columns.
    fn returning() -> Sql {
        sql!(["RETURNING ", Self::columns()].concat())
    }

    /// In a debug build, panics unless `statement` contains the declared list of columns.
    fn debug_assert_selected_by(statement: &str) {
        debug_assert!(statement.contains(Self::columns()), "{statement} must select the row");
    }
}

/// A field whose values can be written.
pub trait Writable {
    fn push_values(&self, values: &mut Vec<Value>);
}

impl<T: Column> Writable for T {
    fn push_values(&self, values: &mut Vec<Value>) {
        values.push(self.to_value());
    }
}

/// A struct that was declared with `writable_row!`. Its columns are plain names of one table.
pub trait WritableRow: Row + Writable {
    /// Returns `?, ?, …` with its values, in the order of its columns.
    fn values(&self) -> Sql {
        let mut values = Vec::with_capacity(Self::WIDTH);
        self.push_values(&mut values);
        Sql::placeholders(values)
    }

    fn insert_into(&self, table: &str) -> Sql {
        sql!(format!("INSERT INTO {table} ({}) VALUES", Self::columns())).subquery(self.values())
    }

    /// Returns an insert that ends in a `WHERE` clause, to which conditions can be added.
    fn insert_where(&self, table: &str) -> Sql {
        sql!(format!("INSERT INTO {table} ({}) SELECT", Self::columns()))
            .then(self.values())
            .then(sql!("WHERE TRUE"))
    }

    /// Returns the assignment of all its columns, for a `SET` clause.
    fn assignment(&self) -> Sql {
        sql!(format!("({}) =", Self::columns())).subquery(self.values())
    }
}

/// Converts the result of a statement that selects `R`.
pub fn read_rows<R: Row>(rows: Vec<Vec<Value>>) -> impl Iterator<Item = Result<R>> {
    rows.into_iter().map(|mut cells| R::from_cells(&mut cells))
}

/// Converts the result of a statement that selects a single column.
pub fn read_column<T: Column>(rows: Vec<Vec<Value>>) -> impl Iterator<Item = Result<T>> {
    rows.into_iter().map(|mut cells| Field::read(std::any::type_name::<T>(), &mut cells, 0))
}

/// Makes an [`Sql`] that selects a declared row. The text continues after the list of columns.
macro_rules! select {
    ($row:ty, $text:expr $(, $value:expr)* $(,)?) => {
        sql!(["SELECT", <$row as $crate::sql::Row>::columns(), &$text].join(" ") $(, $value)*)
    };
}

macro_rules! column_name {
    ($field:ident) => {
        stringify!($field)
    };
    ($field:ident $column:literal) => {
        $column
    };
}

/// Declares a struct that can be read from a row. With `impl` in place of `struct`, it maps a
/// struct that is defined elsewhere.
macro_rules! row {
    (
        $(#[$attribute:meta])*
        $visibility:vis struct $name:ident {$(
            $(#[$field_attribute:meta])*
            $field_visibility:vis $field:ident: $type:ty $(= $column:literal)?,
        )+}
    ) => {
        $(#[$attribute])*
        $visibility struct $name {$(
            $(#[$field_attribute])*
            $field_visibility $field: $type,
        )+}

        row! { impl $name { $($field: $type $(= $column)?,)+ } }
    };
    (impl $name:ident { $($field:ident: $type:ty $(= $column:literal)?,)+ }) => {
        impl $crate::sql::Field for $name {
            const WIDTH: usize = 0 $(+ <$type as $crate::sql::Field>::WIDTH)+;

            fn push_columns(_: &'static str, columns: &mut Vec<&'static str>) {$(
                let name = column_name!($field $($column)?);
                <$type as $crate::sql::Field>::push_columns(name, columns);
            )+}

            fn read(
                _: &'static str,
                cells: &mut impl $crate::sql::Cells,
                first: usize,
            ) -> $crate::error::Result<Self> {
                let mut end = first;
                Ok(Self {$(
                    $field: {
                        let width = <$type as $crate::sql::Field>::WIDTH;
                        end += width;
                        let name = column_name!($field $($column)?);
                        <$type as $crate::sql::Field>::read(name, cells, end - width)?
                    },
                )+})
            }
        }

        impl $crate::sql::Row for $name {
            fn columns() -> &'static str {
                format_once!("{}", {
                    let mut columns = Vec::new();
                    <$name as $crate::sql::Field>::push_columns("", &mut columns);
                    columns.join(", ")
                })
            }
        }
    };
}

/// Like `row!`, for columns of one table. The struct can also be inserted and assigned.
macro_rules! writable_row {
    (
        $(#[$attribute:meta])*
        $visibility:vis struct $name:ident {$(
            $(#[$field_attribute:meta])*
            $field_visibility:vis $field:ident: $type:ty $(= $column:literal)?,
        )+}
    ) => {
        $(#[$attribute])*
        $visibility struct $name {$(
            $(#[$field_attribute])*
            $field_visibility $field: $type,
        )+}

        writable_row! { impl $name { $($field: $type $(= $column)?,)+ } }
    };
    (impl $name:ident { $($field:ident: $type:ty $(= $column:literal)?,)+ }) => {
        row! { impl $name { $($field: $type $(= $column)?,)+ } }

        impl $crate::sql::Writable for $name {
            fn push_values(&self, values: &mut Vec<$crate::sql::Value>) {$(
                $crate::sql::Writable::push_values(&self.$field, values);
            )+}
        }

        impl $crate::sql::WritableRow for $name {}
    };
}

#[cfg(test)]
mod tests {
    use super::*;

    writable_row! {
        struct Inner {
            count: u32,
            label: Option<String> = "name",
        }
    }

    row! {
        struct Outer {
            inner: Result<Inner>,
            last: i64 = "max(key)",
        }
    }

    #[test]
    fn one_declaration_selects_reads_and_writes() {
        assert_eq!(select!(Outer, "FROM t").text, "SELECT count, name, max(key) FROM t");
        let insert = Inner { count: 7, label: None }.insert_into("t");
        assert_eq!(insert.text, "INSERT INTO t (count, name) VALUES ( ?, ? )");

        let mut cells = [insert.values, vec![9i64.to_value()]].concat();
        let Outer { inner, last } = Outer::from_cells(&mut cells).unwrap();
        let Inner { count, label } = inner.unwrap();
        assert_eq!((count, label, last), (7, None, 9));
    }

    #[test]
    fn an_invalid_value_is_reported_with_its_column_and_its_cause() {
        let mut cells = vec![(-1i64).to_value(), Value::Text(None), 9i64.to_value()];
        let Outer { inner, last } = Outer::from_cells(&mut cells).unwrap();
        let Err(StoreError::Unreadable { column, cause: Some(cause) }) = inner else { panic!() };
        assert!(column == "count" && cause.is::<std::num::TryFromIntError>());
        assert_eq!(last, 9);
    }
}
