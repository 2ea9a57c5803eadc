//! What must hold in each of the four wire formats.

use std::time::Duration;

use baton_domain::{Usage, limits::MESSAGE_BYTES};
use baton_models::FailureKind;
use baton_testkit::model::{Format, Message, Reply};
use serde_json::json;

use crate::rig::{KEY, Rig, after, calls, exec, model};

#[tokio::test]
async fn text_streams_and_reasoning_does_not() {
    let rig = Rig::new().await;
    for format in Format::ALL {
        let reply = rig.hear(format, Reply::pieces(["你好", ", \0world", " <"]).reasoning("private")).await.unwrap();
        assert_eq!(reply.text, "你好, \0world <");
        assert_eq!(*rig.watched.lock(), ["你好", ", \0world", " ", "<"]);
        assert_eq!((reply.model, reply.truncated), (Some(model(format, "m")), false));
    }
    for prompt in rig.server.all_prompts() {
        assert_eq!((prompt.system.as_str(), prompt.fresh_text().as_str()), ("Be brief.", "Hello."));
        assert_eq!(prompt.tools, ["exec"]);
        match prompt.format {
            Format::Anthropic => assert_eq!(prompt.headers["x-api-key"], KEY),
            _ => assert_eq!(prompt.headers["authorization"], format!("Bearer {KEY}")),
        }
    }
}

#[tokio::test]
async fn calls_come_whole_and_go_back_with_their_results() {
    let rig = Rig::new().await;
    for format in Format::ALL {
        let script = Reply::text("On it.").and_call("exec", json!({"command": "ls 文"})).and_call("exec", json!({}));
        let reply = rig.hear(format, script).await.unwrap();
        assert_eq!(calls(&reply), [r#"exec {"command":"ls 文"}"#, "exec {}"]);
        assert_ne!(reply.calls[0].id, reply.calls[1].id);

        let prompt = rig.sent(&model(format, "m"), &after(&reply)).await;
        let Message::Assistant { text, calls } = &prompt.messages[1] else { panic!("{prompt:?}") };
        assert_eq!((text.as_str(), calls[0].arguments.as_str()), ("On it.", r#"{"command":"ls 文"}"#));
        assert_eq!(calls[0].id, reply.calls[0].id.as_str());
        assert_eq!(prompt.results(), ["ran", "ran"]);
    }
}

#[tokio::test]
async fn a_call_written_in_the_text_is_carried_out_and_not_shown() {
    let rig = Rig::new().await;
    for format in Format::ALL {
        let pieces = [
            "Looking.\n<mini",
            "max:tool_call><invoke name=\"exec\"><parameter name=\"command\">ls</par",
            "ameter></invoke></minimax:tool_call>",
        ];
        let reply = rig.hear(format, Reply::pieces(pieces)).await.unwrap();
        assert_eq!((reply.text.as_str(), calls(&reply)), ("Looking.", vec![r#"exec {"command":"ls"}"#.to_owned()]));
        assert_eq!(rig.watched.lock().concat(), "Looking.\n");
    }
}

#[tokio::test]
async fn usage_is_priced_with_cached_tokens_counted_once() {
    let mut rig = Rig::new().await;
    for format in [Format::Chat, Format::Anthropic, Format::Responses] {
        rig.provider(format)["models"] = json!([{"id": "m", "cost": {"input": 2, "cacheRead": 0.5, "output": 10}}]);
        let usage = rig.hear(format, Reply::text("Hi.").tokens(3_000_000, 2_000_000, 100_000)).await.unwrap().usage;
        let expected = Usage {
            model_calls: 1,
            input_tokens: 3_000_000,
            cached_tokens: 2_000_000,
            output_tokens: 100_000,
            usd: 4.0,
            unpriced_calls: 0,
        };
        assert_eq!(usage, expected, "{format:?}");
    }
    let usage = rig.hear(Format::Ollama, Reply::text("Hi.").tokens(7, 0, 3)).await.unwrap().usage;
    assert_eq!((usage.input_tokens, usage.output_tokens, usage.usd), (7, 3, 0.0));
}

#[tokio::test]
async fn the_output_limit_is_reported() {
    let rig = Rig::new().await;
    for format in Format::ALL {
        assert!(rig.hear(format, Reply::text("And th").truncated()).await.unwrap().truncated, "{format:?}");
    }
    let reply = rig.hear(Format::Anthropic, Reply::call("exec", "").truncated()).await.unwrap();
    assert_eq!(calls(&reply), ["exec {"], "a call cut before its arguments must not run without them");
}

#[tokio::test]
async fn calls_that_the_output_limit_cut_are_kept_and_marked() {
    let rig = Rig::new().await;
    let cut = || exec("ls").and_call("exec", r#"{"command": "rm -r bu"#);
    let unadmitted = (Format::Chat, cut().tokens(100, 0, 8192));
    for (format, script) in Format::ALL.map(|format| (format, cut().truncated())).into_iter().chain([unadmitted]) {
        let reply = rig.hear(format, script).await.unwrap();
        assert_eq!((reply.truncated, reply.calls.len()), (true, 2), "{format:?}");
    }
    assert!(!rig.hear(Format::Chat, cut()).await.unwrap().truncated);
}

#[tokio::test]
async fn commentary_does_not_run_into_the_answer() {
    let reply = Rig::new().await.hear(Format::Responses, Reply::text("42").commentary("I will add.")).await.unwrap();
    assert_eq!(reply.text, "I will add.\n\n42");
}

#[tokio::test]
async fn a_broken_stream_leaves_nothing_behind() {
    let half = || Reply::text("Half").and_call("exec", json!({"command": "rm"}));
    for format in Format::ALL {
        for (broken, kind) in [
            (half().cut(), FailureKind::Cut),
            (half().closed_early(), FailureKind::Cut),
            (half().then_error("overloaded_error", "Overloaded"), FailureKind::Unavailable),
        ] {
            let rig = Rig::new().await;
            rig.server.script("m", [broken]);
            rig.server.script("spare", [Reply::text("Whole.")]);
            let reply = rig.greet(&[model(format, "m"), model(format, "spare")]).await.unwrap();
            assert_eq!((reply.text.as_str(), reply.calls.len()), ("Whole.", 0));
            assert_eq!(rig.watched.lock().concat(), "Whole.");
            assert_eq!(rig.attempts.lock()[0].2, Some(kind), "{format:?}");
        }
    }
}

#[tokio::test]
async fn silence_falls_back() {
    for silent in [Reply::text("Half").stalled(), Reply::text("Late.").after(Duration::from_secs(3600))] {
        let mut rig = Rig::new().await;
        rig.provider(Format::Chat)["timeoutSeconds"] = 1.into();
        rig.server.script("m", [silent]);
        rig.server.script("spare", [Reply::text("Whole.")]);
        let reply = rig.greet(&[model(Format::Chat, "m"), model(Format::Ollama, "spare")]).await.unwrap();
        assert_eq!(reply.text, "Whole.");
        assert_eq!(rig.attempts.lock()[0].2, Some(FailureKind::Stalled));
    }
}

#[tokio::test]
async fn a_slow_stream_may_outlast_the_timeout() {
    let mut rig = Rig::new().await;
    rig.provider(Format::Chat)["timeoutSeconds"] = 3.into();
    let slow = Reply::pieces(["."; 35]).paced(Duration::from_millis(100));
    assert_eq!(rig.hear(Format::Chat, slow).await.unwrap().text.len(), 35);
}

#[tokio::test]
async fn dropping_the_future_hangs_up() {
    let rig = Rig::new().await;
    tokio::select! {
        answer = rig.hear(Format::Chat, Reply::text("Half").stalled()) => panic!("{answer:?}"),
        asked = rig.server.asked("m", 1) => asked.unwrap(),
    };
    rig.server.idle().await.unwrap();
}

#[tokio::test]
async fn connections_are_used_again() {
    let rig = Rig::new().await;
    for format in Format::ALL.repeat(5) {
        rig.hear(format, exec("ls").paced(Duration::from_millis(1))).await.unwrap();
    }
    // A request can start just before the last one's connection is back in the pool.
    assert!(rig.server.connections() <= 4, "{} connections for 20 requests", rig.server.connections());
}

#[tokio::test]
async fn a_reply_may_be_as_long_as_a_message_and_no_longer() {
    let rig = Rig::new().await;
    let longest = "a".repeat(MESSAGE_BYTES);
    assert_eq!(rig.hear(Format::Ollama, Reply::text(&longest)).await.unwrap().text.len(), MESSAGE_BYTES);
    let verdict = rig.hear(Format::Ollama, Reply::pieces([&longest, "!"]).stalled()).await.unwrap_err();
    assert!(verdict.to_string().contains("16 MiB"), "{verdict}");
}
