//! Picks out, among the files that git ignores in the developer's workspace, those that the change may need.

use super::probe::is_source;
use forgecrew_domain::change::FileChange;

const MAX_NAMED: usize = 20;
/// At the top of a repository, these hold what a build or a test has made. Deeper down they may well be source that a
/// pattern such as `build/` has caught by accident.
const OUTPUT_FOLDERS: &[&str] = &["_build", "build", "coverage", "dist", "htmlcov", "out", "site", "target", "tmp"];
const OUTPUT_ENDINGS: &[&str] = &[".a", ".class", ".d", ".log", ".map", ".node", ".o", ".so"];

/// Keeps the source files among `ignored`, and any other file whose name is in a line that the change adds.
pub fn may_be_needed(mut ignored: Vec<String>, changes: &[FileChange]) -> Vec<String> {
    let is_gitignore = |change: &&FileChange| change.path.ends_with(".gitignore");
    let lines = changes.iter().filter(|change| !is_gitignore(change)).flat_map(FileChange::lines);
    let added: String = lines.filter(|line| line.sign == '+').flat_map(|line| [line.text, "\n"]).collect();
    ignored.retain(|path| {
        let name = path.rsplit('/').next().unwrap_or_default();
        let is_output = path.split_once('/').is_some_and(|(top, _)| OUTPUT_FOLDERS.contains(&top))
            || OUTPUT_ENDINGS.iter().any(|ending| name.ends_with(ending));
        !is_output && (is_source(path) || (name.contains('.') && added.contains(name)))
    });
    ignored.truncate(MAX_NAMED);
    ignored
}

#[cfg(test)]
mod tests {
    use super::*;
    use forgecrew_domain::change::FileStatus;

    #[test]
    fn names_source_and_what_the_change_mentions_but_no_output() {
        let patch =
            "@@ -1 +1 @@\n-open('old.csv')\n+open('data/rates.csv'), log('run.log'), load('dist/a.js')\n".into();
        let change =
            FileChange { path: "a.py".into(), from: None, status: FileStatus::Modified, added: 1, removed: 1, patch };
        let ignored =
            "lib/words.py app/build/steps.py data/rates.csv old.csv other.csv run.log dist/a.js build/lib/a.py";

        let needed = may_be_needed(ignored.split(' ').map(Into::into).collect(), &[change]);

        assert_eq!(needed, ["lib/words.py", "app/build/steps.py", "data/rates.csv"]);
    }
}
