//! Short words for what scripted agents do, and for reading what came of it.

use std::{fs, sync::Arc};

use baton_proto::v1::{GetRunRequest, Run, RunStatus, SendRequest, WaitRunRequest};
use baton_testkit::{
    model::{Gate, Prompt, Reply},
    world::{MAIN, World, eventually, until, within},
};
use serde_json::{Value, json};

/// A command that adds a line to `ran`, and then waits until the file `go` exists.
pub const UNTIL_GO: &str = "echo once >> ran; until [ -e go ]; do sleep 0.05; done; echo went-$((6*7))";

/// A command that starts a long process in the background, and writes its id to `pid`.
pub const HOLD: &str = "sleep 280 & echo $! > pid; wait";

pub fn say(text: impl AsRef<str>) -> Reply {
    Reply::text(text)
}

/// A reply that never comes.
pub fn hang() -> Reply {
    say("Too late.").held_by(&Gate::default())
}

pub fn refuse() -> Reply {
    Reply::error(400, "invalid_request_error", "this model is retired")
}

pub fn exec(command: &str) -> Reply {
    Reply::call("exec", json!({"command": command}))
}

pub fn send_to_coder(message: &str) -> Reply {
    Reply::call("sessions_send", json!({"agentId": "coder", "message": message, "timeoutSeconds": 600}))
}

/// Spawns one child on each of these models, labelled with the model's name, with `more` arguments.
pub fn spawn(models: &[&str], more: Value) -> Reply {
    Reply::calls(models.iter().map(|model| {
        let mut arguments =
            json!({"task": format!("Job of {model}."), "model": format!("mock/{model}"), "label": model});
        arguments.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        ("sessions_spawn", arguments)
    }))
}

pub fn last_prompt(world: &World, model: &str) -> Arc<Prompt> {
    world.model.prompts(model).pop().unwrap()
}

/// Has the main agent make the calls of `reply` in a session, and returns their results.
pub async fn results_in(world: &World, session: &str, reply: Reply) -> Vec<Value> {
    world.model.script("main", [reply, say("Done.")]);
    let answer = world.client.send(session, "Go.").await;
    assert_eq!(answer.reply, "Done.", "{answer:?}");
    last_prompt(world, "main").results()
}

/// Has the main agent make one call in its main session, and returns the result.
pub async fn result_of(world: &World, tool: &str, arguments: Value) -> Value {
    results_in(world, MAIN, Reply::call(tool, arguments)).await.remove(0)
}

/// Sends a message to the main session without waiting, and returns the run's id.
pub async fn begin(world: &World, message: &str) -> String {
    let request = SendRequest { message: message.into(), timeout_seconds: Some(0), ..SendRequest::default() };
    world.client.grpc().send(request).await.unwrap().into_inner().run_id
}

/// Waits for the end of a run, through restarts.
pub async fn ended(world: &World, run_id: &str) -> Run {
    let request = WaitRunRequest { run_id: run_id.into(), timeout_seconds: None };
    let wait = || async { world.client.grpc().wait_run(request.clone()).await.ok()?.into_inner().run };
    eventually("the run to end", wait).await
}

/// A run, followed by all that it caused.
pub async fn tree(world: &World, run_id: &str) -> Vec<Run> {
    let request = GetRunRequest { run_id: run_id.into(), tree: true };
    let tree = within("a tree", world.client.grpc().get_run(request)).await.unwrap().into_inner();
    tree.run.into_iter().chain(tree.descendants).collect()
}

/// The models that were asked, in order. No request may have been one that a real provider refuses.
pub fn asked(world: &World) -> Vec<String> {
    assert_eq!(world.model.faults(), [""; 0]);
    world.model.all_prompts().iter().map(|prompt| prompt.model.clone()).collect()
}

/// How often a model was asked.
pub fn times_asked(world: &World, model: &str) -> usize {
    asked(world).iter().filter(|asked| *asked == model).count()
}

#[track_caller]
pub fn assert_has(text: impl ToString, parts: &[&str]) {
    let text = text.to_string();
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in {text:.3000}");
    }
}

/// Waits until a run has this status.
pub async fn reaches(world: &World, run_id: &str, status: RunStatus) {
    eventually(status.as_str_name(), || async { (tree(world, run_id).await[0].status() == status).then_some(()) })
        .await;
}

/// Changes the config of a running `baton up`, and waits until it applies.
pub async fn reconfigure(world: &World, changes: Value) {
    let applied = || world.logs().matches("applied the saved config").count();
    let before = applied();
    world.configure(changes);
    until("the config to apply", || applied() > before).await;
}

/// Waits for [`HOLD`] to start in a workspace, and returns the id of its background process.
///
/// A confined command may have process ids of its own, so the one that it wrote is looked up among the machine's.
pub async fn held_process(world: &World, workspace: &str) -> u32 {
    let folder = world.path(workspace).canonicalize().unwrap();
    let find = || {
        let written: u32 = world.read(&format!("{workspace}/pid")).trim().parse().ok()?;
        let Ok(processes) = fs::read_dir("/proc") else { return Some(written) };
        processes.flatten().find_map(|process| {
            fs::read_link(process.path().join("cwd")).ok().filter(|cwd| *cwd == folder)?;
            let status = fs::read_to_string(process.path().join("status")).ok()?;
            status.lines().find(|line| line.starts_with("NSpid:") && line.ends_with(&format!("\t{written}")))?;
            process.file_name().to_str()?.parse().ok()
        })
    };
    eventually("the command", || async { find() }).await
}

/// Waits until a process has died.
pub async fn gone(process: u32) {
    let lives = || fs::read_to_string(format!("/proc/{process}/stat")).is_ok_and(|stat| !stat.contains(") Z "));
    until("the process to die", || !lives()).await;
}

/// A request without the line that gives its date.
pub fn undated(request: &str) -> String {
    request.strip_prefix("(Now: ").and_then(|rest| rest.split_once(")\n")).map_or(request, |(_, text)| text).to_owned()
}

/// A path in this repository.
pub fn in_repository(path: &str) -> std::path::PathBuf {
    std::path::PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}
