//! `outputSchema` and `response_format`.

use baton_proto::v1::{RunStatus, SendRequest};
use baton_testkit::{model::Reply, world::World};
use reqwest::Method;
use serde_json::{Value, json};
use tonic::Code;

use super::SCHEMA;
use crate::script::*;

fn typed(schema: &str) -> SendRequest {
    SendRequest { message: "Measure it.".into(), output_schema: schema.into(), ..Default::default() }
}

#[tokio::test]
async fn a_wrong_value_goes_back_twice_and_its_text_is_kept() {
    let world = World::new().await;
    world.model.script("main", [say(r#"{"size": "big"}"#), say("```json\n{\"size\": 3}\n```")]);
    world.up().await;
    let answer = world.client.grpc().send(typed(SCHEMA)).await.unwrap().into_inner();
    assert_eq!(answer.structured, r#"{"size": 3}"#);
    assert_has(last_prompt(&world, "main").fresh_text(), &["at /size", "integer"]);

    world.model.script("main", [say("One."), say("Two."), say("Three.")]);
    let answer = world.client.grpc().send(typed(SCHEMA)).await.unwrap().into_inner();
    assert_eq!((answer.status(), answer.reply.as_str(), answer.structured.as_str()), (RunStatus::Error, "Three.", ""));
}

#[tokio::test]
async fn a_bad_schema_is_refused_before_any_model_call() {
    let world = World::new().await;
    world.up().await;
    let remote = json!({"$ref": format!("http://{}/schema", world.model.address())});
    let endless = json!({"type": "object", "properties": {"next": {"$ref": "#"}}, "required": ["next"]});
    let huge = json!({"description": "x".repeat(100_000)});
    for schema in [json!({"type": "size"}), json!({"$ref": "#"}), remote, endless, huge] {
        let refusal = world.client.grpc().send(typed(&schema.to_string())).await.unwrap_err();
        assert_eq!(refusal.code(), Code::InvalidArgument, "{refusal}");
        assert_has(refusal.message(), &["outputSchema"]);
    }
    assert_eq!(world.model.connections(), 0);
}

#[tokio::test]
async fn a_send_gives_its_caller_the_value() {
    let world = World::new().await;
    world.model.script("coder", [say(r#"{"size": 7}"#)]);
    world.up().await;
    let schema: Value = serde_json::from_str(SCHEMA).unwrap();
    let send = json!({"agentId": "coder", "message": "Measure it.", "outputSchema": schema});
    assert_eq!(result_of(&world, "sessions_send", send).await["structured"], json!({"size": 7}));
}

#[tokio::test]
async fn a_completion_with_a_response_format_is_the_json_alone() {
    let world = World::new().await;
    world.model.script("main", [spawn(&["a"], json!({})), say("Started."), say("```\n{\"size\": 1}\n```")]);
    world.model.script("a", [say("one")]);
    world.up().await;
    let schema: Value = serde_json::from_str(SCHEMA).unwrap();
    let body = json!({
        "model": "baton",
        "messages": [{"role": "user", "content": "Measure it."}],
        "response_format": {"type": "json_schema", "json_schema": {"name": "size", "schema": schema}},
    });
    let answer = world.client.request(Method::POST, "/v1/chat/completions").json(&body).send().await.unwrap();
    assert_eq!(answer.json::<Value>().await.unwrap()["choices"][0]["message"]["content"], r#"{"size": 1}"#);
}

#[tokio::test]
async fn a_completion_learns_of_an_approval_and_the_next_brings_the_rest() {
    let world = World::new().await;
    world.configure(json!({"tools": {"exec": {"ask": "always"}}}));
    world.model.script("main", [exec("echo hello"), Reply::text("It ran.")]);
    world.up().await;
    let complete = async |text: &str| {
        let body = json!({"model": "baton", "user": "ada", "messages": [{"role": "user", "content": text}]});
        let answer = world.client.request(Method::POST, "/v1/chat/completions").json(&body).send().await.unwrap();
        answer.json::<Value>().await.unwrap()["choices"][0]["message"]["content"].as_str().unwrap().to_owned()
    };
    let asked = complete("Greet.").await;
    assert_has(&asked, &["echo hello"]);
    let command = &asked[asked.find("/approve ").unwrap()..][..17];
    assert_has(complete(command).await, &["It ran."]);
}
