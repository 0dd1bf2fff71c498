//! Opens the pull requests between permanent branches. That can be repeated after a crash.

use serde_json::json;

use super::merging::{TITLE_BYTES, report};
use super::{Engine, StepError, blocking};
use forgecrew_crew::Run;
use forgecrew_domain::event::Event;
use forgecrew_domain::ids::RepoKey;
use forgecrew_domain::outgoing;
use forgecrew_domain::text::headline;
use forgecrew_forge::NewPull;

impl Engine {
    /// The titles of the commits that `target` lacks, merges aside. `None` if merging `source` would change no file.
    pub(super) async fn ahead(
        &self,
        repo: &RepoKey,
        source: &str,
        target: &str,
    ) -> Result<Option<Vec<String>>, StepError> {
        let (mirror, remote) = (self.open_mirror(repo).await?, self.forge(repo)?.remote(&repo.id).await?);
        let (source, target) = (source.to_owned(), target.to_owned());
        blocking(move || {
            let [from, to] = [&source, &target]
                .map(|branch| mirror.fetch_branch(&remote, branch)?.ok_or_else(|| StepError::no_branch(branch)));
            let (from, to) = (from?, to?);
            let span = mirror.span(&to, &from)?.ok_or_else(|| StepError::unrelated(&target))?;
            let mut titles = Vec::new();
            for commit in &span.history.commits {
                if mirror.parents(commit)?.len() == 1 {
                    titles.push(headline(&mirror.message(commit)?, 100));
                }
            }
            Ok((mirror.tree_of(&span.base)? != mirror.tree_of(&from)?).then_some(titles))
        })
        .await
    }

    pub(super) async fn propose(
        &self,
        run: &Run,
        source: &str,
        targets: &[String],
        is_promotion: bool,
    ) -> Result<Event, StepError> {
        let (repo, forge, mut results) = (&run.start.repo, self.forge(&run.start.repo)?, Vec::new());
        for target in targets {
            let mut pull = forge.pull_between(&repo.id, source, target).await?;
            if pull.is_none()
                && let Some(titles) = self.ahead(repo, source, target).await?
            {
                let facts = json!({
                    "source": source, "target": target, "is_promotion": is_promotion, "titles": titles, "by": run.start.requester.login,
                });
                let title = if is_promotion {
                    format!("Promote {source} to {target}")
                } else {
                    format!("Merge {source} back into {target}")
                };
                let new = NewPull {
                    branch: source.into(),
                    base: target.clone(),
                    title: self.line(&title, TITLE_BYTES),
                    body: outgoing::prepare(
                        &run.locale().render("comments/upkeep#proposal", facts),
                        &self.markdown(forge),
                    ),
                    draft: false,
                    keeps_branch: true,
                };
                pull = Some(forge.open_pull(&repo.id, &new).await?);
            }
            results.push(json!({ "target": target, "number": pull.map(|pull| pull.number) }));
        }
        Ok(report(run, "proposed", json!({ "source": source, "is_promotion": is_promotion, "results": results }), true))
    }
}
