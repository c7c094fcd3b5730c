//! Checks a server's certificate. Beside the web's kind, libpq accepts those that PostgreSQL's manual
//! has people make: one that is its own root, and one that has the host only as its common name.

use anyhow::ensure;
use rustls::{
    CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
    client::{
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_cert_signed_by_trust_anchor, verify_server_name,
    },
    crypto::{
        WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature,
        verify_tls13_signature_with_raw_key,
    },
    pki_types::{CertificateDer, ServerName, UnixTime},
    server::ParsedCertificate,
};
use x509_cert::{
    Certificate,
    der::{Decode, Encode},
    ext::pkix::{SubjectAltName, name::GeneralName},
};

#[derive(Debug)]
pub(super) enum Trust {
    Anyone,
    /// The name is always checked, since these roots sign for anyone.
    System,
    Own {
        roots: Vec<CertificateDer<'static>>,
        checks_name: bool,
    },
}

#[derive(Debug)]
pub(super) struct Verifier {
    trust: Trust,
    roots: RootCertStore,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Verifier {
    pub fn new(trust: Trust, algorithms: WebPkiSupportedAlgorithms) -> anyhow::Result<Self> {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(match &trust {
            Trust::Anyone => return Ok(Self { trust, roots, algorithms }),
            Trust::System => rustls_native_certs::load_native_certs().certs,
            Trust::Own { roots, .. } => roots.clone(),
        });
        ensure!(!roots.is_empty(), "there is no root certificate: set sslrootcert");
        Ok(Self { trust, roots, algorithms })
    }
}

fn check_dates(certificate: &[u8], now: UnixTime) -> Result<(), CertificateError> {
    let parsed = Certificate::from_der(certificate).map_err(|_| CertificateError::BadEncoding)?;
    let validity = parsed.tbs_certificate().validity();
    match now.as_secs() {
        now if now < validity.not_before.to_unix_duration().as_secs() => {
            Err(CertificateError::NotValidYet)
        }
        now if now > validity.not_after.to_unix_duration().as_secs() => {
            Err(CertificateError::Expired)
        }
        _ => Ok(()),
    }
}

/// The common name, unless an alternative name of the host's kind overrules it.
fn common_name(certificate: &[u8], host: &ServerName<'_>) -> Option<String> {
    let parsed = Certificate::from_der(certificate).ok()?;
    let signed = parsed.tbs_certificate();
    let others = signed.get_extension::<SubjectAltName>().ok()?.map_or_default(|(_, it)| it.0);
    let is_overruled = others.iter().any(|other| match host {
        ServerName::IpAddress(_) => matches!(other, GeneralName::IpAddress(_)),
        _ => matches!(other, GeneralName::DnsName(_)),
    });
    let name = signed.subject().common_name().ok()??;
    (!is_overruled).then(|| name.value().into_owned())
}

fn is_named(pattern: &str, host: &ServerName<'_>) -> bool {
    match (pattern.strip_prefix("*."), host) {
        (Some(domain), ServerName::DnsName(host)) => {
            host.as_ref().split_once('.').is_some_and(|(_, rest)| rest.eq_ignore_ascii_case(domain))
        }
        _ => pattern.eq_ignore_ascii_case(&host.to_str()),
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        host: &ServerName<'_>,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let parsed = || ParsedCertificate::try_from(certificate);
        let (is_a_root, is_name_settled) = match &self.trust {
            Trust::Anyone => return Ok(ServerCertVerified::assertion()),
            Trust::System => (false, false),
            Trust::Own { roots, checks_name } => (
                roots.contains(certificate),
                !checks_name
                    || common_name(certificate, host).is_some_and(|name| is_named(&name, host)),
            ),
        };
        if is_a_root {
            check_dates(certificate, now)?;
        } else {
            let (roots, all) = (&self.roots, self.algorithms.all);
            verify_server_cert_signed_by_trust_anchor(&parsed()?, roots, intermediates, now, all)?;
        }
        if !is_name_settled {
            verify_server_name(&parsed().map_err(|_| CertificateError::NotValidForName)?, host)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        if ParsedCertificate::try_from(certificate).is_ok() {
            return verify_tls13_signature(message, certificate, signature, &self.algorithms);
        }
        // rustls cannot find the key in a version 1 certificate.
        let key = Certificate::from_der(certificate)
            .and_then(|parsed| parsed.tbs_certificate().subject_public_key_info().to_der())
            .map_err(|_| CertificateError::BadEncoding)?;
        verify_tls13_signature_with_raw_key(message, &key.into(), signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
