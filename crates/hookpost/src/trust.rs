//! Which servers' certificates are trusted.

use crate::text_file;
use anyhow::{Context, ensure};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
};
use std::path::Path;
use std::sync::Arc;

/// Each path is a PEM file. Webhooks use only the first kind; the rest are a database's `sslmode`.
#[derive(Debug, Clone, Copy)]
pub enum Trust<'a> {
    SystemAnd(Option<&'a Path>),
    Only(&'a Path),
    AnyNameOf(&'a Path),
    Anyone,
}

#[expect(deprecated, reason = "ring has no post-quantum key exchange, but builds in seconds")]
pub fn crypto_provider() -> Arc<crypto::CryptoProvider> {
    crypto::ring::default_provider().into()
}

pub fn read_certificates(path: &Path) -> anyhow::Result<Vec<CertificateDer<'static>>> {
    let unusable = || format!("{} must hold certificates in PEM form", path.display());
    let pem = text_file::read(path)?;
    let certificates: Vec<_> = CertificateDer::pem_slice_iter(pem.as_bytes())
        .collect::<Result<_, _>>()
        .with_context(unusable)?;
    ensure!(!certificates.is_empty(), unusable());
    Ok(certificates)
}

pub fn client_config(trust: Trust<'_>) -> anyhow::Result<ClientConfig> {
    let (mut roots, mut given) = (RootCertStore::empty(), Vec::new());
    if let Trust::SystemAnd(_) = trust {
        roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    }
    if let Trust::SystemAnd(Some(path)) | Trust::Only(path) | Trust::AnyNameOf(path) = trust {
        given = read_certificates(path)?;
        for certificate in &given {
            roots
                .add(certificate.clone())
                .with_context(|| format!("{} holds a broken certificate", path.display()))?;
        }
    }
    let provider = crypto_provider();
    let verifier = Verifier {
        roots: (!matches!(trust, Trust::Anyone)).then_some(roots),
        given,
        checks_name: !matches!(trust, Trust::AnyNameOf(_)),
        algorithms: provider.signature_verification_algorithms,
    };
    let builder =
        ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
    Ok(builder
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier))
        .with_no_client_auth())
}

/// The usual checks, but a certificate from the operator's file may be the server's own. webpki
/// refuses that if it is marked as an authority, as `openssl req -x509` marks every one.
#[derive(Debug)]
struct Verifier {
    roots: Option<RootCertStore>,
    given: Vec<CertificateDer<'static>>,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

pub fn is_authority_as_server(error: &CertificateError) -> bool {
    matches!(error, CertificateError::Other(other)
        if other.0.downcast_ref() == Some(&webpki::Error::CaUsedAsEndEntity))
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let Some(roots) = &self.roots else { return Ok(ServerCertVerified::assertion()) };
        let parsed = ParsedCertificate::try_from(certificate)?;
        match verify_server_cert_signed_by_trust_anchor(
            &parsed,
            roots,
            intermediates,
            now,
            self.algorithms.all,
        ) {
            // webpki has checked the dates by the time it reports this.
            Err(Error::InvalidCertificate(error))
                if is_authority_as_server(&error) && self.given.contains(certificate) => {}
            verdict => verdict?,
        }
        if self.checks_name {
            verify_server_name(&parsed, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
