//! The session that a spawn's arguments describe: its agent, models, rights and place of work.

use std::time::Duration;

use baton_domain::{
    AgentId, ModelRef, SessionKey, limits,
    policy::{
        AgentPolicy, Policy, ToolFilter, ToolRights,
        tool_names::{is_unknown_group, slip_for, tool_patterns},
    },
    site::{Site, Worktree},
    text::{excerpt, fold},
};

use super::{SpawnArguments, Stay};
use crate::{
    Checkout, CheckoutState, Lifetime, Outsider, Result, Session, Transaction,
    error::refuse,
    run::{actor::Actor, rights},
    tools::reach,
};

/// The lean prompt offers `default` to a model that would fill in the argument anyway.
fn means_no_model(policy: &Policy, name: &str) -> bool {
    name.trim().eq_ignore_ascii_case("default") && policy.models.resolve(name).is_err()
}

pub(in crate::tools) fn design_session(
    tx: &mut Transaction,
    caller: &Actor,
    own: &AgentPolicy,
    arguments: &SpawnArguments,
) -> Result<Session> {
    let policy = tx.policy;
    let outsider = outside_agent(policy, own, arguments)?;
    let agent = match &arguments.agent {
        _ if outsider.is_some() => own,
        Some(name) => tx.agent(&reach::named_agent(policy, name)?)?,
        None if own.subagents.require_agent_id => {
            refuse!(AgentDenied, "subagents.requireAgentId is set; give an agentId, such as \"{}\"", own.id)
        }
        None => own,
    };
    if agent.id != own.id && !own.subagents.allow_agents.contains(&agent.id) {
        refuse!(AgentDenied, "{} is not in subagents.allowAgents of {}; agents_list shows who is", agent.id, own.id);
    }
    let label = arguments.label.as_ref().map(|label| label.trim().replace(char::is_control, " "));
    if label.as_ref().is_some_and(|label| label.chars().count() > limits::LABEL_CHARACTERS) {
        refuse!(TooLarge, "a label can have {} characters; choose a shorter one", limits::LABEL_CHARACTERS);
    }
    if arguments.fork && (agent.id != own.id || outsider.is_some()) {
        refuse!(Invalid, "a fork is a copy of your own conversation, so it cannot be another agent; leave out agentId");
    }
    let id = tx.new_id();
    let (site, checkout) = place_of_work(caller, &agent.id, arguments, id.as_u128() as u32)?;
    let child = Session {
        label,
        parent: Some(caller.key.clone()),
        depth: caller.depth + 1,
        models: match arguments.model.as_ref().filter(|name| !means_no_model(policy, name)) {
            Some(name) => vec![policy.models.resolve(name)?],
            None if arguments.fork => caller.models.clone(),
            None => default_models(own, agent),
        },
        thinking: arguments.thinking.or(if arguments.fork {
            caller.thinking
        } else {
            agent.subagents.thinking.or(own.subagents.thinking)
        }),
        site,
        checkout,
        fork: arguments.fork.then(|| Box::new(rights::prompt(policy, caller))),
        outsider: outsider.map(|agent| Box::new(Outsider { agent, session: None })),
        tools: narrowed_tools(caller, own, arguments)?,
        sandbox: rights::sandbox(policy, caller).map(|sandbox| sandbox.handed_down_by(&caller.key)),
        lifetime: match arguments.stay {
            Stay::Always => Lifetime::Open,
            Stay::Never => Lifetime::IdleFor(Duration::ZERO),
            Stay::AsConfigured => own.subagents.archive_after.map_or(Lifetime::Open, Lifetime::IdleFor),
        },
        ..Session::new(SessionKey::subagent(&agent.id, id).of(&caller.key.principal()), tx.now)
    };
    let child = Actor::new(child, caller.requester.clone());
    if child.outsider.is_some() && rights::sandbox(policy, &child).is_some() {
        refuse!(
            NotPermitted,
            "an outside agent has the user's keys and logins, so it cannot work in a sandbox or for a guest"
        );
    }
    if arguments.requires_sandbox && rights::sandbox(policy, &child).is_none() {
        refuse!(
            SandboxRequired,
            "the child would not be sandboxed; that needs sandbox.mode \"all\" or \"non-main\" for agent {}",
            agent.id
        );
    }
    Ok(child.session)
}

/// The outside agent that the arguments name. One of Baton's own with the same id is meant unless they say otherwise.
fn outside_agent(policy: &Policy, own: &AgentPolicy, arguments: &SpawnArguments) -> Result<Option<AgentId>> {
    let known = policy.outside_agents.iter().map(|(id, _)| id);
    let found = match &arguments.agent {
        Some(name) if arguments.outside || reach::named_agent(policy, name).is_err() => {
            known.clone().find(|id| id.as_str() == fold(name))
        }
        None if arguments.outside => known.clone().next(),
        _ => None,
    };
    match found {
        Some(id) if !own.subagents.allow_agents.contains(id) => {
            refuse!(AgentDenied, "the outside agent {id} is not in subagents.allowAgents of {}", own.id)
        }
        None if arguments.outside => {
            let ids = known.map(AgentId::as_str).collect::<Vec<_>>().join(", ");
            refuse!(NoAgent, "there is no such outside agent; add it under acp.agents, which has: [{ids}]")
        }
        found => Ok(found.cloned()),
    }
}

/// A child of the same agent works where its parent does, unless the arguments say more.
fn place_of_work(
    caller: &Actor,
    agent: &AgentId,
    arguments: &SpawnArguments,
    number: u32,
) -> Result<(Option<Site>, Option<Box<Checkout>>)> {
    let mut site = caller.site.clone().filter(|_| agent == caller.key.agent());
    if let Some(cwd) = &arguments.cwd {
        if cwd.len() > 4096 || cwd.contains('\0') {
            refuse!(Invalid, "`cwd` is not a path; give a folder inside the workspace");
        }
        let folder = &mut site.get_or_insert_default().folder;
        *folder = folder.join(cwd.trim());
    }
    if !arguments.worktree {
        return Ok((site, None));
    }
    let words = arguments
        .label
        .as_deref()
        .unwrap_or_default()
        .split(|c: char| !c.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty());
    let stem: String = words.flat_map(|word| word.chars().chain(['-'])).take(40).collect();
    let (name, origin) = (format!("{}{number:08x}", stem.to_lowercase()), site.unwrap_or_default().folder);
    let site = Site { folder: origin.clone(), worktree: Some(name.clone()) };
    Ok((
        Some(site),
        Some(Box::new(Checkout { worktree: Worktree { name, origin, base: None }, state: CheckoutState::Absent })),
    ))
}

/// The models of a child of `agent` that `own` spawns without naming one. None means its agent's.
pub(in crate::tools) fn default_models(own: &AgentPolicy, agent: &AgentPolicy) -> Vec<ModelRef> {
    let chain = agent.subagents.model.as_ref().or(own.subagents.model.as_ref());
    chain.into_iter().flat_map(|chain| std::iter::once(&chain.primary).chain(&chain.fallbacks)).cloned().collect()
}

/// A child has no right that its parent's own spawn took away.
fn narrowed_tools(caller: &Actor, own: &AgentPolicy, arguments: &SpawnArguments) -> Result<ToolRights> {
    if arguments.allow.iter().chain(&arguments.deny).map(|name| name.len() + 1).sum::<usize>() > limits::TOOL_LIST_BYTES
    {
        refuse!(
            TooLarge,
            "`tools` can have {} bytes; use groups or patterns such as server__*",
            limits::TOOL_LIST_BYTES
        );
    }
    let (allow, mut deny) = (tool_patterns(&arguments.allow), tool_patterns(&arguments.deny));
    if let Some(name) = deny.iter().find(|name| is_unknown_group(name)) {
        let name = excerpt(name, 40);
        refuse!(Invalid, "{name:?} is not a group; use group:fs, group:runtime, group:web or group:sessions");
    }
    let meant: Vec<_> = deny.iter().filter_map(|name| slip_for(name)).map(str::to_owned).collect();
    deny.extend(meant);
    if caller.depth + 1 >= own.subagents.max_depth {
        deny.push("group:sessions".to_owned());
    }
    let mut rights = caller.tools.clone();
    rights.0.push(ToolFilter { allow: Some(allow).filter(|allow| !allow.is_empty()), deny });
    Ok(rights)
}
