//! A message from a person or an API caller.

use baton_domain::{
    Digest, EntryBody, Folders, Origin, RequestId, RunId, SessionKey, SlashCommand, Upload, policy::Requester,
};

use super::{
    Earlier, commands, conversations, history,
    repeats::{self, Fingerprint},
};
use crate::{
    Agent, AgentTask, Idempotency, OutputSchema, Result, Transaction, Work,
    run::{
        actor::Actor,
        corrections, files, inbox, questions, rights,
        start::{self, Outside},
        typed,
    },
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
    /// What comes with it.
    pub choices: Choices,
}

/// What comes with a message, and how it is to be handled.
#[derive(Debug, Clone, Default)]
pub struct Choices {
    /// Where the agents work.
    pub folders: Folders,
    /// The session's model from now on, as `/model` takes it.
    pub model: Option<String>,
    /// The session stands for a user of a client, and the history decides which of their conversations is meant.
    pub by_messages: bool,
    /// The shape of the last reply.
    pub output_schema: Option<OutputSchema>,
    /// Where the run is posted once it has ended.
    pub callback: Option<String>,
    /// The files that come with the message.
    pub files: Vec<Upload>,
    /// What the model is to know beside the message.
    pub context: Option<String>,
}

/// Accepts a message and returns its run, or the run that its request id already has.
pub(crate) fn accept(tx: &mut Transaction, mut request: Request) -> Result<RunId> {
    let mut idempotency = None;
    if let Some(id) = request.request_id.take() {
        let (id, fingerprint) = (request.requester.principal.scope(id), Fingerprint::of_message(&request));
        if let Some(first) = repeats::first_run(tx, &id, &fingerprint)? {
            return Ok(first);
        }
        idempotency = Some(fingerprint.under(id));
    }
    files::check(&request.choices.files)?;
    if request.text.trim().is_empty() && !request.choices.files.is_empty() {
        request.text = files::NO_CAPTION.to_owned();
    }
    start::check_message(&request.text)?;
    let asked = conversations::choose(tx, &mut request)?;
    if let Some(name) = &request.choices.model {
        commands::set_model(tx, &request.session, name)?;
    }
    let run = match SlashCommand::parse(&request.text) {
        Some(command) => commands::run_command(tx, command, request, idempotency)?,
        None if request.choices.files.is_empty() && answers_a_question(tx, &request)? => {
            commands::record(tx, request, idempotency, "Passed on as the answer.".to_owned())?
        }
        None => start_agent(tx, request, idempotency)?,
    };
    if let Some(digest) = asked {
        conversations::note_asked(tx, run, digest)?;
    }
    Ok(run)
}

/// Gives a message to the run of its session that waits for an answer, if there is one that its writer may steer.
fn answers_a_question(tx: &mut Transaction, request: &Request) -> Result<bool> {
    match questions::open_in(tx, &request.session)? {
        Some((asker, _)) if rights::has_rights_of(tx, &request.requester, asker)? => {
            questions::answer(tx, asker, &request.text)
        }
        _ => Ok(false),
    }
}

pub(super) fn start_agent(tx: &mut Transaction, request: Request, idempotency: Option<Idempotency>) -> Result<RunId> {
    let Request { session, text, sender, origin, requester, history, choices, .. } = request;
    let session = tx.session_or_new(&session)?;
    start::check_addressable(tx, &session)?;
    let (is_new, key) = (session.is_blank(), session.key.clone());
    let outside = Outside { text: &text, origin, folders: choices.folders, idempotency };
    let work = Work::Agent(AgentTask::Request, Agent::default());
    let id = start::request(tx, Actor::new(session, requester), work, outside)?;
    typed::require(tx, id, choices.output_schema)?;
    tx.run_mut(id)?.callback = choices.callback;
    history::take(tx, id, history, is_new)?;
    let context = choices.context.map(|text| EntryBody::Notice { text });
    let before = context.into_iter().chain(files::receive(tx, &key, choices.files));
    let message = tx.new_mailbox(id, before, EntryBody::User { text, sender });
    inbox::enqueue(tx, id, message)?;
    Ok(id)
}

/// Gives a live run a correction from an API caller.
pub(crate) fn steer(
    tx: &mut Transaction,
    id: RunId,
    by: &Requester,
    text: String,
    request_id: Option<RequestId>,
) -> Result<()> {
    if !by.is_operator() {
        rights::check_may_steer(tx, by, id)?;
    }
    if let Some(request_id) = request_id
        && repeats::is_repeated_correction(tx, id, request_id, &text)?
    {
        return Ok(());
    }
    corrections::add(tx, id, None, text)
}

/// Notes that a run's outcome has reached its caller, with the digest of its text if it had any.
pub(crate) fn mark_answered(tx: &mut Transaction, id: RunId, text: Option<Digest>) -> Result<()> {
    if let Some(idempotency) = &mut tx.run_mut(id)?.idempotency {
        idempotency.answered = true;
    }
    text.map_or(Ok(()), |text| conversations::note_answer(tx, id, text))
}

/// Notes that a run's caller has been answered before its end, with this many of its replies, or that it has had all.
pub(crate) fn leave_open(tx: &mut Transaction, id: RunId, replies: Option<u32>) -> Result<()> {
    let key = tx.run(id)?.session.clone();
    tx.session_mut(&key)?.left_open = replies.map(|replies| (id, replies));
    Ok(())
}
