//! Telegram, Discord and Slack: whole replies, in the right place, to the right people, whatever dies on the way.

mod access;
mod conversation;
mod delivery;
mod discord;
mod files;
mod people;
mod slack;
mod telegram;
mod threads;

use baton_proto::v1::{Channel, ChannelHealth, Delivery, ListChannelsRequest, ListDeliveriesRequest};
use baton_testkit::{
    discord::Discord,
    model::Reply,
    telegram::Telegram,
    world::{World, eventually, until},
};

const REPORT_LINES: usize = 400;

/// A world with a Telegram bot, in which `main` answers every message with "Heard: " and its last word.
async fn with_telegram() -> (World, Telegram) {
    let (world, telegram) = (echoing_world().await, Telegram::start().await.unwrap());
    world.configure(telegram.config());
    (world, telegram)
}

/// The same with a Discord bot.
async fn with_discord() -> (World, Discord) {
    let (world, discord) = (echoing_world().await, Discord::start().await.unwrap());
    world.configure(discord.config());
    (world, discord)
}

async fn echoing_world() -> World {
    let world = World::new().await;
    world.model.on("main", |prompt| Reply::text(format!("Heard: {}", last_word(&prompt.fresh_text()))));
    world
}

fn last_word(text: &str) -> &str {
    text.split_whitespace().last().unwrap_or_default()
}

/// Waits for a post that has `wanted` in it.
async fn posted(texts: impl Fn() -> Vec<String>, wanted: &str) -> String {
    eventually(wanted, async || texts().into_iter().find(|text| text.contains(wanted))).await
}

/// A reply of several messages on either platform, most of it one code block.
fn report() -> String {
    let lines: String = (0..REPORT_LINES).map(|n| format!("let item{n}: Vec<u8> = a & b; // 中文 🌉\n")).collect();
    format!("Found:\n```rust\n{lines}```\nThe end.")
}

/// Waits for the report's end, and checks that each line came once and in order.
async fn assert_whole_report(texts: impl Fn() -> Vec<String>) {
    posted(&texts, "The end.").await;
    let all = texts().join("\n");
    let numbers =
        all.lines().filter_map(|line| line.strip_prefix("let item")?.strip_suffix(": Vec<u8> = a & b; // 中文 🌉"));
    assert_eq!(numbers.map(|n| n.parse().unwrap()).collect::<Vec<usize>>(), Vec::from_iter(0..REPORT_LINES));
}

/// Waits until the first bot has this health.
async fn bot_is(world: &World, health: ChannelHealth) -> Channel {
    eventually(health.as_str_name(), async || {
        let channels = world.client.grpc().list_channels(ListChannelsRequest {}).await.ok()?.into_inner().channels;
        channels.into_iter().next().filter(|channel| channel.health() == health)
    })
    .await
}

async fn outbox(world: &World) -> Vec<Delivery> {
    world.client.grpc().list_deliveries(ListDeliveriesRequest::default()).await.unwrap().into_inner().deliveries
}

/// Waits until all that was posted has been acknowledged.
async fn outbox_is_empty(world: &World) {
    eventually("an empty outbox", async || outbox(world).await.is_empty().then_some(())).await;
}

/// Waits until the bot has taken every message and has nothing more to say.
async fn settle(world: &World, telegram: &Telegram) {
    until("every update to be confirmed", || telegram.is_drained()).await;
    let live = baton_proto::v1::ListRunsRequest { live: true, ..Default::default() };
    eventually("every run to end", async || {
        world.client.grpc().list_runs(live.clone()).await.unwrap().into_inner().runs.is_empty().then_some(())
    })
    .await;
    outbox_is_empty(world).await;
}
