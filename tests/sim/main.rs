//! The real registry and its real SQL, between scripted people, runners and adapters, on a seeded clock.
//!
//! A history is a few hundred random steps with faults, and then as many as it takes for all work to end. Each promise
//! is checked after each commit. Everything follows from the seed, so `--seed N` replays a history that failed.

#![allow(clippy::unwrap_used, clippy::expect_used, reason = "this is a test, and a panic is how it fails")]

mod adapters;
mod clock;
mod history;
mod ledger;
mod model;
mod people;
mod promises;
mod runners;
mod year;

use std::{
    panic::catch_unwind,
    process::ExitCode,
    sync::atomic::{AtomicU64, Ordering::SeqCst},
    thread,
    time::Instant,
};

use clap::Parser;
use history::{History, Tally};
use parking_lot::Mutex;

#[derive(Parser)]
struct Options {
    /// Go on until this many requests have run, each with all that it caused.
    #[arg(long, default_value_t = 1_000_000)]
    trees: u64,
    /// The seed of the first history.
    #[arg(long, default_value_t = 0)]
    from: u64,
    /// Replay this one history, and print its commits.
    #[arg(long)]
    seed: Option<u64>,
}

fn main() -> ExitCode {
    let options = Options::parse();
    let began = Instant::now();
    let outcome = match options.seed {
        Some(seed) => run_history(seed, true),
        None => run_histories(options.from, options.trees).map(|mut tally| {
            tally.add(&with_timers(|| year::run(options.from)));
            tally
        }),
    };
    match outcome {
        Ok(tally) => {
            println!("Every promise held, in {:.0} s.\n{tally}", began.elapsed().as_secs_f64());
            ExitCode::SUCCESS
        }
        Err(seed) => {
            let histories = seed.saturating_sub(options.from) + 1;
            println!("A promise broke in history {histories}, after {:.1} s.", began.elapsed().as_secs_f64());
            println!("Replay it with: make sim ARGS='--seed {seed}'");
            ExitCode::FAILURE
        }
    }
}

/// Runs histories on every core. The error is the lowest seed that failed.
fn run_histories(from: u64, trees: u64) -> Result<Tally, u64> {
    let next_seed = AtomicU64::new(from);
    let total = Mutex::new(Ok(Tally::default()));
    let is_unfinished = || total.lock().as_ref().is_ok_and(|tally: &Tally| tally.count("trees") < trees);
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(|| {
                while is_unfinished() {
                    let outcome = run_history(next_seed.fetch_add(1, SeqCst), false);
                    match (&mut *total.lock(), outcome) {
                        (Ok(total), Ok(tally)) => total.add(&tally),
                        (Err(first), Err(seed)) => *first = seed.min(*first),
                        (total, Err(seed)) => *total = Err(seed),
                        (Err(_), Ok(_)) => {}
                    }
                }
            });
        }
    });
    total.into_inner()
}

fn run_history(seed: u64, verbose: bool) -> Result<Tally, u64> {
    with_timers(|| catch_unwind(|| History::new(seed, verbose).run()).map_err(|_| seed))
}

/// The registry's waiting calls make timers, which are dropped before they could fire.
fn with_timers<T>(work: impl FnOnce() -> T) -> T {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
    let _timers = runtime.enter();
    work()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_promise_holds_and_every_hard_case_is_reached() {
        let tally =
            run_histories(0, 4000).unwrap_or_else(|seed| panic!("replay it with: make sim ARGS='--seed {seed}'"));
        let cases = promises::SITUATIONS.iter().map(|(name, _)| name).chain(&history::FAULTS);
        let missed: Vec<_> = cases.filter(|name| tally.count(name) == 0).collect();
        assert!(missed.is_empty(), "no history reached {missed:?}");
    }

    #[test]
    fn a_seed_gives_the_same_history_each_time() {
        assert_eq!(run_history(7, false), run_history(7, false));
    }
}
