//! The answers of the commands that only describe.

use baton_domain::{
    RunId, SessionKey, Verb,
    policy::Requester,
    text::{excerpt, last_line},
};

use super::SkillMenu;
use crate::{Result, Transaction, model_chain, run::tree};

pub(super) fn describe_session(tx: &mut Transaction, key: &SessionKey, by: &Requester) -> Result<String> {
    let session = tx.session(key)?.clone();
    let model = model_chain(tx.policy, &session).first().map(ToString::to_string).unwrap_or_default();
    let usage = session.total_usage();
    let mut lines = vec![
        format!("Session `{key}`, on `{model}`: {}.", session.status()),
        format!("Used so far: {} model calls, {} tokens, {}.", usage.model_calls, usage.tokens(), usage.cost()),
    ];
    for id in tree::work_of(tx, key)? {
        // A map has one line for all its items, but an item that waits for a person needs its own.
        let run = tx.run(id)?;
        if !run.source.in_map || run.approvals().next().is_some() {
            lines.push(describe_run(tx, id, by)?);
        }
    }
    Ok(lines.join("\n"))
}

fn describe_run(tx: &mut Transaction, id: RunId, by: &Requester) -> Result<String> {
    let now = tx.now;
    let Some(run) = tx.find_run(id)?.cloned() else { return Ok("- (long finished)".to_owned()) };
    let name = run.label.as_deref().unwrap_or(run.session.agent().as_str());
    let state = run.progress(now).unwrap_or_else(|| format!("{} after {} s", run.status(), run.age(now).as_secs()));
    let approvals: String = run.approvals().map(|approval| format!(" (/approve {})", approval.id)).collect();
    let cost = if run.total_usage.model_calls > 0 { format!(", {}", run.total_usage.cost()) } else { String::new() };
    // A guest who shares the conversation does not see what others' commands print.
    let may_see = !by.is_guest() || run.source.requester.is_guest();
    let output = Some(last_line(&tx.live_output(&run))).filter(|line| may_see && !line.is_empty());
    let output = output.map(|line| format!(": `{}`", line.replace('`', "'"))).unwrap_or_default();
    Ok(format!("- {name}: {state}{cost}{approvals}{output}"))
}

pub(super) fn describe_subagents(tx: &mut Transaction, key: &SessionKey, by: &Requester) -> Result<String> {
    let parent = tx.session(key)?.clone();
    let runs = tree::delegated_runs(tx, &parent)?;
    let lines = runs.into_iter().map(|id| describe_run(tx, id, by)).collect::<Result<Vec<_>>>()?;
    Ok(if lines.is_empty() { "There are no subagents.".to_owned() } else { lines.join("\n") })
}

pub(super) fn describe_agents(tx: &Transaction, key: &SessionKey) -> String {
    let lines = tx.policy.agents.iter().map(|agent| {
        let mark = if agent.id == *key.agent() { " (this conversation)" } else { "" };
        format!("- {}: `{}`{mark}", agent.id, agent.model.primary)
    });
    lines.collect::<Vec<_>>().join("\n")
}

pub(super) fn describe_commands(tx: &mut Transaction, key: &SessionKey) -> Result<String> {
    let SkillMenu { skills } = tx.record(key.agent().as_str())?.unwrap_or_default();
    let built_in = Verb::MENU.iter().map(|(_, name, what)| format!("- /{name}: {what}"));
    let skills = skills.iter().map(|(name, what)| format!("- /{name}: {}", excerpt(what, 100)));
    Ok(built_in.chain(skills).collect::<Vec<_>>().join("\n"))
}
