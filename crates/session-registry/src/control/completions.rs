//! Chat completions. Their caller has no other way to be told anything, so the wait also ends when the work needs a
//! person, and the next completion in that conversation brings the rest.

use std::time::Duration;

use baton_domain::{RequestId, RunId, SlashCommand, Verb};
use baton_proto::{
    parse, parse_optional,
    registry::v1::{CompleteRequest, CompleteResponse, MarkAnsweredRequest, MarkAnsweredResponse},
    required, v1 as pb,
};
use baton_transitions::{Run, Snapshot};
use tonic::Status;

use super::Control;

/// A run that ended longer ago is not what a retry is after: the SDKs pause for at most 8 s between two attempts.
const RECENT: Duration = Duration::from_secs(30);
/// How many of the newest requests with the same content a retry looks at.
const ATTEMPTS: usize = 256;

impl Control {
    pub(super) async fn complete_chat(&self, request: CompleteRequest) -> Result<CompleteResponse, Status> {
        let send = required("send", request.send)?;
        let timeout = send.timeout_seconds;
        let mut message = self.read_request(send)?;
        message.choices.by_messages = request.by_messages;
        let may_unblock = !message.session.is_unnamed()
            && message.choices.output_schema.is_none()
            && SlashCommand::parse(&message.text).is_none_or(|it| matches!(it.verb, Verb::Approve | Verb::Deny));
        let id = match self.unanswered_attempt(&request.retry_of).await? {
            Some(id) => {
                // The wait may be long, and the message large.
                drop(message);
                id
            }
            None => self.accept(message).await?,
        };
        if timeout.is_some() {
            return Ok(CompleteResponse { sent: Some(self.outcome(id, timeout).await?), attention: String::new() });
        }
        let (mut sent, mut attention) = self.until_end_or_attention(id).await?;
        if may_unblock && attention.is_empty() {
            attention = self.add_what_was_left_open(id, &mut sent).await?;
        }
        Ok(CompleteResponse { sent: Some(sent), attention })
    }

    async fn until_end_or_attention(&self, id: RunId) -> Result<(pb::SendResponse, String), Status> {
        let mut seen = 0;
        loop {
            let run =
                self.wait_for(id, None, |run| run.ending().is_some() || run.holds > 0 && run.revision > seen).await?;
            if run.ending().is_some() {
                return Ok((self.answer_of(&run).await?, String::new()));
            }
            let (attention, replies) = (self.0.look(move |engine| engine.attention(id)).await?, run.replies.count());
            if !attention.is_empty() {
                self.0.transact(move |engine| engine.leave_open(id, Some(replies))).await?;
                return Ok((self.answer_of(&run).await?, attention));
            }
            seen = run.revision;
        }
    }

    /// Waits for the run whose caller was answered early, and adds its further replies to `sent`.
    async fn add_what_was_left_open(&self, id: RunId, sent: &mut pb::SendResponse) -> Result<String, Status> {
        let key = parse("session_key", &sent.session_key)?;
        let open = self.0.look(move |engine| match engine.find_session(&key)?.and_then(|session| session.left_open) {
            Some((earlier, told)) if earlier != id && engine.find_run(earlier)?.is_some() => Ok(Some((earlier, told))),
            _ => Ok(None),
        });
        let Some((earlier, told)) = open.await? else { return Ok(String::new()) };
        let (rest, attention) = self.until_end_or_attention(earlier).await?;
        if attention.is_empty() {
            self.0.transact(move |engine| engine.leave_open(earlier, None)).await?;
        }
        let further = rest.earlier_replies.into_iter().chain([rest.reply]).skip(told as usize);
        for text in further.chain([rest.error]).filter(|text| !text.is_empty()) {
            sent.earlier_replies.push(std::mem::replace(&mut sent.reply, text));
        }
        Ok(attention)
    }

    /// The newest run that an earlier attempt may have begun, unless someone has had its answer.
    async fn unanswered_attempt(&self, stem: &str) -> Result<Option<RunId>, Status> {
        let Some(stem) = parse_optional::<RequestId>("retry_of", stem)? else { return Ok(None) };
        let stem = self.requester().principal.scope(stem);
        self.0
            .read(move |tables| {
                let now = tables.now();
                let is_stale = |run: &Run| run.ended_at().is_some_and(|at| now.since(at) > RECENT);
                let is_answered = |run: &Run| run.idempotency.as_ref().is_some_and(|idempotency| idempotency.answered);
                let open = |run: Run| (!is_answered(&run) && !is_stale(&run)).then_some(run.id);
                Ok(tables.runs_of_requests(stem.as_str(), ATTEMPTS, open)?.into_iter().flatten().next())
            })
            .await
    }

    pub(super) async fn note_answered(&self, request: MarkAnsweredRequest) -> Result<MarkAnsweredResponse, Status> {
        let (id, text) =
            (self.run_id("run_id", &request.run_id).await?, parse_optional("text_digest", &request.text_digest)?);
        self.0.transact(move |engine| engine.mark_answered(id, text)).await?;
        Ok(MarkAnsweredResponse {})
    }
}
