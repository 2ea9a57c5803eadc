//! The handle through which jobs reach the store's threads.

use std::{
    iter::repeat_n,
    panic::{AssertUnwindSafe, catch_unwind},
    path::PathBuf,
    sync::Arc,
    thread,
};

use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot};

use crate::{
    Bus, Clock, Error, Result, Subject, Tables,
    backend::{Job, Purpose, Queue, postgres, sqlite},
    migrate,
    tables::Recent,
};

/// Callers wait once this many jobs do.
const QUEUE_LENGTH: usize = 1024;

/// Where the tables are.
#[derive(Clone)]
pub enum Database {
    /// A SQLite file, for one registry.
    Sqlite(PathBuf),
    /// A `postgres://` URL, for any number. It may hold a password, so it is never printed.
    Postgres(String),
}

impl Database {
    /// The one that a `postgres://` or `sqlite:` URL names or, without a URL, the file in the state folder.
    pub fn named(url: Option<String>, state_dir: &std::path::Path) -> Self {
        let Some(url) = url else { return Self::Sqlite(state_dir.join("baton.db")) };
        match url.strip_prefix("sqlite:") {
            Some(path) => Self::Sqlite(path.strip_prefix("//").unwrap_or(path).into()),
            None => Self::Postgres(url),
        }
    }
}

/// Which writes a write may overtake.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Priority {
    /// It waits its turn.
    Ordinary,
    /// It goes before all ordinary ones, as the renewal of a lease must.
    Urgent,
}

/// A cheap handle. The threads end when the last one is dropped.
#[derive(Clone)]
pub struct Store {
    executor: Arc<Executor>,
    bus: Option<Bus>,
    recent: Option<Arc<Recent>>,
}

/// Where jobs run.
enum Executor {
    Threads {
        writes: mpsc::Sender<Box<dyn Job>>,
        urgent: mpsc::Sender<Box<dyn Job>>,
        reads: mpsc::Sender<Box<dyn Job>>,
        // After the senders, so that the queues are closed when it is dropped.
        _threads: Threads,
    },
    /// On the thread of whoever submits them.
    Inline(Mutex<sqlite::Writer>),
}

#[derive(Clone, Copy)]
enum Access {
    Read,
    Write(Priority),
}

/// Waits for the threads, so that a dropped store has finished its writes and unlocked its file.
#[derive(Default)]
struct Threads(Vec<thread::JoinHandle<()>>);

impl Store {
    /// Opens a database. Call [`Self::migrate`] before anything else.
    pub fn open(database: &Database) -> Result<Self> {
        // Before the senders, so that on an error it is dropped after them.
        let mut threads = Threads::default();
        let ((writes, write_queue), (urgent, urgent_queue), (reads, read_queue)) = (queue(), queue(), queue());
        let bus = match database {
            Database::Sqlite(path) => {
                let writer = sqlite::Writer::open(path)?;
                threads.spawn(move || writer.serve(&write_queue, &urgent_queue))?;
                for (path, jobs) in repeat_n((path.clone(), read_queue), sqlite::READERS) {
                    threads.spawn(move || sqlite::read(&path, &jobs))?;
                }
                None
            }
            Database::Postgres(url) => {
                let address = postgres::Address::parse(url)?;
                for (queue, connections, most) in [
                    (write_queue, postgres::WRITERS, postgres::GROUP),
                    (urgent_queue, 1, 1),
                    (read_queue, postgres::READERS, 1),
                ] {
                    let pool = postgres::Pool::new(address.clone(), queue, most);
                    for pool in repeat_n(Arc::new(pool), connections) {
                        threads.spawn(move || pool.serve())?;
                    }
                }
                Some(Bus::new(address))
            }
        };
        let executor = Arc::new(Executor::Threads { writes, urgent, reads, _threads: threads });
        Ok(Self { executor, bus, recent: Some(Arc::default()) })
    }

    /// An empty SQLite database in memory, on the given clock. Each job runs on its caller's thread, so that nothing
    /// but the caller decides what happens when. It parses every document that it reads, as a store does after a restart.
    pub fn in_memory(clock: Arc<dyn Clock>) -> Result<Self> {
        let executor = Arc::new(Executor::Inline(Mutex::new(sqlite::Writer::in_memory(clock)?)));
        Ok(Self { executor, bus: None, recent: None })
    }

    /// Whether two writes can run at once, and so have to be repeated if they touch the same row.
    pub fn has_conflicts(&self) -> bool {
        self.bus.is_some()
    }

    /// Brings the tables to this release's format. Several registries may do so at once.
    pub async fn migrate(&self) -> Result<()> {
        self.submit(Access::Write(Priority::Ordinary), Purpose::Migration, None, migrate::run, |()| ()).await
    }

    /// How registries that share the database signal to each other. SQLite has one registry, and so none.
    pub fn bus(&self) -> Option<&Bus> {
        self.bus.as_ref()
    }

    /// Runs a job that only reads, on a consistent snapshot of all that was committed before.
    pub async fn read<T: Send + 'static>(
        &self,
        job: impl FnMut(&mut Tables) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.submit(Access::Read, Purpose::Work, None, job, |value| value).await
    }

    /// Runs a job in a transaction, and returns once that is on disk. The job may run more than once.
    pub async fn write<T: Send + 'static>(
        &self,
        job: impl FnMut(&mut Tables) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.write_then(Priority::Ordinary, None, job, |value| value).await
    }

    /// Like [`Self::write`], but [urgent](Priority::Urgent).
    pub async fn write_first<T: Send + 'static>(
        &self,
        job: impl FnMut(&mut Tables) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.write_then(Priority::Urgent, None, job, |value| value).await
    }

    /// Like [`Self::write`], and calls `committed` after the commit even if the caller has gone. That must not block.
    /// A `subject` lets PostgreSQL send the job's likely rows at once.
    pub async fn write_then<T: Send + 'static, U: Send + 'static>(
        &self,
        priority: Priority,
        subject: Option<Subject>,
        job: impl FnMut(&mut Tables) -> Result<T> + Send + 'static,
        committed: impl FnOnce(T) -> U + Send + 'static,
    ) -> Result<U> {
        self.submit(Access::Write(priority), Purpose::Work, subject, job, committed).await
    }

    async fn submit<T: Send + 'static, U: Send + 'static>(
        &self,
        access: Access,
        purpose: Purpose,
        subject: Option<Subject>,
        work: impl FnMut(&mut Tables) -> Result<T> + Send + 'static,
        committed: impl FnOnce(T) -> U + Send + 'static,
    ) -> Result<U> {
        let closed = || Error::Unavailable("the store is closed".to_owned());
        let (reply, answer) = oneshot::channel();
        let recent = self.recent.clone().filter(|_| matches!(access, Access::Write(_)));
        let job: Box<dyn Job> = Box::new(Submitted { purpose, subject, recent, work, committed, value: None, reply });
        match (&*self.executor, access) {
            (Executor::Inline(writer), _) => _ = writer.lock().commit_all(&mut vec![job]),
            (Executor::Threads { reads, .. }, Access::Read) => reads.send(job).await.map_err(|_| closed())?,
            (Executor::Threads { writes, .. }, Access::Write(Priority::Ordinary)) => {
                writes.send(job).await.map_err(|_| closed())?;
            }
            (Executor::Threads { writes, urgent, .. }, Access::Write(Priority::Urgent)) => {
                urgent.send(job).await.map_err(|_| closed())?;
                if !self.has_conflicts() {
                    // SQLite's one writer sleeps on the ordinary queue. If that is full, it is awake anyway.
                    drop(writes.try_send(Box::new(WakeUp)));
                }
            }
        }
        answer.await.map_err(|_| closed())?
    }
}

fn queue() -> (mpsc::Sender<Box<dyn Job>>, Queue) {
    let (sender, receiver) = mpsc::channel(QUEUE_LENGTH);
    (sender, Arc::new(Mutex::new(receiver)))
}

/// A job that does nothing.
struct WakeUp;

impl Job for WakeUp {
    fn purpose(&self) -> Purpose {
        Purpose::Work
    }

    fn run(&mut self, _: &mut Tables) -> Result<()> {
        Ok(())
    }

    fn finish(self: Box<Self>, _: Result<()>) {}
}

struct Submitted<W, C, T, U> {
    purpose: Purpose,
    subject: Option<Subject>,
    recent: Option<Arc<Recent>>,
    work: W,
    committed: C,
    value: Option<T>,
    reply: oneshot::Sender<Result<U>>,
}

impl<W, C, T: Send, U: Send> Job for Submitted<W, C, T, U>
where
    W: FnMut(&mut Tables) -> Result<T> + Send,
    C: FnOnce(T) -> U + Send,
{
    fn purpose(&self) -> Purpose {
        self.purpose
    }

    fn subject(&self) -> Option<&Subject> {
        self.subject.as_ref()
    }

    fn run(&mut self, tables: &mut Tables) -> Result<()> {
        self.value = None;
        tables.recent.clone_from(&self.recent);
        // A fault in one job must not take the thread, and with it every other request.
        let outcome = catch_unwind(AssertUnwindSafe(|| (self.work)(tables)));
        self.value = Some(outcome.map_err(|_| Error::Broken("a transition panicked".to_owned()))??);
        Ok(())
    }

    fn finish(self: Box<Self>, outcome: Result<()>) {
        let Self { value, committed, reply, .. } = *self;
        let value = outcome.and_then(|()| value.ok_or(Error::Conflict));
        // The caller may have gone.
        let _ = reply.send(value.map(committed));
    }
}

impl Threads {
    fn spawn(&mut self, work: impl FnOnce() + Send + 'static) -> Result<()> {
        let thread = thread::Builder::new().name("store".to_owned()).spawn(work);
        self.0.push(thread.map_err(|error| Error::Unavailable(format!("no thread for it: {error}")))?);
        Ok(())
    }
}

impl Drop for Threads {
    fn drop(&mut self) {
        // A job may hold the last handle, and a thread cannot wait for itself.
        for handle in self.0.drain(..).filter(|handle| handle.thread().id() != thread::current().id()) {
            let _ = handle.join();
        }
    }
}
