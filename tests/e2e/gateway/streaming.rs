//! `/v1/chat/completions` with `stream`.

use baton_proto::v1::CancelRunRequest;
use baton_testkit::{
    model::{Gate, Reply},
    world::{World, within},
};
use reqwest::Response;
use serde_json::{Value, json};

use super::{chat, response, running};
use crate::script::{assert_has, refuse, say, spawn};

/// A streamed completion that is being read.
struct Stream {
    response: Response,
    received: Vec<u8>,
}

impl Stream {
    async fn open(world: &World) -> Self {
        let request = chat(world, "Go.", json!({"stream": true, "stream_options": {"include_usage": true}}));
        Self { response: response(request).await.error_for_status().unwrap(), received: Vec::new() }
    }

    async fn read_until(&mut self, what: &str, enough: impl Fn(&Self) -> bool) {
        while !enough(self) {
            let piece = within(what, self.response.chunk()).await.unwrap();
            self.received.extend(piece.unwrap_or_else(|| panic!("the stream ended without {what}: {}", self.raw())));
        }
    }

    async fn read_text(&mut self, text: &str) {
        self.read_until(text, |stream| stream.text() == text).await;
    }

    async fn finish(mut self) -> Self {
        self.read_until("its end", |stream| stream.received.ends_with(b"data: [DONE]\n\n")).await;
        self
    }

    fn raw(&self) -> String {
        String::from_utf8_lossy(&self.received).into_owned()
    }

    fn chunks(&self) -> Vec<Value> {
        self.raw().lines().filter_map(|line| serde_json::from_str(line.strip_prefix("data: ")?).ok()).collect()
    }

    fn text(&self) -> String {
        self.chunks().iter().filter_map(|chunk| chunk["choices"][0]["delta"]["content"].as_str()).collect()
    }
}

#[tokio::test]
async fn chunks_have_the_shape_that_sdks_expect() {
    let world = running().await;
    world.model.script("main", [Reply::pieces(["Hello ", "世界.\n\nNO", "_REPLY"]).reasoning("Hmm.")]);
    let stream = Stream::open(&world).await.finish().await;
    assert_eq!(stream.text(), "Hello 世界.");
    let chunks = stream.chunks();
    let [first, between @ .., stop, usage] = &chunks[..] else { panic!("{chunks:?}") };
    assert_eq!(first["choices"][0]["delta"]["role"], "assistant");
    assert!(between.iter().all(|chunk| chunk["choices"][0]["finish_reason"].is_null()));
    assert_eq!(stop["choices"], json!([{"index": 0, "delta": {}, "finish_reason": "stop"}]));
    assert_eq!((&usage["choices"], &usage["usage"]["total_tokens"]), (&json!([]), &json!(110)));
    assert!(chunks.iter().all(|chunk| chunk["id"] == first["id"] && chunk["object"] == "chat.completion.chunk"));
}

#[tokio::test]
async fn words_arrive_while_the_model_is_still_writing() {
    let world = running().await;
    world.model.script("main", [Reply::pieces(["So ", "far"]).stalled()]);
    let mut stream = Stream::open(&world).await;
    stream.read_text("So far").await;
    let run_id = stream.response.headers()["x-baton-run-id"].to_str().unwrap().to_owned();
    world.client.grpc().cancel_run(CancelRunRequest { run_id }).await.unwrap();
    assert_eq!(stream.finish().await.chunks().pop().unwrap()["error"]["code"], "run_cancelled");
}

#[tokio::test]
async fn each_reply_arrives_when_it_is_stored_and_a_long_wait_is_kept_alive() {
    let world = running().await;
    let gate = Gate::default();
    world.model.script("main", [spawn(&["opus"], json!({})), say("Started."), say("All done.")]);
    world.model.script("opus", [say("A child's words.").held_by(&gate)]);
    let mut stream = Stream::open(&world).await;
    stream.read_text("Started.").await;
    stream.read_until("a keep-alive", |stream| stream.raw().contains("\n\n:")).await;
    gate.open();
    assert_eq!(stream.finish().await.text(), "Started.\n\nAll done.");
}

#[tokio::test]
async fn progress_beside_a_tool_call_is_left_out() {
    let world = running().await;
    let gate = Gate::default();
    let ask = say("Let me ask.").and_call("sessions_send", json!({"agentId": "coder", "message": "Look."}));
    world.model.script("main", [ask, say("The answer.")]);
    world.model.script("coder", [say("Found.").held_by(&gate)]);
    let stream = Stream::open(&world).await;
    world.model.asked("coder", 1).await.unwrap();
    gate.open();
    assert_eq!(stream.finish().await.text(), "The answer.");
}

#[tokio::test]
async fn a_sentence_that_a_slow_model_says_before_its_call_is_left_out() {
    let world = running().await;
    let preamble = Reply::pieces(["Let me ", "look."]).and_call("read", json!({"path": "."}));
    world.model.script("main", [preamble.paced(std::time::Duration::from_millis(400)), say("The answer.")]);
    assert_eq!(Stream::open(&world).await.finish().await.text(), "The answer.");
}

#[tokio::test]
async fn text_is_neither_lost_nor_doubled_when_the_runner_and_the_registry_die() {
    let mut world = World::new().await;
    let cluster = world.cluster(1, 1).await;
    world.model.script("main", [Reply::pieces(["one ", "two"]).stalled()]);
    let mut stream = Stream::open(&world).await;
    stream.read_text("one two").await;
    world.model.on("main", |_| Reply::pieces(["one two ", "three"]));
    cluster.runners[0].restart().await;
    cluster.registries[0].restart().await;
    assert_eq!(stream.finish().await.text(), "one two three");
}

#[tokio::test]
async fn a_failure_is_an_error_line_or_follows_the_replies() {
    let world = running().await;
    world.model.script("main", [refuse()]);
    assert_has(&Stream::open(&world).await.finish().await.chunks().pop().unwrap()["error"]["message"], &["retired"]);

    world.model.script("main", [spawn(&["opus"], json!({})), say("Started."), refuse()]);
    world.model.script("opus", [say("Found.")]);
    let stream = Stream::open(&world).await.finish().await;
    assert_has(stream.text(), &["Started.\n\n", "\n\nThe run failed: ", "retired"]);
    assert!(stream.chunks().iter().all(|chunk| chunk["error"].is_null()));
}
