//! Coders side by side: worktrees, forks, attachments, long commands and outside agents.

mod background;
mod outside;
mod worktrees;

use std::process::Command;

use baton_testkit::{
    model::Reply,
    world::{World, eventually},
};
use serde_json::{Value, json};

use crate::script::*;

fn git(world: &World, arguments: &str) -> String {
    let mut git = Command::new("git");
    git.current_dir(world.path("main")).env("HOME", world.path("home"));
    let output =
        git.args(["-c", "user.name=t", "-c", "user.email=t@example.com"]).args(arguments.split(' ')).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

/// Makes the main agent's workspace a repository with one commit.
fn begin_repository(world: &World) {
    world.write("main/app.txt", "start\n");
    for arguments in ["init --quiet", "add .", "commit --quiet -m First"] {
        git(world, arguments);
    }
}

/// Spawns a child on the model `a` through the API, and waits for its end.
async fn child_with(world: &World, more: Value) -> baton_proto::v1::Run {
    let mut arguments = json!({"task": "Work.", "model": "mock/a"});
    arguments.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    let accepted = world.client.invoke("sessions_spawn", arguments).await;
    ended(world, accepted["runId"].as_str().unwrap_or_else(|| panic!("{accepted}"))).await
}

#[tokio::test]
async fn a_fork_shares_its_parents_prefix_and_not_its_rights() {
    let world = World::new().await;
    let fork = || Reply::call("sessions_spawn", json!({"task": "Check it.", "context": "fork"}));
    world.model.on("main", move |prompt| match (prompt.text().contains("You are now a fork"), prompt.replies()) {
        (false, 1) | (true, 2) => fork(),
        (true, _) => say(format!("Refused: {}", prompt.results()[0]["status"])),
        (false, _) => say("Noted."),
    });
    world.up().await;
    world.client.ask("The code word is heron.").await;
    world.client.ask("Fork.").await;
    let prompts = world.model.prompts("main");
    let (parent, child) = (&prompts[1], prompts.iter().find(|it| it.text().contains("You are now a fork")).unwrap());
    let messages = |prompt: &baton_testkit::model::Prompt| prompt.body["messages"].as_array().unwrap().clone();
    assert!(messages(child).starts_with(&messages(parent)) && child.body["tools"] == parent.body["tools"]);
    assert_has(prompts.last().unwrap().fresh_text(), &[r#"Refused: "forbidden""#]);
    assert_eq!(world.model.faults(), [""; 0]);
}

#[tokio::test]
async fn an_attachment_is_a_file_that_git_ignores_and_its_name_is_no_path() {
    let world = World::new().await;
    begin_repository(&world);
    world.model.script("a", [exec("cat .baton-work/files/*/*"), say("Read.")]);
    world.up().await;
    let attachments = json!([{"name": "../../x y.txt", "content": "c2V2ZW4=", "encoding": "base64"}]);
    child_with(&world, json!({"attachments": attachments})).await;
    assert_has(last_prompt(&world, "a").text(), &["/x_y.txt (5 bytes)", "seven"]);
    assert_eq!(git(&world, "status --porcelain"), "");

    let too_large = json!({"task": "Work.", "attachments": [{"name": "a", "content": "x".repeat((1 << 20) + 1)}]});
    assert_has(world.client.invoke("sessions_spawn", too_large).await, &["1 MiB each"]);
}

#[tokio::test]
async fn a_folder_outside_the_workspace_is_refused_before_any_model_call() {
    let world = World::new().await;
    world.write("main/site/page.md", "");
    std::os::unix::fs::symlink(world.path("home"), world.path("main/way-out")).unwrap();
    world.model.script("a", [exec("touch made"), say("Done.")]);
    world.up().await;
    for cwd in ["..", "way-out", "missing", "site/page.md", "/etc"] {
        assert_has(
            child_with(&world, json!({"cwd": cwd})).await.error,
            &["is not a folder that this agent may work in"],
        );
    }
    assert_eq!(times_asked(&world, "a"), 0);
    child_with(&world, json!({"cwd": "site"})).await;
    assert!(world.path("main/site/made").exists());
}

#[tokio::test]
async fn a_command_costs_no_colours_no_progress_bar_and_no_wait_for_an_editor() {
    let world = World::new().await;
    begin_repository(&world);
    let noisy = exec(r"printf '10%%\r50%%\r\033[32mdone\033[0m\n'");
    let edit = Reply::call("edit", json!({"file_path": "app.txt", "old_string": "start", "new_string": "end"}));
    let commit = exec("git -c user.name=a -c user.email=a@example.com commit -a");
    world.model.script("main", [noisy, edit, commit, exec("seq 100000"), say("Done.")]);
    world.up().await;
    world.client.ask("Go.").await;
    let results: Vec<_> = world.model.prompts("main").iter().map(|prompt| prompt.fresh_text()).collect();
    assert_eq!((results[1].trim(), world.read("main/app.txt").as_str()), ("done", "end\n"));
    assert_has(&results[3], &["editor", "[exit code 1]"]);
    assert_has(&results[4], &["read_result", "\n100000"]);
    assert!(results[4].len() < 31_000);
}
