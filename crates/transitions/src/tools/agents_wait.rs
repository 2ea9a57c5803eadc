//! `agents_wait`: waits until any of the caller's children has ended.

use std::time::Duration;

use baton_domain::{Arguments, text::excerpt};

use super::{Acted, Call, Handler};
use crate::{Deadline, Result, Transaction, Watch, error::refuse, run::watch};

pub(super) const HANDLER: Handler = Handler::Act(wait);

const MOST_IDS: usize = 1000;
const DEFAULT_WAIT: Duration = Duration::from_secs(30);
const LONGEST_WAIT: Duration = Duration::from_secs(600);

fn wait(tx: &mut Transaction, call: &Call, arguments: &Arguments) -> Result<Acted> {
    let ids = arguments.list("ids")?;
    if !(1..=MOST_IDS).contains(&ids.len()) {
        refuse!(Invalid, "`ids` must list 1 to {MOST_IDS} run ids, as sessions_spawn returned them");
    }
    let span = arguments.seconds("timeoutSeconds").unwrap_or(DEFAULT_WAIT).min(LONGEST_WAIT);
    let mut watch = Watch { runs: Vec::new(), unknown: Vec::new(), expires: Deadline::after(tx.now, span) };
    let mut has_news = span.is_zero();
    for id in ids {
        let run = id.parse().ok().map(|id| tx.find_run(id)).transpose()?.flatten();
        let run = run.filter(|run| run.parent.as_ref().is_some_and(|parent| parent.session == call.caller.key));
        match run.filter(|run| run.source.requester.is_guest() || !call.caller.requester.is_guest()) {
            Some(run) if watch.runs.contains(&run.id) => {}
            Some(run) => {
                has_news |= run.ending().is_some();
                watch.runs.push(run.id);
            }
            None => watch.unknown.push(excerpt(&id, 60)),
        }
    }
    if has_news || watch.runs.is_empty() {
        return watch::to_json(tx, &watch).map(Acted::Done);
    }
    watch::begin(tx, call.run, call.id, watch).map(|()| Acted::Waiting)
}
