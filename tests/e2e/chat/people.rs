//! Owners, members and guests: rights follow the writer of each request, and all that the request starts.

use baton_testkit::{
    model::{Gate, Reply},
    telegram::{Incoming, OWNER, Telegram},
    world::{World, until},
};
use serde_json::{Value, json};

use super::{posted, settle, with_telegram};
use crate::script::{assert_has, exec, last_prompt, say, send_to_coder, spawn};

const GUEST: i64 = 777;
const GROUP: i64 = -1;

/// A world in which both agents have notes on their owner.
async fn with_notes(settings: Value) -> (World, Telegram) {
    let (world, telegram) = with_telegram().await;
    world.configure(settings);
    for agent in ["main", "coder"] {
        world.write(&format!("{agent}/USER.md"), "owners-profile");
        world.write(&format!("{agent}/notes.txt"), "owners-notes");
    }
    (world, telegram)
}

/// Writes in a chat, and waits until all that this causes is over.
async fn write((world, telegram): &(World, Telegram), sender: i64, chat: i64, text: &str) {
    telegram.write(Incoming::text(text).by(sender).in_chat(chat));
    settle(world, telegram).await;
}

fn read_notes() -> Reply {
    Reply::call("read", json!({"path": "notes.txt"}))
}

#[tokio::test]
async fn in_one_group_each_writer_has_their_own_rights_down_to_what_they_delegate() {
    let rig = with_notes(json!({})).await;
    let world = &rig.0;
    world.up().await;
    let delegate = async |sender, chat| {
        world.model.script("main", [send_to_coder("Look."), say("Done.")]);
        world.model.script("coder", [read_notes(), say("Looked.")]);
        write(&rig, sender, chat, "Go.").await;
        let (main, coder) = (last_prompt(world, "main"), last_prompt(world, "coder"));
        let has_profile = [&main, &coder].map(|prompt| prompt.system.contains("owners-profile"));
        (has_profile, coder.text().contains("owners-notes"))
    };
    assert_eq!(delegate(OWNER, OWNER).await, ([true, true], true));
    assert_eq!(delegate(OWNER, GROUP).await, ([false, false], true));
    assert_eq!(delegate(GUEST, GROUP).await, ([false, false], false));
    assert_has(last_prompt(world, "main").text(), &["User 777 (id 777) (guest)"]);
    assert_eq!(delegate(OWNER, GROUP).await, ([false, false], true));
}

#[tokio::test]
async fn a_listed_group_and_a_trusting_agent_make_members() {
    let listed = json!({"channels": {"telegram": {"groups": {"-1": {}}}}});
    for settings in [listed, json!({"agents": {"defaults": {"guests": "trusted"}}})] {
        let rig = with_notes(settings).await;
        rig.0.model.script("main", [read_notes(), say("Done.")]);
        rig.0.up().await;
        write(&rig, GUEST, GROUP, "Go.").await;
        assert_has(last_prompt(&rig.0, "main").fresh_text(), &["owners-notes"]);
    }
}

#[tokio::test]
async fn a_guest_neither_reads_steers_nor_stops_an_owners_child() {
    let (world, telegram) = with_notes(json!({"tools": {"sessions": {"visibility": "all"}}})).await;
    let gate = Gate::default();
    let reaching = Reply::calls([
        ("sessions_history", json!({"sessionKey": "a", "includeTools": true})),
        ("sessions_history", json!({"sessionKey": "agent:main:main"})),
        ("sessions_send", json!({"label": "a", "message": "guests-order", "timeoutSeconds": 0})),
        ("subagents", json!({"action": "steer", "target": "a", "message": "guests-order"})),
        ("subagents", json!({"action": "kill", "target": "a"})),
    ]);
    world.model.script("main", [spawn(&["a"], json!({})), say("Started."), reaching, say("Tried."), say("All done.")]);
    world.model.script("a", [read_notes(), say("Finished.").held_by(&gate)]);
    world.up().await;
    telegram.write(Incoming::text("Go.").in_chat(GROUP));
    posted(|| telegram.texts(), "Started.").await;
    until("the child's second call", || world.model.prompts("a").len() == 2).await;

    for (text, answer) in [
        ("Take over.", "Tried."),
        ("/subagents steer a guests-order", "does not exist"),
        ("/subagents kill all", "Nothing was stopped."),
        ("/stop", "Nothing of yours"),
        ("/new", "work for someone else"),
        ("/model mock/a", "a guest cannot change it"),
    ] {
        telegram.write(Incoming::text(text).by(GUEST).in_chat(GROUP));
        posted(|| telegram.texts(), answer).await;
    }
    let results = last_prompt(&world, "main").results();
    assert!(results.len() == 5 && results.iter().all(|result| result["error"].is_string()), "{results:?}");
    gate.open();
    posted(|| telegram.texts(), "All done.").await;
    assert_has(last_prompt(&world, "main").fresh_text(), &["Finished."]);
    assert_eq!(world.model.prompts("a").len(), 2);
}

#[tokio::test]
async fn a_chats_limit_on_tools_binds_children_and_cannot_be_steered_around() {
    let group = json!({"tools": {"deny": ["read"]}, "toolsBySender": {"id:555": {}}});
    let (world, telegram) = with_notes(json!({"channels": {"telegram": {"groups": {"-1": group}}}})).await;
    let gate = Gate::default();
    world.model.script("main", [spawn(&["a"], json!({})), say("Started."), say("First done.")]);
    world.model.script("a", [read_notes(), say("Finished.")]);
    world.up().await;
    telegram.write(Incoming::text("Go.").in_chat(GROUP));
    posted(|| telegram.texts(), "First done.").await;
    let child = last_prompt(&world, "a");
    assert!(!child.offers("read") && child.results()[0]["status"] == "forbidden", "{}", child.text());

    world.model.script("main", [spawn(&["b"], json!({})), say("Begun."), say("Second done.")]);
    world.model.script("b", [say("Finished.").held_by(&gate)]);
    telegram.write(Incoming::text("Go.").by(555).in_chat(GROUP));
    posted(|| telegram.texts(), "Begun.").await;
    telegram.write(Incoming::text("/subagents steer b Read the notes.").in_chat(GROUP));
    posted(|| telegram.texts(), "more rights").await;
    gate.open();
    posted(|| telegram.texts(), "Second done.").await;
    assert!(last_prompt(&world, "b").offers("read"));
}

#[tokio::test]
async fn a_guest_stays_out_of_the_main_session_and_is_told_who_can_approve() {
    let open = json!({"dmPolicy": "open", "allowFrom": [OWNER, "*"]});
    let settings =
        json!({"channels": {"telegram": open}, "session": {"dmScope": "main"}, "tools": {"exec": {"ask": "always"}}});
    let rig = with_notes(settings).await;
    let (world, telegram) = &rig;
    world.model.script("main", [say("Noted."), exec("true")]);
    world.up().await;
    write(&rig, OWNER, OWNER, "owners-diary").await;
    telegram.write(Incoming::text("Run it.").by(GUEST));
    let request = posted(|| telegram.texts(), "baton approvals approve").await;
    let prompt = last_prompt(world, "main");
    assert!(!format!("{}{}", prompt.system, prompt.text()).contains("owners-") && !request.contains("/approve"));

    telegram.write(Incoming::text(&format!("/approve {}", request.rsplit(' ').next().unwrap())).by(GUEST));
    posted(|| telegram.texts(), "cannot answer approvals").await;
    assert_eq!(world.model.prompts("main").len(), 2);
}

#[tokio::test]
async fn commands_allow_from_covers_batons_commands_and_skills() {
    let rig = with_notes(json!({"commands": {"allowFrom": {"telegram": [OWNER]}}})).await;
    rig.0.up().await;
    for (sender, text) in [(GUEST, "/new"), (GUEST, "/delegation now"), (GUEST, "hello"), (OWNER, "/new")] {
        write(&rig, sender, GROUP, text).await;
    }
    let refusal = "You cannot use commands here (commands.allowFrom).";
    assert_eq!(rig.1.texts(), [refusal, refusal, "Heard: hello", "Started a fresh conversation."]);
}
