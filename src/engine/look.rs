//! Looks at how a pull request stands: its state, its checks, its conflicts and its approvals.

use std::collections::BTreeMap;

use super::tasks::needs;
use super::{Engine, StepError, blocking};
use forgecrew_crew::Run;
use forgecrew_domain::breaker::Breaker;
use forgecrew_domain::check::CheckName;
use forgecrew_domain::event::{Event, RepoEvent};
use forgecrew_domain::follow::{Checks, PullRequestStatus};
use forgecrew_domain::ids::{CommitId, RepoKey, ThreadId};
use forgecrew_domain::people::Role;
use forgecrew_domain::run::{Head, Input, RunSummary};
use forgecrew_domain::secrets::withheld;
use forgecrew_domain::text::{Text, headline};
use forgecrew_forge::{CiCheck, CiState, ForgeEvent, ForgeEventKind, Listing};
use forgecrew_git::{Mirror, Span};
use forgecrew_store::{LogId, Tx};

const MOST_NAMED: usize = 10;

/// A pull request's two ends, as git has them now. A forge's API can lag behind a push.
pub struct Ends {
    pub mirror: Mirror,
    pub head: Head,
    pub target: CommitId,
    pub span: Span,
    pub conflict: bool,
}

impl Ends {
    /// A commit of the target that the run has worked on, that the target has dropped since, and that the head holds.
    pub fn dropped_among_the_bases_of(&self, run: &Run) -> forgecrew_git::Result<Option<CommitId>> {
        let Self { mirror, head, target, .. } = self;
        for (_, base) in run.follow.bases.iter().filter(|(branch, _)| *branch == head.base) {
            if mirror.has_commit(base) && !mirror.is_within(base, target)? && mirror.is_within(base, &head.commit)? {
                return Ok(Some(base.clone()));
            }
        }
        Ok(None)
    }
}

impl Engine {
    pub(super) async fn ends(&self, repo: &RepoKey, mut head: Head) -> Result<Ends, StepError> {
        let (mirror, remote) = (self.open_mirror(repo).await?, self.forge(repo)?.remote(&repo.id).await?);
        blocking(move || {
            match head.branch.as_ref().map(|branch| mirror.fetch_branch(&remote, branch)).transpose()?.flatten() {
                Some(commit) => head.commit = commit,
                None => mirror.fetch_commit(&remote, &head.reference, &head.commit)?,
            }
            let target = mirror.fetch(&remote, &format!("refs/heads/{}", head.base))?;
            let span = mirror.span(&target, &head.commit)?.ok_or_else(|| StepError::unrelated(&head.base))?;
            let conflict = span.base != target && mirror.conflict(&head.commit, &target)?;
            Ok(Ends { mirror, head, target, span, conflict })
        })
        .await
    }

    /// Gives events only for what has changed. A `routine` look leaves checks that have passed to the webhooks.
    pub(super) async fn look(&self, run: &Run, routine: bool) -> Result<Vec<Event>, StepError> {
        let (repo, pull) = (&run.start.repo, needs(run.pull())?);
        let (forge, id) = (self.forge(repo)?, ThreadId::Pull(pull));
        let thread = forge.thread(&repo.id, id).await?;
        let mut state = thread.state_as(id);
        if run.state_of(id).held && !state.held {
            state.held = self.unauthorised_lifter(repo, id).await?.is_some();
        }
        let mut events = Vec::from_iter((run.state_of(id) != state).then_some(Event::ThreadChanged(state)));
        if !thread.is_open() {
            return Ok(events);
        }
        let ends = self.ends(repo, needs(thread.head)?).await?;
        let head = ends.head.commit.clone();
        let last = run.follow.sight.as_ref().filter(|last| last.head == head);
        if last.is_none() && !run.has_made(&head) {
            // No webhook tells of a push to a draft. One that has been told of counts once.
            let listing = Listing { id: repo.id.clone(), name: forge.repository(&repo.id).await?.name };
            let (sender, what) = (forge.bot(&repo.id).await?, ForgeEventKind::Pushed { commit: head.clone() });
            self.accept(&repo.forge, &[ForgeEvent { repo: listing, thread: id, sender, what, text: None }]).await?;
        }
        let checks = match last {
            Some(last) if routine && forge.capabilities().takes_webhooks && last.checks == Checks::Passed => {
                Checks::Passed
            }
            _ => self.checks(repo, &ends).await?,
        };
        let wants_approver = run.prepared.as_ref().is_some_and(|it| it.settings.pulls.independent_approval);
        let approver = if wants_approver { self.approver(run, pull, &head).await? } else { None };
        let paused = self.breaker(repo).await?.is_paused();
        let holds_a_dropped_commit = ends.dropped_among_the_bases_of(run)?.is_some();
        let sight = PullRequestStatus {
            head,
            conflicts: ends.conflict,
            checks,
            draft: thread.draft,
            approver,
            paused,
            holds_a_dropped_commit,
        };
        events.extend((run.follow.sight.as_ref() != Some(&sight)).then_some(Event::PullRequestPolled(sight)));
        if !events.is_empty() {
            self.look_schedule.note_a_change(&repo.forge, &run.start.run);
        }
        Ok(events)
    }

    pub(super) async fn own_checks(&self, repo: &RepoKey, commit: &CommitId) -> Result<Vec<CiCheck>, StepError> {
        let mut checks = self.forge(repo)?.checks(&repo.id, commit).await?;
        checks.retain(|check| !CheckName::is_ours(&check.name));
        Ok(checks)
    }

    /// A failure counts once all checks have ended, so that one round answers them all.
    async fn checks(&self, repo: &RepoKey, ends: &Ends) -> Result<Checks, StepError> {
        let all = self.own_checks(repo, &ends.head.commit).await?;
        let have = |state| all.iter().any(|check| check.state == state);
        if all.is_empty() || have(CiState::Running) || !have(CiState::Failed) {
            let passed = have(CiState::Passed) && !have(CiState::Running) && !have(CiState::Cancelled);
            return Ok(if passed { Checks::Passed } else { Checks::Open });
        }
        let mut on_the_base = self.own_checks(repo, &ends.target).await?;
        if ends.span.base != ends.target {
            on_the_base.extend(self.own_checks(repo, &ends.span.base).await?);
        }
        let is_inherited =
            |it: &&CiCheck| on_the_base.iter().any(|base| base.name == it.name && base.state == it.state);
        let (inherited, own) = all.iter().filter(|check| check.state == CiState::Failed).partition(is_inherited);
        let names = |checks: Vec<&CiCheck>| {
            let mut names: Vec<_> = checks.into_iter().take(MOST_NAMED).map(name_of).collect();
            names.dedup();
            names
        };
        Ok(Checks::Failed { own: names(own), inherited: names(inherited) })
    }

    /// Someone with write access who approves this commit, and who has not written `/crew fix` for it.
    pub(super) async fn approver(&self, run: &Run, pull: u64, head: &CommitId) -> Result<Option<String>, StepError> {
        let (repo, forge) = (&run.start.repo.id, self.forge(&run.start.repo)?);
        let verdicts = forge.reviews(repo, pull).await?.into_iter().filter(|it| it.approved || it.wants_changes);
        let last: BTreeMap<_, _> = verdicts.map(|review| (review.author.id.clone(), review)).collect();
        for review in last.into_values().filter(|it| it.approved && it.commit.as_ref() == Some(head)) {
            let who = review.author;
            let is_other = !forge.is_bot(&who).await?
                && !run.follow.commanders.iter().chain([&run.start.requester.login]).any(|it| *it == who.login);
            if is_other && forge.role(repo, &who).await? >= Role::Developer {
                return Ok(Some(who.login));
            }
        }
        Ok(None)
    }

    pub(super) async fn breaker(&self, repo: &RepoKey) -> forgecrew_store::Result<Breaker> {
        Ok(Breaker::fold(&self.store.events::<RepoEvent>(&LogId::repo(repo)).await?))
    }
}

pub fn name_of(check: &CiCheck) -> Text {
    headline(&withheld(&check.name), 80).into()
}

/// Has each of these runs look at its pull request.
pub async fn stir(tx: &mut Tx<'_>, runs: &[RunSummary], routine: bool) -> forgecrew_store::Result<()> {
    for run in runs {
        tx.send(&run.run, &Input::PollPullRequest { routine }).await?;
    }
    Ok(())
}
