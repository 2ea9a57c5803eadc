//! A running Baton follows its config and its workspace, and the draft example works as its README says.

use std::{fs, path::Path, process::Command};

use baton_testkit::{
    model::{Format, Gate, Reply},
    telegram::Telegram,
    world::{CONFIG, MAIN, MODEL_KEY, World, eventually, until},
};
use serde_json::json;

use crate::script::{assert_has, exec, last_prompt, refuse, say};

const SUMMARY: &str = "Title: Restored\nFile: drafts/backups.md, 2 words\nImage: failed, no service\nCheck: the dates";

#[tokio::test]
async fn a_saved_config_reaches_every_service_and_a_broken_one_none() {
    let mut world = World::new().await;
    for model in ["main", "a"] {
        world.model.on(model, |prompt| say(&prompt.model));
    }
    let cluster = world.cluster(1, 1).await;
    let services = [&cluster.gateway, &cluster.registries[0], &cluster.runners[0]];
    let times_logged = |text: &str| services.map(|service| service.log().matches(text).count());

    world.write(CONFIG, &world.read(CONFIG)[..200]);
    until("every service to object", || !times_logged("ends too soon").contains(&0)).await;
    assert_eq!(world.client.ask("Who?").await, "main");

    world.configure(json!({
        "models": {"providers": {"late": {"baseUrl": world.model.base_url(Format::Chat)}}},
        "agents": {"entries": {"newcomer": {"model": "late/a"}}},
    }));
    until("every service to apply it", || !times_logged("applied the saved config").contains(&0)).await;
    assert_eq!(world.client.send("agent:newcomer:main", "Who?").await.reply, "a");
    assert_eq!(times_logged("ends too soon"), [1, 1, 1]);
}

#[tokio::test]
async fn a_slash_command_runs_a_skill_with_only_its_tools_for_one_turn() {
    let world = World::new().await;
    world.write("main/skills/tidy-up/SKILL.md", "---\nallowed-tools: Read\n---\nFollow {baseDir}/rules.md.");
    world.model.script("main", [exec("echo 1 >> ran"), say("Refused."), exec("echo 2 >> ran"), say("Ran.")]);
    world.up().await;

    assert_eq!(world.client.ask("/tidy_up the shed").await, "Refused.");
    let rules = world.path("main/skills/tidy-up/rules.md");
    assert_has(world.model.prompts("main")[0].fresh_text(), &["the shed", rules.to_str().unwrap()]);
    assert_eq!(world.client.ask("And now?").await, "Ran.");
    assert_eq!(world.read("main/ran"), "2\n");
}

#[tokio::test]
async fn the_prompt_follows_the_workspace_and_its_skills_can_be_read() {
    let world = World::new().await;
    world.model.on("main", |_| say("Yes."));
    world.up().await;
    world.client.ask("Hello.").await;

    world.write("main/SOUL.md", "Speak like a sailor.");
    let shared =
        world.write("state/skills/knots/SKILL.md", "---\ndescription: Tie knots. Use when: asked\n---\nBowline.");
    eventually("the new prompt", || async {
        world.client.ask("Again.").await;
        let system = &last_prompt(&world, "main").system;
        (system.contains("like a sailor") && system.contains("Tie knots. Use when: asked")).then_some(())
    })
    .await;

    let built_in = world.path("state/built-in-skills/delegation/SKILL.md");
    assert_has(&last_prompt(&world, "main").system, &[built_in.to_str().unwrap()]);
    let reads = Reply::calls([shared, built_in].map(|path| ("read", json!({"path": path}))));
    world.model.script("main", [reads, say("Read.")]);
    world.client.ask("Read them.").await;
    assert_has(last_prompt(&world, "main").fresh_text(), &["Bowline.", "Send or spawn"]);
}

#[tokio::test]
async fn a_skill_that_is_not_eligible_says_what_it_needs() {
    let world = World::new().await;
    world.write("main/skills/scan/SKILL.md", "---\nmetadata: {openclaw: {requires: {bins: [no-scanner]}}}\n---\nScan.");
    world.up().await;
    assert_has(world.client.send(MAIN, "/scan it").await.error, &["no-scanner"]);
    assert!(world.model.all_prompts().is_empty());
}

#[tokio::test]
async fn the_draft_is_pushed_and_summed_up_although_its_image_fails() {
    let (world, telegram) = drafting_world().await;
    let writing = Gate::default();
    let writer = [save_draft().held_by(&writing), exec("sh scripts/hero-image.sh backups"), say(SUMMARY)];
    world.model.script("claude-opus-4-6", writer);
    telegram.say("/draft backups");
    until("the first reply", || telegram.texts() == ["Drafting… backups"]).await;

    writing.open();
    until("the summary", || telegram.texts().len() == 2).await;
    assert_has(&telegram.texts()[1], &[SUMMARY, r#"Receipt: wrote "drafts/backups.md""#, "(exit 2)"]);
    assert_eq!(git(&world.path("state/remote.git"), "show main:drafts/backups.md"), "# Restored\n");
    assert_has(last_prompt(&world, "claude-opus-4-6").fresh_text(), &["no image service is set"]);
    assert_has(world.model.prompts("claude-opus-4-6")[0].text(), &["Open with something", "eleven months"]);
    let fast = world.model.prompts("claude-haiku-4-5");
    assert_eq!(fast.len(), 3, "the summary needs no further turn");
    assert_has(fast[0].fresh_text(), &["sh scripts/backup.sh"]);
}

#[tokio::test]
async fn the_draft_is_pushed_although_its_writer_fails() {
    let (world, telegram) = drafting_world().await;
    world.model.script("claude-opus-4-6", [save_draft(), refuse()]);
    telegram.say("/draft backups");
    until("word of the failure", || telegram.texts().concat().contains("this model is retired")).await;
    assert_eq!(git(&world.path("state/remote.git"), "show main:drafts/backups.md"), "# Restored\n");
}

#[tokio::test]
async fn on_the_command_line_a_failed_backup_shows_under_the_summary() {
    let (world, _telegram) = drafting_world().await;
    world.model.script("claude-opus-4-6", [save_draft(), say(SUMMARY)]);
    fs::remove_dir_all(world.path("state/remote.git")).unwrap();
    let asked = world.run(&["ask", "/draft backups"]).await;
    assert_has(asked.stdout, &["Drafting… backups", SUMMARY, "sh scripts/backup.sh"]);
}

/// The example's own config and workspace, a git remote, and a fast model that does as the skill says.
async fn drafting_world() -> (World, Telegram) {
    let (world, telegram) = (World::new().await, Telegram::start().await.unwrap());
    let example = Path::new(env!("CARGO_MANIFEST_DIR")).join("../examples/draft");
    let workspace = world.path("state/workspace");
    assert!(Command::new("cp").arg("-R").args([&example.join("workspace"), &workspace]).status().unwrap().success());
    fs::create_dir(world.path("state/remote.git")).unwrap();
    git(&world.path("state/remote.git"), "init --bare");
    for step in ["init -b main", "config user.name Test", "config user.email test@example.com"] {
        git(&workspace, step);
    }
    git(&workspace, "remote add origin ../remote.git");

    let anthropic = json!({"baseUrl": world.model.base_url(Format::Anthropic), "apiKey": MODEL_KEY});
    world.configure(json!({
        "$include": example.join("baton.json"),
        "agents": null,
        "tools": null,
        "models": {"providers": {"anthropic": anthropic}},
    }));
    world.configure(telegram.config());
    world.model.on("claude-haiku-4-5", |prompt| match prompt.replies() {
        0 => Reply::calls(["notes", "VOICE.md", "notes/backups.md"].map(|path| ("read", json!({"path": path})))),
        1 => Reply::call(
            "sessions_spawn",
            json!({"task": prompt.fresh_text(), "model": "strong", "deliver": "channel", "finally": ["sh scripts/backup.sh"]}),
        ),
        _ => say("Drafting… backups"),
    });
    world.up().await;
    (world, telegram)
}

fn save_draft() -> Reply {
    Reply::call("write", json!({"path": "drafts/backups.md", "content": "# Restored\n"}))
}

fn git(folder: &Path, arguments: &str) -> String {
    let output = Command::new("git").current_dir(folder).args(arguments.split(' ')).output().unwrap();
    assert!(output.status.success(), "git {arguments}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}
