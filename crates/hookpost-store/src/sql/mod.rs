//! Statements, values and rows, in a form that is the same on every database.

#[macro_use]
mod value;
#[macro_use]
mod statement;
#[macro_use]
mod row;
#[macro_use]
mod bindings;
mod core_types;

pub use bindings::{Binding, Bindings, Getter};
pub use row::{Cells, Field, Row, Writable, WritableRow, read_column, read_rows};
pub use statement::Sql;
pub use value::{Column, Value, WrongType};
