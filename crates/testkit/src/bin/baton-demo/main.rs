//! The demo behind `make run`: a few delegations, played by a real `baton up` against a real git repository.

mod narration;
mod stage;

use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use tokio::signal::unix::{SignalKind, signal};

use crate::stage::Stage;

/// Each story's title, and what the person asks.
const STORIES: [(&str, &str); 5] = [
    (
        "A question for the coder, answered within the same turn",
        "What changed in this repository lately? Have the coder agent look at the git log.",
    ),
    (
        "Five researchers at once, and one wake-up with all their results",
        "Survey this repository with five researchers in parallel: its history, size, languages, largest files \
         and most changed files. Then sum up briefly.",
    ),
    (
        "A child says that it is done, and `verify` sends it back",
        "Spawn a subagent to write the number of commits into COMMITS.txt, and verify it with `test -s COMMITS.txt`.",
    ),
    (
        "A child runs out of budget",
        "Spawn a subagent with budget: {modelCalls: 2}, a budget of two model calls, to count the authors, then the \
         merges, then the tags, with one command at a time. Do not resume it.",
    ),
    ("The stopped tree goes on, and repeats nothing", "/continue"),
];

/// Plays a few delegations with a real `baton up` against a real git repository
#[derive(Parser)]
struct Cli {
    /// Keep the gateway up on 127.0.0.1:18789 afterwards, until Ctrl-C
    #[arg(long)]
    stay: bool,
}

#[tokio::main]
async fn main() -> ExitCode {
    let cli = Cli::parse();
    // Dropping the play stops what it started, and removes its folder.
    let result = tokio::select! {
        biased;
        result = stop_signal() => result,
        result = play(cli.stay) => result,
    };
    result.map_or_else(
        |error| {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

async fn stop_signal() -> Result<()> {
    let mut terminate = signal(SignalKind::terminate())?;
    tokio::select! {
        result = tokio::signal::ctrl_c() => Ok(result?),
        _ = terminate.recv() => Ok(()),
    }
}

async fn play(stay: bool) -> Result<()> {
    let stage = Stage::set(stay).await?;
    println!("Baton is up: gateway, session registry, subagent runner and channel adapter, on SQLite.");
    println!("The agents `main` and `coder` work in {}.", stage.repository);
    match &stage.real_model {
        Some(model) => println!("The model is {model}, called with your key."),
        None => println!(
            "No provider key is set, so the model is a scripted stand-in from the test kit.\n\
             Its token counts are made up. All else is real: the services, the database, the commands and their output."
        ),
    }
    for (number, (title, question)) in (1..).zip(STORIES) {
        println!("\n━━ {number}. {title}\n\n> {question}\n");
        stage.show(&["ask", question]).await?;
        println!("\nWho did what:\n{}", narration::latest_request(&stage).await?.join("\n"));
    }
    println!("\n━━ What to try next\n");
    if !stay {
        println!("{}", next_steps());
        return Ok(());
    }
    println!("{}", staying(&stage).await?);
    std::future::pending().await
}

fn next_steps() -> String {
    let (demo, baton) = (stage::path_of_demo(), stage::path_of_baton());
    format!(
        "Play them again, then look at the dashboard and call the API:\n  {demo} --stay\n\
         Put a real model to work in this folder (or set OPENAI_API_KEY):\n  ANTHROPIC_API_KEY=… {baton} chat\n\
         Make a team of your own:\n  {baton} init"
    )
}

async fn staying(stage: &Stage) -> Result<String> {
    let (link, baton, address) = (stage.output(&["dashboard"]).await?, stage::path_of_baton(), stage.address);
    Ok(format!(
        "The gateway stays up until Ctrl-C. Open the dashboard:\n  {link}\n\
         In another terminal:\n  export BATON_GATEWAY={address} BATON_GATEWAY_TOKEN={token}\n  {baton} chat --cwd {repository}\n  {baton} runs\n  \
         grpcurl -plaintext -expand-headers -H 'authorization: Bearer ${{BATON_GATEWAY_TOKEN}}' \
         -d '{{\"message\": \"What changed?\"}}' \
         {address} baton.v1.GatewayService/Send",
        token = stage.token,
        repository = stage.path("repository").display(),
    ))
}
