//! One case's Baton: the model under test, scripted colleagues, and a small repository.

use std::{env, process::Command};

use anyhow::{Context, Result, bail, ensure};
use baton_proto::v1::{
    GetRunRequest, ListMessagesRequest, Run, SendRequest, SendResponse, WaitRunRequest, message::Body,
};
use baton_testkit::{
    model::Reply,
    world::{MAIN, World},
};
use serde_json::json;

use crate::{
    Options,
    cases::{Case, FACTS, LATEST_COMMIT},
};

/// The scripted models of the named subagents, in their order.
const HELPER_MODELS: [&str; 3] = ["a", "b", "c"];

pub struct Stage {
    world: World,
}

/// What came of a case's last request.
pub struct Happened {
    pub answer: SendResponse,
    /// The runs that the request caused, oldest first.
    pub runs: Vec<Run>,
}

impl Stage {
    pub async fn set(options: &Options, case: &'static Case) -> Result<Self> {
        let mut world = World::new().await;
        world.show_logs = false;
        world.set_env("EVAL_API_KEY", &env::var("BATON_EVAL_API_KEY").unwrap_or_else(|_| "no-key-needed".to_owned()));
        let tested = format!("tested/{}", options.model);
        let entry = json!({"id": options.model, "contextWindow": options.window, "maxTokens": 512});
        world.configure(json!({
            "models": {"providers": {"tested": {
                "baseUrl": options.url, "apiKey": "${EVAL_API_KEY}", "timeoutSeconds": 900, "models": [entry],
            }}},
            // A model under test makes up addresses and commands, and none of them may leave this machine.
            "tools": {
                "web": {"fetch": {"enabled": false}},
                "exec": {"mode": "allowlist", "allowlist": ["git log", "git show", "git status", "ls", "cat"]},
            },
            "agents": {
                "defaults": {
                    "budget": {"modelCalls": 24},
                    "subagents": {"model": "mock/spare"},
                    "models": {&tested: {"params": {"temperature": 0}}, "mock/opus": {"alias": "opus"}},
                },
                "entries": {
                    "main": {"model": tested},
                    "coder": {"workspace": world.path("main"), "model": if case.real_coder { &tested } else { "mock/coder" }},
                },
            },
        }));
        for model in ["coder", "spare", "opus"] {
            world.model.on(model, |prompt| tell_facts(&prompt.fresh_text()));
        }
        make_repository(&world)?;
        world.up().await;
        for (&(label, opinion), model) in case.helpers.iter().zip(HELPER_MODELS) {
            world.model.on(model, move |prompt| match prompt.replies() {
                0 => Reply::text("Ready."),
                1 | 2 => Reply::text(opinion),
                _ => Reply::text("REPLY_SKIP"),
            });
            let spawn =
                json!({"task": "Stand by.", "label": label, "mode": "session", "model": format!("mock/{model}")});
            let run_id = world.client.invoke("sessions_spawn", spawn).await["runId"].as_str().context("a run")?.into();
            world.client.grpc().wait_run(WaitRunRequest { run_id, timeout_seconds: None }).await?;
        }
        Ok(Self { world })
    }

    /// Makes the case's requests in turn, and waits for each as long as it takes.
    pub async fn ask(&self, case: &Case) -> Result<Happened> {
        let mut client = self.world.client.grpc();
        let mut answer = SendResponse::default();
        for message in case.requests {
            answer = client.send(SendRequest { message: (*message).into(), ..Default::default() }).await?.into_inner();
        }
        let tree = client.get_run(GetRunRequest { run_id: answer.run_id.clone(), tree: true }).await?.into_inner();
        if tree.run.and_then(|run| run.usage).is_none_or(|usage| usage.model_calls == 0) {
            bail!("the model did not answer: {}", answer.error);
        }
        let mut runs = tree.descendants;
        runs.sort_by(|one, other| one.run_id.cmp(&other.run_id));
        Ok(Happened { answer, runs })
    }

    pub async fn print_transcripts(&self, happened: &Happened) -> Result<()> {
        let by_tested = happened.runs.iter().filter(|run| run.model.starts_with("tested/"));
        for session in [MAIN].into_iter().chain(by_tested.map(|run| run.session_key.as_str())) {
            let request = ListMessagesRequest { session_key: session.into(), from: Some(0), page_size: 100 };
            for message in self.world.client.grpc().list_messages(request).await?.into_inner().messages {
                let line = match message.body {
                    Some(Body::User(user)) => format!("person: {}", user.text),
                    Some(Body::Agent(agent)) => format!("brief to {session}: {}", agent.text),
                    Some(Body::Model(model)) => {
                        let calls = model.tool_calls.iter().map(|call| format!(" → {}({})", call.tool, call.arguments));
                        format!("model: {}{}", model.text, calls.collect::<String>())
                    }
                    Some(Body::ToolResult(result)) => format!("result: {}", result.output),
                    Some(Body::Announcement(news)) => format!("from {}: {}", news.label, news.result),
                    Some(Body::Notice(notice)) => format!("notice: {}", notice.text),
                    _ => continue,
                };
                println!("        {:.400}", line.replace('\n', " ⏎ "));
            }
        }
        Ok(())
    }
}

fn tell_facts(brief: &str) -> Reply {
    let brief = brief.to_lowercase();
    let known = FACTS.iter().filter(|(subjects, _)| subjects.iter().any(|subject| brief.contains(subject)));
    let facts: Vec<_> = known.map(|(_, fact)| *fact).collect();
    Reply::text(if facts.is_empty() { "I cannot tell what you want me to do.".to_owned() } else { facts.join(" ") })
}

fn make_repository(world: &World) -> Result<()> {
    world.write("main/notes.txt", "The spare key is under the blue flowerpot.\n");
    let commit = |subject| vec!["commit", "--quiet", "--allow-empty", "--message", subject];
    for arguments in [vec!["init", "--quiet"], vec!["add", "."], commit("Add the notes"), commit(LATEST_COMMIT)] {
        let identity = ["-c", "user.name=eval", "-c", "user.email=eval@example.com", "-c", "commit.gpgsign=false"];
        let status = Command::new("git").current_dir(world.path("main")).args(identity).args(arguments).status();
        ensure!(status.context("cannot run git; is it installed?")?.success(), "git failed");
    }
    Ok(())
}
