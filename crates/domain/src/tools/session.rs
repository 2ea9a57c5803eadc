//! The tools that run inside the registry.

use super::spec::{
    Form,
    Kind::{self, Addressee, Agent, Alias, Fields, Flag, ListOf, Number, OneOf, Text},
    Shown, Spec, TEXTS, optional, rare, required,
};

const PATTERN: Kind = OneOf(&["pipeline", "debate", "broadcast", "aggregate"]);

pub(crate) static SEND: Spec = Spec {
    name: "sessions_send",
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
            rare("onTimeout", OneOf(&["continue", "cancel"])),
            rare("replyBack", Flag).noted("Hold a dialogue with the target after your turn."),
        ],
    },
    lean: Some(Form {
        description: "Pass a request to one agent that the user names.",
        arguments: &[required("agentId", Addressee), required("message", Text).noted("The request.")],
    }),
};

pub(crate) static SPAWN: Spec = Spec {
    name: "sessions_spawn",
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

pub(crate) static BRIDGE: Spec = Spec {
    name: "sessions_bridge",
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

pub(crate) static YIELD: Spec = Spec {
    name: "sessions_yield",
    full: Form { description: "End your turn without a visible reply, to wait for spawned work.", arguments: &[] },
    lean: None,
};

pub(crate) static LIST: Spec = Spec {
    name: "sessions_list",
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

pub(crate) static HISTORY: Spec = Spec {
    name: "sessions_history",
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

pub(crate) static STATUS: Spec = Spec {
    name: "session_status",
    full: Form {
        description: "State, model, tokens, cost and children of a session (default: yours).",
        arguments: &[optional("sessionKey", Text)],
    },
    lean: None,
};

pub(crate) static SPAWN_STATUS: Spec = Spec {
    name: "sessions_spawn_status",
    full: Form {
        description: "State and result of one child, when a person asks. Not for waiting.",
        arguments: &[optional("runId", Text), optional("childSessionKey", Text)],
    },
    lean: None,
};

pub(crate) static SUBAGENTS: Spec = Spec {
    name: "subagents",
    full: Form {
        description: "List your subagents, kill one with all below it, or steer a working one.",
        arguments: &[
            optional("action", OneOf(&["list", "kill", "steer"])),
            optional("target", Text).noted("A label, key or run id; kill also takes all."),
            optional("message", Text),
        ],
    },
    lean: None,
};

pub(crate) static AGENTS_LIST: Spec = Spec {
    name: "agents_list",
    full: Form { description: "List the agents that you may spawn.", arguments: &[] },
    lean: None,
};

pub(crate) static READ_RESULT: Spec = Spec {
    name: "read_result",
    full: Form {
        description: "Read a range of characters of a result that was shortened for you.",
        arguments: &[required("id", Text), optional("offset", Number), optional("limit", Number)],
    },
    lean: None,
};
