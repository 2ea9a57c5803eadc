//! What a call costs, and the caching that lowers it.

use baton_models::Verdict;
use baton_testkit::model::{Format, Reply};
use serde_json::json;

use crate::rig::{Rig, events, model};

#[tokio::test]
async fn cache_writes_have_their_own_price() {
    let mut rig = Rig::new().await;
    for format in [Format::Chat, Format::Anthropic, Format::Responses] {
        rig.provider(format)["models"] = json!([{"id": "m", "cost": {"input": 1, "cacheWrite": 1.25, "output": 0}}]);
        let reply = Reply::text("Hi.").tokens(3_000_000, 0, 1).cache_written(2_000_000);
        assert_eq!(rig.hear(format, reply).await.unwrap().usage.usd, 3.5, "{format:?}");
    }
}

#[tokio::test]
async fn the_provider_s_own_bill_overrides_the_config() {
    let mut rig = Rig::new().await;
    rig.provider(Format::Chat)["models"] = json!([{"id": "m", "cost": {"input": 1000, "output": 1000}}]);
    for (usage, usd) in [
        (json!({"cost": 0}), 0.0),
        (json!({"cost": 0.5, "is_byok": false, "cost_details": {"upstream_inference_cost": 0.5}}), 0.5),
        (json!({"cost": 0.25, "is_byok": true, "cost_details": {"upstream_inference_cost": 5}}), 5.25),
        (json!({"cost_in_usd_ticks": 5_000_000_000_u64}), 0.5),
        (json!({"cost": -1, "prompt_tokens": 900, "completion_tokens": 100}), 1.0),
    ] {
        let chunk = json!({"choices": [{"delta": {"content": "Hi."}, "finish_reason": "stop"}], "usage": usage});
        assert_eq!(rig.hear(Format::Chat, events([chunk])).await.unwrap().usage.usd, usd, "{usage}");
    }
}

#[tokio::test]
async fn a_dollar_budget_passes_over_models_without_a_price() {
    let mut rig = Rig::new().await;
    rig.needs_price = true;
    rig.impersonate("openrouter");
    rig.server.on("billed", |_| Reply::text("Hi.").billed(0.5));
    let chain = [model(Format::Chat, "m"), "openrouter/billed".parse().unwrap()];
    assert!(matches!(rig.greet(&chain[..1]).await, Err(Verdict::Stop(why)) if why.contains("budget.usd")));
    let usage = rig.greet(&chain).await.unwrap().usage;
    assert_eq!((usage.usd, usage.unpriced_calls, rig.server.all_prompts().len()), (0.5, 0, 1));
}

#[tokio::test]
async fn prompts_are_written_so_that_the_provider_can_cache_them() {
    let mut rig = Rig::new().await;
    rig.impersonate("openrouter");
    for name in
        ["openrouter/anthropic/claude-sonnet-4.6", "openai-responses/gpt-6.2-sol", "anthropic-messages/claude-opus-5"]
    {
        let chain: [baton_domain::ModelRef; 1] = [name.parse().unwrap()];
        rig.server.script(&chain[0].id, [Reply::text("Hi.").tokens(5000, 4000, 1)]);
        assert_eq!(rig.greet(&chain).await.unwrap().usage.cached_tokens, 4000, "{name}");
        assert_eq!(rig.server.all_prompts().pop().unwrap().system, "Be brief.");
    }
}
