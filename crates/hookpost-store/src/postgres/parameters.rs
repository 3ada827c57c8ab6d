//! The parameters of a statement. A batch's rows are sent as one array for each column, so a single
//! statement writes any number of them.

use crate::sql::{Bindings, Getter, Value};
use tokio_postgres::types::{ToSql, Type};

/// A value or an array, with its PostgreSQL type.
pub struct Parameter<'a> {
    value: Box<dyn ToSql + Send + Sync + 'a>,
    pub kind: Type,
}

impl<'a> Parameter<'a> {
    fn new(value: impl ToSql + Send + Sync + 'a, kind: Type) -> Self {
        Self { value: Box::new(value), kind }
    }

    pub fn of(value: &'a Value) -> Self {
        match value {
            Value::Integer(number) => Self::new(number, Type::INT8),
            Value::Text(text) => Self::new(text, Type::TEXT),
            Value::Blob(bytes) => Self::new(bytes.as_deref(), Type::BYTEA),
        }
    }

    pub fn integers(values: impl IntoIterator<Item = impl Into<Option<i64>>>) -> Self {
        Self::new(values.into_iter().map(Into::into).collect::<Vec<_>>(), Type::INT8_ARRAY)
    }

    pub fn texts(values: impl IntoIterator<Item = impl Into<Option<&'a str>>>) -> Self {
        Self::new(values.into_iter().map(Into::into).collect::<Vec<_>>(), Type::TEXT_ARRAY)
    }

    pub fn value(&self) -> &(dyn ToSql + Sync) {
        &*self.value
    }
}

/// Returns one array for each binding, in the order of their declaration.
pub fn arrays<'a, R>(
    bindings: Bindings<R>,
    rows: impl Iterator<Item = &'a R> + Clone,
) -> impl Iterator<Item = Parameter<'a>> {
    bindings.0.iter().map(move |binding| match binding.getter {
        Getter::Integer(get) => Parameter::integers(rows.clone().map(get)),
        Getter::Text(get) => Parameter::texts(rows.clone().map(get)),
        Getter::Blob(get) => {
            Parameter::new(rows.clone().map(get).collect::<Vec<_>>(), Type::BYTEA_ARRAY)
        }
    })
}

/// Returns the placeholders of the [`arrays`] for the columns of `table`, such as `$1, $4`.
pub fn placeholders<R>(bindings: Bindings<R>, table: &str) -> String {
    placeholders_after(0, bindings, table)
}

/// Like [`placeholders`], for arrays that follow `earlier` other parameters.
pub fn placeholders_after<R>(earlier: usize, bindings: Bindings<R>, table: &str) -> String {
    let numbers = bindings.columns(table).map(|(_, index)| format!("${}", earlier + index + 1));
    numbers.collect::<Vec<_>>().join(", ")
}

/// Returns the placeholder of the array for one column.
pub fn placeholder<R>(bindings: Bindings<R>, table: &str, column: &str) -> String {
    let found = bindings.columns(table).find(|(name, _)| *name == column);
    format!("${}", found.expect("the column is declared").1 + 1)
}

/// Returns `unnest($1, …) AS alias (name, …)` for all [`arrays`]. Each has the name of its first
/// column.
pub fn unnest_all<R>(bindings: Bindings<R>, alias: &str) -> String {
    let numbers: Vec<_> = (1..=bindings.0.len()).map(|number| format!("${number}")).collect();
    let names: Vec<_> = bindings.0.iter().map(|binding| binding.targets[0].1).collect();
    format!("unnest({}) AS {alias} ({})", numbers.join(", "), names.join(", "))
}
