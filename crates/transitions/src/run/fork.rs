//! `context: "fork"`: a child that begins with a copy of its parent's conversation.

use std::ops::Range;

use baton_domain::{EntryBody, RunId, Seq, SessionKey, ToolOutput};

use crate::{Result, Transaction};

const ROLE: &str = "You are now a fork of this conversation, and work as its subagent. Do only the task below, and hand \
    none of it on. Your last reply is your result.";

/// Copies what a parent's model sees into its child's empty session. The entries keep their numbers and times, so the
/// child's request begins with the same bytes as the parent's.
pub(crate) fn copy_conversation(
    tx: &mut Transaction,
    (original, Range { start, end }): (&SessionKey, Range<Seq>),
    child: RunId,
) -> Result<()> {
    let fork = tx.run(child)?.session.clone();
    let session = tx.session_mut(&fork)?;
    (session.length, session.context_start, session.reset_at) = (start, start, start);
    let mut unanswered = Vec::new();
    while tx.session(&fork)?.length < end {
        let from = tx.session(&fork)?.length;
        let page = tx.entries(original, from, 256.min((end.0 - from.0) as usize))?;
        if page.is_empty() {
            break;
        }
        for entry in page {
            match &entry.body {
                EntryBody::Model(reply) => unanswered.clone_from(&reply.calls),
                EntryBody::ToolResult { call, .. } => unanswered.retain(|open| open.id != *call),
                _ => {}
            }
            tx.append_at(&fork, entry.run, entry.at, entry.body)?;
        }
    }
    for call in unanswered {
        let output = ToolOutput::ok(r#"{"status":"forked"}"#);
        tx.append(&fork, child, EntryBody::ToolResult { call: call.id, tool: call.name, output })?;
    }
    tx.append(&fork, child, EntryBody::Notice { text: ROLE.to_owned() }).map(drop)
}
