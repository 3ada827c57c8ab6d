//! Declares each setting with its name, type, default and help.

use super::values::{ListenAddress, LogFormat, LogLevel, Network, Period, PublicUrl, WebOrigin};
use anyhow::ensure;
use bytesize::ByteSize;
use clap::builder::BoolishValueParser;
use clap::{CommandFactory, FromArgMatches};
use hookpost_core::address::AddressPolicy;
use hookpost_core::custom_profile::CustomProfile;
use hookpost_core::event_schema::MAX_JSON_DEPTH;
use hookpost_core::ids::ProfileName;
use hookpost_core::secret::Secret;
use hookpost_core::sso_rules::SsoRule;
use hookpost_service::limits::RequestLimits;
use serde::Deserialize;
use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::num::{NonZeroU16, NonZeroU32, NonZeroUsize};
use std::path::{Path, PathBuf};

pub const DEFAULT_DATA: &str = "./hookpost-data";
pub const DEFAULT_LISTEN: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), 8070);
const MAX_SIZE_LIMIT: ByteSize = ByteSize::mib(256);

/// The settings of `hookpost serve`. A field's name is its key in the config file, and its comment
/// is its text in `--help`.
#[derive(Debug, clap::Parser, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[allow(rustdoc::bare_urls, reason = "these comments are the text of --help")]
pub struct Settings {
    /// A TOML file with the server's settings, named with underscores: allow_http = true. Flags
    /// and environment variables override it
    #[arg(long, env = "HOOKPOST_CONFIG", value_name = "FILE")]
    #[serde(skip)]
    pub config: Option<PathBuf>,

    /// Read it with [`Self::listen`], which applies the default.
    #[arg(long, env = "HOOKPOST_LISTEN", value_name = "ADDR",
        help = format!("The address to serve the API and the console on [default: {DEFAULT_LISTEN}]"))]
    pub listen: Option<ListenAddress>,

    /// Read it with [`Self::data`], which applies the default.
    #[arg(long, env = "HOOKPOST_DATA", value_name = "DIR",
        help = format!("The data folder, which contains the SQLite database, the master key and the admin token [default: {DEFAULT_DATA}]"))]
    pub data: Option<PathBuf>,

    /// Use this PostgreSQL database instead of the data folder. Several nodes can share it
    #[arg(long, env = "HOOKPOST_DATABASE", value_name = "URL", hide_env_values = true)]
    pub database: Option<Secret>,

    /// A direct connection to the same database. It is needed if --database goes through a
    /// connection pooler in transaction mode
    #[arg(long, env = "HOOKPOST_DATABASE_DIRECT", value_name = "URL", hide_env_values = true)]
    pub database_direct: Option<Secret>,

    /// Read the database password from this file
    #[arg(long, env = "HOOKPOST_DATABASE_PASSWORD_FILE", value_name = "FILE")]
    pub database_password_file: Option<PathBuf>,

    /// For local development: allow endpoints on loopback addresses, and plain HTTP for outgoing
    /// and incoming webhooks
    #[arg(long, env = "HOOKPOST_DEV", value_name = "BOOL", value_parser = BoolishValueParser::new(),
        num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    pub dev: Option<bool>,

    /// Allow endpoints in this private network, which SSRF protection would block (repeatable)
    #[arg(long, env = "HOOKPOST_ALLOW_NET", value_name = "CIDR", value_delimiter = ',')]
    pub allow_net: Option<Vec<Network>>,

    /// Allow endpoints with http:// URLs
    #[arg(long, env = "HOOKPOST_ALLOW_HTTP", value_name = "BOOL", value_parser = BoolishValueParser::new(),
        num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    pub allow_http: Option<bool>,

    /// For webhooks and single sign-on, trust the certificates in this PEM file in addition to the
    /// system's
    #[arg(long, env = "HOOKPOST_CA_CERT", value_name = "FILE")]
    pub ca_cert: Option<PathBuf>,

    /// Send webhooks through this HTTP proxy, such as http://user:password@proxy.example.com:3128
    #[arg(long, env = "HOOKPOST_PROXY", value_name = "URL", hide_env_values = true)]
    pub proxy: Option<Secret>,

    /// Serve HTTPS with this PEM certificate chain. It is reloaded when the file changes
    #[arg(long, env = "HOOKPOST_TLS_CERT", value_name = "FILE")]
    pub tls_cert: Option<PathBuf>,

    /// The private key for --tls-cert, in PEM format
    #[arg(long, env = "HOOKPOST_TLS_KEY", value_name = "FILE")]
    pub tls_key: Option<PathBuf>,

    /// Trust the X-Forwarded-* headers of reverse proxies in this network (repeatable)
    #[arg(long, env = "HOOKPOST_TRUSTED_PROXY", value_name = "CIDR", value_delimiter = ',')]
    pub trusted_proxy: Option<Vec<Network>>,

    /// The server's public URL, such as https://hooks.example.com. Portal links start with it
    #[arg(long, env = "HOOKPOST_PUBLIC_URL", value_name = "URL")]
    pub public_url: Option<PublicUrl>,

    /// Allow this origin to embed the portal in an iframe, such as https://app.example.com
    /// (repeatable)
    #[arg(long, env = "HOOKPOST_PORTAL_ORIGIN", value_name = "ORIGIN", value_delimiter = ',')]
    pub portal_origin: Option<Vec<WebOrigin>>,

    /// Receive incoming webhooks (/in/) only on this address, so that the API can stay private
    #[arg(long, env = "HOOKPOST_INBOUND_LISTEN", value_name = "ADDR")]
    pub inbound_listen: Option<ListenAddress>,

    /// The URL at which senders reach the sources, such as https://in.example.com [default:
    /// --public-url]
    #[arg(long, env = "HOOKPOST_INBOUND_PUBLIC_URL", value_name = "URL")]
    pub inbound_public_url: Option<PublicUrl>,

    /// The admin token [default: admin.token in the data folder]
    #[arg(long, env = "HOOKPOST_ADMIN_TOKEN", value_name = "TOKEN", hide_env_values = true)]
    pub admin_token: Option<Secret>,

    /// Read the admin token from this file
    #[arg(long, env = "HOOKPOST_ADMIN_TOKEN_FILE", value_name = "FILE")]
    pub admin_token_file: Option<PathBuf>,

    /// The key that stored secrets are encrypted with: 32 bytes in Base64 [default: master.key in
    /// the data folder]
    #[arg(long, env = "HOOKPOST_MASTER_KEY", value_name = "KEY", hide_env_values = true)]
    pub master_key: Option<Secret>,

    /// Read the master key from this file
    #[arg(long, env = "HOOKPOST_MASTER_KEY_FILE", value_name = "FILE")]
    pub master_key_file: Option<PathBuf>,

    /// Sign users in through the OpenID Connect provider with this issuer URL
    #[arg(long, env = "HOOKPOST_OIDC_ISSUER", value_name = "URL")]
    pub oidc_issuer: Option<String>,

    /// Hookpost's client id at that provider
    #[arg(long, env = "HOOKPOST_OIDC_CLIENT_ID", value_name = "ID")]
    pub oidc_client_id: Option<String>,

    /// That client's secret
    #[arg(
        long,
        env = "HOOKPOST_OIDC_CLIENT_SECRET",
        value_name = "SECRET",
        hide_env_values = true
    )]
    pub oidc_client_secret: Option<Secret>,

    /// Read the client's secret from this file
    #[arg(long, env = "HOOKPOST_OIDC_CLIENT_SECRET_FILE", value_name = "FILE")]
    pub oidc_client_secret_file: Option<PathBuf>,

    /// Give a role to the users who have a claim, such as 'groups=support -> viewer default'
    /// (repeatable, or separated by semicolons)
    #[arg(long, env = "HOOKPOST_OIDC_RULE", value_name = "RULE", value_delimiter = ';')]
    pub oidc_rule: Option<Vec<SsoRule>>,

    /// The scopes to ask the provider for, separated by spaces or commas
    #[arg(long, env = "HOOKPOST_OIDC_SCOPES", value_name = "SCOPES")]
    #[arg(default_value = "openid profile email")]
    pub oidc_scopes: String,

    /// Also accept the provider's access tokens in the API, if they are for this audience
    #[arg(long, env = "HOOKPOST_OIDC_AUDIENCE", value_name = "AUDIENCE")]
    pub oidc_audience: Option<String>,

    /// The maximum size of an event, as it is submitted
    #[arg(long, env = "HOOKPOST_MAX_EVENT_SIZE", value_name = "SIZE", default_value = "1MiB")]
    pub max_event_size: ByteSize,

    /// The maximum size of a batch of events
    #[arg(long, env = "HOOKPOST_MAX_BATCH_SIZE", value_name = "SIZE", default_value = "16MiB")]
    pub max_batch_size: ByteSize,

    /// The maximum number of events in a batch
    #[arg(long, env = "HOOKPOST_MAX_BATCH_EVENTS", value_name = "COUNT", default_value = "1000")]
    pub max_batch_events: NonZeroUsize,

    /// The maximum number of deliveries that a batch creates: its events times their endpoints
    #[arg(
        long,
        env = "HOOKPOST_MAX_BATCH_DELIVERIES",
        value_name = "COUNT",
        default_value = "100000"
    )]
    pub max_batch_deliveries: NonZeroUsize,

    /// The maximum size of a request to a source
    #[arg(long, env = "HOOKPOST_MAX_INBOUND_SIZE", value_name = "SIZE", default_value = "25MiB")]
    pub max_inbound_size: ByteSize,

    /// The maximum nesting depth of an event that is validated against a schema
    #[arg(long, env = "HOOKPOST_MAX_JSON_DEPTH", value_name = "COUNT", default_value = "128")]
    pub max_json_depth: usize,

    /// The maximum number of endpoints in an app, including its subscriptions
    #[arg(long, env = "HOOKPOST_MAX_ENDPOINTS_PER_APP", value_name = "COUNT")]
    #[arg(default_value = "10000")]
    pub max_endpoints_per_app: NonZeroU32,

    /// Custom profiles. They can be defined only in the config file, as `[profiles.NAME]`.
    #[arg(skip)]
    pub profiles: BTreeMap<ProfileName, CustomProfile>,

    /// The maximum number of client connections on each listening address
    #[arg(long, env = "HOOKPOST_MAX_CONNECTIONS", value_name = "COUNT", default_value = "2048")]
    pub max_connections: NonZeroU16,

    /// The maximum number of those connections from one IPv4 address or IPv6 /64, unless it is a
    /// trusted proxy [default: as many as other peers don't need]
    #[arg(long, env = "HOOKPOST_MAX_CONNECTIONS_PER_PEER", value_name = "COUNT")]
    pub max_connections_per_peer: Option<NonZeroU16>,

    /// The maximum memory for all large request bodies together
    #[arg(long, env = "HOOKPOST_MAX_BODY_MEMORY", value_name = "SIZE", default_value = "128MiB")]
    pub max_body_memory: ByteSize,

    /// The maximum number of bulk replays that one app may have running
    #[arg(long, env = "HOOKPOST_MAX_RUNNING_REPLAYS", value_name = "COUNT", default_value = "100")]
    pub max_running_replays: NonZeroU32,

    /// How long an event is kept after its last delivery has finished, unless its tenant or its app
    /// has its own retention
    #[arg(long, env = "HOOKPOST_RETENTION", value_name = "DURATION", default_value = "30d")]
    pub retention: Period,

    /// How long the audit log keeps an entry
    #[arg(long, env = "HOOKPOST_AUDIT_RETENTION", value_name = "DURATION", default_value = "365d")]
    pub audit_retention: Period,

    /// Send an alert when an endpoint has kept failing for this long
    #[arg(long, env = "HOOKPOST_ALERT_AFTER", value_name = "DURATION", default_value = "5m")]
    pub alert_after: Period,

    /// Serve Prometheus metrics (/metrics) on this address, over plain HTTP and without
    /// authentication
    #[arg(long, env = "HOOKPOST_METRICS_LISTEN", value_name = "ADDR")]
    pub metrics_listen: Option<ListenAddress>,

    /// The least severe level that is logged
    #[arg(long, env = "HOOKPOST_LOG_LEVEL", value_name = "LEVEL", default_value = "info")]
    #[arg(ignore_case = true)]
    pub log_level: LogLevel,

    /// The format of the log, which is written to standard error
    #[arg(long, env = "HOOKPOST_LOG_FORMAT", value_name = "FORMAT", default_value = "text")]
    #[arg(ignore_case = true)]
    pub log_format: LogFormat,
}

impl Default for Settings {
    /// Returns the defaults that the fields declare, whatever the environment contains.
    fn default() -> Self {
        let command = Self::command().mut_args(|flag| flag.env(None));
        Self::from_arg_matches(&command.get_matches_from([""])).expect("no setting is required")
    }
}

impl Settings {
    /// Returns the address of the API and the console.
    pub fn listen(&self) -> SocketAddr {
        self.listen.map_or(DEFAULT_LISTEN, |address| address.0)
    }

    /// Returns the data folder. It is not used if `database` is set.
    pub fn data(&self) -> &Path {
        self.data.as_deref().unwrap_or(Path::new(DEFAULT_DATA))
    }

    pub(crate) fn is_dev(&self) -> bool {
        self.dev == Some(true)
    }

    pub(crate) fn address_policy(&self) -> AddressPolicy {
        AddressPolicy {
            allow_http: self.is_dev() || self.allow_http == Some(true),
            allow_loopback: self.is_dev(),
            allowed_nets: self.allow_net.iter().flatten().map(|network| network.0).collect(),
        }
    }

    /// Returns the limits on requests. It fails if one of them is out of range.
    pub(crate) fn request_limits(&self) -> anyhow::Result<RequestLimits> {
        let bytes = |flag: &str, size: ByteSize| {
            ensure!(
                (ByteSize::b(1)..=MAX_SIZE_LIMIT).contains(&size),
                "{flag} must be from 1 byte to {MAX_SIZE_LIMIT}"
            );
            Ok(size.as_u64() as usize)
        };
        ensure!(
            (1..=MAX_JSON_DEPTH).contains(&self.max_json_depth),
            "--max-json-depth must be from 1 to {MAX_JSON_DEPTH}"
        );
        Ok(RequestLimits {
            json_depth: self.max_json_depth,
            event_bytes: bytes("--max-event-size", self.max_event_size)?,
            batch_bytes: bytes("--max-batch-size", self.max_batch_size)?,
            inbound_bytes: bytes("--max-inbound-size", self.max_inbound_size)?,
            endpoints_per_app: self.max_endpoints_per_app.get() as usize,
            batch_events: self.max_batch_events.get(),
            memory_bytes: self.max_body_memory.as_u64() as usize,
            running_replays: self.max_running_replays.get() as usize,
        })
    }
}
