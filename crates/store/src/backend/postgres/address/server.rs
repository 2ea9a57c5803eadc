//! One server of an address, and the driver's settings for it.

use std::{env, path::Path};

use tokio::time::timeout;
use tokio_postgres::{
    Client, Config, Connection, Socket,
    config::{SslMode, TargetSessionAttrs},
    error::SqlState,
    tls::MakeTlsConnect,
};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::{
    invalid,
    parameters::{Parameters, password_in},
    tls::Tls,
};
use crate::{
    Error, Result,
    backend::postgres::{TIMEOUT, describe},
};

/// What the driver does as libpq does.
const PASSED_ON: [&str; 13] = [
    "user",
    "password",
    "dbname",
    "options",
    "application_name",
    "channel_binding",
    "sslnegotiation",
    "connect_timeout",
    "tcp_user_timeout",
    "keepalives",
    "keepalives_idle",
    "keepalives_interval",
    "keepalives_retries",
];

/// What changes nothing here. Baton always speaks UTF-8, and only one server takes writes, so there is none to balance.
const IGNORED: [&str; 11] = [
    "client_encoding",
    "fallback_application_name",
    "gssdelegation",
    "gsslib",
    "krbsrvname",
    "load_balance_hosts",
    "max_protocol_version",
    "sslcompression",
    "sslkeylogfile",
    "sslpassword",
    "sslsni",
];

pub(super) struct Server {
    /// For messages.
    pub name: String,
    pub config: Config,
    is_socket: bool,
}

type Connected = (Client, Connection<Socket, <MakeRustlsConnect as MakeTlsConnect<Socket>>::Stream>);

impl Server {
    pub(super) fn new(
        mut config: Config,
        host: Option<String>,
        address: Option<String>,
        port: Option<String>,
        passwords: Option<&str>,
    ) -> Result<Self> {
        let port = port.map_or(Ok(5432), |port| port.parse::<u16>());
        let port = port.map_err(|_| invalid("a port is not a number; in a password, write @ as %40"))?;
        if let Some(address) = &address {
            config.hostaddr(address.parse().map_err(|_| invalid("hostaddr is not an IP address"))?);
        }
        let given = host.or(address);
        // A password that holds a bare `@` ends up here, and the host's name is shown in messages.
        if given.as_ref().is_some_and(|host| host.contains('@')) {
            return Err(invalid("it has more than one @; in a password, write @ as %40"));
        }
        if config.get_password().is_none() {
            let user = config.get_user().map(str::to_owned).or_else(|| env::var("USER").ok()).unwrap_or_default();
            let host = given.as_deref().unwrap_or("localhost");
            let wanted = [host, &port.to_string(), config.get_dbname().unwrap_or(&user), &user];
            if let Some(password) = passwords.and_then(|file| password_in(file, wanted)) {
                config.password(password);
            }
        }
        // Where libpq looks depends on who built it: Linux distributions choose the first.
        let default =
            || if Path::new("/var/run/postgresql").is_dir() { "/var/run/postgresql" } else { "/tmp" }.to_owned();
        let host = given.unwrap_or_else(default);
        config.host(&host).port(port);
        Ok(Self { name: format!("{host}:{port}"), is_socket: host.starts_with('/'), config })
    }

    /// Tries each way that `sslmode` allows. The first failure is the one to report.
    pub(super) async fn connect(&self, tls: &Tls, connector: &MakeRustlsConnect) -> Result<Connected> {
        // A frozen server accepts a connection and then says nothing, which must not keep the next from being tried.
        let limit = self.config.get_connect_timeout().map_or(TIMEOUT, |limit| *limit * 2);
        let mut first_failure = None;
        for mode in if self.is_socket { &[SslMode::Disable] } else { tls.attempts() } {
            let mut config = self.config.clone();
            let failure = match timeout(limit, config.ssl_mode(*mode).connect(connector.clone())).await {
                Ok(Ok(connected)) => return Ok(connected),
                Ok(Err(failure)) => failure,
                Err(_) => return Err(Error::Unavailable(format!("it did not answer within {} s", limit.as_secs()))),
            };
            // Another way helps if TLS failed, or if `pg_hba.conf` asks for the other way.
            let is_tls = failure.to_string().contains("TLS");
            let is_policy = failure.code() == Some(&SqlState::INVALID_AUTHORIZATION_SPECIFICATION);
            let is_pooler = failure.code() == Some(&SqlState::PROTOCOL_VIOLATION);
            if !is_tls && !is_policy && !is_pooler {
                return Err(failure.into());
            }
            first_failure.get_or_insert(if is_tls {
                Error::Unavailable(tls.advise(&describe(&failure)))
            } else {
                failure.into()
            });
        }
        Err(first_failure.unwrap_or(Error::Conflict))
    }
}

/// The settings that all servers share. A parameter that cannot be honoured is refused, since most are restrictions.
pub(super) fn driver_config(mut parameters: Parameters) -> Result<Config> {
    if let Some("read-only" | "standby") = parameters.take("target_session_attrs").as_deref() {
        return Err(invalid("target_session_attrs asks for a standby, and Baton must write; remove it"));
    }
    if parameters.take("gssencmode").is_some_and(|mode| mode == "require") {
        return Err(invalid("gssencmode=require is not supported; use sslmode=verify-full"));
    }
    if let Some(count) = parameters.take("keepalives_count") {
        parameters.or_default("keepalives_retries", &count);
    }
    let application = parameters.take("application_name").unwrap_or_else(|| "baton".to_owned());

    let mut pairs = format!("connect_timeout=3 keepalives_idle=10 tcp_user_timeout={}", TIMEOUT.as_millis());
    for (key, value) in parameters.into_rest().filter(|(key, _)| !IGNORED.contains(&key.as_str())) {
        if !PASSED_ON.contains(&key.as_str()) {
            // What looks like no parameter may be a piece of a password.
            let is_word = key.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_') && !value.contains('@');
            let problem =
                if is_word { format!("the parameter {key} is not supported") } else { "it is malformed".into() };
            return Err(invalid(format!("{problem}; write it as postgres://user:password@host:5432/database")));
        }
        pairs.push_str(&format!(" {key}='{}'", value.replace('\\', r"\\").replace('\'', r"\'")));
    }
    let mut config: Config = pairs.parse().map_err(|error| invalid(describe(&error)))?;
    config.application_name(application).target_session_attrs(TargetSessionAttrs::ReadWrite);
    Ok(config)
}
