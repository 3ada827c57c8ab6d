//! Builds a statement together with its values, so that a value is never part of the text.

use super::value::{Column, Value};
use hookpost_core::endpoint::TypePattern;

/// Makes an [`Sql`] from a text with a `?` for each of the values that follow it.
macro_rules! sql {
    ($text:expr $(, $value:expr)* $(,)?) => {
        $crate::sql::Sql {
            text: String::from($text),
            values: vec![$($crate::sql::Column::to_value(&$value)),*],
        }
    };
}

/// Like `format!`, but formats only the first time, and returns a `&'static str`. The statements
/// that run for every event use it to include declared column lists at no cost.
macro_rules! format_once {
    ($($arguments:tt)+) => {{
        static TEXT: std::sync::LazyLock<String> =
            std::sync::LazyLock::new(|| format!($($arguments)+));
        TEXT.as_str()
    }};
}

/// A statement, or part of one, with a `?` for each value.
#[derive(Debug, Clone, Default)]
pub struct Sql {
    pub text: String,
    pub values: Vec<Value>,
}

impl Sql {
    /// Returns `?, ?, …` with these values.
    pub fn placeholders(values: Vec<Value>) -> Self {
        Self { text: vec!["?"; values.len()].join(", "), values }
    }

    /// Returns `(…), (…), …`, for a `VALUES` clause.
    pub fn tuples(tuples: impl IntoIterator<Item = Sql>) -> Self {
        let parenthesized = tuples.into_iter().map(|tuple| Self::default().subquery(tuple));
        parenthesized.reduce(|list, tuple| list.then_text(",").then(tuple)).unwrap_or_default()
    }

    /// Selects the distinct values of `column` with one seek for each, however many rows share it.
    /// `rows` is `FROM … WHERE …`, and must match an index that begins with `column`.
    pub fn select_distinct(column: &str, rows: &str) -> Self {
        sql!(format!(
            "WITH RECURSIVE walk (seen) AS (
                 SELECT min({column}) {rows}
                 UNION ALL
                 SELECT (SELECT min({column}) {rows} AND {column} > seen)
                 FROM walk WHERE seen IS NOT NULL
             )
             SELECT seen AS {column} FROM walk WHERE seen IS NOT NULL"
        ))
    }

    /// Appends a space and `more`.
    pub fn then(self, more: Sql) -> Self {
        let mut joined = self.then_text(&more.text);
        joined.values.extend(more.values);
        joined
    }

    /// Appends `AND` and a condition with one `?`, unless `value` is `None`.
    pub fn and(self, condition: &str, value: Option<impl Column>) -> Self {
        let Some(value) = value else { return self };
        let mut joined = self.then_text("AND").then_text(condition);
        joined.values.push(value.to_value());
        joined
    }

    /// Appends `AND` and the condition that the event type in `column` matches one of the patterns,
    /// unless there is no list of them.
    pub fn and_type_matches(
        self,
        column: &str,
        patterns: Option<impl Iterator<Item = TypePattern>>,
    ) -> Self {
        let Some(patterns) = patterns else { return self };
        let matches = |pattern| match pattern {
            TypePattern::All => sql!("OR TRUE"),
            TypePattern::Exact(name) => sql!(format!("OR {column} = ?"), name),
            TypePattern::Prefix(name) => {
                let length = name.as_str().len() + 1;
                sql!(format!("OR substr({column}, 1, {length}) = ?"), format!("{name}."))
            }
        };
        self.then_text("AND").subquery(patterns.map(matches).fold(sql!("FALSE"), Self::then))
    }

    /// Appends `(?, ?, …)`, for an `IN`. An empty list becomes `(NULL)`, which matches nothing.
    pub fn list(self, values: impl IntoIterator<Item = impl Column>) -> Self {
        let values: Vec<Value> = values.into_iter().map(|value| value.to_value()).collect();
        let placeholders =
            if values.is_empty() { "NULL".into() } else { vec!["?"; values.len()].join(",") };
        self.then(Sql { text: format!("({placeholders})"), values })
    }

    /// Appends a table of at least one tuple, whose columns are `column1`, `column2` and so on. Use
    /// a `CROSS JOIN` with it in place of an `IN` over several columns, for which SQLite would use
    /// only the first column of an index.
    pub fn values_table(self, tuples: impl IntoIterator<Item = Sql>) -> Self {
        self.then_text("(VALUES").then(Self::tuples(tuples)).then_text(") AS listed")
    }

    /// Appends `inner` in parentheses.
    pub fn subquery(self, inner: Sql) -> Self {
        self.then_text("(").then(inner).then_text(")")
    }

    fn then_text(mut self, text: &str) -> Self {
        self.text.push(' ');
        self.text.push_str(text);
        self
    }
}
