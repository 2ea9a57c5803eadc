//! The `baton` command, used as people and scripts use it.

mod ask;
mod bad_input;
mod bots;
mod demo;
mod folders;
mod inspecting;
mod live_check;
mod manage;
mod services;
mod terminal;
mod walkthrough;

use std::process::Stdio;

use baton_testkit::world::{Outcome, World};
use serde_json::Value;
use tokio::{io::AsyncWriteExt, process::Child};

use crate::script::assert_has;

/// The standard output of a command that must succeed.
async fn output(world: &World, arguments: &[&str]) -> String {
    let outcome = world.run(arguments).await;
    assert_eq!(outcome.code, Some(0), "baton {arguments:?}: {outcome:?}");
    outcome.stdout
}

async fn json_of(world: &World, arguments: &[&str]) -> Value {
    serde_json::from_str(&output(world, &[arguments, &["--json"]].concat()).await).unwrap()
}

fn start(world: &World, arguments: &[&str]) -> Child {
    world.command(arguments).spawn().unwrap()
}

async fn with_input(world: &World, arguments: &[&str], input: &[u8]) -> Outcome {
    let mut child = world.command(arguments).stdin(Stdio::piped()).spawn().unwrap();
    // A command that refuses its input may close it early.
    let _ = child.stdin.take().unwrap().write_all(input).await;
    Outcome::of(child).await
}

/// The command ended with `code`, printed no result, and its last words are one sentence with all of `parts`.
#[track_caller]
fn assert_fails(outcome: &Outcome, code: i32, parts: &[&str]) {
    assert_eq!((outcome.code, outcome.stdout.as_str()), (Some(code), ""), "{outcome:?}");
    let sentence = outcome.stderr.lines().last().unwrap_or_default();
    assert!(sentence.starts_with("error: "), "{outcome:?}");
    assert_has(sentence, parts);
}
