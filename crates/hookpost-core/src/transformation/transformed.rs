//! The result of a transformation, and what the log keeps of it.

use crate::headers::{JSON_CONTENT_TYPE, is_profile_header, is_reserved_header};
use crate::secret::Secret;
use crate::signing::ProfileHeaders;
use bytes::Bytes;
use http::header::{CONTENT_ENCODING, CONTENT_TYPE};
use http::{HeaderMap, HeaderName, HeaderValue};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

const KEPT_BODY_LEN: usize = 16 << 10;
const MAX_HEADERS: usize = 64;
const MAX_HEADERS_LEN: usize = 8 << 10;

/// What a transformation has made of an event.
#[derive(Debug, Clone)]
pub struct Transformed {
    /// The bytes to sign and send.
    pub body: Bytes,
    /// The headers to set, or to remove if there is no value.
    headers: Vec<(HeaderName, Option<HeaderValue>)>,
    ignored: Vec<String>,
}

/// What a transformation made of the event.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = TransformedRequest)]
pub struct LoggedRequest {
    /// The first 16 KiB of the body.
    pub body: String,
    /// The length of the whole body, in bytes.
    pub body_length: usize,
    /// The headers that the transformation set. In the log, their values are masked, except for
    /// `content-type`.
    pub headers: BTreeMap<String, String>,
    /// What the script set to no effect: `url`, `method`, or a header that Hookpost sets itself.
    pub ignored: Vec<String>,
}

/// The JSON of a [`LoggedRequest`], which is a storage format.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct EncodedRequest(pub String);

impl EncodedRequest {
    /// Returns `None` if the stored text is damaged.
    pub fn decode(&self) -> Option<LoggedRequest> {
        serde_json::from_str(&self.0).ok()
    }
}

impl Transformed {
    /// Sends the event's own body.
    pub fn unchanged(body: Bytes) -> Self {
        Self { body, headers: Vec::new(), ignored: Vec::new() }
    }

    /// Sends another body with the event's content type. It is not compressed, even if the event's
    /// own was.
    pub fn text(body: Bytes) -> Self {
        Self { headers: vec![(CONTENT_ENCODING, None)], ..Self::unchanged(body) }
    }

    /// Sends another body as JSON.
    pub fn json(body: Bytes) -> Self {
        let mut transformed = Self::text(body);
        transformed.headers.push((CONTENT_TYPE, Some(HeaderValue::from_static(JSON_CONTENT_TYPE))));
        transformed
    }

    /// Notes the fields that a script has set to no effect.
    pub fn ignoring(mut self, fields: &[String]) -> Self {
        let known = ["url", "method"].map(String::from);
        self.ignored.extend(known.into_iter().filter(|field| fields.contains(field)));
        self
    }

    /// Sets or removes the headers that a script has asked for, except those that Hookpost or the
    /// endpoint's profile sets. It fails for a header that is not valid.
    pub fn with_headers(
        mut self,
        headers: impl IntoIterator<Item = (String, Option<String>)>,
        signed: Option<&ProfileHeaders>,
    ) -> Result<Self, String> {
        let mut total_len = 0;
        for (index, (spelled, value)) in headers.into_iter().enumerate() {
            total_len += spelled.len() + value.as_ref().map_or(0, String::len);
            if index >= MAX_HEADERS || total_len > MAX_HEADERS_LEN {
                return Err(format!(
                    "it may set at most {MAX_HEADERS} headers, with {MAX_HEADERS_LEN} bytes in total"
                ));
            }
            let name: HeaderName = spelled.parse().map_err(
                |_| "a header's name must have only letters, digits and hyphens, such as X-Api-Key",
            )?;
            let is_signed = signed.is_some_and(|it| it.names().any(|own| name == own.as_str()));
            let is_reserved = is_reserved_header(&name) && name != CONTENT_TYPE;
            if is_signed || is_reserved || is_profile_header(name.as_str()) {
                self.ignored.extend(value.map(|_| name.to_string()));
                continue;
            }
            let value = value.map(|it| HeaderValue::from_bytes(it.as_bytes())).transpose().map_err(|_| {
                format!(
                    "the value of the header {name} must be one line, with no control characters"
                )
            })?;
            // A script that respells a name has removed one spelling, and set the other.
            if value.is_some() || self.headers.iter().all(|(set, _)| *set != name) {
                self.headers.retain(|(set, _)| *set != name);
                self.headers.push((name, value));
            }
        }
        Ok(self)
    }

    /// Describes it in full, for the person who is writing the transformation.
    pub fn describe(&self) -> LoggedRequest {
        self.describe_with(|_, value| value)
    }

    /// Describes it for the log. A script's headers often have credentials, so they are masked.
    pub fn for_log(&self) -> EncodedRequest {
        let logged = self.describe_with(|name, value| {
            if name == CONTENT_TYPE { value } else { Secret::new(value).masked() }
        });
        EncodedRequest(serde_json::to_string(&logged).expect("text is valid JSON"))
    }

    /// Returns the headers that it sets, apart from those whose values are not text.
    pub fn headers(&self) -> impl Iterator<Item = (&str, &str)> {
        self.headers
            .iter()
            .filter_map(|(name, value)| Some((name.as_str(), value.as_ref()?.to_str().ok()?)))
    }

    pub(crate) fn sets(&self, name: &HeaderName) -> bool {
        self.headers.iter().any(|(own, _)| own == name)
    }

    pub(crate) fn apply_to(&self, headers: &mut HeaderMap) {
        for (name, value) in &self.headers {
            match value {
                Some(value) => headers.insert(name, value.clone()),
                None => headers.remove(name),
            };
        }
    }

    fn describe_with(&self, show: impl Fn(&HeaderName, String) -> String) -> LoggedRequest {
        let set = self.headers.iter().filter_map(|(name, value)| {
            let value = String::from_utf8_lossy(value.as_ref()?.as_bytes()).into();
            Some((name.to_string(), show(name, value)))
        });
        LoggedRequest {
            body: String::from_utf8_lossy(&self.body[..self.body.len().min(KEPT_BODY_LEN)]).into(),
            body_length: self.body.len(),
            headers: set.collect(),
            ignored: self.ignored.clone(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::profile::Profile;

    fn with(headers: &[(&str, Option<&str>)]) -> Result<Transformed, String> {
        let mut signed = Profile::wk().signing.headers;
        signed.signature = "X-Custom-Signature".into();
        let headers = headers.iter().map(|(name, value)| (name.to_string(), value.map(Into::into)));
        Transformed::json("{}".into()).with_headers(headers, Some(&signed))
    }

    #[test]
    fn a_script_cannot_set_the_host_the_framing_or_a_signature() {
        let names = "Host content-length Transfer-Encoding webhook-signature Webhook-Id \
                     X-Open-Timestamp x-wk-signature x-custom-signature hookpost-source-id";
        for name in names.split_whitespace() {
            let described = with(&[(name, Some("x"))]).unwrap().describe();
            assert_eq!(Vec::from_iter(described.headers.keys()), ["content-type"]);
            assert_eq!(described.ignored, [name.to_lowercase()]);
        }
        assert_eq!(with(&[("x-a", Some("José"))]).unwrap().describe().headers["x-a"], "José");
        assert!(with(&[("x-a", Some("1\r\nhost: other"))]).unwrap_err().contains("one line"));
        assert!(with(&[("x-a: 1\r\nhost", Some("other"))]).unwrap_err().contains("name"));
        assert!(with(&[("x-a", Some(&"a".repeat(9000)))]).unwrap_err().contains("8192 bytes"));
    }

    #[test]
    fn the_log_masks_a_scripts_headers() {
        let headers =
            [("X-Key", Some("0123456789")), ("x-key", None), ("Content-Type", Some("text/plain"))];
        assert_eq!(
            with(&headers).unwrap().for_log().0,
            r#"{"body":"{}","bodyLength":2,"headers":{"content-type":"text/plain","x-key":"****6789"},"ignored":[]}"#
        );
    }
}
