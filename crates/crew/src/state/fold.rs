//! How each event changes a run. Nothing is decided or rendered here, so a log folds to the same
//! state after an upgrade.

use super::{
    Approval, BaseTests, Candidate, Card, Denial, InFlight, Outage, Published, Question, Receipt, ReceivedComment,
    ReminderState, Ruling, Run, Setup, Stall,
};
use crate::conversation::{Conversation, Note};
use crate::learning::signals::Signals;
use forgecrew_domain::action::{Action, CommandOutcome};
use forgecrew_domain::budget::Scope;
use forgecrew_domain::chat::{Cause, ModelErrorKind};
use forgecrew_domain::dependencies::Dependencies;
use forgecrew_domain::event::{Agent, Event};
use forgecrew_domain::follow::FollowUpReason;
use forgecrew_domain::gate::{GateKind, GateOutcome};
use forgecrew_domain::ids::CommitId;
use forgecrew_domain::money::Micros;
use forgecrew_domain::plan::{PlanAction, PlanEvent};
use forgecrew_domain::run::{Answer, Choice, Overrides, Prepared, UserComment};
use forgecrew_domain::settings::Settings;
use forgecrew_domain::test_report::{TestRun, Verdict};
use forgecrew_domain::text::Text;

impl Run {
    /// `None` if the events do not begin with a run's start.
    pub fn fold(events: impl IntoIterator<Item = Event>) -> Option<Self> {
        let mut events = events.into_iter();
        let Event::RunStarted(start) = events.next()? else { return None };
        let mut run = Self::new(*start);
        events.for_each(|event| run.apply(event));
        Some(run)
    }

    pub fn apply(&mut self, event: Event) {
        let language = self.language().cloned();
        self.signals = Signals::after(self, &event);
        self.on_event(event);
        if self.language() != language.as_ref() {
            self.with_all(|agent| {
                agent.notes.extend((!agent.notes.contains(&Note::Language)).then_some(Note::Language))
            });
        }
    }

    fn on_event(&mut self, event: Event) {
        match event {
            Event::RunStarted(_) => {}
            Event::Prepared(prepared) => self.on_prepared(*prepared),

            Event::PicturesFetched { pictures, left_out } => self.pictures = Some((pictures, left_out)),
            Event::CommentReceived(remark) => self.on_remark(remark),
            Event::CommentExcluded(comment) => self.left_out.push(comment),
            Event::CommentsRead { agent, count } => self.with(agent, |agent| agent.comments_read = count),
            Event::QuestionAsked { agent, question } => {
                (self.questions, self.deaths, self.patience) = (self.questions + 1, 0, ReminderState::Fresh);
                self.question = Some(Question { agent, text: question, answered: false });
            }
            Event::RetryRequested { by, overrides } => self.on_retry(&by, &overrides),
            Event::Chosen { overrides, .. } => {
                self.stale |= overrides.model.is_some() || overrides.budget.is_some();
                self.overrides = overrides.over(&self.overrides);
            }

            Event::ActionAllowed { action, .. } => {
                self.on_offer(&action, true);
                self.plan.attempts += u32::from(matches!(action, Action::Plan(PlanAction::WriteIssue { .. })));
                self.in_flight = Some(InFlight::Action(action));
            }
            Event::ActionAsked { id, action, ask } => {
                self.on_offer(&action, false);
                (self.deaths, self.patience) = (0, ReminderState::Fresh);
                self.card = Some(Card { id, action, ask, answer: None, withdrawn: false });
            }
            Event::ActionDenied { action, reason } => {
                self.ruling = Some((action, Ruling::Denied(Denial { by: None, reason })));
            }
            Event::ActionAnswered { answer, .. } => self.on_answer(answer),
            Event::AnswerRefused { .. } => {}

            Event::AgentStarted { agent, system, task } => {
                let conversation = Conversation::new(agent, system, task, self.remarks.len());
                match &mut self.candidate {
                    _ if agent.plans() => self.plan.seat(conversation),
                    Some(candidate) if agent.reviews() => candidate.panel.seats.push(conversation),
                    _ => (self.lead, self.follow.is_briefed) = (Some(conversation), true),
                }
            }
            Event::AgentTold { agent, text } => self.with(agent, |agent| agent.told(text)),
            Event::Summarised { agent, summary, cost_micros, .. } => {
                self.in_flight = None;
                self.charge(cost_micros);
                self.with(agent, |agent| agent.summarised(summary));
            }
            Event::Compacted { agent, dropped, digest } => self.with(agent, |agent| agent.compacted(dropped, digest)),
            Event::ModelRequested { agent, reserved_micros, billing } => {
                self.in_flight = Some(InFlight::Model { agent, reserved: reserved_micros, billing });
            }
            // The agent's own model may still be down, so an outage goes on counting.
            Event::Routed { agent, allowed_tools, cost_micros, .. } => {
                self.in_flight = None;
                self.charge(cost_micros);
                self.with(agent, |agent| (agent.is_routed, agent.allowed_tools) = (true, allowed_tools));
            }
            Event::FellBack { from, .. } => {
                self.models_down.push(from);
                self.outage = None;
                self.with_all(Conversation::forget_count);
            }
            Event::BudgetWarned { usage, percent } if usage.scope == Scope::Task => {
                self.warned = Some((usage.limit, percent));
                if self.candidate.is_none() {
                    let note = Note::LittleBudgetLeft { percent_spent: percent };
                    self.lead.iter_mut().for_each(|lead| lead.notes.push(note.clone()));
                }
            }
            Event::BudgetWarned { .. } => {}
            Event::BudgetReached(shortfall) => self.shortfall = Some(shortfall),
            Event::ModelReplied { agent, turn, usage, cost_micros, .. } => {
                self.step_ended();
                self.charge(cost_micros);
                self.replies += 1;
                self.plan.desk_mut(agent).into_iter().for_each(|desk| desk.is_through = false);
                self.with(agent, |agent| agent.replied(turn, usage));
            }
            Event::ModelFailed { agent, error, cost_micros } => {
                self.charge(cost_micros);
                match error.kind {
                    ModelErrorKind::Unavailable => {
                        let model = self.model_of(agent).map(ToString::to_string);
                        self.on_outage(model, error.message, error.retry_after_seconds);
                        let is_busy = matches!(error.cause, Cause::Overloaded | Cause::RateLimited);
                        self.outage.iter_mut().for_each(|outage| outage.is_only_busy = is_busy);
                    }
                    ModelErrorKind::Overflow => self.with(agent, |agent| agent.overflowed = true),
                    ModelErrorKind::StaleReasoning => self.with(agent, Conversation::drop_reasoning),
                    // A picture may be what the provider will not take, so a retry goes without.
                    ModelErrorKind::Rejected if error.cause == Cause::Other => {
                        self.pictures.iter_mut().for_each(|(all, _)| all.clear())
                    }
                    ModelErrorKind::Rejected => {}
                }
                self.in_flight = None;
            }
            Event::ToolFinished { agent, output, is_error } => self.on_tool_finished(agent, output, is_error),
            Event::Checkpointed { tree } => {
                (self.checkpoint, self.unsaved) = (Some(tree), None);
                self.with(Agent::Developer, Conversation::made_progress);
            }
            Event::CheckpointErased { tree } => {
                self.checkpoint = Some(tree);
                if self.candidate.take().is_some() {
                    self.action_ended();
                    self.card.iter_mut().filter(|card| card.answer.is_none()).for_each(|card| card.withdrawn = true);
                }
            }
            Event::CheckpointFailed { reason } => self.unsaved = Some(reason),
            Event::Diffed { tree, files } => {
                self.step_ended();
                self.diffed = Some((tree, files));
            }
            Event::WorkspaceRestored { agent } => {
                let lost_changes = self.unsaved.take().is_some();
                self.with(agent, |agent| {
                    agent.has_run_commands = false;
                    agent.notes.push(Note::WorkspaceRestored { lost_changes });
                });
            }

            Event::Stalled { obstacle, at } => {
                let old = self.stall.take();
                let is_news = old.as_ref().is_none_or(|old| old.obstacle != obstacle);
                let (since, jobs) = old.map_or((at, Vec::new()), |old| (old.since, old.jobs));
                self.stall = Some(Stall { obstacle, is_news, since, last_look: at, paused_for: None, jobs });
                (self.has_stalled, self.deaths) = (true, 0);
            }
            Event::Woken => self.stall.iter_mut().for_each(|stall| stall.paused_for = Some(0)),
            // This comes between an approval and its action, so it leaves the ruling alone.
            Event::JobStarted => {
                self.in_flight = None;
                self.stall.iter_mut().for_each(|stall| stall.jobs.push(stall.last_look));
            }
            Event::SandboxReady { runner } => (self.stall, self.was_ready, self.runner) = (None, true, runner),
            Event::ModeOutdated => (self.stall, self.stale) = (None, true),
            Event::ImageAdopted => {
                self.action_ended();
                self.has_adopted_image = true;
            }
            Event::Reported { text, is_whole } => self.report = Some((text, is_whole)),
            Event::ChoreDone => {
                self.action_ended();
                self.is_chore_done = true;
            }

            Event::SetupFinished { outcome } => self.on_setup_finished(outcome),
            Event::DependenciesChecked { needed } => {
                self.step_ended();
                let dependencies = needed.map_or(Dependencies::Installed, Dependencies::Needed);
                self.with_candidate(|candidate| candidate.dependencies = dependencies);
            }
            Event::BaseTestsStarted => {
                self.action_ended();
                self.base_tests = BaseTests::Running;
            }
            Event::BaseTestsFinished(tests) => {
                if !tests.is_green() && self.candidate.is_none() {
                    self.with(Agent::Developer, |developer| developer.notes.push(Note::BaseFails));
                }
                (self.baseline, self.base_tests) = (Some(tests), BaseTests::Over);
            }
            Event::Tested { commit, tests } => self.on_tested(&commit, tests),
            Event::TestsWaived => {
                self.action_ended();
                self.with_candidate(|candidate| {
                    if candidate.tests.as_ref().is_some_and(|tests| tests.verdict().is_for_a_person()) {
                        candidate.tests_accepted = true;
                    } else {
                        candidate.tests_waived = true;
                    }
                });
            }
            Event::Formatted(formatted) => {
                self.action_ended();
                self.formatted = Some(formatted);
            }
            Event::TemplateFilled { text } => (self.template, self.has_template) = (text, true),
            Event::Signed { from, to } => self.on_signed(&from, to),
            Event::Committed { commit, title, summary, files, delta, ignored } => {
                self.step_ended();
                self.commits += 1;
                // This commit may call for other suites than the last.
                self.baseline.take_if(|_| self.prepared.as_ref().is_some_and(|it| !it.settings.projects.is_empty()));
                self.candidate = Some(Candidate { delta, ignored, ..Candidate::new(commit, title, summary, files) });
            }
            Event::Probed(probe) => {
                self.step_ended();
                self.with_candidate(|candidate| candidate.probe = Some(probe));
            }
            Event::ProofTried(trial) => {
                self.action_ended();
                self.with_candidate(|candidate| candidate.trial = Some(trial));
            }
            Event::Planned(plan) => self.with_candidate(|candidate| candidate.panel.plan = Some(plan)),
            Event::Delegated(delegation) => self.with_candidate(|Candidate { panel, .. }| {
                panel.seats.retain(|seat| seat.agent != delegation.agent);
                panel.delegations.push(delegation);
            }),
            Event::Reviewed(opinion) => self.with_candidate(|Candidate { panel, .. }| {
                (panel.seats, panel.opinion) = (Vec::new(), Some(opinion));
            }),
            Event::Traced { coverage } => {
                self.step_ended();
                self.coverage = coverage;
                self.with_candidate(|candidate| candidate.is_traced = true);
            }
            Event::GateFinished(evidence) => {
                self.action_ended();
                self.with_candidate(|candidate| candidate.evidence.push(evidence));
            }
            Event::Rejected(rejection) => self.rejections.push(rejection),
            Event::Attested { failure, .. } => {
                self.action_ended();
                self.with_candidate(|candidate| candidate.receipt = Some(Receipt { failure }));
            }
            Event::MadeConfidential => {
                self.action_ended();
                self.confidential = true;
            }
            Event::Carried(carried) => self.on_carried(carried),
            Event::Published { branch, pull, url, draft, followed } => {
                self.on_pushed(draft, followed);
                self.action_ended();
                self.published = Some(Published { branch, pull, url });
            }

            Event::ThreadChanged(state) => self.follow.on_thread(state),
            Event::PullRequestPolled(sight) => self.follow.on_sight(sight),
            Event::FollowUpRequested(wish) => self.follow.on_wish(wish),
            Event::Reopened => self.on_reopened(),
            Event::FollowUpsLapsed => {
                self.step_ended();
                self.follow.sight = None;
                if self.follow.wishes.iter().any(|wish| matches!(wish, FollowUpReason::Checks { .. })) {
                    self.follow.chased = None;
                }
                self.follow.drop_wishes(|_| true);
            }
            Event::RoundBegan(round) => self.on_round(*round),
            Event::Briefed => self.follow.is_briefed = true,
            Event::RepliesGiven { replies } => {
                self.follow.replies.extend(replies.into_iter().map(|reply| (reply.thread, reply.text)));
                self.follow.has_replies = true;
            }
            Event::LeftAsItIs { summary } => {
                (self.follow.is_delivered, self.follow.left_as_it_is) = (true, Some(summary))
            }
            Event::MarkedReady => {
                self.action_ended();
                self.follow.is_draft = false;
                self.follow.drop_wishes(|wish| *wish == FollowUpReason::Ready);
            }
            Event::SalvageRequested { .. } => self.on_salvage(),
            Event::Recalled => self.patience = ReminderState::Recalled,
            Event::Parked => self.patience = ReminderState::Parked,

            Event::Plan(event) => self.on_plan(event),
            Event::Hypothesised { hypotheses } => self.hypotheses = Some(hypotheses),
            Event::Proposed(proposal) => self.proposal = Some(proposal),
            Event::Seeded { tree } => {
                self.step_ended();
                (self.seed, self.checkpoint) = (Some(tree.clone()), Some(tree));
            }

            Event::StepFailed { message, retry_after_seconds } => {
                self.cut_short();
                self.on_outage(None, message, retry_after_seconds);
            }
            Event::Paused { seconds } => {
                self.follow.has_status = true;
                if let Some(outage) = self.outage.as_mut().filter(|outage| outage.paused_for.is_none()) {
                    outage.paused_for = Some(seconds);
                } else if let Some(stall) = &mut self.stall {
                    stall.paused_for = Some(seconds);
                }
            }
            Event::Interrupted { crashed } => {
                self.cut_short();
                self.deaths += u32::from(crashed);
            }
            Event::Superseded { .. } => self.is_superseded = true,
            Event::RunEnded(ending) => {
                self.cut_short();
                self.question.take_if(|question| !question.answered);
                self.has_withdrawn = self.open_card().is_some();
                if let Some(card) = self.card.as_mut().filter(|card| card.answer.is_none()) {
                    card.withdrawn = true;
                }
                (self.ending, self.stall, self.follow.has_news) = (Some(ending), None, false);
            }
        }
    }

    fn on_plan(&mut self, event: PlanEvent) {
        let answer = self.card.as_ref().and_then(|card| card.answer.as_ref());
        let approver = answer.filter(|_| self.ruling.is_some()).map(|answer| answer.by.clone());
        match &event {
            // Agents read the code as the tasks have left it.
            PlanEvent::MessageReceived(_) => self.stale |= self.plan.approved.is_some(),
            PlanEvent::Asked { .. } => (self.questions, self.patience) = (self.questions + 1, ReminderState::Fresh),
            // It has said that it cannot answer, and the plan goes on.
            PlanEvent::Said { .. } => self.shortfall = None,
            PlanEvent::CardWithdrawn => self.card.iter_mut().for_each(|card| card.withdrawn = true),
            PlanEvent::SentBack { .. } | PlanEvent::Confirmed | PlanEvent::Promoted | PlanEvent::Approved { .. } => {
                self.action_ended();
            }
            PlanEvent::MessagesChecked { .. }
            | PlanEvent::StoriesRead
            | PlanEvent::IssueWritten { .. }
            | PlanEvent::ChildStarted { .. }
            | PlanEvent::Integrated { .. } => self.step_ended(),
            _ => {}
        }
        self.plan.apply(event, approver.as_ref());
    }

    fn on_prepared(&mut self, new: Prepared) {
        self.step_ended();
        // What was found out under other settings no longer holds, unless it may have been pushed.
        let released = self.candidate.as_ref().is_some_and(|candidate| candidate.released);
        let same = self.prepared.as_ref().is_some_and(|old| {
            let (was, is) = (&old.settings, &new.settings);
            let around = |it: &Settings| (it.confinement.variables.clone(), it.confinement.services.clone());
            (&old.base, &was.test, &was.setup, &was.environment) == (&new.base, &is.test, &is.setup, &is.environment)
                && (&was.build, &was.test_report) == (&is.build, &is.test_report)
                && (&was.projects, &was.formatters, &was.style, around(was))
                    == (&is.projects, &is.formatters, &is.style, around(is))
        });
        if !same && !released {
            (self.base_setup, self.own_setup, self.candidate, self.formatted) = (None, None, None, None);
            (self.baseline, self.base_tests) = (None, BaseTests::NotStarted);
        }
        if !released && self.prepared.as_ref().is_some_and(|old| old.settings.gates != new.settings.gates) {
            self.candidate = None;
        }
        // Another model counts tokens in another way.
        let has_same_models = |old: &Prepared| {
            (&old.settings.model, &old.settings.agent_models) == (&new.settings.model, &new.settings.agent_models)
        };
        if !self.models_down.is_empty() || !self.prepared.as_ref().is_some_and(has_same_models) {
            self.with_all(Conversation::forget_count);
        }
        if self.prepared.as_ref().is_some_and(|old| old.settings.budget != new.settings.budget) {
            self.with_all(|agent| agent.notes.retain(|note| !matches!(note, Note::LittleBudgetLeft { .. })));
        }
        (self.models_down, self.shortfall) = (Vec::new(), None);
        self.follow.bases.insert((new.base.branch.clone(), new.base.commit.clone()));
        (self.prepared, self.stale, self.has_adopted_image) = (Some(new), false, false);
    }

    fn on_remark(&mut self, remark: UserComment) {
        if let Some(included_by) = &remark.included_by {
            self.left_out.retain(|comment| comment.url != included_by.url);
        }
        let answers = self.question.as_mut().filter(|question| !question.answered).map(|question| {
            question.answered = true;
            question.text.clone()
        });
        self.remarks.push(ReceivedComment { remark, answers });
    }

    fn on_retry(&mut self, by: &str, overrides: &Overrides) {
        self.step_ended();
        self.overrides = overrides.over(&self.overrides);
        (self.ending, self.setup_outcome, self.shortfall, self.stale) = (None, None, None, true);
        self.ruling.take_if(|(_, ruling)| matches!(ruling, Ruling::Denied(_)));
        // The runner may have been installed since.
        if self.baseline.take_if(|tests| tests.verdict() == Verdict::CannotStart).is_some() && self.lead.is_none() {
            self.base_tests = BaseTests::NotStarted;
        }
        self.follow.forgive();
        self.follow.has_status = true;
        if !self.follow.is_delivered && self.follow.salvaging.take().is_some() {
            self.candidate = None;
        }
        // Hints that came meanwhile are read before the same commit is offered again.
        self.with_candidate(|candidate| {
            candidate.offered = candidate.released;
            if candidate.evidence.iter().any(|it| it.kind == GateKind::Tests && it.outcome == GateOutcome::Error) {
                candidate.tests = None;
            }
            candidate.evidence.retain(|evidence| !(evidence.blocks && evidence.outcome == GateOutcome::Error));
            candidate.panel.seats.iter_mut().for_each(|seat| seat.retried(by));
        });
        self.retries += 1;
        self.rejections_before_retry = self.rejections.len();
        self.with(Agent::Developer, |developer| developer.retried(by));
        self.plan.retried(by);
    }

    fn on_offer(&mut self, action: &Action, allowed: bool) {
        if let Action::Publish { commit, .. } = action {
            if allowed {
                self.follow.released = Some(commit.clone());
            }
            self.with_candidate(|it| (it.offered, it.released) = (true, it.released || allowed));
        }
    }

    fn on_answer(&mut self, answer: Answer) {
        let Some(card) = &mut self.card else { return };
        let by = answer.by.login.clone();
        let ruling = match &answer.choice {
            Choice::Approve { .. } => {
                if matches!(card.action, Action::Chore { .. }) {
                    self.chore_approver = Some(answer.by.clone());
                }
                self.approvals.push(Approval { action: card.action.clone(), by });
                Ruling::Approved(answer.by.role)
            }
            Choice::Deny { reason } => {
                self.follow.was_denied |= matches!(card.action, Action::Publish { .. });
                if matches!(card.action, Action::Publish { .. }) && !reason.is_empty() {
                    self.sent_back.push(UserComment::new(&by, reason.clone()));
                }
                Ruling::Denied(Denial { by: Some(by), reason: reason.clone() })
            }
        };
        self.ruling = Some((card.action.clone(), ruling));
        (card.answer, self.deaths) = (Some(answer), 0);
    }

    fn on_tool_finished(&mut self, agent: Agent, output: Text, is_error: bool) {
        let ran = matches!(self.in_flight, Some(InFlight::Action(Action::Command { .. })));
        self.action_ended();
        (self.question, self.setup_outcome, self.outcome_unknown) = (None, None, false);
        self.follow.has_replies &= !agent.develops();
        self.follow.has_untold_conflicts &= !agent.develops();
        self.has_template &= !agent.develops();
        if agent.develops() && self.candidate.is_some() {
            self.earlier = self.candidate.take();
            // Work that is sent back gets as many turns again.
            self.lead.iter_mut().for_each(|lead| lead.iterations = 0);
        }
        if agent.develops() && self.lead.is_none() {
            self.pending_feedback = Some(output.clone());
        }
        if let Some(desk) = self.plan.desk_mut(agent).filter(|_| is_error) {
            (desk.is_through, desk.last_refusal) = (false, Some(output.clone()));
        }
        if agent == Agent::QaLead {
            self.with_candidate(|Candidate { panel, .. }| panel.briefed = panel.plan.is_some());
        }
        self.with(agent, |agent| {
            agent.has_run_commands |= ran;
            agent.finished_call(output, is_error);
        });
    }

    fn on_setup_finished(&mut self, outcome: CommandOutcome) {
        let Some(InFlight::Action(action)) = self.in_flight.take() else { return };
        let Action::Setup { tree, requested, .. } = &action else { return };
        let is_the_bases = self.prepared.as_ref().is_some_and(|prepared| prepared.base.tree == *tree);
        let is_its_own = requested.is_some() || !is_the_bases;
        if outcome.succeeded() {
            let setup = Some(Setup { approved_by: self.approval_of(&action), action });
            *if is_its_own { &mut self.own_setup } else { &mut self.base_setup } = setup;
        }
        match &mut self.candidate {
            Some(Candidate { dependencies: dependencies @ Dependencies::Needed(_), .. }) if is_its_own => {
                *dependencies =
                    if outcome.succeeded() { Dependencies::Installed } else { Dependencies::Failed(outcome) };
            }
            _ => self.setup_outcome = (is_its_own || !outcome.succeeded()).then_some(outcome),
        }
        self.action_ended();
    }

    /// What was approved was the tree, the parents and the message, which are the same.
    fn on_signed(&mut self, from: &CommitId, to: CommitId) {
        self.step_ended();
        let approved = self.approvals.iter_mut().map(|approval| &mut approval.action);
        for action in self.ruling.iter_mut().map(|(action, _)| action).chain(approved) {
            if let Action::Publish { commit, .. } = action
                && commit == from
            {
                *commit = to.clone();
            }
        }
        self.with_candidate(|candidate| (candidate.commit, candidate.is_signed) = (to, true));
    }

    fn on_tested(&mut self, commit: &CommitId, tests: TestRun) {
        self.action_ended();
        match &mut self.candidate {
            Some(candidate) if candidate.commit == *commit => {
                self.passed
                    .extend(tests.suites.iter().filter(|it| it.passed && !it.reused && !it.inputs.is_empty()).cloned());
                candidate.tests = Some(tests);
            }
            _ if self.prepared.as_ref().is_some_and(|prepared| prepared.base.commit == *commit) => {
                (self.baseline, self.base_tests) = (Some(tests), BaseTests::Over);
            }
            _ => {}
        }
    }

    fn on_outage(&mut self, model: Option<String>, message: Text, retry_after_seconds: Option<u64>) {
        let tries = self.outage.as_ref().map_or(1, |outage| outage.tries + 1);
        self.outage =
            Some(Outage { model, message, tries, retry_after_seconds, paused_for: None, is_only_busy: false });
    }

    /// The step in flight gave no result. A model call may be billed anyway, and a command may have run.
    fn cut_short(&mut self) {
        if self.base_tests == BaseTests::Running {
            self.base_tests = BaseTests::Over;
        }
        match self.in_flight.take() {
            Some(InFlight::Model { reserved, .. }) => self.charge(reserved),
            Some(InFlight::Action(Action::Command { .. } | Action::Mcp { .. })) => self.outcome_unknown = true,
            Some(InFlight::Action(_)) | None => {}
        }
    }

    fn charge(&mut self, cost: Micros) {
        self.spent = self.spent + cost;
    }

    fn step_ended(&mut self) {
        (self.in_flight, self.outage, self.deaths) = (None, None, 0);
    }

    /// An approval is used up with its action.
    pub(super) fn action_ended(&mut self) {
        self.step_ended();
        self.ruling = None;
    }

    pub(super) fn with(&mut self, agent: Agent, change: impl FnOnce(&mut Conversation)) {
        let conversation = match agent.reviews() {
            _ if agent.plans() => self.plan.desk_mut(agent).map(|desk| &mut desk.conversation),
            true => self.candidate.iter_mut().flat_map(|it| &mut it.panel.seats).find(|seat| seat.agent == agent),
            false => self.lead.as_mut(),
        };
        if let Some(conversation) = conversation {
            change(conversation);
        }
    }

    fn with_all(&mut self, change: impl FnMut(&mut Conversation)) {
        let seats = self.candidate.iter_mut().flat_map(|it| &mut it.panel.seats);
        self.lead
            .iter_mut()
            .chain(seats)
            .chain(self.plan.desks.iter_mut().map(|desk| &mut desk.conversation))
            .for_each(change);
    }

    fn with_candidate(&mut self, change: impl FnOnce(&mut Candidate)) {
        if let Some(candidate) = &mut self.candidate {
            change(candidate);
        }
    }
}
