//! The server's own certificate, which follows its files, and the reload of all certificates.

use super::settings::Settings;
use crate::{text_file, trust};
use anyhow::{Context, anyhow, bail};
use hookpost_engine::transport::http::HttpClient;
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;
use std::path::{Path, PathBuf};
use std::sync::{Arc, PoisonError, RwLock};
use std::time::Duration;
use tokio_rustls::TlsAcceptor;

/// The files are read, not watched: renewers replace them in many ways, symbolic links among them.
const CHECK_INTERVAL: Duration = Duration::from_secs(2);

#[derive(Debug)]
pub struct ServerCertificate {
    chain: PathBuf,
    key: PathBuf,
    current: RwLock<Arc<CertifiedKey>>,
}

impl ResolvesServerCert for ServerCertificate {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        Some(self.current.read().unwrap_or_else(PoisonError::into_inner).clone())
    }
}

impl ServerCertificate {
    /// Gives nothing if the server is to speak plain HTTP.
    pub fn load(settings: &Settings) -> anyhow::Result<Option<Arc<Self>>> {
        let (chain, key) = match (&settings.tls_cert, &settings.tls_key) {
            (Some(chain), Some(key)) => (chain.clone(), key.clone()),
            (None, None) => return Ok(None),
            _ => bail!("--tls-cert and --tls-key go together; give both"),
        };
        Ok(Some(Arc::new(Self { current: RwLock::new(read(&chain, &key)?), chain, key })))
    }

    pub fn acceptor(self: &Arc<Self>) -> anyhow::Result<TlsAcceptor> {
        let builder = rustls::ServerConfig::builder_with_provider(trust::crypto_provider())
            .with_safe_default_protocol_versions()?;
        Ok(Arc::new(builder.with_no_client_auth().with_cert_resolver(self.clone())).into())
    }

    /// Picks up renewals, and never ends.
    pub async fn follow(self: Arc<Self>) {
        let mut was_readable = true;
        loop {
            tokio::time::sleep(CHECK_INTERVAL).await;
            let reloaded = self.reload();
            if let (Err(error), true) = (&reloaded, was_readable) {
                warn_of_unusable(error);
            }
            was_readable = reloaded.is_ok();
        }
    }

    fn reload(&self) -> anyhow::Result<()> {
        let found = read(&self.chain, &self.key)?;
        let mut current = self.current.write().unwrap_or_else(PoisonError::into_inner);
        if found.cert != current.cert {
            *current = found;
            tracing::info!("the renewed certificate is in use");
        }
        Ok(())
    }
}

fn warn_of_unusable(error: &anyhow::Error) {
    tracing::warn!(error = format!("{error:#}"), "the old certificate stays in use");
}

/// Reads the certificates again on request. The database's are not among them, because they are
/// read for each new connection.
#[derive(Clone)]
pub struct Reloader {
    own: Option<Arc<ServerCertificate>>,
    http: Arc<HttpClient>,
    ca_cert: Option<PathBuf>,
}

impl Reloader {
    pub(super) fn new(
        own: Option<Arc<ServerCertificate>>,
        http: Arc<HttpClient>,
        settings: &Settings,
    ) -> Self {
        Self { own, http, ca_cert: settings.ca_cert.clone() }
    }

    /// Blocks. A file that can't be used is logged, and what was read from it before stays in use.
    /// Says whether all could be used.
    pub fn reload(&self) -> bool {
        let own = self.own.as_ref().map_or(Ok(()), |own| own.reload());
        let trusted =
            trust::client_config(self.ca_cert.as_deref()).map(|tls| self.http.replace_tls(tls));
        [own, trusted].map(|result| result.inspect_err(warn_of_unusable).is_ok()) == [true; 2]
    }
}

fn read(chain: &Path, key: &Path) -> anyhow::Result<Arc<CertifiedKey>> {
    let certificates = trust::read_certificates(chain)?;
    // The parser's error may quote the file.
    let private =
        PrivateKeyDer::from_pem_slice(text_file::read(key)?.as_bytes()).map_err(|_| {
            anyhow!("{} must hold a private key in PEM form, with no passphrase", key.display())
        })?;
    let pair = CertifiedKey::from_der(certificates, private, &trust::crypto_provider());
    pair.map(Arc::new)
        .with_context(|| format!("{} is not a usable key for {}", key.display(), chain.display()))
}
