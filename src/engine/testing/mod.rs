//! Runs a commit's test suites, each in a fresh checkout, and holds their results against the base's.

mod base;
mod job;
mod proof;

use std::collections::HashMap;
use std::sync::Arc;

use sha2::{Digest, Sha256};

pub(super) use self::base::RunningBase;
pub(super) use self::job::{SuiteJob, run_script};
use super::gating::Gating;
use super::site_request::Purpose;
use super::tasks::Outcome;
use super::{StepError, blocking};
use forgecrew_domain::action::Exit;
use forgecrew_domain::environment::GATE_SANDBOX;
use forgecrew_domain::event::Event;
use forgecrew_domain::gate::{Patterns, proof_among};
use forgecrew_domain::ids::{CommitId, TreeId};
use forgecrew_domain::policy::Permit;
use forgecrew_domain::projects::{Projects, Suite};
use forgecrew_domain::test_report::{BasesWay, Edits, MOST_NAMED, SuiteResult, SuiteRun, TestRun, Verdict};
use forgecrew_gates::Change;

/// Every test's result in the suites that a run has tried, by a hash of what each rests on. It is a cache.
pub(super) type KnownResults = HashMap<String, Arc<SuiteResult>>;

/// A suite's verdict on one tree, and the results that it rests on.
struct Judged {
    run: SuiteRun,
    result: Arc<SuiteResult>,
    base: Option<Arc<SuiteResult>>,
}

impl Gating<'_> {
    pub async fn test(mut self, commit: &CommitId, permit: Permit) -> Result<Outcome, StepError> {
        let (permit, candidate) = (Arc::new(permit), self.run.candidate.as_ref());
        let probe = candidate.and_then(|candidate| candidate.probe.as_ref());
        let events = match (candidate, probe) {
            (Some(candidate), _) if candidate.commit == *commit => self.test_the_change(commit, &permit).await?,
            (Some(candidate), Some(probe)) if probe.commit == *commit => {
                vec![Event::ProofTried(self.try_the_proof(candidate, probe, &permit).await?)]
            }
            _ => vec![self.test_the_base(&permit).await?],
        };
        Ok(Outcome { events, packs: Vec::new() })
    }

    async fn test_the_change(&mut self, commit: &CommitId, permit: &Arc<Permit>) -> Result<Vec<Event>, StepError> {
        let (change, proof) = (self.change().await?, proof_among(&self.prepared.settings.gates));
        let test_files = Patterns::new(&proof.paths);
        let source = change.clone();
        let removed = blocking(move || forgecrew_gates::probe::removed_tests(&source, &proof)).await?;

        let (mut parts, mut base_parts, mut unavailable) = (Vec::new(), Vec::new(), Vec::new());
        for suite in permit.action().suites() {
            let may_have_further_steps = forgecrew_gates::runners::may_have_further_steps(&suite.command);
            let edits =
                Edits { files: &change.files, test_files: &test_files, removed: &removed, may_have_further_steps };
            let inputs = self.inputs(&suite, &change.tree).await?;
            if let Some(known) = self.run.passed.iter().find(|it| !inputs.is_empty() && it.inputs == inputs) {
                parts.push((SuiteRun { reused: true, ..known.clone() }, None));
                continue;
            }
            let job = self.job(permit, &suite, GATE_SANDBOX, Purpose::Test { commit, tree: &change.tree }).await?;
            let Judged { mut run, mut result, base } = self.run_and_judge(&job, &edits).await?;
            self.sites.results.insert(key_on_the_change(&suite, &inputs, commit), result.clone());
            if run.tests_run.is_none() {
                run.removed = removed.iter().take(MOST_NAMED).cloned().collect();
            }
            if (run.passed || run.verdict == Some(Verdict::NoReport))
                && let Some((paths, other)) = self.run_the_bases_way(&job, commit, &change, &edits).await?
            {
                run.bases_way = Some(BasesWay { paths, passed: other.run.passed });
                match (run.passed, other.run.passed) {
                    (true, false) => {
                        (run.passed, run.verdict, result) = (false, Some(Verdict::BasesWayFails), other.result)
                    }
                    // The code is sound, and its new runner is one that names no tests.
                    (false, true) => run.verdict = Some(Verdict::TestsMissing),
                    _ => {}
                }
            }
            unavailable = job.unavailable().to_vec();
            base_parts.extend(base.map(|base| (suite, base)));
            parts.push((SuiteRun { inputs, ..run }, Some(result)));
        }

        let parts = parts.iter().map(|(run, result)| (run.clone(), result.as_deref())).collect();
        let tests = TestRun { unavailable, ..TestRun::of_suites(parts, self.prepared.settings.limits.output_bytes) };
        let is_news = self.run.baseline.is_none() && !base_parts.is_empty();
        let of_the_base = is_news.then(|| Event::BaseTestsFinished(base::summary(&base_parts, self.prepared)));
        Ok(of_the_base.into_iter().chain([Event::Tested { commit: commit.clone(), tests }]).collect())
    }

    async fn run_and_judge(&mut self, job: &SuiteJob, edits: &Edits<'_>) -> Result<Judged, StepError> {
        let had_company = self.start_the_base(job).await?;
        let mut result = job.run(&[]).await?;
        let mut base = self.result_of_the_base(job).await?;
        // Two suites at once may have been too much for the machine.
        if had_company && result.outcome.exit == Exit::TimedOut {
            result = job.run(&[]).await?;
        }

        let mut judgement = result.judge(base.as_deref(), edits);
        if let (Verdict::NoNewFailures, Some(first)) = (judgement.0, &base) {
            base = Some(self.confirm_the_failures(job, first, &result).await?);
            judgement = result.judge(base.as_deref(), edits);
        }
        let mut flaky = None;
        if matches!(judgement.0, Verdict::Failed | Verdict::FailsLikeTheBase) && result.may_have_failed_by_chance() {
            let second = job.run(&[]).await?;
            let (verdict, comparison) = second.judge(base.as_deref(), edits);
            if verdict.is_a_pass() || verdict.is_for_a_person() {
                let still_failing = second.failed_names();
                let recovered = result.failed_cases().filter(|case| !still_failing.contains(case.name.as_str()));
                flaky = Some(recovered.take(MOST_NAMED).map(|case| case.name.as_str().into()).collect());
                (result, judgement) = (second, (verdict, comparison));
            }
        }
        let run = SuiteRun { flaky, ..SuiteRun::new(job.suite(), &result, judgement) };
        Ok(Judged { run, result: Arc::new(result), base })
    }

    /// `None` unless the change alters how the suite is run. Gives the files in which it does.
    async fn run_the_bases_way(
        &mut self,
        own_way: &SuiteJob,
        commit: &CommitId,
        change: &Change,
        edits: &Edits<'_>,
    ) -> Result<Option<(Vec<String>, Judged)>, StepError> {
        if !self.run.can_test_the_base() {
            return Ok(None);
        }
        let (source, command) = (change.clone(), own_way.suite().command.clone());
        let found = blocking(move || forgecrew_gates::steering::with_the_bases_way(&source, &[&command])).await?;
        let Some(forgecrew_gates::steering::BasesWay { paths, tree }) = found else { return Ok(None) };
        // A base that runs no test has no way to keep to.
        let runs_nothing = |base: &SuiteResult| base.tests_run() == Some(0) && base.failed_cases().count() == 0;
        if self.result_of_the_base(own_way).await?.is_some_and(|base| runs_nothing(&base)) {
            return Ok(None);
        }
        let job = self.job(own_way.permit(), own_way.suite(), GATE_SANDBOX, Purpose::Test { commit, tree: &tree }).await?;
        Ok(Some((paths, self.run_and_judge(&job, edits).await?)))
    }

    /// A hash of its environment and of all files but those of the projects that it does not need. Empty outside a monorepo.
    async fn inputs(&mut self, suite: &Suite, tree: &TreeId) -> Result<String, StepError> {
        let settings = &self.prepared.settings;
        if settings.projects.is_empty() {
            return Ok(String::new());
        }
        let mirror = self.engine.mirror(self.run, self.prepared, self.sites).await?;
        let setups: Vec<_> = self.run.setups().map(|setup| &setup.action).collect();
        let around = format!("{:?}", (self.surroundings(suite), setups, &self.prepared.base.commit));
        let (all, own, tree) = (settings.projects.clone(), suite.project.clone(), tree.clone());
        blocking(move || {
            let (projects, mut hash) = (Projects::new(&all), Sha256::new_with_prefix(around));
            let needed = own.as_deref().map(|name| projects.inputs(name));
            for (path, entry) in mirror.entries(&tree)? {
                let owners = projects.owners(&path.to_string_lossy());
                if owners.is_empty() || needed.as_ref().is_none_or(|needed| owners.iter().any(|it| needed.contains(it)))
                {
                    hash.update(format!("{:?}", (path, entry)));
                }
            }
            Ok(hex::encode(hash.finalize()))
        })
        .await
    }

    /// All that a suite's result rests on besides the files.
    fn surroundings(&self, suite: &Suite) -> String {
        let (settings, seat) = (&self.prepared.settings, self.sites.seat.as_ref());
        let commands = (suite, settings.report_patterns(suite), &settings.setup, &settings.build);
        let runner = seat.and_then(|seat| seat.link.as_ref()).map(|link| &link.runner.id);
        let machine = (seat.map(|seat| &seat.stamp), runner, std::env::var_os("PATH"), env!("CARGO_PKG_VERSION"));
        format!("{:?}", (commands, &settings.environment, &settings.confinement, self.run.network(), machine))
    }
}

fn key_on_the_change(suite: &Suite, inputs: &str, commit: &CommitId) -> String {
    if inputs.is_empty() { format!("{commit} {suite:?}") } else { inputs.to_owned() }
}
