//! What a run's log gives the graph.

use forgecrew_crew::Run;
use forgecrew_crew::plan::near_duplicates;
use forgecrew_domain::action::Action;
use forgecrew_domain::change::FileChange;
use forgecrew_domain::event::Event;
use forgecrew_domain::follow::{FollowUpReason, Openness};
use forgecrew_domain::knowledge::{Graph, Node, NodeKind, Relation};
use forgecrew_domain::plan::PlanEvent;
use forgecrew_domain::run::{Choice, RunKind};
use forgecrew_domain::text::{clip, plain};
use forgecrew_store::Entry;

const TEXT_BYTES: usize = 2000;

pub fn of(run: &Run, log: &[Entry<Event>]) -> Graph {
    let mut drawing = Drawing { run, graph: Graph::default() };
    match run.start.kind {
        RunKind::Plan => drawing.plan(log),
        RunKind::Fix => drawing.pull(log),
        RunKind::Reflect => drawing.hypotheses(),
        _ => {}
    }
    drawing.graph
}

struct Drawing<'a> {
    run: &'a Run,
    graph: Graph,
}

impl Drawing<'_> {
    /// A run's own node is the one of its pull request or its plan, and is called `work`.
    fn id(&self, name: &str) -> String {
        format!("{}/{name}", self.run.start.run)
    }

    fn node(&mut self, kind: NodeKind, id: &str, name: &str, text: &str) -> &mut Node {
        let number = self.run.plan.issues.get(id).map(|issue| issue.number).filter(|_| !self.run.start.repo.is_local());
        let text = clip(text, TEXT_BYTES).into_owned();
        self.graph.nodes.push(Node { id: self.id(id), kind, name: name.into(), text, number, by: None, at: None });
        self.graph.nodes.last_mut().expect("one was just added")
    }

    fn rests(&mut self, tail: &str, head: &str) {
        self.graph.edges.push((self.id(tail), Relation::RestsOn, self.id(head)));
    }

    fn plan(&mut self, log: &[Entry<Event>]) {
        let (start, plan) = (&self.run.start, &self.run.plan);
        let Some(brief) = plan.artifacts.brief() else { return };
        let number = (!start.repo.is_local()).then(|| start.thread.number());
        self.node(NodeKind::Plan, "work", "", &brief.title).number = number;
        for rule in &brief.rules {
            self.node(NodeKind::Rule, &rule.id, &rule.id, &rule.text).number = number;
        }
        // What was promoted and approved is what was built, whatever has been drafted since.
        for story in &plan.ready {
            self.node(NodeKind::Story, &story.id, &story.id, &near_duplicates::wording(story));
            story.rules.iter().for_each(|rule| self.rests(&story.id, rule));
        }
        for approved in plan.approved.iter() {
            for module in &approved.design.modules {
                self.node(NodeKind::Module, &format!("module/{}", module.name), &module.name, &module.purpose);
            }
            for task in &approved.execution.tasks {
                self.node(NodeKind::Task, &task.id, &task.id, &task.title);
                self.rests(&task.id, &task.story);
                self.rests(&task.id, &format!("module/{}", task.module));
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
        let (run, is_local) = (self.run, self.run.start.repo.is_local());
        let (mut committed, mut pushed, mut landed) = (None, None::<(_, &Vec<FileChange>)>, None);
        for Entry { event, at, .. } in log {
            match event {
                Event::Committed { title, files, .. } => committed = Some((title, files)),
                Event::Published { .. } => {
                    // A later round has a title of its own, and the files of the whole change.
                    pushed = committed.map(|(title, files)| (pushed.map_or(title, |(first, _)| first), files));
                    // On disk, a branch is as far as the crew sees its work go.
                    landed = landed.or(is_local.then_some(at));
                }
                Event::ThreadChanged(it) if it.state == Openness::Merged => landed = Some(at),
                _ => {}
            }
        }
        let (Some(published), Some((title, files)), Some(at)) = (&run.published, pushed, landed) else { return };
        let node = self.node(NodeKind::Pull, "work", &published.branch, title);
        (node.number, node.at) = ((!is_local).then_some(published.pull), Some(at.to_string()));
        self.graph
            .edges
            .extend(files.iter().map(|file| (format!("{}/work", run.start.run), Relation::Changes, file.path.clone())));
        match &run.start.assignment {
            Some(it) => {
                let heads = [it.job.as_str(), "work"].map(|name| format!("{}/{name}", it.plan));
                self.graph.edges.extend(heads.map(|head| (format!("{}/work", run.start.run), Relation::RestsOn, head)));
            }
            None if run.confidential => {}
            None => {
                self.node(NodeKind::Task, "task", "", &run.start.task.title).number =
                    (!is_local).then(|| run.start.thread.number());
                self.rests("work", "task");
                self.decision(&log[0], "fix", &run.start.requester.login, &run.start.task.request);
            }
        }
        if !run.confidential {
            self.decisions(log);
        }
    }

    /// What people approved of the work itself, sent back, or answered.
    fn decisions(&mut self, log: &[Entry<Event>]) {
        let (mut card, mut question) = (None, None);
        for entry in log {
            match &entry.event {
                Event::ActionAsked { action, .. } => card = Some(action),
                Event::QuestionAsked { question: text, .. } => question = Some((None, text)),
                Event::Plan(PlanEvent::Asked { agent, question: text }) => question = Some((Some(*agent), text)),
                Event::ActionAnswered { answer, .. } => match (card, &answer.choice) {
                    (Some(Action::Publish { .. } | Action::Plan(_)), Choice::Deny { reason }) => {
                        self.decision(entry, "sent_back", &answer.by.login, reason)
                    }
                    (Some(Action::Publish { .. }), _) => self.decision(entry, "publish", &answer.by.login, ""),
                    (Some(Action::Plan(step)), _) => {
                        self.decision(entry, plain(step)["step"].as_str().unwrap_or_default(), &answer.by.login, "")
                    }
                    _ => {}
                },
                Event::FollowUpRequested(FollowUpReason::Asked { by, text, .. }) => {
                    self.decision(entry, "sent_back", by, text)
                }
                event => {
                    let (to, user_comment) = match event {
                        Event::CommentReceived(user_comment) => (None, user_comment),
                        Event::Plan(PlanEvent::MessageReceived(message)) => {
                            (Some(message.agent), &message.user_comment)
                        }
                        _ => continue,
                    };
                    if let Some((_, question)) =
                        question.take_if(|(asker, _)| *asker == to && user_comment.included_by.is_none())
                    {
                        self.decision(
                            entry,
                            "answer",
                            &user_comment.from,
                            &format!("{}\n{}", question.replace('\n', " "), user_comment.text),
                        );
                    }
                }
            }
        }
    }

    fn decision(&mut self, entry: &Entry<Event>, name: &str, by: &str, text: &str) {
        let id = format!("decision/{}", entry.seq);
        let node = self.node(NodeKind::Decision, &id, name, text);
        (node.by, node.at) = (Some(by.into()), Some(entry.at.to_string()));
        self.rests("work", &id);
    }

    fn hypotheses(&mut self) {
        let run = self.run;
        for it in run.hypotheses.iter().flatten() {
            self.node(NodeKind::Hypothesis, "", it.agent.name(), &it.advice).id = it.id.clone();
            self.graph.edges.extend(
                run.start.subject.iter().map(|about| (it.id.clone(), Relation::Concerns, format!("{about}/work"))),
            );
        }
    }
}
