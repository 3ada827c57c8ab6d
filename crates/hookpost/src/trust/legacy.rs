//! Verifies the certificates that libpq accepts and webpki doesn't: X.509 version 1 certificates,
//! and those that name their host only in the common name. The commands in PostgreSQL's manual
//! create both kinds.

use rustls::crypto::WebPkiSupportedAlgorithms;
use rustls::pki_types::{CertificateDer, ServerName, SubjectPublicKeyInfoDer, UnixTime};
use rustls::{CertificateError, Error};
use std::net::IpAddr;
use x509_cert::der::oid::AssociatedOid;
use x509_cert::der::oid::db::{rfc4519, rfc5280};
use x509_cert::der::{Any, Decode, Encode};
use x509_cert::ext::pkix::name::GeneralName;
use x509_cert::ext::pkix::{
    BasicConstraints, ExtendedKeyUsage, KeyUsage, NameConstraints, SubjectAltName,
};
use x509_cert::{Certificate, Version};

/// Limits the number of signatures that a server can make this node check.
const MAX_INTERMEDIATES: usize = 8;

/// A server's certificate, of any X.509 version.
pub struct LegacyCertificate(Certificate);

impl LegacyCertificate {
    pub fn parse(der: &CertificateDer<'_>) -> Result<Self, Error> {
        Certificate::from_der(der).map(Self).map_err(|_| CertificateError::BadEncoding.into())
    }

    pub fn is_version_1(&self) -> bool {
        self.0.tbs_certificate.version == Version::V1
    }

    /// Checks that the certificate is one of `roots`, or that a chain of valid CAs leads to one. A
    /// CA with name constraints is never accepted, because this code does not evaluate them.
    pub fn verify_chain(
        &self,
        intermediates: &[CertificateDer<'_>],
        roots: &[CertificateDer<'_>],
        now: UnixTime,
        algorithms: &WebPkiSupportedAlgorithms,
    ) -> Result<(), Error> {
        let unconstrained = |certificates: &[CertificateDer<'_>]| -> Vec<Certificate> {
            let parsed = certificates.iter().filter_map(|der| Certificate::from_der(der).ok());
            parsed
                .filter(|it| matches!(it.tbs_certificate.get::<NameConstraints>(), Ok(None)))
                .collect()
        };
        let roots = unconstrained(roots);
        let intermediates =
            unconstrained(&intermediates[..intermediates.len().min(MAX_INTERMEDIATES)]);
        let mut subject = &self.0;
        for authorities_below in 0..=intermediates.len() {
            check_dates(subject, now)?;
            let has_issued = |issuer: &Certificate| is_signed_by(subject, issuer, algorithms);
            // A version 1 root has no extensions, so it can't be marked as a CA.
            let is_trusted = roots.iter().any(|root| {
                let is_bare = root.tbs_certificate.version == Version::V1;
                root == subject
                    || ((is_bare || may_issue(root, authorities_below)) && has_issued(root))
            });
            if is_trusted {
                return Ok(());
            }
            let issuer = (intermediates.iter())
                .find(|issuer| may_issue(issuer, authorities_below) && has_issued(issuer));
            subject = issuer.ok_or(CertificateError::UnknownIssuer)?;
        }
        Err(CertificateError::UnknownIssuer.into())
    }

    /// Returns whether the certificate is for `host`, by libpq's rule. Either an alternative name
    /// matches, or the common name matches and there is no alternative name of the same kind as the
    /// host (DNS name or IP address).
    pub fn matches_host(&self, host: &ServerName<'_>) -> bool {
        let (certificate, text) = (&self.0.tbs_certificate, host.to_str());
        let address = text.parse::<IpAddr>().ok();
        let matches = |pattern: &str| match pattern.strip_prefix("*.") {
            Some(domain) if address.is_none() => {
                text.split_once('.').is_some_and(|(_, rest)| rest.eq_ignore_ascii_case(domain))
            }
            _ => pattern.eq_ignore_ascii_case(&text),
        };
        let Ok(alternatives) = certificate.get::<SubjectAltName>() else { return false };
        let mut has_same_kind = false;
        for name in alternatives.iter().flat_map(|(_, names)| &names.0) {
            match (name, address) {
                (GeneralName::DnsName(name), _) if matches(name.as_str()) => return true,
                (GeneralName::IpAddress(_), Some(address)) if *name == address.into() => {
                    return true;
                }
                (GeneralName::DnsName(_), None) | (GeneralName::IpAddress(_), Some(_)) => {
                    has_same_kind = true
                }
                _ => {}
            }
        }
        let mut attributes = certificate.subject.0.iter().flat_map(|part| part.0.iter());
        let common_name = attributes.find(|attribute| attribute.oid == rfc4519::CN);
        !has_same_kind
            && common_name.is_some_and(|name| str::from_utf8(name.value.value()).is_ok_and(matches))
    }
}

fn check_dates(certificate: &Certificate, now: UnixTime) -> Result<(), CertificateError> {
    let validity = &certificate.tbs_certificate.validity;
    let [not_before, not_after] = [validity.not_before, validity.not_after]
        .map(|time| UnixTime::since_unix_epoch(time.to_unix_duration()));
    if now < not_before {
        Err(CertificateError::NotValidYetContext { time: now, not_before })
    } else if now > not_after {
        Err(CertificateError::ExpiredContext { time: now, not_after })
    } else {
        Ok(())
    }
}

/// Returns whether `issuer` may act as a CA for servers, with this many other CAs below it.
fn may_issue(issuer: &Certificate, authorities_below: usize) -> bool {
    let issuer = &issuer.tbs_certificate;
    let is_authority = matches!(issuer.get::<BasicConstraints>(), Ok(Some((_, constraints)))
        if constraints.ca
            && constraints.path_len_constraint.is_none_or(|max| authorities_below <= max.into()));
    let signs_certificates = (issuer.get::<KeyUsage>())
        .is_ok_and(|usage| usage.is_none_or(|(_, usage)| usage.key_cert_sign()));
    let is_for_servers = issuer.get::<ExtendedKeyUsage>().is_ok_and(|usage| {
        usage.is_none_or(|(_, usage)| usage.0.contains(&rfc5280::ID_KP_SERVER_AUTH))
    });
    let known = [BasicConstraints::OID, KeyUsage::OID, ExtendedKeyUsage::OID, SubjectAltName::OID];
    let is_understood = (issuer.extensions.iter().flatten())
        .all(|extension| !extension.critical || known.contains(&extension.extn_id));
    is_authority && signs_certificates && is_for_servers && is_understood
}

fn is_signed_by(
    subject: &Certificate,
    issuer: &Certificate,
    algorithms: &WebPkiSupportedAlgorithms,
) -> bool {
    let verify = || {
        let key = issuer.tbs_certificate.subject_public_key_info.to_der().ok()?;
        let key = SubjectPublicKeyInfoDer::from(key);
        let key = webpki::RawPublicKeyEntity::try_from(&key).ok()?;
        let used = Any::encode_from(&subject.signature_algorithm).ok()?;
        let (signed, signature) =
            (subject.tbs_certificate.to_der().ok()?, subject.signature.as_bytes()?);
        (algorithms.all.iter())
            .filter(|algorithm| *algorithm.signature_alg_id() == *used.value())
            .find_map(|&algorithm| key.verify_signature(algorithm, &signed, signature).ok())
    };
    subject.tbs_certificate.issuer == issuer.tbs_certificate.subject && verify().is_some()
}

#[cfg(test)]
mod tests {
    use super::*;
    use rcgen::{CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

    type Authority = CertifiedIssuer<'static, KeyPair>;
    type Change = fn(&mut CertificateParams);

    fn subject(common_name: &str, names: &[&str]) -> CertificateParams {
        let names: Vec<String> = names.iter().map(|&name| name.into()).collect();
        let mut params = CertificateParams::new(names).unwrap();
        params.distinguished_name.push(DnType::CommonName, common_name);
        params
    }

    fn authority(name: &str, issuer: Option<&Authority>, change: Change) -> Authority {
        let (mut params, key) = (subject(name, &[]), KeyPair::generate().unwrap());
        params.is_ca = IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
        change(&mut params);
        match issuer {
            Some(issuer) => CertifiedIssuer::signed_by(params, key, issuer).unwrap(),
            None => CertifiedIssuer::self_signed(params, key).unwrap(),
        }
    }

    #[test]
    fn a_chain_is_valid_only_if_each_certificate_is_signed_by_a_valid_ca() {
        let verifies = |[of_root, of_middle, of_leaf]: [Change; 3], is_same_root: bool| {
            let root = authority("root", None, of_root);
            let middle = authority("middle", Some(&root), of_middle);
            let mut leaf = subject("db", &[]);
            of_leaf(&mut leaf);
            let leaf = leaf.signed_by(&KeyPair::generate().unwrap(), &middle).unwrap();
            let trusted = if is_same_root { root } else { authority("root", None, of_root) };
            let algorithms = super::super::crypto_provider().signature_verification_algorithms;
            let (sent, roots) = ([middle.der().clone()], [trusted.der().clone()]);
            let leaf = LegacyCertificate::parse(leaf.der()).unwrap();
            leaf.verify_chain(&sent, &roots, UnixTime::now(), &algorithms).is_ok()
        };
        let good: Change = |_| {};
        let expired: Change = |params| params.not_after = rcgen::date_time_ymd(2020, 1, 2);
        let early: Change = |params| params.not_before = rcgen::date_time_ymd(3000, 1, 2);
        let no_authority: Change = |params| params.is_ca = IsCa::NoCa;
        let last_authority: Change =
            |params| params.is_ca = IsCa::Ca(rcgen::BasicConstraints::Constrained(0));
        let no_signer: Change =
            |params| params.key_usages = vec![rcgen::KeyUsagePurpose::DigitalSignature];
        let for_clients: Change =
            |params| params.extended_key_usages = vec![rcgen::ExtendedKeyUsagePurpose::ClientAuth];
        let constrained: Change = |params| {
            params.name_constraints = Some(rcgen::NameConstraints {
                permitted_subtrees: vec![rcgen::GeneralSubtree::DnsName("other".into())],
                excluded_subtrees: Vec::new(),
            })
        };

        assert!(verifies([good; 3], true) && verifies([good, last_authority, good], true));
        assert!(!verifies([good; 3], false));
        for (number, changes) in [
            [good, good, expired],
            [good, good, early],
            [good, expired, good],
            [good, no_authority, good],
            [good, no_signer, good],
            [good, for_clients, good],
            [good, constrained, good],
            [constrained, good, good],
            [last_authority, good, good],
        ]
        .into_iter()
        .enumerate()
        {
            assert!(!verifies(changes, true), "case {number}");
        }
    }

    #[test]
    fn the_common_name_counts_only_without_an_alternative_name_of_the_same_kind() {
        for (common_name, names, host, expected) in [
            ("db.example", &[][..], "DB.example", true),
            ("db.example", &[], "db.example.org", false),
            ("db.example", &["other.example"], "db.example", false),
            ("db.example", &["10.0.0.1"], "db.example", true),
            ("*.example", &[], "db.example", true),
            ("*.example", &[], "a.db.example", false),
            ("10.0.0.1", &["db.example"], "10.0.0.1", true),
            ("10.0.0.1", &["10.0.0.2"], "10.0.0.1", false),
            ("other", &["10.0.0.2"], "10.0.0.2", true),
            ("*.0.0.1", &[], "10.0.0.1", false),
        ] {
            let certificate =
                subject(common_name, names).self_signed(&KeyPair::generate().unwrap());
            let certificate = LegacyCertificate::parse(certificate.unwrap().der()).unwrap();
            assert_eq!(
                certificate.matches_host(&host.try_into().unwrap()),
                expected,
                "{common_name} {host}"
            );
        }
    }
}
