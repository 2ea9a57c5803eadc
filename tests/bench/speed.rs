//! Latency with one client and throughput with 64.

use std::{path::Path, sync::atomic::Ordering::Relaxed, time::Duration};

use anyhow::Context;
use baton_testkit::world::World;

use crate::{
    floor,
    load::measure,
    peers::{self, PEERS},
    report::{
        Contestant, Kind, Report,
        Target::{AtLeast, AtMost, Untargeted},
    },
    work::{self, MODEL_CALLS, delegation, fan_out},
};

const CLIENTS: usize = 64;

pub async fn on_sqlite(report: &mut Report, span: Duration, python: Option<&Path>) -> anyhow::Result<()> {
    let world = work::world().await;
    let baton = world.up().await;
    let calls_before = MODEL_CALLS.load(Relaxed);
    let request = work::first_request(&world, work::request(work::DELEGATE)).await?;
    report.figure("First prompt, with all tools (kB)", request.len() as f64 / 1000.0, AtMost(14.0));
    report.figure("Model calls per delegation", (MODEL_CALLS.load(Relaxed) - calls_before) as f64, AtMost(3.0));

    let floor = floor::measure(&world, &request, span).await?;
    let ours = contest(&world, "Baton, SQLite", span).await?;
    let fan = measure(1, span, async || fan_out(&world.client).await).await?;
    baton.stop().await;
    let (median, per_second) = (ours.latency.median(), ours.per_second);
    report.figure("Delegation's median, in floors", median / floor.median(), AtMost(2.0));
    report.figure("Five-child fan-out's median (ms)", fan.median(), Untargeted);
    report.figure("Five-child fan-out, in delegations", fan.median() / median, AtMost(3.0));
    report
        .contestants
        .extend([Contestant { name: "Floor", kind: Kind::Floor, latency: floor, per_second: f64::NAN }, ours]);

    let Some(python) = python else {
        eprintln!("The peers are NOT measured: give --python.");
        return Ok(());
    };
    for (name, module) in PEERS {
        let latency = peers::measure(&world, python, module, &request, 1, span).await?;
        // A peer that is slower with 64 clients than with fewer is given its best.
        let mut best = latency.per_second;
        for clients in [8, CLIENTS] {
            best = best.max(peers::measure(&world, python, module, &request, clients, span).await?.per_second);
        }
        report.contestants.push(Contestant { name, kind: Kind::Peer, latency, per_second: best });
    }
    let (peer_median, peer_rate) = report.best_peer().context("no peer was measured")?;
    report.figure("Delegation's median, in the faster peer's", median / peer_median, AtMost(0.5));
    report.figure("Throughput on SQLite, in the faster peer's", per_second / peer_rate, AtLeast(20.0));
    Ok(())
}

pub async fn on_postgres(report: &mut Report, span: Duration) -> anyhow::Result<()> {
    let mut world = work::world().await;
    world.use_postgres().await.context("PostgreSQL is not installed")?;
    world.cluster(1, 1).await;
    let ours = contest(&world, "Baton, PostgreSQL", span).await?;
    if let Some((_, peer_rate)) = report.best_peer() {
        report.figure("Throughput on PostgreSQL, in the faster peer's", ours.per_second / peer_rate, AtLeast(8.0));
    }
    report.contestants.push(ours);
    Ok(())
}

async fn contest(world: &World, name: &'static str, span: Duration) -> anyhow::Result<Contestant> {
    let latency = measure(1, span, async || delegation(&world.client).await).await?;
    let per_second = measure(CLIENTS, span, async || delegation(&world.client).await).await?.per_second;
    Ok(Contestant { name, kind: Kind::Baton, latency, per_second })
}
