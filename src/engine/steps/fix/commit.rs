//! Makes the commit of the developer's work.

use forgecrew_crew::event::ChangeEvent;
use forgecrew_crew::flows::fix::{messages, naming};
use forgecrew_crew::{NewCommit, Render};
use forgecrew_domain::commit_message;
use forgecrew_domain::outgoing;
use forgecrew_domain::outgoing::{Envelope, Form};
use forgecrew_gates::ignored;
use forgecrew_plumbing::blocking;

use crate::engine::StepError;
use crate::engine::steps::{Outcome, StepContext};

const COMMIT_MESSAGE_BYTES: usize = 8000;

pub(crate) async fn commit_the_work(step: &mut StepContext<'_>, new: NewCommit) -> Result<Outcome, StepError> {
    let StepContext { engine, run, prepared, .. } = *step;
    let NewCommit { title, summary, tree, parents, round_start } = new;
    let mirror = step.mirror().await?;
    let author = engine.repositories.author(&run.start.repo).await?;
    let files = step.changes_in(&tree).await?;

    let style = &prepared.settings.style;
    let message = messages::CommitMessage {
        title: style.subject(naming::naming(run, &title, &files)),
        summary: commit_message::body_of(&summary),
    };
    let bot = author.in_a_trailer();
    let envelope = Envelope {
        co_authors: run.start.co_author.as_slice(),
        sign_off: if style.sign_off { Some(&bot) } else { None },
        ..Envelope::new(Form::Plain, COMMIT_MESSAGE_BYTES, &engine.scrubber)
    };
    let message = outgoing::prepare(&message.render_in(run.locale()), &envelope);

    let ignored = match step.workspaces.of(run.author(), run) {
        Some(workspace) => {
            // With no sandbox, the tests could otherwise pass on this server, or find their port taken.
            workspace.stop_the_server().await?;
            ignored::may_be_needed(workspace.workspace().ignored_files().await?, &files)
        }
        // The workspace is gone, and the change may miss those files as much as before.
        None => run
            .change()
            .and_then(|change| change.earlier.as_ref())
            .map(|earlier| earlier.ignored.clone())
            .unwrap_or_default(),
    };
    // An epic whose documents are up to date adds nothing to its stack.
    let top = run.stack_to_publish().map(|stack| stack.top()).filter(|top| top.tree == tree);
    blocking(move || {
        let commit = match top {
            Some(top) => top.commit,
            None => author.commit(&mirror, &tree, &parents, message.as_str())?,
        };
        let pack = mirror.pack_commit(&commit)?;
        let delta = round_start.map(|start| mirror.changes(&start, &tree)).transpose()?.unwrap_or_default();
        Ok(Outcome::of(ChangeEvent::Committed { commit, title, summary, files, delta, ignored }).with_packs(vec![pack]))
    })
    .await
}
