use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use baton_domain::policy::{Sandbox, WorkspaceAccess};
use serde_json::{Value, json};

use super::Bench;

pub(super) fn edit(path: &str, pairs: &[(&str, &str)]) -> Value {
    let edits: Vec<_> = pairs.iter().map(|(old, new)| json!({"oldText": old, "newText": new})).collect();
    json!({"path": path, "edits": edits})
}

#[tokio::test]
async fn a_file_is_written_edited_and_read_in_pages() {
    let bench = Bench::new();
    bench.ok("write", json!({"path": "notes/deep/a.md", "content": "one\ntwo\nthree\n"})).await;
    bench.ok("edit", edit("notes/deep/a.md", &[("three\n", ""), ("one", "two"), ("two", "三")])).await;
    assert_eq!(bench.ok("read", json!({"path": bench.path("workspace/notes/deep/a.md")})).await, "two\n三\n");

    let page = bench.ok("read", json!({"path": "notes/deep/a.md", "offset": "", "limit": "1"})).await;
    assert_eq!(page, "two\n\n[Lines 1 to 1 of 2. Continue with offset 2.]");
    assert_eq!(bench.ok("read", json!({"path": "notes/deep/a.md", "offset": 2})).await, "三\n");
    bench.refuses("read", json!({"path": "notes/deep/a.md", "offset": 3}), "has only 2 lines").await;
    assert_eq!(bench.ok("read", json!({"path": "."})).await, "notes/");
    assert_eq!(bench.ok("read", json!({"path": "notes/deep"})).await, "a.md");
}

#[tokio::test]
async fn a_refused_change_leaves_the_file_as_it_was() {
    let bench = Bench::new();
    bench.put("workspace/a", "aaa bcd");
    bench.refuses("edit", edit("a", &[("b", "x"), ("missing", "y")]), "edit 2 is not in it").await;
    bench.refuses("edit", edit("a", &[("aa", "x")]), "more than once").await;
    bench.refuses("edit", edit("a", &[("bc", "x"), ("cd", "y")]), "overlap").await;
    bench.refuses("edit", edit("a", &[("", "x")]), "`oldText` is required").await;
    bench.refuses("edit", json!({"path": "a", "edits": [{"oldText": "b"}]}), "`newText` is required").await;
    bench.refuses("edit", edit("b", &[("b", "x")]), "does not exist").await;
    bench.refuses("write", json!({"path": "a"}), "`content` is required").await;
    assert_eq!(bench.get("workspace/a"), "aaa bcd");
}

#[tokio::test]
async fn files_as_people_save_them_read_alike_and_keep_their_form() {
    let bench = Bench::new();
    let forms: [fn(&str) -> Vec<u8>; 5] = [
        |text| text.into(),
        |text| text.replace('\n', "\r\n").into(),
        |text| format!("\u{feff}{text}").into(),
        |text| format!("\u{feff}{}", text.replace('\n', "\r\n")).encode_utf16().flat_map(u16::to_le_bytes).collect(),
        |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_be_bytes).collect(),
    ];
    for save in forms {
        let path = bench.put("workspace/a", save("一\ntwo\nthree\nfour\n"));
        assert_eq!(bench.ok("read", json!({"path": "a"})).await, "一\ntwo\nthree\nfour\n");
        bench.ok("edit", edit("a", &[("\ntwo\nthree", "\n2\n🙂"), ("four\n", "4")])).await;
        assert_eq!(fs::read(path).unwrap(), save("一\n2\n🙂\n4"));
    }
}

#[tokio::test]
async fn what_is_not_a_text_file_is_named_for_what_it_is() {
    let bench = Bench::unconfined();
    bench.put("workspace/latin", b"caf\xe9");
    bench.put("workspace/binary", b"a\0b\0");
    fs::File::create(bench.path("workspace/huge")).unwrap().set_len(1 << 32).unwrap();
    bench.sh("mkfifo pipe").await;
    assert!(bench.ok("read", json!({"path": "latin"})).await.contains("not valid UTF-8"));
    bench.refuses("edit", edit("latin", &[("caf", "thé")]), "convert it first").await;
    bench.refuses("read", json!({"path": "binary"}), "UTF-16 without a byte-order mark").await;
    bench.refuses("read", json!({"path": "huge"}), "larger than 16 MiB").await;
    bench.refuses("read", json!({"path": "pipe"}), "not a regular file").await;
    bench.refuses("write", json!({"path": ".", "content": ""}), "not a regular file").await;
}

#[tokio::test]
async fn a_change_keeps_permissions_and_links() {
    let bench = Bench::new();
    let script = bench.put("workspace/script", "old");
    fs::set_permissions(&script, fs::Permissions::from_mode(0o775)).unwrap();
    symlink(&script, bench.path("workspace/link")).unwrap();
    bench.ok("write", json!({"path": "link", "content": " "})).await;
    assert_eq!(
        (bench.get("workspace/script").as_str(), script.metadata().unwrap().permissions().mode() & 0o777),
        (" ", 0o775)
    );
    fs::set_permissions(&script, fs::Permissions::from_mode(0o444)).unwrap();
    bench.refuses("write", json!({"path": "script", "content": "new"}), "write-protected").await;
}

#[tokio::test]
async fn edits_made_at_the_same_time_all_hold() {
    let bench = Bench::new();
    bench.put("workspace/a", "abcdefghijklmnop");
    let capitalise =
        |letter: char| bench.ok("edit", edit("a", &[(&letter.to_string(), &letter.to_uppercase().to_string())]));
    futures::future::join_all(('a'..='p').map(capitalise)).await;
    assert_eq!(bench.get("workspace/a"), "ABCDEFGHIJKLMNOP");
}

#[tokio::test]
async fn no_path_leads_out_of_the_workspace() {
    let bench = Bench::new();
    let outside = bench.put("outside", "private");
    bench.put("workspace-2/a", "private");
    symlink(bench.root.path(), bench.path("workspace/up")).unwrap();
    symlink(&outside, bench.path("workspace/link")).unwrap();
    for path in
        ["../outside", outside.to_str().unwrap(), "up/outside", "link", "../workspace-2/a", "up/new/file", "../absent"]
    {
        bench.refuses("read", json!({"path": path}), "outside the workspace").await;
        bench.refuses("write", json!({"path": path, "content": "x"}), "outside the workspace").await;
        bench.refuses("edit", edit(path, &[("private", "x")]), "outside the workspace").await;
    }
    symlink(bench.path("new"), bench.path("workspace/dangling")).unwrap();
    for path in ["dangling", "dangling/file", "absent/../../new"] {
        bench.refuses("write", json!({"path": path, "content": "x"}), "").await;
    }
    assert!(bench.get("outside") == "private" && !bench.path("new").exists());
}

#[tokio::test]
async fn batons_own_files_are_closed_even_inside_the_workspace() {
    let mut bench = Bench::new();
    bench.reconfigure(json!({"agents": {"defaults": {"workspace": bench.root.path()}}}));
    bench.config.path = Some(bench.put("team.json", "{}"));
    bench.put("state/baton.db", "rows");
    symlink("team.json", bench.path("link")).unwrap();
    for path in ["team.json", "link", "state/baton.db", "workspace/../state/baton.db", "state/baton.json"] {
        bench.refuses("read", json!({"path": path}), "Baton's own").await;
        bench.refuses("write", json!({"path": path, "content": "x"}), "Baton's own").await;
    }
    bench.ok("write", json!({"path": "other.json", "content": "x"})).await;

    bench.reconfigure(json!({"agents": {"defaults": {"workspace": bench.path("state/workspace")}}}));
    bench.ok("write", json!({"path": "a", "content": "below the state folder"})).await;
    bench.refuses("read", json!({"path": "../baton.db"}), "forbidden").await;
}

#[tokio::test]
async fn skills_can_be_read_but_not_changed() {
    let mut bench = Bench::new();
    let skill = bench.put("state/skills/draft/SKILL.md", "Draft.");
    let outside = bench.put("home/notes", "private");
    symlink(bench.path("home"), bench.path("workspace/swapped")).unwrap();
    bench.skills = vec![bench.path("state/skills/draft"), bench.path("workspace/swapped")];
    assert_eq!(bench.ok("read", json!({"path": skill})).await, "Draft.");
    bench.refuses("write", json!({"path": skill, "content": "x"}), "forbidden").await;
    bench.refuses("read", json!({"path": outside}), "forbidden").await;
}

#[tokio::test]
async fn workspace_access_binds_the_file_tools() {
    let mut bench = Bench::new();
    let shared = bench.put("workspace/a", "shared");
    bench.sandbox = Some(Sandbox { workspace: WorkspaceAccess::ReadOnly, network: false, ..Sandbox::default() });
    assert_eq!(bench.ok("read", json!({"path": "a"})).await, "shared");
    bench.refuses("write", json!({"path": "a", "content": "x"}), "workspaceAccess").await;

    bench.sandbox = Some(Sandbox::default());
    bench.refuses("read", json!({"path": shared}), "forbidden").await;
    bench.ok("write", json!({"path": "a", "content": "mine"})).await;
    assert_eq!(
        (bench.ok("read", json!({"path": "a"})).await, bench.get("workspace/a")),
        ("mine".into(), "shared".into())
    );
    bench.session = "agent:main:other".parse().unwrap();
    bench.refuses("read", json!({"path": "a"}), "does not exist").await;
}
