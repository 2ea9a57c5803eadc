//! A scripted model server that speaks Chat Completions, Anthropic Messages, Responses and Ollama's own format.
//!
//! Like the real services it answers 400 to a history that is not well formed, and it keeps each such
//! [fault](ModelServer::faults) for the test to see. A model with a real one's id also refuses what that one does.
//!
//! ```no_run
//! # async fn example() -> anyhow::Result<()> {
//! use baton_testkit::model::{ModelServer, Reply};
//!
//! let model = ModelServer::start().await?;
//! model.script("main", [Reply::call("exec", serde_json::json!({"command": "date"})), Reply::text("Done.")]);
//! model.on("echo", |prompt| Reply::text(prompt.fresh_text()));
//! # Ok(()) }
//! ```

mod prompt;
mod reply;
mod respond;
mod vendors;
mod wire;

use std::{
    collections::{HashMap, VecDeque},
    net::{Ipv4Addr, SocketAddr},
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering},
    },
    time::Duration,
};

use anyhow::Context;
use axum::serve::ListenerExt;
use futures::{FutureExt, future::BoxFuture};
use parking_lot::{Mutex, RwLock};
use tokio::{net::TcpListener, sync::watch};
use tokio_util::sync::{CancellationToken, DropGuard};

pub use prompt::{Call, Message, Prompt};
pub use reply::{Gate, Reply};
pub use wire::Format;

/// Generous, because it only passes when a test is about to fail.
const TIMEOUT: Duration = Duration::from_secs(60);

/// Decides a model's replies. `None` means that its script has run out.
type Script = Arc<dyn Fn(Arc<Prompt>) -> BoxFuture<'static, Option<Reply>> + Send + Sync>;

/// The server. It stops when the last clone is dropped.
#[derive(Clone)]
pub struct ModelServer {
    address: SocketAddr,
    state: Arc<State>,
    _stop: Arc<DropGuard>,
}

#[derive(Default)]
struct State {
    scripts: RwLock<HashMap<String, Script>>,
    windows: RwLock<HashMap<String, u64>>,
    prompts: watch::Sender<Vec<Arc<Prompt>>>,
    forgetful: AtomicBool,
    faults: Mutex<Vec<String>>,
    connections: AtomicUsize,
    open_requests: watch::Sender<usize>,
    stopped: CancellationToken,
}

impl ModelServer {
    /// Listens on a free loopback port.
    pub async fn start() -> anyhow::Result<Self> {
        Self::bind((Ipv4Addr::LOCALHOST, 0).into()).await
    }

    /// Listens on `address`.
    pub async fn bind(address: SocketAddr) -> anyhow::Result<Self> {
        let listener = listen(address).with_context(|| format!("cannot listen on {address}"))?;
        let address = listener.local_addr()?;
        let state = Arc::<State>::default();
        let counter = state.clone();
        let listener = listener.tap_io(move |stream| {
            counter.connections.fetch_add(1, Ordering::Relaxed);
            // A socket that refuses the option is already dead, which its first read will show.
            let _ = stream.set_nodelay(true);
        });
        let serving = axum::serve(listener, respond::routes(state.clone()));
        tokio::spawn(serving.with_graceful_shutdown(state.stopped.clone().cancelled_owned()).into_future());
        Ok(Self { address, _stop: Arc::new(state.stopped.clone().drop_guard()), state })
    }

    /// Stops keeping prompts, as a benchmark or a long demo must.
    pub fn stop_recording(&self) {
        self.state.forgetful.store(true, Ordering::Relaxed);
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// The `baseUrl` of a provider that speaks `format`.
    pub fn base_url(&self, format: Format) -> String {
        format!("http://{}{}", self.address, format.base_path())
    }

    /// The model with this id gives these replies in order. One request more is a fault.
    pub fn script(&self, model: &str, replies: impl IntoIterator<Item = Reply>) {
        let replies = Mutex::new(replies.into_iter().collect::<VecDeque<_>>());
        self.set(model, Arc::new(move |_| std::future::ready(replies.lock().pop_front()).boxed()));
    }

    /// `decide` gives every reply of the model with this id.
    pub fn on(&self, model: &str, decide: impl Fn(&Prompt) -> Reply + Send + Sync + 'static) {
        self.set(model, Arc::new(move |prompt| std::future::ready(Some(decide(&prompt))).boxed()));
    }

    /// Like [`on`](Self::on), for a decision that has to wait.
    pub fn on_async<F>(&self, model: &str, decide: impl Fn(Arc<Prompt>) -> F + Send + Sync + 'static)
    where
        F: Future<Output = Reply> + Send + 'static,
    {
        self.set(model, Arc::new(move |prompt| decide(prompt).map(Some).boxed()));
    }

    /// The model with this id refuses, as vLLM does, a request whose prompt and output limit exceed this many tokens.
    pub fn set_window(&self, model: &str, tokens: u64) {
        self.state.windows.write().insert(model.to_owned(), tokens);
    }

    /// Every request so far, in order of arrival.
    pub fn all_prompts(&self) -> Vec<Arc<Prompt>> {
        self.state.prompts.borrow().clone()
    }

    /// The requests so far to the model with this id.
    pub fn prompts(&self, model: &str) -> Vec<Arc<Prompt>> {
        self.state.prompts.borrow().iter().filter(|prompt| prompt.model == model).cloned().collect()
    }

    /// Waits until the model has been asked `count` times, and gives its requests.
    pub async fn asked(&self, model: &str, count: usize) -> anyhow::Result<Vec<Arc<Prompt>>> {
        let enough = |all: &Vec<Arc<Prompt>>| all.iter().filter(|prompt| prompt.model == model).count() >= count;
        wait_for(&self.state.prompts, enough).await.with_context(|| format!("{model} was not asked {count} times"))?;
        Ok(self.prompts(model))
    }

    /// Waits until every request has been answered, or given up by its client.
    pub async fn idle(&self) -> anyhow::Result<()> {
        wait_for(&self.state.open_requests, |open| *open == 0).await.context("a model request is still open")
    }

    /// The requests that a real service would have refused, and those that no script expected.
    pub fn faults(&self) -> Vec<String> {
        self.state.faults.lock().clone()
    }

    /// How many connections have been opened.
    pub fn connections(&self) -> usize {
        self.state.connections.load(Ordering::Relaxed)
    }

    fn set(&self, model: &str, script: Script) {
        self.state.scripts.write().insert(model.to_owned(), script);
    }
}

/// With a backlog deep enough for a benchmark's thousands of simultaneous connections.
fn listen(address: SocketAddr) -> std::io::Result<TcpListener> {
    let socket = if address.is_ipv4() { tokio::net::TcpSocket::new_v4() } else { tokio::net::TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(4096)
}

async fn wait_for<T>(value: &watch::Sender<T>, condition: impl FnMut(&T) -> bool) -> anyhow::Result<()> {
    tokio::time::timeout(TIMEOUT, value.subscribe().wait_for(condition)).await??;
    Ok(())
}
