//! The three kinds of value that the schema uses, and the conversion of Rust types to them.

use crate::error::Cause;
use bytes::Bytes;
use std::sync::Arc;

/// The value of one cell. A null keeps its type, because PostgreSQL needs that for a parameter.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Value {
    Integer(Option<i64>),
    Text(Option<String>),
    Blob(Option<Bytes>),
}

#[derive(Debug, thiserror::Error)]
#[error("it is null or has the wrong type")]
pub struct WrongType;

/// A type that is stored in one column.
pub trait Column: Sized {
    const NULL: Value;

    fn to_value(&self) -> Value;

    fn from_value(value: Value) -> Result<Self, Cause>;
}

impl<T: Column> Column for Option<T> {
    const NULL: Value = T::NULL;

    fn to_value(&self) -> Value {
        self.as_ref().map_or(T::NULL, T::to_value)
    }

    fn from_value(value: Value) -> Result<Self, Cause> {
        match value {
            Value::Integer(None) | Value::Text(None) | Value::Blob(None) => Ok(None),
            value => T::from_value(value).map(Some),
        }
    }
}

/// Lets a reference be passed as a parameter. It can't be read back.
impl<T: Column> Column for &T {
    const NULL: Value = T::NULL;

    fn to_value(&self) -> Value {
        T::to_value(self)
    }

    fn from_value(_: Value) -> Result<Self, Cause> {
        Err(WrongType.into())
    }
}

/// Implements [`Column`] for some types. The first closure writes a value, and the second reads
/// one and may use `?`.
macro_rules! column_types {
    ($kind:ident: $($type:ty),+ => |$own:ident| $write:expr, |$stored:ident| $read:expr) => {$(
        impl $crate::sql::Column for $type {
            const NULL: $crate::sql::Value = $crate::sql::Value::$kind(None);

            fn to_value(&self) -> $crate::sql::Value {
                let $own = self;
                $crate::sql::Value::$kind(Some($write))
            }

            fn from_value(value: $crate::sql::Value) -> Result<Self, $crate::error::Cause> {
                match value {
                    $crate::sql::Value::$kind(Some($stored)) => Ok($read),
                    _ => Err($crate::sql::WrongType.into()),
                }
            }
        }
    )+};
}

/// Implements [`Column`] for a tuple struct around an array of bytes.
macro_rules! byte_array_column {
    ($type:ty) => {
        column_types!(
            Blob: $type
            => |own| bytes::Bytes::copy_from_slice(&own.0), |bytes| Self(bytes[..].try_into()?)
        );
    };
}

column_types!(Integer: i64 => |number| *number, |number| number);
column_types!(Integer: u16, u32, u64, usize => |number| *number as i64, |number| number.try_into()?);
column_types!(Integer: bool => |flag| i64::from(*flag), |number| number != 0);
column_types!(Text: String => |text| text.clone(), |text| text);
column_types!(Text: Arc<str> => |text| text.to_string(), |text| Self::from(text));
column_types!(Blob: Bytes => |bytes| bytes.clone(), |bytes| bytes);
