//! The one classification of failures, whichever provider reports them and however.

use std::time::{Duration, SystemTime};

use baton_config::Secrets;
use baton_domain::text::excerpt;
use reqwest::header::HeaderMap;
use serde_json::Value;

use crate::amendment::Amendment;

const DETAIL_CHARACTERS: usize = 400;

/// Why an attempt gave no reply.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum FailureKind {
    /// The provider asks for a slower pace.
    RateLimited,
    /// The provider is overloaded, broken or out of reach.
    Unavailable,
    /// This process can open no further connection.
    OutOfFiles,
    /// The provider fell silent.
    Stalled,
    /// The stream ended before the reply did.
    Cut,
    /// The key is wrong, or lacks a permission.
    Auth,
    /// The account has no credit, or has reached a spend limit.
    Billing,
    /// The provider's settings are missing or wrong.
    Misconfigured,
    /// The provider has no such model.
    NotFound,
    /// The prompt does not fit the model's context.
    Overflow,
    /// The provider holds the request to be invalid.
    Rejected,
    /// The model, or a filter, declined to answer.
    Refused,
    /// The reply passed the size limit.
    TooLong,
}

/// What the chain does about a failure.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reaction {
    /// It may pass: fall back, and come round to this model again.
    Retry,
    /// It will last, but another provider may be well.
    FallBack,
    /// Ask the same model again at once, with a change.
    Amend(Amendment),
    /// The conversation must shrink.
    Compact,
    /// The request itself is at fault, and a fallback would hide that.
    Stop,
}

/// A failure, with what the provider said of it.
#[derive(Debug, Clone)]
pub(crate) struct Failure {
    pub kind: FailureKind,
    pub reaction: Reaction,
    pub detail: String,
    pub retry_after: Option<Duration>,
    /// The context window that an overflow named.
    pub window: Option<u64>,
}

/// Providers give billing and overflow no status of their own, so these are known by their words.
const BILLING: &[&str] = &[
    "insufficient_quota",
    "billing_error",
    "credit_balance",
    "credit balance",
    "spend_limit",
    "usage_limit_exceeded",
    "api usage limits",
    "insufficient balance",
    "insufficient credits",
    "(1008)",
];
const OVERFLOW: &[&str] = &[
    "context_length_exceeded",
    "context_window_exceeded",
    "exceed_context_size",
    "request_too_large",
    "prompt is too long",
    "prompt too long",
    "input is too long",
    "context length",
    "context window",
    "context size",
    "context limit",
    "maximum model length",
    "maximum prompt length",
    "model token limit",
    "exceeds the maximum number of tokens",
    "too_many_prompt_tokens",
    "total length of all messages",
];
const AUTH: &[&str] = &[
    "authentication_error",
    "permission_error",
    "invalid_api_key",
    "valid api key",
    "api key not valid",
    "incorrect api key",
    "(1004)",
];
const RATE: &[&str] = &["rate_limit", "slow_down", "resource_exhausted", "(1002)"];
/// Several providers refuse a model that they do not have with a 400.
const NO_SUCH_MODEL: &[&str] = &[
    "model_not_found",
    "model_decommissioned",
    "model_not_available",
    "model not found",
    "model not exist",
    "invalid_model",
    "not a valid model",
    "unknown model",
];

impl FailureKind {
    /// The kind as a metric's label and a span's `error.type`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::RateLimited => "rate_limited",
            Self::Unavailable => "unavailable",
            Self::OutOfFiles => "out_of_files",
            Self::Stalled => "stalled",
            Self::Cut => "cut",
            Self::Auth => "auth",
            Self::Billing => "billing",
            Self::Misconfigured => "misconfigured",
            Self::NotFound => "not_found",
            Self::Overflow => "overflow",
            Self::Rejected => "rejected",
            Self::Refused => "refused",
            Self::TooLong => "too_long",
        }
    }

    fn reaction(self) -> Reaction {
        match self {
            Self::RateLimited | Self::Unavailable | Self::OutOfFiles | Self::Stalled | Self::Cut => Reaction::Retry,
            Self::Auth | Self::Billing | Self::Misconfigured => Reaction::FallBack,
            Self::Overflow => Reaction::Compact,
            Self::NotFound | Self::Rejected | Self::Refused | Self::TooLong => Reaction::Stop,
        }
    }

    fn cause_and_remedy(self) -> (&'static str, &'static str) {
        const LATER: &str = "try again later, or add a fallback model";
        match self {
            Self::RateLimited => ("is rate limited", LATER),
            Self::Unavailable => {
                ("is unavailable", "check the provider's baseUrl, try again later, or add a fallback model")
            }
            Self::OutOfFiles => (
                "could not be called, because the runner has run out of file handles",
                "raise its limit on open files (ulimit -n), or lower BATON_RUNNER_SLOTS",
            ),
            Self::Stalled => ("fell silent", "try again later, or raise the provider's timeoutSeconds"),
            Self::Cut => ("broke off its reply", LATER),
            Self::Auth => ("refused the credentials", "check the provider's apiKey"),
            Self::Billing => ("is out of credit", "add credit or raise the account's spend limit"),
            Self::Misconfigured => ("cannot be used", "correct that, or choose another model"),
            Self::NotFound => ("was not found", "check the model's id and the provider's baseUrl"),
            Self::Overflow => ("cannot hold the conversation", "start a new session"),
            Self::Rejected => ("rejected the request", "check the model's settings, or choose another model"),
            Self::Refused => ("declined to answer", "reword the request, or choose another model"),
            Self::TooLong => ("wrote too much", "ask for less at a time"),
        }
    }

    /// `status` is absent for an error inside a stream. `words` is the error's type, code and message in lower case.
    fn classify(status: Option<u16>, words: &str) -> Self {
        match status {
            _ if says(words, BILLING) => Self::Billing,
            Some(402) => Self::Billing,
            Some(429) => Self::RateLimited,
            Some(413) => Self::Overflow,
            _ if says(words, OVERFLOW) => Self::Overflow,
            Some(401 | 403) => Self::Auth,
            _ if says(words, AUTH) => Self::Auth,
            _ if says(words, RATE) => Self::RateLimited,
            Some(300..=399) => Self::Misconfigured,
            Some(404 | 410) => Self::NotFound,
            None | Some(400 | 422) if says(words, NO_SUCH_MODEL) => Self::NotFound,
            Some(408 | 409 | 500..) => Self::Unavailable,
            Some(_) => Self::Rejected,
            None if says(words, &["invalid_request", "invalid_prompt"]) => Self::Rejected,
            None => Self::Unavailable,
        }
    }
}

impl Failure {
    pub fn new(kind: FailureKind, detail: impl Into<String>) -> Self {
        Self { kind, reaction: kind.reaction(), detail: detail.into(), retry_after: None, window: None }
    }

    /// A response whose status is not a success.
    pub fn of_response(status: u16, headers: &HeaderMap, body: &str) -> Self {
        let body = serde_json::from_str(body).unwrap_or_else(|_| Value::from(body));
        let mut failure = Self::of_error(Some(status), error_in(&body).unwrap_or(&body));
        failure.detail.insert_str(0, &format!("HTTP {status}: "));
        failure.retry_after = retry_after(headers).or(failure.retry_after);
        if failure.reaction == Reaction::Retry && headers.get("x-should-retry").is_some_and(|value| value == "false") {
            failure.reaction = Reaction::FallBack;
        }
        failure
    }

    /// The failure, if any, that an event under a status of 200 reports.
    pub fn in_event(event: &Value) -> Option<Self> {
        let error = error_in(event)?;
        let status = error["code"].as_u64().and_then(|code| u16::try_from(code).ok());
        Some(Self::of_error(status.filter(|status| (400..600).contains(status)), error))
    }

    fn of_error(status: Option<u16>, error: &Value) -> Self {
        let detail = message(error);
        // Only these fields are read, because others may quote the prompt.
        let labels = [&error["type"], &error["code"], &error["status"], &error["details"]["error_code"]];
        let words =
            format!("{} {detail}", labels.map(|label| label.as_str().unwrap_or_default()).join(" ")).to_lowercase();
        let window = error["n_ctx"].as_u64().or_else(|| window_in(&words)).filter(|tokens| *tokens > 0);
        Self { window, retry_after: retry_delay(error), ..Self::new(FailureKind::classify(status, &words), detail) }
    }

    /// Whether other runs are likely to meet it too.
    pub fn cools_down(&self) -> bool {
        matches!(self.reaction, Reaction::Retry | Reaction::FallBack)
            && !matches!(self.kind, FailureKind::Misconfigured | FailureKind::OutOfFiles)
    }

    /// Makes the provider's words fit to show: on one line, short, and without any secret that they echo.
    pub fn sanitised(self, secrets: &Secrets) -> Self {
        let words = secrets.redact(&self.detail);
        let line = words.split_whitespace().take(DETAIL_CHARACTERS).collect::<Vec<_>>().join(" ");
        Self { detail: excerpt(&line, DETAIL_CHARACTERS), ..self }
    }

    /// The sentence about it, without its subject.
    pub fn predicate(&self) -> String {
        format!("{} ({})", self.kind.cause_and_remedy().0, self.detail)
    }

    pub fn remedy(&self) -> &'static str {
        self.kind.cause_and_remedy().1
    }
}

pub(crate) fn says(words: &str, phrases: &[&str]) -> bool {
    phrases.iter().any(|phrase| words.contains(phrase))
}

fn error_in(body: &Value) -> Option<&Value> {
    // Gemini wraps its errors in a list.
    let body = body.get(0).unwrap_or(body);
    let nested = [&body["error"], &body["response"]["error"]].into_iter().find(|error| match error {
        Value::Object(fields) => !fields.is_empty(),
        other => other.as_str().is_some_and(|text| !text.is_empty()),
    });
    let flat = body["type"] == "error" || body["object"] == "error";
    let minimax = body.get("base_resp").filter(|status| status["status_code"].as_i64().is_some_and(|code| code != 0));
    nested.or(flat.then_some(body)).or(minimax)
}

fn message(error: &Value) -> String {
    if let Some(message) = error["status_msg"].as_str() {
        return format!("{message} ({})", error["status_code"]);
    }
    // Servers written with pydantic list the fields that they refuse.
    let invalid = [error, &error["message"]].into_iter().find_map(|error| error["detail"].get(0));
    if let Some(invalid) = invalid.filter(|invalid| invalid["msg"].is_string()) {
        return format!("{} at {}", invalid["msg"], invalid["loc"]);
    }
    let message = [error, &error["message"], &error["detail"], &error["type"]].into_iter().find_map(Value::as_str);
    let message = message.filter(|message| !message.trim().is_empty()).unwrap_or("no reason given");
    match (error["metadata"]["raw"].as_str(), error["param"].as_str()) {
        // OpenRouter keeps the words of the provider behind it apart from its own.
        (Some(raw), _) => format!("{message}: {raw}"),
        // OpenAI can name a refused setting here alone. The conversation is no setting.
        (_, Some(param)) if !message.contains(param) && param != "messages" => format!("{param}: {message}"),
        _ => message.to_owned(),
    }
}

/// Reads "maximum context length is 8192 tokens" and "9000 tokens > 8192 maximum".
fn window_in(words: &str) -> Option<u64> {
    let (_, rest) = words.split_once("maximum context length is ").or_else(|| words.split_once(" tokens > "))?;
    rest.split(' ').next()?.parse().ok()
}

/// Google sends no `Retry-After`, but a `RetryInfo` among the error's details.
fn retry_delay(error: &Value) -> Option<Duration> {
    let delay = error["details"].as_array()?.iter().find_map(|detail| detail["retryDelay"].as_str())?;
    Duration::try_from_secs_f64(delay.strip_suffix('s')?.parse().ok()?).ok()
}

fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let header = |name: &str| headers.get(name)?.to_str().ok();
    let span = |name, unit: f64| Duration::try_from_secs_f64(header(name)?.trim().parse::<f64>().ok()? * unit).ok();
    let date = || httpdate::parse_http_date(header("retry-after")?).ok()?.duration_since(SystemTime::now()).ok();
    span("retry-after-ms", 0.001).or_else(|| span("retry-after", 1.0)).or_else(date)
}
