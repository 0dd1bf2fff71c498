//! Begins a round of work on a pull request: finds what is asked of it, and makes the tree to start from.

use forgecrew_crew::event::{ChangeEvent, FixEvent, LifecycleEvent, ThreadEvent};
use forgecrew_crew::flows::fix::{FixState, messages};
use forgecrew_crew::gating::checks;
use forgecrew_crew::run::preparation::BaseSelector;
use forgecrew_crew::{Render, Run};
use forgecrew_domain::failure::Origin;
use forgecrew_domain::follow::{Discussion, FollowUpReason, Round};
use forgecrew_domain::ids::{CommitId, ThreadId, TreeId};
use forgecrew_domain::run::{Base, Ending};
use forgecrew_forge::{CiCheck, CiState, Forge};
use forgecrew_plumbing::blocking;
use forgecrew_store::Address;

use super::round_reading;
use crate::engine::repositories::merge_blockers::GatedPull;
use crate::engine::repositories::pull_requests::{PullEnds, head_of, name_of_check, own_checks};
use crate::engine::sandboxes::workspaces::mirror_with_the_work_of;
use crate::engine::steps::prepare::prepare;
use crate::engine::steps::{Outcome, expected};
use crate::engine::{Engine, StepError};

/// The rest wait for the next round.
const MOST_DISCUSSIONS: usize = 30;

pub(crate) async fn gather_a_round(engine: &Engine, run: &Run, pull: u64) -> Result<Outcome, StepError> {
    let repo = &run.start.repo;
    let forge = engine.forges.of(repo)?;
    let fix = expected(run.fix())?;
    let address = Address { repo: repo.clone(), thread: ThreadId::Pull(pull) };
    let thread = forge.thread(&repo.id, address.thread).await?;
    if !thread.is_open() || thread.held {
        return Ok(Outcome::of(ThreadEvent::ThreadChanged(thread.state_as(address.thread))));
    }
    let ends = PullEnds::fetch(&engine.repositories, repo, head_of(&thread)?).await?;
    if let Some(commit) = ends.dropped_commit(&GatedPull::load(engine, &address).await?.runs)? {
        let reason = messages::HoldsADroppedCommit { target: &ends.head.base, commit: &commit }.render_in(run.locale());
        engine.outbox.set_check(&address, &checks::of_a_dropped_commit(run, &ends.head.commit, reason.clone())).await?;
        return Ok(Outcome::of(LifecycleEvent::RunEnded(Ending::Blocked { origin: Origin::Policy, reason })));
    }

    let unfinished = unfinished_round(fix);
    let was_stopped = fix.rounds.stopped.is_some();
    let mut reasons: Vec<_> = unfinished
        .iter()
        .filter(|_| !was_stopped)
        .flat_map(|round| &round.reasons)
        .chain(&fix.rounds.reasons)
        .cloned()
        .collect();
    let has_a_request = |reasons: &[FollowUpReason]| reasons.iter().any(|reason| reason.asker().is_some());
    let discussions =
        if has_a_request(&reasons) { waiting_discussions(forge, run, pull, &ends).await? } else { Vec::new() };
    // Each comment of one review asks for a round, and the first round has answered them all.
    if discussions.is_empty() && !run.has_comments_to_read() && unfinished.is_none() {
        reasons.retain(|reason| !reason.only_points_to_comments());
    }
    let is_asked_for = has_a_request(&reasons);
    let wants_an_update = reasons.iter().any(|reason| matches!(reason, FollowUpReason::Behind { .. }));
    let merging = if ends.conflict || (wants_an_update && ends.is_behind()) { Some(ends.target.clone()) } else { None };
    let is_the_crews_to_mend = |check: &CiCheck| {
        let names_it = |reason: &FollowUpReason| matches!(reason, FollowUpReason::Checks { names } if names.contains(&name_of_check(check)));
        run.has_made(&ends.head.commit) && reasons.iter().any(names_it)
    };
    let mut failed = own_checks(forge, &repo.id, &ends.head.commit).await?;
    failed.retain(|check| check.state == CiState::Failed && (is_asked_for || is_the_crews_to_mend(check)));
    if !is_asked_for && merging.is_none() && failed.is_empty() && unfinished.is_none() {
        return Ok(Outcome::of(FixEvent::FollowUpsLapsed));
    }

    let prepared =
        prepare(engine, run, BaseSelector::Given(base_of(&ends, merging.is_some())?, ends.span.history.clone()))
            .await?;
    let RoundFiles { start, work, conflicts, packs } =
        files_to_start_from(engine, run, &ends, merging.clone(), unfinished).await?;
    let is_theirs = run.published().is_none() || fix.pull_request.is_theirs;
    let mut head = ends.head.clone();
    if is_theirs
        && let Some(branch) = &head.branch
        && engine.repositories.is_protected(repo, branch, prepared.settings.branches, &prepared.trusted.branch).await?
    {
        head.branch = None;
    }
    let last_known_head = unfinished.map(|round| &round.head.commit).or(fix.pull_request.pushed.as_ref());
    let log_room = forgecrew_crew::agent::context::log_room(&prepared.settings);
    let round = Round {
        has_moved: last_known_head.is_some_and(|known| *known != head.commit),
        follows_a_stop: was_stopped && unfinished.is_some(),
        discussions,
        failures: round_reading::failures(forge, &engine.scrubber, &repo.id, &head.commit, &failed, log_room).await?,
        merging,
        reasons,
        pull,
        head,
        is_theirs,
        start,
        conflicts,
    };
    let outcome = Outcome::of(FixEvent::RoundBegan(round.into())).and(LifecycleEvent::Prepared(prepared.into()));
    Ok(outcome.and(ChangeEvent::Checkpointed { tree: work }).with_packs(packs))
}

fn unfinished_round(fix: &FixState) -> Option<&Round> {
    if fix.draft.is_delivered { None } else { fix.rounds.current.as_ref() }
}

async fn waiting_discussions(
    forge: &dyn Forge,
    run: &Run,
    pull: u64,
    ends: &PullEnds,
) -> Result<Vec<Discussion>, StepError> {
    let all = round_reading::discussions(forge, run, pull, ends).await?;
    Ok(all.into_iter().filter(|discussion| !discussion.waiting.is_empty()).take(MOST_DISCUSSIONS).collect())
}

/// Merging the target in makes that the base.
fn base_of(ends: &PullEnds, is_merging: bool) -> Result<Base, StepError> {
    let head = &ends.head;
    let reference = if is_merging { format!("refs/heads/{}", head.base) } else { head.reference.clone() };
    let commit = if is_merging { &ends.target } else { &ends.span.base };
    Ok(Base { branch: head.base.clone(), reference, tree: ends.mirror.tree_of(commit)?, commit: commit.clone() })
}

struct RoundFiles {
    start: TreeId,
    /// `start`, with the unpublished work of the round before.
    work: TreeId,
    conflicts: Vec<String>,
    packs: Vec<Vec<u8>>,
}

async fn files_to_start_from(
    engine: &Engine,
    run: &Run,
    ends: &PullEnds,
    merging: Option<CommitId>,
    unfinished: Option<&Round>,
) -> Result<RoundFiles, StepError> {
    let mut unpublished = None;
    if let (Some(round), Some(prepared), Some(checkpoint)) = (unfinished, &run.prepared, run.checkpoint()) {
        mirror_with_the_work_of(engine, run, prepared).await?;
        unpublished = Some((round.start.clone(), checkpoint.clone()));
    }
    // The unfinished work may still have markers.
    let mut conflicts = unfinished.map(|round| round.conflicts.clone()).unwrap_or_default();
    let mirror = ends.mirror.clone();
    let head = ends.head.clone();
    blocking(move || {
        let mut packs = Vec::new();
        let mut start = mirror.tree_of(&head.commit)?;
        if let Some(target) = merging {
            let merged = mirror.merge(&head.commit, &target, ["this change", &head.base])?;
            start = merged.tree;
            conflicts.extend(merged.conflicts);
            packs.push(merged.pack);
        }
        let mut work = start.clone();
        if let Some((from, to)) = unpublished {
            let carried = mirror.carry(&from, &to, &start, ["your work", "pushed since"])?;
            work = carried.tree;
            conflicts.extend(carried.conflicts);
            packs.push(carried.pack);
        }
        conflicts.sort();
        conflicts.dedup();
        Ok(RoundFiles { start, work, conflicts, packs })
    })
    .await
}
