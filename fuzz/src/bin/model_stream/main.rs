//! Any stream ends in a failure, or in a reply that watchers saw as it is and that every provider can be sent again.

#![no_main]

mod streams;
mod transport;

#[path = "../../../../crates/models/src/amendment.rs"]
mod amendment;
#[path = "../../../../crates/models/src/draft.rs"]
mod draft;
#[path = "../../../../crates/models/src/events.rs"]
mod events;
#[path = "../../../../crates/models/src/exchange.rs"]
mod exchange;
#[path = "../../../../crates/models/src/failure.rs"]
mod failure;
#[path = "../../../../crates/models/src/history.rs"]
mod history;
#[path = "../../../../crates/models/src/markup/mod.rs"]
mod markup;
#[path = "../../../../crates/models/src/request.rs"]
mod request;
#[path = "../../../../crates/models/src/target.rs"]
mod target;
#[path = "../../../../crates/models/src/wire/mod.rs"]
mod wire;

use std::{collections::HashSet, sync::LazyLock};

use baton_config::Config;
use baton_domain::{ModelRef, ModelReply, ToolDefinition};
use exchange::Exchange;
use request::{Image, Message, Progress, Request};
use serde_json::{Value, json};
use streams::{DIALECTS, Dialect};
use target::Target;
use tokio::runtime::{Builder, Runtime};

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Builder::new_current_thread().enable_time().build().unwrap());

/// One provider for each dialect, named after it. The address is never contacted.
static CONFIG: LazyLock<Config> = LazyLock::new(|| {
    let mut file = json!({"agents": {"defaults": {"model": "ollama/m"}}});
    for Dialect { api, .. } in DIALECTS {
        let models = [json!({"id": "m", "reasoning": true})];
        file["models"]["providers"][api] =
            json!({"api": api, "baseUrl": "http://localhost", "apiKey": "k", "models": models});
    }
    Config::parse(&file.to_string(), [("HOME", "/")]).unwrap()
});

static TOOLS: LazyLock<[ToolDefinition; 1]> = LazyLock::new(|| {
    let parameters = json!({"type": "object", "properties": {"n": {"type": "number"}}}).into();
    [ToolDefinition { name: "exec".into(), description: String::new(), parameters }]
});

fn model(dialect: &Dialect) -> ModelRef {
    ModelRef { provider: dialect.api.into(), id: "m".into() }
}

fn request<'a>(messages: &'a [Message<'a>]) -> Request<'a> {
    Request { messages, tools: &*TOOLS, ..Request::default() }
}

fn receive(dialect: &Dialect, stream: String) -> Option<ModelReply> {
    let (model, question) = (model(dialect), [Message::User("Go.".into())]);
    let target = Target::new(&CONFIG, &model).unwrap();
    let mut exchange = Exchange::new(&target, &request(&question), &[]).unwrap();
    let mut seen = String::new();
    let mut watch = |progress: Progress<'_>| match progress {
        Progress::Text(text) => seen.push_str(text),
        Progress::Calling => {}
        Progress::Restart => seen.clear(),
    };
    let reply = RUNTIME.block_on(exchange.run(&transport::Transport(stream), &mut watch)).ok();
    assert_eq!(seen.trim_end(), reply.as_ref().map_or("", |reply| reply.text.trim_end()));
    reply
}

fn replay(reply: &ModelReply) {
    let results =
        reply.calls.iter().map(|call| Message::ToolResult { call: &call.id, text: "ok".into(), failed: false });
    let messages: Vec<_> =
        [Message::User("Go.".into()), Message::Assistant(reply)].into_iter().chain(results).collect();
    for model in DIALECTS.iter().map(model) {
        Exchange::new(&Target::new(&CONFIG, &model).unwrap(), &request(&messages), &[]).unwrap();
    }
}

/// Where a provider cuts its text must not change what is shown or called.
fn sorts_alike_in_any_pieces(text: &str) {
    let sort = |size| {
        let mut filter = markup::Filter::new(&*TOOLS);
        baton_fuzz::pieces(text, size).iter().for_each(|piece| filter.push(piece));
        filter.finish(false);
        (filter.visible, filter.calls)
    };
    assert_eq!(sort(1), sort(text.len() + 1), "{text:?}");
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((choice, input)) = input.split_first() else { return };
    let Some(dialect) = DIALECTS.get(usize::from(choice % 6)) else {
        return sorts_alike_in_any_pieces(&baton_fuzz::spell(input, streams::WORDS));
    };
    // Otherwise a broken dialect would test nothing.
    assert!(input.len() > 1 || receive(dialect, dialect.stream(b"\0Hi")).is_some(), "a plain reply was refused");
    let Some(reply) = receive(dialect, dialect.stream(input)) else { return };
    let ids: HashSet<_> = reply.calls.iter().map(|call| call.id.as_str()).filter(|id| !id.is_empty()).collect();
    assert_eq!(ids.len(), reply.calls.len());
    assert!(reply.opaque.iter().all(|opaque| serde_json::from_str::<Value>(&opaque.json).is_ok()));
    replay(&reply);
});
