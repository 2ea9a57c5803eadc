//! Who hears what: replies go to the origin, and a run's end goes to the run that started it, exactly once.

use baton_domain::{Announcement, Ending, EntryBody, Origin, RunId, SessionKind, ToolOutput, text::excerpt};
use serde_json::json;

use super::oversize::within_limit;
use crate::{Caller, Delivery, Destination, PostContent, Result, Run, Transaction};

impl Transaction<'_> {
    /// Posts to the chat that a run's request came from, if it came from one.
    pub(crate) fn post(&mut self, id: RunId, content: PostContent) -> Result<()> {
        let Origin::Chat(chat) = self.run(id)?.origin.clone() else { return Ok(()) };
        self.queue_post(Destination { chat, thread_of: None }, Some(id), content)
    }

    /// Posts for a run that speaks to people: one that a person started, or one with a thread of its own.
    pub(crate) fn post_as(&mut self, id: RunId, content: impl FnOnce() -> PostContent) -> Result<()> {
        self.run(id)?.audience().map_or(Ok(()), |to| self.queue_post(to, Some(id), content()))
    }

    /// Records a reply of a run.
    pub(crate) fn say(&mut self, id: RunId, text: String) -> Result<()> {
        if !text.trim().is_empty() {
            self.post_as(id, || PostContent::Markdown(text.clone()))?;
            self.run_mut(id)?.replies.push(text);
        }
        Ok(())
    }

    /// Tells a chat what went wrong. API callers read it from the run.
    pub(super) fn tell_origin(&mut self, id: RunId, notice: String) -> Result<()> {
        self.post_as(id, || PostContent::Verbatim(notice))
    }

    /// Passes on, as they are, the results that a turn was woken with and will never answer.
    pub(super) fn salvage_turn(&mut self, id: RunId) -> Result<()> {
        let run = self.run_mut(id)?;
        let key = run.session.clone();
        let mut unanswered = Vec::new();
        for seq in run.turn_mut().map(|turn| std::mem::take(&mut turn.woken_by)).unwrap_or_default() {
            unanswered.extend(self.entry(&key, seq)?.map(|entry| entry.body));
        }
        self.say_raw(id, &unanswered)
    }

    pub(super) fn say_raw(&mut self, id: RunId, news: &[EntryBody]) -> Result<()> {
        let mut raw = Vec::new();
        for body in news {
            let EntryBody::Announcement(news) = body else { continue };
            let steps = self.find_run(news.run)?.and_then(|run| Some(run.bridge.as_ref()?.in_words(run)));
            let text =
                for_people(&Announcement { result: steps.unwrap_or_else(|| news.result.clone()), ..news.clone() });
            raw.extend((!text.is_empty()).then(|| format!("Result of {}:\n\n{text}", name_of(news))));
        }
        self.say(id, raw.join("\n\n"))
    }

    /// Reports a run that has just ended to its caller.
    pub(super) fn report(&mut self, id: RunId, ending: Ending, caller: &Caller) -> Result<()> {
        let siblings = self.find_run_mut(caller.run)?.map(|parent| &mut parent.children);
        let mut delivery = Delivery::Note;
        if let Some(siblings) = siblings
            && let Some(index) = siblings.iter().position(|child| child.run == id)
        {
            delivery = siblings[index].delivery.clone();
            if delivery != Delivery::Wake {
                siblings.remove(index);
            }
            self.stir_run(caller.run);
        }
        match delivery {
            Delivery::Told => Ok(()),
            Delivery::Step => self.record_step(caller.run, id),
            Delivery::Inline(call) => {
                let output = inline_result(self.run(id)?, ending);
                self.close_call(caller.run, &call, output, None)
            }
            Delivery::Wake | Delivery::Channel | Delivery::Note | Delivery::Forgotten => {
                self.announce(id, ending, caller, &delivery)
            }
        }
    }

    /// Posts a result as it is. A child with a thread has said all of it there, but for how its final steps went.
    fn post_result(&mut self, id: RunId, news: &Announcement) -> Result<()> {
        if !self.run(id)?.threaded {
            return self.post(id, PostContent::Markdown(for_people(news)));
        }
        let said = for_people(&Announcement { finally: Vec::new(), ..news.clone() });
        if !said.trim().is_empty() {
            self.copy_from_thread(id, PostContent::Markdown(said))?;
        }
        let steps = for_people(&Announcement { result: String::new(), ending: Ending::Ok, ..news.clone() });
        if steps.is_empty() { Ok(()) } else { self.post(id, PostContent::Markdown(steps)) }
    }

    fn post_ending(&mut self, id: RunId, content: PostContent) -> Result<()> {
        if self.run(id)?.threaded { self.copy_from_thread(id, content) } else { self.post(id, content) }
    }

    fn announce(&mut self, id: RunId, ending: Ending, caller: &Caller, delivery: &Delivery) -> Result<()> {
        let now = self.now;
        let run = self.run(id)?;
        let (root, mut news) = (run.root, run.announcement(ending, now));
        news.result = within_limit(news.result);
        if *delivery == Delivery::Channel {
            news.posted = true;
            let text = for_people(&news);
            if !text.trim().is_empty() {
                self.post_result(id, &news)?;
                self.find_run_mut(root)?.into_iter().for_each(|root| root.replies.push(text.clone()));
            }
        } else if *delivery == Delivery::Note && matches!(ending, Ending::Error | Ending::Timeout) {
            self.post_ending(id, PostContent::Verbatim(failure_line(&news)))?;
        }

        let parent = self.session_mut(&caller.session)?;
        parent.announced += 1;
        let number = parent.announced;
        self.changes.announcements.push((caller.session.clone(), number, news.clone()));
        if *delivery == Delivery::Forgotten {
            return Ok(());
        }
        if *delivery != Delivery::Wake {
            return self.note(&caller.session, caller.run, EntryBody::Announcement(news));
        }
        let letter = self.write_letter(EntryBody::Announcement(news));
        let waking = self.run_mut(caller.run)?.children.iter_mut().find(|child| child.run == id);
        waking.into_iter().for_each(|child| child.news = Some(letter));
        Ok(())
    }
}

/// The result of a send or bridge that ended while its caller waited.
fn inline_result(run: &Run, ending: Ending) -> ToolOutput {
    let mut result = match &run.bridge {
        Some(bridge) => bridge.to_json(run),
        None => json!({"status": "", "runId": run.id, "sessionKey": run.session, "reply": run.reply()}),
    };
    // To a sender, `timeout` means that a reply is still to come.
    result["status"] = json!(if ending == Ending::Timeout { Ending::Error } else { ending }.as_str());
    if let Some(error) = &run.error {
        result["error"] = json!(error);
    }
    ToolOutput { text: result.to_string(), failed: ending != Ending::Ok }
}

fn name_of(news: &Announcement) -> &str {
    let is_child = news.session.kind() == SessionKind::Subagent;
    news.label.as_deref().unwrap_or(if is_child { "a subagent" } else { news.session.agent().as_str() })
}

fn failure_line(news: &Announcement) -> String {
    format!("The work of {} did not finish: {}", name_of(news), news.error.as_deref().unwrap_or("it failed"))
}

/// A result as it is, with a line for each thing that failed.
fn for_people(news: &Announcement) -> String {
    let result = Some(news.result.clone()).filter(|result| !result.is_empty());
    let failure = (news.ending != Ending::Ok).then(|| failure_line(news));
    let steps = news.finally.iter().filter(|step| step.exit_code != Some(0)).map(|step| {
        let why = step.exit_code.map_or_else(|| excerpt(&step.output, 200), |code| format!("exit code {code}"));
        format!("The final step `{}` failed: {why}", excerpt(&step.command, 200))
    });
    result.into_iter().chain(failure).chain(steps).collect::<Vec<_>>().join("\n\n")
}
