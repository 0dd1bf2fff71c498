//! A run, with an engine that does all that it is asked at once. The test plays the model and the people.

use forgecrew_domain::action::{Action, CommandOutcome, Exit};
use forgecrew_domain::change::{FileChange, FileStatus};
use forgecrew_domain::chat::{Reply, Stop, ToolCall};
use forgecrew_domain::follow::{CarriedWork, Discussion, FollowUpReason, Round, TargetChange};
use forgecrew_domain::gate::proof::Probe;
use forgecrew_domain::gate::trial::{Trial, TrialResult, TriedTest};
use forgecrew_domain::gate::{Gate, Scan};
use forgecrew_domain::ids::{CommitId, RunId, TreeId};
use forgecrew_domain::listening::RequestedWork;
use forgecrew_domain::money::Micros;
use forgecrew_domain::people::Role;
use forgecrew_domain::plan::PlanAction;
use forgecrew_domain::policy::{Decision, decide};
use forgecrew_domain::project_commands::{CommandTrial, CommandTrialResult};
use forgecrew_domain::projects::Formatted;
use forgecrew_domain::roles::Agent;
use forgecrew_domain::run::{Answer, Choice, Ending, Input, Prepared, RunStart};
use forgecrew_domain::testing::result as suite_result;
use forgecrew_domain::write::Write;
use serde_json::{Value, json};

use super::{head, person, test_run};
use crate::agent::{read_reply, results};
use crate::command_search::{self, CommandSearchEvent};
use crate::event::{
    AgentEvent, ApprovalEvent, ChangeEvent, ChoreEvent, FixEvent, LifecycleEvent, PlanEvent, SandboxEvent,
};
use crate::flows::plan::{PlanQuery, children};
use crate::gating::evidence;
use crate::run::{inbox, notices};
use crate::{Effect, Event, Run, Step, next};

/// Every other test that is named for a rule or a criterion has passed.
pub const A_SKIPPED_TEST: &str = "skipped";

pub struct Scene {
    pub run: Run,
    pub log: Vec<Event>,
    pub writes: Vec<Write>,
    pub work_handed_over: Vec<RequestedWork>,
    /// The runs that a plan has started, and what it has mailed them.
    pub children: Vec<RunStart>,
    pub mail_to_children: Vec<(RunId, Input)>,
    /// What the engine finds. A test may change these at any time.
    pub prepared: Prepared,
    pub changed_file: &'static str,
    pub tests_on_the_base: &'static str,
    pub tests_on_the_change: &'static str,
    pub scan: Scan,
    pub trial: TrialResult,
    pub exit_code: i32,
    pub output: &'static str,
    pub command_trial: CommandTrialResult,
    pub discussions: Vec<Discussion>,
    /// It arrives while the model writes its next reply.
    mail_in_flight: Option<Input>,
}

impl Scene {
    pub fn new(start: RunStart) -> Self {
        let started = Event::from(LifecycleEvent::RunStarted(Box::new(start.clone())));
        let run = Run::new(start);
        Self {
            writes: notices::after(&run, &started, false),
            run,
            log: vec![started],
            work_handed_over: Vec::new(),
            children: Vec::new(),
            mail_to_children: Vec::new(),
            prepared: super::prepared(),
            changed_file: "lib.py",
            tests_on_the_base: "0 one",
            tests_on_the_change: "0 one two",
            scan: Scan::default(),
            trial: TrialResult::Proves,
            exit_code: 0,
            output: "out",
            command_trial: CommandTrialResult::Sound,
            discussions: Vec::new(),
            mail_in_flight: None,
        }
    }

    pub fn with(&mut self, change: impl FnOnce(&mut Self)) -> &mut Self {
        change(self);
        self
    }

    pub fn record(&mut self, event: impl Into<Event>) -> &mut Self {
        let event = event.into();
        let was_waiting = self.run.is_waiting();
        self.run.apply(event.clone());
        self.writes.extend(notices::after(&self.run, &event, was_waiting));
        self.children.extend(children::started_by(&self.run, &event));
        self.mail_to_children.extend(children::mail(&self.run, &event));
        self.log.push(event);
        self
    }

    /// Goes on until the run needs a model or a person, or ends.
    pub fn play(&mut self) -> &mut Self {
        for _ in 0..1000 {
            match next(&self.run) {
                Step::Record(events) => events.into_iter().for_each(|event| _ = self.record(event)),
                Step::Perform(effect) => self.perform(effect),
                Step::Act(action) => self.act(action),
                Step::CallModel(_) | Step::Pause { .. } | Step::Wait | Step::Finish => return self,
            }
        }
        panic!("the run goes round in circles: {:?}", next(&self.run));
    }

    pub fn mail(&mut self, input: Input) -> &mut Self {
        for event in inbox::admit(&self.run, input) {
            self.record(event);
        }
        self.play()
    }

    /// The agent whose turn it is calls a tool.
    #[track_caller]
    pub fn call(&mut self, tool: &str, arguments: Value) -> &mut Self {
        self.call_all([(tool, arguments)])
    }

    /// It calls these in one turn.
    #[track_caller]
    pub fn call_all<const N: usize>(&mut self, calls: [(&str, Value); N]) -> &mut Self {
        let call_of = |(tool, arguments): (&str, Value)| ToolCall {
            id: String::new(),
            name: tool.into(),
            arguments: arguments.to_string().into(),
        };
        self.reply("", calls.map(call_of).into())
    }

    /// Mail arrives while the model is writing this call.
    #[track_caller]
    pub fn call_as_mail_arrives(&mut self, tool: &str, arguments: Value, input: Input) -> &mut Self {
        self.mail_in_flight = Some(input);
        self.call(tool, arguments)
    }

    #[track_caller]
    pub fn say(&mut self, text: &str) -> &mut Self {
        self.reply(text, Vec::new())
    }

    /// The developer changes a file, and hands that in.
    #[track_caller]
    pub fn work(&mut self) -> &mut Self {
        let content = self.log.len().to_string();
        self.call("write_file", json!({ "path": "lib.py", "content": content }))
            .call("report_done", json!({ "summary": "Done." }))
    }

    #[track_caller]
    pub fn pass_the_review(&mut self) -> &mut Self {
        self.call("submit_verdict", json!({ "verdict": "approved", "summary": "Fine." }))
    }

    #[track_caller]
    pub fn approve(&mut self) -> &mut Self {
        self.answer(Role::Maintainer, Choice::Approve { always: false })
    }

    #[track_caller]
    pub fn deny(&mut self, reason: &str) -> &mut Self {
        self.answer(Role::Maintainer, Choice::Deny { reason: reason.into() })
    }

    #[track_caller]
    pub fn answer(&mut self, role: Role, choice: Choice) -> &mut Self {
        let Some(card) = self.play().run.approvals.open_card() else { panic!("no card waits, but: {}", self.state()) };
        let id = Some(card.id);
        self.mail(Input::Answer(Answer { by: person(role), id, seen: id, choice, key: String::new() }))
    }

    /// Such as `turn of developer`, `card for publish`, `waits`, `done` or `blocked: ` and the reason.
    pub fn state(&self) -> String {
        match (&self.run.lifecycle.ending, next(&self.run), self.run.approvals.open_card()) {
            (Some(Ending::Done { answer: None }), ..) => "done".into(),
            (Some(Ending::Done { answer: Some(answer) }), ..) => format!("done: {answer}"),
            (Some(Ending::Blocked { reason, .. }), ..) => format!("blocked: {reason}"),
            (Some(Ending::Failed { reason, .. }), ..) => format!("failed: {reason}"),
            (None, Step::CallModel(call), _) => format!("turn of {}", call.agent.name()),
            (None, _, Some(card)) => {
                let action = json!(card.action);
                format!("card for {}", action.get("step").unwrap_or(&action["kind"]).as_str().unwrap_or_default())
            }
            (None, ..) => "waits".into(),
        }
    }

    /// Fails unless `state` begins with these words.
    #[track_caller]
    pub fn is_at(&mut self, expected: &str) -> &mut Self {
        let state = self.play().state();
        assert!(
            state.starts_with(expected),
            "expected `{expected}`, and found `{state}`; last result: {}",
            self.last_heard()
        );
        self
    }

    /// Fails unless the last thing that an agent was told, or got from a tool, holds these words.
    #[track_caller]
    pub fn has_heard(&mut self, words: &str) -> &mut Self {
        assert!(self.last_heard().contains(words), "`{words}` is not in: {}", self.last_heard());
        self
    }

    /// How many events of a type, or of a plan's step, the log has.
    pub fn count(&self, name: &str) -> usize {
        self.log.iter().map(|event| json!(event)).filter(|event| event["type"] == name || event["step"] == name).count()
    }

    /// All that it has written on the forge, as JSON.
    pub fn written(&self) -> String {
        json!(self.writes).to_string()
    }

    fn last_heard(&self) -> &str {
        let heard = self.log.iter().rev().find_map(|event| match event {
            Event::Agent(AgentEvent::ToolFinished { output: text, .. } | AgentEvent::AgentTold { text, .. }) => {
                Some(text.as_str())
            }
            _ => None,
        });
        heard.unwrap_or_default()
    }

    #[track_caller]
    fn reply(&mut self, text: &str, calls: Vec<ToolCall>) -> &mut Self {
        let Step::CallModel(call) = next(&self.play().run) else { panic!("no model is called, but: {}", self.state()) };
        let reply = Reply { text: text.into(), calls, stop: Stop::Complete, usage: None, reasoning: None };
        let turn = read_reply(call.agent, self.run.spend.replies, reply);
        self.record(call.intent(&self.run, "2026-01-01".into()));
        self.record(AgentEvent::ModelReplied {
            agent: call.agent,
            turn,
            usage: None,
            cost_micros: Micros(1000),
            billed_micros: None,
        });
        match self.mail_in_flight.take() {
            Some(input) => self.mail(input),
            None => self.play(),
        }
    }

    fn unique(&self) -> String {
        let job = self.run.start.assignment.as_ref().map_or("", |assignment| &assignment.job);
        format!("{:010}{job}", self.log.len())
    }

    /// Gives an effect its usual result.
    pub fn perform(&mut self, effect: Effect) {
        let event: Event = match effect {
            Effect::Prepare => LifecycleEvent::Prepared(Box::new(self.prepared.clone())).into(),
            Effect::GatherRound { .. } => FixEvent::RoundBegan(Box::new(self.round())).into(),
            Effect::Provision => SandboxEvent::SandboxReady { runner: None }.into(),
            Effect::UseFiles { agent, tool } => {
                if tool.writes() {
                    self.record(ChangeEvent::Checkpointed { tree: TreeId::new(self.unique()) });
                }
                AgentEvent::ToolFinished { agent, output: "Done.".into(), is_error: false }.into()
            }
            Effect::SearchIndex { agent, .. } => results::recalled(agent, &[], true, &self.prepared.settings),
            Effect::Commit(new) => self.committed(CommitId::new(self.unique()), &new.title),
            Effect::Inspect(commit) => self.committed(commit, "Theirs"),
            Effect::Scan(gate) => self.scanned(&gate),
            Effect::CheckDependencies => ChangeEvent::DependenciesChecked { needed: None }.into(),
            Effect::Probe(_) => ChangeEvent::Probed(self.probe()).into(),
            Effect::Diff(tree) => ChangeEvent::Diffed { tree, files: Vec::new() }.into(),
            Effect::Seed(_) => FixEvent::Seeded { tree: TreeId::new("seed") }.into(),
            Effect::LookAt { agent, .. } => results::success(agent, crate::agent::messages::PictureIsShown),
            Effect::MoveUp(top) => {
                let tree = TreeId::new(self.unique());
                let carried =
                    CarriedWork { cause: TargetChange::StackGrew, tree, conflicts: Vec::new(), leaves_a_branch: false };
                self.record(FixEvent::Carried(carried));
                self.prepared.base = top;
                return self.perform(Effect::Prepare);
            }
            Effect::Trace(mut coverage) => {
                for claim in coverage.iter_mut().filter(|claim| claim.test.as_deref() == Some(A_SKIPPED_TEST)) {
                    (claim.path, claim.test) = (None, None);
                }
                ChangeEvent::Traced { coverage }.into()
            }
            Effect::QueryForPlan(PlanQuery::CheckMessages) => {
                PlanEvent::MessagesChecked { withdrawn: Vec::new() }.into()
            }
            Effect::QueryForPlan(PlanQuery::ReadStories) => PlanEvent::StoriesRead.into(),
            Effect::QueryForPlan(PlanQuery::CompareByMeaning(compared)) => {
                PlanEvent::ComparedByMeaning { compared, alike: None }.into()
            }
            Effect::HandOver { request, answer } => {
                self.work_handed_over.push(request.work);
                LifecycleEvent::RunEnded(Ending::Done { answer }).into()
            }
        };
        self.record(event);
    }

    /// Records the policy's decision, and says whether the action may be performed.
    pub fn decide(&mut self, action: &Action) -> bool {
        let context = self.run.policy_context(self.run.approval_of(action)).expect("the settings have been read");
        let action = action.clone();
        let event = match decide(&action, &context) {
            Decision::Ask(ask) => ApprovalEvent::ActionAsked { id: self.run.next_action_id(), action, ask },
            Decision::Deny { reason } => ApprovalEvent::ActionDenied { action, reason: reason.into() },
            Decision::Allow { reason, .. } => ApprovalEvent::ActionAllowed { action, reason: reason.into() },
        };
        let is_allowed = matches!(event, ApprovalEvent::ActionAllowed { .. });
        self.record(event);
        is_allowed
    }

    fn act(&mut self, action: Action) {
        if self.decide(&action) {
            self.carry_out(action);
        }
    }

    /// Gives an allowed action its usual result.
    pub fn carry_out(&mut self, action: Action) {
        let outcome = CommandOutcome { exit: Exit::Code(self.exit_code), output: self.output.into(), millis: 1 };
        let agent = self.run.active().map_or(Agent::Developer, |conversation| conversation.agent);
        let event: Event = match action {
            Action::Command { .. } | Action::Mcp { .. } => {
                results::command(agent, &outcome, None, &self.prepared.settings)
            }
            Action::Test { commit, .. } => self.tested(commit).into(),
            Action::Format { tree, .. } => {
                ChangeEvent::Formatted(Formatted { tree, paths: Vec::new(), failure: None }).into()
            }
            Action::Gate { gate, .. } => {
                self.scanned(self.prepared.settings.gates.iter().find(|it| it.name == gate).expect("it is a gate"))
            }
            Action::Setup { .. } => SandboxEvent::SetupFinished { outcome }.into(),
            Action::WaiveTests { .. } => ChangeEvent::TestsWaived.into(),
            Action::Publish { branch, .. } => {
                FixEvent::Published { branch, pull: 2, url: None, draft: false, followed: true }.into()
            }
            Action::MarkReady { .. } => FixEvent::MarkedReady.into(),
            Action::Attest { commit } => ChangeEvent::Attested { commit, failure: None }.into(),
            Action::AdoptImage { .. } => SandboxEvent::ImageAdopted.into(),
            Action::TryCommands { commands, broken_file, .. } => {
                let trial =
                    CommandTrial::new(commands, broken_file, &suite_result(self.tests_on_the_base), self.command_trial);
                let [tried, result] = command_search::events_of(trial, &self.prepared);
                self.record(tried);
                result
            }
            Action::AdoptCommands { commands } => {
                self.prepared.settings.test = Some(commands.test);
                CommandSearchEvent::CommandsAdopted.into()
            }
            Action::StartJob { .. } => SandboxEvent::JobStarted.into(),
            Action::Chore { chore } => {
                if !chore.is_about_the_environment() && self.run.chore_progress().is_some_and(|it| it.report.is_none())
                {
                    self.record(ChoreEvent::Reported { text: "It is done.".into(), is_whole: true });
                }
                ChoreEvent::ChoreDone.into()
            }
            Action::Plan(PlanAction::Confirm { .. }) => PlanEvent::Confirmed.into(),
            Action::Plan(PlanAction::Promote { .. }) => PlanEvent::Promoted.into(),
            Action::Plan(PlanAction::Execute { .. }) => {
                PlanEvent::Approved { trunk: None, by_epic: self.prepared.settings.plan.delivers_by_epic }.into()
            }
            Action::Plan(PlanAction::WriteIssue { item }) => {
                PlanEvent::IssueWritten { item, number: self.log.len() as u64, digest: Some(String::new()) }.into()
            }
            Action::Plan(PlanAction::Start { job }) => {
                PlanEvent::ChildStarted { run: RunId::new(format!("{job}@{}", self.log.len())), job }.into()
            }
            Action::Plan(PlanAction::Integrate { job }) => PlanEvent::Integrated { job }.into(),
        };
        self.record(event);
    }

    fn round(&self) -> Round {
        let reasons = self.run.fix().map(|fix| fix.rounds.reasons.clone()).unwrap_or_default();
        let is_behind = reasons.iter().any(|reason| matches!(reason, FollowUpReason::Behind { .. }));
        Round {
            reasons,
            pull: 2,
            head: head("head"),
            is_theirs: self.run.published().is_none(),
            has_moved: false,
            follows_a_stop: self.run.fix().is_some_and(|fix| fix.rounds.stopped.is_some()),
            merging: is_behind.then(|| CommitId::new("target")),
            start: self.run.checkpoint().cloned().unwrap_or(TreeId::new("head")),
            conflicts: Vec::new(),
            discussions: self.discussions.clone(),
            failures: Vec::new(),
        }
    }

    pub fn committed(&self, commit: CommitId, title: &str) -> Event {
        let patch = "@@ -0,0 +1 @@\n+word\n".into();
        let files = vec![FileChange {
            path: self.changed_file.into(),
            from: None,
            status: FileStatus::Added,
            added: 1,
            removed: 0,
            patch,
        }];
        ChangeEvent::Committed {
            commit,
            title: title.into(),
            summary: "Done.".into(),
            delta: files.clone(),
            files,
            ignored: Vec::new(),
        }
        .into()
    }

    fn scanned(&self, gate: &Gate) -> Event {
        ChangeEvent::GateFinished(evidence::of_scan(self.run.locale(), gate, self.scan.clone(), &self.prepared)).into()
    }

    pub fn probe(&self) -> Probe {
        Probe {
            commit: CommitId::new(self.unique()),
            changes_code: true,
            changes_tests: true,
            changes_data: false,
            changes_comments: false,
            changes_fixtures: false,
            test_files: Vec::new(),
            tests: Vec::new(),
            doubts: Vec::new(),
        }
    }

    fn tested(&self, commit: CommitId) -> ChangeEvent {
        match self.run.candidate() {
            None => ChangeEvent::BaseTestsStarted,
            Some(candidate) if candidate.commit == commit => {
                ChangeEvent::Tested { commit, tests: test_run(self.tests_on_the_base, self.tests_on_the_change) }
            }
            Some(_) => ChangeEvent::ProofTried(Trial {
                tests: vec![TriedTest { name: "two".into(), result: self.trial }],
                ..Trial::default()
            }),
        }
    }
}
