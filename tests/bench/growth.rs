//! How cost changes with stored history, with a session's length, and with the number of runners.

use std::time::{Duration, Instant};

use anyhow::Context;
use baton_proto::v1::{HistoryMessage, SendRequest};
use baton_testkit::world::{World, http};

use crate::{
    floor::completions_url,
    load::{Sample, measure, repeat},
    report::{
        Report,
        Target::{AtLeast, AtMost, Untargeted},
    },
    work::{self, DELEGATE, delegation},
};

/// A delegation stores six messages of its own.
const OWN_MESSAGES: usize = 6;

/// A delegation in a new session that begins with `messages` earlier ones.
fn seeded(messages: usize) -> SendRequest {
    let message = |n: usize| HistoryMessage {
        text: format!("Message {n}, of an ordinary length. ").repeat(4),
        from_model: n % 2 == 1,
        instructions: false,
    };
    SendRequest { history: (0..messages).map(message).collect(), ..work::request(DELEGATE) }
}

pub async fn history(report: &mut Report, span: Duration) -> anyhow::Result<()> {
    let (small, large) = (work::world().await, work::world().await);
    for (world, messages) in [(&small, 100_000), (&large, 1_000_000)] {
        world.up().await;
        repeat(messages / 20, async || work::expect(&world.client, seeded(20 - OWN_MESSAGES), 1).await).await?;
    }
    // By turns, so that a slow spell of the machine falls on both.
    let (mut on_small, mut on_large) = (0.0, 0.0);
    for _ in 0..4 {
        on_small += measure(1, span / 8, async || delegation(&small.client).await).await?.median();
        on_large += measure(1, span / 8, async || delegation(&large.client).await).await?.median();
    }
    report.figure("Delegation with 1,000,000 stored messages, in those with 100,000", on_large / on_small, AtMost(1.2));

    Ok(())
}

pub async fn long_session(report: &mut Report) -> anyhow::Result<()> {
    let world = work::world().await;
    world.up().await;
    let (mut times, mut direct) = ([Vec::new(), Vec::new()], [Vec::new(), Vec::new()]);
    let mut bodies = Vec::new();
    for messages in [0, 1000] {
        bodies.push(work::first_request(&world, seeded(messages)).await?);
    }
    // By turns, so that a slow spell of the machine falls on both.
    for _ in 0..150 {
        for (index, messages) in [0, 1000].into_iter().enumerate() {
            times[index].push(in_session(&world, messages).await?);
            let (body, started) = (bodies[index].clone(), Instant::now());
            http().post(completions_url(&world)).body(body).send().await?.error_for_status()?.bytes().await?;
            direct[index].push(started.elapsed().as_secs_f64() * 1000.0);
        }
    }
    let [[short, long], [short_call, long_call]] =
        [times, direct].map(|both| both.map(|times| Sample::new(times, 0.0).median()));
    report.figure("Delegation in a session of 1,000 messages (ms)", long, Untargeted);
    report.figure("That, in a new session's", long / short, AtMost(1.5));
    // The orchestrator's model is sent the long session twice.
    report.figure(
        "The same, less the time that the model takes to read them",
        (long - 2.0 * (long_call - short_call)) / short,
        Untargeted,
    );
    Ok(())
}

/// The milliseconds of one delegation in a stored session of this length.
async fn in_session(world: &World, messages: usize) -> anyhow::Result<f64> {
    let first = seeded(messages);
    let second = SendRequest { history: Vec::new(), ..first.clone() };
    work::expect(&world.client, first, 1).await?;
    let started = Instant::now();
    work::expect(&world.client, second, 1).await?;
    Ok(started.elapsed().as_secs_f64() * 1000.0)
}

/// Each runner has 4 slots, and each model call takes 100 ms.
pub async fn runners(report: &mut Report, span: Duration) -> anyhow::Result<()> {
    let mut world = work::world().await;
    world.use_postgres().await.context("PostgreSQL is not installed")?;
    world.set_env("BATON_RUNNER_SLOTS", "4");
    for model in ["main", "coder"] {
        world.model.on(model, |prompt| work::play(prompt).after(Duration::from_millis(100)));
    }
    world.cluster(1, 1).await;
    let one = measure(64, span, async || delegation(&world.client).await).await?.per_second;
    for _ in 0..3 {
        world.serve("subagent-runner").await;
    }
    let four = measure(64, span, async || delegation(&world.client).await).await?.per_second;
    report.figure("Work of four runners, in that of one", four / one, AtLeast(3.6));
    Ok(())
}
