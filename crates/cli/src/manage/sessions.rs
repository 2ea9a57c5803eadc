//! `baton sessions`.

use baton_domain::{AgentId, SessionKey, text::fold};
use baton_proto::v1::{
    CancelRunRequest, DeleteSessionRequest, GetSessionRequest, ListAgentsRequest, ListMessagesRequest,
    ListSessionsRequest, Message, ResetSessionRequest, Session, StreamEventsRequest, stream_events_response::Event,
};
use tonic::Code;

use super::{Limit, PAGE, export, only};
use crate::{
    client::{Client, Gateway},
    error::Error,
    place::Place,
    view::{
        figures,
        output::{Format, note, print, print_json},
        table::{Row, print_list},
        text, transcript,
    },
};

/// How many earlier messages `follow` begins with.
const RECAP: u32 = 10;

/// What to do with sessions.
#[derive(Debug, clap::Subcommand)]
pub enum Action {
    /// List sessions, most recently changed first (the default)
    List(List),
    /// Show a session's transcript
    Show {
        #[command(flatten)]
        name: Name,
        /// Only this many of the last messages
        #[arg(short = 'n', long, value_name = "COUNT")]
        last: Option<u32>,
    },
    /// Print a session's messages as they come, until Ctrl-C
    Follow(Name),
    /// Write a session and all below it, with their runs and messages
    Export {
        #[command(flatten)]
        name: Name,
        /// The form
        #[arg(long, value_enum, default_value = "jsonl")]
        format: export::Form,
    },
    /// Stop a session's live runs
    Cancel(Name),
    /// Stop a session's live runs and give its model a clean slate. The transcript stays stored
    Reset(Name),
    /// Delete a session for good, with its transcript and its children
    Delete(Name),
}

/// One session.
#[derive(Debug, clap::Args)]
pub struct Name {
    /// A session's key, its label, the name given to `baton ask --session`, or an agent's id for its conversation here
    session: String,
}

/// Which sessions to list.
#[derive(Debug, Default, PartialEq, clap::Args)]
pub struct List {
    /// Only this agent's
    #[arg(short, long, value_name = "ID")]
    agent: Option<String>,
    /// Also the archived ones
    #[arg(long)]
    archived: bool,
    #[command(flatten)]
    limit: Limit,
}

impl From<List> for Action {
    fn from(list: List) -> Self {
        Self::List(list)
    }
}

impl Action {
    /// Carries it out.
    pub async fn run(self, gateway: &mut Gateway, format: Format) -> Result<(), Error> {
        match self {
            Self::List(list) => list.run(gateway, format).await,
            Self::Show { name, last } => show(&name.get(gateway).await?, last, gateway, format).await,
            Self::Follow(name) => follow(name.get(gateway).await?, gateway, format).await,
            Self::Export { name, format } => {
                let session = name.get(gateway).await?;
                export::session(gateway, session, format).await
            }
            Self::Cancel(name) => cancel(name.get(gateway).await?, gateway, format).await,
            Self::Reset(name) => {
                let key = name.get(gateway).await?.session_key;
                let response =
                    gateway.call(Client::reset_session, ResetSessionRequest { session_key: key.clone() }).await?;
                format.done(&response, &format!("{key} is reset."))
            }
            Self::Delete(name) => {
                let key = name.get(gateway).await?.session_key;
                let response =
                    gateway.call(Client::delete_session, DeleteSessionRequest { session_key: key.clone() }).await?;
                format.done(&response, &format!("{key} is deleted."))
            }
        }
    }
}

impl Name {
    async fn get(self, gateway: &mut Gateway) -> Result<Session, Error> {
        let request = GetSessionRequest { session_key: find(gateway, self.session).await? };
        Ok(gateway.call(Client::get_session, request).await?.session.unwrap_or_default())
    }
}

impl List {
    async fn run(self, gateway: &mut Gateway, format: Format) -> Result<(), Error> {
        let sessions = self.limit.collect(async |page_size, page_token| {
            let (agent_id, include_archived) = (self.agent.clone().unwrap_or_default(), self.archived);
            let request =
                ListSessionsRequest { agent_id, include_archived, page_size, page_token, ..Default::default() };
            gateway.call(Client::list_sessions, request).await.map(|page| (page.sessions, page.next_page_token))
        });
        print_list(&sessions.await?, format)
    }
}

/// The key of the session that `name` stands for.
pub(super) async fn find(gateway: &mut Gateway, name: String) -> Result<String, Error> {
    if name.starts_with("agent:") {
        return Ok(name);
    }
    let agents = gateway.call(Client::list_agents, ListAgentsRequest {}).await?.agents;
    let default = agents.iter().find(|agent| agent.is_default).map_or("main", |agent| &agent.agent_id).parse()?;
    let mut found: Vec<_> = labelled(gateway, &name).await?.into_iter().map(|session| session.session_key).collect();
    for agent in &agents {
        let id: AgentId = agent.agent_id.parse()?;
        if id.as_str() == fold(&name) {
            found.extend(conversation_here(gateway, &id, &default).await?);
        }
        if let Some(key) = SessionKey::named(&id, &name).ok().filter(|key| *key != SessionKey::main(&id)) {
            found.extend(get(gateway, &key).await?.map(|session| session.session_key));
        }
    }
    only(found, "session", &name, "baton sessions")
}

/// The key of the conversation with `agent` that belongs to this folder: the one that `baton ask` continues, else the
/// one that is kept for the default agent's, else the agent's main session.
async fn conversation_here(gateway: &mut Gateway, agent: &AgentId, default: &AgentId) -> Result<Option<String>, Error> {
    let place = Place::find(gateway, None).await?;
    let kept = SessionKey::kept_for(agent, &place.main_session(default)?);
    for key in [place.main_session(agent)?, kept, SessionKey::main(agent)] {
        if get(gateway, &key).await?.is_some() {
            return Ok(Some(key.into()));
        }
    }
    Ok(None)
}

/// A session, if there is one.
pub async fn get(gateway: &mut Gateway, key: &SessionKey) -> Result<Option<Session>, Error> {
    match gateway.call(Client::get_session, GetSessionRequest { session_key: key.to_string() }).await {
        Err(Error::Refused(status)) if status.code() == Code::NotFound => Ok(None),
        found => Ok(found?.session),
    }
}

/// The sessions with a label, most recently changed first.
pub async fn labelled(gateway: &mut Gateway, label: &str) -> Result<Vec<Session>, Error> {
    if label.trim().is_empty() {
        return Ok(Vec::new());
    }
    let request =
        ListSessionsRequest { label: label.to_owned(), include_archived: true, page_size: PAGE, ..Default::default() };
    Ok(gateway.call(Client::list_sessions, request).await?.sessions)
}

/// The messages from `from` on.
pub(super) async fn messages(gateway: &mut Gateway, key: &str, mut from: u32) -> Result<Vec<Message>, Error> {
    let mut messages = Vec::new();
    loop {
        let request = ListMessagesRequest { session_key: key.into(), from: Some(from), page_size: PAGE };
        let page = gateway.call(Client::list_messages, request).await?;
        from = page.messages.last().map_or(page.message_count, |last| last.seq + 1);
        messages.extend(page.messages);
        if from >= page.message_count {
            return Ok(messages);
        }
    }
}

async fn show(session: &Session, last: Option<u32>, gateway: &mut Gateway, format: Format) -> Result<(), Error> {
    let from = last.map_or(0, |last| session.message_count.saturating_sub(last));
    let messages = messages(gateway, &session.session_key, from).await?;
    if format.json {
        return print_json(&serde_json::json!({"session": session, "messages": messages}));
    }
    print_list(std::slice::from_ref(session), format)?;
    print("")?;
    messages.iter().map(transcript::message).try_for_each(print)
}

async fn follow(session: Session, gateway: &mut Gateway, format: Format) -> Result<(), Error> {
    let (key, mut from) = (session.session_key, session.message_count.saturating_sub(RECAP));
    note(format_args!("Following {}; Ctrl-C leaves.", text::line(&key)));
    loop {
        let mut events =
            gateway.subscribe(StreamEventsRequest { session_key: key.clone(), ..Default::default() }).await?;
        while let Some(event) = events.next().await {
            if !matches!(event, Event::Subscribed(_) | Event::MessagesAdded(_)) {
                continue;
            }
            for message in messages(gateway, &key, from).await? {
                from = message.seq + 1;
                if format.json { print_json(&message)? } else { print(transcript::message(&message))? }
            }
        }
    }
}

async fn cancel(session: Session, gateway: &mut Gateway, format: Format) -> Result<(), Error> {
    let mut runs = Vec::new();
    // Newest first, so that no queued run gets the turn that an older one gives up.
    for run_id in session.live_run_ids.into_iter().rev() {
        runs.extend(gateway.call(Client::cancel_run, CancelRunRequest { run_id }).await?.run);
    }
    format.done(&runs, &format!("Runs stopped in {}: {}.", session.session_key, runs.len()))
}

impl Row<7> for Session {
    const HEADINGS: [&str; 7] = ["SESSION", "LABEL", "STATUS", "MODEL", "MESSAGES", "USED", "CHANGED"];
    const NONE: &str = "No sessions.";

    fn cells(&self) -> [String; 7] {
        [
            self.session_key.clone(),
            text::clip(&self.label, 28),
            figures::word(self.status().as_str_name()),
            self.model.clone(),
            self.message_count.to_string(),
            figures::usage(self.total_usage),
            figures::relative(self.update_time),
        ]
    }
}
