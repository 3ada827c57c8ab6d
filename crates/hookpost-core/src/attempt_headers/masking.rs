//! Decides which headers are credentials, and what the log shows in their place.

use crate::headers::{CustomHeaders, is_profile_header, is_reserved_name};
use crate::secret::{MASK, Secret};
use crate::sender_headers::is_secret;
use crate::transformation::Transformed;
use base64::prelude::{BASE64_STANDARD, Engine};
use http::header::AUTHORIZATION;
use http::{HeaderMap, HeaderValue};

/// A shorter value would be found in ordinary words.
const MIN_CREDENTIAL_LEN: usize = 8;

/// Masks the headers of a request that has been sent: `Authorization`, the endpoint's custom
/// headers, and those that its transformation has set.
pub fn mask_request(
    request: &mut HeaderMap,
    custom: &CustomHeaders,
    transformed: Option<&Transformed>,
) {
    for (name, value) in request {
        let is_set_by_user =
            custom.get(name.as_str()).is_some() || transformed.is_some_and(|it| it.sets(name));
        if name == AUTHORIZATION || is_set_by_user && !is_reserved_name(name.as_str()) {
            // The end of `Basic` credentials is the end of a password.
            let text = value.to_str().ok().filter(|_| name != AUTHORIZATION).unwrap_or_default();
            *value = Secret::new(text).masked().parse().unwrap_or(HeaderValue::from_static(MASK));
        }
    }
}

/// Returns the credentials in a request's headers, which are masked if the receiver repeats them.
pub fn credentials_in<'a>(headers: impl IntoIterator<Item = (&'a str, &'a str)>) -> Vec<Secret> {
    let is_random = |word: &str| {
        let has = |class: fn(&u8) -> bool| word.as_bytes().iter().any(class);
        has(u8::is_ascii_digit) && has(u8::is_ascii_alphabetic) && !word.contains('/')
    };
    let in_header = |(name, value): (&'a str, &'a str)| {
        let name = name.to_ascii_lowercase();
        let (is_cookie, is_named_so) = (name == "cookie", is_secret(&name));
        // The first word of `Bearer TOKEN` is no secret, and a receiver may leave it out.
        let words = value.split(';').filter_map(move |part| match is_cookie {
            true => Some(part.split_once('=')?.1),
            false => part.rsplit(' ').next(),
        });
        let is_own = is_profile_header(&name);
        words.filter(move |word| !is_own && (is_named_so || is_random(word)))
    };
    let basic = |word: &str| {
        let decoded = String::from_utf8(BASE64_STANDARD.decode(word).ok()?).ok()?;
        let (user, password) = decoded.split_once(':')?;
        // Many services take an API key as the user, with no password or a placeholder.
        Some(if password.len() <= 1 { user } else { password }.to_owned())
    };
    let words = headers.into_iter().flat_map(in_header);
    let with_passwords = words.flat_map(|word| [Some(word.to_owned()), basic(word)]).flatten();
    with_passwords.filter(|word| word.len() >= MIN_CREDENTIAL_LEN).map(Secret::new).collect()
}

/// Splits the lines of [`Reply::headers`](crate::response::Reply::headers), and masks credentials.
/// So is a header that repeats one of the endpoint's custom ones.
pub fn response_headers<'a>(
    lines: &'a [u8],
    custom: &'a CustomHeaders,
) -> impl Iterator<Item = (&'a str, &'a [u8])> {
    lines.split(|&byte| byte == b'\n').filter_map(|line| {
        let colon = line.iter().position(|&byte| byte == b':')?;
        let (name, value) = (str::from_utf8(&line[..colon]).ok()?, &line[colon + 1..]);
        let shown = match name {
            "date" | "content-length" | "content-type" | "www-authenticate" => value,
            // A redirect often repeats the query, which may contain a token.
            "location"
                if value
                    .split(|&byte| byte == b'/')
                    .nth(2)
                    .is_some_and(|it| it.contains(&b'@')) =>
            {
                MASK.as_bytes()
            }
            "location" => value.split(|byte| b"?#".contains(byte)).next()?,
            _ if custom.get(name).is_some() => MASK.as_bytes(),
            // Most responses have these, and searching their names costs more than storing them.
            "server" | "connection" | "keep-alive" | "transfer-encoding" | "cache-control" => value,
            _ if is_secret(name) => MASK.as_bytes(),
            _ => value,
        };
        Some((name, shown))
    })
}
