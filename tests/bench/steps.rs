//! What a confined command and a typed result cost.

use std::{process::Command, time::Instant};

use anyhow::ensure;
use baton_testkit::model::{Message, Reply};
use serde_json::json;

use crate::{
    load::Sample,
    report::{
        Report,
        Target::{AtMost, Untargeted},
    },
    work,
};

pub async fn compare(report: &mut Report) -> anyhow::Result<()> {
    let world = work::world().await;
    world.write("main/note", "(no output)");
    world.model.on("coder", |_| Reply::text(r#"{"found": "a-finding"}"#));
    world.model.on("main", |prompt| match prompt.messages.last().map(Message::text).unwrap_or_default() {
        last if last.ends_with("Run.") => Reply::call("exec", json!({"command": "true"})),
        last if last.ends_with("Read.") => Reply::call("read", json!({"path": "note"})),
        last if last.ends_with("Type.") => {
            let schema = json!({"type": "object", "properties": {"found": {"type": "string"}}, "required": ["found"]});
            Reply::call("sessions_send", json!({"agentId": "coder", "message": "Search.", "outputSchema": schema}))
        }
        last if last.contains("(no output)") || last.contains(r#""structured""#) => Reply::text("1 findings."),
        _ => work::play(prompt),
    });
    world.up().await;
    let mut times: [Vec<f64>; 5] = Default::default();
    // By turns, so that a slow spell of the machine falls on all.
    for _ in 0..300 {
        for (message, times) in ["Run.", "Read.", "Type.", work::DELEGATE, ""].into_iter().zip(&mut times) {
            let started = Instant::now();
            match message {
                "" => ensure!(Command::new("/bin/bash").args(["-c", "true"]).env_clear().status()?.success()),
                message => work::expect(&world.client, work::request(message), 1).await?,
            }
            times.push(started.elapsed().as_secs_f64() * 1000.0);
        }
    }
    let [run, read, typed, plain, shell] = times.map(|times| Sample::new(times, 0.0).median());
    // A request that reads a small file has the same model calls and commits as one that runs a command.
    report.figure("A confined exec of true (ms)", run - read, Untargeted);
    report.figure("That, in spawning the shell directly", (run - read) / shell, AtMost(2.0));
    report.figure("A typed send, in plain ones", typed / plain, Untargeted);
    Ok(())
}
