//! The `publish` action: push the receipt and the branch, post the gates as checks, open the pull
//! request. Each part looks before it writes, so the whole can be repeated after a crash.

use super::merging::TITLE_BYTES;
use super::tasks::{Outcome, needs};
use super::{Engine, StepError, blocking};
use forgecrew_crew::{Run, checks, naming, view};
use forgecrew_domain::action::{Action, Push};
use forgecrew_domain::check::CheckName;
use forgecrew_domain::event::Event;
use forgecrew_domain::follow::FollowUpReason;
use forgecrew_domain::ids::{CommitId, ThreadId};
use forgecrew_domain::outgoing::{self, Envelope, Marker};
use forgecrew_domain::policy::Permit;
use forgecrew_domain::run::Prepared;
use forgecrew_forge::{ForgeError, NewPull, Pull};
use forgecrew_git::{Mirror, RepoError};
use forgecrew_store::Address;

impl Engine {
    /// Where the forge is to sign, that comes first, and the action is then taken again with the signed commit.
    pub(super) async fn have_it_signed(
        &self,
        run: &Run,
        mirror: &Mirror,
        permit: &Permit,
    ) -> Result<Option<Outcome>, StepError> {
        let Action::Publish { commit, paths, .. } = permit.action() else { return needs(None) };
        let (repo, forge) = (&run.start.repo, self.forge(&run.start.repo)?);
        if needs(run.candidate.as_ref())?.is_signed || !self.config.commits.github_signs || forge.signer().is_none() {
            return Ok(None);
        }
        forge.check_push(&repo.id, paths).await?;
        let to = needs(self.signed_by_the_forge(repo, &run.start.run, mirror, commit).await?)?;
        Ok(Some(Outcome {
            packs: vec![mirror.pack_commit(&to)?],
            events: vec![Event::Signed { from: commit.clone(), to }],
        }))
    }

    pub(super) async fn publish(
        &self,
        run: &Run,
        prepared: &Prepared,
        mirror: Mirror,
        permit: &Permit,
    ) -> Result<Vec<Event>, StepError> {
        let Action::Publish { branch, commit, paths, confidential, push } = permit.action() else { return needs(None) };
        let (repo, forge, settings) = (&run.start.repo.id, self.forge(&run.start.repo)?, &prepared.settings);
        let onto = run.follow.round.as_ref().filter(|round| round.head.branch.is_some());
        let (is_forge, is_finished) = (!run.start.repo.is_local(), *push != Push::Unfinished);
        let draft = onto.is_none() && is_forge && is_finished && settings.pulls.draft_until_checks_pass;

        let opened = if onto.is_some() { None } else { forge.find_pull(repo, branch).await? };
        if opened.is_none() {
            // Whoever approved this was not warned.
            if !confidential && forge.is_confidential(repo, run.start.thread).await? {
                return Ok(vec![Event::MadeConfidential]);
            }
            forge.check_push(repo, paths).await?;
        }
        // The receipt comes before the branch, so that the CI which the push starts finds it.
        let mut events = Vec::new();
        if settings.receipts && is_finished && !needs(run.candidate.as_ref())?.tests_waived {
            events.push(self.attest(run, mirror.clone(), commit).await?);
        }
        if opened.is_none() {
            let (remote, name, head) = (forge.remote(repo).await?, branch.clone(), commit.clone());
            let from = onto.map(|round| round.head.commit.clone());
            match blocking(move || mirror.push(&remote, &name, &head, from.as_ref())).await {
                Err(RepoError::BranchMoved { found: Some(_), .. }) if onto.is_some() => {
                    return Ok(vec![Event::FollowUpRequested(FollowUpReason::Overtaken)]);
                }
                pushed => pushed?,
            }
            // The checks come first, so that the pull request is never seen without them.
            if !forge.checks_need_the_pull() {
                self.post_checks(run, onto.map_or(run.start.thread, |it| ThreadId::Pull(it.pull)), commit, push)
                    .await?;
            }
        }
        let Pull { number: pull, url } = match (onto, opened) {
            (Some(round), _) => Pull { number: round.pull, url: run.published.as_ref().and_then(|it| it.url.clone()) },
            (None, Some(pull)) => pull,
            (None, None) => self.open_pull(run, prepared, branch, draft || !is_finished).await?,
        };
        if forge.checks_need_the_pull() {
            self.post_checks(run, ThreadId::Pull(pull), commit, push).await?;
        }
        events.push(Event::Published { branch: branch.clone(), pull, url, draft, followed: is_forge });
        Ok(events)
    }

    async fn post_checks(&self, run: &Run, thread: ThreadId, commit: &CommitId, push: &Push) -> Result<(), StepError> {
        let address = Address { repo: run.start.repo.clone(), thread };
        let approval = checks::approval(run, commit, None).filter(|_| *push != Push::Theirs);
        for report in CheckName::ALL.into_iter().filter_map(|check| checks::report(run, check)).chain(approval) {
            self.set_check(&address, &report).await?;
        }
        Ok(())
    }

    async fn open_pull(&self, run: &Run, prepared: &Prepared, branch: &str, draft: bool) -> Result<Pull, StepError> {
        let (forge, marker) = (self.forge(&run.start.repo)?, Marker::new(&format!("pull:{}", run.start.run)));
        let closes = if let ThreadId::Issue(number) = run.start.thread { Some(number) } else { None };
        let envelope = Envelope { marker: Some(&marker), closes, ..self.markdown(forge) };
        let candidate = needs(run.candidate.as_ref())?;
        let title = if run.follow.round.is_some() { &run.start.task.title } else { &candidate.title };
        let new = NewPull {
            branch: branch.into(),
            base: prepared.base.branch.clone(),
            title: self.line(&prepared.settings.style.title(naming(run, title, &candidate.files)), TITLE_BYTES),
            body: outgoing::prepare(&run.locale().render("comments/pull", view::of(run)), &envelope),
            draft,
            keeps_branch: false,
        };
        match forge.open_pull(&run.start.repo.id, &new).await {
            // A worker that has outlived its lease may have opened it just now.
            Err(refusal @ ForgeError::Refused(_)) => {
                Ok(forge.find_pull(&run.start.repo.id, branch).await?.ok_or(refusal)?)
            }
            opened => Ok(opened?),
        }
    }
}
