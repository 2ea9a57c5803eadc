//! How the config and the thinking level reach the wire.

use baton_domain::Thinking::{self, High, Low, Off, XHigh};
use baton_models::Limits;
use baton_testkit::model::{Format, Reply};
use serde_json::{Value, json};

use crate::rig::{KEY, Rig, after, exec, model, user};

#[tokio::test]
async fn thinking_levels_are_put_in_each_provider_s_terms() {
    let cases: [(&str, Thinking, &str, Value); _] = [
        ("openai-completions/m", XHigh, "/reasoning_effort", json!("high")),
        ("openai-completions/m", Off, "/reasoning_effort", Value::Null),
        ("openai-completions/gpt-4o", High, "/reasoning_effort", Value::Null),
        ("openrouter/m", Low, "/reasoning/effort", json!("low")),
        ("deepseek/m", Off, "/thinking/type", json!("disabled")),
        ("openai-responses/m", XHigh, "/reasoning/effort", json!("xhigh")),
        ("anthropic-messages/claude-sonnet-4-20250514", Low, "/thinking/budget_tokens", json!(2048)),
        ("anthropic-messages/m", High, "/thinking/budget_tokens", json!(6144)),
        ("anthropic-messages/claude-opus-4-6", XHigh, "/output_config/effort", json!("max")),
        ("anthropic-messages/claude-opus-5", High, "/thinking", json!({"type": "adaptive"})),
        ("anthropic-messages/claude-opus-5", Off, "/thinking", json!({"type": "disabled"})),
        ("anthropic-messages/claude-opus-5-5", Off, "/output_config/effort", json!("low")),
        ("anthropic-messages/us.anthropic.claude-opus-4-7-v1", Low, "/thinking/type", json!("adaptive")),
        ("anthropic-messages/claude-haiku-4-5", Off, "/thinking", Value::Null),
        ("openai-responses/gpt-6.2-sol", Off, "/reasoning/effort", json!("low")),
        ("openai-responses/gpt-6.1-terra", Off, "/reasoning/effort", json!("none")),
        ("deepseek/deepseek-flash", Low, "/reasoning_effort", json!("low")),
        ("deepseek/deepseek-flash", XHigh, "/reasoning_effort", json!("max")),
        ("zai/glm-4.7", Off, "/thinking/type", json!("disabled")),
        ("zai/glm-5.3", Off, "/reasoning_effort", json!("low")),
        ("qwen/m", Off, "/enable_thinking", json!(false)),
        ("ollama/qwen3:4b", Off, "/think", json!(false)),
        ("ollama/gpt-oss:20b", Low, "/think", json!("low")),
    ];
    let mut rig = Rig::new().await;
    for vendor in ["openrouter", "deepseek", "zai", "qwen"] {
        rig.impersonate(vendor);
    }
    for (model, level, pointer, expected) in cases {
        rig.thinking = Some(level);
        let prompt = rig.sent(&model.parse().unwrap(), &[user("Hello.")]).await;
        assert_eq!(prompt.body.pointer(pointer).unwrap_or(&Value::Null), &expected, "{model} at {level:?}");
        assert_eq!(rig.asked().len(), 1, "{model} refused {level:?}");
    }
}

#[tokio::test]
async fn a_budget_is_not_set_in_a_loop_that_another_model_began() {
    let mut rig = Rig::new().await;
    rig.thinking = Some(Low);
    for (began, has_budget) in [(Format::Anthropic, true), (Format::Chat, false)] {
        let reply = rig.hear(began, exec("ls").reasoning("plan")).await.unwrap();
        let prompt = rig.sent(&model(Format::Anthropic, "m"), &after(&reply)).await;
        assert_eq!(prompt.body.get("thinking").is_some(), has_budget);
    }
}

#[tokio::test]
async fn a_model_that_cannot_think_is_asked_again_without() {
    let mut rig = Rig::new().await;
    let refusal = Reply::verbatim(400, json!({"error": "\"m\" does not support thinking"}));
    rig.hear(Format::Ollama, refusal.clone()).await.unwrap_err();
    assert_eq!(rig.asked().len(), 1, "with nothing to leave out, the request would be the same");

    rig.thinking = Some(High);
    rig.server.script("m", [refusal, Reply::text("Hi.")]);
    assert_eq!(rig.greet(&[model(Format::Ollama, "m")]).await.unwrap().text, "Hi.");
    assert_eq!(rig.server.all_prompts().pop().unwrap().body.get("think"), None);
}

#[tokio::test]
async fn amendments_add_up_and_take_away_no_more_than_was_refused() {
    let mut rig = Rig::new().await;
    rig.file["agents"]["defaults"]["models"]["openai-completions/m"] = json!({"params": {"temperature": 0.3}});
    let call = rig.hear(Format::Chat, exec("ls").reasoning("plan")).await.unwrap();
    let refusals = ["invalid temperature: only 1 is allowed", "To use function tools, set reasoning_effort to 'none'."];
    let [temperature, effort] = refusals.map(|words| Reply::error(400, "invalid_request_error", words));
    rig.server.script("m", [temperature, effort, Reply::text("Done.")]);
    rig.ask(&[model(Format::Chat, "m")], &after(&call)).await.unwrap();
    let body = &rig.server.all_prompts().pop().unwrap().body;
    assert_eq!((body.get("temperature"), &body["reasoning_effort"]), (None, &json!("none")));
    assert!(body["messages"].to_string().contains("plan"), "{body}");
}

#[tokio::test]
async fn limits_and_parameters_are_sent_under_each_provider_s_names() {
    let mut rig = Rig::new().await;
    for format in Format::ALL {
        rig.provider(format)["models"] = json!([{"id": "m", "contextWindow": 9000, "maxTokens": 700}]);
    }
    rig.impersonate("openai");
    for (name, output, temperature) in [
        ("openai-completions/m", "/max_tokens", "/temperature"),
        ("openai/m", "/max_completion_tokens", "/temperature"),
        ("openai-responses/m", "/max_output_tokens", "/temperature"),
        ("anthropic-messages/m", "/max_tokens", "/temperature"),
        ("ollama/m", "/options/num_predict", "/options/temperature"),
    ] {
        rig.file["agents"]["defaults"]["models"][name] = json!({"params": {"temperature": 0.5}});
        let model = name.parse().unwrap();
        let body = &rig.sent(&model, &[user("Hello.")]).await.body;
        assert_eq!((body.pointer(output), body.pointer(temperature)), (Some(&json!(700)), Some(&json!(0.5))), "{name}");
        assert_eq!(rig.models.limits(&rig.config(), &model), Limits { context_window: 9000, max_output: 700 });
    }
    let ollama = rig.server.all_prompts().pop().unwrap();
    assert_eq!((&ollama.body["options"]["num_ctx"], &ollama.body["truncate"]), (&json!(9000), &json!(false)));
}

#[tokio::test]
async fn a_provider_chooses_its_headers() {
    let mut rig = Rig::new().await;
    rig.provider(Format::Anthropic)["authHeader"] = true.into();
    rig.provider(Format::Anthropic)["headers"] = json!({"X-Team": "blue"});
    let headers = &rig.sent(&model(Format::Anthropic, "m"), &[user("Hello.")]).await.headers;
    assert_eq!(headers["authorization"], format!("Bearer {KEY}"));
    assert_eq!((headers.get("x-api-key"), headers["x-team"].as_bytes()), (None, &b"blue"[..]));
}

#[tokio::test]
async fn deepseek_has_room_to_think() {
    let mut rig = Rig::new().await;
    rig.impersonate("deepseek");
    let prompt = rig.sent(&"deepseek/deepseek-flash".parse().unwrap(), &[user("Hello.")]).await;
    assert_eq!(prompt.body["max_tokens"], 65_536);
}
