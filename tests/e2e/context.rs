//! What fits a model's context passes whole. What does not is shortened or summarised, and can still be read.

use baton_proto::v1::{
    DeleteSessionRequest, HistoryMessage, ListMessagesRequest, RunStatus, SendRequest, message::Body,
};
use baton_testkit::{
    model::{Prompt, Reply},
    world::{MAIN, World, eventually},
};
use serde_json::{Value, json};

use crate::script::*;

fn too_long() -> Reply {
    Reply::error(400, "context_length_exceeded", "maximum context length exceeded")
}

fn report(lines: usize) -> String {
    (0..lines).map(|n| format!("src/模块{n}.rs: \"token\" check\n")).collect()
}

fn set_window(world: &World, tokens: u32) {
    let models = ["main", "coder", "a"].map(|id| json!({"id": id, "contextWindow": tokens, "maxTokens": 1000}));
    world.configure(json!({"models": {"providers": {"mock": {"models": models}}}}));
}

/// The arguments of the `read_result` call that a note names.
fn named_call(text: &str) -> Value {
    serde_json::from_str(text.split_once("read_result(").unwrap().1.split_once(')').unwrap().0).unwrap()
}

/// Answers a request for a summary with every `code-N` in it.
fn summarise(prompt: &Prompt) -> Reply {
    let text = prompt.text();
    say(format!("Codes: {}", text.split_whitespace().filter(|w| w.starts_with("code-")).collect::<Vec<_>>().join(" ")))
}

/// A main model that refuses requests above `limit` bytes, summarises when it has no tools, and else says `turn`.
fn limited(world: &World, limit: usize, turn: impl Fn(&Prompt) -> Reply + Send + Sync + 'static) {
    world.model.on("main", move |prompt| match prompt {
        _ if prompt.bytes > limit => too_long(),
        _ if prompt.tools.is_empty() => summarise(prompt),
        _ => turn(prompt),
    });
}

async fn tell_parts(world: &World, parts: usize, words: usize) {
    for n in 0..parts {
        assert_eq!(world.client.ask(&format!("Part code-{n} {}", "lorem ".repeat(words))).await, "Noted.");
    }
    let seen = last_prompt(world, "main").text();
    assert!((0..parts).all(|n| seen.split_whitespace().any(|word| word == format!("code-{n}"))), "{seen:.3000}");
    assert_eq!(world.model.faults(), [""; 0]);
}

#[tokio::test]
async fn a_long_result_that_fits_arrives_unchanged() {
    let world = World::new().await;
    world.model.script("coder", [say(report(15_000))]);
    world.model.script("a", [say(report(15_000))]);
    world.up().await;

    assert!(results_in(&world, "agent:main:one", send_to_coder("Search.")).await[0]["reply"] == report(15_000));
    world.model.script("main", [spawn(&["a"], json!({})), say("Started."), say("Done.")]);
    world.client.ask("Go.").await;
    assert!(last_prompt(&world, "main").fresh_text().contains(&report(15_000)));
}

#[tokio::test]
async fn a_reply_beyond_the_context_stays_json_and_is_read_on_from_where_it_was_cut() {
    let world = World::new().await;
    world.model.script("coder", [say(report(180_000))]);
    world.model.on("main", |prompt| match prompt.replies() {
        0 => send_to_coder("Search."),
        1 => Reply::call("read_result", named_call(prompt.results()[0]["reply"].as_str().unwrap())),
        _ => say("Read."),
    });
    world.up().await;

    assert_eq!(world.client.ask("Go.").await, "Read.");
    let prompts = world.model.prompts("main");
    assert_eq!(prompts[1].results()[0]["status"], "ok");
    assert_eq!(prompts[1].messages, prompts[2].messages[..3], "the prefix changed");
    let shown = prompts[1].fresh_text();
    let head = shown.split_once(r"\n[").unwrap().0;
    let joined = format!("{head}{}", prompts[2].results()[0]["text"].as_str().unwrap());
    let request = ListMessagesRequest { session_key: MAIN.into(), from: Some(2), page_size: 1 };
    let stored = world.client.grpc().list_messages(request).await.unwrap().into_inner().messages.remove(0).body;
    assert!(matches!(stored, Some(Body::ToolResult(it)) if it.output.starts_with(&joined)));
}

#[tokio::test]
async fn a_huge_announcement_is_shortened_and_its_small_sibling_is_not() {
    let world = World::new().await;
    world.model.script("a", [say(report(60_000))]);
    world.model.script("b", [say(report(2000))]);
    world.model.on("main", |prompt| match prompt.replies() {
        0 => spawn(&["a", "b"], json!({})),
        2 => Reply::call("read_result", named_call(&prompt.fresh_text())),
        _ => say("Noted."),
    });
    world.up().await;

    world.client.ask("Go.").await;
    let prompts = world.model.prompts("main");
    assert!(prompts[2].fresh_text().contains(&format!("\"\n{}\n\"", report(2000))));
    let offset = named_call(&prompts[2].fresh_text())["offset"].as_u64().unwrap();
    let rest: String = report(60_000).chars().skip(offset as usize).collect();
    let read = prompts[3].results()[0]["text"].as_str().unwrap().to_owned();
    assert!(!read.is_empty() && rest.starts_with(&read));
}

#[tokio::test]
async fn a_conversation_is_compacted_before_it_overflows_and_stays_stored() {
    let world = World::new().await;
    set_window(&world, 12_000);
    limited(&world, usize::MAX, |_| say("Noted."));
    world.up().await;

    tell_parts(&world, 12, 1500).await;
    assert!(world.model.all_prompts().iter().all(|prompt| prompt.bytes < 4 * 12_000));
    let request = ListMessagesRequest { session_key: MAIN.into(), from: Some(0), page_size: 1 };
    assert_has(format!("{:?}", world.client.grpc().list_messages(request).await.unwrap()), &["Part code-0 lorem"]);
}

#[tokio::test]
async fn a_real_limit_far_below_the_window_is_found_and_the_summary_is_written_in_pieces() {
    let world = World::new().await;
    limited(&world, usize::MAX, |_| say("Noted."));
    let baton = world.up().await;
    tell_parts(&world, 20, 2000).await;

    limited(&world, 40_000, |_| say("Noted."));
    world.client.ask("And now?").await;
    let summaries = world.model.all_prompts().iter().filter(|it| it.tools.is_empty() && it.bytes <= 40_000).count();
    assert!(summaries > 3, "{summaries}");

    baton.restart().await;
    let before = asked(&world).len();
    world.client.ask("And after a crash?").await;
    assert_eq!(asked(&world).len(), before + 1);
    assert_has(last_prompt(&world, "main").text(), &["code-0 ", "code-9 ", "code-19"]);
}

#[tokio::test]
async fn a_long_tool_loop_is_compacted_without_parting_calls_from_results() {
    let world = World::new().await;
    let print = json!({"command": "echo x >> ran; yes | head -c 9000"});
    let ran = world.path("main/ran");
    limited(&world, 70_000, move |_| match std::fs::read_to_string(&ran).unwrap_or_default().lines().count() {
        ..16 => Reply::calls([("exec", print.clone()), ("exec", print.clone())]),
        _ => say("Finished."),
    });
    world.up().await;

    assert_eq!(world.client.ask("Work on code-1 now.").await, "Finished.");
    assert_eq!(world.model.faults(), [""; 0]);
    assert_has(last_prompt(&world, "main").messages[0].text(), &["Codes:", "code-1"]);
}

#[tokio::test]
async fn one_huge_message_does_not_break_the_session() {
    let world = World::new().await;
    limited(&world, 50_000, |_| say("Noted."));
    world.up().await;

    assert_eq!(world.client.ask(&format!("code-0 {}", "中".repeat(2 << 20))).await, "Noted.");
    assert_has(last_prompt(&world, "main").fresh_text(), &["code-0", r#"read_result({"id":"m0""#]);
    assert_eq!(world.client.ask("Still there?").await, "Noted.");
    assert_has(last_prompt(&world, "main").text(), &["code-0", "Still there?"]);
}

#[tokio::test]
async fn a_model_that_always_overflows_fails_the_run_and_loses_nothing() {
    let world = World::new().await;
    limited(&world, usize::MAX, |_| say("Noted."));
    world.up().await;
    tell_parts(&world, 2, 2000).await;

    limited(&world, 0, |_| say("Noted."));
    let answer = world.client.send(MAIN, "More.").await;
    assert_eq!(answer.status(), RunStatus::Error);
    assert_has(answer.error, &["context window", "mock/main"]);

    limited(&world, usize::MAX, |_| say("Noted."));
    world.client.ask("Again.").await;
    assert_has(last_prompt(&world, "main").text(), &["code-0 lorem", "More."]);
}

#[tokio::test]
async fn a_session_goes_on_when_no_summary_can_be_had() {
    for failure in [Reply::error(400, "invalid_prompt", "Against policy."), say("").truncated()] {
        let world = World::new().await;
        set_window(&world, 12_000);
        world.model.on("main", move |prompt| if prompt.tools.is_empty() { failure.clone() } else { say("Noted.") });
        world.up().await;

        for n in 0..6 {
            assert_eq!(world.client.ask(&format!("Part code-{n} {}", "lorem ".repeat(1500))).await, "Noted.");
        }
        assert_has(last_prompt(&world, "main").text(), &["read_result", "The messages m0 to m", "code-5"]);
    }
}

#[tokio::test]
async fn a_model_that_refuses_every_request_costs_no_history() {
    let world = World::new().await;
    let models = json!([{"id": "main"}, {"id": "a", "contextWindow": 8000}]);
    world.configure(json!({"models": {"providers": {"mock": {"models": models}}}}));
    limited(&world, usize::MAX, |_| say("Noted."));
    world.model.on("a", |_| refuse());
    world.up().await;
    tell_parts(&world, 4, 2000).await;

    world.client.ask("/model mock/a").await;
    assert_has(world.client.send(MAIN, "Hello?").await.error, &["retired"]);
    world.client.ask("/model default").await;
    world.client.ask("Again.").await;
    assert_has(last_prompt(&world, "main").text(), &["code-0 lorem"]);
}

#[tokio::test]
async fn summaries_are_paid_from_the_allowance() {
    let world = World::new().await;
    world.configure(json!({"agents": {"defaults": {"budget": {"modelCalls": 1}}}}));
    limited(&world, 30_000, |_| say("Noted."));
    world.up().await;
    tell_parts(&world, 1, 2000).await;

    assert_has(world.client.send(MAIN, &"ipsum ".repeat(2000)).await.error, &["budget"]);
    assert_eq!(world.client.ask("Go on.").await, "Noted.");
}

#[tokio::test]
async fn the_prompt_is_small_and_stays_the_same_until_the_workspace_changes() {
    let world = World::new().await;
    world.model.on("main", |_| say("Yes."));
    let baton = world.up().await;

    world.client.ask("One.").await;
    baton.restart().await;
    world.client.ask("Two.").await;
    let prompts = world.model.prompts("main");
    assert!(prompts[0].bytes <= 12_000 && prompts[0].offers("sessions_bridge"), "{} bytes", prompts[0].bytes);
    assert_eq!((&prompts[0].system, &prompts[0].body["tools"]), (&prompts[1].system, &prompts[1].body["tools"]));

    world.write("main/AGENTS.md", "Answer in rhyme.");
    let rhymes = || async {
        world.client.ask("Three.").await;
        last_prompt(&world, "main").system.contains("Answer in rhyme.").then_some(())
    };
    eventually("the new file to be used", rhymes).await;
}

#[tokio::test]
async fn a_slash_command_gives_the_model_its_skill_for_one_turn_or_says_why_not() {
    let world = World::new().await;
    world.write("main/skills/draft/SKILL.md", "---\ndescription: Drafts.\nallowed-tools: read\n---\nskill-body");
    let needy = "---\ndescription: Paints.\nmetadata: {openclaw: {requires: {bins: [no-such-brush]}}}\n---\nPaint.";
    world.write("main/skills/paint/SKILL.md", needy);
    world.model.script("main", [exec("echo first >> ran"), say("Refused."), exec("echo second >> ran"), say("Ran.")]);
    world.up().await;

    world.client.ask("/draft pixel manifesto").await;
    world.client.ask("/usr/bin is a folder").await;
    assert_has(world.model.prompts("main")[0].fresh_text(), &["pixel manifesto", "skill-body"]);
    assert_eq!(last_prompt(&world, "main").text().matches("skill-body").count(), 1);
    assert_eq!(world.read("main/ran"), "second\n");
    assert_has(world.client.send(MAIN, "/paint it").await.error, &["paint", "no-such-brush"]);
}

#[tokio::test]
async fn a_new_skill_joins_the_commands_without_a_turn() {
    let world = World::new().await;
    world.up().await;
    for name in ["early", "late"] {
        world.write(&format!("main/skills/{name}/SKILL.md"), "---\ndescription: Helps.\n---\nHelp.");
        let listed = || async { world.client.ask("/help").await.contains(&format!("/{name}")).then_some(()) };
        eventually("the skill in /help", listed).await;
    }
    assert_eq!(asked(&world), [""; 0]);
}

#[tokio::test]
async fn a_transcript_of_many_pages_reaches_the_model_whole() {
    let world = World::new().await;
    world.model.script("main", [say("Noted.")]);
    world.up().await;

    let history = (0..3000)
        .map(|n| HistoryMessage { text: n.to_string(), from_model: n % 2 == 1, instructions: false })
        .collect();
    let request = SendRequest { message: "3000".into(), history, ..SendRequest::default() };
    assert_eq!(world.client.grpc().send(request).await.unwrap().into_inner().reply, "Noted.");
    let prompt = last_prompt(&world, "main");
    assert!(prompt.messages.iter().map(|message| undated(message.text()).parse::<u32>().unwrap()).eq(0..=3000));
}

#[tokio::test]
async fn a_kept_transcript_is_not_taken_for_that_of_another_life_of_its_session() {
    let world = World::new().await;
    world.model.on("main", |_| say("Noted."));
    world.up().await;
    let seed = async |word: &str, length: usize| {
        let message = |number: usize| HistoryMessage {
            text: format!("{word} {number}."),
            from_model: number % 2 == 1,
            instructions: false,
        };
        let request =
            SendRequest { message: "Go.".into(), history: (0..length).map(message).collect(), ..Default::default() };
        world.client.grpc().send(request).await.unwrap();
    };
    for (word, length) in [("heron", 40), ("egret", 42), ("ibis", 80), ("stork", 36)] {
        seed(word, length).await;
        world.client.ask("And now?").await;
        for (prompt, more) in world.model.prompts("main").iter().rev().zip([3, 1]) {
            assert_eq!((prompt.text().matches(word).count(), prompt.messages.len()), (length, length + more));
        }
        let request = DeleteSessionRequest { session_key: baton_testkit::world::MAIN.into() };
        world.client.grpc().delete_session(request).await.unwrap();
    }
}
