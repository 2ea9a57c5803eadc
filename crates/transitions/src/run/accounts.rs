//! API keys: making and revoking them, and holding each to its dollars for the day.

use baton_domain::{KeyName, ModelRef, Principal, SessionKey, Usage};
use serde::{Deserialize, Serialize};

use crate::{ApiKey, Record, Result, Spending, Transaction, error::refuse};

impl Record for ApiKey {
    const KIND: &'static str = "api_key";
}

/// What a principal's callbacks are signed with. Keyed by the principal's name.
#[derive(Serialize, Deserialize)]
pub struct SigningSecret(pub String);

impl Record for SigningSecret {
    const KIND: &'static str = "signing_secret";
}

/// A key that has been made, revoked or not.
pub(crate) fn find(tx: &mut Transaction, name: &KeyName) -> Result<ApiKey> {
    let Some(key) = tx.record(name.as_str())? else {
        refuse!(NoKey, "there is no key {name}; `baton keys list` shows them");
    };
    Ok(key)
}

/// Stores a key. One that takes the name of a revoked key takes over its sessions, which is how a key is rotated.
pub(crate) fn create(tx: &mut Transaction, mut key: ApiKey) -> Result<ApiKey> {
    key.agent.iter().try_for_each(|agent| tx.agent(agent).map(drop))?;
    match tx.record::<ApiKey>(key.name.as_str())? {
        Some(same) if same.digest == key.digest => return Ok(same),
        Some(old) if old.revoked.is_none() => {
            refuse!(KeyExists, "there is a key {} already; revoke it first, or choose another name", key.name)
        }
        Some(old) => key.spent = old.spent,
        None => {}
    }
    key.created = tx.now;
    tx.set_record(key.name.as_str(), Some(&key))?;
    Ok(key)
}

pub(crate) fn revoke(tx: &mut Transaction, name: &KeyName) -> Result<()> {
    let mut key = find(tx, name)?;
    key.revoked.get_or_insert(tx.now);
    tx.set_record(name.as_str(), Some(&key))
}

/// Refuses a principal that may spend no more. Returns whether it has a limit in dollars.
pub(crate) fn check(tx: &mut Transaction, principal: &Principal) -> Result<bool> {
    let Principal::Key(name) = principal else { return Ok(false) };
    let key = find(tx, name)?;
    if key.revoked.is_some() {
        refuse!(KeyRevoked, "the key {name} has been revoked; ask the operator for a new one");
    }
    match key.usd_per_day {
        Some(most) if key.spent_today(tx.now) >= most => refuse!(
            DailyLimit,
            "the key {name} has spent its ${most} for today; go on after midnight UTC, or ask the operator for more"
        ),
        limit => Ok(limit.is_some()),
    }
}

/// Books a model call that was made in `session` for `principal`.
pub(super) fn charge(
    tx: &mut Transaction,
    (principal, session): (Principal, &SessionKey),
    model: Option<&ModelRef>,
    usage: Usage,
) -> Result<()> {
    let (now, day) = (tx.now, tx.now.day());
    if !principal.is_operator()
        && let Some(mut key) = tx.record::<ApiKey>(principal.name())?.filter(|key| key.usd_per_day.is_some())
    {
        key.spent = (day, (key.spent_today(now) + usage.usd).min(f64::MAX));
        tx.set_record(principal.name(), Some(&key))?;
    }
    let model = model.map(ToString::to_string).unwrap_or_default();
    tx.changes.spending.push(Spending { day, principal, agent: session.agent().to_string(), model, usage });
    Ok(())
}
