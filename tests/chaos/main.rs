//! Runs delegation trees through seeded kills and freezes of every kind of process, and checks from outside that no
//! result is lost or reported twice and that no command runs twice.

mod faults;
mod takeover;
mod trees;

use std::time::Instant;

use anyhow::{Context, ensure};
use baton_testkit::{postgres::Replicated, telegram::Telegram, world::World};
use clap::Parser;
use tokio::task::block_in_place;

use crate::{faults::Faults, trees::Trees};

#[derive(Parser)]
#[command(about = "Kills and freezes a Baton cluster under load, and checks its promises")]
struct Options {
    /// How many requests. Each makes a blocking send, two children and a map of two items, which run one command each.
    #[arg(long, default_value_t = 2000)]
    trees: usize,
    /// How many kills, freezes, restarts and failovers.
    #[arg(long, default_value_t = 135)]
    faults: usize,
    /// How often a take-over is timed after a kill. After a freeze it is timed a third as often.
    #[arg(long, default_value_t = 9)]
    takeovers: usize,
    /// Decides the faults, their victims and their timing.
    #[arg(long, default_value_t = 1)]
    seed: u64,
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let options = Options::parse();
    let began = Instant::now();
    let (mut world, telegram) = (World::new().await, Telegram::start().await?);
    world.show_logs = false;
    let database = block_in_place(Replicated::start).context("PostgreSQL is not installed")?;
    world.set_env("BATON_DATABASE_URL", &database.url());
    let mut trees = Trees::new(&world, telegram);
    let cluster = world.cluster(2, 3).await;
    let adapters = vec![world.serve("channel-adapter").await, world.serve("channel-adapter").await];

    let mut faults = Faults::new(options.seed, cluster, adapters, database);
    for round in 1..=options.faults {
        trees.begin_up_to(&world, options.trees * round / options.faults);
        faults.strike().await;
    }
    let struck = faults.heal().await;
    let tally = trees.tally(&world).await?;
    println!(
        "seed {}: {} trees in {:.0} s, through {struck}",
        options.seed,
        options.trees,
        began.elapsed().as_secs_f64()
    );
    println!("{tally}");
    world.show_logs = !tally.is_clean();
    drop((world, faults));
    ensure!(tally.is_clean(), "a promise was broken");
    takeover::measure(options.takeovers).await
}
