//! Jobs and the heartbeat.

use baton_testkit::{
    model::Reply,
    world::{World, eventually, until},
};
use serde_json::{Value, json};

use super::{json_of, with_telegram};
use crate::script::{assert_has, hang, in_repository, last_prompt, reconfigure, refuse, result_of, say, spawn};

fn add(schedule: Value) -> Value {
    json!({"action": "add", "job": {"name": "tea", "schedule": schedule, "payload": {"message": "job-message"}}})
}

/// Has `main` make a job when it is told "Set it.", and do `work` when that fires.
fn sets(world: &World, schedule: Value, work: impl Fn() -> Reply + Send + Sync + 'static) {
    world.model.on("main", move |prompt| match prompt.fresh_text() {
        _ if !prompt.results().is_empty() => say("Set."),
        text if text.contains("job-message") => work(),
        text if text.contains("Set it.") => Reply::call("cron", add(schedule.clone())),
        _ => say("Heard."),
    });
}

async fn history_has(world: &World, status: &str) -> Value {
    let has = |job: &Value| job["history"].as_array().is_some_and(|all| all.iter().any(|it| it["status"] == status));
    eventually(status, async || json_of(world, &["cron"]).await.get(0).cloned().filter(has)).await
}

#[tokio::test]
async fn a_reminder_outlives_a_crash_comes_once_and_is_noted_in_its_conversation() {
    for on_postgres in [false, true] {
        let (mut world, telegram) = with_telegram().await;
        if on_postgres && world.use_postgres().await.is_none() {
            return;
        }
        sets(&world, json!({"kind": "at", "at": "3s"}), || say("Tea is ready."));
        let baton = world.up().await;
        telegram.say("Set it.");
        until("the job", || telegram.texts() == ["Set."]).await;
        baton.restart().await;
        until("the reminder", || telegram.texts().concat().contains("Tea is ready.")).await;
        telegram.say("Which tea?");
        until("the answer", || telegram.texts().concat().contains("Heard.")).await;
        assert_has(last_prompt(&world, "main").text(), &["Tea is ready.", "already seen"]);
        assert_eq!(telegram.texts().concat().matches("Tea is ready.").count(), 1);
        assert_eq!(json_of(&world, &["cron"]).await, json!([]));
    }
}

#[tokio::test]
async fn a_bad_schedule_is_refused_with_its_remedy_and_a_good_one_shows_its_times() {
    let world = World::new().await;
    let _baton = world.up().await;
    for (schedule, words) in [
        (json!({"kind": "cron", "expr": "61 * * * *"}), "0 7 * * 1-5"),
        (json!({"kind": "cron", "expr": "0 0 31 2 *"}), "never fires"),
        (json!({"kind": "cron", "expr": "0 7 * * *", "tz": "Mars/Olympus"}), "Europe/Lisbon"),
        (json!({"kind": "at", "at": "2001-01-01T00:00:00Z"}), "in the past"),
        (json!({"kind": "every", "everyMs": 60}), "once a second"),
        (json!({"kind": "on-exit"}), "at, every or cron"),
    ] {
        assert_has(result_of(&world, "automations", add(schedule)).await["error"].take(), &[words]);
    }
    let weekly = add(json!({"kind": "cron", "expr": "30 7 * * 1", "tz": "Asia/Tokyo", "at": "", "everyMs": 0}));
    let made = result_of(&world, "automations", weekly.clone()).await;
    assert_has(&made["next"][2], &["Mon ", "07:30 Asia/Tokyo"]);
    assert_eq!(result_of(&world, "automations", weekly).await["id"], made["id"]);
    let paused =
        world.client.invoke("cron", json!({"action": "update", "jobId": "tea", "patch": {"enabled": false}})).await;
    assert_eq!((&paused["enabled"], &paused["next"]), (&json!(false), &json!([])));
    reconfigure(&world, json!({"tools": {"deny": ["cron"]}})).await;
    assert_eq!(result_of(&world, "automations", json!({"action": "list"})).await["status"], "forbidden");
}

#[tokio::test]
async fn a_job_at_work_skips_its_next_time_and_stop_reaches_it() {
    let (world, telegram) = with_telegram().await;
    sets(&world, json!({"everyMs": 1000}), hang);
    let _baton = world.up().await;
    telegram.say("Set it.");
    assert_has(history_has(&world, "skipped").await, &["still at work"]);
    telegram.say("/stop");
    history_has(&world, "cancelled").await;
}

#[tokio::test]
async fn ten_failures_pause_a_job_and_its_runs_make_no_jobs() {
    let (world, telegram) = with_telegram().await;
    sets(&world, json!({"everyMs": 1000}), refuse);
    let _baton = world.up().await;
    telegram.say("Set it.");
    until("the pause", || telegram.texts().concat().contains("10 times in a row")).await;
    assert_has(&telegram.texts()[1], &["tea", "retired"]);
    world.model.on("main", |prompt| match prompt.results().pop() {
        Some(result) => say(result.to_string()),
        None => Reply::call("automations", add(json!({"everyMs": 5000}))),
    });
    telegram.say("/continue");
    until("the refusal", || telegram.texts().concat().contains("makes and changes no jobs")).await;
    let jobs = json_of(&world, &["cron"]).await;
    assert_eq!((jobs.as_array().unwrap().len(), &jobs[0]["enabled"]), (1, &Value::Null));
}

#[tokio::test]
async fn a_job_stops_when_its_maker_is_shut_out() {
    let (world, telegram) = with_telegram().await;
    sets(&world, json!({"everyMs": 3_600_000}), || say("Private things."));
    let _baton = world.up().await;
    telegram.say("Set it.");
    until("the job", || telegram.texts() == ["Set."]).await;
    reconfigure(&world, json!({"channels": {"telegram": {"dmPolicy": "allowlist", "allowFrom": ["1"]}}})).await;
    assert_has(json_of(&world, &["cron", "run", "tea"]).await, &["no longer has the rights"]);
    assert_eq!((world.model.prompts("main").len(), telegram.texts().len()), (2, 1));
}

#[tokio::test]
async fn a_heartbeat_costs_nothing_when_empty_and_leaves_no_trace_when_quiet() {
    let (world, telegram) = with_telegram().await;
    world.configure(json!({"agents": {"defaults": {"heartbeat": {"every": "1s"}}}}));
    world.write("main/HEARTBEAT.md", "# Checklist\n<!-- Add\ntasks. -->\n- [ ]\n");
    world.model.script("main", [say("All is well. HEARTBEAT_OK"), say("The disk is full."), hang()]);
    let _baton = world.up().await;
    assert_has(history_has(&world, "skipped").await, &["HEARTBEAT.md is empty"]);
    assert!(world.model.prompts("main").is_empty());
    world.write("main/HEARTBEAT.md", "- Look at the disk.\n");
    until("the alert", || telegram.texts() == ["The disk is full."]).await;
    let second = world.model.prompts("main")[1].text();
    assert_eq!((second.matches("Look at the disk.").count(), second.contains("All is well")), (1, false));
    reconfigure(&world, json!({"agents": {"defaults": {"heartbeat": null}}})).await;
    eventually("the job to go", async || (json_of(&world, &["cron"]).await == json!([])).then_some(())).await;
}

#[tokio::test]
async fn the_briefing_example_fans_out_and_posts_once() {
    let (world, telegram) = with_telegram().await;
    let example = in_repository("examples/briefing");
    let checked = world.run(&["check", "--config", example.join("baton.json").to_str().unwrap()]).await;
    assert!(checked.code == Some(0) && !checked.stdout.contains("not supported"), "{checked:?}");
    world.configure(json!({"agents": {"entries": {"main": {"workspace": example.join("workspace")}}}}));
    world.model.script("main", [spawn(&["a", "b"], json!({})), say("I have started both."), say("Stand-up at 09:30.")]);
    world.model.script("a", [say("Stand-up.")]);
    world.model.script("b", [say("The domain.")]);
    let _baton = world.up().await;
    let readme = std::fs::read_to_string(example.join("README.md")).unwrap();
    for line in readme.lines().filter_map(|line| line.strip_prefix("baton cron ")) {
        let words = shlex::split(line).unwrap();
        let outcome = world.run(&Vec::from_iter(["cron"].into_iter().chain(words.iter().map(String::as_str)))).await;
        assert_has(outcome.stdout + &outcome.stderr, &["07:00", "the owner"]);
    }
    until("the briefing", || !telegram.texts().is_empty()).await;
    assert_eq!(telegram.texts(), ["Stand-up at 09:30."]);
    assert_has(last_prompt(&world, "main").text(), &["Label `calendar`", "The domain."]);
}
