//! What is particular to Telegram.

use baton_proto::v1::{ChannelHealth, GetSessionRequest};
use baton_testkit::{
    model::{Gate, Reply},
    telegram::{Incoming, OTHER_TOKEN, OWNER, TOKEN, USERNAME, refusal},
    world::{eventually, until},
};
use serde_json::json;

use super::{assert_whole_report, bot_is, outbox, posted, report, settle, with_telegram};
use crate::script::{assert_has, last_prompt};

#[tokio::test]
async fn a_long_reply_arrives_whole_and_rendered_in_its_topic() {
    let (world, telegram) = with_telegram().await;
    world.model.script("main", [Reply::text(report())]);
    world.up().await;
    telegram.write(Incoming::text("Report.").in_chat(-100).in_topic(55));
    assert_whole_report(|| telegram.texts()).await;
    for post in telegram.seen().posts {
        assert_eq!((post.chat, post.topic), (-100, Some(55)));
        assert!(post.source.contains("<pre><code class=\"language-rust\">"), "{}", post.source);
    }
    let session_key = "agent:main:telegram:group:-100:topic:55".to_owned();
    world.client.grpc().get_session(GetSessionRequest { session_key }).await.unwrap();
}

#[tokio::test]
async fn markup_that_telegram_refuses_is_sent_as_plain_text() {
    let (world, telegram) = with_telegram().await;
    telegram.sabotage(|request| request["parse_mode"].is_string().then(|| refusal(400, "can't parse entities")));
    world.up().await;
    telegram.say("**bold**");
    assert_eq!(posted(|| telegram.texts(), "Heard").await, "Heard: **bold**");
}

#[tokio::test]
async fn a_forwarded_message_is_read_and_is_no_command() {
    let (world, telegram) = with_telegram().await;
    world.up().await;
    let origin = json!({"type": "hidden_user", "date": 1, "sender_user_name": "Stranger"});
    telegram.write(Incoming::text("/new").with("forward_origin", origin));
    assert_eq!(posted(|| telegram.texts(), "").await, "Heard: /new");
    assert_has(last_prompt(&world, "main").fresh_text(), &["[Forwarded"]);
}

#[tokio::test]
async fn a_rich_message_is_read_and_an_unknown_one_gets_a_word() {
    let (world, telegram) = with_telegram().await;
    world.up().await;
    let list = json!({"type": "list", "items": [{"label": "•", "blocks": [{"type": "paragraph", "text": "quinces"}]}]});
    let blocks = json!([{"type": "heading", "size": 1, "text": "Errands"}, list]);
    telegram.write(Incoming::of("rich_message", json!({"blocks": blocks})));
    posted(|| telegram.texts(), "Heard: quinces").await;
    assert_has(last_prompt(&world, "main").fresh_text(), &["# Errands\n\n- quinces"]);
    telegram.write(Incoming::of("pinned_message", json!({})));
    telegram.write(Incoming::of("hologram", json!({})));
    settle(&world, &telegram).await;
    assert_eq!(telegram.texts().len(), 2);
    assert_has(&telegram.texts()[1], &["I cannot read"]);
}

#[tokio::test]
async fn a_repeated_update_is_answered_once() {
    let (world, telegram) = with_telegram().await;
    let baton = world.up().await;
    let sent = [telegram.write(Incoming::text("one")), telegram.write(Incoming::text("").with("sticker", json!({})))];
    settle(&world, &telegram).await;
    baton.restart().await;
    sent.into_iter().for_each(|message| drop(telegram.write(message)));
    settle(&world, &telegram).await;
    assert_eq!(telegram.texts().len(), 2, "{:?}", telegram.texts());
    assert_eq!(world.model.prompts("main").len(), 1);
}

#[tokio::test]
async fn each_bot_answers_its_own_chats_with_its_own_agent() {
    let (world, telegram) = with_telegram().await;
    world.model.script("coder", [Reply::text("Coder here.")]);
    world.up().await;
    bot_is(&world, ChannelHealth::Connected).await;
    world.configure(json!({
        "channels": {"telegram": {"accounts": {"work": {"botToken": OTHER_TOKEN}}}},
        "bindings": [{"agentId": "coder", "match": {"channel": "telegram", "accountId": "work"}}],
    }));
    telegram.write(Incoming::text("Hello.").to_bot(OTHER_TOKEN).with("message_id", 7.into()));
    posted(|| telegram.texts(), "Coder").await;
    telegram.write(Incoming::text("Hello.").with("message_id", 7.into()));
    settle(&world, &telegram).await;
    let posts: Vec<_> = telegram.seen().posts.into_iter().map(|post| (post.token, post.text)).collect();
    assert_eq!(posts, [(OTHER_TOKEN.into(), "Coder here.".into()), (TOKEN.into(), "Heard: Hello.".into())]);
    assert_eq!(telegram.seen().conflicts, 0, "a reload leaves an unchanged bot connected");
}

#[tokio::test]
async fn a_slow_model_shows_as_typing_and_in_the_status_but_not_in_the_health() {
    let (world, telegram) = with_telegram().await;
    let gate = Gate::default();
    world.model.script("main", [Reply::text("At last.").held_by(&gate)]);
    world.up().await;
    telegram.say("Think.");
    world.model.asked("main", 1).await.unwrap();
    until("typing", || telegram.seen().typing.contains(&OWNER)).await;
    telegram.say(&format!("/status@{USERNAME}"));
    posted(|| telegram.texts(), "waiting for model mock/main").await;
    assert_eq!(bot_is(&world, ChannelHealth::Connected).await.username, USERNAME);
    gate.open();
    posted(|| telegram.texts(), "At last.").await;
}

#[tokio::test]
async fn a_failed_run_and_an_unreadable_attachment_are_said_to_be_so() {
    let (world, telegram) = with_telegram().await;
    world.model.script("main", [Reply::error(400, "invalid_request_error", "no such dial")]);
    world.up().await;
    telegram.write(Incoming::text("Look at this.").with("photo", json!([{}])));
    posted(|| telegram.texts(), "no such dial").await;
    assert!(telegram.texts()[0].contains("cannot read a photo"), "{:?}", telegram.texts());
    assert!(world.model.prompts("main")[0].fresh_text().contains("a photo"));
}

#[tokio::test]
async fn the_menu_offers_commands_and_skills_by_names_that_work() {
    let (world, telegram) = with_telegram().await;
    world.write("main/skills/code-review/SKILL.md", "---\ndescription: Reviews code.\n---\nMind the gaps.");
    world.up().await;
    until("the menu", || {
        ["stop", "code_review"].iter().all(|name| telegram.seen().menu.iter().any(|item| item == name))
    })
    .await;
    telegram.say("/code_review now");
    assert!(world.model.asked("main", 1).await.unwrap()[0].text().contains("Mind the gaps."));
}

#[tokio::test]
async fn a_group_keeps_its_settings_and_its_session_when_it_gets_a_new_id() {
    let (world, telegram) = with_telegram().await;
    let groups = json!({"*": null, "-5": {"requireMention": false}});
    world.configure(json!({"channels": {"telegram": {"groupPolicy": "allowlist", "groups": groups}}}));
    let gate = Gate::default();
    world.model.script("main", [Reply::text("First.").held_by(&gate), Reply::text("Second.")]);
    world.up().await;
    telegram.write(Incoming::text("before").in_chat(-5));
    world.model.asked("main", 1).await.unwrap();
    telegram.migrate(-5, -1005);
    gate.open();
    posted(|| telegram.texts(), "First.").await;
    telegram.write(Incoming::text("after").in_chat(-1005));
    posted(|| telegram.texts(), "Second.").await;
    assert!(telegram.seen().posts.iter().all(|post| post.chat == -1005));
    assert!(world.model.prompts("main")[1].text().contains("before"));
}

#[tokio::test]
async fn a_group_that_gets_a_new_id_keeps_its_order_and_can_still_approve() {
    let (world, telegram) = with_telegram().await;
    world.configure(json!({"tools": {"exec": {"ask": "always"}}}));
    world.model.script("main", [Reply::call("exec", json!({"command": "true"})), Reply::text("Ran.")]);
    telegram.sabotage(|request| request["text"].as_str()?.contains("asks to run").then(|| refusal(502, "Down")));
    world.up().await;
    telegram.write(Incoming::text("Run it.").in_chat(-5));
    let question = eventually("the question", async || outbox(&world).await.pop()).await.excerpt;
    telegram.migrate(-5, -1005);
    telegram.write(Incoming::text(question.lines().find(|line| line.starts_with("/approve")).unwrap()).in_chat(-1005));
    eventually("the reply", async || outbox(&world).await.into_iter().find(|post| post.excerpt == "Ran.")).await;
    assert_eq!(telegram.texts(), [""; 0]);
    telegram.sabotage(|_| None);
    settle(&world, &telegram).await;
    assert_eq!((telegram.texts().first(), telegram.texts().len()), (Some(&question), 3));
}

#[tokio::test]
async fn a_skill_that_is_called_in_a_reply_gets_the_quoted_message() {
    let (world, telegram) = with_telegram().await;
    world.write("main/skills/translate/SKILL.md", "Into French.");
    world.up().await;
    let quoted = json!({"message_id": 1, "date": 0, "chat": {"id": OWNER, "type": "private"}, "text": "Good night"});
    telegram.write(Incoming::text("/translate").with("reply_to_message", quoted));
    let prompt = world.model.asked("main", 1).await.unwrap()[0].fresh_text();
    assert!(prompt.contains("Into French.") && prompt.contains("Good night"), "{prompt}");
}

#[tokio::test]
async fn a_bad_token_stops_the_bot_until_the_config_is_mended() {
    let (mut world, telegram) = with_telegram().await;
    world.set_env("RUST_LOG", "debug");
    world.configure(json!({"channels": {"telegram": {"botToken": "9:mistyped-token"}}}));
    world.up().await;
    assert!(bot_is(&world, ChannelHealth::Stopped).await.error.contains("@BotFather"));
    assert_eq!(world.client.ask("Still there?").await, "Heard: there?");
    world.configure(telegram.config());
    telegram.say("mended");
    posted(|| telegram.texts(), "Heard: mended").await;
    assert!(telegram.seen().unauthorized <= 2, "one getMe, and perhaps the menu");
    assert!(!world.logs().contains("mistyped-token") && !world.logs().contains(TOKEN));
}

#[tokio::test]
async fn an_api_callers_request_id_never_stands_for_a_chat_message() {
    let (world, telegram) = with_telegram().await;
    world.up().await;
    telegram.write(Incoming::text("first").with("message_id", json!(7001)));
    posted(|| telegram.texts(), "Heard: first").await;
    let runs = world.client.grpc().list_runs(baton_proto::v1::ListRunsRequest::default()).await.unwrap().into_inner();
    let (stem, number) = runs.runs[0].request_id.rsplit_once(':').unwrap();
    let next = number.parse::<i64>().unwrap() + 1;
    for number in [next - 1, next] {
        let request_id = format!("{stem}:{number}");
        let request = baton_proto::v1::SendRequest { message: "api".into(), request_id, ..Default::default() };
        assert_eq!(world.client.grpc().send(request).await.unwrap().into_inner().reply, "Heard: api");
    }
    telegram.write(Incoming::text("second").with("message_id", json!(next)));
    posted(|| telegram.texts(), "Heard: second").await;
}
