//! Projects whose maintainers have written the test command into a Makefile or a justfile.

use super::{Commands, commands};
use crate::detect::files::RepoFiles;

const TEST_TARGETS: [&str; 3] = ["test", "tests", "check"];

pub(super) struct Recipe {
    pub target: &'static str,
    /// The lines below the target.
    pub text: String,
}

pub(super) fn make(repo: &RepoFiles) -> Option<Commands> {
    commands(&[], &[], format!("make {}", in_the_makefile(repo)?.target))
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
    let makefile = ["GNUmakefile", "makefile", "Makefile"].into_iter().find_map(|name| repo.text(name))?;
    recipe_for_the_tests(&makefile, |head, target| {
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
