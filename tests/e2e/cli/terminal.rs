//! `baton ask` and `baton chat` on a real terminal, which tmux provides.

use std::process::Command;

use baton_testkit::{
    model::Gate,
    skip,
    world::{World, binary, eventually, until},
};
use serde_json::json;

use crate::script::{assert_has, exec, hang, say, spawn};

/// A tmux server of its own, which runs one `baton` command and then says how that ended.
struct Terminal<'a>(&'a World);

impl<'a> Terminal<'a> {
    fn open(world: &'a World, arguments: &[&str]) -> Option<Self> {
        if Command::new("tmux").arg("-V").output().is_err() {
            skip("tmux is missing; install it, such as with `apt install tmux`");
            return None;
        }
        let script =
            r#"trap : INT; "$0" "$@"; echo "exit $?"; stty -a | grep -ow -e -echo -e -icanon; echo end; read -r _"#;
        let (terminal, baton) = (Self(world), binary());
        let session = ["new-session", "-d", "-x", "100", "-y", "20", "sh", "-c", script, baton.to_str().unwrap()];
        terminal.tmux(&[&session, arguments].concat());
        Some(terminal)
    }

    fn tmux(&self, arguments: &[&str]) -> String {
        let baton = self.0.command(&[]);
        let mut tmux = Command::new("tmux");
        tmux.env_clear().envs(baton.as_std().get_envs().filter_map(|(name, value)| Some((name, value?))));
        tmux.current_dir(self.0.path("")).args(["-u", "-f", "/dev/null", "-S", "tmux.socket"]);
        String::from_utf8_lossy(&tmux.args(arguments).output().unwrap().stdout).into_owned()
    }

    fn press(&self, keys: &[&str]) {
        self.tmux(&[&["send-keys"], keys].concat());
    }

    /// The screen, with what has scrolled off it.
    fn screen(&self) -> String {
        self.tmux(&["capture-pane", "-p", "-S", "-"]).trim_end().to_owned()
    }

    async fn shows(&self, text: &str) -> String {
        eventually(text, || async { Some(self.screen()).filter(|screen| screen.contains(text)) }).await
    }

    async fn prompts(&self) {
        until("the prompt", || self.screen().ends_with("main>")).await;
    }

    /// Waits for the command to end with `code`, and to leave the terminal as it found it.
    async fn exits(&self, code: u8) -> String {
        let screen = self.shows("\nend").await;
        assert!(screen.ends_with(&format!("exit {code}\nend")), "{screen}");
        screen
    }
}

impl Drop for Terminal<'_> {
    fn drop(&mut self) {
        eprintln!("---- the terminal\n{}", self.screen());
        self.tmux(&["kill-server"]);
    }
}

#[tokio::test]
async fn the_team_is_drawn_live_and_leaves_one_tree_behind() {
    let (world, gate) = (World::new().await, Gate::default());
    world.up().await;
    world.model.script("main", [spawn(&["a", "b"], json!({})), say("Started."), say("The synthesis.")]);
    world.model.script("a", [say("finding-a")]);
    world.model.script("b", [say("finding-b").held_by(&gate)]);
    let Some(terminal) = Terminal::open(&world, &["ask", "Go."]) else { return };
    terminal.shows("Started.").await;
    assert!(!terminal.shows("├─ ✓ a").await.contains("✓ b"));
    gate.open();
    let screen = terminal.exits(0).await;
    assert!(screen.starts_with("Started.\n\nThe synthesis.\n\n✓ main"), "{screen}");
    assert_eq!(screen.matches("└─").count(), 1, "{screen}");
}

#[tokio::test]
async fn a_long_reply_streams_within_the_screen_and_ctrl_c_erases_it() {
    let (world, gate) = (World::new().await, Gate::default());
    world.up().await;
    let lines: String = (0..60).map(|n| format!("line {n} \x1b[2J\n")).collect();
    world.model.script("main", [say(lines).held_by(&gate).stalled()]);
    let Some(terminal) = Terminal::open(&world, &["ask", "Go."]) else { return };
    terminal.shows("mock/main").await;
    gate.open();
    terminal.shows(r"line 59 \u{1b}[2J").await;
    terminal.press(&["C-c"]);
    assert!(!terminal.exits(130).await.contains("line"));
}

#[tokio::test]
async fn only_an_answer_typed_after_the_question_counts() {
    let (world, gate) = (World::new().await, Gate::default());
    world.configure(json!({"tools": {"exec": {"ask": "always"}}}));
    world.up().await;
    world.model.script("main", [exec("echo first >> ran").held_by(&gate), exec("echo second >> ran"), say("Done.")]);
    let Some(terminal) = Terminal::open(&world, &["ask", "Go."]) else { return };
    terminal.shows("mock/main").await;
    terminal.press(&["y", "Enter"]);
    terminal.screen();
    gate.open();
    terminal.shows("echo first >> ran\nAllow it? [y/N]").await;
    terminal.press(&["Enter"]);
    terminal.shows("echo second >> ran\nAllow it? [y/N]").await;
    terminal.press(&["y", "Enter"]);
    terminal.exits(0).await;
    assert_eq!(world.read("main/ran"), "second\n");
}

#[tokio::test]
async fn chat_completes_commands_outlives_ctrl_c_and_remembers_its_lines() {
    let world = World::new().await;
    world.up().await;
    world.model.script("main", [hang(), say("Hello again.")]);
    let Some(terminal) = Terminal::open(&world, &["chat"]) else { return };
    terminal.prompts().await;
    terminal.press(&["/age", "Tab", "Enter"]);
    assert_has(terminal.shows("mock/coder").await, &["main> /agents"]);
    terminal.prompts().await;
    terminal.press(&["Hello?", "Enter"]);
    world.model.asked("main", 1).await.unwrap();
    terminal.press(&["C-c"]);
    terminal.shows("cancelled").await;
    terminal.prompts().await;
    terminal.press(&["Up", "Enter"]);
    terminal.shows("main> Hello?\nHello again.").await;
    terminal.prompts().await;
    terminal.press(&["C-d"]);
    terminal.exits(0).await;
    assert_has(world.read("state/chat-history"), &["Hello?"]);
}

#[tokio::test]
async fn commands_and_corrections_work_while_a_run_goes_on() {
    let world = World::new().await;
    world.up().await;
    world.model.script("main", [exec(&format!("echo step-$((6*7)); {}", crate::script::UNTIL_GO)), say("Turned.")]);
    let Some(terminal) = Terminal::open(&world, &["chat"]) else { return };
    terminal.prompts().await;
    terminal.press(&["Go.", "Enter"]);
    terminal.shows("running exec: step-42").await;
    terminal.press(&["/status", "Enter"]);
    terminal.shows("Used so far").await;
    terminal.press(&["Turn rightt", "BSpace", ".", "Enter", "/status", "Enter", "half a"]);
    terminal.shows("> half a").await;
    world.write("main/go", "");
    terminal.shows("Turned.").await;
    terminal.shows("main> half a").await;
    assert_has(crate::script::last_prompt(&world, "main").fresh_text(), &["Turn right."]);
}
