//! A row that cannot be read is kept and holds up nothing else, retention spares conversations, and a runner
//! needs its disk.

use std::time::Duration;

use baton_proto::v1::{DeliveryStatus, GetSessionRequest, ListDeliveriesRequest, RunStatus};
use baton_testkit::{
    postgres::psql,
    world::{World, eventually, http, until},
};
use rusqlite::OptionalExtension;
use serde_json::json;

use crate::{
    script::*,
    upgrade::{Backend, requests_of, said_in, world_of},
};

/// Runs a statement on the world's database, and returns the number that it gives, or zero.
fn sql(world: &World, statement: &str) -> i64 {
    if let Some(server) = world.postgres() {
        return psql(&server.url(), statement).parse().unwrap_or(0);
    }
    let database = rusqlite::Connection::open(world.path("state/baton.db")).unwrap();
    database.busy_timeout(Duration::from_secs(60)).unwrap();
    database.query_row(statement, [], |row| row.get(0)).optional().unwrap().unwrap_or(0)
}

fn cut_off(world: &World, table: &str, condition: &str) {
    sql(world, &format!("UPDATE {table} SET doc = substr(doc, 1, 20) WHERE {condition}"));
}

async fn assert_failed(world: &World, session: &str) {
    let run = requests_of(world, session).await.remove(0);
    assert!(run.status() == RunStatus::Error && run.error.contains("damaged"), "{run:?}");
}

#[tokio::test]
async fn damaged_rows_fail_their_own_runs_and_no_others() {
    for backend in [Backend::Sqlite, Backend::Postgres] {
        let Some((mut world, telegram)) = world_of("format-1", backend).await else { return };
        // A parent that a sound child will wake, a child whose parent waits for it, a session, and a reply.
        cut_off(&world, "entries", "session = 'agent:main:batch' AND seq = 0");
        cut_off(&world, "runs", "session LIKE 'agent:coder:%'");
        cut_off(&world, "sessions", "key = 'agent:main:command'");
        cut_off(&world, "outbox", "true");
        sql(&world, "UPDATE records SET doc = '[]' WHERE kind = 'skills' AND key = 'main'");
        world.set_env("BATON_RUNNER_SLOTS", "1");
        world.up().await;

        assert_has(said_in(&world, "debate").await, &["reply_skip"]);
        assert_has(said_in(&world, "send").await, &["damaged"]);
        assert_failed(&world, "batch").await;
        assert_failed(&world, "command").await;
        assert_eq!(times_asked(&world, "opus"), 1);
        for (session, message) in [("batch", "/new Hello."), ("command", "Hello."), ("new", "Hello.")] {
            assert_has(world.client.send(&format!("agent:main:{session}"), message).await.reply, &["Hello."]);
        }

        telegram.write(baton_testkit::telegram::Incoming::text("behind-it").by(4242).in_chat(4242));
        until("the next reply", || telegram.texts().concat().contains("behind-it")).await;
        let listed = world.client.grpc().list_deliveries(ListDeliveriesRequest::default()).await.unwrap().into_inner();
        assert_eq!(listed.deliveries[0].status(), DeliveryStatus::Failed);

        assert_has(
            world.logs(),
            &["message 0 of agent:main:batch is damaged", "session agent:main:command is damaged"],
        );
        let kept = |table| sql(&world, &format!("SELECT COUNT(*) FROM {table} WHERE length(doc) = 20"));
        assert_eq!(["entries", "outbox", "damaged"].map(kept), [1, 1, 2]);
    }
}

#[tokio::test]
async fn a_damaged_message_in_an_inbox_or_root_of_a_tree_is_set_aside() {
    let (world, telegram) = world_of("format-1-waits", Backend::Sqlite).await.unwrap();
    cut_off(&world, "letters", "CAST(doc AS TEXT) LIKE '%queued-text%'");
    cut_off(&world, "runs", "session = 'agent:main:lane' OR queue_rank IS NOT NULL");
    world.up().await;

    assert_has(said_in(&world, "steered").await, &["steer-text", "A message was lost here"]);
    assert_failed(&world, "lane").await;
    until("the chat to be told", || telegram.texts().concat().contains("damaged")).await;
    until("every run to end", || sql(&world, "SELECT COUNT(*) FROM runs WHERE ended_at IS NULL") == 0).await;
}

#[tokio::test]
async fn an_idle_conversation_is_removed_only_if_retention_days_is_set() {
    let (world, _telegram) = world_of("format-1-waits", Backend::Sqlite).await.unwrap();
    world.configure(json!({"session": null}));
    let long_ago = "CAST(json_set(CAST(doc AS TEXT), '$.updated', 1) AS BLOB)";
    sql(&world, &format!("UPDATE sessions SET updated_at = 1, doc = {long_ago} WHERE pinned = 0"));
    let exists = async || {
        let request = GetSessionRequest { session_key: "agent:main:reset".into() };
        world.client.grpc().get_session(request).await.is_ok()
    };
    let is_logged =
        |key: &str| world.logs().lines().any(|line| line.contains("retention removed") && line.contains(key));

    let baton = world.up().await;
    until("the unnamed session to go", || is_logged("agent:main:openai:")).await;
    assert!(exists().await);

    world.configure(json!({"session": {"retentionDays": 90}}));
    baton.restart().await;
    until("the conversation to go", || is_logged("agent:main:reset")).await;
    assert!(!exists().await);
}

#[tokio::test]
async fn a_runner_is_ready_only_while_it_can_write_its_workspaces() {
    let mut world = World::new().await;
    let runner = world.cluster(1, 1).await.runners.remove(0);
    let is_ready = async || http().get(format!("{}/readyz", runner.url())).send().await.unwrap().status().is_success();

    // Not even root can make a folder below a file.
    let obstacle = world.write("volume", "");
    world.configure(json!({"agents": {"entries": {"coder": {"workspace": obstacle.join("coder")}}}}));
    eventually("the runner to notice", async || (!is_ready().await).then_some(())).await;
    assert_has(runner.log(), &["the workspace of coder", "cannot be written"]);
    std::fs::remove_file(obstacle).unwrap();
    runner.ready().await;
}
