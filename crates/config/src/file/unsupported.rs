//! How much it matters that a key of OpenClaw's is not supported.

use serde_json::Value;
use wildmatch::WildMatch;

use crate::Impact;

/// Bookkeeping, looks, and tuning of what Baton does in its own way.
#[rustfmt::skip]
const HARMLESS: &[&str] = &[
    "meta", "wizard", "update", "logging", "diagnostics", "ui", "cli", "discovery", "audit", "auth", "secrets",
    "gateway.mode", "gateway.reload", "gateway.nodes", "gateway.trustedProxies", "gateway.controlUi.*",
    "gateway.auth.allowTailscale", "gateway.auth.rateLimit",
    "agents.*.compaction", "agents.*.contextPruning", "agents.*.maxConcurrent", "agents.*.identity.*",
    "agents.*.agentDir", "agents.*.typing*", "agents.*.blockStreaming*", "agents.*.humanDelay", "agents.*.verboseDefault",
    "agents.*.timeFormat", "agents.*.envelope*", "agents.*.skipBootstrap", "agents.*.heartbeat.lightContext",
    "agents.*.heartbeat.ackMaxChars", "agents.*.memorySearch.provider", "agents.*.memorySearch.model",
    "agents.*.memorySearch.remote", "agents.*.memorySearch.fallback", "agents.*.memorySearch.query",
    "agents.*.memorySearch.cache", "agents.*.memorySearch.sync", "agents.*.memorySearch.store",
    "messages.ackReaction*", "messages.removeAckAfterReply", "messages.statusReactions",
    "commands.nativeSkills", "commands.restart", "commands.ownerDisplay",
    "channels.*.stream*", "channels.*.blockStreaming*", "channels.*.reaction*", "channels.*.ackReaction",
    "channels.*.linkPreview", "channels.*.textChunkLimit", "channels.*.chunkMode", "channels.*.retry", "channels.*.name",
    "channels.*.replyToMode", "channels.*.webhookPath", "channels.*.userTokenReadOnly", "channels.*.configWrites",
    "skills.install", "skills.load.watch*", "plugins.installs", "plugins.entries.memory-core", "session.store",
    "cron.store", "cron.maxConcurrentRuns", "cron.sessionRetention", "cron.runLog", "tools.web.*.cacheTtlMinutes",
];

/// The impact of the key at `path`, and what to tell its owner beyond that it is ignored.
pub(super) fn judge(path: &str, value: &Value) -> (Impact, &'static str) {
    let is_empty = value.as_object().is_some_and(|it| it.is_empty()) || value.as_array().is_some_and(Vec::is_empty);
    let is_off = *value == false || value["enabled"] == false || *value == "off" || value["mode"] == "off";
    let is_channel = path.strip_prefix("channels.").is_some_and(|name| !name.contains('.')) && value.is_object();
    if is_channel && !is_off {
        (Impact::Broken, ", so nobody is answered there; Baton has Telegram, Discord and Slack")
    } else if path.starts_with("channels.slack") && path.ends_with(".mode") {
        match *value == "socket" {
            true => (Impact::Harmless, ""),
            false => (Impact::Broken, "; Slack is reached over Socket Mode, which needs an appToken"),
        }
    } else if is_off || is_empty || HARMLESS.iter().any(|pattern| WildMatch::new(pattern).matches(path)) {
        (Impact::Harmless, "")
    } else {
        (Impact::Lost, "")
    }
}
