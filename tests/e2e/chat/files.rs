//! Images, files and voice messages, in and out.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::SeqCst},
};

use base64::{Engine, prelude::BASE64_STANDARD};
use baton_proto::v1::GetFileRequest;
use baton_testkit::{
    chat::Mishap,
    model::Format,
    telegram::TOKEN,
    world::{MAIN, MODEL_KEY},
};
use serde_json::{Value, json};

use super::*;
use crate::script::*;

/// A red square of 8 by 8 pixels.
const PNG: &str =
    "iVBORw0KGgoAAAANSUhEUgAAAAgAAAAICAIAAABLbSncAAAAEUlEQVR42mP4z8CAFTEMLQkAKP8/wc53yE8AAAAASUVORK5CYII=";

fn png() -> Vec<u8> {
    BASE64_STANDARD.decode(PNG).unwrap()
}

fn let_main_see(world: &World, api: &str, format: Format) {
    let models = json!([{"id": "main", "input": ["text", "image"], "contextWindow": 200_000}, {"id": "coder"}]);
    let provider = json!({"api": api, "baseUrl": world.model.base_url(format), "models": models});
    world.configure(json!({"models": {"providers": {"mock": provider}}}));
}

fn images_shown(world: &World, model: &str) -> usize {
    last_prompt(world, model).body.to_string().matches(PNG).count()
}

/// Has the first transfer of this kind hang. Returns whether it has begun.
fn cut_first(telegram: &Telegram, kind: &'static str) -> Arc<AtomicBool> {
    let has_begun = Arc::new(AtomicBool::new(false));
    let flag = has_begun.clone();
    telegram.sabotage(move |asked| (!asked[kind].is_null() && !flag.swap(true, SeqCst)).then_some(Mishap::LoseAnswer));
    has_begun
}

#[tokio::test]
async fn an_image_reaches_a_model_on_every_wire_format() {
    for (api, format) in [
        ("openai-completions", Format::Chat),
        ("anthropic-messages", Format::Anthropic),
        ("openai-responses", Format::Responses),
        ("ollama", Format::Ollama),
    ] {
        let world = World::new().await;
        let_main_see(&world, api, format);
        world.write("main/shot.png", png());
        world.model.script("main", [Reply::call("read", json!({"path": "shot.png"})), say("Red.")]);
        let outcome = world.run(&["ask", "--file", "main/shot.png", "Compare."]).await;
        assert_eq!((outcome.stdout.as_str(), images_shown(&world, "main")), ("Red.\n", 2), "{api}: {outcome:?}");
        assert_eq!(asked(&world).len(), 2);
    }
}

#[tokio::test]
async fn old_images_leave_first_and_a_model_that_cannot_see_is_told() {
    let world = echoing_world().await;
    let_main_see(&world, "openai-completions", Format::Chat);
    world.model.script("coder", [say("No.")]);
    world.up().await;
    let show = async |agent: &str| {
        let image = json!({"type": "image_url", "image_url": {"url": format!("data:image/png;base64,{PNG}")}});
        let body = json!({"model": format!("baton/{agent}"), "user": "ada", "messages": [{"role": "user", "content": [image]}]});
        let request = world.client.request(reqwest::Method::POST, "/v1/chat/completions").json(&body);
        request.send().await.unwrap().error_for_status().unwrap();
        images_shown(&world, agent)
    };
    let mut counts = Vec::new();
    for _ in 0..10 {
        counts.push(show("main").await);
    }
    assert_eq!(counts, [1, 2, 3, 4, 5, 6, 7, 8, 5, 6]);
    assert_eq!(show("coder").await, 0);
    assert_has(last_prompt(&world, "coder").text(), &["you cannot see images"]);
}

#[tokio::test]
async fn a_download_and_an_upload_that_a_crash_cuts_off_are_made_again() {
    let (world, telegram) = with_telegram().await;
    world.model.script("main", [exec("cp .baton-work/files/*/build.log copy.log"), say("Here.\nMEDIA:copy.log")]);
    let baton = world.up().await;
    let downloading = cut_first(&telegram, "download");
    telegram.write(telegram.attach("document", "../../build.log", b"E0599").with("caption", "Copy it.".into()));
    until("the download", || downloading.load(SeqCst)).await;
    baton.kill();
    let uploading = cut_first(&telegram, "upload");
    baton.restart().await;

    until("the upload", || uploading.load(SeqCst)).await;
    world.write("main/copy.log", "changed since");
    baton.restart().await;
    until("the file", || !telegram.seen().uploads.is_empty()).await;
    assert_eq!(telegram.seen().uploads, [("copy.log".to_owned(), b"E0599".to_vec())]);
    assert_eq!((telegram.texts(), asked(&world).len()), (vec!["Here.".to_owned()], 2));
    assert!(!world.logs().contains(TOKEN) && !last_prompt(&world, "main").text().contains(TOKEN));
}

#[tokio::test]
async fn a_file_that_cannot_be_used_gets_one_line_and_its_caption_an_answer() {
    let (world, telegram) = with_telegram().await;
    world.configure(json!({"channels": {"telegram": {"mediaMaxMb": 0.5}}}));
    world.up().await;
    let untouched = cut_first(&telegram, "download");
    telegram.write(telegram.attach("document", "strangers.txt", b"x").by(7));
    until("the stranger's message to be dropped", || telegram.is_drained()).await;
    assert!(!untouched.swap(true, SeqCst));
    for (field, bytes, problem) in [
        ("document", vec![0; 600_000], "has more than 0.5 MB"),
        ("photo", png()[..40].to_vec(), "is damaged"),
        ("voice", vec![1], "a voice message"),
    ] {
        telegram.write(telegram.attach(field, "it", &bytes).with("caption", field.into()));
        posted(|| telegram.texts(), problem).await;
        posted(|| telegram.texts(), &format!("Heard: {field}")).await;
    }
    assert_eq!(telegram.texts().len(), 6);
}

#[tokio::test]
async fn only_a_readable_file_without_secrets_is_sent() {
    let (world, telegram) = with_telegram().await;
    let private = world.write("home/private.txt", "canary");
    world.write("main/.env", format!("KEY={MODEL_KEY}"));
    world.write("main/chart.png", png());
    let sends = [json!(private), json!(".env"), json!("chart.png")].map(|path| ("message", json!({"media": path})));
    let reply = say(format!("MEDIA:{}\nMEDIA:chart.png", private.display()));
    world.model.script("main", [Reply::calls(sends), reply.clone(), reply]);
    world.up().await;
    telegram.say("Send them.");
    posted(|| telegram.texts(), "A file was not sent").await;
    assert_has(last_prompt(&world, "main").fresh_text(), &["forbidden", "secrets", "\"ok\""]);
    assert_eq!(telegram.seen().uploads, vec![("chart.png".to_owned(), png()); 2]);

    let file_id = world.client.send(MAIN, "Again.").await.files.remove(0).file_id;
    let get = async |key: &str| {
        world.client.grpc().get_file(GetFileRequest { session_key: key.into(), file_id: file_id.clone() }).await
    };
    assert_eq!(get(MAIN).await.unwrap().into_inner().content, png());
    assert!(get("agent:coder:main").await.is_err());
}

#[tokio::test]
async fn a_voice_message_is_heard_once() {
    let transcribe = async |body: axum::body::Bytes| {
        assert_has(String::from_utf8_lossy(&body), &["whisper-1", "the-sound"]);
        axum::Json::<Value>(json!({"text": "Water the plants."}))
    };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let provider =
        json!({"api": "openai-completions", "baseUrl": format!("http://{}/v1", listener.local_addr().unwrap())});
    let routes = axum::Router::new().route("/v1/audio/transcriptions", axum::routing::post(transcribe));
    tokio::spawn(axum::serve(listener, routes).into_future());
    let (world, telegram) = with_telegram().await;
    let audio = json!({"models": [{"provider": "ears", "model": "whisper-1"}]});
    world.configure(json!({"models": {"providers": {"ears": provider}}, "tools": {"media": {"audio": audio}}}));
    world.model.script("main", [exec("true"), say("I will.")]);
    world.up().await;
    telegram.write(telegram.attach("voice", "voice.ogg", b"the-sound"));
    posted(|| telegram.texts(), "I will.").await;
    assert_eq!(last_prompt(&world, "main").text().matches("Water the plants.").count(), 1);
}
