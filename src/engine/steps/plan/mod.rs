//! The IO of a plan: its branch on disk, and the files that it gives a child. Each part can be repeated after a crash.

pub(crate) mod issues;
pub(crate) mod stack;

use forgecrew_config::RepoConfig;
use forgecrew_crew::event::{FixEvent, PlanEvent};
use forgecrew_crew::flows::fix::naming;
use forgecrew_crew::flows::plan::near_duplicates::Compared;
use forgecrew_crew::flows::plan::{PlanQuery, PlanState, messages};
use forgecrew_crew::{Render, Run};
use forgecrew_domain::chore::NewFile;
use forgecrew_domain::decoding::without_bom;
use forgecrew_domain::ids::RepoKey;
use forgecrew_domain::plan::{ACCEPTANCE, Assignment, DOCUMENTS_FOLDER, PlanAction, THREATS, Tooling};
use forgecrew_domain::roles::Agent;
use forgecrew_domain::run::{Base, Prepared};
use forgecrew_domain::text::{Text, line_ending_of};
use forgecrew_git::TreeEdit;
use forgecrew_plumbing::blocking;

use super::{Outcome, StepContext, expected};
use crate::engine::repositories::settings::quoted;
use crate::engine::runtime::logs::new_run_id;
use crate::engine::{Engine, StepError};

pub(super) async fn query(engine: &Engine, run: &Run, query: PlanQuery) -> Result<Outcome, StepError> {
    let repo = &run.start.repo;
    let forge = engine.forges.of(repo)?;
    let plan = expected(run.plan())?;
    let mut events = Vec::new();
    match query {
        // GitLab sends no webhook for a deleted comment.
        PlanQuery::CheckMessages => {
            let comments = forge.comments(&repo.id, run.start.thread).await?;
            let unread = plan.messages.unread.iter().filter_map(|message| message.comment.clone());
            events.push(PlanEvent::MessagesChecked {
                withdrawn: unread.filter(|id| comments.iter().all(|comment| comment.id != *id)).collect(),
            });
        }
        PlanQuery::ReadStories => {
            for story in &plan.ready {
                issues::read(forge, &repo.id, plan, &story.id, &mut events).await?;
            }
            events.push(PlanEvent::StoriesRead);
        }
        PlanQuery::CompareByMeaning(kind) => {
            let prepared = expected(run.prepared.as_ref())?;
            let compared = Compared::new(kind, &plan.artifacts, &prepared.memory.known);
            let vectors = engine.search.vectors_for(run, &compared.texts(), &prepared.settings.budgets).await?;
            let alike = vectors.map(|vectors| compared.by_meaning(&vectors));
            events.push(PlanEvent::ComparedByMeaning { compared: kind, alike });
        }
    }
    Ok(Outcome::of_all(events))
}

pub(super) async fn act(
    engine: &Engine,
    run: &Run,
    prepared: &Prepared,
    action: &PlanAction,
) -> Result<Outcome, StepError> {
    let plan = expected(run.plan())?;
    Ok(match action {
        PlanAction::Confirm { .. } => Outcome::of(PlanEvent::Confirmed),
        PlanAction::Promote { .. } => Outcome::of(PlanEvent::Promoted),
        PlanAction::Execute { .. } => Outcome::of(PlanEvent::Approved {
            trunk: make_a_branch_to_merge_into(engine, run, &prepared.base).await?,
            by_epic: prepared.settings.plan.delivers_by_epic,
        }),
        PlanAction::WriteIssue { item } => Outcome::of_all(issues::write(engine, run, plan, item).await?),
        PlanAction::Start { job } => Outcome::of_all(start_a_child(engine, &run.start.repo, plan, job).await?),
        PlanAction::Integrate { job } => {
            let trunk = expected(run.trunk())?;
            let branch = expected(plan.child(job).and_then(|child| child.news.branch.as_deref()))?;
            integrate(engine, run, trunk, branch).await?;
            Outcome::of(PlanEvent::Integrated { job: job.clone() })
        }
    })
}

/// On disk, that is a branch of the plan's own, whose name is given.
async fn make_a_branch_to_merge_into(engine: &Engine, run: &Run, base: &Base) -> Result<Option<String>, StepError> {
    let repo = &run.start.repo;
    let own_branch = if repo.is_local() { Some(naming::branch(run)) } else { None };
    let is_empty = base.reference.is_empty();
    if own_branch.is_none() && !is_empty {
        return Ok(None);
    }
    let branches = engine.repositories.branches(repo).await?;
    let branch = own_branch.as_ref().unwrap_or(&base.branch);
    match branches.tip(branch).await? {
        Some(_) => {}
        None if is_empty => branches.push_a_first_commit(branch).await?,
        None => branches.push(branch, &branches.required_tip("HEAD").await?, None).await?,
    }
    Ok(own_branch)
}

/// A job starts from its issue and its story as they stand now, and not at all if either has been
/// closed, or it is on hold.
async fn start_a_child(
    engine: &Engine,
    repo: &RepoKey,
    plan: &PlanState,
    job: &str,
) -> Result<Vec<PlanEvent>, StepError> {
    let forge = engine.forges.of(repo)?;
    let mut events = Vec::new();
    if job.starts_with(THREATS) {
        events.push(PlanEvent::HandoffOffered { from: Agent::Architect, to: Agent::Appsec, note: Text::default() });
        events.push(PlanEvent::HandoffAccepted { agent: Agent::Appsec });
    }
    let item = match plan.open_epic() {
        Some(epic) if job.starts_with(ACCEPTANCE) => &epic.job,
        _ => plan.item_of(job),
    };
    if issues::read(forge, &repo.id, plan, item, &mut events).await?.is_some_and(|thread| thread.held) {
        events.push(PlanEvent::IssueHeld { item: item.into(), held: true });
    }
    if let Some(task) = plan.task(job) {
        issues::read(forge, &repo.id, plan, &task.story, &mut events).await?;
    }
    if !events
        .iter()
        .any(|event| matches!(event, PlanEvent::IssueToggled { open: false, .. } | PlanEvent::IssueHeld { .. }))
    {
        events.push(PlanEvent::ChildStarted { job: job.into(), run: new_run_id() });
    }
    Ok(events)
}

async fn integrate(engine: &Engine, run: &Run, trunk: &str, branch: &str) -> Result<(), StepError> {
    let branches = engine.repositories.branches(&run.start.repo).await?;
    let deleted = |name: &str| StepError::in_the_code(format!("The branch `{name}` has been deleted."));
    let tip = branches.tip(trunk).await?.ok_or_else(|| deleted(trunk))?;
    let work = branches.tip(branch).await?.ok_or_else(|| deleted(branch))?;
    if branches.mirror.is_within(&tip, &work)? {
        return branches.push(trunk, &work, Some(&tip)).await;
    }
    if branches.mirror.is_within(&work, &tip)? {
        return Ok(());
    }
    let merged = branches.mirror.merge(&tip, &work, [trunk, branch])?;
    if !merged.conflicts.is_empty() {
        return Err(StepError::in_the_code(
            messages::NotIntegrated { trunk, branch, paths: &merged.conflicts }.render_in(run.locale()),
        ));
    }
    let commit = branches.commit(&merged.tree, &[tip.clone(), work], &format!("Merge {branch}"))?;
    branches.push(trunk, &commit, Some(&tip)).await
}

/// Puts the files that a plan gave on the base, or on top of the stack that the run publishes.
pub(super) async fn seed(step: &mut StepContext<'_>, assignment: &Assignment) -> Result<Outcome, StepError> {
    let mirror = step.mirror().await?;
    let base = step.run.stack_to_publish().map_or_else(|| step.prepared.base.tree.clone(), |stack| stack.top().tree);
    let mut files = assignment.files.clone();
    for file in &mut files {
        // Each of the crew's documents names forgecrew. One that does not is a person's, and stays.
        if let Some((DOCUMENTS_FOLDER, name)) = file.path.rsplit_once('/')
            && mirror.skim(&base, &file.path).is_some_and(|text| !text.contains("forgecrew"))
        {
            file.path = format!("{DOCUMENTS_FOLDER}/crew-{name}");
        }
    }
    if let Some(tooling) = &assignment.tooling
        && assignment.scaffolds()
    {
        let old = mirror.read_to_edit(&base, RepoConfig::FILE)?.unwrap_or_default();
        files.push(NewFile {
            path: RepoConfig::FILE.into(),
            text: with_tooling(&old, tooling, assignment.has_egress).into(),
        });
    }
    let (tree, pack) = blocking(move || mirror.edit_tree(&base, &TreeEdit::writing(&files)?)).await?;
    Ok(Outcome::of(FixEvent::Seeded { tree }).with_packs(vec![pack]))
}

/// Adds what the settings lack, and leaves what they have.
fn with_tooling(old: &str, tooling: &Tooling, has_egress: bool) -> String {
    let old = without_bom(old);
    let with_plain_line_endings = old.replace("\r\n", "\n");
    let settings = messages::SettingsWithTooling {
        old: with_plain_line_endings.trim(),
        has: old.parse::<toml::Table>().unwrap_or_default().keys().cloned().collect(),
        test: quoted(&tooling.test),
        setup: tooling.setup.iter().map(|command| quoted(command)).collect(),
        image: tooling.image.as_deref().map(quoted),
        tooling,
        has_egress,
    };
    format!("{}\n", settings.render()).replace('\n', line_ending_of(old))
}

#[cfg(test)]
mod tests {
    use super::*;
    use forgecrew_domain::environment::Resources;

    #[test]
    fn the_scaffold_adds_to_the_settings_and_overwrites_none() {
        let tooling = Tooling {
            test: "sh -c \"make test\"\n# x".into(),
            setup: vec!["pip install -e .".into()],
            image: Some("python:3.12-slim".into()),
            resources: Some(Resources { millicpus: 1500, memory_mib: 768, ..Resources::default() }),
            has_containers: true,
        };
        let read = |old: &str| RepoConfig::parse(&with_tooling(old, &tooling, true), "config").unwrap();
        let new = read("");
        let environment = "[environment]\nnetwork = 'egress'\ncpus = 1.5\nmemory_mib = 768";
        assert_eq!((new.test.as_deref(), new.image.as_deref()), (Some(&*tooling.test), tooling.image.as_deref()));
        assert_eq!(new.environment, RepoConfig::parse(environment, "config").unwrap().environment);

        let kept = read(
            "\u{feff}image = 'own:1'\r\nsetup = []\r\n[environment]\r\ncpus = 4\r\n[permissions]\r\ndeny = ['curl']",
        );
        assert_eq!((kept.test, kept.setup, kept.image), (new.test, Some(Vec::new()), Some("own:1".into())));
        assert_eq!(kept.rules.deny, ["curl"]);
        assert_ne!(kept.environment, new.environment);
    }
}
