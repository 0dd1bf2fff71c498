//! Runs the repository's formatters on the developer's work. They run in a fresh checkout, from which only the files that
//! the developer has changed are taken, so that a formatter of whole folders adds nothing to the change.

use std::path::Path;

use serde_json::json;

use super::gating::Gating;
use super::site_request::Purpose;
use super::tasks::Outcome;
use super::{StepError, blocking};
use forgecrew_domain::action::Exit;
use forgecrew_domain::event::{Event};
use forgecrew_domain::roles::Agent;
use forgecrew_domain::ids::TreeId;
use forgecrew_domain::policy::Permit;
use forgecrew_domain::projects::{Formatted, Formatter};
use forgecrew_git::{Entry, Mode, TreeEdit};
use forgecrew_sandbox::workspace::Content;

const OUTPUT_BYTES: usize = 2000;

impl Gating<'_> {
    pub async fn format(self, formatters: &[Formatter], tree: &TreeId, permit: &Permit) -> Result<Outcome, StepError> {
        let Self { engine, run, prepared, sites } = self;
        let mirror = engine.mirror(run, prepared, sites).await?;
        let start = run.follow.round.as_ref().map_or(&prepared.base.tree, |round| &round.start);
        let (source, trees) = (mirror.clone(), [start.clone(), tree.clone()]);
        let [before, after] = blocking(move || trees.map(|tree| source.entries(&tree))).await;
        let (before, mut after) = (before?, after?);
        after.retain(|path, entry| {
            before.get(path) != Some(entry) && matches!(entry.mode, Mode::File | Mode::Executable)
        });
        let changed: Vec<String> = after.keys().filter_map(|path| path.to_str()).map(Into::into).collect();
        let due: Vec<_> =
            formatters.iter().map(|it| (it, it.concerns(&changed))).filter(|(_, files)| !files.is_empty()).collect();
        if due.is_empty() {
            return Ok(Event::Formatted(Formatted { tree: tree.clone(), paths: Vec::new(), failure: None }).into());
        }

        let (site, mut failures) =
            (engine.open_gate_site(run, prepared, sites, Purpose::Format(tree), None).await?, Vec::new());
        let mut cut_short = Vec::new();
        for (formatter, files) in due {
            let outcome = site.exec_formatter(permit, formatter, &files, OUTPUT_BYTES).await?;
            if outcome.as_ref().is_some_and(|it| !matches!(it.exit, Exit::Code(..128))) {
                cut_short.extend(files.clone());
            }
            if !formatter.optional && outcome.as_ref().is_none_or(|it| !it.succeeded()) {
                let facts = json!({ "command": formatter.command, "outcome": outcome });
                failures.push((run.locale().render("gates#format_failed", facts), files));
            }
        }

        let (mut edit, mut paths) = (TreeEdit::default(), Vec::new());
        // One that was cut short may have left a file half written.
        for path in changed.into_iter().filter(|path| !cut_short.contains(path)) {
            let old = after[Path::new(&path)];
            // A file that is gone, or too large to read, stays as the developer left it.
            if let Ok(Content::File(content)) = site.workspace().read(&path).await
                && let new = Entry::hash(old.mode, &content)?
                && new != old
            {
                edit.entries.push((path.clone().into(), Some(new)));
                edit.blobs.push(content);
                paths.push(path);
            }
        }
        site.workspace().check()?;
        // Many fail in order to say that they have changed something.
        let failure =
            failures.into_iter().find(|(_, files)| !files.iter().any(|it| paths.contains(it))).map(|(text, _)| text);
        if paths.is_empty() {
            return Ok(Event::Formatted(Formatted { tree: tree.clone(), paths, failure }).into());
        }

        if let Some(work) = sites.of(Agent::Developer, run).map(|site| site.workspace()) {
            for (path, content) in paths.iter().zip(&edit.blobs) {
                work.write(path, content.clone()).await?;
            }
            work.checkpoint().await?;
        }
        let old = tree.clone();
        let (tree, pack) = blocking(move || mirror.edit_tree(&old, &edit)).await?;
        let formatted = Formatted { tree: tree.clone(), paths, failure };
        Ok(Outcome { events: vec![Event::Checkpointed { tree }, Event::Formatted(formatted)], packs: vec![pack] })
    }
}
