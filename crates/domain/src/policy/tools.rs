//! Which tools a session may call.

use serde::{Deserialize, Serialize};
use wildmatch::WildMatch;

use super::mcp_names;
use crate::tools::{self, SessionTool};

/// One layer of tool policy. Patterns are names, globs or `group:*` names, in any case. Deny wins.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ToolFilter {
    /// Absent: every tool. Empty: none.
    pub allow: Option<Vec<String>>,
    /// Tools that are refused even if allowed.
    pub deny: Vec<String>,
}

/// Layers of policy, all of which must permit a tool, so that adding one can only narrow.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ToolRights(pub Vec<ToolFilter>);

impl ToolFilter {
    /// Whether this layer lets `tool` through.
    pub fn permits(&self, tool: &str) -> bool {
        let tool = tools::present_name(tool);
        let named = |patterns: &[String]| patterns.iter().any(|pattern| matches(pattern, tool));
        // These two reach nothing outside the run's own work, so only a deny rule takes them away.
        let is_basic = matches!(SessionTool::named(tool), Some(SessionTool::ReadResult | SessionTool::AskParent));
        let allowed = is_basic || self.allow.as_deref().is_none_or(named);
        let may_be_meant = |pattern: &String| mcp_names::may_mean(&pattern.trim().to_lowercase(), &tool.to_lowercase());
        allowed && !named(&self.deny) && !(tool.contains("__") && self.deny.iter().any(may_be_meant))
    }
}

impl ToolRights {
    /// Whether every layer lets `tool` through.
    pub fn permits(&self, tool: &str) -> bool {
        self.0.iter().all(|layer| layer.permits(tool))
    }
}

fn matches(pattern: &str, tool: &str) -> bool {
    match pattern.trim().to_lowercase().as_str() {
        "bash" => tool == "exec",
        "cron" => tool == "automations",
        group if group.starts_with("group:") => {
            tools::named(tool).and_then(|spec| spec.group).is_some_and(|own| own.name() == group)
        }
        glob => {
            let tool = tool.to_lowercase();
            WildMatch::new(glob).matches(&tool) || mcp_names::surely_means(glob, &tool)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn filter(allow: Option<&[&str]>, deny: &[&str]) -> ToolFilter {
        let owned = |names: &[&str]| names.iter().map(ToString::to_string).collect();
        ToolFilter { allow: allow.map(owned), deny: owned(deny) }
    }

    #[test]
    fn deny_wins_over_groups_and_globs() {
        let layer = filter(Some(&["group:fs", "Sessions_*"]), &["write", "*_spawn"]);
        let permitted = ["read", "write", "exec", "sessions_send", "sessions_spawn"].map(|tool| layer.permits(tool));
        assert_eq!(permitted, [true, false, false, true, false]);
    }

    #[test]
    fn a_rule_finds_an_mcp_tool_whose_name_had_to_be_changed() {
        let long = "company-internal-postgres-prod";
        for (server, tool) in
            [("1Password", "Files.Delete"), ("acme.db", "drop"), (long, "files/delete"), ("笔记", "删除")]
        {
            let name = mcp_names::offered(server, tool);
            for rule in [format!("{server}__*"), format!("{server}__{tool}")] {
                assert!(!filter(None, &[&rule]).permits(&name) && filter(Some(&[&rule]), &[]).permits(&name), "{rule}");
            }
            for rule in [format!("*__{tool}"), format!("{server}__*{tool}"), format!("{:.6}*", server)] {
                assert!(!filter(None, &[&rule]).permits(&name), "{rule}");
            }
        }
        let rules = filter(None, &[&format!("{long}__*"), "acme.db__drop"]);
        assert!(rules.permits(&mcp_names::offered(&long.replace("prod", "test"), "drop")));
        assert!(rules.permits(&mcp_names::offered("acme.db", "list")));
    }

    #[test]
    fn a_later_layer_cannot_widen() {
        assert!(!ToolRights(vec![filter(None, &["group:runtime"]), filter(Some(&["exec"]), &[])]).permits("exec"));
    }
}
