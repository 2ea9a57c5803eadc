//! `sessions_spawn`: starts a child in a new session.

use std::time::Duration;

use baton_domain::{
    AgentMessageKind, Arguments, EntryBody, ModelRef, SessionKey, Thinking, limits,
    policy::{
        AgentPolicy, Budget, Policy, ToolFilter, ToolRights,
        tool_names::{is_understood, is_unknown_group, slip_for, tool_patterns},
    },
    text::excerpt,
};
use serde::Serialize;
use serde_json::json;

use super::{Acted, Call, Handler, reach};
use crate::{
    Agent, AgentTask, Allowance, Checks, Finally, Join, Lifetime, OnEnd, Result, Session, Started, Transaction, Work,
    error::refuse,
    run::{actor::Actor, concurrency, rights, start, threads},
};

pub(super) const HANDLER: Handler =
    Handler::Act(|tx, call, arguments| spawn(tx, call, SpawnArguments::parse(arguments)?));

const VERIFY_ATTEMPTS: u32 = 3;

/// The arguments of `sessions_spawn`. What is absent follows from the config.
#[derive(Debug, Clone, Default, Serialize)]
pub struct SpawnArguments {
    /// The child's brief.
    pub task: String,
    /// A name to reach it by.
    pub label: Option<String>,
    /// Its agent.
    pub agent: Option<String>,
    /// Its model, as an alias or `provider/model-id`.
    pub model: Option<String>,
    /// Its thinking level.
    pub thinking: Option<Thinking>,
    /// Its deadline. Zero: it has none.
    pub timeout: Option<Duration>,
    /// How long its session can be addressed afterwards.
    pub stay: Stay,
    /// It gets a chat thread of its own.
    pub thread: bool,
    /// The spawn is refused unless the child is sandboxed.
    pub requires_sandbox: bool,
    /// Where its result goes.
    pub deliver: Option<Deliver>,
    /// The commands that run after it, whatever its outcome.
    pub finally: Vec<String>,
    /// The only tools that it gets, unless this is empty.
    pub allow: Vec<String>,
    /// The tools that it does not get.
    pub deny: Vec<String>,
    /// The commands that must pass before it is done.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub verify: Vec<String>,
    /// How often they may fail.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verify_attempts: Option<u32>,
    /// What it and all below it may consume.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub budget: Option<Budget>,
}

/// How long a child's session can be addressed after its run.
#[derive(Debug, Clone, Copy, Default, Serialize)]
pub enum Stay {
    /// For `archiveAfterMinutes`.
    #[default]
    AsConfigured,
    /// Until it is deleted.
    Always,
    /// Not at all.
    Never,
}

/// Where a child's result goes.
#[derive(Debug, Clone, Copy, Serialize)]
pub enum Deliver {
    /// It wakes the parent.
    Parent,
    /// It is posted as it is.
    Channel,
    /// It is only noted.
    Nobody,
}

impl Stay {
    /// What the arguments `mode`, `cleanup` and `thread` ask for together.
    pub fn of(mode: Option<&str>, cleanup: Option<&str>, thread: bool) -> Self {
        match (mode, cleanup) {
            (Some("session"), _) => Self::Always,
            (None, _) if thread => Self::Always,
            (_, Some("delete")) => Self::Never,
            _ => Self::AsConfigured,
        }
    }
}

impl Deliver {
    /// The choice that this word stands for.
    pub fn named(word: &str) -> Option<Self> {
        match word {
            "parent" => Some(Self::Parent),
            "channel" => Some(Self::Channel),
            "none" => Some(Self::Nobody),
            _ => None,
        }
    }
}

impl SpawnArguments {
    fn parse(arguments: &Arguments) -> Result<Self> {
        let task = arguments.required("task")?;
        // These arguments of OpenClaw's cannot be ignored without changing what the call means.
        if arguments.word("context").as_deref() == Some("fork") {
            refuse!(
                Invalid,
                "context \"fork\" is not supported: a child starts clean, so put what it needs into the task"
            );
        }
        if arguments.word("runtime").as_deref() == Some("acp") {
            refuse!(Invalid, "runtime \"acp\" is not supported; leave it out to spawn an ordinary subagent");
        }
        let (allow, deny) = match arguments.object("tools") {
            Some(tools) => (tools.list("allow")?, tools.list("deny")?),
            // A bare list can only mean the tools to allow, unless it names none and so is junk.
            None => {
                let listed = arguments.list("tools").unwrap_or_default();
                let names_tools = tool_patterns(&listed).iter().any(|name| is_understood(name) || name.contains("__"));
                (if names_tools { listed } else { Vec::new() }, Vec::new())
            }
        };
        let thread = arguments.flag("thread");
        Ok(Self {
            task,
            label: arguments.text("label"),
            agent: arguments.text("agentId"),
            model: arguments.text("model"),
            thinking: arguments.text("thinking").and_then(|level| level.parse().ok()),
            timeout: arguments.seconds("runTimeoutSeconds").or(arguments.seconds("timeoutSeconds")),
            stay: Stay::of(arguments.word("mode").as_deref(), arguments.word("cleanup").as_deref(), thread),
            thread,
            requires_sandbox: arguments.word("sandbox").as_deref() == Some("require"),
            deliver: arguments.word("deliver").and_then(|word| Deliver::named(&word)),
            finally: arguments.list("finally")?,
            verify: arguments.list("verify")?,
            verify_attempts: arguments.count("verifyAttempts").and_then(|count| count.try_into().ok()),
            budget: arguments.object("budget").and_then(|limits| {
                Budget::of(
                    limits.count("modelCalls").and_then(|count| count.try_into().ok()),
                    limits.count("tokens").map(|count| count as u64),
                    limits.number("usd"),
                )
            }),
            allow,
            deny,
        })
    }
}

pub(crate) fn spawn(tx: &mut Transaction, call: &Call, arguments: SpawnArguments) -> Result<Acted> {
    let caller = call.caller;
    let own = tx.agent(caller.key.agent())?;
    start::check_message(&arguments.task)?;
    check_room(tx, call, own)?;
    let session = design_session(tx, caller, own, &arguments)?;
    let SpawnArguments { task, finally, thread, deliver, timeout, verify, verify_attempts, budget, .. } = arguments;
    check_commands("finally", &finally)?;
    check_commands("verify", &verify)?;
    if thread && !threads::can_open(tx, call.run)? {
        refuse!(
            Invalid,
            "a thread needs a Telegram chat or Discord channel with threadBindings on; use mode: \"session\" without it"
        );
    }

    let on_end = match (deliver, call.turn) {
        (Some(Deliver::Channel), _) => OnEnd::Post,
        (Some(Deliver::Nobody), _) | (None, None) => OnEnd::Note,
        (Some(Deliver::Parent), turn) | (None, turn @ Some(_)) => OnEnd::Wake(turn.unwrap_or(0)),
    };
    let time_limit = timeout;
    let timeout = timeout.map_or(own.subagents.run_timeout, |asked| Some(asked).filter(|asked| !asked.is_zero()));
    let (key, title) = (session.key.clone(), session.label.clone().unwrap_or_else(|| excerpt(task.trim(), 60)));
    let finally = Finally { planned: finally, ..Finally::default() };
    let attempts =
        verify_attempts.filter(|attempts| *attempts > 0).unwrap_or(VERIFY_ATTEMPTS).min(limits::VERIFY_ATTEMPTS);
    let checks = (!verify.is_empty()).then(|| Box::new(Checks::new(verify, attempts)));
    let work =
        Work::Agent(AgentTask::Spawn, Agent { finally, checks, time_limit, threaded: thread, ..Agent::default() });
    let run =
        start::child(tx, call.run, start::Child { session, work, text: &task, timeout, join: Join::new(on_end) })?;
    tx.run_mut(run)?.allowance = budget.map(|budget| Allowance { budget, reserved: 0 });
    if thread {
        threads::open(tx, run, title)?;
    }
    let task = EntryBody::Agent { from: caller.key.clone(), kind: AgentMessageKind::Task, text: task };
    let task = tx.push_pending(None, run, task);
    concurrency::enqueue(tx, run, caller, task)?;
    // Without the note, a small model makes up the result that it was asked for.
    let result = json!({"status": "accepted", "runId": run, "childSessionKey": key, "note": "No result yet."});
    Ok(Acted::Accepted(Started { run, session: Some(key) }, result))
}

pub(super) fn check_room(tx: &mut Transaction, call: &Call, own: &AgentPolicy) -> Result<()> {
    start::check_nesting(tx, call.run)?;
    let depth = own.subagents.max_depth;
    if call.caller.depth >= depth {
        refuse!(TooDeep, "subagents.maxSpawnDepth is {depth}, so you cannot spawn; do the work yourself");
    }
    let most = own.subagents.max_children;
    if call.caller.live_spawns >= most {
        refuse!(
            TooManyChildren,
            "you already have {most} live children, the limit of subagents.maxChildrenPerAgent; \
             end your turn, and spawn the rest when they have reported"
        );
    }
    Ok(())
}

fn check_commands(name: &str, steps: &[String]) -> Result<()> {
    if steps.len() > limits::FINALLY_STEPS {
        refuse!(TooLarge, "a child can have {} {name} steps; put them into one script", limits::FINALLY_STEPS);
    }
    if steps.iter().any(|step| step.len() > limits::FINALLY_COMMAND_BYTES) {
        refuse!(TooLarge, "a {name} step can have {} bytes; put it into a script", limits::FINALLY_COMMAND_BYTES);
    }
    Ok(())
}

/// The lean prompt offers `default` to a model that would fill in the argument anyway.
fn means_no_model(policy: &Policy, name: &str) -> bool {
    name.trim().eq_ignore_ascii_case("default") && policy.models.resolve(name).is_err()
}

fn design_session(
    tx: &mut Transaction,
    caller: &Actor,
    own: &AgentPolicy,
    arguments: &SpawnArguments,
) -> Result<Session> {
    let policy = tx.policy;
    let agent = match &arguments.agent {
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
    let child = Session {
        label,
        parent: Some(caller.key.clone()),
        depth: caller.depth + 1,
        models: match arguments.model.as_ref().filter(|name| !means_no_model(policy, name)) {
            Some(name) => vec![policy.models.resolve(name)?],
            None => default_models(own, agent),
        },
        thinking: arguments.thinking.or(agent.subagents.thinking).or(own.subagents.thinking),
        tools: narrowed_tools(caller, own, arguments)?,
        sandbox: rights::sandbox(policy, caller).map(|sandbox| sandbox.handed_down_by(&caller.key)),
        lifetime: match arguments.stay {
            Stay::Always => Lifetime::Open,
            Stay::Never => Lifetime::IdleFor(Duration::ZERO),
            Stay::AsConfigured => own.subagents.archive_after.map_or(Lifetime::Open, Lifetime::IdleFor),
        },
        ..Session::new(SessionKey::subagent(&agent.id, tx.new_id()), tx.now)
    };
    let child = Actor::new(child, caller.requester.clone());
    if arguments.requires_sandbox && rights::sandbox(policy, &child).is_none() {
        refuse!(
            SandboxRequired,
            "the child would not be sandboxed; that needs sandbox.mode \"all\" or \"non-main\" for agent {}",
            agent.id
        );
    }
    Ok(child.session)
}

/// The models of a child of `agent` that `own` spawns without naming one. None means its agent's.
pub(super) fn default_models(own: &AgentPolicy, agent: &AgentPolicy) -> Vec<ModelRef> {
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
