//! Slash commands, for every surface. They never queue: each is a run that ends in the transaction that accepts it.

mod status;

use baton_domain::{Arguments, Ending, RunId, SessionKey, SlashCommand, Verb, command_form, split_command};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{
    Error, Record, Request, Result, RunKind, Transaction,
    error::refuse,
    lifecycle::{Actor, Cause},
    model_chain,
};

/// The skills of one agent that work as slash commands, as runners last reported them. Keyed by the agent's id.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SkillMenu {
    /// Each skill's name and description.
    pub skills: Vec<(String, String)>,
}

impl Record for SkillMenu {
    const KIND: &'static str = "skills";
}

impl Transaction<'_> {
    /// Whether a text is a command of Baton's or of one of a session's skills, and so not of some other bot.
    pub(crate) fn is_command(&mut self, session: &SessionKey, text: &str) -> Result<bool> {
        let Some(name) = split_command(text).map(|(name, _)| command_form(name)) else { return Ok(false) };
        let SkillMenu { skills } = self.record(session.agent().as_str())?.unwrap_or_default();
        Ok(SlashCommand::parse(text).is_some() || skills.iter().any(|(skill, _)| *skill == name))
    }

    pub(crate) fn obey(&mut self, command: SlashCommand, request: Request) -> Result<RunId> {
        let key = request.session.clone();
        self.agent(key.agent())?;
        if command.verb == Verb::New && !self.may_stop_all(&request.requester, &key)? {
            refuse!(Forbidden, "that would stop work for someone else; wait until it has ended");
        }
        if command.verb == Verb::New && !command.argument.is_empty() {
            self.start_afresh(&key, Cause::Command)?;
            return self.accept_message(Request { text: command.argument, ..request });
        }
        let session = self.session_or_new(&key)?;
        self.open_session(session)?;
        let answer = match self.answer(&command, &request) {
            Err(Error::Refused(refusal)) => format!("That did not work: {refusal}."),
            answer => answer?,
        };
        let actor = Actor::new(self.session(&key)?.clone(), request.requester);
        let id = self.open_request(RunKind::Command, actor, &request.text, request.origin, request.request_id)?;
        self.say(id, answer)?;
        self.close_run(id, Ending::Ok)?;
        Ok(id)
    }

    fn answer(&mut self, command: &SlashCommand, request: &Request) -> Result<String> {
        let (key, argument) = (&request.session, command.argument.as_str());
        Ok(match command.verb {
            Verb::Stop => match self.stop_session_for(&request.requester, key, Cause::Command)? {
                0 if !self.session(key)?.is_idle() => "Nothing of yours is running.".to_owned(),
                0 => "Nothing is running.".to_owned(),
                _ => "Stopped.".to_owned(),
            },
            Verb::New => {
                self.start_afresh(key, Cause::Command)?;
                "Started a fresh conversation.".to_owned()
            }
            Verb::Status => self.describe_session(key)?,
            Verb::Model => self.choose_model(request, argument)?,
            Verb::Subagents if matches!(argument, "" | "list") => self.describe_subagents(key)?,
            Verb::Subagents => self.order_subagents(request, argument)?,
            Verb::Agents => self.describe_agents(key),
            Verb::Approve | Verb::Deny => self.decide(command, request)?,
            Verb::Help => self.describe_commands(key)?,
        })
    }

    /// Sets the model of a session, which is opened if it is new.
    pub(crate) fn set_model(&mut self, key: &SessionKey, name: &str) -> Result<()> {
        let models = match name.trim() {
            "default" | "reset" => Vec::new(),
            name => vec![self.policy.models.resolve(name)?],
        };
        let session = self.session_or_new(key)?;
        self.open_session(session)?;
        self.session_mut(key)?.models = models;
        Ok(())
    }

    fn choose_model(&mut self, request: &Request, name: &str) -> Result<String> {
        let (policy, key) = (self.policy, &request.session);
        if !matches!(name, "" | "list" | "status") {
            if request.requester.is_guest() && request.requester.in_group {
                refuse!(Forbidden, "the model is the whole group's, so a guest cannot change it");
            }
            self.set_model(key, name)?;
        }
        let chain: Vec<_> = model_chain(policy, self.session(key)?).iter().map(|model| format!("`{model}`")).collect();
        let mut answer = format!("Model: {}", chain.join(", then "));
        if matches!(name, "" | "list") {
            answer.push_str(&format!("\n\nChange it with /model and one of: `{}`", policy.models.names().join("`, `")));
        }
        Ok(answer)
    }

    fn order_subagents(&mut self, request: &Request, argument: &str) -> Result<String> {
        let (action, rest) = first_word(argument);
        let is_steer = action.eq_ignore_ascii_case("steer");
        let (target, message) = if is_steer { first_word(rest) } else { (rest, "") };
        if target.is_empty() || (is_steer && message.is_empty()) {
            refuse!(Invalid, "use /subagents, /subagents kill NAME, /subagents kill all or /subagents steer NAME TEXT");
        }
        let arguments = Arguments::parse(&json!({"action": action, "target": target, "message": message}).to_string())?;
        let caller = Actor::new(self.session(&request.session)?.clone(), request.requester.clone());
        let result = self.control_subagents(&caller, &arguments)?;
        let done = if result["killed"] == json!([]) { "Nothing was stopped." } else { "Stopped." };
        Ok(if is_steer { "Passed on." } else { done }.to_owned())
    }

    fn decide(&mut self, command: &SlashCommand, request: &Request) -> Result<String> {
        let (id, decision) = first_word(&command.argument);
        if !request.requester.may_approve {
            refuse!(Forbidden, "you cannot answer approvals here; an owner can, also with the CLI or the dashboard");
        }
        // OpenClaw's form puts the decision after the id.
        let approve = match (command.verb, decision.to_lowercase().as_str()) {
            _ if id.is_empty() => refuse!(Invalid, "add the id from the request, as in /approve 1a2b3c4d"),
            (Verb::Deny, _) | (_, "deny" | "no" | "reject") => false,
            (_, "" | "allow" | "allow-once" | "allow-always" | "yes") => true,
            _ => refuse!(Invalid, "send /approve ID or /deny ID, with nothing after it"),
        };
        self.resolve_approval(&id.into(), approve, &request.origin)?;
        Ok(if approve { "Approved, for this once." } else { "Denied." }.to_owned())
    }
}

fn first_word(text: &str) -> (&str, &str) {
    text.split_once(char::is_whitespace).map_or((text, ""), |(word, rest)| (word, rest.trim()))
}
