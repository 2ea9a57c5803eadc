//! The `message` tool's work: where a message goes, and who may send it there.

use base64::{Engine, prelude::BASE64_STANDARD};
use baton_domain::{Arguments, ChatAddress, RunId, Upload, policy::Role};
use serde_json::{Value, json};

use super::{actor::Actor, files, outbox, replies, rights};
use crate::{PostContent, Result, Transaction, error::refuse};

/// The path of the file that a call sends, which only a runner can read.
pub(crate) fn media(arguments: &Arguments) -> Option<String> {
    ["media", "path", "filePath"].iter().find_map(|name| arguments.text(name))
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
    let mut to = tx.policy.address((arguments.text("channel"), arguments.text("accountId"), &target), own.as_ref())?;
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
