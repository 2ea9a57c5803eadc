//! Who is heard, and who may approve.

use baton_proto::v1::{ApprovePairingRequest, ListPairingsRequest, RevokePairingRequest};
use baton_testkit::{
    model::Reply,
    telegram::{Incoming, USERNAME},
    world::eventually,
};
use serde_json::json;
use tonic::Code;

use super::{posted, settle, with_telegram};

const STRANGER: i64 = 777;

#[tokio::test]
async fn a_stranger_gets_one_code_and_is_heard_only_while_it_is_approved() {
    let (world, telegram) = with_telegram().await;
    world.configure(json!({"channels": {"telegram": {"dmPolicy": "pairing"}}}));
    world.up().await;
    let write = async |text| {
        telegram.write(Incoming::text(text).by(STRANGER));
        settle(&world, &telegram).await;
    };
    write("unheard").await;
    write("/status").await;
    let mut api = world.client.grpc();
    let pairings = api.list_pairings(ListPairingsRequest {}).await.unwrap().into_inner().pairings;
    let ([pairing], [offer]) = (&pairings[..], &telegram.texts()[..]) else {
        panic!("{pairings:?} {:?}", telegram.texts())
    };
    assert!(offer.contains(&pairing.code) && pairing.sender_id == "777" && !pairing.approved, "{offer}");

    let wrong = api.approve_pairing(ApprovePairingRequest { code: "NOSUCHCD".into() }).await.unwrap_err();
    assert_eq!(wrong.code(), Code::NotFound);
    api.approve_pairing(ApprovePairingRequest { code: pairing.code.to_lowercase() }).await.unwrap();
    write("welcome").await;
    api.revoke_pairing(RevokePairingRequest { code: pairing.code.clone() }).await.unwrap();
    write("unheard").await;
    let heard: Vec<_> =
        world.model.all_prompts().iter().map(|prompt| crate::script::undated(&prompt.fresh_text())).collect();
    assert_eq!(heard, ["welcome"]);
}

#[tokio::test]
async fn a_group_needs_a_mention_a_reply_or_a_command() {
    let (world, telegram) = with_telegram().await;
    world.configure(json!({"channels": {"telegram": {"groups": null}}}));
    world.up().await;
    eventually("the skills to be known", async || {
        world.client.ask("/help").await.contains("/subagent-bridge").then_some(())
    })
    .await;
    let bots_message = json!({
        "message_id": 1, "date": 0, "chat": {"id": -3, "type": "supergroup"}, "text": "An earlier answer.",
        "from": {"id": 1001, "is_bot": true, "first_name": "Bot"},
    });
    telegram.write(Incoming::text("chatter").in_chat(-1));
    telegram.write(Incoming::text("/help@other_bot").in_chat(-1));
    telegram.write(Incoming::text("/weather London").in_chat(-1));
    telegram.write(Incoming::text("/subagent_bridge them").in_chat(-5));
    telegram.write(Incoming::text(&format!("@{USERNAME} mentioned")).by(STRANGER).in_chat(-2));
    telegram.write(Incoming::text("replied").in_chat(-3).with("reply_to_message", bots_message));
    telegram.write(Incoming::text("/help").in_chat(-4));
    settle(&world, &telegram).await;
    let mut chats: Vec<_> = telegram.seen().posts.iter().map(|post| post.chat).collect();
    chats.sort_unstable();
    assert_eq!(chats, [-5, -4, -3, -2]);
    let heard: String = world.model.all_prompts().iter().map(|prompt| prompt.fresh_text()).collect();
    assert!(heard.contains("User 777") && heard.contains("An earlier answer.") && !heard.contains(USERNAME), "{heard}");
}

#[tokio::test]
async fn in_an_open_group_only_an_owner_can_approve() {
    let (world, telegram) = with_telegram().await;
    world.configure(json!({"tools": {"exec": {"security": "allowlist", "ask": "always"}}}));
    world.configure(json!({"agents": {"defaults": {"guests": "trusted"}}}));
    let command = "echo *a* `b` <c >> ran; echo ran > ran";
    world.model.script("main", [Reply::call("exec", json!({"command": command})), Reply::text("Done.")]);
    world.up().await;
    telegram.write(Incoming::text("Run it.").by(STRANGER).in_chat(-1));
    let request = posted(|| telegram.texts(), "/approve").await;
    assert!(request.contains(command), "{request}");
    let id =
        request.split("/approve ").nth(1).unwrap().split(|c: char| !c.is_alphanumeric() && c != '-').next().unwrap();

    telegram.write(Incoming::text(&format!("/approve {id}")).by(STRANGER).in_chat(-1));
    posted(|| telegram.texts(), "cannot answer approvals").await;
    assert_eq!(world.read("main/ran"), "");
    telegram.write(Incoming::text(&format!("/approve {id}")).in_chat(-1));
    posted(|| telegram.texts(), "Done.").await;
    assert_eq!(world.read("main/ran"), "ran\n");
}

#[tokio::test]
async fn a_flood_from_one_sender_is_refused_once_and_holds_up_nobody_else() {
    let (world, telegram) = with_telegram().await;
    let write = |text: &str, sender, date: i64| {
        telegram.write(Incoming::text(text).by(sender).in_chat(-1).with("date", date.into()));
    };
    (0..70).for_each(|_| write("/agents", STRANGER, 1000));
    write("unheard", STRANGER, 1001);
    write("other", 778, 1001);
    world.up().await;
    settle(&world, &telegram).await;
    write("later", STRANGER, 1061);
    settle(&world, &telegram).await;
    let texts = telegram.texts();
    assert!(texts[60].contains("60 messages a minute"), "{}", texts[60]);
    assert_eq!(texts[61..], ["Heard: other", "Heard: later"]);
}
