//! The session tools that read what was said: `sessions_history` and `read_result`.

use baton_domain::{Arguments, Entry, EntryBody, Seq, control_words};
use serde_json::{Value, json};

use super::inspect::page;
use crate::{Result, Transaction, error::refuse, lifecycle::Actor};

/// A page of `sessions_history` ends with the message that takes it past this size.
const HISTORY_BYTES: usize = 1 << 20;

/// The most characters that one `read_result` gives by default.
const RESULT_CHARACTERS: usize = 20_000;

impl Transaction<'_> {
    /// Pages backwards: `offset` skips the newest messages. What a reset has put behind the session stays there.
    pub(super) fn history(&mut self, caller: &Actor, arguments: &Arguments) -> Result<Value> {
        let session = self.subject(caller, arguments)?;
        let ((limit, offset), with_tools) = (page(arguments, 20), arguments.flag("includeTools"));
        let (mut newest_first, mut end) = (Vec::new(), session.length.0);
        while end > session.reset_at.0 && newest_first.len() <= offset + limit {
            let start = end.saturating_sub(50).max(session.reset_at.0);
            let (mut block, mut from) = (Vec::new(), Seq(start));
            while from.0 < end {
                let entries = self.entries(&session.key, from, (end - from.0) as usize)?;
                from = entries.last().map_or(Seq(end), |last| last.seq.next());
                let shown = entries.iter().filter(|entry| entry.seq.0 < end && is_shown(&entry.body, with_tools));
                block.extend(shown.map(|entry| entry.seq));
            }
            newest_first.extend(block.into_iter().rev());
            end = start;
        }
        let (mut messages, mut bytes) = (Vec::new(), 0);
        for seq in newest_first.iter().skip(offset).take(limit) {
            let Some(entry) = self.entry(&session.key, *seq)?.filter(|_| bytes < HISTORY_BYTES) else { break };
            bytes += entry_text(&entry.body).len();
            messages.push(message_json(&entry, with_tools));
        }
        messages.reverse();
        let more = newest_first.len() > offset + messages.len();
        Ok(json!({"status": "ok", "sessionKey": session.key, "messages": messages, "hasMore": more}))
    }

    /// `id` is a run's id, or `m<seq>` for an entry of the caller's own transcript.
    pub(super) fn read_result(&mut self, caller: &Actor, arguments: &Arguments) -> Result<Value> {
        let id = arguments.required("id")?;
        let whole = match id.trim().strip_prefix('m').and_then(|seq| seq.parse().ok()).map(Seq) {
            Some(seq) if (caller.reset_at..caller.length).contains(&seq) => {
                self.entry(&caller.key, seq)?.map(|entry| entry_text(&entry.body).to_owned())
            }
            Some(_) => None,
            None => Some(self.readable_run(caller, id.parse().ok())?.result()),
        };
        let Some(whole) = whole else {
            refuse!(NotFound, "there is no result {id}; use the id in the note that shortened it")
        };
        let offset = arguments.count("offset").unwrap_or(0);
        let limit = arguments.count("limit").filter(|limit| *limit > 0).unwrap_or(RESULT_CHARACTERS);
        let (text, total): (String, _) = (whole.chars().skip(offset).take(limit).collect(), whole.chars().count());
        let next = Some(offset.saturating_add(limit)).filter(|next| *next < total);
        Ok(json!({"status": "ok", "offset": offset, "total": total, "nextOffset": next, "text": text}))
    }
}

fn entry_text(body: &EntryBody) -> &str {
    match body {
        EntryBody::User { text, .. }
        | EntryBody::Agent { text, .. }
        | EntryBody::Skill { text, .. }
        | EntryBody::Notice { text }
        | EntryBody::Summary { text, .. } => text,
        EntryBody::Model(reply) => &reply.text,
        EntryBody::ToolResult { output, .. } => &output.text,
        EntryBody::Announcement(news) => &news.result,
    }
}

fn is_shown(body: &EntryBody, with_tools: bool) -> bool {
    match body {
        EntryBody::User { .. } | EntryBody::Agent { .. } | EntryBody::Announcement(_) => true,
        EntryBody::Model(reply) => {
            with_tools && !reply.calls.is_empty() || !control_words::strip(&reply.text).is_empty()
        }
        EntryBody::ToolResult { .. } => with_tools,
        EntryBody::Skill { .. } | EntryBody::Notice { .. } | EntryBody::Summary { .. } => false,
    }
}

fn message_json(entry: &Entry, with_tools: bool) -> Value {
    let mut message = match &entry.body {
        EntryBody::User { .. } | EntryBody::Skill { .. } | EntryBody::Notice { .. } | EntryBody::Summary { .. } => {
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
    message["content"] = json!(control_words::strip(entry_text(&entry.body)));
    message["runId"] = json!(entry.run);
    message
}
