//! Finds out whether a detected command that names no tests, such as a `make test` that only prints,
//! runs the changed code at all.

use forgecrew_domain::chore::NewFile;
use forgecrew_domain::environment::GATE_SANDBOX;
use forgecrew_domain::ids::CommitId;
use forgecrew_domain::project_commands::BROKEN_CONTENT;
use forgecrew_domain::projects::Projects;
use forgecrew_domain::test_report::MOST_NAMED;
use forgecrew_gates::Change;
use forgecrew_gates::probe::{is_code_under_test, is_source};
use forgecrew_git::TreeEdit;
use forgecrew_sandbox::SandboxError;

use super::SuiteJob;
use crate::engine::StepError;
use crate::engine::sandboxes::requests::Purpose;
use crate::engine::steps::StepContext;

/// The suite's changed source files, if it still passes with nonsense in all of them.
pub(super) async fn files_that_go_unnoticed(
    step: &mut StepContext<'_>,
    intact: &SuiteJob,
    commit: &CommitId,
    change: &Change,
) -> Result<Vec<String>, StepError> {
    let settings = &step.prepared.settings;
    let projects = Projects::new(&settings.projects);
    let is_of_the_suite = |path: &str| match &intact.suite().project {
        Some(project) => projects.owners(path).contains(&project.as_str()),
        None => projects.owners(path).is_empty(),
    };
    let mirror = step.mirror().await?;
    let mut paths: Vec<_> = change.files.iter().map(|file| file.path.clone()).collect();
    paths.retain(|path| is_source(path) && is_code_under_test(path) && is_of_the_suite(path));
    paths.retain(|path| mirror.skim(&change.tree, path).is_some());
    if paths.is_empty() {
        return Ok(paths);
    }

    let broken: Vec<_> = paths.iter().map(|path| NewFile { path: path.clone(), text: BROKEN_CONTENT.into() }).collect();
    let (tree, _) = mirror.edit_tree(&change.tree, &TreeEdit::writing(&broken)?)?;
    let job = SuiteJob::new(step, intact.permit(), intact.suite(), GATE_SANDBOX, Purpose::Test { commit, tree: &tree })
        .await?;
    let has_noticed = match job.run(&[]).await {
        // `setup` has read one of those files.
        Err(SandboxError::Outdated(_)) => true,
        result => !result?.outcome.succeeded(),
    };
    paths.truncate(if has_noticed { 0 } else { MOST_NAMED });
    Ok(paths)
}
