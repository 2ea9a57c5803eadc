//! What the registry shows of its work: metrics, and the logs and spans of what no one process lives through.

use std::{sync::atomic::AtomicU64, time::SystemTime};

use baton_domain::Timestamp;
use baton_transitions::{Changes, Run};
use prometheus_client::metrics::{
    counter::Counter,
    family::Family,
    gauge::Gauge,
    histogram::{Histogram, exponential_buckets},
};

/// Sees the changes of each transaction that is committed.
type Observer = Box<dyn Fn(&Changes) + Send + Sync>;

pub(crate) struct Metrics {
    observer: Option<Observer>,
    pub queue_depth: Gauge,
    pub live_runs: Gauge,
    pub outbox_lag: Gauge,
    pub runs_ended: Family<[(&'static str, &'static str); 1], Counter>,
    pub leases_lost: Counter,
    spent: Family<[(&'static str, String); 2], Counter<f64, AtomicU64>>,
    pub wake_latency: Histogram,
    pub waits: Histogram,
}

impl Metrics {
    pub(crate) fn new(observer: Option<Observer>) -> Self {
        Self {
            observer,
            queue_depth: Gauge::default(),
            live_runs: Gauge::default(),
            outbox_lag: Gauge::default(),
            runs_ended: Family::default(),
            leases_lost: Counter::default(),
            spent: Family::default(),
            wake_latency: Histogram::new(exponential_buckets(0.001, 4.0, 9)),
            waits: Histogram::new(exponential_buckets(0.01, 4.0, 10)),
        }
    }

    pub(crate) fn register(into: &mut baton_service::Metrics) -> Self {
        let metrics = Self::new(None);
        into.register("queue_depth", "Turns that wait for a runner's slot", metrics.queue_depth.clone());
        into.register("live_runs", "Runs that have not ended, waiting ones included", metrics.live_runs.clone());
        into.register("outbox_lag_seconds", "The age of the oldest pending delivery", metrics.outbox_lag.clone());
        into.register("runs_ended", "Runs that ended on this replica", metrics.runs_ended.clone());
        into.register("spent_usd", "Dollars of the model calls that this replica has stored", metrics.spent.clone());
        into.register("leases_lost", "Turns taken back from runners that fell silent", metrics.leases_lost.clone());
        into.register("wake_latency_seconds", "From a run being ready to its lease", metrics.wake_latency.clone());
        into.register("wait_seconds", "How long runs waited for other runs", metrics.waits.clone());
        metrics
    }

    /// Reports what a committed transaction did.
    pub(crate) fn observe(&self, changes: &Changes) {
        if let Some(observer) = &self.observer {
            observer(changes);
        }
        for charge in changes.spending.iter().filter(|charge| charge.usage.usd > 0.0) {
            self.spent
                .get_or_create(&[("agent", charge.agent.clone()), ("model", charge.model.clone())])
                .inc_by(charge.usage.usd);
        }
        let run = |id| changes.runs.get(id).map(|row| &row.value);
        for (run, since) in changes.waits_ended.iter().filter_map(|(id, since)| Some((run(id)?, *since))) {
            self.observe_wait(run, since, changes.at);
        }
        for run in changes.ended.iter().filter_map(run) {
            let status = run.ending().map_or("", |ending| ending.as_str());
            self.runs_ended.get_or_create(&[("status", status)]).inc();
            tracing::info!(run_id = %run.id, session_key = %run.session, status, error = run.error(), "run ended");
        }
    }

    fn observe_wait(&self, run: &Run, from: Timestamp, to: Timestamp) {
        let seconds = to.since(from).as_secs_f64();
        self.waits.observe(seconds);
        tracing::info!(run_id = %run.id, session_key = %run.session, seconds, "agent.wait");
        if let Some(trace) = &run.source.trace {
            let time = |at: Timestamp| SystemTime::UNIX_EPOCH + at.since(Timestamp(0));
            let attributes = [("baton.run_id", &*run.id.to_string()), ("gen_ai.conversation.id", run.session.as_str())];
            baton_service::record_span("agent.wait", trace, time(from), time(to), &attributes);
        }
    }
}
