//! Declares the values of the inserts that run for every event.
//!
//! Unlike a `writable_row!`, these borrow from the caller's struct, so binding a row allocates
//! nothing. SQLite binds them row by row, and PostgreSQL sends one array for each.

/// Reads one value from an `R`.
pub enum Getter<R> {
    Integer(fn(&R) -> Option<i64>),
    Text(fn(&R) -> Option<&str>),
    Blob(fn(&R) -> Option<&[u8]>),
}

/// One value, and the columns that receive it.
pub struct Binding<R> {
    /// Each is a table and one of its columns.
    pub targets: &'static [(&'static str, &'static str)],
    pub getter: Getter<R>,
}

/// All values that are stored for an `R`.
pub struct Bindings<R: 'static>(pub &'static [Binding<R>]);

impl<R> Bindings<R> {
    /// Returns the name of each column of `table`, with the index of its binding.
    pub fn columns(&self, table: &str) -> impl Iterator<Item = (&'static str, usize)> {
        self.0.iter().enumerate().flat_map(move |(index, binding)| {
            let in_table = binding.targets.iter().filter(move |(name, _)| *name == table);
            in_table.map(move |&(_, column)| (column, index))
        })
    }

    /// Returns the columns of `table`, separated by commas.
    pub fn names(&self, table: &str) -> String {
        self.columns(table).map(|(name, _)| name).collect::<Vec<_>>().join(", ")
    }
}

/// Declares [`Bindings`]. Each line lists the columns that receive a value, and then the value's
/// kind and an expression for it, which may be an `Option`.
macro_rules! bindings {
    (
        $(#[$attribute:meta])*
        $name:ident = |$row:ident: $type:ty| {
            $($($table:ident.$column:ident),+ = $kind:ident($value:expr);)+
        }
    ) => {
        $(#[$attribute])*
        pub const $name: $crate::sql::Bindings<$type> = $crate::sql::Bindings(&[$(
            $crate::sql::Binding {
                targets: &[$((stringify!($table), stringify!($column))),+],
                getter: $crate::sql::Getter::$kind(|$row: &$type| $value.into()),
            },
        )+]);
    };
}
