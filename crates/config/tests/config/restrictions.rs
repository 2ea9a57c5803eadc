use baton_domain::{
    Platform,
    policy::{ExecVerdict, Sandbox, SandboxMode, Sender, ToolRights, ToolsBySender, Visibility, WorkspaceAccess},
};

use super::*;

const TOOLS: [&str; 6] = ["read", "write", "exec", "web_fetch", "sessions_send", "session_status"];

fn team(global: &str, own: &str) -> Config {
    config(&format!("{{tools: {{{global}}}, agents: {{entries: {{main: {{{own}}}}}}}}}"))
}

fn permitted(config: &Config) -> String {
    let tools = agent(config, "main").tools;
    TOOLS.into_iter().filter(|tool| tools.permits(tool)).collect::<Vec<_>>().join(" ")
}

#[test]
fn profiles_and_lists_combine_as_in_openclaw() {
    for (global, own, expected) in [
        ("profile: 'minimal'", "", "session_status"),
        ("profile: 'messaging', alsoAllow: ['read']", "", "read sessions_send session_status"),
        ("profile: 'minimal', deny: ['group:fs', 'session*']", "tools: {profile: 'coding'}", "exec web_fetch"),
        ("deny: ['group:openclaw', 'group:ui', 'browser']", "", "read write exec"),
        ("allow: ['read', 'exec']", "tools: {allow: ['exec', 'write']}", "exec"),
        ("deny: ['exec'], allow: ['exec', 'read']", "tools: {alsoAllow: ['exec']}", "read"),
        ("allow: ['group:web', 'read'], web: {fetch: {enabled: false}}", "", "read"),
    ] {
        let config = team(global, own);
        assert_eq!((permitted(&config).as_str(), warnings(&config).as_str()), (expected, ""), "{global} | {own}");
    }
    assert_eq!(permitted(&config("{agents: {defaults: {tools: {allow: ['read']}}}}")), "read");
}

#[test]
fn children_and_sandboxes_have_rules_of_their_own() {
    let config = team("subagents: {tools: {deny: ['write']}}", "tools: {sandbox: {tools: {allow: ['exec']}}}");
    let agent = agent(&config, "main");
    assert_eq!([&agent.tools, &agent.tools_as_child].map(|rights| rights.permits("write")), [true, false]);
    assert_eq!(["read", "exec"].map(|tool| agent.tools_in_sandbox.permits(tool)), [false, true]);
}

#[test]
fn a_tool_rule_that_is_not_understood_closes_and_warns() {
    for (global, own, expected) in [
        ("profile: 'paranoid'", "", "session_status"),
        ("dney: ['exec']", "", ""),
        ("denylist: ['exec']", "", ""),
        ("deny: {exec: true}", "", ""),
        ("deny: ['${UNSET}']", "", ""),
        ("deny: ['exce', 'group:session', 'webfetch']", "", "read write"),
        ("alow: ['read']", "", ""),
        ("deny: ['group:filesystem']", "", ""),
        ("blocked: ['exec']", "", ""),
        ("profile: 'minimal', alsoAllow: ['group:web'], web: {fetch: {allowedDomains: ['a']}}", "", "session_status"),
        ("profile: 'messaging'", "tools: {agentToAgent: {send: []}}", "session_status"),
        ("", "tools: ['read']", ""),
        ("", "tool: {deny: ['exec']}", ""),
        ("byProvider: {openai: {allow: ['read']}}", "", "read"),
        ("", "workspace: '${UNSET}/w'", "web_fetch sessions_send session_status"),
    ] {
        let config = team(global, own);
        assert_eq!(permitted(&config), expected, "{global} | {own}");
        assert!(!config.warnings.is_empty(), "{global} | {own}");
    }
}

#[test]
fn commands_run_ask_or_are_refused() {
    let verdicts = |global: &str, own: &str| {
        let exec = agent(&team(&format!("exec: {global}"), own), "main").exec;
        ["git log", "rm x"].map(|command| match exec.judge(command, false) {
            ExecVerdict::Run => "run",
            ExecVerdict::Ask => "ask",
            ExecVerdict::Refuse(_) => "refuse",
        })
    };
    assert_eq!(verdicts("{}", ""), ["run", "run"]);
    assert_eq!(verdicts("{allowlist: ['git log']}", ""), ["run", "ask"]);
    assert_eq!(verdicts("{allowlist: ['git log']}", "tools: {exec: {ask: 'off'}}"), ["run", "refuse"]);
    assert_eq!(verdicts("{mode: 'ask'}", ""), ["ask", "ask"]);
    assert_eq!(verdicts("{ask: 'sometimes'}", ""), ["ask", "ask"]);
    assert_eq!(verdicts("{host: 'sandbox'}", "sandbox: {mode: 'all'}"), ["run", "run"]);
    for closed in [
        "{security: 'strict'}",
        "{securty: 'deny'}",
        "{mode: 'deny', security: 'full'}",
        "{security: '${UNSET}'}",
        "{host: 'sandbox'}",
        "{denyPatterns: ['rm']}",
        "false",
    ] {
        assert_eq!(verdicts(closed, ""), ["refuse", "refuse"], "{closed}");
    }
}

#[test]
fn a_sandbox_offers_tools_that_run_outside_it_only_by_name() {
    let offered = |tools| {
        let rights = agent(&team(tools, ""), "main").tools_in_sandbox.clone();
        ["exec", "sessions_spawn", "web_fetch", "wiki__find"].map(|tool| rights.permits(tool))
    };
    assert_eq!(offered(""), [true, true, false, false]);
    assert_eq!(offered("sandbox: {tools: {alsoAllow: ['wiki__*']}}"), [true, true, false, true]);
    assert_eq!(offered("sandbox: {tools: {allow: ['exec', 'web_fetch']}}"), [true, false, true, false]);
}

#[test]
fn commands_are_confined_unless_the_config_says_otherwise() {
    assert_eq!(agent(&team("", ""), "main").sandbox.mode, SandboxMode::Workspace);
    let config =
        team("elevated: {enabled: false}", "sandbox: {read: '/usr', write: [' ']}, tools: {elevated: {enabled: true}}");
    let paths = &config.agents[&config.policy.default_agent].sandbox_paths;
    assert_eq!((paths.read.clone(), paths.write.len()), (vec!["/usr".into()], 0));
    assert!(!agent(&config, "main").exec.may_elevate);
}

#[test]
fn a_sandbox_that_is_not_understood_is_the_tightest() {
    let sandbox = |own| agent(&team("", own), "main").sandbox;
    let open = sandbox("sandbox: {mode: 'non-main', workspaceAccess: 'ro', docker: {network: 'bridge'}}");
    assert_eq!(open.mode, SandboxMode::NonMain);
    assert_eq!(open.sandbox, Sandbox { workspace: WorkspaceAccess::ReadOnly, network: true, ..Sandbox::default() });
    for own in [
        "sandbox: true",
        "sandbx: {mode: 'non-main'}",
        "sandbox: {mode: ''}",
        "sandbox: {mode: 'strict', workspaceAccess: 'some', docker: {network: 'egress-proxy'}}",
    ] {
        assert_eq!((sandbox(own).mode, sandbox(own).sandbox), (SandboxMode::All, Sandbox::default()), "{own}");
    }
}

#[test]
fn other_guards_close_too() {
    let config = config(
        "{tools: {sessions: {visibility: 'friends'}}, gateway: {bind: 'tailnet'},
          channels: {telegram: {botToken: '1:a'}, discord: {token: 'b'}},
          session: {sendPolicy: {rules: [{action: 'deny', match: {channel: 'discord', chatType: 'group'}}]}}}",
    );
    assert_eq!(config.policy.visibility, Visibility::Own);
    assert!(config.gateway.address.ip().is_loopback());
    assert_eq!(config.channels.bots.iter().map(|bot| bot.platform.name()).collect::<Vec<_>>(), ["telegram"]);
}

#[test]
fn mcp_tools_can_be_denied_as_a_group() {
    let tools = agent(&team("deny: ['bundle-mcp']", ""), "main").tools;
    assert_eq!(["mail__send", "read"].map(|tool| tools.permits(tool)), [false, true]);
}

#[test]
fn a_sandbox_sees_only_its_tree_unless_it_is_told_otherwise() {
    let visibility = |own| agent(&team("sessions: {visibility: 'all'}", own), "main").visibility_in_sandbox;
    assert_eq!(visibility("sandbox: {mode: 'all'}"), Visibility::Tree);
    assert_eq!(visibility("sandbox: {sessionToolsVisibility: 'spawned'}"), Visibility::Tree);
    assert_eq!(visibility("sandbox: {sessionToolsVisibility: 'all'}"), Visibility::All);
}

#[test]
fn a_model_policy_limits_what_can_be_named() {
    let config = config(
        "{agents: {defaults: {modelPolicy: {allow: ['ollama/*', 'mini']},
                              models: {'openai/gpt-5-mini': {alias: 'mini'}, 'openai/gpt-5': {alias: 'big'}}}}}",
    );
    let names = ["ollama/any", "mini", "openai/gpt-5-mini", "big", "openai/gpt-5", "google/any"];
    assert_eq!(names.map(|name| config.policy.models.resolve(name).is_ok()), [true, true, true, false, false, false]);
}

#[test]
fn a_rule_by_sender_is_for_that_sender_and_the_agents_own_comes_first() {
    let global = "toolsBySender: {'id:7': {}, '*': {deny: ['exec']}}";
    let agent = agent(&team(global, "tools: {toolsBySender: {'channel:telegram:8': {deny: ['read']}}}"), "main");
    let permitted = |id: Option<&str>| {
        let platform = Platform("telegram".into());
        let sender = id.map(|id| Sender {
            platform,
            id: id.into(),
            username: String::new(),
            name: String::new(),
            guild: None,
            roles: Vec::new(),
        });
        let limits = ToolRights(ToolsBySender::limits(&agent.tools_by_sender, sender.as_ref()));
        ["read", "exec"].map(|tool| agent.tools.permits(tool) && limits.permits(tool))
    };
    let senders = [Some("7"), Some("8"), Some("9"), None];
    assert_eq!(senders.map(permitted), [[true, true], [false, true], [true, false], [true, false]]);
}

#[test]
fn strict_inline_eval_asks_about_code_in_a_commands_arguments() {
    let exec = agent(&team("exec: {allowlist: ['python3', 'find'], strictInlineEval: true}", ""), "main").exec;
    let verdicts = ["python3 a.py -c", "python3 -Ic 'print(1)'", "find ."].map(|command| exec.judge(command, false));
    assert_eq!(verdicts, [ExecVerdict::Run, ExecVerdict::Ask, ExecVerdict::Ask]);
}

#[test]
fn a_gateway_that_asks_for_tls_stays_on_loopback() {
    assert!(config("{gateway: {bind: 'lan', tls: {enabled: true}}}").gateway.address.ip().is_loopback());
}
