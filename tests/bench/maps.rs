//! How a map's cost grows with its items, and what it costs another caller.

use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use baton_proto::v1::MapRequest;

use crate::{
    load::{Sample, measure},
    report::{
        Report,
        Target::{AtMost, Untargeted},
    },
    usage, work,
};

struct Cost {
    cpu_seconds: f64,
    bytes: f64,
    peak_mb: f64,
    per_second: f64,
    /// Another caller's delegation during the map, in one before it.
    slowdown: f64,
}

pub async fn compare(report: &mut Report, span: Duration) -> anyhow::Result<()> {
    for database in ["SQLite", "PostgreSQL"] {
        let (small, large) = (cost(database, 10_000, span).await?, cost(database, 100_000, span).await?);
        let mut figure = |name: &str, value, target| report.figure(&format!("{name}, {database}"), value, target);
        figure("CPU of 100,000 items, in that of 10,000", large.cpu_seconds / small.cpu_seconds, AtMost(12.0));
        figure("Bytes stored for 100,000 items, in those for 10,000", large.bytes / small.bytes, AtMost(12.0));
        figure("Peak memory with 100,000 items (MB)", large.peak_mb, AtMost(200.0));
        figure("Items a second", large.per_second, Untargeted);
        figure("A delegation beside that map, in its usual time", large.slowdown, AtMost(3.0));
    }
    Ok(())
}

async fn cost(database: &str, items: u32, span: Duration) -> anyhow::Result<Cost> {
    let mut world = work::world().await;
    if database == "PostgreSQL" {
        world.use_postgres().await.context("PostgreSQL is not installed")?;
    }
    let baton = world.up().await;
    let usual = measure(1, span / 5, async || work::delegation(&world.client).await).await?.median();
    let (cpu_before, bytes_before, began) = (usage::cpu_seconds(&baton)?, usage::stored_bytes(&world)?, Instant::now());
    let texts = (0..items).map(|item| item.to_string()).collect();
    let request =
        MapRequest { task: "Sort {item}.".into(), items: texts, model: "mock/opus".into(), ..Default::default() };
    let mapping = async { world.client.grpc().map(request).await };
    // The other caller comes once for each 500 items, so that it adds the same share to both sizes.
    let visiting = async {
        let mut times = Vec::new();
        tokio::time::sleep(Duration::from_secs(2)).await;
        for _ in 0..items / 500 {
            let started = Instant::now();
            work::delegation(&world.client).await?;
            times.push(started.elapsed().as_secs_f64() * 1000.0);
        }
        anyhow::Ok(Sample::new(times, 0.0).median())
    };
    let (answer, beside) = tokio::join!(mapping, visiting);
    ensure!(answer?.into_inner().counts.is_some_and(|counts| counts.ok == items), "items failed");
    Ok(Cost {
        per_second: f64::from(items) / began.elapsed().as_secs_f64(),
        cpu_seconds: usage::cpu_seconds(&baton)? - cpu_before,
        bytes: usage::stored_bytes(&world)? - bytes_before,
        peak_mb: usage::peak_memory_mb(&baton)?,
        slowdown: beside? / usual,
    })
}
