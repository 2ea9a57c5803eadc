//! Making, changing and removing jobs, for the tool and the API alike.

use baton_domain::{Arguments, JobId, SessionKey, limits, policy::Role};

use super::definition;
use crate::{Job, JobQuery, Maker, Result, Transaction, error::refuse};

/// Whoever makes or changes a job.
#[derive(Debug, Clone)]
pub struct Author {
    /// Where they are.
    pub conversation: SessionKey,
    /// Who they are.
    pub maker: Maker,
}

impl Author {
    /// An API caller.
    pub fn calling(conversation: SessionKey, requester: baton_domain::policy::Requester) -> Self {
        Self { conversation, maker: Maker { requester, ..Maker::operator() } }
    }

    /// Whether they reach the jobs of their principal's other conversations.
    pub(super) fn sees_all(&self) -> bool {
        let requester = &self.maker.requester;
        !requester.in_group && (requester.role == Role::Owner || !requester.principal.is_operator())
    }

    fn check_may_write(&self, tx: &Transaction) -> Result<()> {
        if self.maker.requester.is_guest() {
            refuse!(NotPermitted, "a guest has no jobs; ask the owner to set this up");
        }
        tx.agent(self.conversation.agent()).map(drop)
    }

    fn check_may_change(&self, tx: &Transaction, job: &Job) -> Result<()> {
        self.check_may_write(tx)?;
        if self.maker.requester.role < job.maker.requester.role {
            refuse!(NotPermitted, "an owner made this job, so only an owner can change or run it");
        }
        Ok(())
    }
}

/// A job that the author may know of.
pub(crate) fn find(tx: &mut Transaction, author: &Author, id: JobId) -> Result<Job> {
    let is_visible = |job: &Job| {
        author.maker.requester.is_operator()
            || job.conversation == author.conversation
            || author.sees_all() && job.conversation.principal() == author.conversation.principal()
    };
    match tx.find_job(id)?.filter(is_visible) {
        Some(job) => Ok(job),
        None => refuse!(NoJob, "there is no job {id}; list the jobs to see their ids"),
    }
}

/// Stores a job. A repeat gives the first one: it has the same `request_id`, or else the same plan.
pub(crate) fn add(tx: &mut Transaction, author: Author, given: &Arguments, request_id: Option<&str>) -> Result<Job> {
    author.check_may_write(tx)?;
    if tx.policy.jobs.is_off {
        refuse!(NotPermitted, "jobs are turned off; set cron.enabled to true");
    }
    let is_heartbeat = definition::is_heartbeat(given) && author.maker.requester.is_operator();
    let id = match (given.text("declarationKey"), request_id) {
        _ if is_heartbeat => JobId::of_heartbeat(author.conversation.agent()),
        (Some(key), _) => JobId::named(author.conversation.as_str(), &key),
        (None, Some(request)) => JobId::named(author.conversation.principal().name(), request),
        (None, None) => JobId(tx.new_id()),
    };
    match tx.find_job(id)? {
        Some(job) if given.text("declarationKey").is_some() => return update(tx, author, job, given),
        Some(job) => return Ok(job),
        None => {}
    }
    let plan = definition::read(tx, &author, id, None, given)?;
    let enabled = definition::enabled(given).unwrap_or(true);
    let first = plan.schedule.first(tx.now)?;
    let conversation = Some(author.conversation.clone());
    let others = tx.jobs(&JobQuery { conversation, limit: limits::JOBS, ..JobQuery::default() })?;
    let is_repeat = |job: &&Job| {
        let has_same_times = job.plan.schedule.in_words() == plan.schedule.in_words();
        let rest = baton_domain::Plan { schedule: plan.schedule.clone(), ..job.plan.clone() };
        job.enabled == enabled && job.maker == author.maker && has_same_times && rest == plan
    };
    if let Some(job) = others.iter().find(is_repeat) {
        return Ok(job.clone());
    }
    if others.len() >= limits::JOBS {
        refuse!(TooLarge, "a conversation can have {} jobs; remove one first", limits::JOBS);
    }
    let job = Job::new(id, author.conversation, author.maker, plan, enabled.then_some(first));
    tx.set_job(id, Some(job.clone()))?;
    Ok(job)
}

/// Changes what `given` names. Whoever rewrites the message becomes the maker, so nobody's words get another's rights.
pub(crate) fn update(tx: &mut Transaction, author: Author, mut job: Job, given: &Arguments) -> Result<Job> {
    author.check_may_change(tx, &job)?;
    let plan = definition::read(tx, &author, job.id, Some(&job.plan), given)?;
    if job.is_configured && plan != job.plan {
        refuse!(NotPermitted, "the config's `heartbeat` describes this job; change it there, or only pause it");
    }
    let has_new_times = plan.schedule != job.plan.schedule;
    // A job that has had its one time is paused, and a new time is meant to come.
    let is_spent = job.plan.schedule.after(tx.now).is_none();
    let enabled = definition::enabled(given).unwrap_or(job.enabled || has_new_times && is_spent);
    if has_new_times || enabled != job.enabled {
        let first = (enabled || has_new_times).then(|| plan.schedule.first(tx.now)).transpose()?;
        (job.next, job.failures) = (first.filter(|_| enabled), 0);
    }
    if plan.message != job.plan.message {
        job.maker = author.maker;
    }
    let job = Job { plan, enabled, ..job };
    tx.set_job(job.id, Some(job.clone()))?;
    Ok(job)
}

/// Removes a job. A run that it has begun goes on.
pub(crate) fn remove(tx: &mut Transaction, author: &Author, job: &Job) -> Result<()> {
    author.check_may_change(tx, job)?;
    if job.is_configured {
        refuse!(NotPermitted, "the config's `heartbeat` describes this job; remove it there, or pause the job");
    }
    tx.set_job(job.id, None)
}

/// Makes a job due now, paused or not. Its schedule is left as it is.
pub(crate) fn ask_to_run(tx: &mut Transaction, author: &Author, job: Job) -> Result<()> {
    author.check_may_change(tx, &job)?;
    if tx.policy.jobs.is_off {
        refuse!(NotPermitted, "jobs are turned off; set cron.enabled to true");
    }
    if let Some(run) = job.running {
        refuse!(StillAtWork, "the job is at work, as run {run}; wait for that");
    }
    tx.set_job(job.id, Some(Job { asked: Some(tx.now), ..job }))
}
