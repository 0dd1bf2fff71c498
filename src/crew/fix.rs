//! The `fix` flow: set up, let the developer work, put its commit through the gates, publish it.

use std::ops::ControlFlow::{Break, Continue};

use serde_json::{Value, json};

use super::harness::{self, Progress};
use super::stages::{self, Stage, pass};
use super::state::Denial;
use super::templates::render;
use super::{Candidate, Run, Step, blocked, context, results};
use crate::domain::action::Action;
use crate::domain::event::{Agent, Event, Gate};
use crate::domain::failure::Origin;
use crate::domain::run::Prepared;
use crate::domain::text::headline;

pub fn next(run: &Run, prepared: &Prepared) -> Step {
    stages::step_of(Fix { run, prepared }.story())
}

struct Fix<'a> {
    run: &'a Run,
    prepared: &'a Prepared,
}

impl<'a> Fix<'a> {
    fn story(&self) -> Stage {
        stages::set_up(self.run, self.prepared, &self.prepared.base.tree, None)?;
        self.test_the_base()?;
        let candidate = self.develop()?;
        self.test(candidate)?;
        self.review(candidate)?;
        self.scan(candidate)?;
        self.publish(candidate)
    }

    fn test_the_base(&self) -> Stage {
        match self.run.baseline {
            Some(_) => Continue(()),
            None => stages::test(self.run, self.prepared, &self.prepared.base.commit),
        }
    }

    fn develop(&self) -> Stage<&'a Candidate> {
        if let Some(candidate) = &self.run.candidate {
            return Continue(candidate);
        }
        let (title, summary) = match harness::next(self.run, self.prepared, Agent::Developer) {
            Progress::Step(step) => return Break(step),
            Progress::Done { title, summary } => (title, summary),
            Progress::Verdict { summary, .. } => (None, summary),
        };
        if let Some(reason) = &self.run.unsaved {
            return Break(Step::Record(vec![results::refusal(
                Agent::Developer,
                "unsaved",
                json!({ "reason": reason }),
            )]));
        }
        if self.run.checkpoint.as_ref().is_none_or(|tree| *tree == self.prepared.base.tree) {
            return self.reject(Gate::Qa, "no_change", json!({}));
        }
        let title = title.filter(|title| !title.trim().is_empty());
        let last = self.run.earlier.as_ref().map_or(&self.run.start.task.title, |earlier| &earlier.title);
        let title = headline(title.as_deref().unwrap_or(last), 100);
        Break(Step::Commit { title: title.into(), summary: summary.into() })
    }

    /// The first half of `crew/qa`.
    fn test(&self, candidate: &Candidate) -> Stage {
        let Some(tests) = &candidate.tests else { return stages::test(self.run, self.prepared, &candidate.commit) };
        let base_failed = self.run.baseline.as_ref().is_some_and(|base| !base.outcome.succeeded());
        let facts = || {
            let settings = &self.prepared.settings;
            let room = context::output_limit(settings);
            json!({ "command": settings.test, "outcome": tests.outcome, "base_failed": base_failed, "room": room })
        };
        if tests.tests_run == Some(0) && (tests.outcome.succeeded() || base_failed) {
            return self.reject(Gate::Qa, "no_tests", facts());
        }
        if tests.outcome.succeeded() || candidate.tests_waived {
            return Continue(());
        }
        // Where the base fails too, the developer gets one more try. Then a person decides.
        if !base_failed || !self.run.rejections.iter().any(|rejection| rejection.tests_failed) {
            return self.reject(Gate::Qa, "tests_failed", facts());
        }
        self.offer(Action::WaiveTests { commit: candidate.commit.clone() })
    }

    /// The second half of `crew/qa`: an agent that has seen none of the developer's work.
    fn review(&self, candidate: &Candidate) -> Stage {
        if candidate.review.is_some() {
            return Continue(());
        }
        match harness::next(self.run, self.prepared, Agent::Reviewer) {
            Progress::Step(step) => Break(step),
            Progress::Verdict { approved: true, summary } => pass(Gate::Qa, summary.into()),
            Progress::Verdict { summary, .. } | Progress::Done { summary, .. } => {
                self.reject(Gate::Qa, "changes_requested", json!({ "summary": summary }))
            }
        }
    }

    fn scan(&self, candidate: &Candidate) -> Stage {
        match candidate.findings.as_deref() {
            _ if candidate.secure => Continue(()),
            None => Break(Step::Scan),
            Some([]) => stages::no_secrets(),
            Some(findings) => self.reject(Gate::Security, "secrets", json!({ "findings": findings })),
        }
    }

    fn publish(&self, candidate: &Candidate) -> Stage {
        if self.run.published.is_some() {
            return Continue(());
        }
        // Comments that came during the gates are read before anyone is asked to approve.
        let read = self.run.lead.as_ref().map_or(0, |developer| developer.remarks_read);
        if !candidate.offered && self.run.remarks[read..].iter().any(|heard| heard.answers.is_none()) {
            return Break(Step::Record(vec![results::refusal(Agent::Developer, "unread_remarks", json!({}))]));
        }
        let paths = candidate.files.iter().flat_map(|file| [Some(&file.path), file.from.as_ref()]).flatten().cloned();
        self.offer(Action::Publish {
            branch: branch(self.run),
            commit: candidate.commit.clone(),
            paths: paths.collect(),
            confidential: self.run.confidential,
        })
    }

    /// An action whose denial, if the person says why, sends the work back to the developer.
    fn offer(&self, action: Action) -> Stage {
        match self.run.denial_of(&action) {
            Some(denial @ Denial { by: Some(_), reason }) if !reason.is_empty() => {
                Break(Step::Record(vec![results::refusal(Agent::Developer, "sent_back", json!(denial))]))
            }
            _ => stages::insist(self.run, action),
        }
    }

    /// The rejection is the result of the developer's `report_done`.
    fn reject<T>(&self, gate: Gate, why: &str, facts: Value) -> Stage<T> {
        let summary = render(&format!("gates#{why}"), &facts);
        let count = self.run.rejections_by(gate).count() + 1;
        let left = (self.prepared.settings.limits.corrections as usize).checked_sub(count);
        let facts =
            json!({ "gate": gate, "summary": summary, "why": why, "detail": facts, "count": count, "left": left });
        let mut events = vec![
            Event::GateFinished { gate, passed: false, summary },
            results::refusal(Agent::Developer, "rejected", facts.clone()),
        ];
        if left.is_none() {
            events.push(blocked(Origin::Model, "corrections", facts));
        }
        Break(Step::Record(events))
    }
}

/// `crew/`, the number, the first words of its title unless that is confidential, and the run's id.
fn branch(run: &Run) -> String {
    let start = &run.start;
    let title = start.task.title.to_ascii_lowercase().replace(['\'', '’'], "");
    let words = title.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| (1..=16).contains(&word.len()));
    let number = (!start.repo.is_local()).then(|| start.thread.number().to_string());
    let parts: Vec<_> = number
        .as_deref()
        .into_iter()
        .chain(words.take(if run.confidential { 0 } else { 4 }))
        .chain([start.run.as_str()])
        .collect();
    format!("crew/{}", parts.join("-"))
}
