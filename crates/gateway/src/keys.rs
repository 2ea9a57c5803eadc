//! API keys: making one, and finding out who has shown one.
//!
//! A key is `btn_<name>_<secret>`. The registry only ever sees its digest.

use std::{collections::HashMap, sync::Arc, time::Duration};

use axum::{
    extract::{Request, State},
    middleware::Next,
    response::{IntoResponse, Response},
};

use baton_proto::{
    registry::v1::{AuthenticateRequest, StoreKeyRequest},
    v1::{CreateKeyRequest, CreateKeyResponse, Key},
};
use baton_service::{Token, bearer, discard, is_grpc};
use parking_lot::Mutex;
use sha2::{Digest, Sha256};
use tokio::time::Instant;
use tonic::Status;
use uuid::Uuid;

use crate::{Gateway, http::HttpError, registry::Registry};

const PREFIX: &str = "btn_";
/// The registry looks at the key again in each call, so this delays a revocation only on the routes that make none.
const TRUSTED_FOR: Duration = Duration::from_secs(1);

/// Whether a token has the form of a key, so that only the registry can say whether it is good.
pub(crate) fn is_key(token: &[u8]) -> bool {
    token.starts_with(PREFIX.as_bytes())
}

fn digest(key: &[u8]) -> String {
    Sha256::digest(key).iter().map(|byte| format!("{byte:02x}")).collect()
}

impl Registry {
    pub(crate) async fn create_key(&self, asked: CreateKeyRequest) -> Result<CreateKeyResponse, Status> {
        // The registry judges the name, after it has judged the caller.
        let name = asked.name.trim().to_ascii_lowercase();
        let token = format!("{PREFIX}{name}_{}{}", Uuid::new_v4().simple(), Uuid::new_v4().simple());
        let request = &StoreKeyRequest { key: Some(asked), digest: digest(token.as_bytes()) };
        let stored = self.call("CreateKey", |mut registry| async move { registry.store_key(request.clone()).await });
        Ok(CreateKeyResponse { key: stored.await?.key, token })
    }
}

/// What the middleware needs.
pub(crate) struct Doorman {
    pub operator: Gateway,
    pub token: Token,
    /// The keys that were found good, by digest, and when.
    pub known: Mutex<HashMap<String, (Instant, Arc<Key>)>>,
}

/// Gives a request the gateway as its caller may use it. A handler has no other way to the registry.
pub(crate) async fn identify(State(doorman): State<Arc<Doorman>>, mut request: Request, next: Next) -> Response {
    let shown =
        bearer(request.headers()).filter(|shown| is_key(shown) && !doorman.token.admits(shown)).map(<[u8]>::to_vec);
    let mut gateway = doorman.operator.clone();
    if let Some(shown) = shown {
        match Box::pin(doorman.look_up(&shown)).await {
            Ok(key) => gateway.registry = gateway.registry.on_behalf_of(key),
            Err(status) if is_grpc(request.headers()) => return status.into_http(),
            Err(status) => {
                Box::pin(discard(request)).await;
                return HttpError::from(status).into_response();
            }
        }
    }
    request.extensions_mut().insert(gateway);
    next.run(request).await
}

impl Doorman {
    async fn look_up(&self, shown: &[u8]) -> Result<Arc<Key>, Status> {
        let digest = digest(shown);
        if let Some((_, key)) = self.known.lock().get(&digest).filter(|(since, _)| since.elapsed() < TRUSTED_FOR) {
            return Ok(key.clone());
        }
        let text = String::from_utf8_lossy(&shown[PREFIX.len()..]);
        let request = &AuthenticateRequest { name: text.rsplit_once('_').unwrap_or_default().0.to_owned(), digest };
        let registry = &self.operator.registry;
        let found =
            registry.call("Authenticate", |mut registry| async move { registry.authenticate(request.clone()).await });
        let key = Arc::new(found.await?.key.ok_or_else(|| Status::internal("the registry named no key"))?);
        let mut known = self.known.lock();
        known.retain(|_, (since, _)| since.elapsed() < TRUSTED_FOR);
        known.insert(request.digest.clone(), (Instant::now(), key.clone()));
        Ok(key)
    }
}
