//! What a model has refused or shown once is not found out again.

use std::time::Duration;

use baton_domain::{ModelRef, Thinking};
use baton_models::{Limits, Progress, Request, Verdict};
use baton_testkit::model::{Format, Reply};
use serde_json::{Value, json};

use crate::rig::{Rig, after, exec, model, user};

fn invalid(message: &str) -> Reply {
    Reply::error(400, "invalid_request_error", message)
}

/// How many requests each of three calls takes.
async fn requests_for_three_calls(rig: &Rig, model: &ModelRef) -> [usize; 3] {
    let mut counts = [0; 3];
    for count in &mut counts {
        rig.greet(std::slice::from_ref(model)).await.unwrap();
        *count = rig.asked().len();
    }
    counts
}

#[tokio::test]
async fn a_refused_setting_is_not_sent_again() {
    let listed = json!({"detail": [{"loc": ["body", "stream_options"], "msg": "Extra inputs are not permitted"}]});
    for (field, refusal) in [
        ("temperature", invalid("This model takes no temperature.")),
        ("reasoning_effort", invalid("Unrecognized argument: reasoning_effort")),
        ("stream_options", Reply::verbatim(422, json!({"object": "error", "message": listed}))),
    ] {
        let mut rig = Rig::new().await;
        rig.file["agents"]["defaults"]["models"]["openai-completions/m"] = json!({"params": {"temperature": 0.3}});
        rig.thinking = Some(Thinking::Low);
        rig.server.on("m", move |it| if it.body.get(field).is_some() { refusal.clone() } else { Reply::text("Hi.") });
        assert_eq!(requests_for_three_calls(&rig, &model(Format::Chat, "m")).await, [2, 1, 1], "{field}");
    }
}

#[tokio::test]
async fn a_model_that_cannot_stop_thinking_gets_its_least_effort() {
    for (format, id, pointer) in [
        (Format::Responses, "gpt-6.3-unlisted", "/reasoning/effort"),
        (Format::Anthropic, "claude-fable-9", "/output_config/effort"),
    ] {
        let mut rig = Rig::new().await;
        rig.thinking = Some(Thinking::Off);
        rig.server.on(id, |_| Reply::text("Hi."));
        assert_eq!(requests_for_three_calls(&rig, &model(format, id)).await, [2, 1, 1], "{id}");
        assert_eq!(rig.server.all_prompts().pop().unwrap().body.pointer(pointer), Some(&json!("low")));
    }
}

#[tokio::test]
async fn one_conversation_s_bad_signature_does_not_stop_others_thinking() {
    let mut rig = Rig::new().await;
    rig.thinking = Some(Thinking::Low);
    let call = rig.hear(Format::Anthropic, exec("ls").reasoning("plan")).await.unwrap();
    rig.server.script("m", [invalid("Invalid `signature` in `thinking` block"), Reply::text("Done.")]);
    let m = model(Format::Anthropic, "m");
    rig.ask(std::slice::from_ref(&m), &after(&call)).await.unwrap();
    assert_ne!(rig.sent(&m, &[user("Hello.")]).await.body["thinking"], Value::Null);
}

#[tokio::test]
async fn a_small_window_lowers_the_limits_for_an_hour_or_until_the_config_changes() {
    let mut rig = Rig::new().await;
    let m = model(Format::Chat, "m");
    rig.server.set_window("m", 8192);
    rig.server.on("m", |_| Reply::text("Hi."));
    assert_eq!(requests_for_three_calls(&rig, &m).await, [2, 1, 1]);
    assert_eq!(rig.models.limits(&rig.config(), &m), Limits { context_window: 8192, max_output: 2048 });
    let long = "word ".repeat(8000);
    let verdict = rig.ask(std::slice::from_ref(&m), &[user(&long)]).await;
    assert!(matches!(verdict, Err(Verdict::Overflow { context_window: 8192, .. })), "{verdict:?}");

    let before = rig.config();
    rig.provider(Format::Chat)["models"] = json!([{"id": "m", "contextWindow": 64_000}]);
    assert_eq!(rig.models.limits(&rig.config(), &m).context_window, 64_000);
    tokio::time::pause();
    tokio::time::advance(Duration::from_secs(3600)).await;
    assert_eq!(rig.models.limits(&before, &m).context_window, 128_000);
}

#[tokio::test]
async fn an_output_limit_that_is_too_high_is_lowered_to_the_one_named() {
    let rig = Rig::new().await;
    rig.server.on("m", |prompt| match prompt.body["max_tokens"].as_u64() {
        Some(4096) => Reply::text("Hi."),
        _ => invalid("max_tokens is too large: 8192. model-2025 supports at most 4096 completion tokens."),
    });
    assert_eq!(requests_for_three_calls(&rig, &model(Format::Chat, "m")).await, [2, 1, 1]);
}

#[tokio::test]
async fn mistral_can_go_on_from_another_model_s_calls() {
    let rig = Rig::new().await;
    let call = rig.hear(Format::Anthropic, exec("ls")).await.unwrap();
    let mut messages = after(&call);
    messages.push(user("And hurry."));
    let mistral = model(Format::Chat, "mistral-large-latest");
    rig.asked();
    for requests in [3, 1] {
        assert_eq!(rig.sent(&mistral, &messages).await.fresh_text(), "And hurry.");
        assert_eq!(rig.asked().len(), requests);
    }
}

#[tokio::test]
async fn a_default_model_that_is_gone_gives_way_to_the_next() {
    let mut rig = Rig::new().await;
    rig.file["models"]["providers"]["openai"] = rig.provider(Format::Responses).clone();
    let config = rig.config();
    let first = config.policy.agents[0].model.primary.clone();
    let second = config.successor(&first).unwrap();
    rig.server.on(&second.id, |_| Reply::text("Hi."));
    assert_eq!(requests_for_three_calls(&rig, &first).await, [2, 1, 1]);
    assert_eq!(rig.greet(std::slice::from_ref(&first)).await.unwrap().model.as_ref(), Some(second));

    rig.file["agents"]["defaults"]["model"] = first.to_string().into();
    assert!(matches!(rig.greet(&[first]).await, Err(Verdict::Stop(why)) if why.contains("was not found")));
    let ended = rig.greet(&["openai/gpt-5-mini".parse().unwrap()]).await.unwrap_err().to_string();
    assert!(ended.contains("2026-12-11"), "{ended}");
}

/// Every piece of text that a watcher is sent, whether or not it is taken back later.
async fn streamed(rig: &Rig, id: &str, reply: Reply) -> Vec<String> {
    rig.server.script(id, [reply]);
    let (chain, messages, mut pieces) = ([model(Format::Chat, id)], [user("Hello.")], Vec::new());
    let watch = |news: Progress<'_>| {
        if let Progress::Text(text) = news {
            pieces.push(text.to_owned());
        }
    };
    let request = Request { messages: &messages, ..Request::default() };
    rig.models.complete(&rig.config(), &chain, request, 0, watch).await.unwrap();
    pieces
}

#[tokio::test]
async fn reasoning_without_an_opening_tag_is_not_streamed() {
    let mut rig = Rig::new().await;
    rig.provider(Format::Chat)["models"] = json!([{"id": "declared", "reasoning": true}]);
    let unopened = || Reply::pieces(["Private.", "</think>", "Pub", "lic."]);
    for id in ["declared", "deepseek-ai/DeepSeek-R1-Distill-Qwen-7B", "Qwen3-4B-Thinking-2507"] {
        assert_eq!(streamed(&rig, id, unopened()).await, ["Pub", "lic."], "{id}");
    }
    // Nothing tells that this one reasons, until it has.
    streamed(&rig, "m", unopened()).await;
    assert_eq!(streamed(&rig, "m", unopened()).await, ["Pub", "lic."]);
}

#[tokio::test]
async fn a_reasoning_model_that_begins_with_its_answer_is_streamed_as_soon_as_that_is_known() {
    let mut rig = Rig::new().await;
    rig.provider(Format::Chat)["models"] = json!([{"id": "m", "reasoning": true}]);
    let plain = || Reply::pieces(["One", " two."]);
    assert_eq!(streamed(&rig, "m", plain().reasoning("apart")).await, ["One", " two."]);
    assert_eq!(streamed(&rig, "m", plain()).await, ["One two."]);
    assert_eq!(streamed(&rig, "m", plain()).await, ["One", " two."]);
}
