//! Selects the headers of an inbound request that describe its event, such as the shop that it is
//! from. They are stored and forwarded with the event.
//!
//! Credentials, signatures and headers that proxies add are never kept, and a sender's header never
//! overrides one that Hookpost or the endpoint sets.

use crate::headers::{is_profile_header, is_reserved_name};
use bytes::Bytes;
use hookpost_verify::{Definition, Request};
use http::header::{CONNECTION, CONTENT_ENCODING};
use http::{HeaderMap, HeaderName, HeaderValue};
use std::borrow::Cow;
use std::collections::BTreeMap;

/// Web servers reject a request whose headers are much larger, so the event would not arrive.
const MAX_TOTAL_LEN: usize = 8 << 10;
const MAX_HEADERS: usize = 50;

/// A header whose name contains one of these is taken to be a credential or a signature.
const SECRET_PARTS: &[&str] = &[
    "authenticat",
    "authoriz",
    "bearer",
    "cookie",
    "credential",
    "hmac",
    "passw",
    "secret",
    "session",
    "signature",
    "token",
];
/// So is a header whose name has one of these words between its hyphens, or a word with one of the
/// endings below.
const SECRET_WORDS: &[&str] = &["cert", "jwt", "pass", "pwd", "sig", "sign"];
const SECRET_ENDINGS: &[&str] = &["auth", "key"];
const NOT_SECRET: &[&str] = &["event-key", "idempotency-key"];

/// A name that contains one of these, or has the word `ip`, comes from a proxy.
const PROXY_PARTS: &[&str] = &["forwarded", "proxy"];
/// A header whose name starts with one of these describes the inbound request, not its event.
const TRANSPORT_PREFIXES: &[&str] = &[
    // They would change how the receiver reads the request, or how it answers.
    "accept",
    "content-",
    "digest",
    "http2-settings",
    "if-",
    "range",
    "repr-digest",
    "x-http-method",
    "x-method-override",
    // Standard Webhooks libraries read these before the headers that Hookpost signs.
    "svix-",
    // Proxies add these, and the receiver may trust them as its own proxy's.
    "cdn-loop",
    "cf-",
    "cloudfront-",
    "fastly-",
    "fly-",
    "front-end-https",
    "max-forwards",
    "remote-",
    "ssl-",
    "tailscale-user-",
    "via",
    "x-amzn-",
    "x-appengine-",
    "x-appgw-",
    "x-arr-",
    "x-azure-",
    "x-client-dn",
    "x-client-verify",
    "x-cloud-trace-",
    "x-envoy-",
    "x-goog-iap-",
    "x-host",
    "x-ms-client-principal",
    "x-original-",
    "x-remote-",
    "x-rewrite-url",
    "x-scheme",
    "x-ssl-",
    "x-url-scheme",
];

/// The headers that are kept. The bytes are stored, so their format must not change: one line
/// `name:value` for each header, with the name in lower case.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct SenderHeaders(pub Bytes);

impl SenderHeaders {
    /// Selects the headers that describe the event, up to the limits on their number and size.
    /// `Content-Encoding` is kept too, so a caller that has decompressed the body must remove it
    /// first.
    pub fn of(request: &Request<'_>, scheme: &Definition) -> Self {
        let headers = request.headers;
        let connection = headers.get_all(CONNECTION).iter().filter_map(|value| value.to_str().ok());
        let left_out: Vec<&str> = (connection.flat_map(|value| value.split(',')).map(str::trim))
            .chain(scheme.authentication_headers())
            .collect();
        let own = headers.iter().filter(|(name, _)| {
            !left_out.iter().any(|other| other.eq_ignore_ascii_case(name.as_str()))
                && is_about_the_event(name.as_str())
        });
        let encoding = headers.get_all(CONTENT_ENCODING).iter();
        let encoding = encoding.map(|value| ("content-encoding", value));

        let (mut lines, mut count) = (Vec::new(), 0);
        for (name, value) in encoding.chain(own.map(|(name, value)| (name.as_str(), value))) {
            let line = [name.as_bytes(), b":", value.as_bytes(), b"\n"];
            let length: usize = line.iter().map(|part| part.len()).sum();
            if count < MAX_HEADERS && lines.len() + length <= MAX_TOTAL_LEN {
                lines.reserve(length);
                line.iter().for_each(|part| lines.extend_from_slice(part));
                count += 1;
            }
        }
        Self(lines.into())
    }

    /// Returns the headers in the order in which they were stored.
    pub fn iter(&self) -> impl Iterator<Item = (HeaderName, HeaderValue)> {
        self.0.split(|&byte| byte == b'\n').filter_map(|line| {
            let (name, rest) = line.split_at(line.iter().position(|&byte| byte == b':')?);
            HeaderName::from_bytes(name).ok().zip(HeaderValue::from_bytes(&rest[1..]).ok())
        })
    }

    /// Returns the headers for display. The values of a repeated name are joined by commas.
    pub fn as_text(&self) -> BTreeMap<String, String> {
        let mut texts = BTreeMap::<String, String>::new();
        for (name, value) in self.iter() {
            let value = String::from_utf8_lossy(value.as_bytes());
            let join = |earlier: &mut String| earlier.extend([", ", &value]);
            texts.entry(name.to_string()).and_modify(join).or_insert_with(|| value.to_string());
        }
        texts
    }

    /// Adds the headers whose names `headers` doesn't have yet, so that none overrides Hookpost's
    /// or the endpoint's.
    pub fn add_to(&self, headers: &mut HeaderMap) {
        let is_taken = |name: &HeaderName| {
            let (name, length) = (name.as_str(), name.as_str().len());
            let mut own = headers.keys().map(HeaderName::as_str).filter(|own| own.len() == length);
            own.any(|own| with_hyphens(own) == with_hyphens(name))
        };
        let free: Vec<_> = self.iter().filter(|(name, _)| !is_taken(name)).collect();
        for (name, value) in free {
            headers.append(name, value);
        }
    }
}

/// Many frameworks read `_` in a name as `-`.
fn with_hyphens(name: &str) -> Cow<'_, str> {
    if name.contains('_') { name.replace('_', "-").into() } else { name.into() }
}

/// The cheapest tests come first, because this runs for each header of each request.
fn is_about_the_event(name: &str) -> bool {
    let name = with_hyphens(name);
    // The sender's `User-Agent` is worth showing, although Hookpost's own is the one that is sent.
    let is_reserved = is_profile_header(&name) || is_reserved_name(&name) && name != "user-agent";
    !(is_reserved || is_transport(&name) || is_secret(&name))
}

fn is_transport(name: &str) -> bool {
    let is_prefix = |prefix: &&str| name.bytes().take(prefix.len()).eq(prefix.bytes());
    TRANSPORT_PREFIXES.iter().any(is_prefix)
        || PROXY_PARTS.iter().any(|part| name.contains(part))
        || name.split('-').any(|word| word == "ip")
}

/// Returns whether a header's name, in lower case, suggests a credential or a signature.
pub(crate) fn is_secret(name: &str) -> bool {
    let is_secret_word = |word: &str| {
        SECRET_WORDS.contains(&word) || SECRET_ENDINGS.iter().any(|end| word.ends_with(end))
    };
    SECRET_PARTS.iter().any(|part| name.contains(part))
        || name.split('-').any(is_secret_word) && !NOT_SECRET.iter().any(|end| name.ends_with(end))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn map(pairs: &[(&str, &str)]) -> HeaderMap {
        let value = |text: &str| HeaderValue::from_bytes(text.as_bytes()).unwrap();
        pairs.iter().map(|(name, text)| (name.parse().unwrap(), value(text))).collect()
    }

    fn of(headers: &HeaderMap) -> SenderHeaders {
        SenderHeaders::of(&Request::post(headers, b""), &hookpost_verify::Scheme::Slack.into())
    }

    fn kept(pairs: &[(&str, &str)]) -> Vec<String> {
        of(&map(pairs)).iter().map(|(name, _)| name.to_string()).collect()
    }

    #[test]
    fn only_what_is_about_the_event_is_kept() {
        let own = "x-shopify-shop-domain x-github-hook-id x-slack-retry-num idempotency-key \
                   x-author x-event-key user-agent traceparent";
        for name in own.split_whitespace() {
            assert_eq!(kept(&[(name, "1")]), [name]);
        }
        let others = "authorization cookie x-api-key x_api_key x-gitlab-token x-hub-signature \
                      x-shopify-hmac-sha256 x-slack-request-timestamp webhook-id webhook_id svix-id \
                      x-open-event-id hookpost-source-id host te transfer-encoding content-length \
                      accept-encoding proxy proxy-authorization x-forwarded-for forwarded via \
                      x-real-ip cf-connecting-ip x-original-url x-http-method-override \
                      x-accesskey x-basicauth x-oauth x-bearer x-pwd x-api-pass x-sessionid \
                      x-vercel-forwarded-for x-proxyuser-ip do-connecting-ip x-webauth-user";
        for name in others.split_whitespace() {
            assert_eq!(kept(&[(name, "1")]), [""; 0]);
        }
        assert_eq!(kept(&[("connection", "close, X-Hop"), ("x-hop", "1"), ("x-a", "")]), ["x-a"]);
    }

    #[test]
    fn a_header_that_is_too_large_is_left_out_and_the_others_are_kept() {
        assert_eq!(kept(&[("x-a", &"a".repeat(MAX_TOTAL_LEN)), ("x-b", "1")]), ["x-b"]);
        assert_eq!(kept(&[("x-a", "1"); 60]).len(), MAX_HEADERS);
    }

    #[test]
    fn values_are_added_as_they_came_and_override_nothing() {
        let sent = map(&[("x-a", "1:é"), ("x-a", "2"), ("x-b", "sender"), ("x_b", "sender")]);
        let mut headers = map(&[("x-b", "endpoint")]);
        of(&sent).add_to(&mut headers);
        assert_eq!(headers, map(&[("x-b", "endpoint"), ("x-a", "1:é"), ("x-a", "2")]));
    }
}
