//! What a run's branch, commit and pull request are named from.

use super::Run;
use forgecrew_domain::branches::HOTFIX;
use forgecrew_domain::change::FileChange;
use forgecrew_domain::ids::ThreadId;
use forgecrew_domain::plan::{DOCUMENTS, FOUNDATION, INFRASTRUCTURE};
use forgecrew_domain::projects::Projects;
use forgecrew_domain::run::RunKind;
use forgecrew_domain::style::Naming;

/// The scope is the project that `files` are in, if that is one.
pub fn naming<'a>(run: &'a Run, title: &'a str, files: &[FileChange]) -> Naming<'a> {
    let start = &run.start;
    let kind = match start.assignment.as_ref().map(|it| it.job.as_str()) {
        _ if run.follow.round.as_ref().is_some_and(|round| round.merging.is_some()) => "chore",
        Some(DOCUMENTS) => "docs",
        Some(FOUNDATION | INFRASTRUCTURE) => "build",
        Some(_) => "feat",
        None if start.kind == RunKind::Plan => "feat",
        None if start.kind == RunKind::Fix => "fix",
        None => "chore",
    };
    let projects = Projects::new(run.prepared.as_ref().map_or(&[], |it| &it.settings.projects));
    let mut owners: Vec<_> = files.iter().flat_map(|file| projects.owners(&file.path)).collect();
    owners.dedup();
    let issue = matches!(start.thread, ThreadId::Issue(_) if !start.repo.is_local()).then(|| start.thread.number());
    Naming { title, kind, scope: if let [only] = owners[..] { only } else { "" }, issue, run: start.run.as_str() }
}

/// Unless the repository has a pattern: `crew/`, the issue's number, the first words of its title, and the run's id.
/// A confidential title is left out.
pub fn branch(run: &Run) -> String {
    match run.follow.branches_left {
        0 => first_branch(run),
        left => format!("{}-{}", first_branch(run), left + 1),
    }
}

fn first_branch(run: &Run) -> String {
    let start = &run.start;
    let words = if run.confidential { Vec::new() } else { slug(&start.task.title) };
    let (title, files) = run.candidate.as_ref().map_or(("", &[][..]), |it| (&it.title, &it.files));
    let styled =
        run.prepared.as_ref().and_then(|it| it.settings.style.branch(naming(run, title, files), &words.join("-")));
    if let Some(name) = styled {
        return format!("{}{name}", if start.task.hotfix { "hotfix/" } else { "" });
    }
    let number = (!start.repo.is_local()).then(|| start.thread.number().to_string());
    let parts: Vec<_> = number.into_iter().chain(words).chain([start.run.to_string()]).collect();
    format!("{}{}", if start.task.hotfix { HOTFIX } else { "crew/" }, parts.join("-"))
}

/// The first words of a title, as they can stand in a name.
pub fn slug(title: &str) -> Vec<String> {
    let title = title.to_ascii_lowercase().replace(['\'', '’'], "");
    let words = title.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| (1..=16).contains(&word.len()));
    words.take(4).map(Into::into).collect()
}
