use baton_domain::policy::{Admission::*, Role::*};

use super::*;
use crate::Config;

fn config(text: &str) -> Config {
    let text = format!("{{agents: {{list: [{{id: 'main'}}, {{id: 'a'}}, {{id: 'b'}}, {{id: 'c'}}]}}, {text}}}");
    Config::parse(&text, [("BATON_STATE_DIR", "/srv/baton"), ("TELEGRAM_BOT_TOKEN", "1:from-the-environment")]).unwrap()
}

fn direct(sender: &str) -> Envelope<'_> {
    Envelope {
        venue: Venue::Direct,
        chat: sender,
        former_chat: None,
        thread: None,
        sender,
        username: "Someone",
        name: "Some One",
        roles: &[],
    }
}

fn group<'a>(chat: &'a str, thread: Option<&'a str>, sender: &'a str) -> Envelope<'a> {
    Envelope { venue: Venue::Group, chat, thread, ..direct(sender) }
}

fn channel<'a>(guild: &'a str, chat: &'a str, sender: &'a str) -> Envelope<'a> {
    Envelope { venue: Venue::Channel(guild), chat, ..direct(sender) }
}

fn bot(settings: &str) -> Bot {
    config(&format!("channels: {{telegram: {{{settings}}}}}")).channels.bots.remove(0)
}

#[test]
fn direct_messages_follow_the_policy_and_the_list() {
    for (settings, expected) in [
        ("", IfPaired),
        ("allowFrom: [7]", Heard),
        ("allowFrom: 'tg:7'", Heard),
        ("allowFrom: ['@someone']", Heard),
        ("allowFrom: [8]", IfPaired),
        ("dmPolicy: 'allowlist'", Ignored),
        ("dmPolicy: 'allowlist', allowFrom: ['@7', '${UNSET}', '']", Ignored),
        ("dmPolicy: 'open'", Heard),
        ("dmPolicy: 'open', allowFrom: [8]", Ignored),
        ("dmPolicy: 'open', alowFrom: [8]", Ignored),
        ("dmPolicy: 'friends', allowFrom: [7]", Ignored),
        ("allowFrom: ['discord:7']", IfPaired),
        ("allowFrom: [7], direct: {'7': {enabled: false}}", Ignored),
        ("allowFrom: [7], direct: {'*': {dmPolicy: 'disabled'}}", Ignored),
        ("allowFrom: [7], direct: {'*': {dmPolicy: 'disabled'}, '7': {}}", Heard),
        ("allowFrom: [7], direct: {'7': {requireTopic: true}}", Ignored),
        ("dmPolicy: 'open', direct: {'*': {allowFrom: [8]}}", Ignored),
        ("dm: {enabled: false}, allowFrom: [7]", Ignored),
        ("dm: {policy: 'allowlist', allowFrom: [7]}", Heard),
    ] {
        assert_eq!(bot(settings).admit(&direct("7")), expected, "{settings}");
    }
}

#[test]
fn groups_are_closed_until_they_are_allowed() {
    for (settings, expected) in [
        ("allowFrom: [7]", Ignored),
        ("groupPolicy: 'open'", IfAddressed),
        ("groups: {'-1': {}}", IfAddressed),
        ("groups: {'-2': {}}", Ignored),
        ("groups: {'*': {requireMention: false}, '-1': {}}", Heard),
        ("groups: {'*': {}}", Ignored),
        ("groups: {'*': {}}, allowFrom: [7]", IfAddressed),
        ("groups: {'-1': {}}, allowFrom: [8]", Ignored),
        ("groups: {'-1': {}}, allowFrom: [8], groupAllowFrom: ['*']", IfAddressed),
        ("groups: {'-1': {groupPolicy: 'open'}}, allowFrom: [8]", IfAddressed),
        ("groups: {'-1': {groupPolicy: 'allowlist'}}, allowFrom: [8], groupPolicy: 'open'", Ignored),
        ("groups: {'-1': {allowFrom: [8], topics: {'5': {groupPolicy: 'open'}}}}", Ignored),
        ("groups: {'-2': {}}, groupPolicy: 'open'", Ignored),
        ("groups: {'-1': {tools: 'few'}}", IfAddressed),
        ("groups: {'*': {}, '-1': {enabled: false}}", Ignored),
        ("groups: {'-1': {topics: {'5': {requireMention: false}}}}", Heard),
        ("groups: {'-1': {topics: {'6': {enabled: false}}}}", IfAddressed),
        ("groups: {'-1': {tools: {deny: ['exec']}}}", IfAddressed),
        ("groups: {'-1': {}}, groupPolicy: 'disabled'", Ignored),
        ("groupAllowFrom: [7]", IfAddressed),
        ("groupAllowFrom: [8], groupPolicy: 'open'", Ignored),
        ("groupAllowFrom: [8], groups: {'-1': {allowFrom: [7]}}", IfAddressed),
    ] {
        assert_eq!(bot(settings).admit(&group("-1", Some("5"), "7")), expected, "{settings}");
    }
}

#[test]
fn the_default_group_policy_reaches_every_platform() {
    let config = config("channels: {defaults: {groupPolicy: 'disabled'}, telegram: {groups: {'*': {}}}}");
    assert_eq!(config.channels.bots[0].admit(&group("-1", None, "7")), Ignored);
}

#[test]
fn a_guild_can_limit_its_channels_and_users() {
    for (guild, expected) in [
        ("{users: ['<@900000000000000007>'], channels: {'*': {allow: true}}}", IfAddressed),
        ("{users: [900000000000000007], channels: {'2': {requireMention: false}}}", Heard),
        ("{users: [900000000000000008]}", Ignored),
        ("{channels: {'3': {}}}", Ignored),
        ("{roles: ['4']}", Ignored),
        ("{roles: ['5'], users: [8]}", IfAddressed),
        ("{channels: {'*': {}, general: {requireMention: false}}}", IfAddressed),
        ("{channels: {'*': {}, secrets: {enabled: false}}}", Ignored),
    ] {
        let config = config(&format!("channels: {{discord: {{guilds: {{'1': {guild}}}}}}}"));
        let envelope = Envelope { roles: &["5".to_owned()], ..channel("1", "2", "900000000000000007") };
        assert_eq!(config.channels.bots[0].admit(&envelope), expected, "{guild}");
    }
}

/// The standing of the user 7 in the group -1, with more settings for the bot and for the whole file.
fn standing(settings: &str, top: &str) -> baton_domain::policy::Standing {
    let config = config(&format!("channels: {{telegram: {{groupPolicy: 'open', {settings}}}}}, {top}"));
    config.channels.bots[0].standing(&group("-1", Some("5"), "7"))
}

#[test]
fn the_lists_say_who_is_an_owner_a_member_or_a_guest() {
    let staff = "accessGroups: {staff: {type: 'message.senders', members: {telegram: [7]}}}";
    for (settings, top, role, if_paired) in [
        ("", "", Guest, Owner),
        ("allowFrom: ['*'], groupAllowFrom: ['*'], groups: {'*': {topics: {'5': {}}}}", "", Guest, Owner),
        ("allowFrom: [8], groups: {'-1': {}}", "", Member, Owner),
        ("allowFrom: [8], groupAllowFrom: [7]", "", Member, Owner),
        ("groups: {'*': {allowFrom: [7]}}", "", Member, Owner),
        ("allowFrom: [7]", "", Owner, Owner),
        ("allowFrom: ['accessGroup:staff']", staff, Owner, Owner),
        ("allowFrom: ['accessGroup:other']", staff, Guest, Owner),
        ("allowFrom: [7], execApprovals: {approvers: [8]}", "", Member, Member),
        ("execApprovals: {enabled: 'auto', approvers: [7]}", "", Owner, Owner),
        ("allowFrom: [7]", "commands: {ownerAllowFrom: ['discord:7']}", Member, Member),
        ("allowFrom: [7]", "commands: {ownerAlowFrom: ['telegram:7']}", Member, Member),
        ("", "commands: {ownerAllowFrom: ['whatsapp:+1555', 'telegram:7']}", Owner, Owner),
        ("", "commands: {ownerAllowFrom: ['*']}", Guest, Member),
    ] {
        let standing = standing(settings, top);
        assert_eq!((standing.requester.role, standing.role_if_paired), (role, if_paired), "{settings} | {top}");
    }
}

#[test]
fn commands_and_approvals_can_be_limited() {
    for (settings, commands, may_command, may_approve) in [
        ("", "", true, true),
        ("execApprovals: {enabled: 'auto'}", "", true, true),
        ("execApprovals: {enabled: false}", "", true, false),
        ("", "allowFrom: {'*': [7]}", true, true),
        ("", "allowFrom: {'*': [7], telegram: [8]}", false, false),
        ("", "allowFrom: {discord: [7]}", false, false),
        ("", "allowFrom: [7]", false, false),
        ("", "allowFrom: {telegram: [8]}, ownerAllowFrom: [7]", false, true),
        ("", "text: false", true, true),
        ("", "text: false, native: false", false, false),
    ] {
        let standing = standing(&format!("allowFrom: [7], {settings}"), &format!("commands: {{{commands}}}"));
        assert_eq!((standing.may_command, standing.requester.may_approve), (may_command, may_approve), "{commands}");
    }
}

fn permitted(bot: &Bot, envelope: &Envelope<'_>) -> String {
    let tools = bot.standing(envelope).requester.tools;
    ["read", "exec"].into_iter().filter(|tool| tools.permits(tool)).collect::<Vec<_>>().join(" ")
}

#[test]
fn a_chat_limits_tools_by_its_most_specific_rule() {
    let (no_exec, no_read) = ("{deny: ['exec']}", "{deny: ['read']}");
    for (groups, expected) in [
        (format!("'*': {{tools: {no_exec}}}, '-1': {{}}"), "read"),
        (format!("'*': {{tools: {no_exec}}}, '-1': {{tools: {no_read}}}"), "exec"),
        (format!("'-1': {{tools: {no_exec}, topics: {{'5': {{tools: {no_read}}}}}}}"), ""),
        (format!("'-1': {{tools: {no_exec}, toolsBySender: {{'id:7': {{alsoAllow: ['exec']}}}}}}"), "read exec"),
        (format!("'-1': {{tools: {no_exec}, toolsBySender: {{'channel:discord:7': {{}}}}}}"), "read"),
        (format!("'-1': {{tools: {no_exec}, toolsBySender: {{'*': {no_read}}}}}"), "exec"),
        (format!("'-1': {{toolsBySender: {{'username:@SomeOne': {no_exec}, '*': {{}}}}}}"), "read"),
        (format!("'-1': {{tools: {no_exec}, toolsBySender: {{'name:some one': {no_read}}}}}"), ""),
        ("'-1': {tools: {dney: ['exec']}}".to_owned(), ""),
        ("'-1': {tools: ['read']}".to_owned(), ""),
    ] {
        assert_eq!(
            permitted(&bot(&format!("groups: {{{groups}}}")), &group("-1", Some("5"), "7")),
            expected,
            "{groups}"
        );
    }
    let direct_bot = bot(&format!("direct: {{'*': {{tools: {no_exec}}}, '8': {{tools: {{}}}}}}"));
    assert_eq!(["7", "8"].map(|sender| permitted(&direct_bot, &direct(sender))), ["read", "read exec"]);

    let guild = format!("{{tools: {no_exec}, channels: {{'2': {{tools: {no_read}}}, '*': {{}}}}}}");
    let config = config(&format!("channels: {{discord: {{guilds: {{'1': {guild}}}}}}}"));
    assert_eq!(["2", "3"].map(|id| permitted(&config.channels.bots[0], &channel("1", id, "7"))), ["exec", "read"]);
}

#[test]
fn an_accounts_wildcard_reaches_no_further_than_its_channels_list() {
    for (channel, account, expected) in [
        ("[7]", "['*']", [Heard, Ignored, Ignored]),
        ("[7]", "['*', 8]", [Ignored, Heard, Ignored]),
        ("[7, '*']", "['*']", [Heard, Heard, Heard]),
    ] {
        let bot = bot(&format!("allowFrom: {channel}, accounts: {{side: {{dmPolicy: 'open', allowFrom: {account}}}}}"));
        assert_eq!(["7", "8", "9"].map(|sender| bot.admit(&direct(sender))), expected, "{channel} {account}");
    }
}

#[test]
fn switches_elsewhere_in_the_file_reach_the_bots() {
    let bots = |top: &str| config(&format!("channels: {{telegram: {{}}}}, {top}")).channels.bots;
    for off in ["{enabled: false}", "{deny: ['telegram']}", "{entries: {telegram: {enabled: false}}}"] {
        assert!(bots(&format!("plugins: {off}")).is_empty(), "{off}");
    }
    assert!(bots("plugins: {entries: {other: {enabled: false}}}")[0].threads(Venue::Group).is_some());
    assert!(bots("session: {threadBindings: {spawnSessions: false}}")[0].threads(Venue::Group).is_none());
    assert_eq!(["", "contextVisibility: 'allowlist'"].map(|settings| bot(settings).shows_quotes), [true, false]);
}

#[test]
fn a_binding_can_ask_for_a_role() {
    let channels = config(
        "channels: {discord: {}}, bindings: [{agentId: 'a', match: {channel: 'discord', guildId: '1'}},
            {agentId: 'b', match: {channel: 'discord', guildId: '1', roles: ['5']}}]",
    )
    .channels;
    let agent = |role: &str| {
        let envelope = Envelope { roles: &[role.to_owned()], ..channel("1", "2", "7") };
        channels.session_for(&channels.bots[0], &envelope).unwrap().agent().to_string()
    };
    assert_eq!(["4", "5"].map(agent), ["a", "b"]);
}

#[test]
fn an_account_inherits_all_but_the_token() {
    let config = config(
        "channels: {telegram: {botToken: '1:top', allowFrom: [7], apiRoot: 'http://127.0.0.1:1/', accounts: {
            Work: {botToken: '2:work'}, bare: {}, off: {enabled: false}, twin: {botToken: '1:top'}}}}",
    );
    let bots = &config.channels.bots;
    let tokens: Vec<_> = bots.iter().map(|bot| (bot.account.as_str(), bot.token.expose().ok())).collect();
    assert_eq!(tokens, [("default", Some("1:top")), ("work", Some("2:work")), ("bare", None)]);
    assert_eq!((bots[1].admit(&direct("7")), bots[1].api_root.as_str()), (Heard, "http://127.0.0.1:1"));
    assert_eq!(bot("").token.expose(), Ok("1:from-the-environment"));
}

#[test]
fn the_narrowest_binding_chooses_the_agent() {
    let config = config(
        "channels: {telegram: {groups: {'*': {topics: {'9': {agentId: 'main'}}}}}}, bindings: [
            {agentId: 'a', match: {channel: 'telegram'}},
            {agentId: 'b', match: {channel: 'telegram', peer: {kind: 'group', id: -1}}},
            {agentId: 'c', match: {channel: 'telegram', peer: {kind: 'group', id: '-1:topic:5'}}},
            {agentId: 'gone', match: {channel: 'telegram', peer: {kind: 'direct', id: '8'}}},
            {agentId: 'c', match: {channel: 'telegram'}},
        ]",
    );
    for (envelope, key) in [
        (direct("7"), "agent:a:telegram:direct:7"),
        (direct("8"), "agent:gone:telegram:direct:8"),
        (group("-1", None, "8"), "agent:b:telegram:group:-1"),
        (group("-1", Some("4"), "7"), "agent:b:telegram:group:-1:topic:4"),
        (group("-1", Some("5"), "7"), "agent:c:telegram:group:-1:topic:5"),
        (group("-1", Some("9"), "7"), "agent:main:telegram:group:-1:topic:9"),
    ] {
        assert_eq!(config.channels.session_for(&config.channels.bots[0], &envelope).unwrap().as_str(), key);
    }
}

#[test]
fn the_scope_says_which_direct_chats_share_a_session() {
    for (scope, key) in [
        ("main", "agent:main:main"),
        ("per-peer", "agent:main:direct:7"),
        ("per-account-channel-peer", "agent:main:telegram:default:direct:7"),
    ] {
        let channels = config(&format!("channels: {{telegram: {{}}}}, session: {{dmScope: '{scope}'}}")).channels;
        assert_eq!(channels.session_for(&channels.bots[0], &direct("7")).unwrap().as_str(), key);
    }
}
