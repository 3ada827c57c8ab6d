use crate::Scheme;
use std::time::Duration;

/// Why a secret can't be used. Never holds the secret.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SecretError {
    #[error("the secret is empty")]
    Empty,
    #[error("the secret must be `whsec_` followed by padded standard Base64")]
    NotBase64,
}

/// Why a request is not to be trusted.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum VerifyError {
    #[error("the {0} header is missing")]
    MissingHeader(&'static str),
    #[error("the {0} header is malformed")]
    MalformedHeader(&'static str),
    #[error("the signature doesn't match the body and the secret")]
    Mismatch,
    #[error("the timestamp is {} s in the past", .0.as_secs())]
    TooOld(Duration),
    #[error("the timestamp is {} s in the future", .0.as_secs())]
    TooNew(Duration),
    #[error("there is no secret to check the signature with")]
    NoSecret,
    #[error("no secret is for this event type")]
    WrongEventType,
    /// Only ever said of a request whose signature holds.
    #[error("the body is signed, but is not JSON or can't be decrypted")]
    Undecryptable,
    /// Only ever said of a request whose signature holds.
    #[error("the handshake is signed, but has another verification token")]
    WrongToken,
}

/// The text is not the name of a scheme.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("must be one of {}", Scheme::ALL.iter().map(|scheme| scheme.name()).collect::<Vec<_>>().join(", "))]
pub struct UnknownScheme;
