//! The entry points, and the one loop that advances runs and sessions.

use std::ops::{Deref, DerefMut};

use baton_domain::{
    Arguments, ChatAddress, Digest, FinallyReport, Folders, JobId, KeyName, Origin, Platform, Principal, Receipt,
    RequestId, RunId, RunnerId, SessionKey, Timestamp,
    policy::{Directory, Policy, Requester},
};

use crate::{
    ApiKey, ApprovalId, Assignment, Author, Changes, ChatMessage, Commit, Destination, Directive, Hook, Invocation,
    Invoked, Item, ItemResult, Job, Lease, LiveOutputs, Pairing, Reception, Request, Result, Resumption, Run, Snapshot,
    Transaction, Wait, intake,
    run::{self, cancel::Stop},
    tools::{self, automations::manage},
    tx::Wakeup,
    work,
};

/// One transaction, with every transition that can happen in it. It reads like a [`Transaction`].
///
/// Each transition applies one rule, and then lets all that this has woken move as far as it can.
pub struct Engine<'a>(Transaction<'a>);

impl<'a> Engine<'a> {
    /// Begins a transaction. The runs that it starts are traced under `trace`, a W3C trace context.
    pub fn new(snapshot: &'a mut dyn Snapshot, policy: &'a Policy, trace: Option<String>) -> Self {
        Self(Transaction::new(snapshot, policy, trace))
    }

    /// Lets it show the output of running commands.
    #[must_use]
    pub fn showing(mut self, outputs: &'a dyn LiveOutputs) -> Self {
        self.0.outputs = Some(outputs);
        self
    }

    /// Ends the transaction, and returns what must be written.
    pub fn finish(mut self) -> Result<Changes> {
        self.advance()?;
        run::clock::update_all(&mut self.0)?;
        Ok(self.0.changes)
    }

    fn apply<T>(&mut self, rule: impl FnOnce(&mut Transaction<'a>) -> Result<T>) -> Result<T> {
        let value = rule(&mut self.0)?;
        self.advance()?;
        Ok(value)
    }

    fn advance(&mut self) -> Result<()> {
        let tx = &mut self.0;
        while let Some(wakeup) = tx.next_wakeup() {
            match wakeup {
                Wakeup::Session(key) => work::advance_session(tx, &key)?,
                Wakeup::Run(id) => match tx.run(id)?.wait() {
                    // Something else moves these on: a free place, the inbox or a timer.
                    None | Some(Wait::Place(_) | Wait::Turn | Wait::Backoff(_)) => {}
                    Some(Wait::Runner(_) | Wait::Leased(..) | Wait::Calls | Wait::Children) => {
                        tools::admit_pending_calls(tx, id)?;
                        work::advance_run(tx, id)?;
                    }
                },
            }
        }
        Ok(())
    }
}

/// What people and API callers ask for.
impl Engine<'_> {
    /// Accepts a message and returns its run, or the run that its request id already has.
    pub fn accept(&mut self, request: Request) -> Result<RunId> {
        self.apply(|tx| intake::message::accept(tx, request))
    }

    /// Calls a session tool without a turn, on an allowance of its own.
    pub fn invoke(&mut self, invocation: Invocation) -> Result<Invoked> {
        self.apply(|tx| intake::api::invoke(tx, invocation))
    }

    /// Goes on with a run that has ended, and returns the run that does so.
    pub fn resume(&mut self, request: Resumption) -> Result<RunId> {
        self.apply(|tx| intake::resume::resume(tx, request))
    }

    /// Gives a live run a correction from an API caller.
    pub fn steer(&mut self, id: RunId, by: &Requester, text: String, request_id: Option<RequestId>) -> Result<()> {
        self.apply(|tx| intake::message::steer(tx, id, by, text, request_id))
    }

    /// Notes that a run's outcome has reached its caller, with the digest of its text if it had any.
    pub fn mark_answered(&mut self, id: RunId, text: Option<Digest>) -> Result<()> {
        self.apply(|tx| intake::message::mark_answered(tx, id, text))
    }

    /// Notes that a run's caller has been answered before its end, with this many of its replies, or that it has had all.
    pub fn leave_open(&mut self, id: RunId, replies: Option<u32>) -> Result<()> {
        self.apply(|tx| intake::message::leave_open(tx, id, replies))
    }

    /// Stores an API key.
    pub fn create_key(&mut self, key: ApiKey) -> Result<ApiKey> {
        self.apply(|tx| run::accounts::create(tx, key))
    }

    /// Shuts an API key out. Its work stops before its next model call.
    pub fn revoke_key(&mut self, name: &KeyName) -> Result<()> {
        self.apply(|tx| run::accounts::revoke(tx, name))
    }

    /// Cancels a run, its children and the runs that its sends started.
    pub fn cancel(&mut self, id: RunId) -> Result<()> {
        self.run(id)?;
        self.apply(|tx| run::cancel::run(tx, id, Stop::Api))
    }

    /// Lets a command run, or refuses it. A chat can answer only what was asked in that chat.
    pub fn resolve_approval(&mut self, approval: &ApprovalId, approve: bool, by: &Origin) -> Result<()> {
        self.apply(|tx| run::approval::resolve(tx, approval, approve, by))
    }

    /// Cancels a session's work and gives its model a clean slate. The transcript stays stored.
    pub fn reset_session(&mut self, key: &SessionKey) -> Result<()> {
        self.session(key)?;
        self.apply(|tx| run::sessions::reset(tx, key, Stop::Cleared))
    }

    /// Cancels the work of a session and its descendants, and removes each once its last run has ended.
    pub fn delete_session(&mut self, key: &SessionKey) -> Result<()> {
        self.session(key)?;
        self.apply(|tx| run::sessions::delete(tx, key))
    }
}

/// Jobs and webhooks.
impl Engine<'_> {
    /// Stores a job, or finds the one that this request has stored.
    pub fn add_job(&mut self, author: Author, definition: &Arguments, request_id: Option<&str>) -> Result<Job> {
        manage::add(&mut self.0, author, definition, request_id)
    }

    /// A job that the author may know of.
    pub fn job(&mut self, author: &Author, id: JobId) -> Result<Job> {
        manage::find(&mut self.0, author, id)
    }

    /// Changes what a definition names.
    pub fn update_job(&mut self, author: Author, id: JobId, definition: &Arguments) -> Result<Job> {
        let job = self.job(&author, id)?;
        let author = Author { conversation: job.conversation.clone(), ..author };
        manage::update(&mut self.0, author, job, definition)
    }

    /// Removes a job.
    pub fn remove_job(&mut self, author: &Author, id: JobId) -> Result<()> {
        let job = self.job(author, id)?;
        manage::remove(&mut self.0, author, &job)
    }

    /// Fires a job now, beside its schedule.
    pub fn run_job(&mut self, author: &Author, id: JobId, directory: &dyn Directory) -> Result<Job> {
        let job = self.job(author, id)?;
        manage::ask_to_run(&mut self.0, author, job)?;
        self.fire_job(id, directory)?;
        self.job(author, id)
    }

    /// Fires a job if it is due.
    pub fn fire_job(&mut self, id: JobId, directory: &dyn Directory) -> Result<()> {
        self.apply(|tx| intake::jobs::fire(tx, id, directory))
    }

    /// Makes the stored heartbeats what the policy says.
    pub fn follow_heartbeats(&mut self) -> Result<()> {
        intake::jobs::follow_config(&mut self.0)
    }

    /// Accepts the call of a webhook and returns its run, or the run that its request id already has.
    pub fn accept_hook(&mut self, hook: &Hook, directory: &dyn Directory) -> Result<RunId> {
        self.apply(|tx| intake::hooks::accept(tx, hook, directory))
    }
}

/// What runners report.
impl Engine<'_> {
    /// Lends a run to a runner, unless it no longer waits for one.
    pub fn lease(&mut self, id: RunId, runner: RunnerId) -> Result<Option<Assignment>> {
        run::lease::grant(&mut self.0, id, runner)
    }

    /// Stores a step, unless it is a repeat or its lease is stale, and says what the runner does next.
    pub fn commit(&mut self, commit: Commit) -> Result<Directive> {
        let Commit { lease, step, known, draining, result, enclosed } = commit;
        self.apply(|tx| work::commit::record(tx, lease, step, result, enclosed))?;
        self.apply(|tx| work::commit::go_on(tx, lease, draining))?;
        // The directive tells this runner.
        self.0.changes.revoked.retain(|revoked| *revoked != lease);
        run::lease::directive(&mut self.0, lease, known)
    }

    /// Takes a run back from a runner that is dead, cut off, or does not know that it has it.
    pub fn lose(&mut self, lease: Lease) -> Result<()> {
        self.apply(|tx| run::lease::lose(tx, lease))
    }
}

/// What the registry does without being asked.
impl Engine<'_> {
    /// Fires the timers of a run that are due.
    pub fn fire_run_timers(&mut self, id: RunId) -> Result<()> {
        self.apply(|tx| run::timers::fire(tx, id))
    }

    /// Archives a session if its time has come.
    pub fn fire_session_timer(&mut self, key: &SessionKey) -> Result<()> {
        self.apply(|tx| run::sessions::retire_if_due(tx, key))
    }

    /// Deletes a session that has not changed since `cutoff`, unless a child of it has.
    pub fn expire_session(&mut self, key: &SessionKey, cutoff: Timestamp) -> Result<()> {
        self.apply(|tx| run::sessions::expire(tx, key, cutoff))
    }

    /// Ends a run with an error because a row that it needs cannot be read, and cancels what it started.
    pub fn fail_damaged(&mut self, id: RunId) -> Result<()> {
        self.apply(|tx| run::cancel::run(tx, id, Stop::Damaged))
    }

    /// Removes what is kept about senders and threads that are long gone.
    pub fn tidy_chats(&mut self) -> Result<()> {
        self.apply(intake::chat::tidy)
    }
}

/// What happens in chats.
impl Engine<'_> {
    /// Accepts a message, answers it with a notice, or ignores it. A repeat changes nothing.
    pub fn receive(&mut self, message: &ChatMessage) -> Result<Reception> {
        self.apply(|tx| intake::chat::receive(tx, message))
    }

    /// Notes that a group has a new id.
    pub fn move_chat(&mut self, platform: &Platform, from: &str, to: &str) -> Result<()> {
        self.apply(|tx| run::outbox::move_chat(tx, platform, from, to))
    }

    /// Gives a child the thread that was opened for it, unless it has one.
    pub fn bind_thread(&mut self, child: &SessionKey, thread: ChatAddress) -> Result<()> {
        self.apply(|tx| run::threads::bind(tx, child, thread))
    }

    /// Tells a chat that a child's thread could not be opened. The child's replies then go to the chat itself.
    pub fn miss_thread(&mut self, thread: &Destination, title: &str, reason: &str) -> Result<()> {
        self.apply(|tx| run::threads::miss(tx, thread, title, reason))
    }

    /// Lets the sender with this code write, and tells them so.
    pub fn approve_pairing(&mut self, code: &str) -> Result<Pairing> {
        self.apply(|tx| intake::chat::pairing::approve(tx, code))
    }

    /// Lets a sender write to the bot with this platform and account.
    pub fn add_pairing(&mut self, bot: (&str, &str), sender_id: &str) -> Result<Pairing> {
        intake::chat::pairing::add(&mut self.0, bot, sender_id)
    }

    /// Makes the sender with this code unknown again.
    pub fn revoke_pairing(&mut self, code: &str) -> Result<()> {
        self.apply(|tx| intake::chat::pairing::revoke(tx, code))
    }
}

/// Questions that change nothing.
impl Engine<'_> {
    /// The runs that this transaction has changed and left waiting for a runner, oldest first.
    pub fn ready_runs(&self) -> Vec<RunId> {
        let ready = self.0.changes.changed_runs().filter(|run| matches!(run.wait(), Some(Wait::Runner(_))));
        ready.map(|run| run.id).collect()
    }

    /// A run's session, if it is so long that it had best go to the runner that had it before.
    pub fn long_session_of(&mut self, id: RunId) -> Result<Option<SessionKey>> {
        run::lease::long_session_of(&mut self.0, id)
    }

    /// Whether the lease is its run's current one.
    pub fn is_current(&mut self, lease: Lease) -> Result<bool> {
        run::lease::is_current(&mut self.0, lease)
    }

    /// The assignment that a session's next turn would have, with a void lease.
    pub fn preview(&mut self, key: &SessionKey, folders: &Folders) -> Result<Assignment> {
        run::lease::preview(&mut self.0, key, folders)
    }

    /// All of a run's replies, in order.
    pub fn replies(&mut self, id: RunId) -> Result<Vec<String>> {
        run::replies::all(&mut self.0, id)
    }

    /// How a run's `finally` steps have gone so far.
    pub fn finally_reports(&mut self, id: RunId) -> Result<Vec<FinallyReport>> {
        run::results::finally_reports(&mut self.0, id)
    }

    /// What a run has done, together with the attempts that it goes on from.
    pub fn receipt(&mut self, id: RunId) -> Result<Receipt> {
        run::results::receipt(&mut self.0, id)
    }

    /// What a run that stopped short had said on its way.
    pub fn progress(&mut self, id: RunId) -> Result<String> {
        run::unfinished::progress(&mut self.0, id)
    }

    /// The JSON that a run has answered with, if it has ended well and had a schema.
    pub fn structured(&mut self, id: RunId) -> Result<Option<String>> {
        run::typed::value(&mut self.0, id)
    }

    /// What has come of one item of a map.
    pub fn item_result(&mut self, map: RunId, item: &Item) -> Result<ItemResult> {
        run::items::result(&mut self.0, map, item)
    }

    /// The approvals and questions that hold a run up, in words.
    pub fn attention(&mut self, id: RunId) -> Result<String> {
        run::attention::needed_by(&mut self.0, id)
    }

    /// An API key, revoked or not.
    pub fn key(&mut self, name: &KeyName) -> Result<ApiKey> {
        run::accounts::find(&mut self.0, name)
    }

    /// Refuses a principal that may spend no more.
    pub fn check_account(&mut self, principal: &Principal) -> Result<()> {
        run::accounts::check(&mut self.0, principal).map(drop)
    }

    /// The runs that wait for an approval.
    pub fn runs_awaiting_approval(&mut self) -> Result<Vec<Run>> {
        run::approval::waiting_runs(&mut self.0)
    }

    /// Every pairing that is approved or still open, oldest first.
    pub fn pairings(&mut self) -> Result<Vec<Pairing>> {
        intake::chat::pairing::all(&mut self.0)
    }

    /// The id that a group first had, if it has a new one.
    pub fn former_chat(&mut self, platform: &Platform, chat: &str) -> Result<Option<String>> {
        run::outbox::former_chat(&mut self.0, platform, chat)
    }

    /// Where a long run's progress is shown, and its tree at work in words.
    pub fn progress_message(&mut self, id: RunId) -> Result<Option<(Destination, String)>> {
        intake::chat::progress::describe(&mut self.0, id)
    }

    /// Where a destination leads now: to the child's thread while that is bound, else to the chat.
    pub fn address_of(&mut self, destination: &Destination) -> Result<ChatAddress> {
        run::threads::address_of(&mut self.0, destination)
    }
}

impl<'a> Deref for Engine<'a> {
    type Target = Transaction<'a>;

    fn deref(&self) -> &Transaction<'a> {
        &self.0
    }
}

impl DerefMut for Engine<'_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}
