//! `baton runs export` and `baton sessions export`: a whole tree, as JSON Lines or Markdown.

use std::collections::{HashMap, HashSet};

use baton_proto::v1::{GetRunRequest, GetSessionRequest, ListRunsRequest, ListSessionsRequest, Message, Run, Session};
use serde_json::json;

use super::{Limit, sessions::messages};
use crate::{
    client::{Client, Gateway},
    error::Error,
    view::{
        figures,
        output::{print, print_json},
        text, transcript,
    },
};

/// The form of an export.
#[derive(Debug, Clone, Copy, clap::ValueEnum)]
pub enum Form {
    /// One session, run or message to a line, as the API gives it
    Jsonl,
    /// For reading
    Markdown,
}

/// Writes a run, all that it caused, and the messages of those runs.
pub async fn run(gateway: &mut Gateway, id: String, form: Form) -> Result<(), Error> {
    let (mut unread, mut sessions, mut runs) = (vec![id], Vec::new(), HashMap::<_, Vec<Run>>::new());
    while let Some(id) = unread.pop() {
        let run = whole_run(gateway, id.clone()).await?;
        unread.extend(run_ids(gateway, ListRunsRequest { parent_run_id: id, ..Default::default() }).await?);
        if !runs.contains_key(&run.session_key) {
            sessions.push(run.session_key.clone());
        }
        runs.entry(run.session_key.clone()).or_default().push(run);
    }
    for session_key in sessions {
        let runs = runs.remove(&session_key).unwrap_or_default();
        let session = gateway.call(Client::get_session, GetSessionRequest { session_key }).await?.session;
        let session = session.unwrap_or_default();
        let ids: HashSet<_> = runs.iter().map(|run| &run.run_id).collect();
        let mut said = messages(gateway, &session.session_key, 0).await?;
        said.retain(|message| ids.contains(&message.run_id));
        form.write(&session, &runs, &said)?;
    }
    Ok(())
}

/// Writes a session and all below it, with their runs and messages.
pub async fn session(gateway: &mut Gateway, session: Session, form: Form) -> Result<(), Error> {
    let mut unwritten = vec![session];
    while let Some(session) = unwritten.pop() {
        let (key, mut runs) = (&session.session_key, Vec::new());
        let ids = run_ids(gateway, ListRunsRequest { session_key: key.clone(), ..Default::default() }).await?;
        for id in ids.into_iter().rev() {
            runs.push(whole_run(gateway, id).await?);
        }
        form.write(&session, &runs, &messages(gateway, key, 0).await?)?;
        let children = Limit::NONE.collect(async |page_size, page_token| {
            let parent_session_key = key.clone();
            let request = ListSessionsRequest {
                parent_session_key,
                include_archived: true,
                page_size,
                page_token,
                ..Default::default()
            };
            gateway.call(Client::list_sessions, request).await.map(|page| (page.sessions, page.next_page_token))
        });
        unwritten.extend(children.await?);
    }
    Ok(())
}

async fn whole_run(gateway: &mut Gateway, run_id: String) -> Result<Run, Error> {
    Ok(gateway.call(Client::get_run, GetRunRequest { run_id, tree: false }).await?.run.unwrap_or_default())
}

/// Newest first.
async fn run_ids(gateway: &mut Gateway, request: ListRunsRequest) -> Result<Vec<String>, Error> {
    let ids = Limit::NONE.collect(async |page_size, page_token| {
        let page =
            gateway.call(Client::list_runs, ListRunsRequest { page_size, page_token, ..request.clone() }).await?;
        Ok((page.runs.into_iter().map(|run| run.run_id).collect(), page.next_page_token))
    });
    ids.await
}

impl Form {
    fn write(self, session: &Session, runs: &[Run], messages: &[Message]) -> Result<(), Error> {
        let key = &session.session_key;
        match self {
            Self::Jsonl => {
                print_json(&json!({"session": session}))?;
                runs.iter().try_for_each(|run| print_json(&json!({"run": run})))?;
                messages.iter().try_for_each(|message| print_json(&json!({"sessionKey": key, "message": message})))
            }
            Self::Markdown => {
                print(format_args!("# {}\n", heading(format!("{} {key}", session.label).trim())))?;
                for message in messages {
                    let (writer, said) = transcript::writer_and_text(message);
                    print(format_args!("## {}\n\n{}", heading(&writer), fenced(&said)))?;
                }
                runs.iter().try_for_each(|run| print(outcome(run, messages.is_empty())))
            }
        }
    }
}

/// How a run went. Its replies are repeated only where no message has them.
fn outcome(run: &Run, with_replies: bool) -> String {
    let facts = [figures::word(run.status().as_str_name()), figures::elapsed(run), figures::usage(run.total_usage)];
    let facts: Vec<_> = facts.into_iter().filter(|fact| !fact.is_empty()).collect();
    let replies = run.replies.iter().filter(|_| with_replies).cloned();
    let texts = replies.chain([run.error.clone(), transcript::receipt(run.receipt.as_ref()), run.diff.clone()]);
    let texts = texts.chain(run.finally.iter().map(transcript::finally_step)).filter(|text| !text.is_empty());
    let texts: String = texts.map(|text| format!("\n{}", fenced(&text))).collect();
    format!("## Run {}\n\n{}\n{texts}", run.run_id, facts.join(", "))
}

/// Text on one line, in which nothing is markup.
fn heading(words: &str) -> String {
    let escaped = |c: char| if "\\`*_[]<>&!#~|".contains(c) { format!("\\{c}") } else { c.to_string() };
    text::line(words).chars().map(escaped).collect()
}

/// Text between fences that it cannot close, so that no viewer runs or fetches anything in it.
fn fenced(words: &str) -> String {
    let longest = words.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}\n{}\n{fence}\n", text::safe(words.trim_end()))
}
