//! What a person types in `baton chat` while a run goes on: a slash command, or a correction to that run.

use baton_domain::SlashCommand;
use baton_proto::v1::{SendRequest, SteerRunRequest};
use console::style;
use tonic::Code;
use uuid::Uuid;

use crate::{
    client::{Client, Gateway},
    error::Error,
    view::{output::note, text},
};

/// Acts on a line. Returns it if it has to wait until the run has ended.
pub async fn act(gateway: &mut Gateway, (session, run): (&str, &str), line: String) -> Result<Option<String>, Error> {
    note(style(format!("> {}", text::line(&line))).for_stderr().bold());
    let request_id = Uuid::new_v4().to_string();
    if SlashCommand::parse(&line).is_some() {
        let request = SendRequest {
            message: line,
            session_key: session.into(),
            request_id,
            timeout_seconds: Some(0),
            ..Default::default()
        };
        note(text::safe(&gateway.call(Client::send, request).await?.reply));
        return Ok(None);
    }
    // A skill's command is a request of its own, and so is /exit.
    if baton_domain::split_command(&line).is_some() {
        return Ok(Some(line));
    }
    match gateway
        .call(Client::steer_run, SteerRunRequest { run_id: run.into(), message: line.clone(), request_id })
        .await
    {
        Err(Error::Refused(status)) if status.code() == Code::FailedPrecondition => Ok(Some(line)),
        steered => steered.map(|_| None),
    }
}
