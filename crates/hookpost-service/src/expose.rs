//! Serializes the secrets in a request, so that a client can send it.
//!
//! [`Secret`] and [`CallbackUrl`] don't implement `Serialize`, so a type that contains one can't be
//! serialized by accident. A field of a request opts in with `#[serde(serialize_with = "expose")]`.
//! Only request types may do that, and they must not be logged or sent as a reply.

use hookpost_core::callback_url::CallbackUrl;
use hookpost_core::secret::Secret;
use serde::{Serialize, Serializer};
use std::collections::BTreeMap;

/// Serializes a field with its secrets in plain text.
pub(crate) fn expose<S: Serializer>(field: &impl Expose, serializer: S) -> Result<S::Ok, S::Error> {
    field.exposed().serialize(serializer)
}

/// A value that is a secret, or contains secrets.
pub(crate) trait Expose {
    fn exposed(&self) -> impl Serialize;
}

impl Expose for Secret {
    fn exposed(&self) -> impl Serialize {
        self.expose()
    }
}

impl Expose for CallbackUrl {
    fn exposed(&self) -> impl Serialize {
        self.typed().expose()
    }
}

impl<T: Expose> Expose for Option<T> {
    fn exposed(&self) -> impl Serialize {
        self.as_ref().map(T::exposed)
    }
}

impl<T: Expose> Expose for BTreeMap<String, T> {
    fn exposed(&self) -> impl Serialize {
        self.iter().map(|(name, value)| (name, value.exposed())).collect::<BTreeMap<_, _>>()
    }
}
