//! A client with one provider for each wire format, all on one scripted server.

use std::sync::Arc;

use baton_config::Config;
use baton_domain::{ModelRef, ModelReply, Thinking, ToolDefinition};
use baton_models::{FailureKind, Message, Models, Progress, Request, Verdict};
use baton_testkit::model::{Format, ModelServer, Prompt, Reply};
use parking_lot::Mutex;
use serde_json::{Value, json};

pub const KEY: &str = "sk-never-to-be-shown";

/// The model, whether it was a fallback, and how it failed.
pub type Seen = (String, bool, Option<FailureKind>);

pub struct Rig {
    pub server: ModelServer,
    /// The config file. Each provider is named after its `api`.
    pub file: Value,
    pub system: &'static str,
    pub thinking: Option<Thinking>,
    pub needs_price: bool,
    pub backoffs: u32,
    pub attempts: Arc<Mutex<Vec<Seen>>>,
    /// The pieces of text that a watcher of the last request holds.
    pub watched: Mutex<Vec<String>>,
    pub models: Models,
}

impl Rig {
    pub async fn new() -> Self {
        let server = ModelServer::start().await.unwrap();
        let provider =
            |format: Format| json!({"api": format.api(), "baseUrl": server.base_url(format), "apiKey": "${KEY}"});
        let providers = Value::from_iter(Format::ALL.map(|format| (format.api(), provider(format))));
        let attempts = Arc::<Mutex<Vec<Seen>>>::default();
        let seen = attempts.clone();
        Self {
            file: json!({"models": {"providers": providers}}),
            models: Models::new(move |it| seen.lock().push((it.model.id.clone(), it.fallback, it.outcome.err()))),
            server,
            system: "Be brief.",
            thinking: None,
            needs_price: false,
            backoffs: 0,
            attempts,
            watched: Mutex::default(),
        }
    }

    pub fn provider(&mut self, format: Format) -> &mut Value {
        &mut self.file["models"]["providers"][format.api()]
    }

    /// Points a built-in provider at the server's Chat Completions.
    pub fn impersonate(&mut self, vendor: &str) {
        self.file["models"]["providers"][vendor] = self.provider(Format::Chat).clone();
    }

    /// The key has the line ending that one read from a file often has.
    pub fn config(&self) -> Config {
        Config::parse(&self.file.to_string(), [("KEY", format!("{KEY}\n").as_str()), ("BATON_STATE_DIR", "/nowhere")])
            .unwrap()
    }

    pub async fn ask(&self, chain: &[ModelRef], messages: &[Message<'_>]) -> Result<ModelReply, Verdict> {
        let parameters = json!({"type": "object", "properties": {"command": {"type": "string"}}}).into();
        let tools = [ToolDefinition { name: "exec".into(), description: "Runs a command.".into(), parameters }];
        let request = Request {
            system: self.system,
            messages,
            tools: &tools,
            thinking: self.thinking,
            needs_price: self.needs_price,
            output_schema: None,
            patient: false,
        };
        self.watched.lock().clear();
        let watch = |progress: Progress<'_>| match progress {
            Progress::Text(text) => self.watched.lock().push(text.to_owned()),
            Progress::Calling => {}
            Progress::Restart => self.watched.lock().clear(),
        };
        self.models.complete(&self.config(), chain, request, self.backoffs, watch).await
    }

    pub async fn greet(&self, chain: &[ModelRef]) -> Result<ModelReply, Verdict> {
        self.ask(chain, &[user("Hello.")]).await
    }

    /// What the client makes of a model that always gives `reply`.
    pub async fn hear(&self, format: Format, reply: Reply) -> Result<ModelReply, Verdict> {
        self.server.on("m", move |_| reply.clone());
        self.greet(&[model(format, "m")]).await
    }

    /// What the server, which must accept it, gets for this conversation.
    pub async fn sent(&self, model: &ModelRef, messages: &[Message<'_>]) -> Arc<Prompt> {
        self.server.script(&model.id, [Reply::text("Fine.")]);
        self.ask(std::slice::from_ref(model), messages).await.unwrap();
        self.server.all_prompts().pop().unwrap()
    }

    /// The ids of the models that have been asked since the last look.
    pub fn asked(&self) -> Vec<String> {
        self.attempts.lock().drain(..).map(|(id, ..)| id).collect()
    }
}

pub fn model(format: Format, id: &str) -> ModelRef {
    ModelRef { provider: format.api().to_owned(), id: id.to_owned() }
}

pub fn user(text: &str) -> Message<'_> {
    Message::User(text.into())
}

/// "Hello.", the reply, and a result for each of its calls.
pub fn after(reply: &ModelReply) -> Vec<Message<'_>> {
    let results =
        reply.calls.iter().map(|call| Message::ToolResult { call: &call.id, text: "ran".into(), failed: false });
    [user("Hello."), Message::Assistant(reply)].into_iter().chain(results).collect()
}

pub fn exec(command: &str) -> Reply {
    Reply::call("exec", json!({"command": command}))
}

pub fn calls(reply: &ModelReply) -> Vec<String> {
    reply.calls.iter().map(|call| format!("{} {}", call.name, call.arguments)).collect()
}

/// A response of exactly these server-sent events.
pub fn events(events: impl IntoIterator<Item = Value>) -> Reply {
    Reply::verbatim(200, events.into_iter().map(|event| format!("data: {event}\n\n")).collect::<String>())
}
