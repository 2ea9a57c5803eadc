//! What a session's next model call would send. Only a runner has the workspace and the tools, so one is asked.

use std::time::Duration;

use baton_domain::{Entry, limits::WIRE_BYTES};
use baton_proto::v1 as pb;
use baton_transitions::{Assignment, Engine, Reason};
use prost::Message;
use tokio::time::{Instant, sleep, timeout};
use tonic::Status;

use super::Control;
use crate::status::status;

/// The answer holds a conversation twice, and must fit into one message.
const TRANSCRIPT_BYTES: usize = WIRE_BYTES / 4;

/// How long a runner may take to connect, as it does when it starts together with the registry, and to answer.
const TO_CONNECT: Duration = Duration::from_secs(2);
const TO_ANSWER: Duration = Duration::from_secs(25);

impl Control {
    pub(super) async fn prompt(&self, request: pb::GetPromptRequest) -> Result<pb::GetPromptResponse, Status> {
        let key = self.addressed("session_key", &request.session_key, &request.agent_id)?;
        let folders = self.folders(request.workspaces)?;
        self.wait_for_runner().await?;
        let reading = self.0.look(move |engine| {
            let assignment = engine.preview(&key, &folders)?;
            Ok((transcript(engine, &assignment)?, assignment))
        });
        let (messages, assignment) = reading.await?;
        let answer = timeout(TO_ANSWER, self.0.pool.preview(assignment, messages)).await.ok().flatten();
        let answer = answer.ok_or_else(|| Status::unavailable("the runner did not answer; try again"))?;
        answer.prompt.ok_or_else(|| status(Reason::NotAtWork.refusal(answer.failure)))
    }

    async fn wait_for_runner(&self) -> Result<(), Status> {
        let began = Instant::now();
        while self.0.pool.is_empty() {
            if self.0.store.bus().is_some() && !self.0.read(|tables| tables.live_runners()).await?.is_empty() {
                // The gateway repeats the call on the next replica.
                return Err(Status::unavailable("no runner is connected to this replica"));
            }
            if began.elapsed() > TO_CONNECT {
                return Err(status(
                    Reason::NotAtWork.refusal("a runner makes prompts, and none is connected; start one"),
                ));
            }
            sleep(Duration::from_millis(20)).await;
        }
        Ok(())
    }
}

/// All the entries that the model sees.
fn transcript(engine: &mut Engine, turn: &Assignment) -> baton_transitions::Result<Vec<pb::Message>> {
    let (mut messages, mut bytes, mut next) = (Vec::new(), 0, turn.context_start);
    while next < turn.directive.length {
        let page = engine.entries(&turn.session, next, 1024)?;
        next = page.last().map_or(turn.directive.length, |Entry { seq, .. }| seq.next());
        messages.extend(page.into_iter().map(pb::Message::from).inspect(|message| bytes += message.encoded_len()));
        if bytes > TRANSCRIPT_BYTES {
            let text = format!(
                "over {} MB of this conversation are not summarised yet; read its messages",
                TRANSCRIPT_BYTES >> 20
            );
            return Err(Reason::NotAtWork.refusal(text).into());
        }
    }
    Ok(messages)
}
