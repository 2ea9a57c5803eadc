//! One gRPC connection to one gateway.

use std::{error::Error as _, sync::Arc, time::Duration};

use baton_config::{Config, Secret};
use baton_proto::v1::{ListAgentsRequest, gateway_service_client::GatewayServiceClient};
use tonic::{
    Code, Request, Status,
    metadata::AsciiMetadataValue,
    service::{Interceptor, interceptor::InterceptedService},
    transport::{Channel, ClientTlsConfig, Endpoint},
};

use super::trust::Trust;
use crate::error::{Error, root_cause};

/// How long a gateway may take to connect, or to answer a ping.
const SILENCE: Duration = Duration::from_secs(15);

/// The generated client, with the token.
pub type Client = GatewayServiceClient<InterceptedService<Channel, Bearer>>;

/// Adds the token to every call.
#[derive(Clone)]
pub struct Bearer(AsciiMetadataValue);

impl Interceptor for Bearer {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        request.metadata_mut().insert("authorization", self.0.clone());
        Ok(request)
    }
}

/// A client, and where it leads. It connects at its first call, and again after a break.
pub(super) struct Link {
    pub url: String,
    pub client: Client,
}

impl Link {
    pub fn new(url: &str, token: &Secret, config: &Config) -> Result<Self, Error> {
        let url = url.to_owned();
        let endpoint = Endpoint::from_shared(url.clone())
            .ok()
            .filter(|_| url.starts_with("http://") || url.starts_with("https://"));
        let mut endpoint = endpoint.ok_or_else(|| {
            Error::Usage(format!("{url:?} is no gateway's address; give http://host:port or https://host:port"))
        })?;
        if url.starts_with("https://") {
            let unusable =
                |cause: &dyn std::error::Error| Error::Unreachable { url: url.clone(), reason: root_cause(cause) };
            let trust = Arc::new(Trust::new(config).map_err(|cause| unusable(&cause))?);
            endpoint =
                endpoint.tls_config_with_verifier(ClientTlsConfig::new(), trust).map_err(|cause| unusable(&cause))?;
        }
        let channel = endpoint
            .connect_timeout(SILENCE)
            .http2_keep_alive_interval(SILENCE)
            .keep_alive_timeout(SILENCE)
            .connect_lazy();
        let header = format!("Bearer {}", token.expose().map_err(baton_config::TokenError::from)?.trim());
        let mut header: AsciiMetadataValue = header.parse().map_err(|_| Error::WrongToken(url.clone()))?;
        header.set_sensitive(true);
        // A run's replies together can pass the limit of any one message.
        let client =
            GatewayServiceClient::with_interceptor(channel, Bearer(header)).max_decoding_message_size(usize::MAX);
        Ok(Self { url, client })
    }

    /// Checks that a gateway is there and takes the token. One that is overloaded or without its registry counts.
    pub async fn probe(&mut self) -> Result<(), Error> {
        match self.client.list_agents(ListAgentsRequest {}).await {
            Ok(_) => Ok(()),
            Err(status) if status.source().is_some() => Err(self.unreachable(&status)),
            Err(status) if matches!(status.code(), Code::Unavailable | Code::ResourceExhausted) => Ok(()),
            Err(status) if status.code() == Code::Unauthenticated => Err(self.failure(status)),
            Err(status) => Err(self.unreachable(&status)),
        }
    }

    pub fn failure(&self, status: Status) -> Error {
        match status.code() {
            Code::Unauthenticated if baton_service::reason_of(&status).as_deref() == Some("KEY_REVOKED") => {
                Error::Refused(status)
            }
            Code::Unauthenticated => Error::WrongToken(self.url.clone()),
            _ if is_outage(&status) => self.unreachable(&status),
            _ => Error::Refused(status),
        }
    }

    fn unreachable(&self, status: &Status) -> Error {
        Error::Unreachable {
            url: self.url.clone(),
            reason: status.source().map_or(status.message().into(), root_cause),
        }
    }
}

/// Whether the gateway or its registry is away, as opposed to having answered. Only a local failure has a source.
pub(super) fn is_outage(status: &Status) -> bool {
    status.code() == Code::Unavailable || status.source().is_some()
}
