//! Children that have a thread of their own.

use baton_proto::v1::ChannelHealth;
use baton_testkit::{
    chat::Mishap,
    discord::{BOT, CHANNEL, FORUM, FORUM_POST, OWNER},
    model::{Gate, Reply},
    telegram::{Incoming, Telegram, flood_wait, refusal},
    world::{World, eventually},
};
use serde_json::json;

use super::{bot_is, last_word, outbox, outbox_is_empty, posted, settle, with_discord, with_telegram};

/// `main` gives the coder a thread when it is told "spawn". Both answer with the last word that they hear.
fn script_a_thread(world: &World) {
    let spawn = json!({"task": "Say hello", "label": "Pairing", "agentId": "coder", "mode": "session", "thread": true});
    world.model.on("main", move |prompt| match last_word(&prompt.fresh_text()) {
        "spawn" => Reply::call("sessions_spawn", &spawn),
        _ if prompt.fresh()[0].text().contains("childSessionKey") => Reply::text("NO_REPLY"),
        word => Reply::text(format!("Main: {word}")),
    });
    world.model.on("coder", |prompt| Reply::text(format!("Coder: {}", last_word(&prompt.fresh_text()))));
}

fn topic_of(telegram: &Telegram, text: &str) -> Option<i64> {
    telegram.seen().posts.iter().find(|post| post.text.contains(text)).unwrap().topic
}

#[tokio::test]
async fn a_discord_thread_talks_to_its_child_without_a_mention() {
    let (world, discord) = with_discord().await;
    world.configure(json!({"channels": {"discord": {"groupPolicy": "open", "guilds": null}}}));
    script_a_thread(&world);
    let baton = world.up().await;
    bot_is(&world, ChannelHealth::Connected).await;
    discord.say(&format!("<@{BOT}> spawn"));
    posted(|| discord.texts(), "Coder: ").await;
    let thread = discord.seen().threads.pop().unwrap();
    assert_eq!((thread.parent.as_str(), thread.name.as_str()), (CHANNEL, "Pairing"));
    baton.restart().await;
    discord.write(&thread.id, OWNER, "rename");
    posted(|| discord.texts(), "Coder: rename").await;
    assert!(discord.seen().posts.iter().all(|post| post.text.starts_with("Coder") == (post.channel == thread.id)));
}

#[tokio::test]
async fn a_childs_reply_waits_for_its_topic() {
    let (mut world, telegram) = with_telegram().await;
    let _postgres = world.use_postgres().await;
    script_a_thread(&world);
    telegram.sabotage(|request| request["name"].is_string().then(|| flood_wait(1)));
    world.up().await;
    telegram.write(Incoming::text("spawn").in_chat(-1));
    eventually("the reply to wait", async || {
        outbox(&world).await.into_iter().find(|post| post.excerpt.contains("Coder"))
    })
    .await;
    telegram.sabotage(|_| None);
    settle(&world, &telegram).await;
    let topic = telegram.seen().topics[0].0;
    assert_eq!(topic_of(&telegram, "Coder: "), Some(topic));
    telegram.write(Incoming::text("again").in_chat(-1).in_topic(topic));
    posted(|| telegram.texts(), "Coder: again").await;
    assert_eq!(topic_of(&telegram, "Coder: again"), Some(topic));
}

#[tokio::test]
async fn where_no_topic_can_be_opened_the_child_answers_in_the_chat() {
    let (world, telegram) = with_telegram().await;
    script_a_thread(&world);
    let gate = Gate::default();
    world.model.script("coder", [Reply::text("Coder: hello").held_by(&gate)]);
    telegram.sabotage(|request| request["name"].is_string().then(|| refusal(400, "not a forum")));
    world.up().await;
    telegram.write(Incoming::text("spawn").in_chat(-1));
    posted(|| telegram.texts(), "not a forum").await;
    gate.open();
    settle(&world, &telegram).await;
    assert_eq!(topic_of(&telegram, "Coder: hello"), None);
}

#[tokio::test]
async fn a_result_for_the_channel_is_posted_once_in_each_place_that_exists() {
    for (opens, child_ends_first) in [(false, false), (false, true), (true, false), (true, true)] {
        let (world, telegram) = with_telegram().await;
        let spawn = json!({"task": "Work.", "agentId": "coder", "thread": true, "deliver": "channel"});
        world.model.script("main", [Reply::call("sessions_spawn", &spawn), Reply::text("Started.")]);
        let gate = Gate::default();
        world.model.script("coder", [Reply::text("The result.").held_by(&gate)]);
        telegram.sabotage(|request| request["name"].is_string().then(|| refusal(502, "Bad Gateway")));
        world.up().await;
        telegram.write(Incoming::text("Go.").in_chat(-1));
        let waiting = async |text| outbox(&world).await.into_iter().find(|post| post.excerpt == text);
        eventually("the reply to wait behind the topic", || waiting("Started.")).await;
        if child_ends_first {
            gate.open();
            eventually("the result to wait", || waiting("The result.")).await;
        }
        telegram.sabotage(move |request| (request["name"].is_string() && !opens).then(|| refusal(400, "no rights")));
        outbox_is_empty(&world).await;
        gate.open();
        settle(&world, &telegram).await;
        let results = telegram.seen().posts.into_iter().filter(|post| post.text == "The result.");
        let mut in_topic: Vec<_> = results.map(|post| post.topic.is_some()).collect();
        in_topic.sort();
        assert_eq!(in_topic, if opens { vec![false, true] } else { vec![false] }, "{child_ends_first}");
    }
}

#[tokio::test]
async fn with_thread_bindings_off_the_spawn_is_refused() {
    let (world, telegram) = with_telegram().await;
    world.configure(json!({"channels": {"telegram": {"threadBindings": {"enabled": false}}}}));
    script_a_thread(&world);
    world.up().await;
    telegram.write(Incoming::text("spawn").in_chat(-1));
    let result = world.model.asked("main", 2).await.unwrap()[1].results().remove(0);
    assert!(result["error"].as_str().unwrap().contains("mode: \"session\""), "{result}");
}

#[tokio::test]
async fn an_idle_or_old_topic_goes_back_to_the_chats_agent() {
    for limit in ["idleHours", "maxAgeHours"] {
        let (world, telegram) = with_telegram().await;
        world.configure(json!({"channels": {"telegram": {"threadBindings": {limit: 0.000_001}}}}));
        script_a_thread(&world);
        world.up().await;
        telegram.write(Incoming::text("spawn").in_chat(-1));
        settle(&world, &telegram).await;
        telegram.write(Incoming::text("late").in_chat(-1).in_topic(telegram.seen().topics[0].0));
        posted(|| telegram.texts(), "Main: late").await;
        posted(|| telegram.texts(), "no longer").await;
    }
}

#[tokio::test]
async fn a_thread_that_waits_keeps_its_order_and_holds_up_no_reply_in_its_channel() {
    let (world, discord) = with_discord().await;
    script_a_thread(&world);
    world.model.script("coder", [Reply::text("Coder: first"), Reply::text("Coder: second")]);
    discord.sabotage(|request| (request["content"] == "Coder: first").then(|| Mishap::Answer(502, json!({}))));
    world.up().await;
    bot_is(&world, ChannelHealth::Connected).await;
    let waits =
        async |text| eventually(text, async || outbox(&world).await.into_iter().find(|it| it.excerpt == text)).await;
    discord.say("spawn");
    waits("Coder: first").await;
    let thread = eventually("the thread", async || discord.seen().threads.pop()).await;
    discord.say("meanwhile");
    posted(|| discord.texts(), "Main: meanwhile").await;
    eventually("the opening to be stored", async || (outbox(&world).await.len() == 1).then_some(())).await;
    discord.write(&thread.id, OWNER, "more");
    waits("Coder: second").await;
    discord.sabotage(|_| None);
    posted(|| discord.texts(), "Coder: second").await;
    let in_thread = discord.seen().posts.into_iter().filter(|post| post.channel == thread.id).map(|post| post.text);
    assert_eq!(in_thread.collect::<Vec<_>>(), ["Coder: first", "Coder: second"]);
}

#[tokio::test]
async fn a_child_that_is_spawned_in_a_forum_gets_a_post_of_its_own() {
    let (world, discord) = with_discord().await;
    script_a_thread(&world);
    world.up().await;
    bot_is(&world, ChannelHealth::Connected).await;
    discord.write(FORUM_POST, OWNER, "spawn");
    posted(|| discord.texts(), "Coder: ").await;
    let seen = discord.seen();
    let reply = seen.posts.iter().find(|post| post.text.starts_with("Coder: ")).unwrap();
    assert_eq!((seen.threads[0].parent.as_str(), &reply.channel), (FORUM, &seen.threads[0].id));
}
