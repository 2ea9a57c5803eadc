//! Skills and bootstrap files, from real folders.

#![allow(clippy::unwrap_used, reason = "helpers of tests may panic too")]

use std::{
    fs,
    os::unix::fs::symlink,
    path::PathBuf,
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use baton_config::{Config, Loader};
use baton_domain::AgentId;
use baton_skills::{Library, Skill, View};
use tempfile::TempDir;

/// A state folder, whose default agent works in `workspace/`.
struct Home(TempDir);

impl Home {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn path(&self, path: &str) -> PathBuf {
        self.0.path().join(path)
    }

    fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        fs::write(self.path(path), content).unwrap();
    }

    fn variables(&self) -> [(&str, &str); 3] {
        [
            ("BATON_STATE_DIR", self.0.path().to_str().unwrap()),
            ("PATH", "/usr/bin:/bin"),
            ("OPENAI_API_KEY", "sk-012345"),
        ]
    }

    fn config(&self, text: &str) -> Arc<Config> {
        Arc::new(Config::parse(text, self.variables()).unwrap())
    }

    fn view(&self, config: &str) -> Arc<View> {
        Library::default().view(&self.config(config), &AgentId::main())
    }
}

fn warnings(view: &View) -> String {
    view.warnings.iter().map(|warning| format!("{warning}\n")).collect()
}

/// The skill in a folder named `folder`, and the warnings.
fn parse(content: impl AsRef<[u8]>) -> (Skill, String) {
    let home = Home::new();
    home.write("skills/folder/SKILL.md", content);
    let view = home.view("{skills: {allowBundled: []}}");
    (view.skills[0].clone(), warnings(&view))
}

#[test]
fn descriptions_are_read_as_they_were_meant() {
    for (field, expected) in [
        ("description: Sort mail. Use when: (1) asked", "Sort mail. Use when: (1) asked"),
        ("description: Close issue #12 # a comment", "Close issue #12"),
        ("description: [beta] *Sort* mail", "[beta] *Sort* mail"),
        ("description: \"Say \\\"hi\\\"\"", "Say \"hi\""),
        ("description: \"Quoted\" at the start", "\"Quoted\" at the start"),
        ("description: 'It's odd'", "It's odd"),
        ("description: >-\n  Two\n  lines: here", "Two lines: here"),
        ("description: |\n\tTabs\n\n\t# and a heading", "Tabs # and a heading"),
        ("description:\n  Below\nhttps://example.com/a", "Below https://example.com/a"),
        ("Description：整理邮件", "整理邮件"),
        ("description: 1.10", "1.10"),
        ("description:", "First line"),
    ] {
        let (skill, warnings) = parse(format!("---\n{field}\nlicense: MIT\n---\n# First line\n"));
        assert_eq!((&*skill.name, &*skill.description, &*warnings), ("folder", expected, ""), "{field}");
    }
}

#[test]
fn every_way_of_saving_gives_the_same_skill() {
    let clean = "---\nname: café\ndescription: 搜搜\n---\nOne.\n\n---\n\nTwo.\n";
    let variants: [Vec<u8>; 6] = [
        clean.into(),
        format!("\u{feff}{}", clean.replace('\n', "\r\n")).into(),
        clean.replace('\n', "\r").into(),
        format!("\n\n{}", clean.replacen("---\n", "--- \n", 2)).into(),
        clean.replace("name", "  name").replace("desc", "  desc").into(),
        format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
    ];
    for bytes in variants {
        let (skill, warnings) = parse(bytes);
        assert_eq!([skill.name, skill.description, skill.body, warnings], ["café", "搜搜", "One.\n\n---\n\nTwo.", ""]);
    }
}

#[test]
fn allowed_tools_are_read_in_every_spelling() {
    for field in [
        "allowed-tools: read exec",
        "allowed-tools: Read, Grep, Bash(git log:*), Bash(ls)",
        "allowed_tools: [\"read\", 'exec'] # no writing",
        "allowedTools:\n- read\n- \"Bash\"",
        "allowed-tools: >-\n  read\n  exec",
    ] {
        assert_eq!(parse(format!("---\n{field}\n---\nGo.")).0.allowed_tools, ["read", "exec"], "{field}");
    }
    assert_eq!(parse("---\nallowed-tools: []\n---\nGo.").0.allowed_tools, ["read_result"]);
    assert!(parse("---\nname: a\nAllowed tools: read\n---\nGo.").1.contains("is not a field, so it continues name"));
    let (unclosed, warnings) = parse("---\nallowed-tools: read\n\nGo.");
    assert_eq!((unclosed.allowed_tools, &*unclosed.body), (vec!["read".to_owned()], "Go."));
    assert!(warnings.contains("no closing ---"), "{warnings}");
}

#[test]
fn requirements_decide_eligibility_and_a_warning_says_why() {
    for (metadata, obstacle) in [
        ("{\"openclaw\": {\"requires\": {\"bins\": [\"sh\"], \"anyBins\": [\"absent\", \"sh\"]}}}", None),
        ("{\"clawdbot\":{\"requires\":{\"bins\":[\"absent\"]}}}", Some("the program absent")),
        ("{\"clawdis\":{\"requires\":{\"bins\":[\"absent\"]}}", Some("the program absent")),
        ("'{\"openclaw\": {\"requires\": {\"env\": [\"ABSENT\"]}}}'", Some("the variable ABSENT")),
        ("\n  moltbot:\n    requires:\n      anyBins:\n      - absent", Some("one of the programs absent")),
        ("\n  {\n    openclaw: { os: ['win32'], },\n  }", Some("only on win32")),
        ("{openclaw: {requires: {config: ['browser.enabled']}}}", Some("browser.enabled")),
        ("{openclaw: {requires: {config: ['skills.allowBundled']}}}", None),
        ("{“openclaw”: {“requires”: {“bins”: [“absent”]}}}", Some("the program absent")),
        ("{openclaw: {requires: {env: [{name: 'ABSENT', description: 'A key'}]}}}", Some("the variable ABSENT")),
        ("{openclaw: {always: true, requires: {bins: ['absent']}}}", None),
    ] {
        let (skill, warnings) = parse(format!("---\nmetadata: {metadata}\n---\nGo."));
        assert_eq!(skill.obstacle.is_some(), obstacle.is_some(), "{metadata}");
        assert!(warnings.contains(obstacle.unwrap_or_default()), "{metadata}: {warnings}");
    }
}

#[test]
fn only_the_config_can_give_a_skill_a_secret() {
    let home = Home::new();
    let needs = "{openclaw: {primaryEnv: 'MAPS_KEY', requires: {env: ['MAPS_KEY', 'OPENAI_API_KEY']}}}";
    home.write("skills/maps/SKILL.md", format!("---\nmetadata: {needs}\n---\nGo."));
    let view = home.view("{skills: {entries: {maps: {apiKey: 'm-0123456789'}}}}");
    assert_eq!(
        view.variables.iter().map(|(name, key)| (&**name, key.expose())).collect::<Vec<_>>(),
        [("MAPS_KEY", Ok("m-0123456789"))]
    );
    assert!(warnings(&view).contains("OPENAI_API_KEY is kept from commands"));
}

#[test]
fn the_first_folder_wins_and_nothing_vanishes_silently() {
    let home = Home::new();
    let roots = ["workspace/skills", "workspace/.agents/skills", "skills", "extra/group"];
    let config = "{skills: {load: {extraDirs: ['extra']}}}";
    roots.iter().for_each(|root| home.write(&format!("{root}/delegation/SKILL.md"), "Read {baseDir}/x."));
    for (position, root) in roots.iter().enumerate() {
        let view = home.view(config);
        assert_eq!(
            view.command("delegation").unwrap().body,
            format!("Read {}/delegation/x.", home.path(root).display())
        );
        assert_eq!(warnings(&view).matches("has the same name").count(), roots.len() - position);
        fs::remove_dir_all(home.path(&format!("{root}/delegation"))).unwrap();
    }
    for (path, content) in
        [("loose.md", "Go."), ("bare/notes.txt", ""), ("blank/SKILL.md", ""), ("nul/SKILL.md", "a\0")]
    {
        home.write(&format!("skills/{path}"), content);
        let name = path.split('/').next().unwrap();
        assert!(warnings(&home.view(config)).contains(&format!("skills/{name}")), "{path}");
    }
}

#[test]
fn flags_and_the_config_choose_who_may_start_a_skill() {
    let home = Home::new();
    home.write("skills/for-people/SKILL.md", "---\ndisable-model-invocation: true\n---\nGo.");
    home.write("skills/for-models/skill.md", "---\nuser-invocable: no\n---\nGo.");
    home.write("skills/off/SKILL.md", "Go.");
    let view = home.view("{agents: {defaults: {skills: ['for-people', 'for-models', 'off']}}, skills: {entries: {off: {enabled: false}}}}");
    assert_eq!(view.offered().map(|skill| &*skill.name).collect::<Vec<_>>(), ["for-models"]);
    assert_eq!(view.commands().map(|skill| &*skill.name).collect::<Vec<_>>(), ["for-people"]);
    assert!(parse("---\nname: Status\n---\nGo.").1.contains("/status is Baton's own command"));
    assert!(parse("---\nname: reset\n---\nGo.").1.contains("/reset is Baton's own command"));
    assert!(view.command("For_People").is_some() && view.command("for-models").is_none());
}

#[test]
fn a_skill_can_bring_more_in_a_skills_folder_and_nowhere_else() {
    let home = Home::new();
    for folder in ["pack", "pack/skills/inner", "pack/templates/sample"] {
        home.write(&format!("skills/{folder}/SKILL.md"), "Go.");
    }
    let view = home.view("{}");
    assert_eq!(["pack", "inner", "sample"].map(|name| view.command(name).is_some()), [true, true, false]);
    assert!(warnings(&view).contains("sample/SKILL.md: skipped: it lies inside another skill"), "{}", warnings(&view));
}

#[test]
fn a_skill_that_is_hidden_or_too_deep_is_named() {
    let home = Home::new();
    for folder in [".curated/hidden", "1/2/3/4/5/deep", "1/2/3/4/5/6/7/too-deep", ".git/other"] {
        home.write(&format!("skills/{folder}/SKILL.md"), "Go.");
    }
    symlink(home.path("skills"), home.path("skills/1/circle")).unwrap();
    let view = home.view("{skills: {allowBundled: []}}");
    assert_eq!(view.skills.iter().map(|skill| &*skill.name).collect::<Vec<_>>(), ["deep"]);
    let named: Vec<_> = view.warnings.iter().map(|it| it.file.clone().unwrap()).collect();
    assert_eq!(
        named,
        [".curated/hidden", "1/2/3/4/5/6/7/too-deep"].map(|it| home.path(&format!("skills/{it}/SKILL.md")))
    );

    let view = home.view("{skills: {load: {extraDirs: ['skills/.curated']}}}");
    assert!(view.command("hidden").is_some() && !warnings(&view).contains("hidden"), "{}", warnings(&view));
}

#[test]
fn the_users_own_skills_load_and_a_chat_can_narrow_them() {
    let home = Home::new();
    home.write("me/.agents/skills/personal/SKILL.md", "Go.");
    let user = home.path("me");
    let variables = home.variables().into_iter().chain([("HOME", user.to_str().unwrap())]);
    let (config, library) = (Arc::new(Config::parse("{}", variables).unwrap()), Library::default());
    let names = |only| {
        let view = library.view_within(&config, &AgentId::main(), only);
        view.offered().map(|skill| skill.name.clone()).collect::<Vec<_>>()
    };
    assert_eq!(names(None), ["personal", "delegation", "subagent-bridge"]);
    assert_eq!(names(Some(vec!["Delegation".to_owned()])), ["delegation"]);
}

#[test]
fn built_in_skills_are_files_in_readable_folders() {
    let home = Home::new();
    let view = home.view("{}");
    assert_eq!(view.offered().map(|skill| &*skill.name).collect::<Vec<_>>(), ["delegation", "subagent-bridge"]);
    for skill in view.offered() {
        assert!(fs::read_to_string(&skill.path).unwrap().contains(&skill.body));
        assert!(view.readable_folders.iter().any(|folder| folder == skill.folder()));
    }
    assert_eq!(warnings(&view), "");
}

#[test]
fn links_bring_no_other_file_into_a_prompt() {
    let home = Home::new();
    home.write("private.md", "private");
    home.write("workspace/CLAUDE.md", "Be brief.");
    home.write("shared/linked/SKILL.md", "Go.");
    fs::create_dir_all(home.path("workspace/skills/peek")).unwrap();
    for (link, target) in [
        ("AGENTS.md", "workspace/CLAUDE.md"),
        ("SOUL.md", "private.md"),
        ("skills/peek/SKILL.md", "private.md"),
        ("skills/linked", "shared/linked"),
    ] {
        symlink(home.path(target), home.path("workspace").join(link)).unwrap();
    }
    let view = home.view("{skills: {allowBundled: []}}");
    assert_eq!(view.bootstrap.iter().map(|file| &*file.text).collect::<Vec<_>>(), ["Be brief."]);
    assert_eq!(view.skills.iter().map(|skill| &*skill.name).collect::<Vec<_>>(), ["linked"]);
    assert_eq!(warnings(&view).matches("it is a link").count(), 2);
}

#[test]
fn a_view_stays_the_same_until_a_file_changes() {
    let (home, library) = (Home::new(), Library::default());
    let config = home.config("{}");
    let view = || library.view(&config, &AgentId::main());
    let becomes = |expected: &dyn Fn(&View) -> bool| {
        let deadline = Instant::now() + Duration::from_secs(30);
        while !expected(&view()) {
            assert!(Instant::now() < deadline, "the change was not noticed");
            thread::sleep(Duration::from_millis(5));
        }
    };
    assert!(Arc::ptr_eq(&view(), &library.view(&home.config("{}"), &AgentId::main())));
    for body in ["One.", "Two."] {
        home.write("workspace/skills/fresh/SKILL.md", body);
        becomes(&|view| view.command("fresh").is_some_and(|skill| skill.body == body));
    }
    home.write("workspace/SOUL.md", "Kind.");
    becomes(&|view| view.bootstrap.iter().any(|file| file.name == "SOUL.md" && !file.for_subagents));
    fs::remove_dir_all(home.path("workspace/skills/fresh")).unwrap();
    becomes(&|view| view.command("fresh").is_none());
}

#[test]
fn the_report_lists_a_shared_skill_once_and_creates_nothing() {
    let home = Home::new();
    home.write("baton.json", "{agents: {entries: {a: {}, b: {skills: ['delegation']}}}}");
    let loader = Loader::new(None, home.variables().into_iter().collect());
    let report = serde_json::to_value(baton_skills::check(&loader)).unwrap();
    let users: Vec<_> = report["skills"].as_array().unwrap().iter().map(|skill| skill["agents"].to_string()).collect();
    assert_eq!(users, [r#"["a","b"]"#, r#"["a"]"#]);
    assert_eq!(report["agents"][1]["model"], "openai/gpt-6.1-terra");
    assert_eq!(fs::read_dir(home.path("")).unwrap().count(), 1);

    home.write("baton.json", "{agents: 3}");
    assert!(baton_skills::check(&loader).errors[0].to_string().ends_with("line 1: agents: must be an object"));
}

/// Seeded: set `FUZZ_ROUNDS` to run it for longer.
#[test]
fn any_front_matter_gives_a_skill_or_a_warning() {
    let pieces = [
        "---",
        "\n",
        "\n",
        "\n  ",
        "\r",
        "\t",
        " ",
        "name",
        "description",
        "metadata",
        "allowed-tools",
        "openclaw",
        ":",
        ": ",
        "：",
        "{",
        "}",
        "[",
        "]",
        "(",
        ")",
        "\"",
        "'",
        "“",
        ">",
        "|",
        " # ",
        "- ",
        "&a ",
        "*a",
        "!!",
        "\\",
        "\\u",
        "中",
        "\u{3000}",
        "\u{feff}",
        "1e999",
        "...",
        "/*",
        ",",
        "\nmetadata: ",
        "\ndescription: ",
    ];
    let home = Home::new();
    let config = home.config("{skills: {allowBundled: []}}");
    for seed in 0..std::env::var("FUZZ_ROUNDS").map_or(500, |rounds| rounds.parse().unwrap()) {
        let mut random = fastrand::Rng::with_seed(seed);
        let text: String = (0..random.usize(..40)).map(|_| pieces[random.usize(..pieces.len())]).collect();
        home.write("skills/s/SKILL.md", format!("---\n{text}\n---\n"));
        let view = Library::default().view(&config, &AgentId::main());
        let is_sound =
            |skill: &Skill| !skill.name.is_empty() && !(skill.name.clone() + &skill.description).contains('\n');
        assert!(view.skills.first().map_or(!view.warnings.is_empty(), is_sound), "seed {seed}: {text:?}");
    }
}
