//! One prompt to an outside agent. Each thing that it does is committed before the next is read.

use std::time::Duration;

use baton_domain::{
    ToolCall, ToolOutput,
    site::{OutsidePrompt, own_calls},
};
use baton_models::Progress;
use baton_proto::registry::v1::{self as pb, commit_request::Outcome, directive::Action, outside_step::Step};
use baton_tools::{OutsideAgent, OutsideError, OutsideEvent};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::{Failure, Journal, Setting, files, progress::Relay, tools};
use crate::context::retell;

/// How often the registry is asked whether a person has decided.
const DECISION_POLL: Duration = Duration::from_millis(500);

/// Why a prompt has no result.
enum Halt {
    Agent(OutsideError),
    Turn(Failure),
    /// The registry has something else for this runner to do.
    Overruled(Option<Action>),
}

struct Exchange<'a> {
    setting: &'a Setting,
    journal: &'a mut Journal,
}

/// Carries out the call, and returns what to do next. The agent's processes are gone by then.
pub async fn converse(
    setting: &Setting,
    journal: &mut Journal,
    call: ToolCall,
    watched: &CancellationToken,
) -> Option<Action> {
    let Ok(prompt) = serde_json::from_str::<OutsidePrompt>(&call.arguments) else {
        return journal.commit(Failure::Bug.into()).await;
    };
    let relay = Relay::default();
    let mut exchange = Exchange { setting, journal };
    let ended = tokio::select! {
        ended = exchange.run(&prompt, &relay) => ended,
        never = relay.run(setting, watched) => match never {},
    };
    let outcome = match ended {
        Ok(words) => tools::outcome(call, ToolOutput::ok(words).into()),
        Err(Halt::Agent(error)) => {
            tools::refusal(call, &format_args!("the outside agent {} {error}", prompt.agent).to_string())
        }
        Err(Halt::Turn(failure)) => failure.into(),
        Err(Halt::Overruled(Some(Action::RunTools(_)))) => Outcome::Release(pb::Release::default()),
        Err(Halt::Overruled(action)) => return action,
    };
    journal.commit(outcome).await
}

impl Exchange<'_> {
    async fn run(&mut self, prompt: &OutsidePrompt, relay: &Relay) -> Result<String, Halt> {
        let earlier = prompt.session.as_ref().map(|(id, _)| id.as_str());
        let toolbox = &self.setting.runner.toolbox;
        let mut agent =
            toolbox.start_outside_agent(self.setting.caller(), &prompt.agent, earlier).await.map_err(Halt::Agent)?;
        if prompt.must_load && !agent.is_loaded {
            let cause =
                "it was interrupted by a restart and has lost its session; check what it did before you resume it";
            return Err(Halt::Agent(OutsideError::Refused(cause.to_owned())));
        }
        files::put_in_place(self.setting, self.journal).await.map_err(Halt::Turn)?;
        let unread = prompt.session.as_ref().filter(|_| agent.is_loaded).map(|(_, unread)| *unread);
        let text = retell(self.journal.transcript().await.map_err(Halt::Turn)?, unread);
        self.commit(Step::Opened(if agent.can_load { agent.session_id() } else { String::new() })).await?;
        agent.prompt(text).await.map_err(Halt::Agent)?;
        loop {
            match agent.next().await.map_err(Halt::Agent)? {
                OutsideEvent::Text(piece) => relay.hear(Progress::Text(&piece)),
                OutsideEvent::Worked(text, call, ToolOutput { text: output, failed }) => {
                    relay.hear(Progress::Restart);
                    self.commit(Step::Worked(pb::OutsideWork { text, call: Some(call.into()), output, failed }))
                        .await?;
                }
                OutsideEvent::Asks(what) => self.ask(&mut agent, what).await?,
                OutsideEvent::Done(words) => return Ok(words),
            }
        }
    }

    /// An approved permission comes back as a call to carry out. A denied one is simply gone.
    async fn ask(&mut self, agent: &mut OutsideAgent, what: String) -> Result<(), Halt> {
        let mut order = self.commit(Step::Asks(what)).await?;
        while order.awaits_approval {
            // A person can take long, and a runner that is shutting down cannot wait for them.
            if self.setting.runner.draining.is_cancelled() {
                return Err(Halt::Overruled(Some(Action::RunTools(order))));
            }
            sleep(DECISION_POLL).await;
            order = self.commit(Step::Waits(true)).await?;
        }
        let granted = order.calls.into_iter().find(|call| call.tool == own_calls::PERMISSION);
        let allow = granted.is_some();
        if let Some(call) = granted {
            self.send(tools::outcome(call.into(), ToolOutput::ok("").into())).await?;
        }
        agent.decide(allow).await.map_err(Halt::Agent)
    }

    async fn commit(&mut self, step: Step) -> Result<pb::RunTools, Halt> {
        self.send(Outcome::Outside(pb::OutsideStep { step: Some(step) })).await
    }

    async fn send(&mut self, outcome: Outcome) -> Result<pb::RunTools, Halt> {
        match self.journal.commit(outcome).await {
            Some(Action::RunTools(order)) if order.calls.iter().any(|call| call.tool == own_calls::OUTSIDE) => {
                Ok(order)
            }
            other => Err(Halt::Overruled(other)),
        }
    }
}
