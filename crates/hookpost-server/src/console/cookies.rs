//! Reads and writes the console's cookies. The portal uses no cookies.

use axum::response::Response;
use cookie::time::Duration;
use cookie::{Cookie, SameSite};
use hookpost_core::secret::Secret;
use http::header::{COOKIE, SET_COOKIE};
use http::{HeaderMap, HeaderValue};

pub const SESSION: &str = "hookpost_session";
pub const DEVICE: &str = "hookpost_device";
pub const SSO: &str = "hookpost_sso";
pub const LANGUAGE: &str = "hookpost_language";
pub const TENANT: &str = "hookpost_tenant";
/// The console's script sets this one.
pub const TIME_ZONE: &str = "hookpost_time_zone";

pub fn read(headers: &HeaderMap, name: &str) -> Option<String> {
    let lines = headers.get_all(COOKIE).into_iter();
    // Another program on this host may have set a cookie that is not ASCII.
    let lines = lines.map(|line| String::from_utf8_lossy(line.as_bytes()));
    let mut cookies = lines.flat_map(Cookie::split_parse_encoded).flatten();
    cookies.find(|cookie| cookie.name() == name).map(|cookie| cookie.value().into())
}

pub struct SetCookie(Cookie<'static>);

impl SetCookie {
    /// Uses `SameSite=Lax`, so that a user who follows a link from a chat or a ticket is signed in.
    fn new(name: &'static str, value: &str) -> Self {
        let cookie = Cookie::build((name, value.to_owned())).path("/").http_only(true);
        Self(cookie.same_site(SameSite::Lax).build())
    }

    pub fn persistent(name: &'static str, value: &str) -> Self {
        let mut cookie = Self::new(name, value);
        cookie.0.set_max_age(Duration::days(365));
        cookie
    }

    /// Creates the session cookie. It lasts until the browser is closed or the token expires.
    pub fn session(token: &Secret, over_https: bool) -> Self {
        let mut cookie = Self::new(SESSION, token.expose());
        cookie.0.set_secure(over_https);
        cookie
    }

    /// Creates the cookie that marks a known device. It is kept after signing out, and is sent only
    /// to the sign-in page.
    pub fn device(proof: &Secret, over_https: bool) -> Self {
        let mut cookie = Self::persistent(DEVICE, proof.expose());
        cookie.0.set_path("/sign-in");
        cookie.0.set_secure(over_https);
        cookie
    }

    /// Creates the cookie that a browser keeps while it is at the single sign-on provider. An empty
    /// value removes it.
    pub fn sso(value: &str, over_https: bool) -> Self {
        let mut cookie = Self::new(SSO, value);
        cookie.0.set_path("/sign-in");
        cookie.0.set_secure(over_https);
        cookie.0.set_max_age(Duration::minutes(if value.is_empty() { 0 } else { 30 }));
        cookie
    }

    /// Creates a cookie that removes the session cookie.
    pub fn no_session() -> Self {
        let mut cookie = Self::new(SESSION, "");
        cookie.0.make_removal();
        cookie
    }

    pub fn add_to(self, response: &mut Response) {
        let value = HeaderValue::try_from(self.0.encoded().to_string());
        response.headers_mut().append(SET_COOKIE, value.expect("it is percent-encoded"));
    }
}
