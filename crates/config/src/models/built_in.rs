//! The providers that need no entry in the config.

use url::{Host, Url};

use super::{
    Api::{self, AnthropicMessages, Ollama, OpenAiCompletions, OpenAiResponses},
    Billing, Dialect,
};

pub(super) struct BuiltIn {
    pub name: &'static str,
    pub api: Api,
    pub base_url: &'static str,
    pub key_variables: &'static [&'static str],
    /// The models for agents that name none. Each stands in when the provider no longer has the one before.
    /// A server on the user's own machine has none, and needs no key.
    pub default_models: &'static [&'static str],
    pub dialect: Dialect,
    pub billing: Billing,
    /// Its key alone chooses the default model, even in a config that lists models of other providers.
    pub preferred: bool,
}

/// In the order in which their keys are looked for.
pub(super) static PROVIDERS: [BuiltIn; 18] = [
    row("anthropic", AnthropicMessages, "https://api.anthropic.com", &["ANTHROPIC_API_KEY"])
        .defaults(&["claude-sonnet-4-6", "claude-sonnet-5-5"])
        .preferred(),
    // Recent models refuse tools together with reasoning on Chat Completions.
    row("openai", OpenAiResponses, "https://api.openai.com/v1", &["OPENAI_API_KEY"])
        .defaults(&["gpt-6.1-terra", "gpt-6.2-sol", "gpt-6-luna"])
        .dialect(Dialect::OpenAi)
        .preferred(),
    row("minimax", AnthropicMessages, "https://api.minimax.io/anthropic", &["MINIMAX_API_KEY"])
        .defaults(&["MiniMax-M2.5", "MiniMax-M3"])
        .preferred(),
    row("openrouter", OpenAiCompletions, "https://openrouter.ai/api/v1", &["OPENROUTER_API_KEY"])
        .defaults(&["anthropic/claude-sonnet-4.6", "anthropic/claude-sonnet-5.5"])
        .dialect(Dialect::OpenRouter)
        .billing(Billing::Reported)
        .preferred(),
    row("google", OpenAiCompletions, GOOGLE_URL, &["GEMINI_API_KEY", "GOOGLE_API_KEY"])
        .defaults(&["gemini-flash-latest", "gemini-3.8-flash"])
        .dialect(Dialect::Google)
        .preferred(),
    row("deepseek", OpenAiCompletions, "https://api.deepseek.com/v1", &["DEEPSEEK_API_KEY"])
        .defaults(&["deepseek-flash", "deepseek-v4-pro"])
        .dialect(Dialect::DeepSeek)
        .preferred(),
    row("xai", OpenAiResponses, "https://api.x.ai/v1", &["XAI_API_KEY"]).defaults(&["grok-4.7", "grok-4.3"]),
    row("moonshot", OpenAiCompletions, "https://api.moonshot.ai/v1", &["MOONSHOT_API_KEY"])
        .defaults(&["kimi-k3.1-pro", "kimi-k2.6"])
        .dialect(Dialect::ThinkingSwitch),
    row("kimi", AnthropicMessages, "https://api.kimi.com/coding", &["KIMI_API_KEY"])
        .defaults(&["kimi-for-coding", "k3"])
        .billing(Billing::Unknown),
    row("zai", OpenAiCompletions, "https://api.z.ai/api/paas/v4", &["ZAI_API_KEY"])
        .defaults(&["glm-5.4", "glm-5.3"])
        .dialect(Dialect::ThinkingSwitch),
    row("qwen", OpenAiCompletions, "https://dashscope-intl.aliyuncs.com/compatible-mode/v1", &["QWEN_API_KEY"])
        .defaults(&["qwen3.7-plus", "qwen3.8-flash"])
        .dialect(Dialect::Qwen),
    row("groq", OpenAiCompletions, "https://api.groq.com/openai/v1", &["GROQ_API_KEY"])
        .defaults(&["openai/gpt-oss-120b", "qwen/qwen3.8-27b"]),
    row("mistral", OpenAiCompletions, "https://api.mistral.ai/v1", &["MISTRAL_API_KEY"])
        .defaults(&["mistral-large-latest", "mistral-small-latest"]),
    // This address is NVIDIA's trial service, which limits the rate and sends no bill.
    row("nvidia", OpenAiCompletions, "https://integrate.api.nvidia.com/v1", &["NVIDIA_API_KEY"])
        .defaults(&["nvidia/nemotron-3-ultra-550b-a55b", "nvidia/nemotron-3-super-120b-a12b"])
        .billing(Billing::Free),
    row("together", OpenAiCompletions, "https://api.together.xyz/v1", &["TOGETHER_API_KEY"])
        .defaults(&["zai-org/GLM-5.3", "deepseek-ai/DeepSeek-V4.1-Flash"]),
    row("ollama", Ollama, "http://127.0.0.1:11434", &["OLLAMA_API_KEY"]).billing(Billing::Free).preferred(),
    row("lmstudio", OpenAiCompletions, "http://localhost:1234/v1", &["LM_API_TOKEN", "LMSTUDIO_API_KEY"])
        .billing(Billing::Free),
    row("vllm", OpenAiCompletions, "http://127.0.0.1:8000/v1", &["VLLM_API_KEY"]).billing(Billing::Free),
];

pub(super) const GOOGLE_URL: &str = "https://generativelanguage.googleapis.com/v1beta/openai";

const fn row(name: &'static str, api: Api, base_url: &'static str, keys: &'static [&'static str]) -> BuiltIn {
    BuiltIn {
        name,
        api,
        base_url,
        key_variables: keys,
        default_models: &[],
        dialect: Dialect::Plain,
        billing: Billing::Listed,
        preferred: false,
    }
}

impl BuiltIn {
    const fn defaults(self, default_models: &'static [&'static str]) -> Self {
        Self { default_models, ..self }
    }

    const fn dialect(self, dialect: Dialect) -> Self {
        Self { dialect, ..self }
    }

    const fn billing(self, billing: Billing) -> Self {
        Self { billing, ..self }
    }

    const fn preferred(self) -> Self {
        Self { preferred: true, ..self }
    }

    pub fn named(name: &str) -> Option<&'static Self> {
        PROVIDERS.iter().find(|provider| provider.name == name)
    }

    /// The hosted provider at this address, whatever a config calls it.
    pub fn at(url: &str) -> Option<&'static Self> {
        PROVIDERS.iter().find(|provider| provider.is_hosted() && host(provider.base_url) == host(url))
    }

    pub fn is_hosted(&self) -> bool {
        !self.default_models.is_empty()
    }

    /// How it bills when a config puts it at this address.
    pub fn billing_at(&self, url: &str) -> Billing {
        match self.billing {
            // A coding plan is a subscription, to which the prices of tokens do not apply.
            Billing::Listed if url.contains("/coding") => Billing::Unknown,
            Billing::Free if host(url) != host(self.base_url) && !is_private(url) => Billing::Unknown,
            billing => billing,
        }
    }
}

/// The dialect of a provider with any name. A vendor speaks the same one at all its hosts.
pub(super) fn dialect_at(url: &str) -> Dialect {
    let domain = |url| host(url).rsplit('.').nth(1);
    if domain(url) == Some("azure") {
        return Dialect::OpenAi;
    }
    let vendor = PROVIDERS.iter().find(|provider| domain(provider.base_url) == domain(url));
    vendor.map_or(Dialect::Plain, |provider| provider.dialect)
}

fn host(url: &str) -> &str {
    url.split('/').nth(2).unwrap_or_default()
}

/// Whether the address is on this machine or its own network.
fn is_private(url: &str) -> bool {
    Url::parse(url).is_ok_and(|url| match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback() || address.is_private(),
        Some(Host::Ipv6(address)) => address.is_loopback() || address.is_unique_local(),
        Some(Host::Domain(name)) => !name.contains('.') || name.ends_with(".internal") || name.ends_with(".local"),
        None => false,
    })
}
