//! The settings of `hookpost serve`. Each is a flag, a variable and a key in the config file, in
//! that order of precedence.

use crate::text_file;
use anyhow::{anyhow, ensure};
use bytesize::ByteSize;
use clap::builder::BoolishValueParser;
use hookpost_core::address::AddressPolicy;
use hookpost_core::custom_profile::CustomProfile;
use hookpost_core::event_schema::MAX_JSON_DEPTH;
use hookpost_core::ids::ProfileName;
use hookpost_core::secret::Secret;
use hookpost_core::time::Interval;
use hookpost_service::limits::RequestLimits;
use ipnet::IpNet;
use serde::Deserialize;
use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr, SocketAddr, ToSocketAddrs};
use std::path::{Path, PathBuf};
use std::time::Duration;

pub const DEFAULT_DATA: &str = "./hookpost-data";
pub const DEFAULT_LISTEN: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), 8070);
const DEFAULT_RETENTION: Duration = Duration::from_hours(30 * 24);
const DEFAULT_ALERT_AFTER: Duration = Duration::from_mins(5);
const DEFAULT_CONNECTIONS: usize = 2048;
const LARGEST_SIZE: ByteSize = ByteSize::mib(256);

#[derive(Debug, Default, clap::Args, Deserialize)]
#[serde(deny_unknown_fields)]
#[allow(rustdoc::bare_urls, reason = "these comments are the text of --help")]
pub struct Settings {
    /// A TOML file with any of these settings, named with underscores: allow_http = true
    #[arg(long, env = "HOOKPOST_CONFIG", value_name = "FILE")]
    #[serde(skip)]
    pub config: Option<PathBuf>,

    /// The address to serve on [default: 127.0.0.1:8070]
    #[arg(long, env = "HOOKPOST_LISTEN", value_name = "ADDR")]
    pub listen: Option<ListenAddress>,

    /// The folder of the database, the master key and the admin token [default: ./hookpost-data]
    #[arg(long, env = "HOOKPOST_DATA", value_name = "DIR")]
    pub data: Option<PathBuf>,

    /// A PostgreSQL database in place of the data folder. Any number of nodes may share it
    #[arg(long, env = "HOOKPOST_DATABASE", value_name = "URL", hide_env_values = true)]
    pub database: Option<Secret>,

    /// The same database without the pooler, if --database goes through one in transaction mode
    #[arg(long, env = "HOOKPOST_DATABASE_DIRECT", value_name = "URL", hide_env_values = true)]
    pub database_direct: Option<Secret>,

    /// A file with the database's password
    #[arg(long, env = "HOOKPOST_DATABASE_PASSWORD_FILE", value_name = "FILE")]
    pub database_password_file: Option<PathBuf>,

    /// Allow callbacks to loopback addresses, and plain HTTP both ways
    #[arg(long, env = "HOOKPOST_DEV", value_name = "BOOL", value_parser = BoolishValueParser::new(),
        num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    pub dev: Option<bool>,

    /// Allow callbacks to this network although it is not public (repeatable)
    #[arg(long, env = "HOOKPOST_ALLOW_NET", value_name = "CIDR", value_delimiter = ',')]
    pub allow_net: Option<Vec<Network>>,

    /// Allow callbacks over plain HTTP
    #[arg(long, env = "HOOKPOST_ALLOW_HTTP", value_name = "BOOL", value_parser = BoolishValueParser::new(),
        num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    pub allow_http: Option<bool>,

    /// Trust the certificates in this PEM file as well as the system's
    #[arg(long, env = "HOOKPOST_CA_CERT", value_name = "FILE")]
    pub ca_cert: Option<PathBuf>,

    /// Send through this HTTP proxy, such as http://user:password@proxy.example.com:3128
    #[arg(long, env = "HOOKPOST_PROXY", value_name = "URL", hide_env_values = true)]
    pub proxy: Option<Secret>,

    /// Serve HTTPS with this PEM certificate chain. A renewed one is picked up by itself
    #[arg(long, env = "HOOKPOST_TLS_CERT", value_name = "FILE")]
    pub tls_cert: Option<PathBuf>,

    /// The certificate's private key, in PEM form
    #[arg(long, env = "HOOKPOST_TLS_KEY", value_name = "FILE")]
    pub tls_key: Option<PathBuf>,

    /// Believe X-Forwarded-Proto and X-Forwarded-For from this network (repeatable)
    #[arg(long, env = "HOOKPOST_TRUSTED_PROXY", value_name = "CIDR", value_delimiter = ',')]
    pub trusted_proxy: Option<Vec<Network>>,

    /// The base of the source URLs that are handed out, such as https://hooks.example.com
    #[arg(long, env = "HOOKPOST_PUBLIC_URL", value_name = "URL")]
    pub public_url: Option<PublicUrl>,

    /// Let pages of this origin frame the portal, such as https://app.example.com (repeatable)
    #[arg(long, env = "HOOKPOST_PORTAL_ORIGIN", value_name = "ORIGIN", value_delimiter = ',')]
    pub portal_origin: Option<Vec<WebOrigin>>,

    /// Serve /in/ on this address alone, so that the API need not face the internet
    #[arg(long, env = "HOOKPOST_INBOUND_LISTEN", value_name = "ADDR")]
    pub inbound_listen: Option<ListenAddress>,

    /// The admin token, in place of the generated admin.token
    #[arg(long, env = "HOOKPOST_ADMIN_TOKEN", value_name = "TOKEN", hide_env_values = true)]
    pub admin_token: Option<Secret>,

    /// A file with the admin token
    #[arg(long, env = "HOOKPOST_ADMIN_TOKEN_FILE", value_name = "FILE")]
    pub admin_token_file: Option<PathBuf>,

    /// The master key, 32 bytes in Base64, in place of the generated master.key
    #[arg(long, env = "HOOKPOST_MASTER_KEY", value_name = "KEY", hide_env_values = true)]
    pub master_key: Option<Secret>,

    /// A file with the master key
    #[arg(long, env = "HOOKPOST_MASTER_KEY_FILE", value_name = "FILE")]
    pub master_key_file: Option<PathBuf>,

    /// The largest event, as submitted [default: 1MiB]
    #[arg(long, env = "HOOKPOST_MAX_EVENT_SIZE", value_name = "SIZE")]
    pub max_event_size: Option<ByteSize>,

    /// The largest batch [default: 16MiB]
    #[arg(long, env = "HOOKPOST_MAX_BATCH_SIZE", value_name = "SIZE")]
    pub max_batch_size: Option<ByteSize>,

    /// The most events in a batch [default: 1000]
    #[arg(long, env = "HOOKPOST_MAX_BATCH_EVENTS", value_name = "COUNT")]
    pub max_batch_events: Option<std::num::NonZeroUsize>,

    /// The largest request to a source [default: 25MiB]
    #[arg(long, env = "HOOKPOST_MAX_INBOUND_SIZE", value_name = "SIZE")]
    pub max_inbound_size: Option<ByteSize>,

    /// The most levels that JSON may nest where it is checked against a schema [default: 128]
    #[arg(long, env = "HOOKPOST_MAX_JSON_DEPTH", value_name = "COUNT")]
    pub max_json_depth: Option<usize>,

    /// Only the config file has these, as [profiles.NAME]
    #[arg(skip)]
    #[serde(default)]
    pub profiles: BTreeMap<ProfileName, CustomProfile>,

    /// The most connections on a listener [default: 2048]
    #[arg(long, env = "HOOKPOST_MAX_CONNECTIONS", value_name = "COUNT")]
    pub max_connections: Option<std::num::NonZeroU16>,

    /// The memory that large request bodies may take together [default: 128MiB]
    #[arg(long, env = "HOOKPOST_MAX_BODY_MEMORY", value_name = "SIZE")]
    pub max_body_memory: Option<ByteSize>,

    /// How long the log keeps an event after its last delivery has ended [default: 30d]
    #[arg(long, env = "HOOKPOST_RETENTION", value_name = "DURATION")]
    pub retention: Option<Period>,

    /// Raise an alert when an endpoint has had only failures for this long [default: 5m]
    #[arg(long, env = "HOOKPOST_ALERT_AFTER", value_name = "DURATION")]
    pub alert_after: Option<Period>,

    /// Serve /metrics on this address, over plain HTTP and with no token
    #[arg(long, env = "HOOKPOST_METRICS_LISTEN", value_name = "ADDR")]
    pub metrics_listen: Option<ListenAddress>,

    /// The least severe level that is logged [default: info]
    #[arg(long, env = "HOOKPOST_LOG_LEVEL", value_name = "LEVEL", ignore_case = true)]
    pub log_level: Option<LogLevel>,

    /// How log lines are written to standard error [default: text]
    #[arg(long, env = "HOOKPOST_LOG_FORMAT", value_name = "FORMAT", ignore_case = true)]
    pub log_format: Option<LogFormat>,
}

#[derive(Debug, Clone, Copy, clap::ValueEnum, Deserialize)]
#[serde(try_from = "String")]
pub enum LogLevel {
    Error,
    Warn,
    Info,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum, Deserialize)]
#[serde(try_from = "String")]
pub enum LogFormat {
    Text,
    Json,
}

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(try_from = "String")]
pub struct ListenAddress(pub SocketAddr);

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(try_from = "String")]
pub struct Period(Duration);

/// A CIDR range, or one address.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(try_from = "String")]
pub struct Network(pub IpNet);

/// With no slash at its end.
#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "String")]
pub struct PublicUrl(pub String);

/// A scheme, a host and a port, as a browser spells them.
#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "String")]
pub struct WebOrigin(pub String);

macro_rules! parsed_from_text {
    ($name:ident, $refusal:literal, $parse:expr) => {
        impl std::str::FromStr for $name {
            type Err = &'static str;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                let parse: fn(&str) -> Option<Self> = $parse;
                parse(text.trim()).ok_or($refusal)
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

parsed_from_text!(ListenAddress, "must be an address and a port, such as 0.0.0.0:8070", |text| {
    text.to_socket_addrs().ok()?.min_by_key(SocketAddr::is_ipv6).map(Self)
});
parsed_from_text!(
    PublicUrl,
    "must be a URL such as https://hooks.example.com, with no query",
    |text| {
        let url =
            url::Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"))?;
        let is_bare = url.query().is_none() && url.fragment().is_none() && url.password().is_none();
        is_bare.then(|| Self(url.as_str().trim_end_matches('/').into()))
    }
);
parsed_from_text!(Period, "must be a duration of at least a second, such as 30d or 12h", |text| {
    let Interval(length) = text.parse().ok()?;
    (length.as_secs() > 0).then_some(Self(length))
});
parsed_from_text!(
    WebOrigin,
    "must be an origin such as https://app.example.com, with no path",
    |text| {
        let url =
            url::Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"))?;
        let origin = url.origin().ascii_serialization();
        // These would end the origin in a Content-Security-Policy.
        let is_plain = !origin.contains([';', ',', '\'']);
        (is_plain && url.as_str() == format!("{origin}/")).then_some(Self(origin))
    }
);
parsed_from_text!(Network, "must be a network such as 10.0.0.0/8, or one address", |text| {
    text.parse().ok().or_else(|| text.parse::<IpAddr>().ok().map(IpNet::from)).map(Self)
});

parsed_from_text!(LogLevel, "must be error, warn or info", |text| clap::ValueEnum::from_str(
    text, true
)
.ok());
parsed_from_text!(LogFormat, "must be text or json", |text| clap::ValueEnum::from_str(text, true)
    .ok());

impl Settings {
    /// Fills in from the config file whatever no flag or variable has set.
    pub fn with_file(self) -> anyhow::Result<Self> {
        let Some(path) = &self.config else { return Ok(self) };
        let file = Self::parse_file(&text_file::read(path)?)
            .map_err(|cause| anyhow!("{}, {cause}", path.display()))?;
        // A secret and its file are one setting, so either of them hides both of the config's.
        let either = |own: (Option<Secret>, Option<PathBuf>), file| match own {
            (None, None) => file,
            own => own,
        };
        let (admin_token, admin_token_file) = either(
            (self.admin_token, self.admin_token_file),
            (file.admin_token, file.admin_token_file),
        );
        let (master_key, master_key_file) = either(
            (self.master_key, self.master_key_file),
            (file.master_key, file.master_key_file),
        );
        Ok(Self {
            config: self.config,
            listen: self.listen.or(file.listen),
            data: self.data.or(file.data),
            database: self.database.or(file.database),
            database_direct: self.database_direct.or(file.database_direct),
            database_password_file: self.database_password_file.or(file.database_password_file),
            dev: self.dev.or(file.dev),
            allow_net: self.allow_net.or(file.allow_net),
            allow_http: self.allow_http.or(file.allow_http),
            ca_cert: self.ca_cert.or(file.ca_cert),
            proxy: self.proxy.or(file.proxy),
            max_json_depth: self.max_json_depth.or(file.max_json_depth),
            profiles: file.profiles,
            tls_cert: self.tls_cert.or(file.tls_cert),
            tls_key: self.tls_key.or(file.tls_key),
            trusted_proxy: self.trusted_proxy.or(file.trusted_proxy),
            public_url: self.public_url.or(file.public_url),
            portal_origin: self.portal_origin.or(file.portal_origin),
            inbound_listen: self.inbound_listen.or(file.inbound_listen),
            max_inbound_size: self.max_inbound_size.or(file.max_inbound_size),
            admin_token,
            admin_token_file,
            master_key,
            master_key_file,
            max_event_size: self.max_event_size.or(file.max_event_size),
            max_batch_size: self.max_batch_size.or(file.max_batch_size),
            max_batch_events: self.max_batch_events.or(file.max_batch_events),
            max_connections: self.max_connections.or(file.max_connections),
            max_body_memory: self.max_body_memory.or(file.max_body_memory),
            retention: self.retention.or(file.retention),
            alert_after: self.alert_after.or(file.alert_after),
            metrics_listen: self.metrics_listen.or(file.metrics_listen),
            log_level: self.log_level.or(file.log_level),
            log_format: self.log_format.or(file.log_format),
        })
    }

    /// The parser's own report quotes the value, which may be a secret, so only its key is named.
    fn parse_file(text: &str) -> Result<Self, String> {
        toml::from_str(text).map_err(|error| {
            let before = &text[..error.span().map_or(0, |span| span.start)];
            let line = before.rsplit('\n').next().unwrap_or_default();
            let key = line
                .split_once('=')
                .map(|(key, _)| format!(" ({})", key.trim()))
                .unwrap_or_default();
            let cause = match error.message().rsplit_once(", expected ") {
                Some((found, expected)) if found.starts_with("invalid ") => {
                    format!("must be {expected}")
                }
                _ => error.message().into(),
            };
            format!("line {}{key}: {cause}", before.matches('\n').count() + 1)
        })
    }

    pub fn listen(&self) -> SocketAddr {
        self.listen.map_or(DEFAULT_LISTEN, |address| address.0)
    }

    pub fn data(&self) -> &Path {
        self.data.as_deref().unwrap_or(Path::new(DEFAULT_DATA))
    }

    pub fn retention(&self) -> Duration {
        self.retention.map_or(DEFAULT_RETENTION, |period| period.0)
    }

    pub fn alert_after(&self) -> Duration {
        self.alert_after.map_or(DEFAULT_ALERT_AFTER, |period| period.0)
    }

    pub fn max_connections(&self) -> usize {
        self.max_connections.map_or(DEFAULT_CONNECTIONS, |count| count.get().into())
    }

    pub fn is_dev(&self) -> bool {
        self.dev == Some(true)
    }

    pub fn address_policy(&self) -> AddressPolicy {
        AddressPolicy {
            allow_http: self.is_dev() || self.allow_http == Some(true),
            allow_loopback: self.is_dev(),
            allowed_nets: self.allow_net.iter().flatten().map(|network| network.0).collect(),
        }
    }

    pub(crate) fn request_limits(&self) -> anyhow::Result<RequestLimits> {
        let bytes = |flag: &str, size: ByteSize| {
            ensure!(
                (ByteSize::b(1)..=LARGEST_SIZE).contains(&size),
                "{flag} must be from 1 byte to {LARGEST_SIZE}"
            );
            Ok(size.as_u64() as usize)
        };
        let json_depth = self.max_json_depth.unwrap_or(128);
        ensure!(
            (1..=MAX_JSON_DEPTH).contains(&json_depth),
            "--max-json-depth must be from 1 to {MAX_JSON_DEPTH}"
        );
        Ok(RequestLimits {
            json_depth,
            event_bytes: bytes(
                "--max-event-size",
                self.max_event_size.unwrap_or(ByteSize::mib(1)),
            )?,
            batch_bytes: bytes(
                "--max-batch-size",
                self.max_batch_size.unwrap_or(ByteSize::mib(16)),
            )?,
            inbound_bytes: bytes(
                "--max-inbound-size",
                self.max_inbound_size.unwrap_or(ByteSize::mib(25)),
            )?,
            batch_events: self.max_batch_events.map_or(1000, usize::from),
            memory_bytes: self.max_body_memory.unwrap_or(ByteSize::mib(128)).as_u64() as usize,
        })
    }
}
