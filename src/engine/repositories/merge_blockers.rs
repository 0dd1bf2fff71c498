//! Finds what stands against merging a pull request: in the logs of its runs, and on the forge.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use forgecrew_config::RepoConfig;
use forgecrew_crew::commands::merging::{self, MergeRefusal, Pass};
use forgecrew_crew::{FlowSpec, Run};
use forgecrew_domain::chore::{MergeBlocker, SaidBeforeAMerge};
use forgecrew_domain::closing::issues_closed_by;
use forgecrew_domain::ids::{CommitId, Moment, RepoId, RunId, ThreadId};
use forgecrew_domain::people::Role;
use forgecrew_domain::run::{Ending, Head, Input, RunKind, RunSummary};
use forgecrew_forge::{CiState, Forge, ForgeError, Objection, Stack};
use forgecrew_store::{Address, StoreError};

use super::forges::unauthorised_lifter;
use super::pull_requests::{independent_approver, name_of_check, own_checks};
use crate::engine::inbound::reconcile::catch_up_on;
use crate::engine::runtime::logs::{load_known, runs_in};
use crate::engine::{Engine, StepError};

const MOST_CLOSED_ISSUES: usize = 3;
const WAIT_FOR_DELIVERIES: Duration = Duration::from_secs(10);
const PAUSE_BETWEEN_LOOKS: Duration = Duration::from_millis(200);

/// A pull request, with the runs that have put its commits through the gates.
pub(crate) struct GatedPull<'a> {
    engine: &'a Engine,
    address: &'a Address,
    /// Oldest first.
    pub runs: Vec<Run>,
}

impl<'a> GatedPull<'a> {
    pub(crate) async fn load(engine: &'a Engine, address: &'a Address) -> Result<Self, StoreError> {
        let mut runs = Vec::new();
        for summary in engine.store.runs_in(address).await? {
            if FlowSpec::of(summary.kind).runs_the_gates {
                runs.push(load_known(&engine.store, &summary.run).await?);
            }
        }
        Ok(Self { engine, address, runs })
    }

    pub(crate) async fn pass_of(
        &self,
        head: &Head,
        settings: &RepoConfig,
    ) -> Result<Result<Pass, MergeRefusal>, StepError> {
        let number = self.address.thread.number();
        let Some(pass) = merging::pass_of(&self.runs, number, head) else {
            return Ok(Err(MergeRefusal::GatesNotPassed));
        };
        if let Some(opener) = merging::opener_of(&self.runs, number)
            && settings.pulls.independent_approval
            && independent_approver(self.forge()?, opener, number, &head.commit).await?.is_none()
        {
            return Ok(Err(MergeRefusal::Unapproved));
        }
        Ok(Ok(pass))
    }

    pub(crate) fn is_under_review(&self) -> bool {
        self.runs.iter().any(|run| run.start.kind == RunKind::Review && !run.has_ended())
    }

    /// The pull request, the issue that it has come of, and those that it said it closes when it was last reviewed.
    fn threads(&self) -> Vec<Address> {
        let mut threads = vec![self.address.thread];
        threads.extend(self.runs.iter().map(|run| run.start.thread));
        if let Some(review) = self.runs.iter().rfind(|run| run.start.kind == RunKind::Review) {
            let closed = issues_closed_by(&review.start.task.body);
            threads.extend(closed.into_iter().take(MOST_CLOSED_ISSUES).map(ThreadId::Issue));
        }
        let mut seen = HashSet::new();
        threads.retain(|thread| seen.insert(*thread));
        threads.into_iter().map(|thread| Address { repo: self.address.repo.clone(), thread }).collect()
    }

    /// The runs that have read, or are reading, a message in plain words there.
    async fn readers_of_messages(&self) -> Result<Vec<RunSummary>, StoreError> {
        let mut readers = Vec::new();
        for thread in self.threads() {
            readers.extend(runs_in(&self.engine.store, &thread).await?.readers_of_messages().cloned());
        }
        Ok(readers)
    }

    /// Whether something that was said there is still on its way. It goes from the forge to the queue, to the guide,
    /// back to the queue and on to an inbox, and is looked for in that order, so that it cannot slip past.
    pub(crate) async fn has_words_on_their_way(&self, merge: &RunId) -> Result<bool, StepError> {
        for thread in self.threads() {
            catch_up_on(&self.engine.intake, self.forge()?, &thread).await?;
        }
        let is_a_stop = |input: &Input| matches!(input, Input::Stop { .. });
        Ok(self.has_deliveries_that_linger().await?
            || self.is_the_guide_reading().await?
            || self.has_deliveries_that_linger().await?
            || self.is_being_changed().await?
            || self.engine.store.inbox(merge).await?.iter().any(|mail| is_a_stop(&mail.input)))
    }

    /// Most deliveries are dealt with in a moment, so they are waited for.
    async fn has_deliveries_that_linger(&self) -> Result<bool, StoreError> {
        let deadline = Instant::now() + WAIT_FOR_DELIVERIES;
        for thread in self.threads() {
            while self.engine.store.has_deliveries_for(&thread).await? {
                if Instant::now() > deadline {
                    return Ok(true);
                }
                tokio::time::sleep(PAUSE_BETWEEN_LOOKS).await;
            }
        }
        Ok(false)
    }

    pub(crate) async fn said_so_far(&self, at: Moment) -> Result<SaidBeforeAMerge, StoreError> {
        let read = self.readers_of_messages().await?.into_iter().filter(|reader| reader.status.has_ended());
        Ok(SaidBeforeAMerge { at, requests: self.requests_made(), messages_read: read.map(|it| it.run).collect() })
    }

    fn requests_made(&self) -> usize {
        self.runs.iter().filter_map(Run::fix).map(|fix| fix.rounds.requests_made).sum()
    }

    /// Someone who may have objected since: they have asked for a change, or have written what the guide has had to
    /// answer or could not read.
    pub(crate) async fn objector_since(&self, before: &SaidBeforeAMerge) -> Result<Option<String>, StoreError> {
        for reader in self.readers_of_messages().await? {
            if !reader.status.has_ended() || before.messages_read.contains(&reader.run) {
                continue;
            }
            let run = load_known(&self.engine.store, &reader.run).await?;
            let was_let_pass = run.lifecycle.ending == Some(Ending::Done { answer: None });
            if let Some(message) = run.start.message
                && !was_let_pass
            {
                return Ok(Some(message.author.login));
            }
        }
        let fix = self.runs.iter().rfind(|run| run.fix().is_some() && self.requests_made() > before.requests);
        Ok(fix.map(|fix| fix.asker().to_owned()))
    }

    pub(crate) async fn is_the_guide_reading(&self) -> Result<bool, StoreError> {
        Ok(self.readers_of_messages().await?.iter().any(|reader| !reader.status.has_ended()))
    }

    /// Whether a fix is at work on the pull request, or has a request for work in its inbox.
    pub(crate) async fn is_being_changed(&self) -> Result<bool, StoreError> {
        for run in self.runs.iter().filter(|run| run.fix().is_some()) {
            let is_a_request = |input: &Input| matches!(input, Input::FollowUp(_) | Input::MustBeRead { .. });
            let inbox = self.engine.store.inbox(&run.start.run).await?;
            if !run.has_ended() || inbox.iter().any(|mail| is_a_request(&mail.input)) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// What a maintainer can overrule on a card.
    pub(crate) async fn blockers(
        &self,
        head: &Head,
        pass: Pass,
        has_the_hold_label: bool,
    ) -> Result<Vec<MergeBlocker>, StepError> {
        let forge = self.forge()?;
        let repo = &self.address.repo.id;
        let number = self.address.thread.number();
        let mut blockers = Vec::new();
        for check in own_checks(forge, repo, &head.commit).await? {
            let blocker = match check.state {
                CiState::Passed => continue,
                CiState::Running => MergeBlocker::PendingCheck { name: name_of_check(&check) },
                CiState::Failed | CiState::Cancelled => MergeBlocker::FailingCheck { name: name_of_check(&check) },
            };
            if !blockers.contains(&blocker) {
                blockers.push(blocker);
            }
        }
        for Objection { by, key } in forge.objectors(repo, number).await? {
            if forge.role(repo, &by).await? >= Role::Developer {
                blockers.push(MergeBlocker::ChangesRequested { by: by.login, review: key });
            }
        }
        if pass.skipped_the_review && self.engine.models.is_configured() {
            blockers.push(MergeBlocker::ReviewNotRun);
        }
        if has_the_hold_label || unauthorised_lifter(forge, repo, self.address.thread).await?.is_some() {
            blockers.push(MergeBlocker::Held);
        }
        if let Some(issue) = pass.issue
            && is_on_hold(forge, repo, ThreadId::Issue(issue)).await?
        {
            blockers.push(MergeBlocker::IssueHeld { issue });
        }
        if let Some(Stack { pulls, into }) = forge.stack_below(repo, number).await? {
            blockers.push(MergeBlocker::Stacked { pulls, into });
        }
        Ok(blockers)
    }

    /// The run whose reviewer has objected to the pull request, unless one has approved a later commit.
    pub(crate) async fn standing_objection(&self) -> Result<Option<RunId>, StepError> {
        let Some(objection) = merging::last_objection(&self.runs) else { return Ok(None) };
        let mirror = self.engine.repositories.mirror(&self.address.repo).await?;
        let is_later = |commit: &CommitId| {
            commit != objection.commit && mirror.is_within(objection.commit, commit).unwrap_or(false)
        };
        if merging::commits_that_the_crew_passed(&self.runs).any(is_later) {
            return Ok(None);
        }
        Ok(Some(objection.run.clone()))
    }

    fn forge(&self) -> Result<&'a dyn Forge, ForgeError> {
        self.engine.forges.of(&self.address.repo)
    }
}

async fn is_on_hold(forge: &dyn Forge, repo: &RepoId, thread: ThreadId) -> Result<bool, ForgeError> {
    match forge.thread(repo, thread).await {
        Err(ForgeError::NotFound(_)) => Ok(false),
        read => Ok(read?.held || unauthorised_lifter(forge, repo, thread).await?.is_some()),
    }
}
