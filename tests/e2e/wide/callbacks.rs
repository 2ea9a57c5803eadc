//! `callbackUrl`.

use std::sync::Arc;

use axum::{
    Router,
    http::{HeaderMap, StatusCode},
    routing::post,
};
use base64::{Engine, prelude::BASE64_STANDARD};
use baton_proto::v1::{GetSigningSecretRequest, SendRequest};
use baton_testkit::world::{World, until};
use hmac::{Hmac, KeyInit, Mac};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tonic::Code;

use crate::script::*;

#[tokio::test]
async fn a_callback_is_signed_and_tried_again_under_one_id() {
    let tries = Arc::new(Mutex::new(Vec::new()));
    let seen = tries.clone();
    let receive = async move |headers: HeaderMap, body: String| {
        seen.lock().push((headers, body));
        if seen.lock().len() == 1 { StatusCode::BAD_GATEWAY } else { StatusCode::OK }
    };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let callback_url = format!("http://{}/done", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, Router::new().route("/done", post(receive))).into_future());
    let world = World::new().await;
    world.model.script("main", [say("Done.")]);
    world.up().await;

    let send = SendRequest { message: "Work.".into(), callback_url, ..Default::default() };
    assert_eq!(world.client.grpc().send(send.clone()).await.unwrap_err().code(), Code::InvalidArgument);
    reconfigure(&world, json!({"tools": {"web": {"fetch": {"allowPrivateNetwork": true}}}})).await;
    world.client.grpc().send(send).await.unwrap();
    until("the second try", || tries.lock().len() == 2).await;

    let secret = world.client.grpc().get_signing_secret(GetSigningSecretRequest::default()).await.unwrap();
    let key = BASE64_STANDARD.decode(secret.get_ref().secret.strip_prefix("whsec_").unwrap()).unwrap();
    let [(first, _), (headers, body)] = &tries.lock()[..] else { unreachable!() };
    let header = |name: &str| headers[name].to_str().unwrap();
    let signed = format!("{}.{}.{body}", header("webhook-id"), header("webhook-timestamp"));
    let mac = Hmac::<sha2::Sha256>::new_from_slice(&key).unwrap().chain_update(signed).finalize().into_bytes();
    assert_eq!(header("webhook-signature"), format!("v1,{}", BASE64_STANDARD.encode(mac)));
    assert_eq!(first["webhook-id"], headers["webhook-id"]);
    assert_eq!(serde_json::from_str::<Value>(body).unwrap()["data"]["replies"], json!(["Done."]));
}
