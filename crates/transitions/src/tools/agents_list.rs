//! `agents_list`: the agents that the caller may spawn.

use baton_domain::Arguments;
use serde_json::{Value, json};

use super::{Handler, sessions_spawn::default_models};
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
    Ok(json!({"status": "ok", "agents": agents.collect::<Vec<_>>()}))
}
