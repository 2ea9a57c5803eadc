//! The tools that run inside the registry. To add one, give it a row in the table and a spec below it.

use super::spec::{
    Effect, Form, Group,
    Kind::{self, Addressee, Agent, Alias, Decimal, Fields, Flag, ListOf, Number, Object, OneOf, Text},
    Shown, Spec, TEXTS, optional, rare, required,
};

/// Calls the macro `$with` on the table of session tools, in the order in which they are offered.
///
/// A row names the variant of [`SessionTool`], its spec in this file, and the file in `crates/transitions/src/tools`
/// that carries it out. The core declares those files from this table, so a missing one does not compile.
#[macro_export]
macro_rules! session_tools {
    ($with:ident) => {
        $with! {
            Send: SEND in sessions_send,
            Bridge: BRIDGE in sessions_bridge,
            Spawn: SPAWN in sessions_spawn,
            Map: MAP in sessions_map,
            Wait: WAIT in agents_wait,
            Yield: YIELD in sessions_yield,
            List: LIST in sessions_list,
            History: HISTORY in sessions_history,
            Status: STATUS in session_status,
            SpawnStatus: SPAWN_STATUS in sessions_spawn_status,
            Subagents: SUBAGENTS in subagents,
            AgentsList: AGENTS_LIST in agents_list,
            ReadResult: READ_RESULT in read_result,
            AskParent: ASK_PARENT in ask_parent,
            Process: PROCESS in process,
            Message: MESSAGE in message,
            Automations: AUTOMATIONS in automations,
        }
    };
}

macro_rules! declare_tools {
    ($($tool:ident: $spec:ident in $file:ident,)*) => {
        /// A tool that acts on sessions and runs.
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        #[allow(missing_docs, reason = "each is described by its spec")]
        pub enum SessionTool { $($tool,)* }

        impl SessionTool {
            /// Every session tool, in the order offered.
            pub const ALL: &[Self] = &[$(Self::$tool,)*];

            /// Its description and arguments.
            pub fn spec(self) -> &'static Spec {
                match self { $(Self::$tool => &$spec,)* }
            }
        }
    };
}
session_tools!(declare_tools);

impl SessionTool {
    /// The tool with this name.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|tool| tool.name() == super::present_name(name))
    }

    /// The name that calls use.
    pub fn name(self) -> &'static str {
        self.spec().name
    }
}

const PATTERN: Kind = OneOf(&["pipeline", "debate", "broadcast", "aggregate"]);

static SEND: Spec = Spec {
    name: "sessions_send",
    group: Some(Group::Sessions),
    effect: Effect::StartsWork,
    full: Form {
        description: "Ask another agent or an existing subagent, and wait for its reply. Name it by agentId, label or \
            sessionKey. On status timeout the message has arrived: never resend it, the reply will wake you.",
        arguments: &[
            required("message", Text),
            optional("agentId", Text),
            optional("label", Text),
            optional("sessionKey", Text),
            optional("timeoutSeconds", Number)
                .noted("Default 30. Allow 60 for a scan, 120 for a search, 300 for a refactor. 0: do not wait."),
            rare("outputSchema", Object).noted("A JSON Schema for the reply."),
            rare("onTimeout", OneOf(&["continue", "cancel"])),
            rare("replyBack", Flag).noted("Hold a dialogue with the target after your turn."),
        ],
    },
    lean: Some(Form {
        description: "Pass a request to one agent that the user names.",
        arguments: &[required("agentId", Addressee), required("message", Text).noted("The request.")],
    }),
};

static SPAWN: Spec = Spec {
    name: "sessions_spawn",
    group: Some(Group::Sessions),
    effect: Effect::StartsWork,
    full: Form {
        description: "Start a subagent in the background; returns at once. It knows nothing but its task.",
        arguments: &[
            required("task", Text),
            optional("label", Text).noted("A name to reach it by later."),
            optional("agentId", Agent),
            optional("model", Text).noted("An alias or provider/model-id."),
            rare("thinking", OneOf(&["off", "low", "medium", "high"])),
            optional("runTimeoutSeconds", Number).noted("Default 300. 0: none."),
            optional("mode", OneOf(&["run", "session"])).noted("session: stays until deleted."),
            rare("thread", Flag).noted("Give it a chat thread of its own."),
            rare("cleanup", OneOf(&["keep", "delete"])),
            rare("sandbox", OneOf(&["inherit", "require"])),
            optional("deliver", OneOf(&["parent", "channel", "none"]))
                .noted("parent (default) wakes you; channel posts the result as it is."),
            optional("cwd", Text),
            optional("worktree", Flag)
                .shown(Shown::WithCommands)
                .noted("Work on a git branch of its own, for you to merge."),
            optional("context", OneOf(&["isolated", "fork"])).noted("fork: it gets a copy of this conversation."),
            rare(
                "attachments",
                ListOf(&Fields(&[
                    optional("name", Text),
                    optional("content", Text),
                    optional("encoding", OneOf(&["utf8", "base64"])),
                    optional("path", Text),
                ])),
            ),
            rare("outputSchema", Object).noted("A JSON Schema for the result."),
            rare("collect", Flag).noted("It announces nothing; agents_wait gives its result."),
            rare("runtime", OneOf(&["subagent", "acp"])),
            rare("taskName", Text),
            rare("expectsCompletionMessage", Flag),
            optional("verify", TEXTS)
                .shown(Shown::WithCommands)
                .noted("Shell commands that must pass, or it is sent back."),
            rare("verifyAttempts", Number),
            rare(
                "budget",
                Fields(&[optional("modelCalls", Number), optional("tokens", Number), optional("usd", Decimal)]),
            ),
            optional("finally", TEXTS)
                .shown(Shown::WithCommands)
                .noted("Only if asked for: shell commands that run after it, whatever happened."),
            rare("tools", Fields(&[optional("allow", TEXTS), optional("deny", TEXTS)])),
        ],
    },
    lean: Some(Form {
        description: "Create a new subagent, or use a model. Call it once for each subtask.",
        arguments: &[
            required("task", Text).noted("Its own subtask, in a full sentence."),
            optional("label", Text).noted("Its name."),
            optional("agentId", Agent),
            optional("model", Alias).noted("default, unless the user names one."),
        ],
    }),
};

static MAP: Spec = Spec {
    name: "sessions_map",
    group: Some(Group::Sessions),
    effect: Effect::StartsWork,
    full: Form {
        description: "Run one subagent for each of many items, and wait for all results, in order.",
        arguments: &[
            required("task", Text).noted("{item} stands for the item."),
            required("items", TEXTS),
            optional("model", Text),
            optional("outputSchema", Object).noted("A JSON Schema for each result."),
            rare("agentId", Text),
            rare("concurrency", Number),
            rare("until", Text).noted("all (default), any, or a number of successes."),
            rare("timeoutSeconds", Number).noted("Default 300."),
        ],
    },
    lean: None,
};

static WAIT: Spec = Spec {
    name: "agents_wait",
    group: Some(Group::Sessions),
    effect: Effect::Controls,
    full: Form {
        description: "Wait until any of these spawned runs has ended, and give the results so far.",
        arguments: &[required("ids", TEXTS), optional("timeoutSeconds", Number).noted("Default 30.")],
    },
    lean: None,
};

static BRIDGE: Spec = Spec {
    name: "sessions_bridge",
    group: Some(Group::Sessions),
    effect: Effect::StartsWork,
    full: Form {
        description: "Relay among existing sessions and wait for the outcome. pipeline: each reply goes to the next. \
            debate: two alternate. broadcast: all get the message. aggregate: a broadcast whose replies go to `into`.",
        arguments: &[
            required("pattern", PATTERN),
            required("sessions", TEXTS).noted("Labels, keys or agent ids."),
            required("message", Text),
            optional("into", Text),
            optional("maxRounds", Number),
            optional("timeoutSeconds", Number).noted("Default 300."),
        ],
    },
    lean: Some(Form {
        description: "Pass a request to two or more agents that the user names.",
        arguments: &[
            required("sessions", TEXTS).noted("All their names, in order."),
            required("pattern", PATTERN).noted(
                "pipeline: one hands its result to the next. debate: two argue. broadcast: all get the same question. \
                aggregate: only if one sums up.",
            ),
            required("message", Text).noted("The request."),
            optional("into", Text).noted("Who sums up."),
        ],
    }),
};

static YIELD: Spec = Spec {
    name: "sessions_yield",
    group: Some(Group::Sessions),
    effect: Effect::Controls,
    full: Form { description: "End your turn without a visible reply, to wait for spawned work.", arguments: &[] },
    lean: None,
};

static LIST: Spec = Spec {
    name: "sessions_list",
    group: Some(Group::Sessions),
    effect: Effect::Reads,
    full: Form {
        description: "List the sessions that you can reach.",
        arguments: &[
            rare("kinds", ListOf(&OneOf(&["main", "subagent", "group", "other"]))),
            rare("label", Text),
            rare("agentId", Text),
            rare("activeMinutes", Number),
            rare("limit", Number),
            optional("offset", Number),
        ],
    },
    lean: None,
};

static HISTORY: Spec = Spec {
    name: "sessions_history",
    group: Some(Group::Sessions),
    effect: Effect::Reads,
    full: Form {
        description: "Read a session's messages, newest page first.",
        arguments: &[
            required("sessionKey", Text),
            optional("limit", Number),
            optional("offset", Number),
            optional("includeTools", Flag),
        ],
    },
    lean: None,
};

static STATUS: Spec = Spec {
    name: "session_status",
    group: Some(Group::Sessions),
    effect: Effect::Reads,
    full: Form {
        description: "State, model, tokens, cost and children of a session (default: yours).",
        arguments: &[optional("sessionKey", Text)],
    },
    lean: None,
};

static SPAWN_STATUS: Spec = Spec {
    name: "sessions_spawn_status",
    group: Some(Group::Sessions),
    effect: Effect::Reads,
    full: Form {
        description: "State and result of one child, when a person asks. Not for waiting.",
        arguments: &[optional("runId", Text), optional("childSessionKey", Text)],
    },
    lean: None,
};

static SUBAGENTS: Spec = Spec {
    name: "subagents",
    group: Some(Group::Sessions),
    effect: Effect::Controls,
    full: Form {
        description: "List your subagents, kill one, steer a working one, or resume one that stopped short.",
        arguments: &[
            optional("action", OneOf(&["list", "kill", "steer", "resume"])),
            optional("target", Text).noted("A label, key or run id; kill also takes all."),
            optional("message", Text),
            rare("model", Text),
            rare("fromStart", Flag),
        ],
    },
    lean: None,
};

static AGENTS_LIST: Spec = Spec {
    name: "agents_list",
    group: Some(Group::Sessions),
    effect: Effect::Reads,
    full: Form { description: "List the agents that you may spawn.", arguments: &[] },
    lean: None,
};

static READ_RESULT: Spec = Spec {
    name: "read_result",
    group: None,
    effect: Effect::Reads,
    full: Form {
        description: "Read a range of characters of a result that was shortened for you.",
        arguments: &[required("id", Text), optional("offset", Number), optional("limit", Number), rare("item", Number)],
    },
    lean: None,
};

static ASK_PARENT: Spec = Spec {
    name: "ask_parent",
    group: None,
    effect: Effect::Controls,
    full: Form {
        description: "Ask whoever gave you the task, and wait for the answer. Only if you cannot decide yourself.",
        arguments: &[required("question", Text)],
    },
    lean: None,
};

static PROCESS: Spec = Spec {
    name: "process",
    group: Some(Group::Runtime),
    effect: Effect::Controls,
    full: Form {
        description: "Your background commands.",
        arguments: &[required("action", OneOf(&["list", "poll", "log", "kill"])), optional("sessionId", Text)],
    },
    lean: None,
};

static MESSAGE: Spec = Spec {
    name: "message",
    group: Some(Group::Messaging),
    effect: Effect::StartsWork,
    full: Form {
        description: "Post to the chat now, such as progress or a file. Your reply is posted anyway.",
        arguments: &[
            optional("message", Text),
            optional("media", Text).noted("A file's path."),
            optional("target", Text).noted("Only for another chat: its id."),
            rare("action", OneOf(&["send"])),
            rare("channel", Text),
            rare("accountId", Text),
            rare("threadId", Text),
            rare("buffer", Text).noted("A file's bytes, in base64."),
            rare("filename", Text),
        ],
    },
    lean: None,
};

static AUTOMATIONS: Spec = Spec {
    name: "automations",
    group: Some(Group::Automation),
    effect: Effect::Controls,
    full: Form {
        description: "Reminders and recurring jobs. When one is due, you get its message in a new session, and your reply is \
            posted here. Tell the person the next time from the result.",
        arguments: &[
            required("action", OneOf(&["add", "update", "remove", "list", "get", "run", "runs"])),
            optional("jobId", Text),
            optional(
                "job",
                Fields(&[
                    optional("name", Text),
                    optional(
                        "schedule",
                        Fields(&[
                            rare("kind", OneOf(&["at", "every", "cron"])),
                            optional("at", Text).noted("ISO time with offset, or a delay such as 20m."),
                            optional("everyMs", Number),
                            optional("expr", Text).noted("Cron."),
                            optional("tz", Text),
                        ]),
                    )
                    .noted("One of at, everyMs, expr."),
                    optional(
                        "payload",
                        Fields(&[
                            optional("message", Text),
                            rare("model", Text),
                            rare("timeoutSeconds", Number),
                            rare("toolsAllow", TEXTS),
                        ]),
                    ),
                    optional("enabled", Flag),
                    rare("sessionTarget", Text),
                    rare(
                        "delivery",
                        Fields(&[
                            optional("mode", OneOf(&["announce", "none"])),
                            optional("channel", Text),
                            optional("to", Text),
                        ]),
                    ),
                ]),
            ),
        ],
    },
    lean: None,
};
