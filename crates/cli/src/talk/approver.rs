//! Puts the commands that wait for approval to the person who watches.

use std::collections::HashSet;

use baton_proto::v1::ResolveApprovalRequest;
use console::{Term, style};

use super::{keyboard::Keyboard, screen::Screen};
use crate::view::{
    output::note,
    text,
    tree::{self, Tree},
};

/// What a person enters while a run goes on.
pub enum Input {
    Decision(ResolveApprovalRequest),
    Line(String),
}

/// Asks one question at a time. Without a keyboard, it says how to answer from elsewhere.
#[derive(Debug)]
pub struct Approver {
    pub keyboard: Option<Keyboard>,
    seen: HashSet<String>,
    /// The approval whose question is on the screen.
    asking: Option<String>,
}

impl Approver {
    /// Takes the keyboard, if there is one.
    pub fn new() -> Self {
        Self { keyboard: Keyboard::open(), seen: HashSet::new(), asking: None }
    }

    /// Whether a question waits for its answer, so that nothing may be drawn.
    pub fn is_asking(&self) -> bool {
        self.asking.is_some()
    }

    /// Withdraws a question that has been settled elsewhere, and puts the next.
    pub fn review(&mut self, tree: &Tree, screen: &mut Option<Screen>) {
        if self.asking.as_ref().is_some_and(|id| tree.approvals().all(|(_, open)| open.approval_id != *id)) {
            self.withdraw();
        }
        for (run, approval) in tree.approvals() {
            if self.is_asking() || !self.seen.insert(approval.approval_id.clone()) {
                continue;
            }
            screen.iter_mut().for_each(Screen::clear);
            self.keyboard.iter().for_each(Keyboard::listen);
            let heading = style(format!("{} wants to run:", tree::name(run))).for_stderr().yellow();
            note(format_args!("{heading}\n{}", text::indented(&approval.command)));
            if self.keyboard.is_some() {
                let _ = Term::stderr().write_str("Allow it? [y/N] ");
                self.asking = Some(approval.approval_id.clone());
            } else {
                let id = text::line(&approval.approval_id);
                note(format_args!("Answer with `baton approvals approve {id}` or `baton approvals deny {id}`."));
            }
        }
    }

    /// Takes back the question, if there is one. It is put again if it is still open at the next review.
    pub fn withdraw(&mut self) {
        if let Some(id) = self.asking.take() {
            self.seen.remove(&id);
            self.keyboard.iter().for_each(Keyboard::mute);
            note("");
        }
    }

    /// What the person enters next: a decision while there is a question, and else a line.
    pub async fn input(&mut self) -> Input {
        let Some(keyboard) = self.keyboard.as_mut() else { return std::future::pending().await };
        if self.asking.is_none() {
            return Input::Line(keyboard.composed().await);
        }
        let answer = keyboard.line().await;
        keyboard.mute();
        let approval_id = self.asking.take().unwrap_or_default();
        let approve = ["y", "yes", "/approve", &format!("/approve {approval_id}")].contains(&answer.as_str());
        Input::Decision(ResolveApprovalRequest { approval_id, approve })
    }
}
