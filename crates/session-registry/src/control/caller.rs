//! Who makes a call, and what the names in it mean for them. The gateway has checked the key's secret.

use std::{future::pending, pin::pin, time::Duration};

use baton_domain::{KeyName, Principal, RunId, SessionKey, policy::Requester};
use baton_proto::{parse, parse_optional};
use baton_service::KEY_HEADER;
use baton_transitions::{ApiKey, Reason};
use futures::StreamExt;
use tokio::time::timeout;
use tonic::{Code, Status, metadata::MetadataMap};

use super::{Control, watch::Responses};
use crate::{signals::Topic, status::status};

/// How often a call that waits looks whether its key still holds, in case a signal is lost.
const RECHECK: Duration = Duration::from_secs(30);

/// What a call needs of a key.
#[derive(Clone, Copy)]
pub(super) enum Need {
    Read,
    Write,
    /// No key will do.
    Operator,
}

impl Control {
    /// The registry as this call's maker may use it.
    pub(super) async fn admit(&self, metadata: &MetadataMap, need: Need) -> Result<Self, Status> {
        let Some(name) = metadata.get(KEY_HEADER) else { return Ok(Self(self.0.clone(), None)) };
        let control =
            Self(self.0.clone(), Some(self.valid_key(parse("key", name.to_str().unwrap_or_default())?).await?));
        control.require(need).map_err(status)?;
        Ok(control)
    }

    pub(super) async fn valid_key(&self, name: KeyName) -> Result<ApiKey, Status> {
        let key = self.0.look(move |engine| engine.key(&name)).await?;
        if key.revoked.is_some() {
            let text = format!("the key {} has been revoked; ask the operator for a new one", key.name);
            return Err(status(Reason::KeyRevoked.refusal(text)));
        }
        Ok(key)
    }

    pub(super) fn require(&self, need: Need) -> Result<(), baton_transitions::Refusal> {
        match (need, &self.1) {
            (Need::Operator, Some(_)) => {
                Err(Reason::OperatorOnly.refusal("no key can do this; use the gateway's token"))
            }
            (Need::Write, Some(key)) if key.read_only => {
                Err(Reason::ReadOnly
                    .refusal(format!("the key {} is read-only; ask the operator for another", key.name)))
            }
            _ => Ok(()),
        }
    }

    /// Returns only when the caller's key has been revoked.
    async fn revocation(&self) -> Status {
        let Some(key) = &self.1 else { return pending().await };
        let mut signals = self.0.hub.subscribe(Topic::Key(key.name.clone()));
        loop {
            timeout(RECHECK, signals.next()).await.ok();
            match self.valid_key(key.name.clone()).await {
                Ok(present) if present.digest != key.digest => {
                    return status(Reason::KeyRevoked.refusal("the key has been replaced; use the new one"));
                }
                Err(refusal) if refusal.code() == Code::Unauthenticated => return refusal,
                _ => {}
            }
        }
    }

    pub(super) async fn unless_revoked<T>(&self, call: impl Future<Output = Result<T, Status>>) -> Result<T, Status> {
        if self.1.is_none() {
            return call.await;
        }
        tokio::select! {
            answer = Box::pin(call) => answer,
            refusal = Box::pin(self.revocation()) => Err(refusal),
        }
    }

    pub(super) fn until_revoked<T: Send + 'static>(self, mut items: Responses<T>) -> Responses<T> {
        async_stream::stream! {
            let mut revocation = pin!(self.revocation());
            loop {
                tokio::select! {
                    item = items.next() => match item {
                        Some(item) => yield item,
                        None => break,
                    },
                    refusal = &mut revocation => {
                        yield Err(refusal);
                        break;
                    }
                }
            }
        }
        .boxed()
    }

    pub(super) fn requester(&self) -> Requester {
        self.1.as_ref().map_or_else(Requester::operator, ApiKey::requester)
    }

    /// The only principal whose sessions and runs the caller sees. The operator sees everyone's.
    pub(super) fn scope(&self) -> Option<Principal> {
        self.1.as_ref().map(|key| Principal::Key(key.name.clone()))
    }

    pub(super) fn own(&self, key: SessionKey) -> SessionKey {
        key.of(&self.scope().unwrap_or_default())
    }

    /// The session that a required field names.
    pub(super) fn session(&self, field: &'static str, key: &str) -> Result<SessionKey, Status> {
        Ok(self.own(parse(field, key)?))
    }

    /// The session that a field names, unless it is empty.
    pub(super) fn optional_session(&self, field: &'static str, key: &str) -> Result<Option<SessionKey>, Status> {
        Ok(parse_optional(field, key)?.map(|key| self.own(key)))
    }

    /// The session that is to do some work: the one that a key names, else the main one of an agent or of the default.
    pub(super) fn addressed(&self, field: &'static str, key: &str, agent: &str) -> Result<SessionKey, Status> {
        let only = self.1.as_ref().and_then(|key| key.agent.as_ref());
        let agent = parse_optional("agent_id", agent)?.or(only.cloned());
        let main = || SessionKey::main(&agent.unwrap_or_else(|| self.0.config.current().policy.default_agent.clone()));
        // OpenClaw's clients call the main session just that.
        let session = parse_optional(field, if key == "main" { "" } else { key })?.unwrap_or_else(main);
        match only.filter(|only| *only != session.agent()) {
            Some(only) => Err(status(Reason::AgentDenied.refusal(format!("this key is only for the agent {only}")))),
            None => Ok(self.own(session)),
        }
    }

    /// The run that a field names. Another principal's gets the same answer as one that does not exist.
    pub(super) async fn run_id(&self, field: &'static str, id: &str) -> Result<RunId, Status> {
        let id = parse(field, id)?;
        if let Some(principal) = self.scope()
            && self.0.look(move |engine| Ok(engine.run(id)?.session.principal())).await? != principal
        {
            return Err(status(Reason::NoRun.refusal(format!("there is no run {id}; list the runs to see their ids"))));
        }
        Ok(id)
    }

    /// A callback's address, if it is one that may be posted to.
    pub(super) fn callback(&self, url: &str) -> Result<Option<String>, Status> {
        let invalid = |cause: String| baton_proto::WireError::Invalid("callback_url", cause);
        if url.len() > 2048 {
            return Err(invalid("give an address of at most 2048 bytes".to_owned()).into());
        }
        let Some(url) = parse_optional::<url::Url>("callback_url", url)? else { return Ok(None) };
        let route = self.0.routes.choose(self.0.config.current().web_fetch.allow_private_network);
        route.check(&url).map_err(|error| invalid(error.to_string()))?;
        Ok(Some(url.into()))
    }
}
