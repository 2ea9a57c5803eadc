//! `/usage`.

use std::collections::BTreeMap;

use baton_domain::{
    SessionKey, Usage,
    policy::{Requester, Role},
};

use crate::{Result, Transaction};

const MONTH: i64 = 30;
const MODELS_SHOWN: usize = 8;

/// What a conversation has cost. An owner in private, and the holder of a key, also see their whole account.
pub(super) fn describe(tx: &mut Transaction, key: &SessionKey, by: &Requester) -> Result<String> {
    let mut lines = vec![format!("This conversation: {}.", in_words(tx.session(key)?.total_usage()))];
    if by.in_group || by.principal.is_operator() && by.role != Role::Owner {
        return Ok(lines.concat());
    }
    let today = tx.now.day();
    let rows = tx.spending(today - MONTH + 1, Some(&by.principal).filter(|it| !it.is_operator()))?;
    for (name, days) in [("Today (UTC)", 1), ("7 days", 7), ("30 days", MONTH)] {
        let mut total = Usage::default();
        rows.iter().filter(|row| row.day > today - days).for_each(|row| total += row.usage);
        lines.push(format!("{name}: {}.", in_words(total)));
    }
    let mut by_model = BTreeMap::<_, Usage>::new();
    rows.into_iter().for_each(|row| *by_model.entry(row.model).or_default() += row.usage);
    let mut by_model = Vec::from_iter(by_model);
    by_model.sort_by(|(_, a), (_, b)| b.usd.total_cmp(&a.usd));
    lines.extend(
        by_model.into_iter().take(MODELS_SHOWN).map(|(model, usage)| format!("- `{model}`: {}", in_words(usage))),
    );
    Ok(lines.join("\n"))
}

fn in_words(usage: Usage) -> String {
    let cached = 100 * u128::from(usage.cached_tokens) / u128::from(usage.input_tokens.max(1));
    format!("{}, {} tokens, {cached}% of the input cached", usage.in_words(), usage.tokens())
}
