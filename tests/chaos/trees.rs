//! The load, and what can be seen of it from outside: answers, chat messages, model requests and a file.

use std::{
    collections::HashMap,
    fmt,
    sync::Arc,
    time::{Duration, Instant},
};

use baton_testkit::{
    model::{Prompt, Reply},
    telegram::{Incoming, Telegram},
    world::{Client, MAIN, World},
};
use parking_lot::Mutex;
use serde_json::json;
use tokio::{task::JoinSet, time::sleep};

const PARTS: usize = 5;

/// Every tenth tree is asked for from a chat.
const CHAT_EVERY: usize = 10;

/// How long the cluster gets to finish once it is left alone.
const TIMEOUT: Duration = Duration::from_secs(240);

pub struct Trees {
    telegram: Telegram,
    begun: usize,
    answers: JoinSet<(usize, Vec<String>)>,
    /// How often each step of each agent was asked of the model.
    calls: Arc<Mutex<HashMap<(String, usize), usize>>>,
}

#[derive(Default)]
pub struct Tally {
    lost: usize,
    doubled: usize,
    commands_doubled: usize,
    commands_unaccounted: usize,
    commands_interrupted: usize,
    chat_repeats: usize,
    calls: usize,
    calls_repeated: usize,
}

impl Trees {
    pub fn new(world: &World, telegram: Telegram) -> Self {
        world.configure(telegram.config());
        world.configure(json!({
            "tools": {"sessions": null},
            // A guest would run its command in a sandbox, where the file that counts commands is out of reach.
            "agents": {"defaults": {"guests": "trusted", "subagents": {"runTimeoutSeconds": 0}}},
            "channels": {"telegram": {"dmPolicy": "open", "allowFrom": ["*"]}},
        }));
        world.model.stop_recording();
        let calls = Arc::new(Mutex::new(HashMap::new()));
        for model in ["main", "coder"] {
            let calls = calls.clone();
            world.model.on(model, move |prompt| {
                let job = marked(&prompt.text(), "job:").into_iter().next().unwrap_or_default();
                *calls.lock().entry((job.clone(), prompt.replies())).or_default() += 1;
                play(prompt, &job).after(Duration::from_millis(fastrand::u64(..400)))
            });
        }
        Self { telegram, begun: 0, answers: JoinSet::new(), calls }
    }

    pub fn begin_up_to(&mut self, world: &World, count: usize) {
        for tree in self.begun..count {
            let message = format!("<job:{tree}>");
            if tree % CHAT_EVERY == 0 {
                self.telegram.write(Incoming::text(&message).by(chat_of(tree)).in_chat(chat_of(tree)));
            } else {
                self.answers.spawn(ask(world.client.clone(), tree, message));
            }
        }
        self.begun = count;
    }

    pub async fn tally(mut self, world: &World) -> anyhow::Result<Tally> {
        let deadline = Instant::now() + TIMEOUT;
        let mut replies: HashMap<usize, Vec<String>> = HashMap::new();
        while let Ok(Some(answer)) = tokio::time::timeout_at(deadline.into(), self.answers.join_next()).await {
            replies.extend([answer?]);
        }
        let chat_trees = || (0..self.begun).step_by(CHAT_EVERY);
        while self.answered_chats() < chat_trees().count() && Instant::now() < deadline {
            sleep(Duration::from_millis(200)).await;
        }
        // Time for anything that should not happen.
        sleep(Duration::from_secs(3)).await;

        let mut tally = Tally::default();
        let posts = self.telegram.seen().posts;
        for tree in chat_trees() {
            let mut texts: Vec<_> =
                posts.iter().filter(|post| post.chat == chat_of(tree)).map(|post| post.text.clone()).collect();
            let posted = texts.len();
            texts.dedup();
            tally.chat_repeats += posted - texts.len();
            replies.insert(tree, texts);
        }
        let ran = marked(&world.read("coder/ran"), "ran:");
        for tree in 0..self.begun {
            let reported = marked(&replies.remove(&tree).unwrap_or_default().join(" "), "result:");
            (0..PARTS).for_each(|part| tally.count(&format!("{tree}.{part}"), &reported, &ran));
        }
        tally.calls = self.calls.lock().values().sum();
        tally.calls_repeated = tally.calls - self.calls.lock().len();
        Ok(tally)
    }

    fn answered_chats(&self) -> usize {
        let mut chats: Vec<_> = self.telegram.seen().posts.iter().map(|post| post.chat).collect();
        chats.sort_unstable();
        chats.dedup();
        chats.len()
    }
}

fn chat_of(tree: usize) -> i64 {
    1000 + tree as i64
}

/// Asks as a careful client does: again, with the same request id, until there is an answer.
async fn ask(client: Client, tree: usize, message: String) -> (usize, Vec<String>) {
    let session_key = format!("{MAIN}-{tree}");
    let request =
        baton_proto::v1::SendRequest { session_key, request_id: message.clone(), message, ..Default::default() };
    loop {
        match client.grpc().send(request.clone()).await.map(tonic::Response::into_inner) {
            Ok(answer) => return (tree, [answer.earlier_replies, vec![answer.reply]].concat()),
            Err(_) => sleep(Duration::from_millis(300)).await,
        }
    }
}

/// The orchestrator's last reply repeats every result that it was ever shown, so one shown twice comes out twice.
fn play(prompt: &Prompt, job: &str) -> Reply {
    let part = |number| format!("<job:{job}.{number}>");
    match (prompt.model.as_str(), prompt.replies()) {
        ("main", 0) => Reply::calls([
            ("sessions_spawn", json!({"agentId": "coder", "task": part(0)})),
            ("sessions_spawn", json!({"agentId": "coder", "task": part(1)})),
            ("sessions_send", json!({"agentId": "coder", "message": part(2), "timeoutSeconds": 3000})),
            (
                "sessions_map",
                json!({"agentId": "coder", "task": "{item}", "items": [part(3), part(4)], "timeoutSeconds": 3000}),
            ),
        ]),
        ("main", 1) => Reply::text("NO_REPLY"),
        ("main", _) => {
            Reply::text(marked(&prompt.text(), "result:").iter().map(|r| format!("(result:{r}) ")).collect::<String>())
        }
        (_, 0) => Reply::call("exec", json!({"command": format!("echo '(ran:{job})' >> ran; sleep 0.1")})),
        _ if prompt.fresh_text().contains("interrupted") => Reply::text(format!("(result:{job}=interrupted)")),
        _ => Reply::text(format!("(result:{job}=ok)")),
    }
}

/// The values that follow each `mark` in `text`.
fn marked(text: &str, mark: &str) -> Vec<String> {
    let value = |rest: &str| rest.chars().take_while(|c| c.is_alphanumeric() || ".=".contains(*c)).collect::<String>();
    text.split(mark).skip(1).map(value).filter(|value| value.starts_with(|c: char| c.is_ascii_digit())).collect()
}

impl Tally {
    fn count(&mut self, part: &str, reported: &[String], ran: &[String]) {
        let outcomes: Vec<_> =
            reported.iter().filter_map(|result| result.strip_prefix(part)?.strip_prefix('=')).collect();
        let runs = ran.iter().filter(|job| *job == part).count();
        self.lost += usize::from(outcomes.is_empty());
        self.doubled += usize::from(outcomes.len() > 1);
        self.commands_doubled += usize::from(runs > 1);
        self.commands_unaccounted += usize::from(runs == 0 && outcomes.contains(&"ok"));
        self.commands_interrupted += usize::from(outcomes.contains(&"interrupted"));
    }

    pub fn is_clean(&self) -> bool {
        self.lost + self.doubled + self.commands_doubled + self.commands_unaccounted == 0
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "results lost: {}\nresults reported twice: {}", self.lost, self.doubled)?;
        writeln!(f, "commands run twice: {}", self.commands_doubled)?;
        writeln!(f, "commands reported as run that did not run: {}", self.commands_unaccounted)?;
        writeln!(f, "commands reported as interrupted: {}", self.commands_interrupted)?;
        writeln!(f, "Telegram messages repeated after an adapter's fault: {}", self.chat_repeats)?;
        write!(f, "model calls repeated: {} of {}", self.calls_repeated, self.calls)
    }
}
