//! Changes that may get a refused request accepted, and which of them a provider's words point to.

use baton_config::{Api, Effort};

use crate::{
    failure::{Failure, FailureKind, says},
    wire::Prompt,
};

/// A limit below this is more likely some other number in the message.
const LEAST_OUTPUT: u32 = 1024;

const THINKING: &[&str] = &["think", "reasoning", "effort", "encrypted"];
const EARLIER_REPLIES: &[&str] =
    &["signature", "encrypted", "different conversation", "reasoning_content", "messages", "input[", "block", "item"];
const OUTPUT_LIMIT: &[&str] = &["max_tokens", "max_completion_tokens", "max_output_tokens"];

/// A change to a request.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Amendment {
    /// Give each earlier reply a `reasoning_content`, even if it has to be empty.
    PadReasoning,
    /// Say `reasoning_effort: "none"`, to a model that cannot both reason and call tools.
    NoEffort,
    /// Use the nearest effort to this one.
    AvoidEffort(Effort),
    /// Send no thinking settings where this effort, or none, is asked for.
    DropThinking(Option<Effort>),
    /// Leave out the temperature.
    DropTemperature,
    /// Do not ask for the usage with `stream_options`.
    DropStreamOptions,
    /// Give calls ids of nine letters and digits, as Mistral's models need.
    ShortIds,
    /// Put a reply between a tool's result and the user's next words, as Mistral's models need.
    ReplyAfterResults,
    /// Ask for at most this many tokens.
    LowerOutput(u32),
    /// The prompt and the output limit together must fit this window.
    FitWindow(u32),
    /// Leave out all that a model can do without: thinking settings, the temperature and earlier reasoning.
    DropExtras,
}

/// What a request held that could be changed.
pub(crate) struct Sent {
    api: Api,
    effort: Option<Effort>,
    asked_effort: Option<Effort>,
    max_tokens: u32,
    has_thinking: bool,
    has_temperature: bool,
    has_replies: bool,
    has_reasoning: bool,
    pads_reasoning: bool,
    amendments: Vec<Amendment>,
}

impl Amendment {
    /// Whether the model will need it in other conversations too.
    pub fn lasts(self) -> bool {
        self != Self::DropExtras
    }
}

impl Sent {
    pub fn of(prompt: &Prompt<'_>) -> Self {
        let api = prompt.target.spec.api;
        Self {
            api,
            effort: prompt.effort,
            asked_effort: prompt.asked_effort,
            max_tokens: prompt.max_tokens,
            has_thinking: prompt.effort.is_some() || prompt.reasons && api == Api::OpenAiResponses,
            has_temperature: prompt.temperature.is_some(),
            has_replies: prompt.history.turns.len() > 1,
            has_reasoning: prompt.history.has_reasoning(),
            pads_reasoning: prompt.pads_reasoning,
            amendments: prompt.amendments.to_vec(),
        }
    }

    /// The smallest change that answers the failure. None is proposed twice, and limits only fall, so retries end.
    pub fn amendment_for(&self, failure: &Failure) -> Option<Amendment> {
        let words = failure.detail.to_lowercase();
        let fitting = match failure.kind {
            FailureKind::Overflow => vec![self.smaller_window(&words, failure.window)],
            FailureKind::Rejected => self.changes(&words),
            _ => return None,
        };
        fitting.into_iter().flatten().find(|amendment| !self.amendments.contains(amendment))
    }

    fn changes(&self, words: &str) -> Vec<Option<Amendment>> {
        let is_chat = self.api == Api::OpenAiCompletions;
        let wants_reasoning = words.contains("reasoning_content") && says(words, &["missing", "must be"]);
        let wants_no_effort = ["reasoning_effort", "none", "tool"].iter().all(|word| words.contains(word));
        // A complaint about an earlier reply says nothing of the settings, which other conversations must keep.
        let about_history = self.has_replies && says(words, EARLIER_REPLIES);
        let about_thinking = self.has_thinking && says(words, THINKING) && !about_history;
        let has_extras = self.has_thinking || self.has_temperature || self.has_reasoning;
        vec![
            (wants_reasoning && !self.pads_reasoning).then_some(Amendment::PadReasoning),
            (is_chat && wants_no_effort && self.effort != Some(Effort::None)).then_some(Amendment::NoEffort),
            (is_chat && words.contains("stream_options")).then_some(Amendment::DropStreamOptions),
            words.contains("with a length of 9").then_some(Amendment::ShortIds),
            words.contains("'user' after role 'tool'").then_some(Amendment::ReplyAfterResults),
            (self.has_temperature && words.contains("temperature")).then_some(Amendment::DropTemperature),
            self.effort.filter(|effort| about_thinking && names(words, *effort)).map(Amendment::AvoidEffort),
            about_thinking.then_some(Amendment::DropThinking(self.asked_effort)),
            self.lower_output(words),
            (has_extras && (says(words, THINKING) || says(words, &["signature", "different conversation"])))
                .then_some(Amendment::DropExtras),
        ]
    }

    /// Reads "max_tokens must be at most 16384" in any provider's wording, as the largest number below what was sent.
    fn lower_output(&self, words: &str) -> Option<Amendment> {
        let numbers = words.split(|c: char| !c.is_ascii_alphanumeric() && c != '-').filter_map(|it| it.parse().ok());
        let most = numbers.filter(|tokens| (LEAST_OUTPUT..self.max_tokens).contains(tokens)).max();
        let is_first = !self.amendments.iter().any(|made| matches!(made, Amendment::LowerOutput(_)));
        most.filter(|_| is_first && says(words, OUTPUT_LIMIT)).map(Amendment::LowerOutput)
    }

    /// Some servers count the output limit against the window, so that even a short prompt does not fit.
    fn smaller_window(&self, words: &str, window: Option<u64>) -> Option<Amendment> {
        let window = u32::try_from(window?).ok().filter(|window| window.div_ceil(4) < self.max_tokens)?;
        let counts_output = says(words, OUTPUT_LIMIT) || says(words, &["in the completion", "output"]);
        counts_output.then_some(Amendment::FitWindow(window))
    }
}

/// Whether the words name this effort. A switch spells `none` as `disabled`.
fn names(words: &str, effort: Effort) -> bool {
    let mut words = words.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    words.any(|word| word == effort.as_str() || effort == Effort::None && word == "disabled")
}
