//! Telling a model the names of its subagents.
//!
//! The names go into the transcript, and only when they have changed. In the system prompt, each change would cost the
//! provider's cache of the whole conversation.

use baton_domain::{EntryBody, RunId, SessionKey, policy::Visibility};
use serde_json::Value;

use crate::{Result, Session, Transaction};

/// The most names in one notice. The newest are kept.
const MOST_NAMES: usize = 24;

impl Transaction<'_> {
    /// Adds a notice with the names, unless the model still sees one that is true.
    pub(super) fn name_subagents(&mut self, key: &SessionKey, run: RunId) -> Result<()> {
        let session = self.session(key)?;
        // Every child is live or has been announced, so most sessions need no query.
        if session.announced == 0 && session.started.is_empty() {
            return Ok(());
        }
        let session = session.clone();
        let names = self.subagent_names(&session)?;
        let seen = session.named_subagents.as_ref().filter(|(seq, _)| *seq >= session.context_start);
        if seen.map_or(names.is_empty(), |(_, told)| *told == names) {
            return Ok(());
        }
        let quoted: Vec<_> = names.iter().map(|name| Value::from(name.as_str()).to_string()).collect();
        let text = match quoted.is_empty() {
            true => "Your earlier subagents are gone.".to_owned(),
            false => format!(
                "Your subagents, by name: {}. Use sessions_send for one, and sessions_bridge for two or more.",
                quoted.join(", ")
            ),
        };
        let seq = self.append(key, run, EntryBody::Notice { text })?;
        self.session_mut(key)?.named_subagents = Some((seq, names));
        Ok(())
    }

    /// The labels of the children that a session can reach and has not left behind, oldest first.
    pub(crate) fn subagent_names(&mut self, parent: &Session) -> Result<Vec<String>> {
        if self.policy.visibility == Visibility::Own {
            return Ok(Vec::new());
        }
        let mut names = Vec::new();
        for child in self.subagents_of(parent)?.into_iter().rev() {
            let is_current = child.is_spawned() && !child.is_archived() && !child.is_forgotten_by(parent);
            names.extend(child.label.filter(|label| is_current && !names.contains(label)));
        }
        names.truncate(MOST_NAMES);
        names.reverse();
        Ok(names)
    }
}
