//! The types of the settings' values. Each is parsed in the same way from a flag, an environment
//! variable and the config file.

use clap::ValueEnum;
use hookpost_core::time::Interval;
use ipnet::IpNet;
use serde::Deserialize;
use std::net::{IpAddr, SocketAddr, ToSocketAddrs};
use std::time::Duration;
use url::Url;

/// The least severe level that is logged.
#[derive(Debug, Clone, Copy, ValueEnum, Deserialize)]
#[serde(try_from = "String")]
#[allow(missing_docs, reason = "comments on the variants would lengthen --help")]
pub enum LogLevel {
    Error,
    Warn,
    Info,
}

/// The format of the log's lines.
#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum, Deserialize)]
#[serde(try_from = "String")]
#[allow(missing_docs, reason = "comments on the variants would lengthen --help")]
pub enum LogFormat {
    Text,
    Json,
}

/// An address and a port to listen on. A host name is resolved when it is parsed, to an IPv4
/// address if it has one.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(try_from = "String")]
pub struct ListenAddress(pub SocketAddr);

/// A duration of at least one second.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(try_from = "String")]
pub struct Period(pub Duration);

/// A CIDR range, or one address.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(try_from = "String")]
pub struct Network(pub IpNet);

/// An HTTP or HTTPS URL that a path can be appended to. It has no trailing slash.
#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "String")]
pub struct PublicUrl(pub String);

/// A scheme, a host and a port, as a browser writes them in an `Origin` header.
#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "String")]
pub struct WebOrigin(pub String);

/// Implements `FromStr` for clap and `TryFrom<String>` for serde, from an error message and a
/// function that parses trimmed text.
macro_rules! parsed_from_text {
    ($name:ident, $message:literal, $parse:expr) => {
        impl std::str::FromStr for $name {
            type Err = &'static str;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                let parse: fn(&str) -> Option<Self> = $parse;
                parse(text.trim()).ok_or($message)
            }
        }

        impl TryFrom<String> for $name {
            type Error = &'static str;

            fn try_from(text: String) -> Result<Self, &'static str> {
                text.parse()
            }
        }
    };
}

parsed_from_text!(LogLevel, "must be error, warn or info", variant);
parsed_from_text!(LogFormat, "must be text or json", variant);

parsed_from_text!(ListenAddress, "must be an address and a port, such as 0.0.0.0:8070", |text| {
    text.to_socket_addrs().ok()?.min_by_key(SocketAddr::is_ipv6).map(Self)
});

parsed_from_text!(Period, "must be a duration of at least a second, such as 30d or 12h", |text| {
    let Interval(length) = text.parse().ok()?;
    (length.as_secs() > 0).then_some(Self(length))
});

parsed_from_text!(Network, "must be a network such as 10.0.0.0/8, or one address", |text| {
    text.parse().ok().or_else(|| text.parse::<IpAddr>().ok().map(IpNet::from)).map(Self)
});

parsed_from_text!(
    PublicUrl,
    "must be a URL such as https://hooks.example.com, with no query",
    |text| {
        let url = http_url(text)?;
        let is_bare = url.query().is_none() && url.fragment().is_none() && url.password().is_none();
        is_bare.then(|| Self(url.as_str().trim_end_matches('/').into()))
    }
);

parsed_from_text!(
    WebOrigin,
    "must be an origin such as https://app.example.com, with no path",
    |text| {
        let url = http_url(text)?;
        let origin = url.origin().ascii_serialization();
        // These characters would end the origin in a Content-Security-Policy header.
        let is_safe = !origin.contains([';', ',', '\'']);
        (is_safe && url.as_str() == format!("{origin}/")).then_some(Self(origin))
    }
);

/// Parses the name of an enum's variant, in upper or lower case.
fn variant<T: ValueEnum>(text: &str) -> Option<T> {
    T::from_str(text, true).ok()
}

fn http_url(text: &str) -> Option<Url> {
    Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"))
}
