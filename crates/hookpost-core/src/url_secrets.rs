//! Keeps the secrets in a URL out of the log when a receiver repeats them, as a redirect or a "not
//! found" page often does.

use crate::callback_url::CallbackUrl;
use crate::delivery::{KEPT_HEADERS_LEN, KEPT_REPLY_LEN};
use crate::response::Reply;
use crate::secret::{MASK, Secret};
use percent_encoding::percent_decode_str;
use std::collections::HashSet;
use url::form_urlencoded;

/// A shorter part of a URL is more likely a word, such as `webhooks`, than a secret.
const MIN_SECRET_LEN: usize = 12;
/// The start of a secret is masked if more than this much of it is left.
const MIN_CUT_LEN: usize = 4;

/// The parts of a URL's path and query that are long enough to be secrets, as they are sent
/// and as a receiver decodes them.
pub struct UrlSecrets(Vec<Secret>);

impl UrlSecrets {
    /// Collects the possible secrets of a URL.
    pub fn of(url: &CallbackUrl) -> Self {
        let target = url.request_target();
        // A short secret can only be recognized together with the text around it, so successively
        // larger parts are added too.
        let parts = (target.split(['/', '?', '&', '=']))
            .chain(target.split(['?', '&']))
            .chain(target.split('?'))
            .chain([target]);
        let mut spellings: Vec<_> = parts
            .flat_map(|part| [part.into(), percent_decode_str(part).decode_utf8_lossy()])
            .filter(|part| part.len() >= MIN_SECRET_LEN)
            .collect();
        let mut seen = HashSet::new();
        spellings.retain(|part| seen.insert(part.clone()));
        Self(spellings.into_iter().map(Secret::new).collect())
    }

    /// Treats these as secrets too, however short they are, and also as JSON or a URL escapes them.
    pub fn and(&self, others: impl IntoIterator<Item = Secret>) -> Self {
        let spell = |secret: Secret| {
            let in_url = form_urlencoded::byte_serialize(secret.expose().as_bytes());
            let escaped = [secret.expose().replace('/', "\\/"), in_url.collect()];
            escaped.map(Secret::new).into_iter().chain([secret])
        };
        // Masking a mask again would multiply the text's length each time.
        let mut seen = HashSet::new();
        let others = others.into_iter().filter(|it| !it.expose().trim_matches('*').is_empty());
        let secrets = others.flat_map(spell).chain(self.0.iter().cloned());
        Self(secrets.filter(|it| seen.insert(it.expose().to_owned())).collect())
    }

    /// Returns the text with each secret replaced by [`MASK`], or `None` if it contains no secret.
    pub fn mask(&self, text: &[u8]) -> Option<String> {
        self.0.iter().fold(None, |masked: Option<String>, secret| {
            let text = String::from_utf8_lossy(masked.as_ref().map_or(text, String::as_bytes));
            let secret = secret.expose();
            text.contains(secret).then(|| text.replace(secret, MASK)).or(masked)
        })
    }

    /// Masks the secrets in a response's body and in its headers.
    pub fn mask_reply(&self, reply: Reply) -> Reply {
        let is_cut = reply.body.len() >= KEPT_REPLY_LEN;
        let mut body = self.mask(&reply.body).map_or(reply.body, Into::into);
        if is_cut && let Some(start) = self.cut_secret_in(&body) {
            body = [&body[..start], MASK.as_bytes()].concat().into();
        }
        // A secret can be shorter than its mask.
        body.truncate(KEPT_REPLY_LEN);
        let mut headers = self.mask(&reply.headers).map_or(reply.headers, Into::into);
        if headers.len() > KEPT_HEADERS_LEN {
            let last_break = headers[..KEPT_HEADERS_LEN].iter().rposition(|&byte| byte == b'\n');
            headers.truncate(last_break.map_or(0, |index| index + 1));
        }
        Reply {
            body,
            location: reply
                .location
                .map(|location| self.mask(location.as_bytes()).unwrap_or(location)),
            headers,
            ..reply
        }
    }

    /// Returns where a secret starts that the end of the text has cut short.
    fn cut_secret_in(&self, text: &[u8]) -> Option<usize> {
        let start_of = |secret: &Secret| {
            let secret = secret.expose().as_bytes();
            let mut starts =
                text.len().saturating_sub(secret.len())..text.len().saturating_sub(MIN_CUT_LEN);
            starts.find(|&start| secret.starts_with(&text[start..]))
        };
        self.0.iter().filter_map(start_of).min()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_long_parts_of_a_url_are_masked() {
        let url = "https://example.com/webhooks/T0123456789abc?v=2&token=0123456789abcdef";
        let secrets = UrlSecrets::of(&url.parse().unwrap());
        assert_eq!(
            secrets.mask(b"Cannot POST /webhooks/T0123456789abc?token=0123456789abcdef").unwrap(),
            "Cannot POST /webhooks/****?token=****"
        );
        assert_eq!(secrets.mask(b"\xff no such webhooks"), None);

        let secrets = UrlSecrets::of(&"https://example.com/?s=abcDEF%2Bxyz%2F789".parse().unwrap());
        assert_eq!(secrets.mask(b"abcDEF%2Bxyz%2F789 abcDEF+xyz/789").unwrap(), "**** ****");
    }

    #[test]
    fn a_token_is_masked_when_it_is_escaped_or_cut_short() {
        let secrets = UrlSecrets(Vec::new()).and([Secret::new("token/of+mine")]);
        let mask =
            |body: String| secrets.mask_reply(Reply { body: body.into(), ..Reply::default() }).body;
        assert_eq!(mask(r"token\/of+mine token%2Fof%2Bmine".into()), "**** ****");
        let filler = "x".repeat(KEPT_REPLY_LEN - 10);
        assert_eq!(mask(format!("{filler}token/of+m")), format!("{filler}****"));
    }

    #[test]
    fn masking_never_grows_a_reply_beyond_what_the_log_keeps() {
        let secrets = UrlSecrets(Vec::new()).and(["a", "*", ""].map(Secret::new));
        let (body, headers) = ("a".repeat(KEPT_REPLY_LEN), "x:a\n".repeat(KEPT_HEADERS_LEN / 4));
        let reply = Reply { body: body.into(), headers: headers.into(), ..Reply::default() };
        let masked = secrets.mask_reply(reply);
        assert_eq!(masked.body, "*".repeat(KEPT_REPLY_LEN));
        assert_eq!(masked.headers, "x:****\n".repeat(KEPT_HEADERS_LEN / 7));
    }

    #[test]
    fn a_short_secret_is_masked_with_the_text_around_it() {
        for (target, masked) in [
            ("/hooks/s3cret42", "Cannot POST ****"),
            ("/hook?v=2&token=s3cret42", "Cannot POST /hook?v=2&****"),
            ("/hook?k=s3cret", "Cannot POST ****"),
        ] {
            let secrets = UrlSecrets::of(&format!("https://example.com{target}").parse().unwrap());
            assert_eq!(secrets.mask(format!("Cannot POST {target}").as_bytes()).unwrap(), masked);
        }
    }
}
