//! Searching runs, exporting them, `baton prompt` and `baton completions`.

use baton_proto::v1::{MapRequest, RunStatus};
use baton_testkit::world::{MAIN, World};
use serde_json::{Value, json};

use super::{assert_fails, json_of, output};
use crate::script::*;

/// The starts of the requests that `baton runs` lists.
async fn found(world: &World, filters: &[&str]) -> Vec<String> {
    let runs = json_of(world, &[&["runs"], filters].concat()).await;
    runs.as_array().unwrap().iter().map(|run| run["request"].as_str().unwrap().chars().take(5).collect()).collect()
}

async fn runs_are_found_by_words_and_filters(world: World) {
    let long = format!("Third {} needle", "hay ".repeat(100));
    world.model.script("main", [send_to_coder("Child task."), say("An Émeu."), refuse(), say("Fine."), hang()]);
    world.model.script("coder", [say("100% sure")]);
    world.up().await;
    for message in ["First: count the 苍鹭.", "Other, a_b.", &long] {
        world.client.send(MAIN, message).await;
    }
    reaches(&world, &begin(&world, "Still counting.").await, RunStatus::Running).await;

    let cases: [(&[&str], &[&str]); 14] = [
        (&["-q", "COUNT"], &["Still", "First"]),
        (&["-q", "鹭 émeu"], &["First"]),
        (&["-q", "needle"], &["Third"]),
        (&["-q", "%"], &["Child"]),
        (&["-q", "t_e"], &[]),
        (&["-q", "count", "--live"], &["Still"]),
        (&["--status", "error"], &["Other"]),
        (&["--status", "running"], &["Still"]),
        (&["--status", "ok", "--session", MAIN], &["Third", "First"]),
        (&["--agent", "coder"], &["Child"]),
        (&["--agent", "main", "-n", "2"], &["Still", "Third"]),
        (&["--key", "nobody"], &[]),
        (&["--since", "1h", "-q", "other"], &["Other"]),
        (&["--until", "2001-01-01"], &[]),
    ];
    for (filters, expected) in cases {
        assert_eq!(found(&world, filters).await, expected, "{filters:?}");
    }
    assert_has(world.run(&["runs", "--since", "lately"]).await.stderr, &["a span such as 2h"]);
    assert_fails(&world.run(&["runs", "-q", &"word ".repeat(11)]).await, 2, &["at most 10 words"]);
    output(&world, &["sessions", "delete", "agent:coder:main"]).await;
    assert_eq!(found(&world, &["--agent", "coder"]).await, [""; 0]);
}

#[tokio::test]
async fn runs_are_found_in_sqlite() {
    runs_are_found_by_words_and_filters(World::new().await).await;
}

#[tokio::test]
async fn runs_are_found_in_postgres() {
    let mut world = World::new().await;
    if world.use_postgres().await.is_some() {
        runs_are_found_by_words_and_filters(world).await;
    }
}

#[tokio::test]
async fn the_runs_of_a_released_database_are_found() {
    let (world, _telegram) = crate::upgrade::world_of("format-1", crate::upgrade::Backend::Sqlite).await.unwrap();
    let all = json_of(&world, &["runs", "-n", "500"]).await;
    let ended = all.as_array().unwrap().iter().find(|run| run["status"] == "RUN_STATUS_OK").unwrap();
    let word = ended["request"].as_str().unwrap().split(' ').next().unwrap();
    assert_has(json_of(&world, &["runs", "--status", "ok", "-q", word]).await, &[ended["runId"].as_str().unwrap()]);
}

#[tokio::test]
async fn an_export_has_the_whole_tree_and_nothing_else() {
    let world = World::new().await;
    let hostile = "````\n# Not a heading <img src=x>";
    world.model.script("main", [say("Earlier."), spawn(&["a"], json!({})), say("Started."), say("All done.")]);
    world.model.script("a", [say(hostile)]);
    world.model.on("b", |_| say("Sorted."));
    world.up().await;
    world.client.ask("Before.").await;
    let run_id = world.client.send(MAIN, "Go.").await.run_id;
    let count =
        |export: &str, kind| export.lines().filter(|line| !line.parse::<Value>().unwrap()[kind].is_null()).count();

    let run = output(&world, &["runs", "export", &run_id]).await;
    assert_eq!((count(&run, "session"), count(&run, "run")), (2, 2));
    assert!(run.contains("Not a heading") && run.contains("All done.") && !run.contains("Earlier."), "{run}");
    let session = output(&world, &["sessions", "export", MAIN]).await;
    assert_eq!((count(&session, "run"), count(&session, "message")), (3, count(&run, "message") + 2));
    let markdown = output(&world, &["runs", "export", "--format", "markdown"]).await;
    assert_has(markdown, &[&format!("`````\n{hostile}\n`````"), &format!("## Run {run_id}\n\nok")]);

    let items = (0..250).map(|item| item.to_string()).collect();
    let map = MapRequest { task: "Sort.".into(), items, model: "mock/b".into(), ..Default::default() };
    let map = world.client.grpc().map(map).await.unwrap().into_inner().run_id;
    assert_eq!(count(&output(&world, &["runs", "export", &map]).await, "run"), 251);
}

#[tokio::test]
async fn the_prompt_that_is_shown_is_the_one_that_is_sent() {
    let world = World::new().await;
    world.write("main/AGENTS.md", "Answer in verse.");
    world.model.script("main", [exec("echo hello"), say("One."), say("Two.")]);
    assert_has(
        output(&world, &["prompt", "--sizes"]).await,
        &["AGENTS.md", "sessions_send", "tokens that mock/main takes"],
    );
    assert_eq!(json_of(&world, &["sessions"]).await, json!([]));
    output(&world, &["ask", "First."]).await;

    let shown: Value = output(&world, &["prompt", "--raw"]).await.parse().unwrap();
    assert_has(output(&world, &["prompt"]).await, &["Answer in verse.", "tool result", "One."]);
    output(&world, &["ask", "Second."]).await;
    let mut sent = last_prompt(&world, "main").body.clone();
    sent["messages"].as_array_mut().unwrap().last_mut().unwrap()["content"] = "(the next message)".into();
    assert_eq!((shown, times_asked(&world, "main")), (sent, 3));
}

#[tokio::test]
async fn completions_name_the_commands_and_their_options() {
    let world = World::new().await;
    for shell in ["bash", "zsh", "fish"] {
        assert_has(output(&world, &["completions", shell]).await, &["export", "from-start"]);
    }
}
