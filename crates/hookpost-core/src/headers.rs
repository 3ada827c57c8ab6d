//! An endpoint's custom headers, and the header names that Hookpost reserves for itself.

use crate::secret::Secret;
use crate::text::Invalid;
use http::{HeaderName, HeaderValue};
use std::collections::{BTreeMap, HashSet};

/// The `Content-Type` of every request, except one that forwards an inbound event.
pub const JSON_CONTENT_TYPE: &str = "application/json; charset=UTF-8";
pub(crate) const AGENT: &str = concat!("hookpost/", env!("CARGO_PKG_VERSION"));
const MAX_HEADERS: usize = 32;
const MAX_TOTAL_LEN: usize = 16 * 1024;

const RESERVED: [&str; 12] = [
    "connection",
    "content-encoding",
    "content-length",
    "content-type",
    "expect",
    "host",
    "keep-alive",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
    "user-agent",
];
const CREDENTIAL_HEADERS: [&str; 6] = [
    "authorization",
    "proxy-authenticate",
    "proxy-authorization",
    "www-authenticate",
    "x-api-key",
    "x-auth-token",
];
const PROFILE_PREFIX: &str = "x-open-";
const PROFILE_HEADERS: [&str; 4] =
    ["webhook-id", "webhook-signature", "webhook-timestamp", "x-wk-signature"];

/// Returns whether a header is reserved in every profile, because it controls the HTTP exchange or
/// Hookpost sets it.
pub fn is_reserved_header(name: &HeaderName) -> bool {
    is_reserved_name(name.as_str())
}

/// Like [`is_reserved_header`], for a name in lower case.
pub(crate) fn is_reserved_name(name: &str) -> bool {
    RESERVED.contains(&name) || name.starts_with("hookpost-")
}

/// Returns whether one of the built-in profiles uses this header. `name` is in lower case.
pub(crate) fn is_profile_header(name: &str) -> bool {
    PROFILE_HEADERS.contains(&name) || name.starts_with(PROFILE_PREFIX)
}

/// Returns whether this is one of the usual headers for a credential, in any letter case.
pub fn is_credential_header(name: &str) -> bool {
    CREDENTIAL_HEADERS.iter().any(|known| known.eq_ignore_ascii_case(name))
}

/// Makes the first letter of each word of a header's name upper case.
pub fn to_title_case(name: &mut [u8]) {
    let words = name.split_mut(|&byte| byte == b'-');
    words.filter_map(<[u8]>::first_mut).for_each(u8::make_ascii_uppercase);
}

/// Headers that are valid in HTTP and not reserved. Their values often contain credentials, so all
/// are treated as secrets.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct CustomHeaders(BTreeMap<String, Secret>);

impl CustomHeaders {
    /// Checks the headers that a user sent. A masked value such as `****abcd` is replaced by the
    /// value of the same header in `saved`.
    pub fn new(
        given: impl IntoIterator<Item = (String, Secret)>,
        saved: &CustomHeaders,
    ) -> Result<Self, Invalid> {
        let mut headers = BTreeMap::new();
        let mut seen = HashSet::new();
        let mut total_len = 0;
        for (name, value) in given {
            let (name, mut value) = (name.trim(), Secret::new(value.expose().trim()));
            if value.is_mask() {
                value = saved.get(name).cloned().ok_or_else(|| {
                    Invalid::new(format!("has a masked value for {name}, but no value is saved for that header; send the real value"))
                })?;
            }
            total_len += name.len() + value.expose().len();
            if headers.len() == MAX_HEADERS || total_len > MAX_TOTAL_LEN {
                return Err(Invalid::new(format!(
                    "must have at most {MAX_HEADERS} headers, and at most {MAX_TOTAL_LEN} bytes in total"
                )));
            }
            if !seen.insert(check(name, &value)?) {
                return Err(Invalid::new(format!("names {name} twice")));
            }
            headers.insert(name.to_owned(), value);
        }
        Ok(Self(headers))
    }

    /// Returns a header's value, ignoring the letter case of its name.
    pub fn get(&self, name: &str) -> Option<&Secret> {
        self.iter().find(|(own, _)| own.eq_ignore_ascii_case(name)).map(|(_, value)| value)
    }

    /// Returns the headers sorted by name, with the names as the user spelled them.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &Secret)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value))
    }

    /// Returns whether there are no custom headers.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

fn check(name: &str, value: &Secret) -> Result<HeaderName, Invalid> {
    // The message doesn't quote an invalid name, because it may be a whole `Name: secret` line.
    let parsed: HeaderName = name.parse().map_err(|_| {
        Invalid::new("must have names of letters, digits and hyphens, such as X-Api-Key")
    })?;
    if is_reserved_header(&parsed) || is_profile_header(parsed.as_str()) {
        return Err(Invalid::new(format!("can't set {name}, which Hookpost sets itself")));
    }
    if HeaderValue::from_str(value.expose()).is_err() {
        return Err(Invalid::new(format!(
            "must have a value for {name} that is one line of ASCII, with no control characters"
        )));
    }
    Ok(parsed)
}
