//! Merges a pull request, once the gates have passed what would come of that.

use forgecrew_crew::commands::merging::MergeRefusal;
use forgecrew_crew::event::{ChangeEvent, ChoreEvent, LifecycleEvent};
use forgecrew_crew::flows::chore::messages;
use forgecrew_crew::gating::checks;
use forgecrew_crew::run::preparation::BaseSelector;
use forgecrew_crew::{Render, Run};
use forgecrew_domain::chore::{Merge, MergeBlocker};
use forgecrew_domain::commit_message;
use forgecrew_domain::follow::Openness;
use forgecrew_domain::ids::{ThreadId, TreeId};
use forgecrew_domain::outgoing::{self, Envelope, Form};
use forgecrew_domain::run::{Base, History};
use forgecrew_domain::text::Text;
use forgecrew_forge::{ForgeError, Merging, SquashMessage, Thread};
use forgecrew_plumbing::blocking;
use forgecrew_store::Address;

use crate::engine::outbound::envelopes;
use crate::engine::repositories::merge_blockers::GatedPull;
use crate::engine::repositories::pull_requests::{PullEnds, head_of};
use crate::engine::steps::Outcome;
use crate::engine::steps::prepare::prepare;
use crate::engine::{Engine, StepError};

/// How often the gates judge a result, while the target keeps moving under them.
const MOST_RESULTS: u32 = 3;
/// How often a merge looks at checks that have not ended. With no other news, that takes about two days.
const MOST_WAITS: u32 = 300;
/// How often it waits a moment for words that are being read. That makes about a minute.
const MOST_WAITS_FOR_WORDS: u32 = 30;
const SQUASH_MESSAGE_BYTES: usize = 20_000;

/// Ends the chore, unless it first gives the gates the result of the merge to judge.
pub(super) async fn merge(engine: &Engine, run: &Run, merge: &Merge) -> Result<Outcome, StepError> {
    let repo = &run.start.repo;
    let forge = engine.forges.of(repo)?;
    let refuse = |why| Ok(not_merged(run, merge, why, None));
    let address = Address { repo: repo.clone(), thread: ThreadId::Pull(merge.pull) };
    let pull = GatedPull::load(engine, &address).await?;
    if may_wait_for_words(run) && pull.is_the_guide_reading().await? {
        return Ok(Outcome::of(ChoreEvent::WordsAwaited));
    }
    let thread = forge.thread(&repo.id, address.thread).await?;
    let head = head_of(&thread)?;
    if head.commit != merge.commit || head.base != merge.target {
        return refuse(MergeRefusal::HeadMoved);
    }
    if thread.state == Openness::Merged {
        return Ok(merged(run, merge, Merging::Done, false));
    }
    let ends = PullEnds::fetch(&engine.repositories, repo, head).await?;
    if ends.head.commit != merge.commit {
        return refuse(MergeRefusal::HeadMoved);
    }

    // A forge that is cut off in the middle of a merge can have moved the target, and still show the pull request.
    let result = files_after_the_merge(&ends).await?;
    let was_tried_before = run.lifecycle.deaths > 0 || run.lifecycle.outage.is_some();
    let is_squashed_in = was_tried_before && result == Some(ends.mirror.tree_of(&ends.target)?);
    if is_squashed_in || ends.mirror.is_within(&merge.commit, &ends.target)? {
        return Ok(merged(run, merge, Merging::Done, thread.is_open()));
    }
    if !thread.is_open() {
        return refuse(MergeRefusal::HeadMoved);
    }

    if let Some(outcome) = unless_it_may_go_ahead(engine, run, merge, &pull, &thread, &ends).await? {
        return Ok(outcome);
    }
    let Some(result) = result else { return refuse(MergeRefusal::Conflict) };
    if !forge.may_merge(&repo.id, &merge.target, run.decider()).await? {
        return refuse(MergeRefusal::NotAllowed);
    }

    let has_the_result_passed = run.checkpoint() == Some(&result) && checks::have_passed(run);
    if result != ends.mirror.tree_of(&merge.commit)? && !has_the_result_passed {
        if run.change().is_some_and(|change| change.commits >= MOST_RESULTS) {
            return refuse(MergeRefusal::TargetKeepsMoving);
        }
        return commit_the_result(engine, run, ends, result).await;
    }
    if let Some(outcome) = last_look_for_objections(engine, run, merge, &address).await? {
        return Ok(outcome);
    }
    let squash = message_for_a_squash(engine, &thread, &ends)?;
    match forge.merge(&repo.id, merge, squash.as_ref()).await {
        Err(ForgeError::Refused(message)) => {
            Ok(not_merged(run, merge, MergeRefusal::RefusedByTheForge, Some(&message)))
        }
        merging => Ok(merged(run, merge, merging?, false)),
    }
}

fn may_wait_for_checks(run: &Run, merge: &Merge) -> bool {
    merge.when_green && run.chore_progress().is_some_and(|progress| progress.times_waited < MOST_WAITS)
}

fn may_wait_for_words(run: &Run) -> bool {
    run.chore_progress().is_some_and(|progress| progress.times_waited_for_words < MOST_WAITS_FOR_WORDS)
}

/// Judges the request again, since a card may have waited for long, and so may the gates.
/// Gives the wait or the refusal, if any.
async fn unless_it_may_go_ahead(
    engine: &Engine,
    run: &Run,
    merge: &Merge,
    pull: &GatedPull<'_>,
    thread: &Thread,
    ends: &PullEnds,
) -> Result<Option<Outcome>, StepError> {
    let may_wait = may_wait_for_checks(run, merge);
    let wait = || Ok(Some(Outcome::of(ChoreEvent::ChecksAwaited)));
    let refuse = |why| Ok(Some(not_merged(run, merge, why, None)));
    if let Some(objector) = objector_to(run, merge, pull).await? {
        return Ok(Some(objected_to(run, &objector)));
    }
    if pull.is_being_changed().await? {
        // The fix may be about to read a request from its inbox.
        if may_wait && may_wait_for_words(run) {
            return Ok(Some(Outcome::of(ChoreEvent::WordsAwaited)));
        }
        return if may_wait { wait() } else { refuse(MergeRefusal::Busy) };
    }
    let pass = match pull.pass_of(&ends.head, &engine.repositories.settings(&run.start.repo).await?.0).await? {
        Ok(pass) => pass,
        Err(MergeRefusal::GatesNotPassed) if may_wait && pull.is_under_review() => return wait(),
        Err(why) => return refuse(why),
    };
    if ends.dropped_commit(&pull.runs)?.is_some() {
        return refuse(MergeRefusal::TargetRewritten);
    }
    if ends.conflict {
        return refuse(MergeRefusal::Conflict);
    }
    let mut blockers = pull.blockers(&ends.head, pass, thread.held).await?;
    blockers.retain(|blocker| !merge.blockers.contains(blocker));
    if blockers.is_empty() {
        return Ok(None);
    }
    if may_wait && blockers.iter().all(|blocker| matches!(blocker, MergeBlocker::PendingCheck { .. })) {
        return wait();
    }
    Ok(Some(ending_with(run, messages::MergeIsBlocked { blockers, pull_sign: run.start.markup.pull_sign() }, false)))
}

/// People may have spoken while the forge was being read. Gives the wait or the refusal that this calls for, if any.
async fn last_look_for_objections(
    engine: &Engine,
    run: &Run,
    merge: &Merge,
    address: &Address,
) -> Result<Option<Outcome>, StepError> {
    let may_wait = may_wait_for_checks(run, merge);
    if GatedPull::load(engine, address).await?.has_words_on_their_way(&run.start.run).await? {
        return Ok(Some(match (may_wait_for_words(run), may_wait) {
            (true, _) => Outcome::of(ChoreEvent::WordsAwaited),
            (false, true) => Outcome::of(ChoreEvent::ChecksAwaited),
            (false, false) => not_merged(run, merge, MergeRefusal::StillReading, None),
        }));
    }
    let pull = GatedPull::load(engine, address).await?;
    if let Some(objector) = objector_to(run, merge, &pull).await? {
        return Ok(Some(objected_to(run, &objector)));
    }
    Ok(if may_wait && pull.is_under_review() { Some(Outcome::of(ChoreEvent::ChecksAwaited)) } else { None })
}

/// The approval of its card is a person's last word, unless the merge has waited since.
/// A command is not: its own comment may say more.
async fn objector_to(run: &Run, merge: &Merge, pull: &GatedPull<'_>) -> Result<Option<String>, StepError> {
    let has_waited = merge.when_green
        || run.candidate().is_some()
        || run.chore_progress().is_some_and(|progress| progress.times_waited_for_words > 0);
    match &merge.said_before {
        Some(before) if has_waited || run.start.consent => Ok(pull.objector_since(before).await?),
        _ => Ok(None),
    }
}

fn objected_to(run: &Run, objector: &str) -> Outcome {
    ending_with(run, messages::MergeObjectedTo { objector }, false)
}

/// A forge's own message may drop the trailers that name co-authors. `None` if the commits have none.
fn message_for_a_squash(engine: &Engine, thread: &Thread, ends: &PullEnds) -> Result<Option<SquashMessage>, StepError> {
    let mut co_authors = Vec::new();
    let mut paragraphs = Vec::new();
    for commit in &ends.span.history.commits {
        if ends.mirror.parents(commit)?.len() > 1 {
            continue;
        }
        let message = ends.mirror.message(commit)?;
        for person in commit_message::co_authors_in(&message) {
            if !co_authors.contains(&person) {
                co_authors.push(person);
            }
        }
        paragraphs.push(commit_message::for_a_squash(&message, &thread.title));
    }
    if co_authors.is_empty() {
        return Ok(None);
    }
    let envelope =
        Envelope { co_authors: &co_authors, ..Envelope::new(Form::Plain, SQUASH_MESSAGE_BYTES, &engine.scrubber) };
    Ok(Some(SquashMessage {
        title: envelopes::title(&engine.scrubber, &thread.title),
        body: outgoing::prepare(paragraphs.join("\n\n").trim(), &envelope),
    }))
}

fn merged(run: &Run, merge: &Merge, merging: Merging, is_still_open: bool) -> Outcome {
    let is_queued = merging == Merging::Queued;
    ending_with(
        run,
        messages::Merged {
            commit: &merge.commit,
            target: merge.destination(),
            by: &run.decider().login,
            is_queued,
            is_still_open,
        },
        true,
    )
}

fn not_merged(run: &Run, merge: &Merge, why: MergeRefusal, message: Option<&str>) -> Outcome {
    let report = messages::NotMerged {
        why,
        commit: Some(&merge.commit),
        target: Some(&merge.target),
        by: &run.decider().login,
        message,
        pull: run.start.markup.pull(),
    };
    ending_with(run, report, false)
}

fn ending_with(run: &Run, report: impl Render, is_whole: bool) -> Outcome {
    Outcome::of(ChoreEvent::Reported { text: report.render_in(run.locale()), is_whole }).and(ChoreEvent::ChoreDone)
}

/// The commit is only for the gates, and is never pushed.
async fn commit_the_result(engine: &Engine, run: &Run, ends: PullEnds, tree: TreeId) -> Result<Outcome, StepError> {
    let PullEnds { mirror, head, target, .. } = ends;
    let base = Base {
        reference: format!("refs/heads/{}", head.base),
        branch: head.base,
        tree: mirror.tree_of(&target)?,
        commit: target,
    };
    let prepared = prepare(engine, run, BaseSelector::Given(base.clone(), History::default())).await?;
    let author = engine.repositories.author(&run.start.repo).await?;
    let title = run.start.task.title.clone();
    blocking(move || {
        let commit = author.commit(&mirror, &tree, &[base.commit, head.commit], &title)?;
        let packs = vec![mirror.pack_beyond(&tree, &base.tree)?, mirror.pack_commit(&commit)?];
        let files = mirror.changes(&base.tree, &tree)?;
        let committed = ChangeEvent::Committed {
            commit,
            title,
            summary: Text::default(),
            files,
            delta: Vec::new(),
            ignored: Vec::new(),
        };
        Ok(Outcome::of(LifecycleEvent::Prepared(prepared.into()))
            .and(ChangeEvent::Checkpointed { tree })
            .and(committed)
            .with_packs(packs))
    })
    .await
}

/// `None` if there is a conflict.
async fn files_after_the_merge(ends: &PullEnds) -> Result<Option<TreeId>, StepError> {
    if ends.conflict {
        return Ok(None);
    }
    let mirror = ends.mirror.clone();
    let target = ends.target.clone();
    let head = ends.head.commit.clone();
    Ok(Some(blocking(move || mirror.merge(&target, &head, ["", ""])).await?.tree))
}
