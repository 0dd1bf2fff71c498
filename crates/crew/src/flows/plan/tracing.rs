//! From a rule to its stories, their tasks, and the tests that have passed for it as it now reads.

use forgecrew_domain::plan::{Coverage, Criterion, Rule};
use forgecrew_domain::text::Text;
use serde::Serialize;

use super::PlanState;
use super::schedule::{Job, JobState};

#[derive(Serialize)]
pub(super) struct RuleTrace<'a> {
    id: &'a str,
    text: &'a Text,
    stories: Vec<&'a String>,
    tasks: Vec<&'a str>,
    tests: Vec<TestOfARule<'a>>,
    pub state: RuleState,
}

#[derive(Clone, Serialize)]
pub(super) struct TestOfARule<'a> {
    #[serde(flatten)]
    pub coverage: &'a Coverage,
    /// The pull request that has brought it.
    pull: Option<u64>,
}

#[derive(PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum RuleState {
    Tested,
    /// Each of its tests checks only a part of it.
    Partly,
    /// An acceptance criterion of one of its stories has failed, whatever its tests say.
    Contradicted,
    NoStory,
    Pending,
    NoTest,
    NoTask,
}

fn has_passed_the_gates(state: JobState) -> bool {
    matches!(state, JobState::Stacked | JobState::InReview | JobState::Merged)
}

impl PlanState {
    /// A test counts if it was written for the rule's present words, and has passed on the newest commit on which it
    /// was looked for.
    pub(super) fn tests_of_the_rules(&self) -> Vec<TestOfARule<'_>> {
        let rules = self.artifacts.brief().map_or(&[][..], |brief| &brief.rules);
        let mut tests: Vec<TestOfARule> = Vec::new();
        for child in &self.children {
            let state = self.state_of_job(&child.job);
            let news = &child.news;
            if self.epic_published_by(&child.job).is_some() {
                if news.pull.is_some() && state != JobState::Dropped {
                    tests.retain(|test| news.coverage.contains(test.coverage));
                    tests.iter_mut().for_each(|test| test.pull = test.pull.or(news.pull));
                }
            } else if has_passed_the_gates(state) {
                let was_given_as_it_is = |coverage: &&Coverage| {
                    rules.iter().any(|rule| rule.id == coverage.rule && child.rules.contains(rule))
                };
                let passed = news.coverage.iter().filter(|coverage| coverage.test.is_some()).filter(was_given_as_it_is);
                tests.extend(passed.map(|coverage| TestOfARule { coverage, pull: news.pull }));
            }
        }
        tests
    }

    pub(super) fn traces_of_the_rules(&self) -> Vec<RuleTrace<'_>> {
        let jobs = self.jobs();
        let tests = self.tests_of_the_rules();
        let rules = self.artifacts.brief().into_iter().flat_map(|brief| &brief.rules);
        let failed = self.failed_criteria();
        rules.map(|rule| self.trace(rule, &jobs, &tests, &failed)).collect()
    }

    fn trace<'a>(
        &'a self,
        rule: &'a Rule,
        jobs: &[Job<'a>],
        all_tests: &[TestOfARule<'a>],
        failed: &[Criterion],
    ) -> RuleTrace<'a> {
        let stories: Vec<_> =
            self.ready.iter().filter(|story| story.rules.contains(&rule.id)).map(|story| &story.id).collect();
        let tasks: Vec<_> =
            jobs.iter().filter(|job| job.task.is_some_and(|task| stories.contains(&&task.story))).collect();
        let mut tests: Vec<_> = all_tests.iter().filter(|test| test.coverage.rule == rule.id).cloned().collect();
        tests.dedup_by_key(|test| test.coverage);
        let is_to_come = |job: &&Job| !has_passed_the_gates(job.state) && !job.state.is_settled();
        let state = if failed.iter().any(|criterion| stories.contains(&&criterion.story)) {
            RuleState::Contradicted
        } else if tests.iter().any(|test| test.coverage.partly != Some(true)) {
            RuleState::Tested
        } else if !tests.is_empty() {
            RuleState::Partly
        } else if !self.ready.is_empty() && stories.iter().all(|story| self.issues.is_closed(story)) {
            RuleState::NoStory
        } else if !self.is_being_built() || tasks.iter().any(is_to_come) {
            RuleState::Pending
        } else if tasks.iter().any(|job| has_passed_the_gates(job.state)) {
            RuleState::NoTest
        } else {
            RuleState::NoTask
        };
        let tasks = tasks.iter().map(|job| job.id).collect();
        RuleTrace { id: &rule.id, text: &rule.text, stories, tasks, tests, state }
    }
}
