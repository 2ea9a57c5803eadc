//! Which conversation a chat completion continues.

use baton_testkit::world::World;
use reqwest::RequestBuilder;
use serde_json::{Value, json};

use super::{answer, chat, metric_shows, openai::content, response, running};
use crate::script::{assert_has, exec, hang, last_prompt, say};

/// A request of the user `ada`, whose messages are hers and the model's by turns.
fn of_ada(world: &World, system: &str, texts: &[&str], stream: bool) -> RequestBuilder {
    let turns = texts.iter().zip(["user", "assistant"].into_iter().cycle());
    let messages = [(&system, "system")].into_iter().chain(turns);
    let messages: Vec<_> = messages.map(|(text, role)| json!({"role": role, "content": text})).collect();
    chat(world, "", json!({"user": "ada", "messages": messages, "stream": stream}))
}

/// Reads the answer to its end, and gives the session that it came from.
async fn session_of(request: RequestBuilder) -> String {
    let response = response(request).await.error_for_status().unwrap();
    let key = response.headers()["x-baton-session-key"].to_str().unwrap().to_owned();
    response.bytes().await.unwrap();
    key
}

#[tokio::test]
async fn the_history_chooses_among_a_users_conversations() {
    for stream in [false, true] {
        let world = running().await;
        let ask = async |texts: &[&str]| session_of(of_ada(&world, "", texts, stream)).await;
        world.model.script("main", [exec("echo found-$((6*7))"), say("Noted.")]);
        let health = ask(&["I have gout."]).await;
        world.model.on("main", |_| say("Fine."));

        let trip = ask(&["To Bergen.", "A good choice.", "What to pack?"]).await;
        assert!(trip != health && !last_prompt(&world, "main").text().contains("gout"));
        assert_eq!(ask(&["I have gout.", "Noted.\n", "What helps?"]).await, health);
        assert_has(last_prompt(&world, "main").text(), &["found-42"]);
        assert_eq!(ask(&["To Bergen.", "A good choice.", "What to pack?", "Fine.", "When?"]).await, trip);

        let edited = ask(&["I have gout.", "Noted.", "What hurts?"]).await;
        assert!(edited != health && !last_prompt(&world, "main").text().contains("What helps?"));
        let fresh = ask(&["A third topic."]).await;
        assert!(![health, trip, edited].contains(&fresh) && last_prompt(&world, "main").replies() == 0);
    }
}

#[tokio::test]
async fn a_client_that_hung_up_can_still_stop_its_run() {
    let world = running().await;
    world.model.script("main", [say("Hello."), hang()]);
    session_of(of_ada(&world, "", &["Hi."], false)).await;
    let abandoned = tokio::spawn(of_ada(&world, "", &["Other.", "Yes.", "Work."], false).send());
    world.model.asked("main", 2).await.unwrap();
    abandoned.abort();
    metric_shows(&world, "baton_gateway_requests_in_flight 0").await;
    assert_has(content(of_ada(&world, "", &["Other.", "Yes.", "Work.", "I wi", "/stop"], false)).await, &["Stopped"]);
}

#[tokio::test]
async fn a_system_message_is_given_again_only_when_it_has_changed() {
    let world = running().await;
    world.model.on("main", |_| say("Fine."));
    for system in ["Answer in Welsh.", "Answer in Welsh.", "Answer in Irish."] {
        session_of(of_ada(&world, system, &["Hi."], false)).await;
    }
    let seen = last_prompt(&world, "main").text();
    assert_eq!((seen.matches("Welsh").count(), seen.matches("Irish").count()), (1, 1), "{seen}");
}

#[tokio::test]
async fn a_retry_does_not_join_a_request_that_was_answered() {
    for stream in [false, true] {
        let world = World::new().await;
        let baton = world.up().await;
        world.model.script("main", [say("First."), say("Second.")]);
        session_of(of_ada(&world, "", &["Yes."], stream).header("x-stainless-retry-count", 0)).await;
        baton.restart().await;
        assert_eq!(content(of_ada(&world, "", &["Yes."], false).header("x-stainless-retry-count", 1)).await, "Second.");
    }
}

#[tokio::test]
async fn a_long_history_is_kept_whole_in_few_entries_up_to_the_limit() {
    let world = running().await;
    world.model.on("main", |_| say("Fine."));
    let message =
        |n: usize| json!({"role": if n.is_multiple_of(2) { "user" } else { "assistant" }, "content": format!("<{n}>")});
    let history = |count: usize| chat(&world, "", json!({"messages": (0..=count).map(message).collect::<Value>()}));
    assert_eq!(content(history(10_000)).await, "Fine.");
    let prompt = last_prompt(&world, "main");
    assert_has(prompt.text(), &["User: <0>\nAssistant: <1>\n", "<5999>", "<6000>", "<10000>"]);
    assert!(prompt.messages.len() < 4100, "{}", prompt.messages.len());

    let (status, body) = answer(history(100_002)).await;
    assert_eq!(status, 413);
    assert_has(&body["error"]["message"], &["100000 earlier messages"]);
}
