//! `docs/walkthrough.md`, step by step, with its own config. Only the two services' addresses are added.

use std::fs;

use baton_testkit::{
    model::Format,
    telegram::{Incoming, TOKEN, Telegram},
    world::{MODEL_KEY, World, eventually, until},
};
use serde_json::json;

use super::{json_of, output};
use crate::script::*;

#[tokio::test]
async fn the_walkthrough_leads_to_an_answer_on_telegram() {
    let (mut world, telegram) = (World::new().await, Telegram::start().await.unwrap());
    let manual = fs::read_to_string(in_repository("docs/walkthrough.md")).unwrap();
    let team = manual.split("```json5").nth(1).unwrap().split("```").next().unwrap();
    let (bot, url) = (&telegram.config()["channels"]["telegram"], world.model.base_url(Format::Anthropic));
    let team = team
        .replace("botToken:", &format!("apiRoot: {}, botToken:", bot["apiRoot"]))
        .replace("  tools:", &format!("models: {}, tools:", json!({"providers": {"anthropic": {"baseUrl": url}}})));
    world.write("home/my-project/NEWS", "Herons are counted now.");
    for name in ["BATON_CONFIG", "BATON_STATE_DIR"] {
        world.unset_env(name);
    }
    world.set_env("BATON_LISTEN", world.url().trim_start_matches("http://"));

    assert_has(output(&world, &["init"]).await, &[".baton/baton.json"]);
    world.write("home/.baton/.env", format!("TELEGRAM_BOT_TOKEN={TOKEN}\nANTHROPIC_API_KEY={MODEL_KEY}\n"));
    world.write("home/.baton/baton.json", team);
    let report = json_of(&world, &["check"]).await.to_string();
    let model = report.split("anthropic/").nth(1).unwrap().split('"').next().unwrap();
    world.model.on(model, |_| say("OK"));
    output(&world, &["check", "--live"]).await;
    world.model.on(model, |prompt| match (prompt.text().contains("Have the coder"), prompt.replies()) {
        (true, 0) => send_to_coder("What changed?"),
        (false, 0) => exec("cat NEWS"),
        _ => say(prompt.fresh_text()),
    });
    world.up().await;

    telegram.write(Incoming::text("Hello?").by(777));
    let code =
        eventually("a code", async || Some(json_of(&world, &["pairing"]).await[0]["code"].as_str()?.to_owned())).await;
    output(&world, &["pairing", "approve", &code]).await;
    telegram.write(Incoming::text("Have the coder tell me what changed this week.").by(777));
    until("the answer", || telegram.texts().concat().contains("Herons are counted now.")).await;
}
