//! Memory, the caps on workspace files, and web search.

use std::collections::HashMap;

use axum::{Json, Router, extract::Query, http::HeaderMap, routing::get};
use baton_testkit::{model::Reply, world::World};
use serde_json::{Value, json};

use crate::script::{assert_has, last_prompt, result_of, results_in, say};

async fn found(world: &World, query: &str) -> Value {
    result_of(world, "memory_search", json!({"query": query})).await["results"].take()
}

#[tokio::test]
async fn ten_years_of_notes_are_searched_in_any_script_and_followed_as_they_change() {
    let world = World::new().await;
    for day in 0..3650 {
        world.write(
            &format!("main/memory/day-{day}.md"),
            format!("An ordinary day of meetings, number {day}.\n").repeat(8),
        );
    }
    world.write(
        "main/memory/2026-03-01.md",
        format!("{}We chose the harbour office for launches.\n", "Filler.\n".repeat(300)),
    );
    world.write("main/memory/people/li.md", "李明喜欢喝乌龙茶，不喝咖啡。他的猫叫Pixel。\n");
    let utf16 = "\u{feff}Le café est fermé.\r\n".encode_utf16().flat_map(u16::to_le_bytes);
    world.write("main/memory/windows.md", Vec::from_iter(utf16));
    world.write("main/secret.txt", "Not a note.");
    std::os::unix::fs::symlink(world.write("outside.md", "Zanzibar."), world.path("main/memory/link.md")).unwrap();
    let _baton = world.up().await;
    let hit = found(&world, "launching \"office\" AND (NOT*").await[0].take();
    assert_eq!((&hit["path"], &hit["endLine"]), (&json!("memory/2026-03-01.md"), &json!(301)));
    for (query, path) in [("乌龙茶", "li.md"), ("猫", "li.md"), ("pixel", "li.md"), ("CAFE", "windows.md")] {
        assert_has(&found(&world, query).await[0]["path"], &[path]);
    }
    assert_eq!(found(&world, "Zanzibar").await, json!([]));
    world.write("main/memory/people/li.md", "Moved to Zanzibar.");
    assert_eq!(found(&world, "乌龙茶").await, json!([]));
    assert_has(found(&world, "Zanzibar").await, &["li.md"]);
    for path in ["secret.txt", "memory/../secret.txt", "memory/link.md"] {
        assert!(result_of(&world, "memory_get", json!({"path": path})).await["error"].is_string(), "{path}");
    }
    let search = Reply::call("memory_search", json!({"query": "Zanzibar"}));
    assert_eq!(results_in(&world, "agent:main:telegram:group:1", search).await[0]["status"], "forbidden");
}

#[tokio::test]
async fn notes_are_saved_before_a_summary_and_that_exchange_is_forgotten() {
    let world = World::new().await;
    world.write("main/MEMORY.md", "The dog is called Pixel.");
    let save = Reply::call("write", json!({"path": "memory/saved.md", "content": "Likes tea."}));
    let script = [
        say("Noted."),
        save.and_call("exec", json!({"command": "touch ran"})),
        say("saved-it"),
        say("A summary."),
        say("Green."),
    ];
    world.model.script("main", script);
    let _baton = world.up().await;
    world.client.ask("I like tea.").await;
    world.client.ask("/compact").await;
    let answer = world.client.send(baton_testkit::world::MAIN, "Which?").await;
    assert_eq!((answer.reply.as_str(), answer.earlier_replies.len()), ("Green.", 0));
    assert_eq!((world.read("main/memory/saved.md").as_str(), world.path("main/ran").exists()), ("Likes tea.", false));
    let prompts = world.model.prompts("main");
    assert_has(prompts[1].fresh_text(), &["summarised", "memory/"]);
    assert!(prompts[3..].iter().all(|prompt| !prompt.text().contains("saved")), "{}", prompts[4].text());
}

#[tokio::test]
async fn a_cut_workspace_file_is_told_to_the_model_and_the_operator() {
    let world = World::new().await;
    world.write("main/AGENTS.md", format!("First rule.\n{}Last rule.", "A note on how we work.\n".repeat(4000)));
    world.model.script("main", [say("Done.")]);
    let _baton = world.up().await;
    world.client.ask("Go.").await;
    let system = &last_prompt(&world, "main").system;
    assert_has(system, &["First rule.", "Read AGENTS.md for them", "Last rule."]);
    assert!(system.len() < 25_000);
    assert_has(world.run(&["check"]).await.stdout, &["AGENTS.md", "bootstrapMaxChars"]);
}

#[tokio::test]
async fn brave_gets_the_query_as_text_and_its_key_in_a_header() {
    let answer = async |headers: HeaderMap, Query(query): Query<HashMap<String, String>>| {
        assert_eq!(
            (&headers["x-subscription-token"].to_str().unwrap(), &&*query["freshness"]),
            (&"test-brave-key", &"pw")
        );
        Json(
            json!({"web": {"results": [{"title": query["q"], "url": "https://example.org", "description": "They wade."}]}}),
        )
    };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let service = json!({"apiKey": "test-brave-key", "baseUrl": format!("http://{}", listener.local_addr().unwrap())});
    let _server =
        tokio::spawn(axum::serve(listener, Router::new().route("/res/v1/web/search", get(answer))).into_future());
    let world = World::new().await;
    world.configure(json!({"plugins": {"entries": {"brave": {"config": {"webSearch": service}}}}}));
    let _baton = world.up().await;
    let result = result_of(&world, "web_search", json!({"query": "herons &count=9#", "freshness": "week"})).await;
    assert_eq!(
        result["results"],
        json!([{"title": "herons &count=9#", "url": "https://example.org", "snippet": "They wade."}])
    );
    assert!(last_prompt(&world, "main").offers("web_search"));
}
