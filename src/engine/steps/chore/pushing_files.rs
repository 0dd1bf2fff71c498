//! Pushes a branch with a few files that no agent has written, and that a person has seen on a card.

use forgecrew_config::RepoConfig;
use forgecrew_crew::Run;
use forgecrew_crew::flows::fix::naming;
use forgecrew_domain::chore::NewFile;
use forgecrew_domain::ids::CommitId;
use forgecrew_domain::run::Base;
use forgecrew_git::TreeEdit;

use crate::engine::repositories::branches::Branches;
use crate::engine::repositories::signing::{Author, signed_copy, signer_of};
use crate::engine::runtime::logs::start_time_of;
use crate::engine::steps::receipts::store_receipt;
use crate::engine::{Engine, StepError};

pub(crate) async fn push_files(
    engine: &Engine,
    run: &Run,
    branches: &Branches,
    branch: &str,
    files: &[NewFile],
    default_tip: CommitId,
    title: &str,
) -> Result<(), StepError> {
    let mirror = &branches.mirror;
    let existing = branches.tip(branch).await?;
    let fork_point = existing.as_ref().map(|tip| mirror.span(&default_tip, tip)).transpose()?.flatten();
    let parent = fork_point.map_or(default_tip, |span| span.base);
    let base = Base { branch: branch.into(), reference: String::new(), tree: mirror.tree_of(&parent)?, commit: parent };
    let (tree, _) = mirror.edit_tree(&base.tree, &TreeEdit::writing(files)?)?;
    if let Some(tip) = existing {
        if mirror.tree_of(&tip)? != tree {
            return Err(StepError::in_the_code(format!("The branch `{branch}` has other changes. Delete it.")));
        }
        return Ok(());
    }

    let RepoConfig { style, receipts, .. } = engine.repositories.settings_in(&run.start.repo, mirror, &tree).await?;
    let mut message = style.subject(naming::naming(run, title, &[]));
    if style.sign_off {
        message.push_str(&format!("\n\nSigned-off-by: {}", branches.author.in_a_trailer()));
    }
    // With the run's own date, a second try makes the same commit, and so finds its receipt there.
    let author = Author { at: Some(start_time_of(&engine.store, &run.start.run).await?), ..branches.author.clone() };
    let mut commit = author.commit(mirror, &tree, std::slice::from_ref(&base.commit), &message)?;
    if let Some(signer) = signer_of(&engine.config, engine.forges.of(&run.start.repo)?) {
        commit = signed_copy(&engine.repositories, signer, run, mirror, &commit).await?;
    }
    if receipts && let Some(failure) = store_receipt(engine, run, mirror.clone(), &base, &commit).await? {
        tracing::warn!(run = %run.start.run, "its commit has no receipt: {failure}");
    }
    branches.push(branch, &commit, None).await
}
