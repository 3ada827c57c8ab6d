//! Explains TLS errors in terms of what to fix.

use hookpost_core::delivery::{AttemptError, ErrorKind};
use hookpost_core::time::Timestamp;
use rustls::pki_types::UnixTime;
use rustls::{CertificateError, Error};
use std::io;
use std::time::Duration;

fn rustls_error(error: &io::Error) -> Option<&Error> {
    error.get_ref()?.downcast_ref()
}

/// Whether the certificate was rejected for being marked as a certificate authority, as a
/// self-signed one usually is.
pub fn is_authority_as_server(error: &CertificateError) -> bool {
    matches!(error, CertificateError::Other(other)
        if other.0.downcast_ref() == Some(&webpki::Error::CaUsedAsEndEntity))
}

/// Whether the error came from TLS and not from the socket.
pub fn is_cause_of(error: &io::Error) -> bool {
    rustls_error(error).is_some()
}

/// Describes a TLS error for the log of an attempt.
pub fn explain(error: &io::Error) -> AttemptError {
    let message = match rustls_error(error) {
        Some(Error::InvalidCertificate(problem)) => explain_certificate(problem),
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

fn explain_certificate(problem: &CertificateError) -> String {
    const TRUST_IT: &str = "use one from a public authority, or trust it with --ca-cert";
    let time = |time: &UnixTime| Timestamp(0) + Duration::from_secs(time.as_secs());
    match problem {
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
        _ if is_authority_as_server(problem) => {
            format!("the certificate is self-signed and not trusted; {TRUST_IT}")
        }
        other => format!("the certificate is not valid ({other})"),
    }
}
