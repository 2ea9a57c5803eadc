//! What holds of models and providers that the file does not describe.
//!
//! Tests compare rates with each other, so that a refresh of the catalogue does not break them.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use baton_config::{Cost, ModelSpec};

use super::*;

/// Thursday 2026-12-31, at this hour UTC.
fn new_years_eve(hour: u64) -> SystemTime {
    UNIX_EPOCH + Duration::from_secs(1_798_675_200 + hour * 3600)
}

fn spec(config: &Config, name: &str) -> ModelSpec {
    config.model(&name.parse().unwrap()).unwrap().1
}

fn rate(config: &Config, name: &str) -> Option<Cost> {
    Some(spec(config, name).prices?.rate(1000, new_years_eve(2)))
}

fn providers(entries: &str) -> Config {
    config(&format!("{{models: {{providers: {{{entries}}}}}}}"))
}

#[test]
fn long_prompts_and_quiet_hours_have_rates_of_their_own() {
    let config = config("{}");
    let input = |name, tokens, hour| spec(&config, name).prices.unwrap().rate(tokens, new_years_eve(hour)).input;
    assert_eq!(input("openai/gpt-6.1-terra", 272_001, 2), 2.0 * input("openai/gpt-6.1-terra", 272_000, 2));
    let deepseek = |hour| input("deepseek/deepseek-flash", 1000, hour) / input("deepseek/deepseek-flash", 1000, 2);
    assert_eq!([0, 1, 9, 10, 48 + 2].map(deepseek), [0.5, 1.0, 1.0, 0.5, 0.5]);
}

#[test]
fn the_config_overrides_the_catalogue_key_by_key() {
    let name = "anthropic/claude-sonnet-4-6";
    let listed = rate(&config("{}"), name).unwrap();
    assert!(0.0 < listed.cache_read && listed.cache_read < listed.input && listed.input < listed.cache_write);
    let with = |entry: &str| providers(&format!("anthropic: {{models: [{{id: 'claude-sonnet-4-6', {entry}}}]}}"));
    assert_eq!(rate(&with("contextWindow: 9000"), name), Some(listed));
    assert_eq!(rate(&with("cost: {output: 7}"), name), Some(Cost { output: 7.0, ..listed }));
    assert_eq!(rate(&with("cost: {input: 1}"), name).unwrap().cache_read, 1.0);
    assert_eq!(rate(&with("cost: {input: 0, output: 0}"), name), Some(Cost::default()));
    assert_eq!([spec(&with(""), name).vision, spec(&with("input: ['text']"), name).vision], [Some(true), Some(false)]);
}

#[test]
fn a_price_is_known_or_zero_only_where_that_is_sure() {
    let config = providers(
        "proxy: {baseUrl: 'http://127.0.0.1:4000/v1'}, work: {baseUrl: 'https://api.deepseek.com'},
         zai: {baseUrl: 'https://api.z.ai/api/coding/paas/v4'}, vllm: {baseUrl: 'https://gpus.example.com/v1'},
         lmstudio: {baseUrl: 'http://192.168.1.5:1234/v1'}",
    );
    for name in ["proxy/gpt-6.1-terra", "zai/glm-5.3", "vllm/m", "ollama/gpt-oss:120b-cloud", "openai/gpt-next"] {
        assert_eq!(rate(&config, name), None, "{name}");
    }
    for name in ["ollama/qwen3:4b", "lmstudio/m"] {
        assert_eq!(rate(&config, name), Some(Cost::default()), "{name}");
    }
    assert_eq!(rate(&config, "work/deepseek-flash").unwrap(), rate(&config, "deepseek/deepseek-flash").unwrap());
}

#[test]
fn a_model_that_has_ended_or_soon_will_is_reported() {
    let config = config(
        "{agents: {defaults: {model: {primary: 'openai/gpt-5-mini', fallbacks: ['anthropic/claude-sonnet-4-6']},
                              models: {'openai/gpt-4.1': {alias: 'old'}}}}}",
    );
    let warnings = |now| config.aging(now).iter().map(|warning| format!("{warning}\n")).collect::<String>();
    let today = warnings(new_years_eve(0));
    assert_has(&today, "openai/gpt-5-mini ended on 2026-12-11");
    assert_has(&today, "openai/gpt-4.1 ends on 2027-01-14");
    assert_eq!(today.lines().count(), 2, "{today}");
    assert_eq!(warnings(UNIX_EPOCH), "");
    assert_has(&warnings(new_years_eve(24 * 365 * 50)), "upgrade Baton");
}

#[test]
fn only_a_default_model_has_a_successor() {
    let first = "anthropic/claude-sonnet-4-6".parse().unwrap();
    assert!(config("{}").successor(&first).is_some());
    assert!(config("{agents: {defaults: {model: 'anthropic/claude-sonnet-4-6'}}}").successor(&first).is_none());
}

#[test]
fn a_key_for_another_program_does_not_displace_a_listed_model() {
    let provider = |text| {
        let config = Config::parse(text, [("GROQ_API_KEY", "gsk-0123456789"), ("HOME", "/home/me")]).unwrap();
        agent(&config, "main").model.primary.provider
    };
    assert_eq!(provider("{}"), "groq");
    assert_eq!(provider("{models: {providers: {local: {baseUrl: 'http://h/v1', models: ['m']}}}}"), "local");
    assert_eq!(provider("{models: {providers: {openai: {apiKey: 'sk-0123456789'}}}}"), "openai");
}

#[test]
fn a_server_of_one_s_own_may_have_a_vendor_s_name() {
    let config = providers("qwen: {baseUrl: 'http://127.0.0.1:8080/v1', models: ['m']}");
    assert_eq!(config.providers["qwen"].key, None);
    assert!(config.policy.models.resolve("qwen/other").is_err());
}

#[test]
fn a_provider_that_nobody_has_set_up_is_not_suggested() {
    let models = providers("groq: {apiKey: 'gsk-0123456789'}").policy.models.clone();
    let names = models.names().join(" ");
    assert!(names.contains("groq/") && !names.contains("xai/") && models.resolve("xai/grok-4.7").is_ok(), "{names}");
}
