//! What is particular to Discord.

use baton_proto::v1::ChannelHealth;
use baton_testkit::{
    chat::Mishap,
    discord::{BOT, BOT_ROLE, CHANNEL, DIRECT, FORUM_POST, GUILD, OTHER_CHANNEL, OWNER, TEAM_ROLE},
    model::{Gate, Reply},
    world::{eventually, until},
};
use serde_json::json;

use super::{assert_whole_report, bot_is, outbox, outbox_is_empty, posted, report, with_discord};
use crate::script::{assert_has, last_prompt};

#[tokio::test]
async fn heartbeats_go_on_through_a_slow_model_and_its_reply_pings_nobody() {
    let (world, discord) = with_discord().await;
    let gate = Gate::default();
    world.model.script("main", [Reply::text(format!("@everyone {}", report())).held_by(&gate)]);
    world.up().await;
    bot_is(&world, ChannelHealth::Connected).await;
    discord.say("Think hard.");
    until("typing", || discord.seen().typing.iter().any(|channel| channel == CHANNEL)).await;
    let beats = discord.seen().heartbeats;
    until("more heartbeats", || discord.seen().heartbeats >= beats + 2).await;
    gate.open();
    assert_whole_report(|| discord.texts()).await;
    let seen = discord.seen();
    assert!(seen.posts.iter().all(|post| !post.pings && post.text.matches("```").count() % 2 == 0));
    assert_eq!(seen.identifies, 1);
}

#[tokio::test]
async fn a_dropped_socket_is_resumed_and_a_dead_session_is_replaced() {
    let (world, discord) = with_discord().await;
    world.up().await;
    bot_is(&world, ChannelHealth::Connected).await;
    discord.drop_socket();
    discord.say("meanwhile");
    posted(|| discord.texts(), "Heard: meanwhile").await;
    assert_eq!((discord.seen().identifies, discord.seen().resumes), (1, 1));

    discord.end_session();
    until("a new session", || discord.seen().identifies == 2).await;
    discord.say("afresh");
    posted(|| discord.texts(), "Heard: afresh").await;
    assert_eq!(discord.texts().len(), 2);
}

#[tokio::test]
async fn a_session_whose_resumes_are_closed_is_replaced_also_after_a_restart() {
    for (code, restart, most_resumes) in [(4003, false, 1), (4000, true, 4)] {
        let (world, discord) = with_discord().await;
        let baton = world.up().await;
        bot_is(&world, ChannelHealth::Connected).await;
        if restart {
            baton.kill();
        }
        discord.refuse_resumes(code);
        if restart {
            baton.restart().await;
        }
        until("a new session", || discord.seen().identifies == 2).await;
        assert_eq!(discord.seen().resumes, most_resumes);
        discord.say("afresh");
        posted(|| discord.texts(), "Heard: afresh").await;
    }
}

#[tokio::test]
async fn a_rate_limit_outlasts_a_crash() {
    let (world, discord) = with_discord().await;
    let mut first = Some(Mishap::Answer(429, json!({"message": "You are being rate limited.", "retry_after": 3600})));
    discord.sabotage(move |_| first.take());
    let baton = world.up().await;
    bot_is(&world, ChannelHealth::Connected).await;
    discord.say("Hello.");
    let error = async || outbox(&world).await.pop().map(|post| post.error).filter(|error| error.contains("pause"));
    eventually("the reply to wait", error).await;
    baton.kill();
    baton.restart().await;
    discord.write(FORUM_POST, OWNER, "elsewhere");
    posted(|| discord.texts(), "elsewhere").await;
    assert_eq!((discord.seen().too_early, discord.texts().len()), (0, 1));
}

#[tokio::test]
async fn a_look_up_holds_up_only_its_own_channel_and_outlasts_the_session() {
    let (world, discord) = with_discord().await;
    discord.fail_lookups(&[FORUM_POST]);
    let baton = world.up().await;
    bot_is(&world, ChannelHealth::Connected).await;
    for (channel, text) in [(FORUM_POST, "first"), (FORUM_POST, "second"), (CHANNEL, "elsewhere")] {
        discord.write(channel, OWNER, text);
    }
    posted(|| discord.texts(), "Heard: elsewhere").await;
    assert!(baton.stop().await.success());
    discord.end_session();
    discord.fail_lookups(&[]);
    baton.restart().await;
    posted(|| discord.texts(), "Heard: second").await;
    assert_eq!(discord.texts(), ["Heard: elsewhere", "Heard: first", "Heard: second"]);
}

#[tokio::test]
async fn a_mention_of_the_bots_own_role_is_heard_also_in_a_resumed_session() {
    let (world, discord) = with_discord().await;
    world.configure(json!({"channels": {"discord": {"guilds": {GUILD: {"requireMention": true}}}}}));
    let baton = world.up().await;
    bot_is(&world, ChannelHealth::Connected).await;
    for word in ["new", "resumed"] {
        discord.say(&format!("<@&{TEAM_ROLE}> unheard"));
        discord.say(&format!("{word} <@&{BOT_ROLE}>"));
        posted(|| discord.texts(), &format!("Heard: {word}")).await;
        assert!(baton.stop().await.success());
        baton.restart().await;
    }
    assert_eq!((discord.texts().len(), discord.seen().identifies), (2, 1));
}

#[tokio::test]
async fn a_crash_after_discord_took_a_piece_repeats_nothing_and_misses_no_message() {
    let (world, discord) = with_discord().await;
    world.model.script("main", [Reply::text(report()), Reply::text("Back again.")]);
    let mut requests = 0;
    discord.sabotage(move |_| {
        requests += 1;
        (requests == 3).then_some(Mishap::LoseAnswer)
    });
    let baton = world.up().await;
    bot_is(&world, ChannelHealth::Connected).await;
    discord.say("Report.");
    until("the third piece", || discord.texts().len() == 3).await;
    baton.kill();
    discord.say("Are you there?");
    baton.restart().await;
    posted(|| discord.texts(), "Back again.").await;
    assert_whole_report(|| discord.texts()).await;
    assert_eq!((discord.seen().repeats, discord.seen().identifies), (1, 1));
}

#[tokio::test]
async fn rate_limits_and_outages_are_waited_out() {
    let (world, discord) = with_discord().await;
    world.model.script("main", [Reply::text(report())]);
    let mut mishaps = [
        None,
        Some(Mishap::Answer(
            429,
            json!({"message": "You are being rate limited.", "retry_after": 0.3, "global": true}),
        )),
        Some(Mishap::Answer(502, json!("Bad Gateway"))),
    ]
    .into_iter();
    discord.sabotage(move |_| mishaps.next().flatten());
    world.up().await;
    bot_is(&world, ChannelHealth::Connected).await;
    discord.say("Report.");
    assert_whole_report(|| discord.texts()).await;
    outbox_is_empty(&world).await;
}

#[tokio::test]
async fn only_allowed_people_in_allowed_channels_are_heard() {
    let (world, discord) = with_discord().await;
    let guild = json!({"requireMention": true, "users": [OWNER], "channels": {CHANNEL: {}}});
    world.configure(json!({"channels": {"discord": {"guilds": {GUILD: guild}}}}));
    world.up().await;
    bot_is(&world, ChannelHealth::Connected).await;
    discord.write(CHANNEL, OWNER, "chatter");
    discord.write(CHANNEL, "777", &format!("<@{BOT}> unheard"));
    discord.write(OTHER_CHANNEL, OWNER, &format!("<@{BOT}> unheard"));
    discord.write(DIRECT, "777", "unheard");
    discord.write(CHANNEL, OWNER, &format!("public <@{BOT}>"));
    posted(|| discord.texts(), "Heard: public").await;
    discord.say("/stop");
    posted(|| discord.texts(), "Nothing is running.").await;
    discord.write(DIRECT, OWNER, "private");
    posted(|| discord.texts(), "Heard: private").await;
    assert_eq!(
        discord.seen().posts.iter().map(|post| post.channel.as_str()).collect::<Vec<_>>(),
        [CHANNEL, CHANNEL, DIRECT]
    );
    assert!(world.model.all_prompts().iter().all(|prompt| !prompt.text().contains("unheard")));
}

#[tokio::test]
async fn only_a_channel_that_no_event_has_told_of_is_looked_up() {
    let (world, discord) = with_discord().await;
    world.up().await;
    bot_is(&world, ChannelHealth::Connected).await;
    for (channel, text) in [(CHANNEL, "one"), (FORUM_POST, "two"), (FORUM_POST, "three")] {
        discord.write(channel, OWNER, text);
        posted(|| discord.texts(), text).await;
    }
    assert_eq!(discord.seen().lookups, [FORUM_POST]);
}

#[tokio::test]
async fn a_forwarded_message_is_read_and_is_no_command() {
    let (world, discord) = with_discord().await;
    world.up().await;
    bot_is(&world, ChannelHealth::Connected).await;
    discord.forward("/stop");
    posted(|| discord.texts(), "Heard:").await;
    assert_has(last_prompt(&world, "main").fresh_text(), &["[Forwarded", "/stop"]);
}

#[tokio::test]
async fn a_missing_intent_or_a_bad_token_stops_the_bot_and_names_the_remedy() {
    let (world, discord) = with_discord().await;
    discord.withhold_intent();
    world.up().await;
    assert!(bot_is(&world, ChannelHealth::Stopped).await.error.contains("Message Content Intent"));
    world.configure(json!({"channels": {"discord": {"token": "mistyped"}}}));
    until("the token to be refused", || world.logs().contains("Reset Token")).await;
    assert_eq!(discord.seen().identifies, 1);
}
