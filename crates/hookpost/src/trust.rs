//! TLS client configuration: which server certificates are trusted, for endpoints, for Hookpost's
//! own API and for PostgreSQL.

mod legacy;
pub mod postgres;

use crate::text_file;
use anyhow::{Context, ensure};
use hookpost_engine::transport::http::is_authority_as_server;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use std::path::Path;
use std::sync::Arc;

/// Returns the cryptography provider for all TLS connections.
#[expect(deprecated, reason = "ring has no post-quantum key exchange, but builds in seconds")]
pub fn crypto_provider() -> Arc<crypto::CryptoProvider> {
    crypto::ring::default_provider().into()
}

/// Reads a PEM file. It fails unless the file contains at least one certificate.
pub fn read_certificates(path: &Path) -> anyhow::Result<Vec<CertificateDer<'static>>> {
    let unusable = || format!("{} must contain certificates in PEM format", path.display());
    let pem = text_file::read(path)?;
    let certificates: Vec<_> = CertificateDer::pem_slice_iter(pem.as_bytes())
        .collect::<Result<_, _>>()
        .with_context(unusable)?;
    ensure!(!certificates.is_empty(), unusable());
    Ok(certificates)
}

/// Returns the configuration for connections to endpoints and to Hookpost's own API. It trusts the
/// system's certificate authorities and the certificates in `ca_cert`.
pub fn client_config(ca_cert: Option<&Path>) -> anyhow::Result<ClientConfig> {
    let provider = crypto_provider();
    let verifier = Verifier {
        roots: Roots::load(system_certificates(), ca_cert)?,
        algorithms: provider.signature_verification_algorithms,
    };
    let builder =
        ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
    Ok(builder
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier))
        .with_no_client_auth())
}

fn system_certificates() -> Vec<CertificateDer<'static>> {
    rustls_native_certs::load_native_certs().certs
}

/// The trusted root certificates.
#[derive(Debug)]
struct Roots {
    store: RootCertStore,
    /// The certificates from the operator's file, which are also in `store`.
    from_file: Vec<CertificateDer<'static>>,
}

impl Roots {
    fn load(system: Vec<CertificateDer<'_>>, file: Option<&Path>) -> anyhow::Result<Self> {
        let (mut store, mut from_file) = (RootCertStore::empty(), Vec::new());
        store.add_parsable_certificates(system);
        if let Some(path) = file {
            from_file = read_certificates(path)?;
            for certificate in &from_file {
                store.add(certificate.clone()).with_context(|| {
                    format!("{} contains an invalid certificate", path.display())
                })?;
            }
        }
        Ok(Self { store, from_file })
    }

    /// Does all the usual checks except that of the host name.
    ///
    /// It also accepts a server certificate that is itself in the operator's file. webpki rejects
    /// such a certificate if it is marked as a CA, which `openssl req -x509` does by default.
    fn verify_chain(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        now: UnixTime,
        algorithms: &WebPkiSupportedAlgorithms,
    ) -> Result<(), Error> {
        match verify_server_cert_signed_by_trust_anchor(
            &ParsedCertificate::try_from(certificate)?,
            &self.store,
            intermediates,
            now,
            algorithms.all,
        ) {
            // webpki has checked the dates by the time it reports this.
            Err(Error::InvalidCertificate(error))
                if is_authority_as_server(&error) && self.from_file.contains(certificate) =>
            {
                Ok(())
            }
            result => result,
        }
    }
}

#[derive(Debug)]
struct Verifier {
    roots: Roots,
    algorithms: WebPkiSupportedAlgorithms,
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
        self.roots.verify_chain(certificate, intermediates, now, &self.algorithms)?;
        verify_server_name(&ParsedCertificate::try_from(certificate)?, name)?;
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
