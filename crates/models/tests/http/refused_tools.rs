//! A provider that refuses one MCP tool, or their number.

use baton_domain::{ModelRef, ModelReply, ToolDefinition};
use baton_models::{Request, Verdict};
use baton_testkit::model::{Format, Reply};
use serde_json::json;

use crate::rig::{Rig, model, user};

const TOOLS: [&str; 5] = ["desk__find", "desk__think", "desk__list", "desk__thinker", "exec"];

async fn ask(rig: &Rig, chain: &[ModelRef]) -> Result<ModelReply, Verdict> {
    let tool = |name: &str| ToolDefinition {
        name: name.into(),
        description: "A tool.".into(),
        parameters: json!({"type": "object", "properties": {}}).into(),
    };
    let request =
        Request { system: "Be brief.", messages: &[user("Hello.")], tools: &TOOLS.map(tool), ..Request::default() };
    rig.models.complete(&rig.config(), chain, request, 0, |_| {}).await
}

/// The model `picky` refuses each request that offers one of `tools`. `{n}` in `words` is that tool's position.
fn refuse(rig: &Rig, tools: &'static [&str], words: &'static str) {
    rig.server.on("picky", move |prompt| match prompt.tools.iter().position(|tool| tools.contains(&tool.as_str())) {
        Some(n) => Reply::error(400, "invalid_request_error", &words.replace("{n}", &n.to_string())),
        None => Reply::text("Hello."),
    });
}

#[tokio::test]
async fn a_tool_that_the_error_points_to_is_set_aside_and_stays_so() {
    for words in [
        "tools.{n}.custom.input_schema: JSON schema is invalid",
        "Invalid schema for function 'desk__think': In context=(), array schema missing items",
        "GenerateContentRequest.tools[0].function_declarations[{n}].parameters.properties: should be non-empty",
        "Invalid 'tools[{n}].function.description': string too long. Expected a string with maximum length 2",
    ] {
        let rig = Rig::new().await;
        refuse(&rig, &["desk__think"], words);
        for _ in 0..2 {
            assert_eq!(ask(&rig, &[model(Format::Chat, "picky")]).await.unwrap().text, "Hello.");
        }
        let prompts = rig.server.prompts("picky");
        assert_eq!(prompts.len(), 3, "{words}");
        assert_eq!(prompts[2].tools, ["desk__find", "desk__list", "desk__thinker", "exec"]);
        assert!(prompts[2].system.ends_with("refuses them: desk__think."), "{}", prompts[2].system);
    }
}

#[tokio::test]
async fn tools_that_the_error_does_not_name_are_found_for_that_model_alone() {
    let rig = Rig::new().await;
    refuse(&rig, &["desk__find", "desk__list"], "Invalid request content.");
    rig.server.on("first", |_| Reply::error(402, "billing_error", "Pay"));
    let reply = ask(&rig, &[model(Format::Chat, "first"), model(Format::Anthropic, "picky")]).await.unwrap();
    assert_eq!(rig.server.prompts("picky").last().unwrap().tools, ["desk__think", "desk__thinker", "exec"]);
    assert!(reply.usage.model_calls > 1, "the probes that were answered are paid for");
    ask(&rig, &[model(Format::Chat, "first")]).await.unwrap_err();
    assert_eq!(rig.server.prompts("first").last().unwrap().tools, TOOLS);
}

#[tokio::test]
async fn past_a_limit_on_their_number_the_last_mcp_tools_go() {
    let rig = Rig::new().await;
    let words = "Invalid 'tools': array too long. Expected an array with maximum length 3, but got 5 instead.";
    rig.server.script("picky", [Reply::error(400, "array_above_max_length", words), Reply::text("Hello.")]);
    ask(&rig, &[model(Format::Chat, "picky")]).await.unwrap();
    assert_eq!(rig.server.prompts("picky")[1].tools, ["desk__find", "desk__think", "exec"]);
}

#[tokio::test]
async fn a_refusal_for_another_reason_costs_no_tool() {
    let rig = Rig::new().await;
    let chain = [model(Format::Chat, "picky")];
    rig.server.on("picky", |_| Reply::error(400, "invalid_request_error", "This account is closed."));
    assert!(matches!(ask(&rig, &chain).await, Err(Verdict::Rejected(_))));
    refuse(&rig, &["exec"], "tools.{n}.custom: unknown");
    assert!(matches!(ask(&rig, &chain).await, Err(Verdict::Rejected(_))));
    refuse(&rig, &[], "");
    ask(&rig, &chain).await.unwrap();
    assert_eq!(rig.server.prompts("picky").last().unwrap().tools, TOOLS);
}
