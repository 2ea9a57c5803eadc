//! `sessions_map`, `Map` and `baton map`.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use baton_proto::v1::{ListMapResultsRequest, MapRequest, ResumeRunRequest, RunStatus, SpawnRequest};
use baton_testkit::{
    model::{Gate, Prompt, Reply},
    world::World,
};
use serde_json::{Value, json};

use super::SCHEMA;
use crate::script::*;

fn number_in(prompt: &Prompt) -> usize {
    prompt.text().rsplit_once("Item ").unwrap().1.split('.').next().unwrap().parse().unwrap()
}

fn map(items: usize) -> MapRequest {
    let items = (0..items).map(|number| number.to_string()).collect();
    MapRequest { task: "Item {item}.".into(), items, model: "mock/a".into(), ..Default::default() }
}

async fn a_map_outlives_a_crash_and_a_resume_redoes_only_what_failed(world: World) {
    let gate = Gate::default();
    let held = gate.clone();
    world.model.on("a", move |prompt| match number_in(prompt) {
        7 | 31 => refuse(),
        number @ 20.. => say(json!({"size": number}).to_string()).held_by(&held),
        number => say(json!({"size": number}).to_string()),
    });
    let baton = world.up().await;
    let request = MapRequest { output_schema: SCHEMA.into(), concurrency: 4, request_id: "one".into(), ..map(40) };
    world.client.grpc().map(MapRequest { timeout_seconds: Some(0), ..request.clone() }).await.unwrap();
    world.model.asked("a", 24).await.unwrap();
    baton.restart().await;
    gate.open();

    let first = world.client.grpc().map(request).await.unwrap().into_inner();
    let counts = first.counts.unwrap();
    assert_eq!((first.status(), counts.ok, counts.failed), (RunStatus::Ok, 38, 2));
    let early = world.model.prompts("a").iter().filter(|prompt| matches!(number_in(prompt), 0..=6 | 8..=15)).count();
    assert_eq!(early, 15, "items that had ended were asked again");
    let before = times_asked(&world, "a");
    let failures = ListMapResultsRequest { run_id: first.run_id.clone(), failed: true, ..Default::default() };
    let failures = world.client.grpc().list_map_results(failures).await.unwrap().into_inner().results;
    assert_eq!(failures.iter().map(|row| row.index).collect::<Vec<_>>(), [7, 31]);

    world.model.on("a", |prompt| say(json!({"size": number_in(prompt)}).to_string()));
    let resume = ResumeRunRequest { run_id: first.run_id, ..Default::default() };
    let run_id = world.client.grpc().resume_run(resume).await.unwrap().into_inner().run_id;
    let all = ListMapResultsRequest { run_id, ..Default::default() };
    let all = world.client.grpc().list_map_results(all).await.unwrap().into_inner().results;
    let expected = (0..40).map(|size| json!({"size": size}).to_string());
    assert!(all.iter().map(|row| row.structured.clone()).eq(expected), "{all:?}");
    assert_eq!(times_asked(&world, "a"), before + 2);
}

#[tokio::test]
async fn a_map_outlives_a_crash_in_sqlite() {
    a_map_outlives_a_crash_and_a_resume_redoes_only_what_failed(World::new().await).await;
}

#[tokio::test]
async fn a_map_outlives_a_crash_in_postgres() {
    let mut world = World::new().await;
    if world.use_postgres().await.is_some() {
        a_map_outlives_a_crash_and_a_resume_redoes_only_what_failed(world).await;
    }
}

#[tokio::test]
async fn until_any_cancels_the_rest_and_an_item_is_only_text() {
    let world = World::new().await;
    world.model.on("a", |prompt| if prompt.text().contains("/stop {item}") { say("Found.") } else { hang() });
    world.up().await;
    let arguments = json!({"task": "{item}", "items": ["slow", "/stop {item}"], "until": "any", "model": "mock/a"});
    let results = result_of(&world, "sessions_map", arguments).await["results"].take();
    assert_eq!((&results[0]["status"], &results[1]["reply"]), (&json!("cancelled"), &json!("Found.")));
}

#[tokio::test]
async fn a_models_map_that_cannot_fit_its_allowance_starts_nothing() {
    let world = World::new().await;
    world.configure(json!({"agents": {"defaults": {"budget": {"modelCalls": 5}}}}));
    world.up().await;
    let arguments = json!({"task": "{item}", "items": ["a", "b", "c", "d", "e", "f"], "model": "mock/a"});
    assert_has(result_of(&world, "sessions_map", arguments).await, &["budget.modelCalls"]);
    assert_eq!(times_asked(&world, "a"), 0);
}

#[tokio::test]
async fn a_rate_limit_fails_no_item() {
    let world = World::new().await;
    let calls = AtomicUsize::new(0);
    world.model.on("a", move |_| match calls.fetch_add(1, SeqCst) {
        0..14 => Reply::error(429, "rate_limit_exceeded", "Slow down.").header("retry-after-ms", "50"),
        _ => say("Done."),
    });
    world.up().await;
    let answer = world.client.grpc().map(map(2)).await.unwrap().into_inner();
    assert_eq!(answer.counts.unwrap().ok, 2, "{answer:?}");
}

#[tokio::test]
async fn spawns_past_the_limit_queue_and_agents_wait_collects() {
    let world = World::new().await;
    world.model.on("a", |_| say("Done."));
    world.up().await;
    let mut ids = Vec::new();
    for _ in 0..30 {
        let spawn = SpawnRequest { task: "Work.".into(), model: "mock/a".into(), ..Default::default() };
        ids.push(world.client.grpc().spawn(spawn).await.unwrap().into_inner().run_id);
    }
    let waited = world.client.invoke("agents_wait", json!({"ids": [ids[29], "other"]})).await;
    assert_eq!(
        (&waited["completed"][0]["result"], &waited["errors"][0]["error"]),
        (&json!("Done."), &json!("not_found"))
    );
}

#[tokio::test]
async fn baton_map_reads_a_file_as_windows_saves_it() {
    let world = World::new().await;
    world.model.on("a", |prompt| say(format!("got {}", number_in(prompt))));
    world.write("items.txt", "\u{feff}1\r\n\r\n2\r\n3");
    let outcome = world.run(&["map", "Item {item}.", "items.txt", "--model", "mock/a"]).await;
    assert_eq!(outcome.code, Some(0), "{outcome:?}");
    let replies = outcome.stdout.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()["reply"].take());
    assert_eq!(replies.collect::<Vec<_>>(), ["got 1", "got 2", "got 3"]);
}
