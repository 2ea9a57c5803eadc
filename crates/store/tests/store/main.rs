//! One suite, on SQLite, on PostgreSQL, and on PostgreSQL behind a transaction pooler.

#![allow(clippy::unwrap_used, reason = "this is a test")]

mod groups;
mod servers;
mod shapes;
mod upkeep;

use std::{os::unix::fs::PermissionsExt, time::Duration};

use baton_domain::{
    AgentId, EntryBody, ModelReply, Origin, RunId, RunnerId, Seq, SessionKey, SessionKind, Timestamp,
    policy::{AgentPolicy, Expiring, Policy, Requester},
};
use baton_store::{Database, Error, Result, RunQuery, Runner, Store};
use baton_transitions::{ApiRequest, Commit, Engine, Invocation, Reason, Request, SessionQuery, Snapshot, StepResult};
use futures::future::join_all;
use groups::each_of_many_steps_stores_its_own_rows;
use uuid::Uuid;

const RUNNER: RunnerId = RunnerId(Uuid::max());

macro_rules! on_each {
    ($($test:ident),* $(,)?) => {
        mod sqlite {$(
            #[tokio::test]
            async fn $test() {
                let folder = tempfile::tempdir().unwrap();
                super::$test(super::open(&super::Database::Sqlite(folder.path().join("baton.db"))).await).await;
            }
        )*}
        mod postgres {$(
            #[tokio::test]
            async fn $test() {
                let Some(url) = baton_testkit::postgres::database() else { return };
                super::$test(super::open(&super::Database::Postgres(url)).await).await;
            }
        )*}
        mod pooled {$(
            #[tokio::test]
            async fn $test() {
                let Some(server) = baton_testkit::postgres::Postgres::start() else { return };
                let Some(pooler) = baton_testkit::postgres::Pooler::start(&server) else { return };
                super::$test(super::open(&super::Database::Postgres(pooler.url())).await).await;
            }
        )*}
    };
}

on_each!(
    any_text_comes_back_whole,
    simultaneous_repeats_make_one_run,
    thousands_of_rows_are_written_together_or_not_at_all,
    jobs_that_commit_together_lose_no_update,
    each_of_many_steps_stores_its_own_rows,
    the_last_of_simultaneous_children_wakes_the_parent_once,
    a_failed_job_writes_nothing_and_spares_its_neighbours,
    sessions_are_found_as_the_query_says,
    the_queue_lists_each_request_once_oldest_first,
    only_the_newest_stream_can_cut_a_lease,
    retention_removes_what_is_old_and_keeps_what_a_model_sees,
);

async fn open(database: &Database) -> Store {
    let store = Store::open(database).unwrap();
    store.migrate().await.unwrap();
    store
}

fn key(rest: &str) -> SessionKey {
    SessionKey::named(&AgentId::main(), rest).unwrap()
}

fn request(session: &str, text: &str, id: Option<&str>) -> Request {
    let request_id = id.map(|id| id.parse().unwrap());
    let (session, text) = (key(session), text.to_owned());
    Request {
        session,
        text,
        sender: None,
        origin: Origin::Api,
        request_id,
        requester: Requester::operator(),
        history: Vec::new(),
        choices: Default::default(),
    }
}

fn policy() -> Policy {
    Policy::new(AgentPolicy::new(AgentId::main(), "mock/main".parse().unwrap()))
}

async fn transact<T: Send + 'static>(
    store: &Store,
    transition: impl Fn(&mut Engine) -> baton_transitions::Result<T> + Send + 'static,
) -> Result<T> {
    let policy = policy();
    let job = store.write(move |tables| {
        let mut transaction = Engine::new(tables, &policy, None);
        let value = transition(&mut transaction)?;
        let changes = transaction.finish()?;
        tables.apply(&changes).map(|()| value)
    });
    job.await
}

async fn accept(store: &Store, session: &str, text: &str) -> RunId {
    let request = request(session, text, None);
    transact(store, move |engine| engine.accept(request.clone())).await.unwrap()
}

/// Leases a run, and commits one reply for it.
async fn answer(store: &Store, run: RunId, reply: ModelReply) {
    let turn = transact(store, move |engine| engine.lease(run, RUNNER)).await.unwrap().unwrap();
    let result = StepResult::Reply(reply);
    let commit = Commit {
        enclosed: Default::default(),
        lease: turn.lease,
        step: turn.directive.step,
        known: Seq(0),
        draining: false,
        result,
    };
    transact(store, move |engine| engine.commit(commit.clone())).await.unwrap();
}

/// The first waiting run of each request.
async fn ready_runs(store: &Store) -> Vec<RunId> {
    let waiting = store.read(|tables| tables.waiting_requests(&Default::default(), 10)).await.unwrap();
    waiting.into_iter().map(|queued| queued.first_run).collect()
}

fn words(text: &str) -> ModelReply {
    ModelReply { text: text.to_owned(), ..ModelReply::default() }
}

async fn transcript(store: &Store, session: &'static str) -> Vec<EntryBody> {
    let entries = store.read(move |tables| Ok(tables.entries(&key(session), Seq(0), 100)?)).await.unwrap();
    entries.into_iter().map(|entry| entry.body).collect()
}

async fn any_text_comes_back_whole(store: Store) {
    let (odd, large) = ("nul \0 '; DROP TABLE runs; -- $1 ? 搜🌉", "长".repeat(1 << 20));
    let (first, second) = (accept(&store, "x'$1", odd).await, accept(&store, "x'$1", &large).await);
    answer(&store, first, words("One.")).await;
    answer(&store, second, words("Two.")).await;
    let user = |text: &str| EntryBody::User { text: text.to_owned(), sender: None };
    // The page ends with the large entry.
    assert!(transcript(&store, "x'$1").await == [user(odd), EntryBody::Model(words("One.")), user(&large)]);
}

async fn simultaneous_repeats_make_one_run(store: Store) {
    let repeat = |n| transact(&store, move |engine| engine.accept(request(&format!("s{}", n % 3), "Hi.", Some("r1"))));
    // One session gets the id, and the requests of the other two are refused.
    let outcomes = join_all((0..24).map(repeat)).await.into_iter();
    let is_refused = |error: &baton_store::Error| error.to_string().contains("an id of its own");
    let runs: Vec<_> =
        outcomes.filter(|outcome| !outcome.as_ref().is_err_and(is_refused)).map(Result::unwrap).collect();
    assert_eq!(runs, [runs[0]; 8]);
    assert_eq!(ready_runs(&store).await, [runs[0]]);
}

/// On PostgreSQL the losers are refused at their first statement, with most of the others still to be sent.
async fn thousands_of_rows_are_written_together_or_not_at_all(store: Store) {
    let accept_all = |engine: &mut Engine| -> baton_transitions::Result<Vec<RunId>> {
        (0..1000).map(|n| engine.accept(request(&format!("s{n}"), "Hi.", Some(&format!("r{n}"))))).collect()
    };
    let outcomes = join_all((0..4).map(|_| transact(&store, accept_all))).await;
    let runs: Vec<_> = outcomes.into_iter().map(Result::unwrap).collect();
    assert!(runs.iter().all(|found| *found == runs[0]));
    assert_eq!(store.read(|tables| tables.live_runs()).await.unwrap(), 1000);
    assert_eq!(transcript(&store, "s999").await, [EntryBody::User { text: "Hi.".to_owned(), sender: None }]);
}

/// So many at once that they share transactions. Some touch the same rows, and some are refused half way.
async fn jobs_that_commit_together_lose_no_update(store: Store) {
    let job = async |number: usize| {
        let request = request(
            &if number.is_multiple_of(20) { "shared".to_owned() } else { format!("own-{number}") },
            "Go.",
            None,
        );
        transact(&store, move |engine| {
            let run = engine.accept(request.clone())?;
            if number % 10 == 5 {
                return Err(baton_transitions::Reason::Invalid.refusal("refused").into());
            }
            Ok(run)
        })
        .await
    };
    let accepted = join_all((0..600).map(job)).await.into_iter().flatten().count();
    let counting = store.read(|tables| {
        let shared = tables.session(&"agent:main:shared".parse().unwrap())?.unwrap();
        Ok((tables.live_runs()?, shared.live.len()))
    });
    assert_eq!((accepted, counting.await.unwrap()), (540, (540, 30)));
}

async fn the_last_of_simultaneous_children_wakes_the_parent_once(store: Store) {
    let parent = accept(&store, "main", "Research.").await;
    let spawn = |n| baton_domain::ToolCall {
        id: baton_domain::CallId::new(format!("c{n}")),
        name: "sessions_spawn".into(),
        arguments: r#"{"task": "Look."}"#.into(),
    };
    let yield_ = baton_domain::ToolCall { name: "sessions_yield".into(), ..spawn(9) };
    answer(&store, parent, ModelReply { calls: (0..5).map(spawn).chain([yield_]).collect(), ..words("") }).await;
    let children = store.read(move |tables| tables.runs_under(parent, 0, |run| run.id)).await.unwrap();
    join_all(children.iter().map(|child| answer(&store, *child, words("Found.")))).await;

    let announced = transcript(&store, "main").await.into_iter().filter_map(|body| match body {
        EntryBody::Announcement(news) => Some(news.run),
        _ => None,
    });
    assert_eq!((announced.collect::<Vec<_>>(), children.len()), (children.clone(), 5));
    assert_eq!(ready_runs(&store).await, [parent]);
    let later = store.read(|tables| tables.announcements(&key("main"), 3)).await.unwrap();
    assert_eq!(later.iter().map(|(number, _)| *number).collect::<Vec<_>>(), [4, 5]);
}

async fn a_failed_job_writes_nothing_and_spares_its_neighbours(store: Store) {
    let job = |n: u128| {
        store.write(move |tables| {
            tables.renew_runner(RunnerId(Uuid::from_u128(n)), Duration::from_secs(600))?;
            match n % 3 {
                0 => Ok(()),
                1 => Err(Reason::Invalid.refusal("no").into()),
                _ => panic!("a fault in one job"),
            }
        })
    };
    let succeeded: Vec<_> = join_all((0..9).map(job)).await.iter().map(Result::is_ok).collect();
    assert_eq!(succeeded, [true, false, false].repeat(3));
    let stored = store.read(|tables| tables.live_runners()).await.unwrap();
    assert_eq!(stored.iter().map(|runner| runner.id.0.as_u128()).collect::<Vec<_>>(), [0, 3, 6]);
}

async fn sessions_are_found_as_the_query_says(store: Store) {
    for (session, label) in [("main", "Ａda"), ("main", "Bo"), ("telegram:group:1", "ada")] {
        let arguments = format!(r#"{{"task": "Wait.", "label": "{label}"}}"#);
        let (request, requester) = (ApiRequest::parse("sessions_spawn", &arguments).unwrap(), Requester::operator());
        let call = Invocation {
            session: key(session),
            requester,
            request,
            request_id: None,
            folders: Default::default(),
            attended: false,
        };
        transact(&store, move |engine| engine.invoke(call.clone())).await.unwrap();
    }
    let any = SessionQuery { limit: 100, ..Default::default() };
    let find = async |query: SessionQuery| store.read(move |tables| Ok(tables.sessions(&query)?)).await.unwrap();
    let all = find(any.clone()).await;
    for (query, expected) in [
        (any.clone(), 5),
        (SessionQuery { label: Some("ada".into()), ..any.clone() }, 2),
        (SessionQuery { parent: Some(key("main")), label: Some("ada".into()), ..any.clone() }, 1),
        (SessionQuery { kind: Some(SessionKind::Group), agent: Some(AgentId::main()), ..any.clone() }, 1),
        (SessionQuery { before: Some((all[1].updated, all[1].key.clone())), limit: 2, ..any.clone() }, 2),
        (SessionQuery { since: Some(Timestamp(i64::MAX)), ..any.clone() }, 0),
    ] {
        let found = find(query.clone()).await;
        assert_eq!((found.len(), &found), (expected, &query.apply(all.clone())), "{query:?}");
    }
}

async fn the_queue_lists_each_request_once_oldest_first(store: Store) {
    let (wide, narrow) = (accept(&store, "wide", "Go.").await, accept(&store, "narrow", "Go.").await);
    let spawn = baton_domain::ToolCall {
        id: baton_domain::CallId::new("c"),
        name: "sessions_spawn".into(),
        arguments: r#"{"task": "Look."}"#.into(),
    };
    answer(&store, wide, ModelReply { calls: vec![spawn; 3], ..words("") }).await;
    let children = store.read(move |tables| tables.ready_runs_of(&Default::default(), wide, 10)).await.unwrap();
    let waiting = store.read(|tables| tables.waiting_requests(&Default::default(), 10)).await.unwrap();
    let waiting: Vec<_> = waiting.iter().map(|queued| (queued.request, queued.first_run, queued.has_more)).collect();
    assert_eq!((children.len(), waiting), (3, vec![(wide, children[0], true), (narrow, narrow, false)]));
}

async fn only_the_newest_stream_can_cut_a_lease(store: Store) {
    let run = accept(&store, "main", "Go.").await;
    let lease = transact(&store, move |engine| engine.lease(run, RUNNER)).await.unwrap().unwrap().lease;
    let runner = Runner { id: RUNNER, host: "h".into(), slots: 1, connection: 2, expires: Timestamp(i64::MAX) };
    store.write(move |tables| tables.greet_runner(&runner)).await.unwrap();
    let expired = async || store.read(|tables| tables.expired_leases(10)).await.unwrap();
    for (connection, expected) in [(1, vec![]), (2, vec![(run, lease)])] {
        store.write(move |tables| tables.cut_runner(RUNNER, connection, Duration::ZERO)).await.unwrap();
        assert_eq!(expired().await, expected);
    }
    store.write(|tables| tables.extend_leases(Duration::from_secs(600))).await.unwrap();
    assert_eq!(expired().await, []);
}

async fn retention_removes_what_is_old_and_keeps_what_a_model_sees(store: Store) {
    for text in ["Old.", "/new Recent."] {
        answer(&store, accept(&store, "main", text).await, words("Yes.")).await;
    }
    let live = accept(&store, "busy", "Still going.").await;
    let cutoff = store.read(|tables| Ok(tables.now() + Duration::from_secs(60))).await.unwrap();
    assert_eq!(store.write(move |tables| tables.remove_old_runs(Expiring::Everything, cutoff, 10)).await.unwrap(), 2);
    let query = RunQuery { limit: 10, ..Default::default() };
    assert_eq!(store.read(move |tables| tables.runs(&query, |run| run.id)).await.unwrap(), [live]);
    assert_eq!(transcript(&store, "main").await.len(), 2);

    assert_eq!(
        store.read(move |tables| tables.stale_sessions(Expiring::Everything, cutoff, 10)).await.unwrap(),
        [key("main")]
    );
    transact(&store, move |engine| engine.expire_session(&key("main"), cutoff)).await.unwrap();
    assert_eq!((transcript(&store, "main").await.len(), transcript(&store, "busy").await.len()), (0, 1));
}

#[tokio::test]
async fn a_sqlite_file_is_private_and_has_one_registry_at_a_time() {
    let folder = tempfile::tempdir().unwrap();
    let database = Database::Sqlite(folder.path().join("state/baton.db"));
    let first = open(&database).await;
    accept(&first, "main", "Keep this.").await;
    assert!(matches!(Store::open(&database), Err(Error::Locked(_))));
    for file in std::fs::read_dir(folder.path().join("state")).unwrap() {
        assert_eq!(file.unwrap().metadata().unwrap().permissions().mode() & 0o077, 0);
    }
    drop(first);
    assert_eq!(transcript(&open(&database).await, "main").await.len(), 1);
}

#[test]
fn a_closed_sqlite_file_opens_again_while_other_threads_start_programs() {
    let folder = tempfile::tempdir().unwrap();
    let database = Database::Sqlite(folder.path().join("baton.db"));
    let start_programs = || (0..200).all(|_| std::process::Command::new("true").status().unwrap().success());
    let starters = [(); 2].map(|()| std::thread::spawn(start_programs));
    while starters.iter().any(|starter| !starter.is_finished()) {
        assert_eq!(Store::open(&database).err().map(|error| error.to_string()), None);
    }
    assert_eq!(starters.map(|starter| starter.join().unwrap()), [true; 2]);
}

#[tokio::test]
async fn registries_migrate_together_and_ride_out_a_crash_of_postgres() {
    let Some(server) = baton_testkit::postgres::Postgres::start() else { return };
    let database = Database::Postgres(server.url());
    let stores = join_all((0..3).map(|_| open(&database))).await;
    accept(&stores[0], "main", "Keep this.").await;
    server.crash();
    assert!(matches!(stores[0].read(|tables| tables.queue_depth()).await, Err(Error::Unavailable(_))));
    server.restart();
    for store in &stores {
        assert_eq!(transcript(store, "main").await.len(), 1);
    }
}
