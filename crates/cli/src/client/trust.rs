//! Which gateways the CLI believes over TLS.

use std::sync::Arc;

use baton_config::Config;
use rustls::{
    DigitallySignedStruct, Error, SignatureScheme,
    client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
    pki_types::{CertificateDer, ServerName, UnixTime, pem::PemObject},
};

/// Those that the system trusts, and those that show exactly a certificate which this machine has: its own gateway's,
/// whose names need not include 127.0.0.1, or a self-signed one in `SSL_CERT_FILE`.
#[derive(Debug)]
pub(super) struct Trust {
    known: Vec<CertificateDer<'static>>,
    system: rustls_platform_verifier::Verifier,
}

impl Trust {
    pub fn new(config: &Config) -> Result<Self, Error> {
        let own = config.gateway.tls.iter().map(|tls| tls.certificate.clone());
        let files = own.chain(config.environment.get("SSL_CERT_FILE").map(Into::into));
        let known: Vec<_> = files.flat_map(CertificateDer::pem_file_iter).flatten().flatten().collect();
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        Ok(Self { system: rustls_platform_verifier::Verifier::new_with_extra_roots(known.clone(), provider)?, known })
    }
}

impl ServerCertVerifier for Trust {
    fn verify_server_cert(
        &self,
        shown: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if self.known.contains(shown) {
            return Ok(ServerCertVerified::assertion());
        }
        self.system.verify_server_cert(shown, chain, name, ocsp, now)
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        shown: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.system.verify_tls12_signature(message, shown, signed)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        shown: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.system.verify_tls13_signature(message, shown, signed)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.system.supported_verify_schemes()
    }
}
