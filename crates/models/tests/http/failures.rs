//! How failures are classified, and what is said of them.

use baton_models::{FailureKind::*, Verdict};
use baton_testkit::{
    Port,
    model::{Format, Reply},
};
use serde_json::json;

use crate::rig::{KEY, Rig, events, model};

#[tokio::test]
async fn each_provider_s_errors_are_understood() {
    let invalid = |message| Reply::error(400, "invalid_request_error", message);
    let error = |status, error| Reply::verbatim(status, json!({"error": error}));
    let stopped = |reason: &str| events([json!({"choices": [{"delta": {}, "finish_reason": reason}]})]);
    let cases = [
        (Reply::error(529, "overloaded_error", "Overloaded"), Unavailable),
        (Reply::verbatim(502, "<html>Bad Gateway</html>"), Unavailable),
        (Reply::verbatim(200, "<html>Sign in to the network</html>"), Unavailable),
        (Reply::verbatim(200, ""), Cut),
        (Reply::verbatim(200, "data: [DONE]\n\n"), Cut),
        (Reply::error(429, "rate_limit_exceeded", "too many tokens for this context size tier"), RateLimited),
        (events([json!({"error": {"code": 429, "message": "Provider returned error"}})]), RateLimited),
        (Reply::error(429, "insufficient_quota", "You exceeded your current quota"), Billing),
        (
            error(429, json!({"type": "rate_limit_error", "details": {"error_code": "enforced_spend_limit_reached"}})),
            Billing,
        ),
        (invalid("Your credit balance is too low"), Billing),
        (Reply::error(500, "api_error", "no balance (1008)"), Billing),
        (Reply::verbatim(200, json!({"base_resp": {"status_code": 1008, "status_msg": "no balance"}})), Billing),
        (error(402, json!({"code": 402, "message": "Top up"})), Billing),
        (Reply::error(401, "authentication_error", "invalid x-api-key"), Auth),
        (Reply::verbatim(400, json!([{"error": {"code": 400, "message": "Please pass a valid API key"}}])), Auth),
        (Reply::error(400, "context_length_exceeded", "Too long"), Overflow),
        (invalid("context window exceeds limit (2013)"), Overflow),
        (Reply::verbatim(413, "Payload Too Large"), Overflow),
        (
            Reply::verbatim(
                400,
                json!({"object": "error", "code": 400, "message": "This model's maximum context length is 9"}),
            ),
            Overflow,
        ),
        (
            error(400, json!({"message": "Provider returned error", "metadata": {"raw": "prompt is too long"}})),
            Overflow,
        ),
        (stopped("model_context_window_exceeded"), Overflow),
        (error(422, json!({"message": "bad field", "input": "the user said: prompt is too long"})), Rejected),
        (Reply::error(404, "not_found_error", "model: m"), NotFound),
        (Reply::verbatim(307, "").header("location", "/v1/messages"), Misconfigured),
        (stopped("content_filter"), Refused),
        (stopped("content_filter: RECITATION"), Refused),
        (stopped("function_call_filter: MALFORMED_FUNCTION_CALL"), Cut),
        (Reply::verbatim(400, json!({"code": "invalid-argument", "error": "Incorrect API key provided."})), Auth),
        (Reply::error(400, "model_not_found", "The requested model does not exist."), NotFound),
        (invalid("The total length of all messages is too long."), Overflow),
    ];
    for (reply, kind) in cases {
        let mut rig = Rig::new().await;
        rig.backoffs = u32::MAX;
        let verdict = rig.hear(Format::Chat, reply.clone()).await.unwrap_err();
        assert_eq!(*rig.attempts.lock(), [("m".to_owned(), false, Some(kind))], "{reply:?} gave {verdict}");
    }
}

#[tokio::test]
async fn a_reply_that_quotes_an_error_is_a_reply() {
    let quote = r#"{"error": {"code": "context_length_exceeded", "message": "prompt is too long"}}"#;
    assert_eq!(Rig::new().await.hear(Format::Chat, Reply::text(quote)).await.unwrap().text, quote);
}

#[tokio::test]
async fn an_overflow_names_the_smaller_of_the_configured_and_the_stated_window() {
    let mut rig = Rig::new().await;
    rig.provider(Format::Chat)["models"] = json!([{"id": "m", "contextWindow": 50_000}]);
    for (status, error, context_window) in [
        (400, json!({"message": "prompt is too long: 41000 tokens > 40000 maximum"}), 40_000),
        (400, json!({"message": "This model's maximum context length is 8192 tokens."}), 8192),
        (500, json!({"code": 500, "type": "exceed_context_size_error", "n_ctx": 4096}), 4096),
        (400, json!({"message": "prompt is too long: 210000 tokens > 200000 maximum"}), 50_000),
        (400, json!("the input length exceeds the context length"), 50_000),
    ] {
        let verdict = rig.hear(Format::Chat, Reply::verbatim(status, json!({"error": error}))).await;
        assert!(matches!(verdict, Err(Verdict::Overflow { context_window: named, .. }) if named == context_window));
    }
}

#[tokio::test]
async fn a_stop_is_one_sentence_without_the_key() {
    let rig = Rig::new().await;
    let verdict = rig.hear(Format::Chat, Reply::error(401, "invalid_api_key", &format!("Wrong key:\n{KEY}"))).await;
    let sentence =
        "openai-completions/m refused the credentials (HTTP 401: Wrong key: [redacted]); check the provider's apiKey";
    assert_eq!(verdict, Err(Verdict::Stop(sentence.to_owned())));

    let long = format!("{}{}", "长".repeat(380), KEY.repeat(500));
    let sentence = rig.hear(Format::Chat, Reply::verbatim(400, long)).await.unwrap_err().to_string();
    assert!(sentence.chars().count() < 600 && !sentence.contains("sk-"), "{sentence}");
}

#[tokio::test]
async fn what_is_missing_from_the_config_is_named_and_nothing_is_sent() {
    for (key, value, named) in [
        ("apiKey", json!("${UNSET_KEY}"), "UNSET_KEY"),
        ("apiKey", json!("two\nlines"), "the apiKey holds a character"),
        ("baseUrl", json!("${UNSET_URL}/v1"), "UNSET_URL"),
        ("headers", json!({"a b": "c"}), "not a header name"),
        ("api", json!("telepathy"), "models.providers.openai-completions"),
    ] {
        let mut rig = Rig::new().await;
        rig.provider(Format::Chat)[key] = value;
        let verdict = rig.hear(Format::Chat, Reply::text("Hi.")).await.unwrap_err();
        assert!(matches!(&verdict, Verdict::Stop(sentence) if sentence.contains(named)), "{verdict}");
        assert_eq!(rig.server.connections(), 0);
    }
}

#[tokio::test]
async fn a_server_that_is_down_is_named_without_its_path() {
    let (mut rig, closed) = (Rig::new().await, Port::reserve().unwrap());
    let origin = format!("http://{}", closed.address());
    rig.provider(Format::Chat)["baseUrl"] = format!("{origin}/private-path").into();
    let sentence = rig.greet(&[model(Format::Chat, "m")]).await.unwrap_err().to_string();
    assert!(sentence.contains(&origin) && sentence.contains("refused") && !sentence.contains("private"), "{sentence}");
}

#[tokio::test]
async fn google_s_wait_is_read_from_the_body() {
    let details = json!([{"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "47s"}]);
    let body = json!([{"error": {"code": 429, "status": "RESOURCE_EXHAUSTED", "details": details}}]);
    let verdict = Rig::new().await.hear(Format::Chat, Reply::verbatim(429, body)).await;
    assert!(matches!(verdict, Err(Verdict::BackOff { wait, .. }) if wait.as_secs() >= 47), "{verdict:?}");
}
