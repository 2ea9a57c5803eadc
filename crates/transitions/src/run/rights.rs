//! What a session runs with: its models, its tools and its sandbox.

use baton_domain::{
    Arguments, ModelRef, RunId, SessionKey,
    policy::{ExecPolicy, ExecVerdict, Policy, Requester, Sandbox, ToolFilter, ToolRights, ToolsBySender, Visibility},
    tools::SessionTool,
};
use serde_json::json;

use super::actor::Actor;
use crate::{ForkedPrompt, Result, Session, Transaction, error::refuse};

/// The models that a session's next step tries, in order.
pub fn model_chain(policy: &Policy, session: &Session) -> Vec<ModelRef> {
    let Some(agent) = policy.agent(session.key.agent()) else { return session.models.clone() };
    let primary = session.models.is_empty().then_some(&agent.model.primary);
    let mut chain = Vec::new();
    for model in session.models.iter().chain(primary).chain(&agent.model.fallbacks) {
        if !chain.contains(model) {
            chain.push(model.clone());
        }
    }
    chain
}

pub(crate) fn sandbox(policy: &Policy, actor: &Actor) -> Option<Sandbox> {
    let Some(agent) = policy.agent(actor.key.agent()) else { return Some(Sandbox::default()) };
    let for_guest = actor.requester.is_guest().then(|| agent.sandbox.for_guest());
    for_guest.into_iter().chain(agent.sandbox.of(&actor.key, actor.sandbox)).reduce(Sandbox::within)
}

/// `tools.sessions.visibility`, as far as a sandbox leaves it.
pub(crate) fn visibility(policy: &Policy, actor: &Actor) -> Visibility {
    let limit = match (sandbox(policy, actor), policy.agent(actor.key.agent())) {
        (None, _) => Visibility::All,
        (Some(sandbox), Some(agent)) if !sandbox.guest => agent.visibility_in_sandbox,
        (Some(_), _) => Visibility::Tree,
    };
    policy.visibility.min(limit)
}

pub(crate) fn tools(policy: &Policy, actor: &Actor) -> ToolRights {
    let Some(agent) = policy.agent(actor.key.agent()) else {
        return ToolRights(vec![ToolFilter { allow: Some(Vec::new()), deny: Vec::new() }]);
    };
    let as_child = (actor.depth > 0).then_some(&agent.tools_as_child);
    let in_sandbox = sandbox(policy, actor).map(|_| &agent.tools_in_sandbox);
    let all = [&agent.tools, &actor.tools].into_iter().chain(as_child).chain(in_sandbox);
    let by_requester = requesters_limits(policy, &actor.key, &actor.requester);
    let no_memory =
        (!actor.requester.is_private()).then(|| ToolFilter { allow: None, deny: vec!["group:memory".to_owned()] });
    ToolRights(all.flat_map(|rights| rights.0.iter().cloned()).chain(by_requester).chain(no_memory).collect())
}

/// What a session's prompt is made for: the session itself or, for a fork, its parent.
pub(crate) fn prompt(policy: &Policy, actor: &Actor) -> ForkedPrompt {
    match &actor.fork {
        Some(fork) => ForkedPrompt::clone(fork),
        None => ForkedPrompt {
            tools: tools(policy, actor),
            subagent: actor.is_spawned(),
            folder: actor.site.as_ref().map(|site| site.folder.clone()),
        },
    }
}

/// The limits on tools that follow from who asked, and where.
fn requesters_limits(policy: &Policy, session: &SessionKey, requester: &Requester) -> Vec<ToolFilter> {
    let blocks = policy.agent(session.agent()).into_iter().flat_map(|agent| &agent.tools_by_sender);
    let mut limits = ToolsBySender::limits(blocks, requester.sender.as_ref());
    limits.extend(requester.tools.0.iter().cloned());
    limits
}

/// Refuses a tool that the session may not call.
pub(crate) fn check_tool(policy: &Policy, actor: &Actor, tool: &str) -> Result<()> {
    if !actor.tools.permits(tool) && SessionTool::named(tool).is_some() {
        refuse!(
            ToolDenied,
            "this subagent has no {tool}, because of subagents.maxSpawnDepth or its spawn's `tools`; \
             do the work yourself and reply with the result"
        );
    }
    if !ToolRights(requesters_limits(policy, &actor.key, &actor.requester)).permits(tool) {
        refuse!(ToolDenied, "{tool} is not allowed by this chat's `tools` or by toolsBySender; go on without it");
    }
    if tool.starts_with("memory_") && !actor.requester.is_private() {
        refuse!(ToolDenied, "{tool} works only in a private conversation; go on without it");
    }
    if !tools(policy, actor).permits(tool) {
        refuse!(
            ToolDenied,
            "{tool} is not allowed here by tools.profile, tools.allow, tools.deny, tools.sandbox.tools or the \
             spawn's `tools`; go on without it"
        );
    }
    Ok(())
}

/// Refuses a tool that a run may not call now. Returns its session with the rights that the call has.
pub(crate) fn check_call(tx: &mut Transaction, id: RunId, tool: &str) -> Result<Actor> {
    let run = tx.run(id)?;
    let by_skill = run.turn().and_then(|turn| turn.allowed_tools.clone());
    let is_ordered_by_spawn = run.turn().is_none();
    let mut actor = Actor::of(tx, id)?;
    if is_ordered_by_spawn {
        // The last layer is the spawn's own `tools`, which are for the model. The same spawn ordered these checks or steps.
        actor.session.tools.0.pop();
    }
    check_tool(tx.policy, &actor, tool)?;
    if super::notes::is_saving(tx, id)?
        && !(ToolFilter { allow: Some(super::notes::TOOLS.map(String::from).into()), deny: Vec::new() }).permits(tool)
    {
        refuse!(ToolDenied, "only save your notes now, and then reply NO_REPLY");
    }
    if !(ToolFilter { allow: by_skill, deny: Vec::new() }).permits(tool) {
        refuse!(ToolDenied, "{tool} is not among this skill's allowed-tools; go on without it");
    }
    Ok(actor)
}

/// Whether a command must wait for a person. Refuses one that no approval could let run.
pub(crate) fn needs_approval(tx: &Transaction, actor: &Actor, exec: &Arguments) -> Result<bool> {
    let policy = &tx.agent(actor.key.agent())?.exec;
    if let Some(sender) = actor.requester.sender.as_ref().filter(|_| exec.flag("elevated"))
        && !policy.elevated_for.iter().all(|list| list.iter().any(|key| key.matches(Some(sender))))
    {
        refuse!(CommandDenied, "tools.elevated.allowFrom does not name this person, so no command runs unconfined");
    }
    let sets_env = exec.structure("env").is_some_and(|env| env != json!({}) && env != json!([]));
    let judge = if exec.flag("elevated") { ExecPolicy::judge_elevated } else { ExecPolicy::judge };
    match judge(policy, &exec.required("command")?, sets_env) {
        ExecVerdict::Run => Ok(false),
        ExecVerdict::Ask => Ok(true),
        ExecVerdict::Refuse(reason) => refuse!(CommandDenied, "{reason}"),
    }
}

/// A correction is carried out with the rights of the run that gets it, so it must come from someone who has them.
pub(crate) fn check_may_steer(tx: &mut Transaction, by: &Requester, id: RunId) -> Result<()> {
    if !has_rights_of(tx, by, id)? {
        let name = Actor::of(tx, id)?.name().to_owned();
        refuse!(NotPermitted, "{name} works for someone with more rights, so only they can steer it");
    }
    Ok(())
}

/// Whether `by` may do all that a run may.
pub(crate) fn has_rights_of(tx: &mut Transaction, by: &Requester, id: RunId) -> Result<bool> {
    let target = Actor::of(tx, id)?;
    let theirs = requesters_limits(tx.policy, &target.key, &target.requester);
    let has_further_limit = requesters_limits(tx.policy, &target.key, by).iter().any(|limit| !theirs.contains(limit));
    Ok(by.role >= target.requester.role && !has_further_limit)
}

/// A guest may cancel only what guests asked for.
pub(crate) fn may_cancel(tx: &mut Transaction, by: &Requester, id: RunId) -> Result<bool> {
    Ok(!by.is_guest() || tx.find_run(id)?.is_none_or(|run| run.source.requester.is_guest()))
}
