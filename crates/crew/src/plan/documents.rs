//! A plan's documents. They are made from its log alone, and nothing reads them back.

use super::view;
use crate::Run;
use crate::naming::slug;
use forgecrew_domain::chore::NewFile;

const FILLERS: &str = "a an and for i my of our that the to want we with";

/// One of its own, so that no plan overwrites another's documents, or a person's.
pub fn folder(run: &Run) -> String {
    let start = &run.start;
    let number = if start.repo.is_local() { start.run.to_string() } else { start.thread.number().to_string() };
    let is_filler = |word: &&str| FILLERS.split(' ').any(|filler| word.eq_ignore_ascii_case(filler));
    let words: Vec<_> = start.task.title.split_whitespace().filter(|word| !is_filler(word)).collect();
    format!("docs/plans/{}", [vec![number], slug(&words.join(" "))].concat().join("-"))
}

pub fn all(run: &Run) -> Vec<NewFile> {
    let (artifacts, facts, folder) = (&run.plan.artifacts, view::of(run), folder(run));
    let has_decisions = artifacts.architecture().is_some_and(|it| !it.decisions.is_empty())
        || artifacts.rfcs().is_some()
        || run.plan.all_decisions().next().is_some();
    let files = [
        ("brief.md", "comments/documents#brief", artifacts.brief().is_some()),
        ("rules.md", "comments/documents#rules", artifacts.brief().is_some()),
        ("architecture.md", "comments/documents#architecture", artifacts.architecture().is_some()),
        ("decisions.md", "comments/documents#decisions", has_decisions),
        ("threats.md", "comments/documents#threats", artifacts.threats().is_some()),
        ("prototype.html", "pages/prototype", artifacts.prototype().is_some()),
    ];
    let file = |(name, template, _)| NewFile {
        path: format!("{folder}/{name}"),
        text: format!("{}\n", run.locale().render(template, &facts)).into(),
    };
    files.into_iter().filter(|(.., is_there)| *is_there).map(file).collect()
}
