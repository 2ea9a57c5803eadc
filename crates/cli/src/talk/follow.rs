//! Follows a run to its end. Events make the picture lively; what is printed for good comes from the stored run.

use std::{collections::VecDeque, time::Duration};

use baton_proto::v1::{
    CancelRunRequest, GetRunRequest, GetRunResponse, ResolveApprovalRequest, Run, RunStatus, StreamEventsRequest,
    stream_events_response::Event,
};
use tokio::time::{MissedTickBehavior, interval};
use tonic::Code;

use super::{
    approver::{Approver, Input},
    aside,
    draft::Draft,
    keyboard::Keyboard,
    screen::Screen,
};
use crate::{
    client::{Client, Gateway},
    error::Error,
    view::{
        figures,
        output::{note, print, print_json},
        text, transcript,
        tree::{Tree, has_ended},
    },
};

const FRAME: Duration = Duration::from_millis(80);

/// What goes to standard output.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Show {
    /// Each stored reply.
    Replies,
    /// A line of JSON whenever a run of the tree changes.
    Changes,
    /// Nothing.
    Nothing,
}

/// What a person typed during a run that is meant for afterwards.
#[derive(Debug, Default)]
pub struct Unused {
    pub lines: VecDeque<String>,
    pub begun: String,
}

/// Someone who watches one run.
#[derive(Debug)]
pub struct Follower {
    show: Show,
    tree: Tree,
    draft: Draft,
    replies_seen: usize,
    /// Whether a reply has been printed, so that the next needs a blank line before it.
    has_printed: bool,
    screen: Option<Screen>,
    approver: Approver,
    /// The lines that were typed meanwhile and wait for the run's end.
    held: Vec<String>,
}

async fn read(gateway: &mut Gateway, run_id: &str) -> Result<GetRunResponse, Error> {
    gateway.call(Client::get_run, GetRunRequest { run_id: run_id.into(), tree: true }).await
}

impl Follower {
    /// Reads the run, and shows nothing yet.
    pub async fn new(gateway: &mut Gateway, run_id: &str, show: Show) -> Result<Self, Error> {
        let Run { run_id, root_run_id, .. } = read(gateway, run_id).await?.run.unwrap_or_default();
        let run = Some(Run { run_id, root_run_id, ..Run::default() });
        Ok(Self {
            show,
            tree: GetRunResponse { run, descendants: Vec::new() }.into(),
            draft: Draft::default(),
            replies_seen: 0,
            has_printed: false,
            screen: Screen::open().filter(|_| show != Show::Changes),
            approver: Approver::new(),
            held: Vec::new(),
        })
    }

    /// Lets the person type commands and corrections while the run goes on.
    pub fn take_input(&mut self) {
        self.approver.keyboard.iter_mut().for_each(Keyboard::compose);
    }

    /// What was typed and not used: the whole lines, and then the one that was begun.
    pub fn into_unused(self) -> Unused {
        Unused {
            lines: self.held.into(),
            begun: self.approver.keyboard.as_ref().map(Keyboard::typed).unwrap_or_default(),
        }
    }

    async fn hear(&mut self, gateway: &mut Gateway, line: String) -> Result<(), Error> {
        if !line.is_empty() {
            self.make_room();
            let top = self.tree.top();
            let held = aside::act(gateway, (&top.session_key, &top.run_id), line).await?;
            self.held.extend(held);
        }
        Ok(())
    }

    /// Stops the run, and follows it through its `finally` steps.
    pub async fn cancel(&mut self, gateway: &mut Gateway) -> Result<Run, Error> {
        self.make_room();
        note("Stopping the run. Ctrl-C again leaves without waiting.");
        gateway.call(Client::cancel_run, CancelRunRequest { run_id: self.tree.top().run_id.clone() }).await?;
        self.follow(gateway).await
    }

    /// Shows the run until it has ended, and gives it.
    pub async fn follow(&mut self, gateway: &mut Gateway) -> Result<Run, Error> {
        while !self.watch(gateway).await? {
            self.make_room();
        }
        self.make_room();
        if self.screen.is_some() && self.tree.runs().nth(1).is_some() {
            note(format_args!("\n{}", self.tree.frame(0, usize::MAX).join("\n")));
        }
        let top = self.tree.top();
        if top.status() != RunStatus::Ok
            && top.total_usage.is_some_and(|usage| usage.model_calls > 0)
            && self.show == Show::Replies
        {
            let so_far = [top.progress.clone(), transcript::receipt(top.receipt.as_ref())];
            so_far.iter().filter(|part| !part.is_empty()).for_each(|part| note(text::safe(part)));
            let (used, id) = (figures::usage(top.total_usage), figures::short_id(&top.run_id));
            note(format_args!("Used so far: {used}. `baton runs resume {id}` goes on from there."));
        }
        Ok(self.tree.top().clone())
    }

    /// Watches through one stream. Returns whether the run ended before the stream did.
    async fn watch(&mut self, gateway: &mut Gateway) -> Result<bool, Error> {
        let request = StreamEventsRequest { root_run_id: self.tree.top().root_run_id.clone(), ..Default::default() };
        let mut events = gateway.subscribe(request).await?;
        let mut frames = interval(FRAME);
        frames.set_missed_tick_behavior(MissedTickBehavior::Delay);
        while !has_ended(self.tree.top()) {
            tokio::select! {
                event = events.next() => match event {
                    None => return Ok(false),
                    Some(Event::Subscribed(_)) => self.refresh(gateway).await?,
                    Some(Event::Run(run)) if self.needs_reading(&run) => self.refresh(gateway).await?,
                    Some(Event::Run(run)) => self.update(run)?,
                    Some(Event::Text(delta)) if delta.run_id == self.tree.top().run_id => self.draft.push(delta),
                    Some(Event::Output(output)) => self.tree.show(&output),
                    Some(_) => {}
                },
                input = self.approver.input() => match input {
                    Input::Decision(decision) => resolve(gateway, decision).await?,
                    Input::Line(line) => self.hear(gateway, line).await?,
                },
                _ = frames.tick() => self.draw(),
            }
        }
        Ok(true)
    }

    /// Events leave out the replies, so the top run has to be read when it has a new one, and at its end.
    fn needs_reading(&self, run: &Run) -> bool {
        run.run_id == self.tree.top().run_id && (has_ended(run) || run.reply_count as usize > self.replies_seen)
    }

    async fn refresh(&mut self, gateway: &mut Gateway) -> Result<(), Error> {
        let stored = read(gateway, &self.tree.top().run_id).await?;
        let top = stored.run.unwrap_or_default();
        for reply in top.replies.iter().skip(self.replies_seen) {
            self.replies_seen += 1;
            self.draft.finish();
            self.print_reply(reply)?;
        }
        stored.descendants.into_iter().chain([top]).try_for_each(|run| self.update(run))
    }

    fn update(&mut self, run: Run) -> Result<(), Error> {
        let id = run.run_id.clone();
        if self.tree.update(run) && self.show == Show::Changes {
            self.tree.runs().filter(|run| run.run_id == id).try_for_each(print_json)?;
        }
        Ok(())
    }

    fn print_reply(&mut self, reply: &str) -> Result<(), Error> {
        if self.show != Show::Replies || reply.trim().is_empty() {
            return Ok(());
        }
        self.make_room();
        let gap = if std::mem::replace(&mut self.has_printed, true) { "\n" } else { "" };
        print(format_args!("{gap}{}", text::safe(reply.trim_end())))
    }

    fn draw(&mut self) {
        self.approver.review(&self.tree, &mut self.screen);
        if let Some(screen) = self.screen.as_mut().filter(|_| !self.approver.is_asking()) {
            let typed = self.approver.keyboard.as_ref().map(Keyboard::typed).unwrap_or_default();
            screen.draw(self.draft.text(), &self.tree, &typed);
        }
    }

    fn make_room(&mut self) {
        self.approver.withdraw();
        self.screen.iter_mut().for_each(Screen::clear);
    }
}

async fn resolve(gateway: &mut Gateway, decision: ResolveApprovalRequest) -> Result<(), Error> {
    match gateway.call(Client::resolve_approval, decision).await {
        // It expired, or someone else was quicker. The run goes on either way.
        Err(Error::Refused(status)) if matches!(status.code(), Code::NotFound | Code::FailedPrecondition) => {
            note(text::line(status.message()));
            Ok(())
        }
        result => result.map(drop),
    }
}
