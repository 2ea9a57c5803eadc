//! One tab of a real Chromium, driven over the DevTools protocol. Like the world, it panics when the rig fails.

#![allow(clippy::expect_used, reason = "a fault of the rig fails the test")]

use std::{env, path::Path, process::Stdio, time::Duration};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    process::{Child, ChildStdin, ChildStdout, Command},
    time::{Instant, sleep},
};

use crate::{
    skip,
    world::{TIMEOUT, within},
};

const PROGRAMS: [&str; 3] = ["chromium", "chromium-browser", "google-chrome"];

/// It shows only our own page, and looks up no name. Its sandbox refuses to start as root.
const FLAGS: [&str; 8] = [
    "--headless",
    "--remote-debugging-pipe",
    "--no-sandbox",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--window-size=1280,800",
];

/// The browser. It ends when it is dropped.
pub struct Browser {
    commands: ChildStdin,
    answers: BufReader<ChildStdout>,
    last_id: u64,
    tab: Option<Value>,
    problems: Vec<String>,
    _process: Child,
    _profile: TempDir,
}

impl Browser {
    /// Starts Chromium and opens `url`. `None`: there is none, so skip the test.
    pub async fn open(url: &str) -> Option<Self> {
        let path = env::var_os("PATH").unwrap_or_default();
        let mut candidates = env::split_paths(&path).flat_map(|folder| PROGRAMS.map(|name| folder.join(name)));
        let Some(program) = candidates.find(|candidate| candidate.is_file()) else {
            skip("Chromium is not installed");
            return None;
        };
        let mut browser = Self::launch(&program);
        let target = browser.command("Target.createTarget", json!({"url": "about:blank"})).await;
        let attach = json!({"targetId": target["targetId"], "flatten": true});
        browser.tab = Some(browser.command("Target.attachToTarget", attach).await["sessionId"].take());
        browser.command("Runtime.enable", json!({})).await;
        browser.command("Log.enable", json!({})).await;
        browser.go(url).await;
        Some(browser)
    }

    fn launch(program: &Path) -> Self {
        let profile = tempfile::tempdir().expect("a profile folder");
        // Chromium reads commands from descriptor 3, and answers on 4.
        let mut process = Command::new("sh")
            .args(["-c", r#"exec "$0" "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1"#])
            .arg(program)
            .args(FLAGS)
            .arg(format!("--user-data-dir={}", profile.path().display()))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .expect("Chromium to start");
        let (commands, answers) = process.stdin.take().zip(process.stdout.take()).expect("pipes");
        let answers = BufReader::new(answers);
        Self { commands, answers, last_id: 0, tab: None, problems: Vec::new(), _process: process, _profile: profile }
    }

    /// Goes to `url`.
    pub async fn go(&mut self, url: &str) {
        self.command("Page.navigate", json!({"url": url})).await;
    }

    /// The value of a JavaScript expression. Null if it throws.
    pub async fn evaluate(&mut self, expression: &str) -> Value {
        let request = json!({"expression": expression, "returnByValue": true, "awaitPromise": true});
        let mut outcome = self.try_command("Runtime.evaluate", request).await["result"].take();
        if outcome["exceptionDetails"].is_null() { outcome["result"]["value"].take() } else { Value::Null }
    }

    /// Waits until a JavaScript expression is neither false nor null, and gives its value.
    pub async fn until(&mut self, expression: &str) -> Value {
        let deadline = Instant::now() + TIMEOUT;
        loop {
            match self.evaluate(expression).await {
                Value::Null | Value::Bool(false) if Instant::now() < deadline => sleep(Duration::from_millis(25)).await,
                Value::Null | Value::Bool(false) => {
                    let page = self.evaluate("document.body.innerText").await;
                    panic!("waited in vain for {expression}\nproblems: {:?}\npage: {page:#}", self.problems);
                }
                value => return value,
            }
        }
    }

    /// Waits until a visible element that matches `selector` shows `text`.
    pub async fn sees(&mut self, selector: &str, text: &str) {
        self.until(&format!("!!{}", find(selector, text))).await;
    }

    /// Waits until none does.
    pub async fn sees_no(&mut self, selector: &str, text: &str) {
        self.until(&format!("!{}", find(selector, text))).await;
    }

    /// Waits until exactly `count` elements match `selector`.
    pub async fn counts(&mut self, selector: &str, count: usize) {
        self.until(&format!("document.querySelectorAll({}).length === {count}", json!(selector))).await;
    }

    /// Waits for such an element to be in view, uncovered and still, and clicks it with the mouse.
    pub async fn click(&mut self, selector: &str, text: &str) {
        let locate = "async (element) => {
            element.scrollIntoView({block: 'nearest'});
            const {x, y, width, height} = element.getBoundingClientRect();
            await new Promise((done) => setTimeout(() => requestAnimationFrame(done), 50));
            const point = {x: x + width / 2, y: y + height / 2};
            return element.contains(document.elementFromPoint(point.x, point.y)) && point;
        }";
        let point = self.until(&format!("({locate})({})", find(selector, text))).await;
        for kind in ["mousePressed", "mouseReleased"] {
            let event = json!({"type": kind, "x": point["x"], "y": point["y"], "button": "left", "clickCount": 1});
            self.command("Input.dispatchMouseEvent", event).await;
        }
    }

    /// Clicks a field, types `text` and presses Enter.
    pub async fn enter(&mut self, selector: &str, text: &str) {
        self.click(selector, "").await;
        self.command("Input.insertText", json!({"text": text})).await;
        self.press("Enter").await;
    }

    /// Presses a key, named as in `KeyboardEvent.key`.
    pub async fn press(&mut self, key: &str) {
        let (text, code) = match key {
            "Enter" => ("\r", 13),
            "Escape" => ("", 27),
            _ => (if key.len() == 1 { key } else { "" }, 0),
        };
        for kind in ["keyDown", "keyUp"] {
            let event = json!({"type": kind, "key": key, "text": text, "windowsVirtualKeyCode": code});
            self.command("Input.dispatchKeyEvent", event).await;
        }
    }

    /// Gives the page this size, on a screen of double density.
    pub async fn resize(&mut self, width: u32, height: u32) {
        let screen = json!({"width": width, "height": height, "deviceScaleFactor": 2, "mobile": false});
        self.command("Emulation.setDeviceMetricsOverride", screen).await;
    }

    /// The page as a PNG.
    pub async fn screenshot(&mut self) -> Vec<u8> {
        let shot = self.command("Page.captureScreenshot", json!({})).await;
        BASE64_STANDARD.decode(shot["data"].as_str().unwrap_or_default()).expect("base64")
    }

    /// The page's uncaught exceptions and breaches of its content security policy, so far.
    pub async fn problems(&mut self) -> Vec<String> {
        self.evaluate("0").await;
        self.problems.clone()
    }

    async fn command(&mut self, method: &str, parameters: Value) -> Value {
        let mut answer = self.try_command(method, parameters).await;
        assert!(answer["error"].is_null(), "{method} gave {answer}");
        answer["result"].take()
    }

    async fn try_command(&mut self, method: &str, parameters: Value) -> Value {
        self.last_id += 1;
        let mut command = json!({"id": self.last_id, "method": method, "params": parameters});
        if let Some(tab) = &self.tab {
            command["sessionId"] = tab.clone();
        }
        self.commands.write_all(format!("{command}\0").as_bytes()).await.expect("Chromium to listen");
        loop {
            let mut bytes = Vec::new();
            within(method, self.answers.read_until(0, &mut bytes)).await.expect("Chromium to answer");
            let message: Value =
                serde_json::from_slice(bytes.strip_suffix(&[0]).expect("Chromium to live")).expect("JSON");
            if message["id"] == self.last_id {
                return message;
            }
            if message["method"] == "Runtime.exceptionThrown" || message["params"]["entry"]["source"] == "security" {
                self.problems.push(message["params"].to_string());
            }
        }
    }
}

fn find(selector: &str, text: &str) -> String {
    let (selector, text) = (json!(selector), json!(text));
    format!(
        "[...document.querySelectorAll({selector})].find((it) => it.checkVisibility() && it.innerText.includes({text}))"
    )
}
