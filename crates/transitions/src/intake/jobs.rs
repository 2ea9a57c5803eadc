//! Firing jobs. A due time starts its run in the commit that moves the timer, so it cannot be lost or doubled.

use std::time::Duration;

use baton_domain::{
    ChatAddress, Ending, EntryBody, JobId, Origin, Principal, Recipient, RunId, SessionKey, SessionKind, Timestamp,
    policy::{Admission, Directory, Requester, Role, ToolFilter},
    text::excerpt,
};
use serde_json::json;

use super::chat::pairing;
use crate::{
    Agent, AgentTask, Clock, Error, Firing, FiringStatus, Job, Lifetime, Maker, Reason, Result, Transaction, Unasked,
    Work,
    error::refuse,
    run::{
        accounts,
        actor::Actor,
        inbox,
        start::{self, Outside},
        unasked,
    },
};

/// How long the session of one firing can still be written to.
pub(super) const OPEN_FOR: Duration = Duration::from_secs(3600);
/// A firing that is later than this tells its model so.
const LATE: Duration = Duration::from_secs(120);

/// Fires a job if it is due. All the times that have passed count as one.
pub(crate) fn fire(tx: &mut Transaction, id: JobId, directory: &dyn Directory) -> Result<()> {
    let now = tx.now;
    let Some(mut job) = tx.find_job(id)? else { return Ok(()) };
    let Some(due) = job.due().filter(|due| *due <= now) else { return Ok(()) };
    if job.is_configured && tx.policy.agent(&job.plan.agent).is_none() {
        return tx.set_job(id, None);
    }
    job.asked = None;
    if job.next.is_some_and(|next| next <= now) {
        job.next = job.plan.schedule.after(now);
        job.enabled = job.next.is_some();
    }
    let is_running = match job.running {
        Some(run) => tx.find_run(run)?.is_some_and(|run| run.ending().is_none()),
        None => false,
    };
    let chat = chat_for(tx, &job.plan.recipient, &job.conversation, directory)?;
    let skip = match &job.plan.recipient {
        _ if is_running => Some("its last run was still at work"),
        Recipient::Owner(_) | Recipient::Last if job.plan.is_heartbeat && chat.is_none() => {
            Some("there is no chat for its alerts; name an owner, or set heartbeat.target")
        }
        _ => None,
    };
    let firing = match skip {
        Some(note) => Firing { due, run: None, status: FiringStatus::Skipped(1), note: note.to_owned() },
        None => match tx.all_or_nothing(|tx| begin(tx, &job, due, chat, directory)) {
            Ok(run) => {
                job.running = Some(run);
                Firing { due, run: Some(run), status: FiringStatus::Running, note: String::new() }
            }
            Err(Error::Refused(refusal)) => {
                // Someone who has been shut out hears nothing more.
                let chat = unasked::chat_of(&job).filter(|_| refusal.reason != Reason::NotPermitted);
                unasked::count_failure(tx, &mut job, chat, Some(&refusal.text))?;
                Firing { due, run: None, status: FiringStatus::Ended(Ending::Error), note: excerpt(&refusal.text, 200) }
            }
            Err(fault) => return Err(fault),
        },
    };
    job.remember(firing);
    tx.set_job(id, Some(job))
}

fn begin(
    tx: &mut Transaction,
    job: &Job,
    due: Timestamp,
    chat: Option<ChatAddress>,
    directory: &dyn Directory,
) -> Result<RunId> {
    let Job { plan, maker, .. } = job;
    let mut requester = present_rights(tx, job, directory)?;
    requester.tools.0.extend(maker.limits.0.iter().cloned());
    requester.tools.0.extend(plan.tools.clone().map(|allow| ToolFilter { allow: Some(allow), deny: Vec::new() }));
    if tx.policy.jobs.is_muted {
        requester.tools.0.push(ToolFilter { allow: None, deny: vec!["message".to_owned()] });
    }
    let chat = chat.filter(|_| !tx.policy.jobs.is_muted);
    let elsewhere =
        chat.as_ref().filter(|chat| Some(*chat) != maker.chat.as_ref() && plan.recipient != Recipient::Last);
    let conversation =
        elsewhere.and_then(|chat| directory.conversation(chat)).unwrap_or_else(|| job.conversation.clone());
    // What is written for a group is not written from the owner's private files.
    requester.in_group |= conversation.kind() == SessionKind::Group;
    let session = match &plan.session {
        Some(key) => tx.session_or_new(key)?,
        None => {
            let key = SessionKey::of_firing(&plan.agent, "cron", tx.new_id()).of(&job.conversation.principal());
            crate::Session {
                lifetime: Lifetime::IdleFor(OPEN_FOR),
                thinking: plan.thinking,
                ..tx.session_or_new(&key)?
            }
        }
    };
    start::check_addressable(tx, &session)?;
    let origin = chat.map_or(Origin::Api, Origin::Chat);
    let outside = Outside { text: &plan.message, origin, folders: maker.folders.clone(), idempotency: None };
    let agent = Agent { chosen_model: plan.model.clone(), time_limit: plan.timeout, ..Agent::default() };
    let id = start::request(tx, Actor::new(session, requester), Work::Agent(AgentTask::Request, agent), outside)?;
    let (policy, is_late) = (tx.policy, tx.now.since(due) > LATE);
    let run = tx.run_mut(id)?;
    let (name, is_heartbeat) = (plan.name.clone(), plan.is_heartbeat);
    run.source.unasked =
        Some(Box::new(Unasked { job: Some(job.id), name, is_heartbeat, conversation: Some(conversation) }));
    run.label = Some(plan.name.clone());
    run.clock = run.time_limit(policy).map_or(Clock::Unlimited, Clock::Paused);
    if let Recipient::Webhook(url) = &plan.recipient {
        run.callback = Some(url.clone());
    }
    let lateness =
        if is_late { format!(" It was due at {}.", plan.schedule.zone.in_words(due)) } else { String::new() };
    let text = format!("Your job {} is due. Do it now; your reply goes to the person.{lateness}", json!(plan.name));
    let lead = (!is_heartbeat).then_some(EntryBody::Notice { text });
    let message = tx.new_mailbox(id, lead, EntryBody::User { text: plan.message.clone(), sender: None });
    inbox::enqueue(tx, id, message)?;
    Ok(id)
}

/// What a job's maker may do now. Refuses one who may no longer have jobs.
fn present_rights(tx: &mut Transaction, job: &Job, directory: &dyn Directory) -> Result<Requester> {
    let Maker { requester: then, chat, .. } = &job.maker;
    let now = match (&then.principal, chat.as_ref().zip(then.sender.as_ref())) {
        (Principal::Key(name), _) => {
            accounts::check(tx, &then.principal)?;
            Some(accounts::find(tx, name)?).filter(|key| !key.read_only).map(|key| key.requester())
        }
        (Principal::Operator, None) => Some(then.clone()),
        (Principal::Operator, Some((chat, sender))) => match directory.judge(chat, sender, then.in_group) {
            Some((Admission::Ignored, _)) | None => None,
            Some((Admission::IfPaired, _)) if !pairing::is_paired(tx, chat, &sender.id)? => None,
            Some((_, standing)) => Some(pairing::requester(tx, chat, &standing, &job.plan.agent)?),
        },
    };
    let posts_elsewhere = matches!(&job.plan.recipient, Recipient::Chat(to) if Some(to) != chat.as_ref());
    let least = if posts_elsewhere { then.role } else { Role::Member };
    match now.filter(|now| now.role >= least) {
        Some(now) => Ok(now),
        None => refuse!(NotPermitted, "its maker no longer has the rights for it; remove it, or make it anew"),
    }
}

/// The chat that a recipient stands for now.
pub(super) fn chat_for(
    tx: &mut Transaction,
    recipient: &Recipient,
    conversation: &SessionKey,
    directory: &dyn Directory,
) -> Result<Option<ChatAddress>> {
    Ok(match recipient {
        Recipient::Nobody | Recipient::Webhook(_) => None,
        Recipient::Chat(chat) => Some(chat.clone()),
        Recipient::Last => tx.find_session(conversation)?.and_then(|session| session.chat.clone()),
        Recipient::Owner(platform) => {
            let mut owners = directory.owners(conversation.agent()).into_iter().chain(pairing::owners(tx, directory)?);
            owners.find(|chat| platform.as_ref().is_none_or(|name| *name == chat.platform.0))
        }
    })
}

/// Makes the stored heartbeats what the config says. One that an import has made stays unless the config has the key.
pub(crate) fn follow_config(tx: &mut Transaction) -> Result<()> {
    let policy = tx.policy;
    for agent in policy.agents.iter().map(|agent| &agent.id) {
        let (id, configured) =
            (JobId::of_heartbeat(agent), policy.jobs.heartbeats.iter().find(|(own, _)| own == agent));
        let job = match (tx.find_job(id)?, configured.map(|(_, plan)| plan.clone())) {
            (Some(job), None) if !job.is_configured => continue,
            (_, None | Some(None)) => None,
            (old, Some(Some(mut plan))) => {
                let same_times = old.as_ref().filter(|old| old.plan.schedule.in_words() == plan.schedule.in_words());
                match (same_times, &mut plan.schedule.rule) {
                    (Some(old), _) => plan.schedule = old.plan.schedule.clone(),
                    (None, baton_domain::Rule::Every(_, anchor)) => *anchor = tx.now,
                    (None, _) => {}
                }
                let next = same_times.map_or_else(|| plan.schedule.after(tx.now), |old| old.next);
                let fresh = Job::new(id, SessionKey::main(agent), Maker::operator(), plan, next);
                let kept = old.unwrap_or_else(|| fresh.clone());
                Some(Job {
                    plan: fresh.plan,
                    next,
                    enabled: fresh.enabled,
                    maker: fresh.maker,
                    is_configured: true,
                    ..kept
                })
            }
        };
        tx.set_job(id, job)?;
    }
    Ok(())
}
