//! Usage, schedules, and the next prompt.

use baton_proto::v1::CreateJobRequest;
use baton_testkit::world::{MAIN, World};
use serde_json::json;

use super::{dashboard, inspect_all_ways};
use crate::script::*;

#[tokio::test]
async fn usage_adds_up_by_agent_and_model() {
    let world = World::new().await;
    world.model.script("main", [send_to_coder("Look."), say("Done.")].map(|it| it.tokens(1000, 500, 10).billed(0.01)));
    world.model.script("coder", [say("Seen.").tokens(2000, 0, 10).billed(0.1)]);
    world.up().await;
    world.client.ask("Go.").await;
    let Some(mut page) = dashboard(&world).await else { return };
    page.click("nav a", "Usage").await;
    page.sees(".tiles", "$0.1200").await;
    page.sees(".tiles", "25%").await;
    page.counts(".column i", 2).await;
    page.sees("td", "mock/coder").await;
    inspect_all_ways(&mut page, "usage").await;

    page.go(&format!("{}/#/sessions/{MAIN}", world.url())).await;
    page.click("button", "Next prompt").await;
    page.sees(".prompt summary", "sessions_spawn").await;
    page.sees(".prompt summary", "Seen.").await;
    inspect_all_ways(&mut page, "prompt").await;
}

#[tokio::test]
async fn a_job_is_run_and_paused_from_its_page() {
    let world = World::new().await;
    world.model.on("main", |_| say("Sunny."));
    world.up().await;
    let schedule = json!({"kind": "cron", "expr": "0 7 * * 1", "tz": "Asia/Tokyo"});
    let job = json!({"name": "Briefing", "schedule": schedule, "message": "Tell the weather."}).to_string();
    world.client.grpc().create_job(CreateJobRequest { job, ..Default::default() }).await.unwrap();
    let Some(mut page) = dashboard(&world).await else { return };
    page.click("nav a", "Schedules").await;
    page.click(".row", "Briefing").await;
    page.sees(".panel", "07:00 Asia/Tokyo").await;
    page.click("button", "Run now").await;
    page.sees("td .badge", "ok").await;
    inspect_all_ways(&mut page, "schedules").await;
    page.click("button", "Pause").await;
    page.sees(".row", "paused").await;
    page.click("td a", "").await;
    page.sees(".transcript", "Sunny.").await;
}
