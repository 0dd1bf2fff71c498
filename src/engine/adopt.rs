//! `init`: finds what a repository lacks, and adds it. Each step looks before it acts, so all can be repeated.

use std::time::Duration;

use serde_json::json;

use super::footing::{config_in, detect};
use super::git::{Git, NEW_DEFAULT_BRANCH};
use super::merging::{TITLE_BYTES, report};
use super::signing::Author;
use super::{Engine, StepError};
use forgecrew_config::RepoConfig;
use forgecrew_crew::Run;
use forgecrew_crew::templates::render;
use forgecrew_domain::action::Action;
use forgecrew_domain::branches::{BranchPolicy, INIT};
use forgecrew_domain::chore::{Adoption, AdoptionStep, Chore, NewFile};
use forgecrew_domain::command::LABELS;
use forgecrew_domain::event::Event;
use forgecrew_domain::failure::Origin;
use forgecrew_domain::ids::{CommitId, RepoKey, TreeId, short_hash};
use forgecrew_domain::outgoing::{self, MarkupDialect};
use forgecrew_domain::policy::Permit;
use forgecrew_domain::run::Base;
use forgecrew_domain::text::sentence;
use forgecrew_forge::{Forge, ForgeError, Listing, NewPull};
use forgecrew_git::{Mirror, TreeEdit};
use forgecrew_store::LogId;

/// Ends the name of a branch that brings that policy, which an `init` with none does not undo.
const GITFLOW: &str = "-gitflow";
const TITLE: &str = "Set up forgecrew";
/// A forge takes a push in a moment after it has accepted it.
const TAKE_IN_PAUSES: [Duration; 40] = [Duration::from_millis(250); 40];

impl Engine {
    /// Changes nothing. With no `wanted`, the policy is the one that the repository has.
    pub async fn survey(&self, repo: &RepoKey, wanted: Option<BranchPolicy>) -> Result<Adoption, StepError> {
        let (forge, git) = (self.forge(repo)?, self.git(repo).await?);
        let default = Some(forge.repository(&repo.id).await?.default_branch).filter(|name| !name.is_empty());
        let default = default.unwrap_or(NEW_DEFAULT_BRANCH.into());
        let tip = git.tip(&default).await?;
        let tree = tip.as_ref().map_or_else(|| git.mirror.empty_tree(), |tip| git.mirror.tree_of(tip))?;
        let (policy, files) = files_for(&git.mirror, &tree, wanted, forge.capabilities().markup)?;

        let mut steps = Vec::from_iter(tip.is_none().then_some(AdoptionStep::FirstCommit));
        let names: Vec<_> = forge.missing_labels(&repo.id).await?.into_iter().map(|(name, _)| name.into()).collect();
        steps.extend((!names.is_empty()).then_some(AdoptionStep::Labels { names }));
        let mut protections = Vec::new();
        for branch in policy.permanent(&default) {
            let is_there = git.tip(branch).await?.is_some();
            steps.extend((!is_there && branch != default).then(|| AdoptionStep::Branch { name: branch.into() }));
            if !(repo.is_local() || (is_there && is_protected(forge, repo, branch).await?)) {
                protections.push(AdoptionStep::Protection { branch: branch.into() });
            }
        }
        steps.extend(protections);
        if let Some(step @ AdoptionStep::Files { branch, .. }) = &files
            && forge.pull_between(&repo.id, branch, &default).await?.is_none()
            && forge.pull_between(&repo.id, &format!("{branch}{GITFLOW}"), &default).await?.is_none()
        {
            steps.push(step.clone());
        }
        Ok(Adoption { policy, default_branch: default, steps })
    }

    /// The same for a repository that is not there yet.
    pub async fn survey_new(
        &self,
        forge: &str,
        name: &str,
        wanted: Option<BranchPolicy>,
    ) -> Result<Adoption, StepError> {
        let mirror = self.open_mirror(&super::reconcile::whole(forge)).await?;
        let (policy, files) =
            files_for(&mirror, &mirror.empty_tree()?, wanted, self.forge_named(forge)?.capabilities().markup)?;
        let (stages, names) = (policy.permanent(NEW_DEFAULT_BRANCH), LABELS.map(|(name, _)| name.into()).into());
        let mut steps = vec![
            AdoptionStep::Repository { name: name.into() },
            AdoptionStep::FirstCommit,
            AdoptionStep::Labels { names },
        ];
        steps.extend(stages[..stages.len() - 1].iter().map(|&name| AdoptionStep::Branch { name: name.into() }));
        steps.extend(stages.iter().map(|&branch| AdoptionStep::Protection { branch: branch.into() }).chain(files));
        Ok(Adoption { policy, default_branch: NEW_DEFAULT_BRANCH.into(), steps })
    }

    /// It comes before the run that does the rest, which needs the repository's id.
    pub async fn create_repository(&self, forge: &str, permit: &Permit) -> Result<Option<Listing>, ForgeError> {
        let Action::Chore { chore: Chore::Adopt(plan) } = permit.action() else { return Ok(None) };
        let Some(AdoptionStep::Repository { name }) = plan.steps.first() else { return Ok(None) };
        self.forge_named(forge)?.create_repository(name).await.map(Some)
    }

    /// A step that the forge refuses is reported, and the others are still done.
    pub(super) async fn adopt(&self, run: &Run, plan: &Adoption) -> Result<Event, StepError> {
        let (git, mut results, mut is_whole) = (self.git(&run.start.repo).await?, Vec::new(), true);
        for step in &plan.steps {
            results.push(match self.take_step(run, &git, &plan.default_branch, step).await {
                Err(StepError::Fatal { message, .. }) => {
                    is_whole = false;
                    json!({ "step": step, "refusal": sentence(&message) })
                }
                number => json!({ "step": step, "number": number? }),
            });
        }
        Ok(report(run, "adopted", json!({ "plan": plan, "results": results }), is_whole))
    }

    /// Gives the number of the pull request, if the step has one.
    async fn take_step(
        &self,
        run: &Run,
        git: &Git,
        default: &str,
        step: &AdoptionStep,
    ) -> Result<Option<u64>, StepError> {
        let (repo, forge) = (&run.start.repo, self.forge(&run.start.repo)?);
        let tip = async || git.tip(default).await?.ok_or_else(|| StepError::no_branch(default));
        match step {
            AdoptionStep::FirstCommit if git.tip(default).await?.is_none() => {
                git.push_a_first_commit(default).await?;
            }
            AdoptionStep::Labels { names } => {
                for (name, about) in forge.missing_labels(&repo.id).await? {
                    if names.iter().any(|planned| planned == name) {
                        forge.create_label(&repo.id, name, about).await?;
                    }
                }
            }
            AdoptionStep::Branch { name } if git.tip(name).await?.is_none() => {
                git.push(name, &tip().await?, None).await?
            }
            AdoptionStep::Protection { branch } => {
                git.tip(branch).await?.ok_or_else(|| StepError::no_branch(branch))?;
                if !is_protected(forge, repo, branch).await? {
                    forge.protect(&repo.id, branch).await?;
                }
            }
            AdoptionStep::Files { branch, files } => {
                self.push_files(run, git, branch, files, tip().await?, TITLE).await?;
                if let Some(pull) = forge.pull_between(&repo.id, branch, default).await? {
                    return Ok(Some(pull.number));
                }
                self.await_branch(repo, branch).await?;
                let body = run.locale().render("comments/upkeep#init_pull", json!({ "by": run.decider().login }));
                let style = config_in(&git.mirror, &git.mirror.tree_of(&tip().await?)?)?.style;
                let title = style.title(forgecrew_crew::naming(run, TITLE, &[]));
                let (title, body) = (self.line(&title, TITLE_BYTES), outgoing::prepare(&body, &self.markdown(forge)));
                let new = NewPull {
                    branch: branch.clone(),
                    base: default.into(),
                    title,
                    body,
                    draft: false,
                    keeps_branch: false,
                };
                return Ok(Some(forge.open_pull(&repo.id, &new).await?.number));
            }
            AdoptionStep::Repository { .. } | AdoptionStep::FirstCommit | AdoptionStep::Branch { .. } => {}
        }
        Ok(None)
    }

    /// Until the forge knows a branch that has just been pushed.
    pub(super) async fn await_branch(&self, repo: &RepoKey, branch: &str) -> Result<(), StepError> {
        if !repo.is_local() {
            is_protected(self.forge(repo)?, repo, branch).await?;
        }
        Ok(())
    }

    pub(super) async fn push_files(
        &self,
        run: &Run,
        git: &Git,
        branch: &str,
        files: &[NewFile],
        default: CommitId,
        title: &str,
    ) -> Result<(), StepError> {
        let there = git.tip(branch).await?;
        let left_at = there.as_ref().map(|there| git.mirror.span(&default, there)).transpose()?.flatten();
        let commit = left_at.map_or(default, |span| span.base);
        let base = Base { branch: branch.into(), reference: String::new(), tree: git.mirror.tree_of(&commit)?, commit };
        let (tree, _) = git.mirror.edit_tree(&base.tree, &TreeEdit::writing(files)?)?;
        if let Some(there) = there {
            let other =
                || StepError::fatal(Origin::Code, format!("The branch `{branch}` has other changes. Delete it."));
            return (git.mirror.tree_of(&there)? == tree).then_some(()).ok_or_else(other);
        }
        let RepoConfig { style, receipts, .. } = config_in(&git.mirror, &tree)?;
        let mut message = style.subject(forgecrew_crew::naming(run, title, &[]));
        message.extend(style.sign_off.then(|| format!("\n\nSigned-off-by: {}", git.author.signature())));
        // A second try makes the same commit, and so finds its receipt there.
        let at =
            self.store.entries::<serde_json::Value>(&LogId::run(&run.start.run), 1).await?.pop().map(|first| first.at);
        let commit = Author { at, ..git.author.clone() }.commit(
            &git.mirror,
            &tree,
            std::slice::from_ref(&base.commit),
            &message,
        )?;
        let commit =
            self.signed_by_the_forge(&run.start.repo, &run.start.run, &git.mirror, &commit).await?.unwrap_or(commit);
        if receipts && let Some(failure) = self.store_receipt(run, git.mirror.clone(), &base, &commit).await? {
            tracing::warn!(run = %run.start.run, "its commit has no receipt: {failure}");
        }
        git.push(branch, &commit, None).await
    }
}

/// For a branch that git shows, and that may have been pushed a moment ago.
async fn is_protected(forge: &dyn Forge, repo: &RepoKey, branch: &str) -> Result<bool, ForgeError> {
    for pause in TAKE_IN_PAUSES {
        match forge.is_protected(&repo.id, branch).await {
            Err(ForgeError::NotFound(_)) => tokio::time::sleep(pause).await,
            known => return known,
        }
    }
    forge.is_protected(&repo.id, branch).await
}

/// The policy that holds, and the files that the default branch lacks.
fn files_for(
    mirror: &Mirror,
    tree: &TreeId,
    wanted: Option<BranchPolicy>,
    markup: MarkupDialect,
) -> Result<(BranchPolicy, Option<AdoptionStep>), StepError> {
    let (paths, old, named) =
        (mirror.files(tree)?, mirror.read(tree, RepoConfig::FILE)?, config_in(mirror, tree)?.branches);
    if named.zip(wanted).is_some_and(|(named, wanted)| named != wanted) {
        return Err(StepError::fatal(Origin::Code, render("comments/upkeep#other_policy", ())));
    }
    let policy = wanted.or(named).unwrap_or_default();
    let config = match &old {
        None => {
            let (found, quoted) = (detect(mirror, tree, &paths), |text: String| toml::Value::from(text).to_string());
            let [setup, build] = [found.setup, found.build].map(|all| Vec::from_iter(all.into_iter().map(quoted)));
            Some(format!(
                "{}\n",
                render(
                    "init#config",
                    json!({ "policy": policy, "test": found.test.map(quoted), "setup": setup, "build": build })
                )
            ))
        }
        Some(old) if policy != named.unwrap_or_default() => {
            let end = if old.contains("\r\n") { "\r\n" } else { "\n" };
            Some(format!("branch_policy = \"gitflow\"{end}{}", old.trim_start_matches('\u{feff}')))
        }
        Some(_) => None,
    };
    let (template, sign) = match markup {
        MarkupDialect::Github => (".github/pull_request_template.md", "pull_request_template"),
        MarkupDialect::Gitlab => (".gitlab/merge_request_templates/Default.md", ".gitlab/merge_request_templates/"),
    };
    let has_template = paths.iter().any(|path| path.to_lowercase().contains(sign));
    let files =
        [(RepoConfig::FILE, config), (template, (!has_template).then(|| format!("{}\n", render("init#template", ()))))];
    let files: Vec<_> =
        files.into_iter().filter_map(|(path, text)| Some(NewFile { path: path.into(), text: text?.into() })).collect();
    // Named after what is there, so that nothing more is proposed while its pull request is open.
    let branch = format!("{INIT}{}", short_hash(format!("{old:?} {has_template}"), 4));
    let branch = if policy == named.unwrap_or_default() { branch } else { branch + GITFLOW };
    Ok((policy, (!files.is_empty()).then_some(AdoptionStep::Files { branch, files })))
}
