//! The call that would have worked. A weak model can copy one, where it cannot follow a sentence of advice.

use baton_domain::{
    Arguments, RunId, ToolCall, ToolOutput,
    text::closest,
    tools::{self, SessionTool, Spec},
};
use serde_json::{Map, Value, json};

use super::reach;
use crate::{
    Error, Refusal, RefusalKind, Result, Transaction,
    run::{actor::Actor, rights, threads, tree},
};

/// A call's arguments.
type Fields = Map<String, Value>;

/// The result of a refused call, with a corrected call where a model made it and one can be given.
pub(super) fn explain(tx: &mut Transaction, id: RunId, call: &ToolCall, refusal: Refusal) -> Result<ToolOutput> {
    let in_turn = tx.run(id)?.turn().is_some();
    let is_mistake = matches!(refusal.reason.kind(), RefusalKind::Invalid | RefusalKind::NotFound);
    let output = ToolOutput::from(refusal);
    let Some(spec) = tools::named(&call.name).filter(|_| in_turn) else { return Ok(output) };
    let caller = Actor::of(tx, id)?;
    if !rights::tools(tx.policy, &caller).permits(spec.name) {
        return Ok(output);
    }
    let given = Arguments::parse(&call.arguments).unwrap_or_default();
    let least = spec.least_arguments(&given);
    let corrected = match SessionTool::named(spec.name) {
        Some(SessionTool::Send) => correct_send(tx, &caller, &given, least)?,
        Some(SessionTool::Spawn) => correct_spawn(tx, id, &caller, &given, least, is_mistake)?,
        Some(SessionTool::Bridge) if is_mistake => correct_bridge(tx, &caller, &given, least)?,
        _ => (is_mistake && least.keys().any(|name| given.get(name).is_none())).then_some((spec, least)),
    };
    // A call that differs in nothing would be refused again.
    let differs = |(tool, fields): &(&Spec, Fields)| {
        let same = |(name, value): (&str, &Value)| fields.get(name) == Some(&Spec::echo(value));
        tool.name != spec.name || fields.len() != given.iter().count() || !given.iter().all(same)
    };
    Ok(match corrected.filter(differs) {
        Some((tool, fields)) => output.suggesting(tool.name, fields),
        None => output,
    })
}

fn correct_send(
    tx: &mut Transaction,
    caller: &Actor,
    given: &Arguments,
    least: Fields,
) -> Result<Option<(&'static Spec, Fields)>> {
    let named = ["sessionKey", "label", "agentId"].iter().find_map(|name| given.text(name));
    let targets = targets_of(tx, caller)?;
    let own = tx.agent(caller.key.agent()).ok();
    let spawnable = named.as_ref().and_then(|name| reach::named_agent(tx.policy, name).ok()).filter(|agent| {
        own.is_some_and(|own| own.subagents.allow_agents.contains(agent))
            && rights::tools(tx.policy, caller).permits(SessionTool::Spawn.name())
            && agent != caller.key.agent()
            && !targets.iter().any(|target| target == agent.as_str())
    });
    if let Some(agent) = spawnable {
        let fields = fields([("task", least.get("message").cloned().into()), ("agentId", json!(agent))]);
        return Ok(Some((SessionTool::Spawn.spec(), fields)));
    }
    let target = match named {
        // The target is known, so a limit or a cycle is the cause, unless the message is missing.
        Some(name) if exists(tx, caller, &name)? => given.get("message").is_none().then_some(name),
        named => likeliest(named.as_deref(), &targets),
    };
    Ok(target.map(|target| {
        let mut fields = fields([("agentId", json!(target))]);
        fields.extend(least);
        (SessionTool::Send.spec(), fields)
    }))
}

/// Keeps every argument that was in order, so that no restriction of the child's is lost.
fn correct_spawn(
    tx: &mut Transaction,
    id: RunId,
    caller: &Actor,
    given: &Arguments,
    mut fields: Fields,
    is_mistake: bool,
) -> Result<Option<(&'static Spec, Fields)>> {
    let own = tx.agent(caller.key.agent())?;
    let may_spawn = |name: &str| {
        reach::named_agent(tx.policy, name)
            .is_ok_and(|agent| agent == own.id || own.subagents.allow_agents.contains(&agent))
    };
    let is_outside = |name: &str| tx.policy.outside_agents.iter().any(|(id, _)| id.as_str() == name);
    let has_bad_agent = given.text("agentId").is_some_and(|name| !may_spawn(&name) && !is_outside(&name));
    if !is_mistake && !has_bad_agent {
        return Ok(None);
    }
    for (name, value) in given.iter() {
        let text = value.as_str().unwrap_or_default();
        let kept = match name {
            "model" if tx.policy.models.resolve(text).is_err() => {
                closest(text, tx.policy.models.aliases.keys().map(String::as_str)).map(Value::from)
            }
            "agentId" if has_bad_agent => None,
            "thread" if !threads::can_open(tx, id)? => None,
            "runtime" => None,
            _ => Some(Spec::echo(value)),
        };
        fields.extend(kept.map(|value| (name.to_owned(), value)));
    }
    Ok(Some((SessionTool::Spawn.spec(), fields)))
}

fn correct_bridge(
    tx: &mut Transaction,
    caller: &Actor,
    given: &Arguments,
    mut fields: Fields,
) -> Result<Option<(&'static Spec, Fields)>> {
    let targets = targets_of(tx, caller)?;
    let mut members = Vec::new();
    for name in given.list("sessions").unwrap_or_default().into_iter().take(baton_domain::limits::BRIDGE_SESSIONS) {
        let known = if exists(tx, caller, &name)? {
            Some(name)
        } else {
            closest(&name, targets.iter().map(String::as_str)).map(str::to_owned)
        };
        members.extend(known.filter(|name| !members.contains(name)));
    }
    if members.len() < 2 {
        members = targets;
    }
    match fields.get("pattern").and_then(Value::as_str) {
        _ if members.len() < 2 => return Ok(None),
        Some("debate") => members.truncate(2),
        Some("aggregate") => {
            let into = match given.text("into") {
                Some(name) if exists(tx, caller, &name)? => Some(name),
                _ => members.pop(),
            };
            fields.insert("into".to_owned(), json!(into));
        }
        _ => {}
    }
    fields.insert("sessions".to_owned(), json!(members));
    Ok(Some((SessionTool::Bridge.spec(), fields)))
}

/// The names that a caller can send to: its subagents, and then the other agents.
fn targets_of(tx: &mut Transaction, caller: &Actor) -> Result<Vec<String>> {
    let mut targets = tree::subagent_names(tx, caller)?;
    for agent in tx.policy.agents.iter().filter(|agent| agent.id != *caller.key.agent()) {
        if exists(tx, caller, agent.id.as_str())? {
            targets.push(agent.id.to_string());
        }
    }
    Ok(targets)
}

fn exists(tx: &mut Transaction, caller: &Actor, name: &str) -> Result<bool> {
    match reach::by_name(tx, caller, name) {
        Err(Error::Refused(_)) => Ok(false),
        found => found.map(|_| true),
    }
}

/// The target that a name is a slip for. Among several others the model must choose, because a guess would be copied.
fn likeliest(name: Option<&str>, targets: &[String]) -> Option<String> {
    let slip = name.and_then(|name| closest(name, targets.iter().map(String::as_str)));
    match (slip, targets) {
        (Some(target), _) => Some(target.to_owned()),
        (None, []) => None,
        (None, [only]) => Some(only.clone()),
        (None, several) => Some(format!("<{}>", several.join(" or "))),
    }
}

fn fields<const N: usize>(pairs: [(&str, Value); N]) -> Fields {
    pairs.into_iter().map(|(name, value)| (name.to_owned(), value)).collect()
}
