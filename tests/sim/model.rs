//! Random configs, and a model that does random things.

use baton_config::{Config, LiveConfig};
use baton_proto::v1::{ModelMessage, ToolCall, Usage};
use fastrand::Rng;
use serde_json::{Value, json};

pub const SESSIONS: [&str; 4] = ["agent:main:main", "agent:coder:main", "agent:main:ada", "agent:critic:main"];
const AGENTS: [&str; 3] = ["main", "coder", "critic"];
const LABELS: [&str; 3] = ["搜搜", "想想", "writer"];

/// The sender who owns the bot. Any other is a guest.
pub const OWNER: &str = "1";

pub fn pick<T: Clone>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())].clone()
}

pub fn config(rng: &mut Rng) -> LiveConfig {
    let agent = |rng: &mut Rng| {
        json!({
            "model": "mock/model",
            "timeoutSeconds": pick(rng, &[15, 3600]),
            "budget": {"modelCalls": pick(rng, &[3, 12, 200]), "tokens": pick(rng, &[None, None, Some(100)])},
            "subagents": {
                "allowAgents": ["*"],
                "maxSpawnDepth": rng.u32(1..=3),
                "maxConcurrent": pick(rng, &[None, Some(1), Some(2)]),
                "archiveAfterMinutes": 1,
            },
            "tools": {"exec": {"ask": pick(rng, &["off", "off", "always"]), "approvalTimeoutSeconds": 4}},
        })
    };
    let config = json!({
        "models": {"providers": {"mock": {"baseUrl": "http://model.invalid/v1", "api": "openai-completions"}}},
        "agents": {"entries": {"main": agent(rng), "coder": agent(rng), "critic": agent(rng)}},
        "tools": {"sessions": {"visibility": pick(rng, &["tree", "all"])}, "agentToAgent": {"enabled": true}},
        "acp": {"agents": {"outside": {"command": "outside"}}},
        "session": {"agentToAgent": {"maxPingPongTurns": rng.u32(0..=2)}},
        "channels": {"telegram": {"botToken": "1:token", "dmPolicy": "open", "allowFrom": [OWNER, "*"]}},
    });
    LiveConfig::fixed(Config::parse(&config.to_string(), [("BATON_STATE_DIR", "/nowhere")]).unwrap())
}

pub fn reply(text: &str, tool_calls: Vec<ToolCall>) -> ModelMessage {
    let usage = Some(Usage { model_calls: 1, input_tokens: 10, ..Usage::default() });
    ModelMessage { text: text.to_owned(), tool_calls, usage, ..ModelMessage::default() }
}

pub fn random_reply(rng: &mut Rng, known: &str) -> ModelMessage {
    let calls = (0..pick(rng, &[0, 0, 0, 1, 1, 2, 4])).map(|_| {
        let (tool, arguments) = if rng.u8(..3) == 0 { workspace_call(rng) } else { session_call(rng, known) };
        // Providers repeat ids, between replies and within one.
        ToolCall { call_id: format!("call_{}", rng.u8(..6)), tool: tool.to_owned(), arguments: arguments.to_string() }
    });
    let calls = calls.collect();
    // A long reply is stored as a blob.
    let text = match rng.u8(..24) {
        0 => "Long. ".repeat(800),
        1 => String::new(),
        _ => pick(rng, &["Done.", "7", "7", "NO_REPLY", "Agreed.\nREPLY_SKIP"]).to_owned(),
    };
    ModelMessage { truncated: rng.u8(..50) == 0, ..reply(&text, calls) }
}

/// The command is unique, so that a repeat of it can be seen.
fn workspace_call(rng: &mut Rng) -> (&'static str, Value) {
    (
        pick(rng, &["exec", "write", "read"]),
        json!({"command": format!("job {}", rng.u64(..)), "background": rng.u8(..6) == 0}),
    )
}

/// `known` is the id of some run that has been spawned.
pub fn session_call(rng: &mut Rng, known: &str) -> (&'static str, Value) {
    let name = |rng: &mut Rng| pick(rng, &[AGENTS, AGENTS, LABELS].concat());
    let schema = |rng: &mut Rng| pick(rng, &[json!({}), json!({}), json!({}), json!({"type": "integer"})]);
    match rng.u8(..16) {
        14 => (
            "sessions_map",
            json!({
                "task": "Do {item}.", "items": &["a", "b", "c", "d"][..rng.usize(1..=4)], "concurrency": rng.u8(..3),
                "until": pick(rng, &["", "", "any", "2"]), "timeoutSeconds": pick(rng, &[0, 2, 30]),
                "outputSchema": schema(rng), "worktree": rng.u8(..8) == 0,
            }),
        ),
        15 => ("agents_wait", json!({"ids": [known], "timeoutSeconds": pick(rng, &[0, 2, 30])})),
        12 => ("ask_parent", json!({"question": "Which?"})),
        13 => ("subagents", json!({"action": "resume", "target": name(rng), "fromStart": rng.u8(..4) == 0})),
        0..=3 => (
            "sessions_send",
            json!({
                "sessionKey": name(rng), "message": "Hello.", "timeoutSeconds": pick(rng, &[0, 2, 30, 30]),
                "onTimeout": pick(rng, &["", "cancel"]), "replyBack": rng.u8(..6) == 0,
            }),
        ),
        4..=7 => (
            "sessions_spawn",
            json!({
                "task": "Work.", "label": pick(rng, &LABELS),
                "agentId": pick(rng, &[&AGENTS[..], &["", "", "outside", "outside"]].concat()),
                "deliver": pick(rng, &["", "parent", "channel", "none"]), "cleanup": pick(rng, &["", "", "delete"]),
                "verify": (0..pick(rng, &[0, 0, 1, 2])).map(|_| format!("check {}", rng.u64(..))).collect::<Vec<_>>(),
                "budget": {"modelCalls": pick(rng, &[0, 0, 2])},
                "worktree": rng.u8(..5) == 0, "collect": rng.u8(..6) == 0, "outputSchema": schema(rng),
                "context": pick(rng, &["", "", "", "fork"]),
                "runTimeoutSeconds": pick(rng, &[0, 3, 300]),
                "finally": (0..pick(rng, &[0, 0, 2])).map(|_| format!("step {}", rng.u64(..))).collect::<Vec<_>>(),
            }),
        ),
        8 | 9 => (
            "sessions_bridge",
            json!({
                "pattern": pick(rng, &["pipeline", "debate", "broadcast", "aggregate"]), "message": "Go.",
                "sessions": [name(rng), name(rng)], "into": name(rng), "timeoutSeconds": pick(rng, &[0, 2, 30]),
            }),
        ),
        10 => (
            "subagents",
            json!({"action": pick(rng, &["kill", "steer", "list"]), "target": name(rng), "message": "Turn."}),
        ),
        _ => (pick(rng, &["sessions_yield", "sessions_list", "sessions_history", "session_status"]), json!({})),
    }
}
