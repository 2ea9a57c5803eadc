//! `/v1/chat/completions` without streaming, and `/v1/models`.

use baton_testkit::{
    model::{Gate, Message},
    world::World,
};
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};

use super::{answer, chat, metric_shows, post, response, running};
use crate::script::{assert_has, hang, last_prompt, reconfigure, refuse, say, spawn, times_asked};

const COMPLETIONS: &str = "/v1/chat/completions";

pub(super) async fn content(request: RequestBuilder) -> String {
    let (status, body) = answer(request).await;
    assert_eq!(status, 200, "{body}");
    body["choices"][0]["message"]["content"].as_str().unwrap().to_owned()
}

#[tokio::test]
async fn the_answer_is_every_reply_with_the_usage_of_the_whole_tree() {
    let world = running().await;
    world.model.script("main", [spawn(&["opus"], json!({})), say("Started."), say("All done.")]);
    world.model.script("opus", [say("Found.").tokens(1000, 400, 7)]);
    let response = response(chat(&world, "Go.", json!({}))).await;
    let run_id = response.headers()["x-baton-run-id"].to_str().unwrap().to_owned();
    let mut body: Value = response.json().await.unwrap();
    assert!(body["created"].take().is_u64());
    let message = json!({"role": "assistant", "content": "Started.\n\nAll done."});
    let expected = json!({
        "id": format!("chatcmpl-{run_id}"), "object": "chat.completion", "created": null, "model": "baton/main",
        "choices": [{"index": 0, "message": message, "finish_reason": "stop"}],
        "usage": {
            "prompt_tokens": 1300, "completion_tokens": 37, "total_tokens": 1337,
            "prompt_tokens_details": {"cached_tokens": 400},
        },
    });
    assert_eq!(body, expected);
}

#[tokio::test]
async fn models_are_agents_under_each_of_their_names() {
    let world = running().await;
    let (_, list) = answer(world.client.request(Method::GET, "/v1/models")).await;
    assert_eq!([&list["data"][0]["id"], &list["data"][1]["id"]], ["baton/main", "baton/coder"]);
    assert_eq!(answer(world.client.request(Method::GET, "/v1/models/baton%2Fcoder")).await.1, list["data"][1]);
    for agent in ["main", "coder"] {
        world.model.on(agent, move |_| say(agent));
    }
    for (model, agent) in [
        ("baton", "main"),
        ("openclaw", "main"),
        ("openclaw/default", "main"),
        ("baton/coder", "coder"),
        ("openclaw/Coder", "coder"),
        ("agent:coder", "coder"),
    ] {
        assert_eq!(content(chat(&world, "Who?", json!({"model": model}))).await, agent, "{model}");
    }
}

#[tokio::test]
async fn a_new_session_begins_with_the_clients_conversation() {
    let world = running().await;
    world.model.script("main", [say("Blue.")]);
    let messages = json!([
        {"role": "developer", "content": "Answer in one word."},
        {"role": "user", "content": [{"type": "text", "text": "I like blue."}, {"type": "image_url", "image_url": {}}]},
        {"role": "assistant", "content": "Noted."},
        {"role": "user", "content": [{"type": "text", "text": "What do"}, {"type": "text", "text": "I like?"}]},
    ]);
    assert_eq!(content(chat(&world, "", json!({"messages": messages}))).await, "Blue.");
    let prompt = last_prompt(&world, "main");
    let said = prompt.messages.iter().map(Message::text).collect::<Vec<_>>().join("|");
    assert_has(said, &["Answer in one word.", "I like blue.\n[image_url left out]|Noted.|"]);
    assert_has(prompt.fresh_text(), &["What do\nI like?"]);
    assert!(prompt.replies() == 1 && !prompt.system.contains("Answer in one word."));
}

#[tokio::test]
async fn the_header_or_the_user_chooses_the_session() {
    let world = running().await;
    world.model.on("main", |prompt| say(format!("turn {}", prompt.replies() + 1)));
    let as_user = |user: &str| chat(&world, "Hi.", json!({"user": user}));
    let long = "a:group:\n".repeat(200);
    for (request, turn) in [
        (chat(&world, "Hi.", json!({})), 1),
        (chat(&world, "Hi.", json!({})), 1),
        (as_user("ada"), 1),
        (as_user("ada"), 2),
        (as_user(&long), 1),
        (as_user(&long), 2),
        (as_user("ada").header("x-openclaw-session-key", "agent:main:工作".as_bytes()), 1),
        (as_user("ada").header("x-openclaw-session-key", "工作".as_bytes()), 2),
    ] {
        assert_eq!(content(request).await, format!("turn {turn}"));
    }
}

#[tokio::test]
async fn a_failed_run_is_an_error_only_without_a_reply_and_is_never_retried() {
    let world = running().await;
    world.model.script("main", [refuse()]);
    let failed = response(chat(&world, "Go.", json!({}))).await;
    assert!(failed.status() == 502 && failed.headers()["x-should-retry"] == "false", "{failed:?}");
    assert_has(&failed.json::<Value>().await.unwrap()["error"]["message"], &["this model is retired"]);

    world.model.script("main", [spawn(&["opus"], json!({})), say("Started."), refuse()]);
    world.model.script("opus", [say("Found.")]);
    assert_has(content(chat(&world, "Go.", json!({}))).await, &["Started.\n\n", "\n\nThe run failed: ", "retired"]);
}

#[tokio::test]
async fn bad_requests_are_refused_with_their_cause() {
    let world = running().await;
    let raw = |body: &'static [u8]| world.client.request(Method::POST, COMPLETIONS).body(body);
    let image = json!([{"role": "user", "content": [{"type": "image_url", "image_url": {}}]}]);
    let unannounced = futures::stream::iter((0..41).map(|_| std::io::Result::Ok(vec![b' '; 1 << 20])));
    for (request, expected, cause) in [
        (raw(b"{"), 400, "line 1"),
        (raw(b"{\"messages\": \"\xff\"}"), 400, "UTF-8"),
        (post(&world, COMPLETIONS, &json!({})), 400, "messages"),
        (chat(&world, "", json!({"messages": [{"role": "assistant", "content": "Hi."}]})), 400, "user"),
        (chat(&world, "", json!({"messages": image})), 400, "image_url"),
        (chat(&world, "", json!({})), 400, "message"),
        (chat(&world, "", json!({"stream": true})), 400, "message"),
        (chat(&world, "Hi.", json!({"n": 2})), 400, "n must be 1"),
        (chat(&world, "Hi.", json!({"model": "gpt-5"})), 404, "baton/main, baton/coder"),
        (chat(&world, "Hi.", json!({})).header("x-openclaw-session-key", "agent:main"), 400, "session key"),
        (chat(&world, &"x".repeat(17 << 20), json!({})), 413, "16 MiB"),
        (raw(b"").header("content-length", 41 << 20), 413, "40 MiB"),
        (raw(b"").body(reqwest::Body::wrap_stream(unannounced)), 413, "40 MiB"),
        (world.client.request(Method::GET, COMPLETIONS), 405, "GET"),
    ] {
        let (status, body) = answer(request).await;
        assert_eq!(status, expected, "{body}");
        assert_has(body["error"]["message"].as_str().unwrap(), &[cause]);
    }
    assert!(world.model.all_prompts().is_empty());
}

#[tokio::test]
async fn a_body_saved_with_a_byte_order_mark_is_read() {
    let world = running().await;
    world.model.on("main", |prompt| say(if prompt.fresh_text().contains("héllo") { "Read." } else { "Garbled." }));
    let text = "\u{feff}{\"messages\": [{\"role\": \"user\", \"content\": \"héllo\"}]}\r\n";
    for body in [text.as_bytes().to_vec(), text.encode_utf16().flat_map(u16::to_le_bytes).collect()] {
        assert_eq!(content(world.client.request(Method::POST, COMPLETIONS).body(body)).await, "Read.");
    }
}

#[tokio::test]
async fn an_idempotency_key_joins_the_first_run() {
    let world = running().await;
    world.model.script("main", [say("Once.")]);
    for _ in 0..2 {
        assert_eq!(content(chat(&world, "Go.", json!({})).header("Idempotency-Key", "k")).await, "Once.");
    }
    assert_eq!(times_asked(&world, "main"), 1);
}

#[tokio::test]
async fn an_sdks_retry_after_its_timeout_joins_the_first_run() {
    let world = running().await;
    for (more, asked) in [(json!({}), 1), (json!({"user": "ada"}), 4)] {
        let gate = Gate::default();
        world.model.script("main", [say("First.").held_by(&gate), say("Second."), say("Other.")]);
        let attempt = |text, count: u32| chat(&world, text, more.clone()).header("x-stainless-retry-count", count);
        let first = tokio::spawn(attempt("Go.", 0).send());
        world.model.asked("main", asked).await.unwrap();
        first.abort();
        metric_shows(&world, "baton_gateway_requests_in_flight 0").await;
        gate.open();
        assert_eq!(content(attempt("Go.", 1)).await, "First.");
        assert_eq!(content(attempt("Go.", 0)).await, "Second.", "the same words again are a new request");
        assert_eq!(content(attempt("New.", 1)).await, "Other.", "a retry whose first attempt never arrived");
    }
}

#[tokio::test]
async fn an_sdks_retry_after_a_crash_joins_the_first_run() {
    let world = World::new().await;
    let baton = world.up().await;
    world.model.script("main", [hang(), say("Resumed.")]);
    let attempt = |count: u32| chat(&world, "Go.", json!({})).header("x-stainless-retry-count", count);
    let first = tokio::spawn(attempt(0).send());
    world.model.asked("main", 1).await.unwrap();
    baton.restart().await;
    assert!(first.await.unwrap().is_err());
    assert_eq!(content(attempt(1)).await, "Resumed.");
    assert_eq!(times_asked(&world, "main"), 2);
}

#[tokio::test]
async fn the_config_can_turn_off_these_routes_and_the_dashboard() {
    let world = World::new().await;
    world.up().await;
    let status = async |path| world.client.request(Method::GET, path).send().await.unwrap().status().as_u16();
    let statuses = async || [status("/v1/models").await, status("/").await];
    assert_eq!(statuses().await, [200, 200]);
    let off = json!({"enabled": false});
    let gateway = json!({"controlUi": off, "http": {"endpoints": {"chatCompletions": off}}});
    reconfigure(&world, json!({"gateway": gateway})).await;
    assert_eq!(statuses().await, [404, 404]);
}
