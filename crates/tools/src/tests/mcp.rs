use baton_testkit::mcp::{McpServer, Revision};
use serde_json::{Value, json};

use super::{Bench, KEY, until, until_gone};

/// A stdio server that notes its id, its environment and every message in its folder.
const SERVER: &str = r#"
echo $$ > id; env > env
[ -e broken ] && { echo 'the licence has expired' >&2; exit 1; }
while read -r line; do
  echo "$line" >> heard
  id=${line#*\"id\":}; id=${id%%[,\}]*}
  answer() { echo '{"jsonrpc":"2.0","id":'"$id"',"result":'"$1"'}'; }
  tool() { echo '{"name":"'"$1"'","inputSchema":{"type":"object"}}'; }
  case $line in
    *'"initialize"'*) answer '{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"s","version":"1"}}';;
    *'"tools/list"'*) answer '{"tools":['"$(tool hang),$(tool greet),$(tool crash),$(tool learn)$learnt"']}';;
    *'"greet"'*) answer '{"content":[{"type":"text","text":"hello '"$WHO"'"}]}';;
    *'"learn"'*) learnt=,$(tool new); answer '{"content":[],"isError":true}'
                 echo '{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}';;
    *'"crash"'*) exit 1;;
  esac
done
echo closing; sleep 0.2; echo input >> saved
[ -e deaf ] || exit
trap 'sleep 0.2; echo signal >> saved' TERM
while :; do sleep 1; done
"#;

fn configure(bench: &mut Bench, mut server: Value) {
    server["command"] = json!("sh");
    server["args"] = json!([bench.put("server.sh", SERVER)]);
    server["cwd"] = json!(bench.root.path());
    bench.reconfigure(json!({"mcp": {"servers": {"kit": server}}}));
}

async fn offered(bench: &Bench) -> Vec<String> {
    let names = bench.toolbox.definitions(&bench.config).await.into_iter().map(|tool| tool.name);
    names.filter(|name| name.contains("__")).collect()
}

#[tokio::test]
async fn a_stdio_server_starts_on_first_use_and_follows_the_config() {
    let mut bench = Bench::new();
    configure(&mut bench, json!({"env": {"WHO": "world"}}));
    bench.sh("true").await;
    assert!(!bench.path("id").exists());
    assert_eq!(bench.ok("kit__greet", json!({"empty": ""})).await, "hello world");
    assert_eq!(offered(&bench).await, ["kit__crash", "kit__greet", "kit__hang", "kit__learn"]);
    assert!(bench.get("heard").contains(r#"{"empty":""}"#) && !bench.get("env").contains(KEY));
    bench.refuses("kit__absent", json!({}), "no tool named").await;

    let first = bench.get("id");
    configure(&mut bench, json!({"env": {"WHO": "again"}, "toolFilter": {"include": ["greet"]}}));
    until("the new tools", async || offered(&bench).await == ["kit__greet"]).await;
    assert_eq!(bench.ok("kit__greet", json!({})).await, "hello again");
    bench.refuses("kit__crash", json!({}), "no tool named").await;

    bench.reconfigure(json!({}));
    assert!(offered(&bench).await.is_empty());
    until_gone(&(first + &bench.get("id"))).await;
}

#[tokio::test]
async fn a_stdio_server_gets_a_closed_input_then_sigterm_then_sigkill() {
    for (stays, saved) in [(false, "input\n"), (true, "input\nsignal\n")] {
        let mut bench = Bench::new();
        configure(&mut bench, json!({}));
        if stays {
            bench.put("deaf", "");
        }
        bench.ok("kit__greet", json!({})).await;
        bench.toolbox.stop_servers().await;
        assert_eq!(bench.get("saved"), saved);
        until_gone(&bench.get("id")).await;
    }
}

#[tokio::test]
async fn a_changed_server_starts_when_its_predecessor_has_saved() {
    let mut bench = Bench::new();
    configure(&mut bench, json!({}));
    offered(&bench).await;
    configure(&mut bench, json!({"env": {"WHO": "again"}}));
    offered(&bench).await;
    assert_eq!(bench.ok("kit__greet", json!({})).await, "hello again");
    assert_eq!(bench.get("saved"), "input\n");
}

#[tokio::test]
async fn a_server_that_fails_is_reported_and_tried_again() {
    let mut bench = Bench::new();
    configure(&mut bench, json!({}));
    let broken = bench.put("broken", "");
    assert!(offered(&bench).await.is_empty());
    bench.refuses("kit__greet", json!({}), "the licence has expired").await;

    std::fs::remove_file(broken).unwrap();
    bench.refuses("kit__crash", json!({}), "outcome is unknown").await;
    assert_eq!(offered(&bench).await.len(), 4);
    assert_eq!(bench.ok("kit__greet", json!({})).await, "hello ");
}

#[tokio::test]
async fn a_call_that_hangs_times_out_and_is_cancelled() {
    let mut bench = Bench::new();
    configure(&mut bench, json!({"timeoutSeconds": 1}));
    bench.refuses("kit__hang", json!({}), "did not answer within 1s").await;
    until("the cancellation", async || bench.get("heard").contains("notifications/cancelled")).await;
}

#[tokio::test]
async fn a_changed_tool_list_is_picked_up() {
    let mut bench = Bench::new();
    configure(&mut bench, json!({}));
    bench.refuses("kit__learn", json!({}), "(no output)").await;
    until("the new tool", async || offered(&bench).await.contains(&"kit__new".to_owned())).await;
}

#[tokio::test]
async fn servers_that_never_answer_do_not_stop_a_turn() {
    let servers = json!({"mute": {"command": "sleep", "args": ["600"]}, "absent": {"command": "/no/such/program"}});
    let bench = Bench::with(json!({"mcp": {"servers": servers}}));
    bench.refuses("absent__tool", json!({}), "cannot run `/no/such/program`").await;
    tokio::time::pause();
    let began = tokio::time::Instant::now();
    for _ in 0..3 {
        assert_eq!(bench.toolbox.definitions(&bench.config).await.len(), 0);
    }
    assert_eq!(began.elapsed().as_secs(), 10, "only the first turn waits");
}

const LONG_LIVED: Revision = Revision::Stateless { ttl_ms: 3_600_000 };
const REVISIONS: [Revision; 3] = [Revision::Sse, Revision::Streamable, LONG_LIVED];

fn with_server(entry: Value) -> Bench {
    Bench::with(json!({"mcp": {"servers": {"kit": entry}}}))
}

async fn assert_echoes(bench: &Bench) {
    assert_eq!(bench.ok("kit__echo", json!({"n": 1})).await, "Done.\n{\"n\":1}");
}

#[tokio::test]
async fn http_servers_of_every_revision_are_called_with_their_headers_whatever_transport_is_named() {
    for revision in REVISIONS {
        let server = McpServer::start(revision).await.unwrap();
        let mut entry = server.entry();
        assert_echoes(&with_server(entry.clone())).await;
        entry["transport"] = "sse".into();
        assert_echoes(&with_server(entry)).await;

        let keyless = with_server(json!({"url": server.url() + "?key=hidden"}));
        let refusal = keyless.call("kit__echo", json!({})).await.output.text;
        assert!(refusal.contains("401") && !refusal.contains("hidden"), "{refusal}");
    }
}

#[tokio::test]
async fn a_redirect_is_followed_within_its_origin_and_never_beyond() {
    for revision in REVISIONS {
        let (server, other) = (McpServer::start(revision).await.unwrap(), McpServer::start(revision).await.unwrap());
        let mut entry = server.entry();
        for status in [301, 302, 307, 308] {
            entry["url"] = server.redirect(status, "/mcp").into();
            assert_echoes(&with_server(entry.clone())).await;
        }
        entry["url"] = server.redirect(307, &other.url()).into();
        with_server(entry).refuses("kit__echo", json!({}), "another origin").await;
        assert_eq!(other.heard("initialize") + other.heard("server/discover"), 0);
    }
}

#[tokio::test]
async fn a_list_is_read_again_when_it_has_expired_or_changed_and_not_before() {
    for revision in [Revision::Sse, Revision::Stateless { ttl_ms: 0 }, LONG_LIVED] {
        let server = McpServer::start(revision).await.unwrap();
        let bench = with_server(server.entry());
        assert_eq!(offered(&bench).await, ["kit__echo"]);
        if revision == (Revision::Stateless { ttl_ms: 0 }) {
            until("the subscription", async || server.heard("subscriptions/listen") == 1).await;
            server.cut_streams();
        }
        server.add_tool(json!({"name": "new", "inputSchema": {}}));
        until("the new tool", async || offered(&bench).await == ["kit__echo", "kit__new"]).await;
    }
    let server = McpServer::start(Revision::Streamable).await.unwrap();
    let bench = with_server(server.entry());
    assert_eq!(offered(&bench).await, offered(&bench).await);
    assert_eq!(server.heard("tools/list"), 1);
}

#[tokio::test]
async fn a_malformed_tool_costs_no_other() {
    for revision in REVISIONS {
        let server = McpServer::start(revision).await.unwrap();
        server.add_tool(json!({"name": "bare", "inputSchema": null}));
        server.add_tool(json!({"description": "It has no name."}));
        assert_eq!(offered(&with_server(server.entry())).await, ["kit__bare", "kit__echo"]);
    }
}

#[tokio::test]
async fn an_sse_server_whose_stream_ends_is_connected_to_again() {
    let server = McpServer::start(Revision::Sse).await.unwrap();
    let bench = with_server(server.entry());
    assert_echoes(&bench).await;
    server.cut_streams();
    until("a second session", async || !offered(&bench).await.is_empty() && server.heard("initialize") == 2).await;
    assert_echoes(&bench).await;
}
