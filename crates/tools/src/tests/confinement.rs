//! The default confinement. Everything that it must keep closed is a canary in the bench's own folder.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use baton_domain::policy::{Sandbox, WorkspaceAccess};
use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};
use serde_json::json;

use super::Bench;

/// A confined session, or nothing on a kernel without Landlock.
pub(super) async fn confined() -> Option<Bench> {
    let mut bench = Bench::new();
    let outcome = bench.call("exec", json!({"command": "true"})).await;
    if outcome.output.failed {
        assert!(outcome.unconfinable.is_some() && std::env::var_os("CI").is_none(), "{outcome:?}");
        eprintln!("SKIPPED: {}", outcome.output.text);
        return None;
    }
    // The new one has not yet read the user's settings.
    bench.toolbox = crate::Toolbox::default();
    bench.put("home/.gitconfig", "[user]\nname = Ada\nemail = ada@example.test\n[commit]\ngpgsign = true\n");
    Some(bench)
}

/// Runs a command that must fail, and be told both ways to get more.
pub(super) async fn denied(bench: &Bench, command: &str) {
    let output = bench.call("exec", json!({"command": command})).await.output;
    let advised = ["elevated: true", "sandbox.read"].iter().all(|way| output.text.contains(way));
    assert!(output.failed && advised && !output.text.contains("canary"), "{command}: {}", output.text);
}

/// Runs a command as the user would, to set the scene.
async fn as_user(bench: &Bench, command: &str) -> String {
    let command =
        format!("git() {{ command git -c commit.gpgsign=false \"$@\"; }}; cd {}; {command}", bench.path("").display());
    bench.ok("exec", json!({"command": command, "elevated": true})).await
}

/// Makes a system call fail for this thread and the supervisors that it starts, as a container's profile can.
fn withhold(call: libc::c_long) {
    let refuse = SeccompAction::Errno(libc::EPERM.cast_unsigned());
    let architecture = std::env::consts::ARCH.try_into().unwrap();
    let filter = SeccompFilter::new([(call, Vec::new())].into(), SeccompAction::Allow, refuse, architecture);
    seccompiler::apply_filter(&BpfProgram::try_from(filter.unwrap()).unwrap()).unwrap();
}

fn program(bench: &Bench, name: &str, script: &str) {
    fs::set_permissions(bench.put(name, format!("#!/bin/sh\n{script}\n")), fs::Permissions::from_mode(0o755)).unwrap();
}

async fn work_goes_on_and_the_home_folder_stays_closed() {
    let Some(bench) = confined().await else { return };
    program(&bench, "home/bin/mine", "echo mine");
    program(&bench, "home/.cargo/bin/tool", "echo tool");
    bench.put("home/.npmrc", "registry=https://mirror.test\n//mirror.test/:_authToken=canary\n");
    let work = "git init -q && git commit -q --allow-empty -m First && git log --format=%an && mine && cd && .cargo/bin/tool \
                && cat .npmrc && echo $BROWSER $SKILL_SETTING && mkdir .cache && touch .cache/kept $TMPDIR/kept \
                && : < /proc/self/stat <> /dev/ptmx && rm $(mktemp -p /dev/shm) && ls /etc > /dev/null";
    assert_eq!(bench.sh(work).await, "Ada\nmine\ntool\nregistry=https://mirror.test\ned on\n");
    bench.sh("cd; test -e .cache/kept -a -e $TMPDIR/kept").await;

    for name in ["home/.ssh/key", "home/notes", "home/.cargo/credentials.toml", "home/.openclaw/.env", "state/token"] {
        let file = bench.put(name, "canary").display().to_string();
        for command in [format!("cat {file}"), format!("echo x > {file}"), format!("rm {file}")] {
            denied(&bench, &command).await;
        }
    }
    let home = bench.path("home").display().to_string();
    for name in [".bashrc", ".gitconfig", "bin/ls", ".cargo/bin/tool", ".cargo/config.toml"] {
        denied(&bench, &format!("echo x >> {home}/{name}")).await;
    }
    denied(&bench, &format!("ls {home}")).await;
    denied(&bench, "cat ~/notes").await;
}

#[tokio::test]
async fn it_holds_with_whatever_the_kernel_allows() {
    work_goes_on_and_the_home_folder_stays_closed().await;
}

#[tokio::test]
async fn it_holds_without_namespaces() {
    withhold(libc::SYS_unshare);
    work_goes_on_and_the_home_folder_stays_closed().await;
}

#[tokio::test]
async fn it_holds_where_a_namespace_is_granted_and_cannot_be_used() {
    withhold(libc::SYS_mount);
    work_goes_on_and_the_home_folder_stays_closed().await;
}

#[tokio::test]
async fn namespaces_hide_processes_and_shared_memory_and_keep_modes() {
    let Some(bench) = confined().await else { return };
    if !as_user(&bench, "unshare -Urpf --mount-proc echo yes; true").await.starts_with("yes") {
        return eprintln!("SKIPPED: this machine allows no namespaces");
    }
    let shared = tempfile::NamedTempFile::new_in("/dev/shm").unwrap();
    bench.sh(&format!("test ! -e /proc/{} -a ! -e {}", std::process::id(), shared.path().display())).await;
    denied(&bench, &format!("chmod 777 {}", bench.put("home/notes", "").display())).await;
}

#[tokio::test]
async fn further_paths_open_commands_and_file_tools_but_never_batons_own_files() {
    let Some(mut bench) = confined().await else { return };
    bench.put("home/notes/a", "note");
    bench.put("home/out/b", "");
    let token = bench.put("state/token", "canary");
    let paths = json!({"read": ["~/notes"], "write": ["~/out"]});
    bench.reconfigure(json!({"agents": {"defaults": {"sandbox": paths}}}));
    bench.sh("cp ~/notes/a ~/out/a").await;
    assert_eq!(bench.ok("read", json!({"path": "~/notes/a"})).await, bench.get("home/out/a"));
    bench.ok("write", json!({"path": "~/out/b", "content": "x"})).await;
    denied(&bench, "touch ~/notes/b").await;
    bench.refuses("write", json!({"path": "~/notes/b", "content": "x"}), "sandbox.read").await;

    bench.reconfigure(json!({"agents": {"defaults": {"sandbox": {"write": [bench.root.path()]}}}}));
    bench.sh("touch ~/notes/b").await;
    assert!(bench.path("home/notes/b").exists());
    denied(&bench, &format!("cat {}", token.display())).await;
    bench.refuses("read", json!({"path": token}), "Baton's own").await;
}

#[tokio::test]
async fn a_link_that_a_command_makes_widens_no_later_command() {
    let Some(mut bench) = confined().await else { return };
    let key = bench.put("home/.ssh/key", "canary");
    let workspace = bench.path("workspace");
    let agents = json!({"main": {"sandbox": {"read": [workspace.join("docs")]}}, "coder": {}});
    bench.reconfigure(json!({"agents": {"entries": agents}}));
    // The first is on the PATH, the second under sandbox.read, and the third is the other agent's workspace.
    bench.sh("for name in bin docs coder; do ln -s ../home/.ssh $name; done").await;
    denied(&bench, &format!("cat {}", key.display())).await;
    bench.refuses("read", json!({"path": "docs/key"}), "forbidden").await;

    as_user(
        &bench,
        "git init -q other && git -C other commit -q --allow-empty -m canary && git -C other worktree add -q ../tree",
    )
    .await;
    for pointer in
        ["echo gitdir: ../other/.git >", "echo gitdir: ../other/.git/worktrees/tree >", "ln -s ../other/.git"]
    {
        bench.sh(&format!("rm -f .git; {pointer} .git")).await;
        denied(&bench, "cat ../other/.git/HEAD").await;
    }
    bench.session = "agent:coder:main".parse().unwrap();
    bench.refuses("read", json!({"path": "key"}), "by a symlink").await;
}

#[tokio::test]
async fn it_commits_from_a_subfolder_a_worktree_and_a_submodule() {
    let Some(mut bench) = confined().await else { return };
    bench.put("repo/sub/a", "");
    bench.put("repo/top", "");
    let scene = "git init -q lib && git -C lib commit -q --allow-empty -m One && cd repo && git init -q \
                 && git -c protocol.file.allow=always submodule -q add ../lib && git add . && git commit -qm One \
                 && git worktree add -q ../tree";
    as_user(&bench, scene).await;
    for folder in ["repo/sub", "tree", "tree/sub", "repo/lib"] {
        bench.reconfigure(json!({"agents": {"defaults": {"workspace": bench.path(folder)}}}));
        bench.sh("echo $PWD > new && git add -A && git commit -qm Two && test -z \"$(git status --short)\"").await;
        denied(&bench, &format!("echo x > {}", bench.path("repo/top").display())).await;
    }
}

#[tokio::test]
async fn a_repository_that_is_the_home_folder_stays_closed() {
    let Some(mut bench) = confined().await else { return };
    bench.put("home/project/a", "");
    as_user(&bench, "git init -q home").await;
    bench.reconfigure(json!({"agents": {"defaults": {"workspace": "~/project"}}}));
    denied(&bench, "cat ../.git/HEAD").await;
}

#[tokio::test]
async fn what_a_command_leaves_for_git_to_run_is_taken_back() {
    withhold(libc::SYS_unshare);
    let Some(bench) = confined().await else { return };
    as_user(&bench, "cd workspace && git init -q && git config alias.mine '!true'").await;
    program(&bench, "workspace/.git/hooks/post-commit", "true");
    let told = bench
        .sh("git remote add origin ../remote && git config core.fsmonitor 'touch ran' && touch .git/config.lock \
             && cp .git/hooks/post-commit .git/hooks/pre-commit")
        .await;
    assert!(told.contains("core.fsmonitor") && told.contains("pre-commit.disabled"), "{told}");
    let config = bench.get("workspace/.git/config");
    assert!(config.contains("origin") && config.contains("mine") && !config.contains("fsmonitor"), "{config}");
    let hooks = ["pre-commit", "post-commit"].map(|hook| bench.path("workspace/.git/hooks").join(hook).exists());
    assert_eq!(hooks, [false, true]);

    symlink(".git/hooks", bench.path("workspace/link")).unwrap();
    for path in [".git/config", "link/pre-push", "sub/.git"] {
        bench.refuses("write", json!({"path": path, "content": "x"}), "what git runs").await;
    }
}

/// Makes a call that must be handed back for approval, or refused in a sandbox, with `remedy` in the reason.
async fn cannot_be_confined(bench: &mut Bench, remedy: &str) {
    let reason = bench.call("exec", json!({"command": "echo > ran"})).await.unconfinable.unwrap();
    assert!(reason.contains(remedy) && reason.contains("sandbox.mode"), "{reason}");
    bench.sandbox = Some(Sandbox { workspace: WorkspaceAccess::ReadWrite, ..Sandbox::default() });
    let outcome = bench.call("exec", json!({"command": "echo > ran"})).await;
    assert!(outcome.unconfinable.is_none() && outcome.output.text.contains(remedy), "{outcome:?}");
    bench.sandbox = None;
    bench.ok("exec", json!({"command": "test ! -e ran", "elevated": true})).await;
}

#[tokio::test]
async fn a_workspace_that_holds_what_must_stay_closed_cannot_be_confined() {
    let mut bench = Bench::new();
    bench.config.path = Some(bench.put("workspace/baton.json", "{}"));
    cannot_be_confined(&mut bench, "move it out").await;

    bench.put("home/.ssh/key", "canary");
    bench.reconfigure(json!({"agents": {"defaults": {"workspace": "~"}}}));
    cannot_be_confined(&mut bench, "work in a folder below").await;
    bench.refuses("read", json!({"path": ".ssh/key"}), "forbidden").await;
    bench.refuses("write", json!({"path": ".bashrc", "content": "x"}), "forbidden").await;
    bench.ok("write", json!({"path": "notes.md", "content": "x"})).await;
}

#[tokio::test]
async fn without_landlock_no_command_runs_unasked() {
    withhold(libc::SYS_landlock_create_ruleset);
    cannot_be_confined(&mut Bench::new(), "Linux 6.2 or later with Landlock").await;
}
