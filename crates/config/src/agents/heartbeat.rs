//! `heartbeat`: a job that the config describes.

use std::time::Duration;

use baton_domain::{
    AgentId, Hours, Plan, Recipient, Rule, Schedule, ScheduleError, SessionKey, Timestamp, Zone, policy::Policy,
    read_span,
};
use schemars::JsonSchema;
use serde::Deserialize;

use super::AgentsSection;
use crate::resolver::Resolver;

/// A regular look at the workspace's HEARTBEAT.md. Without this key there is none.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct HeartbeatSection {
    /// Such as "2h". A bare number is minutes, and 0 is off. Default: "30m".
    every: Option<String>,
    /// What the agent is told.
    prompt: Option<String>,
    /// Default: the agent's.
    model: Option<String>,
    /// The session that it runs in. Default: "main".
    session: Option<String>,
    /// Run each beat in a new session. Default: false.
    isolated_session: Option<bool>,
    /// Where alerts go: "owner", "last", "none" or a platform. Default: "owner".
    target: Option<String>,
    /// A chat on that platform.
    to: Option<String>,
    /// The bot that posts there.
    account_id: Option<String>,
    /// "block" keeps alerts out of the owner's direct chat.
    direct_policy: Option<String>,
    /// Default: the agent's.
    timeout_seconds: Option<u32>,
    active_hours: Option<HoursSection>,
}

/// The part of each day in which it beats.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default)]
struct HoursSection {
    /// Such as "08:00".
    start: Option<String>,
    /// Such as "22:00", which is left out.
    end: Option<String>,
    /// An IANA name. Default: `userTimezone`.
    timezone: Option<String>,
}

impl AgentsSection {
    /// As in OpenClaw, the defaults' heartbeat is the default agent's, until some agent has one of its own.
    pub(crate) fn heartbeats(&self, policy: &Policy, resolver: &mut Resolver) -> Vec<(AgentId, Option<Plan>)> {
        let shared = self.defaults.settings.heartbeat.clone();
        let listed = super::list(self, resolver).into_iter();
        let mut own: Vec<_> =
            listed.filter_map(|it| Some((it.id, it.key, it.section.settings.heartbeat.clone()?))).collect();
        if own.is_empty() {
            own.extend(
                shared.clone().map(|section| (policy.default_agent.clone(), "agents.defaults".to_owned(), section)),
            );
        }
        let resolve = |(agent, key, section): (AgentId, String, HeartbeatSection)| {
            let plan =
                section.over(shared.clone().unwrap_or_default()).plan(&agent, policy).unwrap_or_else(|problem| {
                    resolver.warn(&format!("{key}.heartbeat"), format!("is off, because {problem}"));
                    None
                });
            (agent, plan)
        };
        own.into_iter().map(resolve).collect()
    }
}

impl HeartbeatSection {
    fn over(self, below: Self) -> Self {
        Self {
            every: self.every.or(below.every),
            prompt: self.prompt.or(below.prompt),
            model: self.model.or(below.model),
            session: self.session.or(below.session),
            isolated_session: self.isolated_session.or(below.isolated_session),
            target: self.target.or(below.target),
            to: self.to.or(below.to),
            account_id: self.account_id.or(below.account_id),
            direct_policy: self.direct_policy.or(below.direct_policy),
            timeout_seconds: self.timeout_seconds.or(below.timeout_seconds),
            active_hours: self.active_hours.or(below.active_hours),
        }
    }

    fn plan(self, agent: &AgentId, policy: &Policy) -> Result<Option<Plan>, Box<dyn std::error::Error>> {
        let interval = match self.every.as_deref().map(str::trim) {
            None => Plan::HEARTBEAT_INTERVAL,
            Some(minutes) if minutes.parse::<f64>().is_ok() => read_span(&format!("{minutes}m"))?,
            Some(text) => read_span(text)?,
        };
        if interval.is_zero() {
            return Ok(None);
        }
        let mut schedule =
            Schedule { rule: Rule::Every(interval, Timestamp(0)), zone: policy.jobs.zone.clone(), hours: None };
        if let Some(HoursSection { start, end, timezone }) = &self.active_hours {
            let hours = Hours::read(start.as_deref().unwrap_or("00:00"), end.as_deref().unwrap_or("24:00"));
            schedule.hours = Some(hours.ok_or("activeHours needs a start and an end such as \"08:00\"")?);
            match timezone.as_deref() {
                None | Some("user") => {}
                Some("local") => schedule.zone = Zone::of(&jiff::tz::TimeZone::system()),
                Some(name) => schedule.zone = Zone::named(name)?,
            }
        }
        // Whether a long interval ever meets the hours depends on when it begins.
        match schedule.first(Timestamp(0)) {
            Err(ScheduleError::Never) if schedule.hours.is_some_and(|hours| hours.start != hours.end) => {}
            first => _ = first?,
        }
        let target = self.target.as_deref().map(|name| name.trim().to_lowercase());
        let recipient = match (target.as_deref(), &self.to) {
            (Some("none"), _) => Recipient::Nobody,
            (Some("last"), _) | (None, None) | (Some("owner"), _) => Recipient::Owner(None),
            (_, Some(to)) => Recipient::Chat(policy.address((target.clone(), self.account_id.clone(), to), None)?),
            (Some(name), None) if policy.bots.iter().any(|(platform, _)| platform.0 == name) => {
                Recipient::Owner(target.clone())
            }
            (Some(name), None) => return Err(format!("its target {name:?} is no platform that has a bot").into()),
        };
        let is_blocked = self.direct_policy.as_deref() == Some("block") && matches!(recipient, Recipient::Owner(_));
        let mut plan = Plan::heartbeat(agent.clone(), schedule);
        plan.recipient = if is_blocked { Recipient::Nobody } else { recipient };
        plan.message = self.prompt.unwrap_or(plan.message);
        plan.model = self.model.map(|name| policy.models.resolve(&name)).transpose()?;
        plan.timeout = self.timeout_seconds.map(|seconds| Duration::from_secs(seconds.into()));
        if let Some(name) = &self.session {
            plan.session =
                Some(SessionKey::named(agent, name.strip_prefix(&format!("agent:{agent}:")).unwrap_or(name))?);
        }
        plan.session.take_if(|_| self.isolated_session == Some(true));
        Ok(Some(plan))
    }
}
