//! The `fix` flow: set up, let the developer work, put its commit through the gates, publish it.

use std::ops::ControlFlow::{Break, Continue};

use serde_json::json;

use super::gating::Gating;
use super::harness::{self, Progress};
use super::stages::{self, Stage, record};
use super::state::Denial;
use super::templates::render;
use super::{Candidate, Run, Step, blocked, context, evidence, failed, results};
use crate::domain::action::Action;
use crate::domain::change::FileChange;
use crate::domain::check::CheckName;
use crate::domain::event::{Agent, Event, Rejection};
use crate::domain::failure::Origin;
use crate::domain::gate::{Evidence, Outcome};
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
        if let Some(obstacle) = candidate.obstacle() {
            return self.overcome(obstacle, candidate);
        }
        Gating { run: self.run, prepared: self.prepared, candidate }.finish()?;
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
            Progress::Done { title, summary } => (title, summary),
            progress => return Break(progress.into_step()),
        };
        if let Some(reason) = &self.run.unsaved {
            return record([results::refusal(Agent::Developer, "unsaved", json!({ "reason": reason }))]);
        }
        if self.run.checkpoint.as_ref().is_none_or(|tree| *tree == self.prepared.base.tree) {
            return self
                .reject(Rejection { check: CheckName::Qa, gate: None, summary: render("gates#no_change", ()) }, None);
        }
        let title = title.filter(|title| !title.trim().is_empty());
        let last = self.run.earlier.as_ref().map_or(&self.run.start.task.title, |earlier| &earlier.title);
        let title = headline(title.as_deref().unwrap_or(last), 100);
        Break(Step::Commit { title: title.into(), summary: summary.into() })
    }

    fn overcome(&self, obstacle: &Evidence, candidate: &Candidate) -> Stage {
        let summary = evidence::account(obstacle);
        // A gate that could not run says nothing about the work, unless a person has since said what is wrong with it.
        if obstacle.outcome == Outcome::Error && !self.has_unread_remarks() {
            let origin = if obstacle.reason == "denied" { Origin::Policy } else { Origin::Infra };
            return record([failed(origin, "gate_error", json!(obstacle))]);
        }
        // Where the base fails too, the developer gets one more try. Then a person decides.
        let has_tried = self.run.rejections.iter().any(|rejection| rejection.gate.as_ref() == Some(&obstacle.gate));
        if obstacle.reason == "tests_failed" && self.base_fails() && has_tried {
            return self.offer(Action::WaiveTests { commit: candidate.commit.clone() });
        }
        self.reject(Rejection { check: obstacle.check, gate: Some(obstacle.gate.clone()), summary }, Some(obstacle))
    }

    fn base_fails(&self) -> bool {
        self.run.baseline.as_ref().is_some_and(|base| !base.outcome.succeeded())
    }

    fn has_unread_remarks(&self) -> bool {
        let read = self.run.lead.as_ref().map_or(0, |developer| developer.remarks_read);
        self.run.remarks[read..].iter().any(|heard| heard.answers.is_none())
    }

    fn publish(&self, candidate: &Candidate) -> Stage {
        if self.run.published.is_some() {
            return Continue(());
        }
        // Comments that came during the gates are read before anyone is asked to approve.
        if !candidate.offered && self.has_unread_remarks() {
            return record([results::refusal(Agent::Developer, "unread_remarks", json!({}))]);
        }
        self.offer(Action::Publish {
            branch: branch(self.run),
            commit: candidate.commit.clone(),
            paths: candidate.files.iter().flat_map(FileChange::paths).cloned().collect(),
            confidential: self.run.confidential,
        })
    }

    /// An action whose denial, if the person says why, sends the work back to the developer.
    fn offer(&self, action: Action) -> Stage {
        match self.run.denial_of(&action) {
            Some(denial @ Denial { by: Some(_), reason }) if !reason.is_empty() => {
                record([results::refusal(Agent::Developer, "sent_back", json!(denial))])
            }
            _ => stages::insist(self.run, action),
        }
    }

    /// The rejection is the result of the developer's `report_done`.
    fn reject<T>(&self, rejection: Rejection, evidence: Option<&Evidence>) -> Stage<T> {
        let settings = &self.prepared.settings;
        let count = self.run.rejections_by(rejection.check).count() + 1;
        let left = (settings.limits.corrections as usize).checked_sub(count);
        let facts = json!({
            "rejection": rejection,
            "evidence": evidence,
            "base_failed": self.base_fails(),
            "room": context::output_limit(settings),
            "count": count,
            "left": left,
        });
        let told = results::refusal(Agent::Developer, "rejected", facts.clone());
        let end = left.is_none().then(|| blocked(Origin::Model, "corrections", facts));
        record([Event::Rejected(rejection), told].into_iter().chain(end))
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
