//! Reading what is configured and what is connected.

use baton_proto::{v1 as pb, wire};
use baton_transitions::SkillMenu;
use tonic::Status;

use super::Control;

impl Control {
    pub(super) async fn agents(&self) -> Result<pb::ListAgentsResponse, Status> {
        let only = self.1.as_ref().and_then(|key| key.agent.clone());
        self.0
            .look(move |engine| {
                let policy = engine.policy();
                let agents =
                    policy.agents.iter().filter(|agent| only.as_ref().is_none_or(|only| *only == agent.id)).map(
                        |agent| {
                            let SkillMenu { skills } = engine.record(agent.id.as_str())?.unwrap_or_default();
                            Ok(pb::Agent {
                                agent_id: agent.id.to_string(),
                                name: wire::text(agent.name.as_ref()),
                                description: wire::text(agent.description.as_ref()),
                                model: agent.model.primary.to_string(),
                                fallbacks: agent.model.fallbacks.iter().map(ToString::to_string).collect(),
                                is_default: agent.id == *only.as_ref().unwrap_or(&policy.default_agent),
                                skills: skills
                                    .into_iter()
                                    .map(|(name, description)| pb::SkillCommand { name, description })
                                    .collect(),
                            })
                        },
                    );
                Ok(pb::ListAgentsResponse { agents: agents.collect::<baton_transitions::Result<_>>()? })
            })
            .await
    }

    pub(super) async fn runners(&self) -> Result<pb::ListRunnersResponse, Status> {
        self.0
            .read(|tables| {
                let mut runners = Vec::new();
                for runner in tables.live_runners()? {
                    runners.push(pb::Runner {
                        runner_id: runner.id.to_string(),
                        busy_slots: tables.leases_of(runner.id)?.len() as u32,
                        host: runner.host,
                        slots: runner.slots,
                        expire_time: Some(wire::time(runner.expires)),
                    });
                }
                Ok(pb::ListRunnersResponse { runners, queue_depth: tables.queue_depth()? as u32 })
            })
            .await
    }
}
