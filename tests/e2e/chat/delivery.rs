//! The outbox and the bots' leases, on both databases.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};

use baton_proto::v1::{ChannelHealth, DeliveryStatus, RetryDeliveryRequest};
use baton_testkit::{
    chat::Mishap,
    model::Reply,
    telegram::{Incoming, OWNER, Telegram, flood_wait, refusal},
    world::{World, eventually, until},
};
use serde_json::json;

use super::{assert_whole_report, bot_is, outbox, posted, report, settle, with_telegram};

/// Lets two pieces through, and then answers that Telegram is down. Returns how many requests there have been.
fn go_down_after_two_pieces(telegram: &Telegram) -> Arc<AtomicUsize> {
    let requests = Arc::new(AtomicUsize::new(0));
    let counter = requests.clone();
    telegram.sabotage(move |_| (counter.fetch_add(1, Ordering::SeqCst) >= 2).then(|| refusal(502, "Bad Gateway")));
    requests
}

#[tokio::test]
async fn a_limited_chat_delays_no_other_and_keeps_its_order() {
    let (world, telegram) = with_telegram().await;
    telegram.sabotage(|request| (request["chat_id"] == OWNER).then(|| flood_wait(1)));
    world.up().await;
    for (text, waiting) in [("first", 1), ("second", 2)] {
        telegram.say(text);
        eventually("the reply to wait", async || (outbox(&world).await.len() == waiting).then_some(())).await;
    }
    telegram.write(Incoming::text("elsewhere").in_chat(-1));
    posted(|| telegram.texts(), "elsewhere").await;
    eventually("the reason", async || outbox(&world).await[0].error.contains("pause").then_some(())).await;
    telegram.sabotage(|_| None);
    settle(&world, &telegram).await;
    assert_eq!(telegram.texts(), ["Heard: elsewhere", "Heard: first", "Heard: second"]);
}

#[tokio::test]
async fn a_flood_wait_of_any_length_holds_for_every_topic_of_its_chat() {
    let (world, telegram) = with_telegram().await;
    let wait =
        json!({"ok": false, "error_code": 429, "description": "Too Many", "parameters": {"retry_after": 70_000}});
    let mut first = Some(Mishap::Answer(429, wait));
    telegram.sabotage(move |_| first.take());
    world.up().await;
    for (topic, waiting) in [(7, 1), (8, 2)] {
        telegram.write(Incoming::text("Hello.").in_chat(-1).in_topic(topic));
        let paused = async || outbox(&world).await.iter().filter(|post| post.error.contains("pause")).count();
        eventually("the reply to wait", async || (paused().await == waiting).then_some(())).await;
    }
    assert_eq!(telegram.texts(), [""; 0]);
}

#[tokio::test]
async fn a_flood_wait_outlasts_a_crash() {
    let (world, telegram) = with_telegram().await;
    let mut first = Some(flood_wait(3600));
    telegram.sabotage(move |_| first.take());
    let baton = world.up().await;
    telegram.say("Hello.");
    let error = async || outbox(&world).await.pop().map(|post| post.error).filter(|error| error.contains("pause"));
    eventually("the reply to wait", error).await;
    baton.kill();
    baton.restart().await;
    telegram.write(Incoming::text("elsewhere").in_chat(-1));
    posted(|| telegram.texts(), "elsewhere").await;
    assert_eq!((telegram.seen().too_early, telegram.texts().len()), (0, 1));
}

async fn a_refused_delivery_stays_visible_and_is_retried(world: World, telegram: Telegram) {
    world.model.script("main", [Reply::text(report()), Reply::text("Next.")]);
    telegram.sabotage(|request| {
        request["text"].as_str()?.contains("item200:").then(|| refusal(403, "Forbidden: bot was blocked by the user"))
    });
    world.up().await;
    telegram.say("Report.");
    let failed = eventually("the failure", async || {
        outbox(&world).await.pop().filter(|delivery| delivery.status() == DeliveryStatus::Failed)
    })
    .await;
    assert!(failed.error.contains("blocked") && failed.excerpt.starts_with("Found:"), "{failed:?}");
    assert_eq!((failed.address.as_str(), failed.pieces_sent as usize), ("telegram:default:42", telegram.texts().len()));
    telegram.say("Go on.");
    posted(|| telegram.texts(), "Next.").await;
    assert_eq!(bot_is(&world, ChannelHealth::Connected).await.failed_deliveries, 1);

    telegram.sabotage(|_| None);
    world.client.grpc().retry_delivery(RetryDeliveryRequest { delivery_id: failed.delivery_id }).await.unwrap();
    assert_whole_report(|| telegram.texts()).await;
    settle(&world, &telegram).await;
}

#[tokio::test]
async fn a_refused_delivery_stays_visible_and_is_retried_on_sqlite() {
    let (world, telegram) = with_telegram().await;
    a_refused_delivery_stays_visible_and_is_retried(world, telegram).await;
}

#[tokio::test]
async fn a_refused_delivery_stays_visible_and_is_retried_on_postgres() {
    let (mut world, telegram) = with_telegram().await;
    let Some(_postgres) = world.use_postgres().await else { return };
    a_refused_delivery_stays_visible_and_is_retried(world, telegram).await;
}

#[tokio::test]
async fn a_restart_in_the_middle_of_a_reply_goes_on_from_the_next_piece() {
    let (world, telegram) = with_telegram().await;
    world.model.script("main", [Reply::text(report())]);
    let requests = go_down_after_two_pieces(&telegram);
    let baton = world.up().await;
    telegram.say("Report.");
    until("the third piece", || requests.load(Ordering::SeqCst) > 2).await;
    baton.kill();
    telegram.sabotage(|_| None);
    baton.restart().await;
    assert_whole_report(|| telegram.texts()).await;
}

#[tokio::test]
async fn another_adapter_finishes_the_reply_of_one_that_was_killed() {
    let (mut world, telegram) = with_telegram().await;
    let Some(_postgres) = world.use_postgres().await else { return };
    world.model.script("main", [Reply::text(report()), Reply::text("Still here.")]);
    let requests = go_down_after_two_pieces(&telegram);
    let cluster = world.cluster(2, 1).await;
    let first = world.serve("channel-adapter").await;
    let holder = bot_is(&world, ChannelHealth::Connected).await.holder_id;
    world.serve("channel-adapter").await;
    telegram.say("Report.");
    until("the third piece", || requests.load(Ordering::SeqCst) > 2).await;
    assert_eq!(telegram.seen().conflicts, 0);
    first.kill();
    telegram.sabotage(|_| None);
    assert_whole_report(|| telegram.texts()).await;
    assert_ne!(bot_is(&world, ChannelHealth::Connected).await.holder_id, holder);

    for registry in &cluster.registries {
        registry.restart().await;
    }
    telegram.say("And now?");
    posted(|| telegram.texts(), "Still here.").await;
}

#[tokio::test]
async fn a_frozen_adapter_loses_its_bot_and_posts_nothing_when_it_wakes() {
    let (mut world, telegram) = with_telegram().await;
    world.model.script("main", [Reply::text(report())]);
    let requests = go_down_after_two_pieces(&telegram);
    world.cluster(1, 1).await;
    let first = world.serve("channel-adapter").await;
    telegram.say("Report.");
    until("the third piece", || requests.load(Ordering::SeqCst) > 2).await;
    first.freeze();
    world.serve("channel-adapter").await;
    telegram.sabotage(|_| None);
    posted(|| telegram.texts(), "The end.").await;
    first.thaw();
    until("the first adapter to let go", || first.log().contains("letting go")).await;
    assert!(first.stop().await.success());
    assert_whole_report(|| telegram.texts()).await;
}
