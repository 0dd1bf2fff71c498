//! `init`: finds what a repository lacks, and adds it. Each step looks before it acts, so all can be repeated.

use forgecrew_config::RepoConfig;
use forgecrew_crew::event::ChoreEvent;
use forgecrew_crew::flows::chore::messages;
use forgecrew_crew::flows::fix::naming;
use forgecrew_crew::{Render, Run};
use forgecrew_domain::action::Action;
use forgecrew_domain::branches::{BranchPolicy, INIT};
use forgecrew_domain::chore::{Adoption, AdoptionStep, Chore, NewFile};
use forgecrew_domain::command::LABELS;
use forgecrew_domain::decoding::without_bom;
use forgecrew_domain::ids::{RepoKey, TreeId, short_hash};
use forgecrew_domain::outgoing::MarkupDialect;
use forgecrew_domain::policy::Permit;
use forgecrew_domain::text::{line_ending_of, sentence};
use forgecrew_forge::{ForgeError, Listing, NewPull};
use forgecrew_gates::probe::is_source;
use forgecrew_git::Mirror;

use super::pushing_files::push_files;
use crate::engine::outbound::envelopes;
use crate::engine::repositories::branches::{Branches, NEW_DEFAULT_BRANCH, is_protected_once_known, wait_until_known};
use crate::engine::repositories::forges::whole_forge;
use crate::engine::repositories::settings::quoted;
use crate::engine::{Engine, StepError};

/// Ends the name of a branch that brings that policy, which an `init` with none does not undo.
const GITFLOW_SUFFIX: &str = "-gitflow";
const TITLE: &str = "Set up forgecrew";

/// Changes nothing. With no `wanted`, the policy is the one that the repository has.
pub(crate) async fn survey(
    engine: &Engine,
    repo: &RepoKey,
    wanted: Option<BranchPolicy>,
) -> Result<Adoption, StepError> {
    let forge = engine.forges.of(repo)?;
    let branches = engine.repositories.branches(repo).await?;
    let mirror = &branches.mirror;
    let named_branch = forge.repository(&repo.id).await?.default_branch;
    let default_branch = if named_branch.is_empty() { NEW_DEFAULT_BRANCH.into() } else { named_branch };
    let tip = branches.tip(&default_branch).await?;
    let tree = tip.as_ref().map_or_else(|| mirror.empty_tree(), |tip| mirror.tree_of(tip))?;
    let config = engine.repositories.settings_in(repo, mirror, &tree).await?;
    let (policy, files) = policy_and_missing_files(mirror, &tree, &config, wanted, forge.capabilities().markup)?;

    let mut steps = Vec::new();
    if tip.is_none() {
        steps.push(AdoptionStep::FirstCommit);
    }
    if let Some(admin) = forge.admin() {
        let names: Vec<_> = admin.missing_labels(&repo.id).await?.into_iter().map(|(name, _)| name.into()).collect();
        if !names.is_empty() {
            steps.push(AdoptionStep::Labels { names });
        }
    }
    let mut protections = Vec::new();
    for branch in policy.permanent(&default_branch) {
        let exists = branches.tip(branch).await?.is_some();
        if !exists && branch != default_branch {
            steps.push(AdoptionStep::Branch { name: branch.into() });
        }
        if forge.admin().is_some() && !(exists && is_protected_once_known(forge, repo, branch).await?) {
            protections.push(AdoptionStep::Protection { branch: branch.into() });
        }
    }
    steps.extend(protections);
    if let Some(step @ AdoptionStep::Files { branch, .. }) = &files
        && forge.pull_between(&repo.id, branch, &default_branch).await?.is_none()
        && forge.pull_between(&repo.id, &format!("{branch}{GITFLOW_SUFFIX}"), &default_branch).await?.is_none()
    {
        steps.push(step.clone());
    }
    Ok(Adoption { policy, default_branch, steps })
}

/// Whether the repository has code and no settings yet, and detection cannot tell how that code is tested.
pub(crate) async fn lacks_a_test_command(engine: &Engine, repo: &RepoKey, plan: &Adoption) -> Result<bool, StepError> {
    let branches = engine.repositories.branches(repo).await?;
    let mirror = &branches.mirror;
    let Some(tip) = branches.tip(&plan.default_branch).await? else { return Ok(false) };
    let tree = mirror.tree_of(&tip)?;
    let paths = mirror.files(&tree)?;
    let config = engine.repositories.settings_in(repo, mirror, &tree).await?;
    let detected = config.detect(&paths, &|path| mirror.skim(&tree, path)).map_err(StepError::in_the_code)?;
    let is_detection_at_a_loss =
        detected.test.is_none() && detected.projects.is_empty() && detected.broken_manifest.is_none();
    let has_code_and_no_settings =
        paths.iter().any(|path| is_source(path)) && !paths.iter().any(|path| path == RepoConfig::FILE);
    Ok(is_detection_at_a_loss && has_code_and_no_settings && config.names_no_commands())
}

/// For a repository that is not there yet.
pub(crate) async fn survey_new(
    engine: &Engine,
    forge: &str,
    name: &str,
    wanted: Option<BranchPolicy>,
) -> Result<Adoption, StepError> {
    let mirror = engine.repositories.mirror(&whole_forge(forge)).await?;
    let markup = engine.forges.named(forge)?.capabilities().markup;
    let (policy, files) =
        policy_and_missing_files(&mirror, &mirror.empty_tree()?, &RepoConfig::default(), wanted, markup)?;
    let permanent = policy.permanent(NEW_DEFAULT_BRANCH);
    let labels = AdoptionStep::Labels { names: LABELS.map(|(name, _)| name.into()).into() };
    let mut steps = vec![AdoptionStep::Repository { name: name.into() }, AdoptionStep::FirstCommit, labels];
    steps.extend(permanent[..permanent.len() - 1].iter().map(|&name| AdoptionStep::Branch { name: name.into() }));
    steps.extend(permanent.iter().map(|&branch| AdoptionStep::Protection { branch: branch.into() }));
    steps.extend(files);
    Ok(Adoption { policy, default_branch: NEW_DEFAULT_BRANCH.into(), steps })
}

/// This comes before the run that does the rest, which needs the repository's id.
pub(crate) async fn create_repository(
    engine: &Engine,
    forge: &str,
    permit: &Permit,
) -> Result<Option<Listing>, ForgeError> {
    let Action::Chore { chore: Chore::Adopt(plan) } = permit.action() else { return Ok(None) };
    let Some(AdoptionStep::Repository { name }) = plan.steps.first() else { return Ok(None) };
    engine.forges.named(forge)?.require_admin()?.create_repository(name).await.map(Some)
}

/// A step that the forge refuses is reported, and the others are still done.
pub(super) async fn carry_out(engine: &Engine, run: &Run, plan: &Adoption) -> Result<ChoreEvent, StepError> {
    let branches = engine.repositories.branches(&run.start.repo).await?;
    let mut results = Vec::new();
    for step in &plan.steps {
        results.push(match take_step(engine, run, &branches, &plan.default_branch, step).await {
            Err(StepError::Fatal { message, .. }) => {
                messages::StepResult { step, number: None, refusal: Some(sentence(&message)) }
            }
            number => messages::StepResult { step, number: number?, refusal: None },
        });
    }
    let is_whole = results.iter().all(|result| result.refusal.is_none());
    let markup = run.start.markup;
    let report = messages::RepositorySetUp {
        plan,
        results,
        local: run.start.repo.is_local(),
        pull: markup.pull(),
        pull_sign: markup.pull_sign(),
    };
    Ok(ChoreEvent::Reported { text: report.render_in(run.locale()), is_whole })
}

/// Gives the number of the pull request, if the step has one.
async fn take_step(
    engine: &Engine,
    run: &Run,
    branches: &Branches,
    default_branch: &str,
    step: &AdoptionStep,
) -> Result<Option<u64>, StepError> {
    let repo = &run.start.repo;
    let forge = engine.forges.of(repo)?;
    match step {
        AdoptionStep::FirstCommit if branches.tip(default_branch).await?.is_none() => {
            branches.push_a_first_commit(default_branch).await?
        }
        AdoptionStep::Labels { names } => {
            let admin = forge.require_admin()?;
            for (name, description) in admin.missing_labels(&repo.id).await? {
                if names.iter().any(|planned| planned == name) {
                    admin.create_label(&repo.id, name, description).await?;
                }
            }
        }
        AdoptionStep::Branch { name } if branches.tip(name).await?.is_none() => {
            branches.push(name, &branches.required_tip(default_branch).await?, None).await?
        }
        AdoptionStep::Protection { branch } => {
            branches.required_tip(branch).await?;
            if !is_protected_once_known(forge, repo, branch).await? {
                forge.require_admin()?.protect(&repo.id, branch).await?;
            }
        }
        AdoptionStep::Files { branch, files } => {
            let tip = branches.required_tip(default_branch).await?;
            push_files(engine, run, branches, branch, files, tip.clone(), TITLE).await?;
            if let Some(pull) = forge.pull_between(&repo.id, branch, default_branch).await? {
                return Ok(Some(pull.number));
            }
            wait_until_known(forge, repo, branch).await?;
            let style =
                engine.repositories.settings_in(repo, &branches.mirror, &branches.mirror.tree_of(&tip)?).await?.style;
            let description = messages::SetUpDescription { by: &run.decider().login }.render_in(run.locale());
            let new = NewPull {
                branch: branch.clone(),
                base: default_branch.into(),
                title: envelopes::title(&engine.scrubber, &style.title(naming::naming(run, TITLE, &[]))),
                body: envelopes::description(&engine.scrubber, forge, &description),
                draft: false,
                keeps_branch: false,
            };
            return Ok(Some(forge.open_pull(&repo.id, &new).await?.number));
        }
        AdoptionStep::Repository { .. } | AdoptionStep::FirstCommit | AdoptionStep::Branch { .. } => {}
    }
    Ok(None)
}

fn policy_and_missing_files(
    mirror: &Mirror,
    tree: &TreeId,
    config: &RepoConfig,
    wanted: Option<BranchPolicy>,
    markup: MarkupDialect,
) -> Result<(BranchPolicy, Option<AdoptionStep>), StepError> {
    let named = config.branches;
    let paths = mirror.files(tree)?;
    let old_settings = mirror.read(tree, RepoConfig::FILE)?;
    if named.zip(wanted).is_some_and(|(named, wanted)| named != wanted) {
        return Err(StepError::in_the_code(messages::OtherBranchPolicy.render()));
    }
    let policy = wanted.or(named).unwrap_or_default();
    let brings_gitflow = policy != named.unwrap_or_default();

    let mut files = Vec::new();
    let mut add = |path: &str, text: String| files.push(NewFile { path: path.into(), text: text.into() });
    match &old_settings {
        None => {
            let detected = config.detect(&paths, &|path| mirror.skim(tree, path)).map_err(StepError::in_the_code)?;
            if let Some(fault) = &detected.broken_manifest {
                let remedy = format!("Mend it, or write `{}` yourself.", RepoConfig::FILE);
                return Err(StepError::in_the_code(format!("{} {remedy}", sentence(fault))));
            }
            let all_quoted = |commands: &[String]| commands.iter().map(|command| quoted(command)).collect();
            let settings = messages::NewSettings {
                policy,
                test: detected.test.as_deref().map(quoted),
                setup: all_quoted(&detected.setup),
                build: all_quoted(&detected.build),
                test_report: all_quoted(config.found_test_report()),
                projects: detected.projects.into_iter().map(|it| it.project.name).collect(),
            };
            add(RepoConfig::FILE, format!("{}\n", settings.render()));
        }
        Some(old) if brings_gitflow => {
            add(RepoConfig::FILE, format!("branch_policy = \"gitflow\"{}{}", line_ending_of(old), without_bom(old)))
        }
        Some(_) => {}
    }
    let (template, sign_of_a_template) = match markup {
        MarkupDialect::Github => (".github/pull_request_template.md", "pull_request_template"),
        MarkupDialect::Gitlab => (".gitlab/merge_request_templates/Default.md", ".gitlab/merge_request_templates/"),
    };
    let has_template = paths.iter().any(|path| path.to_lowercase().contains(sign_of_a_template));
    if !has_template {
        add(template, format!("{}\n", messages::NewPullTemplate.render()));
    }
    if files.is_empty() {
        return Ok((policy, None));
    }
    // The branch is named after what is there, so that nothing more is proposed while its pull request is open.
    let hash = short_hash(format!("{old_settings:?} {has_template}"), 4);
    let branch = format!("{INIT}{hash}{}", if brings_gitflow { GITFLOW_SUFFIX } else { "" });
    Ok((policy, Some(AdoptionStep::Files { branch, files })))
}
