//! Checks a server's certificate as libpq does.
//!
//! The web's rules, which rustls follows, refuse three things that PostgreSQL's manual tells people to make: a
//! certificate that is its own authority, one of X.509 version 1, and one that names its host only as its common name.

use std::sync::Arc;

use rustls::{
    CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
    client::{
        VerifierBuilderError, WebPkiServerVerifier,
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_name,
    },
    crypto::{self, CryptoProvider, WebPkiSupportedAlgorithms},
    pki_types::{CertificateDer, CertificateRevocationListDer, ServerName, SignatureVerificationAlgorithm, UnixTime},
    server::ParsedCertificate,
};
use x509_cert::{
    Certificate, Version,
    der::{Decode, Encode, oid::db::rfc4519::COMMON_NAME},
    ext::pkix::SubjectAltName,
};

#[derive(Debug)]
pub(super) struct Verifier {
    algorithms: WebPkiSupportedAlgorithms,
    /// Absent: any certificate will do, which keeps out only those who merely listen.
    authorities: Option<Authorities>,
}

#[derive(Debug)]
pub(super) struct Authorities {
    roots: Vec<CertificateDer<'static>>,
    by_web_rules: Arc<WebPkiServerVerifier>,
    has_revocations: bool,
    checks_name: bool,
}

impl Authorities {
    pub(super) fn new(
        provider: &Arc<CryptoProvider>,
        roots: Vec<CertificateDer<'static>>,
        revocations: Vec<CertificateRevocationListDer<'static>>,
        checks_name: bool,
    ) -> Result<Self, VerifierBuilderError> {
        let mut store = RootCertStore::empty();
        store.add_parsable_certificates(roots.iter().cloned());
        let has_revocations = !revocations.is_empty();
        let builder = WebPkiServerVerifier::builder_with_provider(Arc::new(store), provider.clone());
        Ok(Self { roots, by_web_rules: builder.with_crls(revocations).build()?, has_revocations, checks_name })
    }

    /// Whether a certificate is in force, and either listed itself or of version 1 and signed by one that is listed.
    fn vouch_for(&self, der: &CertificateDer, algorithms: &WebPkiSupportedAlgorithms, now: UnixTime) -> Option<bool> {
        let Certificate { tbs_certificate: body, signature, .. } = Certificate::from_der(der).ok()?;
        let [from, until] =
            [body.validity.not_before, body.validity.not_after].map(|at| at.to_unix_duration().as_secs());
        let signed = body.to_der().ok()?;
        let is_issued = body.version == Version::V1
            && self.roots.iter().any(|root| has_signed(root, algorithms.all, &signed, signature.raw_bytes()));
        let is_listed = self.roots.iter().any(|root| root[..] == der[..]);
        Some((from..=until).contains(&now.as_secs()) && !self.has_revocations && (is_listed || is_issued))
    }
}

impl Verifier {
    pub(super) fn new(provider: &CryptoProvider, authorities: Option<Authorities>) -> Self {
        Self { algorithms: provider.signature_verification_algorithms, authorities }
    }

    /// Checks a handshake's signature with a certificate that rustls cannot parse.
    fn verify_with_old_certificate(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let mut of_scheme = self.algorithms.mapping.iter().filter(|(scheme, _)| *scheme == signed.scheme);
        let is_valid =
            of_scheme.any(|(_, algorithms)| has_signed(certificate, algorithms, message, signed.signature()));
        is_valid.then(HandshakeSignatureValid::assertion).ok_or(CertificateError::BadSignature.into())
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer,
        intermediates: &[CertificateDer],
        name: &ServerName,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let Some(authorities) = &self.authorities else { return Ok(ServerCertVerified::assertion()) };
        match authorities.by_web_rules.verify_server_cert(certificate, intermediates, name, ocsp, now) {
            Ok(verified) => return Ok(verified),
            // The name is checked last, so the chain is sound.
            Err(Error::InvalidCertificate(
                CertificateError::NotValidForName | CertificateError::NotValidForNameContext { .. },
            )) => {}
            Err(_) if authorities.vouch_for(certificate, &self.algorithms, now) == Some(true) => {}
            Err(error) => return Err(error),
        }
        if authorities.checks_name && has_only_common_name(certificate, &name.to_str()) != Some(true) {
            let parsed = ParsedCertificate::try_from(certificate).map_err(|_| CertificateError::NotValidForName)?;
            verify_server_name(&parsed, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        match ParsedCertificate::try_from(certificate) {
            Ok(_) => crypto::verify_tls12_signature(message, certificate, signed, &self.algorithms),
            Err(_) => self.verify_with_old_certificate(message, certificate, signed),
        }
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        match ParsedCertificate::try_from(certificate) {
            Ok(_) => crypto::verify_tls13_signature(message, certificate, signed, &self.algorithms),
            Err(_) => self.verify_with_old_certificate(message, certificate, signed),
        }
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

/// Whether the key of the certificate `signer` made a signature.
fn has_signed(
    signer: &[u8],
    algorithms: &[&dyn SignatureVerificationAlgorithm],
    message: &[u8],
    signature: &[u8],
) -> bool {
    Certificate::from_der(signer).is_ok_and(|signer| {
        let key = signer.tbs_certificate.subject_public_key_info.subject_public_key;
        algorithms.iter().any(|algorithm| algorithm.verify_signature(key.raw_bytes(), message, signature).is_ok())
    })
}

/// Whether a certificate has no alternative names, and its common name is `host` or a wildcard for it.
fn has_only_common_name(certificate: &[u8], host: &str) -> Option<bool> {
    let body = Certificate::from_der(certificate).ok()?.tbs_certificate;
    let name = body.subject.0.iter().flat_map(|part| part.0.iter()).find(|attribute| attribute.oid == COMMON_NAME)?;
    let name = str::from_utf8(name.value.value()).ok()?;
    let (pattern, host) = match name.strip_prefix("*.") {
        Some(domain) => (domain, host.split_once('.')?.1),
        None => (name, host),
    };
    Some(body.get::<SubjectAltName>().ok()?.is_none() && pattern.eq_ignore_ascii_case(host))
}
