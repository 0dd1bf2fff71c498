//! What a run's log gives the graph.

use jiff::Timestamp;

use forgecrew_crew::event::{ApprovalEvent, ChangeEvent, FixEvent, PlanEvent, ThreadEvent};
use forgecrew_crew::flows::plan::amendments::RuleChange;
use forgecrew_crew::flows::plan::near_duplicates;
use forgecrew_crew::{Event, Run};
use forgecrew_domain::action::Action;
use forgecrew_domain::change::FileChange;
use forgecrew_domain::follow::{FollowUpReason, Openness};
use forgecrew_domain::ids::RunId;
use forgecrew_domain::knowledge::{Graph, Node, NodeKind, Relation};
use forgecrew_domain::plan::PlanAction;
use forgecrew_domain::roles::Agent;
use forgecrew_domain::run::{Answer, Choice, RunKind, UserComment};
use forgecrew_domain::text::{Text, clip, plain, single_spaced};
use forgecrew_store::Entry;

const TEXT_BYTES: usize = 2000;

pub(super) fn of(run: &Run, log: &[Entry<Event>]) -> Graph {
    let mut builder = GraphBuilder { run, graph: Graph::default() };
    match run.start.kind {
        RunKind::Plan => builder.plan(log),
        RunKind::Fix => builder.pull(log),
        RunKind::Reflect => builder.hypotheses(),
        _ => {}
    }
    builder.graph
}

struct GraphBuilder<'a> {
    run: &'a Run,
    graph: Graph,
}

impl GraphBuilder<'_> {
    /// A run's own node is the one of its pull request or its plan, and is called `work`.
    fn id(&self, name: &str) -> String {
        format!("{}/{name}", self.run.start.run)
    }

    /// Numbers mean nothing in a repository on disk.
    fn on_the_forge(&self, number: u64) -> Option<u64> {
        if self.run.start.repo.is_local() { None } else { Some(number) }
    }

    fn node(&mut self, kind: NodeKind, id: &str, name: &str, text: &str) -> &mut Node {
        let issue = self.run.plan().and_then(|plan| plan.issues.of(id));
        let number = issue.and_then(|issue| self.on_the_forge(issue.number));
        let text = clip(text, TEXT_BYTES).into_owned();
        self.graph.nodes.push(Node { id: self.id(id), kind, name: name.into(), text, number, by: None, at: None });
        self.graph.nodes.last_mut().expect("one was just added")
    }

    fn rests_on(&mut self, tail: &str, head: &str) {
        self.graph.edges.push((self.id(tail), Relation::RestsOn, self.id(head)));
    }

    fn plan(&mut self, log: &[Entry<Event>]) {
        let Some(plan) = self.run.plan() else { return };
        let Some(brief) = plan.artifacts.brief() else { return };
        let number = self.on_the_forge(self.run.start.thread.number());
        self.node(NodeKind::Plan, "work", "", &brief.title).number = number;
        self.changes_of_rules(log);
        for rule in plan.approved_rules().unwrap_or(&brief.rules) {
            self.node(NodeKind::Rule, &rule.id, &rule.id, &rule.text).number = number;
        }
        // What was promoted and approved is what was built, whatever has been drafted since.
        for story in &plan.ready {
            self.node(NodeKind::Story, &story.id, &story.id, &near_duplicates::wording(story));
            story.rules.iter().for_each(|rule| self.rests_on(&story.id, rule));
        }
        if let Some(approved) = &plan.approved {
            for module in &approved.design.modules {
                self.node(NodeKind::Module, &format!("module/{}", module.name), &module.name, &module.purpose);
            }
            for task in plan.tasks() {
                self.node(NodeKind::Task, &task.id, &task.id, &task.title);
                self.rests_on(&task.id, &task.story);
                self.rests_on(&task.id, &format!("module/{}", task.module));
            }
        }
        for Entry { seq, event, at, .. } in log {
            if let Event::Plan(PlanEvent::HandoffOffered { from, to, note }) = event {
                let id = format!("handoff/{seq}");
                self.node(NodeKind::Handoff, &id, &format!("{} to {}", from.name(), to.name()), note).at =
                    Some(at.to_string());
                self.graph.edges.push((self.id(&id), Relation::Concerns, self.id("work")));
            }
        }
        self.decisions(log);
    }

    fn pull(&mut self, log: &[Entry<Event>]) {
        let run = self.run;
        if run.joins_a_stack() {
            return self.decisions(log);
        }
        let Some(published) = run.published() else { return };
        let Some(landed) = LandedChange::in_log(log, run.start.repo.is_local()) else { return };
        let number = self.on_the_forge(published.pull);
        let title = if run.publishes_an_epic() { &run.start.task.title } else { landed.title };
        let node = self.node(NodeKind::Pull, "work", &published.branch, title);
        node.number = number;
        node.at = Some(landed.at.to_string());
        let stacked = match run.stack() {
            Some(stack) if run.publishes_an_epic() => stack.commits.as_slice(),
            _ => &[],
        };
        let is_a_tasks = |path: &String| stacked.iter().any(|commit| commit.paths.contains(path));
        for file in landed
            .files
            .iter()
            .filter(|file| landed.changed_by_the_run.contains(&&file.path) || !is_a_tasks(&file.path))
        {
            self.graph.edges.push((self.id("work"), Relation::Changes, file.path.clone()));
        }
        if let Some(assignment) = &run.start.assignment {
            self.rests_on_its_job("work", &assignment.plan, &assignment.job);
            // A file leads to the tasks that changed it, and not to all of their epic's.
            for commit in stacked {
                let id = format!("commit/{}", commit.job);
                let node = self.node(NodeKind::Pull, &id, &published.branch, &commit.title);
                node.number = number;
                node.at = Some(landed.at.to_string());
                for path in &commit.paths {
                    self.graph.edges.push((self.id(&id), Relation::Changes, path.clone()));
                }
                self.rests_on_its_job(&id, &assignment.plan, &commit.job);
                self.graph.edges.push((self.id(&id), Relation::RestsOn, format!("{}/work", commit.run)));
                self.rests_on(&id, "decisions");
            }
        }
        if run.confidential {
            return;
        }
        if run.start.assignment.is_none() {
            let number = self.on_the_forge(run.start.thread.number());
            self.node(NodeKind::Task, "task", "", &run.start.task.title).number = number;
            self.rests_on("work", "task");
            self.decision(&log[0], "fix", &run.start.requester.login, &run.start.task.request);
        }
        self.decisions(log);
    }

    fn rests_on_its_job(&mut self, tail: &str, plan: &RunId, job: &str) {
        for name in [job, "work"] {
            self.graph.edges.push((self.id(tail), Relation::RestsOn, format!("{plan}/{name}")));
        }
    }

    /// Adds how each rule read before an approved change, and what people had written to bring that about.
    fn changes_of_rules(&mut self, log: &[Entry<Event>]) {
        let mut run = Run::new(self.run.start.clone());
        for entry in log {
            if matches!(entry.event, Event::Plan(PlanEvent::Approved { .. }))
                && let Some(amendment) = run.plan().and_then(|plan| plan.amendment())
                && let Some(last) = amendment.words.last()
            {
                let words: Vec<_> = amendment.words.iter().map(|comment| single_spaced(&comment.text)).collect();
                for RuleChange { id, before, .. } in &amendment.rules {
                    let name = format!("decision/{}/{id}", entry.seq);
                    let text =
                        [id.clone(), single_spaced(before.as_deref().unwrap_or_default()), words.join(" ")].join("\n");
                    let node = self.node(NodeKind::Decision, &name, "changed_rule", &text);
                    node.by = Some(last.from.clone());
                    node.at = Some(entry.at.to_string());
                    self.rests_on(id, &name);
                }
            }
            run.apply(entry.event.clone());
        }
    }

    /// Adds what people approved of the work itself, sent back, or answered.
    fn decisions(&mut self, log: &[Entry<Event>]) {
        let mut asked_action = None;
        let mut open_question = None;
        for (place, entry) in log.iter().enumerate() {
            match &entry.event {
                Event::Thread(ThreadEvent::CommentReceived(_)) | Event::Plan(PlanEvent::MessageReceived(_))
                    if open_question.is_some() && keeps_the_question_open(&log[place..]) => {}
                Event::Approval(ApprovalEvent::ActionAsked { action, .. }) => asked_action = Some(action),
                Event::Approval(ApprovalEvent::ActionAnswered { answer, .. }) => {
                    self.answer_to_a_card(entry, asked_action, answer)
                }
                Event::Fix(FixEvent::FollowUpRequested(FollowUpReason::Asked { by, text, .. })) => {
                    self.decision(entry, "sent_back", by, text)
                }
                Event::Thread(ThreadEvent::QuestionAsked { question, .. }) => {
                    open_question = Some(OpenQuestion { planner: None, text: question })
                }
                Event::Plan(PlanEvent::Asked { agent, question }) => {
                    open_question = Some(OpenQuestion { planner: Some(*agent), text: question })
                }
                Event::Thread(ThreadEvent::CommentReceived(comment)) => {
                    self.answer_to_a_question(entry, &mut open_question, None, comment)
                }
                Event::Plan(PlanEvent::MessageReceived(message)) => {
                    self.answer_to_a_question(entry, &mut open_question, Some(message.agent), &message.user_comment)
                }
                _ => {}
            }
        }
    }

    fn answer_to_a_card(&mut self, entry: &Entry<Event>, action: Option<&Action>, answer: &Answer) {
        let by = &answer.by.login;
        match (action, &answer.choice) {
            // That refuses a change, of which nothing has then been built.
            (Some(Action::Plan(_)), Choice::Deny { reason }) if reason.is_empty() => {}
            (Some(Action::Publish { .. } | Action::Plan(_)), Choice::Deny { reason }) => {
                self.decision(entry, "sent_back", by, reason)
            }
            (Some(Action::Publish { .. }), _) => self.decision(entry, "publish", by, ""),
            (Some(Action::Plan(PlanAction::Execute { .. })), _)
                if self.graph.nodes.iter().any(|it| it.name == "execute") =>
            {
                self.decision(entry, "amend", by, "")
            }
            (Some(Action::Plan(step)), _) => {
                self.decision(entry, plain(step)["step"].as_str().unwrap_or_default(), by, "")
            }
            _ => {}
        }
    }

    fn answer_to_a_question(
        &mut self,
        entry: &Entry<Event>,
        open_question: &mut Option<OpenQuestion>,
        addressee: Option<Agent>,
        comment: &UserComment,
    ) {
        if comment.is_from_outside() {
            return;
        }
        if let Some(question) = open_question.take_if(|question| question.planner == addressee) {
            let text = format!("{}\n{}", question.text.replace('\n', " "), comment.text);
            self.decision(entry, "answer", &comment.from, &text);
        }
    }

    fn decision(&mut self, entry: &Entry<Event>, name: &str, by: &str, text: &str) {
        let id = format!("decision/{}", entry.seq);
        let node = self.node(NodeKind::Decision, &id, name, text);
        node.by = Some(by.into());
        node.at = Some(entry.at.to_string());
        self.rests_on("work", &id);
        if self.run.publishes_an_epic() {
            self.rests_on("decisions", &id);
        }
    }

    fn hypotheses(&mut self) {
        let run = self.run;
        for hypothesis in run.hypotheses().unwrap_or_default() {
            self.node(NodeKind::Hypothesis, "", hypothesis.agent.name(), &hypothesis.advice).id = hypothesis.id.clone();
            if let Some(subject) = &run.start.subject {
                self.graph.edges.push((hypothesis.id.clone(), Relation::Concerns, format!("{subject}/work")));
            }
        }
    }
}

struct OpenQuestion<'a> {
    /// `None` outside a plan, where comments have no addressee.
    planner: Option<Agent>,
    text: &'a Text,
}

struct LandedChange<'a> {
    title: &'a Text,
    files: &'a [FileChange],
    /// On top of a stack, or in a round.
    changed_by_the_run: Vec<&'a String>,
    at: Timestamp,
}

impl<'a> LandedChange<'a> {
    fn in_log(log: &'a [Entry<Event>], is_local: bool) -> Option<Self> {
        let mut committed = None;
        let mut first_title = None;
        let mut pushed_files = None;
        let mut landed_at = None;
        let mut changed_by_the_run = Vec::new();
        for Entry { event, at, .. } in log {
            match event {
                Event::Change(ChangeEvent::Committed { title, files, delta, .. }) => {
                    committed = Some((title, files, delta))
                }
                Event::Fix(FixEvent::Published { .. }) => {
                    // A later round has a title of its own, and the files of the whole change.
                    if let Some((title, files, delta)) = committed {
                        changed_by_the_run.extend(delta.iter().map(|file| &file.path));
                        first_title.get_or_insert(title);
                        pushed_files = Some(files);
                    }
                    // On disk, a branch is as far as the crew sees its work go.
                    if is_local {
                        landed_at.get_or_insert(*at);
                    }
                }
                Event::Thread(ThreadEvent::ThreadChanged(thread)) if thread.state == Openness::Merged => {
                    landed_at = Some(*at)
                }
                _ => {}
            }
        }
        Some(Self { title: first_title?, files: pushed_files?, changed_by_the_run, at: landed_at? })
    }
}

/// Whether an agent finds, before it asks anything else, that the comment with which this part of a log
/// begins is no answer.
fn keeps_the_question_open(log: &[Entry<Event>]) -> bool {
    let verdict = log.iter().find_map(|entry| match &entry.event {
        Event::Thread(ThreadEvent::QuestionKeptOpen) | Event::Plan(PlanEvent::QuestionsKeptOpen { .. }) => Some(true),
        Event::Thread(ThreadEvent::QuestionAsked { .. }) | Event::Plan(PlanEvent::Asked { .. }) => Some(false),
        _ => None,
    });
    verdict == Some(true)
}
