//! `sessions_spawn`.

use std::time::Duration;

use baton_domain::{
    AgentMessageKind, Arguments, EntryBody, ModelRef, SessionKey, limits,
    policy::{
        AgentPolicy, ToolFilter, ToolRights,
        tool_names::{is_understood, is_unknown_group, slip_for, tool_patterns},
    },
    text::excerpt,
};
use serde_json::json;

use super::{Call, done};
use crate::{
    Delivery, Lifetime, Result, RunKind, Session, Transaction,
    error::refuse,
    lifecycle::{Actor, Admitted, check_message},
};

impl<'a> Transaction<'a> {
    pub(super) fn spawn(&mut self, call: &Call) -> Result<Admitted> {
        let Call { caller, arguments, .. } = *call;
        let own = self.agent(caller.key.agent())?;
        let task = arguments.required("task")?;
        check_message(&task)?;
        check_meaning(arguments)?;
        self.check_room(call, own)?;
        let child = self.design_child(caller, own, arguments)?;
        let (finally, threaded) = (arguments.list("finally")?, arguments.flag("thread"));
        if finally.len() > limits::FINALLY_STEPS {
            refuse!(Invalid, "a child can have {} finally steps; put them into one script", limits::FINALLY_STEPS);
        }
        if threaded && !self.can_open_thread(call.run)? {
            refuse!(
                Invalid,
                "a thread needs a Telegram chat or Discord channel with threadBindings on; \
                 use mode: \"session\" without it"
            );
        }

        let delivery = match arguments.word("deliver").as_deref() {
            Some("channel") => Delivery::Channel,
            Some("none") => Delivery::Note,
            Some("parent") => Delivery::Wake,
            _ if call.in_turn => Delivery::Wake,
            _ => Delivery::Note,
        };
        let timeout = match arguments.seconds("runTimeoutSeconds").or(arguments.seconds("timeoutSeconds")) {
            Some(asked) => Some(asked).filter(|asked| !asked.is_zero()),
            None => own.subagents.run_timeout,
        };
        let (key, title) = (child.key.clone(), child.label.clone().unwrap_or_else(|| excerpt(task.trim(), 60)));
        let id = self.open_child(call.run, RunKind::Spawn, child, &task, timeout, delivery)?;
        let run = self.run_mut(id)?;
        (run.finally, run.threaded) = (finally, threaded);
        if threaded {
            self.open_thread(id, title)?;
        }
        let task = EntryBody::Agent { from: caller.key.clone(), kind: AgentMessageKind::Task, text: task };
        self.enqueue_in_lane(id, caller, task)?;
        // Without the note, a small model makes up the result that it was asked for.
        Ok(done(&json!({"status": "accepted", "runId": id, "childSessionKey": key, "note": "No result yet."})))
    }

    fn check_room(&mut self, call: &Call, own: &AgentPolicy) -> Result<()> {
        self.check_nesting(call.run)?;
        let depth = own.subagents.max_depth;
        if call.caller.depth >= depth {
            refuse!(Forbidden, "subagents.maxSpawnDepth is {depth}, so you cannot spawn; do the work yourself");
        }
        let most = own.subagents.max_children;
        if call.caller.started.iter().filter(|started| started.spawned).count() >= most as usize {
            refuse!(
                Forbidden,
                "you already have {most} live children, the limit of subagents.maxChildrenPerAgent; \
                 end your turn, and spawn the rest when they have reported"
            );
        }
        Ok(())
    }

    /// The lean prompt offers `default` to a model that would fill in the argument anyway.
    pub(super) fn means_no_model(&self, name: &str) -> bool {
        name.trim().eq_ignore_ascii_case("default") && self.policy.models.resolve(name).is_err()
    }

    fn design_child(&mut self, caller: &Actor, own: &'a AgentPolicy, arguments: &Arguments) -> Result<Session> {
        let agent = match arguments.text("agentId") {
            Some(name) => self.agent(&self.named_agent(&name)?)?,
            None if own.subagents.require_agent_id => {
                refuse!(Forbidden, "subagents.requireAgentId is set; give an agentId, such as \"{}\"", own.id)
            }
            None => own,
        };
        if agent.id != own.id && !own.subagents.allow_agents.contains(&agent.id) {
            refuse!(Forbidden, "{} is not in subagents.allowAgents of {}; agents_list shows who is", agent.id, own.id);
        }
        let label = arguments.text("label").map(|label| label.trim().replace(char::is_control, " "));
        if label.as_ref().is_some_and(|label| label.chars().count() > limits::LABEL_CHARACTERS) {
            refuse!(Invalid, "a label can have {} characters; choose a shorter one", limits::LABEL_CHARACTERS);
        }
        let thinking = arguments.text("thinking").and_then(|level| level.parse().ok());
        let child = Session {
            label,
            parent: Some(caller.key.clone()),
            depth: caller.depth + 1,
            models: match arguments.text("model").filter(|name| !self.means_no_model(name)) {
                Some(name) => vec![self.policy.models.resolve(&name)?],
                None => default_models(own, agent),
            },
            thinking: thinking.or(agent.subagents.thinking).or(own.subagents.thinking),
            tools: narrowed_tools(caller, own, arguments)?,
            sandbox: self.sandbox_of(caller).map(|sandbox| sandbox.handed_down_by(&caller.key)),
            lifetime: lifetime(own, arguments),
            ..Session::new(SessionKey::subagent(&agent.id, self.snapshot.new_id()), self.now)
        };
        let child = Actor::new(child, caller.requester.clone());
        if arguments.word("sandbox").as_deref() == Some("require") && self.sandbox_of(&child).is_none() {
            refuse!(
                Forbidden,
                "the child would not be sandboxed; that needs sandbox.mode \"all\" or \"non-main\" for agent {}",
                agent.id
            );
        }
        Ok(child.session)
    }
}

/// The models of a child of `agent` that `own` spawns without naming one. None means its agent's.
pub(super) fn default_models(own: &AgentPolicy, agent: &AgentPolicy) -> Vec<ModelRef> {
    let chain = agent.subagents.model.as_ref().or(own.subagents.model.as_ref());
    chain.into_iter().flat_map(|chain| std::iter::once(&chain.primary).chain(&chain.fallbacks)).cloned().collect()
}

/// Refuses the OpenClaw arguments that cannot be ignored without changing what the call means.
fn check_meaning(arguments: &Arguments) -> Result<()> {
    if arguments.word("context").as_deref() == Some("fork") {
        refuse!(Invalid, "context \"fork\" is not supported: a child starts clean, so put what it needs into the task");
    }
    if arguments.word("runtime").as_deref() == Some("acp") {
        refuse!(Invalid, "runtime \"acp\" is not supported; leave it out to spawn an ordinary subagent");
    }
    Ok(())
}

/// A child has no right that its parent's own spawn took away.
fn narrowed_tools(caller: &Actor, own: &AgentPolicy, arguments: &Arguments) -> Result<ToolRights> {
    let (allow, mut deny) = match arguments.object("tools") {
        Some(tools) => (tool_patterns(&tools.list("allow")?), tool_patterns(&tools.list("deny")?)),
        // A bare list can only mean the tools to allow, unless it names none and so is junk.
        None => {
            let listed = tool_patterns(&arguments.list("tools").unwrap_or_default());
            let names_tools = listed.iter().any(|name| is_understood(name) || name.contains("__"));
            (if names_tools { listed } else { Vec::new() }, Vec::new())
        }
    };
    if let Some(name) = deny.iter().find(|name| is_unknown_group(name)) {
        refuse!(
            Invalid,
            "{:?} is not a group; use group:fs, group:runtime, group:web or group:sessions",
            excerpt(name, 40)
        );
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

fn lifetime(own: &AgentPolicy, arguments: &Arguments) -> Lifetime {
    let stays = arguments.word("mode").map_or(arguments.flag("thread"), |mode| mode == "session");
    match own.subagents.archive_after {
        _ if stays => Lifetime::Open,
        _ if arguments.word("cleanup").as_deref() == Some("delete") => Lifetime::IdleFor(Duration::ZERO),
        Some(span) => Lifetime::IdleFor(span),
        None => Lifetime::Open,
    }
}
