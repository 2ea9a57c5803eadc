//! `baton ask` and `baton chat` in a pipe.

use baton_testkit::{
    model::{Gate, Reply},
    world::{Outcome, World, eventually},
};
use serde_json::json;

use super::{assert_fails, json_of, output, start, with_input};
use crate::script::{
    HOLD, assert_has, exec, gone, hang, held_process, last_prompt, say, send_to_coder, spawn, undated,
};

#[tokio::test]
async fn without_a_server_it_delegates_and_the_conversation_lasts() {
    let world = World::new().await;
    world.model.script("main", [send_to_coder("Look."), say("First."), say("Second.")]);
    world.model.script("coder", [say("coder-result")]);
    let outcome = world.run(&["ask", "What", "changed?"]).await;
    assert_eq!((outcome.code, &*outcome.stdout, &*outcome.stderr), (Some(0), "First.\n", ""));
    assert_eq!(output(&world, &["ask", "And then?"]).await, "Second.\n");
    assert_has(last_prompt(&world, "main").text(), &["What changed?", "coder-result", "And then?"]);
}

#[tokio::test]
async fn standard_output_has_each_stored_reply_and_nothing_else() {
    let world = World::new().await;
    world.up().await;
    let progress = say("Let me look.").and_call("exec", json!({"command": "true"}));
    let abandoned = say("An answer that breaks off").cut();
    world.model.script("main", [progress, spawn(&["a"], json!({})), say("Started."), abandoned, say("Done.")]);
    world.model.script("a", [say("child-result")]);
    assert_eq!(output(&world, &["ask", "Go."]).await, "Started.\n\nDone.\n");
}

#[tokio::test]
async fn agent_text_cannot_drive_the_terminal() {
    let world = World::new().await;
    world.up().await;
    let text = "a\x1b]0;title\x07b\u{9b}2Jc\rd";
    world.model.on("main", move |_| say(text));
    let listings =
        [&["ask", text][..], &["runs"], &["runs", "show"], &["sessions", "show", "main"], &["ask", "--json", "x"]];
    for arguments in listings {
        let shown = output(&world, arguments).await;
        assert!(shown.contains("title") && !shown.contains(|c: char| c.is_control() && c != '\n'), "{shown:?}");
    }
    assert_eq!(json_of(&world, &["ask", "x"]).await["replies"], json!([text]));
}

#[tokio::test]
async fn standard_input_is_read_as_people_save_it() {
    let world = World::new().await;
    world.up().await;
    world.model.on("main", |prompt| say(undated(&prompt.fresh_text())));
    let utf16: Vec<u8> = "\u{feff}one\r\n搜\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for input in ["one\n搜\n".as_bytes(), "\u{feff}one\r\n搜\r\n".as_bytes(), &utf16] {
        assert_eq!(with_input(&world, &["ask"], input).await.stdout, "one\n搜\n");
    }
    assert_eq!(
        with_input(&world, &["ask", "Review", "this:", "-"], b"a diff").await.stdout,
        "Review this:\n\na diff\n"
    );
    assert_eq!(with_input(&world, &["ask", "Only this."], b"not asked for").await.stdout, "Only this.\n");
}

#[tokio::test]
async fn the_agent_and_the_session_can_be_chosen() {
    let world = World::new().await;
    world.up().await;
    world.model.on("coder", |_| say("Hello."));
    for (arguments, key) in [
        (&["--agent", "Coder"][..], "agent:coder:main"),
        (&["--agent", "coder", "--session", "搜 1"], "agent:coder:搜 1"),
        (&["--session", "agent:coder:job"], "agent:coder:job"),
        (&["--agent", "coder", "--new"], "agent:coder:cli:"),
    ] {
        let run = json_of(&world, &[&["ask", "Hi."], arguments].concat()).await;
        assert!(run["sessionKey"].as_str().unwrap().starts_with(key), "{run}");
    }
}

#[tokio::test]
async fn a_repeated_request_id_starts_no_second_run() {
    let world = World::new().await;
    world.model.script("main", [say("Once.")]);
    for _ in 0..2 {
        assert_eq!(output(&world, &["ask", "--request-id", "nightly-7", "Go."]).await, "Once.\n");
    }
}

#[tokio::test]
async fn it_survives_a_restart_of_the_gateway() {
    let world = World::new().await;
    let baton = world.up().await;
    world.model.script("main", [hang(), say("After the crash.")]);
    let ask = start(&world, &["ask", "Go."]);
    world.model.asked("main", 1).await.unwrap();
    baton.restart().await;
    assert_eq!(Outcome::of(ask).await.stdout, "After the crash.\n");
    assert_eq!(json_of(&world, &["runs"]).await.as_array().unwrap().len(), 1);
}

#[tokio::test]
async fn commands_share_their_services_and_take_over_from_each_other() {
    let world = World::new().await;
    world.model.on("main", |_| hang());
    world.model.script("coder", [hang(), say("Taken over.")]);
    let mut first = start(&world, &["ask", "Wait."]);
    world.model.asked("main", 1).await.unwrap();
    let second = start(&world, &["ask", "--agent", "coder", "Go."]);
    world.model.asked("coder", 1).await.unwrap();
    assert_eq!(json_of(&world, &["runs", "--live"]).await.as_array().unwrap().len(), 2);
    first.kill().await.unwrap();
    assert_eq!(Outcome::of(second).await.stdout, "Taken over.\n");
}

#[tokio::test]
async fn ctrl_c_stops_the_run_and_its_commands() {
    let world = World::new().await;
    world.model.script("main", [send_to_coder("Build.")]);
    world.model.script("coder", [exec(HOLD)]);
    let ask = start(&world, &["ask", "Go."]);
    let command = held_process(&world, "coder").await;
    let id = rustix::process::Pid::from_raw(ask.id().unwrap().cast_signed()).unwrap();
    rustix::process::kill_process(id, rustix::process::Signal::INT).unwrap();
    assert_fails(&Outcome::of(ask).await, 130, &["cancelled"]);
    gone(command).await;
    assert_eq!(json_of(&world, &["runs"]).await[0]["status"], "RUN_STATUS_CANCELLED");
}

#[tokio::test]
async fn a_deadline_has_an_exit_code_of_its_own() {
    let world = World::new().await;
    world.configure(json!({"agents": {"defaults": {"timeoutSeconds": 1}}}));
    world.model.on("main", |_| say("Late.").held_by(&Gate::default()));
    assert_fails(&world.run(&["ask", "Go."]).await, 124, &["timed out"]);
}

#[tokio::test]
async fn an_approval_can_be_given_from_another_shell() {
    let world = World::new().await;
    world.configure(json!({"tools": {"exec": {"ask": "always"}}}));
    world.model.on("main", |prompt| {
        if prompt.replies() == 0 { exec("echo $((6*7))") } else { Reply::text(prompt.fresh_text()) }
    });
    let ask = start(&world, &["ask", "Go."]);
    world.model.asked("main", 1).await.unwrap();
    let open = || async { Some(json_of(&world, &["approvals"]).await[0]["approvalId"].as_str()?.to_owned()) };
    let id = eventually("an approval", open).await;
    assert_has(output(&world, &["approvals"]).await, &[&id, "echo $((6*7))"]);
    output(&world, &["approvals", "approve", &id]).await;
    assert_eq!(Outcome::of(ask).await.stdout, "42\n");
}

#[tokio::test]
async fn a_piped_chat_takes_one_message_from_each_line() {
    let world = World::new().await;
    world.model.on("main", |prompt| say(format!("{} after {}", undated(&prompt.fresh_text()), prompt.replies())));
    let outcome = with_input(&world, &["chat"], b"one\r\n\r\ntwo\n/exit\nthree\n").await;
    assert_eq!((outcome.code, &*outcome.stdout), (Some(0), "one after 0\ntwo after 1\n"), "{outcome:?}");
}
