//! People, runners and time, acting in a random order.

use std::{collections::HashSet, time::Duration};

use baton_domain::{
    ChatAddress, Origin, Platform, RunId, RunnerId, Seq, SessionKey, ToolOutput,
    policy::{Policy, Requester, Role},
};
use baton_transitions::{
    Action, Commit, Directive, Error, Invocation, Lease, Outcome, Request, Result, Run, State, Transaction,
};
use fastrand::Rng;
use uuid::Uuid;

use crate::{
    memory::Memory,
    model::{self, SESSIONS, pick},
};

pub struct Simulation {
    pub memory: Memory,
    rng: Rng,
    policy: Policy,
    /// What runners believe that they hold. They are never told of a revocation.
    turns: Vec<(Lease, Directive)>,
    commits: Vec<Commit>,
    /// The changing tools that a runner has begun, and under which lease.
    begun: HashSet<(String, Lease)>,
}

impl Simulation {
    pub fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let policy = model::policy(&mut rng);
        Self { memory: Memory::default(), rng, policy, turns: Vec::new(), commits: Vec::new(), begun: HashSet::new() }
    }

    pub fn act_at_random(&mut self) {
        match self.rng.u8(..100) {
            0..8 => self.request(),
            8..11 => self.invoke(),
            11..36 => drop(self.lease()),
            36..80 => drop(self.work(true)),
            80..84 => self.repeat_a_commit(),
            84..87 => self.lose_a_lease(),
            87..91 => drop(self.decide_an_approval()),
            91..95 => {
                let seconds = pick(&mut self.rng, &[1, 10, 30, 200, 2000]);
                self.pass(Duration::from_secs(seconds));
            }
            _ => self.interfere(),
        }
    }

    /// Lets all work end with no new request or fault. Time passes only when nothing else can happen.
    pub fn run_out(&mut self) {
        for _ in 0..10_000 {
            if self.lease() || self.work(false) || self.decide_an_approval() {
                continue;
            }
            let Some(due) = self.memory.runs.values().filter_map(Run::due).min() else { return };
            self.pass(due.since(self.memory.now));
        }
        panic!("the work does not end");
    }

    /// A refusal changes nothing, and gives `None`.
    fn try_transact<T>(&mut self, transition: impl FnOnce(&mut Transaction) -> Result<T>) -> Option<T> {
        let mut transaction = Transaction::new(&mut self.memory, &self.policy, None);
        let value = match transition(&mut transaction) {
            Err(Error::Refused(_)) => return None,
            outcome => outcome.unwrap(),
        };
        let changes = transaction.finish().unwrap();
        self.memory.apply(changes);
        Some(value)
    }

    /// For transitions that nobody could act on a refusal of.
    fn transact<T>(&mut self, transition: impl FnOnce(&mut Transaction) -> Result<T>) -> T {
        self.try_transact(|transaction| Ok(transition(transaction).unwrap())).unwrap()
    }

    fn any_run(&mut self, suits: impl Fn(&Run) -> bool) -> Option<Run> {
        let runs: Vec<_> = self.memory.runs.values().filter(|run| suits(run)).collect();
        self.rng.choice(runs).cloned()
    }

    fn any_session(&mut self) -> SessionKey {
        pick(&mut self.rng, &SESSIONS).parse().unwrap()
    }

    fn request(&mut self) {
        let chat =
            ChatAddress { platform: Platform("chat".into()), account: "bot".into(), chat: "1".into(), thread: None };
        let commands = ["/skill now", "/status", "/stop", "/new", "/new Go.", "/subagents kill all"];
        let texts = ["Go.", "Go.", pick(&mut self.rng, &commands)];
        let request = Request {
            session: self.any_session(),
            text: pick(&mut self.rng, &texts).to_owned(),
            sender: None,
            origin: pick(&mut self.rng, &[Origin::Api, Origin::Chat(chat)]),
            request_id: Some(format!("request {}", self.rng.u16(..600)).parse().unwrap()),
            requester: Requester {
                role: pick(&mut self.rng, &[Role::Owner, Role::Owner, Role::Guest]),
                ..Requester::operator()
            },
            history: Vec::new(),
            choices: Default::default(),
        };
        let first = self.try_transact(|transaction| transaction.accept(request.clone()));
        assert_eq!(first, self.try_transact(|transaction| transaction.accept(request)), "a repeat made a new run");
    }

    fn invoke(&mut self) {
        let (tool, arguments) = model::session_call(&mut self.rng);
        let invocation = Invocation {
            session: self.any_session(),
            tool: tool.into(),
            arguments: arguments.to_string(),
            request_id: None,
        };
        self.try_transact(|transaction| transaction.invoke(invocation));
    }

    fn lease(&mut self) -> bool {
        let Some(run) = self.any_run(|run| matches!(run.state, State::Ready(_))) else { return false };
        let assignment = self.transact(|transaction| transaction.lease(run.id, RunnerId(Uuid::nil()))).unwrap();
        assert!(assignment.directive.action.is_some(), "a runner was given nothing to do");
        self.follow(assignment.lease, assignment.directive);
        true
    }

    fn follow(&mut self, lease: Lease, directive: Directive) {
        if let Some(Action::RunTools(calls)) = &directive.action {
            let changing: Vec<_> = calls.iter().filter(|call| call.name != "read").collect();
            assert!(!calls.is_empty() && changing.len() <= 1, "changing tools must run one at a time: {calls:?}");
            for call in changing {
                let elsewhere = self.begun.iter().any(|(begun, under)| *begun == call.arguments && *under != lease);
                assert!(!elsewhere, "{call:?} was run twice");
                self.begun.insert((call.arguments.clone(), lease));
            }
        }
        if directive.action.is_some() {
            self.turns.push((lease, directive));
        }
    }

    fn work(&mut self, is_wild: bool) -> bool {
        let Some(index) = self.rng.choice(0..self.turns.len()) else { return false };
        let (lease, directive) = self.turns.swap_remove(index);
        let roll = if is_wild { self.rng.u8(..40) } else { u8::MAX };
        let outcome = match (directive.action.unwrap(), roll) {
            (_, 0) => Outcome::Release(Vec::new()),
            (_, 1) => Outcome::Failure("the model is retired".into()),
            (Action::RunTools(calls), _) => match pick(&mut self.rng, &calls) {
                call if is_wild && call.name == "exec" && self.rng.u8(..8) == 0 => {
                    Outcome::Unconfinable(call.id, "no Landlock".into())
                }
                call => Outcome::Tool(call.id, ToolOutput::ok("done"), Some(0), Vec::new()),
            },
            (Action::CallModel { command: Some(name), .. }, _) => {
                Outcome::Skill { name, text: "Do it.".into(), allowed_tools: vec!["sessions_*".into()] }
            }
            (_, 2) => Outcome::Backoff(Duration::from_secs(20), "overloaded".into()),
            (_, 3) => Outcome::Compaction {
                text: "So far.".into(),
                keep_from: directive.length,
                open: Vec::new(),
                usage: Default::default(),
            },
            (_, u8::MAX) => Outcome::Reply(model::reply("Done.", Vec::new())),
            _ => Outcome::Reply(model::random_reply(&mut self.rng)),
        };
        let draining = is_wild && self.rng.u8(..20) == 0;
        let commit = Commit { lease, step: directive.step, known: Seq(0), draining, outcome };
        let next = self.transact(|transaction| transaction.commit(commit.clone()));
        if self.rng.u8(..4) == 0 {
            assert_eq!(next, self.commit_in_vain(commit.clone()), "a repeat got another directive");
        }
        self.commits.push(commit);
        self.follow(lease, next);
        true
    }

    fn repeat_a_commit(&mut self) {
        let is_over = |commit: &&Commit| self.turns.iter().all(|(lease, _)| *lease != commit.lease);
        let old: Vec<_> = self.commits.iter().filter(is_over).collect();
        if let Some(commit) = self.rng.choice(old).cloned() {
            assert_eq!(self.commit_in_vain(commit), Directive::default(), "a stale lease was given work");
        }
    }

    fn commit_in_vain(&mut self, commit: Commit) -> Directive {
        let mut transaction = Transaction::new(&mut self.memory, &self.policy, None);
        let directive = transaction.commit(commit).unwrap();
        assert!(transaction.finish().unwrap().is_empty(), "a repeated commit changed something");
        directive
    }

    fn lose_a_lease(&mut self) {
        if let Some((lease, _)) = self.any_run(|run| run.lease().is_some()).and_then(|run| run.lease()) {
            self.transact(|transaction| transaction.lose(lease));
        }
    }

    fn decide_an_approval(&mut self) -> bool {
        let Some(run) = self.any_run(|run| run.approvals().next().is_some()) else { return false };
        let (approval, approve) = (run.approvals().next().unwrap(), self.rng.bool());
        self.transact(|transaction| transaction.resolve_approval(&approval.id, approve, &Origin::Api));
        true
    }

    fn interfere(&mut self) {
        let Some(Run { id, session, .. }) = self.any_run(|run| run.ending().is_none()) else { return };
        match self.rng.u8(..8) {
            0 => self.transact(|transaction| transaction.delete_session(&session)),
            1..4 => self.transact(|transaction| transaction.cancel(id)),
            _ => drop(self.try_transact(|transaction| transaction.steer(id, "Turn left.".into(), None))),
        }
    }

    fn pass(&mut self, span: Duration) {
        self.memory.now = self.memory.now + span;
        let now = Some(self.memory.now);
        let mut runs: Vec<RunId> =
            self.memory.runs.values().filter(|run| run.due().is_some() && run.due() <= now).map(|run| run.id).collect();
        self.rng.shuffle(&mut runs);
        runs.into_iter().for_each(|id| self.transact(|transaction| transaction.fire_run_timers(id)));
        let sessions = self.memory.sessions.values().filter(|session| session.due().is_some() && session.due() <= now);
        for key in sessions.map(|session| session.key.clone()).collect::<Vec<_>>() {
            self.transact(|transaction| transaction.fire_session_timer(&key));
        }
    }
}
