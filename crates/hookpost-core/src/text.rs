//! The validation error and the macros for types that are represented as JSON strings.

/// Why a value is not valid. The text is worded to follow the name of the field, as in "must be a
/// URL", so that each caller can put its own name for the field in front.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Invalid(String);

impl Invalid {
    /// Creates the error from the text that follows the field's name.
    pub fn new(reason: impl Into<String>) -> Self {
        Self(reason.into())
    }
}

/// Implements `Deserialize` through `FromStr`, `Serialize` through `Display`, and an OpenAPI string
/// schema that `$describe` can refine. `as "Name"` sets a schema name that differs from the type's.
macro_rules! json_string {
    ($name:ident $(as $schema_name:literal)?, $describe:expr) => {
        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
            }
        }

        impl utoipa::ToSchema for $name {
            $(fn name() -> std::borrow::Cow<'static, str> {
                $schema_name.into()
            })?
        }

        impl utoipa::PartialSchema for $name {
            fn schema() -> utoipa::openapi::RefOr<utoipa::openapi::Schema> {
                use utoipa::openapi::{ObjectBuilder, Type};
                let describe: fn(ObjectBuilder) -> ObjectBuilder = $describe;
                describe(ObjectBuilder::new().schema_type(Type::String)).into()
            }
        }
    };
}

/// Declares an enum whose variants have fixed names in JSON and in the database. Parsing ignores
/// letter case and surrounding white space, and also accepts the aliases after `|`.
macro_rules! named_enum {
    (
        $(#[$doc:meta])*
        $name:ident $(as $schema_name:literal)? { $($(#[$variant_doc:meta])* $variant:ident = $text:literal $(| $alias:literal)*,)+ }
    ) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
        pub enum $name {
            $($(#[$variant_doc])* $variant,)+
        }

        impl $name {
            /// Every variant.
            pub const VARIANTS: &[Self] = &[$(Self::$variant),+];

            /// Returns the variant's name, as it is written in JSON and in the database.
            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $text,)+
                }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(self.as_str())
            }
        }

        impl std::str::FromStr for $name {
            type Err = $crate::text::Invalid;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                $(if [$text $(, $alias)*].iter().any(|name| name.eq_ignore_ascii_case(text.trim())) {
                    return Ok(Self::$variant);
                })+
                Err($crate::text::Invalid::new(format!("must be one of {}", [$($text),+].join(", "))))
            }
        }

        json_string!($name $(as $schema_name)?, |schema| schema.enum_values(Some([$($text),+])));
    };
}
