//! .NET projects.

use super::{Commands, commands};
use crate::detect::files::{MAX_SAMPLED_FILES, RepoFiles};
use forgecrew_domain::text::shell_word;

const SIGNS_OF_TESTS: [&str; 5] = ["microsoft.net.test.sdk", "istestproject", "mstest", "nunit", "xunit"];

pub(super) fn detect(repo: &RepoFiles) -> Option<Commands> {
    let has_ending = |path: &str, endings: &[&str]| endings.iter().any(|ending| path.ends_with(ending));
    let has_tests = |path: &&str| {
        // Many repositories name their test packages once, in a file that all projects share.
        let text = repo.text(path).unwrap_or_default().to_lowercase();
        SIGNS_OF_TESTS.iter().any(|sign| text.contains(sign)) || path.to_lowercase().contains("tests.")
    };
    let projects = repo.paths().filter(|path| has_ending(path, &[".csproj", ".fsproj", ".vbproj"]));
    let with_tests: Vec<_> = projects.take(MAX_SAMPLED_FILES).filter(has_tests).collect();
    let at_the_top = |path: &&str| !path.contains('/');
    let solutions = repo.paths().filter(at_the_top).filter(|path| has_ending(path, &[".sln", ".slnx"]));
    // Further solutions are named after the main one, as `App.Samples.sln` is.
    let target = match solutions.min_by_key(|path| path.len()) {
        Some(solution) if !with_tests.is_empty() => solution,
        _ => with_tests.into_iter().find(at_the_top)?,
    };
    let target = shell_word(target);
    commands(&[&format!("dotnet restore {target}")], &[], format!("dotnet test {target} --no-restore"))
}
