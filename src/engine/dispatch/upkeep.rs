//! `/crew merge`, `promote` and `init`, and what follows a merge under `gitflow`. Each starts a chore.

use serde_json::{Value, json};

use super::{Dispatch, Effects};
use crate::engine::tasks::needs;
use crate::engine::{StepError, load_known};
use forgecrew_domain::branches::{BranchPolicy, DEV, MergeMethod, Route};
use forgecrew_domain::chore::{Chore, Merge};
use forgecrew_domain::failure::Origin;
use forgecrew_domain::ids::{CommitId, RunId, ThreadId};
use forgecrew_domain::people::Role;
use forgecrew_domain::run::{Head, Input, Person, RunKind, RunStatus};

impl Dispatch<'_, '_> {
    fn upkeep(&self, name: &str, facts: Value) -> Result<Effects, StepError> {
        Ok(self.reply_from("upkeep", name, facts))
    }

    pub(super) async fn merge(&mut self, method: Option<MergeMethod>) -> Result<Effects, StepError> {
        let (engine, repo) = (self.engine, &self.reader.address.repo);
        let ThreadId::Pull(pull) = self.reader.address.thread else {
            return self.upkeep("not_merged", json!({ "why": "no_pull" }));
        };
        let thread = self.reader.forge.thread(&repo.id, ThreadId::Pull(pull)).await?;
        if !thread.is_open() {
            return Ok(self.reply("closed", json!({})));
        }
        let (head, (settings, default)) = (needs(thread.head)?, engine.settings_of(repo).await?);
        let policy = settings.branches.unwrap_or_default();
        let route = policy.route(&default, head.branch.as_deref(), &head.base);
        let pass = engine.pass_of(self.reader.address, &head, &settings).await?;
        let busy =
            self.runs.iter().find(|run| matches!(run.kind, RunKind::Fix | RunKind::Review) && !run.status.has_ended());
        let ends = engine.ends(repo, head.clone()).await?;
        let holds_a_dropped_commit = engine.dropped_commit(self.reader.address, &ends).await?.is_some();
        let why = match pass {
            _ if thread.draft => "draft",
            _ if route == Route::Wrong => "wrong_branch",
            _ if route.needs_a_merge_commit() && method.is_some_and(|it| it != MergeMethod::Merge) => {
                "needs_a_merge_commit"
            }
            _ if holds_a_dropped_commit => "rewritten",
            Err("unseen") if busy.is_some() => "unseen_yet",
            _ if busy.is_some() => "busy",
            Err(why) => why,
            Ok(pass) => {
                let blockers = engine.blockers(self.reader.address, &head, &pass, thread.held).await?;
                let is_protected = engine.is_protected(repo, &head.base, policy, &default).await?;
                let method = method.or(route.needs_a_merge_commit().then_some(MergeMethod::Merge));
                let merge = Merge { pull, commit: head.commit, target: head.base, is_protected, method, blockers };
                let mail = self.withdraw_cards_to_merge(&merge.commit).await?;
                return Ok(Effects { mail, ..self.start_chore(Chore::Merge(merge), "Merge").await? });
            }
        };
        self.upkeep(
            "not_merged",
            json!({ "why": why, "commit": head.commit, "target": head.base, "run": busy.map(|run| &run.run) }),
        )
    }

    /// A new request takes the place of those that still wait.
    async fn withdraw_cards_to_merge(&self, commit: &CommitId) -> Result<Vec<(RunId, Input)>, StepError> {
        let mut mail = Vec::new();
        for run in self.runs.iter().filter(|run| run.kind == RunKind::Chore && run.status == RunStatus::Waiting) {
            if load_known(&self.engine.store, &run.run).await?.judges_a_merge() {
                mail.push((run.run.clone(), Input::Supersede { commit: commit.clone() }));
            }
        }
        Ok(mail)
    }

    /// With no `target`, the first stage that is behind the one before it.
    pub(super) async fn promote(&mut self, target: Option<&str>) -> Result<Effects, StepError> {
        let (engine, repo) = (self.engine, &self.reader.address.repo);
        let (settings, default) = engine.settings_of(repo).await?;
        let stages = settings.branches.unwrap_or_default().permanent(&default);
        let mut steps: Vec<_> = stages.windows(2).map(|pair| (pair[0], pair[1])).collect();
        if steps.is_empty() {
            return self.upkeep("not_gitflow", json!({}));
        }
        steps.retain(|(_, into)| target.is_none_or(|target| target.eq_ignore_ascii_case(into)));
        let Some(mut step) = steps.first().copied() else {
            return self.upkeep("no_such_stage", json!({ "stages": stages[1..] }));
        };
        for (source, target) in steps {
            if engine.ahead(repo, source, target).await?.is_some() {
                step = (source, target);
                break;
            }
        }
        self.start_chore(
            Chore::Propose { source: step.0.into(), targets: vec![step.1.into()], is_promotion: true },
            "Promote",
        )
        .await
    }

    pub(super) async fn hotfix(&mut self, text: &str) -> Result<Effects, StepError> {
        let address = self.reader.address;
        if matches!(address.thread, ThreadId::Pull(_)) {
            return self.upkeep("hotfix_on_a_pull", json!({}));
        }
        if self.engine.settings_of(&address.repo).await?.0.branches != Some(BranchPolicy::Gitflow) {
            return self.upkeep("not_gitflow", json!({}));
        }
        let mut effects = self.start(RunKind::Fix, text, None).await?;
        effects.start.iter_mut().for_each(|(start, _)| start.task.hotfix = true);
        Ok(effects)
    }

    pub(super) async fn after_a_merge(&mut self) -> Result<Effects, StepError> {
        let (engine, address) = (self.engine, self.reader.address);
        let (settings, default) = engine.settings_of(&address.repo).await?;
        let Some(policy @ BranchPolicy::Gitflow) = settings.branches else { return Ok(Effects::default()) };
        let head = needs(self.reader.forge.thread(&address.repo.id, address.thread).await?.head)?;
        let stages = policy.permanent(&default);
        let chore = match policy.route(&default, head.branch.as_deref(), &head.base) {
            route if route.needs_a_merge_commit() => {
                let ends = engine.ends(&address.repo, Head { branch: None, ..head.clone() }).await?;
                return match ends.mirror.is_within(&head.commit, &ends.target)? {
                    true => Ok(Effects::default()),
                    false => self.upkeep("squashed", json!({ "source": head.branch, "target": head.base })),
                };
            }
            // Whatever has reached the default branch by a short cut, the others need it.
            _ if head.base == default => {
                let targets = stages[..stages.len() - 1].iter().map(|&stage| stage.into()).collect();
                Chore::Propose { source: default.clone(), targets, is_promotion: false }
            }
            _ if head.base == DEV
                && settings.pulls.promote_on_merge
                && !engine.breaker(&address.repo).await?.is_paused() =>
            {
                Chore::Propose { source: DEV.into(), targets: vec![stages[1].into()], is_promotion: true }
            }
            _ => return Ok(Effects::default()),
        };
        // The settings stand for a developer's request.
        Ok(self.chore_for(
            Person { login: self.event.sender.login.clone(), role: Role::Developer },
            chore,
            "Follow a merge",
        ))
    }

    pub(super) async fn init(&mut self, policy: Option<BranchPolicy>) -> Result<Effects, StepError> {
        let plan = match self.engine.survey(&self.reader.address.repo, policy).await {
            Err(StepError::Fatal { origin: Origin::Code, message }) => {
                return self.upkeep("cannot_adopt", json!({ "message": message }));
            }
            plan => plan?,
        };
        match plan.steps.is_empty() {
            true => self.upkeep("nothing_to_adopt", json!({})),
            false => self.start_chore(Chore::Adopt(plan), "Set the repository up").await,
        }
    }
}
