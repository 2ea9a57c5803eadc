//! A run and all that it caused.

use std::collections::{BTreeMap, HashMap};

use baton_domain::text::{as_terminal_shows, last_line};
use baton_proto::v1::{Approval, CommandOutput, GetRunResponse, Run, RunKind, RunStatus};
use console::{Style, Term};

use super::{figures, table, text};

const SPINNER: [&str; 10] = ["⠋", "⠙", "⠹", "⠸", "⠼", "⠴", "⠦", "⠧", "⠇", "⠏"];
const NAME_COLUMNS: usize = 28;
const DETAIL_COLUMNS: usize = 100;

/// Whether a run has ended.
pub fn has_ended(run: &Run) -> bool {
    matches!(run.status(), RunStatus::Ok | RunStatus::Error | RunStatus::Timeout | RunStatus::Cancelled)
}

/// What to call a run: its label, else its agent.
pub fn name(run: &Run) -> String {
    let name = match run.kind() {
        RunKind::Bridge => "bridge",
        RunKind::Process => "background",
        _ if run.label.is_empty() => &run.agent_id,
        _ => &run.label,
    };
    text::clip(name, NAME_COLUMNS)
}

/// The newest known state of a run and of the runs around it.
#[derive(Debug)]
pub struct Tree {
    top: Run,
    /// By id, which is the order of acceptance.
    others: BTreeMap<String, Run>,
}

/// One line of a tree: the branches that lead to a run, and the run.
type Branch<'a> = (String, &'a Run);

impl From<GetRunResponse> for Tree {
    fn from(response: GetRunResponse) -> Self {
        let others = response.descendants.into_iter().map(|run| (run.run_id.clone(), run)).collect();
        Self { top: response.run.unwrap_or_default(), others }
    }
}

impl Tree {
    /// The run at the top.
    pub fn top(&self) -> &Run {
        &self.top
    }

    /// Takes in a copy of a run, unless a newer one is known. Returns whether it is news.
    pub fn update(&mut self, run: Run) -> bool {
        let known = if run.run_id == self.top.run_id {
            &mut self.top
        } else {
            self.others.entry(run.run_id.clone()).or_default()
        };
        let is_news = run.revision > known.revision || known.status() == RunStatus::Unspecified;
        if run.revision >= known.revision {
            let is_same_step = run.output.is_empty() && run.phases.last() == known.phases.last();
            let output = if is_same_step { std::mem::take(&mut known.output) } else { run.output.clone() };
            *known = Run { output, ..run };
        }
        is_news
    }

    /// Takes in the latest output of a run's command.
    pub fn show(&mut self, output: &CommandOutput) {
        let line = last_line(&as_terminal_shows(&output.text));
        let run =
            if output.run_id == self.top.run_id { Some(&mut self.top) } else { self.others.get_mut(&output.run_id) };
        if let Some(run) = run.filter(|_| output.first || !line.is_empty()) {
            run.output = line;
        }
    }

    /// The top run and those below it, depth first.
    pub fn runs(&self) -> impl Iterator<Item = &Run> {
        self.branches().into_iter().map(|(_, run)| run)
    }

    /// The commands that wait for a decision, each with the run that wants it.
    pub fn approvals(&self) -> impl Iterator<Item = (&Run, &Approval)> {
        self.runs().flat_map(|run| run.approvals.iter().map(move |approval| (run, approval)))
    }

    fn branches(&self) -> Vec<Branch<'_>> {
        let mut children = HashMap::<&str, Vec<&Run>>::new();
        for run in self.others.values() {
            children.entry(&run.parent_run_id).or_default().push(run);
        }
        let mut branches = Vec::new();
        let mut pending = vec![(String::new(), String::new(), &self.top)];
        while let Some((branch, trunk, run)) = pending.pop() {
            branches.push((branch, run));
            for (index, child) in children.remove(run.run_id.as_str()).into_iter().flatten().rev().enumerate() {
                let (fork, onward) = if index == 0 { ("└─ ", "   ") } else { ("├─ ", "│  ") };
                pending.push((format!("{trunk}{fork}"), format!("{trunk}{onward}"), child));
            }
        }
        branches
    }

    /// Every run with its id, for standard output.
    pub fn listing(&self) -> Vec<String> {
        let branches = self.branches();
        let lines = draw(&branches, 0, &Style::new());
        branches
            .iter()
            .zip(lines)
            .map(|((_, run), line)| format!("{}  {line}", figures::short_id(&run.run_id)))
            .collect()
    }

    /// A frame of at most `height` lines, for standard error. When room is short, runs that have ended give way.
    pub fn frame(&self, tick: usize, height: usize) -> Vec<String> {
        let mut branches = self.branches();
        let total = branches.len();
        if total > height {
            let room = height.saturating_sub(1).max(1);
            let mut surplus = total - room;
            branches.retain(|(branch, run)| {
                let gives_way = surplus > 0 && !branch.is_empty() && has_ended(run);
                surplus -= usize::from(gives_way);
                !gives_way
            });
            branches.truncate(room);
        }
        let hidden = total - branches.len();
        let width = usize::from(Term::stderr().size().1);
        let lines = draw(&branches, tick, &Style::new().for_stderr());
        let lines = lines.iter().map(|line| console::truncate_str(line, width.saturating_sub(1), "…").into_owned());
        lines.chain((hidden > 0).then(|| format!("… and {hidden} more"))).collect()
    }
}

fn draw(branches: &[Branch], tick: usize, plain: &Style) -> Vec<String> {
    let dim = |text: String| if text.is_empty() { text } else { plain.clone().dim().apply_to(text).to_string() };
    let row = |(branch, run): &Branch| {
        let (mark, style) = mark(run.status(), tick, plain.clone());
        [
            format!("{}{} {}", dim(branch.clone()), style.apply_to(mark), plain.clone().bold().apply_to(name(run))),
            dim(text::clip(&run.model, NAME_COLUMNS)),
            dim(figures::elapsed(run)),
            dim(figures::usage(run.total_usage)),
            text::clip(&detail(run), DETAIL_COLUMNS),
        ]
    };
    table::align(&branches.iter().map(row).collect::<Vec<_>>())
}

fn mark(status: RunStatus, tick: usize, plain: Style) -> (&'static str, Style) {
    match status {
        RunStatus::Running => (SPINNER[tick % SPINNER.len()], plain.cyan()),
        RunStatus::Waiting => ("◌", plain.yellow()),
        RunStatus::Queued | RunStatus::Unspecified => ("·", plain.dim()),
        RunStatus::Ok => ("✓", plain.green()),
        RunStatus::Error | RunStatus::Timeout => ("✗", plain.red()),
        RunStatus::Cancelled => ("■", plain.dim()),
    }
}

/// What a run is doing, what it was asked if it went well, or why it did not.
fn detail(run: &Run) -> String {
    let status = figures::word(run.status().as_str_name());
    match run.status() {
        RunStatus::Ok => run.request.clone(),
        _ if !run.error.is_empty() => format!("{status}: {}", run.error),
        _ if !run.output.is_empty() => format!("{}: {}", run.activity, run.output),
        _ if !run.activity.is_empty() => run.activity.clone(),
        _ => status,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn run(id: &str, parent: &str, status: RunStatus, revision: u32) -> Run {
        let (run_id, parent_run_id) = (id.into(), parent.into());
        Run { run_id, parent_run_id, label: id.into(), status: status.into(), revision, ..Run::default() }
    }

    fn team() -> Tree {
        let mut tree =
            Tree::from(GetRunResponse { run: Some(run("a", "", RunStatus::Waiting, 1)), descendants: vec![] });
        tree.update(run("d", "b", RunStatus::Ok, 1));
        tree.update(run("c", "a", RunStatus::Running, 1));
        tree.update(run("b", "a", RunStatus::Ok, 2));
        tree.update(run("b", "a", RunStatus::Running, 1));
        tree.update(run("x", "elsewhere", RunStatus::Running, 1));
        tree
    }

    fn outline(lines: Vec<String>) -> Vec<String> {
        let start = |line: &str| line.split(" 0.0s").next().unwrap().trim_end().to_owned();
        lines.iter().map(|line| start(&console::strip_ansi_codes(line))).collect()
    }

    #[test]
    fn events_in_any_order_give_the_same_tree() {
        assert_eq!(outline(team().frame(0, 9)), ["◌ a", "├─ ✓ b", "│  └─ ✓ d", "└─ ⠋ c"]);
    }

    #[test]
    fn a_short_screen_keeps_the_live_runs() {
        assert_eq!(outline(team().frame(0, 3)), ["◌ a", "└─ ⠋ c", "… and 2 more"]);
    }
}
