//! The review by agents. A small change gets one reviewer. For any other, a lead writes a test plan, reviewers carry it
//! out one after the other, and the lead gives the one verdict. A plan's small task needs no lead, since its rules say
//! what to try.

use std::ops::ControlFlow::Continue;

use forgecrew_domain::gate::review::{Delegated, Delegation, Opinion, ReviewNeeds, SECURITY_RULE, TestPlan};
use forgecrew_domain::gate::{Patterns, proof_among};
use forgecrew_domain::roles::Agent;
use forgecrew_domain::run::{Ending, Prepared};

use super::{Candidate, ChangeEvent, messages};
use crate::agent::context::{self, PromptFacts, Prompts};
use crate::agent::results::{refusal, success};
use crate::agent::turns::{HandIn, let_it_work};
use crate::step::{Stage, record, record_all};
use crate::{Event, Render, Run};

pub(crate) const REVIEWERS: [Agent; 3] = [Agent::Reviewer, Agent::QaLead, Agent::Auditor];

/// `None` for an agent that is no reviewer.
pub(crate) fn prompts(agent: Agent, facts: &PromptFacts) -> Option<Prompts> {
    match agent {
        Agent::Reviewer => Some(Prompts::new(messages::ReviewerSystem(facts), messages::ReviewerTask(facts))),
        Agent::Auditor => Some(Prompts::new(messages::AuditorSystem(facts), messages::AuditorTask(facts))),
        Agent::QaLead => Some(Prompts::new(messages::QaLeadSystem(facts), messages::QaLeadTask(facts))),
        _ => None,
    }
}

/// What the change's code asks of the review.
pub(crate) fn needs_of<'a>(prepared: &Prepared, candidate: &'a Candidate) -> ReviewNeeds<'a> {
    let tests = Patterns::new(&proof_among(&prepared.settings.gates).paths);
    ReviewNeeds::of(&candidate.files, |path| tests.matches(path))
}

pub(super) fn opinion<'a>(run: &'a Run, prepared: &'a Prepared, candidate: &'a Candidate) -> Stage<&'a Opinion> {
    if let Some(opinion) = &candidate.panel.opinion {
        return Continue(opinion);
    }
    if let Some(opinion) = run.review_that_still_holds()
        && candidate.panel.reviewers.is_empty()
    {
        return record(ChangeEvent::Reviewed(opinion.clone()));
    }
    let needs = needs_of(prepared, candidate);
    let has_a_lead = match candidate.panel.reviewers.first() {
        Some(first) => first.agent == Agent::QaLead,
        None => !needs.is_small || (!needs.concerns.is_empty() && run.start.assignment.is_none()),
    };
    let review = Review { run, prepared, candidate };
    if has_a_lead {
        review.with_a_lead()
    } else if needs.concerns.is_empty() {
        review.alone()
    } else {
        review.as_a_pair()
    }
}

struct Review<'a> {
    run: &'a Run,
    prepared: &'a Prepared,
    candidate: &'a Candidate,
}

impl Review<'_> {
    fn alone<T>(&self) -> Stage<T> {
        match let_it_work(self.run, self.prepared, Agent::Reviewer)? {
            HandIn::Verdict(opinion) => record_all([
                delegated(Agent::Reviewer, Delegated::Completed(opinion.clone())),
                self.do_without_the_auditor(messages::ChangeIsSmall),
                ChangeEvent::Reviewed(opinion).into(),
            ]),
            other => other.end_the_run(self.run),
        }
    }

    /// The reviewer and the performance and security reviewer both have to approve.
    fn as_a_pair<T>(&self) -> Stage<T> {
        let panel = &self.candidate.panel;
        if panel.delegation(Agent::Reviewer).is_none() {
            return match let_it_work(self.run, self.prepared, Agent::Reviewer)? {
                HandIn::Verdict(opinion) => record(delegated(Agent::Reviewer, Delegated::Completed(opinion))),
                other => other.end_the_run(self.run),
            };
        }
        self.delegate(Agent::Auditor)?;
        let summaries: Vec<_> = panel.opinions().map(|opinion| opinion.summary.as_str()).collect();
        let both = Opinion::new(panel.opinions().all(|opinion| opinion.approved), summaries.join("\n\n"), None, None);
        record(ChangeEvent::Reviewed(self.merged(both)))
    }

    fn with_a_lead<T>(&self) -> Stage<T> {
        let panel = &self.candidate.panel;
        let Some(plan) = &panel.plan else { return self.write_the_test_plan() };
        self.delegate(Agent::Reviewer)?;
        self.audit(plan)?;
        if !panel.briefed {
            return self.brief_the_lead();
        }
        match let_it_work(self.run, self.prepared, Agent::QaLead)? {
            HandIn::Verdict(opinion) => record(ChangeEvent::Reviewed(self.merged(opinion))),
            HandIn::TestPlan(_) => record(refusal(Agent::QaLead, messages::DelegatedAlready)),
            other => other.end_the_run(self.run),
        }
    }

    fn write_the_test_plan<T>(&self) -> Stage<T> {
        match let_it_work(self.run, self.prepared, Agent::QaLead)? {
            HandIn::TestPlan(plan) => record(ChangeEvent::TestPlanWritten(plan)),
            // No lead gets to skip its reviewers.
            HandIn::Verdict(_) => record(ChangeEvent::TestPlanWritten(TestPlan::default())),
            other => other.end_the_run(self.run),
        }
    }

    fn audit(&self, plan: &TestPlan) -> Stage {
        let panel = &self.candidate.panel;
        if panel.delegation(Agent::Auditor).is_some() {
            return Continue(());
        }
        let is_called_for = panel.reviewer(Agent::Auditor).is_some()
            || plan.concerns.is_some()
            || !needs_of(self.prepared, self.candidate).concerns.is_empty();
        if is_called_for {
            self.delegate(Agent::Auditor)
        } else {
            record(self.do_without_the_auditor(messages::NoConcern))
        }
    }

    /// A reviewer that gets stuck does not end the run: the lead hears of it, and so do the maintainers.
    fn delegate(&self, agent: Agent) -> Stage {
        if self.candidate.panel.delegation(agent).is_some() {
            return Continue(());
        }
        match let_it_work(self.run, self.prepared, agent)? {
            HandIn::Verdict(opinion) => record(delegated(agent, Delegated::Completed(opinion))),
            HandIn::Stuck(Ending::Blocked { reason, .. } | Ending::Failed { reason, .. }) => {
                let first_sentence = reason.split_inclusive(". ").next().unwrap_or_default().trim();
                record(delegated(agent, Delegated::Failed { reason: first_sentence.into() }))
            }
            other => other.end_the_run(self.run),
        }
    }

    /// The reports are the result of the call with which the lead handed over. Any call after that one was made blind.
    fn brief_the_lead<T>(&self) -> Stage<T> {
        let panel = &self.candidate.panel;
        let reports = success(
            Agent::QaLead,
            messages::ReviewersReports { panel, room: context::output_limit(&self.prepared.settings) },
        );
        let blind_calls = panel.reviewer(Agent::QaLead).into_iter().flat_map(|lead| lead.open_calls.iter().skip(1));
        record_all(
            [reports].into_iter().chain(blind_calls.map(|_| refusal(Agent::QaLead, messages::ReadTheReportsFirst))),
        )
    }

    /// What the lead leaves out of its verdict stands as its reviewers gave it.
    fn merged(&self, lead: Opinion) -> Opinion {
        let others = || self.candidate.panel.opinions();
        let their_findings = || others().flat_map(|opinion| opinion.findings.iter().flatten());
        let mut findings = lead.findings.unwrap_or_else(|| their_findings().cloned().collect());
        // A lead that words a finding anew does not make it any less one about security.
        for finding in &mut findings {
            if their_findings().any(|it| it.rule == SECURITY_RULE && it.path == finding.path && it.line == finding.line)
            {
                finding.rule = SECURITY_RULE.into();
            }
        }
        let no_test_reason =
            lead.no_test_reason.or_else(|| others().find_map(|opinion| opinion.no_test_reason.clone()));
        let mut rules = lead.rules;
        for theirs in others().flat_map(|opinion| &opinion.rules) {
            if rules.iter().all(|known| known.rule != theirs.rule) {
                rules.push(theirs.clone());
            }
        }
        Opinion { findings: Some(findings), no_test_reason, rules, ..lead }
    }

    fn do_without_the_auditor(&self, why: impl Render) -> Event {
        delegated(Agent::Auditor, Delegated::Dispensed { reason: why.render_in(self.run.locale()) })
    }
}

fn delegated(agent: Agent, state: Delegated) -> Event {
    ChangeEvent::Delegated(Delegation { agent, state }).into()
}
