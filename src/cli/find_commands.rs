//! Offers the setup engineer's search to whoever runs `doctor --repo` or `init`.
//! It costs money, so it never starts unasked.

use anyhow::Result;

use super::session::Session;
use super::{Exit, Installation, prompt, tell};
use forgecrew_domain::ids::RepoKey;
use forgecrew_domain::run::{Overrides, RunKind};
use forgecrew_domain::sandbox_kind::SandboxKind;

/// `None` if there was no search. `trouble` says what is wrong with the commands that were detected.
pub(super) async fn offer_a_search(
    installation: &mut Installation,
    repo: &RepoKey,
    trouble: &str,
    sandbox: Option<SandboxKind>,
    is_asked_for: bool,
) -> Result<Option<Exit>> {
    installation.load_stored_keys(&installation.store().await?).await?;
    if !is_asked_for {
        if !prompt::has_a_person() || !installation.models().is_configured() {
            tell(
                "\nWith --agent, an agent reads the CI workflows and tries commands until the tests run. That needs a model.",
            );
            return Ok(None);
        }
        if !prompt::agrees("\nHave an agent find the commands that run the tests? That calls a model.").await? {
            return Ok(None);
        }
    }
    tell("");
    let session = Session::open(installation, installation.models()).await?;
    let overrides = Overrides { sandbox, ..Overrides::default() };
    let mut start = Session::describe(repo.clone(), RunKind::FindCommands, None, trouble, overrides)?;
    start.task.title = "Find out how the tests are run".into();
    let run = session.follow(&session.begin(start).await?).await?;
    Ok(Some(session.report(&run, false).await?))
}
