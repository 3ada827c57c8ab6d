//! Masks what is often a secret in a URL, for those who may see where it leads but not use it.

use crate::secret::MASK;

/// A shorter part of a path is more likely a word or an id than a token.
const MIN_TOKEN_LEN: usize = 16;

/// Returns whether a part of a path looks random: it is long, and has a digit or both cases.
fn is_token(segment: &str) -> bool {
    let has = |class: fn(&char) -> bool| segment.chars().any(|c| class(&c));
    let is_mixed = has(char::is_ascii_uppercase) && has(char::is_ascii_lowercase);
    segment.len() >= MIN_TOKEN_LEN && (has(char::is_ascii_digit) || is_mixed)
}

/// Splits a URL after its host and port.
fn split_origin(url: &str) -> (&str, &str) {
    let start = url.find("://").map_or(0, |index| index + 3);
    url.split_at(url[start..].find(['/', '?', '#']).map_or(url.len(), |index| start + index))
}

/// Masks what is often a secret in a URL: its user and password, the values of its query, and the
/// parts of its path that look random. A chat service's whole path is masked.
pub fn mask_url(url: &str, is_chat: bool) -> String {
    let (origin, target) = split_origin(url);
    let origin = match origin.split_once("://").zip(origin.rsplit_once('@')) {
        Some(((scheme, _), (_, host))) => format!("{scheme}://{MASK}@{host}"),
        None => origin.into(),
    };
    if is_chat {
        return format!("{origin}/{MASK}");
    }
    let (path, query) =
        target.split_once('?').map_or((target, None), |(path, query)| (path, Some(query)));
    let path = path.split('/').map(|segment| if is_token(segment) { MASK } else { segment });
    let mask_value =
        |pair: &str| pair.split_once('=').map_or(MASK.into(), |(name, _)| format!("{name}={MASK}"));
    let query = query
        .map(|query| format!("?{}", Vec::from_iter(query.split('&').map(mask_value)).join("&")));
    origin + &Vec::from_iter(path).join("/") + &query.unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::mask_url;

    #[test]
    fn a_url_keeps_only_what_is_unlikely_to_be_a_secret() {
        for (url, masked) in [
            (
                "https://example.com/v2/webhooks/order-notifications",
                "https://example.com/v2/webhooks/order-notifications",
            ),
            ("https://example.com?code=abc&x=1&bare", "https://example.com?code=****&x=****&****"),
            ("https://key@example.com:8443/a@b", "https://****@example.com:8443/a@b"),
            (
                "https://example.com/T01/B02/abcdefghIJKLMNOPqrstuvwx",
                "https://example.com/T01/B02/****",
            ),
        ] {
            assert_eq!(mask_url(url, false), masked);
        }
        assert_eq!(mask_url("https://example.com/short?key=1", true), "https://example.com/****");
    }
}
