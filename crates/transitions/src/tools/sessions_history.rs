//! `sessions_history`: what was said in a session.

use baton_domain::{Arguments, Entry, EntryBody, Seq, control_words};
use serde_json::{Value, json};

use super::{Handler, describe::Page, reach};
use crate::{Result, Transaction, run::actor::Actor};

pub(super) const HANDLER: Handler = Handler::Read(history);

/// A page of `sessions_history` ends with the message that takes it past this size.
const HISTORY_BYTES: usize = 1 << 20;

/// Pages backwards: `offset` skips the newest messages. What a reset has put behind the session stays there.
fn history(tx: &mut Transaction, caller: &Actor, arguments: &Arguments) -> Result<Value> {
    let session = reach::named_or_own(tx, caller, arguments)?;
    let (Page { limit, offset }, with_tools) = (Page::parse(arguments, 20), arguments.flag("includeTools"));
    let (mut newest_first, mut end) = (Vec::new(), session.length.0);
    while end > session.reset_at.0 && newest_first.len() <= offset + limit {
        let start = end.saturating_sub(50).max(session.reset_at.0);
        let (mut block, mut from) = (Vec::new(), Seq(start));
        while from.0 < end {
            let entries = tx.entries(&session.key, from, (end - from.0) as usize)?;
            from = entries.last().map_or(Seq(end), |last| last.seq.next());
            let shown = entries.iter().filter(|entry| entry.seq.0 < end && is_shown(&entry.body, with_tools));
            block.extend(shown.map(|entry| entry.seq));
        }
        newest_first.extend(block.into_iter().rev());
        end = start;
    }
    let (mut messages, mut bytes) = (Vec::new(), 0);
    for seq in newest_first.iter().skip(offset).take(limit) {
        let Some(entry) = tx.entry(&session.key, *seq)?.filter(|_| bytes < HISTORY_BYTES) else { break };
        bytes += entry.body.text().len();
        messages.push(message_json(&entry, with_tools));
    }
    messages.reverse();
    let more = newest_first.len() > offset + messages.len();
    Ok(json!({"status": "ok", "sessionKey": session.key, "messages": messages, "hasMore": more}))
}

fn is_shown(body: &EntryBody, with_tools: bool) -> bool {
    match body {
        EntryBody::User { .. } | EntryBody::Agent { .. } | EntryBody::Announcement(_) => true,
        EntryBody::Model(reply) => {
            with_tools && !reply.calls.is_empty() || !control_words::strip(&reply.text).is_empty()
        }
        EntryBody::ToolResult { .. } => with_tools,
        EntryBody::Skill { .. }
        | EntryBody::Notice { .. }
        | EntryBody::Summary { .. }
        | EntryBody::Files { .. }
        | EntryBody::Retraction { .. } => false,
    }
}

fn message_json(entry: &Entry, with_tools: bool) -> Value {
    let mut message = match &entry.body {
        EntryBody::User { .. }
        | EntryBody::Skill { .. }
        | EntryBody::Notice { .. }
        | EntryBody::Summary { .. }
        | EntryBody::Files { .. }
        | EntryBody::Retraction { .. } => {
            json!({"role": "user"})
        }
        EntryBody::Agent { from, .. } => json!({"role": "agent", "from": from.agent()}),
        EntryBody::Model(reply) if with_tools && !reply.calls.is_empty() => {
            let call = |call: &baton_domain::ToolCall| json!({"name": call.name, "arguments": call.arguments});
            json!({"role": "assistant", "toolCalls": reply.calls.iter().map(call).collect::<Vec<_>>()})
        }
        EntryBody::Model(_) => json!({"role": "assistant"}),
        EntryBody::ToolResult { tool, .. } => json!({"role": "tool", "name": tool}),
        EntryBody::Announcement(news) => json!({"role": "announcement", "label": news.label, "status": news.ending}),
    };
    message["content"] = json!(control_words::strip(entry.body.text()));
    message["runId"] = json!(entry.run);
    message
}
