//! The arguments of a spawn, as a model or a program gives them.

use std::time::Duration;

use baton_domain::{
    Arguments, Thinking,
    policy::{
        Budget,
        tool_names::{is_understood, tool_patterns},
    },
};
use serde::Serialize;

use super::attachments::{self, Attached};
use crate::{OutputSchema, Result};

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
    /// The folder that it works in. A relative one starts at its parent's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cwd: Option<String>,
    /// It gets a git worktree and a branch of its own.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub worktree: bool,
    /// It begins with a copy of its parent's conversation.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub fork: bool,
    /// Its agent is an outside one.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub outside: bool,
    /// The files that it is given.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub attachments: Vec<Attached>,
    /// The shape of its result.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output_schema: Option<OutputSchema>,
    /// It announces nothing, and `agents_wait` gives its result.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub collect: bool,
    /// Where it is posted once it has ended. No model can choose that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub callback: Option<String>,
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
    pub(in crate::tools) fn parse(arguments: &Arguments) -> Result<Self> {
        let task = arguments.required("task")?;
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
        let is_unheard =
            arguments.get("expectsCompletionMessage").is_some() && !arguments.flag("expectsCompletionMessage");
        Ok(Self {
            task,
            label: arguments.text("taskName").or(arguments.text("label")),
            output_schema: OutputSchema::among(arguments)?,
            collect: arguments.flag("collect"),
            callback: None,
            cwd: arguments.text("cwd"),
            worktree: arguments.flag("worktree"),
            fork: arguments.word("context").as_deref() == Some("fork"),
            outside: arguments.word("runtime").as_deref() == Some("acp"),
            attachments: attachments::parse(arguments)?,
            agent: arguments.text("agentId"),
            model: arguments.text("model"),
            thinking: arguments.text("thinking").and_then(|level| level.parse().ok()),
            timeout: arguments.seconds("runTimeoutSeconds").or(arguments.seconds("timeoutSeconds")),
            stay: Stay::of(arguments.word("mode").as_deref(), arguments.word("cleanup").as_deref(), thread),
            thread,
            requires_sandbox: arguments.word("sandbox").as_deref() == Some("require"),
            deliver: arguments
                .word("deliver")
                .and_then(|word| Deliver::named(&word))
                .or(is_unheard.then_some(Deliver::Nobody)),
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
