use std::time::UNIX_EPOCH;

use baton_config::Api;

use super::*;

fn chain(config: &Config, id: &str) -> Vec<String> {
    let chain = agent(config, id).model;
    [chain.primary].iter().chain(&chain.fallbacks).map(ToString::to_string).collect()
}

#[test]
fn aliases_and_fallbacks_resolve_and_are_inherited() {
    let config = config(
        "{agents: {
            defaults: {model: {primary: 'Fast', fallbacks: ['openai/gpt-5', 'ollama/qwen3:4b']},
                       models: {'minimax/MiniMax-M2.5': {alias: 'fast'}}},
            entries: {a: {}, b: {model: 'openai/gpt-5'}, c: {model: {primary: 'claude-opus-4-6', fallbacks: []}}}}}",
    );
    assert_eq!(chain(&config, "a"), ["minimax/MiniMax-M2.5", "openai/gpt-5", "ollama/qwen3:4b"]);
    assert_eq!(chain(&config, "b"), ["openai/gpt-5", "ollama/qwen3:4b"]);
    assert_eq!(chain(&config, "c"), ["anthropic/claude-opus-4-6"]);
    assert_has(&warnings(&config), "the environment variable MINIMAX_API_KEY is not set");
}

#[test]
fn an_unknown_alias_is_an_error_and_an_unknown_provider_a_warning() {
    let text = "{agents: {defaults: {model: 'opsu', models: {'anthropic/claude-opus-4-6': {alias: 'opus'}}}}}";
    assert_has(&error(text), "did you mean \"opus\"?");

    let config = config("{agents: {defaults: {model: 'antropic/claude-opus-4-6'}}}");
    assert_has(&warnings(&config), "did you mean \"anthropic\"?");
    assert_has(
        &config.model(&agent(&config, "main").model.primary).unwrap_err().to_string(),
        "models.providers.antropic",
    );
}

#[test]
fn a_custom_provider_takes_only_its_listed_models() {
    let config = config(
        "{models: {providers: {
            Local: {baseUrl: 'http://127.0.0.1:1/v1/', models: [{id: 'org/m:8b', contextWindow: 8000, cost: {output: 2}}]},
            anthropic: {models: ['claude-next']},
            odd: {baseUrl: 'http://127.0.0.1:1', api: 'bedrock-converse-stream'}}},
          agents: {defaults: {models: {'local/org/m:8b': {params: {temperature: 0.2}}}}}}",
    );
    let resolves = |name| config.policy.models.resolve(name).is_ok();
    assert_eq!(["local/org/m:8b", "local/other", "anthropic/any", "odd/m"].map(resolves), [true, false, true, false]);
    let (provider, model) = config.model(&"local/org/m:8b".parse().unwrap()).unwrap();
    assert_eq!((provider.base_url.as_str(), &provider.key), ("http://127.0.0.1:1/v1", &None));
    assert_eq!(
        (model.context_window, model.max_tokens, model.prices.unwrap().rate(0, UNIX_EPOCH).output, model.temperature),
        (8000, 2000, 2.0, Some(0.2))
    );
    assert_has(&warnings(&config), "models.providers.odd.api");
}

#[test]
fn a_built_in_provider_can_be_pointed_elsewhere() {
    for (name, settings, api, url) in [
        ("openai", "", Api::OpenAiResponses, "https://api.openai.com/v1"),
        ("openai", "baseUrl: 'http://h/v1'", Api::OpenAiCompletions, "http://h/v1"),
        ("anthropic", "baseUrl: 'http://h/v1'", Api::AnthropicMessages, "http://h"),
        ("minimax", "baseUrl: 'http://h/v1'", Api::OpenAiCompletions, "http://h/v1"),
        ("xai", "", Api::OpenAiResponses, "https://api.x.ai/v1"),
        ("xai", "baseUrl: 'http://h/v1'", Api::OpenAiCompletions, "http://h/v1"),
        ("kimi", "baseUrl: 'http://h/v1'", Api::OpenAiCompletions, "http://h/v1"),
        ("ollama", "baseUrl: 'http://h/v1', api: 'ollama'", Api::Ollama, "http://h"),
    ] {
        let config = config(&format!("{{models: {{providers: {{{name}: {{{settings}}}}}}}}}"));
        let provider = &config.providers[name];
        assert_eq!((provider.api, provider.base_url.as_str()), (api, url), "{name} {settings}");
    }
}

#[test]
fn unlisted_models_get_the_window_of_their_family() {
    let config = config("{}");
    let window = |name: &str| config.model(&name.parse().unwrap()).unwrap().1.context_window;
    let names = ["openrouter/anthropic/claude-next", "google/gemini-9", "ollama/gpt-oss:20b", "openrouter/who/knows"];
    assert_eq!(names.map(window), [200_000, 1_000_000, 32_768, 128_000]);
}

#[test]
fn a_reply_cannot_take_the_whole_window() {
    let file = "{models: {providers: {l: {baseUrl: 'http://127.0.0.1:1', models: [{id: 'm', contextWindow: 8000, maxTokens: 8000}]}}}}";
    let config = baton_config::Config::parse(file, [("BATON_STATE_DIR", "/nowhere")]).unwrap();
    assert_eq!(config.model(&"l/m".parse().unwrap()).unwrap().1.max_tokens, 2000);
}

#[test]
fn a_model_s_entry_can_choose_its_prompt() {
    let config = config("{models: {providers: {ollama: {models: [{id: 'a', prompt: 'full'}, {id: 'b'}]}}}}");
    let prompt = |name: &str| config.model(&name.parse().unwrap()).unwrap().1.prompt;
    assert_eq!(["ollama/a", "ollama/b"].map(prompt), [Some(baton_domain::PromptSize::Full), None]);
}
