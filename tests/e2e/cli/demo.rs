//! The demo behind `make run`.

use std::process::{Command, Stdio};

use baton_testkit::world::{Outcome, World, binary};

use crate::script::assert_has;

#[tokio::test]
async fn the_demo_reports_what_is_really_in_the_repository() {
    let world = World::new().await;
    world.write("main/notes.zig", "");
    let git = |arguments: &[&str]| {
        let mut git = Command::new("git");
        git.current_dir(world.path("main")).env("HOME", world.path("home")).args([
            "-c",
            "user.name=t",
            "-c",
            "user.email=t@example.com",
        ]);
        assert!(git.args(arguments).output().unwrap().status.success());
    };
    git(&["init"]);
    git(&["add", "."]);
    git(&["commit", "--message", "Fix the login race"]);

    let mut demo = tokio::process::Command::new(binary().with_file_name("baton-demo"));
    demo.env_clear().env("PATH", std::env::var("PATH").unwrap()).env("HOME", world.path("home"));
    demo.current_dir(world.path("main")).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
    let outcome = Outcome::of(demo.spawn().expect("baton-demo beside baton; run `cargo build` first")).await;
    assert_eq!(outcome.code, Some(0), "{outcome:?}");
    let parts =
        ["scripted stand-in", "Fix the login race", "woken once, with 5 results", "- Files by kind: 1 zig", "try next"];
    assert_has(&outcome.stdout, &parts);
    assert_has(
        &outcome.stdout,
        &["is sent back: $ test -s", "verify passed", "counter ended short", "Counted: 1 authors, 0 merges, 0 tags."],
    );
    assert_eq!(outcome.stdout.matches("runs: git rev-list --merges").count(), 1);
}
