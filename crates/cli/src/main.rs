//! The `baton` command: it runs the services, and is a client of their gateway.

mod check;
mod check_live;
mod client;
mod command;
mod error;
mod import;
mod manage;
mod map;
mod place;
mod services;
mod setup;
mod signals;
mod talk;
mod view;

use std::{process::ExitCode, thread::available_parallelism, time::Duration};

use clap::Parser;

use crate::{command::Cli, error::Error};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    baton_tools::prepare_process();
    match run(Cli::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            error.report();
            ExitCode::from(error.exit_code())
        }
    }
}

fn run(cli: Cli) -> Result<(), Error> {
    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    if cli.is_up() {
        // The store's own thread keeps a core busy. A worker that shared it would mostly wake the others in vain.
        runtime.worker_threads(available_parallelism().map_or(1, |cores| (cores.get() - 1).max(1)));
    }
    let runtime = runtime.enable_all().build().map_err(Error::System)?;
    runtime.spawn(return_memory());
    let result = runtime.block_on(cli.run());
    // A thread may still be reading the terminal, and would be waited for.
    runtime.shutdown_background();
    result
}

/// The allocator gives freed memory back only when more is freed, so a process that is idle after a spike would keep it.
async fn return_memory() {
    loop {
        tokio::time::sleep(Duration::from_secs(5)).await;
        mimalloc::collect(true);
    }
}
