use baton_domain::{Announcement, Entry, EntryBody};
use baton_testkit::released::{self, DATABASES};
use baton_transitions::{PostContent, Run, Session};
use serde_json::json;

use super::*;

#[test]
fn a_document_is_stored_as_json_that_names_its_format() {
    let stored = encode(&["搜"]).unwrap();
    assert_eq!(
        serde_json::from_slice::<Value>(&packing::unpack(&stored).unwrap()).unwrap(),
        json!({"format": FORMAT, "doc": ["搜"]})
    );
    assert_eq!(stored, encode_json(r#"["搜"]"#.as_bytes()));
    assert_eq!(decode(Kind::Run, &stored), Ok(json!(["搜"])));
}

#[test]
fn a_document_passes_through_the_later_upgrades_of_its_kind_in_order() {
    let upgrades = [
        Upgrade { kind: Kind::Run, to: 2, apply: |old| Some(json!({"name": old.get("label")?})) },
        Upgrade { kind: Kind::Session, to: 3, apply: |_| None },
        Upgrade { kind: Kind::Run, to: 3, apply: |old| Some(json!([old])) },
    ];
    let read = |stored: &str| decode_with::<Value>(&upgrades, Kind::Run, stored.as_bytes());
    assert_eq!(read(r#"{"label":"a"}"#), Ok(json!([{"name": "a"}])));
    assert_eq!(read(r#"{"format":2,"doc":{"name":"a"}}"#), Ok(json!([{"name": "a"}])));
    assert_eq!(read("{}"), Err(Unreadable::Shape));
}

#[test]
fn a_document_that_is_cut_anywhere_or_too_new_is_unreadable() {
    let stored = encode(&json!({"a": {"b": 1}})).unwrap();
    for length in 0..stored.len() {
        assert_eq!(decode::<Value>(Kind::Run, &stored[..length]), Err(Unreadable::Syntax), "{length}");
    }
    assert_eq!(decode::<Value>(Kind::Run, br#"{"format":99,"doc":1}"#), Err(Unreadable::Format(99)));
}

/// Serde passes over a field that it does not know, so without this a renamed optional field would be lost silently.
#[test]
fn every_value_in_a_released_document_is_still_there_when_it_is_written_again() {
    for name in DATABASES {
        let folder = tempfile::tempdir().unwrap();
        released::restore_sqlite(name, &folder.path().join("baton.db"));
        let database = rusqlite::Connection::open(folder.path().join("baton.db")).unwrap();
        assert_nothing_is_dropped::<Run>(&database, "runs", Kind::Run);
        assert_nothing_is_dropped::<Session>(&database, "sessions", Kind::Session);
        assert_nothing_is_dropped::<Entry>(&database, "entries", Kind::Entry);
        let waiting = if name.starts_with("format-1") { "letters" } else { "pending_messages" };
        assert_nothing_is_dropped::<EntryBody>(&database, waiting, Kind::PendingMessage);
        assert_nothing_is_dropped::<Announcement>(&database, "announcements", Kind::Announcement);
        if name == "format-1" {
            assert_nothing_is_dropped::<PostContent>(&database, "outbox_texts", Kind::PostContent);
        }
    }
}

fn assert_nothing_is_dropped<T: Serialize + DeserializeOwned>(
    database: &rusqlite::Connection,
    table: &str,
    kind: Kind,
) {
    let mut select = database.prepare(&format!("SELECT doc FROM {table}")).unwrap();
    let docs: Vec<Vec<u8>> = select.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect();
    assert!(!docs.is_empty(), "no {table}");
    for stored in docs {
        let upgraded: Value = decode(kind, &stored).unwrap();
        let rewritten = serde_json::to_value(decode::<T>(kind, &stored).unwrap()).unwrap();
        assert!(contains(&rewritten, &upgraded), "{upgraded}\nbecame\n{rewritten}");
    }
}

fn contains(whole: &Value, part: &Value) -> bool {
    match (whole, part) {
        (Value::Object(_), Value::Object(part)) => part.iter().all(|(key, value)| contains(&whole[key], value)),
        (Value::Array(whole), Value::Array(part)) => {
            whole.len() == part.len() && whole.iter().zip(part).all(|(whole, part)| contains(whole, part))
        }
        // A field that has its default is not written.
        (Value::Null, _) => is_blank(part),
        _ => whole == part,
    }
}

fn is_blank(value: &Value) -> bool {
    match value {
        Value::Object(fields) => fields.values().all(is_blank),
        other => [json!(null), json!(false), json!(0), json!(0.0), json!([]), json!("continue")].contains(other),
    }
}
