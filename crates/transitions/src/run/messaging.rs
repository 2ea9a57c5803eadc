//! The `message` tool's work: where a message goes, and who may send it there.

use base64::{Engine, prelude::BASE64_STANDARD};
use baton_domain::{
    Arguments, ChatAddress, RunId, Upload,
    policy::{Policy, Role},
    text::{excerpt, fold},
};
use serde_json::{Value, json};

use super::{actor::Actor, files, outbox, replies, rights};
use crate::{PostContent, Result, Transaction, error::refuse};

/// The path of the file that a call sends, which only a runner can read.
pub(crate) fn media(arguments: &Arguments) -> Option<String> {
    ["media", "path", "filePath"].iter().find_map(|name| arguments.text(name))
}

/// The place that a channel, an account and a target in OpenClaw's form name. `near` fills in what is left out.
pub(crate) fn address(
    policy: &Policy,
    (channel, account, target): (Option<String>, Option<String>, &str),
    near: Option<&ChatAddress>,
) -> Result<ChatAddress> {
    let prefixed = policy.bots.iter().find_map(|(platform, _)| {
        target.strip_prefix(&platform.0)?.strip_prefix(':').map(|rest| (platform.0.clone(), rest))
    });
    let (channel, target) = prefixed.map_or((channel, target), |(platform, rest)| (Some(platform), rest));
    let channel = channel.map(|name| fold(&name)).filter(|name| name != "last");
    let channel = channel.or(near.map(|near| near.platform.0.clone()));
    let near = near.filter(|near| channel.as_ref() == Some(&near.platform.0));
    let account = account.map(|name| fold(&name)).or(near.map(|near| near.account.clone()));
    let mut bots = policy.bots.iter().filter(|(platform, own)| {
        channel.as_ref().is_none_or(|it| *it == platform.0) && account.as_ref().is_none_or(|it| it == own)
    });
    let Some((platform, account)) = bots.next().filter(|(first, _)| bots.all(|(other, _)| other == first)) else {
        let known: Vec<_> =
            policy.bots.iter().map(|(platform, account)| format!("{} ({account})", platform.0)).collect();
        refuse!(Invalid, "name the channel of one bot; the bots are: {}", known.join(", "));
    };
    let target = target.trim().trim_start_matches("channel:").trim_start_matches("group:");
    let (chat, thread) = target.split_once(":topic:").or(target.split_once(":thread:")).unwrap_or((target, ""));
    let is_id = |id: &str| id.len() <= 64 && id.chars().all(|c| c.is_ascii_alphanumeric() || "-.".contains(c));
    if chat.is_empty() || !is_id(chat.trim_start_matches("user:")) || !is_id(thread) {
        refuse!(Invalid, "{:?} is no chat; give a chat's id, CHAT:topic:ID or user:ID", excerpt(target, 60));
    }
    let thread = Some(thread.to_owned()).filter(|thread| !thread.is_empty());
    Ok(ChatAddress { platform: platform.clone(), account: account.clone(), chat: chat.to_owned(), thread })
}

/// Where a call's message goes, and whether that is the run's own chat.
pub(crate) fn destination(tx: &mut Transaction, id: RunId, arguments: &Arguments) -> Result<(ChatAddress, bool)> {
    if arguments.word("action").is_some_and(|action| action != "send") {
        refuse!(Invalid, "the only action is send");
    }
    if let Some(name) = ["attachments", "presentation", "dryRun"].into_iter().find(|name| {
        arguments.flag(name)
            || arguments
                .structure(name)
                .is_some_and(|it| it.is_object() || it.as_array().is_some_and(|it| !it.is_empty()))
    }) {
        refuse!(Invalid, "`{name}` is not supported; send text as `message`, and one file in each call as `media`");
    }
    let own = outbox::own_chat(tx, id)?;
    let Some(target) = arguments.text("target").or(arguments.text("to")) else {
        let Some(own) = own else {
            refuse!(Invalid, "this conversation is in no chat; put that into your reply, or give a target")
        };
        return Ok((own, true));
    };
    let mut to = address(tx.policy, (arguments.text("channel"), arguments.text("accountId"), &target), own.as_ref())?;
    to.thread = arguments.text("threadId").or(to.thread);
    let is_own = own.as_ref() == Some(&to);
    let actor = Actor::of(tx, id)?;
    if !is_own && (actor.requester.role != Role::Owner || rights::sandbox(tx.policy, &actor).is_some()) {
        refuse!(
            NotPermitted,
            "only an owner's request, outside a sandbox, can write to another chat; leave out the target"
        );
    }
    Ok((to, is_own))
}

/// Posts a call's text, and then its files.
pub(crate) fn send(tx: &mut Transaction, id: RunId, arguments: &Arguments, mut uploads: Vec<Upload>) -> Result<Value> {
    let (to, is_own) = destination(tx, id, arguments)?;
    if let Some(buffer) = arguments.text("buffer") {
        let Ok(bytes) = BASE64_STANDARD.decode(buffer.rsplit(',').next().unwrap_or_default().trim()) else {
            refuse!(Invalid, "`buffer` is not base64; send a file by its path, as `media`");
        };
        let (name, media_type) = (arguments.text("filename"), arguments.text("contentType"));
        uploads.push(Upload { name: name.unwrap_or_default(), media_type: media_type.unwrap_or_default(), bytes });
    }
    let text = arguments.text("message").or(arguments.text("caption"));
    if text.is_none() && uploads.is_empty() {
        refuse!(Invalid, "there is nothing to send; give a `message`, or a file as `media`");
    }
    let (key, root) = tx.run(id).map(|run| (run.session.clone(), run.source.root))?;
    if let Some(text) = text {
        outbox::post_to(tx, &to, id, PostContent::Markdown(text.clone()))?;
        if is_own && tx.find_run(root)?.is_some() {
            replies::record(tx, root, text)?;
        }
    }
    for file in files::keep(tx, &key, uploads) {
        outbox::post_to(tx, &to, id, PostContent::File(file))?;
    }
    Ok(json!({"status": "ok"}))
}
