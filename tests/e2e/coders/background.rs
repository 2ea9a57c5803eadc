//! Commands that outlast their turn, and their output while they run.

use baton_testkit::{
    telegram::Telegram,
    world::{MAIN, until},
};

use super::*;

fn in_background(command: &str) -> Reply {
    Reply::call("exec", json!({"command": command, "background": true}))
}

#[tokio::test]
async fn a_commands_output_shows_on_any_registry_and_stop_ends_it() {
    let mut world = World::new().await;
    if world.use_postgres().await.is_none() {
        return;
    }
    world.model.script("main", [in_background(&format!("echo serving-$((6*7)) $MODEL_KEY; {HOLD}")), say("Serving.")]);
    world.cluster(2, 2).await;
    assert_eq!(world.client.send(MAIN, "Serve.").await.reply, "Serving.");
    let process = held_process(&world, "main").await;
    let id = last_prompt(&world, "main").results()[0]["sessionId"].clone();
    eventually("the output", || async { world.client.ask("/status").await.contains(": `serving-42").then_some(()) })
        .await;
    let log = world.client.invoke("process", json!({"action": "log", "sessionId": id})).await;
    assert_eq!((&log["status"], log["output"].as_str().unwrap().trim()), (&json!("running"), "serving-42"));

    world.client.ask("/stop").await;
    gone(process).await;
    assert_eq!(times_asked(&world, "main"), 2);
}

#[tokio::test]
async fn the_death_of_its_runner_is_told_to_the_chat_and_the_command_is_not_repeated() {
    let (world, telegram) = (World::new().await, Telegram::start().await.unwrap());
    world.configure(telegram.config());
    world.model.script("main", [in_background(UNTIL_GO), say("Building."), say("It was cut off.")]);
    let baton = world.up().await;
    telegram.say("Build.");
    until("the build", || telegram.texts() == ["Building."] && !world.read("main/ran").is_empty()).await;
    baton.restart().await;
    until("the news", || telegram.texts().contains(&"It was cut off.".to_owned())).await;
    assert_has(last_prompt(&world, "main").fresh_text(), &["background command has ended", "interrupted"]);
    assert_eq!(world.read("main/ran"), "once\n");
}

#[tokio::test]
async fn an_exit_during_the_turn_is_read_in_that_turn() {
    let world = World::new().await;
    world.model.script("main", [in_background("echo built-$((6*7)); exit 3"), exec("sleep 2"), say("It failed.")]);
    world.up().await;
    assert_eq!(world.client.ask("Build.").await, "It failed.");
    assert_has(last_prompt(&world, "main").text(), &["built-42", "[exit code 3]"]);
}

#[tokio::test]
async fn a_server_does_not_hold_up_a_shutdown() {
    let world = World::new().await;
    world.model.script("main", [in_background(HOLD), say("Serving.")]);
    let baton = world.up().await;
    world.client.ask("Serve.").await;
    let process = held_process(&world, "main").await;
    assert!(baton.stop().await.success());
    gone(process).await;
}
