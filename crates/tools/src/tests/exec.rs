use baton_domain::policy::{ExecPolicy, ExecSecurity, ExecVerdict};
use serde_json::json;

use super::{Bench, KEY, until, until_gone};

/// Starts a child in the shell's process group and one in its own, and notes their ids.
const FAMILY: &str = "sleep 600 & a=$!; set -m; sleep 600 & echo $a $! $$ > ids.tmp; set +m; mv ids.tmp ids";

#[tokio::test]
async fn a_command_gives_its_output_in_order_and_its_exit_code() {
    let bench = Bench::unconfined();
    bench.put("workspace/sub/here", "found\n");
    let command = "cat here -; echo $N$WORD >&2; echo last > /dev/stdout; exit 3";
    let outcome =
        bench.call("exec", json!({"command": command, "workdir": "sub", "env": {"N": 1, "WORD": "$(x)"}})).await;
    assert_eq!(outcome.output.text, "found\n1$(x)\nlast\n\n[exit code 3]");
    assert_eq!((outcome.exit_code, outcome.output.failed), (Some(3), true));
    assert_eq!(bench.call("exec", json!({"command": "kill -9 0"})).await.exit_code, Some(137));
}

#[tokio::test]
async fn a_command_that_cannot_start_says_why() {
    let bench = Bench::unconfined();
    bench.refuses("exec", json!({"command": " "}), "`command` is required").await;
    bench.refuses("exec", json!({"command": "true", "workdir": "absent"}), "is not a folder").await;
    bench.refuses("exec", json!({"command": "true", "env": {"A=B": "c"}}), "not the name of a variable").await;
    bench.refuses("exec", json!({"command": "echo \0"}), "did not run").await;
    let outcome = bench.call("exec", json!({"command": "#".repeat(4 << 20)})).await;
    assert!(outcome.output.text.contains("write it to a file"), "{outcome:?}");
}

#[tokio::test]
async fn secrets_reach_neither_the_command_nor_the_model() {
    let bench = Bench::unconfined();
    bench.sh("env > seen").await;
    let seen = bench.get("workspace/seen");
    assert!(seen.contains("BROWSER=ed") && seen.contains("SKILL_SETTING=on"), "{seen}");
    assert!(!seen.contains(KEY) && !seen.contains("BATON_RUNNER_TOKEN"), "{seen}");
    bench.put("workspace/.env", format!("KEY={KEY}"));
    assert_eq!(bench.sh("cat .env").await, "KEY=[redacted]");
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_command_cannot_open_its_runners_environment_or_memory() {
    crate::sandbox::hide_process();
    let bench = Bench::unconfined();
    for entry in ["environ", "mem"] {
        bench.refuses("exec", json!({"command": format!(": < /proc/{}/{entry}", std::process::id())}), "denied").await;
    }
}

#[tokio::test]
async fn the_first_and_last_mebibyte_of_any_bytes_are_kept() {
    let bench = Bench::unconfined();
    let text = bench.sh(r"printf first; head -c 50000000 /dev/zero; printf 'last\377'").await;
    assert!(text.starts_with("first\0") && text.ends_with("\0last\u{fffd}"));
    assert!(text.contains(&format!("[{} bytes of output left out]", 50_000_010 - (2 << 20))));
    assert!(text.len() < (2 << 20) + 100);
    assert_eq!(bench.sh("yes 中 | tr -d '\\n' | head -c 1500000").await, "中".repeat(500_000));
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn background_processes_neither_hold_the_call_nor_outlive_it() {
    let bench = Bench::unconfined();
    assert!(bench.sh(FAMILY).await.contains("Background processes were stopped"));
    until_gone(&bench.get("workspace/ids")).await;
}

#[tokio::test]
async fn a_timeout_kills_the_command_and_keeps_its_output() {
    let bench = Bench::unconfined();
    let arguments =
        |seconds| json!({"command": "echo $$ > id; echo so far; exec sleep 600", "timeoutSeconds": seconds});
    // On a loaded machine the limit may pass before the shell has started.
    for seconds in [0.5, 5.0, 50.0] {
        let outcome = bench.call("exec", arguments(seconds)).await;
        assert!(outcome.exit_code.is_none() && outcome.output.text.contains(r#""status":"timeout""#), "{outcome:?}");
        if outcome.output.text.contains("so far") {
            return until_gone(&bench.get("workspace/id")).await;
        }
    }
    panic!("the output was lost");
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn dropping_the_call_kills_everything_that_it_started() {
    let bench = Bench::unconfined();
    let command = format!("trap '' TERM HUP; {FAMILY}; wait");
    tokio::select! {
        text = bench.sh(&command) => panic!("the command ended: {text}"),
        () = until("the command to start", async || bench.path("workspace/ids").exists()) => {}
    }
    until_gone(&bench.get("workspace/ids")).await;
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_command_that_is_stopped_may_clean_up_even_outside_its_group() {
    let tidy = |name| format!("trap 'sleep 0.2; echo tidy > {name}; exit' TERM; touch {name}.ready; sleep 600 & wait");
    for bench in [Bench::unconfined(), Bench::new()] {
        let command = format!("setsid bash -c \"{}\" & {}", tidy("daemon"), tidy("shell"));
        let ready =
            async || ["daemon", "shell"].iter().all(|name| bench.path(&format!("workspace/{name}.ready")).exists());
        tokio::select! {
            outcome = bench.call("exec", json!({"command": command})) => {
                assert!(outcome.unconfinable.is_some() && std::env::var_os("CI").is_none(), "{outcome:?}");
                return eprintln!("SKIPPED: {outcome:?}");
            }
            () = until("the command to start", ready) => {}
        }
        until("both to tidy up", async || {
            bench.get("workspace/daemon") + &bench.get("workspace/shell") == "tidy\ntidy\n"
        })
        .await;
    }
}

/// Whether any thread of a process still runs. One that has ended stays listed until it is reaped.
#[cfg(target_os = "linux")]
fn is_living(id: &str) -> bool {
    let field = |name: &str| {
        let status = std::fs::read_to_string(format!("/proc/{id}/status")).ok()?;
        Some(status.split_once(name)?.1.split_whitespace().next()?.to_owned())
    };
    field("State:").is_some_and(|state| state != "Z") || field("Threads:").is_some_and(|threads| threads != "1")
}

/// The living processes that this thread has started.
#[cfg(target_os = "linux")]
fn living_children() -> Vec<String> {
    let children = std::fs::read_to_string("/proc/thread-self/children").unwrap();
    children.split_whitespace().filter(|id| is_living(id)).map(str::to_owned).collect()
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn one_supervisor_waits_for_the_next_command_which_runs_once_even_if_that_was_killed() {
    let bench = Bench::unconfined();
    let spare = async || {
        let mut living = Vec::new();
        until("all but the spare to end", async || {
            living = living_children();
            living.len() == 1
        })
        .await;
        living.remove(0)
    };
    futures::future::join_all([(); 4].map(|()| bench.sh("true"))).await;
    assert_eq!(spare().await, bench.sh("echo -n $PPID").await);

    let killed = spare().await;
    let id = rustix::process::Pid::from_raw(killed.parse().unwrap()).unwrap();
    rustix::process::kill_process(id, rustix::process::Signal::KILL).unwrap();
    until("the spare to die", async || !is_living(&killed)).await;
    assert_eq!(bench.sh("echo ran >> log; cat log").await, "ran\n");

    let last = spare().await;
    drop(bench);
    until_gone(&last).await;
}

/// The allowlist judges words. The real shell must find the same ones, and nothing else to do.
#[tokio::test]
async fn the_shell_reads_an_allowlisted_command_as_the_allowlist_did() {
    let policy = ExecPolicy { security: ExecSecurity::Allowlist, allowlist: vec!["show".into()], ..Default::default() };
    let alphabet: Vec<_> = "''''\"\"\"\"   aa中=:~#$`\\;&|<>(){},*?[]!%^\n".chars().collect();
    let mut random = fastrand::Rng::with_seed(7);
    let mut command =
        || format!("show {}", (0..random.usize(..9)).filter_map(|_| random.choice(&alphabet)).collect::<String>());
    let listed =
        std::iter::repeat_with(&mut command).filter(|command| policy.judge(command, false) == ExecVerdict::Run);
    let commands: Vec<_> = listed.take(3000).collect();

    let show = r#"show() { for word; do printf '[%s]' "$word"; done; echo; }"#;
    let bench = Bench::unconfined();
    bench.put("workspace/a", "for a glob to find");
    let printed = bench.sh(&format!("{show}\n{}", commands.join("\n"))).await;
    assert_eq!(printed.lines().count(), commands.len());
    for (command, line) in commands.iter().zip(printed.lines()) {
        let words: String = shlex::split(command).unwrap()[1..].iter().map(|word| format!("[{word}]")).collect();
        assert_eq!(line, words, "{command}");
    }
}
