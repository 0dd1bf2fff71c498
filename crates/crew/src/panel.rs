//! The review by agents. A small change gets one reviewer. For any other, a lead writes a test plan,
//! reviewers carry it out one after the other, and the lead gives the one verdict.

use std::ops::ControlFlow::{Break, Continue};

use serde_json::json;

use super::harness::{self, Progress};
use super::stages::{Stage, record};
use super::templates::render;
use super::{Candidate, Run, Step, context, results};
use forgecrew_domain::event::{Agent, Event};
use forgecrew_domain::gate::review::{Delegated, Delegation, Opinion, SECURITY_RULE, TestPlan};
use forgecrew_domain::run::{Ending, Prepared};

pub fn opinion<'a>(run: &'a Run, prepared: &'a Prepared, candidate: &'a Candidate) -> Stage<&'a Opinion> {
    let (panel, sitting) = (&candidate.panel, Sitting { run, prepared, candidate });
    if let Some(opinion) = &panel.opinion {
        return Continue(opinion);
    }
    let has_lead = match panel.seats.first() {
        Some(first) => first.agent == Agent::QaLead,
        None => !context::needs(prepared, candidate).is_small,
    };
    if has_lead { sitting.with_a_lead() } else { sitting.alone() }
}

struct Sitting<'a> {
    run: &'a Run,
    prepared: &'a Prepared,
    candidate: &'a Candidate,
}

impl Sitting<'_> {
    fn alone<T>(&self) -> Stage<T> {
        match harness::next(self.run, self.prepared, Agent::Reviewer) {
            Progress::Verdict(opinion) => record([
                delegated(Agent::Reviewer, Delegated::Completed(opinion.clone())),
                dispensed(self.run, "small"),
                Event::Reviewed(opinion),
            ]),
            progress => Break(progress.into_step(self.run)),
        }
    }

    fn with_a_lead<T>(&self) -> Stage<T> {
        let panel = &self.candidate.panel;
        let lead = || harness::next(self.run, self.prepared, Agent::QaLead);
        let Some(plan) = &panel.plan else {
            return match lead() {
                Progress::Plan(plan) => record([Event::Planned(plan)]),
                // No lead gets to skip its reviewers.
                Progress::Verdict(_) => record([Event::Planned(TestPlan::default())]),
                progress => Break(progress.into_step(self.run)),
            };
        };
        self.delegate(Agent::Reviewer)?;
        if panel.delegation(Agent::Auditor).is_none() {
            let is_called_for = panel.seat(Agent::Auditor).is_some()
                || plan.concerns.is_some()
                || !context::needs(self.prepared, self.candidate).concerns.is_empty();
            if is_called_for { self.delegate(Agent::Auditor)? } else { record([dispensed(self.run, "no_concern")])? }
        }
        if !panel.briefed {
            return self.brief_the_lead();
        }
        match lead() {
            Progress::Verdict(opinion) => record([Event::Reviewed(self.merged(opinion))]),
            Progress::Plan(_) => record([results::refusal(Agent::QaLead, "delegated_already", json!({}))]),
            progress => Break(progress.into_step(self.run)),
        }
    }

    /// A reviewer that gets stuck does not end the run: the lead hears of it, and so do the maintainers.
    fn delegate(&self, agent: Agent) -> Stage {
        if self.candidate.panel.delegation(agent).is_some() {
            return Continue(());
        }
        match harness::next(self.run, self.prepared, agent) {
            Progress::Verdict(opinion) => record([delegated(agent, Delegated::Completed(opinion))]),
            Progress::Stuck(Ending::Blocked { reason, .. } | Ending::Failed { reason, .. }) => {
                let reason = reason.split_inclusive(". ").next().unwrap_or_default().trim().into();
                record([delegated(agent, Delegated::Failed { reason })])
            }
            progress => Break(progress.into_step(self.run)),
        }
    }

    /// The reports are the result of the call with which the lead handed over. Any call after that one was made blind.
    fn brief_the_lead<T>(&self) -> Stage<T> {
        let (agent, panel) = (Agent::QaLead, &self.candidate.panel);
        let facts = json!({ "panel": panel, "room": context::output_limit(&self.prepared.settings) });
        let reports = Event::ToolFinished { agent, output: render("prompts/notes#reports", facts), is_error: false };
        let blind = panel.seat(agent).into_iter().flat_map(|lead| lead.open_calls.iter().skip(1));
        let refusals = blind.map(|_| results::refusal(agent, "reports_first", json!({})));
        Break(Step::Record([reports].into_iter().chain(refusals).collect()))
    }

    /// What the lead leaves out of its verdict stands as its reviewers gave it.
    fn merged(&self, lead: Opinion) -> Opinion {
        let others = || self.candidate.panel.opinions();
        let theirs = || others().flat_map(|it| it.findings.iter().flatten());
        let mut findings = lead.findings.unwrap_or_else(|| theirs().cloned().collect());
        // A lead that words a finding anew does not make it any less one about security.
        for finding in &mut findings {
            if theirs().any(|it| it.rule == SECURITY_RULE && (&it.path, it.line) == (&finding.path, finding.line)) {
                finding.rule = SECURITY_RULE.into();
            }
        }
        let no_test_reason = lead.no_test_reason.or_else(|| others().find_map(|it| it.no_test_reason.clone()));
        let mut rules = lead.rules;
        for theirs in others().flat_map(|it| &it.rules) {
            rules.extend(rules.iter().all(|it| it.rule != theirs.rule).then(|| theirs.clone()));
        }
        Opinion { findings: Some(findings), no_test_reason, rules, ..lead }
    }
}

fn delegated(agent: Agent, state: Delegated) -> Event {
    Event::Delegated(Delegation { agent, state })
}

fn dispensed(run: &Run, why: &str) -> Event {
    delegated(
        Agent::Auditor,
        Delegated::Dispensed { reason: run.locale().render(&format!("gates#dispensed_{why}"), ()) },
    )
}
