//! The one URL parser, for saving and for sending.

use crate::Invalid;
use crate::secret::{MASK, Secret};
use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::percent_decode_str;
use serde::{Deserialize, Deserializer};
use std::fmt;
use std::ops::Range;
use std::str::FromStr;
use url::{Host, Position, Url};

const MAX_URL_LEN: usize = 4096;

/// A URL as it was typed, and as a browser would read it.
#[derive(Clone)]
pub struct CallbackUrl {
    typed: Secret,
    parsed: Url,
}

impl CallbackUrl {
    /// The text with its password, for sealing.
    pub fn typed(&self) -> &Secret {
        &self.typed
    }

    /// The text as it was typed, but for the password.
    pub fn masked(&self) -> String {
        let mut text = self.typed.expose().to_owned();
        if let Some(password) = self.password_place() {
            text.replace_range(password, MASK);
        }
        text
    }

    /// Puts back the password of `saved` where this URL has the mask in its place.
    pub fn unmasked(self, saved: Option<&CallbackUrl>) -> Result<Self, Invalid> {
        let Some(mask) = self.password_place().filter(|_| self.parsed.password() == Some(MASK))
        else {
            return Ok(self);
        };
        let password = saved
            .filter(|saved| saved.host() == self.host())
            .and_then(|saved| Some(&saved.typed.expose()[saved.password_place()?]))
            .ok_or_else(|| {
                Invalid::new(
                    "has a masked password, but none is saved for that host; give it again",
                )
            })?;
        let mut text = self.typed.expose().to_owned();
        text.replace_range(mask, password);
        text.parse()
    }

    pub fn is_https(&self) -> bool {
        self.parsed.scheme() == "https"
    }

    pub fn host(&self) -> Host<&str> {
        self.parsed.host().expect("http and https URLs have a host")
    }

    pub fn port(&self) -> u16 {
        self.parsed.port_or_known_default().expect("http and https have default ports")
    }

    /// The value of the `Host` header.
    pub fn authority(&self) -> &str {
        &self.parsed[Position::BeforeHost..Position::AfterPort]
    }

    /// The path and the query.
    pub fn request_target(&self) -> &str {
        &self.parsed[Position::BeforePath..Position::AfterQuery]
    }

    /// The value of the `Authorization` header that `user:password@` asks for.
    pub fn basic_auth(&self) -> Option<Secret> {
        let (user, password) = (self.parsed.username(), self.parsed.password());
        if user.is_empty() && password.is_none() {
            return None;
        }
        let pair: Vec<u8> = percent_decode_str(user)
            .chain([b':'])
            .chain(percent_decode_str(password.unwrap_or("")))
            .collect();
        Some(Secret::new(format!("Basic {}", BASE64_STANDARD.encode(pair))))
    }

    /// Where the password stands in the typed text, which the parser doesn't report.
    fn password_place(&self) -> Option<Range<usize>> {
        self.parsed.password()?;
        let text = self.typed.expose();
        let rest = text.split_once(':')?.1.trim_start_matches(['/', '\\']);
        let start = text.len() - rest.len();
        let authority = rest.split(['/', '\\', '?', '#']).next()?;
        Some(start + authority.find(':')? + 1..start + authority.rfind('@')?)
    }
}

impl FromStr for CallbackUrl {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let text = text.trim();
        if text.len() > MAX_URL_LEN || text.contains(char::is_control) {
            return Err(Invalid::new(format!("must be one line of at most {MAX_URL_LEN} bytes")));
        }
        let not_a_url = |cause: &dyn fmt::Display| {
            Invalid::new(format!("must be a URL such as https://example.com/hooks ({cause})"))
        };
        let parsed = Url::parse(text).map_err(|error| not_a_url(&error))?;
        if !matches!(parsed.scheme(), "http" | "https") {
            return Err(not_a_url(&"its scheme is not https"));
        }
        let url = Self { typed: Secret::new(text), parsed };
        url.request_target().parse::<http::Uri>().map_err(|error| not_a_url(&error))?;
        Ok(url)
    }
}

impl<'de> Deserialize<'de> for CallbackUrl {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}

/// Paths and queries often hold tokens, so only the host is shown.
impl fmt::Debug for CallbackUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "CallbackUrl({})", self.authority())
    }
}
