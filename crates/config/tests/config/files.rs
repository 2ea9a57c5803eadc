use super::*;

const CLEAN: &str = "// 配置\n{\n  agents: {list: [{id: 'lead', name: 'Zoë 搜搜'}]},\n  colour: 1,\n}\n";

fn load(bytes: impl AsRef<[u8]>) -> Result<Config, baton_config::Error> {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("baton.json"), bytes).unwrap();
    loader(folder.path()).load()
}

#[test]
fn every_way_of_saving_gives_the_same_config() {
    let utf16 = |bytes: fn(u16) -> [u8; 2]| format!("\u{feff}{CLEAN}").encode_utf16().flat_map(bytes).collect();
    let variants: [Vec<u8>; 5] = [
        format!("\u{feff}{CLEAN}").into(),
        CLEAN.replace('\n', "\r\n").into(),
        CLEAN.replace('\n', "\r").into(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
    ];
    for bytes in variants {
        let config = load(bytes).unwrap();
        assert_eq!(agent(&config, "lead").name.as_deref(), Some("Zoë 搜搜"));
        assert_has(&warnings(&config), "line 4: colour");
    }
    assert_has(&load(b"{agents: {list: [{id: 'caf\xe9'}]}}").unwrap_err().to_string(), "save it as UTF-8");
}

#[test]
fn values_may_be_typed_loosely() {
    let loose = "{gateway: {port: '${PORT}', bind: null}, tools: {deny: 'Exec, write', agentToAgent: {enabled: 'yes'}},
                  agents: {defaults: {timeoutSeconds: 30.0, model: '', sandbox: {mode: 'NON_MAIN'}}, list: [{id: 7}]}}";
    let exact = "{gateway: {port: 4000}, tools: {deny: ['exec', 'write'], agentToAgent: {enabled: true}},
                  agents: {defaults: {timeoutSeconds: 30, sandbox: {mode: 'non-main'}}, list: [{id: '7'}]}}";
    let (loose, exact) = (config(loose), config(exact));
    assert_eq!(warnings(&loose), "");
    assert_eq!((loose.policy, loose.gateway), (exact.policy, exact.gateway));
}

#[test]
fn an_unsupported_key_is_named_with_its_line_and_a_suggestion() {
    let config = config("{\n browser: {},\n agents: {list: [{id: 'a',\n subagents: {maxChildrenPerAgnet: 3}}]}}");
    assert_eq!(
        warnings(&config),
        "/srv/baton/baton.json, line 2: browser: is not supported, and is ignored\n\
         /srv/baton/baton.json, line 4: agents.list[0].subagents.maxChildrenPerAgnet: is not supported, and is ignored; \
         did you mean \"maxChildrenPerAgent\"?\n"
    );
}

#[test]
fn a_broken_file_names_file_line_and_key() {
    for (text, expected) in [
        (
            "{\n gateway: {\n  port: 'high'}}",
            "baton.json, line 3: gateway.port: must be a whole number from 0 to 65535",
        ),
        ("{\n gateway: {port: 1\n bind: 'lan'}}", "baton.json, line 3: gateway.port: not valid JSON5: expected comma"),
        ("{\n agents: {\n  list: [", "line 3: agents.list: the file ends too soon"),
        ("{\n gateway: {bind: “lan”}}", "use straight quotes"),
        ("{agents: {entries: {a: {\n timeoutSeconds: -1}}}}", "line 2: agents.entries.a.timeoutSeconds: must be"),
        ("{agents: {defaults: {budget: {usd: NaN}}}}", "agents.defaults.budget.usd: must be a number"),
        ("{agents: {list: ['main']}}", "agents.list: must be a list in which item 1 is an object"),
        ("```json\n{}\n```", "only comments may come before the opening {"),
        ("{} {}", "trailing characters"),
        (" \n", "the file is empty"),
        ("[]", "a config is one object"),
        ("{name: 'a-package', version: '1.0.0'}", "nothing in this file is a setting"),
        ("{agents: {robots: 3}}", "nothing in this file is a setting"),
        (&"{a: [".repeat(100_000), "levels of nesting"),
    ] {
        assert_has(&error(text), expected);
    }
}

#[test]
fn no_prefix_of_a_file_loads() {
    let whole = CLEAN.trim_end();
    for (end, _) in whole.char_indices() {
        assert!(Config::parse(&whole[..end], VARIABLES).is_err(), "{:?} loaded", &whole[..end]);
    }
}

#[test]
fn a_repeated_block_loses_nothing() {
    let config = config("{tools: {deny: ['exec']}, tools: {deny: ['write']}}");
    let tools = agent(&config, "main").tools;
    assert_eq!(["exec", "write", "read"].map(|tool| tools.permits(tool)), [false, false, true]);
    assert_has(&warnings(&config), "tools: appears twice");
}

#[test]
fn the_flag_beats_the_variable_which_beats_the_state_folder() {
    let folder = tempfile::tempdir().unwrap();
    let state = folder.path().to_str().unwrap();
    let write = |name: &str, port: u16| fs::write(folder.path().join(name), format!("{{gateway: {{port: {port}}}}}"));
    let port = |flag: Option<&str>, variable: &str| {
        let environment = [("BATON_STATE_DIR", state), ("HOME", state), ("BATON_CONFIG", variable)].into_iter();
        Loader::new(flag.map(Into::into), environment.collect()).load().map(|config| config.gateway.address.port())
    };
    write("openclaw.json", 1).unwrap();
    assert_eq!(port(None, ""), Ok(1));
    [("baton.json", 2), ("variable", 3), ("flag", 4)].into_iter().for_each(|(name, port)| write(name, port).unwrap());
    assert_eq!([port(None, ""), port(None, "~/variable"), port(Some("~/flag"), "~/variable")], [Ok(2), Ok(3), Ok(4)]);
    assert_has(&port(Some("~/absent"), "").unwrap_err().to_string(), "absent: cannot be read");
}

#[test]
fn included_files_are_merged_and_blamed_for_their_own_faults() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, text: &str| fs::write(folder.path().join(name), text).unwrap();
    write("baton.json", "{tools: {$include: 'tools.json', deny: ['write']}}");
    write("tools.json", "{deny: ['exec'],\n colour: 1}");
    let config = loader(folder.path()).load().unwrap();
    assert_eq!(["exec", "write", "read"].map(|tool| agent(&config, "main").tools.permits(tool)), [false, false, true]);
    assert_has(&warnings(&config), "tools.json, line 2: tools.colour");

    write("tools.json", "{$include: 'tools.json'}");
    assert_has(&loader(folder.path()).load().unwrap_err().to_string(), "does one include itself?");
}
