//! The services of one process: started together, and stopped in order.

use baton_config::LiveConfig;
use baton_service::{Role, Tls, bind};
use tokio::{net::TcpListener, task::JoinSet};
use tokio_util::sync::CancellationToken;

use super::{ANY_LOOPBACK_PORT, launch::Wiring};
use crate::{client::Need, error::Error};

/// The runner drains first, so that its last replies still reach chats and callers. All of them need the registry.
const STOP_ORDER: [Role; 4] = [Role::SubagentRunner, Role::ChannelAdapter, Role::Gateway, Role::SessionRegistry];

/// Running services.
pub struct Running {
    tasks: JoinSet<(Role, Result<(), Error>)>,
    running: Vec<(Role, CancellationToken)>,
}

impl Running {
    /// Starts the services that meet a need, which talk through memory with fresh tokens.
    pub async fn start(need: Need, config: LiveConfig, gateway: TcpListener, tls: Option<Tls>) -> Result<Self, Error> {
        let registry = bind(Role::SessionRegistry, ANY_LOOPBACK_PORT).await?;
        let wiring = Wiring::private(config, need);
        let mut listeners = vec![(Role::SessionRegistry, registry), (Role::Gateway, gateway)];
        for role in [Role::SubagentRunner, Role::ChannelAdapter].into_iter().filter(|role| need.roles().contains(role))
        {
            listeners.push((role, bind(role, ANY_LOOPBACK_PORT).await?));
        }
        Self::spawn(listeners, tls, &wiring)
    }

    /// Starts one service of a cluster, which the environment describes.
    pub fn member(role: Role, config: LiveConfig, listener: TcpListener, tls: Option<Tls>) -> Result<Self, Error> {
        Self::spawn(vec![(role, listener)], tls, &Wiring::from_environment(config))
    }

    /// None starts unless all can.
    fn spawn(listeners: Vec<(Role, TcpListener)>, mut tls: Option<Tls>, wiring: &Wiring) -> Result<Self, Error> {
        let (mut running, mut services) = (Vec::new(), Vec::new());
        for (role, listener) in listeners {
            let shutdown = CancellationToken::new();
            let service = wiring.service(role, listener, tls.take_if(|_| role == Role::Gateway), shutdown.clone())?;
            services.push(async move { (role, service.await) });
            running.push((role, shutdown));
        }
        Ok(Self { tasks: services.into_iter().collect(), running })
    }

    /// Runs the services, and the config's `reload`, until `stop`. If one fails, all end at once with its error.
    pub async fn run(mut self, reload: impl Future<Output = ()>, stop: impl Future<Output = ()>) -> Result<(), Error> {
        tokio::select! {
            Some(ended) = self.tasks.join_next() => {
                // So that the error is the last thing written.
                self.tasks.shutdown().await;
                let (role, result) = ended?;
                return result.and(Err(Error::Stopped(role)));
            }
            () = reload => {}
            () = stop => {}
        }
        for role in STOP_ORDER {
            if let Some((_, shutdown)) = self.running.iter().find(|(running, _)| *running == role) {
                shutdown.cancel();
                if let Some(ended) = self.tasks.join_next().await {
                    ended?.1?;
                }
            }
        }
        Ok(())
    }
}
