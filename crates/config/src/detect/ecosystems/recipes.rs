//! Projects whose maintainers have written the test command into a Makefile or a justfile.

use super::{Commands, commands, native};
use crate::detect::files::RepoFiles;

const TEST_TARGETS: [&str; 3] = ["test", "tests", "check"];

pub(super) struct Recipe {
    pub target: &'static str,
    /// The lines below the target.
    pub text: String,
}

pub(super) fn make(repo: &RepoFiles) -> Option<Commands> {
    let target = in_the_makefile(repo)?.target;
    if is_a_second_way_to_build(repo) { None } else { commands(&[], &[], format!("make {target}")) }
}

/// A C library may keep a plain Makefile whose `test` runs only a sample, while its CI uses CMake or Meson.
fn is_a_second_way_to_build(repo: &RepoFiles) -> bool {
    let only_the_ci_calls = |tool: &str| {
        let calls_it = |text: String| {
            let lines = text.lines().filter(|line| !line.trim_start().starts_with('#'));
            lines.flat_map(|line| line.split(|c: char| !c.is_alphanumeric())).any(|word| word == tool)
        };
        !makefile(repo).is_some_and(|text| calls_it(text.to_lowercase())) && repo.ci_workflows().any(calls_it)
    };
    (native::cmake(repo).is_some() && only_the_ci_calls("cmake"))
        || (native::meson(repo).is_some() && only_the_ci_calls("meson"))
}

fn makefile(repo: &RepoFiles) -> Option<String> {
    ["GNUmakefile", "makefile", "Makefile"].into_iter().find_map(|name| repo.text(name))
}

pub(super) fn just(repo: &RepoFiles) -> Option<Commands> {
    let justfile = ["justfile", "Justfile", ".justfile"].into_iter().find_map(|name| repo.text(name))?;
    // A recipe's name is followed by its parameters, which have to do without an argument.
    let names_it = |head: &str, target: &str| {
        let mut words = head.trim_start_matches('@').split_whitespace();
        words.next() == Some(target) && words.all(|parameter| parameter.starts_with('*') || parameter.contains('='))
    };
    commands(&[], &[], format!("just {}", recipe_for_the_tests(&justfile, names_it)?.target))
}

pub(super) fn in_the_makefile(repo: &RepoFiles) -> Option<Recipe> {
    recipe_for_the_tests(&makefile(repo)?, |head, target| {
        !head.contains(['=', '#']) && head.split_whitespace().any(|it| it == target)
    })
}

/// `names_it` says whether what stands before a line's colon names a target.
fn recipe_for_the_tests(file: &str, names_it: impl Fn(&str, &str) -> bool) -> Option<Recipe> {
    let is_indented = |line: &&str| line.starts_with(['\t', ' ']);
    TEST_TARGETS.into_iter().find_map(|target| {
        let begins_it = |line: &str| {
            let Some((head, rest)) = line.split_once(':') else { return false };
            !line.starts_with('\t') && !rest.trim_start_matches(':').starts_with('=') && names_it(head, target)
        };
        let mut lines = file.lines().skip_while(|line| !begins_it(line));
        lines.next()?;
        Some(Recipe { target, text: lines.take_while(is_indented).collect::<Vec<_>>().join("\n") })
    })
}
