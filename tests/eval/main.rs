//! Puts everyday requests to a real model through the real binary, and grades each by what happened.
//!
//! The model under test is the orchestrator, and its history holds no example of a call. Unless a case says otherwise,
//! those it delegates to are scripted, and tell a fact only if the brief names the subject.

mod cases;
mod grade;
mod stage;

use std::time::Instant;

use anyhow::ensure;
use clap::Parser;

use crate::stage::Stage;

#[derive(Parser)]
#[command(about = "Scores how well a model delegates through Baton")]
struct Options {
    /// An OpenAI-compatible server that can call tools. A key, if it needs one, goes in BATON_EVAL_API_KEY.
    #[arg(long, default_value = "http://127.0.0.1:8080/v1")]
    url: String,
    /// The model's id on that server.
    #[arg(long, default_value = "default")]
    model: String,
    /// The model's context window. Up to 32768, it gets the lean prompt.
    #[arg(long, default_value_t = 8192)]
    window: u32,
    /// Prints every transcript, and not only those of failed cases.
    #[arg(long)]
    verbose: bool,
    /// Runs only the cases whose name has one of these words.
    only: Vec<String>,
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let options = Options::parse();
    let is_chosen = |name: &str| options.only.is_empty() || options.only.iter().any(|word| name.contains(word));
    let chosen: Vec<_> = cases::ALL.iter().filter(|case| is_chosen(case.name)).collect();
    ensure!(!chosen.is_empty(), "no case has any of these words in its name; tests/eval/cases.rs lists them");
    let mut passed = 0;
    for case in &chosen {
        let began = Instant::now();
        let stage = Stage::set(&options, case).await?;
        let happened = stage.ask(case).await?;
        let verdict = grade::grade(case, &happened);
        let seconds = began.elapsed().as_secs();
        match &verdict {
            Ok(()) => println!("pass  {} ({seconds} s)", case.name),
            Err(fault) => println!("FAIL  {} ({seconds} s): {fault}", case.name),
        }
        if options.verbose || verdict.is_err() {
            stage.print_transcripts(&happened).await?;
        }
        passed += usize::from(verdict.is_ok());
    }
    println!("{}: {passed} of {} ({}%)", options.model, chosen.len(), 100 * passed / chosen.len());
    Ok(())
}
