//! How much a delegation stores, and how long a search of much that is stored takes.

use std::time::Instant;

use anyhow::{Context, ensure};
use baton_proto::v1::ListRunsRequest;
use baton_testkit::{postgres::psql, world::World};

use crate::{
    load::{Sample, repeat},
    report::{
        Report,
        Target::{AtMost, Untargeted},
    },
    usage::stored_bytes,
    work::{self, delegation},
};

/// A delegation's texts have under 0.3 kB, and are counted too.
pub async fn per_delegation(report: &mut Report) -> anyhow::Result<()> {
    const DELEGATIONS: usize = 5000;
    let world = work::world().await;
    let baton = world.up().await;
    repeat(DELEGATIONS, async || delegation(&world.client).await).await?;
    baton.stop().await;
    let kilobytes = stored_bytes(&world)? / DELEGATIONS as f64 / 1000.0;
    report.figure("Stored for a delegation, on SQLite (kB)", kilobytes, AtMost(4.0));
    Ok(())
}

/// The slowest search is for a word that no run has, since that reads every row of the index.
pub async fn search(report: &mut Report) -> anyhow::Result<()> {
    for database in ["SQLite", "PostgreSQL"] {
        let mut world = work::world().await;
        if database == "PostgreSQL" {
            world.use_postgres().await.context("PostgreSQL is not installed")?;
        }
        world.up().await.stop().await;
        fill_index(&world)?;
        world.up().await;
        let mut times = Vec::new();
        for _ in 0..5 {
            let (request, started) = (ListRunsRequest { query: "heron".into(), ..Default::default() }, Instant::now());
            ensure!(world.client.grpc().list_runs(request).await?.get_ref().runs.is_empty(), "a wrong answer");
            times.push(started.elapsed().as_secs_f64() * 1000.0);
        }
        let name = format!("A search of 1,000,000 runs that finds none, {database} (ms)");
        report.figure(&name, Sample::new(times, 0.0).median(), Untargeted);
    }
    Ok(())
}

/// Gives the index a million rows of 200 characters. Real runs would take a quarter of an hour.
fn fill_index(world: &World) -> anyhow::Result<()> {
    let words = "what has changed in the repository this week here ".repeat(4);
    let fill = |id: &str| {
        format!(
            "
        WITH RECURSIVE numbers (n) AS (SELECT 1000000 UNION ALL SELECT n + 1 FROM numbers WHERE n < 1999999)
        INSERT INTO run_index SELECT {id}, 'ok', 'main', '', '{words}' FROM numbers"
        )
    };
    match world.postgres() {
        Some(server) => _ = psql(&server.url(), &format!("{}; ANALYZE", fill("CAST(CAST(n AS TEXT) AS BYTEA)"))),
        None => rusqlite::Connection::open(world.path("state/baton.db"))?.execute_batch(&fill("CAST(n AS BLOB)"))?,
    }
    Ok(())
}
