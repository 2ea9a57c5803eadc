//! Changes that must lose nothing: not another's work, not a secret, and not the file's form.

use std::fs;

use parking_lot::Mutex;
use serde_json::{Value, json};

use super::files::edit;
use super::{Bench, KEY};

fn write(path: &str, content: &str) -> Value {
    json!({"path": path, "content": content})
}

#[tokio::test]
async fn a_write_is_refused_until_the_session_has_seen_anothers_change() {
    let bench = Bench::new();
    bench.put("workspace/a", "one\ntwo\n");
    bench.ok("read", json!({"path": "a"})).await;
    bench.ok("edit", edit("a", &[("one", "1")])).await;
    bench.ok("write", write("./a", "1\n2\n")).await;

    bench.put("workspace/a", "theirs\n2\n");
    bench.ok("edit", edit("a", &[("2", "two")])).await;
    bench.ok("read", json!({"path": "a", "offset": 2})).await;
    bench.refuses("write", write("a", "mine"), "has changed since").await;
    assert_eq!(bench.get("workspace/a"), "theirs\ntwo\n");
    bench.ok("read", json!({"path": "a"})).await;
    bench.ok("write", write("a", "both")).await;

    bench.refuses("read", json!({"path": "new"}), "does not exist").await;
    bench.put("workspace/new", "theirs");
    bench.refuses("write", write("new", "mine"), "has changed since").await;
}

#[tokio::test]
async fn of_sessions_that_rewrite_a_file_at_once_exactly_one_succeeds() {
    let bench = Bench::new();
    bench.put("workspace/a", "start");
    let sessions: [_; 16] = std::array::from_fn(|_| Mutex::default());
    for seen in &sessions {
        bench.call_as(seen, "read", json!({"path": "a"})).await;
    }
    let writes =
        sessions.iter().zip(0..).map(|(seen, number)| bench.call_as(seen, "write", write("a", &format!("{number}"))));
    let outcomes = futures::future::join_all(writes).await;
    let winners = outcomes.iter().enumerate().filter(|(_, outcome)| !outcome.output.failed);
    assert_eq!(winners.map(|(number, _)| number.to_string()).collect::<Vec<_>>(), [bench.get("workspace/a")]);
}

#[tokio::test]
async fn a_rewrite_keeps_the_form_that_read_hid() {
    let bench = Bench::new();
    let forms: [fn(&str) -> Vec<u8>; 4] = [
        |text| text.replace('\n', "\r\n").into(),
        |text| format!("\u{feff}{text}").into(),
        |text| text.replacen('\n', "\r\n", 1).into(),
        |text| format!("\u{feff}{}", text.replace('\n', "\r\n")).encode_utf16().flat_map(u16::to_le_bytes).collect(),
    ];
    for save in forms {
        let path = bench.put("workspace/a", save("一\nport 80\nend\n"));
        let text = bench.ok("read", json!({"path": "a"})).await;
        bench.ok("write", write("a", &text.replace("80", "81\nmore"))).await;
        assert_eq!(fs::read(path).unwrap(), save("一\nport 81\nmore\nend\n"));
    }
}

#[tokio::test]
async fn bytes_that_cannot_be_decoded_survive() {
    let bench = Bench::new();
    let latin = bench.put("workspace/latin", b"caf\xe9;3 \x80\r\n\xe2\x82tea;2\xff\r\n");
    let text = bench.ok("read", json!({"path": "latin"})).await;
    bench.refuses("write", write("latin", &text), "would damage it").await;
    bench.refuses("edit", edit("latin", &[("caf\u{fffd};3", "caf\u{fffd};4")]), "would damage it").await;
    bench.ok("edit", edit("latin", &[("tea;2", "tea;4\nx"), (";3", ";30")])).await;
    assert_eq!(fs::read(latin).unwrap(), b"caf\xe9;30 \x80\r\n\xe2\x82tea;4\r\nx\xff\r\n");

    let wide = bench.put("workspace/wide", b"\xff\xfe\x00\xd8a\x00b\x00!");
    bench.ok("edit", edit("wide", &[("b", "é")])).await;
    assert_eq!(fs::read(wide).unwrap(), b"\xff\xfe\x00\xd8a\x00\xe9\x00!");
}

#[tokio::test]
async fn the_redaction_mark_is_never_stored_in_place_of_a_secret() {
    let bench = Bench::new();
    bench.put("workspace/.env", format!("KEY={KEY}\nDEBUG=0\n"));
    let text = bench.ok("read", json!({"path": ".env"})).await;
    for path in [".env", "copy.env"] {
        bench.refuses("write", write(path, &text), "in place of a secret").await;
    }
    bench.refuses("edit", edit(".env", &[("DEBUG=0", "OTHER=[redacted]")]), "in place of a secret").await;
    bench.refuses("edit", edit(".env", &[("KEY=[redacted]", "")]), "stands for a secret").await;
    bench.ok("edit", edit(".env", &[("DEBUG=0", "DEBUG=1")])).await;
    assert_eq!(bench.get("workspace/.env"), format!("KEY={KEY}\nDEBUG=1\n"));
    bench.ok("write", write("notes.md", "Logs show [redacted] for a key.")).await;
}

#[tokio::test]
async fn a_placeholder_key_is_no_secret() {
    for key in ["ollama-local", "not-needed", "sk-no-key-required", "YOUR_API_KEY_HERE"] {
        let bench =
            Bench::with(json!({"models": {"providers": {"own": {"baseUrl": "http://own.test/v1", "apiKey": key}}}}));
        bench.put("workspace/a", key);
        assert_eq!(bench.ok("read", json!({"path": "a"})).await, key);
    }
}

#[tokio::test]
async fn an_edit_that_misses_by_a_lookalike_names_it() {
    let bench = Bench::new();
    for (saved, typed, clue) in [
        ("4\u{a0}euros", "4 euros", "line 2 has a no-break space (U+00A0) where oldText has a space"),
        (
            "it\u{2019}s here",
            "it's here",
            "curly quote ’ (U+2019) where oldText has ' (U+0027). The text there is: it’s here",
        ),
        ("it's", "it\u{2019}s", "where oldText has the curly quote"),
        ("user\u{200b}name", "username", "an invisible character (U+200B)"),
        ("cafe\u{301} noir", "café noir", "where oldText has é (U+00E9)"),
        ("if a:\n\tb", "if a:\n    b", "line 3 has a tab"),
        ("tea", "coffee", "copy the text exactly"),
    ] {
        bench.put("workspace/a", format!("一\n{saved}\n"));
        bench.refuses("edit", edit("a", &[(typed, "x")]), clue).await;
    }
}
