//! Opens the pull requests between permanent branches.

use forgecrew_crew::event::ChoreEvent;
use forgecrew_crew::flows::chore::messages;
use forgecrew_crew::{Render, Run};
use forgecrew_forge::NewPull;

use crate::engine::outbound::envelopes;
use crate::engine::{Engine, StepError};

pub(super) async fn propose(
    engine: &Engine,
    run: &Run,
    source: &str,
    targets: &[String],
    is_promotion: bool,
) -> Result<ChoreEvent, StepError> {
    let repo = &run.start.repo;
    let forge = engine.forges.of(repo)?;
    let branches = engine.repositories.branches(repo).await?;
    let mut results = Vec::new();
    for target in targets {
        let mut pull = forge.pull_between(&repo.id, source, target).await?;
        if pull.is_none()
            && let Some(titles) = branches.titles_ahead(source, target).await?
        {
            let title = if is_promotion {
                format!("Promote {source} to {target}")
            } else {
                format!("Merge {source} back into {target}")
            };
            let description =
                messages::ProposalDescription { source, target, is_promotion, titles, by: &run.start.requester.login };
            let new = NewPull {
                branch: source.into(),
                base: target.clone(),
                title: envelopes::title(&engine.scrubber, &title),
                body: envelopes::description(&engine.scrubber, forge, &description.render_in(run.locale())),
                draft: false,
                keeps_branch: true,
            };
            pull = Some(forge.open_pull(&repo.id, &new).await?);
        }
        results.push(messages::ProposedTo { target, number: pull.map(|pull| pull.number) });
    }
    let report = messages::Proposed { source, is_promotion, results, pull_sign: run.start.markup.pull_sign() };
    Ok(ChoreEvent::Reported { text: report.render_in(run.locale()), is_whole: true })
}
