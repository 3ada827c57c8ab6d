//! The parameters of a URL that concern TLS.

use super::parameters::{Parameters, invalid_url};
use crate::error::OpenError;
use rustls::SupportedProtocolVersion;
use rustls::version::{TLS12, TLS13};
use std::path::PathBuf;
use tokio_postgres::config::SslMode;

const MODES: [&str; 6] = ["disable", "allow", "prefer", "require", "verify-ca", "verify-full"];
/// They are in ascending order, both as versions and as strings.
const VERSIONS: [&str; 4] = ["TLSv1", "TLSv1.1", "TLSv1.2", "TLSv1.3"];

/// What a PostgreSQL URL requires of the TLS configuration.
#[derive(Debug, Clone)]
pub struct TlsOptions {
    /// Who must have issued the server's certificate. If `None`, it is not checked.
    pub roots: Option<RootCertificates>,
    /// Whether the certificate must be valid for the host's name.
    pub checks_name: bool,
    /// The files of the client's certificate and of its key.
    pub client_certificate: Option<(PathBuf, PathBuf)>,
    /// The allowed versions of TLS. There is at least one.
    pub versions: Vec<&'static SupportedProtocolVersion>,
    /// Whether the handshake names the host (SNI).
    pub sends_name: bool,
    /// Whether TLS begins without a negotiation, which the server accepts only with ALPN.
    pub is_direct: bool,
    pub(crate) mode: SslMode,
}

/// The authorities that are trusted to issue the server's certificate.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum RootCertificates {
    /// Those that the operating system trusts.
    System,
    /// Those in this PEM file.
    File(PathBuf),
}

impl TlsOptions {
    pub(super) fn take(parameters: &mut Parameters) -> Result<Self, OpenError> {
        let root = parameters.text("sslrootcert")?.map(|root| match root.as_str() {
            "system" => RootCertificates::System,
            _ => RootCertificates::File(root.into()),
        });
        let is_system = root == Some(RootCertificates::System);
        let default = if is_system { "verify-full" } else { "prefer" };
        let mode = parameters.choice("sslmode", &MODES)?.unwrap_or(default);
        let roots = match (mode, root) {
            ("disable", _) => None,
            // Anyone can get a certificate from a public authority, so only its name proves anything.
            ("allow" | "prefer" | "verify-ca", _) if is_system => {
                return Err(invalid_url("sslrootcert=system needs sslmode=verify-full"));
            }
            ("verify-ca", None) => {
                return Err(invalid_url("sslmode=verify-ca needs sslrootcert=FILE"));
            }
            ("verify-full", None) => Some(RootCertificates::System),
            (_, root) => root,
        };
        for name in ["sslcrl", "sslcrldir"] {
            if parameters.bytes(name).is_some() && roots.is_some() {
                return Err(invalid_url(format!(
                    "{name} is not supported, and ignoring it would accept a revoked certificate"
                )));
            }
        }
        let is_direct =
            parameters.choice("sslnegotiation", &["postgres", "direct"])? == Some("direct");
        if is_direct && matches!(mode, "disable" | "allow" | "prefer") {
            return Err(invalid_url("sslnegotiation=direct needs sslmode=require or stricter"));
        }
        Ok(Self {
            roots,
            checks_name: mode == "verify-full" || is_system,
            client_certificate: client_certificate(parameters)?.filter(|_| mode != "disable"),
            versions: versions(parameters)?,
            sends_name: parameters.choice("sslsni", &["0", "1"])? != Some("0"),
            is_direct,
            mode: match mode {
                "disable" => SslMode::Disable,
                // libpq's `allow` tries the same two ways, with the unsafe one first.
                "allow" | "prefer" => SslMode::Prefer,
                _ => SslMode::Require,
            },
        })
    }
}

/// Without `sslkey`, the key is looked for in the certificate's file.
fn client_certificate(
    parameters: &mut Parameters,
) -> Result<Option<(PathBuf, PathBuf)>, OpenError> {
    let (chain, key) = (parameters.text("sslcert")?, parameters.text("sslkey")?);
    match (parameters.choice("sslcertmode", &["disable", "allow", "require"])?, chain) {
        (Some("require"), None) => Err(invalid_url("sslcertmode=require needs sslcert=FILE")),
        (Some("disable"), _) | (_, None) => Ok(None),
        (_, Some(chain)) => Ok(Some((chain.clone().into(), key.unwrap_or(chain).into()))),
    }
}

fn versions(
    parameters: &mut Parameters,
) -> Result<Vec<&'static SupportedProtocolVersion>, OpenError> {
    let oldest = parameters.choice("ssl_min_protocol_version", &VERSIONS)?.unwrap_or("TLSv1.2");
    let newest = parameters.choice("ssl_max_protocol_version", &VERSIONS)?.unwrap_or("TLSv1.3");
    let versions: Vec<_> = [("TLSv1.3", &TLS13), ("TLSv1.2", &TLS12)]
        .into_iter()
        .filter_map(|(name, version)| (oldest..=newest).contains(&name).then_some(version))
        .collect();
    if versions.is_empty() {
        return Err(invalid_url(
            "ssl_min_protocol_version and ssl_max_protocol_version must allow TLSv1.2 or TLSv1.3",
        ));
    }
    Ok(versions)
}
