//! `gateway`: where it listens, and the token that callers show it.

use std::{
    fs::{self, DirBuilder},
    io::{self, ErrorKind, Write},
    net::{IpAddr, Ipv4Addr, SocketAddr},
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
};

use baton_domain::{policy::ToolFilter, policy::tool_names::patterns};
use schemars::JsonSchema;
use serde::Deserialize;
use tempfile::NamedTempFile;
use uuid::Uuid;

use crate::{MissingSecret, Secret, resolver::Resolver};

/// The gateway's settings.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Gateway {
    /// `gateway.bind` and `gateway.port`.
    pub address: SocketAddr,
    /// `gateway.auth.token`, else `BATON_GATEWAY_TOKEN`. Absent: the generated one applies.
    pub configured_token: Option<Secret>,
    /// Where the generated token is kept.
    pub token_file: PathBuf,
    /// `gateway.tools.deny`: the session tools that `/tools/invoke` and `/mcp` refuse.
    pub tools: ToolFilter,
    /// `gateway.controlUi.enabled`: whether the dashboard is served.
    pub serves_dashboard: bool,
    /// `gateway.http.endpoints.chatCompletions.enabled`: whether the OpenAI-compatible routes are served.
    pub serves_chat_completions: bool,
    /// `gateway.tls`.
    pub tls: Option<TlsFiles>,
}

/// The files with which the gateway serves TLS.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TlsFiles {
    /// `certPath`.
    pub certificate: PathBuf,
    /// `keyPath`.
    pub key: PathBuf,
}

/// The gateway's token cannot be had.
#[derive(Debug, thiserror::Error)]
pub enum TokenError {
    /// The configured one could not be read.
    #[error("gateway.auth.token: {0}")]
    Missing(#[from] MissingSecret),
    /// The generated one could not be read or written.
    #[error("cannot use the gateway token in {}: {cause}; mend the file, or set BATON_GATEWAY_TOKEN", path.display())]
    File {
        /// Its file.
        path: PathBuf,
        /// What went wrong.
        cause: io::Error,
    },
}

impl Gateway {
    /// The token, which is generated and stored if there is none. A returned secret can always be exposed.
    pub fn token(&self) -> Result<Secret, TokenError> {
        if let Some(token) = self.existing_token()? {
            return Ok(token);
        }
        generate(&self.token_file).and_then(|()| read(&self.token_file)).map_err(|cause| self.file_error(cause))
    }

    /// The configured or already generated token. Nothing is created.
    pub fn existing_token(&self) -> Result<Option<Secret>, TokenError> {
        if let Some(token) = &self.configured_token {
            token.expose()?;
            return Ok(Some(token.clone()));
        }
        match read(&self.token_file) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
            token => token.map(Some).map_err(|cause| self.file_error(cause)),
        }
    }

    fn file_error(&self, cause: io::Error) -> TokenError {
        TokenError::File { path: self.token_file.clone(), cause }
    }
}

fn read(path: &Path) -> io::Result<Secret> {
    match fs::read_to_string(path)?.trim() {
        "" => Err(io::Error::other("the file is empty")),
        token => Ok(Secret::new(token)),
    }
}

/// The file appears whole and is never replaced, so processes that start together agree on the first one's token.
fn generate(path: &Path) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    let mut file = NamedTempFile::new_in(folder)?;
    writeln!(file, "{}{}", Uuid::new_v4().simple(), Uuid::new_v4().simple())?;
    file.as_file().sync_all()?;
    match file.persist_noclobber(path) {
        Err(lost) if lost.error.kind() != ErrorKind::AlreadyExists => Err(lost.error),
        _ => Ok(()),
    }
}

/// Where the gateway listens, and who may call it.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct GatewaySection {
    /// The port for gRPC, HTTP and the dashboard. Default: 18789.
    port: Option<u16>,
    /// "loopback" (the default), "lan" for every interface, "custom", or an IP address.
    bind: Option<String>,
    /// The address for a `bind` of "custom".
    custom_bind_host: Option<String>,
    /// Only "local" is supported.
    mode: Option<String>,
    auth: AuthSection,
    tools: GatewayToolsSection,
    /// The dashboard.
    control_ui: SurfaceSection,
    http: HttpSection,
    tls: TlsSection,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct SurfaceSection {
    /// Default: true.
    #[schemars(extend("x-closed" = false))]
    enabled: Option<bool>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct HttpSection {
    endpoints: EndpointsSection,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct EndpointsSection {
    /// The OpenAI-compatible routes.
    chat_completions: SurfaceSection,
}

/// With both files, the gateway speaks only TLS.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct TlsSection {
    /// Default: true if a file is named. Without both files, true keeps the gateway on loopback.
    #[schemars(extend("x-closed" = true))]
    enabled: Option<bool>,
    /// The certificate and its chain, as PEM.
    cert_path: Option<String>,
    /// Its private key, as PEM.
    key_path: Option<String>,
}

impl TlsSection {
    fn is_wanted(&self) -> bool {
        self.enabled.unwrap_or(self.cert_path.is_some() || self.key_path.is_some())
    }

    fn files(&self, resolver: &Resolver) -> Option<TlsFiles> {
        let (certificate, key) = self.cert_path.as_ref().zip(self.key_path.as_ref()).filter(|_| self.is_wanted())?;
        Some(TlsFiles { certificate: resolver.path_of(certificate), key: resolver.path_of(key) })
    }
}

/// What callers show as `Authorization: Bearer`.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct AuthSection {
    /// "token" or "password". Authentication cannot be turned off.
    mode: Option<String>,
    /// Default: BATON_GATEWAY_TOKEN, else one generated in the state folder.
    token: Option<Secret>,
    /// Used as the token if `mode` is "password".
    password: Option<Secret>,
}

/// Limits on the tools that API callers invoke directly.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct GatewayToolsSection {
    /// Session tools that /tools/invoke and /mcp refuse.
    #[schemars(extend("x-closed" = ["*"]))]
    deny: Vec<String>,
}

pub(crate) fn resolve(section: GatewaySection, resolver: &mut Resolver) -> Gateway {
    if section.mode.as_deref().is_some_and(|mode| mode != "local") {
        resolver.warn("gateway.mode", "only \"local\" is supported, so the gateway runs on this machine");
    }
    Gateway {
        address: SocketAddr::new(section.host(resolver), section.port.unwrap_or(18789)),
        tls: section.tls.files(resolver),
        configured_token: section.auth.token(resolver),
        token_file: resolver.state_dir.join("gateway.token"),
        tools: ToolFilter { allow: None, deny: patterns(&section.tools.deny) },
        serves_dashboard: section.control_ui.enabled != Some(false),
        serves_chat_completions: section.http.endpoints.chat_completions.enabled != Some(false),
    }
}

impl GatewaySection {
    fn host(&self, resolver: &mut Resolver) -> IpAddr {
        if self.tls.is_wanted() && self.tls.files(resolver).is_none() {
            resolver
                .warn("gateway.tls", "needs both certPath and keyPath, so the gateway stays on loopback without TLS");
            return Ipv4Addr::LOCALHOST.into();
        }
        let address = match self.bind.as_deref() {
            None | Some("loopback" | "localhost" | "auto") => return Ipv4Addr::LOCALHOST.into(),
            Some("lan") => return Ipv4Addr::UNSPECIFIED.into(),
            Some("custom") => self.custom_bind_host.as_deref().unwrap_or_default(),
            Some(address) => address,
        };
        address.parse().unwrap_or_else(|_| {
            resolver
                .warn("gateway.bind", "not \"loopback\", \"lan\" or an IP address, so the gateway stays on loopback");
            Ipv4Addr::LOCALHOST.into()
        })
    }
}

impl AuthSection {
    fn token(self, resolver: &mut Resolver) -> Option<Secret> {
        let configured = match self.mode.as_deref() {
            Some("password") => self.password.or(self.token),
            None | Some("token") => self.token.or(self.password),
            Some(_) => {
                resolver.warn("gateway.auth.mode", "not supported, so every caller needs the gateway's token");
                self.token
            }
        };
        if configured.as_ref().and_then(|token| token.expose().ok()).is_some_and(|token| token.starts_with('<')) {
            resolver.warn("gateway.auth.token", "looks like a template's placeholder; remove it to have one generated");
        }
        let from_environment = resolver.secret_from(&["BATON_GATEWAY_TOKEN", "OPENCLAW_GATEWAY_TOKEN"]);
        configured.or_else(|| from_environment.expose().is_ok().then_some(from_environment))
    }
}
