//! Whom a command talks to, and where.

use std::path::PathBuf;

use baton_domain::{AgentId, Digest, SessionKey};
use baton_proto::v1::{Agent, ListAgentsRequest, Session, SessionStatus};
use uuid::Uuid;

use super::Conversation;
use crate::{
    client::{Client, Gateway},
    error::Error,
    manage::{only, sessions},
    place::Place,
    view::output::note,
};

/// Whom to talk to.
#[derive(Debug, clap::Args)]
pub struct Target {
    /// The agent [default: the config's default agent]
    #[arg(short, long, value_name = "ID")]
    agent: Option<AgentId>,
    /// The conversation: any name, a subagent's label, or a whole session key
    #[arg(short, long, value_name = "NAME", default_value = "main")]
    session: String,
    /// Start a new conversation under a name of its own
    #[arg(short, long, conflicts_with = "session")]
    new: bool,
    /// The folder in which all agents work [default: each one's workspace in the config]
    #[arg(long, value_name = "FOLDER")]
    cwd: Option<PathBuf>,
    /// The conversation's model from now on: provider/model-id, an alias, or `default`
    #[arg(short, long, value_name = "MODEL", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    model: Option<String>,
}

impl Target {
    /// A conversation that exists or would, with nothing changed in it.
    pub(super) fn as_it_is(agent: Option<AgentId>, session: String, cwd: Option<PathBuf>) -> Self {
        Self { agent, session, new: false, cwd, model: None }
    }

    /// Finds the conversation. A request id must lead to the same one each time.
    pub(super) async fn resolve(self, gateway: &mut Gateway, request_id: Option<&str>) -> Result<Conversation, Error> {
        let agents = gateway.call(Client::list_agents, ListAgentsRequest {}).await?.agents;
        let asked: AgentId = find_agent(&agents, self.agent.as_ref())?.agent_id.parse()?;
        let place = Place::find(gateway, self.cwd.clone()).await?;
        if place.is_elsewhere(gateway.config()) {
            note("The agents run on another machine, so they work in its folders. --cwd names one there.");
        }
        let key = match self.session.as_str() {
            _ if self.new => {
                let name = request_id.map_or_else(|| Uuid::new_v4().to_string(), |id| Digest::of(id).to_string());
                SessionKey::named(&asked, &format!("cli:{name}"))?
            }
            "main" => place.main_session(&asked)?,
            key if key.starts_with("agent:") => key.parse()?,
            name => self.by_name(SessionKey::named(&asked, name)?, &place, gateway).await?,
        };
        if self.agent.is_some() && *key.agent() != asked {
            return Err(Error::Usage(format!("{key} is not a session of {asked}; leave out --agent")));
        }
        let mut agent = find_agent(&agents, Some(key.agent()))?.clone();
        agent.skills = place.skills(gateway.config(), key.agent()).unwrap_or(agent.skills);
        Ok(Conversation {
            key,
            agent,
            workspaces: place.workspaces(gateway.config())?,
            model: self.model,
            attachments: Vec::new(),
        })
    }

    /// The session `named` if it exists, else the subagent with that name as its label, else `named` as a new one.
    async fn by_name(&self, named: SessionKey, place: &Place, gateway: &mut Gateway) -> Result<SessionKey, Error> {
        if sessions::get(gateway, &named).await?.is_some() {
            return Ok(named);
        }
        let mut children = sessions::labelled(gateway, &self.session).await?;
        children.retain(|child| self.agent.as_ref().is_none_or(|agent| child.agent_id == agent.as_str()));
        let Some(newest) = children.first().map(|child| child.session_key.clone()) else { return Ok(named) };
        let refuse = |problem: &str| {
            let remedy = format!("for a new conversation of that name, give --session {named}");
            Err(Error::Usage(format!("the subagent {:?} ({newest}) {problem}; {remedy}", self.session)))
        };
        let is_foreign = |child: &Session| child.parent_session_key.parse().is_ok_and(|key| place.is_anothers(&key));
        children.retain(|child| !is_foreign(child));
        if children.is_empty() {
            return refuse("belongs to another folder's conversation, so only its key reaches it from here");
        }
        children.retain(|child| child.status() != SessionStatus::Archived);
        if children.is_empty() {
            return refuse("is archived, and can only be read");
        }
        let keys = children.into_iter().map(|child| child.session_key).collect();
        Ok(only(keys, "session", &self.session, "baton sessions")?.parse()?)
    }
}

fn find_agent<'a>(agents: &'a [Agent], wanted: Option<&AgentId>) -> Result<&'a Agent, Error> {
    let found = agents.iter().find(|agent| wanted.map_or(agent.is_default, |id| agent.agent_id == id.as_str()));
    found.ok_or_else(|| {
        let known = agents.iter().map(|agent| agent.agent_id.as_str()).collect::<Vec<_>>().join(", ");
        let wanted = wanted.map_or("default", AgentId::as_str);
        Error::Usage(format!("there is no agent {wanted:?}; give --agent one of: {known}"))
    })
}
