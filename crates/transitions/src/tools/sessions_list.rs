//! `sessions_list`: the sessions that the caller can reach.

use std::time::Duration;

use baton_domain::{Arguments, SessionKind, text::fold};
use serde_json::{Value, json};

use super::{
    Handler,
    describe::{self, Page},
    reach,
};
use crate::{Result, SessionQuery, Transaction, run::actor::Actor};

pub(super) const HANDLER: Handler = Handler::Read(list);

fn list(tx: &mut Transaction, caller: &Actor, arguments: &Arguments) -> Result<Value> {
    let Page { limit, offset } = Page::parse(arguments, 50);
    let minutes = arguments.count("activeMinutes").filter(|minutes| *minutes > 0);
    let query = SessionQuery {
        agent: arguments.text("agentId").map(|name| reach::named_agent(tx.policy, &name)).transpose()?,
        label: arguments.text("label").map(|label| fold(&label)),
        since: minutes.map(|minutes| tx.now.before(Duration::from_secs((minutes as u64).saturating_mul(60)))),
        limit: offset + limit + 1,
        ..Default::default()
    };
    let mut found = Vec::new();
    for kind in kinds(arguments) {
        found.extend(reach::sessions(tx, caller, &SessionQuery { kind, ..query.clone() })?);
    }
    let found = query.apply(found);
    let rows: Vec<_> = found.iter().skip(offset).take(limit).map(|it| describe::session(tx.policy, it)).collect();
    Ok(json!({"status": "ok", "sessions": rows, "hasMore": found.len() > offset + limit}))
}

/// The kinds to search for. `None` stands for any.
fn kinds(arguments: &Arguments) -> Vec<Option<SessionKind>> {
    let named = arguments.list("kinds").unwrap_or_default();
    let known = named.iter().filter_map(|kind| serde_json::from_value(json!(fold(kind))).ok());
    let kinds: Vec<_> = known.map(Some).take(8).collect();
    if kinds.is_empty() { vec![None] } else { kinds }
}
