//! The description of a tool, and the JSON Schema that it gives for one reader.

use serde_json::{Map, Value, json};

use super::workspace::DELEGATES_EXEC;
use crate::{Arguments, PromptSize, ToolDefinition, text::excerpt};

/// A corrected call repeats the model's own values, up to this many characters of each.
const ECHOED_CHARACTERS: usize = 400;

/// One of Baton's own tools.
#[derive(Debug)]
pub struct Spec {
    /// The name that calls use.
    pub name: &'static str,
    /// The group by which a tool policy can name it.
    pub group: Option<Group>,
    /// What a call of it does.
    pub effect: Effect,
    pub(super) full: Form,
    /// Absent: the lean prompt leaves the tool out.
    pub(super) lean: Option<Form>,
}

/// The groups that a tool policy can name.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Group {
    /// `group:fs`.
    Files,
    /// `group:runtime`.
    Runtime,
    /// `group:web`.
    Web,
    /// `group:sessions`.
    Sessions,
    /// `group:messaging`.
    Messaging,
    /// `group:automation`.
    Automation,
    /// `group:memory`.
    Memory,
}

/// What a call does, which decides its order among the calls of a reply and its fate after a crash.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    /// It only reads, and nothing that a workspace tool changes.
    Reads,
    /// It only reads, but from the workspace.
    ReadsFiles,
    /// It may change the world outside Baton, so it never runs twice.
    Changes,
    /// It starts other runs, which may read the workspace.
    StartsWork,
    /// It steers or stops runs.
    Controls,
}

impl Group {
    /// The name that a policy uses.
    pub fn name(self) -> &'static str {
        match self {
            Self::Files => "group:fs",
            Self::Runtime => "group:runtime",
            Self::Web => "group:web",
            Self::Sessions => "group:sessions",
            Self::Messaging => "group:messaging",
            Self::Automation => "group:automation",
            Self::Memory => "group:memory",
        }
    }
}

impl Effect {
    /// Whether a call has to see what the changing tools listed before it did, and so waits for them.
    pub fn sees_changes(self) -> bool {
        matches!(self, Self::ReadsFiles | Self::Changes | Self::StartsWork)
    }

    /// Whether a call leaves everything as it is.
    pub fn only_reads(self) -> bool {
        matches!(self, Self::Reads | Self::ReadsFiles)
    }
}

/// A tool as one size of prompt shows it.
#[derive(Debug)]
pub(super) struct Form {
    pub description: &'static str,
    pub arguments: &'static [Argument],
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Argument {
    name: &'static str,
    kind: Kind,
    note: &'static str,
    shown: Shown,
}

#[derive(Debug, Clone, Copy)]
pub(super) enum Kind {
    Text,
    Number,
    Decimal,
    Flag,
    Object,
    OneOf(&'static [&'static str]),
    Fields(&'static [Argument]),
    ListOf(&'static Kind),
    /// The name of an agent or a subagent. A small model needs an example that it knows, or it sends to "user".
    Addressee,
    /// An agent that the reader may spawn.
    Agent,
    /// A model's alias. The lean prompt leaves out the longer `provider/model-id`.
    Alias,
}

/// When a model is shown an argument. It is accepted in any case.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Shown {
    Required,
    Optional,
    /// The reader may run commands.
    WithCommands,
    /// An owner's approval can lift the reader's confinement.
    WhenConfined,
    /// Never. The built-in skills explain it, and MCP clients see it.
    Rare,
}

/// What a model can do, which decides the arguments that it is shown.
#[derive(Debug, Clone)]
pub struct Offer<'a> {
    /// The size of its prompt.
    pub size: PromptSize,
    /// It works for another agent, and not for a person.
    pub is_delegate: bool,
    /// The agents that it may spawn, its own first.
    pub agents: Vec<&'a str>,
    /// One of the agents that it may send to.
    pub addressee: Option<&'a str>,
    /// The models' aliases.
    pub aliases: Vec<&'a str>,
    /// It may run commands.
    pub runs_commands: bool,
    /// Its commands are confined, and an owner's approval can lift that.
    pub confined: bool,
}

pub(super) const TEXTS: Kind = Kind::ListOf(&Kind::Text);

pub(super) const fn required(name: &'static str, kind: Kind) -> Argument {
    Argument { name, kind, note: "", shown: Shown::Required }
}

pub(super) const fn optional(name: &'static str, kind: Kind) -> Argument {
    required(name, kind).shown(Shown::Optional)
}

pub(super) const fn rare(name: &'static str, kind: Kind) -> Argument {
    required(name, kind).shown(Shown::Rare)
}

impl Spec {
    /// The tool with every argument, for programs and MCP clients.
    pub fn complete(&self) -> ToolDefinition {
        self.define(&self.full, None)
    }

    /// The tool as a model is shown it, unless that size of prompt leaves it out.
    pub fn offered(&self, offer: &Offer<'_>) -> Option<ToolDefinition> {
        let form = match offer.size {
            PromptSize::Lean if offer.is_delegate && self.name == "exec" => &DELEGATES_EXEC,
            PromptSize::Lean => self.lean.as_ref()?,
            PromptSize::Full => &self.full,
        };
        Some(self.define(form, Some(offer)))
    }

    fn define(&self, form: &Form, offer: Option<&Offer<'_>>) -> ToolDefinition {
        ToolDefinition {
            name: self.name.to_owned(),
            description: form.description.to_owned(),
            parameters: object(form.arguments, offer).into(),
        }
    }

    /// The arguments that a call must have: those that were `given`, and a placeholder for each that was not.
    pub fn least_arguments(&self, given: &Arguments) -> Map<String, Value> {
        let value = |argument: &Argument| match (given.get(argument.name), argument.kind) {
            (Some(Value::String(text)), Kind::OneOf(choices)) if !choices.contains(&text.as_str()) => {
                argument.placeholder()
            }
            (Some(value), _) => Self::echo(value),
            (None, _) => argument.placeholder(),
        };
        let needed = self.full.arguments.iter().filter(|argument| argument.shown == Shown::Required);
        needed.map(|argument| (argument.name.to_owned(), value(argument))).collect()
    }

    /// A value of the model's, for a corrected call. A long one is not paid for twice.
    pub fn echo(value: &Value) -> Value {
        let json = value.to_string();
        if excerpt(&json, ECHOED_CHARACTERS) == json { value.clone() } else { json!("<as before>") }
    }
}

impl Argument {
    pub(super) const fn noted(self, note: &'static str) -> Self {
        Self { note, ..self }
    }

    pub(super) const fn shown(self, shown: Shown) -> Self {
        Self { shown, ..self }
    }

    fn is_shown(&self, offer: &Offer<'_>) -> bool {
        match (self.shown, self.kind) {
            (_, Kind::Agent) => offer.agents.len() > 1,
            (_, Kind::Alias) => !offer.aliases.is_empty(),
            (Shown::Required | Shown::Optional, _) => true,
            (Shown::WithCommands, _) => offer.runs_commands,
            (Shown::WhenConfined, _) => offer.confined,
            (Shown::Rare, _) => false,
        }
    }

    fn placeholder(&self) -> Value {
        match self.kind {
            Kind::OneOf(choices) => json!(choices.first()),
            Kind::Fields(fields) => fields.iter().map(|field| (field.name, field.placeholder())).collect(),
            Kind::ListOf(&kind) => json!([Self { kind, ..*self }.placeholder()]),
            _ => json!(format!("<{}>", self.name)),
        }
    }
}

fn object(arguments: &[Argument], offer: Option<&Offer<'_>>) -> Value {
    let shown = arguments.iter().filter(|argument| offer.is_none_or(|offer| argument.is_shown(offer)));
    let mut properties = Map::new();
    let mut required = Vec::new();
    for argument in shown {
        let mut schema = schema(argument.kind, offer);
        if !argument.note.is_empty() {
            schema["description"] = json!(argument.note);
        }
        properties.insert(argument.name.to_owned(), schema);
        required.extend((argument.shown == Shown::Required).then_some(argument.name));
    }
    let mut object = json!({"type": "object", "properties": properties});
    if !required.is_empty() {
        object["required"] = json!(required);
    }
    object
}

fn schema(kind: Kind, offer: Option<&Offer<'_>>) -> Value {
    let one_of = |choices: &[&str]| json!({"type": "string", "enum": choices});
    match (kind, offer) {
        (Kind::Agent, Some(offer)) if offer.size == PromptSize::Lean => one_of(&offer.agents),
        (Kind::Addressee, Some(Offer { addressee: Some(name), .. })) => {
            json!({"type": "string", "description": format!("The agent's name, such as {name}.")})
        }
        // A model that fills in every argument needs a way to choose no model.
        (Kind::Alias, Some(offer)) => one_of(&[&["default"], &offer.aliases[..]].concat()),
        (Kind::Text | Kind::Addressee | Kind::Agent | Kind::Alias, _) => json!({"type": "string"}),
        (Kind::Number, _) => json!({"type": "integer"}),
        (Kind::Decimal, _) => json!({"type": "number"}),
        (Kind::Flag, _) => json!({"type": "boolean"}),
        (Kind::Object, _) => json!({"type": "object"}),
        (Kind::OneOf(choices), _) => one_of(choices),
        (Kind::Fields(fields), _) => object(fields, offer),
        (Kind::ListOf(&item), _) => json!({"type": "array", "items": schema(item, offer)}),
    }
}
