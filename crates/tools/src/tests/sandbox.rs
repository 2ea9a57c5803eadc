use std::net::{TcpListener, UdpSocket};

use baton_domain::policy::{Sandbox, SandboxPolicy, WorkspaceAccess};
use serde_json::json;

use super::Bench;
use super::confinement::{confined, denied};

async fn sandboxed(workspace: WorkspaceAccess, network: bool) -> Option<Bench> {
    let mut bench = confined().await?;
    bench.sandbox = Some(Sandbox { workspace, network, ..Sandbox::default() });
    Some(bench)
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
    ] {
        denied(&bench, command).await;
    }
    bench.refuses("exec", json!({"command": format!("cat /proc/{}/cmdline", std::process::id())}), "").await;
    bench.refuses("exec", json!({"command": "ln ../outside hard"}), "").await;
    assert_eq!(bench.get("outside"), "private");
}

#[tokio::test]
async fn it_has_few_variables_and_shares_no_cache_with_a_confined_session() {
    let Some(mut bench) = sandboxed(WorkspaceAccess::ReadWrite, false).await else { return };
    assert_eq!(bench.sh("echo $BROWSER$SKILL_SETTING").await, "\n");
    bench.sh("cd; touch cached $TMPDIR/scratch").await;
    bench.sh("cd; test -e cached -a -e $TMPDIR/scratch").await;
    bench.sandbox = None;
    bench.sh("cd; test ! -e cached -a ! -e $TMPDIR/scratch").await;
}

#[tokio::test]
async fn a_guests_sessions_share_a_folder_and_get_nothing_of_the_users() {
    let Some(mut bench) = confined().await else { return };
    let granted = bench.put("granted/a", "canary");
    bench.put("home/.gitconfig", "[user]\nname = canary\n");
    bench.reconfigure(json!({"agents": {"defaults": {"sandbox": {"read": [bench.path("granted")]}}}}));
    let guest = SandboxPolicy::default().for_guest();
    bench.sandbox = Some(guest);
    denied(&bench, &format!("cat {}", granted.display())).await;
    bench.refuses("read", json!({"path": granted}), "forbidden").await;
    assert_eq!(bench.sh("echo mine > a; git config user.name; echo $BROWSER").await, "\n");

    bench.sandbox = Some(guest.handed_down_by(&bench.session));
    bench.session = "agent:main:child".parse().unwrap();
    assert_eq!(bench.sh("cat a").await, "mine\n");
    bench.sandbox = Some(guest);
    bench.refuses("read", json!({"path": "a"}), "does not exist").await;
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
    denied(&bench, connect).await;
    bench.sandbox = None;
    denied(&bench, connect).await;
    bench.ok("exec", json!({"command": connect, "elevated": true})).await;
}
