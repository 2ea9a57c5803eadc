//! What a format is given to write: a request, with its settings fitted to the model.

use baton_config::{Api, Dialect, Effort};
use baton_domain::ToolDefinition;
use serde_json::Value;

use crate::{Request, amendment::Amendment, history::History, target::Target};

pub(crate) struct Prompt<'a> {
    pub target: &'a Target<'a>,
    pub system: &'a str,
    pub history: &'a History<'a>,
    pub tools: &'a [ToolDefinition],
    pub amendments: &'a [Amendment],
    pub max_tokens: u32,
    /// The model may reason, whether or not an effort is set.
    pub reasons: bool,
    /// The thinking level that the request or the config set.
    pub asked_effort: Option<Effort>,
    /// The nearest to it that the model takes. Absent: nothing is said about thinking.
    pub effort: Option<Effort>,
    pub temperature: Option<f64>,
    /// The server wants a `reasoning_content` with every earlier reply.
    pub pads_reasoning: bool,
    /// The schema to hold the reply to. It is set only where that leaves the model free to call tools.
    pub strict_schema: Option<&'a Value>,
}

impl<'a> Prompt<'a> {
    pub fn new(
        target: &'a Target<'a>,
        request: &Request<'a>,
        history: &'a History<'a>,
        amendments: &'a [Amendment],
    ) -> Self {
        let spec = &target.spec;
        let made = |amendment| amendments.contains(&amendment);
        let extras = !made(Amendment::DropExtras);
        let asked_effort = request.thinking.or(spec.thinking).map(Effort::from);
        let reasons = extras && spec.reasoning && !made(Amendment::DropThinking(asked_effort));
        let effort = match asked_effort {
            _ if made(Amendment::NoEffort) => Some(Effort::None),
            Some(asked) if reasons => nearest_effort(target, asked, amendments),
            _ => None,
        };
        Self {
            target,
            system: request.system,
            history,
            tools: request.tools,
            amendments,
            max_tokens: target.limits(amendments).max_output.try_into().unwrap_or(u32::MAX),
            reasons,
            asked_effort,
            effort,
            temperature: spec
                .temperature
                .filter(|_| extras && spec.takes_temperature && !made(Amendment::DropTemperature)),
            strict_schema: request.output_schema.filter(|schema| {
                let is_able = target.provider.dialect == Dialect::OpenAi || target.model.provider == "anthropic";
                is_able && schema["type"] == "object" && is_strict(schema)
            }),
            pads_reasoning: made(Amendment::PadReasoning) || target.provider.dialect == Dialect::DeepSeek,
        }
    }

    /// Adds the temperature, if there is one, to an object of settings.
    pub fn with_temperature(&self, mut settings: Value) -> Value {
        if let Some(temperature) = self.temperature {
            settings["temperature"] = temperature.into();
        }
        settings
    }
}

/// Whether every object in a schema has all of its fields and no others, as constrained output demands.
fn is_strict(schema: &Value) -> bool {
    match schema {
        Value::Array(items) => items.iter().all(is_strict),
        Value::Object(keywords) => {
            let count = schema["properties"].as_object().map_or(0, |fields| fields.len());
            let is_closed =
                schema["additionalProperties"] == false && schema["required"].as_array().map_or(0, Vec::len) == count;
            (schema["type"] != "object" || is_closed) && keywords.values().all(is_strict)
        }
        _ => true,
    }
}

/// The least effort of the model's that is at least `asked`, or else its greatest.
fn nearest_effort(target: &Target<'_>, asked: Effort, amendments: &[Amendment]) -> Option<Effort> {
    use Effort::{High, Low, Max, Medium, Minimal, XHigh};
    const NONE: Effort = Effort::None;
    let spec = &target.spec;
    let efforts: &[Effort] = match (spec.api, target.provider.dialect) {
        // A budget of tokens can have any size.
        (Api::AnthropicMessages, _) if !spec.adaptive_thinking => return Some(asked),
        _ if !spec.efforts.is_empty() => &spec.efforts,
        (Api::OpenAiCompletions, Dialect::DeepSeek) => &[NONE, Low, High, Max],
        (Api::OpenAiCompletions, Dialect::OpenRouter) => &[NONE, Minimal, Low, Medium, High, XHigh],
        // Most compatible servers have no word for "none", and their models need not reason unless asked to.
        (Api::OpenAiCompletions, Dialect::Plain | Dialect::OpenAi | Dialect::Google) if asked == NONE => return None,
        (Api::OpenAiResponses | Api::AnthropicMessages, _) => &[NONE, Low, Medium, High, XHigh],
        _ => &[NONE, Low, Medium, High],
    };
    let mut taken = efforts.iter().copied().filter(|effort| !amendments.contains(&Amendment::AvoidEffort(*effort)));
    taken.clone().find(|effort| *effort >= asked).or_else(|| taken.next_back())
}
