//! The tools that a runner carries out.

use super::spec::{
    Effect, Form, Group,
    Kind::{Fields, Flag, ListOf, Number, Object, OneOf, Text},
    Shown, Spec, optional, rare, required,
};

pub(super) static ALL: [Spec; 8] = [READ, WRITE, EDIT, EXEC, WEB_FETCH, WEB_SEARCH, MEMORY_SEARCH, MEMORY_GET];

const READ: Spec = Spec {
    name: "read",
    group: Some(Group::Files),
    effect: Effect::ReadsFiles,
    full: Form {
        description: "Read a text file or an image, or list a folder. offset (from 1) and limit count lines.",
        arguments: &[required("path", Text), optional("offset", Number), optional("limit", Number)],
    },
    lean: Some(Form { description: "Read a file.", arguments: &[required("path", Text)] }),
};

const WRITE: Spec = Spec {
    name: "write",
    group: Some(Group::Files),
    effect: Effect::Changes,
    full: Form {
        description: "Create or replace a file, making its folders.",
        arguments: &[required("path", Text), required("content", Text)],
    },
    lean: Some(Form { description: "Write a file.", arguments: &[required("path", Text), required("content", Text)] }),
};

const EDIT: Spec = Spec {
    name: "edit",
    group: Some(Group::Files),
    effect: Effect::Changes,
    full: Form {
        description: "Replace exact text in a file. Each oldText must occur once in it. All apply, or none.",
        arguments: &[
            required("path", Text),
            required("edits", ListOf(&Fields(&[required("oldText", Text), required("newText", Text)]))),
        ],
    },
    lean: Some(Form {
        description: "Replace text in a file.",
        arguments: &[required("path", Text), required("oldText", Text), required("newText", Text)],
    }),
};

const EXEC: Spec = Spec {
    name: "exec",
    group: Some(Group::Runtime),
    effect: Effect::Changes,
    full: Form {
        description: "Run a shell command, without input. What it starts stops when it ends.",
        arguments: &[
            required("command", Text),
            optional("workdir", Text),
            rare("env", Object),
            optional("timeoutSeconds", Number).noted("Default 300. 0: none."),
            optional("background", Flag).noted("Return at once; its exit wakes you."),
            optional("elevated", Flag).shown(Shown::WhenConfined).noted("Ask the owner to run it unconfined."),
        ],
    },
    lean: Some(Form {
        description: "Run a shell command yourself. Not when the user asks for an agent.",
        arguments: &[required("command", Text)],
    }),
};

/// The lean `exec` of a model that was given the work. These words would tempt a small orchestrator to keep it.
pub(super) const DELEGATES_EXEC: Form = Form {
    description: "Run a simple shell command, such as `ls` or `git status`, and read its output.",
    arguments: &[required("command", Text)],
};

const WEB_FETCH: Spec = Spec {
    name: "web_fetch",
    group: Some(Group::Web),
    effect: Effect::Reads,
    full: Form { description: "Get a web page as text.", arguments: &[required("url", Text)] },
    lean: Some(Form { description: "Get a URL that the user gave.", arguments: &[required("url", Text)] }),
};

const WEB_SEARCH: Spec = Spec {
    name: "web_search",
    group: Some(Group::Web),
    effect: Effect::Reads,
    full: Form {
        description: "Search the web.",
        arguments: &[
            required("query", Text),
            rare("count", Number),
            optional("freshness", OneOf(&["any", "day", "week", "month", "year"])),
        ],
    },
    lean: Some(Form { description: "Search the web.", arguments: &[required("query", Text)] }),
};

const MEMORY_SEARCH: Spec = Spec {
    name: "memory_search",
    group: Some(Group::Memory),
    effect: Effect::ReadsFiles,
    full: Form {
        description: "Search your notes by words.",
        arguments: &[required("query", Text), rare("maxResults", Number)],
    },
    lean: Some(Form { description: "Search your notes about earlier days.", arguments: &[required("query", Text)] }),
};

const MEMORY_GET: Spec = Spec {
    name: "memory_get",
    group: Some(Group::Memory),
    effect: Effect::ReadsFiles,
    full: Form {
        description: "Read lines of a note.",
        arguments: &[required("path", Text), optional("from", Number), optional("lines", Number)],
    },
    lean: None,
};
