//! The demos' script in place of a model. It picks among a few errands, and says only what their commands printed.

mod promises;

use std::time::Duration;

use serde_json::json;

use crate::model::{Message, ModelServer, Prompt, Reply};

/// The model id that it answers to.
pub const MODEL: &str = "stand-in";

/// Slow enough for a person to see the team at work.
const THINKING: Duration = Duration::from_millis(400);
const PER_WORD: Duration = Duration::from_millis(12);

/// A question with one of these gets a team. Any other goes to the coder.
const TEAM_WORDS: [&str; 5] = ["research", "survey", "parallel", "spawn", "five"];

/// Something that a worker can find out. People's text only ever chooses among these; it reaches no command.
struct Errand {
    label: &'static str,
    brief: &'static str,
    command: &'static str,
    /// What the report begins with.
    heading: &'static str,
}

const CHANGES: Errand = Errand {
    label: "changes",
    brief: "Report the latest commits.",
    command: "git log --oneline -n 5",
    heading: "The latest commits:",
};

/// For a workspace that is not a repository.
const FILES: Errand = Errand {
    label: "files",
    brief: "List the workspace.",
    command: "pwd; ls -A",
    heading: "No git history here. The workspace:",
};

const SURVEY: [Errand; 5] = [
    Errand {
        label: "history",
        brief: "Count the commits.",
        command: "git rev-list --count HEAD",
        heading: "Commits so far:",
    },
    Errand {
        label: "size",
        brief: "Count the tracked files.",
        command: "git ls-files | wc -l",
        heading: "Tracked files:",
    },
    Errand {
        label: "languages",
        brief: "Count the files of each kind.",
        command: r"git ls-files | sed -n 's/.*\.//p' | sort | uniq -c | sort -rn | head -n 4",
        heading: "Files by kind:",
    },
    Errand {
        label: "largest",
        brief: "Find the largest files.",
        command: "git ls-tree -r -l HEAD | sort -rnk 4 | head -n 2 | awk '{print $5, \"(\" $4, \"bytes)\"}'",
        heading: "Largest files:",
    },
    Errand {
        label: "churn",
        brief: "Find the most changed files.",
        command: "git log --format= --name-only -n 200 | sort | uniq -c | sort -rn | head -n 2",
        heading: "Changes by file:",
    },
];

/// Has `server` play [`MODEL`], for a team with an agent `coder`.
pub fn play_on(server: ModelServer) -> ModelServer {
    server.on(MODEL, |prompt| {
        let asked = prompt.messages.iter().rposition(|message| matches!(message, Message::User(_))).unwrap_or(0);
        let [request, steps @ ..] = &prompt.messages[asked..] else { return say("Nobody asked me anything.") };
        if let Some(reply) = promises::play(prompt) {
            return reply.after(THINKING);
        }
        match SURVEY.iter().chain([&CHANGES]).find(|errand| request.text().contains(errand.brief)) {
            Some(errand) => work(errand, steps),
            // The coder was asked directly, and has been told that it cannot send to itself.
            None if steps.get(1).is_some_and(|result| result.text().contains("your own session")) => {
                work(&CHANGES, &steps[2..])
            }
            None if prompt.offers("sessions_send") => orchestrate(prompt),
            None => work(&CHANGES, steps),
        }
    });
    server.stop_recording();
    server
}

fn say(text: &str) -> Reply {
    Reply::pieces(text.split_inclusive(' ')).paced(PER_WORD).after(THINKING)
}

fn orchestrate(prompt: &Prompt) -> Reply {
    let results = prompt.results();
    match results.first() {
        Some(result) if result["status"] == "accepted" => {
            say(&format!("I have started {} researchers.", results.len()))
        }
        Some(result) if result["status"] == "ok" => say(&format!("The coder looked. {}", text_of(&result["reply"]))),
        Some(result) => say(&format!("That did not work: {}", text_of(&result["error"]))),
        None => respond(prompt),
    }
}

/// To a person's question, or to the results of the researchers.
fn respond(prompt: &Prompt) -> Reply {
    let (fresh, last) = (prompt.fresh_text(), prompt.fresh().last().map(Message::text).unwrap_or_default());
    // A result that was only noted is followed by a question, in the same message.
    let last = last.rsplit("\n\n").next().unwrap_or_default();
    if last.ends_with("\"\"\"") || last.contains("The runtime's receipt") {
        let reports =
            fresh.lines().filter(|line| SURVEY.iter().chain([&FILES]).any(|errand| line.starts_with(errand.heading)));
        return say(&reports.fold("The researchers are back.".to_owned(), |all, report| all + "\n- " + report));
    }
    let reply = if TEAM_WORDS.iter().any(|word| last.to_lowercase().contains(word)) {
        Reply::calls(
            SURVEY.iter().map(|errand| ("sessions_spawn", json!({"task": errand.brief, "label": errand.label}))),
        )
    } else {
        Reply::call("sessions_send", json!({"agentId": "coder", "message": CHANGES.brief, "timeoutSeconds": 60}))
    };
    reply.after(THINKING)
}

/// `steps` are the calls and results since the brief.
fn work(errand: &Errand, steps: &[Message]) -> Reply {
    let run = |errand: &Errand| Reply::call("exec", json!({"command": errand.command})).after(THINKING);
    match steps {
        [] => run(errand),
        [_, output] if lacks_history(output.text()) => run(&FILES),
        [_, output] if errand.label == CHANGES.label => {
            say(&format!("{}\n{}", errand.heading, output.text().trim_end()))
        }
        [_, output] => say(&summary(errand, output.text())),
        [.., output] => say(&summary(&FILES, output.text())),
    }
}

fn lacks_history(output: &str) -> bool {
    output.starts_with("fatal:") || output.contains("git: not found") || output.contains("git: command not found")
}

fn summary(errand: &Errand, output: &str) -> String {
    format!("{} {}", errand.heading, output.lines().map(str::trim).collect::<Vec<_>>().join(", "))
}

fn text_of(value: &serde_json::Value) -> &str {
    value.as_str().unwrap_or_default()
}
