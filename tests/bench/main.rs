//! The benchmark: Baton, its floor and its peers, against one model that answers at once.
//!
//! It prints a table of the targets. `docs/performance.md` gives the method and the current figures.

mod capacity;
mod floor;
mod growth;
mod instructions;
mod layout;
mod load;
mod maps;
mod peers;
mod plot;
mod report;
mod speed;
mod steps;
mod storage;
mod usage;
mod work;

use std::{path::PathBuf, time::Duration};

use clap::{Parser, ValueEnum};

use crate::report::Report;

#[derive(Parser)]
#[command(about = "Measures Baton, its floor and its peers")]
struct Options {
    /// What to measure. Without any: everything.
    parts: Vec<Part>,
    /// How long each latency and throughput is measured, after a warm-up of a fifth of that.
    #[arg(long, default_value_t = 10)]
    seconds: u64,
    /// How many parents wait, beside a tenth as many jobs.
    #[arg(long, default_value_t = 1_000_000)]
    parents: usize,
    /// A Python that has the peers installed. Without it they are not measured.
    #[arg(long)]
    python: Option<PathBuf>,
    /// Where to draw the latencies and throughputs, as SVG.
    #[arg(long)]
    plot: Option<PathBuf>,
    /// Measure nothing, and write the linker's list of the code that a delegation runs to this file.
    #[arg(long)]
    layout: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    Speed,
    Postgres,
    Long,
    Steps,
    Storage,
    Instructions,
    Search,
    Idle,
    InFlight,
    Waiting,
    History,
    Runners,
    Overload,
    Maps,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let options = Options::parse();
    if let Some(path) = options.layout {
        return Ok(std::fs::write(path, layout::script().await?)?);
    }
    usage::raise_file_limit()?;
    let span = Duration::from_secs(options.seconds);
    let mut report = Report::default();
    for part in Part::value_variants().iter().filter(|part| options.parts.is_empty() || options.parts.contains(part)) {
        match part {
            Part::Speed => speed::on_sqlite(&mut report, span, options.python.as_deref()).await?,
            Part::Postgres => speed::on_postgres(&mut report, span).await?,
            Part::Idle => capacity::idle(&mut report).await?,
            Part::Long => growth::long_session(&mut report).await?,
            Part::Steps => steps::compare(&mut report).await?,
            Part::Storage => storage::per_delegation(&mut report).await?,
            Part::Search => storage::search(&mut report).await?,
            Part::Instructions => instructions::count(&mut report).await?,
            Part::InFlight => capacity::in_flight(&mut report).await?,
            Part::Waiting => capacity::waiting(&mut report, options.parents).await?,
            Part::History => growth::history(&mut report, span).await?,
            Part::Runners => growth::runners(&mut report, span).await?,
            Part::Maps => maps::compare(&mut report, span).await?,
            Part::Overload => capacity::overload(&mut report, span).await?,
        }
    }
    report.print_contestants();
    if let Some(path) = options.plot {
        std::fs::write(path, plot::draw(&report.contestants))?;
    }
    Ok(())
}
