//! `session`: what applies to every conversation.

use baton_domain::{
    limits::DEBATE_ROUNDS,
    policy::{Expiring, Policy},
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::{
    agents::limit,
    channels::{Channels, DmScope, ThreadsSection},
    resolver::Resolver,
};

/// What applies to every conversation.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct SessionSection {
    agent_to_agent: DialogueSection,
    /// Default: "per-channel-peer".
    pub dm_scope: DmScope,
    /// People whose direct chats share one conversation: a name, and its ids as "PLATFORM:ID".
    pub identity_links: std::collections::BTreeMap<String, Vec<String>>,
    /// For the bots that do not say otherwise.
    pub thread_bindings: ThreadsSection,
    /// How long idle conversations and all else are kept; 0 for ever. Default: conversations for ever, run records 90.
    #[schemars(range(min = 0))]
    retention_days: Option<f64>,
    #[schemars(extend("x-closed" = {"default": "deny"}))]
    send_policy: SendPolicySection,
}

/// Dialogues between two sessions.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct DialogueSection {
    /// The most rounds of a ping-pong or debate, up to 20. Default: 5.
    max_ping_pong_turns: Option<u32>,
}

/// A deny rule for the prefix "cron" keeps jobs from posting. A bot that any other could apply to is turned off.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct SendPolicySection {
    default: Option<String>,
    rules: Vec<Value>,
}

impl SendPolicySection {
    fn is_for_jobs(rule: &Value) -> bool {
        rule["match"]["keyPrefix"].as_str().is_some_and(|prefix| prefix.starts_with("cron"))
    }

    fn could_deny(&self, platform: &str) -> bool {
        let applies = |rule: &Value| {
            !Self::is_for_jobs(rule)
                && rule["match"]["channel"].as_str().is_none_or(|name| name.eq_ignore_ascii_case(platform))
        };
        self.default.as_ref().is_some_and(|action| action != "allow")
            || self.rules.iter().any(|rule| rule["action"] != "allow" && applies(rule))
    }
}

impl SessionSection {
    /// Turns off the bots that `sendPolicy` would limit.
    pub fn restrict(&self, mut channels: Channels, resolver: &mut Resolver) -> Channels {
        for bot in channels.bots.extract_if(.., |bot| self.send_policy.could_deny(bot.platform.name())) {
            resolver.warn("session.sendPolicy", format!("cannot be enforced, so {} is off", bot.platform.name()));
        }
        channels
    }

    pub fn apply_to(&self, policy: &mut Policy, resolver: &mut Resolver) {
        let rounds = self.agent_to_agent.max_ping_pong_turns.unwrap_or(policy.debate_rounds);
        if rounds > DEBATE_ROUNDS {
            resolver.note(
                crate::Impact::Lost,
                "session.agentToAgent.maxPingPongTurns",
                format!("lowered to the limit, {DEBATE_ROUNDS}"),
            );
        }
        policy.debate_rounds = rounds.min(DEBATE_ROUNDS);
        policy.jobs.is_muted =
            self.send_policy.rules.iter().any(|rule| rule["action"] != "allow" && SendPolicySection::is_for_jobs(rule));
        if let Some(days) = self.retention_days {
            policy.retention = limit(days * 86_400.0).map(|age| (Expiring::Everything, age));
        }
    }
}
