//! Reading sessions and their transcripts.

use baton_domain::{BlobId, Seq, SessionKey, Timestamp, text::fold};
use baton_proto::{WireError, optional, parse, parse_optional, v1 as pb};
use baton_transitions::{Reason, SessionQuery, Snapshot};
use tonic::Status;

use super::{Control, page_size, view};

impl Control {
    pub(super) async fn one_session(&self, request: pb::GetSessionRequest) -> Result<pb::GetSessionResponse, Status> {
        let key = self.session("session_key", &request.session_key)?;
        let session = self.0.look(move |engine| Ok(view::session(engine.policy(), engine.session(&key)?)));
        Ok(pb::GetSessionResponse { session: Some(session.await?) })
    }

    pub(super) async fn page_of_sessions(
        &self,
        request: pb::ListSessionsRequest,
    ) -> Result<pb::ListSessionsResponse, Status> {
        let size = page_size(request.page_size, 50);
        let query = SessionQuery {
            agent: parse_optional("agent_id", &request.agent_id)?,
            principal: self.scope(),
            parent: self.optional_session("parent_session_key", &request.parent_session_key)?,
            label: optional(request.label).map(|label| fold(&label)),
            before: (!request.page_token.is_empty()).then(|| read_token(&request.page_token)).transpose()?,
            archived: request.include_archived,
            limit: size + 1,
            ..Default::default()
        };
        self.0
            .look(move |engine| {
                let found = engine.sessions(&query)?;
                // The sessions of an agent that has left the config can still be listed.
                if let Some(agent) = query.agent.as_ref().filter(|_| found.is_empty() && query.before.is_none()) {
                    engine.agent(agent)?;
                }
                let last = found.get(size - 1).filter(|_| found.len() > size);
                Ok(pb::ListSessionsResponse {
                    next_page_token: last.map(|last| format!("{}/{}", last.updated.0, last.key)).unwrap_or_default(),
                    sessions: found.iter().take(size).map(|session| view::session(engine.policy(), session)).collect(),
                })
            })
            .await
    }

    pub(super) async fn file(&self, request: pb::GetFileRequest) -> Result<pb::GetFileResponse, Status> {
        let (key, id) =
            (self.session("session_key", &request.session_key)?, BlobId(parse("file_id", &request.file_id)?));
        let reading = self.0.read(move |tables| {
            let content = if tables.has_blob(&key, id)? { tables.blob(id)? } else { None };
            Ok(content
                .ok_or_else(|| Reason::NoResult.refusal(format!("{key} has no such file; it may have expired")))?)
        });
        Ok(pb::GetFileResponse { content: reading.await? })
    }

    pub(super) async fn reset(&self, request: pb::ResetSessionRequest) -> Result<pb::ResetSessionResponse, Status> {
        let key = self.session("session_key", &request.session_key)?;
        self.0.transact(move |engine| engine.reset_session(&key)).await.map(|()| pb::ResetSessionResponse {})
    }

    pub(super) async fn delete(&self, request: pb::DeleteSessionRequest) -> Result<pb::DeleteSessionResponse, Status> {
        let key = self.session("session_key", &request.session_key)?;
        self.0.transact(move |engine| engine.delete_session(&key)).await.map(|()| pb::DeleteSessionResponse {})
    }

    pub(super) async fn page_of_messages(
        &self,
        request: pb::ListMessagesRequest,
    ) -> Result<pb::ListMessagesResponse, Status> {
        let (key, size) = (self.session("session_key", &request.session_key)?, page_size(request.page_size, 100));
        self.0
            .look(move |engine| {
                let message_count = engine.session(&key)?.length.0;
                let from = request.from.unwrap_or(message_count.saturating_sub(size as u32));
                let messages = engine.entries(&key, Seq(from), size)?.into_iter().map(view::message).collect();
                Ok(pb::ListMessagesResponse { messages, message_count })
            })
            .await
    }
}

fn read_token(token: &str) -> Result<(Timestamp, SessionKey), WireError> {
    let parts = token.split_once('/').and_then(|(at, key)| Some((Timestamp(at.parse().ok()?), key.parse().ok()?)));
    parts.ok_or(WireError::Invalid("page_token", "pass the next_page_token of the page before".to_owned()))
}
