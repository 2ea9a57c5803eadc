//! Whether a request was met: by the runs that it caused, and by what the person was told.

use baton_domain::written_call;
use baton_proto::v1::{Run, RunKind, RunStatus};

use crate::{
    cases::{Case, Work},
    stage::Happened,
};

/// Gives the first thing that is wrong.
pub fn grade(case: &Case, Happened { answer, runs }: &Happened) -> Result<(), String> {
    if answer.status() != RunStatus::Ok {
        return Err(format!("the request failed: {}", answer.error));
    }
    if !was_done(&case.work, runs) {
        let done: Vec<_> = runs.iter().map(|run| format!("{:?} {} on {}", run.kind(), name(run), run.model)).collect();
        return Err(format!("wanted {:?}, and got {done:?}", case.work));
    }
    if answer.earlier_replies.iter().chain([&answer.reply]).any(|reply| written_call::find(reply, |_| true).is_some()) {
        return Err("a call reached the person".to_owned());
    }
    let reply = answer.reply.to_lowercase();
    match case.answer_has.iter().find(|wanted| !wanted.split('|').any(|word| reply.contains(&word.to_lowercase()))) {
        Some(missing) => Err(format!("the answer lacks {missing:?}")),
        None => Ok(()),
    }
}

fn was_done(work: &Work, runs: &[Run]) -> bool {
    let spawns = || runs.iter().filter(|run| run.kind() == RunKind::Spawn);
    let bridges = || runs.iter().filter(|run| run.kind() == RunKind::Bridge);
    match *work {
        Work::Alone => runs.is_empty(),
        // A bridge with one member does what a send does.
        Work::By(who) => runs.iter().filter(|run| run.kind() != RunKind::Bridge).map(name).eq([who]),
        Work::Batch(children) => spawns().count() == children && spawns().all(|run| run.model == "mock/spare"),
        Work::OnModel(model) => matches!(runs, [run] if run.model == model),
        Work::Bridge(pattern, members) => {
            // A send to each member does all that a broadcast does.
            let by_sends = pattern == "broadcast" && bridges().count() == 0;
            let is_step = |run: &&Run| by_sends || bridges().any(|bridge| bridge.run_id == run.parent_run_id);
            let steps = runs.iter().filter(|run| run.kind() == RunKind::Send).filter(is_step);
            let mut heard: Vec<_> = steps.map(name).take(members.len()).collect();
            let mut members = members.to_vec();
            // The order matters in a pipeline, and for the one who sums up.
            let unordered = match pattern {
                "pipeline" => 0,
                "aggregate" => members.len() - 1,
                _ => members.len(),
            };
            for names in [&mut heard, &mut members] {
                if let Some(names) = names.get_mut(..unordered) {
                    names.sort_unstable();
                }
            }
            (by_sends || bridges().map(name).eq([pattern])) && heard == members
        }
    }
}

fn name(run: &Run) -> &str {
    if run.label.is_empty() { &run.agent_id } else { &run.label }
}
