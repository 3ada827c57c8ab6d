//! What a receiver does with a request before it stores anything.

use crate::cipher::Cipher;
use crate::claim::Decoded;
use crate::handshake::Challenge;
use crate::key::Key;
use crate::rules::{Handshake, Spelling};
use crate::{Scheme, SecretError, VerifyError};
use http::HeaderMap;
use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;
use std::time::SystemTime;

/// A secret that a sender issued.
#[derive(Default, Clone)]
pub struct Credential {
    pub secret: String,
    /// The only type that this secret verifies, spelled as the sender spells it.
    pub event_type: Option<String>,
    /// The token that Feishu's handshake must have. Other schemes ignore it.
    pub verification_token: Option<String>,
}

/// Answers a scheme's handshakes and verifies its events. Clones share their secrets.
#[derive(Clone)]
pub struct Verifier {
    scheme: Scheme,
    /// Those for any type come first.
    signers: Arc<[Signer]>,
}

/// A request that is to be answered with 200.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Received<'a> {
    /// URL verification. `reply` is the JSON to answer with; there is nothing to store.
    Handshake {
        reply: String,
    },
    Event(Event<'a>),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Event<'a> {
    /// Decrypted, if the scheme encrypts.
    pub body: Cow<'a, [u8]>,
    /// From the headers only; see [`Scheme::event_id_pointers`] for the body.
    pub event_id: Option<String>,
    /// From the headers only; see [`Scheme::event_type_pointers`] for the body.
    pub event_type: Option<String>,
    /// Set when the type is in the body and the secret that matched is for one type alone. The
    /// caller must then refuse the event unless it is of this type.
    pub bound_event_type: Option<String>,
}

struct Signer {
    key: Key,
    cipher: Option<Cipher>,
    event_type: Option<String>,
    verification_token: Option<String>,
}

impl Verifier {
    /// Any one of the credentials verifies. There may be none yet.
    pub fn new(
        scheme: Scheme,
        credentials: impl IntoIterator<Item = Credential>,
    ) -> Result<Self, SecretError> {
        let rules = scheme.rules();
        let mut signers = Vec::new();
        for Credential { secret, event_type, verification_token } in credentials {
            signers.push(Signer {
                key: Key::new(rules, &scheme.key(&secret)?),
                cipher: rules.encrypts.then(|| Cipher::new(&secret)),
                event_type,
                verification_token: verification_token
                    .filter(|token| rules.handshake == Handshake::Encrypted && !token.is_empty()),
            });
        }
        signers.sort_by_key(|signer| signer.event_type.is_some());
        Ok(Self { scheme, signers: signers.into() })
    }

    pub fn scheme(&self) -> Scheme {
        self.scheme
    }

    /// Answers an unsigned handshake; else checks the signature on the raw `body` and then the
    /// signed time, and only after that looks inside.
    ///
    /// An error's text is for the operator. Tell the caller no more than 401.
    pub fn receive<'a>(
        &self,
        headers: &HeaderMap,
        body: &'a [u8],
        now: SystemTime,
    ) -> Result<Received<'a>, VerifyError> {
        self.receive_decompressed(headers, body, body, now)
    }

    /// As [`Self::receive`], for a request with a `Content-Encoding`. The signature is checked on
    /// `raw_body`, as it came, and everything else is read from `body`.
    pub fn receive_decompressed<'a>(
        &self,
        headers: &HeaderMap,
        raw_body: &[u8],
        body: &'a [u8],
        now: SystemTime,
    ) -> Result<Received<'a>, VerifyError> {
        let spelling = self.scheme.rules().spelling_in(headers);
        if spelling.is_none()
            && let Some(challenge) = self.unsigned_handshake(body)
        {
            return Ok(Received::Handshake { reply: challenge.reply() });
        }
        if self.signers.is_empty() {
            return Err(VerifyError::NoSecret);
        }
        let missing = VerifyError::MissingHeader(self.scheme.headers().signature);
        self.receive_signed(spelling.ok_or(missing)?, headers, raw_body, body, now)
    }

    /// Every failure is the same `None`, whichever step it was.
    fn unsigned_handshake(&self, body: &[u8]) -> Option<Challenge> {
        match self.scheme.rules().handshake {
            Handshake::Unsigned => Challenge::read(body),
            Handshake::Encrypted => self.signers.iter().find_map(|signer| {
                Challenge::decrypt(signer.cipher.as_ref()?, body).filter(|sent| signer.admits(sent))
            }),
            Handshake::None | Handshake::Signed => None,
        }
    }

    fn receive_signed<'a>(
        &self,
        spelling: &Spelling,
        headers: &HeaderMap,
        raw_body: &[u8],
        body: &'a [u8],
        now: SystemTime,
    ) -> Result<Received<'a>, VerifyError> {
        let decoded = Decoded::read(self.scheme, headers)?;
        let event_type = text(headers, spelling.event_type);
        let is_type_in_body = spelling.event_type.is_none();
        // Secrets for other types are not tried: each would cost a pass over the body.
        let mut eligible = (self.signers.iter())
            .filter(|signer| {
                is_type_in_body || signer.event_type.is_none() || signer.event_type == event_type
            })
            .peekable();
        eligible.peek().ok_or(VerifyError::WrongEventType)?;
        let mut matching = eligible.filter(|signer| decoded.is_signed_by(&signer.key, raw_body));
        let signer = matching.next().ok_or(VerifyError::Mismatch)?;
        decoded.claim.check_time(now)?;

        let body = match &signer.cipher {
            Some(cipher) => cipher.open(body).ok_or(VerifyError::Undecryptable)?,
            None => Cow::Borrowed(body),
        };
        if matches!(self.scheme.rules().handshake, Handshake::Signed | Handshake::Encrypted)
            && let Some(challenge) = Challenge::read(&body)
        {
            if !signer.admits(&challenge) && !matching.any(|other| other.admits(&challenge)) {
                return Err(VerifyError::WrongToken);
            }
            return Ok(Received::Handshake { reply: challenge.reply() });
        }
        let bound_event_type = if is_type_in_body && signer.event_type.is_some() {
            // One secret may have been added once for each of several types.
            let fitting =
                matching.find(|other| other.event_type == self.scheme.event_type_in(&body));
            fitting.unwrap_or(signer).event_type.clone()
        } else {
            None
        };
        let event_id = text(headers, spelling.event_id);
        Ok(Received::Event(Event { body, event_id, event_type, bound_event_type }))
    }
}

impl Signer {
    fn admits(&self, challenge: &Challenge) -> bool {
        self.verification_token.as_deref().is_none_or(|token| challenge.has_token(token))
    }
}

fn text(headers: &HeaderMap, name: Option<&str>) -> Option<String> {
    let value = headers.get(name?)?.to_str().ok()?;
    (!value.is_empty()).then(|| value.to_owned())
}

impl fmt::Debug for Credential {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Credential").field("event_type", &self.event_type).finish_non_exhaustive()
    }
}

impl fmt::Debug for Verifier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Verifier").field("scheme", &self.scheme).finish_non_exhaustive()
    }
}
