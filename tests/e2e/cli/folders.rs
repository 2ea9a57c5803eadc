//! Two repositories, one state folder: each request is done where it was asked for.

use std::fs;

use baton_proto::v1::{RunStatus, SendRequest, Workspace};
use baton_testkit::{
    model::{Gate, Reply},
    world::{MAIN, Outcome, World},
};
use serde_json::json;
use tokio::process::Child;

use super::{assert_fails, json_of, output, with_input};
use crate::script::{assert_has, ended, hang, last_prompt, say, send_to_coder, spawn};

/// Both agents work wherever the command is run, as they do without a config. Services start in `a`.
async fn two_repositories() -> World {
    let mut world = World::new().await;
    world
        .configure(json!({"agents": {"entries": {"main": {"workspace": "${PWD}"}, "coder": {"workspace": "${PWD}"}}}}));
    for name in ["a", "b"] {
        world.write(&format!("{name}/AGENTS.md"), format!("Rules of {name}."));
        let skill = format!("---\nname: ship-{name}\ndescription: Ships it.\n---\nSteps of {name}.");
        world.write(&format!("{name}/skills/ship-{name}/SKILL.md"), skill);
    }
    world.set_env("PWD", &world.path("a").to_string_lossy());
    world
}

fn start_in(world: &World, folder: &str, arguments: &[&str]) -> Child {
    world.command(arguments).current_dir(world.path(folder)).env("PWD", world.path(folder)).spawn().unwrap()
}

async fn output_in(world: &World, folder: &str, arguments: &[&str]) -> String {
    let outcome = Outcome::of(start_in(world, folder, arguments)).await;
    assert_eq!(outcome.code, Some(0), "baton {arguments:?}: {outcome:?}");
    outcome.stdout
}

fn write(file: &str) -> Reply {
    Reply::call("write", json!({"path": file, "content": "written"}))
}

/// The repositories that have this file.
fn holders(world: &World, file: &str) -> Vec<&'static str> {
    ["a", "b"].into_iter().filter(|name| world.path(name).join(file).exists()).collect()
}

#[tokio::test]
async fn a_whole_tree_works_in_the_askers_folder_with_its_files_and_skills() {
    let world = two_repositories().await;
    world.up().await;
    let steps = [send_to_coder("Write."), spawn(&["opus"], json!({})), say("Started."), write("woken"), say("Done.")];
    world.model.script("main", steps);
    world.model.script("coder", [write("sent"), say("Written.")]);
    world.model.script("opus", [write("spawned"), say("Written.")]);
    output_in(&world, "b", &["--gateway", &world.url(), "ask", "/ship-b"]).await;
    for file in ["sent", "spawned", "woken"] {
        assert_eq!(holders(&world, file), ["b"], "{file}");
    }
    let prompt = last_prompt(&world, "main");
    assert_has(prompt.text(), &["Steps of b."]);
    assert!(prompt.system.contains("Rules of b.") && !prompt.system.contains("ship-a"), "{}", prompt.system);

    world.model.script("main", [write("other-work"), say("Done.")]);
    world.client.ask("Write.").await;
    assert_eq!(holders(&world, "other-work"), ["a"]);
}

#[tokio::test]
async fn an_interrupted_run_is_resumed_in_its_own_folder() {
    let world = two_repositories().await;
    let gate = Gate::default();
    world.model.script("main", [hang(), write("of-a"), say("Resumed.")]);
    world.model.script("coder", [write("of-b"), say("Done.").held_by(&gate)]);
    let mut first = start_in(&world, "a", &["ask", "Go."]);
    world.model.asked("main", 1).await.unwrap();
    first.kill().await.unwrap();
    let second = start_in(&world, "b", &["ask", "--agent", "coder", "Go."]);
    world.model.asked("main", 3).await.unwrap();
    gate.open();
    assert_eq!(Outcome::of(second).await.stdout, "Done.\n");
    assert_eq!((holders(&world, "of-a"), holders(&world, "of-b")), (vec!["a"], vec!["b"]));
}

#[tokio::test]
async fn a_run_whose_folder_is_gone_fails_and_is_done_nowhere() {
    let world = two_repositories().await;
    let baton = world.up().await;
    world.model.script("main", [hang(), write("stray")]);
    let run = output_in(&world, "b", &["ask", "--detach", "Go."]).await;
    world.model.asked("main", 1).await.unwrap();
    fs::remove_dir_all(world.path("b")).unwrap();
    baton.restart().await;
    let run = ended(&world, run.trim()).await;
    assert_eq!(run.status(), RunStatus::Error);
    assert_has(run.error, &[&world.path("b").to_string_lossy(), "no such folder", "--cwd"]);
    assert!(!world.path("b").exists() && holders(&world, "stray").is_empty());

    assert_fails(&world.run(&["ask", "--cwd", "b", "Go."]).await, 2, &["no folder b"]);
    let workspaces = vec![Workspace { path: "a".into(), ..Default::default() }];
    let refusal =
        world.client.grpc().send(SendRequest { message: "Go.".into(), workspaces, ..Default::default() }).await;
    assert_has(refusal.unwrap_err().message(), &["absolute"]);
}

#[tokio::test]
async fn cwd_moves_every_agent_and_has_a_conversation_of_its_own() {
    let world = World::new().await;
    world.write("b/README", "");
    world.model.script("main", [say("Noted."), send_to_coder("Write."), say("Done.")]);
    world.model.script("coder", [write("sent"), say("Written.")]);
    assert_eq!(json_of(&world, &["ask", "A secret."]).await["sessionKey"], MAIN);
    output(&world, &["ask", "--cwd", "b", "Go."]).await;
    assert_eq!(holders(&world, "sent"), ["b"]);
    assert!(!last_prompt(&world, "main").text().contains("A secret."));
}

#[tokio::test]
async fn each_folder_continues_its_own_conversation() {
    let world = two_repositories().await;
    world.up().await;
    world.model.on("main", |prompt| say(format!("turn {}", prompt.replies() + 1)));
    world.client.ask("From before.").await;
    for (folder, arguments, turn) in [
        ("a", &["About a."][..], 1),
        ("b", &["About b."], 1),
        ("a", &["More."], 2),
        ("a", &["--cwd", "../b", "More."], 2),
        ("b", &["--session", MAIN, "More."], 2),
    ] {
        assert_eq!(output_in(&world, folder, &[&["ask"], arguments].concat()).await, format!("turn {turn}\n"));
    }
    let shown = output_in(&world, "b", &["sessions", "show", "main"]).await;
    assert!(shown.contains("About b.") && !shown.contains("About a."), "{shown}");
}

#[tokio::test]
async fn a_request_id_repeats_only_the_same_request_in_the_same_folder() {
    let world = two_repositories().await;
    world.up().await;
    world.model.script("main", [say("Once.")]);
    let ask = ["ask", "--new", "--request-id", "nightly", "Go."];
    for _ in 0..2 {
        assert_eq!(output_in(&world, "a", &ask).await, "Once.\n");
    }
    assert_fails(&Outcome::of(start_in(&world, "b", &ask)).await, 2, &["nightly", "an id of its own"]);
}

#[tokio::test]
async fn a_label_names_a_child_of_this_folders_conversation() {
    let world = two_repositories().await;
    world.up().await;
    world.model.script("main", [spawn(&["opus"], json!({})), say("Started."), say("Done.")]);
    world.model.script("opus", [say("First."), say("From the child.")]);
    output_in(&world, "a", &["ask", "Go."]).await;
    assert_eq!(output_in(&world, "a", &["ask", "--session", "Opus", "Go on."]).await, "From the child.\n");
    let elsewhere = Outcome::of(start_in(&world, "b", &["ask", "--session", "opus", "Go on."])).await;
    assert_fails(&elsewhere, 2, &["another folder", "agent:main:subagent:", "--session agent:main:opus"]);
}

#[tokio::test]
async fn a_model_stays_with_its_conversation() {
    let world = World::new().await;
    world.up().await;
    for model in ["main", "opus", "spare"] {
        world.model.on(model, move |_| say(model));
    }
    for (arguments, model) in [
        (&["--model", "mock/opus"][..], "opus"),
        (&[], "opus"),
        (&["--new"], "main"),
        (&["--model", "default"], "main"),
    ] {
        assert_eq!(output(&world, &[&["ask", "Who?"], arguments].concat()).await.trim(), model);
    }
    assert_fails(&world.run(&["ask", "--model", "nowhere/x", "Who?"]).await, 2, &["nowhere"]);
    let chat = with_input(&world, &["chat", "--model", "mock/opus"], b"Who?\n/model mock/spare\nWho?\n").await;
    assert!(chat.stdout.starts_with("opus\n") && chat.stdout.ends_with("\nspare\n"), "{chat:?}");
}
