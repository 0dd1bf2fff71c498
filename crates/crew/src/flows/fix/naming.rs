//! What a run's branch, commit and pull request are named from.

use forgecrew_domain::branches::HOTFIX;
use forgecrew_domain::change::FileChange;
use forgecrew_domain::ids::ThreadId;
use forgecrew_domain::plan::{ACCEPTANCE, DOCUMENTS, FOUNDATION, INFRASTRUCTURE, REPAIR};
use forgecrew_domain::projects::Projects;
use forgecrew_domain::run::RunKind;
use forgecrew_domain::style::Naming;

use crate::Run;

/// The scope is the project that `files` are in, if that is one.
pub fn naming<'a>(run: &'a Run, title: &'a str, files: &[FileChange]) -> Naming<'a> {
    let start = &run.start;
    let settings = run.prepared.as_ref().map(|prepared| &prepared.settings).filter(|it| it.is_a_monorepo());
    let projects = Projects::new(settings.map_or(&[], |settings| &settings.projects));
    let mut owners: Vec<_> = files.iter().flat_map(|file| projects.owners(&file.path)).collect();
    owners.dedup();
    let scope = if let [only] = owners[..] { only } else { "" };
    let issue = match start.thread {
        ThreadId::Issue(number) if !start.repo.is_local() => Some(number),
        _ => None,
    };
    Naming { title, kind: conventional_type(run), scope, issue, run: start.run.as_str() }
}

/// The type that Conventional Commits would give its work.
fn conventional_type(run: &Run) -> &'static str {
    if run.round().is_some_and(|round| round.merging.is_some()) {
        return "chore";
    }
    match (run.start.assignment.as_ref().map(|assignment| assignment.job.as_str()), run.start.kind) {
        (Some(DOCUMENTS), _) => "docs",
        (Some(FOUNDATION | INFRASTRUCTURE), _) => "build",
        (Some(job), _) if job.starts_with(ACCEPTANCE) => "test",
        (Some(job), _) if job.starts_with(REPAIR) => "fix",
        (Some(_), _) | (None, RunKind::Plan) => "feat",
        (None, RunKind::Fix) => "fix",
        (None, _) => "chore",
    }
}

/// Unless the repository has a pattern: `crew/`, the issue's number, the first words of its title, and the run's id.
/// A confidential title is left out.
pub fn branch(run: &Run) -> String {
    match run.fix().map_or(0, |fix| fix.pull_request.branches_left) {
        0 => first_branch(run),
        left => format!("{}-{}", first_branch(run), left + 1),
    }
}

fn first_branch(run: &Run) -> String {
    let start = &run.start;
    let words = if run.confidential { Vec::new() } else { slug(&start.task.title) };
    let (title, files) = run.candidate().map_or(("", &[][..]), |candidate| (&candidate.title, &candidate.files));
    if let Some(prepared) = &run.prepared
        && let Some(name) = prepared.settings.style.branch(naming(run, title, files), &words.join("-"))
    {
        return format!("{}{name}", if start.task.hotfix { "hotfix/" } else { "" });
    }
    let mut parts = Vec::new();
    if !start.repo.is_local() {
        parts.push(start.thread.number().to_string());
    }
    parts.extend(words);
    parts.push(start.run.to_string());
    format!("{}{}", if start.task.hotfix { HOTFIX } else { "crew/" }, parts.join("-"))
}

/// The first words of a title, as they can stand in a name.
fn slug(title: &str) -> Vec<String> {
    let title = title.to_ascii_lowercase().replace(['\'', '’'], "");
    let words = title.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| (1..=16).contains(&word.len()));
    words.take(4).map(Into::into).collect()
}
