//! A turn's dealings with the registry: its commits, and its copy of the transcript.

use std::{sync::Arc, time::Duration};

use baton_domain::{BlobId, Seq, Step};
use baton_proto::{
    registry::v1::{self as pb, commit_request::Outcome, directive::Action},
    v1::{Message, Upload},
};
use baton_service::retry;

use tonic::Status;

use super::{Failure, Setting};
use crate::{context::Transcript, pool::Lease, runner::Runner};

/// Repeats each call until the registry answers. The fence ends the turn if that takes too long.
pub struct Journal {
    runner: Arc<Runner>,
    lease: Lease,
    session: String,
    /// Each commit repeats this from the turn's offer.
    root_session: String,
    in_map: bool,
    step: Step,
    transcript: Transcript,
    /// The length of the stored transcript, as of the last directive.
    stored: Seq,
    /// The files that the next commit brings, and why others are missing.
    pub enclosed: (Vec<Upload>, Vec<String>),
}

impl Journal {
    pub fn new(runner: Arc<Runner>, lease: Lease, offer: &pb::Turn) -> Self {
        let (root_session, context_start) = (offer.root_session_key.clone(), Seq(offer.context_start));
        let length = Seq(offer.directive.as_ref().map_or(0, |directive| directive.message_count));
        let transcript = runner.transcripts.take(&offer.session_key, context_start..length);
        Self {
            runner,
            lease,
            session: offer.session_key.clone(),
            root_session,
            in_map: offer.in_map,
            step: Step::default(),
            transcript,
            stored: context_start,
            enclosed: Default::default(),
        }
    }

    pub fn use_setting(&mut self, setting: &Setting) {
        setting.localise(&mut self.transcript);
    }

    /// Leaves its transcript for the session's next turn.
    pub fn close(self) {
        self.runner.transcripts.keep(self.session, self.transcript);
    }

    /// Makes the transcript's newest images ready to be shown.
    pub async fn load_images(&mut self) -> Result<(), Failure> {
        let ids: Vec<_> = self.transcript().await?.images().into_iter().map(|image| image.blob).collect();
        self.transcript.pictures.retain(|id, _| ids.contains(id));
        for id in ids {
            let image = match self.transcript.pictures.get(&id).cloned().or_else(|| self.runner.pictures.get(id)) {
                Some(image) => image,
                None => self.runner.pictures.prepare(id, self.blob(id).await?).await,
            };
            self.transcript.pictures.insert(id, image);
        }
        Ok(())
    }

    /// The bytes of a file that the transcript names.
    pub async fn blob(&self, id: BlobId) -> Result<Vec<u8>, Failure> {
        let request = pb::ReadBlobRequest { lease: Some(self.lease.into()), file_id: id.0.to_string() };
        let read = || async { self.runner.registry.runner().read_blob(request.clone()).await };
        let blob = Box::pin(retry(Duration::MAX, read)).await;
        Ok(blob.map_err(|status| Failure::Transcript(status.message().to_owned()))?.into_inner().content)
    }

    /// Takes in a directive, and returns what it asks for.
    pub fn absorb(&mut self, directive: pb::Directive) -> Option<Action> {
        self.step = Step(directive.step);
        self.stored = Seq(directive.message_count);
        // `transcript` meets an unreadable message again, and reports it.
        let _ = self.extend(directive.messages);
        directive.action
    }

    /// The whole transcript, with what the directives left out.
    pub async fn transcript(&mut self) -> Result<&Transcript, Failure> {
        while self.transcript.next() < self.stored {
            let from = self.transcript.next();
            let request = pb::ReadTranscriptRequest { lease: Some(self.lease.into()), from: from.0 };
            let read = || async { self.runner.registry.runner().read_transcript(request.clone()).await };
            let page = Box::pin(retry(Duration::MAX, read)).await;
            let page = page.map_err(|status| Failure::Transcript(status.message().to_owned()))?;
            self.extend(page.into_inner().messages)?;
            if self.transcript.next() == from {
                return Err(Failure::Transcript(format!("message {} is missing", from.0)));
            }
        }
        Ok(&self.transcript)
    }

    fn extend(&mut self, messages: Vec<Message>) -> Result<(), Failure> {
        for message in messages {
            self.transcript.push(message.try_into()?);
        }
        Ok(())
    }

    /// Stores an outcome, or else why it cannot be stored, and returns what to do next.
    pub async fn commit(&mut self, outcome: Outcome) -> Option<Action> {
        let runner = self.runner.clone();
        let place = runner.commits.acquire().await;
        let answer = match Box::pin(self.send(outcome)).await {
            Err(refusal) => {
                let failure = format!("the registry refused to store a step: {}", refusal.message());
                Box::pin(self.send(Outcome::Failure(failure))).await
            }
            answer => answer,
        };
        drop(place);
        // The next renewal no longer lists this lease, so the registry takes the turn back.
        let answer = answer.inspect_err(|refusal| tracing::error!("the turn is given up: {}", refusal.message()));
        self.absorb(answer.ok()?.directive?)
    }

    async fn send(&mut self, outcome: Outcome) -> Result<pb::CommitResponse, Status> {
        if let Outcome::Failure(failure) = &outcome {
            tracing::Span::current().record("otel.status_code", "error");
            tracing::warn!("the turn failed: {failure}");
        }
        let (files, unsent) = std::mem::take(&mut self.enclosed);
        let request = pb::CommitRequest {
            files,
            unsent,
            lease: Some(self.lease.into()),
            step: self.step.0,
            message_count: self.transcript.next().0,
            draining: self.runner.draining.is_cancelled(),
            root_session_key: self.root_session.clone(),
            in_map: self.in_map,
            outcome: Some(outcome),
        };
        let commit = || async { self.runner.registry.runner().commit(request.clone()).await };
        Ok(retry(Duration::MAX, commit).await?.into_inner())
    }
}
