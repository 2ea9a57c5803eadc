//! A child's own worktree and branch.

use baton_testkit::world::until;

use super::*;

fn branches(world: &World) -> Vec<String> {
    git(world, "branch --list baton/* --format=%(refname:short)").lines().map(str::to_owned).collect()
}

async fn is_cleared_away(world: &World) {
    until("the worktree's removal", || !world.path("main/.baton-work").exists()).await;
    assert_eq!(git(world, "worktree list").lines().count(), 1);
}

#[tokio::test]
async fn a_child_cannot_touch_the_main_checkout_and_its_branch_outlives_its_folder() {
    let world = World::new().await;
    begin_repository(&world);
    let draft = world.write("main/app.txt", "uncommitted\n");
    let stray = Reply::call("write", json!({"path": draft, "content": "lost"}));
    let work = exec(&format!("echo lost > {}; git checkout -qb other; echo mine >> app.txt", draft.display()));
    world.model.script("a", [stray, work, refuse()]);
    world.up().await;
    let child = child_with(&world, json!({"worktree": true, "label": "Fix it!", "cleanup": "delete"})).await;

    let receipt = child.receipt.unwrap();
    assert!(receipt.branch.starts_with("baton/fix-it-") && receipt.files == ["app.txt"], "{receipt:?}");
    assert_has(world.model.prompts("a")[0].text(), &["lacks the uncommitted changes"]);
    is_cleared_away(&world).await;
    assert_eq!(git(&world, &format!("show {}:app.txt", receipt.branch)), "start\nmine\n");
    assert_eq!(world.read("main/app.txt"), "uncommitted\n");
    assert_has(world.run(&["runs", "diff"]).await.stdout, &["+mine"]);

    world.model.script("a", [exec("echo more >> app.txt"), say("Done.")]);
    assert_eq!(world.run(&["runs", "resume", &child.run_id]).await.code, Some(0));
    assert_eq!(git(&world, &format!("show {}:app.txt", receipt.branch)), "start\nmine\nmore\n");
}

#[tokio::test]
async fn a_child_that_changed_nothing_leaves_nothing() {
    let world = World::new().await;
    begin_repository(&world);
    world.model.script("a", [say("Nothing to do.")]);
    world.up().await;
    assert_eq!(child_with(&world, json!({"worktree": true, "cleanup": "delete"})).await.receipt, None);
    is_cleared_away(&world).await;
    assert_eq!(branches(&world), [""; 0]);
}

#[tokio::test]
async fn a_worktree_needs_a_repository_with_a_commit() {
    let world = World::new().await;
    world.write("main/app.txt", "");
    world.up().await;
    assert_has(child_with(&world, json!({"worktree": true})).await.error, &["needs a git repository"]);
    git(&world, "init --quiet");
    assert_has(child_with(&world, json!({"worktree": true, "finally": ["touch ran"]})).await.error, &["commit first"]);
    assert!(!world.path("main/.baton-work").exists() && !world.path("main/ran").exists());
}

#[tokio::test]
async fn a_child_that_removes_its_git_file_commits_nothing_of_the_users() {
    let world = World::new().await;
    begin_repository(&world);
    world.write("main/draft.txt", "mine");
    world.model.script("a", [exec("rm .git; echo kept > new.txt"), say("Done.")]);
    world.up().await;
    let branch = child_with(&world, json!({"worktree": true})).await.receipt.unwrap().branch;
    assert_eq!(git(&world, &format!("show {branch}:new.txt")), "kept\n");
    assert_eq!(
        (git(&world, "status --porcelain").as_str(), git(&world, "log --oneline").lines().count()),
        ("?? draft.txt\n", 1)
    );
}

/// A filter that git runs for each file holds up the checkout, and then the commit, until the process is killed.
#[tokio::test]
async fn a_crash_in_the_checkout_and_another_in_the_commit_lose_nothing() {
    let world = World::new().await;
    world.write("main/.gitattributes", "app.txt filter=slow\n");
    begin_repository(&world);
    for step in ["smudge", "clean"] {
        let (mark, script) = (world.path(format!("main/.git/{step}")), world.path(format!("main/.git/{step}.sh")));
        // The first clean that sees the child's words is the commit's.
        let is_due = if step == "clean" { "echo \"$text\" | grep -q mine" } else { "true" };
        let hold = format!(
            "text=$(cat); if {is_due} && [ ! -e {0} ]; then touch {0}; sleep 280; fi; echo \"$text\"",
            mark.display()
        );
        std::fs::write(&script, hold).unwrap();
        git(&world, &format!("config filter.slow.{step} sh\t{}", script.display()));
    }
    world.model.script("a", [exec("echo mine >> app.txt"), say("Done.")]);
    let baton = world.up().await;
    let child =
        world.client.invoke("sessions_spawn", json!({"task": "Work.", "model": "mock/a", "worktree": true})).await;
    for mark in ["main/.git/smudge", "main/.git/clean"] {
        until(mark, || world.path(mark).exists()).await;
        baton.restart().await;
    }
    let receipt = ended(&world, child["runId"].as_str().unwrap()).await.receipt.unwrap();
    assert_eq!((receipt.files, receipt.interrupted.len()), (vec!["app.txt".to_owned()], 0));
    assert_eq!(git(&world, &format!("show {}:app.txt", receipt.branch)), "start\nmine\n");
}

#[tokio::test]
async fn the_example_merges_three_verified_fixes_through_one_conflict() {
    let world = World::new().await;
    let example = in_repository("examples/coders");
    assert!(
        Command::new("cp").arg("-r").arg(example.join("project/.")).arg(world.path("main")).status().unwrap().success()
    );
    world.write("home/.gitconfig", "[user]\nname = t\nemail = t@example.com\n");
    begin_repository(&world);
    assert_eq!(
        world
            .run(&["check", "--config", example.join("baton.json").to_str().unwrap(), "--json"])
            .await
            .stdout
            .matches("\"error\"")
            .count(),
        0
    );

    let fixes = [
        ("a", "greeting", "s/Helo/Hello/ greet.sh"),
        ("b", "total", "s/+/*/ receipt.sh"),
        ("c", "currency", "s/USD/EUR/ receipt.sh"),
    ];
    let spawns = fixes.map(|(model, name, fix)| {
        let (script, file) = fix.split_once(' ').unwrap();
        world.model.script(model, [say("It passes."), exec(&format!("sed -i '{script}' {file}")), say("Fixed.")]);
        let verify = ["git diff --quiet HEAD -- check.sh".to_owned(), format!("sh check.sh {name}")];
        ("sessions_spawn", json!({"label": name, "task": "Fix.", "model": format!("mock/{model}"), "worktree": true, "verify": verify}))
    });
    world.model.on("main", move |prompt| {
        let news = prompt.fresh_text();
        let branches = news.split([' ', ';']).filter(|word| word.starts_with("baton/"));
        match prompt.replies() {
            0 => Reply::calls(spawns.clone()),
            1 => say("Started."),
            2 => Reply::calls(branches.map(|branch| ("exec", json!({"command": format!("git merge --no-edit {branch}")})))),
            3 => exec("git checkout -q --ours receipt.sh && sed -i s/USD/EUR/ receipt.sh && git commit -qa --no-edit && sh check.sh"),
            _ => say(news),
        }
    });
    world.up().await;
    assert_eq!(world.client.ask("/fix-all").await.trim(), "passed");
    let prompts = world.model.prompts("main");
    assert_has(prompts[0].text(), &["`worktree`: `true`"]);
    assert_eq!(
        [(2, "verify passed"), (3, "CONFLICT")].map(|(at, words)| prompts[at].fresh_text().matches(words).count()),
        [3, 1]
    );
    assert_eq!((git(&world, "status --porcelain").as_str(), git(&world, "branch --no-merged").as_str()), ("", ""));
}
