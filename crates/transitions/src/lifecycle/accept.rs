//! How runs come to be: from a request outside, or from another run.

use std::{collections::BTreeMap, time::Duration};

use baton_domain::{
    EntryBody, Epoch, Folders, Origin, RequestId, RunId, SessionKey, SlashCommand, Step, Usage, limits,
    policy::Requester, text::excerpt,
};

use super::{Actor, Earlier, Fingerprint, model_chain};
use crate::{
    Allowance, Caller, Child, Clock, Delivery, Result, Run, RunKind, Session, Started, State, Transaction,
    error::refuse,
};

/// A message from a person or an API caller.
#[derive(Debug, Clone)]
pub struct Request {
    /// The session, which is opened if it is new.
    pub session: SessionKey,
    /// The message, which may be a slash command.
    pub text: String,
    /// The writer's name, where several people share the session.
    pub sender: Option<String>,
    /// Where replies go.
    pub origin: Origin,
    /// Makes a repeat harmless.
    pub request_id: Option<RequestId>,
    /// Its writer, whose rights it and all that it starts have.
    pub requester: Requester,
    /// What a new session's transcript begins with.
    pub history: Vec<Earlier>,
    /// What only an API caller can choose.
    pub choices: Choices,
}

/// How an API caller wants its message handled.
#[derive(Debug, Clone, Default)]
pub struct Choices {
    /// Where the agents work.
    pub folders: Folders,
    /// The session's model from now on, as `/model` takes it.
    pub model: Option<String>,
    /// The session stands for a user of a client, and the history decides which of their conversations is meant.
    pub by_messages: bool,
}

/// Refuses a message that is empty or too long.
pub(crate) fn check_message(text: &str) -> Result<()> {
    if text.trim().is_empty() {
        refuse!(Invalid, "the message is empty; say what the agent should do");
    }
    if text.len() > limits::MESSAGE_BYTES {
        refuse!(Invalid, "the message has {} bytes, and the limit is 16 MiB; pass it as a file instead", text.len());
    }
    Ok(())
}

impl Transaction<'_> {
    /// Accepts a message and returns its run, or the run that its request id already has.
    pub fn accept(&mut self, mut request: Request) -> Result<RunId> {
        let fingerprint = Fingerprint::of_message(&request);
        if let Some(first) = self.repeated(request.request_id.as_ref(), &fingerprint)? {
            return Ok(first);
        }
        check_message(&request.text)?;
        let asked = self.choose_conversation(&mut request)?;
        if let Some(name) = &request.choices.model {
            self.set_model(&request.session, name)?;
        }
        let run = match SlashCommand::parse(&request.text) {
            Some(command) => self.obey(command, request)?,
            None => self.accept_message(request)?,
        };
        self.run_mut(run)?.request_digest = Some(fingerprint.digest);
        if let Some(digest) = asked {
            self.note_asked(run, digest)?;
        }
        self.settle()?;
        Ok(run)
    }

    pub(crate) fn accept_message(&mut self, request: Request) -> Result<RunId> {
        let session = self.session_or_new(&request.session)?;
        self.check_addressable(&session)?;
        let is_new = session.is_blank();
        let actor = Actor::new(session, request.requester);
        let id = self.open_request(RunKind::Request, actor, &request.text, request.origin, request.request_id)?;
        self.run_mut(id)?.folders = request.choices.folders;
        self.take_history(id, request.history, is_new)?;
        self.enqueue(id, EntryBody::User { text: request.text, sender: request.sender })?;
        Ok(id)
    }

    /// Refuses a session that cannot take another request.
    pub(crate) fn check_addressable(&self, session: &Session) -> Result<()> {
        self.agent(session.key.agent())?;
        if session.is_archived() {
            refuse!(
                Conflict,
                "{} is archived; spawn a new child, with mode \"session\" if it should stay",
                session.name()
            );
        }
        if session.live.len() >= limits::INBOX_LENGTH {
            refuse!(
                Busy,
                "{} already has {} requests in hand; wait for them, or send /stop",
                session.name(),
                limits::INBOX_LENGTH
            );
        }
        Ok(())
    }

    /// Stores a run that nothing else caused, with an allowance of its own.
    pub(crate) fn open_request(
        &mut self,
        kind: RunKind,
        actor: Actor,
        text: &str,
        origin: Origin,
        request_id: Option<RequestId>,
    ) -> Result<RunId> {
        let agent = self.agent(actor.key.agent())?;
        let allowance = Some(Allowance { budget: agent.budget, reserved: 0 });
        let run = Run { request_id, allowance, ..self.new_run(kind, &actor, text, origin, agent.timeout) };
        self.store_run(run, actor.session)
    }

    /// Refuses to let a run start others if the chain above it is too long already.
    pub(crate) fn check_nesting(&mut self, parent: RunId) -> Result<()> {
        if self.run(parent)?.nesting >= limits::NESTING {
            refuse!(Forbidden, "this work was handed on {} times, which is the limit; do it yourself", limits::NESTING);
        }
        Ok(())
    }

    /// Stores a run that `parent` starts in `session`.
    pub(crate) fn open_child(
        &mut self,
        parent: RunId,
        kind: RunKind,
        session: Session,
        text: &str,
        timeout: Option<Duration>,
        delivery: Delivery,
    ) -> Result<RunId> {
        let origin = self.run(parent)?.origin.clone();
        let actor = Actor::new(session, self.run(parent)?.requester());
        let mut run = self.new_run(kind, &actor, text, origin, timeout);
        let above = self.run_mut(parent)?;
        above.children.push(Child { run: run.id, batch: above.turns, delivery, news: None });
        let caller = Caller { run: parent, session: above.session.clone() };
        (run.root, run.nesting) = (above.root, above.nesting + 1);
        run.folders = above.folders.clone();
        run.trace = run.trace.or_else(|| above.trace.clone());
        self.session_mut(&caller.session)?.started.push(Started { run: run.id, spawned: kind == RunKind::Spawn });
        run.caller = Some(caller);
        self.store_run(run, actor.session)
    }

    fn store_run(&mut self, run: Run, session: Session) -> Result<RunId> {
        let id = run.id;
        self.open_session(session)?;
        self.session_mut(&run.session)?.live.push(id);
        self.insert_run(run);
        Ok(id)
    }

    fn new_run(&mut self, kind: RunKind, of: &Actor, text: &str, origin: Origin, timeout: Option<Duration>) -> Run {
        let id = RunId(self.snapshot.new_id());
        let takes_turns = matches!(kind, RunKind::Request | RunKind::Spawn | RunKind::Send);
        Run {
            id,
            revision: 0,
            kind,
            session: of.key.clone(),
            label: of.label.clone(),
            caller: None,
            root: id,
            nesting: 0,
            origin,
            requester: Some(of.requester.clone()),
            request_id: None,
            request_digest: None,
            folders: Folders::default(),
            request: excerpt(text, 200),
            trace: self.trace.clone(),
            created: self.now,
            started: None,
            phases: Vec::new(),
            state: State::Joining,
            job: None,
            epoch: Epoch(0),
            step: Step(0),
            turns: 0,
            losses: 0,
            clock: timeout.map_or(Clock::Unlimited, Clock::Paused),
            holds: 0,
            children: Vec::new(),
            steers: Vec::new(),
            steer_requests: Vec::new(),
            steer_digests: BTreeMap::new(),
            follows: None,
            finally: Vec::new(),
            ticket: None,
            threaded: false,
            bridge: None,
            replies: Vec::new(),
            skipped: false,
            error: None,
            answer: None,
            answered: false,
            finally_reports: Vec::new(),
            model: model_chain(self.policy, of).into_iter().next().filter(|_| takes_turns),
            usage: Usage::default(),
            total_usage: Usage::default(),
            allowance: None,
        }
    }
}
