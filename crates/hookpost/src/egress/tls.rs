//! Which certificates are trusted, and what to tell a person when one is not.

use crate::text_file;
use anyhow::{Context, ensure};
use hookpost_core::delivery::{AttemptError, ErrorKind};
use hookpost_core::time::Timestamp;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WebPkiServerVerifier, verify_server_name};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
};
use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

/// Trusts the system's authorities, and the certificates in `ca_file`.
pub fn client_config(ca_file: Option<&Path>) -> anyhow::Result<ClientConfig> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    let mut given = Vec::new();
    if let Some(path) = ca_file {
        let unusable =
            || format!("--ca-cert {} must hold certificates in PEM form", path.display());
        let pem = text_file::read(path)?;
        let certificates: Vec<_> = CertificateDer::pem_slice_iter(pem.as_bytes())
            .collect::<Result<_, _>>()
            .with_context(unusable)?;
        ensure!(!certificates.is_empty(), unusable());
        for certificate in certificates {
            roots.add(certificate.clone()).with_context(unusable)?;
            given.push(certificate);
        }
    }

    #[expect(deprecated, reason = "ring has no post-quantum key exchange, but builds in seconds")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let builder = ClientConfig::builder_with_provider(provider.clone())
        .with_safe_default_protocol_versions()?;
    if roots.is_empty() {
        tracing::warn!(
            "no trusted certificates, so HTTPS will fail; install ca-certificates or give --ca-cert"
        );
        return Ok(builder.with_root_certificates(roots).with_no_client_auth());
    }
    let chains = WebPkiServerVerifier::builder_with_provider(roots.into(), provider).build()?;
    let verifier = Arc::new(Verifier { chains, given });
    Ok(builder.dangerous().with_custom_certificate_verifier(verifier).with_no_client_auth())
}

/// The usual checks, but a certificate given with `--ca-cert` may be the server's own. webpki
/// refuses that if it is marked as an authority, as `openssl req -x509` marks every one.
#[derive(Debug)]
struct Verifier {
    chains: Arc<WebPkiServerVerifier>,
    given: Vec<CertificateDer<'static>>,
}

fn is_authority_as_server(error: &CertificateError) -> bool {
    matches!(error, CertificateError::Other(other)
        if other.0.downcast_ref() == Some(&webpki::Error::CaUsedAsEndEntity))
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        match self.chains.verify_server_cert(certificate, intermediates, name, ocsp, now) {
            // webpki has checked the dates by the time it reports this.
            Err(Error::InvalidCertificate(error))
                if is_authority_as_server(&error) && self.given.contains(certificate) =>
            {
                verify_server_name(&certificate.try_into()?, name)
                    .map(|()| ServerCertVerified::assertion())
            }
            verdict => verdict,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.chains.verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.chains.verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.chains.supported_verify_schemes()
    }
}

fn rustls_error(error: &io::Error) -> Option<&Error> {
    error.get_ref()?.downcast_ref()
}

pub fn is_cause_of(error: &io::Error) -> bool {
    rustls_error(error).is_some()
}

pub fn explain(error: &io::Error) -> AttemptError {
    let message = match rustls_error(error) {
        Some(Error::InvalidCertificate(fault)) => explain_certificate(fault),
        Some(Error::InvalidMessage(_)) => {
            "the receiver doesn't speak TLS; check the URL's scheme and port".into()
        }
        Some(Error::AlertReceived(alert)) => {
            format!("the receiver refused the TLS handshake ({alert:?})")
        }
        _ => format!("the TLS handshake failed ({error})"),
    };
    AttemptError::new(ErrorKind::Tls, message)
}

fn explain_certificate(fault: &CertificateError) -> String {
    const TRUST_IT: &str = "use one from a public authority, or trust it with --ca-cert";
    let time = |time: &UnixTime| Timestamp(0) + Duration::from_secs(time.as_secs());
    match fault {
        CertificateError::ExpiredContext { not_after, .. } => {
            format!("the certificate expired at {}; renew it", time(not_after))
        }
        CertificateError::NotValidYetContext { not_before, .. } => {
            format!("the certificate is not valid until {}; check the clocks", time(not_before))
        }
        CertificateError::NotValidForNameContext { expected, .. } => {
            format!("the certificate is for another host name, not for {}", expected.to_str())
        }
        CertificateError::UnknownIssuer | CertificateError::BadSignature => {
            format!("the certificate's issuer is unknown, or its chain is incomplete; {TRUST_IT}")
        }
        _ if is_authority_as_server(fault) => {
            format!("the certificate is self-signed and not trusted; {TRUST_IT}")
        }
        other => format!("the certificate is not valid ({other})"),
    }
}
