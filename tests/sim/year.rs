//! A year of jobs in several zones, on two registries, through crashes, outages and both changes of the clocks.
//!
//! The times that are expected come from reading each zone's clock minute by minute, and not from a cron parser.

use std::{collections::BTreeMap, sync::Arc};

use baton_config::{Config, LiveConfig};
use baton_domain::{JobId, RunId, Timestamp};
use baton_proto::{
    registry::v1::control_service_server::ControlService,
    v1::{CancelRunRequest, CreateJobRequest},
};
use baton_session_registry::Replica;
use baton_store::{Clock as _, Store};
use fastrand::Rng;
use jiff::{civil::DateTime, tz::TimeZone};
use parking_lot::Mutex;
use serde_json::json;
use tonic::Request;

use crate::{
    clock::Clock,
    history::{Tally, now},
};

const MINUTE: i64 = 60_000;
const YEAR: i64 = 366 * 24 * 60;

/// Among them are a change of half an hour, one at midnight, one in the south, and none at all.
const ZONES: [&str; 5] =
    ["Europe/Berlin", "America/New_York", "Australia/Lord_Howe", "America/Santiago", "Asia/Kolkata"];

/// An expression, and whether it names a minute of the clock.
type Times = (&'static str, fn(DateTime) -> bool);

const TIMES: [Times; 3] = [
    ("15 2 * * *", |time| (time.hour(), time.minute()) == (2, 15)),
    ("30 1,23 * * *", |time| matches!((time.hour(), time.minute()), (1 | 23, 30))),
    ("0 0 * * 0", |time| (time.hour(), time.minute(), time.weekday()) == (0, 0, jiff::civil::Weekday::Sunday)),
];

/// The moments at which a zone's clock first reaches or passes each minute, with that minute.
fn readings(zone: &str, start: i64) -> Vec<(i64, DateTime)> {
    let zone = TimeZone::get(zone).unwrap();
    let read = |time| zone.to_datetime(jiff::Timestamp::from_millisecond(time).unwrap());
    let (quarter, mut latest, mut all) = (jiff::SignedDuration::from_mins(15), read(start), Vec::new());
    for time in (1..=YEAR / 15 + 400).map(|step| start + step * 15 * MINUTE) {
        while latest < read(time) {
            latest = latest.checked_add(quarter).unwrap();
            all.push((time, latest));
        }
    }
    all
}

/// Panics if a job is skipped or doubled.
pub fn run(seed: u64) -> Tally {
    let (mut rng, clock, mut tally) = (Rng::with_seed(seed), Arc::new(Clock::new(seed)), Tally::default());
    let start = "2027-01-01T00:00Z".parse::<jiff::Timestamp>().unwrap().as_millisecond();
    clock.jump((start - clock.now().0) / 1000 + 1);
    let store = Store::in_memory(clock.clone()).unwrap();
    now(store.migrate()).unwrap();
    let config = Config::parse("{agents: {defaults: {model: 'ollama/any'}}}", [("BATON_STATE_DIR", "/nowhere")]);
    let (config, fired) = (LiveConfig::fixed(config.unwrap()), Arc::<Mutex<Vec<(JobId, RunId)>>>::default());
    let start_replica = || {
        let fired = fired.clone();
        Replica::new(store.clone(), config.clone(), move |changes| {
            let fresh = changes.runs.values().filter(|row| !row.stored).map(|row| &row.value);
            fired.lock().extend(fresh.filter_map(|run| Some((run.source.unasked.as_ref()?.job?, run.id))));
        })
    };
    let mut replicas = [start_replica(), start_replica()];
    let mut expected = BTreeMap::<JobId, Vec<i64>>::new();
    for zone in ZONES {
        let readings = readings(zone, start);
        for (expression, names) in TIMES {
            let job = json!({"schedule": {"expr": expression, "tz": zone}, "payload": {"message": "Go."}}).to_string();
            let made =
                now(replicas[0].control().create_job(Request::new(CreateJobRequest { job, ..Default::default() })));
            let times = readings.iter().rev().filter(|(_, reading)| names(*reading)).map(|(time, _)| *time);
            expected.insert(made.unwrap().into_inner().job.unwrap().job_id.parse().unwrap(), times.collect());
        }
    }
    while clock.now() < Timestamp(start + YEAR * MINUTE) {
        let to_next = (expected.values().filter_map(|times| times.last()).min().unwrap() - clock.now().0) / 1000;
        match rng.u8(..100) {
            0 => {
                tally.note("outages of jobs");
                clock.jump(rng.i64(3600..3 * 86_400));
            }
            1..5 => clock.jump(-rng.i64(1..7200)),
            5..25 => clock.jump(to_next - 1),
            _ => clock.jump(to_next + rng.i64(1..60)),
        }
        if rng.u8(..10) == 0 {
            tally.note("crashes among jobs");
            replicas[rng.usize(..2)] = start_replica();
        }
        replicas.iter_mut().for_each(|replica| now(replica.sweep()).unwrap());
        let (time, mut runs) = (clock.now().0, std::mem::take(&mut *fired.lock()));
        let is_due = |(id, times): (&JobId, &mut Vec<i64>)| {
            let before = times.len();
            times.retain(|due| *due > time);
            (times.len() < before).then_some(*id)
        };
        let due: Vec<_> = expected.iter_mut().filter_map(is_due).collect();
        runs.sort();
        assert_eq!(runs.iter().map(|(job, _)| *job).collect::<Vec<_>>(), due, "at {time}");
        for (_, run) in runs {
            tally.note("firings");
            now(replicas[1].control().cancel_run(Request::new(CancelRunRequest { run_id: run.to_string() }))).unwrap();
        }
    }
    tally
}

#[test]
fn no_job_of_a_year_is_skipped_or_doubled() {
    let tally = crate::with_timers(|| run(1));
    assert!(tally.count("firings") > 4000 && tally.count("outages of jobs") > 0, "{tally}");
}
