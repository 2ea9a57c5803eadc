//! The latest output of running commands. It is kept in each replica's memory, and never stored.

use std::collections::BTreeMap;

use baton_domain::{
    RunId,
    text::{as_terminal_shows, last_bytes, last_line},
};
use baton_proto::v1 as pb;
use baton_transitions::LiveOutputs;
use parking_lot::Mutex;

const BYTES_PER_RUN: usize = 16 << 10;
const MOST_RUNS: usize = 1024;

#[derive(Default)]
pub(crate) struct Outputs(Mutex<BTreeMap<RunId, String>>);

impl Outputs {
    pub(crate) fn add(&self, piece: &pb::CommandOutput) {
        let Ok(run) = piece.run_id.parse() else { return };
        let mut outputs = self.0.lock();
        if outputs.len() >= MOST_RUNS && !outputs.contains_key(&run) {
            outputs.pop_first();
        }
        let output = outputs.entry(run).or_default();
        let earlier = if piece.first { "" } else { output.as_str() };
        *output = last_bytes(&format!("{earlier}{}", piece.text), BYTES_PER_RUN).to_owned();
    }

    pub(crate) fn forget(&self, run: RunId) {
        self.0.lock().remove(&run);
    }

    /// Gives a run that is at its tools the last line of their output.
    pub(crate) fn complete(&self, run: &mut pb::Run) {
        let is_at_tools =
            run.end_time.is_none() && run.phases.last().is_some_and(|it| it.kind() == pb::PhaseKind::Tools);
        if let Some(id) = run.run_id.parse().ok().filter(|_| is_at_tools) {
            run.output = last_line(&self.of(id));
        }
    }
}

impl LiveOutputs for Outputs {
    fn of(&self, run: RunId) -> String {
        self.0.lock().get(&run).map(|output| as_terminal_shows(output)).unwrap_or_default()
    }
}
