//! `tools.exec`.

use std::{path::PathBuf, time::Duration};

use baton_domain::policy::{AgentPolicy, ExecAsk, ExecPolicy, ExecSecurity, SandboxMode};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::resolver::Resolver;

/// How an agent's commands run. Whether they may is in its policy.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ExecSettings {
    /// How long a command may take unless the call says otherwise.
    pub timeout: Duration,
    /// Folders to put at the front of `PATH`.
    pub path_prepend: Vec<PathBuf>,
}

impl Default for ExecSettings {
    fn default() -> Self {
        Self { timeout: Duration::from_secs(300), path_prepend: Vec::new() }
    }
}

/// Which shell commands run, and which need a person's approval.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct ExecSection {
    /// Default: "full", or "allowlist" if there is an allowlist.
    #[schemars(extend("x-closed" = "deny"))]
    security: Option<Security>,
    /// When to ask a person. Default: "on-miss".
    #[schemars(extend("x-closed" = "always"))]
    ask: Option<Ask>,
    /// A shorthand for `security` and `ask`. Beside `security`, the stricter of the two applies.
    #[schemars(extend("x-closed" = "deny"))]
    mode: Option<Mode>,
    /// Programs that run without asking, each with the arguments that a command must begin with.
    #[schemars(extend("x-closed" = []))]
    allowlist: Option<Vec<String>>,
    /// No allowlist covers an interpreter with a flag, such as `python -c`, nor awk, sed, make, find or xargs.
    #[schemars(extend("x-closed" = true))]
    strict_inline_eval: Option<bool>,
    /// How long an approval waits before it counts as refused. Default: 1800.
    #[schemars(range(min = 1))]
    approval_timeout_seconds: Option<u32>,
    /// How long a command may take unless the call says otherwise. Default: 300.
    #[schemars(range(min = 1))]
    timeout_seconds: Option<u32>,
    /// The same as `timeoutSeconds`.
    #[schemars(range(min = 1))]
    timeout_sec: Option<u32>,
    /// Folders to put at the front of PATH.
    path_prepend: Option<Vec<String>>,
    /// "sandbox" refuses commands unless sandbox.mode is "all". Baton has no "node" hosts, so that refuses all.
    #[schemars(extend("x-closed" = "node"))]
    host: Option<Host>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Security {
    Deny,
    Allowlist,
    Full,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Ask {
    Off,
    OnMiss,
    Always,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Mode {
    Deny,
    Allowlist,
    Ask,
    Auto,
    Full,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Host {
    Auto,
    Gateway,
    Sandbox,
    Node,
}

impl From<Security> for ExecSecurity {
    fn from(security: Security) -> Self {
        match security {
            Security::Deny => Self::Deny,
            Security::Allowlist => Self::Allowlist,
            Security::Full => Self::Full,
        }
    }
}

impl From<Ask> for ExecAsk {
    fn from(ask: Ask) -> Self {
        match ask {
            Ask::Off => Self::Off,
            Ask::OnMiss => Self::OnMiss,
            Ask::Always => Self::Always,
        }
    }
}

impl ExecSection {
    /// Overrides what this block sets.
    pub fn apply_to(&self, policy: &mut ExecPolicy, settings: &mut ExecSettings, resolver: &Resolver) {
        if let Some(allowlist) = &self.allowlist {
            policy.allowlist.clone_from(allowlist);
            // A list that nothing consults would only look like a restriction.
            if policy.security == ExecSecurity::Full {
                policy.security = ExecSecurity::Allowlist;
            }
        }
        (policy.security, policy.ask) = match self.mode {
            Some(Mode::Deny) => (ExecSecurity::Deny, policy.ask),
            Some(Mode::Allowlist) => (ExecSecurity::Allowlist, ExecAsk::Off),
            Some(Mode::Ask | Mode::Auto) => (ExecSecurity::Allowlist, ExecAsk::OnMiss),
            Some(Mode::Full) => (ExecSecurity::Full, ExecAsk::Off),
            None => (policy.security, policy.ask),
        };
        if let Some(security) = self.security.map(ExecSecurity::from) {
            policy.security = if self.mode.is_some() { security.min(policy.security) } else { security };
        }
        policy.ask = self.ask.map_or(policy.ask, ExecAsk::from);
        policy.strict_inline_eval = self.strict_inline_eval.unwrap_or(policy.strict_inline_eval);
        let seconds = |seconds: u32| Duration::from_secs(seconds.into());
        policy.approval_timeout = self.approval_timeout_seconds.map_or(policy.approval_timeout, seconds);
        settings.timeout = self.timeout_seconds.or(self.timeout_sec).map_or(settings.timeout, seconds);
        if let Some(folders) = &self.path_prepend {
            settings.path_prepend = folders.iter().map(|folder| resolver.path_of(folder)).collect();
        }
    }

    pub fn has_allowlist(&self) -> bool {
        self.allowlist.is_some()
    }

    pub fn names_host(&self) -> bool {
        self.host.is_some()
    }

    /// Refuses commands that would run somewhere other than `host` says.
    pub fn enforce_host(&self, agent: &mut AgentPolicy, key: &str, resolver: &mut Resolver) {
        let why = match self.host {
            Some(Host::Node) => "Baton runs no commands on other hosts",
            Some(Host::Sandbox) if agent.sandbox.mode != SandboxMode::All => "sandbox.mode is not \"all\"",
            _ => return,
        };
        resolver.warn(key, format!("{why}, so agent {} can run no command", agent.id));
        agent.exec.security = ExecSecurity::Deny;
    }
}
