//! `agents_list`: the agents that the caller may spawn.

use baton_domain::Arguments;
use serde_json::{Value, json};

use super::{Handler, spawning::default_models};
use crate::{Result, Transaction, run::actor::Actor};

pub(super) const HANDLER: Handler = Handler::Read(list);

fn list(tx: &mut Transaction, caller: &Actor, _: &Arguments) -> Result<Value> {
    let own = tx.agent(caller.key.agent())?;
    let allowed = tx.policy.agents.iter().filter(|it| it.id == own.id || own.subagents.allow_agents.contains(&it.id));
    let agents = allowed.map(|agent| {
        let model = default_models(own, agent).into_iter().next().unwrap_or_else(|| agent.model.primary.clone());
        let mut row = json!({"id": agent.id, "model": model.to_string()});
        if let Some(description) = &agent.description {
            row["description"] = json!(description);
        }
        row
    });
    let outside = tx.policy.outside_agents.iter().filter(|(id, _)| own.subagents.allow_agents.contains(id));
    let outside = outside.map(|(id, description)| json!({"id": id, "runtime": "acp", "description": description}));
    Ok(json!({"status": "ok", "agents": agents.chain(outside).collect::<Vec<_>>()}))
}
