//! Moving in from OpenClaw, and keeping one machine running.

use std::{fs, os::unix::fs::PermissionsExt, process::Command};

use baton_testkit::world::{CONFIG, World, binary};
use serde_json::json;

use super::{json_of, with_telegram};
use crate::script::{assert_has, in_repository, last_prompt, say};

#[tokio::test]
async fn an_import_reads_files_and_sqlite_names_what_it_leaves_and_can_be_repeated() {
    let (world, _telegram) = with_telegram().await;
    world.write("home/.openclaw/openclaw.json", world.read(CONFIG));
    fs::remove_file(world.path(CONFIG)).unwrap();
    let job = |id: &str, payload| json!({"id": id, "name": id, "schedule": {"kind": "cron", "expr": "0 7 * * *"}, "payload": payload});
    let old = [
        job("older", json!({"kind": "systemEvent", "text": "Stretch."})),
        job("script", json!({"kind": "command", "argv": ["ls"]})),
    ];
    world.write("home/.openclaw/cron/jobs.json", format!("\u{feff}{}", json!({"jobs": old})));
    world.write("home/.openclaw/credentials/telegram-allowFrom.json", json!({"allowFrom": [777, "*"]}).to_string());
    world.write("home/.openclaw/agents/other/agent/auth-profiles.json", "{\"profiles\": {\"sk-cut-off");
    let state = world.write("home/.openclaw/state/openclaw.sqlite", "");
    let profiles = json!({"profiles": {
        "groq:default": {"type": "api_key", "provider": "groq", "key": "gsk-test-imported"},
        "anthropic:max": {"type": "oauth", "provider": "anthropic", "access": "oauth-secret"},
    }});
    let newer = job("newer", json!({"kind": "agentTurn", "message": "Brief me."}));
    let rows = format!(
        "CREATE TABLE cron_jobs (job_id, job_json); INSERT INTO cron_jobs VALUES ('newer', '{newer}');
         CREATE TABLE config_machine_state (state_key, value_json);
         INSERT INTO config_machine_state VALUES ('authProfiles.store', '{profiles}');
         CREATE TABLE channel_pairing_allow_entries (channel_key, account_id, entry);
         INSERT INTO channel_pairing_allow_entries VALUES ('telegram', 'default', '888'), ('whatsapp', 'default', '+1');"
    );
    rusqlite::Connection::open(&state).unwrap().execute_batch(&rows).unwrap();
    let before = fs::read(&state).unwrap();
    for _ in 0..2 {
        let outcome = world.run(&["import", "openclaw"]).await;
        let (brought, left) = outcome.stdout.split_once("Not brought over:").unwrap_or_else(|| panic!("{outcome:?}"));
        assert_has(brought, &["GROQ_API_KEY", "777", "888", "older", "newer", "heartbeat"]);
        assert_has(
            left,
            &["anthropic:max", "whatsapp", "of * with", "\"script\"", "auth-profiles.json cannot be read"],
        );
        assert!(!format!("{outcome:?}").contains("sk-"), "{outcome:?}");
    }
    assert_eq!(json_of(&world, &["cron"]).await.as_array().unwrap().len(), 3);
    assert_eq!(json_of(&world, &["pairing"]).await.as_array().unwrap().len(), 2);
    assert_eq!(world.read("state/.env"), "GROQ_API_KEY='gsk-test-imported'\n");
    assert_eq!(fs::metadata(world.path("state/.env")).unwrap().permissions().mode() & 0o077, 0);
    assert!(fs::read(&state).unwrap() == before && fs::read_dir(state.parent().unwrap()).unwrap().count() == 1);
}

#[tokio::test]
async fn check_puts_first_what_will_not_work_and_folds_what_is_harmless() {
    let world = World::new().await;
    world.configure(
        json!({"meta": {"a": 1}, "wizard": {"a": 1}, "browser": {"enabled": true}, "channels": {"whatsapp": {"a": 1}}}),
    );
    let report = world.run(&["check"]).await.stdout;
    let places = ["Will not work", "channels.whatsapp", "Lost", "browser", "no harm: meta, wizard"]
        .map(|words| report.find(words));
    assert!(places.is_sorted() && places[0].is_some(), "{report}");
}

#[tokio::test]
async fn a_backup_of_a_running_baton_opens_with_its_conversation() {
    let world = World::new().await;
    world.model.on("main", |_| say("Noted."));
    let baton = world.up().await;
    world.client.ask("The code is 4711.").await;
    assert_eq!(world.run(&["backup", "copy.db"]).await.code, Some(0));
    assert_has(world.run(&["backup", "copy.db"]).await.stderr, &["name a new file"]);
    baton.stop().await;
    ["", "-wal", "-shm"].iter().for_each(|ending| drop(fs::remove_file(world.path(format!("state/baton.db{ending}")))));
    fs::copy(world.path("copy.db"), world.path("state/baton.db")).unwrap();
    let _baton = world.up().await;
    world.client.ask("Which code?").await;
    assert_has(last_prompt(&world, "main").text(), &["4711"]);
}

#[tokio::test]
async fn systemd_accepts_the_unit() {
    let world = World::new().await;
    fs::create_dir_all(world.path("home/.cargo/bin")).unwrap();
    std::os::unix::fs::symlink(binary(), world.path("home/.cargo/bin/baton")).unwrap();
    let mut verify = Command::new("systemd-analyze");
    verify.args(["--user", "verify"]).arg(in_repository("deploy/systemd/baton.service"));
    let Ok(verdict) = verify.env("HOME", world.path("home")).env("XDG_RUNTIME_DIR", world.path("state")).output()
    else {
        return baton_testkit::skip("systemd-analyze is not installed");
    };
    assert!(verdict.status.success() && !String::from_utf8_lossy(&verdict.stderr).contains("baton"), "{verdict:?}");
}
