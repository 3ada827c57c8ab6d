//! An endpoint's custom headers.

use crate::Invalid;
use crate::secret::Secret;
use http::{HeaderName, HeaderValue};
use std::collections::{BTreeMap, HashSet};

const MAX_HEADERS: usize = 32;
const MAX_TOTAL_LEN: usize = 16 * 1024;

const FRAMING: [&str; 12] = [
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
const PROFILE_PREFIX: &str = "x-open-";
const OF_PROFILES: [&str; 4] =
    ["webhook-id", "webhook-signature", "webhook-timestamp", "x-wk-signature"];

/// Whether Hookpost sets this header on requests of any profile.
pub fn is_reserved_header(name: &HeaderName) -> bool {
    FRAMING.contains(&name.as_str()) || name.as_str().starts_with("hookpost-")
}

/// Whether Hookpost sets this header on requests of some built-in profile.
pub(crate) fn is_of_a_profile(name: &str) -> bool {
    OF_PROFILES.contains(&name) || name.starts_with(PROFILE_PREFIX)
}

/// Names and values that are known to be fit for the wire.
#[derive(Debug, Clone, Default)]
pub struct CustomHeaders(BTreeMap<String, Secret>);

impl PartialEq for CustomHeaders {
    fn eq(&self, other: &Self) -> bool {
        let exposed = |(name, value)| (name, Secret::expose(value));
        self.iter().map(exposed).eq(other.iter().map(exposed))
    }
}

impl CustomHeaders {
    /// Checks headers as a user gave them. A mask stands for the value in `saved`.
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
                    Invalid::new(format!("must give the value of {name} again, not its mask"))
                })?;
            }
            total_len += name.len() + value.expose().len();
            if headers.len() == MAX_HEADERS || total_len > MAX_TOTAL_LEN {
                return Err(Invalid::new(format!(
                    "must be at most {MAX_HEADERS} headers, of {MAX_TOTAL_LEN} bytes in all"
                )));
            }
            if !seen.insert(check(name, &value)?) {
                return Err(Invalid::new(format!("names {name} twice")));
            }
            headers.insert(name.to_owned(), value);
        }
        Ok(Self(headers))
    }

    pub fn get(&self, name: &str) -> Option<&Secret> {
        self.iter().find(|(own, _)| own.eq_ignore_ascii_case(name)).map(|(_, value)| value)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &Secret)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

fn check(name: &str, value: &Secret) -> Result<HeaderName, Invalid> {
    // A bad name is not repeated: it may be a whole `Name: secret` line.
    let parsed: HeaderName = name.parse().map_err(|_| {
        Invalid::new("must have names of letters, digits and hyphens, such as X-Api-Key")
    })?;
    if is_reserved_header(&parsed) || is_of_a_profile(parsed.as_str()) {
        return Err(Invalid::new(format!("can't set {name}, which Hookpost sets itself")));
    }
    if HeaderValue::from_str(value.expose()).is_err() {
        return Err(Invalid::new(format!("must give {name} one line, with no control character")));
    }
    Ok(parsed)
}
