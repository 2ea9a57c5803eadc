//! Jobs and webhooks.

use std::time::Duration;

use baton_domain::{Arguments, JobId, Recipient, SessionKey, text::excerpt};
use baton_proto::{optional, parse, parse_optional, registry::v1 as internal, v1 as pb, wire};
use baton_transitions::{Author, Hook, Job, JobQuery, Reason};
use tonic::Status;

use super::{Control, page_size, work::push_back};
use crate::status::status;

impl Control {
    fn author(&self, session_key: &str, agent_id: &str) -> Result<Author, Status> {
        Ok(Author::calling(self.addressed("session_key", session_key, agent_id)?, self.requester()))
    }

    pub(super) async fn add_job(&self, request: pb::CreateJobRequest) -> Result<pb::CreateJobResponse, Status> {
        let (mut author, definition) = (self.author(&request.session_key, &request.agent_id)?, read(&request.job)?);
        author.maker.folders = self.folders(request.workspaces)?;
        let request_id = optional(request.request_id);
        let adding = self.0.transact(move |engine| engine.add_job(author.clone(), &definition, request_id.as_deref()));
        Ok(pb::CreateJobResponse { job: Some(view(adding.await?)) })
    }

    pub(super) async fn change_job(&self, request: pb::UpdateJobRequest) -> Result<pb::UpdateJobResponse, Status> {
        let (author, id, definition) = (self.author("", "")?, parse("job_id", &request.job_id)?, read(&request.job)?);
        let job = self.0.transact(move |engine| engine.update_job(author.clone(), id, &definition)).await?;
        Ok(pb::UpdateJobResponse { job: Some(view(job)) })
    }

    pub(super) async fn remove_job(&self, request: pb::DeleteJobRequest) -> Result<pb::DeleteJobResponse, Status> {
        let (author, id) = (self.author("", "")?, parse("job_id", &request.job_id)?);
        self.0.transact(move |engine| engine.remove_job(&author, id)).await.map(|()| pb::DeleteJobResponse {})
    }

    pub(super) async fn fire_job(&self, request: pb::RunJobRequest) -> Result<pb::RunJobResponse, Status> {
        let (author, id, config) = (self.author("", "")?, parse("job_id", &request.job_id)?, self.0.config.current());
        let job = self.0.transact(move |engine| engine.run_job(&author, id, &config.channels)).await?;
        Ok(pb::RunJobResponse { job: Some(view(job)) })
    }

    pub(super) async fn one_job(&self, request: pb::GetJobRequest) -> Result<pb::GetJobResponse, Status> {
        let (author, id) = (self.author("", "")?, parse("job_id", &request.job_id)?);
        Ok(pb::GetJobResponse { job: Some(view(self.0.look(move |engine| engine.job(&author, id)).await?)) })
    }

    pub(super) async fn page_of_jobs(&self, request: pb::ListJobsRequest) -> Result<pb::ListJobsResponse, Status> {
        let size = page_size(request.page_size, 50);
        let query = JobQuery {
            conversation: self.optional_session("session_key", &request.session_key)?,
            principal: self.scope(),
            after: parse_optional::<JobId>("page_token", &request.page_token)?,
            limit: size + 1,
        };
        let found = self.0.look(move |engine| engine.jobs(&query)).await?;
        let next_page_token = wire::text(found.get(size - 1).filter(|_| found.len() > size).map(|last| last.id));
        Ok(pb::ListJobsResponse { jobs: found.into_iter().take(size).map(view).collect(), next_page_token })
    }

    pub(super) async fn take_hook(
        &self,
        request: internal::CallHookRequest,
    ) -> Result<internal::CallHookResponse, Status> {
        let config = self.0.config.current();
        let agent =
            parse_optional("agent_id", &request.agent_id)?.unwrap_or_else(|| config.policy.default_agent.clone());
        let refuse = |text: String| status(Reason::NotPermitted.refusal(text));
        let named = config.hooks.session(&agent, optional(request.session_key)).map_err(refuse)?;
        let recipient = match optional(request.to) {
            _ if request.silent => Recipient::Nobody,
            Some(to) => {
                let chat = config.policy.address((optional(request.channel), optional(request.account), &to), None);
                Recipient::Chat(chat.map_err(|error| status(baton_transitions::Error::from(error)))?)
            }
            None => Recipient::Owner(optional(request.channel).filter(|name| name != "last")),
        };
        let hook = Hook {
            name: excerpt(&optional(request.name).unwrap_or("webhook".to_owned()).replace(char::is_control, " "), 64),
            session: if request.wakes { Some(named.unwrap_or_else(|| SessionKey::main(&agent))) } else { named },
            agent,
            text: request.text,
            recipient,
            only_notes: request.only_notes,
            model: optional(request.model),
            thinking: parse_optional("thinking", &request.thinking)?,
            timeout: Some(Duration::from_secs(request.timeout_seconds.into())).filter(|it| !it.is_zero()),
            request_id: parse("request_id", &request.request_id)?,
        };
        let overload = self.0.overload.refusal(None);
        let accepting = self.0.transact(move |engine| {
            let id = engine.accept_hook(&hook, &config.channels)?;
            push_back(engine, id, &overload)
        });
        Ok(internal::CallHookResponse { run_id: accepting.await?.to_string() })
    }
}

fn read(json: &str) -> Result<Arguments, Status> {
    Arguments::parse(json).map_err(|error| baton_proto::WireError::Invalid("job", error.to_string()).into())
}

fn view(job: Job) -> pb::Job {
    let (plan, zone) = (&job.plan, &job.plan.schedule.zone);
    let history = job.history.iter().rev().map(|firing| pb::Firing {
        due_time: Some(wire::time(firing.due)),
        run_id: wire::text(firing.run),
        status: firing.status.as_str().to_owned(),
        note: firing.remark(),
    });
    pb::Job {
        job_id: job.id.to_string(),
        name: plan.name.clone(),
        enabled: job.enabled,
        agent_id: plan.agent.to_string(),
        session_key: job.conversation.to_string(),
        schedule: plan.schedule.in_words(),
        message: plan.message.clone(),
        replies_to: plan.recipient.in_words(),
        next_time: job.next.map(wire::time),
        next: job.next_times().map(|time| zone.in_words(time)).collect(),
        history: history.collect(),
        failures: job.failures,
    }
}
