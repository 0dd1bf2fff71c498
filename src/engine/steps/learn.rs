//! Opens the pull request that adds a line to an agent's instructions.
//! It looks before each write, so it can be repeated after a crash.

use forgecrew_crew::event::ChoreEvent;
use forgecrew_crew::flows::fix::naming;
use forgecrew_crew::flows::learn::messages;
use forgecrew_crew::run::view::RunView;
use forgecrew_crew::{Render, Run};
use forgecrew_domain::branches::LEARN;
use forgecrew_domain::chore::NewFile;
use forgecrew_domain::ids::CommitId;
use forgecrew_domain::learning::{Proposal, guidance_file};
use forgecrew_domain::text::line_ending_of;
use forgecrew_forge::NewPull;
use forgecrew_git::Mirror;

use super::chore::pushing_files::push_files;
use super::expected;
use super::prepare::instructions::reader_of;
use crate::engine::outbound::envelopes;
use crate::engine::repositories::branches::wait_until_known;
use crate::engine::{Engine, StepError};

pub(super) async fn propose_the_instruction(
    engine: &Engine,
    run: &Run,
    proposal: &Proposal,
) -> Result<ChoreEvent, StepError> {
    let repo = &run.start.repo;
    let prepared = expected(run.prepared.as_ref())?;
    let default_branch = &prepared.trusted.branch;
    let forge = engine.forges.of(repo)?;
    let branch = format!("{LEARN}{}", run.start.run);
    let title = envelopes::title(&engine.scrubber, &messages::InstructionTitle(proposal).render_in(run.locale()));

    let pull = match forge.find_pull(&repo.id, &branch).await? {
        Some(pull) => pull,
        None => {
            let branches = engine.repositories.branches(repo).await?;
            if branches.tip(&branch).await?.is_none() {
                let tip = branches.required_tip(default_branch).await?;
                let file = with_the_new_line(&branches.mirror, &tip, proposal)?;
                push_files(engine, run, &branches, &branch, &[file], tip, title.as_str()).await?;
            }
            wait_until_known(forge, repo, &branch).await?;
            let description = messages::InstructionDescription { run: RunView::of(run), by: &run.decider().login }
                .render_in(run.locale());
            let new = NewPull {
                branch: branch.clone(),
                base: default_branch.clone(),
                title: envelopes::title(
                    &engine.scrubber,
                    &prepared.settings.style.title(naming::naming(run, title.as_str(), &[])),
                ),
                body: envelopes::description(&engine.scrubber, forge, &description),
                draft: false,
                keeps_branch: false,
            };
            forge.open_pull(&repo.id, &new).await?
        }
    };
    let opened = messages::InstructionOpened {
        branch: &branch,
        number: pull.number,
        local: repo.is_local(),
        pull_sign: run.start.markup.pull_sign(),
    };
    Ok(ChoreEvent::Reported { text: opened.render_in(run.locale()), is_whole: true })
}

fn with_the_new_line(mirror: &Mirror, commit: &CommitId, proposal: &Proposal) -> Result<NewFile, StepError> {
    let tree = mirror.tree_of(commit)?;
    let existing = mirror.files(&tree)?.into_iter().find(|path| reader_of(path) == Some(proposal.agent));
    let path = existing.unwrap_or_else(|| guidance_file(proposal.agent.name()));
    let mut text = mirror.read_to_edit(&tree, &path).map_err(StepError::in_the_code)?.unwrap_or_default();
    let line_ending = line_ending_of(&text);
    if !text.is_empty() && !text.ends_with('\n') {
        text.push_str(line_ending);
    }
    Ok(NewFile { path, text: format!("{text}- {}{line_ending}", proposal.instruction).into() })
}
