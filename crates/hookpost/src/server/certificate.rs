//! The server's own certificate, which follows its files.

use super::settings::Settings;
use crate::{text_file, trust};
use anyhow::{Context, anyhow, bail};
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
struct Current(RwLock<Arc<CertifiedKey>>);

impl Current {
    fn get(&self) -> Arc<CertifiedKey> {
        self.0.read().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

impl ResolvesServerCert for Current {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        Some(self.get())
    }
}

/// The future picks up renewals, and never ends.
pub fn load(
    settings: &Settings,
) -> anyhow::Result<Option<(TlsAcceptor, impl Future<Output = ()> + use<>)>> {
    let (chain, key) = match (&settings.tls_cert, &settings.tls_key) {
        (Some(chain), Some(key)) => (chain.clone(), key.clone()),
        (None, None) => return Ok(None),
        _ => bail!("--tls-cert and --tls-key go together; give both"),
    };
    let current = Arc::new(Current(RwLock::new(read(&chain, &key)?)));
    let builder = rustls::ServerConfig::builder_with_provider(trust::crypto_provider())
        .with_safe_default_protocol_versions()?;
    let config = builder.with_no_client_auth().with_cert_resolver(current.clone());
    Ok(Some((Arc::new(config).into(), follow(current, chain, key))))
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

async fn follow(current: Arc<Current>, chain: PathBuf, key: PathBuf) {
    let mut was_readable = true;
    loop {
        tokio::time::sleep(CHECK_INTERVAL).await;
        let found = read(&chain, &key);
        match &found {
            Ok(renewed) if renewed.cert != current.get().cert => {
                *current.0.write().unwrap_or_else(PoisonError::into_inner) = renewed.clone();
                tracing::info!("the renewed certificate is in use");
            }
            Err(error) if was_readable => {
                tracing::warn!(error = format!("{error:#}"), "the old certificate stays in use")
            }
            _ => {}
        }
        was_readable = found.is_ok();
    }
}
