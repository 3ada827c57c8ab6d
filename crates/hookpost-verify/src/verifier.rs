//! Verifies an incoming request: answers handshakes, checks the signature and decrypts the body.

use crate::cipher::Cipher;
use crate::claim::Decoded;
use crate::handshake::Challenge;
use crate::key::Key;
use crate::rules::{Handshake, HeaderSet};
use crate::{Scheme, SecretError, VerifyError};
use http::HeaderMap;
use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;
use std::time::SystemTime;

/// A secret that a sender issued.
#[derive(Default, Clone)]
pub struct Credential {
    /// The secret's text, exactly as the sender issued it.
    pub secret: String,
    /// If set, the secret verifies only events of this type. Use the sender's name for the type.
    pub event_type: Option<String>,
    /// The token that Feishu's handshake must have. Other schemes ignore it.
    pub verification_token: Option<String>,
}

/// Verifies the events of one scheme, and answers its URL verification handshakes.
///
/// Cloning is cheap, because clones share their secrets.
#[derive(Clone)]
pub struct Verifier {
    scheme: Scheme,
    /// Sorted so that secrets for all event types are tried before those restricted to one type.
    signers: Arc<[Signer]>,
}

/// A request that the [`Verifier`] accepted. Respond to it with 200.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Received<'a> {
    /// A URL verification request. There is no event to store.
    Handshake {
        /// The JSON to send as the response body.
        reply: String,
    },
    /// An event with a valid signature.
    Event(Event<'a>),
}

/// An event whose signature has been verified.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Event<'a> {
    /// The request body. It has been decrypted if the scheme uses encryption.
    pub body: Cow<'a, [u8]>,
    /// The event id from the headers. To read it from the body, use [`Scheme::event_id_in`].
    pub event_id: Option<String>,
    /// The event type from the headers. To read it from the body, use [`Scheme::event_type_in`].
    pub event_type: Option<String>,
    /// The event type that the matching secret is restricted to, for schemes that put the type in
    /// the body. If this is set, the caller must reject the event unless it has this type.
    pub bound_event_type: Option<String>,
}

struct Signer {
    key: Key,
    cipher: Option<Cipher>,
    event_type: Option<String>,
    verification_token: Option<String>,
}

impl Verifier {
    /// Creates a verifier that accepts a request signed with any of the credentials. It fails if a
    /// secret is not valid for the scheme.
    ///
    /// The list may be empty. Events then fail with [`VerifyError::NoSecret`].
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

    /// Returns the scheme that this verifier checks.
    pub fn scheme(&self) -> Scheme {
        self.scheme
    }

    /// Verifies a request, and returns its event or the reply to its handshake.
    ///
    /// If the scheme allows unsigned handshakes, those are answered first. For any other request,
    /// this checks the signature of the raw `body` and then the signed timestamp. The body is
    /// decrypted or parsed only after both checks pass.
    ///
    /// The error's message is for your logs. Respond to the sender with only a status, such as 401.
    pub fn receive<'a>(
        &self,
        headers: &HeaderMap,
        body: &'a [u8],
        now: SystemTime,
    ) -> Result<Received<'a>, VerifyError> {
        self.receive_decompressed(headers, body, body, now)
    }

    /// Like [`Self::receive`], for a request with a `Content-Encoding`. The signature is checked
    /// against `raw_body`, exactly as it arrived. Everything else is read from the decompressed
    /// `body`.
    pub fn receive_decompressed<'a>(
        &self,
        headers: &HeaderMap,
        raw_body: &[u8],
        body: &'a [u8],
        now: SystemTime,
    ) -> Result<Received<'a>, VerifyError> {
        let header_set = self.scheme.rules().header_set_in(headers);
        if header_set.is_none()
            && let Some(challenge) = self.unsigned_handshake(body)
        {
            return Ok(Received::Handshake { reply: challenge.reply() });
        }
        if self.signers.is_empty() {
            return Err(VerifyError::NoSecret);
        }
        let missing = VerifyError::MissingHeader(self.scheme.headers().signature);
        self.receive_signed(header_set.ok_or(missing)?, headers, raw_body, body, now)
    }

    /// Returns `None` for every kind of failure, so that an attacker can't tell which step failed.
    fn unsigned_handshake(&self, body: &[u8]) -> Option<Challenge> {
        match self.scheme.rules().handshake {
            Handshake::Unsigned => Challenge::read(body),
            Handshake::Encrypted => self.signers.iter().find_map(|signer| {
                Challenge::decrypt(signer.cipher.as_ref()?, body)
                    .filter(|sent| signer.accepts_token(sent))
            }),
            Handshake::None | Handshake::Signed => None,
        }
    }

    fn receive_signed<'a>(
        &self,
        header_set: &HeaderSet,
        headers: &HeaderMap,
        raw_body: &[u8],
        body: &'a [u8],
        now: SystemTime,
    ) -> Result<Received<'a>, VerifyError> {
        let decoded = Decoded::read(self.scheme, headers)?;
        let event_type = text(headers, header_set.event_type);
        let is_type_in_body = header_set.event_type.is_none();
        // Secrets for other event types are skipped, because each one would hash the body again.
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
            Some(cipher) => cipher.decrypt(body).ok_or(VerifyError::Undecryptable)?,
            None => Cow::Borrowed(body),
        };
        if matches!(self.scheme.rules().handshake, Handshake::Signed | Handshake::Encrypted)
            && let Some(challenge) = Challenge::read(&body)
        {
            if !signer.accepts_token(&challenge)
                && !matching.any(|other| other.accepts_token(&challenge))
            {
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
        let event_id = text(headers, header_set.event_id);
        Ok(Received::Event(Event { body, event_id, event_type, bound_event_type }))
    }
}

impl Signer {
    fn accepts_token(&self, challenge: &Challenge) -> bool {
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
