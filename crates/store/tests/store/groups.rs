//! Steps that share a transaction, and the rows that are read ahead or remembered for them.

use baton_domain::{EntryBody, ModelReply, RunId, Seq};
use baton_store::{Database, Priority, RunQuery, Store, Subject};
use baton_testkit::{postgres::psql, world::until};
use baton_transitions::{Commit, Engine, Lease, Snapshot, StepResult};
use futures::future::join_all;

use crate::{RUNNER, accept, answer, key, open, policy, request, transcript, words};

async fn transact_on<T: Send + 'static>(
    store: &Store,
    subject: Subject,
    transition: impl Fn(&mut Engine) -> baton_transitions::Result<T> + Send + 'static,
) -> T {
    let policy = policy();
    let job = move |tables: &mut baton_store::Tables| {
        let mut engine = Engine::new(tables, &policy, None);
        let value = transition(&mut engine)?;
        let changes = engine.finish()?;
        tables.apply(&changes).map(|()| value)
    };
    store.write_then(Priority::Ordinary, Some(subject), job, |value| value).await.unwrap()
}

/// Accepts a message, and leases its run unless another has the session's turn.
async fn begin(store: &Store, session: &str, text: &str, id: Option<&str>) -> (RunId, Option<Lease>) {
    let request = request(session, text, id);
    let subject = Subject { request: request.request_id.clone(), ..request.session.clone().into() };
    transact_on(store, subject, move |engine| {
        let run = engine.accept(request.clone())?;
        Ok((run, engine.lease(run, RUNNER)?.map(|turn| turn.lease)))
    })
    .await
}

async fn reply(store: &Store, session: &str, lease: Lease, reply: ModelReply) {
    transact_on(store, Subject { run: Some(lease.run), ..key(session).into() }, move |engine| {
        let (step, result) = (engine.run(lease.run)?.attempts.step, StepResult::Reply(reply.clone()));
        engine.commit(Commit { enclosed: Default::default(), lease, step, known: Seq(0), draining: false, result })
    })
    .await;
}

/// Some rows of a batch have a NULL where others have a value, and some texts are too long for a run's document.
pub async fn each_of_many_steps_stores_its_own_rows(store: Store) {
    let session = |n: usize| format!("s{n}'$1");
    let text = |kind: &str, n: usize| format!("{}{kind}-{n}. \0 $2 搜", "So. ".repeat(n % 3 * 40));
    let id = |n: usize| n.is_multiple_of(2).then(|| format!("r{n}"));
    let start = async |n| begin(&store, &session(n), &text("ask", n), id(n).as_deref()).await;
    let runs = join_all((0..300).map(async |n| {
        let (run, lease) = start(n).await;
        reply(&store, &session(n), lease.unwrap(), words(&(text("say", n) + &" And.".repeat(n % 5 * 500)))).await;
        run
    }))
    .await;

    join_all(runs.into_iter().enumerate().map(async |(n, run)| {
        let query = RunQuery { words: vec![format!("ask-{n}."), format!("say-{n}.")], limit: 9, ..Default::default() };
        let found = store.read(move |tables| tables.runs(&query, |run| (run.id, run.session))).await.unwrap();
        assert_eq!(found, [(run, key(&session(n)))]);
        let entries = store.read(move |tables| Ok(tables.entries(&key(&session(n)), Seq(0), 9)?)).await.unwrap();
        assert_eq!((entries.len(), entries[0].body.text()), (2, text("ask", n).as_str()));
        assert_eq!(start(n).await.0 == run, id(n).is_some(), "only a request with an id is a repeat");
    }))
    .await;
    let spent = store.read(|tables| Ok((tables.live_runs()?, tables.queue_depth()?))).await.unwrap();
    assert_eq!(spent, (150, 0));
}

/// A group that fails is done again job by job, so only the server's transaction ids show that it has not.
#[tokio::test]
async fn steps_share_commits_on_postgres_however_long_their_texts() {
    let Some(url) = baton_testkit::postgres::database() else { return };
    each_of_many_steps_stores_its_own_rows(open(&Database::Postgres(url.clone())).await).await;
    let shared =
        "SELECT COUNT(DISTINCT xmin::text) < COUNT(*) FROM run_index WHERE words LIKE repeat('so. ', 80) || '%'";
    assert_eq!(psql(&url, shared), "t");
}

#[tokio::test]
async fn a_registry_sees_what_another_has_made_of_the_rows_that_it_wrote() {
    let Some(url) = baton_testkit::postgres::database() else { return };
    let database = Database::Postgres(url);
    let (one, other) = (open(&database).await, open(&database).await);
    let first = accept(&one, "main", "First.").await;
    answer(&other, first, words("One.")).await;
    let (_, lease) = begin(&one, "main", "Second.", None).await;
    reply(&one, "main", lease.unwrap(), words("Two.")).await;
    let texts: Vec<_> = transcript(&other, "main").await.iter().map(|body| EntryBody::text(body).to_string()).collect();
    assert_eq!(texts, ["First.", "One.", "Second.", "Two."]);
}

#[tokio::test]
async fn a_plan_for_an_empty_table_is_not_kept_once_that_has_grown() {
    let Some(url) = baton_testkit::postgres::database() else { return };
    let store = open(&Database::Postgres(url.clone())).await;
    psql(&url, "ALTER TABLE sessions SET (autovacuum_enabled = off); VACUUM ANALYZE");
    // Urgent writes have one connection, and so one set of plans.
    let look_up = async |times| {
        for _ in 0..times {
            store.write_first(|tables| Ok(tables.session(&key("absent"))?)).await.unwrap();
        }
    };
    look_up(20).await;
    psql(
        &url,
        "INSERT INTO sessions (key, agent, kind, archived, pinned, updated_at, doc)
         SELECT n, '', '', 0, 0, n, '' FROM generate_series(1, 5000) AS n",
    );
    look_up(1000).await;
    drop(store);
    // A connection's counts arrive when it has closed.
    let scans = |index: &str| -> u32 {
        let counts = "SELECT SUM(idx_scan) FROM pg_stat_user_indexes WHERE indexrelname";
        psql(&url, &format!("{counts} LIKE 'sessions_{index}'")).parse().unwrap()
    };
    until("the counts", || scans("%") >= 1020).await;
    assert!(scans("by_change") < 300, "{}", scans("by_change"));
}
