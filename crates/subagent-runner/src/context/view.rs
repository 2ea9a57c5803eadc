//! A transcript as messages, in groups that compaction never parts.

use std::{borrow::Cow, path::Path};

use baton_domain::{CallId, Entry, EntryBody, ModelReply, Seq, ToolCall};
use baton_models::{Image, Message};
use jiff::tz::TimeZone;

use super::{
    Transcript,
    cue::{self, Cues},
    marks,
    shorten::{self, Allowance, Source},
    transcript::files_in,
};

/// A pile of unanswered notes is split after this many, so that it can be summarised in pieces.
const INPUTS_PER_GROUP: usize = 32;

/// What a provider's framing adds to a message or a call.
const FRAMING: usize = 16;

/// An image takes about as many tokens as a text of this size.
pub const IMAGE_BYTES: usize = 6400;

/// Providers refuse a call without a result, now and in every later turn.
const NO_RESULT: &str = r#"{"status":"interrupted","error":"No result was stored, so the outcome is unknown."}"#;

/// The conversation that a model is sent.
#[derive(Debug)]
pub struct View<'a> {
    pub(super) summary: Option<String>,
    pub(super) groups: Vec<Group<'a>>,
}

/// Entries that reach the model together: a reply with its results, or the inputs that start a turn.
#[derive(Debug)]
pub struct Group<'a> {
    pub start: Seq,
    pub items: Vec<Item<'a>>,
    pub size: usize,
}

/// A [`Message`] that can own a shortened reply.
#[derive(Debug)]
pub enum Item<'a> {
    Input(Cow<'a, str>),
    Image(&'a Image),
    Reply(&'a ModelReply),
    ShortenedReply(Box<ModelReply>),
    Result { call: &'a CallId, text: Cow<'a, str>, failed: bool },
}

impl<'a> View<'a> {
    /// Shortens only the groups that cannot fit into `room` even when all before them is summarised.
    pub(super) fn of(transcript: &'a Transcript, room: usize) -> Self {
        let zone = &transcript.zone;
        let summary = transcript.summary.as_ref().map(|(seq, text)| {
            let first_kept = transcript.entries.first().map_or(*seq, |entry| entry.seq);
            let allowance = open_allowance(transcript.open.iter(), room);
            let open =
                transcript.open.iter().filter_map(|entry| Item::of(entry, allowance, Some(zone), &transcript.inbox));
            let open: Vec<_> = open.filter_map(|item| item.into_input()).collect();
            let left = (room * 2 / 3).saturating_sub(open.iter().map(String::len).sum()).min(room / 2);
            marks::summary(&Allowance::of(left).text(text, Source::Entry(*seq)), first_kept, &open)
        });
        let room = room.saturating_sub(summary.as_ref().map_or(0, String::len));
        // The time at which an API caller's own history was stored says nothing about it.
        let is_supplied = |entry: &&Entry| matches!(&entry.body, EntryBody::Model(reply) if reply.model.is_none());
        let supplied = transcript.entries.iter().rfind(is_supplied).map(|entry| entry.seq);
        let group = |entries: &'a [Entry]| {
            let is_dated = entries.first().map(|entry| entry.seq) > supplied;
            Group::of(entries, room, is_dated.then_some(zone), &transcript.inbox)
        };
        let mut view = Self { summary, groups: groups(&transcript.entries).map(group).collect() };
        if let Some(names) = &transcript.cued_names {
            view.add_cues(transcript, Cues::new(names));
        }
        if !transcript.pictures.is_empty() {
            view.add_images(transcript, room);
        }
        view
    }

    fn add_cues(&mut self, transcript: &Transcript, mut cues: Cues<'_>) {
        for (entries, group) in groups(&transcript.entries).zip(&mut self.groups) {
            for cue in entries.iter().filter_map(|entry| cues.after(entry)) {
                group.size += FRAMING + cue.len();
                group.items.push(Item::Input(cue.into()));
            }
            let is_command = |id: &CallId| {
                entries.iter().any(
                    |it| matches!(&it.body, EntryBody::ToolResult { call, tool, .. } if call == id && tool == "exec"),
                )
            };
            for item in &mut group.items {
                if let Item::Result { call, text, failed: false } = item
                    && is_command(call)
                    && let Some(printed) = cue::printed(text)
                {
                    group.size += printed.len() - text.len();
                    *text = printed.into();
                }
            }
        }
    }

    /// Images get the room that the words leave, so the old ones go before any word does. The newest always stays.
    fn add_images(&mut self, transcript: &'a Transcript, room: usize) {
        let mut left = (room.saturating_sub(self.size()) / IMAGE_BYTES).max(1);
        for (entries, group) in groups(&transcript.entries).collect::<Vec<_>>().into_iter().zip(&mut self.groups).rev()
        {
            let end = group.items.len();
            for file in entries.iter().flat_map(files_in).rev() {
                let item = match transcript.pictures.get(&file.blob) {
                    Some(Ok(image)) if left > 0 => {
                        left -= 1;
                        Item::Image(image)
                    }
                    Some(Err(problem)) => {
                        Item::Input(format!("({} is {problem}, so you cannot see it.)", file.name).into())
                    }
                    _ => continue,
                };
                group.size += size(&item.message());
                group.items.insert(end, item);
            }
        }
    }

    /// The messages, oldest first.
    pub fn messages(&self) -> Vec<Message<'_>> {
        let summary = self.summary.iter().map(|text| Message::User(text.into()));
        summary.chain(self.groups.iter().flat_map(|group| &group.items).map(Item::message)).collect()
    }

    pub(super) fn size(&self) -> usize {
        self.summary.as_ref().map_or(0, String::len) + self.groups.iter().map(|group| group.size).sum::<usize>()
    }

    /// The start of the newest groups that have `size` bytes at most. The last group is always among them.
    pub(super) fn start_of_newest(&self, size: usize) -> Seq {
        let mut total = 0;
        let newest = self.groups.iter().rev().take_while(|group| {
            total += group.size;
            total <= size
        });
        newest.last().or(self.groups.last()).map(|group| group.start).unwrap_or_default()
    }
}

/// What an outside agent is told: the messages from `unread` on or, in a session that is new to it, all that was said.
pub fn retell(transcript: &Transcript, unread: Option<Seq>) -> String {
    let told =
        transcript.entries.iter().filter(|entry| Some(entry.seq) >= unread).filter_map(|entry| match &entry.body {
            EntryBody::Model(reply) if unread.is_none() && reply.calls.is_empty() => {
                Some(format!("You replied:\n{}", marks::fence(&reply.text)))
            }
            _ => Item::of(entry, Allowance::WHOLE, None, &transcript.inbox)?.into_input(),
        });
    told.collect::<Vec<_>>().join("\n\n")
}

/// The open requests pass whole if they take no more than half of the room together.
pub(super) fn open_allowance<'a>(open: impl Iterator<Item = &'a Entry>, room: usize) -> Allowance {
    let sizes: Vec<_> = open.flat_map(|entry| text_sizes(&entry.body)).collect();
    if sizes.iter().sum::<usize>() <= room / 2 { Allowance::WHOLE } else { Allowance::dividing(room / 2, sizes) }
}

fn groups(entries: &[Entry]) -> impl Iterator<Item = &[Entry]> {
    let mut inputs = 0;
    entries.chunk_by(move |before, entry| {
        let joins = match (&before.body, &entry.body) {
            (_, EntryBody::ToolResult { .. } | EntryBody::Skill { .. }) => return true,
            (EntryBody::Model(_), _) | (_, EntryBody::Model(_) | EntryBody::User { .. }) => false,
            _ => inputs < INPUTS_PER_GROUP,
        };
        inputs = if joins { inputs + 1 } else { 0 };
        joins
    })
}

impl<'a> Group<'a> {
    fn of(entries: &'a [Entry], room: usize, zone: Option<&TimeZone>, inbox: &Path) -> Self {
        let sizes: Vec<_> = entries.iter().flat_map(|entry| text_sizes(&entry.body)).collect();
        let fits = sizes.iter().sum::<usize>() <= room;
        let allowance = if fits { Allowance::WHOLE } else { Allowance::dividing(room, sizes) };
        let mut items = Vec::with_capacity(entries.len());
        for entry in entries {
            items.extend(Item::of(entry, allowance, zone, inbox));
            if let EntryBody::Model(reply) = &entry.body {
                items.extend(reply.calls.iter().map(|call| Item::result(&call.id, entries, allowance)));
            }
        }
        let start = entries.first().map(|entry| entry.seq).unwrap_or_default();
        Self { start, size: items.iter().map(|item| size(&item.message())).sum(), items }
    }
}

/// The sizes of an entry's texts that can be shortened.
fn text_sizes(body: &EntryBody) -> Vec<usize> {
    match body {
        EntryBody::User { text, .. }
        | EntryBody::Agent { text, .. }
        | EntryBody::Skill { text, .. }
        | EntryBody::Notice { text }
        | EntryBody::Summary { text, .. } => vec![text.len()],
        EntryBody::Model(reply) => {
            reply.calls.iter().map(|call| call.arguments.len()).chain([reply.text.len()]).collect()
        }
        EntryBody::Files { .. } | EntryBody::Retraction { .. } => Vec::new(),
        EntryBody::ToolResult { tool, output, .. } => {
            vec![shorten::capped(tool, &output.text, Source::Unreadable).len()]
        }
        EntryBody::Announcement(news) => {
            let outputs = news.finally.iter().map(|step| &step.output);
            outputs.chain(&news.error).chain([&news.result, &news.progress]).map(String::len).collect()
        }
    }
}

fn size(message: &Message<'_>) -> usize {
    let call_size = |call: &ToolCall| FRAMING + call.name.len() + call.arguments.len();
    FRAMING
        + match message {
            Message::User(text) | Message::ToolResult { text, .. } => text.len(),
            Message::Image(_) => IMAGE_BYTES,
            Message::Assistant(reply) => reply.text.len() + reply.calls.iter().map(call_size).sum::<usize>(),
        }
}

impl<'a> Item<'a> {
    /// A tool result gives nothing here: it is placed by its call. With a `zone`, a request gets its time.
    fn of(entry: &'a Entry, allowance: Allowance, zone: Option<&TimeZone>, inbox: &Path) -> Option<Self> {
        let fitted = |text: &'a str| allowance.text(text, Source::Entry(entry.seq));
        let dated = |request: Cow<'a, str>| match zone {
            Some(zone) => marks::dated(&request, entry.at, zone).into(),
            None => request,
        };
        Some(Self::Input(match &entry.body {
            EntryBody::User { text, sender: None } => dated(fitted(text)),
            EntryBody::User { text, sender: Some(sender) } => dated(marks::spoken(sender, &fitted(text)).into()),
            EntryBody::Agent { from, kind, text } => dated(marks::agent(from, *kind, &fitted(text)).into()),
            EntryBody::Files { files } => marks::files(files, inbox).into(),
            EntryBody::Notice { text } => format!("({text})").into(),
            EntryBody::Announcement(news) => marks::announcement(news, allowance).into(),
            EntryBody::Skill { name, text } => marks::skill(name, &fitted(text)).into(),
            EntryBody::Model(reply) => return Some(Self::reply(reply, fitted(&reply.text), allowance)),
            EntryBody::ToolResult { .. } | EntryBody::Summary { .. } | EntryBody::Retraction { .. } => return None,
        }))
    }

    fn reply(reply: &'a ModelReply, text: Cow<'a, str>, allowance: Allowance) -> Self {
        let arguments = reply.calls.iter().map(|call| allowance.json_or_text(&call.arguments, Source::Unreadable));
        let arguments: Vec<_> = arguments.collect();
        if arguments.iter().chain([&text]).all(|text| matches!(text, Cow::Borrowed(_))) {
            return Self::Reply(reply);
        }
        let calls = reply.calls.iter().zip(arguments).map(|(call, arguments)| ToolCall {
            id: call.id.clone(),
            name: call.name.clone(),
            arguments: arguments.into_owned(),
        });
        // The opaque fields are left out, because they vouch for the whole reply.
        let shortened = ModelReply { text: text.into_owned(), calls: calls.collect(), ..ModelReply::default() };
        Self::ShortenedReply(Box::new(shortened))
    }

    fn result(id: &'a CallId, group: &'a [Entry], allowance: Allowance) -> Self {
        let stored = group.iter().find_map(|entry| match &entry.body {
            EntryBody::ToolResult { call, tool, output } if call == id => {
                let source = Source::Entry(entry.seq);
                let capped =
                    Some(shorten::capped(tool, &output.text, source)).filter(|capped| allowance.passes(capped.len()));
                Some((capped.unwrap_or_else(|| allowance.json_or_text(&output.text, source)), output.failed))
            }
            _ => None,
        });
        let (text, failed) = stored.unwrap_or((NO_RESULT.into(), true));
        Self::Result { call: id, text, failed }
    }

    fn into_input(self) -> Option<String> {
        if let Self::Input(text) = self { Some(text.into_owned()) } else { None }
    }

    pub fn message(&self) -> Message<'_> {
        match self {
            Self::Input(text) => Message::User(Cow::Borrowed(text)),
            Self::Image(image) => Message::Image(image),
            Self::Reply(reply) => Message::Assistant(reply),
            Self::ShortenedReply(reply) => Message::Assistant(reply),
            Self::Result { call, text, failed } => {
                Message::ToolResult { call, text: Cow::Borrowed(text), failed: *failed }
            }
        }
    }
}
