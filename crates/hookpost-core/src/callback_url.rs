//! An endpoint's URL. The same parser is used when a URL is saved and when a request is sent, so
//! the host that is checked is the host that is contacted.

use crate::secret::{MASK, Secret};
use crate::text::Invalid;
use crate::url_masking::mask_url;
use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::percent_decode_str;
use serde::{Deserialize, Deserializer};
use std::fmt;
use std::ops::Range;
use std::str::FromStr;
use url::{Host, Position, Url};

const MAX_URL_LEN: usize = 4096;

/// A valid `http` or `https` URL. It keeps the text that the user typed, and parses it as a browser
/// would.
#[derive(Clone, PartialEq, Eq)]
pub struct CallbackUrl {
    typed: Secret,
    parsed: Url,
}

impl CallbackUrl {
    /// Returns the text as it was typed, including any password. Store it only encrypted.
    pub fn typed(&self) -> &Secret {
        &self.typed
    }

    /// Returns the text as it was typed, with any password replaced by [`MASK`].
    pub fn masked(&self) -> String {
        let mut text = self.typed.expose().to_owned();
        if let Some(password) = self.password_range() {
            text.replace_range(password, MASK);
        }
        text
    }

    /// If this URL's password is [`MASK`], replaces it with the password of `saved`. It fails
    /// unless `saved` has a password and the same host, so a password is never sent to another
    /// host. Other masks are accepted only if the URL is `saved`, as a reader is shown it.
    pub fn unmasked(self, saved: Option<&CallbackUrl>) -> Result<Self, Invalid> {
        let mut parts = self.request_target().split(['/', '?', '&', '=']);
        if self.parsed.username() == MASK || parts.any(|part| part == MASK) {
            let is_shown = |saved: &&Self| {
                [saved.masked(), mask_url(&saved.masked(), false)].contains(&self.masked())
            };
            let rule = "has a part that is masked with ****; send the real URL";
            return saved.filter(is_shown).cloned().ok_or_else(|| Invalid::new(rule));
        }
        let Some(mask) = self.password_range().filter(|_| self.parsed.password() == Some(MASK))
        else {
            return Ok(self);
        };
        let password = saved
            .filter(|saved| saved.host() == self.host())
            .and_then(|saved| Some(&saved.typed.expose()[saved.password_range()?]))
            .ok_or_else(|| {
                Invalid::new(
                    "has a masked password, but no password is saved for that host; send the real password",
                )
            })?;
        let mut text = self.typed.expose().to_owned();
        text.replace_range(mask, password);
        text.parse()
    }

    /// Returns true for `https`, and false for `http`.
    pub fn is_https(&self) -> bool {
        self.parsed.scheme() == "https"
    }

    /// Returns the domain name, in ASCII and lower case, or the IP address.
    pub fn host(&self) -> Host<&str> {
        self.parsed.host().expect("http and https URLs have a host")
    }

    /// Returns the URL's port, or the default port of its scheme.
    pub fn port(&self) -> u16 {
        self.parsed.port_or_known_default().expect("http and https have default ports")
    }

    /// Returns the value for the `Host` header.
    pub fn authority(&self) -> &str {
        &self.parsed[Position::BeforeHost..Position::AfterPort]
    }

    /// Returns the path and the query, percent-encoded as they are sent.
    pub fn request_target(&self) -> &str {
        &self.parsed[Position::BeforePath..Position::AfterQuery]
    }

    /// Returns the value for the `Authorization` header, if the URL has `user:password@`.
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

    /// Finds the password in the typed text. The parser doesn't report its position.
    fn password_range(&self) -> Option<Range<usize>> {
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

/// Paths and queries often contain tokens, so only the host and port are shown.
impl fmt::Debug for CallbackUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "CallbackUrl({})", self.authority())
    }
}
