//! A server's certificate. Its files are read again now and then, so a renewal needs no restart.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, Instant},
};

use rustls::{
    ServerConfig,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};
use tokio_rustls::TlsAcceptor;

const READ_EVERY: Duration = Duration::from_secs(60);

/// Why a certificate cannot be served.
#[derive(Debug, thiserror::Error)]
#[error("cannot serve TLS with {}: {cause}; gateway.tls needs a certificate and its own key, both as PEM", path.display())]
pub struct TlsError {
    path: PathBuf,
    cause: String,
}

/// A certificate and its key.
pub struct Tls {
    certificate: PathBuf,
    key: PathBuf,
    acceptor: TlsAcceptor,
    read: Instant,
}

impl Tls {
    /// Reads both files.
    pub fn load(certificate: &Path, key: &Path) -> Result<Self, TlsError> {
        let fault =
            |path: &Path, cause: &dyn std::error::Error| TlsError { path: path.to_owned(), cause: cause.to_string() };
        let chain = CertificateDer::pem_file_iter(certificate).and_then(Iterator::collect);
        let chain = chain.map_err(|cause| fault(certificate, &cause))?;
        let secret = PrivateKeyDer::from_pem_file(key).map_err(|cause| fault(key, &cause))?;
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let config = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .and_then(|config| config.with_no_client_auth().with_single_cert(chain, secret));
        let mut config = config.map_err(|cause| fault(certificate, &cause))?;
        config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
        let (certificate, key) = (certificate.to_owned(), key.to_owned());
        Ok(Self { certificate, key, acceptor: Arc::new(config).into(), read: Instant::now() })
    }

    pub(super) fn acceptor(&mut self) -> TlsAcceptor {
        if self.read.elapsed() > READ_EVERY {
            self.read = Instant::now();
            match Self::load(&self.certificate, &self.key) {
                Ok(renewed) => *self = renewed,
                Err(error) => tracing::error!(%error, "the certificate that was read before stays in use"),
            }
        }
        self.acceptor.clone()
    }
}
