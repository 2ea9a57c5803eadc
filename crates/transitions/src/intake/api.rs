//! A session tool that is called through the API. It takes no turn, and has an allowance of its own.

use baton_domain::{
    Arguments, CallId, Folders, Origin, RequestId, RunId, SessionKey, ToolCall, ToolOutput, policy::Requester,
    text::excerpt, tools::SessionTool,
};
use serde_json::{Value, json};

use super::repeats::{self, Fingerprint};
use crate::{
    Agent, ApiCall, ApiCallState, BridgeArguments, CallState, Error, MapArguments, OpenCall, Refusal, Result,
    SpawnArguments, Transaction, Wait, Work,
    error::refuse,
    run::{
        actor::Actor,
        calls, rights,
        start::{self, Outside},
    },
    tools::{self, Acted, Call, Handler, sessions_bridge, sessions_map, sessions_spawn, subagents},
};

/// A call through the API.
#[derive(Debug, Clone)]
pub struct Invocation {
    /// The session to act as, which is opened if it is new.
    pub session: SessionKey,
    /// Who calls.
    pub requester: Requester,
    /// What they ask for.
    pub request: ApiRequest,
    /// Makes a repeat harmless.
    pub request_id: Option<RequestId>,
    /// Where the agents work.
    pub folders: Folders,
    /// The caller is a model that looks in now and then.
    pub attended: bool,
}

/// What an API caller can ask of the session tools.
#[derive(Debug, Clone)]
pub enum ApiRequest {
    /// Any tool, with arguments as loose as a model's.
    Tool(SessionTool, Arguments),
    /// `sessions_spawn`.
    Spawn(SpawnArguments),
    /// `sessions_bridge`.
    Bridge(BridgeArguments),
    /// `sessions_map`.
    Map(MapArguments),
}

/// Where the result of an [`Invocation`] is.
#[derive(Debug, Clone)]
pub enum Invoked {
    /// Here, because the tool only reads.
    Answered(ToolOutput),
    /// Nowhere, because the tool refused.
    Refused(Refusal),
    /// In this run's [`ApiCall`], now or later.
    Run(RunId),
}

impl ApiRequest {
    /// A call of the tool with this name, with arguments in JSON.
    pub fn parse(name: &str, arguments: &str) -> Result<Self> {
        let arguments = Arguments::parse(arguments)?;
        let Some(tool) = SessionTool::named(name) else {
            let known: Vec<_> = SessionTool::ALL.iter().map(|tool| tool.name()).collect();
            refuse!(NoTool, "{:?} is not a session tool; use one of: {}", excerpt(name, 60), known.join(", "));
        };
        Ok(Self::Tool(tool, arguments))
    }

    fn tool(&self) -> SessionTool {
        match self {
            Self::Tool(tool, _) => *tool,
            Self::Spawn(_) => SessionTool::Spawn,
            Self::Bridge(_) => SessionTool::Bridge,
            Self::Map(_) => SessionTool::Map,
        }
    }

    /// How lists show it.
    fn summary(&self) -> String {
        let words = match self {
            Self::Tool(_, arguments) => {
                let given = ["task", "message", "target"].iter().find_map(|name| arguments.text(name));
                excerpt(&given.unwrap_or_default(), 200)
            }
            Self::Spawn(arguments) => excerpt(&arguments.task, 200),
            Self::Bridge(arguments) => excerpt(&arguments.message, 200),
            Self::Map(arguments) => excerpt(&arguments.each.task, 200),
        };
        format!("{}: {words}", self.tool().name())
    }

    /// What it asks for, without how long the caller waits.
    fn meaning(&self) -> Value {
        match self {
            Self::Tool(tool, arguments) => {
                // On a spawn, this argument is the child's deadline.
                let counts = |name: &str| name != "timeoutSeconds" || *tool == SessionTool::Spawn;
                let kept = arguments.iter().filter(|(name, _)| counts(name));
                let mut meaning: Value = kept.map(|(name, value)| (name.to_owned(), value.clone())).collect();
                meaning.sort_all_objects();
                meaning
            }
            Self::Spawn(arguments) => json!(arguments),
            Self::Bridge(arguments) => json!(arguments),
            Self::Map(arguments) => json!(arguments),
        }
    }
}

pub(crate) fn invoke(tx: &mut Transaction, invocation: Invocation) -> Result<Invoked> {
    let Invocation { session, requester, request, request_id, folders, attended } = invocation;
    let (tool, summary) = (request.tool(), request.summary());
    let mut idempotency = None;
    if let Some(id) = request_id {
        let id = requester.principal.scope(id);
        let fingerprint = Fingerprint::of_call(&session, tool.name(), &request.meaning(), &summary);
        if let Some(first) = repeats::first_run(tx, &id, &fingerprint)? {
            return Ok(Invoked::Run(first));
        }
        idempotency = Some(fingerprint.under(id));
    }
    let caller = Actor::new(tx.session_or_new(&session)?, requester);
    start::check_addressable(tx, &caller)?;
    match rights::check_tool(tx.policy, &caller, tool.name()).and_then(|()| read(tx, &caller, &request)) {
        Ok(None) => {}
        Ok(Some(result)) => return Ok(Invoked::Answered(ToolOutput::ok(result.to_string()))),
        Err(Error::Refused(refusal)) => return Ok(Invoked::Refused(refusal)),
        Err(fault) => return Err(fault),
    }

    // The tool is carried out below, so its open call needs no arguments and is never pending.
    let call_id = CallId::new("api");
    let call = ToolCall { id: call_id.clone(), name: tool.name().to_owned(), arguments: String::new() };
    let state = ApiCallState::Open(OpenCall { call, state: CallState::Started });
    let work = Work::ApiCall(ApiCall { state, started: None, follows: false, attended, agent: Agent::default() });
    let outside = Outside { text: &summary, origin: Origin::Api, folders, idempotency };
    let id = start::request(tx, caller, work, outside)?;
    tx.set_wait(id, Wait::Calls)?;
    // This comes first, so that the call has its answer before anything that it starts moves.
    tx.wake_run(id);
    let caller = Actor::of(tx, id)?;
    match act(tx, &Call { id: &call_id, run: id, caller: &caller, turn: None }, request) {
        Ok(acted) => {
            if let (Acted::Accepted(started, _) | Acted::Awaiting(started), Work::ApiCall(call)) =
                (&acted, &mut tx.run_mut(id)?.work)
            {
                call.started = Some(started.clone());
            }
            tools::record(tx, id, &call_id, acted).map(|()| Invoked::Run(id))
        }
        Err(Error::Refused(refusal)) => {
            calls::close(tx, id, &call_id, refusal.clone().into(), None).map(|()| Invoked::Refused(refusal))
        }
        Err(fault) => Err(fault),
    }
}

/// The result of a request that only reads, or `None` for one that acts.
fn read(tx: &mut Transaction, caller: &Actor, request: &ApiRequest) -> Result<Option<Value>> {
    let ApiRequest::Tool(tool, arguments) = request else { return Ok(None) };
    let is_listing = || matches!(subagents::Action::parse(arguments), Ok(subagents::Action::List));
    match tools::handler(*tool) {
        Handler::Read(read) => read(tx, caller, arguments).map(Some),
        Handler::Act(_) if *tool == SessionTool::Subagents && is_listing() => subagents::list(tx, caller).map(Some),
        Handler::Act(_) => Ok(None),
    }
}

fn act(tx: &mut Transaction, call: &Call, request: ApiRequest) -> Result<Acted> {
    match request {
        ApiRequest::Tool(tool, arguments) => tools::carry_out(tx, tool, call, &arguments),
        ApiRequest::Spawn(arguments) => sessions_spawn::spawn(tx, call, arguments),
        ApiRequest::Bridge(arguments) => sessions_bridge::bridge(tx, call, arguments),
        ApiRequest::Map(arguments) => sessions_map::map(tx, call, arguments),
    }
}
