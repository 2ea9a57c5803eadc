//! The four services as processes of their own.

use std::sync::Arc;

use super::{Process, World};
use crate::{Port, postgres::Postgres};

/// What the gateway and the adapter show the registry.
pub const CLUSTER_TOKEN: &str = "test-cluster-token";
/// What runners show it.
pub const RUNNER_TOKEN: &str = "test-runner-token";

/// The processes that [`World::cluster`] started.
#[derive(Debug, Clone)]
pub struct Cluster {
    /// The gateway that the world's client calls.
    pub gateway: Process,
    /// The registries.
    pub registries: Vec<Process>,
    /// The runners.
    pub runners: Vec<Process>,
}

impl World {
    /// Makes the processes that start from now on use a throw-away PostgreSQL. `None`: skip the test.
    pub async fn use_postgres(&mut self) -> Option<Arc<Postgres>> {
        let server = Arc::new(tokio::task::spawn_blocking(Postgres::start).await.expect("PostgreSQL to start")?);
        self.set_env("BATON_DATABASE_URL", &server.url());
        self.postgres = Some(server.clone());
        Some(server)
    }

    /// The server that [`World::use_postgres`] started.
    pub fn postgres(&self) -> Option<&Postgres> {
        self.postgres.as_deref()
    }

    /// Starts registries, runners and a gateway, each with `baton serve`. Several registries need PostgreSQL.
    pub async fn cluster(&mut self, registries: usize, runners: usize) -> Cluster {
        let registries: Vec<_> = (0..registries).map(|_| self.spawn_role("session-registry", reserve())).collect();
        self.set_env("BATON_REGISTRY", &registries.iter().map(Process::url).collect::<Vec<_>>().join(","));
        futures::future::join_all(registries.iter().map(Process::ready)).await;
        let runners: Vec<_> = (0..runners).map(|_| self.spawn_role("subagent-runner", reserve())).collect();
        let gateway = self.spawn_role("gateway", self.port.clone());
        futures::future::join_all(runners.iter().chain([&gateway]).map(Process::ready)).await;
        Cluster { gateway, registries, runners }
    }

    /// Adds one `baton serve ROLE` to the cluster, on a port of its own, and waits until it is ready.
    pub async fn serve(&self, role: &str) -> Process {
        let process = self.spawn_role(role, reserve());
        process.ready().await;
        process
    }

    /// Each role gets only the tokens that it needs.
    fn spawn_role(&self, role: &str, port: Arc<Port>) -> Process {
        let mut launch = self.launch(&["serve", role]);
        launch.env.insert("BATON_LISTEN".into(), port.address().to_string());
        if role != "subagent-runner" {
            launch.env.insert("BATON_CLUSTER_TOKEN".into(), CLUSTER_TOKEN.into());
        }
        if matches!(role, "subagent-runner" | "session-registry") {
            launch.env.insert("BATON_RUNNER_TOKEN".into(), RUNNER_TOKEN.into());
        }
        if role != "session-registry" {
            launch.env.remove("BATON_DATABASE_URL");
        }
        self.spawn(launch, port)
    }
}

pub(super) fn reserve() -> Arc<Port> {
    Arc::new(Port::reserve().expect("a free port"))
}
