//! What Baton needs when it does nothing, when it holds much, and when it is given too much.

use std::{
    cell::RefCell,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use anyhow::ensure;
use baton_proto::v1::{CreateJobRequest, ListRunnersRequest, ListRunsRequest, SendRequest};
use baton_testkit::{
    model::{Gate, Reply},
    world::{World, eventually, http, until},
};
use futures::{StreamExt, stream::FuturesUnordered};
use serde_json::json;
use tokio::time::{interval, sleep};
use tonic::{Code, Status};

use crate::{
    load::{Sample, measure, repeat},
    report::{
        Report,
        Target::{AtMost, Untargeted},
    },
    usage::{cpu_seconds, memory_mb, peak_memory_mb},
    work::{self, DELEGATE, delegation},
};

const IDLE: Duration = Duration::from_secs(10);

pub async fn idle(report: &mut Report) -> anyhow::Result<()> {
    let world = work::world().await;
    world.up().await.stop().await;
    let mut starts = Vec::new();
    for _ in 0..9 {
        let started = Instant::now();
        let mut child = world.command(&["up"]).spawn()?;
        while !http().get(format!("{}/readyz", world.url())).send().await.is_ok_and(|ready| ready.status().is_success())
        {
            ensure!(started.elapsed() < IDLE, "it does not become ready");
            sleep(Duration::from_millis(1)).await;
        }
        starts.push(started.elapsed().as_secs_f64() * 1000.0);
        child.kill().await?;
    }
    report.figure("Start until ready (ms)", Sample::new(starts, 0.0).median(), AtMost(50.0));

    let baton = world.up().await;
    delegation(&world.client).await?;
    let before = cpu_seconds(&baton)?;
    sleep(IDLE).await;
    report.figure("Idle memory (MB)", memory_mb(&baton)?, AtMost(30.0));
    report.figure("Idle CPU (% of a core)", (cpu_seconds(&baton)? - before) / IDLE.as_secs_f64() * 100.0, AtMost(1.0));
    Ok(())
}

async fn begin(world: &World, message: &str) -> anyhow::Result<()> {
    world.client.grpc().send(SendRequest { timeout_seconds: Some(0), ..work::request(message) }).await?;
    Ok(())
}

/// Each run has a slot and an open model request.
pub async fn in_flight(report: &mut Report) -> anyhow::Result<()> {
    const RUNS: usize = 10_000;
    let mut world = work::world().await;
    world.set_env("BATON_RUNNER_SLOTS", &RUNS.to_string());
    let (answers, asked) = (Gate::default(), Arc::new(AtomicUsize::new(0)));
    let (gate, count) = (answers.clone(), asked.clone());
    world.model.on("main", move |_| {
        count.fetch_add(1, Relaxed);
        Reply::text("At last.").held_by(&gate)
    });
    let baton = world.up().await;
    repeat(RUNS, async || begin(&world, "Think.").await).await?;
    until("every run to reach the model", || asked.load(Relaxed) >= RUNS).await;
    sleep(Duration::from_secs(4)).await;
    answers.open();
    eventually("every run to end", async || {
        let live = ListRunsRequest { live: true, page_size: 1, ..Default::default() };
        world.client.grpc().list_runs(live).await.ok()?.get_ref().runs.is_empty().then_some(())
    })
    .await;
    ensure!(asked.load(Relaxed) == RUNS, "{} model calls for {RUNS} runs", asked.load(Relaxed));
    report.figure("Peak memory with 10,000 runs in flight (MB)", peak_memory_mb(&baton)?, AtMost(500.0));
    Ok(())
}

/// Each parent waits for a child, and the children for the one place under `maxConcurrent`.
pub async fn waiting(report: &mut Report, parents: usize) -> anyhow::Result<()> {
    let world = work::world().await;
    world.configure(json!({"agents": {"defaults": {"subagents": {"maxConcurrent": 1, "runTimeoutSeconds": 0}}}}));
    let parked = Arc::new(tokio::sync::Semaphore::new(0));
    let signal = parked.clone();
    world.model.on("main", move |_| {
        signal.add_permits(1);
        Reply::call("sessions_spawn", json!({"task": "Wait.", "model": "mock/opus"})).and_call("sessions_yield", "{}")
    });
    world.model.on("opus", |_| Reply::text("Never.").held_by(&Gate::default()));
    let baton = world.up().await;
    let park = async || {
        begin(&world, "Spawn.").await?;
        parked.acquire().await?.forget();
        Ok(())
    };
    repeat(1000, &park).await?;
    let before = memory_mb(&baton)?;
    repeat(parents, &park).await?;
    let job = json!({"schedule": {"kind": "every", "everyMs": 86_400_000}, "message": "Brief me."}).to_string();
    let schedule = async || {
        let request =
            CreateJobRequest { job: job.clone(), session_key: work::request("").session_key, ..Default::default() };
        Ok(world.client.grpc().create_job(request).await.map(drop)?)
    };
    repeat(parents / 10, schedule).await?;
    sleep(IDLE).await;
    let cpu_before = cpu_seconds(&baton)?;
    sleep(3 * IDLE).await;
    let (what, busy) =
        (format!("{parents} waiting parents and {} jobs", parents / 10), cpu_seconds(&baton)? - cpu_before);
    report.figure(&format!("Memory added by {what} (MB)"), memory_mb(&baton)? - before, AtMost(50.0));
    report.figure("CPU with them (% of a core)", busy / (3 * IDLE).as_secs_f64() * 100.0, AtMost(1.0));
    let runners = world.client.grpc().list_runners(ListRunnersRequest {}).await?.into_inner().runners;
    let busy: u32 = runners.iter().map(|runner| runner.busy_slots).sum();
    report.figure("Slots that they hold, besides the one working child's", f64::from(busy) - 1.0, AtMost(0.0));
    Ok(())
}

/// Open-loop load: delegations begin at twice the measured rate, whether or not the earlier ones have ended.
pub async fn overload(report: &mut Report, span: Duration) -> anyhow::Result<()> {
    let world = work::world().await;
    let baton = world.up().await;
    let rate = 2.0 * measure(64, span, async || delegation(&world.client).await).await?.per_second;
    let (refused, wrong) = (RefCell::new(0u32), RefCell::new(0u32));
    let waits = RefCell::new(Vec::new());
    let call = async |began: Instant| match work::expect(&world.client, work::request(DELEGATE), 1).await {
        Ok(()) => waits.borrow_mut().push(began.elapsed().as_secs_f64()),
        Err(error) if error.downcast_ref().is_some_and(|s: &Status| s.code() == Code::ResourceExhausted) => {
            *refused.borrow_mut() += 1;
        }
        Err(_) => *wrong.borrow_mut() += 1,
    };
    let (began, mut ticks, mut calls, mut sent) =
        (Instant::now(), interval(Duration::from_millis(10)), FuturesUnordered::new(), 0.0);
    let mut halfway = None;
    while began.elapsed() < 6 * span {
        tokio::select! {
            _ = ticks.tick() => {}
            Some(()) = calls.next() => continue,
        }
        while sent < rate * began.elapsed().as_secs_f64() {
            calls.push(call(Instant::now()));
            sent += 1.0;
        }
        if halfway.is_none() && began.elapsed() > 3 * span {
            halfway = Some(peak_memory_mb(&baton)?);
        }
    }
    calls.count().await;
    report.figure(
        "At twice the load: served per second",
        waits.borrow().len() as f64 / began.elapsed().as_secs_f64(),
        Untargeted,
    );
    report.figure(
        "At twice the load: refused with RESOURCE_EXHAUSTED (%)",
        f64::from(refused.take()) / sent * 100.0,
        Untargeted,
    );
    report.figure(
        "At twice the load: the longest that an accepted one takes (s)",
        Sample::new(waits.take(), 0.0).percentile(100),
        AtMost(2.0),
    );
    report.figure("At twice the load: accepted and not answered", f64::from(wrong.take()), AtMost(0.0));
    report.figure("At twice the load: peak memory halfway (MB)", halfway.unwrap_or(f64::NAN), Untargeted);
    report.figure("At twice the load: peak memory at the end (MB)", peak_memory_mb(&baton)?, Untargeted);
    Ok(())
}
