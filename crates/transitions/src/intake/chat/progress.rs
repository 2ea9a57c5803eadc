//! The one message that shows a chat what a long request is doing.

use std::time::Duration;

use baton_domain::{RunId, text::excerpt};

use crate::{Destination, Result, Transaction};

const SHOWN_AFTER: Duration = Duration::from_secs(20);
const MOST_LINES: usize = 12;

/// Where a run's progress is shown, and its tree at work. Nothing while the run is young.
///
/// The text has no seconds, because each change of it costs an edit.
pub(crate) fn describe(tx: &mut Transaction, id: RunId) -> Result<Option<(Destination, String)>> {
    let now = tx.now;
    let run = tx.find_run(id)?.filter(|run| run.timeline.started.is_some_and(|at| now.since(at) >= SHOWN_AFTER));
    let Some(audience) = run.and_then(|run| run.audience()) else { return Ok(None) };
    let (mut lines, mut open) = (Vec::new(), vec![(id, 0)]);
    while let Some((id, depth)) = open.pop() {
        if lines.len() == MOST_LINES {
            lines.push("…".to_owned());
            break;
        }
        let run = tx.run(id)?;
        let name = excerpt(run.label.as_deref().unwrap_or(run.session.agent().as_str()), 40);
        let minutes = Some(run.age(now).as_secs() / 60).filter(|it| *it > 0).map(|it| format!(", {it} min"));
        let activity = run.activity().map(|activity| excerpt(&activity, 80));
        lines.extend(activity.map(|it| format!("{}• {name}: {it}{}", "  ".repeat(depth), minutes.unwrap_or_default())));
        if run.map().is_none() {
            open.extend(tx.busy_children(id)?.into_iter().rev().map(|child| (child, depth + 1)));
        }
    }
    Ok(Some((audience, format!("Working…\n{}", lines.join("\n")))))
}
