//! Runs the repository's formatters on the developer's work. They run in a fresh checkout, from which only the files
//! that the developer has changed are taken, so that a formatter of whole folders adds nothing to the change.

use std::collections::BTreeMap;

use forgecrew_crew::Render;
use forgecrew_crew::event::ChangeEvent;
use forgecrew_crew::flows::fix::messages;
use forgecrew_domain::action::Exit;
use forgecrew_domain::ids::TreeId;
use forgecrew_domain::policy::Permit;
use forgecrew_domain::projects::{Formatted, Formatter};
use forgecrew_domain::roles::Agent;
use forgecrew_git::{Entry, Mirror, Mode, TreeEdit};
use forgecrew_plumbing::blocking;
use forgecrew_sandbox::workspace::Content;

use crate::engine::StepError;
use crate::engine::sandboxes::requests::{Purpose, open_for_a_gate};
use crate::engine::steps::{Outcome, StepContext};

const OUTPUT_BYTES: usize = 2000;

pub(crate) async fn format(
    step: &mut StepContext<'_>,
    formatters: &[Formatter],
    tree: &TreeId,
    permit: &Permit,
) -> Result<Outcome, StepError> {
    let run = step.run;
    let mirror = step.mirror().await?;
    let start = run.round().map_or(&step.prepared.base.tree, |round| &round.start);
    let changed = changed_files(mirror.clone(), start.clone(), tree.clone()).await?;
    let changed_paths: Vec<_> = changed.keys().cloned().collect();
    let mut due: Vec<_> = formatters.iter().map(|formatter| (formatter, formatter.concerns(&changed_paths))).collect();
    due.retain(|(_, files)| !files.is_empty());
    if due.is_empty() {
        return Ok(Outcome::of(ChangeEvent::Formatted(Formatted {
            tree: tree.clone(),
            paths: Vec::new(),
            failure: None,
        })));
    }

    let workspace = open_for_a_gate(step, Purpose::Format(tree)).await?;
    let mut failures = Vec::new();
    // A formatter that was cut short may have left these half written.
    let mut unreliable = Vec::new();
    for (formatter, files) in due {
        let outcome = workspace.exec_formatter(permit, formatter, &files, OUTPUT_BYTES).await?;
        if outcome.as_ref().is_some_and(|outcome| !matches!(outcome.exit, Exit::Code(..128))) {
            unreliable.extend(files.clone());
        }
        if !formatter.optional && outcome.as_ref().is_none_or(|outcome| !outcome.succeeded()) {
            let failure = messages::FormatterFailed { command: &formatter.command, outcome: outcome.as_ref() };
            failures.push((failure.render_in(run.locale()), files));
        }
    }

    let mut edit = TreeEdit::default();
    let mut paths = Vec::new();
    for (path, old) in changed.into_iter().filter(|(path, _)| !unreliable.contains(path)) {
        // A file that is gone, or too large to read, stays as the developer left it.
        if let Ok(Content::File(content)) = workspace.workspace().read(&path).await
            && let new = Entry::hash(old.mode, &content)?
            && new != old
        {
            edit.entries.push((path.clone().into(), Some(new)));
            edit.blobs.push(content);
            paths.push(path);
        }
    }
    workspace.workspace().check()?;
    // Many formatters fail in order to say that they have changed something.
    let failure =
        failures.into_iter().find(|(_, files)| !files.iter().any(|file| paths.contains(file))).map(|(text, _)| text);
    if paths.is_empty() {
        return Ok(Outcome::of(ChangeEvent::Formatted(Formatted { tree: tree.clone(), paths, failure })));
    }

    if let Some(developers) = step.workspaces.of(Agent::Developer, run) {
        for (path, content) in paths.iter().zip(&edit.blobs) {
            developers.workspace().write(path, content.clone()).await?;
        }
        developers.workspace().checkpoint().await?;
    }
    let unformatted = tree.clone();
    let (tree, pack) = blocking(move || mirror.edit_tree(&unformatted, &edit)).await?;
    let formatted = ChangeEvent::Formatted(Formatted { tree: tree.clone(), paths, failure });
    Ok(Outcome::of(ChangeEvent::Checkpointed { tree }).and(formatted).with_packs(vec![pack]))
}

/// The plain files that `tree` has, and that `start` lacks or has in another form.
async fn changed_files(mirror: Mirror, start: TreeId, tree: TreeId) -> Result<BTreeMap<String, Entry>, StepError> {
    blocking(move || {
        let before = mirror.entries(&start)?;
        let mut after = mirror.entries(&tree)?;
        after.retain(|path, entry| {
            before.get(path) != Some(entry) && matches!(entry.mode, Mode::File | Mode::Executable)
        });
        Ok(after.into_iter().filter_map(|(path, entry)| Some((path.to_str()?.to_owned(), entry))).collect())
    })
    .await
}
