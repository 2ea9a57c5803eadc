//! `sslmode` and the files that go with it.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use rustls::{
    ClientConfig, SupportedProtocolVersion,
    client::danger::ServerCertVerifier,
    crypto::aws_lc_rs,
    pki_types::{PrivateKeyDer, pem::PemObject},
    sign::{CertifiedKey, SingleCertAndKey},
    version::{TLS12, TLS13},
};
use tokio_postgres::config::SslMode;
use tokio_postgres_rustls::MakeRustlsConnect;

use super::{
    invalid,
    parameters::Parameters,
    verifier::{Authorities, Verifier},
};
use crate::{Error, Result};

pub(super) struct Tls {
    attempts: &'static [SslMode],
    trust: Trust,
    /// The files of the client's certificate and key.
    identity: Option<(PathBuf, PathBuf)>,
    versions: Vec<&'static SupportedProtocolVersion>,
}

/// Which certificates a server may show.
enum Trust {
    Any,
    /// Those for its name, from the system's authorities.
    System(Arc<dyn ServerCertVerifier>),
    /// Those from the authorities in a file.
    File {
        roots: PathBuf,
        revocations: Option<PathBuf>,
        checks_name: bool,
    },
}

impl Tls {
    /// Differs from libpq where there is no file of authorities: `require` and stricter modes then use the system's.
    pub(super) fn new(parameters: &mut Parameters) -> Result<Self> {
        let roots = parameters.take_file("sslrootcert", ".postgresql/root.crt");
        let revocations = parameters.take_file("sslcrl", ".postgresql/root.crl");
        let wants_system = roots.as_deref() == Some(Path::new("system"));
        let mode = parameters.take("sslmode");
        let mode = mode.as_deref().unwrap_or(if wants_system { "verify-full" } else { "prefer" });
        let attempts: &[_] = match mode {
            "disable" => &[SslMode::Disable],
            "allow" => &[SslMode::Disable, SslMode::Require],
            "prefer" => &[SslMode::Prefer, SslMode::Disable],
            "require" | "verify-ca" | "verify-full" => &[SslMode::Require],
            _ => return Err(invalid("sslmode must be disable, allow, prefer, require, verify-ca or verify-full")),
        };
        let is_required = attempts == [SslMode::Require];
        if wants_system && !is_required {
            return Err(invalid("sslrootcert=system needs sslmode=verify-full"));
        }
        let trust = match roots.filter(|roots| !wants_system && mode != "disable" && (is_required || roots.exists())) {
            Some(roots) => Trust::File { roots, revocations, checks_name: mode == "verify-full" },
            None if !is_required => Trust::Any,
            None if revocations.is_some() => return Err(invalid("sslcrl needs sslrootcert to name a file")),
            None => {
                let system = rustls_platform_verifier::Verifier::new(Arc::new(aws_lc_rs::default_provider()));
                Trust::System(Arc::new(system.map_err(unusable)?))
            }
        };

        let certificate = parameters.take_file("sslcert", ".postgresql/postgresql.crt");
        let key = parameters.take_file("sslkey", ".postgresql/postgresql.key");
        let is_offered = mode != "disable" && parameters.take("sslcertmode").is_none_or(|mode| mode != "disable");
        // As in libpq, a certificate that does not exist is not offered.
        let certificate = certificate.filter(|file| is_offered && file.exists());
        let identity = certificate.map(|certificate| (certificate.clone(), key.unwrap_or(certificate)));

        let mut bound =
            |key, version: &str| parameters.take(key).is_some_and(|given| given.eq_ignore_ascii_case(version));
        let versions =
            match (bound("ssl_min_protocol_version", "TLSv1.3"), bound("ssl_max_protocol_version", "TLSv1.2")) {
                (true, _) => vec![&TLS13],
                (false, true) => vec![&TLS12],
                (false, false) => vec![&TLS13, &TLS12],
            };
        let tls = Self { attempts, trust, identity, versions };
        tls.connector().map(|_| tls)
    }

    /// The ways to connect, in the order in which they are tried.
    pub(super) fn attempts(&self) -> &[SslMode] {
        self.attempts
    }

    /// Reads the files anew, so that a renewed certificate needs no restart.
    pub(super) fn connector(&self) -> Result<MakeRustlsConnect> {
        let provider = Arc::new(aws_lc_rs::default_provider());
        let verifier = match &self.trust {
            Trust::Any => Arc::new(Verifier::new(&provider, None)),
            Trust::System(verifier) => verifier.clone(),
            Trust::File { roots, revocations, checks_name } => {
                let revocations = revocations.as_ref().map_or(Ok(Vec::new()), |file| read_pem("sslcrl", file))?;
                let authorities =
                    Authorities::new(&provider, read_pem("sslrootcert", roots)?, revocations, *checks_name);
                Arc::new(Verifier::new(&provider, Some(authorities.map_err(unusable)?)))
            }
        };
        let builder = ClientConfig::builder_with_provider(provider.clone()).with_protocol_versions(&self.versions);
        let builder = builder.map_err(unusable)?.dangerous().with_custom_certificate_verifier(verifier);
        let mut config = match &self.identity {
            None => builder.with_no_client_auth(),
            Some((certificate, key)) => {
                let key = PrivateKeyDer::from_pem_file(key).map_err(|error| {
                    invalid(format!(
                        "sslkey {} cannot be read ({error}); give it as PEM without a password",
                        key.display()
                    ))
                })?;
                let key = provider.key_provider.load_private_key(key).map_err(unusable)?;
                let identity = CertifiedKey::new(read_pem("sslcert", certificate)?, key);
                builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(identity)))
            }
        };
        // A server insists on this under `sslnegotiation=direct`.
        config.alpn_protocols = vec![b"postgresql".to_vec()];
        Ok(MakeRustlsConnect::new(config))
    }

    /// Adds the remedy to the text of a failed handshake.
    pub(super) fn advise(&self, failure: &str) -> String {
        match self.trust {
            Trust::System(_) if failure.contains("certificate") => {
                format!("{failure}; if it has a private authority, add sslrootcert=FILE to BATON_DATABASE_URL")
            }
            _ => failure.to_owned(),
        }
    }
}

fn read_pem<T: PemObject>(parameter: &str, file: &Path) -> Result<Vec<T>> {
    let problem = match T::pem_file_iter(file).and_then(Iterator::collect::<Result<Vec<T>, _>>) {
        Ok(items) if !items.is_empty() => return Ok(items),
        Ok(_) => "it holds no PEM of that kind".to_owned(),
        Err(error) => error.to_string(),
    };
    Err(invalid(format!("{parameter} {} cannot be read: {problem}", file.display())))
}

fn unusable(error: impl std::fmt::Display) -> Error {
    invalid(format!("TLS cannot be set up: {error}"))
}
