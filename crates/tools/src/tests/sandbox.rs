use std::net::{TcpListener, UdpSocket};
use std::path::Path;

use baton_domain::policy::{Sandbox, WorkspaceAccess};
use serde_json::json;

use super::Bench;

/// A sandboxed session, or nothing on a kernel without Landlock, where the command must have been refused.
async fn sandboxed(workspace: WorkspaceAccess, network: bool) -> Option<Bench> {
    let mut bench = Bench::new();
    bench.sandbox = Some(Sandbox { workspace, network, ..Sandbox::default() });
    let output = bench.call("exec", json!({"command": "true"})).await.output;
    if output.failed {
        assert!(output.text.contains("cannot be enforced") && std::env::var_os("CI").is_none(), "{}", output.text);
        eprintln!("SKIPPED: {}", output.text);
    }
    (!output.failed).then_some(bench)
}

async fn denied(bench: &Bench, command: &str) {
    bench.refuses("exec", json!({"command": command}), "Permission denied").await;
}

#[tokio::test]
async fn it_sees_the_workspace_skills_and_programs_and_nothing_else() {
    let Some(mut bench) = sandboxed(WorkspaceAccess::ReadWrite, false).await else { return };
    bench.put("outside", "private");
    bench.put("state/token", "private");
    bench.put("skill/SKILL.md", "skill\n");
    bench.skills = vec![bench.path("skill")];
    let work = "mkdir d; echo 'cat ../skill/SKILL.md' > d/s; mv d/s s; chmod +x s; ./s 2>/dev/null";
    assert_eq!(bench.sh(work).await, "skill\n");
    for command in [
        "cat ../outside",
        "cat ../state/token",
        "ls ..",
        "ln -s ../outside link; cat link",
        "echo x > ../outside",
        "echo x > ../new",
        "rm ../outside",
        "echo x > ../skill/SKILL.md",
        &format!("cat /proc/{}/cmdline", std::process::id()),
    ] {
        denied(&bench, command).await;
    }
    bench.refuses("exec", json!({"command": "ln ../outside hard"}), "").await;
    assert_eq!(bench.get("outside"), "private");
}

#[tokio::test]
async fn it_has_a_temporary_folder_of_its_own_and_few_variables() {
    let Some(bench) = sandboxed(WorkspaceAccess::ReadWrite, false).await else { return };
    let file = bench.sh("printf %s $(mktemp)").await;
    assert!(file.contains("baton-") && !Path::new(&file).parent().unwrap().exists(), "{file}");
    assert_eq!(bench.sh("echo $EDITOR$SKILL_SETTING").await, "\n");
}

#[tokio::test]
async fn workspace_access_binds_commands() {
    let Some(mut bench) = sandboxed(WorkspaceAccess::ReadOnly, false).await else { return };
    let shared = bench.put("workspace/a", "shared");
    assert_eq!(bench.sh("cat a").await, "shared");
    denied(&bench, "echo x > a").await;

    bench.sandbox = Some(Sandbox::default());
    denied(&bench, &format!("cat {}", shared.display())).await;
    bench.sh("printf mine > a").await;
    assert_eq!(bench.ok("read", json!({"path": "a"})).await, "mine");
}

#[tokio::test]
async fn the_network_is_off_unless_it_is_granted() {
    let Some(mut bench) = sandboxed(WorkspaceAccess::ReadWrite, false).await else { return };
    let (tcp, udp) = (TcpListener::bind("127.0.0.1:0").unwrap(), UdpSocket::bind("127.0.0.1:0").unwrap());
    let commands = [("tcp", tcp.local_addr()), ("udp", udp.local_addr())]
        .map(|(kind, address)| format!("echo hello > /dev/{kind}/127.0.0.1/{}", address.unwrap().port()));
    for command in &commands {
        bench.refuses("exec", json!({"command": command}), "not permitted").await;
    }
    bench.sandbox = Some(Sandbox { workspace: WorkspaceAccess::ReadWrite, network: true, ..Sandbox::default() });
    for command in &commands {
        bench.sh(command).await;
    }
    assert!(tcp.accept().is_ok() && udp.recv(&mut [0; 16]).unwrap() == 6);
}

#[tokio::test]
async fn unix_sockets_stay_closed_with_the_network_on() {
    let Some(mut bench) = sandboxed(WorkspaceAccess::ReadWrite, true).await else { return };
    let _listener = std::os::unix::net::UnixListener::bind(bench.path("socket")).unwrap();
    let connect =
        r#"perl -MSocket -e 'socket(S, AF_UNIX, SOCK_STREAM, 0) && connect(S, sockaddr_un("../socket")) or die $!'"#;
    bench.refuses("exec", json!({"command": connect}), "not permitted").await;
    bench.sandbox = None;
    bench.sh(connect).await;
}

#[tokio::test]
async fn a_workspace_that_holds_batons_own_files_cannot_be_sandboxed() {
    let mut bench = Bench::new();
    bench.sandbox = Some(Sandbox { workspace: WorkspaceAccess::ReadWrite, network: false, ..Sandbox::default() });
    bench.config.path = Some(bench.put("workspace/baton.json", "{}"));
    bench.refuses("exec", json!({"command": "touch ran"}), "must move one of them").await;
    assert!(!bench.path("workspace/ran").exists());
}

/// A container's seccomp profile can hide Landlock. The same is done here to the thread that starts the supervisor.
#[tokio::test]
async fn without_landlock_the_command_does_not_run() {
    use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};
    let calls = [(libc::SYS_landlock_create_ruleset, Vec::new())].into();
    let absent = SeccompAction::Errno(libc::ENOSYS.cast_unsigned());
    let filter = SeccompFilter::new(calls, SeccompAction::Allow, absent, std::env::consts::ARCH.try_into().unwrap());
    seccompiler::apply_filter(&BpfProgram::try_from(filter.unwrap()).unwrap()).unwrap();

    let mut bench = Bench::new();
    bench.sandbox = Some(Sandbox { workspace: WorkspaceAccess::ReadWrite, network: true, ..Sandbox::default() });
    bench.refuses("exec", json!({"command": "touch ran"}), "needs Linux 6.2 or later with Landlock").await;
    assert!(!bench.path("workspace/ran").exists());
}
