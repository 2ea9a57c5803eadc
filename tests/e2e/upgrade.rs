//! A database that a release wrote, killed with work in flight, opens whole and finishes that work.
//!
//! `crates/store/tests/released/README.md` says what each database holds.

use baton_proto::v1::{
    ListApprovalsRequest, ListMessagesRequest, ListRunsRequest, ResolveApprovalRequest, Run, RunStatus, SendRequest,
};
use baton_testkit::{
    released,
    telegram::{Incoming, Telegram},
    world::{World, until},
};
use serde_json::json;

use crate::script::*;

const FORMATS: [&str; 3] = ["format-1", "format-2", "format-3"];

/// The owner of the bot in the databases.
const OWNER: i64 = 4242;

#[derive(Clone, Copy)]
pub enum Backend {
    Sqlite,
    Postgres,
}

/// A world with a released database, in which `main` repeats what is new to it. `None`: skip the test.
pub async fn world_of(name: &str, backend: Backend) -> Option<(World, Telegram)> {
    let (mut world, telegram) = (World::new().await, Telegram::start().await.unwrap());
    match backend {
        Backend::Sqlite => released::restore_sqlite(name, &world.path("state/baton.db")),
        Backend::Postgres => released::restore_postgres(name, &world.use_postgres().await?.url()),
    }
    world.configure(telegram.config());
    world.configure(json!({
        "session": {"retentionDays": 0},
        "channels": {"telegram": {"dmPolicy": "pairing", "allowFrom": [OWNER]}},
        "agents": {"defaults": {"subagents": {"maxConcurrent": 2}}},
    }));
    world.model.on("main", |prompt| say(format!("Seen: {}", prompt.fresh_text())));
    for model in ["coder", "opus", "a", "c"] {
        world.model.on(model, move |_| say(format!("{model}-again")));
    }
    world.model.on("b", |prompt| say(if prompt.text().contains("first-claim") { "REPLY_SKIP" } else { "b-again" }));
    Some((world, telegram))
}

/// Waits for the requests of a session to end, and returns them, oldest first.
pub async fn requests_of(world: &World, session: &str) -> Vec<Run> {
    let request = ListRunsRequest { session_key: format!("agent:main:{session}"), ..Default::default() };
    let mut runs = Vec::new();
    for run in world.client.grpc().list_runs(request).await.unwrap().into_inner().runs.iter().rev() {
        runs.push(ended(world, &run.run_id).await);
    }
    runs
}

/// All that the requests of a session said. The first must end well.
pub async fn said_in(world: &World, session: &str) -> String {
    let runs = requests_of(world, session).await;
    assert_eq!(runs[0].status(), RunStatus::Ok, "{runs:?}");
    runs.iter().flat_map(|run| run.replies.clone()).collect()
}

async fn delegations_go_on(name: &str, backend: Backend) {
    let Some((world, telegram)) = world_of(name, backend).await else { return };
    world.up().await;

    until("the unsent reply", || telegram.texts().concat().contains("unsent-reply")).await;
    assert_has(said_in(&world, "batch").await, &["early-result", "opus-again"]);
    assert_has(said_in(&world, "send").await, &["coder-again"]);
    assert_has(last_prompt(&world, "coder").fresh_text(), &["two"]);
    assert_has(said_in(&world, "command").await, &["interrupted"]);
    assert_has(said_in(&world, "debate").await, &["first-claim", "reply_skip"]);

    let mut grpc = world.client.grpc();
    let approval_id = grpc
        .list_approvals(ListApprovalsRequest::default())
        .await
        .unwrap()
        .into_inner()
        .approvals
        .remove(0)
        .approval_id;
    grpc.resolve_approval(ResolveApprovalRequest { approval_id, approve: true }).await.unwrap();
    said_in(&world, "approval").await;
    assert!(world.path("main/approved").exists());

    let (session_key, request_id) = ("agent:main:old".to_owned(), "first-request".to_owned());
    let repeat = SendRequest { session_key, request_id, message: "Hello.".into(), ..Default::default() };
    assert_eq!(grpc.send(repeat).await.unwrap().into_inner().reply, "old-reply 搜搜 \0 🌉");
    world.client.send("agent:main:old", "And then?").await;
    assert_has(last_prompt(&world, "main").text(), &["old-reply"]);

    telegram.write(Incoming::text("still-paired").by(777).in_chat(777));
    until("the paired sender's answer", || telegram.texts().concat().contains("still-paired")).await;
    assert!(!world.logs().contains("damaged"));
}

async fn waits_go_on(name: &str, backend: Backend) {
    let Some((world, telegram)) = world_of(&format!("{name}-waits"), backend).await else { return };
    world.up().await;

    assert_has(said_in(&world, "finally").await, &["tidy-result"]);
    assert_eq!(world.read("main/steps"), "second\n");
    assert_has(said_in(&world, "lane").await, &["b-again", "c-again"]);
    assert_has(said_in(&world, "backoff").await, &["Begin backoff."]);
    assert_has(said_in(&world, "steered").await, &["steer-text", "queued-text"]);
    assert_eq!(requests_of(&world, "cancelled").await[0].status(), RunStatus::Cancelled);
    until("the chat's answer", || telegram.texts().concat().contains("ready-text")).await;

    world.client.send("agent:main:reset", "And then?").await;
    let seen = last_prompt(&world, "main").text();
    assert!(seen.contains("After the reset.") && !seen.contains("Before the reset."), "{seen}");
    let request = ListMessagesRequest { session_key: "agent:main:reset".into(), ..Default::default() };
    assert_has(format!("{:?}", world.client.grpc().list_messages(request).await.unwrap()), &["Before the reset."]);

    telegram.write(Incoming::text("in-the-new-group").by(OWNER).in_chat(-1009));
    until("the group's answer", || telegram.texts().concat().contains("in-the-new-group")).await;
    assert_has(last_prompt(&world, "main").text(), &["Hello, group."]);

    // This reads the pairing request, whose code has lapsed by now.
    assert_eq!(world.run(&["pairing", "list"]).await.code, Some(0));
    assert!(!world.logs().contains("damaged"));
}

#[tokio::test]
async fn delegations_of_each_format_go_on_in_sqlite() {
    for format in FORMATS {
        delegations_go_on(format, Backend::Sqlite).await;
    }
}

#[tokio::test]
async fn delegations_of_each_format_go_on_in_postgres() {
    for format in FORMATS {
        delegations_go_on(format, Backend::Postgres).await;
    }
}

#[tokio::test]
async fn waits_of_each_format_go_on_in_sqlite() {
    for format in FORMATS {
        waits_go_on(format, Backend::Sqlite).await;
    }
}

#[tokio::test]
async fn waits_of_each_format_go_on_in_postgres() {
    for format in FORMATS {
        waits_go_on(format, Backend::Postgres).await;
    }
}
